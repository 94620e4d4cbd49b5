"""The `Dataset`: verdicts and labels on one criterion, joined. Every analysis starts from one.

`ingest.datasets` builds them from files.
"""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from judgecal.checks import parse_proportion
from judgecal.data.items import Items
from judgecal.data.labels import HOLDOUT, TUNE, Labels
from judgecal.data.options import DefaultShare
from judgecal.data.outcomes.direction import Direction
from judgecal.data.verdicts import Verdicts
from judgecal.io.sheets import LookSchedule
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice
from judgecal.stats.arrays import Bools, Ints, class_indicator


@dataclass(frozen=True, eq=False)
class Dataset:
    """The judged items of one criterion, with the judges' verdicts and the people's labels.

    Attributes:
        notices: The warnings that arose while the files were read.
        pass_at: The pass mark that turned scores into pass/fail, if there was one.
        label_pass_at: The same for the labels, if they had a pass mark of their own.
        parent: For one class against the rest, the data set with all the categories.
        history: Where the labels came from, if some were given to earlier outputs.
        look: The look of the sheet that the labels go up to, if they come from one.
    """

    criterion: str | None
    items: Items
    verdicts: Verdicts
    labels: Labels
    notices: tuple[Notice, ...]
    pass_at: float | None = None
    label_pass_at: float | None = None
    parent: "Dataset | None" = None
    history: "LabelHistory | None" = None
    look: "SheetLook | None" = None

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
        """Whether verdicts and labels have one outcome and scale, so that agreement is defined."""
        return self.verdicts.outcome == self.labels.outcome

    @cached_property
    def labelled(self) -> Bools:
        """Which items have a label."""
        return ~np.isnan(self.labels.merged)

    @cached_property
    def classes(self) -> dict[str, "Dataset"]:
        """For categories, a one-versus-rest data set for each class, by name. Otherwise empty."""
        classes = {}
        for code, (name, outcome) in enumerate(self.labels.outcome.one_vs_rest().items()):
            indicator = partial(class_indicator, code=code)
            verdicts = replace(self.verdicts, outcome=outcome, score=indicator(self.verdicts.score))
            labels = self.labels.recoded(outcome, indicator)
            classes[name] = replace(self, verdicts=verdicts, labels=labels, parent=self)
        return classes

    @property
    def per_class(self) -> list["Dataset"]:
        """The data sets whose values can be averaged: the classes, or else this one."""
        return list(self.classes.values()) or [self]

    def with_directions(self, of_verdicts: Direction, of_labels: Direction) -> "Dataset":
        """The same values, with what has since become known of their directions."""
        verdicts, labels = self.verdicts, self.labels
        return replace(
            self,
            verdicts=replace(verdicts, outcome=replace(verdicts.outcome, direction=of_verdicts)),
            labels=labels.recoded(replace(labels.outcome, direction=of_labels), np.asarray),
        )

    def shared_strata(self, judge: int) -> Ints | None:
        """For a one-versus-rest data set, the judge's categories as strata; otherwise `None`.

        All classes use the same strata, so that their estimated shares add up to 1.
        """
        if self.parent is None:
            return None
        return self.parent.verdicts.outcome.strata(self.parent.verdicts.score[judge])


@dataclass(frozen=True, eq=False)
class EarlierLabels:
    """One file of labels on earlier outputs, matched to the items by task and text.

    Attributes:
        table: The file as it was read.
        task: Each row's task code among the items, or −1.
        answered: Which rows hold a label or a skip.
        same_texts: For each agent in the file, the current agents that no text in it contradicts.
        data: The verdicts with this file's labels alone.
    """

    table: Table
    task: Ints
    answered: Bools
    same_texts: dict[int, list[int]]
    data: Dataset


@dataclass(frozen=True, eq=False)
class LabelHistory:
    """The sources of a data set's labels, when some were given to earlier outputs.

    Attributes:
        current: The labels that were given to the current outputs.
        earlier: The files of earlier labels, oldest first.
    """

    current: Labels
    earlier: tuple[EarlierLabels, ...]


@dataclass(frozen=True, eq=False)
class SheetLook:
    """The look at which a sheet is analysed.

    Attributes:
        by_text: Whether the sheet was drawn by which outputs had changed.
        n_tasks_open: The tasks up to this look that lack a label.
        n_tasks_to_next: The tasks of the next look that lack one, or 0 if there is no next look.
        later: The rows of later looks, and any votes on them. No estimate uses those.
    """

    number: int
    schedule: LookSchedule
    by_text: bool
    n_tasks_open: int
    n_tasks_to_next: int
    later: Labels

    @property
    def fractions(self) -> list[float]:
        """The share of the planned tasks at each look so far."""
        return [size / self.schedule.n_planned for size in self.schedule.sizes[: self.number]]

    @cached_property
    def pending(self) -> Bools:
        """The items that belong to later looks."""
        on_rows = np.concatenate([self.later.item, *(each.item for each in self.later.unused)])
        return np.isin(np.arange(self.later.n_items), on_rows)


def with_holdout(data: Dataset, share: float | str | None) -> Dataset:
    """Hold out the labels of this share of the clusters.

    The split depends only on each cluster's name, so a task is on the same side in every file.
    """
    if share is None:
        return data
    threshold = parse_proportion(share, "`holdout`", 0.01, 0.99)
    labels, table = data.labels, data.items.table
    if labels.held_out.any():
        if isinstance(share, DefaultShare):
            return data
        raise InputError(
            "{table} holds some labels out already. Leave out `holdout`.", table=labels.table.name
        )
    if table.has_positional_ids:
        raise InputError(
            "`holdout` needs an id for each task, and {table} has none. Add one, or name the "
            "column that identifies the rows with `source(columns={{'task': 'NAME'}})`.",
            table=table.name,
        )
    names = table.coded("cluster").names if "cluster" in table else data.items.task.names
    clusters, cluster_of_vote = np.unique(data.items.cluster[labels.item], return_inverse=True)
    held_out = np.array([stable_uniform(names[code]) < threshold for code in clusters], bool)
    split = np.where(held_out[cluster_of_vote], HOLDOUT, TUNE)
    return replace(data, labels=replace(labels, split=split))


def stable_uniform(name: str) -> float:
    """A pseudo-random number in [0, 1) that depends only on the name."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48
