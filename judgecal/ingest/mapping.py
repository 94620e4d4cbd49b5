"""`ColumnMapping`: which of a table's columns has which role.

`inference` finds the mapping, and changes nothing. `apply` then gives the table in judgecal's own
layout, with columns named by role and a row for each verdict and label.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from judgecal.ingest import keys, setups
from judgecal.ingest.columns import (
    ColumnProfile,
    Columns,
    column_listing,
    describe_unused,
    is_grade_of_pair,
)
from judgecal.ingest.failed_calls import failed_call_rows
from judgecal.ingest.pairing import CriterionColumns, all_columns
from judgecal.ingest.roles import (
    GRADE_ROLES,
    RECORD_COLUMN,
    RoleColumns,
    assigned_columns,
    check_unique_names,
    describe_roles,
    list_columns,
    rename_columns,
    set_aside_name,
    stated_roles,
    with_aliased_roles,
    with_columns_notice,
)
from judgecal.io import column_names as vocabulary
from judgecal.io.nested_json import PART_NUMBER
from judgecal.io.sources import Source
from judgecal.io.table import GradeColumn, Table
from judgecal.io.words import SKIP
from judgecal.messages import InputError, count, listing, quoted
from judgecal.stats.arrays import Bools

ID_ROLES = ("task", "agent_a", "agent_b", "agent", "run")
ALIASED_ROLES = {
    "verdicts": ID_ROLES,
    "labels": ID_ROLES,
    "outputs": (*ID_ROLES, "prompt", "output", "reference"),
    "inventory": ("task", "run"),
}
"""For each kind of table, the roles that `by_name` looks for under their aliases."""
GRADER_ROLES = {"verdict": "judge", "label": "annotator"}
SIDE_NAMES = {"verdict": "the judge's", "label": "the people's"}
WIDE_PREFIX = "Wide "
"""Marks a column that was stacked. Users' columns are in lower case, so none can clash."""
MAX_DESCRIBED_CRITERIA = 6


@dataclass(frozen=True)
class ColumnMapping:
    """One way to read a table.

    Attributes:
        table: The table, after any reshaping.
        roles: The columns for every role but `verdict` and `label`.
        criteria: For each criterion, the columns of verdicts and labels. With a file for each
            side, it has the other table's columns too.
        grade_roles: Which of `verdict` and `label` are taken from this table. With neither, the
            columns are only renamed.
        unused: Columns that may hold grades, and that this reading leaves out.
        stated: The roles that the user stated. The warning does not repeat them.
    """

    table: Table
    roles: RoleColumns
    criteria: list[CriterionColumns] = field(default_factory=list)
    grade_roles: tuple[str, ...] = ()
    unused: tuple[ColumnProfile, ...] = ()
    stated: RoleColumns = field(default_factory=dict)

    @classmethod
    def by_name(cls, table: Table, source: Source, what: str) -> "ColumnMapping":
        """The mapping for a table whose column names suffice, such as an imported log."""
        stated = {role: columns[:1] for role, columns in stated_roles(table, source, what).items()}
        roles = with_aliased_roles(table, stated, ALIASED_ROLES.get(what, ()))
        check_unique_names(table, assigned_columns(roles))
        return cls(table, {role: each for role, each in roles.items() if each}, stated=stated)

    def apply(self) -> Table:
        """The table in judgecal's layout, with a warning that says how it was read."""
        if not self.grade_roles:
            renamed = rename_columns(self.table, self._single_columns())
            return with_columns_notice(renamed, describe_roles(self.table, self._inferred_roles()))

        wide = self._wide_columns()
        derived = self._derived_columns()
        names = self._single_columns() | {key: WIDE_PREFIX + key for key in wide}
        table = rename_columns(self._without_failed_verdicts(), names)
        table = rename_columns(table, {role: set_aside_name(role) for role in derived})
        if derived:
            table = table.with_columns(derived)
        if wide:
            table = table.replace(frame=pd.concat(list(self._stacked_frames(table.frame))))
        if wide or derived:
            table = table.replace(has_positional_ids="task" not in self.roles)
        table = table.replace(grade_columns=(*table.grade_columns, *self._grade_column_records()))
        return with_columns_notice(_with_winners_as_slots(table), self._describe())

    # Renaming and stacking

    def _grade_columns(self, criterion: CriterionColumns) -> dict[str, Columns]:
        """A criterion's columns in this table, for each side that has any."""
        return {role: criterion.of(role) for role in self.grade_roles if criterion.of(role)}

    def _wide_columns(self) -> list[str]:
        """The columns of grades that must be stacked. There are none if each side has just one."""
        groups = [group for each in self.criteria for group in self._grade_columns(each).values()]
        is_long = len(self.criteria) == 1 and all(len(group) == 1 for group in groups)
        return [] if is_long else [column.key for group in groups for column in group]

    def _single_columns(self) -> dict[str, str]:
        """The role of each column that only needs renaming."""
        names = {columns[0]: role for role, columns in self.roles.items() if len(columns) == 1}
        if self.criteria and not self._wide_columns():
            for role, [column] in self._grade_columns(self.criteria[0]).items():
                names[column.key] = role
        may_be_length = self.grade_roles and "length" in self.table and "length" not in names
        if may_be_length and ColumnProfile(self.table, "length").kind == "words":
            names["length"] = set_aside_name("length")  # It holds grades, such as "too long".
        for column in self.unused:
            if column.key in GRADER_ROLES.values() and column.holds_only_grade_words:
                names[column.key] = set_aside_name(column.key)  # It names no grader.
        return names

    def _stacked_frames(self, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """A copy of the rows for each criterion, judge and annotator."""
        for criterion, name in zip(self.criteria, self._criterion_names(), strict=True):
            rows = frame.assign(criterion=name) if len(self.criteria) > 1 else frame
            verdicts, labels = (self._by_grader(frame, criterion, role) for role in GRADE_ROLES)
            for verdict, label in product(verdicts, labels):
                yield rows.assign(**verdict, **label)

    def _by_grader(
        self, frame: pd.DataFrame, criterion: CriterionColumns, role: str
    ) -> list[dict[str, Any]]:
        """For each judge or annotator of a criterion, the columns with their grades and name."""
        return [
            {role: frame[WIDE_PREFIX + column.key].astype(object), **ids}
            for column, ids in self._grader_ids(criterion, role).items()
        ] or [{}]

    def _grader_ids(
        self, criterion: CriterionColumns, role: str
    ) -> dict[ColumnProfile, dict[str, str]]:
        """For each of a side's columns, the ids that tell its rows apart once stacked."""
        columns = self._grade_columns(criterion).get(role, [])
        if all(len(each.of(role)) < 2 for each in self.criteria):
            return {column: {} for column in columns}
        if role == "verdict" and self._has_repeat_columns:
            repeats = criterion.repeats.items()
            return {c: {"judge": judge, "repeat": number} for c, (judge, number) in repeats}
        names = self._grader_names(criterion, columns)
        return {c: {GRADER_ROLES[role]: name} for c, name in zip(columns, names, strict=True)}

    @cached_property
    def _has_repeat_columns(self) -> bool:
        """Whether each judge has a column for each time that it was asked."""
        has_verdicts = bool(self.criteria) and "verdict" in self.grade_roles
        return has_verdicts and "repeat" not in self.roles and all(c.repeats for c in self.criteria)

    def _grade_column_records(self) -> Iterator[GradeColumn]:
        """A record of each column of verdicts or labels, unless a reshaping has recorded it."""
        recorded = {column.role for column in self.table.grade_columns}
        roles = [role for role in self.grade_roles if role not in recorded]
        for criterion, name in zip(self.criteria, self._criterion_names(), strict=True):
            stacked_as = name if len(self.criteria) > 1 else None
            for role in roles:
                for column in self._grader_ids(criterion, role):
                    yield GradeColumn(role, column.name, stacked_as)

    def _criterion_names(self) -> list[str]:
        """The criteria's short names if they are distinct, and otherwise their labels' columns."""
        names = [each.name if each.columns else "" for each in self.criteria]
        if len(set(names)) == len(names):
            return names
        return [(each.labels or each.verdicts)[0].name for each in self.criteria]

    def _grader_names(self, criterion: CriterionColumns, columns: Columns) -> list[str]:
        """Who graded each column: its name, without the criterion's if there are several."""
        dropped = criterion.topic | vocabulary.GRADES
        names = [
            vocabulary.join_words(word for word in column.words if word not in dropped)
            for column in columns
        ]
        if len(self.criteria) > 1 and len(set(names)) == len(names):
            return [name or "judge" for name in names]
        return [column.name for column in columns]

    # Failed calls

    @cached_property
    def _failed_calls(self) -> Bools | None:
        """The rows whose verdict stands in for an error, if there are any.

        With several verdicts on a row, an error beside them could belong to any, and is ignored.
        """
        has_one_verdict = [len(criterion.verdicts) for criterion in self.criteria] == [1]
        if "verdict" not in self.grade_roles or not has_one_verdict or "unscored" in self.table:
            return None
        failed = failed_call_rows(self.table)
        return failed if failed.any() else None

    def _without_failed_verdicts(self) -> Table:
        """The table with the verdicts of failed calls left blank."""
        if self._failed_calls is None:
            return self.table
        [verdict] = self.criteria[0].verdicts
        cells = pd.Series(self.table.coded(verdict.key).texts())
        return self.table.with_columns({verdict.key: cells.mask(self._failed_calls, "").tolist()})

    # Columns that are computed from others

    def _derived_columns(self) -> dict[str, Any]:
        table, key = self.table, self.roles.get("task", [])
        derived: dict[str, Any] = {}
        if len(key) > 1:
            derived["task"] = keys.joined_cells(table, key)
        elif not key and RECORD_COLUMN in table and PART_NUMBER not in table:
            derived["task"] = table.frame[RECORD_COLUMN]
        elif not key:
            # Two files are matched by position. One alone keeps the row numbers that its user sees.
            keeps_numbers = len(self.grade_roles) > 1 and table.frame.index.is_unique
            derived["task"] = table.frame.index if keeps_numbers else np.arange(1, len(table) + 1)
            grades = [column.key for column in all_columns(self.criteria)]
            if keeps_numbers and (first := keys.first_copies(table, grades)) is not None:
                derived["task"] = table.frame.index[first]
        if judges := setups.setup_names(table, self.roles.get("judge", [])):
            derived["judge"] = judges
        if "agrees" in self.roles:
            derived["label"] = self._labels_from_agreement()
        if "overrides" in self.roles:
            overrides = table.coded(self.roles["overrides"][0]).texts()
            verdicts = table.coded(self.criteria[0].verdicts[0].key).texts()
            rows = zip(overrides, verdicts, strict=True)
            derived["label"] = [override or verdict for override, verdict in rows]
        return derived

    def _reviewed_verdict(self) -> ColumnProfile:
        """The one column of verdicts that the `agrees` column is about."""
        verdicts = self.criteria[0].verdicts if self.criteria else []
        if len(verdicts) != 1:
            raise InputError(
                "{table}: it is not clear which verdicts {column} is about. Name one column with "
                "`source(columns={{'verdict': 'NAME'}})`.",
                table=self.table.name,
                column=list_columns(self.table, self.roles["agrees"]),
            )
        return verdicts[0]

    def _labels_from_agreement(self) -> list[str]:
        """The verdict where people agree with it, and the only other grade where they do not."""
        agrees = ColumnProfile(self.table, self.roles["agrees"][0])
        verdict = self._reviewed_verdict()
        if verdict.kind == "binary":
            grades, spelling = ["0", "1"], {"0": "fail", "1": "pass"}
        else:
            grades = list(verdict.counts)
            spelling = dict(zip(verdict.grades, self.table.coded(verdict.key).names, strict=True))
        if len(grades) != 2 or agrees.counts.keys() - {"0", "1"}:
            raise InputError(
                "{table}: {column} must say yes or no of a verdict with two values, to tell what "
                "people would give. Add a column of their labels.",
                table=self.table.name,
                column=quoted(agrees.name),
            )
        opposite = dict(zip(grades, reversed(grades), strict=True))
        means_agreement = "0" if agrees.has_word(vocabulary.DISAGREES) else "1"

        def label(answer: str, cell: str, grade: str) -> str:
            if not answer:
                return SKIP if cell else ""
            if grade not in opposite:
                return ""
            return spelling[grade if answer == means_agreement else opposite[grade]]

        cells = self.table.coded(agrees.key).texts()
        return list(map(label, agrees.row_grades(), cells, verdict.row_grades()))

    # The warning

    def _inferred_roles(self) -> RoleColumns:
        return {
            role: columns
            for role, columns in self.roles.items()
            if not set(columns) <= set(self.stated.get(role, []))
        }

    def _describe(self) -> list[str]:
        """A clause for each thing about this reading that the file does not make obvious."""
        table, roles = self.table, self._inferred_roles()
        clauses = self._describe_grades()
        [agent] = roles.get("agent", ["agent"])
        if agent != "agent" and len(table.coded(agent).names) == 1:
            del roles["agent"]  # A single agent's name changes nothing.
        if agrees := roles.pop("agrees", None):
            clauses.append(f"{list_columns(table, agrees)} says whether people agree with it")
        if overrides := roles.pop("overrides", None):
            name = list_columns(table, overrides)
            clauses.append(f"{name} is filled in just where people differ from it")
        if self._has_repeat_columns:
            clauses.append("a judge's numbered columns are repeats, and are averaged")
        if self._failed_calls is not None:
            rows = count(int(self._failed_calls.sum()), "row")
            clauses.append(f"the judge's call failed on {rows}")
        if roles.get("task") != ["task"] and "task" not in self.stated:
            key = listing(map(quoted, table.original_names_of(roles.pop("task", []))))
            clauses.append(f"rows go by {key or 'their order'}")
        if roles.get("cluster", ["cluster"]) != ["cluster"]:
            cluster = list_columns(table, roles.pop("cluster"))
            clauses.append(f"those with one {cluster} are not taken as independent")
        return [*clauses, *describe_roles(table, roles), *describe_unused(self.unused)]

    def _describe_grades(self) -> list[str]:
        if len(self.criteria) > 1:
            return [self._describe_criteria()]
        sides = self._grade_columns(self.criteria[0]) if self.criteria else {}
        if all(
            [column.key for column in columns] in ([role], self.stated.get(role))
            for role, columns in sides.items()
        ):
            return []
        phrases = [
            f"{SIDE_NAMES[role]} {'columns are' if len(columns) > 1 else 'column is'} "
            f"{column_listing(columns)}"
            for role, columns in sides.items()
        ]
        return [" and ".join(phrases)]

    def _describe_criteria(self) -> str:
        pairs = [
            " against ".join(map(column_listing, self._grade_columns(criterion).values()))
            for criterion in self.criteria[:MAX_DESCRIBED_CRITERIA]
        ]
        if len(self.criteria) > len(pairs):
            pairs.append(f"and {len(self.criteria) - len(pairs)} more")
        sides = " against ".join(SIDE_NAMES[role] for role in self._grade_columns(self.criteria[0]))
        return f"there are {len(self.criteria)} criteria ({sides}): {'; '.join(pairs)}"


def _with_winners_as_slots(table: Table) -> Table:
    """Write a or b where a pair's verdict or label is the name of one of its two agents."""
    if "agent_a" not in table or "agent_b" not in table:
        return table
    first, second = table.coded("agent_a"), table.coded("agent_b")
    names = {name for name in (*first.names, *second.names) if not is_grade_of_pair(name)}
    for role in GRADE_ROLES:
        if role in table and not names.isdisjoint(table.coded(role).names):
            rows = zip(table.coded(role).texts(), first.texts(), second.texts(), strict=True)
            slots = [
                {a: "a", b: "b"}.get(cell, cell) if cell in names and a != b else cell
                for cell, a, b in rows
            ]
            table = table.with_columns({role: slots})
    return table
