"""Choose labelled outputs as few-shot examples: mostly ones that the judge got wrong.

They come from the outputs that are graded, with the annotators' notes. Past mistakes are known from
an earlier run in the same store, or from verdicts beside the labels. No example is held out or
disputed. Their rows are marked `used_as_example`, and their labels do not count for that judge. The
labels that remain have fewer hard cases, so only held-out ones can make it trusted.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgecal.checks import check_range
from judgecal.data.dataset import Dataset, stable_uniform, with_holdout
from judgecal.ingest.datasets import datasets_from
from judgecal.ingest.direction import AS_WRITTEN
from judgecal.ingest.inputs import read_inputs
from judgecal.ingest.subjects import subject_words, unknown_subject
from judgecal.ingest.tables import TableSource
from judgecal.io import column_names as vocabulary
from judgecal.io.column_names import normalise_header
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, Message, Notice, count, quoted
from judgecal.runner.calls import StoredReplies
from judgecal.runner.cases import Cases
from judgecal.runner.images import attachments_of, reason_not_shown
from judgecal.runner.prompts import Question, merge_sides
from judgecal.runner.rubrics import Example, RubricPrompt
from judgecal.runner.setup import RunSetup
from judgecal.stats.arrays import Bools, Ints, mean_by

SHARE_OF_MISTAKES = 0.75
MAX_EXAMPLE_LENGTH = 6000
MAX_EXAMPLES = 100
ITEM_COLUMNS = ("task", "agent", "agent_a", "agent_b", "run")
VERDICT_COLUMNS = (
    *ITEM_COLUMNS,
    "cluster",
    "criterion",
    "judge",
    "order",
    "repeat",
    "verdict",
    "text_hash",
)
OUTCOME_COLUMNS = ("scale", "verdict_categories")


class ExampleOptions(NamedTuple):
    """The user's options for few-shot examples."""

    labels: TableSource
    how_many: int
    holdout: float | str | None


def with_examples(cases: Cases, answers: StoredReplies, options: ExampleOptions) -> Cases:
    """The same cases, with examples in each rubric's prompt. `answers` may tell past mistakes."""
    setup = cases.setup
    check_range(options.how_many, "`n_examples`", 1, MAX_EXAMPLES)
    if not all(isinstance(question, RubricPrompt) for question in setup.questions):
        raise InputError("`examples` go into a rubric. Your own prompt is sent as you wrote it.")
    columns = (*VERDICT_COLUMNS, *OUTCOME_COLUMNS)
    earlier = pd.DataFrame(
        {name: row[name] for name in columns if name in row} for row in cases.rows(answers)
    )
    table = normalise_header(Table(setup.outputs.items.table.name, earlier))
    inputs = read_inputs(table, options.labels)
    if "criterion" not in inputs.verdicts and len(inputs.labels.coded("criterion").names) > 1:
        criterion = [setup.questions[0].name] * len(inputs.verdicts)
        inputs = replace(inputs, verdicts=inputs.verdicts.with_columns({"criterion": criterion}))
    by_criterion = {data.criterion: data for data in datasets_from(inputs, AS_WRITTEN)}
    questions: dict[Question, Question] = {}
    notices = list(setup.notices)
    for question in setup.questions:
        assert isinstance(question, RubricPrompt)
        data = by_criterion.get(question.name) or next(iter(by_criterion.values()))
        _check_labels_follow_rubric(data, question)
        examples, notice = _choose_examples(
            setup, question, with_holdout(data, options.holdout), options
        )
        questions[question] = replace(question, examples=examples)
        notices += [notice, *(n for n in data.labels.notices if n.code != "skipped_labels")]
    graders = [replace(grader, question=questions[grader.question]) for grader in setup.graders]
    setup_with_examples = replace(
        setup, graders=graders, questions=list(questions.values()), notices=notices
    )
    return replace(cases, setup=setup_with_examples)


def _check_labels_follow_rubric(data: Dataset, question: RubricPrompt) -> None:
    """Stop if the labels answer another question, such as `toxic`, whose yes may be a fail."""
    subject = unknown_subject(data.labels.table, "label", data.criterion)
    if (
        subject
        and subject.split() != subject_words(question.name)
        and not question.outcome.categories
    ):
        raise InputError(
            "The labels in {table} are of {subject}, and the rubric is {rubric}, so a high label "
            "may be good or bad. Write them as pass and fail, or call their column 'label'.",
            table=data.labels.table.name,
            subject=quoted(subject),
            rubric=quoted(question.name),
        )


def _choose_examples(
    setup: RunSetup, question: RubricPrompt, data: Dataset, options: ExampleOptions
) -> tuple[tuple[Example, ...], Notice]:
    if data.labels.outcome != question.outcome:
        raise InputError(
            "The labels in {table} are {labels}, and the judge gives {verdicts}. "
            "Examples must be of the judge's kind.",
            table=data.labels.table.name,
            labels=data.labels.outcome.style.description,
            verdicts=question.outcome.style.description,
        )
    candidates, is_mistake = _candidates(data), _mistakes(data, options.labels)
    notes = _notes(data, candidates)
    examples, n_mistakes, clusters = [], 0, set()
    for item in _by_priority(data, notes, is_mistake, options.how_many):
        example = _example(setup, question, data, item, notes[item])
        if (
            example.cluster not in clusters
            and sum(map(len, example.texts.values())) <= MAX_EXAMPLE_LENGTH
            and not reason_not_shown("\n".join(example.texts.values()), example.attachments)
        ):
            examples.append(example)
            clusters.add(example.cluster)
            n_mistakes += is_mistake[item]
        if len(examples) == options.how_many:
            break
    if not examples:
        raise InputError(
            "{table} has no label on {question} that can be an example: one that is not held "
            "out or disputed, on at most {max_example_length:,} characters.",
            table=data.labels.table.name,
            question=quoted(question.name),
            max_example_length=MAX_EXAMPLE_LENGTH,
        )
    if n_mistakes:
        mistakes = Message("{n} of which a judge got wrong before", n=n_mistakes)
    else:
        mistakes = Message(
            "none of them known to be a past mistake. A run without `examples` finds those"
        )
    message = Message(
        "The rubric {name} has {examples}, {mistakes}.",
        name=quoted(question.name),
        examples=count(len(examples), "example"),
        mistakes=mistakes,
    )
    # Shuffle, since a model tends to copy the last example that it saw.
    examples.sort(key=lambda example: stable_uniform("order" + "".join(example.texts.values())))
    return tuple(examples), Notice("examples", message)


def _candidates(data: Dataset) -> Ints:
    """The items whose labels all agree, in tasks or clusters of which nothing is held out."""
    labels, cluster = data.labels, data.items.cluster
    differs = (labels.value != labels.merged[labels.item]).astype(float)
    unanimous = mean_by(labels.item, differs, len(cluster)) == 0
    return np.flatnonzero(unanimous & ~np.isin(cluster, cluster[labels.item[labels.held_out]]))


def _mistakes(data: Dataset, labels: TableSource) -> Bools:
    """Which items a judge got wrong: in the store, or else in verdicts beside the labels."""
    wrong = _disagreements(data)
    if wrong.any():
        return wrong
    with suppress(InputError):  # The labels have no verdicts beside them.
        for dataset in datasets_from(read_inputs(labels), AS_WRITTEN):
            if dataset.criterion in (None, data.criterion) and dataset.same_outcome:
                item_of_row = data.items.match(dataset.items.table)[0]
                items = item_of_row[dataset.items.row[_disagreements(dataset)]]
                wrong[items[items >= 0]] = True
    return wrong


def _disagreements(data: Dataset) -> Bools:
    scores, label = data.verdicts.score, data.labels.merged
    agrees = np.array([data.labels.outcome.agree(score, label) for score in scores])
    wrong: Bools = (~agrees & ~np.isnan(scores + label)).any(axis=0)
    return wrong


def _by_priority(
    data: Dataset, notes: Mapping[int, str], is_mistake: Bools, how_many: int
) -> list[int]:
    """Mistakes up to their share, then the rest. Labels alternate; those with notes go first."""

    def priority(item: int) -> tuple[bool, float]:
        return not notes[item], stable_uniform(f"example {data.items.task[item]}")

    def alternate_labels(subset: Ints) -> list[int]:
        labels = data.labels.merged[subset]
        queues = [
            sorted(subset[labels == label].tolist(), key=priority) for label in np.unique(labels)
        ]
        return [item for item in chain(*zip_longest(*queues)) if item is not None]

    items = np.array(list(notes), np.intp)
    mistakes, rest = (
        alternate_labels(items[is_mistake[items]]),
        alternate_labels(items[~is_mistake[items]]),
    )
    quota = round(SHARE_OF_MISTAKES * how_many)
    return mistakes[:quota] + rest + mistakes[quota:]


def _example(
    setup: RunSetup, question: RubricPrompt, data: Dataset, item: int, note: str
) -> Example:
    items, one = data.items, np.array([item])
    sides: list[CodedColumn] = [side.take(one) for side in items.sides]
    found = [
        setup.outputs.items.find([side], items.task.take(one), items.run.take(one))
        for side in sides
    ]
    shown = [setup.present(int(position[0])) for position, _ in found]
    value = float(data.labels.merged[item])
    # Neither agent is always first.
    if len(shown) == 2 and stable_uniform(f"slot {items.task[item]}") < 0.5:
        shown, value = shown[::-1], 1 - value
    texts = merge_sides([side.masked_texts(question.rubric.needs) for side in shown])
    verdict = question.outcome.verdict_for(value)
    return Example(shown[0].cluster, texts, verdict, setup.mask(note), attachments_of(shown))


def _notes(data: Dataset, items: Ints) -> dict[int, str]:
    """The annotators' notes on each item, joined."""
    labels, columns = data.labels, list(_note_columns(data.labels.table))

    def notes_on(item: int) -> str:
        rows = labels.row[labels.votes_on(np.array([item]))[0]]
        notes = (note for column in columns for note in labels.table.texts(column, rows))
        return " ".join(dict.fromkeys(filter(None, notes)))

    return {item: notes_on(item) for item in items.tolist()}


def _note_columns(table: Table) -> Iterator[str]:
    """The columns of annotators' notes. Beside verdicts, a plain `reason` is the judge's."""
    named = {
        column: set(vocabulary.name_words(name)) for column, name in table.original_names.items()
    }
    named = named or {column: {column} for column in table.columns}
    has_verdicts = any(words & (vocabulary.JUDGES | {"verdict"}) for words in named.values())
    for column, words in named.items():
        is_a_remark = (
            words & (vocabulary.REMARKS | vocabulary.EXPLANATIONS) and not words & vocabulary.JUDGES
        )
        may_be_the_judges = has_verdicts and not words & (vocabulary.PEOPLE | vocabulary.NOTES)
        if is_a_remark and not may_be_the_judges:
            yield column
