"""One way to read a table: its key, and for each criterion the judges' and the people's columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from judgecal.ingest import candidates as sides
from judgecal.ingest import keys
from judgecal.ingest import keys as joins
from judgecal.ingest import layouts as shapes
from judgecal.ingest import pairing as unlabelled
from judgecal.ingest.candidates import ColumnCandidates, without_shared_facts
from judgecal.ingest.columns import ColumnProfile, column_listing
from judgecal.ingest.layouts import (
    with_a_row_for_each_arm,
    with_a_row_for_each_criterion,
    with_labels_by_row,
)
from judgecal.ingest.pairing import CriterionColumns, judges_among, pair_columns
from judgecal.ingest.replies import extract_grades, failed_call_rows
from judgecal.ingest.roles import (
    RoleColumns,
    check_unique_names,
    columns_for_role,
    describe_roles,
    rename_columns,
    stated_roles,
    with_columns_notice,
)
from judgecal.io import column_names as hints
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.io.words import SKIP
from judgecal.messages import InputError, count, listing, quoted
from judgecal.stats.arrays import Bools

# merged from io.readings.reading: One way to read a table: its key, and for each criterion the judges' and the people's columns.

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
        if (
            "length" in table
            and "length" not in single
            and ColumnProfile(table, "length").kind == "words"
        ):
            single["length"] = "length (as in the file)"
        long = rename_columns(table, single | {key: WIDE_PREFIX + key for key in wide})
        long = rename_columns(
            long, {role: f"{role} (as in the file)" for role in added if role in long}
        )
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
        agrees, [verdict] = (
            ColumnProfile(self.table, self.found["agrees"][0]),
            self.pairings[0].verdicts,
        )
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
            each = [
                " against ".join(column_listing(_of(p, s)) for s in self.sides)
                for p in self.pairings
            ]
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


# merged from io.readings: Work out what tables of verdicts and labels can mean. With several readings, the user is asked.
#
# Structure comes first: a verdict and its label draw on the same values or share a topic, a column
# that says whether two others are equal is neither, and a key is unique. Names tell the sides apart.

GRADE_ROLES = ("verdict", "label")


def read_one(table: Table, source: Source) -> Table:
    """A table of verdicts, which may hold the labels too."""
    table = shapes.just_the_rows(table)
    table = table if source.columns else shapes.with_sides_apart(table)
    table = with_labels_by_row(table, source)
    found = stated_roles(table, source, "verdicts")
    [table] = extract_grades([table], [found])
    judge, people = sides.in_one_file(table, found)
    if len(found.get("agent", ())) > 1:  # A column of verdicts for each agent.
        paired = []
    elif "agrees" in found or "overrides" in found:
        paired = _verdicts_alone(table, found, judge)
    else:
        paired = pair_columns(judge, people, has_agents=_has_agents(table, found))
        paired = paired or _without_labels(table, found, judge, people)
    found = _other_roles(table, found, paired, "verdicts")
    keys.add_key(table, found)
    if paired and paired[0].labels and "agent" not in source.columns:
        keys.check_agents_are_not_judges(table, found, paired[0].labels[0].key)
    return _reading(table, found, paired, GRADE_ROLES, judge.named + people.named).long_table()


def read_labels_alone(table: Table, source: Source) -> Table:
    """A table of labels whose verdicts are not at hand, such as one file of a folder."""
    table = shapes.just_the_rows(table)
    found = stated_roles(table, source, "labels")
    people = sides.in_its_own_file(table, found, "label")
    paired = [CriterionColumns([], labels)] if (labels := people.likeliest) else []
    found = _other_roles(table, found, paired, "labels")
    keys.add_key(table, found)
    return _reading(table, found, paired, ("label",), []).long_table()


def read_two(judged: Table, labelled: Table, sources: tuple[Source, Source]) -> tuple[Table, Table]:
    """The judge's table and the people's."""
    how_judged, how_labelled = sources
    judged, labelled = map(shapes.just_the_rows, (judged, labelled))
    if "verdict" not in how_judged.columns and sides.look_reversed(judged, labelled):
        raise InputError(
            f"{judged.name} looks like the people's file, and {labelled.name} like the judge's. "
            "Give the judge's first. If it is, name its column with "
            "`source(columns={'verdict': 'NAME'})`."
        )
    judged = with_a_row_for_each_arm(judged, labelled)
    labelled = with_a_row_for_each_criterion(labelled, judged, how_labelled)
    of_verdicts = stated_roles(judged, how_judged, "verdicts")
    of_labels = stated_roles(labelled, how_labelled, "labels")
    of_verdicts.pop("label", None)
    of_labels.pop("verdict", None)
    judged, labelled = extract_grades([judged, labelled], [of_verdicts, of_labels])
    judge = sides.in_its_own_file(judged, of_verdicts, "verdict")
    people = sides.in_its_own_file(labelled, of_labels, "label")
    judge, people = without_shared_facts(judge, people)
    if len(of_verdicts.get("agent", ())) > 1:
        labels_are_wide = len(of_labels.get("agent", ())) > 1
        paired = [] if labels_are_wide else [CriterionColumns([], people.likeliest)]
    else:
        paired = pair_columns(judge, people, has_agents=_has_agents(judged, of_verdicts))
        paired = paired or [CriterionColumns(judge.likeliest[:1], people.likeliest[:1])]
    of_verdicts = _other_roles(judged, of_verdicts, paired, "verdicts")
    of_labels = _other_roles(labelled, of_labels, paired, "labels")
    by_row = how_judged.by_row or how_labelled.by_row
    joins.add_join((judged, labelled), (of_verdicts, of_labels), by_row=by_row)
    criterion = of_verdicts.get("criterion", [])
    if criterion and criterion[0] in labelled:
        of_labels.setdefault("criterion", criterion)
    return (
        _reading(judged, of_verdicts, paired, ("verdict",), judge.named).long_table(),
        _reading(labelled, of_labels, paired, ("label",), people.named).long_table(),
    )


def _has_agents(table: Table, found: RoleColumns) -> bool:
    """Whether several agents ran the same tasks, as in a benchmark."""
    columns = [
        c for r in ("agent", "agent_a") for c in found.get(r) or columns_for_role(r, table.columns)
    ]
    task = found.get("task") or columns_for_role("task", table.columns)[:1]
    return bool(columns) and (columns[0] == "agent" or not keys.is_unique(table, task))


def _verdicts_alone(
    table: Table, found: RoleColumns, judge: ColumnCandidates
) -> list[CriterionColumns]:
    verdicts = judges_among(judge.all, [], judge, has_agents=_has_agents(table, found))
    return [CriterionColumns(verdicts, [])] if verdicts else []


def _without_labels(
    table: Table, found: RoleColumns, judge: ColumnCandidates, people: ColumnCandidates
) -> list[CriterionColumns]:
    """No column is plainly the people's. Some may be, or may say if the judge is right."""
    if people.named and not judge.all:
        return [CriterionColumns([], people.named)]
    notes = sides.notes_on_the_judge(table, found)
    noted = [column.key for column in notes]
    others = replace(
        judge,
        named=[column for column in judge.named if column.key not in noted],
        unnamed=[column for column in judge.unnamed if column.key not in noted],
    )
    sure = [column for column in notes if column.named_for_people and column.rates_the_judge]
    if len(sure) == 1 and others.all:
        found["agrees"] = [sure[0].key]
        return _verdicts_alone(table, found, others)
    in_doubt = not judge.stated and not _has_agents(table, found)
    if in_doubt and others.named:
        unlabelled.ask_if_labels_are_unnamed(others, notes)
    if in_doubt:
        columns = sides.candidates(table, found)
        unlabelled.refuse_unread_labels([c for c in columns if c.key not in noted])
    paired = _verdicts_alone(table, found, others if others.named else judge)
    if in_doubt and paired and not others.named:
        unlabelled.ask_if_either_side(paired[0].verdicts[0], judge.unnamed)
    return paired


def _other_roles(
    table: Table, stated: RoleColumns, paired: list[CriterionColumns], what: str
) -> RoleColumns:
    """Every role but the key, with the columns of grades set aside."""
    found = {role: columns for role, columns in stated.items() if role not in GRADE_ROLES}
    found = {r: cs if r in ("task", "agent") else cs[:1] for r, cs in found.items()}
    graded = [c for pairing in paired for c in pairing.verdicts + pairing.labels]
    found[keys.GRADED] = [column.key for column in graded if column.table is table]
    keys.add_who(table, found, what)
    return found


def _reading(
    table: Table,
    found: RoleColumns,
    paired: list[CriterionColumns],
    held: tuple[str, ...],
    named: list[ColumnProfile],
) -> ColumnMapping:
    graded = found.pop(keys.GRADED)
    taken = {*graded, *(column for columns in found.values() for column in columns)}
    check_unique_names(table, taken - set(found.get("explanation", [])))
    unused = tuple(column for column in named if column.key not in taken)
    return ColumnMapping(table, found, paired, held, unused)
