"""One of several categories, in no order. A value is the category's position in the list."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from judgecal.data.outcomes.base import Outcome, OutcomeStyle
from judgecal.data.outcomes.category_inference import (
    infer_categories,
    category_key,
)
from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec
from judgecal.data.outcomes.errors import Errors, ScoredRows
from judgecal.data.outcomes.pass_fail import PassFail, PassFailErrors
from judgecal.io.words import (
    MAX_CATEGORIES,
    SKIP,
    format_list,
)
from judgecal.messages import InputError, listing, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse
from judgecal.stats.statistic import Statistic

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
        return {name: OneVsRest(name=name, n_classes=len(self.categories)) for name in self.categories}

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
