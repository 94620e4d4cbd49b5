"""Verdicts and labels, joined: what every analysis starts from."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from judgecal.checks import proportion
from judgecal.data.items import Items
from judgecal.data.labels import HOLDOUT, TUNE, Labels
from judgecal.data.verdicts import Verdicts
from judgecal.messages import InputError, Notice
from judgecal.stats.arrays import Bools, Ints, class_indicator
from judgecal.stats.pooling import FrameSample

# merged from data.dataset: Verdicts and labels, joined: what every analysis starts from.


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


# merged from data.holding_out: Hold out a share of the labels, by a rule that gives each task the same side in every file.


def stable_uniform(name: str) -> float:
    """A number from 0 to 1 that is as good as random, and never changes for a name."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48


def with_holdout(data: Dataset, share: float | str | None) -> Dataset:
    """The data with the labels of this share of its tasks, or of its clusters, held out."""
    if share is None:
        return data
    limit, labels, table = proportion(share, "`holdout`", 0.01, 0.99), data.labels, data.items.table
    if labels.held_out.any():
        raise InputError(f"{labels.table.name} holds some labels out already. Leave out `holdout`.")
    if table.has_positional_ids:
        raise InputError(
            f"`holdout` goes by each task's id, and {table.name} has none. Add one, or name the "
            "column that tells the rows apart with `source(columns={'task': 'NAME'})`."
        )
    names = table.coded("cluster").names if "cluster" in table else data.items.task.names
    units, position = np.unique(data.items.cluster[labels.item], return_inverse=True)
    is_held = np.array([stable_uniform(names[unit]) < limit for unit in units.tolist()], bool)
    return replace(data, labels=replace(labels, split=np.where(is_held[position], HOLDOUT, TUNE)))
