"""Which of today's rows were in the frame that a sheet was drawn from."""

import zlib
from collections import defaultdict
from collections.abc import Collection
from functools import partial

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items
from judgecal.data.labels import SampledItems
from judgecal.data.texts import item_hashes
from judgecal.io.sheets import DrawRecord, FrameRecord
from judgecal.messages import InputError, Notice, count
from judgecal.sampling.design import LabelSampling, Stratified
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse
from judgecal.stats.exact import clopper_pearson_lower

# merged from data.frames: Which of today's rows were in the frame that a sheet was drawn from.
#
# A sheet cannot list a frame of a million tasks. It records how many there were and a checksum of
# their ids, which is enough to tell that a file has changed and, as a rule, which tasks are new.

CHECKSUM_MODULUS = 1 << 32
NEWER_TASKS_ALPHA = 0.002
FRAME_RETENTION_CONFIDENCE = 0.9
"""The confidence of the lower limit on how much of a frame is left in a file that has changed."""


def task_checksums(items: Items) -> Ints:
    """A checksum of each task's id."""
    return np.array([zlib.crc32(name.encode()) for name in items.task.names], np.intp)


def record_frame(checksums: Ints) -> FrameRecord:
    """The record of a set of tasks. Their order does not count."""
    return FrameRecord(len(checksums), int(checksums.sum()) % CHECKSUM_MODULUS)


def locate_frame(frame: FrameRecord, items: Items, own: Ints, checksums: Ints) -> Bools | None:
    """Which of one agent's items are in its frame, or `None` if that cannot be told.

    It can be told if the new tasks all come after the others or all before, in the file or by id.
    """
    task = items.task.codes[own]
    for order in _candidate_orders(items, own):
        if record_frame(checksums[order[: frame.size]]) == frame:
            return np.isin(task, order[: frame.size])
    return None


def _candidate_orders(items: Items, own: Ints) -> list[Ints]:
    """The tasks of some items, in each order in which the new ones may come last."""
    tasks, position = unique_inverse(items.task.codes[own])
    first_row = np.full(len(tasks), len(items.table))
    np.minimum.at(first_row, position, items.row[own])
    by_row = tasks[np.argsort(first_row)]
    by_number = np.array(sorted(tasks, key=lambda code: len(items.task.names[code])))
    return [by_row, by_row[::-1], tasks, by_number]


def newer_than_draw(drawn: Bools, items: Items) -> Bools:
    """Where nothing records a frame: the last tasks, if chance would not leave so many undrawn."""
    newer = np.zeros(len(drawn), bool)
    for order in _candidate_orders(items, np.arange(len(items))):
        n_older = np.flatnonzero(drawn[order]).max(initial=0) + 1
        if (n_older / len(order)) ** drawn.sum() < NEWER_TASKS_ALPHA:
            newer[order[n_older:]] = True
    return newer


def frame_membership(
    frame: FrameRecord, still_there: Collection[bool], items: Items, own: Ints, checksums: Ints
) -> tuple[Bools, float]:
    """Which of some items are in a frame; and how many new tasks cannot be picked out.

    That number is bounded from the share of the drawn tasks that is `still_there`.
    """
    found = locate_frame(frame, items, own, checksums)
    if found is not None:
        return found, 0.0
    n_there = sum(still_there)
    n_left = max(
        frame.size * clopper_pearson_lower(n_there, len(still_there), FRAME_RETENTION_CONFIDENCE),
        n_there,
    )
    return np.ones(len(own), bool), max(len(np.unique(items.task.codes[own])) - n_left, 0.0)


# merged from data.sheet_design: The sampling design that a sheet records.

MIN_UNCOVERED_TASKS = 0.5
UNCOVERED_NOTICE = Notice(
    "part_without_labels",
    "Some of the outputs have no label to speak for them, so the intervals let them go either "
    "way. Fill in the rest of the sheet, or draw a larger one.",
)


def unscored_strata(data: Dataset, keep: Bools | None = None) -> Ints:
    """A sheet's stratum for each task: 1 if some output of it is unscored, and otherwise 0."""
    unscored = data.verdicts.unscored_by_any()
    if keep is not None:
        unscored &= keep
    return (sum_by(data.items.task.codes, unscored) > 0).astype(np.intp)


def recorded_sampling(data: Dataset, sheet: SampledItems) -> LabelSampling:
    """The design of a sheet, as far as it has been filled in."""
    checksums = task_checksums(data.items)
    latest = _current_frames(data, sheet, checksums)
    frame, strays = _frame_coverage(data, sheet, latest, checksums)
    by_text = any(drawn.by_text for drawn in sheet.drawn)
    if by_text and item_hashes(data.items) is None:
        raise InputError(
            f"{data.labels.table.name} was drawn by the outputs' texts, and the verdicts have none "
            "to check it against. Give `outputs`, or add an 'output' column."
        )
    unspoken: dict[int, float] = {}
    if by_text:
        stratum, weight, unspoken = _weights_by_text(data, sheet, latest)
    else:
        stratum, weight = _strata_and_weights(data, sheet, latest)

    # Pairs may take turns, and rows may be left blank, so let each series' labels stand for it.
    series = unique_inverse(data.items.series)[1]
    stood_for = sum_by(series, weight * data.labelled)
    chance = divide(stood_for, sum_by(series, frame), 0)[series] / weight

    later_runs = _later_run_shares(data, sheet)
    n_later = sum(share * len(data.items.for_series(each)) for each, share in later_runs.items())
    outside = round((~frame).sum() + sum(strays.values()) + n_later)
    about = "up to about " if strays or n_later else ""
    message = (
        f"The verdicts have changed since the sheet was drawn, and {about}"
        f"{count(outside, 'output')} may be new. No label speaks for those, so the intervals let "
        "them go either way."
    )
    notices = [Notice("outside_frame", message)] if outside else []
    if unspoken:
        notices.append(UNCOVERED_NOTICE)
    strays = {each: strays.get(each, 0) + unspoken.get(each, 0) for each in {*strays, *unspoken}}
    design = Stratified(frame, stratum, chance, strays, later_runs, by_text)
    return LabelSampling("random", (design,), notices=tuple(notices), known_from="sheet")


def _later_run_shares(data: Dataset, sheet: SampledItems) -> dict[int, float]:
    """By agent or pair, the share of the drawn tasks' runs that were not there to be drawn."""
    items = data.items
    cell = items.series_task
    now, then = np.bincount(cell)[cell[sheet.item]], [drawn.runs for drawn in sheet.drawn]
    later, series = np.maximum(1 - then / now, 0), items.series[sheet.item]
    return {each: float(later[series == each].mean()) for each in set(series[later > 0].tolist())}


def _current_frames(data: Dataset, sheet: SampledItems, checksums: Ints) -> dict[int, FrameRecord]:
    """For each agent or pair, the frame that is most like today's tasks. `s1` records none."""

    def likeness(series: int, frame: FrameRecord) -> tuple[float, FrameRecord]:
        if locate_frame(frame, data.items, data.items.for_series(series), checksums) is not None:
            return frame.size, frame
        there = sheet.task_present[frame].values()
        return frame.size * sum(there) / len(there) - 1, frame

    frames = defaultdict(set)
    for series, drawn in zip(data.items.series[sheet.item].tolist(), sheet.drawn, strict=True):
        if drawn.frame:
            frames[series].add(drawn.frame)
    return {series: max(found, key=partial(likeness, series)) for series, found in frames.items()}


def _strata_and_weights(
    data: Dataset, sheet: SampledItems, latest: dict[int, FrameRecord]
) -> tuple[Ints, Floats]:
    """A drawn item stands for its task's runs, and its task for a share of its stratum.

    A task that was drawn from an earlier frame is no fair sample of the latest. It is a
    stratum apart, in which it stands for itself.
    """
    task, series = data.items.task.codes, data.items.series[sheet.item].tolist()
    earlier = np.array(
        [d.frame not in (None, latest.get(s)) for s, d in zip(series, sheet.drawn, strict=True)]
    )
    drawn_in, runs = np.array([(d.stratum, d.runs) for d in sheet.drawn]).T
    size = np.array([d.stratum_size for d in sheet.drawn])
    stratum = unscored_strata(data)[task]
    n_strata = max(drawn_in.max(), stratum.max()) + 1

    def tasks_in_each_stratum(rows: Bools) -> Ints:
        cells = np.unique(task[sheet.item[rows]] * n_strata + drawn_in[rows])
        return np.bincount(cells % n_strata, minlength=n_strata)

    reached, apart = tasks_in_each_stratum(~earlier), tasks_in_each_stratum(earlier)
    tasks_each = np.maximum(size - apart[drawn_in], 1) / np.maximum(reached[drawn_in], 1)
    drawn_weight = runs * np.where(earlier, 1, tasks_each)

    weight = np.full(len(task), np.median(drawn_weight[~earlier]))
    for each in np.flatnonzero(reached):
        weight[stratum == each] = np.median(drawn_weight[~earlier & (drawn_in == each)])
    stratum[sheet.item] = np.where(earlier, n_strata, drawn_in)
    weight[sheet.item] = drawn_weight
    return stratum, weight


def _weights_by_text(
    data: Dataset, sheet: SampledItems, latest: dict[int, FrameRecord]
) -> tuple[Ints, Floats, dict[int, float]]:
    """Each item's stratum and weight; and by agent, how many tasks no answered row stands for.

    One agent's label on a task may be carried over while another's is still blank, so each agent's
    rows are counted alone. An item that was not drawn weighs as the heaviest that it could have.
    """
    items = data.items
    stratum, weight, unspoken = np.zeros(len(items), np.intp), np.ones(len(items)), {}
    task, series = items.task.codes[sheet.item], items.series[sheet.item]
    for each, frame in latest.items():
        own = np.flatnonzero(series == each)
        drawn = [sheet.drawn[row] for row in own]
        tasks_each, n_spoken_for = task_weights(task[own], drawn)
        own_weight = tasks_each * [row.runs for row in drawn]
        weight[items.for_series(each)] = own_weight.max()
        weight[sheet.item[own]] = own_weight
        stratum[sheet.item[own]] = [row.stratum + 1 for row in drawn]
        if frame.size - n_spoken_for >= MIN_UNCOVERED_TASKS:
            unspoken[each] = frame.size - n_spoken_for
    return stratum, weight, unspoken


def task_weights(task: Ints, drawn: list[DrawRecord]) -> tuple[Floats, float]:
    """How many tasks each of a sheet's answered rows stands for, and how many all of them do."""
    reached: dict[tuple[int, float], set[int]] = defaultdict(set)
    for code, row in zip(task.tolist(), drawn, strict=True):
        reached[row.stratum, row.stratum_size].add(code)
    each = [row.stratum_size / len(reached[row.stratum, row.stratum_size]) for row in drawn]
    return np.array(each), sum(size for _, size in reached)


def _frame_coverage(
    data: Dataset, sheet: SampledItems, latest: dict[int, FrameRecord], checksums: Ints
) -> tuple[Bools, dict[int, float]]:
    """The items in the frame; and where new tasks cannot be picked out, how many there are."""
    items, in_frame, strays = data.items, np.ones(len(data.items), bool), {}
    for series, frame in latest.items():
        own = items.for_series(series)
        found, n_new = frame_membership(
            frame, sheet.task_present[frame].values(), items, own, checksums
        )
        in_frame[own] = found | data.labelled[own]
        if n_new >= 1:
            strays[series] = n_new
    if not latest:
        strays = _new_tasks_in_version_1(data, sheet)
    return in_frame, strays


def _new_tasks_in_version_1(data: Dataset, sheet: SampledItems) -> dict[int, float]:
    """An `s1` sheet records only the sizes of its strata, which show that a file has grown."""
    sizes: dict[int, float] = {}
    for drawn in sheet.drawn:  # Of several draws, only the first is known to speak for its rows.
        sizes[drawn.stratum] = min(sizes.get(drawn.stratum, drawn.stratum_size), drawn.stratum_size)
    items = data.items
    on_sheet = np.isin(items.series, items.series[sheet.item])
    in_a_drawn_stratum = np.isin(unscored_strata(data, on_sheet), list(sizes))
    strays = {}
    for series in np.unique(items.series[sheet.item]).tolist():
        tasks = np.unique(items.task.codes[items.for_series(series)])
        if (new := int(in_a_drawn_stratum[tasks].sum()) - sum(sizes.values())) > 0:
            strays[series] = float(new)
    return strays
