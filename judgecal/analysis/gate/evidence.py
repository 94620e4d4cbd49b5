"""What a gate knows of each output. Whatever it does not know takes its worst value."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import row_ids
from judgecal.data.labels import UnusedLabels
from judgecal.data.outcomes.base import Outcome
from judgecal.estimation.domain import Domain
from judgecal.estimation.study import Study
from judgecal.io.table import Table
from judgecal.messages import Notice, count, listing
from judgecal.results.gate import OutputId, Ruling
from judgecal.sampling.identify import CENSUS_SHARE
from judgecal.stats.arrays import Bools, Floats

# merged from analysis.gating.evidence: What a gate knows of each output. Whatever it does not know takes its worst value.
#
# A label that was to be given, and cannot be used, leaves its output **unresolved**. Every rule reads
# outputs through `Evidence`, or is applied again to the study that `worst_case` makes of it.

EXACT_GRADER_HINT = "If the grader is a program that does not err, set exact_grader: true."


@dataclass(frozen=True, eq=False)
class GateEvidence:
    """The verdicts and labels on the items in `scope`.

    Attributes:
        baseline: Its code, if the policy names one; and so for the `candidate`.
        as_planned: Whether there are as many labels as the policy planned, so that no other is due.
        exact_grader: Whether the policy says that the grader does not err.
    """

    study: Study
    scope: Bools
    baseline: int | None
    candidate: int | None
    as_planned: bool
    exact_grader: bool

    @cached_property
    def score(self) -> Floats:
        """The judge's verdict on every item; with several judges, their mean."""
        score: Floats = self.study.data.verdicts.score[self.study.judges].mean(axis=0)
        return score

    @cached_property
    def n_contradicted(self) -> int:
        """How many labels, of any agent and in any place, differ from the verdict."""
        labels = self.study.data.labels
        label = np.where(np.isnan(labels.merged), self.elsewhere, labels.merged)
        return int((np.abs(label - self.score) > 1e-9).sum())

    @property
    def is_exact(self) -> bool:
        """Whether verdicts may stand in for labels."""
        return self.exact_grader and not self.n_contradicted

    @property
    def could_be_exact(self) -> bool:
        """Whether the policy does not call the grader exact, though no label differs from it."""
        return not self.exact_grader and not self.n_contradicted

    @cached_property
    def lost(self) -> list[UnusedLabels]:
        """The labels of items in scope that were to count, and do not."""
        labelled, found = self.study.data.labelled, []
        for each in self.study.data.labels.unused:
            counts = (each.item >= 0) & self.scope[each.item]
            if each.reason != "elsewhere":  # Another label of the same output takes its place.
                counts &= ~labelled[each.item]
            if not (each.reason == "blank" and self.as_planned):
                found += each.select(counts)
        return found

    @cached_property
    def _passed_over(self) -> Bools:
        """Where nearly all of an agent's outputs have a label, the others were due one too."""
        data = self.study.data
        series = np.unique(data.items.series, return_inverse=True)[1]
        labelled = np.bincount(series, self.scope & data.labelled)
        every = np.bincount(series, self.scope)
        due = (labelled >= CENSUS_SHARE * every)[series] & (not self.as_planned)
        passed_over: Bools = due & self.scope & ~data.labelled
        return passed_over

    @cached_property
    def unresolved(self) -> Bools:
        """The items whose label is not known, though one was due."""
        unresolved = self._passed_over.copy()
        for each in self.lost:
            unresolved[each.item[np.isnan(each.value)]] = True
        return unresolved & np.isnan(self.elsewhere) | self._in_doubt

    @cached_property
    def elsewhere(self) -> Floats:
        """What another place says of each item, or NaN."""
        value = np.full(len(self.scope), np.nan)
        for each in self.study.data.labels.unused:
            if each.reason == "elsewhere":
                value[each.item[each.item >= 0]] = each.value[each.item >= 0]
        return value

    @cached_property
    def _in_doubt(self) -> Bools:
        """The items of which two places say different things."""
        in_doubt = np.zeros(len(self.scope), bool)
        for each in (each for each in self.lost if each.reason == "elsewhere"):
            differs = self.study.data.labelled[each.item] | (
                each.value != self.elsewhere[each.item]
            )
            in_doubt[each.item[differs]] = True
        return in_doubt

    @cached_property
    def label(self) -> Floats:
        """Each item's label, from whichever place has it, or NaN if none is sure."""
        merged = self.study.data.labels.merged
        return np.where(self.unresolved, np.nan, np.where(np.isnan(merged), self.elsewhere, merged))

    @cached_property
    def graded(self) -> Floats:
        """Each item's label if it has one, and else its verdict. An unresolved one is NaN."""
        return np.where(np.isnan(self.label) & ~self.unresolved, self.score, self.label)

    def known(self, domain: Domain) -> Floats:
        """What is sure of a domain's items: their labels, and an exact grader's verdicts."""
        return domain.subset.own_values(self.graded if self.is_exact else self.label)

    def rulings(self, rules: Collection[str]) -> Iterator[Ruling]:
        """No gate passes on a model's labels, or while one that could harm it matches nothing."""
        labels, on_quality = self.study.data.labels, {*rules} - {"guardrails", "judge"}
        if labels.source == "model" and on_quality and not self.is_exact:
            yield Ruling("labels", "undecided", "A model made the labels. Have people give them.")
        strays = [
            harmful
            for each in labels.unused
            for harmful in each.select((each.item < 0) & self._could_harm(each, "judge" in rules))
        ]
        if strays:
            detail = " ".join(map(str, strays))
            advice = "Spell the ids as the verdicts do, grade those outputs, or take the rows out."
            yield Ruling("labels", "undecided", f"{detail} They could count against it. {advice}")

    def _could_harm(self, lost: UnusedLabels, on_the_judge: bool) -> Bools:
        """A row is harmless if it is about another agent, or is the best that it could be."""
        data = self.study.data
        if lost.reason == "criterion" or (lost.reason == "blank" and self.as_planned):
            return np.zeros(len(lost.rows), bool)
        sides = [side.codes_in(data.agents)[lost.rows] for side in row_ids(lost.table).agents]
        in_policy = [(side < 0) | np.isin(side, self.study.agents) for side in sides]
        harmful: Bools = np.all(in_policy, axis=0)
        if on_the_judge or data.items.pairwise:
            return harmful
        favours_it: Bools = (lost.value == 1) & (
            (sides[0] == self.candidate) | (self.baseline is None)
        )
        favours_it |= (lost.value == 0) & (sides[0] == self.baseline)
        return harmful & ~favours_it

    @property
    def notices(self) -> list[Notice]:
        """What takes its worst value."""
        lost = [each.notice() for each in self.lost if each.reason in ("blank", "skipped")]
        n_passed_over = int(self._passed_over.sum())
        message = f"Nearly all outputs have a label, so {n_passed_over:,} without count at worst."
        if n_passed_over:
            lost.append(Notice("passed_over", message))
        if self.exact_grader and not self.is_exact:
            differ = count(self.n_contradicted, "label")
            lost.append(Notice("not_exact", f"The grader is not exact: it differs from {differ}."))
        return lost


# merged from analysis.gating.expected: The outputs that a gate expects, and those of them that are missing.


@dataclass(frozen=True, eq=False)
class ExpectedCases:
    """The inventory's cases or, without one, every task in the file.

    Unless the inventory lists runs, each task must have as many as the fullest has.
    """

    data: Dataset
    inventory: Table | None

    @property
    def listed(self) -> Bools:
        """Which items are on expected tasks."""
        return self.data.items.task.codes_in(self._tasks) >= 0

    @property
    def _tasks(self) -> list[str]:
        return (self.inventory.ids("task") if self.inventory else self.data.items.task).names

    def missing(self, domains: Sequence[Domain], resolved: Bools) -> list[list[OutputId]]:
        """For each domain, its cases that are absent or, under an inventory, not `resolved`."""
        peers = domains if len(domains) > 1 or self.data.items.pairwise else ()
        items = self.data.items
        cells = [d.subset.task for d in peers] or [items.series * len(items) + items.task.codes]
        n_runs = max(int(np.unique(each, return_counts=True)[1].max(initial=1)) for each in cells)
        return [list(self._missing(domain, resolved, n_runs)) for domain in domains]

    def _missing(self, domain: Domain, resolved: Bools, n_runs: int) -> Iterator[OutputId]:
        items = self.data.items
        own = domain.items[resolved[domain.items]] if self.inventory else domain.items
        if self.inventory and "run" in self.inventory:
            present = set(
                zip(items.task.take(own).texts(), items.run.take(own).texts(), strict=True)
            )
            cases = zip(
                *(self.inventory.ids(name).texts() for name in ("task", "run")), strict=True
            )
            yield from (
                OutputId(task, domain.name, run)
                for task, run in dict.fromkeys(cases)
                if (task, run) not in present
            )
            return
        task = items.task.take(own).codes_in(self._tasks)
        found = np.bincount(task[task >= 0], minlength=len(self._tasks))
        for short in np.flatnonzero(found < n_runs).tolist():
            yield OutputId(self._tasks[short], domain.name)

    def ruling(self, missing: Sequence[OutputId]) -> Ruling | None:
        """No gate passes with a case missing."""
        if not missing:
            cases = count(len(self.inventory), "case") if self.inventory else ""
            return Ruling("inventory", "pass", f"All {cases} have an outcome.") if cases else None
        if self.inventory:
            detail = f"Missing, short of runs or unscored: {listing(missing)}. Grade or label them."
        else:
            detail = (
                f"Missing, or short of runs that the file has elsewhere: {listing(missing)}. Run "
                "them, or list the tasks and runs that count in an inventory."
            )
        return Ruling("inventory", "undecided", detail)


# merged from analysis.gating.worst_case: The study again, with the worst value in place of every lost verdict and label.


def worst_for_the_candidate(evidence: GateEvidence) -> Study | None:
    """Its unresolved outputs fail and the baseline's pass. `None` if there is nothing to change."""
    study, items = evidence.study, evidence.study.data.items
    is_first = items.agent.codes == evidence.candidate
    worst = (is_first if items.pairwise else ~is_first).astype(float)
    # A label from another place joins the sample unless it is the best that it could be.
    harms = evidence.scope & (np.abs(evidence.elsewhere - worst) < 1 - 1e-9)
    changed = np.flatnonzero(evidence.unresolved | harms)
    values = np.where(evidence.unresolved, worst, evidence.elsewhere)[changed]
    return (
        study.with_labels(study.data.labels.with_overrides(changed, values))
        if len(changed)
        else None
    )


def worst_for_the_judge(evidence: GateEvidence, study: Study, judge: int) -> Study | None:
    """It got wrong whatever is unresolved, or labelled and unscored."""
    data, outcome = study.data, study.label_outcome
    score = data.verdicts.score[judge]
    unscored = evidence.scope & data.labelled & np.isnan(score)
    differs = evidence.scope & (np.abs(evidence.elsewhere - score) > 1e-9)
    changed = np.flatnonzero(evidence.unresolved | differs)
    if not (len(changed) or unscored.any()):
        return None
    scores = data.verdicts.score.copy()
    scores[judge, unscored] = _opposite(data.labels.merged, outcome)[unscored]
    values = np.where(evidence.unresolved, _opposite(score, outcome), evidence.elsewhere)[changed]
    graded = replace(study, data=replace(data, verdicts=replace(data.verdicts, score=scores)))
    return graded.with_labels(data.labels.with_overrides(changed, values))


def _opposite(values: Floats, outcome: Outcome) -> Floats:
    """For each verdict or label, one that is as wrong as any can be."""
    if outcome.categories:
        return (np.nan_to_num(values) + 1) % len(outcome.categories)
    return (values < 0.5).astype(float)


def also_at_worst(ruling: Ruling, worst: Ruling, evidence: GateEvidence) -> Ruling:
    """A rule passes only if it does in the worst case too."""
    if ruling.decision != "pass" or worst.decision == "pass":
        return ruling
    advice = "Give them, with all labels in one file"
    if any(each.reason == "blank" for each in evidence.lost):
        advice += ", or plan the number of labels"
    why = f"It does not hold if lost verdicts and labels count at their worst. {advice}."
    return replace(ruling, decision="undecided", detail=f"{ruling.detail} {why}")
