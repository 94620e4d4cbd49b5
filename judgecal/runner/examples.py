"""Choose labelled outputs to show a judge as examples: mostly ones that it got wrong."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgecal.checks import at_least
from judgecal.data.dataset import Dataset, stable_uniform, with_holdout
from judgecal.ingest.datasets import build_datasets, read_datasets
from judgecal.ingest.inputs import read_tables
from judgecal.ingest.roles import normalise_header
from judgecal.ingest.tables import TableSource
from judgecal.io import column_names as hints
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, Notice, count, quoted
from judgecal.runner.calls import Answers
from judgecal.runner.cases import Cases
from judgecal.runner.prompts import Question, together
from judgecal.runner.rubrics import Example, RubricPrompt
from judgecal.runner.setup import Setup
from judgecal.stats.arrays import Bools, Ints, mean_by

SHARE_OF_MISTAKES = 0.75
LONGEST_EXAMPLE, MOST_EXAMPLES = 6000, 100
ITEM = ("task", "agent", "agent_a", "agent_b", "run")
JUDGED = (*ITEM, "cluster", "criterion", "judge", "order", "repeat", "verdict", "text_hash")
OUTCOME = ("scale", "verdict_categories")


class Examples(NamedTuple):
    """What the user asked of the examples."""

    labels: TableSource
    how_many: int
    holdout: float | str | None


def with_examples(cases: Cases, answers: Answers, wanted: Examples) -> Cases:
    """The same cases, with examples in each rubric's prompt. `answers` may tell past mistakes."""
    setup = cases.setup
    at_least(wanted.how_many, "`n_examples`", 1, MOST_EXAMPLES)
    if not all(isinstance(question, RubricPrompt) for question in setup.questions):
        raise InputError("`examples` go into a rubric. Your own prompt is sent as you wrote it.")
    columns = (*JUDGED, *OUTCOME)
    earlier = pd.DataFrame({c: row[c] for c in columns if c in row} for row in cases.rows(answers))
    table = normalise_header(Table(setup.outputs.items.table.name, earlier))
    judged, labelled = read_tables(table, wanted.labels)
    if "criterion" not in judged and len(labelled.coded("criterion").names) > 1:
        judged = replace(judged, frame=judged.frame.assign(criterion=setup.questions[0].name))
    by_criterion = {data.criterion: data for data in build_datasets(judged, labelled, {}, None)}
    questions: dict[Question, Question] = {}
    notices = list(setup.notices)
    for question in setup.questions:
        assert isinstance(question, RubricPrompt)
        data = by_criterion.get(question.name) or next(iter(by_criterion.values()))
        examples, notice = _chosen(setup, question, with_holdout(data, wanted.holdout), wanted)
        questions[question] = replace(question, examples=examples)
        notices += [notice, *(n for n in data.labels.notices if n.code != "skipped_labels")]
    graders = [replace(grader, question=questions[grader.question]) for grader in setup.graders]
    taught = replace(setup, graders=graders, questions=list(questions.values()), notices=notices)
    return replace(cases, setup=taught)


def _chosen(
    setup: Setup, question: RubricPrompt, data: Dataset, wanted: Examples
) -> tuple[tuple[Example, ...], Notice]:
    if data.labels.outcome != question.outcome:
        raise InputError(
            f"The labels in {data.labels.table.name} are {data.labels.outcome.style.description}, and "
            f"the judge gives {question.outcome.style.description}. Examples must be of the judge's kind."
        )
    candidates, is_mistake = _candidates(data), _mistakes(data, wanted.labels)
    notes = _notes(data, candidates)
    examples, n_mistakes, units = [], 0, set()
    for item in _in_order(data, notes, is_mistake, wanted.how_many):
        example = _example(setup, question, data, item, notes[item])
        if example.unit not in units and sum(map(len, example.texts.values())) <= LONGEST_EXAMPLE:
            examples.append(example)
            units.add(example.unit)
            n_mistakes += is_mistake[item]
        if len(examples) == wanted.how_many:
            break
    if not examples:
        raise InputError(
            f"{data.labels.table.name} has no label on {quoted(question.name)} that can be an "
            f"example: one that is not held out or disputed, on at most {LONGEST_EXAMPLE:,} "
            "characters."
        )
    which = f"{n_mistakes} of which a judge got wrong before"
    if not n_mistakes:
        which = "none of them known to be a past mistake. A run without `examples` finds those"
    message = f"The rubric {quoted(question.name)} has {count(len(examples), 'example')}, {which}."
    # Mistakes and the rest take no fixed places, since a model copies the last that it saw.
    examples.sort(key=lambda example: stable_uniform("order" + "".join(example.texts.values())))
    return tuple(examples), Notice("examples", message)


def _candidates(data: Dataset) -> Ints:
    """The items whose labels all agree, in tasks or clusters of which nothing is held out."""
    labels, unit = data.labels, data.items.cluster
    differs = (labels.value != labels.merged[labels.item]).astype(float)
    unanimous = mean_by(labels.item, differs, len(unit)) == 0
    return np.flatnonzero(unanimous & ~np.isin(unit, unit[labels.item[labels.held_out]]))


def _mistakes(data: Dataset, labels: TableSource) -> Bools:
    """Which items a judge got wrong: in the store, or else in verdicts beside the labels."""
    wrong = _got_wrong(data)
    if wrong.any():
        return wrong
    with suppress(InputError):  # The labels have no verdicts beside them.
        for beside in read_datasets(labels, None, {}):
            if beside.criterion in (None, data.criterion) and beside.same_outcome:
                item_of_row = data.items.match(beside.items.table)[0]
                items = item_of_row[beside.items.row[_got_wrong(beside)]]
                wrong[items[items >= 0]] = True
    return wrong


def _got_wrong(data: Dataset) -> Bools:
    scores, label = data.verdicts.score, data.labels.merged
    agrees = np.array([data.labels.outcome.agree(score, label) for score in scores])
    wrong: Bools = (~agrees & ~np.isnan(scores + label)).any(axis=0)
    return wrong


def _in_order(
    data: Dataset, notes: Mapping[int, str], is_mistake: Bools, how_many: int
) -> list[int]:
    """Mistakes up to their share, then the rest. Labels take turns, and noted ones go first."""

    def place(item: int) -> tuple[bool, float]:
        return not notes[item], stable_uniform(f"example {data.items.task[item]}")

    def by_turns(some: Ints) -> list[int]:
        labels = data.labels.merged[some]
        queues = [sorted(some[labels == label].tolist(), key=place) for label in np.unique(labels)]
        return [item for item in chain(*zip_longest(*queues)) if item is not None]

    items = np.array(list(notes), np.intp)
    mistakes, rest = by_turns(items[is_mistake[items]]), by_turns(items[~is_mistake[items]])
    most = round(SHARE_OF_MISTAKES * how_many)
    return mistakes[:most] + rest + mistakes[most:]


def _example(setup: Setup, question: RubricPrompt, data: Dataset, item: int, note: str) -> Example:
    items, one = data.items, np.array([item])
    sides: list[CodedColumn] = [side.take(one) for side in items.sides]
    found = [
        setup.outputs.items.find([side], items.task.take(one), items.run.take(one))
        for side in sides
    ]
    shown = [setup.shown(int(position[0])) for position, _ in found]
    value = float(data.labels.merged[item])
    # Neither agent is always first.
    if len(shown) == 2 and stable_uniform(f"slot {items.task[item]}") < 0.5:
        shown, value = shown[::-1], 1 - value
    texts = together([side.masked_texts(question.rubric.needs) for side in shown])
    verdict = question.outcome.verdict_for(value)
    return Example(shown[0].unit, texts, verdict, setup.mask(note))


def _notes(data: Dataset, items: Ints) -> dict[int, str]:
    """By item, all that people noted on it."""
    labels, columns = data.labels, list(_note_columns(data.labels.table))

    def on(item: int) -> str:
        rows = labels.row[labels.votes_on(np.array([item]))[0]]
        notes = (note for column in columns for note in labels.table.texts(column, rows))
        return " ".join(dict.fromkeys(filter(None, notes)))

    return {item: on(item) for item in items.tolist()}


def _note_columns(table: Table) -> Iterator[str]:
    """People's remarks. Beside verdicts, a bare reason is the judge's."""
    named = {column: set(hints.name_words(name)) for column, name in table.original_names.items()}
    named = named or {column: {column} for column in table.columns}
    has_verdicts = any(words & (hints.JUDGES | {"verdict"}) for words in named.values())
    for column, words in named.items():
        is_a_remark = words & (hints.REMARKS | hints.EXPLANATIONS) and not words & hints.JUDGES
        may_be_the_judges = has_verdicts and not words & (hints.PEOPLE | hints.NOTES)
        if is_a_remark and not may_be_the_judges:
            yield column
