"""The outputs or pairs that a run grades, and the verdict table's row for each reply.

A row has the judge's `fingerprint` and the output's `text_hash`. `judge_cost` and `judge_latency`
are its call's dollars and seconds, and rows that share a call each show all of it. An unscored row
keeps the reply in `raw_reply`. A reply's other JSON fields become columns, up to
`calls.MAX_FIELDS`. One whose name has another meaning in a table gets a prefix, as in
`reply_label`.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from judgecal.checks import select_name
from judgecal.data.items import PAIR_COLUMNS, combined_key
from judgecal.io import column_names as vocabulary
from judgecal.io.input_index import with_input_index
from judgecal.io.table import Table, as_text, is_arrow_text
from judgecal.io.texts import as_json
from judgecal.io.verdict_columns import (
    COMPUTED_COLUMNS,
    EXPECTED_SCORE,
    REPLY_PREFIX,
    USED_AS_EXAMPLE,
    VERDICT_PROBABILITY,
    VERDICT_SUBJECT,
    is_annotation_column,
)
from judgecal.messages import InputError, Message, Notice, count
from judgecal.runner.calls import Call, StoredReplies, probability_of
from judgecal.runner.copied_columns import CopiedColumns, choose_columns
from judgecal.runner.event_loops import raise_if_cancelled
from judgecal.runner.setup import RunSetup
from judgecal.stats.arrays import Ints, unique_positions

RESERVED_COLUMNS = {
    "split",
    "label_source",
    "label_scale",
    "override",
    "error",
    "cost",
    "latency",
    "period",
}


def _field_columns(fields: Iterable[str], copied: Container[str]) -> dict[str, str]:
    """Each field's column. A name that has another meaning in a table gets a prefix."""
    columns: dict[str, str] = {}
    for key in fields:
        name = vocabulary.normalise_name(as_text(key))
        has_a_role = name in vocabulary.KNOWN_NAMES - {"reason", "reasoning", "rationale"}
        is_reserved = name in COMPUTED_COLUMNS or name in RESERVED_COLUMNS or name in copied
        if has_a_role or is_reserved or is_annotation_column(name) or not name:
            name = REPLY_PREFIX + name
        while name in columns.values():
            name += "_"
        columns[key] = name
    return columns


WINNER = {"ab": {"first": "a", "second": "b"}, "ba": {"first": "b", "second": "a"}}
Row = dict[str, Any]
CaseRow = tuple[tuple[int, ...], Row]


class PlannedCall(NamedTuple):
    """A call, and its position in the table. `case` holds its one or two outputs."""

    case: tuple[int, ...]
    order: str
    repeat: int
    call: Call


@dataclass(frozen=True, eq=False)
class Cases:
    """Single outputs, or pairs of outputs on the same task and run.

    Attributes:
        period: Part of each call's key, so that a new period asks the judge again.
        repeats_by_judge: For the judges that are not asked `repeats` times.
        only: For a judge that grades only some cases, the values of their `ids`.
    """

    setup: RunSetup
    baseline: str | None
    repeats: int
    period: str = ""
    repeats_by_judge: Mapping[str, int] = field(default_factory=dict)
    only: Mapping[str, set[tuple[str, ...]]] = field(default_factory=dict)

    @cached_property
    def groups(self) -> list[tuple[Ints, ...]]:
        """The items to grade: one array, or two aligned arrays for each pair of agents."""
        items = self.setup.outputs.items
        if not self.setup.paired:
            return [(np.arange(len(items)),)]
        if self.setup.outputs.in_pairs:
            return [self._pairs_in_rows()]
        agents = range(len(items.agent.names))
        pairs = list(combinations(agents, 2))
        if self.baseline is not None:
            base = select_name(items.agent.names, self.baseline, "agent")
            pairs = [(base, agent) for agent in agents if agent != base]
        key = combined_key(items.task, items.run)
        groups: list[tuple[Ints, ...]] = []
        for pair in pairs:
            first, second = map(items.for_agent, pair)
            _, i, j = np.intersect1d(key[first], key[second], return_indices=True)
            groups.append((first[i], second[j]))
        return groups

    def _pairs_in_rows(self) -> tuple[Ints, ...]:
        """Each pair that the file lists, once, and with its sides in the file's order."""
        items = self.setup.outputs.items
        pairs = items.item_of_row.reshape(2, -1)
        if self.baseline is not None:
            base = select_name(items.agent.names, self.baseline, "agent")
            pairs = pairs[:, (items.agent.codes[pairs] == base).any(axis=0)]
        _, first_rows = np.unique(np.sort(pairs, axis=0), axis=1, return_index=True)
        return tuple(pairs[:, np.sort(first_rows)])

    def check(self) -> list[Notice]:
        """Check that there is something to grade, and warn of what is left out."""
        notices = list(self._copied.notices)
        items = self.setup.outputs.items
        used = np.zeros(len(items), bool)
        for group in self.groups:
            used[np.concatenate(group)] = True
        if not used.any():
            raise InputError(
                "No two agents in {table} have an output for the same task and run, so there "
                "is no pair to grade. Check the ids, or leave out `pairwise`.",
                table=items.table.name,
            )
        if not used.all():
            message = Message(
                "{outputs} had no partner on the same task and run (first: {first}).",
                outputs=count(int((~used).sum()), "output"),
                first=items.describe(int(used.argmin())),
            )
            notices.append(Notice("unpaired", message))
        return notices

    def planned_calls(self) -> Iterator[PlannedCall]:
        """Every call with its case, in the order of the table."""
        setup = self.setup
        period = f" in {self.period}" if self.period else ""
        for case in (case for group in self.groups for case in zip(*group, strict=True)):
            raise_if_cancelled()  # Every long pass over the cases comes through here.
            shown = [setup.present(item) for item in case]
            orders = {"ab": shown, "ba": shown[::-1]} if setup.paired else {"": shown}
            graders = [each for each in setup.graders if self._grades(each.judge.name, case)]
            prompts = {
                (order, grader): grader.prompt(orders[order])
                for order in orders
                for grader in graders
            }
            for (order, grader), prompt in prompts.items():
                # Two equal outputs give one prompt for both orders, and still need two calls.
                tie_breaker = order if order and prompt == prompts[order[::-1], grader] else ""
                repeats = self.repeats_by_judge.get(grader.judge.name, self.repeats)
                for repeat in range(1, repeats + 1):
                    call = Call(grader, prompt, variant=f"{tie_breaker}{repeat}{period}")
                    yield PlannedCall(case, order, repeat, call)

    def _grades(self, judge: str, case: tuple[int, ...]) -> bool:
        return judge not in self.only or tuple(self.ids(case).values()) in self.only[judge]

    def calls(self) -> Iterator[Call]:
        """Every call, including those that the store answers."""
        return (planned.call for planned in self.planned_calls())

    def rows(self, answers: StoredReplies) -> Iterator[Row]:
        """The verdict table, with a row for every call whatever became of it."""
        return (row for _, row in self.rows_with_cases(answers))

    def rows_with_cases(self, answers: StoredReplies) -> Iterator[CaseRow]:
        """Each row of the verdict table, after the case that it is about."""
        last: tuple[int, ...] = ()
        fields = _field_columns(answers.fields, self._copied.cells)
        has_probabilities = any(each.judge.asks_probabilities for each in self.setup.graders)
        has_scores = any(question.outcome.scale for question in self.setup.questions)
        outcome_columns = {name: "" for each in self.setup.graders for name in each.table_columns}
        for planned in self.planned_calls():
            case, order, call = planned.case, planned.order, planned.call
            if case != last:
                last = case
                ids, details = self._case_cells(case)
            reply, grader = answers.reply(call), call.grader
            grade = answers.grade(call, reply)
            row = ids | self._call_cells(planned)
            row |= {
                "verdict": WINNER.get(order, {}).get(grade.verdict, grade.verdict),
                "explanation": grade.explanation,
                "unscored": grade.unscored,
                "raw_reply": reply.text if grade.unscored else "",
                "judge_family": grader.family,
                "fingerprint": grader.fingerprint,
                "judge_cost": reply.cost and float(f"{reply.cost:.6g}"),
                "judge_latency": reply.seconds and round(reply.seconds, 4),
            }
            if has_probabilities:
                row[VERDICT_PROBABILITY], expected_score = probability_of(call, reply, grade)
                if has_scores:
                    row[EXPECTED_SCORE] = expected_score
            row |= {column: as_json(grade.fields.get(name)) for name, column in fields.items()}
            row |= outcome_columns | grader.table_columns
            if self.setup.of_parts:  # The sign of its points says whether to meet it is good.
                row.pop(VERDICT_SUBJECT, None)
            if VERDICT_SUBJECT in row and (grade.shows_direction or not grade.verdict):
                row[VERDICT_SUBJECT] = ""
            yield case, row | {name: value for name, value in details.items() if name not in row}

    def to_frame(self, rows: list[CaseRow]) -> pd.DataFrame:
        """The verdict table in the order of the outputs table, and with its index.

        A row of that table with several verdicts has its label on each, so that pandas refuses to
        align them. A pair of outputs from two rows has the label of the first agent's.
        """
        outputs = self.setup.outputs
        items, cases = outputs.items, np.array([case for case, _ in rows])
        if outputs.in_pairs:
            given, graded = items.item_of_row.reshape(2, -1).T, cases
        else:
            given, graded = items.item_of_row[:, None], cases[:, :1]
        inputs = pd.DataFrame(np.sort(given)).reset_index(names="input")
        verdicts = pd.DataFrame(np.sort(graded)).reset_index(names="verdict")
        matched = inputs.merge(verdicts).sort_values(["input", "verdict"])
        if outputs.in_pairs:  # A pair that is listed again may have its sides the other way round.
            matched = matched.drop_duplicates("verdict")
        frame = pd.DataFrame([row for _, row in rows]).take(matched["verdict"].to_numpy())
        table = items.table
        if table.row_unit == "index":
            for name in frame.columns.intersection(["task", "agent", *self._copied.cells]):
                frame[name] = _with_original_type(frame[name], table, name)
            for name in frame.columns.intersection([*PAIR_COLUMNS]):
                frame[name] = _with_original_type(frame[name], table, "agent")
        labels = table.frame.index.take(matched["input"].to_numpy())
        return with_input_index(frame, table, labels)

    def _call_cells(self, planned: PlannedCall) -> Row:
        """The cells that tell a case's calls apart."""
        grader = planned.call.grader
        row: Row = {}
        if len(self.setup.questions) > 1:
            row["criterion"] = grader.question.name
        row["judge"] = grader.judge.name
        if self.period:
            row["period"] = self.period
        if planned.order:
            row["order"] = planned.order
        if self.repeats > 1:
            row["repeat"] = planned.repeat
        is_example = grader.question.is_example([self.setup.present(item) for item in planned.case])
        if is_example is not None:
            row[USED_AS_EXAMPLE] = "yes" if is_example else ""
        return row

    @cached_property
    def _copied(self) -> CopiedColumns:
        return choose_columns(self.setup, has_period=bool(self.period))

    def ids(self, case: tuple[int, ...]) -> Row:
        """A case's task, its agent or agents, and any run."""
        items = self.setup.outputs.items
        agents = ["agent_a", "agent_b"] if len(case) == 2 else ["agent"]
        ids = {"task": items.task[case[0]]}
        ids |= {name: items.agent[item] for name, item in zip(agents, case, strict=True)}
        return ids | {"run": items.run[case[0]]} if "run" in items.table else ids

    def _case_cells(self, case: tuple[int, ...]) -> tuple[Row, Row]:
        """A case's id cells, which start its rows, and its other cells, which end them."""
        setup, items = self.setup, self.setup.outputs.items
        texts = [setup.outputs.text("output", item) for item in case]
        sides = ["_a", "_b"] if len(case) == 2 else [""]
        ids = self.ids(case)
        details: dict[str, Any] = {"text_hash": setup.outputs.text_hash(*case)}
        for side, item, text in zip(sides, case, texts, strict=True):
            details |= {
                f"family{side}": setup.families[items.agent[item]],
                f"length{side}": len(text),
            }
        for name, column in self._copied.cells.items():
            values = {column[item] for item in case}
            details.setdefault(name, values.pop() if len(values) == 1 else "")
        if setup.of_parts:
            ids |= {name: details.pop(name) for name in ("part", "points")}
        return ids, details


def _with_original_type(texts: "pd.Series[str]", table: Table, column: str) -> Any:
    """The cells of a DataFrame's column that were read as these texts, if all of them were."""
    if column not in table or is_arrow_text(table.frame[column].dtype):
        return texts
    coded = table.coded(column)
    codes = pd.Index(coded.names).get_indexer(pd.Index(texts))
    row, _ = unique_positions(coded.codes)
    return texts if (codes < 0).any() else table.frame[column].array.take(row[codes])
