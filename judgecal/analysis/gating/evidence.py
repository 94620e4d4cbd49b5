"""What a gate knows of each output. Whatever it does not know takes its worst value.

A label that was to be given, and cannot be used, leaves its output **unresolved**. Every rule reads
outputs through `Evidence`, or is applied again to the study that `worst_case` makes of it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.study import Study
from judgecal.data.design_inference import CENSUS_SHARE
from judgecal.data.ids import row_ids
from judgecal.data.lost_labels import UnusedLabels
from judgecal.messages import Notice, count
from judgecal.results.gate import Ruling
from judgecal.stats.arrays import Bools, Floats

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
