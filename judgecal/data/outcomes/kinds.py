"""Pass or fail: 1 or 0."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from judgecal.data.outcomes.base import EQUALITY_TOLERANCE, Outcome, OutcomeStyle
from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec
from judgecal.data.outcomes.errors import NO_VARIATION, Errors, ScoredRows
from judgecal.data.outcomes.scale import Scale
from judgecal.formatting import NumberFormat
from judgecal.ingest.categories import category_key, infer_categories
from judgecal.ingest.scales import infer_scale
from judgecal.io.words import (
    FAILS,
    FIRST_WINS,
    MAX_CATEGORIES,
    PASSES,
    SECOND_WINS,
    SKIP,
    TIES,
    format_list,
    parse_number,
)
from judgecal.messages import InputError, listing, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse
from judgecal.stats.regression import with_hc2_correction
from judgecal.stats.statistic import Statistic

# merged from data.outcomes.pass_fail: Pass or fail: 1 or 0.


class PassFail(Outcome):
    """The outcome of whatever no other recognises."""

    kind = "pass_fail"
    binary = True
    rubric_key = "pass_if"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self:
        return cls()

    def parse(self, text: str) -> float:
        if text in PASSES or parse_number(text) == 1:
            return 1.0
        return 0.0 if text in FAILS or parse_number(text) == 0 else math.nan

    def errors(self, scored: ScoredRows) -> Errors:
        return PassFailErrors(scored)

    @property
    def hotkeys(self) -> Mapping[str, str]:
        return {"pass": "p", "fail": "f"}

    @property
    def allowed_text(self) -> str:
        return "pass or fail"

    def instruction(self, written: str) -> str:
        return f"Pass if: {written}\nOtherwise fail."

    @property
    def style(self) -> OutcomeStyle:
        return OutcomeStyle(
            "pass rate",
            "pass or fail",
            s_and_f_names=("passes good", "passes bad"),
            rate_phrase="passes bad and good outputs",
            bias_measure="tilt",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        return {1: "pass", 0: "fail"}.get(shown, f"{shown:.0%} pass")


class PassFailErrors(Errors):
    """Everything comes from the joint table of verdicts and labels."""

    def __init__(self, scored: ScoredRows, names: tuple[str, str] = ("pass", "fail")) -> None:
        super().__init__(scored)
        self._names = names

    @cached_property
    def _score(self) -> Floats:
        return self.scored.sample.from_all_rows(self.scored.score)

    @cached_property
    def _passes(self) -> Floats:
        sample = self.scored.sample
        return sample.from_labels(self.scored.label[sample.labelled])

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        top, bottom = self._names
        s = self._mean_score(self._passes, self.truth, top)
        f = self._mean_score(1 - self._passes, 1 - self.truth, bottom)
        return s, f

    def _mean_score(self, votes: Floats, share: Statistic, word: str) -> Statistic:
        """The judge's mean where people vote one way. They do so on this `share` of outputs."""
        scored = self.scored
        on_labelled = votes[: scored.n_labelled]
        if not (on_labelled > NO_VARIATION).any():
            return Statistic.undefined(f"no output{scored.of_agent} is labelled {word}")
        if not scored.comparable:  # Scores sort the rows into no table.
            return scored.labelled_mean_score(on_labelled)
        mean = scored.sample.mean(votes * self._score) / share
        return mean.with_variance_floor(scored.rows.n_units * share.value)

    def offset_without_noise(self) -> Statistic:
        """Labels that are wrong at random draw a rate towards one half, by 1 − 2e."""
        squared = 1 - self.scored.label_noise_variance * 4
        if not squared.defined:
            return squared
        if squared.value < NO_VARIATION:  # Two labels agree no more than by chance.
            return Statistic.unknown(0, 1)
        root = math.sqrt(squared.value)
        return (
            self.scored.measured - 0.5 - (self.truth - 0.5) / squared.transformed(root, 0.5 / root)
        )

    def _agreement(self) -> Statistic:
        both_pass, both_fail = self._score * self._passes, (1 - self._score) * (1 - self._passes)
        return self.scored.sample.mean(both_pass + both_fail)

    def _kappa(self) -> Statistic:
        if np.nanmax(self.scored.label) == 0 or np.nanmin(self.scored.label) == 1:
            return self._same_labels()
        return self._cohens_kappa(self._chance_agreement())

    def _chance_agreement(self) -> Statistic:
        judged = self.scored.sample.mean(self._score)
        return judged * self.truth + (1 - judged) * (1 - self.truth)


# merged from data.outcomes.score: A score on a scale, held as its share of the way from the low end to the high one.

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
        return (
            self.scale.normalise(number)
            if self.scale.low <= number <= self.scale.high
            else math.nan
        )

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


# merged from data.outcomes.pair: Which of two outputs is better: 1 for the second agent, 0 for the first, and a half for a tie.

PAIRWISE_VALUES = (
    dict.fromkeys(FIRST_WINS, 0.0) | dict.fromkeys(SECOND_WINS, 1.0) | dict.fromkeys(TIES, 0.5)
)


class WinLossTie(NamedTuple):
    """How much of each comparison is a win, a loss and a tie."""

    wins: Floats
    losses: Floats
    ties: Floats

    @classmethod
    def from_verdicts(cls, score: Floats) -> "WinLossTie":
        """From a judge's mean over both orders. So a flip is a tie."""
        lead = 2 * score - 1
        return cls(np.maximum(lead, 0), np.maximum(-lead, 0), 1 - np.abs(lead))

    @classmethod
    def from_votes(cls, rows: ScoredRows) -> "WinLossTie":
        """From people's votes, laid out for `PostStratified.mean`."""
        sample = rows.sample
        label = sample.from_labels(rows.label[sample.labelled])
        ties = sample.from_labels(rows.mean_over_votes(lambda _, vote: vote == 0.5), 0, 0)
        return cls(label - ties / 2, 1 - label - ties / 2, ties)


class Pairwise(Outcome):
    """A table names the winner as `a` or `b`. A judge or a person sees `first` and `second`."""

    kind = "pairwise"
    n_outputs = 2
    tie = 0.5
    rubric_key = "prefer"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        return cls() if stated.n_outputs == 2 else None

    def parse(self, text: str) -> float:
        return PAIRWISE_VALUES.get(text, math.nan)

    def errors(self, scored: ScoredRows) -> "PairErrors":
        return PairErrors(scored, ("a win", "a loss"))

    def result_value(self, value: float) -> float:
        return round(1 - value, 9)

    @property
    def hotkeys(self) -> Mapping[str, str]:
        return {"first": "1", "second": "2", "tie": "t"}

    @property
    def allowed_text(self) -> str:
        return "a, b or tie"

    def canonical_verdict(self, text: str) -> str:
        return text if text in self.allowed_verdicts else self.verdict_for(self.parse(text))

    def verdict_for(self, value: float) -> str:
        return {0.0: "first", 1.0: "second", 0.5: "tie"}.get(value, "")

    def verdict_score(self, verdict: str) -> float:
        return {"first": 1.0, "second": 0.0, "tie": 0.5}[verdict]

    def instruction(self, written: str) -> str:
        return f"Prefer: {written}"

    @property
    def style(self) -> OutcomeStyle:
        return OutcomeStyle(
            "win rate",
            "preferences",
            item_noun="comparison",
            gap_axis="wins minus losses, points",
            s_and_f_names=("really won", "really lost"),
            rate_phrase="gives an agent the win",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        if shown == 0.5:
            return "a tie"
        return f"prefers {agents[0] if shown > 0.5 else agents[1]}"


class PairErrors(PassFailErrors):
    """The joint table has a row and a column for ties."""

    @cached_property
    def _judged(self) -> WinLossTie:
        return WinLossTie.from_verdicts(self._score)

    @cached_property
    def _voted(self) -> WinLossTie:
        return WinLossTie.from_votes(self.scored)

    @cached_property
    def _wins_and_losses(self) -> tuple[Statistic, Statistic]:
        mean = self.scored.sample.mean
        return mean(self._voted.wins), mean(self._voted.losses)

    @cached_property
    def _same_winner(self) -> Floats:
        return self._judged.wins * self._voted.wins + self._judged.losses * self._voted.losses

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        (wins, losses), (won, lost) = self._wins_and_losses, self._names
        s = self._mean_score(self._voted.wins, wins, won)
        f = self._mean_score(self._voted.losses, losses, lost)
        return s, f

    def _agreement(self) -> Statistic:
        return self.scored.sample.mean(self._same_winner + self._judged.ties * self._voted.ties)

    def _chance_agreement(self) -> Statistic:
        wins, losses = self._wins_and_losses
        mean = self.scored.sample.mean
        judged_wins, judged_losses = mean(self._judged.wins), mean(self._judged.losses)
        both_tie = (1 - judged_wins - judged_losses) * (1 - wins - losses)
        return judged_wins * wins + judged_losses * losses + both_tie

    def _further(self) -> dict[str, Callable[[], Statistic]]:
        """A win rate has no offset: what one agent gains, another loses."""
        return {"without_ties": self._without_ties}

    def _without_ties(self) -> Statistic:
        neither_ties = (1 - self._judged.ties) * (1 - self._voted.ties)
        if not (neither_ties[: self.scored.n_labelled] > NO_VARIATION).any():
            return Statistic.undefined("all are ties")
        return self.scored.sample.mean(self._same_winner) / self.scored.sample.mean(neither_ties)


# merged from data.outcomes.category: One of several categories, in no order. A value is the category's position in the list.

DIGIT_KEYS = "1234567890"


class Category(Outcome):
    """Verdicts and labels share one list. Each class is estimated against the rest."""

    kind = "category"
    no_mean_reason = "categories have no mean: each class has a share"
    rubric_key = "categories"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        if not stated.categories:
            return None
        keys = [category_key(name) for name in stated.categories]
        if len(set(keys)) < len(keys) or not 1 < len(keys) <= MAX_CATEGORIES or SKIP in keys:
            raise InputError(
                f"The categories are {listing(map(quoted, stated.categories), 12)}. List 2 to "
                f"{MAX_CATEGORIES} that differ, and none called {SKIP}."
            )
        return cls(categories=stated.categories)

    @classmethod
    def recognise(cls, cells: GradeCells, other: GradeCells) -> Self | None:
        verdicts, labels = (cells, other) if cells.role == "verdict" else (other, cells)
        both = (*verdicts.spec.categories, *labels.spec.categories)
        listed = {category_key(name): name for name in both}
        if listed.keys() & map(category_key, [*verdicts.texts, *labels.texts]):
            cls.from_stated(verdicts.spec)
            return cls.from_stated(OutcomeSpec(categories=tuple(listed.values())))
        if listed and not any(side.words or len(side.numbers) for side in (verdicts, labels)):
            return cls.from_stated(verdicts.spec)
        found = infer_categories(verdicts, labels)
        return cls(categories=found) if found else None

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {category_key(name): float(code) for code, name in enumerate(self.categories)}

    def parse(self, text: str) -> float:
        return self._codes.get(category_key(text), math.nan)

    def violated_range(self, text: str) -> str:
        return f"the list of categories ({format_list(self.categories)})"

    def aggregate(self, group: Ints, values: Floats, size: int) -> Floats:
        """The commonest value, or on a tie the one that came first."""
        known = ~np.isnan(values)
        group, values = group[known], values[known]
        cell = unique_inverse(group * len(self.categories) + values.astype(np.intp))[1]
        votes = np.bincount(cell)[cell]
        best_last = np.lexsort((-np.arange(len(group)), votes))
        merged = np.full(size, np.nan)
        merged[group[best_last]] = values[best_last]
        return merged

    def equal(self, first: Floats, second: Floats) -> Bools:
        same: Bools = first == second
        return same

    def strata(self, score: Floats) -> Ints:
        return np.nan_to_num(score, nan=len(self.categories)).astype(np.intp)

    def one_vs_rest(self) -> dict[str, Outcome]:
        return {
            name: OneVsRest(name=name, n_classes=len(self.categories)) for name in self.categories
        }

    def errors(self, scored: ScoredRows) -> Errors:
        return CategoryErrors(scored, len(self.categories))

    def result_value(self, value: float) -> str:
        return self.categories[int(value)]

    @property
    def hotkeys(self) -> Mapping[str, str]:
        if all(len(name) == 1 and name in DIGIT_KEYS for name in self.categories):
            return {name: name for name in self.categories}
        return {name: DIGIT_KEYS[i : i + 1] for i, name in enumerate(self.categories)}

    @property
    def allowed_text(self) -> str:
        return f"one of {', '.join(self.categories)}"

    def verdict_score(self, verdict: str) -> float:
        return float(verdict == self.best_verdict)

    def instruction(self, written: Mapping[str, str] | Sequence[str]) -> str:
        meanings = written if isinstance(written, Mapping) else {}
        lines = [f"{name}: {meanings[name]}" if meanings else name for name in written]
        return "\n- ".join(["Choose the one category that fits:", *lines])

    @property
    def table_columns(self) -> dict[str, str]:
        return {"verdict_categories": format_list(self.categories)}

    @property
    def style(self) -> OutcomeStyle:
        return OutcomeStyle(
            "share",
            f"the categories {listing(self.categories, 12)}",
            s_and_f_names=("in the class", "outside it"),
            rate_phrase="gives the class",
            bias_measure="tilt",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        return str(shown)


@dataclass(frozen=True)
class OneVsRest(PassFail):
    """Whether an output is in one class, of the `n_classes` that there are."""

    name: str = ""
    n_classes: int = 2

    @property
    def imputed_value(self) -> float:
        return 1 / self.n_classes  # So that the classes' shares still add up to 1.

    def errors(self, scored: ScoredRows) -> Errors:
        return PassFailErrors(scored, (self.name, f"other than {self.name}"))


class CategoryErrors(Errors):
    """Agreement and Cohen's kappa, over all the classes."""

    def __init__(self, scored: ScoredRows, n_classes: int) -> None:
        super().__init__(scored)
        self._n_classes = n_classes

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        undefined = Statistic.undefined("each class has its own")
        return undefined, undefined

    @cached_property
    def _agrees(self) -> Floats:
        """A stratum's low pseudo-row differs from the judge, and its high one agrees."""
        return self.scored.sample.from_labels(self.scored.mean_over_votes(np.equal))

    def _agreement(self) -> Statistic:
        return self.scored.sample.mean(self._agrees)

    def _further(self) -> dict[str, Callable[[], Statistic]]:
        return {}

    def _kappa(self) -> Statistic:
        if self._n_classes < 2:
            return self._same_labels()
        shares = [self._shares(code) for code in range(self._n_classes)]
        if sum(voted.value > 0 for _, voted in shares) < 2:
            return self._same_labels()
        chance = Statistic.mean([judged * voted for judged, voted in shares]) * len(shares)
        return self._cohens_kappa(chance)

    def _shares(self, code: int) -> tuple[Statistic, Statistic]:
        """How often the judge, and then the people, choose a class."""
        scored, sample = self.scored, self.scored.sample
        judged = sample.from_all_rows((scored.score == code).astype(float))
        as_another_class = (1 - judged) * (1 - self._agrees) / (self._n_classes - 1)
        voted = judged * self._agrees + as_another_class
        voted[: scored.n_labelled] = scored.mean_over_votes(lambda _, vote: vote == code)
        return sample.mean(judged), sample.mean(voted)
