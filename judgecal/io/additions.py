"""Find what a person added to a table that judgecal wrote: a column, a label or a note."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from judgecal.ingest.roles import REPLY_PREFIX
from judgecal.io import column_names as hints
from judgecal.io.contents import Cells
from judgecal.io.table import as_text
from judgecal.messages import quoted

IDS = ("task", "agent", "agent_a", "agent_b", "opponent", "run", "criterion", "order")
TEXTS = ("explanation", "prompt", "context", "reference", "output", "opponent_output")
USED_AS_EXAMPLE = "used_as_example"
COMPUTED_COLUMNS = frozenset(
    {*IDS, *TEXTS, "judge", "repeat", "verdict", "unscored", "raw_reply", "scale"}
    | {"verdict_categories", "judge_family", "fingerprint", "text_hash", "model"}
    | {"judge_cost", "judge_latency", USED_AS_EXAMPLE}
    | {f"{name}{side}" for name in ("family", "length") for side in ("", "_a", "_b")}
)
"""The columns that come and go, or change, from one result to the next."""
PEOPLES_WORDS = hints.PEOPLE | (hints.REMARKS - hints.REASONS) | {"label", "labels", "override"}
DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
UNSEEN = re.compile(r"_x00[01][0-9A-F]_|[\x00-\x20]")
"""Space and control characters, also as a workbook spells them."""


def plain(cell: object) -> str:
    """A cell without what saving it in one format or another may change."""
    text = UNSEEN.sub("", as_text(cell)).casefold()
    return f"{float(text):.12g}" if DECIMAL.fullmatch(text) else text


def ids_of(row: Mapping[str, object]) -> tuple[str, ...]:
    """What a row is about."""
    return tuple(as_text(row.get(name)) for name in IDS)


@cache
def is_annotation_column(column: str) -> bool:
    """Whether a column's name says that people fill it in."""
    is_ours = column in COMPUTED_COLUMNS or column.startswith(REPLY_PREFIX)
    return not is_ours and not PEOPLES_WORDS.isdisjoint(hints.name_words(column))


def in_words(column: str, cell: str) -> str:
    """Words for an addition, to complete 'The file holds …'."""
    return f"{quoted(cell)} in the column {quoted(column)}, which would be lost"


@dataclass(frozen=True)
class NewTable:
    """The table that is to replace an earlier one.

    Attributes:
        columns: Its columns.
        rows: Its rows by their ids, without the computed columns.
        is_in_inputs: Whether the command's inputs hold a cell of a row that it no longer has.
    """

    columns: Collection[str]
    rows: Mapping[tuple[str, ...], list[Cells]]
    is_in_inputs: Callable[[str], bool]

    @classmethod
    def of(
        cls,
        columns: Collection[str],
        rows: Iterable[Mapping[str, object]],
        is_in_inputs: Callable[[str], bool] = lambda _: False,
    ) -> "NewTable":
        """Index the rows."""
        others = [name for name in columns if name not in COMPUTED_COLUMNS]
        by_ids = defaultdict(list)
        for row in rows if others else ():
            by_ids[ids_of(row)].append({name: plain(row[name]) for name in others})
        return cls(columns, by_ids, is_in_inputs)

    def lacks(self, earlier: Cells) -> str | None:
        """Words for something of a person's in an earlier row that this table does not have."""
        for column, cell in _not_computed(earlier):
            if column not in self.columns:
                return f"the column {quoted(column)}, which would be lost"
            if cell and not self._keeps(earlier, column, cell):
                return in_words(column, cell)
        return None

    def _keeps(self, earlier: Cells, column: str, cell: str) -> bool:
        now = [row[column] for row in self.rows.get(ids_of(earlier), ())]
        if is_annotation_column(column):
            return plain(cell) in now if now else self.is_in_inputs(cell)
        return any(now) or not now  # Such a cell may change, but only a person fills a blank one.


def _not_computed(row: Cells) -> Iterator[tuple[str, str]]:
    """A row's other cells. One that repeats a text, under the input's name for it, is not one."""
    texts = {row[name] for name in TEXTS if row.get(name)}
    return (
        (name, cell)
        for name, cell in row.items()
        if name not in COMPUTED_COLUMNS and cell not in texts
    )
