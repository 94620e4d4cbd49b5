"""What a gate knows about each item, and the worst case for what it does not know.

Evidence can be missing in three ways. An item is *unresolved* if a label was due for it and none
can be used, because the label is stale, skipped, blank or in conflict with another. It is
*unscored* if the judge gave no grade. An expected case is *absent* if it has no row at all.

An item is *disputed* if its annotators are evenly split, and no final label settles it. Estimates
use the mean of their votes, but a release may not pass on that alone.

`GateEvidence` is all that a rule may read. `GateEvidence.worst_case` returns the same evidence
with the worst value in place of each missing label and verdict, and of each disputed label.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from judgecal.analysis.compare.paired_gap import PairedGap
from judgecal.data.covariates import numeric_column
from judgecal.data.dataset import Dataset
from judgecal.data.labels import UnusedLabels
from judgecal.data.outcomes.base import EQUALITY_TOLERANCE, Outcome
from judgecal.estimation.domain import Domain
from judgecal.estimation.study import Study
from judgecal.io.sheets import CONFLICT_COLUMN
from judgecal.io.table import Table
from judgecal.messages import InputError
from judgecal.results.audit import Thresholds
from judgecal.results.gate import OutputId, Unit
from judgecal.sampling.balance import CENSUS_SHARE
from judgecal.stats.arrays import Bools, Floats, mean_by, sum_by, unique_inverse, unique_positions


@dataclass(frozen=True, eq=False)
class DueLabels:
    """Which items should have a label, and what became of those labels.

    Attributes:
        in_scope: The items of the policy's agents on the expected tasks.
        n_planned: The number of labels that the policy plans, if it does.
    """

    study: Study
    in_scope: Bools
    n_planned: int | None

    @cached_property
    def as_planned(self) -> bool:
        """Whether there are as many labels as planned, so that no other label is due.

        A plan may count labelled outputs or answered rows, with or without the critical tasks,
        and with or without the looks that are still to come.
        """
        if self.n_planned is None:
            return False
        data = self.study.data
        votes = data.labels.annotator_votes
        skipped = [unused for unused in votes.unused if unused.reason == "skipped"]
        item_of_answer = np.concatenate([votes.item, *(unused.item for unused in skipped)])
        answers = [(votes.table, votes.row), *((unused.table, unused.rows) for unused in skipped)]
        row_of_answer = pd.Index(np.concatenate([t.frame.index[rows] for t, rows in answers]))

        scopes = [self.in_scope]
        if (critical := self.study.sampling.certainty_items) is not None:
            scopes.append(self.in_scope & ~critical)
        for scope in scopes:
            n_outputs = int((data.labelled & scope).sum())
            n_rows = row_of_answer[(item_of_answer >= 0) & scope[item_of_answer]].nunique()
            outputs_to_come, rows_to_come = self._size_of_later_looks(scope)
            with_later = n_outputs + outputs_to_come, n_rows + rows_to_come
            if self.n_planned in (n_outputs, n_rows, *with_later):
                return True
        return False

    def _size_of_later_looks(self, scope: Bools) -> tuple[int, int]:
        """Their outputs in scope, and the sheet's rows for those."""
        data = self.study.data
        if data.look is None or not data.look.pending.any():
            return 0, 0
        table = data.look.later.table
        item, _ = data.items.match(table)
        n_rows = table.frame.index[(item >= 0) & scope[item]].nunique()
        return int((data.look.pending & scope & ~data.labelled).sum()), n_rows

    @cached_property
    def unused(self) -> list[UnusedLabels]:
        """The labels of items in scope that were meant to count, and that no estimate uses."""
        data = self.study.data
        found = []
        for unused in data.labels.unused:
            if unused.reason == "blank" and self.as_planned:
                continue
            matters = (unused.item >= 0) & self.in_scope[unused.item]
            if unused.reason != "elsewhere":  # A usable label of the same item replaces it.
                matters &= ~data.labelled[unused.item]
            found += unused.select(matters)
        return found

    @cached_property
    def omitted(self) -> Bools:
        """The unlabelled items of an agent that has a label on nearly all of its items."""
        if self.as_planned:
            return np.zeros(len(self.in_scope), bool)
        data = self.study.data
        _, series = unique_inverse(data.items.series)
        n_labelled = np.bincount(series, self.in_scope & data.labelled)
        is_census = n_labelled >= CENSUS_SHARE * np.bincount(series, self.in_scope)
        omitted: Bools = is_census[series] & self.in_scope & ~data.labelled
        return omitted & ~data.look.pending if data.look else omitted

    @cached_property
    def label_in_other_file(self) -> Floats:
        """Each item's label from outside the file of labels, such as the verdicts' file, or NaN."""
        label = np.full(len(self.in_scope), np.nan)
        for unused in self.study.data.labels.unused:
            if unused.reason == "elsewhere":
                matched = unused.item >= 0
                label[unused.item[matched]] = unused.value[matched]
        return label

    @cached_property
    def unresolved(self) -> Bools:
        """The items for which a label was due, and either none is usable or two conflict."""
        lacking = self.omitted.copy()
        conflicting = self.in_scope & self._differs_between_page_and_cell()
        for unused in self.unused:
            lacking[unused.item[np.isnan(unused.value)]] = True
            if unused.reason == "elsewhere":
                # Such a row is recorded only if it differs from the item's label, if it has one.
                differs = self.study.data.labelled[unused.item]
                differs |= unused.value != self.label_in_other_file[unused.item]
                conflicting[unused.item[differs]] = True
        unresolved: Bools = (lacking & np.isnan(self.label_in_other_file)) | conflicting
        return unresolved

    def _differs_between_page_and_cell(self) -> Bools:
        """The items labelled one way on the page, and another in a cell that names nobody."""
        labels = self.study.data.labels
        is_flagged = labels.table.coded(CONFLICT_COLUMN).codes_in(["True"]) == 0
        flagged = labels.item[is_flagged[labels.row]]
        still_differ = labels.item[labels.value != labels.merged[labels.item]]
        return np.isin(np.arange(labels.n_items), np.intersect1d(flagged, still_differ))

    @cached_property
    def given(self) -> Floats:
        """Each item's label from the file of labels, or else from elsewhere, or NaN."""
        merged = self.study.data.labels.merged
        return np.where(np.isnan(merged), self.label_in_other_file, merged)


@dataclass(frozen=True, eq=False)
class ExpectedCases:
    """The cases that each agent must have: the inventory's, or else every task in the file.

    Unless the inventory lists runs, each task needs as many runs as the fullest task has.
    """

    data: Dataset
    inventory: Table | None

    @cached_property
    def _tasks(self) -> list[str]:
        return (self.inventory.ids("task") if self.inventory else self.data.items.task).names

    @cached_property
    def is_expected(self) -> Bools:
        """Which items are on an expected task."""
        return self.data.items.task.codes_in(self._tasks) >= 0

    def missing(self, domains: Sequence[Domain], counted: Bools) -> list[list[OutputId]]:
        """For each agent's domain, the expected cases that are not among its `counted` items."""
        if parts := self.data.items.parts:  # One part stands for each output with all counted.
            is_last = np.diff(parts.output, append=-1) != 0
            counted = is_last & (sum_by(parts.output, ~counted) == 0)[parts.output]
        if self.inventory and "run" in self.inventory:
            return [self._missing_runs(domain, counted, self.inventory) for domain in domains]
        n_runs = self._runs_per_task(domains)
        return [self._incomplete_tasks(domain, counted, n_runs) for domain in domains]

    def _missing_runs(self, domain: Domain, counted: Bools, inventory: Table) -> list[OutputId]:
        items, own = self.data.items, domain.items[counted[domain.items]]
        present = set(zip(items.task.take(own).texts(), items.run.take(own).texts(), strict=True))
        expected = zip(inventory.ids("task").texts(), inventory.ids("run").texts(), strict=True)
        return [
            OutputId(task, domain.name, run)
            for task, run in dict.fromkeys(expected)
            if (task, run) not in present
        ]

    def _incomplete_tasks(self, domain: Domain, counted: Bools, n_runs: int) -> list[OutputId]:
        own = domain.items[counted[domain.items]]
        task = self.data.items.task.take(own).codes_in(self._tasks)
        n_present = np.bincount(task[task >= 0], minlength=len(self._tasks))
        incomplete = np.flatnonzero(n_present < n_runs).tolist()
        return [OutputId(self._tasks[code], domain.name) for code in incomplete]

    def _runs_per_task(self, domains: Sequence[Domain]) -> int:
        """The most runs of one task. A lone candidate is held to every agent in the file."""
        items = self.data.items
        if len(domains) == 1 and not items.pairwise:
            outputs = unique_positions(items.parts.output)[0] if items.parts else slice(None)
            return int(np.bincount(items.series_task[outputs]).max())
        return max(int(domain.runs_by_task.max()) for domain in domains)


@dataclass(frozen=True, eq=False)
class GateEvidence:
    """The verdicts and labels that a gate's rules read.

    Arrays have an entry for every item of the data set. Grades run from 0 to 1, with NaN for none.
    For one agent's values, index by a domain: `evidence.grade[evidence.candidate_domain.items]`.

    Attributes:
        settings: The policy's contents.
        thresholds: What the policy asks of a trusted judge.
        baseline: The baseline's code, if the policy names one.
        candidate: The candidate's code, unless the policy is about the judge alone.
        judge: For a rule on the judge, the code of the judge that it is being applied to.
        label: Each item's label, from whichever file has it.
        unresolved: The items for which a label was due and none is usable.
        ungraded: The items that were given neither a verdict nor a label.
        n_contradicted: How many labels, of any agent and in any file, differ from the verdict.
    """

    study: Study
    settings: Mapping[str, Any]
    thresholds: Thresholds
    expected: ExpectedCases
    due: DueLabels
    baseline: int | None
    candidate: int | None
    label: Floats
    unresolved: Bools
    ungraded: Bools
    n_contradicted: int
    judge: int | None = None
    _columns: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def gather(
        cls, study: Study, settings: Mapping[str, Any], named: list[int], inventory: Table | None
    ) -> "GateEvidence":
        """The evidence as observed. `named` holds the baseline, if any, and then the candidate."""
        expected = ExpectedCases(study.data, inventory)
        n_planned = settings.get("planned", {}).get("labels")
        due = DueLabels(study, study.in_scope & expected.is_expected, n_planned)
        verdict = _mean_verdict(study, study.judges)
        label = np.where(due.unresolved, np.nan, due.given)
        known = due.given
        if study.data.look:  # One label shows that a grader errs, whichever look it is in.
            known = np.where(np.isnan(known), study.data.look.later.merged, known)
        return cls(
            study,
            settings,
            Thresholds.read(settings),
            expected,
            due,
            baseline=named[0] if len(named) == 2 else None,
            candidate=named[-1] if named else None,
            label=label,
            unresolved=due.unresolved,
            ungraded=np.isnan(verdict) & np.isnan(label),
            n_contradicted=int((np.abs(known - verdict) > EQUALITY_TOLERANCE).sum()),
        )

    # The items, by agent.

    @property
    def in_scope(self) -> Bools:
        """The items of the policy's agents on the expected tasks."""
        return self.due.in_scope

    @property
    def unit(self) -> Unit:
        """What the independent unit is called."""
        return "cluster" if "cluster" in self.study.data.items.table else "task"

    @cached_property
    def gap_on_all_tasks(self) -> PairedGap:
        """The candidate against the baseline, including any tasks that the inventory omits."""
        candidate = self.candidate or 0
        baseline = candidate if self.baseline is None else self.baseline
        return PairedGap.from_study(self.study, (baseline, candidate))

    @cached_property
    def gap(self) -> PairedGap:
        """The candidate against the baseline, on the expected tasks."""
        if np.array_equal(self.in_scope, self.study.in_scope):
            return self.gap_on_all_tasks
        return self.gap_on_all_tasks.within(self.in_scope)

    @cached_property
    def domains(self) -> list[Domain]:
        """The items in scope of each agent in the policy, with the candidate's last.

        Pairwise verdicts give one domain for two agents: their comparisons, as the candidate's.
        """
        if self.baseline is None:
            domains = [self.gap.judge_view.domain(agent) for agent in self.study.agents]
        elif self.gap.agents.n_shared:
            domains = list(self.gap.agents.domains)
        else:
            raise InputError(
                "{baseline} and {candidate} have no expected task in common. Use the same task "
                "ids for both, and in any inventory.",
                baseline=self.gap.agents.baseline,
                candidate=self.gap.agents.candidate,
            )
        if not all(len(domain.items) for domain in domains):
            raise InputError("No task of the inventory has a verdict. Use the same ids in both.")
        return domains

    @property
    def candidate_domain(self) -> Domain:
        """The candidate's items in scope."""
        return self.domains[-1]

    @cached_property
    def absent(self) -> list[list[OutputId]]:
        """For each domain, the expected cases that have no row, or too few runs."""
        return self.expected.missing(self.domains, np.ones_like(self.in_scope))

    # What is known about each item.

    @cached_property
    def verdict(self) -> Floats:
        """The judge's verdict on each item; with several judges, their mean."""
        return _mean_verdict(self.study, self.study.judges if self.judge is None else [self.judge])

    @cached_property
    def label_or_verdict(self) -> Floats:
        """Each item's label, or else its verdict. An unresolved item has neither."""
        return np.where(np.isnan(self.label) & ~self.unresolved, self.verdict, self.label)

    @property
    def grade(self) -> Floats:
        """The grades that can be relied on: the labels, and an exact grader's verdicts."""
        return self.label_or_verdict if self.is_exact else self.label

    @cached_property
    def disputed(self) -> Bools:
        """The items in scope whose annotators are evenly split. Scores are averaged instead."""
        labels = self.study.data.labels
        if labels.outcome.continuous or labels.outcome.categories:
            return np.zeros_like(self.in_scope)
        has_side = sum_by(labels.item, labels.value != 0.5, labels.n_items) > 0  # Not all ties.
        disputed: Bools = self.in_scope & (self.label == 0.5) & has_side
        return disputed

    @property
    def claims_exact(self) -> bool:
        """Whether the policy says that the grader is a program that makes no errors."""
        return bool(self.settings.get("exact_grader"))

    @property
    def is_exact(self) -> bool:
        """Whether the policy calls the grader exact, and no label contradicts it."""
        return self.claims_exact and not self.n_contradicted

    @property
    def could_be_exact(self) -> bool:
        """Whether no label contradicts the grader, though the policy does not call it exact."""
        return not self.claims_exact and not self.n_contradicted

    def column(self, name: str, *, worse: Literal["higher", "lower"]) -> Floats:
        """A numeric column of the verdicts, such as cost, with unknown values at their worst.

        An unknown value is infinite, in the direction that counts against the candidate; a rule
        that knows the column's range can clip it. A value is unknown if its cell is empty, or if
        the candidate's run crashed, since a run that did nothing may have cost nothing.
        """
        values = self.recorded_column(name)
        is_candidate = self.study.data.items.agent.codes == self.candidate
        unknown = np.isnan(values) | (self.ungraded & is_candidate)
        worst = np.inf if worse == "higher" else -np.inf
        return np.where(unknown, np.where(is_candidate, worst, -worst), values)

    def recorded_column(self, name: str) -> Floats:
        """The same column as recorded, to validate or describe it. Decide from `column`."""
        items, name = self.study.data.items, name.strip().lower()
        if name not in self._columns:
            items.table.require(name)
            cells = numeric_column(items.table, name)
            self._columns[name] = mean_by(items.item_of_row, cells, len(items))
        return self._columns[name]

    # Other versions of the evidence.

    def for_each_judge(self) -> Iterator["GateEvidence"]:
        """The evidence on each judge: its own verdicts, and the labels of the policy's `split`."""
        study = replace(self.study, restricted_to=self.in_scope)
        study = study.in_split(self.settings.get("split"))
        label = np.where(self.unresolved, np.nan, study.data.labels.merged)
        for judge in study.judges:
            yield replace(self, study=study, label=label, judge=judge)

    def worst_case(self, *, fill_unscored: bool = True) -> "GateEvidence":
        """This evidence with each missing label and verdict at its worst value.

        For a release, that is a fail for the candidate and a pass for the baseline, and disputed
        labels take it too. For a judge, it is a mistake; a disputed label stays, since agreement is
        with each annotator. If nothing is missing, the result is this very object.
        """
        if self.judge is None:
            labels_at_worst = self._labels_against_candidate
        else:
            labels_at_worst = self._labels_against_judge
        return labels_at_worst._with_unscored_at_worst(self) if fill_unscored else labels_at_worst

    @cached_property
    def _worst_for_candidate(self) -> Floats:
        """Each item's worst grade. A pair's grade is the score of its second agent."""
        items = self.study.data.items
        is_first = items.agent.codes == self.candidate
        worst: Floats = (is_first if items.pairwise else ~is_first).astype(float)
        return worst

    @cached_property
    def _labels_against_candidate(self) -> "GateEvidence":
        worst = self._worst_for_candidate
        is_not_best = np.abs(self.due.label_in_other_file - worst) < 1 - EQUALITY_TOLERANCE
        return self._with_labels_filled(worst, self.due.unresolved | self.disputed, is_not_best)

    @cached_property
    def _labels_against_judge(self) -> "GateEvidence":
        worst = _most_different(self.verdict, self.study.label_outcome)
        contradicts = np.abs(self.due.label_in_other_file - self.verdict) > EQUALITY_TOLERANCE
        return self._with_labels_filled(worst, self.due.unresolved, contradicts)

    def _with_labels_filled(
        self, worst: Floats, unknown: Bools, adverse_elsewhere: Bools
    ) -> "GateEvidence":
        """Give the `unknown` items the `worst` label, and add adverse labels from other files.

        A label from another file was not drawn with the sample, so it may only count against. A
        sheet shows which items were drawn, and no other joins its sample.
        """
        if self.study.sampling.known_from == "sheet":
            drawn = [each.item for each in self.due.unused if each.reason != "elsewhere"]
            is_drawn = np.isin(np.arange(len(worst)), np.concatenate([[], *drawn]))
            adverse_elsewhere = adverse_elsewhere & (is_drawn | self.study.data.labelled)
        changed = unknown | (self.in_scope & adverse_elsewhere)
        if not changed.any():
            return self
        filled = np.where(unknown, worst, self.due.label_in_other_file)
        labels = self.study.data.labels.with_overrides(np.flatnonzero(changed), filled[changed])
        return replace(
            self,
            study=self.study.with_labels(labels),
            label=np.where(changed, filled, self.label),
            unresolved=np.zeros_like(self.unresolved),
        )

    def _with_unscored_at_worst(self, observed: "GateEvidence") -> "GateEvidence":
        data = self.study.data
        if self.judge is None:
            judges, worst, fillable = self.study.judges, self._worst_for_candidate, self.in_scope
        else:  # Only a label can show that a verdict is a mistake.
            labels = observed.study.data.labels.merged
            judges, worst = [self.judge], _most_different(labels, self.study.label_outcome)
            fillable = self.in_scope & ~np.isnan(labels)
        unscored = fillable & np.isnan(data.verdicts.score[judges])
        if not unscored.any():
            return self
        score = data.verdicts.score.copy()
        score[judges] = np.where(unscored, worst, score[judges])
        data = replace(data, verdicts=replace(data.verdicts, score=score))
        return replace(self, study=replace(self.study, data=data).with_labels(data.labels))


def _mean_verdict(study: Study, judges: list[int]) -> Floats:
    verdict: Floats = study.data.verdicts.score[judges].mean(axis=0)
    return verdict


def _most_different(grades: Floats, outcome: Outcome) -> Floats:
    """For each grade, the farther end of the scale, or another category."""
    if outcome.categories:
        return (np.nan_to_num(grades) + 1) % len(outcome.categories)
    return (grades < 0.5).astype(float)
