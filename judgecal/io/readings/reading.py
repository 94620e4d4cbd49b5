"""One way to read a table: its key, and for each criterion the judges' and the people's columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from judgecal.io import hints
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.readings.failures import failed_call_rows
from judgecal.io.readings.pairing import CriterionColumns
from judgecal.io.readings.questions import column_listing
from judgecal.io.roles import RoleColumns, rename_columns, describe_roles, with_columns_notice
from judgecal.io.table import Table
from judgecal.io.words import SKIP
from judgecal.messages import InputError, count, listing, quoted
from judgecal.stats.arrays import Bools

WIDE_PREFIX = "Wide "
"""Before the name of a column that was made long. Users' are in lower case, so none clashes."""
MOST_SHOWN = 6
YES_IS_A_PASS = "a yes counts as a pass, unless `value` says otherwise"
"""Said of columns that are all named for a fault."""


@dataclass(frozen=True)
class ColumnMapping:
    """`found` holds every role but the grades, of which the table holds these `sides`."""

    table: Table
    found: RoleColumns
    pairings: list[CriterionColumns]
    sides: tuple[str, ...]
    unused: tuple[ColumnProfile, ...] = ()

    def long_table(self) -> Table:
        """The table with a row for each verdict and label, and its columns named by role."""
        table, found = self._with_true_grades(), self.found
        single = {columns[0]: role for role, columns in found.items() if len(columns) == 1}
        wide = [c.key for p in self.pairings for side in self.sides for c in _of(p, side)]
        wide += found["agent"] if len(found.get("agent", ())) > 1 else []
        if len(self.pairings) == 1 and len(wide) == self._n_sides_held:
            [only], wide = self.pairings, []
            single |= {c.key: side for side in self.sides for c in _of(only, side)}
        added = self._added_columns()
        if "length" in table and "length" not in single and ColumnProfile(table, "length").kind == "words":
            single["length"] = "length (as in the file)"
        long = rename_columns(table, single | {key: WIDE_PREFIX + key for key in wide})
        long = rename_columns(long, {role: f"{role} (as in the file)" for role in added if role in long})
        frame = long.frame.assign(**added) if added else long.frame
        if wide:
            frame = pd.concat(list(self._parts(frame)))
        if wide or added:
            long = replace(long, frame=frame, has_positional_ids="task" not in found)
        return with_columns_notice(long, self._in_words())

    @property
    def _faults(self) -> list[ColumnProfile]:
        """The columns in which true is bad, set against one in which it is not."""
        faults = []
        for pairing in self.pairings:
            for own, other in permutations((pairing.verdicts, pairing.labels)):
                if other and not any(column.true_is_bad for column in other):
                    faults += [c for c in own if c.table is self.table and c.true_is_bad]
        return faults

    def _with_true_grades(self) -> Table:
        turned = {}
        for column in self._faults:
            rows = zip(column.row_grades(), self.table.coded(column.key).texts(), strict=True)
            turned[column.key] = [{"1": "fail", "0": "pass"}.get(g, text) for g, text in rows]
        if self._failed_calls.any():
            [verdict] = self.pairings[0].verdicts
            cells = pd.Series(turned.get(verdict.key) or self.table.coded(verdict.key).texts())
            turned[verdict.key] = cells.mask(self._failed_calls, "").tolist()
        return (
            replace(self.table, frame=self.table.frame.assign(**turned)) if turned else self.table
        )

    @cached_property
    def _failed_calls(self) -> Bools:
        """With several verdicts on a row, an error beside them could be any one's."""
        one_verdict = "verdict" in self.sides and [len(p.verdicts) for p in self.pairings] == [1]
        if one_verdict and "unscored" not in self.table:
            return failed_call_rows(self.table)
        return np.zeros(1, bool)

    @property
    def _n_sides_held(self) -> int:
        return sum(bool(_of(self.pairings[0], side)) for side in self.sides)

    def _added_columns(self) -> dict[str, Any]:
        table, key = self.table, self.found.get("task", [])
        added: dict[str, Any] = {}
        if len(key) > 1:
            parts = zip(*(table.coded(column).texts() for column in key), strict=True)
            added["task"] = [" / ".join(texts) for texts in parts]
        elif not key:
            as_in_the_file = len(self.sides) > 1 and table.frame.index.is_unique
            added["task"] = table.frame.index if as_in_the_file else np.arange(1, len(table) + 1)
        if "agrees" in self.found:
            added["label"] = self._labels_from_agreement()
        if "overrides" in self.found:
            columns = self.found["overrides"][0], self.pairings[0].verdicts[0].key
            rows = zip(*(table.coded(column).texts() for column in columns), strict=True)
            added["label"] = [override or verdict for override, verdict in rows]
        return added

    def _labels_from_agreement(self) -> list[str]:
        """The verdict where people agree with it, and the only other one where they do not."""
        agrees, [verdict] = ColumnProfile(self.table, self.found["agrees"][0]), self.pairings[0].verdicts
        given = self.table.coded(verdict.key)
        spelled = dict(zip(verdict.grades, given.names, strict=True))
        two = ["0", "1"] if verdict.kind == "binary" else list(verdict.counts)
        if len(two) != 2 or agrees.counts.keys() - {"0", "1"}:
            raise InputError(
                f"{self.table.name}: {quoted(agrees.name)} must say yes or no of a verdict with "
                "two values, to tell what people would give. Add a column of their labels."
            )
        spelled = {"0": "fail", "1": "pass"} if verdict.kind == "binary" else spelled
        other = dict(zip(two, two[::-1], strict=True))
        agreeing = "0" if agrees.has_word(hints.DISAGREES) else "1"

        def label(said: str, grade: str, typed: str) -> str:
            if not said:
                return SKIP if typed else ""
            if grade not in other:
                return ""
            return spelled[grade if said == agreeing else other[grade]]

        cells = self.table.coded(agrees.key).texts()
        return list(map(label, agrees.row_grades(), verdict.row_grades(), cells))

    def _parts(self, frame: pd.DataFrame) -> list[pd.DataFrame]:
        """For each criterion, a copy of the rows for each judge and each person."""

        def cells(column: str) -> "pd.Series[str]":
            return frame[WIDE_PREFIX + column].astype(object)

        if len(agents := self.found.get("agent", [])) > 1:
            spelled = self.table.original_names
            return [frame.assign(agent=spelled[a], **{self.sides[0]: cells(a)}) for a in agents]
        parts = []
        for pairing, criterion in zip(self.pairings, self._criteria(), strict=True):
            copies = [frame.assign(criterion=criterion) if len(self.pairings) > 1 else frame]
            for side, who in (("verdict", "judge"), ("label", "annotator")):
                columns = _of(pairing, side) if side in self.sides else []
                several = any(len(_of(each, side)) > 1 for each in self.pairings)
                each_own: list[dict[str, Any]] = [
                    {side: cells(column.key)} | ({who: name} if several else {})
                    for column, name in zip(columns, self._who(pairing, columns), strict=True)
                ]
                copies = [copy.assign(**own) for copy in copies for own in each_own or [{}]]
            parts += copies
        return parts

    def _criteria(self) -> list[str]:
        short = [pairing.criterion if pairing.labels else "" for pairing in self.pairings]
        if len(set(short)) == len(short):
            return short
        return [pairing.labels[0].name for pairing in self.pairings]

    def _who(self, pairing: CriterionColumns, columns: list[ColumnProfile]) -> list[str]:
        """Who graded each column: its name, less the criterion's if there are several."""
        own = [
            hints.join_words(word for word in c.words if word not in pairing.topic | hints.GRADES)
            for c in columns
        ]
        if len(self.pairings) > 1 and len(set(own)) == len(own):
            return [name or "judge" for name in own]
        return [column.name for column in columns]

    def _grades_in_words(self) -> list[str]:
        whose = {"verdict": "the judge's", "label": "the people's"}
        if len(self.pairings) > 1:
            each = [" against ".join(column_listing(_of(p, s)) for s in self.sides) for p in self.pairings]
            more = f"; and {len(each) - MOST_SHOWN} more" if len(each) > MOST_SHOWN else ""
            sides = " against ".join(whose[side] for side in self.sides)
            return [
                f"there are {len(each)} criteria ({sides}): {'; '.join(each[:MOST_SHOWN])}{more}"
            ]
        held = {side: _of(p, side) for p in self.pairings for side in self.sides if _of(p, side)}
        if all([c.key for c in columns] == [side] for side, columns in held.items()):
            return []
        return [" and ".join(f"{whose[side]} {_are(columns)}" for side, columns in held.items())]

    def _in_words(self) -> list[str]:
        clauses = self._grades_in_words()
        found = dict(self.found)
        if [len(self.table.coded(column).names) for column in found.get("agent", [])] == [1]:
            del found["agent"]  # One product's name tells nothing apart.
        for column in self.table.original_names_of(found.pop("agrees", [])):
            clauses.append(f"{quoted(column)} says whether people agree with it")
        for column in self.table.original_names_of(found.pop("overrides", [])):
            clauses.append(f"{quoted(column)} is filled in just where people differ from it")
        if n_failed := int(self._failed_calls.sum()):
            clauses.append(f"the judge's call failed on {count(n_failed, 'row')}")
        if self._faults:
            clauses.append(f"a yes in {column_listing(self._faults)} is a fail")
        elif any(column.true_is_bad for each in self.pairings for column in each.verdicts):
            clauses.append(YES_IS_A_PASS)
        if found.get("task") != ["task"]:
            key = listing(map(quoted, self.table.original_names_of(found.pop("task", []))))
            clauses.append(f"rows go by {key or 'their order'}")
        if found.get("cluster", ["cluster"]) != ["cluster"]:
            [shared] = self.table.original_names_of(found.pop("cluster"))
            clauses.append(f"those with one {quoted(shared)} are not taken as independent")
        clauses += describe_roles(self.table, found)
        if self.unused and clauses:
            clauses.append(f"not used: {column_listing(list(self.unused))}")
        return clauses


def _of(pairing: CriterionColumns, side: str) -> list[ColumnProfile]:
    return pairing.verdicts if side == "verdict" else pairing.labels


def _are(columns: list[ColumnProfile]) -> str:
    return f"{'columns are' if len(columns) > 1 else 'column is'} {column_listing(columns)}"
