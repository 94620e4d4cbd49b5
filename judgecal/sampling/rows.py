"""Make a sheet's rows for a drawn task: what an annotator sees, and what each row represents.

This is the second stage of the draw. It takes one run of each agent on the task, and a sample of
any parts. It merges items with identical texts into one row, and hides who wrote them. The first
stage, which chooses tasks and records their strata, is in `sampler` and `allocation`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from judgecal.data.covariates import Covariates
from judgecal.data.dataset import Dataset, stable_uniform
from judgecal.data.items import PAIR_COLUMNS
from judgecal.data.labels import Labels
from judgecal.data.masking import Masker
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outputs import Outputs
from judgecal.io.sheet_labels import ANSWER_COLUMNS, HINT_COLUMN
from judgecal.io.sheets import CONFLICT_COLUMN, FrameRecord, PartDraw, SheetKey, final_label_mask
from judgecal.io.texts import text_hash
from judgecal.io.words import SKIP
from judgecal.messages import InputError
from judgecal.sampling.frames import record_frame, task_checksums, text_checksum
from judgecal.sampling.parts import PartSampler
from judgecal.sampling.tasks import runs_on_task
from judgecal.stats.arrays import Bools, Ints, unique_inverse

PROMPT_SEPARATOR = "\n\n--- and for the second output ---\n\n"


@dataclass(frozen=True)
class DrawnRow:
    """One row of a sheet.

    Attributes:
        shown: The cells that the annotator reads, by column.
        earlier_answer: The cells that an earlier label fills in, if there is one.
    """

    key: SheetKey
    shown: dict[str, str]
    earlier_answer: dict[str, str] = field(default_factory=dict)

    @property
    def needs_label(self) -> bool:
        """Whether someone has yet to label the row."""
        return not self.earlier_answer

    def with_key(self, **changes: Any) -> "DrawnRow":
        """The row with these changes to its key."""
        return replace(self, key=replace(self.key, **changes))


def explained_answers(outcome: Outcome) -> str:
    """For a flag such as a leak, of which "pass" could mean either, the labels and their sense."""
    direction = outcome.direction
    if not (outcome.binary and direction.subject) or direction.reverses_words:
        return ""
    if not direction.is_known:
        return f"yes ({direction.subject}) or no"
    yes, no = ("fail", "pass") if direction.is_reversed else ("pass", "fail")
    return f"{yes} ({direction.subject}: yes) or {no} ({direction.subject}: no)"


class _Display(NamedTuple):
    """How an item appears on the sheet. `sides` is the order in which its agents are shown."""

    sides: list[int]
    cells: dict[str, str]
    text_hash: str


class _Member(NamedTuple):
    """A drawn item, and the number of runs that it represents."""

    item: int
    n_runs: int
    display: _Display
    part_draw: PartDraw | None = None


class RowBuilder:
    """Makes the rows for each task in the sampling frame, which numbers its tasks from 0.

    Args:
        criteria: A data set for each criterion, all on the same items.
        outputs: The texts to show. Without them, the rows show ids.
        in_frame: The items that may be drawn.
        max_pairs: The most pairs of agents to label on one task. Any more take turns.
        reuse_labels: Whether to fill in the labels that the data sets already have.
        reuse_only: The agents in the frame whose labels are carried, and who need no new ones.
        parts: What draws from each output, if the items are its parts.

    Attributes:
        first_items: One item of each task in the frame.
    """

    def __init__(
        self,
        criteria: list[Dataset],
        outputs: Outputs | None,
        in_frame: Bools,
        rng: np.random.Generator,
        *,
        max_pairs: int,
        reuse_labels: bool,
        reuse_only: Collection[int] = (),
        parts: PartSampler | None = None,
    ) -> None:
        if not in_frame.any():
            raise InputError("Those agents were never compared. Choose others.")
        self.criteria, self.in_frame, self.rng = criteria, in_frame, rng
        self.items = criteria[0].items
        self.covariates = Covariates(criteria[0], outputs, {})
        self._max_pairs, self._reuse_labels = max_pairs, reuse_labels
        self._reuse_only, self.parts = reuse_only, parts
        self._n_tasks_built = 0

        task = self.items.task.codes
        self._items_by_task = np.flatnonzero(in_frame)[np.argsort(task[in_frame], kind="stable")]
        task_starts = np.flatnonzero(np.diff(task[self._items_by_task], prepend=-1))
        self._task_bounds = np.append(task_starts, len(self._items_by_task))
        self.first_items: Ints = self._items_by_task[task_starts]

    @cached_property
    def task_codes(self) -> Ints:
        """The data set's code for each task in the frame."""
        codes: Ints = self.items.task.codes[self.first_items]
        return codes

    @cached_property
    def series(self) -> Ints:
        """The agents, or pairs of agents, in the frame."""
        return unique_inverse(self.items.series[self.in_frame])[0]

    def build(self, task: int) -> list[DrawnRow]:
        """A row for each distinct output and criterion, or one for each earlier label on it.

        It uses the random generator, so call it only once for a task.
        """
        reverse_pairs = self.rng.random() < 0.5
        same_output: dict[tuple[str, ...], list[_Member]] = {}
        for member in self._draw_members(task, reverse_pairs):
            appearance = (member.display.text_hash, *member.display.cells.values())
            same_output.setdefault(appearance, []).append(member)
        self._n_tasks_built += 1
        return [
            row
            for members in same_output.values()
            for data in self.criteria
            for row in self._rows_on_criterion(members, data)
            if not row.needs_label
            or any(self.items.series[each.item] not in self._reuse_only for each in members)
        ]

    def _draw_members(self, task: int, reverse_pairs: bool) -> Iterator[_Member]:
        """The drawn outputs or, if they have parts, the drawn parts."""
        start = self.rng.random() if self.parts else 0.0
        for item, n_runs in self._draw_runs(task):
            if self.parts is None:
                yield _Member(item, n_runs, self._display(item, reverse_pairs))
                continue
            for part, draw in self.parts.draw(item, start):
                if draw.weight:
                    display = self._display(part, reverse_pairs)  # A turn may have its own text.
                    cells = display.cells | {"part": self.items.part[part]}
                    yield _Member(part, n_runs, display._replace(cells=cells), draw)

    def build_one(self, item: int) -> DrawnRow:
        """The row of one item that is drawn by itself, on the only criterion."""
        display = self._display(item, reverse_pair=self.rng.random() < 0.5)
        member = _Member(item, int(self._n_runs[item]), display)
        return self._rows_on_criterion([member], self.criteria[0])[0]

    @cached_property
    def _n_runs(self) -> Ints:
        return runs_on_task(self.items)

    def _draw_runs(self, task: int) -> list[tuple[int, int]]:
        """One item for each agent or pair on a task, in random order, with its number of runs.

        The run is chosen by a hash of its id and the task's, so that a later release draws the
        same one and can reuse its label.
        """
        items = self.items
        own = self._items_by_task[self._task_bounds[task] : self._task_bounds[task + 1]]
        runs_by_series = np.split(own, np.flatnonzero(np.diff(items.series[own])) + 1)
        if items.pairwise and len(runs_by_series) > self._max_pairs:
            runs_by_series = [runs_by_series[i] for i in self._pairs_in_turn(len(runs_by_series))]

        def hash_of_run(item: int) -> float:
            return stable_uniform(f"{items.task[item]}\n{items.run[item]}")

        shuffled = [runs_by_series[i].tolist() for i in self.rng.permutation(len(runs_by_series))]
        return [(min(runs, key=hash_of_run), len(set(items.run.codes[runs]))) for runs in shuffled]

    def _pairs_in_turn(self, n_pairs: int) -> list[int]:
        """Which of a task's pairs to label: the next `max_pairs` in a fixed random rotation."""
        rotation = self._pair_rotation[self._pair_rotation < n_pairs]
        start = self._n_tasks_built * self._max_pairs
        return [rotation[turn % n_pairs] for turn in range(start, start + self._max_pairs)]

    @cached_property
    def _pair_rotation(self) -> Ints:
        return self.rng.permutation(len(self.series))

    def _display(self, item: int, reverse_pair: bool) -> _Display:
        if self.covariates.outputs is None:
            return self._display_ids(item)
        return self._display_texts(item, reverse_pair)

    def _display_ids(self, item: int) -> _Display:
        items = self.items
        sides = self.rng.permutation(len(items.sides)).tolist()
        columns = PAIR_COLUMNS if items.pairwise else ("agent",)
        agents = {name: items.sides[side][item] for name, side in zip(columns, sides, strict=True)}
        [recorded_hash] = items.table.texts("text_hash", items.row[[item]])
        cells = {"task": items.task[item], **agents, "run": items.run[item]}
        return _Display(sides, cells, recorded_hash)

    def _display_texts(self, item: int, reverse_pair: bool) -> _Display:
        items, covariates = self.items, self.covariates
        if any(positions[item] < 0 for positions in covariates.positions):
            raise InputError(
                "The outputs lack {item}. Add it, or drop `outputs`.", item=items.describe(item)
            )
        outputs = [covariates.text("output", item, side) for side in range(len(items.sides))]
        sides, columns = [0], ["output"]
        if items.pairwise:
            # The order is random, yet the same wherever the same two texts meet on this task.
            sides = sorted([0, 1], key=lambda side: text_hash(outputs[side]), reverse=reverse_pair)
            columns = ["first", "second"]

        reference = covariates.text("reference", item)
        prompts = [
            self._mask(covariates.text("prompt", item, side), reference, "user") for side in sides
        ]
        cells = {
            "task": items.task[item],
            "prompt": PROMPT_SEPARATOR.join(dict.fromkeys(prompts)),
            "context": self._mask(covariates.text("context", item), reference, "user"),
            "reference": reference,
        }
        for column, side in zip(columns, sides, strict=True):
            cells[column] = self._mask(outputs[side], reference, prompt=cells["prompt"])
        return _Display(sides, cells, covariates.text_hash(item))

    @cached_property
    def _mask(self) -> Masker:
        assert self.covariates.outputs is not None
        return self.covariates.outputs.masker()

    def _rows_on_criterion(self, members: list[_Member], data: Dataset) -> list[DrawnRow]:
        """The rows for one distinct output. The sampler fills in their strata afterwards."""
        items, outcome, first = self.items, data.labels.outcome, members[0]
        series = [items.series[member.item] for member in members]
        key = SheetKey(
            task=items.task[first.item],
            members=[
                [items.run[item], *(items.sides[side][item] for side in display.sides)]
                for item, _, display, _ in members
            ],
            criterion=data.criterion,
            text_hash=first.display.text_hash,
            stratum=0,
            stratum_size=0,
            weights=[member.n_runs for member in members],
            held_out=False,
            copy=1,
            scale=[outcome.scale.low, outcome.scale.high] if outcome.scale else None,
            categories=list(outcome.categories),
            frames=[self._frames[each] for each in series],
            text_checksums=[self._text_checksums[each] for each in series if self._text_checksums],
            part=items.part[first.item],
            part_draws=[member.part_draw for member in members if member.part_draw],
        )
        shown = first.display.cells
        if len(self.criteria) > 1:
            shown = shown | {"criterion": data.criterion or ""}
        if not self.parts and (answers := explained_answers(data.labels.outcome)):
            shown = shown | {HINT_COLUMN: answers}
        blank = DrawnRow(key, shown)
        earlier = _earlier_rows(blank, data.labels, first.item) if self._reuse_labels else ()
        return [row.with_key(copy=copy) for copy, row in enumerate(earlier, 1)] or [blank]

    @cached_property
    def _frames(self) -> dict[int, FrameRecord]:
        """The record of each agent's or pair's tasks."""
        items, frames = self.items, {}
        for series in self.series.tolist():
            tasks, _ = unique_inverse(items.task.codes[items.for_series(series)])
            frames[series] = record_frame(self._task_checksums[tasks])
        return frames

    @cached_property
    def _text_checksums(self) -> dict[int, int]:
        """The checksum of each agent's texts, or nothing if those are not known."""
        found = {
            series: text_checksum(self.items, self.items.for_series(series), self._task_checksums)
            for series in self.series.tolist()
        }
        return {series: checksum for series, checksum in found.items() if checksum is not None}

    @cached_property
    def _task_checksums(self) -> Ints:
        return task_checksums(self.items)


def _earlier_rows(blank: DrawnRow, labels: Labels, item: int) -> Iterator[DrawnRow]:
    """A copy of a blank row filled in with each annotator's label on an item, or with its skip."""
    votes = labels.all_votes
    for vote in votes.votes_on(np.array([item]))[0].tolist():
        row = votes.row[vote]
        answer = {name: votes.table.texts(name, np.array([row]))[0] for name in ANSWER_COLUMNS}
        yield replace(blank, earlier_answer=answer).with_key(
            final=bool(final_label_mask(votes.table)[row]),
            held_out=bool(votes.held_out[vote]),
            in_conflict=votes.table.coded(CONFLICT_COLUMN)[row] == "True",
        )
    if item in labels.skipped:
        yield replace(blank, earlier_answer={"label": SKIP})
