"""`Log`: what every importer produces, and the helpers that importers share."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Protocol

from judgecal.io.json_files import Record, records_to_table
from judgecal.io.sources import Source
from judgecal.io.table import GradeColumn, Table, as_text
from judgecal.io.texts import content_text, table_text, text_hash
from judgecal.io.verdict_columns import WAS_DISPUTED
from judgecal.messages import InputError, Message, Option, count, join, listing, quoted

Records = Iterable[tuple[int, Any]]
"""A file's records, each with its line or item number."""
OVERRIDES_REMARK = (
    "People's edits are in the column 'override'. They are not a random sample of labels."
)
VERDICT_FIELDS = (
    *("judge", "judge_family", "criterion", "verdict"),
    *("explanation", "unscored", "override", "scale", "repeat", WAS_DISPUTED),
)
MAX_LISTED_SCORES = 20


@dataclass
class Log:
    """Another tool's results as rows of judgecal's tables, with counts of what was left out.

    Attributes:
        tool: The tool's name.
        name: The file or folder, for messages.
        rows: Verdicts and labels. Keys that start with an underscore are private to the importer,
            and do not become columns: `_score` names the score that a row comes from.
        outputs: The texts of pairs, by task and agent. A single output's texts are on its row.
        skipped: The number of unused rows, by reason.
        remarks: Sentences for the user.
        pages: The files that are each one page of an API's answer.
        finalise: Runs once on all of the tool's files together, to make names unique across them.
        used_roles: The roles in `Source.columns` that named scores, and not columns.
        grade_columns: The scores that the verdicts and labels came from, if their names matter.
    """

    tool: str
    name: Message
    rows: list[Record] = field(default_factory=list)
    outputs: dict[tuple[str, str], Record] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)
    pages: list[Record] = field(default_factory=list)
    finalise: Callable[["Log", Source], None] | None = None
    used_roles: tuple[str, ...] = ()
    grade_columns: tuple[GradeColumn, ...] = ()

    def add(self, place: object, row: Record, **texts: Any) -> None:
        """Add a row about one output, with those of its texts that are not `None`."""
        row |= {name: table_text(text) for name, text in texts.items() if text is not None}
        if "output" in row:
            output = texts.get("output")
            row["length"] = len(row["output"] if output is None else content_text(output))
            row["text_hash"] = text_hash(texts.get("output") or row["output"])
        self.rows.append({"_place": place, "_file": self.name, **row})

    def add_pair(self, place: object, row: Record, prompt: Any, outputs: Sequence[Any]) -> None:
        """Add a row about a pair. `outputs` are agent_a's and agent_b's, each `None` if unknown."""
        if all(output is not None for output in outputs):
            for side, output in zip("ab", outputs, strict=True):
                agent = row[f"agent_{side}"]
                row[f"length_{side}"] = len(content_text(output))
                self.outputs[as_text(row["task"]), agent] = {
                    "task": row["task"],
                    "agent": agent,
                    "prompt": table_text(prompt),
                    "output": table_text(output),
                }
            row["text_hash"] = text_hash(*outputs)
        self.add(place, row)

    def filter_rows(self, keep: Callable[[Record], bool], reason: str) -> None:
        """Keep some rows, and count the others as skipped for this reason."""
        kept = list(filter(keep, self.rows))
        self.skipped += Counter({reason: len(self.rows) - len(kept)})
        self.rows = kept

    def choose_scores(
        self, role: str, names: Iterable[str], source: Source, likely: Iterable[str] = ()
    ) -> set[str]:
        """The scores that fill a role: those that the user named, or else the only likely one."""
        names, likely = sorted(set(names)), set(likely)
        stated = set(source.columns.get(role, ()))
        if stated and stated <= set(names):
            self.used_roles += (role,)
            return stated
        if not stated and len(likely or names) <= 1:
            return likely or set(names)
        raise InputError(
            "{name} has the scores {scores}. Say which holds the {role}s with {option}.",
            name=self.name,
            scores=listing(map(quoted, names), MAX_LISTED_SCORES),
            role=role,
            option=Option("columns", {role: "NAME"}, of_source=True),
        )

    @property
    def unscored(self) -> Counter[str]:
        """The number of used rows that hold no verdict, by reason."""
        return Counter(row["unscored"] for row in self.rows if row.get("unscored"))

    @property
    def summary(self) -> Message:
        """How many rows were read, used and skipped, followed by the remarks."""
        n_used, n_skipped, unscored = len(self.rows), self.skipped.total(), self.unscored
        text = f"{self.tool}: {count(n_used + n_skipped, 'row')} read, {n_used:,} used"
        if unscored:
            text += f", of which {unscored.total():,} unscored ({_reasons(unscored)})"
        text += f", {n_skipped:,} skipped"
        if self.skipped:
            text += f" ({_reasons(self.skipped)})"
        return join(" ", [f"{text}.", *dict.fromkeys(self.remarks)])

    def to_table(self, what: str) -> Table:
        """The log's `verdicts`, `labels` or `outputs` as a table."""
        rows = self._rows_for(what)
        if not rows:
            message = Message(
                "{name} holds no {what}. {summary}", name=self.name, what=what, summary=self.summary
            )
            if what == "labels" and any("verdict" in row for row in self.rows):
                message += " To compare runs, put them in one table or folder."
            raise InputError(message)
        places: list[str] = [str(row.get("_place", n)) for n, row in enumerate(rows, 1)]
        if len({row.get("_file") for row in rows}) > 1:
            places = [
                Message.from_parts([place, " of ", row["_file"]])
                for place, row in zip(places, rows, strict=True)
            ]
        table = records_to_table(self.name, zip(places, rows, strict=True), "item")
        table = table.without_columns(*(name for name in table.columns if name.startswith("_")))
        return table.replace(grade_columns=self.grade_columns).with_notice("imported", self.summary)

    def _rows_for(self, what: str) -> list[Record]:
        if what == "labels":
            labelled = [row for row in self.rows if "label" in row]
            return labelled or [row for row in self.rows if as_text(row.get("override"))]
        if what != "outputs":
            return self.rows
        if self.outputs:
            return list(self.outputs.values())
        by_output = {
            (row["task"], row.get("agent"), row.get("run")): row
            for row in self.rows
            if "output" in row
        }
        return [
            {name: cell for name, cell in row.items() if name not in VERDICT_FIELDS}
            for row in by_output.values()
        ]


class Importer(Protocol):
    """The module or object for a tool whose log is a list of records."""

    def recognises(self, record: Any) -> bool:
        """Whether the tool wrote this record."""

    def read(self, name: Message, records: Records) -> Log:
        """Convert one file's records."""


def _reasons(counts: Counter[str]) -> str:
    return "; ".join(f"{n:,} {reason}" for reason, n in counts.most_common())


def distinct_values(rows: Iterable[Record], key: str, *by: str) -> dict[Any, list[Any]]:
    """The sorted values of a key in each group of rows. A group of several keys is a tuple."""
    group_of = itemgetter(*by)
    values = defaultdict(set)
    for row in rows:
        values[group_of(row)].add(row[key])
    return {group: sorted(found) for group, found in values.items()}


def group_rows(rows: Iterable[Record], key: Callable[[Record], Any]) -> dict[Any, list[Record]]:
    """The rows that have each value of a key, in their order."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def short_hash(value: Any) -> str:
    """A stable id for a JSON value that has none."""
    return "h" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def dig(value: Any, *keys: str | int) -> Any:
    """`value[key][key]…`, or `None` if any step is missing."""
    for key in keys:
        try:
            value = value[key]
        except (LookupError, TypeError):
            return None
    return value


def has_keys(record: Any, *keys: str) -> bool:
    """Whether a record is an object with all these keys."""
    return isinstance(record, Mapping) and all(key in record for key in keys)
