"""The joint distribution of a judge's verdicts and the labels, for each kind of outcome.

Agreement, s, f and kappa mean slightly different things for pass/fail, pairs, categories and
scores. Each class here estimates the ingredients for one kind, and `joint_distribution` chooses
among them, so that `metrics` can define each metric once.

Every ingredient is a mean over all items, estimated by `domain.sample.mean`. That takes values on
the labelled items followed by the pseudo-rows, as `from_all_rows` and `from_labels` lay them out.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.data.outcomes.base import NO_VARIATION, Outcome
from judgecal.estimation.domain import ByLabelDomain, Domain, UnweightedDomain
from judgecal.stats.arrays import Floats
from judgecal.stats.regression import with_hc2_correction
from judgecal.stats.statistic import Statistic

Marginals = list[tuple[Statistic, Statistic]]
"""For each grade, the share of verdicts and the share of labels that give it."""


def joint_distribution(domain: Domain) -> "JointDistribution":
    """The joint distribution on a domain that has labels and no unscored items."""
    if joint_distribution not in domain.cache:
        domain.cache[joint_distribution] = _class_for_domain(domain)(domain)
    joint: JointDistribution = domain.cache[joint_distribution]
    return joint


def _class_for_domain(domain: Domain) -> "type[JointDistribution]":
    if isinstance(domain, UnweightedDomain):
        return UnweightedJoint
    if isinstance(domain, ByLabelDomain):
        return ByLabelJoint
    return _class_for_outcome(domain.data.labels.outcome)


def _class_for_outcome(outcome: Outcome) -> "type[JointDistribution]":
    if outcome.continuous:
        return ScoreJoint
    if outcome.categories:
        return CategoryJoint
    return BinaryJoint if outcome.tie is None else PairwiseJoint


class JointDistribution(ABC):
    """Estimates that involve both the verdicts and the labels of a domain."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    @property
    @abstractmethod
    def agreement(self) -> Statistic:
        """The probability that a verdict and a vote on the same item agree."""

    @property
    @abstractmethod
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        """The judge's mean where people give the top grade, and where they give the bottom one."""

    @property
    @abstractmethod
    def disagreement(self) -> tuple[Statistic, Statistic]:
        """The mean disagreement, and what it would be if verdicts and votes were independent."""

    @property
    def labels_vary(self) -> bool:
        """Whether there is more than one grade among the labels."""
        return bool(np.ptp(self.domain.label[self.domain.labelled]) >= NO_VARIATION)

    @property
    def uncovered_share(self) -> float:
        """The share of the items about which the labels say nothing."""
        return self.domain.sample.uncovered_share

    @cached_property
    def covariance(self) -> Statistic:
        """The covariance of verdicts and labels."""
        domain, sample = self.domain, self.domain.sample
        score = sample.from_all_rows(domain.score) - domain.measured.value
        label = sample.from_labels(domain.label[domain.labelled]) - domain.corrected_directly.value
        return sample.mean(score * label)

    @cached_property
    def vote_variance(self) -> Statistic:
        """The variance of a single vote, within and between items."""
        sample, mean = self.domain.sample, self.domain.corrected_directly.value
        squares = self.domain.mean_over_votes(lambda _, vote: (vote - mean) ** 2)
        return sample.mean(sample.from_labels(squares, mean**2, (1 - mean) ** 2))

    def offset_without_noise(self, noise_variance: Statistic) -> Statistic:
        """The judge's mean minus that of labels without noise. Additive noise moves no mean."""
        return self.domain.measured - self.domain.corrected

    @property
    def agreement_without_ties(self) -> Statistic:
        """The agreement where neither side gives a tie."""
        return self.agreement

    def constant_labels(self) -> Statistic:
        """The undefined value of a metric that needs the labels to vary."""
        return Statistic.undefined(f"every label{self.domain.of_agent} is the same")

    def _nominal_disagreement(self, marginals: Marginals) -> tuple[Statistic, Statistic]:
        """`disagreement` for grades that are either the same or different."""
        by_chance = Statistic.total([judged * voted for judged, voted in marginals])
        return 1 - self.agreement, 1 - by_chance


def _two_grades(judged: Statistic, voted: Statistic) -> Marginals:
    return [(judged, voted), (1 - judged, 1 - voted)]


# Pass or fail


class BinaryJoint(JointDistribution):
    """The two-by-two table of verdicts and labels. A value between 0 and 1 is partly each."""

    @cached_property
    def _score(self) -> Floats:
        return self.domain.sample.from_all_rows(self.domain.score)

    @cached_property
    def _label(self) -> Floats:
        return self.domain.sample.from_labels(self.domain.label[self.domain.labelled])

    @cached_property
    def agreement(self) -> Statistic:
        both_pass, both_fail = self._score * self._label, (1 - self._score) * (1 - self._label)
        return self.domain.sample.mean(both_pass + both_fail)

    @cached_property
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        top, bottom = self.domain.data.labels.outcome.extreme_grades
        rate = self.domain.corrected_directly
        s = self._mean_score_given(self._label, rate, top)
        f = self._mean_score_given(1 - self._label, 1 - rate, bottom)
        return s, f

    def _mean_score_given(self, has_grade: Floats, share: Statistic, grade: str) -> Statistic:
        """E[verdict | label is `grade`] = E[verdict × has_grade] / share."""
        domain = self.domain
        on_labelled = has_grade[: domain.n_labelled]
        if not (on_labelled > NO_VARIATION).any():
            return Statistic.undefined(f"no output{domain.of_agent} is labelled {grade}")
        if not domain.comparable:  # The verdicts are scores, which form no table.
            return domain.labelled_mean_score(on_labelled)
        mean = domain.sample.mean(has_grade * self._score) / share
        return mean.with_variance_floor(domain.rows.n_units * share.value)

    @property
    def labels_vary(self) -> bool:
        labels = self.domain.label[self.domain.labelled]
        return bool(labels.max() > 0 and labels.min() < 1)

    @property
    def disagreement(self) -> tuple[Statistic, Statistic]:
        judged = self.domain.sample.mean(self._score)
        return self._nominal_disagreement(_two_grades(judged, self.domain.corrected_directly))

    def offset_without_noise(self, noise_variance: Statistic) -> Statistic:
        """Labels that flip with probability e pull a rate towards ½ by the factor 1 − 2e.

        The variance of such noise is e(1 − e), so (1 − 2e)² = 1 − 4 × `noise_variance`.
        """
        squared_factor = 1 - noise_variance * 4
        if not squared_factor.defined:
            return squared_factor
        if squared_factor.value < NO_VARIATION:  # Two votes agree no more than by chance.
            return Statistic.unknown(0, 1)
        true_rate = (self.domain.corrected_directly - 0.5) / square_root(squared_factor) + 0.5
        return self.domain.measured - true_rate


class ByLabelJoint(JointDistribution):
    """Pass/fail labels that were drawn by label. Everything follows from s, f and the rate."""

    domain: ByLabelDomain

    @property
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        return self.domain.s_and_f

    @cached_property
    def agreement(self) -> Statistic:
        (s, f), rate = self.s_and_f, self.domain.corrected_directly
        return rate * s + (1 - rate) * (1 - f)

    @property
    def disagreement(self) -> tuple[Statistic, Statistic]:
        return self._nominal_disagreement(
            _two_grades(self.domain.measured, self.domain.corrected_directly)
        )

    @property
    def uncovered_share(self) -> float:
        return 0.0

    @cached_property
    def covariance(self) -> Statistic:
        (s, f), rate = self.s_and_f, self.domain.corrected_directly
        return (s - f) * rate * (1 - rate)


# Pairs


class WinLossTie(NamedTuple):
    """For each comparison, how much of it is a win, a loss and a tie."""

    wins: Floats
    losses: Floats
    ties: Floats

    @classmethod
    def from_verdicts(cls, score: Floats) -> "WinLossTie":
        """From a judge's mean over both orders. A verdict that flips with the order is a tie."""
        lead = 2 * score - 1
        return cls(np.maximum(lead, 0), np.maximum(-lead, 0), 1 - np.abs(lead))

    @classmethod
    def from_votes(cls, domain: Domain) -> "WinLossTie":
        """From the votes on a domain, laid out for `domain.sample.mean`."""
        sample = domain.sample
        label = sample.from_labels(domain.label[domain.labelled])
        ties = sample.from_labels(domain.mean_over_votes(lambda _, vote: vote == 0.5), 0, 0)
        return cls(label - ties / 2, 1 - label - ties / 2, ties)


class PairwiseJoint(BinaryJoint):
    """The three-by-three table of wins, losses and ties."""

    @cached_property
    def _judged(self) -> WinLossTie:
        return WinLossTie.from_verdicts(self._score)

    @cached_property
    def _voted(self) -> WinLossTie:
        return WinLossTie.from_votes(self.domain)

    @cached_property
    def _voted_wins_and_losses(self) -> tuple[Statistic, Statistic]:
        mean = self.domain.sample.mean
        return mean(self._voted.wins), mean(self._voted.losses)

    @cached_property
    def _same_winner(self) -> Floats:
        return self._judged.wins * self._voted.wins + self._judged.losses * self._voted.losses

    @cached_property
    def agreement(self) -> Statistic:
        return self.domain.sample.mean(self._same_winner + self._judged.ties * self._voted.ties)

    @property
    def agreement_without_ties(self) -> Statistic:
        neither_ties = (1 - self._judged.ties) * (1 - self._voted.ties)
        if not (neither_ties[: self.domain.n_labelled] > NO_VARIATION).any():
            return Statistic.undefined("all are ties")
        mean = self.domain.sample.mean
        return mean(self._same_winner) / mean(neither_ties)

    @cached_property
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        win, loss = self.domain.data.labels.outcome.extreme_grades
        wins, losses = self._voted_wins_and_losses
        s = self._mean_score_given(self._voted.wins, wins, win)
        f = self._mean_score_given(self._voted.losses, losses, loss)
        return s, f

    @property
    def disagreement(self) -> tuple[Statistic, Statistic]:
        mean = self.domain.sample.mean
        judged_wins, judged_losses = mean(self._judged.wins), mean(self._judged.losses)
        wins, losses = self._voted_wins_and_losses
        ties = (1 - judged_wins - judged_losses, 1 - wins - losses)
        return self._nominal_disagreement([(judged_wins, wins), (judged_losses, losses), ties])


# Categories


class CategoryJoint(JointDistribution):
    """The table of all classes. Each class against the rest is a `BinaryJoint` of its own."""

    @property
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        undefined = Statistic.undefined("each class has its own")
        return undefined, undefined

    @cached_property
    def _agrees(self) -> Floats:
        """A stratum's low pseudo-row disagrees with the judge, and its high one agrees."""
        return self.domain.sample.from_labels(self.domain.mean_over_votes(np.equal))

    @cached_property
    def agreement(self) -> Statistic:
        return self.domain.sample.mean(self._agrees)

    @property
    def labels_vary(self) -> bool:
        if self._n_classes < 2:
            return False
        return sum(voted.value > 0 for _, voted in self._marginals) > 1

    @property
    def disagreement(self) -> tuple[Statistic, Statistic]:
        return self._nominal_disagreement(self._marginals)

    @property
    def _n_classes(self) -> int:
        return len(self.domain.data.labels.outcome.categories)

    @cached_property
    def _marginals(self) -> Marginals:
        return [self._class_shares(code) for code in range(self._n_classes)]

    def _class_shares(self, code: int) -> tuple[Statistic, Statistic]:
        domain, sample = self.domain, self.domain.sample
        judged = sample.from_all_rows((domain.score == code).astype(float))
        # A pseudo-row that disagrees with the judge is spread evenly over the other classes.
        voted = judged * self._agrees + (1 - judged) * (1 - self._agrees) / (self._n_classes - 1)
        voted[: domain.n_labelled] = domain.mean_over_votes(lambda _, vote: vote == code)
        return sample.mean(judged), sample.mean(voted)


# Scores


class Moments(NamedTuple):
    """The first two moments of verdicts and labels. `offset` is the difference of the means."""

    offset: Statistic
    verdict_variance: Statistic
    label_variance: Statistic
    covariance: Statistic


def moments(domain: Domain, score: Floats, label: Floats) -> Moments:
    """Estimate the moments from values that are laid out for `domain.sample.mean`."""
    mean = domain.sample.mean
    mean_score, mean_label = mean(score), mean(label)
    score, label = score - mean_score.value, label - mean_label.value
    return Moments(mean_score - mean_label, mean(score**2), mean(label**2), mean(score * label))


class ScoreJoint(JointDistribution):
    """Scores. s and f are the two ends of the regression line of the verdict on the label."""

    @cached_property
    def _moments(self) -> Moments:
        # Pseudo-labels at the ends of the scale would dominate a slope, so they lie one standard
        # deviation from the mean label. They take the judge's most extreme scores, which a small
        # sample may well miss.
        domain, lay_out = self.domain, self.domain.sample.from_labels
        score, label = domain.score[domain.labelled], domain.label[domain.labelled]
        mean, sd = float(label.mean()), float(label.std())
        return moments(
            domain,
            lay_out(score, float(domain.score.min()), float(domain.score.max())),
            lay_out(label, mean - sd, mean + sd),
        )

    @cached_property
    def agreement(self) -> Statistic:
        domain = self.domain
        agrees = domain.mean_over_votes(domain.data.labels.outcome.agree)
        return domain.sample.mean(domain.sample.from_labels(agrees))

    @cached_property
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        if not self.labels_vary:
            return self.constant_labels(), self.constant_labels()
        slope = self._slope()
        f = self.domain.measured - slope * self.domain.corrected_directly
        return f + slope, f

    def _slope(self) -> Statistic:
        domain, (_, verdict_variance, label_variance, covariance) = self.domain, self._moments
        slope = covariance / label_variance
        if slope.is_exact:
            return slope
        slope = with_hc2_correction(
            slope,
            domain.label[domain.labelled],
            domain.sample.label_weight,
            domain.design.clusters(domain.items[domain.labelled]),
        )
        # The verdicts' variance is known from all items. Whatever part of it the labelled ones
        # do not show is added to the slope's error.
        weight = domain.design.item_weight[domain.items]
        deviation = domain.score - np.average(domain.score, weights=weight)
        variance = float(np.average(deviation**2, weights=weight))
        unseen_variance = max(variance - verdict_variance.value, 0)
        unseen_sd = math.sqrt(unseen_variance / label_variance.value / domain.n_labelled)
        return (slope + Statistic.noise(unseen_sd)).with_variance_floor(domain.n_labelled)

    @property
    def disagreement(self) -> tuple[Statistic, Statistic]:
        """Disagreement is the squared difference, which gives kappa its quadratic weights."""
        offset, verdict_variance, _, covariance = self._moments
        by_chance = verdict_variance + self.vote_variance + offset * offset
        return by_chance - covariance * 2, by_chance

    @cached_property
    def covariance(self) -> Statistic:
        return self._moments.covariance

    @cached_property
    def vote_variance(self) -> Statistic:
        domain, label = self.domain, self.domain.label[self.domain.labelled]
        within_items = np.maximum(domain.mean_over_votes(lambda _, vote: vote**2) - label**2, 0)
        mean_within = domain.sample.mean(domain.sample.from_labels(within_items, 0, 0))
        return self._moments.label_variance + mean_within


# Equal weights


class UnweightedJoint(JointDistribution):
    """The table of counts. Every row has a vote, and only equal grades agree."""

    @cached_property
    def _by_outcome(self) -> JointDistribution:
        return _class_for_outcome(self.domain.data.labels.outcome)(self.domain)

    def _share_equal(self, first: Floats, second: Floats) -> Statistic:
        equal = self.domain.data.labels.outcome.equal(first, second)
        return self.domain.rows.mean(equal.astype(float))

    @cached_property
    def agreement(self) -> Statistic:
        return self._share_equal(self.domain.score, self.domain.label)

    @property
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        return self._by_outcome.s_and_f

    @property
    def disagreement(self) -> tuple[Statistic, Statistic]:
        if self.domain.data.labels.outcome.continuous:
            return self._by_outcome.disagreement
        score, label = self.domain.score, self.domain.label
        grades = [np.full(len(label), grade) for grade in np.unique(label)]
        marginals = [
            (self._share_equal(score, grade), self._share_equal(label, grade)) for grade in grades
        ]
        return self._nominal_disagreement(marginals)

    @property
    def uncovered_share(self) -> float:
        return 0.0


def square_root(statistic: Statistic) -> Statistic:
    """The square root of a positive statistic, by the delta method."""
    root = math.sqrt(statistic.value)
    return statistic.transformed(root, 0.5 / root)
