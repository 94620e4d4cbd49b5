"""Sampling designs: which rows could have been given a label, and with what chance."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from judgecal.messages import Notice
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse

SamplingMethod = Literal["random", "by-verdict", "by-label", "unclear"]
MAX_EQUAL_PROBABILITY_RATIO = 1.1


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """How the labelled items were drawn. Each array has an entry for every item.

    Attributes:
        in_frame: The items that were there to be drawn. No label speaks for the others.
        stratum: Items of one stratum were drawn alike.
        inclusion_probability: Each item's chance of a label.
        n_out_of_frame: By agent or pair, how many of its tasks are outside the frame, where it is not
            known which.
        added_run_share: By agent or pair, the share of its runs that were added after the draw.
        by_text: Whether the chances depend on which texts have changed. Those are then a stratum.
        depends_on_label: Whether the chances depend on the label, and so are not known.
    """

    in_frame: Bools
    stratum: Ints
    inclusion_probability: Floats
    n_out_of_frame: Mapping[int, float] = field(default_factory=dict)
    added_run_share: Mapping[int, float] = field(default_factory=dict)
    by_text: bool = False

    depends_on_label: ClassVar[bool] = False

    @cached_property
    def design_weight(self) -> Floats:
        """In proportion to one over each item's chance, and NaN where it had none."""
        return divide(
            np.ones(len(self.inclusion_probability)), self.inclusion_probability * self.in_frame
        )

    @classmethod
    def of(cls, labelled: Bools, stratum: Ints) -> Self:
        """The design that gave these labels: a stratum's chance is the share that it has."""
        stratum = unique_inverse(stratum)[1]
        chance = sum_by(stratum, labelled) / np.bincount(stratum)
        return cls(np.ones(len(labelled), bool), stratum, chance[stratum])

    def with_certainty_items(self, chosen: Bools) -> "SampleDesign":
        """The same draw beside some items that were picked by hand, and stand for themselves."""
        stratum = np.where(chosen, self.stratum.max() + 1, self.stratum)
        chance = np.where(chosen, 1.0, self.inclusion_probability)
        frame = self.in_frame | chosen
        return Stratified(
            frame, stratum, chance, self.n_out_of_frame, self.added_run_share, self.by_text
        )


class SimpleRandom(SampleDesign):
    """Every item had the same chance."""

    @classmethod
    def of(cls, labelled: Bools, stratum: Ints | None = None) -> Self:
        n = len(labelled)
        return cls(np.ones(n, bool), np.zeros(n, np.intp), np.full(n, labelled.mean()))

    @cached_property
    def design_weight(self) -> Floats:
        return np.ones(len(self.inclusion_probability))


class Stratified(SampleDesign):
    """At random within strata, such as a judge's passes and fails, each with its own chance."""


class ByLabel(SimpleRandom):
    """So many true passes and so many true fails. Chances are equal only within each."""

    depends_on_label = True

    def with_certainty_items(self, chosen: Bools) -> Self:
        """Its labels give no rate, so which items were picked does not count."""
        return self


@dataclass(frozen=True, eq=False)
class LabelSampling:
    """What is known of how the labels were drawn.

    Attributes:
        designs: Every design that may have been used. The first gives values, and the intervals
            of all are joined.
        judge: The judge whose verdicts the draw followed, if any.
        known_from: What says so: the user's word, a sheet, or only the look of the labels.
        certainty_items: The items that were picked by hand beside the draw, if any were.
    """

    method: SamplingMethod
    designs: tuple[SampleDesign, ...]
    judge: str | None = None
    notices: tuple[Notice, ...] = ()
    known_from: Literal["user", "sheet", "labels"] = "labels"
    certainty_items: Bools | None = None

    @property
    def is_clear(self) -> bool:
        """Whether the draw is known well enough to rest a finding on it."""
        return self.method != "unclear"

    @property
    def is_self_weighting(self) -> bool:
        """Whether every item had about the same chance, so that plain counts of labels are fair."""
        design = self.designs[0]
        covers_all = design.in_frame.all() and not (design.n_out_of_frame or design.added_run_share)
        chances = design.inclusion_probability[design.inclusion_probability > 0]
        is_even = not len(chances) or chances.max() <= MAX_EQUAL_PROBABILITY_RATIO * chances.min()
        return bool(self.method == "random" and covers_all and is_even)

    @property
    def probabilities_known(self) -> bool:
        """Whether the labelled items, once weighted, stand for all the others."""
        return self.is_clear and not self.designs[0].depends_on_label
