"""What every importer produces: rows of our tables, and an account of what was left out."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgecal.io.json_files import Record, records_to_table
from judgecal.io.sources import Source
from judgecal.io.table import Table, as_text
from judgecal.io.texts import content_text, text_hash
from judgecal.messages import InputError, count, listing, quoted

Records = Iterable[tuple[int, Any]]
OVERRIDES_REMARK = (
    "People's edits are in the column 'override'. They are no random sample of labels."
)


@dataclass
class Log:
    """Rows from one tool. Keys that start with an underscore are the importer's own notes.

    Attributes:
        rows: Verdicts and labels. `_score` names the score that a row comes from.
        outputs: The texts of pairs. A single output's texts are on its own row.
        skipped: The rows that were not used, by reason.
        finalise: Runs once on all the tool's files together, to settle names across them.
        used_roles: The roles of `columns` that named scores, and not columns.
    """

    tool: str
    name: str
    rows: list[Record] = field(default_factory=list)
    outputs: dict[tuple[str, str], Record] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)
    finalise: Callable[["Log", Source], None] | None = None
    used_roles: tuple[str, ...] = ()

    def add(self, place: object, row: Record, **texts: Any) -> None:
        """Add a row about one output, with whichever of its texts are known."""
        row |= {name: content_text(text) for name, text in texts.items() if text is not None}
        if "output" in row:
            row |= {
                "length": len(row["output"]),
                "text_hash": text_hash(texts.get("output") or row["output"]),
            }
        self.rows.append({"_place": place, "_file": self.name, **row})

    def add_pair(self, place: object, row: Record, prompt: Any, outputs: Sequence[Any]) -> None:
        """Add a row about a pair. `outputs` are agent_a's and agent_b's, or `None`."""
        if all(output is not None for output in outputs):
            texts = list(map(content_text, outputs))
            row |= {
                "length_a": len(texts[0]),
                "length_b": len(texts[1]),
                "text_hash": text_hash(*outputs),
            }
            for agent, text in zip((row["agent_a"], row["agent_b"]), texts, strict=True):
                ids = {"task": row["task"], "agent": agent}
                self.outputs[as_text(row["task"]), agent] = {
                    **ids,
                    "prompt": content_text(prompt),
                    "output": text,
                }
        self.add(place, row)

    def filter_rows(self, wanted: Callable[[Record], bool], otherwise: str) -> None:
        """Drop the rows that are not wanted, and count them under a reason."""
        kept = list(filter(wanted, self.rows))
        self.skipped += Counter({otherwise: len(self.rows) - len(kept)})
        self.rows = kept

    def choose_scores(
        self, role: str, names: Iterable[str], source: Source, likely: Iterable[str] = ()
    ) -> set[str]:
        """The scores to take for a role: those that `columns` names, or the only likely one."""
        names, likely = sorted(set(names)), set(likely)
        stated = set(source.columns.get(role, ()))
        if stated and stated <= set(names):
            self.used_roles += (role,)
            return stated
        if not stated and len(likely or names) <= 1:
            return likely or set(names)
        raise InputError(
            f"{self.name} has the scores {listing(map(quoted, names), 20)}. Say which holds the "
            f"{role}s with `source(columns={{'{role}': 'NAME'}})`."
        )

    @property
    def unscored(self) -> Counter[str]:
        """The used rows that hold no verdict, by reason."""
        return Counter(row["unscored"] for row in self.rows if row.get("unscored"))

    @property
    def summary(self) -> str:
        """How many rows were read, used and skipped, and why."""

        def reasons(counts: Counter[str]) -> str:
            return "; ".join(f"{n:,} {why}" for why, n in counts.most_common())

        n = len(self.rows)
        text = f"{self.tool}: {count(n + self.skipped.total(), 'row')} read, {n:,} used"
        if self.unscored:
            text += f", of which {self.unscored.total():,} unscored ({reasons(self.unscored)})"
        text += f", {self.skipped.total():,} skipped"
        if self.skipped:
            text += f" ({reasons(self.skipped)})"
        return " ".join([f"{text}.", *dict.fromkeys(self.remarks)])

    def to_table(self, what: str) -> Table:
        """The rows as the table that a command asked for."""
        rows = self.rows
        if what == "outputs":
            singles = {(r["task"], r.get("agent"), r.get("run")): r for r in rows if "output" in r}
            rows = [*self.outputs.values()] or [_as_output(row) for row in singles.values()]
        elif what == "labels":
            edited = [row for row in rows if as_text(row.get("override"))]
            rows = [row for row in rows if "label" in row] or edited
        if not rows:
            raise InputError(f"{self.name} holds no {what}. {self.summary}")
        several = len({row.get("_file") for row in rows}) > 1

        def place(row: Record, number: int) -> str:
            within = row.get("_place", number)
            return f"{within} of {row.get('_file')}" if several else str(within)

        numbered = ((place(row, n), _without_private_keys(row)) for n, row in enumerate(rows, 1))
        return records_to_table(self.name, numbered, "item").with_notice("imported", self.summary)


def _without_private_keys(row: Record) -> Record:
    return {name: value for name, value in row.items() if not name.startswith("_")}


def _as_output(row: Record) -> Record:
    judged = (
        "judge",
        "verdict",
        "explanation",
        "unscored",
        "override",
        "scale",
        "judge_family",
        "criterion",
    )
    return {name: value for name, value in row.items() if name not in judged}


def short_hash(value: Any) -> str:
    """A stable id for something that has none."""
    return "h" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def dig(value: Any, *keys: str | int) -> Any:
    """`value[key][key]…`, or `None` if some step is not there."""
    for key in keys:
        try:
            value = value[key]
        except (LookupError, TypeError):
            return None
    return value


def has_keys(record: Any, *keys: str) -> bool:
    """Whether a record is an object with all these keys."""
    return isinstance(record, Mapping) and all(key in record for key in keys)
