"""The command line that every simulation shares. It prints Markdown tables, in one process.

    python -m benchmarks.NAME [DRAWS] [WORD ...] [--part K/N]

A word picks the rows that have it in their name, or in their table's title. `--part 2/3` runs the
second third of those rows. Each row has its own seed, so it is the same however it is picked.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    """A table of a benchmark.

    Attributes:
        title: The heading of the first column.
        names: The scenarios.
        measure: Takes a name and a number of draws. It returns the row's cells by column or, if
            the scenario has several rows, those by their names.
    """

    title: str
    names: Iterable[str]
    measure: Callable[[str, int], dict]


def repeat(trial, draws):
    """The results of `trial(rng)`, with one generator of a fixed seed."""
    rng = np.random.default_rng(0)
    return [trial(rng) for _ in range(draws)]


def share(event, draws):
    """How often `event(rng)` is true."""
    return np.mean(repeat(event, draws))


def check_interval(estimate, truth):
    """Whether an interval holds the truth, but for rounding, and its width."""
    low, high = estimate.limits
    return low - 1e-9 <= truth <= high + 1e-9, high - low


def coverage_cells(trial, draws):
    """Each figure's coverage and mean width in points, from a trial that checks them by name."""
    checks = repeat(trial, draws)
    cells = {}
    for name in dict.fromkeys(name for each in checks for name in each):
        covered, width = np.mean([each[name] for each in checks if name in each], axis=0)
        cells[name] = f"{covered:.1%} ({100 * width:.1f})"
    return cells


def run(*tables, draws):
    """Measure the rows that the command line picks. `draws` is the default number."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("draws", nargs="?", type=int, default=draws)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--part", default="1/1")
    arguments = parser.parse_args()
    picked = [
        (table.title, name)
        for table in tables
        for name in table.names
        if any(word in name or word in table.title for word in arguments.words)
    ]
    part, n_parts = map(int, arguments.part.split("/"))
    picked = picked[len(picked) * (part - 1) // n_parts : len(picked) * part // n_parts]
    if not picked:
        parser.error("no row has such a name")
    warnings.simplefilter("ignore", UserWarning)
    for table in tables:
        if names := [name for title, name in picked if title == table.title]:
            print_table([row for name in names for row in _rows(table, name, arguments.draws)])


def _rows(table, name, draws):
    start = time.process_time()
    found = table.measure(name, draws)
    print(f"{time.process_time() - start:.2f} CPU-seconds: {name}", file=sys.stderr)
    has_several = isinstance(next(iter(found.values())), dict)
    for row_name, cells in (found if has_several else {name: found}).items():
        yield {table.title: row_name, "Draws": draws, **cells}


def print_table(rows):
    """Print rows as Markdown. Each is a mapping from columns to cells, and may lack some."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(str(row.get(column, '')) for column in columns)} |")
    print(flush=True)
