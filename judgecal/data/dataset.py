"""Verdicts and labels, joined: what every analysis starts from."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from judgecal.data.items import Items
from judgecal.data.labels import Labels
from judgecal.data.verdicts import Verdicts
from judgecal.messages import Notice
from judgecal.stats.arrays import Bools, Ints, class_indicator
from judgecal.stats.pooling import FrameSample


@dataclass(frozen=True, eq=False)
class LabelHistory:
    """Where labels came from, if some were given to earlier outputs.

    Attributes:
        current: The labels that were given to today's outputs.
        panels: The earlier draws, as samples of today's tasks.
    """

    current: Labels
    panels: tuple[FrameSample, ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The judged items of one criterion, with what the judges and the people said of them.

    Attributes:
        parent: For one class against the rest, the data set with all the categories.
    """

    criterion: str | None
    items: Items
    verdicts: Verdicts
    labels: Labels
    notices: tuple[Notice, ...]
    pass_at: float | None = None
    label_pass_at: float | None = None
    parent: "Dataset | None" = None
    history: LabelHistory | None = None

    @property
    def agents(self) -> list[str]:
        """The agents' names, sorted."""
        return self.items.agent.names

    @property
    def judges(self) -> list[str]:
        """The judges' names, sorted."""
        return self.verdicts.judges

    @cached_property
    def same_outcome(self) -> bool:
        """Whether verdicts and labels have one outcome, on one scale, and so can agree."""
        return self.verdicts.outcome == self.labels.outcome

    @cached_property
    def labelled(self) -> Bools:
        """Which items have a label."""
        return ~np.isnan(self.labels.merged)

    def shared_strata(self, judge: int) -> Ints | None:
        """Classes all take the judge's categories as strata, so that their shares add up to 1."""
        if self.parent is None:
            return None
        return self.parent.verdicts.outcome.strata(self.parent.verdicts.score[judge])

    @cached_property
    def classes(self) -> dict[str, "Dataset"]:
        """For categories: by name, the data on whether each output is in that class."""
        classes = {}
        for code, (name, outcome) in enumerate(self.labels.outcome.one_vs_rest().items()):
            verdicts = replace(
                self.verdicts, outcome=outcome, score=class_indicator(self.verdicts.score, code)
            )
            labels = self.labels.recoded(outcome, partial(class_indicator, code=code))
            classes[name] = replace(self, verdicts=verdicts, labels=labels, parent=self)
        return classes

    @property
    def parts(self) -> list["Dataset"]:
        """The data sets whose values can be averaged: the classes, or else this one."""
        return list(self.classes.values()) or [self]
