"""Read a sheet's sampling design back from its keys.

Each key records its task's stratum, the stratum's size, the task's number of runs and the sampling
frame. `recorded_sampling` turns these into inclusion probabilities for the rows that have been
filled in, and finds any items that were added to the verdicts after the draw. Those had no chance
of selection, so no label covers them.

A series is the items of one agent, or of one pair of agents.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items
from judgecal.data.labels import SampledItems
from judgecal.data.texts import item_hashes
from judgecal.data.verdicts import CALIBRATED_JUDGE
from judgecal.io.sheets import DrawRecord, FrameRecord
from judgecal.messages import InputError, Message, Notice, count
from judgecal.sampling.design import LabelSampling, SampleDesign
from judgecal.sampling.frames import frame_membership, locate_frame, task_checksums, text_checksum
from judgecal.sampling.parts import added_part_shares, sheet_part_weights
from judgecal.sampling.references import find_references
from judgecal.sampling.tasks import count_tasks, runs_on_task
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse

MIN_UNCOVERED_TASKS = 0.5
"""Stratum sizes are rounded in the keys, so a smaller shortfall than this is rounding error."""
TAKE_ALL_WEIGHT = 1.001
"""A task of up to this weight represents no other. The excess over 1 absorbs rounding."""

UNCOVERED_NOTICE = Notice(
    "part_without_labels",
    Message(
        "Some of the outputs are not covered by any label, so the intervals let them go either "
        "way. Fill in the rest of the sheet, or draw a larger one."
    ),
)


def unscored_strata(data: Dataset, keep: Bools | None = None) -> Ints:
    """Each task's stratum in a plain draw: 1 if any of its items in `keep` is unscored, else 0."""
    unscored = data.verdicts.unscored_by_any()
    if keep is not None:
        unscored &= keep
    return (sum_by(data.items.task.codes, unscored) > 0).astype(np.intp)


def task_weights(task: Ints, records: list[DrawRecord]) -> tuple[Floats, float]:
    """Each answered row's task weight N_h / n_h, and the total size ΣN_h of the answered strata.

    n_h counts the tasks of stratum h that have an answer, so blank rows are treated as missing at
    random within their stratum.
    """
    strata = [(record.stratum, record.stratum_size) for record in records]
    answered: dict[tuple[int, float], set[int]] = defaultdict(set)
    for stratum, code in zip(strata, task.tolist(), strict=True):
        answered[stratum].add(code)
    weights = [size / len(answered[number, size]) for number, size in strata]
    return np.array(weights), sum(size for _, size in answered)


def answered_items(data: Dataset) -> Bools:
    """The items that have a label or a skip."""
    answered = data.labelled.copy()
    answered[data.labels.skipped] = True
    return answered


class _Weights(NamedTuple):
    """Each item's stratum and design weight, and by series the tasks in strata with no answer."""

    stratum: Ints
    weight: Floats
    n_uncovered: dict[int, float]
    take_all: Bools | None = None


def recorded_sampling(data: Dataset, sheet: SampledItems) -> LabelSampling:
    """The design of a sheet, as far as it has been filled in."""
    checksums = task_checksums(data.items)
    frames = _current_frames(data, sheet, checksums)
    in_frame, n_new_tasks = _frame_coverage(data, sheet, frames, checksums)
    added_run_share = _added_run_shares(data, sheet)

    by_text = any(record.by_text for record in sheet.drawn)
    is_routed = any(record.least_sure for record in sheet.drawn)
    weigh = _routed_weights if is_routed else _weights_by_text if by_text else _plain_weights
    stratum, weight, n_uncovered, take_all = weigh(data, sheet, frames)
    weight = weight * sheet_part_weights(data.items, sheet)

    # Pairs of agents may take turns and rows may be blank, so calibrate each series' weights to
    # the size of its frame.
    series = unique_inverse(data.items.series)[1]
    total_weight = sum_by(series, weight * data.labelled)
    probability = divide(total_weight, sum_by(series, in_frame), 0)[series] / weight

    n_out_of_frame = {
        each: n_new_tasks.get(each, 0) + n_uncovered.get(each, 0)
        for each in {*n_new_tasks, *n_uncovered}
    }
    uncovered_runs = added_run_share
    if is_routed:  # What it leaves uncovered are single outputs, whose tasks may have labels.
        n_out_of_frame, uncovered_runs = n_new_tasks, dict(added_run_share)
        for each, n in n_uncovered.items():
            share = n / len(data.items.for_series(each))
            uncovered_runs[each] = min(uncovered_runs.get(each, 0) + share, 1)
    design = SampleDesign(
        data.items, in_frame, stratum, probability, n_out_of_frame, uncovered_runs, by_text
    )
    if take_all is not None and not may_mix_releases(sheet.drawn):
        agents = data.items.series[sheet.item].tolist()
        order = {agent: -(each.age or 0) for agent, each in zip(agents, sheet.drawn, strict=True)}
        references = find_references(data.items, order, answered_items(data), take_all)
        design = replace(design, take_all=take_all, draw_order=order, references=references)
    notices = _new_item_notices(data.items, in_frame, n_new_tasks, added_run_share)
    if n_uncovered:
        notices.append(UNCOVERED_NOTICE)
    if is_routed:
        return LabelSampling("by-verdict", (design,), CALIBRATED_JUDGE, tuple(notices), "sheet")
    return LabelSampling("random", (design,), notices=tuple(notices), known_from="sheet")


def may_mix_releases(records: Collection[DrawRecord]) -> bool:
    """Whether a sheet is an `s2` draw by text, whose reused labels represent later outputs too."""
    return any(record.age is None for record in records)


def series_with_other_texts(items: Items, sheet: SampledItems) -> list[int]:
    """The series that have a sheet's tasks and runs, but not the texts that it was drawn for."""
    recorded: dict[tuple[int, FrameRecord], set[int]] = defaultdict(set)
    n_runs = runs_on_task(items)[sheet.item]
    series = items.series[sheet.item]
    other_runs = set(series[n_runs != [record.runs for record in sheet.drawn]].tolist())
    for each, record in zip(series.tolist(), sheet.drawn, strict=True):
        if record.frame and record.text_checksum is not None and each not in other_runs:
            recorded[each, record.frame].add(record.text_checksum)
    if not recorded:
        return []
    checksums, changed = task_checksums(items), []
    for (each, frame), at_draw in recorded.items():
        own = items.for_series(each)
        in_frame = locate_frame(frame, items, own, checksums)
        now = None if in_frame is None else text_checksum(items, own[in_frame], checksums)
        if now is not None and at_draw != {now}:
            changed.append(each)
    return changed


def _current_frames(data: Dataset, sheet: SampledItems, checksums: Ints) -> dict[int, FrameRecord]:
    """For each series, the sheet's frame that covers most of its current tasks.

    A sheet has several frames if it was extended after the verdicts changed. `s1` records none.
    """
    items = data.items

    def coverage(series: int, frame: FrameRecord) -> tuple[float, FrameRecord]:
        if locate_frame(frame, items, items.for_series(series), checksums) is not None:
            return frame.size, frame
        present = sheet.task_present[frame].values()
        return frame.size * sum(present) / len(present) - 1, frame  # A located frame wins a tie.

    frames = defaultdict(set)
    for series, record in zip(items.series[sheet.item].tolist(), sheet.drawn, strict=True):
        if record.frame:
            frames[series].add(record.frame)
    return {series: max(found, key=partial(coverage, series)) for series, found in frames.items()}


def _frame_coverage(
    data: Dataset, sheet: SampledItems, frames: dict[int, FrameRecord], checksums: Ints
) -> tuple[Bools, dict[int, float]]:
    """The items in the frame and, by series, the number of new tasks that cannot be identified."""
    items, in_frame = data.items, np.ones(len(data.items), bool)
    if not frames:
        return in_frame, _new_tasks_from_stratum_sizes(data, sheet)
    n_new_tasks = {}
    for series, frame in frames.items():
        own = items.for_series(series)
        found = frame_membership(frame, sheet.task_present[frame].values(), items, own, checksums)
        in_frame[own] = found.in_frame | data.labelled[own]
        if found.n_unidentified >= 1:
            n_new_tasks[series] = found.n_unidentified
    return in_frame, n_new_tasks


def _new_tasks_from_stratum_sizes(data: Dataset, sheet: SampledItems) -> dict[int, float]:
    """With no frame recorded: by series, how many more tasks there are than the strata held."""
    sizes: dict[int, float] = {}
    for record in sheet.drawn:  # An extended sheet is only known to cover its smallest draw.
        sizes[record.stratum] = min(sizes.get(record.stratum, np.inf), record.stratum_size)
    items = data.items
    on_sheet = np.isin(items.series, items.series[sheet.item])
    in_drawn_stratum = np.isin(unscored_strata(data, on_sheet), list(sizes))
    n_new_tasks = {}
    for series in np.unique(items.series[sheet.item]).tolist():
        tasks = np.unique(items.task.codes[items.for_series(series)])
        n_new = int(in_drawn_stratum[tasks].sum()) - sum(sizes.values())
        if n_new > 0:
            n_new_tasks[series] = float(n_new)
    return n_new_tasks


def _added_run_shares(data: Dataset, sheet: SampledItems) -> dict[int, float]:
    """By series, the mean share of a drawn task's runs and parts that were added after the draw."""
    runs_now = runs_on_task(data.items)[sheet.item]
    runs_then = np.array([record.runs for record in sheet.drawn])
    added = np.maximum(1 - runs_then / runs_now, 0)
    added += (1 - added) * added_part_shares(data.items, sheet.item, sheet.drawn)
    series = data.items.series[sheet.item]
    return {each: float(added[series == each].mean()) for each in set(series[added > 0].tolist())}


def _plain_weights(data: Dataset, sheet: SampledItems, frames: dict[int, FrameRecord]) -> _Weights:
    """Two-stage weights: (tasks in the stratum / tasks answered) × runs of the task.

    A task that was drawn from a superseded frame is not a random sample of the current one. Such
    tasks form a stratum of their own, with a task weight of 1. An item that was not drawn gets the
    median weight of its stratum.
    """
    task, series = data.items.task.codes, data.items.series[sheet.item].tolist()
    superseded = np.array(
        [
            record.frame not in (None, frames.get(each))
            for each, record in zip(series, sheet.drawn, strict=True)
        ]
    )
    drawn_stratum = np.array([record.stratum for record in sheet.drawn])
    stratum_size = np.array([record.stratum_size for record in sheet.drawn])
    runs = np.array([record.runs for record in sheet.drawn])
    stratum = unscored_strata(data)[task]
    n_strata = max(drawn_stratum.max(), stratum.max()) + 1

    def tasks_per_stratum(rows: Bools) -> Ints:
        task_strata = np.unique(task[sheet.item[rows]] * n_strata + drawn_stratum[rows])
        return np.bincount(task_strata % n_strata, minlength=n_strata)

    n_answered, n_superseded = tasks_per_stratum(~superseded), tasks_per_stratum(superseded)
    n_represented = np.maximum(stratum_size - n_superseded[drawn_stratum], 1)
    task_weight = n_represented / np.maximum(n_answered[drawn_stratum], 1)
    drawn_weight = runs * np.where(superseded, 1, task_weight)

    weight = np.full(len(task), np.median(drawn_weight[~superseded]))
    for each in np.flatnonzero(n_answered):
        weight[stratum == each] = np.median(drawn_weight[~superseded & (drawn_stratum == each)])
    stratum[sheet.item] = np.where(superseded, n_strata, drawn_stratum)
    weight[sheet.item] = drawn_weight
    return _Weights(stratum, weight, {})


def _routed_weights(data: Dataset, sheet: SampledItems, frames: dict[int, FrameRecord]) -> _Weights:
    """The weights of a sheet from `routed`, and by series the outputs that it does not cover.

    An output that was certain to be drawn stands for itself. The other answered ones of its
    stratum share the rest of it. An item that was not drawn gets its series' largest weight.
    """
    items = data.items
    drawn, first = np.unique(sheet.item, return_index=True)
    records = [sheet.drawn[row] for row in first]
    drawn_stratum = np.array([record.stratum for record in records])
    size = np.array([record.stratum_size for record in records])
    rank, n_certain = np.array([record.least_sure for record in records]).T
    drawn_weight = np.ones(len(drawn))
    for own in (drawn_stratum == each for each in np.unique(drawn_stratum)):
        at_random = own & (rank >= n_certain[own].max())
        drawn_weight[at_random] = (size[at_random] - n_certain[own].max()) / max(at_random.sum(), 1)

    stratum, weight, n_uncovered = np.zeros(len(items), np.intp), np.ones(len(items)), {}
    for series, frame in frames.items():
        of_series, own = items.for_series(series), items.series[drawn] == series
        weight[of_series] = drawn_weight[own].max()
        n_tasks = count_tasks(items, of_series)
        n_left = len(of_series) * min(frame.size / n_tasks, 1) - drawn_weight[own].sum()
        if n_left >= MIN_UNCOVERED_TASKS:
            n_uncovered[series] = float(n_left)
    stratum[drawn], weight[drawn] = drawn_stratum + 1, drawn_weight
    return _Weights(stratum, weight, n_uncovered)


def _weights_by_text(
    data: Dataset, sheet: SampledItems, frames: dict[int, FrameRecord]
) -> _Weights:
    """The weights of a sheet from `allocation`, whose strata depend on the outputs' texts.

    Each agent has its own sample. An item that was not drawn gets its agent's largest weight,
    unless its task is in the take-all stratum.
    """
    items = data.items
    if item_hashes(items) is None:
        raise InputError(
            "{sheet} was drawn by the outputs' texts, and the verdicts have none to check it "
            "against. Give `outputs`, or add an 'output' column.",
            sheet=data.labels.table.name,
        )
    stratum, weight, n_uncovered = np.zeros(len(items), np.intp), np.ones(len(items)), {}
    take_all, series_task = np.zeros(len(items), bool), items.series_task
    for series, frame in frames.items():
        rows = np.flatnonzero(items.series[sheet.item] == series)
        drawn, records = sheet.item[rows], [sheet.drawn[row] for row in rows]
        task_weight, n_covered = task_weights(items.task.codes[drawn], records)
        drawn_weight = task_weight * [record.runs for record in records]
        weight[items.for_series(series)] = drawn_weight.max()
        is_take_all = np.isin(series_task, series_task[drawn[task_weight <= TAKE_ALL_WEIGHT]])
        take_all |= is_take_all
        weight[is_take_all] = 1
        weight[drawn] = drawn_weight
        stratum[drawn] = [record.stratum + 1 for record in records]
        if frame.size - n_covered >= MIN_UNCOVERED_TASKS:
            n_uncovered[series] = frame.size - n_covered
    return _Weights(stratum, weight, n_uncovered, take_all)


def _new_item_notices(
    items: Items, in_frame: Bools, n_new_tasks: dict[int, float], added_run_share: dict[int, float]
) -> list[Notice]:
    """A warning if the verdicts have gained tasks or runs since the draw."""
    n_added_runs = sum(
        share * len(items.for_series(series)) for series, share in added_run_share.items()
    )
    n_new = round((~in_frame).sum() + sum(n_new_tasks.values()) + n_added_runs)
    if not n_new:
        return []
    message = Message(
        "The verdicts have changed since the sheet was drawn, and {about}{outputs} may be new. The "
        "sample does not cover those, so the intervals let them go either way.",
        about="up to about " if n_new_tasks or n_added_runs else "",
        outputs=count(n_new, "output"),
    )
    return [Notice("outside_frame", message)]
