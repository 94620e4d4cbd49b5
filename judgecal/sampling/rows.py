"""The rows of a sheet for one task: what a person sees, and what each row stands for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from judgecal.data.covariates import Covariates
from judgecal.data.dataset import Dataset, stable_uniform
from judgecal.data.items import PAIR_COLUMNS
from judgecal.data.labels import Labels
from judgecal.data.masking import Masker
from judgecal.io.sheet_labels import final_label_mask
from judgecal.io.sheets import FrameRecord, SheetKey
from judgecal.io.texts import text_hash
from judgecal.messages import InputError
from judgecal.sampling.recorded import record_frame, task_checksums
from judgecal.stats.arrays import Bools, Ints

ANSWER_COLUMNS = ("label", "annotator", "note", "label_source")


class DrawnRow(NamedTuple):
    """A row's key, the cells that a person sees, and those that an earlier label fills in."""

    key: SheetKey
    shown: dict[str, str]
    given: dict[str, str]

    def with_key(self, **changes: Any) -> "DrawnRow":
        """The row with these changes to its key."""
        return self._replace(key=replace(self.key, **changes))


class _DistinctOutput(NamedTuple):
    """One item of a distinct output, its cells, and a key that lists all items with that output."""

    item: int
    shown: dict[str, str]
    key: SheetKey


def n_to_label(rows: list[DrawnRow]) -> int:
    """How many outputs people must read for these rows. All criteria of one are read at once."""
    return len(
        {(row.key.task, repr(row.key.members), row.key.copy) for row in rows if not row.given}
    )


@dataclass(frozen=True, eq=False)
class RowBuilder:
    """Makes the rows of the items in `keep`. Their keys say nothing yet of how they were drawn.

    Attributes:
        criteria: A data set for each criterion, all on the same items as the `covariates`.
        max_pairs: How many pairs of agents a task may have labelled. More take turns.
        reuse_labels: Whether to fill in the labels that the data has.
    """

    covariates: Covariates
    criteria: list[Dataset]
    keep: Bools
    rng: np.random.Generator
    max_pairs: int
    reuse_labels: bool
    _made: dict[int, list[DrawnRow]] = field(default_factory=dict, init=False)

    @cached_property
    def by_task(self) -> list[Ints]:
        """The items of each task. Tasks go by their positions in this list."""
        items, task = np.flatnonzero(self.keep), self.covariates.data.items.task.codes[self.keep]
        if not len(items):
            raise InputError("Those agents were never compared. Choose others.")
        order = np.argsort(task, kind="stable")
        return np.split(items[order], np.flatnonzero(np.diff(task[order])) + 1)

    @cached_property
    def first_items(self) -> Ints:
        """One item of each task."""
        return np.array([own[0] for own in self.by_task])

    def rows(self, task: int) -> list[DrawnRow]:
        """A row for each distinct output and criterion, and for each person who has labelled it."""
        if task not in self._made:
            self._made[task] = [
                row
                for item, shown, key in self._outputs(self.by_task[task])
                for data in self.criteria
                for row in self._on_criterion(data, item, shown, key)
            ]
        return self._made[task]

    def _on_criterion(
        self, data: Dataset, item: int, shown: dict[str, str], key: SheetKey
    ) -> Iterator[DrawnRow]:
        outcome = data.labels.outcome
        scale = [outcome.scale.low, outcome.scale.high] if outcome.scale else None
        key = replace(key, criterion=data.criterion, scale=scale, categories=[*outcome.categories])
        if len(self.criteria) > 1:
            shown = shown | {"criterion": data.criterion or ""}
        earlier = list(self._earlier(data.labels, item)) if self.reuse_labels else []
        for copy, (changes, given) in enumerate(earlier, 1):
            yield DrawnRow(replace(key, copy=copy, **changes), shown, given)
        if not earlier:
            yield DrawnRow(key, shown, {})

    @staticmethod
    def _earlier(labels: Labels, item: int) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
        """Each person's label on an item, or a skip: what its key records, and its cells."""
        every = labels.all_votes
        for vote in every.votes_on(np.array([item]))[0].tolist():
            row = every.row[[vote]]
            final, held_out = (
                bool(final_label_mask(every.table)[row[0]]),
                bool(every.held_out[vote]),
            )
            cells = {name: every.table.texts(name, row)[0] for name in ANSWER_COLUMNS}
            yield {"final": final, "held_out": held_out}, cells
        if item in labels.skipped:
            yield {}, {"label": "skip"}

    def _outputs(self, own: Ints) -> list[_DistinctOutput]:
        """The distinct outputs among one task's items."""
        items = self.covariates.data.items
        found: dict[tuple[str, ...], _DistinctOutput] = {}
        flip = self.rng.random() < 0.5
        for item, weight in self._one_run_each(own):
            sides, shown, digest = self._shown(item, flip)
            blank = SheetKey(
                task=items.task[item],
                members=[],
                criterion=None,
                text_hash=digest,
                stratum=0,
                stratum_size=0,
                weights=[],
                held_out=False,
                copy=1,
                scale=None,
            )
            key = found.setdefault(
                (digest, *shown.values()), _DistinctOutput(item, shown, blank)
            ).key
            key.members.append([items.run[item], *(items.sides[side][item] for side in sides)])
            key.weights.append(weight)
            key.frames.append(self._frames[items.series[item]])
        return list(found.values())

    def _one_run_each(self, own: Ints) -> list[tuple[int, int]]:
        """One item for each agent or pair on a task, with the number of runs that it stands for.

        The run goes by its id and the task's, so that a later release draws it again.
        """
        items, most = self.covariates.data.items, self.max_pairs
        runs = np.split(own, np.flatnonzero(np.diff(items.series[own])) + 1)
        if items.pairwise and len(runs) > most:
            turns, start = self._turns[self._turns < len(runs)], len(self._made) * most
            runs = [runs[turns[(start + i) % len(runs)]] for i in range(most)]

        def place(item: int) -> float:
            return stable_uniform(f"{items.task[item]}\n{items.run[item]}")

        shuffled = (runs[i].tolist() for i in self.rng.permutation(len(runs)))
        return [(min(each, key=place), len(each)) for each in shuffled]

    @cached_property
    def _turns(self) -> Ints:
        return self.rng.permutation(len(np.unique(self.covariates.data.items.series[self.keep])))

    @cached_property
    def _frames(self) -> dict[int, FrameRecord]:
        """The record of each agent's or pair's tasks."""
        items = self.covariates.data.items
        checksums = task_checksums(items)
        tasks = np.split(items.task.codes, items.series_starts[1:])
        return {
            series: record_frame(checksums[np.unique(own)])
            for series, own in zip(items.series[items.series_starts].tolist(), tasks, strict=True)
        }

    def _shown(self, item: int, flip: bool) -> tuple[list[int], dict[str, str], str]:
        """The sides in the order shown, the cells that a person sees, and the texts' hash."""
        if self.covariates.outputs is None:
            return self._shown_by_ids(item)
        return self._shown_by_texts(item, flip)

    def _shown_by_ids(self, item: int) -> tuple[list[int], dict[str, str], str]:
        items = self.covariates.data.items
        sides = self.rng.permutation(len(items.sides)).tolist()
        names = PAIR_COLUMNS if items.pairwise else ("agent",)
        agents = {name: items.sides[side][item] for name, side in zip(names, sides, strict=True)}
        [digest] = items.table.texts("text_hash", items.row[[item]])
        return sides, {"task": items.task[item], **agents, "run": items.run[item]}, digest

    def _shown_by_texts(self, item: int, flip: bool) -> tuple[list[int], dict[str, str], str]:
        covariates, items = self.covariates, self.covariates.data.items
        sides, shown = list(range(len(items.sides))), {"task": items.task[item]}
        if min(positions[item] for positions in covariates.positions) < 0:
            raise InputError(f"The outputs lack {items.describe(item)}. Add it, or drop `outputs`.")
        texts = [covariates.text("output", item, side) for side in sides]
        # The order is random, yet the same wherever the same two texts meet on this task.
        sides.sort(key=lambda side: text_hash(texts[side]), reverse=flip)
        reference = covariates.text("reference", item)
        prompts = [self._mask(covariates.text("prompt", item, side), reference) for side in sides]
        shown["prompt"] = "\n\n--- and for the second output ---\n\n".join(dict.fromkeys(prompts))
        shown |= {
            "context": self._mask(covariates.text("context", item), reference),
            "reference": reference,
        }
        names = ["output"] if len(sides) == 1 else ["first", "second"]
        shown |= {
            name: self._mask(texts[side], reference)
            for name, side in zip(names, sides, strict=True)
        }
        return sides, shown, covariates.text_hash(item)

    @cached_property
    def _mask(self) -> Masker:
        assert self.covariates.outputs is not None
        return self.covariates.outputs.masker()
