"""Questions on a terminal: a choice among readings of a table, or the column for each role.

Everything is shown on standard error. An answer has the form of `AmbiguousError.choices`.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import click
import numpy as np
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from judgecal.cli.invocation import command_audience
from judgecal.data.outputs import TEXT_COLUMNS
from judgecal.ingest.project import values_of
from judgecal.ingest.tables import read_parts
from judgecal.ingest.wide_tables import melt_levels
from judgecal.io.column_names import normalise_name
from judgecal.io.formats import plain_cells
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, listing, printable, quoted
from judgecal.stats.arrays import Ints

Answer = dict[str, Any]
N_ROWS = 3
N_VARIED_COLUMNS = 3
MAX_CELL_WIDTH = 28
GUTTER = 2
ROLE_PHRASES = {
    "task": "the id of the task",
    "prompt": "the question",
    "output": "the answer that is graded",
    "verdict": "the judge's verdict",
    "label": "the people's label",
    "agent": "the name of the agent or model that answered",
    "agent_a": "the first agent of a pair",
    "agent_b": "the second agent of a pair",
    "run": "the number of the run",
    "criterion": "the name of the criterion",
    "judge": "the name of the judge",
    "annotator": "the name of the person who labelled",
    "reference": "the reference answer",
    "context": "the context",
    "part": "the part of an output that is graded",
    "points": "what each part is worth",
    "cluster": "the group of related tasks",
    "weight": "each task's weight",
    "agrees": "whether people agree with the judge",
    "overrides": "the people's label, just where they differ",
}
SEVERAL_COLUMNS_PHRASES = {
    "agent": "are agents",
    "criterion": "are criteria",
    "task": "tell the tasks apart",
}
SIDE_PHRASES = {"verdict": "from the judge", "label": "from people"}
OPTION_PHRASES = {
    "baseline": "the baseline is {}",
    "candidate": "the candidate is {}",
    "criterion": "take only {}",
    "scale": "the scores run from {}",
    "label_scale": "people's scores run from {}",
    "categories": "these are categories, in no order: {}",
    "parts_of": "each {} has its own list of parts",
    "sheet": "read {}",
    "by_row": "the files hold the same rows, in the same order",
    "split": "use the labels marked {}",
}
PICK, STOP = "Let me pick the columns", "None of these: stop"


class UserChoice(NamedTuple):
    """The options that a user chose. If `picked`, its columns replace all that were named."""

    answer: Answer
    picked: bool = False


@dataclass(frozen=True, eq=False)
class UserTable:
    """A table that a question may be about.

    Attributes:
        what: `verdicts`, `labels` or `outputs`.
        roles: Those for which the user is asked to pick a column.
    """

    source: Source
    what: str
    roles: Sequence[str] = field(default_factory=tuple)

    @cached_property
    def cells(self) -> Table | None:
        """The cells of its first file. There are none for a log, or for what cannot be read."""
        with suppress(InputError):
            return plain_cells(read_parts(self.source, self.what)[0])
        return None

    @cached_property
    def names(self) -> dict[str, str]:
        """Each column's key in `cells`, by its name in the file."""
        if not self.cells:
            return {}
        keys = self.cells.columns
        return dict(zip(self.cells.original_names_of(keys), keys, strict=True))

    def own_columns(self, columns: Mapping[str, Any]) -> dict[str, list[str]]:
        """Each role's columns that this table has. If it cannot be read, all are kept."""
        present = set(map(normalise_name, ["", *self.names]))
        if self.cells is not None:  # In a wide table, a name may be a prefix or what follows it.
            named = {role: values_of(names) for role, names in columns.items()}
            stated = self.source.with_choice({"columns": named})
            melted, rest = melt_levels(self.cells, stated, "verdict")
            parts = [n for role in named if role not in rest.columns for n in named[role]]
            present |= set(map(normalise_name, [*parts, *melted.original_names.values()]))
        own = {
            role: [n for n in values_of(names) if normalise_name(n) in present or not self.names]
            for role, names in columns.items()
        }
        return {role: names for role, names in own.items() if names}


def ask(
    error: InputError, command: click.Command, tables: Sequence[UserTable]
) -> UserChoice | None:
    """Ask the user to resolve a command's error. There is no reply if they choose to stop."""
    wording = command_audience(command).render(error.message)
    choices = error.choices if isinstance(error, AmbiguousError) else []
    named = [
        name
        for choice in choices
        for names in choice.get("columns", {}).values()
        for name in values_of(names)
    ]
    for table in tables:
        show_rows(table, named or _mentioned(table, wording))
        for sheet in (choice["sheet"] for choice in choices if "sheet" in choice):
            on_sheet = Source(table.source.data, sheet=sheet, encoding=table.source.encoding)
            show_rows(UserTable(on_sheet, table.what))
    readable = [table for table in tables if table.names]
    can_pick = readable and not any("sheet" in choice for choice in choices)
    options = [*in_plain_words(choices), *([PICK] if can_pick else []), STOP]
    chosen = choose(wording, options)
    if chosen < len(choices):
        return UserChoice(dict(choices[chosen]))
    if options[chosen] == STOP:
        return None
    columns: dict[str, list[str]] = {}
    for table in readable:
        for role, names in pick_columns(table).items():
            in_any_table = dict.fromkeys([*columns.get(role, []), *names])
            columns[role] = list(filter(None, in_any_table)) or [""]
    return UserChoice({"columns": columns}, picked=True)


def _mentioned(table: UserTable, wording: str) -> list[str]:
    """The columns that a question names. This decides only which are shown first."""
    return [name for name in table.names if quoted(name) in wording]


def choose(question: str, options: Sequence[str]) -> int:
    """Ask a multiple-choice question, and return the position of the answer. It has no default."""
    show_text(f"\n{question}")
    grid = Grid.grid(Column(justify="right"), Column(overflow="fold"), padding=(0, 1))
    for number, option in enumerate(options, 1):
        grid.add_row(f"  {number}.", Text(printable(option)))
    _console().print(grid)
    number = click.prompt(
        f"Choose 1-{len(options)}", type=click.IntRange(1, len(options)), err=True
    )
    return int(number) - 1


def show_text(text: str) -> None:
    """Show some lines, wrapped, with any control characters escaped."""
    lines = "\n".join(map(printable, text.split("\n")))
    _console().print(Text(lines), overflow="fold")


def _console() -> Console:
    return Console(file=sys.stderr, highlight=False)


# The user's rows


def show_rows(table: UserTable, first: Sequence[str] = ()) -> None:
    """Show a few rows, in as many columns as fit. Those in `first` have priority."""
    cells, console = table.cells, _console()
    if cells is None or not len(cells):
        return
    # Grades usually come last, and ids first.
    ranked = [
        *(n for n in first if n in table.names),
        *list(table.names)[:1],
        *reversed(table.names),
    ]
    ranked = list(dict.fromkeys(ranked))[: console.width // GUTTER]
    rows = _varied_rows(cells, [table.names[name] for name in ranked[:N_VARIED_COLUMNS]])
    shown: dict[str, list[str]] = {}
    used = 0
    for name in ranked:
        texts = [_one_line(text) for text in (name, *cells.texts(table.names[name], rows))]
        width = min(max(map(cell_len, texts)), MAX_CELL_WIDTH)
        if used + width <= console.width or not shown:
            shown[name], used = texts, used + width + GUTTER
    in_order = [shown[name] for name in table.names if name in shown]
    headers = (Column(Text(texts[0]), no_wrap=True, max_width=MAX_CELL_WIDTH) for texts in in_order)
    grid = Grid(*headers, box=None, pad_edge=False)
    for row in list(zip(*in_order, strict=True))[1:]:
        grid.add_row(*map(Text, row))
    partly = (
        f", {len(shown)} of {len(table.names)} columns" if len(shown) < len(table.names) else ""
    )
    sheet = f", {quoted(table.source.sheet)}" if table.source.sheet else ""
    show_text(f"\n{table.source.data}{sheet} ({len(rows)} of {len(cells):,} rows{partly})")
    console.print(grid)


def _varied_rows(cells: Table, keys: Sequence[str]) -> Ints:
    """A few rows that show different values of the categorical columns among `keys`."""
    head = np.arange(min(len(cells), 200))
    columns = (cells.texts(key, head) for key in keys)
    values = zip(*(each for each in columns if 2 * len(set(each)) <= len(each)), strict=True)
    distinct = {value: row for row, value in reversed(list(enumerate(values))) if all(value)}
    rows = dict.fromkeys([*sorted(distinct.values()), *head.tolist()])
    return np.array(sorted(list(rows)[:N_ROWS]))


def _one_line(text: str) -> str:
    return printable(" ".join(text[: MAX_CELL_WIDTH * 4].split()))


# Picking columns


def pick_columns(table: UserTable) -> dict[str, list[str]]:
    """Ask for the column of each of a table's roles, and then for any other roles."""
    assert table.cells is not None
    names, rows = list(table.names), np.arange(min(len(table.cells), 50))
    grid = Grid.grid(
        Column(justify="right"), Column(overflow="fold"), Column(ratio=1), padding=(0, 1)
    )
    for number, name in enumerate(names, 1):
        values = dict.fromkeys(filter(None, table.cells.texts(table.names[name], rows)))
        examples = Text(" | ".join(map(_one_line, list(values)[:N_ROWS])), "dim", no_wrap=True)
        examples.overflow = "ellipsis"
        grid.add_row(f"  {number}.", Text(printable(name)), examples)
    grid.expand = True
    show_text(f"\nThe columns of {table.source.data}:")
    _console().print(grid)
    show_text("Give a number, several with commas between, or just Enter for none.")

    picked = {role: _columns_for(role, names) for role in table.roles}
    others = [role for role in ROLE_PHRASES if role not in table.roles]
    while others and len({name for each in picked.values() for name in each}) < len(names):
        options = ["No", *(_capitalised(ROLE_PHRASES[role]) for role in others)]
        if not (chosen := choose("Does another column hold one of these?", options)):
            break
        role = others.pop(chosen - 1)
        picked[role] = _columns_for(role, names)
    # An empty name keeps a column that is left over from being given the role after all.
    taken = {name for each in picked.values() for name in each}
    may_be_inferred = (*TEXT_COLUMNS, "label", "agent") if len(taken) < len(names) else ()
    absent = {role: [""] for role in may_be_inferred if picked.get(role) == []}
    return {role: columns for role, columns in picked.items() if columns} | absent


def _columns_for(role: str, names: Sequence[str]) -> list[str]:
    def parse(text: str) -> list[str]:
        numbers = [click.IntRange(1, len(names))(word) for word in text.replace(",", " ").split()]
        return [names[number - 1] for number in numbers if number]

    question = f"Which holds {ROLE_PHRASES[role]}?"
    columns: list[str] = click.prompt(
        question, "", value_proc=parse, show_default=False, prompt_suffix=" ", err=True
    )
    return columns


# Choices in plain words


def in_plain_words(choices: Sequence[Mapping[str, Any]]) -> list[str]:
    """A sentence for each choice, without the directions that they all share."""
    directions = [_directions(choice.get("higher_is", {})) for choice in choices]
    shared = [
        key
        for key, word in (directions[0] if len(choices) > 1 else {}).items()
        if all(each.get(key) == word for each in directions)
    ]
    sentences = []
    for choice, stated in zip(choices, directions, strict=True):
        own = {key: word for key, word in stated.items() if key not in shared}
        sentences.append(_capitalised("; ".join(_clauses({**choice, "higher_is": own}))))
    return sentences


def _directions(higher_is: str | Mapping[str, str]) -> Mapping[str, str]:
    return {"*": higher_is} if isinstance(higher_is, str) else higher_is


def _clauses(choice: Mapping[str, Any]) -> Iterator[str]:
    for name, value in choice.items():
        if name == "columns":
            for role, columns in value.items():
                what = ROLE_PHRASES.get(role, f"the {role}")
                where = _listed(map(quoted, filter(None, values_of(columns))))
                if role in SEVERAL_COLUMNS_PHRASES and len(values_of(columns)) > 1:
                    yield f"{where} {SEVERAL_COLUMNS_PHRASES[role]}"
                else:
                    yield f"{what} is in {where or 'no column'}"
        elif name == "higher_is":
            yield from (_direction(*entry) for entry in value.items())
        elif name == "value":
            meanings = {"none": "no grade", "a": "the first wins", "b": "the second wins"}
            yield _listed(f"{quoted(word)} means {meanings.get(m, m)}" for word, m in value.items())
        elif name == "agent_aliases":
            yield _listed(f"{quoted(old)} is the agent {quoted(new)}" for old, new in value.items())
        else:
            text = quoted(value) if name in ("criterion", "sheet") else value
            yield OPTION_PHRASES.get(name, name.replace("_", " ") + " is {}").format(text)


def _direction(key: str, word: str) -> str:
    criterion, _, side = key.rpartition(".")
    if side not in SIDE_PHRASES:
        criterion = "" if key == "*" else key
    where = [SIDE_PHRASES.get(side), f"for {quoted(criterion)}" if criterion else None]
    subject = " ".join(["a yes, a pass or a high grade", *filter(None, where)])
    return f"{subject} is {'good' if word == 'better' else 'bad'}"


def _listed(items: Iterable[str]) -> str:
    return listing(items, 20)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
