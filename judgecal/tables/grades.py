"""Verdicts and labels, joined: what every analysis starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgecal.messages import InputError, Notice, listing, quoted
from judgecal.tables.items import Items, find_items
from judgecal.tables.labels import Labels, no_labels, read_labels
from judgecal.tables.read import TableSource, read_table
from judgecal.tables.values import read_values
from judgecal.tables.verdicts import Verdicts, read_verdicts


@dataclass(frozen=True, eq=False)
class Grades:
    """The judged items, with what the judges and the people said of them."""

    items: Items
    verdicts: Verdicts
    labels: Labels
    notices: tuple[Notice, ...]

    @property
    def agents(self) -> list[str]:
        """The agents' names, sorted."""
        return self.items.agent.names

    @property
    def judges(self) -> list[str]:
        """The judges' names, sorted."""
        return self.verdicts.judges


def read_grades(verdicts: TableSource, labels: TableSource | None = None) -> Grades:
    """Read and join the two tables. Without `labels`, a `label` column of `verdicts` is used."""
    table = read_table(verdicts, "verdicts")
    table.require("task", "agent", "verdict")
    items = find_items(table)
    judged = read_verdicts(items, read_values(table, "verdict"))
    if labels is None and "label" not in table:
        labelled = no_labels(items)
    else:
        label_table = table if labels is None else read_table(labels, "labels")
        label_table.require("task", "agent", "label")
        labelled = read_labels(items, label_table, read_values(label_table, "label"))
    return Grades(items, judged, labelled, judged.notices + labelled.notices)


def pick(names: Sequence[str], wanted: str | Sequence[str] | None, what: str) -> list[int]:
    """The positions of the `wanted` names, or of all of them if none is asked for."""
    if not wanted:
        return list(range(len(names)))
    wanted = [wanted] if isinstance(wanted, str) else wanted
    for name in wanted:
        if name not in names:
            raise InputError(
                f"There is no {what} {quoted(name)}. Choose from {listing(map(quoted, names), 30)}."
            )
    return sorted({names.index(name) for name in wanted})


def pick_one(names: Sequence[str], wanted: str | None, what: str) -> int:
    """The position of the `wanted` name, which may be left out if there is only one."""
    chosen = pick(names, None if wanted is None else [wanted], what)
    if len(chosen) > 1:
        raise InputError(
            f"Choose one {what} with --{what}, from {listing(map(quoted, names), 30)}."
        )
    return chosen[0]
