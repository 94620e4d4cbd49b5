"""A score on a scale, held as its share of the way from the low end to the high one."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from judgecal.data.outcomes.base import EQUALITY_TOLERANCE, Outcome, OutcomeStyle
from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec
from judgecal.data.outcomes.errors import NO_VARIATION, Errors, ScoredRows
from judgecal.data.outcomes.scale import Scale
from judgecal.data.outcomes.scale_inference import infer_scale
from judgecal.io.words import FAILS, PASSES, parse_number
from judgecal.messages import InputError
from judgecal.stats.arrays import Bools, Floats, Ints
from judgecal.stats.regression import with_hc2_correction
from judgecal.stats.statistic import Statistic
from judgecal.units import NumberFormat

AGREEMENT_TOLERANCE = 1 / 8
"""Two scores agree if they lie within this share of the range: half a step, on 1 to 5."""
MIN_LABELS_FOR_SLOPE = 8
SAMPLING_STEPS = 4
WIDE_SCALE = 20
MAX_BUTTONS, MAX_VERDICTS = 11, 101


class Score(Outcome):
    """Verdicts and labels may each have their own scale."""

    scale: Scale

    kind = "score"
    continuous = True
    disagreement_threshold = 3 * AGREEMENT_TOLERANCE
    rubric_key = "scale"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        return cls(stated.scale) if stated.scale else None

    @classmethod
    def recognise(cls, cells: GradeCells, other: GradeCells) -> Self | None:
        scale = infer_scale(cells, other)
        return cls(scale) if scale else None

    def parse(self, text: str) -> float:
        if self.scale == Scale(0, 1) and text in PASSES | FAILS:  # Beside partial credit.
            return float(text in PASSES)
        number = parse_number(text)
        return self.scale.normalise(number) if self.scale.low <= number <= self.scale.high else math.nan

    def violated_range(self, text: str) -> str | None:
        if math.isnan(parse_number(text)):
            return None
        return f"the {'inferred ' if self.scale.inferred else ''}scale of {self.scale}"

    def equal(self, first: Floats, second: Floats) -> Bools:
        return np.abs(first - second) <= EQUALITY_TOLERANCE

    def agree(self, first: Floats, second: Floats) -> Bools:
        return np.abs(first - second) <= AGREEMENT_TOLERANCE + EQUALITY_TOLERANCE

    def strata(self, score: Floats) -> Ints:
        return np.isnan(score).astype(np.intp)

    def sampling_strata(self, score: Floats) -> Ints:
        step = np.round(score * SAMPLING_STEPS)
        return np.nan_to_num(step, nan=SAMPLING_STEPS + 1).astype(np.intp)

    def predict(self, score: Floats, label: Floats, weight: Floats) -> Floats | None:
        scored = ~np.isnan(score)
        both = scored & ~np.isnan(label)
        if both.sum() < MIN_LABELS_FOR_SLOPE:
            return None
        (variance, covariance), _ = np.cov(score[both], label[both], aweights=weight[both])
        # The larger variance keeps a slope from being stretched past the scores that were labelled.
        variance = max(variance, score[scored].var(), NO_VARIATION)
        return np.where(scored, max(covariance / variance, 0) * score, 0)

    def errors(self, scored: ScoredRows) -> Errors:
        return ScoreErrors(scored)

    def result_value(self, value: float) -> float:
        return round(self.scale.low + self.scale.span * value, 9)

    def _whole_numbers(self) -> list[int]:
        low, high = self.scale.low, self.scale.high
        whole = low % 1 == high % 1 == 0 and high - low < MAX_VERDICTS
        return list(range(int(low), int(high) + 1)) if whole else []

    @property
    def hotkeys(self) -> Mapping[str, str]:
        steps = self._whole_numbers()
        few = 2 < len(steps) <= MAX_BUTTONS
        return {str(n): "x" if n == 10 else str(n) for n in steps if few}

    @property
    def allowed_text(self) -> str:
        return f"a score from {self.scale}"

    @property
    def allowed_verdicts(self) -> list[int]:
        if not self._whole_numbers():
            raise InputError(
                f"`scale` must span whole numbers, at most {MAX_VERDICTS - 1} apart, as in 1-5."
            )
        return self._whole_numbers()

    @property
    def best_verdict(self) -> float:
        return int(self.scale.high) if self.scale.high % 1 == 0 else self.scale.high

    def canonical_verdict(self, text: str) -> str:
        value = self.parse(text)
        return "" if math.isnan(value) else f"{self.result_value(value):.12g}"

    @property
    def answer_format(self) -> str:
        return f"a whole number from {self.allowed_verdicts[0]} to {self.allowed_verdicts[-1]}"

    def instruction(self, written: Mapping[str, str]) -> str:
        low, high = self.scale.low, self.scale.high
        scores = {"lowest": low, "middle": (low + high) / 2, "highest": high}
        anchors = [f"{score:g}: {written[key]}" for key, score in scores.items() if key in written]
        return "\n".join([f"Score from {self.scale}.", *anchors])

    @property
    def table_columns(self) -> dict[str, str]:
        return {"scale": str(self.scale)}

    @property
    def style(self) -> OutcomeStyle:
        digits = _digits_for(self.scale)
        return OutcomeStyle(
            "mean score",
            f"scores from {self.scale}{' (inferred)' if self.scale.inferred else ''}",
            mean_units=NumberFormat(1, digits),
            gap_units=NumberFormat(1, digits, signed=True),
            gap_axis="gap in score",
            kappa_name="weighted kappa",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        return f"{shown:.3g}"


def _digits_for(scale: Scale) -> int:
    if scale.span <= 1:
        return 3
    return 2 if scale.span < WIDE_SCALE else 1


class Moments(NamedTuple):
    """Of a judge's scores and the labels, over all rows."""

    offset: Statistic
    judge_variance: Statistic
    label_variance: Statistic
    covariance: Statistic


class ScoreErrors(Errors):
    """s − f is the slope of the judge's score on the mean label; kappa has quadratic weights."""

    @cached_property
    def _score_and_label(self) -> tuple[Floats, Floats]:
        """On the labelled rows."""
        labelled = self.scored.sample.labelled
        return self.scored.score[labelled], self.scored.label[labelled]

    @property
    def _labels_vary(self) -> bool:
        return bool(np.ptp(self._score_and_label[1]) >= NO_VARIATION)

    def _moments_of(self, score: Floats, label: Floats) -> Moments:
        mean = self.scored.sample.mean
        mean_score, mean_label = mean(score), mean(label)
        score, label = score - mean_score.value, label - mean_label.value
        return Moments(mean_score - mean_label, mean(score**2), mean(label**2), mean(score * label))

    @cached_property
    def _moments(self) -> Moments:
        # Pseudo-labels at the ends of the scale would swamp a slope, so they lie where labels were
        # seen. They take the judge's most extreme scores, which a few labelled rows may well miss.
        (score, label), lay_out = self._score_and_label, self.scored.sample.from_labels
        extremes = float(self.scored.score.min()), float(self.scored.score.max())
        centre, deviation = float(label.mean()), float(label.std())
        return self._moments_of(
            lay_out(score, *extremes), lay_out(label, centre - deviation, centre + deviation)
        )

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        if not self._labels_vary:
            return self._same_labels(), self._same_labels()
        scored, moments = self.scored, self._moments
        slope = with_hc2_correction(
            moments.covariance / moments.label_variance,
            self._score_and_label[1],
            scored.sample.label_weight,
            scored.rows.units[scored.rows.unit[scored.sample.labelled]],
        )
        # The judge's variance is known from all rows. What the labelled ones lack of it is doubt.
        unseen = max(float(scored.score.var()) - moments.judge_variance.value, 0)
        doubt = math.sqrt(unseen / moments.label_variance.value / scored.n_labelled)
        slope = (slope + Statistic.noise(doubt)).with_variance_floor(scored.n_labelled)
        f = scored.measured - slope * scored.corrected
        return f + slope, f

    def _agreement(self) -> Statistic:
        close = self.scored.mean_over_votes(Score(Scale()).agree)
        return self.scored.sample.mean(self.scored.sample.from_labels(close))

    def _kappa(self) -> Statistic:
        if not self._labels_vary:
            return self._same_labels()
        scored, moments = self.scored, self._moments
        by_chance = moments.judge_variance + self._vote_variance()
        by_chance += moments.offset * moments.offset
        return (moments.covariance * 2 / by_chance).with_variance_floor(scored.n_labelled)

    def _further(self) -> dict[str, Callable[[], Statistic]]:
        return super()._further() | {"rank_correlation": self._rank_correlation}

    def _covariance(self) -> Statistic:
        return self._moments.covariance

    def _vote_variance(self) -> Statistic:
        scored, label = self.scored, self._score_and_label[1]
        among_votes = np.maximum(scored.mean_over_votes(lambda _, vote: vote**2) - label**2, 0)
        among_people = scored.sample.mean(scored.sample.from_labels(among_votes, 0, 0))
        return self._moments.label_variance + among_people

    def _rank_correlation(self) -> Statistic:
        """Spearman's."""
        (score, label), lay_out = self._score_and_label, self.scored.sample.from_labels
        if not self._labels_vary:
            return self._same_labels()
        if np.ptp(score) < NO_VARIATION:
            return Statistic.undefined(
                f"the judge gives one score to every output{self.scored.of_agent}"
            )
        score, label = fractional_ranks(score), fractional_ranks(label)
        ranks = self._moments_of(lay_out(score, 0.5, 0.5), lay_out(label))
        product = ranks.judge_variance * ranks.label_variance
        root = math.sqrt(product.value)
        return ranks.covariance / product.transformed(root, 0.5 / root)


def fractional_ranks(values: Floats) -> Floats:
    """Ranks as shares of the count. Equal values get their mean rank."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    mean_rank: Floats = np.cumsum(counts) - (counts - 1) / 2
    return mean_rank[position] / len(values)
