"""Choose which outputs people should label."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.analysis.checks import at_least, proportion
from judgecal.analysis.result import Result
from judgecal.messages import InputError, Notice, count
from judgecal.stats.arrays import Bools, Floats, Ints, distinct, one_of_each, sum_by
from judgecal.tables.grades import pick, read_grades
from judgecal.tables.masking import Masker
from judgecal.tables.outputs import Outputs, read_outputs
from judgecal.tables.read import TableSource, read_table
from judgecal.tables.sheets import Key, encode_keys, is_sheet, journal_of, keys_of
from judgecal.tables.traits import Traits
from judgecal.tables.transcripts import text_hash
from judgecal.tables.write import check_output, write_frame

GOLDEN = (5**0.5 - 1) / 2
UNSCORED_TASKS = 5
"""About this many tasks with an unscored output are drawn, however rare they are."""
FEWEST_TASKS_OF_PAIRS = 30
Row = tuple[Key, dict[str, str]]


@dataclass(frozen=True, kw_only=True, repr=False)
class SampleSummary(Result):
    """What `sample` drew.

    Attributes:
        n_rows: The new rows to label. They stand for `n_outputs` outputs or pairs.
        has_texts: Whether the sheet carries the texts, and so hides the agents.
    """

    output: str | None
    n_rows: int
    n_outputs: int
    n_tasks: int
    n_held_out: int
    n_double: int
    n_earlier: int
    has_texts: bool
    allowed: str
    warnings: tuple[Notice, ...]


def sample(
    verdicts: TableSource,
    *,
    budget: int,
    outputs: TableSource | None = None,
    output: str | PathLike[str] | None = None,
    agent: str | Sequence[str] | None = None,
    by: str | None = None,
    add_to: TableSource | None = None,
    holdout: float | str = 0.0,
    double: float | str = 0.0,
    criterion: str | None = None,
    scale: str | Sequence[float] | None = None,
    pass_at: float | None = None,
    rng: int | np.random.Generator = 0,
) -> pd.DataFrame:
    """Draw a sheet to label: the same tasks for every agent, at random, with no verdict shown.

    Fill in its `label` column and pass it to `audit`. Its `attrs["sample"]` says what was drawn.

    Args:
        verdicts: The verdicts: a path or a DataFrame.
        budget: The most rows to label, over all agents.
        outputs: The texts. The sheet then hides the agents, and lists identical outputs once.
        output: Where to write the sheet too, as CSV or xlsx. An existing file is not replaced.
        agent: Only these agents.
        by: A column whose segments should be covered evenly.
        add_to: An earlier sheet. Its rows are kept, and other tasks are drawn.
        holdout: The share of tasks to keep from the tuning of rubrics.
        double: The share of tasks to give to two people.
        criterion: As for `audit`; so are `scale` and `pass_at`.
        rng: The seed, or a generator.
    """
    at_least(budget, "--budget", 1)
    shares = proportion(holdout, "--holdout"), proportion(double, "--double")
    path = None if output is None else Path(output)
    if path:
        check_output(path, verdicts, outputs)
        if path.exists() and not (
            isinstance(add_to, str | PathLike) and path.resolve() == Path(add_to).resolve()
        ):
            raise InputError(f"{path} exists, and may hold labels. Name another, or --add-to it.")
    grades = read_grades(verdicts, criterion=criterion, scale=scale, pass_at=pass_at)
    texts, notices = (None, []) if outputs is None else read_outputs(outputs)
    if texts is None and grades.kind != "pairwise" and "output" in grades.items.table:
        texts = Outputs(grades.items)
    chosen = np.isin(np.arange(len(grades.agents)), pick(grades.agents, agent, "agent"))
    keep = np.all([chosen[side.codes] for side in grades.items.sides], axis=0)
    earlier, done = _earlier(add_to)
    drawer = _Drawer(Traits(grades, texts, {}), keep, budget, np.random.default_rng(rng))
    rows = drawer.draw(by, done, *shares)
    sheet = _sheet(rows, len(earlier))
    if len(earlier):
        sheet = pd.concat([earlier, sheet], ignore_index=True).fillna("")
    if path:
        write_frame(path, sheet)
        if isinstance(add_to, str | PathLike):
            _carry_journal(journal_of(add_to), journal_of(path))
    firsts = [key for key, _ in rows if key.copy == 1]
    ends = grades.scale
    allowed = {"pass_fail": "pass or fail", "score": f"a score from {ends.low:g} to {ends.high:g}"}
    sheet.attrs["sample"] = SampleSummary(
        output=str(path) if path else None,
        n_rows=len(rows),
        n_outputs=sum(len(key.members) for key in firsts),
        n_tasks=len({key.task for key in firsts}),
        n_held_out=sum(key.held_out for key in firsts),
        n_double=len(rows) - len(firsts),
        n_earlier=len(earlier),
        has_texts=texts is not None,
        allowed=allowed.get(grades.kind, "first, second or tie" if texts else "a, b or tie"),
        warnings=(*grades.notices, *notices),
    )
    return sheet


def _carry_journal(earlier: Path, new: Path) -> None:
    """The labelling page goes on where it stopped on the earlier sheet."""
    if earlier.is_file() and not new.exists():
        shutil.copyfile(earlier, new)


def _earlier(source: TableSource | None) -> tuple[pd.DataFrame, set[str]]:
    if source is None:
        return pd.DataFrame(), set()
    table = read_table(source, "sheet")
    if not is_sheet(table) or "time" in table:
        raise InputError(f"{table.name} is not a sheet. Give --add-to a file that `sample` wrote.")
    cells = pd.DataFrame({name: table.texts(name, np.arange(len(table))) for name in table.columns})
    return cells, {key.task for key in keys_of(table)}


def _sheet(rows: list[Row], start: int) -> pd.DataFrame:
    rows = sorted(rows, key=lambda row: row[0].copy)
    records = [
        {
            "row": start + i,
            **shown,
            "label": "",
            "annotator": "second" * (key.copy == 2),
            "note": "",
            "key": text,
        }
        for i, ((key, shown), text) in enumerate(
            zip(rows, encode_keys([k for k, _ in rows]), strict=True), 1
        )
    ]
    sheet = pd.DataFrame(records)
    return sheet.drop(
        columns=[
            c
            for c in ("prompt", "context", "reference", "run")
            if c in sheet and not sheet[c].any()
        ]
    )


def _spread_evenly(n: int, rng: np.random.Generator) -> Floats:
    """A uniform number for each of n places, such that those under any limit are evenly spread."""
    return (np.arange(n) * GOLDEN + rng.random()) % 1


@dataclass(frozen=True, eq=False)
class _Drawer:
    traits: Traits
    keep: Bools
    budget: int
    rng: np.random.Generator

    @cached_property
    def _by_task(self) -> list[Ints]:
        """The items of each task."""
        items, task = np.flatnonzero(self.keep), self.traits.grades.items.task.codes[self.keep]
        if not len(items):
            raise InputError("Those agents were never compared. Choose others.")
        order = np.argsort(task, kind="stable")
        return np.split(items[order], np.flatnonzero(np.diff(task[order])) + 1)

    def _order(self, by: str | None) -> tuple[Ints, Bools]:
        """The tasks in an order whose every start is a fair sample; and which are unscored."""
        grades, rng = self.traits.grades, self.rng
        first, task = one_of_each(grades.items.task.codes[self.keep])
        item = np.flatnonzero(self.keep)[first]
        unit = distinct(grades.items.unit[item])[1]
        segment = self.traits.segments(by).codes[item] if by else np.zeros(len(item))
        unscored = np.isnan(sum_by(task, grades.verdicts.score[:, self.keep].sum(axis=0)))
        lined_up = np.lexsort(
            (rng.random(len(item)), rng.permutation(len(item))[unit], segment, unscored)
        )
        number = np.empty(len(item))
        number[lined_up] = _spread_evenly(len(item), rng)
        drawn = self.budget / len(np.unique(grades.items.series[self.keep]))
        expected = drawn * unscored.mean()
        if expected:
            number[unscored] /= max(min(UNSCORED_TASKS, drawn / 10) / expected, 1)
        return np.argsort(number), unscored

    def draw(self, by: str | None, done: set[str], holdout: float, double: float) -> list[Row]:
        items, rows = self.traits.grades.items, list[Row]()
        order, unscored = self._order(by)
        held: dict[int, bool] = {}
        start = self.rng.random(2)
        fresh = (t for t in order.tolist() if items.task[self._by_task[t][0]] not in done)
        for n, task in enumerate(fresh):
            own = self._by_task[task]
            # Whole clusters are held out, in turn, so that the share is near exact.
            held_out = held.setdefault(
                int(items.unit[own[0]]),
                (len(held) * holdout + start[0]) % 1 < holdout or holdout == 1,
            )
            stratum = int(unscored[task]), int((unscored == unscored[task]).sum())
            new = list(self._rows(own, n, stratum, bool(held_out)))
            if (n * double + start[1]) % 1 < double or double == 1:
                new += [(replace(key, copy=2), shown) for key, shown in new]
            if len(rows) + len(new) > self.budget:
                if rows:
                    break
                raise InputError(f"One task takes {count(len(new), 'label')}. Raise --budget.")
            rows += new
        if not rows:
            raise InputError("Every task is in the earlier sheet already. Judge more tasks first.")
        return rows

    def _one_run_each(self, own: Ints, n: int) -> list[tuple[int, int]]:
        """One item for each agent or pair on a task, with the number of runs that it stands for."""
        series = self.traits.grades.items.series[own]
        runs = np.split(own, np.flatnonzero(np.diff(series)) + 1)
        most = max(self.budget // FEWEST_TASKS_OF_PAIRS, 1)
        if self.traits.grades.kind == "pairwise" and len(runs) > most:
            # Too many pairs to label on every task, so they take turns.
            runs = [
                runs[self._turns[self._turns < len(runs)][(n * most + i) % len(runs)]]
                for i in range(most)
            ]
        return [
            (int(self.rng.choice(runs[i])), len(runs[i])) for i in self.rng.permutation(len(runs))
        ]

    @cached_property
    def _turns(self) -> Ints:
        return self.rng.permutation(len(np.unique(self.traits.grades.items.series[self.keep])))

    def _rows(self, own: Ints, n: int, stratum: tuple[int, int], held_out: bool) -> Iterator[Row]:
        grades, items = self.traits.grades, self.traits.grades.items
        scale = [grades.scale.low, grades.scale.high] if grades.kind == "score" else None
        rows: dict[tuple[str, ...], Row] = {}
        flip = self.rng.random() < 0.5
        for item, weight in self._one_run_each(own, n):
            sides, shown, digest = self._shown(item, flip)
            blank = Key(
                items.task[item], [], grades.criterion, digest, *stratum, [], held_out, 1, scale
            )
            key, _ = rows.setdefault(tuple(shown.values()), (blank, shown))
            key.members.append([items.run[item], *(items.sides[side][item] for side in sides)])
            key.weights.append(weight)
        yield from rows.values()

    def _shown(self, item: int, flip: bool) -> tuple[list[int], dict[str, str], str]:
        """The sides in the order shown, the cells that a person sees, and the texts' hash."""
        traits, items = self.traits, self.traits.grades.items
        sides, shown = list(range(len(items.sides))), {"task": items.task[item]}
        if traits.outputs is None:
            sides = self.rng.permutation(sides).tolist()
            names = ["agent"] if len(sides) == 1 else ["agent_a", "agent_b"]
            shown |= {
                name: items.sides[side][item] for name, side in zip(names, sides, strict=True)
            }
            return (
                sides,
                shown | {"run": items.run[item]},
                items.table.texts("text_hash", items.row[[item]])[0],
            )
        if min(positions[item] for positions in traits.positions) < 0:
            raise InputError(f"The outputs lack {items.describe(item)}. Add it, or drop --outputs.")
        texts = [traits.text("output", item, side) for side in sides]
        # The order is random, yet the same wherever the same two texts meet on this task.
        sides.sort(key=lambda side: text_hash(texts[side]), reverse=flip)
        reference = traits.text("reference", item)
        prompts = [self._mask(traits.text("prompt", item, side), reference) for side in sides]
        shown["prompt"] = "\n\n--- and for the second output ---\n\n".join(dict.fromkeys(prompts))
        shown |= {
            "context": self._mask(traits.text("context", item), reference),
            "reference": reference,
        }
        names = ["output"] if len(sides) == 1 else ["first", "second"]
        shown |= {
            name: self._mask(texts[side], reference)
            for name, side in zip(names, sides, strict=True)
        }
        return sides, shown, text_hash(*texts)

    @cached_property
    def _mask(self) -> Masker:
        assert self.traits.outputs is not None
        return self.traits.outputs.masker()
