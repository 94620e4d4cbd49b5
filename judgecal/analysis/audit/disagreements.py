"""Which of many items a result lists: as many of each kind as of any other, where there are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgecal.estimation.study import Study
from judgecal.ingest.roles import columns_for_role
from judgecal.io import column_names as hints
from judgecal.io.table import Table
from judgecal.results.excerpts import shorten_texts
from judgecal.results.judge import Disagreement, disagreements_frame
from judgecal.stats.arrays import Floats, Ints, mean_by

# merged from analysis.auditing.selection: Which of many items a result lists: as many of each kind as of any other, where there are.


def balanced_selection(kinds: Sequence[Ints], most: int) -> Ints:
    """Up to `most` positions, in order, shared out by the first kind, and within it by the next."""
    return np.sort(_among(np.arange(len(kinds[0])), kinds, most))


def evenly_spaced(n: int, most: int) -> Ints:
    """Up to `most` of `n` positions, at even steps from first to last."""
    return np.linspace(0, n - 1, min(n, most)).astype(np.intp)


def _among(positions: Ints, kinds: Sequence[Ints], most: int) -> Ints:
    if not kinds or not 0 < most < len(positions):
        return positions[evenly_spaced(len(positions), most)]
    own = kinds[0][positions]
    sizes = np.unique(own, return_counts=True)[1]
    groups = np.split(positions[own.argsort(kind="stable")], sizes.cumsum()[:-1])
    shares = zip(groups, _shares(sizes, most).tolist(), strict=True)
    return np.concatenate([_among(group, kinds[1:], share) for group, share in shares])


def _shares(sizes: Ints, total: int) -> Ints:
    """Equal shares of a total that is less than the sizes. What one cannot use goes to the rest."""
    shares = np.zeros_like(sizes)
    while left := total - int(shares.sum()):
        open_ = np.flatnonzero(shares < sizes)
        shares[open_[evenly_spaced(len(open_), left)]] += 1
    return shares


# merged from analysis.auditing.disagreements: The items on which a judge and the people differ. Held-out labels are not given away.

MAX_LISTED = 200
LISTED_PER_AGENT, MAX_LISTED_MANY_AGENTS = 20, 1000
MAX_LISTED_CHARACTERS = 1_000_000
"""Of a list's outputs in all, and as many of its prompts and of each other text."""


def disagreeing_items(study: Study, judge: int) -> Ints:
    """The items whose verdict lies far from their label, and which most votes are against.

    For one product they are in the file's order, and every score that does not agree is one. For
    pairs, a tie against a preference is one too.
    """
    labels, items = study.data.labels, study.labelled_items
    score, label = study.data.verdicts.score[judge, items], labels.merged[items]
    differ = np.abs(score - label) > max(
        study.verdict_outcome.disagreement_threshold, study.label_outcome.disagreement_threshold
    )
    if len(study.agents) == 1 and study.data.same_outcome and labels.outcome.continuous:
        differ = np.abs(score - label) > min(
            0.5 / labels.outcome.span, labels.outcome.disagreement_threshold / 3
        )
    has_ties = labels.outcome.tie is not None
    if has_ties:
        differ = ~np.isnan(score)
    if (
        labels.outcome.no_mean_reason or has_ties
    ):  # People may be split, with the judge on one side.
        votes, position = labels.votes_on(items)
        with_the_judge = labels.outcome.equal(score[position], labels.value[votes])
        differ &= mean_by(position, with_the_judge.astype(float), len(items)) < 0.5
    found = items[np.flatnonzero(differ)]
    return found[np.argsort(study.data.items.row[found])] if len(study.agents) == 1 else found


def listed_disagreements(study: Study, judge: int, items: Ints) -> tuple[Disagreement, ...]:
    """Those that may be read or, of many, a selection that is even over agents and directions."""
    items = items[study.reportable[items]]
    most = min(max(MAX_LISTED, LISTED_PER_AGENT * len(study.agents)), MAX_LISTED_MANY_AGENTS)
    agents = np.zeros(len(items), np.intp)
    for side in study.data.items.sides:
        agents = agents * len(study.data.agents) + side.codes[items]
    chosen = items[balanced_selection([agents, _directions(study, judge, items)], most)]
    return tuple(disagreement_records(study, judge, chosen))


def _directions(study: Study, judge: int, items: Ints) -> Ints:
    """Whether the verdict lies above the label or, for categories, which was taken for which."""
    score, label = study.data.verdicts.score[judge, items], study.data.labels.merged[items]
    outcome = study.label_outcome
    directions = (
        score * len(outcome.categories) + label if outcome.no_mean_reason else score > label
    )
    return np.asarray(directions, np.intp)


def all_disagreements(study: Study) -> pd.DataFrame:
    """Every disagreement of every judge, with whole texts and all of the user's own columns."""
    data, labels = study.data, study.data.labels
    chosen = {j: disagreeing_items(study.without_examples([j]), j) for j in study.judges}
    frame = disagreements_frame(
        {
            data.judges[judge]: disagreement_records(study, judge, items, None)
            for judge, items in chosen.items()
        },
        several_agents=len(data.agents) > 1,
    )
    verdict_rows = np.concatenate([data.verdicts.row[j, items] for j, items in chosen.items()])
    label_rows = labels.row[labels.item.searchsorted(np.concatenate([*chosen.values()]))]
    own: dict[str, list[str]] = {}
    for table, rows in ((data.items.table, verdict_rows), (labels.table, label_rows)):
        for column, name in table.original_names.items():
            cells = table.texts(column, rows)
            own[name if own.get(name, cells) == cells else f"{name} (labels)"] = cells
    return frame.assign(**{name: cells for name, cells in own.items() if name not in frame})


def _text_column(table: Table, role: str) -> str:
    """The column that holds one of an output's texts, or the judge's reasons, under any name."""
    found = columns_for_role(role, table.columns)
    if role == "explanation" and not found:
        named = {column: set(hints.name_words(column)) for column in table.columns}
        found = [
            c
            for c, words in named.items()
            if words & hints.EXPLANATIONS and not words & hints.PEOPLE
        ]
    return found[0] if found else role


def _in_own_words(study: Study, judge: int, chosen: Ints) -> tuple[list[str], list[str]]:
    """Each verdict and label as its file has it. A pair's a and b would depend on the row."""
    data, labels = study.data, study.data.labels
    verdicts, rows = data.verdicts.score[judge, chosen], data.verdicts.row[judge, chosen]
    if data.items.pairwise:
        given = _winners(study, chosen, labels.merged[chosen])
        return _winners(study, chosen, verdicts), given
    votes, position = labels.votes_on(chosen)
    words: list[list[str]] = [[] for _ in chosen]
    for at, word in zip(position, labels.table.texts("label", labels.row[votes]), strict=True):
        words[at].append(word)
    said = _cells(data.items.table, "verdict", rows)
    if "repeat" in data.items.table:
        said = [
            text and study.verdict_outcome.format_value(v)
            for text, v in zip(said, verdicts.tolist(), strict=True)
        ]
    return said, list(map(", ".join, words))


def _winners(study: Study, items: Ints, values: Floats) -> list[str]:
    outcome = study.label_outcome
    pairs = zip(*(side.take(items).texts() for side in study.data.items.sides), strict=True)
    return [
        "" if np.isnan(value) else outcome.describe(outcome.result_value(value), agents)
        for value, agents in zip(values.tolist(), pairs, strict=True)
    ]


def _cells(table: Table, column: str, rows: Ints) -> list[str]:
    """Cells of a judge's rows. Where it gave no verdict it has no row, which is −1."""
    return [
        text if row >= 0 else "" for text, row in zip(table.texts(column, rows), rows, strict=True)
    ]


def item_texts(
    study: Study, role: str, chosen: Ints, side: int = 0, total: int | None = MAX_LISTED_CHARACTERS
) -> list[str]:
    """One of the texts of each item, from the outputs or from beside the verdicts."""
    column = role if study.covariates.outputs else _text_column(study.data.items.table, role)
    texts = study.covariates.texts(column, chosen, side)
    return shorten_texts(texts, total) if total else texts


def disagreement_records(
    study: Study, judge: int, chosen: Ints, total: int | None = MAX_LISTED_CHARACTERS
) -> list[Disagreement]:
    """What a judge and the people said of these items, with their texts."""
    data, items, scores = study.data, study.data.items, study.data.verdicts.score[judge, chosen]

    def texts(role: str, side: int = 0) -> list[str]:
        return item_texts(study, role, chosen, side, total)

    absent, reasons = [None] * len(chosen), _text_column(items.table, "explanation")
    explanations = _cells(items.table, reasons, data.verdicts.row[judge, chosen])
    columns = zip(
        items.task.take(chosen).texts(),
        items.agent.take(chosen).texts(),
        items.sides[1].take(chosen).texts() if items.pairwise else absent,
        items.run.take(chosen).texts(),
        ["" if np.isnan(v) else study.verdict_outcome.result_value(v) for v in scores.tolist()],
        map(study.label_outcome.result_value, data.labels.merged[chosen].tolist()),
        shorten_texts(explanations, total) if total else explanations,
        texts("prompt"),
        texts("reference"),
        texts("output"),
        texts("output", 1) if items.pairwise else absent,
        *_in_own_words(study, judge, chosen),
        strict=True,
    )
    return [Disagreement(*row) for row in columns]
