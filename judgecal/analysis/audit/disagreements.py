"""The items on which a judge and the people differ, as records with their texts and images.

A result lists a bounded, balanced selection of them. `all_disagreements` gives every one as a
table. A result never lists a held-out item, since reading it would use it for tuning.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from judgecal.data.labels import Labels
from judgecal.data.outcomes.base import Outcome
from judgecal.estimation.study import Study
from judgecal.io import column_names
from judgecal.io.attachments import MARKER, Attachment, attachments_in
from judgecal.io.sheet_labels import SHOWN_OUTPUT
from judgecal.io.table import Table
from judgecal.results.audit import ContestedItem
from judgecal.results.excerpts import shorten_texts
from judgecal.results.judge import Disagreement, JudgeAudit, disagreements_frame
from judgecal.stats.arrays import Bools, Floats, Ints, evenly_spaced, mean_by

MAX_LISTED = 200
"""The most items in one of a result's lists."""
LISTED_PER_AGENT = 20
MAX_LISTED_MANY_AGENTS = 1000
"""With many agents, a judge's list grows to `LISTED_PER_AGENT` for each, up to this many."""
MAX_LISTED_CHARACTERS = 1_000_000
"""The total length of a list's outputs. Its prompts, and each other kind of text, get as much."""


# Finding them
MAX_IMAGE_CHARACTERS = 10_000_000
"""The total length of an audit's images, as data URLs."""


def disagreeing_items(study: Study, judge: int) -> Ints:
    """The labelled items on which a judge and the people differ. One agent's are in file order."""
    items = study.labelled_items
    found = items[_disagrees(study, study.data.verdicts.score[judge, items])]
    if len(study.agents) == 1:
        return found[np.argsort(study.data.items.row[found])]
    return found


def _disagrees(study: Study, verdicts: Floats) -> Bools:
    """Whether the verdict on each labelled item counts as a disagreement."""
    outcome = study.label_outcome
    if outcome.tie is not None:  # A tie against a preference counts too.
        return ~np.isnan(verdicts) & _is_outvoted(study, verdicts)
    distance = np.abs(verdicts - study.data.labels.merged[study.labelled_items])
    is_far: Bools = distance > _disagreement_threshold(study)
    if outcome.no_mean_reason:  # People may be split, with the judge on one side.
        return is_far & _is_outvoted(study, verdicts)
    return is_far


def _disagreement_threshold(study: Study) -> float:
    """How far a verdict must be from a label, from 0 to 1, to be worth reading.

    For one agent's scores, every miss of more than half a point is. On a long scale, a third of
    the outcome's usual threshold is used if that is smaller.
    """
    outcome = study.label_outcome
    if len(study.agents) == 1 and study.data.same_outcome and outcome.continuous:
        return min(0.5 / outcome.span, outcome.disagreement_threshold / 3)
    return max(study.verdict_outcome.disagreement_threshold, outcome.disagreement_threshold)


def _is_outvoted(study: Study, verdicts: Floats) -> Bools:
    """Whether most of the votes on each labelled item differ from its verdict."""
    labels = study.data.labels
    votes, position = labels.votes_on(study.labelled_items)
    agrees = labels.outcome.equal(verdicts[position], labels.value[votes])
    return mean_by(position, agrees.astype(float), len(verdicts)) < 0.5


def contradicted_items(study: Study) -> Ints:
    """The items on which every judge disagrees with the label, which may therefore be wrong."""
    disagreements = np.concatenate([disagreeing_items(study, judge) for judge in study.judges])
    items, n_judges = np.unique(disagreements, return_counts=True)
    contradicted: Ints = items[(n_judges == len(study.judges)) & study.reportable[items]]
    if study.label_outcome.continuous:  # Judges on both sides of a label support it.
        scores = study.data.verdicts.score[:, contradicted][study.judges]
        sides = np.sign(scores - study.data.labels.merged[contradicted])
        contradicted = contradicted[np.ptp(sides, axis=0) == 0]
    return contradicted


# Choosing which to list


def listed_disagreements(study: Study, judge: int, items: Ints) -> tuple[Disagreement, ...]:
    """The records of these items or, if they are many, of an even share by agent and direction."""
    items = items[study.reportable[items]]
    limit = min(max(MAX_LISTED, LISTED_PER_AGENT * len(study.agents)), MAX_LISTED_MANY_AGENTS)
    groupings = [study.data.items.series[items], _error_directions(study, judge, items)]
    chosen = np.sort(_balanced_selection(np.arange(len(items)), groupings, limit))
    return tuple(disagreement_records(study, judge, items[chosen]))


def _error_directions(study: Study, judge: int, items: Ints) -> Ints:
    """A code for whether the verdict is above the label or, for categories, for the two classes."""
    verdict, label = study.data.verdicts.score[judge, items], study.data.labels.merged[items]
    if categories := study.label_outcome.categories:
        return np.asarray(verdict * len(categories) + label, np.intp)
    return np.asarray(verdict > label, np.intp)


def _balanced_selection(positions: Ints, groupings: Sequence[Ints], limit: int) -> Ints:
    """Up to `limit` positions, shared evenly by the first grouping, and within it by the next."""
    if not groupings or not 0 < limit < len(positions):
        return positions[evenly_spaced(len(positions), limit)]
    group = groupings[0][positions]
    sizes = np.unique(group, return_counts=True)[1]
    members = np.split(positions[group.argsort(kind="stable")], sizes.cumsum()[:-1])
    quotas = _equal_quotas(sizes, limit).tolist()
    return np.concatenate(
        [
            _balanced_selection(each, groupings[1:], quota)
            for each, quota in zip(members, quotas, strict=True)
        ]
    )


def _equal_quotas(sizes: Ints, total: int) -> Ints:
    """Share out a total that is under the sum of the sizes, as evenly as those allow."""
    quotas = np.zeros_like(sizes)
    while remaining := total - int(quotas.sum()):
        with_room = np.flatnonzero(quotas < sizes)
        quotas[with_room[evenly_spaced(len(with_room), remaining)]] += 1
    return quotas


# Records


def all_disagreements(study: Study) -> pd.DataFrame:
    """Every disagreement of every judge, with whole texts and all of the user's own columns."""
    by_judge = {j: disagreeing_items(study.without_examples([j]), j) for j in study.judges}
    records = {
        study.data.judges[judge]: disagreement_records(study, judge, items, shorten=False)
        for judge, items in by_judge.items()
    }
    frame = disagreements_frame(records, several_agents=len(study.data.agents) > 1)
    columns = _original_columns(study, by_judge)
    return frame.assign(**{name: cells for name, cells in columns.items() if name not in frame})


def _original_columns(study: Study, by_judge: Mapping[int, Ints]) -> dict[str, list[str]]:
    """The cells of both tables for these items, under the user's own column names."""
    data, labels = study.data, study.data.labels
    if data.items.rollup == "all":  # A row is about one part, and not about the output.
        return {}
    verdict_rows = np.concatenate([data.verdicts.row[j, items] for j, items in by_judge.items()])
    label_rows = labels.row[labels.item.searchsorted(np.concatenate(list(by_judge.values())))]
    columns: dict[str, list[str]] = {}
    for table, rows in ((data.items.table, verdict_rows), (labels.table, label_rows)):
        for column, name in table.original_names.items():
            cells = table.texts(column, rows)
            clashes = name in columns and columns[name] != cells
            columns[f"{name} (labels)" if clashes else name] = cells
    return columns


def disagreement_records(
    study: Study, judge: int, items: Ints, *, shorten: bool = True
) -> list[Disagreement]:
    """What a judge and the people said of these items, with their texts."""
    data = study.data
    texts = {role: _item_texts(study, role, items) for role in ("prompt", "reference", "output")}
    shown = data.labels.table.texts(
        SHOWN_OUTPUT, data.labels.row[data.labels.item.searchsorted(items)]
    )
    texts["output"] = [own or other for own, other in zip(texts["output"], shown, strict=True)]
    explanation_column = _explanation_column(data.items.table)
    texts["explanation"] = _judge_cells(study, judge, explanation_column, items)
    if data.items.pairwise:
        texts["opponent_output"] = _item_texts(study, "output", items, side=1)
    if shorten:
        texts = {role: shorten_texts(each, MAX_LISTED_CHARACTERS) for role, each in texts.items()}

    verdicts = data.verdicts.score[judge, items].tolist()
    labels = data.labels.merged[items].tolist()
    verdict_texts, label_texts = _as_written(study, judge, items)
    records = []
    for i, item in enumerate(items.tolist()):
        agent, opponent = _agent_and_opponent(study, item)
        is_unscored = math.isnan(verdicts[i])
        records.append(
            Disagreement(
                task=data.items.task[item],
                agent=agent,
                opponent=opponent,
                run=data.items.run[item],
                part=data.items.part[item],
                verdict="" if is_unscored else study.verdict_outcome.result_value(verdicts[i]),
                label=study.label_outcome.result_value(labels[i]),
                explanation=texts["explanation"][i],
                prompt=texts["prompt"][i],
                reference=texts["reference"][i],
                output=texts["output"][i],
                opponent_output=texts["opponent_output"][i] if data.items.pairwise else None,
                verdict_text=verdict_texts[i],
                label_text=label_texts[i],
            )
        )
    return records


def contested_records(
    study: Study, items: Ints, judges: Sequence[int] = ()
) -> tuple[ContestedItem, ...]:
    """These items, each with every annotator's label and with the verdicts of these judges."""
    data, labels = study.data, study.data.labels.annotator_votes
    prompts = shorten_texts(_item_texts(study, "prompt", items), MAX_LISTED_CHARACTERS)
    outputs = shorten_texts(_item_texts(study, "output", items), MAX_LISTED_CHARACTERS)
    votes_by_item = _votes_by_item(labels, items)
    records = []
    for item, votes, prompt, output in zip(
        items.tolist(), votes_by_item, prompts, outputs, strict=True
    ):
        agents = _agent_and_opponent(study, item)
        label_by_annotator = {
            labels.annotator[vote] or "label": _describe(labels.outcome, labels.value[vote], agents)
            for vote in votes
        }
        verdict_by_judge = {
            data.judges[j]: _describe(study.verdict_outcome, data.verdicts.score[j, item], agents)
            for j in judges
        }
        records.append(
            ContestedItem(
                task=data.items.task[item],
                agent=agents[0],
                opponent=agents[1],
                run=data.items.run[item],
                part=data.items.part[item],
                labels=label_by_annotator,
                verdicts=verdict_by_judge,
                prompt=prompt,
                output=output,
            )
        )
    return tuple(records)


def _votes_by_item(labels: Labels, items: Ints) -> list[list[int]]:
    votes, positions = labels.votes_on(items)
    by_item: list[list[int]] = [[] for _ in items]
    for vote, position in zip(votes.tolist(), positions.tolist(), strict=True):
        by_item[position].append(vote)
    return by_item


def _agent_and_opponent(study: Study, item: int) -> tuple[str, str | None]:
    items = study.data.items
    return items.agent[item], items.sides[1][item] if items.pairwise else None


def _describe(outcome: Outcome, value: float, agents: tuple[str, str | None]) -> str:
    """A verdict or label in a word or two. For a pair it names the winner."""
    if math.isnan(value):
        return ""
    return outcome.describe(outcome.result_value(float(value)), agents)


def _as_written(study: Study, judge: int, items: Ints) -> tuple[list[str], list[str]]:
    """Each item's verdict and its labels, in the words of the user's files."""
    data, labels = study.data, study.data.labels
    verdicts = data.verdicts.score[judge, items]
    if data.items.pairwise:  # The meaning of a cell's "a" or "b" depends on its row.
        return _winners(study, items, verdicts), _winners(study, items, labels.merged[items])

    if data.items.rollup == "all":  # No cell holds the grade of a whole output.
        describe = study.label_outcome.format_value
        return list(map(describe, verdicts)), list(map(describe, labels.merged[items]))

    verdict_texts = _judge_cells(study, judge, "verdict", items)
    if "repeat" in data.items.table:  # No single cell holds the aggregate of several repeats.
        verdict_texts = [
            study.verdict_outcome.format_value(verdict) if cell else ""
            for cell, verdict in zip(verdict_texts, verdicts.tolist(), strict=True)
        ]
    votes, positions = labels.votes_on(items)
    label_cells: list[list[str]] = [[] for _ in items]
    for i, cell in zip(positions, labels.table.texts("label", labels.row[votes]), strict=True):
        label_cells[i].append(cell)
    return verdict_texts, [", ".join(cells) for cells in label_cells]


def _winners(study: Study, items: Ints, values: Floats) -> list[str]:
    return [
        _describe(study.label_outcome, value, _agent_and_opponent(study, item))
        for item, value in zip(items.tolist(), values.tolist(), strict=True)
    ]


def _judge_cells(study: Study, judge: int, column: str, items: Ints) -> list[str]:
    """One cell of a judge's row for each item, or '' where it has no row."""
    rows = study.data.verdicts.row[judge, items]
    cells = study.data.items.table.texts(column, rows)
    return [cell if row >= 0 else "" for cell, row in zip(cells, rows, strict=True)]


def _item_texts(study: Study, role: str, items: Ints, side: int = 0) -> list[str]:
    """Each item's prompt, reference or output, from the outputs or else from the verdict table."""
    covariates, judged = study.covariates, study.data.items
    if covariates.outputs or (judged.pairwise and role == "output"):
        return covariates.texts(role, items, side)
    # A short answer such as 42 is not certain enough to have its role, but is worth showing.
    column, *_ = column_names.columns_for_role(role, judged.table.columns) or [role]
    return covariates.texts(column, items, side)


def _explanation_column(table: Table) -> str:
    """The column that holds the judge's explanation, under a usual name or a descriptive one."""
    if usual := column_names.columns_for_role("explanation", table.columns):
        return usual[0]
    for column in table.columns:
        words = set(column_names.name_words(column))
        if words & column_names.EXPLANATIONS and not words & column_names.PEOPLE:
            return column
    return "explanation"


def listed_images(study: Study, judges: Sequence[JudgeAudit]) -> dict[str, str]:
    """The embedded images of the listed disagreements, as data URLs by marker, up to the limit."""
    wanted = {
        marker[0]
        for judge in judges
        for each in judge.disagreements
        for text in (each.prompt, each.reference, each.output, each.opponent_output or "")
        for marker in MARKER.finditer(text)
    }
    images, room = {}, MAX_IMAGE_CHARACTERS
    for attachment in _labelled_attachments(study) if wanted else ():
        if attachment.content and attachment.marker in wanted:
            wanted.remove(attachment.marker)
            if (url := attachment.image_url) and len(url) <= room:
                images[attachment.marker] = url
                room -= len(url)
    return images


def _labelled_attachments(study: Study) -> Iterator[Attachment]:
    """Those on the labelled rows of the outputs or, without outputs, of the verdict table."""
    items, positions = study.data.items, study.labelled_items
    if outputs := study.covariates.outputs:
        items = outputs.items
        positions = np.concatenate([side[positions] for side in study.covariates.positions])
    rows = items.row[positions[positions >= 0]]
    for column in items.table.columns:
        for cell in items.table.cells(column, rows):
            yield from attachments_in(cell).values()
