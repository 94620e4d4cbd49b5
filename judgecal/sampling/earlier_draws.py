"""Give each earlier sample to the release that it was drawn for.

People fix the failures that they labelled, so an earlier draw is a random sample only of the very
outputs that it was drawn from. For any other release its labels are a take-all stratum: each
represents its own output. `references` carries a rate from the one release to the other.

A sample's release is the agent with all the file's texts and, if a sheet records one, the same
checksum of texts. A file that lists only labelled outputs cannot show that the others changed. A
file that is not a sheet must pass the balance test, among the tasks that it could have held.

`earlier_samples` recovers each release's samples, and `pooled` combines them with the current draw.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset, EarlierLabels
from judgecal.data.items import Items
from judgecal.data.options import LabelOptions
from judgecal.io.sheets import DRAW_COLUMN, DrawRecord
from judgecal.messages import Message, Notice, count
from judgecal.sampling.balance import CENSUS_SHARE
from judgecal.sampling.deleted_rows import n_rows_lost
from judgecal.sampling.frames import frame_membership, task_checksums, task_orders, text_checksum
from judgecal.sampling.recorded import (
    TAKE_ALL_WEIGHT,
    answered_items,
    may_mix_releases,
    task_weights,
)
from judgecal.sampling.references import find_references
from judgecal.sampling.tasks import count_tasks, task_mask, whole_tasks
from judgecal.sampling.undeclared import DrawDescription, diagnose_draw
from judgecal.stats.arrays import Bools
from judgecal.stats.pooling import FrameSample

NEWER_TASKS_ALPHA = 0.002
"""A file with no recorded frame is taken to predate a final run of unlabelled tasks, if a random
sample would miss so many with less than this probability."""
MIN_LISTED_PER_LABELLED = 2
"""A file that lists this many times as many tasks as it labels is taken to list its whole frame."""


DECLARE_RANDOM = Message(" If chance alone chose them, say so with `labels_drawn='random'`.")
DECLARE_NO_REUSE = Message(
    " If it reused none, or you changed no output in response to a label, say so with "
    "`labels_drawn='random'`."
)


@dataclass(frozen=True, eq=False)
class EarlierSamples:
    """The earlier draws on one criterion.

    Attributes:
        by_agent: The samples of tasks that were drawn for each current agent's very outputs.
        draw_order: For each of those agents, a number that is higher if its first draw was later.
        notices: A warning for each file that gives no sample.
    """

    data: Dataset
    by_agent: dict[int, list[FrameSample]] = field(default_factory=dict)
    draw_order: dict[int, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    @cached_property
    def answered(self) -> Bools:
        """The items that have an earlier label or skip."""
        return answered_items(self.data) & bool(self.data.history)

    @cached_property
    def take_all(self) -> Bools:
        """The items of the answered tasks that represent no others in any of these samples."""
        items, represents_others = self.data.items, np.zeros(len(self.data.items), bool)
        for agent, samples in self.by_agent.items():
            own = items.for_agent(agent)
            largest = np.max([sample.weight for sample in samples], axis=0)
            represents_others[own] = largest[items.task.codes[own]] > TAKE_ALL_WEIGHT
        return whole_tasks(items, self.answered) & ~represents_others

    @cached_property
    def references(self) -> dict[int, int]:
        """By agent, the earlier release from which its rate can be carried."""
        return find_references(self.data.items, self.draw_order, self.answered, self.take_all)

    def lineage(self, agent: int) -> list[int]:
        """An agent that has a sample, its reference, and so on. Any other agent stands alone."""
        has_reference = agent in self.by_agent and agent in self.references
        return [agent, *self.lineage(self.references[agent])] if has_reference else [agent]


class _ReleaseSample(NamedTuple):
    """One file's sample for a current agent, with its `DrawRecord.age`."""

    agent: int
    sample: FrameSample
    age: int = 0


def earlier_samples(data: Dataset, options: LabelOptions | None) -> EarlierSamples:
    """The earlier draws, less any that the current sheet or a larger sample contains.

    `options` is `None` where the user has no way to declare a draw.
    """
    if data.history is None:
        return EarlierSamples(data)
    by_agent, notices = defaultdict(list), []
    first_drawn: dict[int, tuple[int, int]] = {}
    for number, file in enumerate(data.history.earlier):
        samples, notice = _file_samples(file, options)
        notices += [notice] if notice else []
        for agent, sample, age in samples:
            by_agent[agent].append(sample)
            first_drawn.setdefault(agent, (number, -age))

    items, sheet = data.items, data.history.current.sheet
    kept = {}
    for agent, found in by_agent.items():
        if sheet:
            on_sheet = task_mask(items, sheet.item[items.series[sheet.item] == agent])
            found = [sample for sample in found if not on_sheet[sample.weight > 0].all()]
        kept[agent] = _drop_nested_samples(found)
    times = sorted(set(first_drawn.values()))
    order = {agent: times.index(time) for agent, time in first_drawn.items()}
    return EarlierSamples(data, {agent: s for agent, s in kept.items() if s}, order, notices)


def _file_samples(
    file: EarlierLabels, options: LabelOptions | None
) -> tuple[list[_ReleaseSample], Notice | None]:
    """A file's random samples of current agents, and a warning if it should have more."""
    if DRAW_COLUMN in file.table:
        if any(record.least_sure for record in file.table.frame[DRAW_COLUMN]):
            message = Message(
                "{file} was drawn from a routed table, so as earlier labels each counts only for "
                "its own output.",
                file=file.table.name,
            )
            return [], Notice("earlier_not_random", message)
        if n_lost := n_rows_lost(file.table):
            message = Message(
                "{file} has lost {rows}, so the rest are no random sample, and each label counts "
                "only for its own output. Put the rows back, and label them.",
                file=file.table.name,
                rows=count(n_lost, "row"),
            )
            return [], Notice("earlier_not_random", message)
        is_declared = options is not None and options.get("labels_drawn") == "random"
        if may_mix_releases(file.table.frame[DRAW_COLUMN].tolist()) and not is_declared:
            return [], mixed_releases_notice(file.table.name, can_declare=options is not None)
        samples = list(_recorded_samples(file))
        oldest = max(record.age or 0 for record in file.table.frame[DRAW_COLUMN])
    else:
        draws, oldest = list(_inferred_samples(file, options or {})), 0
        samples = [sample for sample, draw in draws if draw.method == "random"]
        if doubtful := [draw for _, draw in draws if draw.method != "random"]:
            return samples, _not_random_notice(file, doubtful[0], can_declare=options is not None)
    if any(sample.age == oldest for sample in samples):
        return samples, None
    message = Message(
        "{file} has labels that were drawn for a release that is not among the verdicts, or whose "
        "outputs have changed. Changes may follow what the labels showed, so each of those counts "
        "only for its own output. To save more labels, keep each release's verdicts and outputs "
        "in the file, under its own agent's name.",
        file=file.table.name,
    )
    return samples, Notice("earlier_release_absent", message)


def mixed_releases_notice(sheet: str, *, can_declare: bool) -> Notice:
    """The warning for a sheet that `may_mix_releases`."""
    message = Message(
        "{sheet} does not record which of its labels were reused from an earlier release. Those "
        "flatter a release that fixed the labelled failures, so each label counts only for its "
        "own output. A new sheet, drawn with this one as `earlier`, covers the rest.{declare}",
        sheet=sheet,
        declare=DECLARE_NO_REUSE if can_declare else "",
    )
    return Notice("sheet_mixes_releases", message)


def _not_random_notice(file: EarlierLabels, draw: DrawDescription, *, can_declare: bool) -> Notice:
    why = f" Those outputs differ from the rest in {draw.differences}." if draw.differences else ""
    message = Message(
        "The labels in {file} are not taken as a random sample, so each counts only for its own "
        "output.{why}{declare}",
        file=file.table.name,
        why=why,
        declare=DECLARE_RANDOM if can_declare else "",
    )
    return Notice("earlier_not_random", message)


def _drop_nested_samples(samples: Sequence[FrameSample]) -> list[FrameSample]:
    """The samples, largest first, without any whose tasks all lie in a larger or a later one.

    A sheet lists the tasks of every draw that it was built on, which must not count twice.
    """
    smallest_first = sorted(samples, key=lambda sample: np.count_nonzero(sample.weight))
    kept: list[FrameSample] = []
    for sample in reversed(smallest_first):
        drawn = sample.weight > 0
        if drawn.any() and not any((other.weight[drawn] > 0).all() for other in kept):
            kept.append(sample)
    return kept


def _same_release(file: EarlierLabels, named: int) -> list[int]:
    """The current agents with the texts of one in the file. One of the same name has priority."""
    agents = file.same_texts.get(named, [])
    name = file.table.coded("agent").names[named]
    return [agent for agent in agents if file.data.agents[agent] == name] or agents


def _recorded_samples(file: EarlierLabels) -> Iterator[_ReleaseSample]:
    """The samples that a sheet records. If it was extended, only its largest frame's rows count."""
    items, named = file.data.items, file.table.coded("agent").codes
    checksums, all_records = task_checksums(items), file.table.frame[DRAW_COLUMN].tolist()
    for each, agents in file.same_texts.items():
        rows = np.flatnonzero(file.answered & (named == each)).tolist()
        frame = max(filter(None, (all_records[row].frame for row in rows)), default=None)
        rows = [row for row in rows if all_records[row].frame == frame]
        records: list[DrawRecord] = [all_records[row] for row in rows]
        if not rows:
            continue
        sheet_task, task = file.table.coded("task").codes[rows], file.task[rows]
        task_weight, n_covered = task_weights(sheet_task, records)
        weight = np.zeros(len(checksums))
        weight[task[task >= 0]] = task_weight[task >= 0]
        is_present = dict(zip(sheet_task.tolist(), (task >= 0).tolist(), strict=True)).values()

        for agent in agents:
            own = items.for_agent(agent)
            n_tasks, is_confirmed = count_tasks(items, own), False
            if frame is None:
                covered_share = min(n_covered / n_tasks, 1)
            else:
                in_frame, n_unidentified = frame_membership(
                    frame, is_present, items, own, checksums
                )
                own = own[in_frame]
                covered_share = min(n_covered / frame.size, 1) * (1 - n_unidentified / n_tasks)
                # The unlabelled outputs may have changed, though the labelled ones have not.
                is_located = count_tasks(items, own) == frame.size and not n_unidentified
                if is_located and (recorded := records[-1].text_checksum) is not None:
                    is_confirmed = text_checksum(items, own, checksums) == recorded
                    if not is_confirmed:
                        continue
            if is_confirmed or agent in _same_release(file, each):
                sample = FrameSample(task_mask(items, own), weight, round(1 - covered_share, 6))
                yield _ReleaseSample(agent, sample, records[0].age or 0)


def _inferred_samples(
    file: EarlierLabels, options: LabelOptions
) -> Iterator[tuple[_ReleaseSample, DrawDescription]]:
    """For a file that is not a sheet, each agent's labelled tasks and how they were drawn."""
    items, named = file.data.items, file.table.coded("agent").codes
    tasks, data = np.arange(len(items.task.names)), file.data
    # A later release's verdicts may depend on the labels, which is no sign that they were picked.
    in_file = [agent for each in file.same_texts for agent in _same_release(file, each)]
    score = np.where(np.isin(items.agent.codes, in_file), data.verdicts.score, np.nan)
    data = replace(data, verdicts=replace(data.verdicts, score=score))
    for each in file.same_texts:
        listed = np.isin(tasks, file.task[named == each])
        drawn = np.isin(tasks, file.task[(named == each) & file.answered])
        if not drawn.any():
            continue
        if listed.sum() >= MIN_LISTED_PER_LABELLED * drawn.sum():
            frame = listed
        else:
            frame = ~_newer_than_draw(drawn, items)
        sample = FrameSample(frame, drawn * frame.sum() / drawn.sum())
        for agent in _same_release(file, each):
            draw = _describe_draw(data, agent, frame, drawn, options)
            yield _ReleaseSample(agent, sample), draw


def _newer_than_draw(drawn: Bools, items: Items) -> Bools:
    """The tasks after the last drawn one, in any order in which chance cannot explain that."""
    newer = np.zeros(len(drawn), bool)
    for order in task_orders(items, np.arange(len(items))):
        n_older = np.flatnonzero(drawn[order]).max(initial=0) + 1
        p_value = (n_older / len(order)) ** drawn.sum()
        if p_value < NEWER_TASKS_ALPHA:
            newer[order[n_older:]] = True
    return newer


def _describe_draw(
    data: Dataset, agent: int, frame: Bools, drawn: Bools, options: LabelOptions
) -> DrawDescription:
    """Whether the `drawn` tasks are declared to be a random sample of a frame, or look like one."""
    if drawn.sum() >= CENSUS_SHARE * frame.sum():
        return DrawDescription("random")
    if options.get("labels_drawn") or options.get("drawn_by") is not None:
        return DrawDescription("random" if options.get("labels_drawn") == "random" else "unclear")
    is_own, task = data.items.agent.codes == agent, data.items.task.codes
    own = replace(data, labels=data.labels.select(is_own[data.labels.item]))
    return diagnose_draw(own, is_own & frame[task], answered_items(own))
