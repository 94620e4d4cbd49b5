"""Logs that were saved as a table or given as a DataFrame, turned back into their records.

A user's own table may share a few column names with a tool. So a table is a log only if it has
all of a layout's columns, with the values that the tool writes, and no column that the user added
for judgecal.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from judgecal.io.column_names import normalise_name
from judgecal.io.in_memory import as_record
from judgecal.io.json_files import Record
from judgecal.io.table import Table, as_text

SAMPLED_ROWS = 100
USER_COLUMNS = r"task|agent(_[ab])?|verdict|label|human.*"
USER_GRADE_COLUMNS = r"verdict|label|human.*"
UUID_REPR = re.compile(r"UUID\(('[-0-9a-f]{36}')\)")


@dataclass(frozen=True)
class LogLayout:
    """How one kind of record looks as a table. Column names are separated by spaces.

    Attributes:
        columns: The columns that it always has.
        values: For some of them, a pattern that the start of each filled cell matches.
        encoded: The columns that hold numbers, lists or objects, which CSV turns into text.
        user_columns: A pattern for the columns that make the table the user's own.
    """

    columns: str
    values: Mapping[str, str] = field(default_factory=dict)
    encoded: str = ""
    user_columns: str = USER_COLUMNS

    def matches(self, table: Table) -> bool:
        """Whether the table has this layout, judging by its header and first rows."""
        if not all(column in table for column in self.columns.split()):
            return False
        names = [normalise_name(str(column)) for column in table.columns]
        if len(set(names)) < len(names) or any(re.fullmatch(self.user_columns, n) for n in names):
            return False
        return all(
            re.match(pattern, text)
            for column, pattern in self.values.items()
            for text in map(as_text, table.frame[column].head(SAMPLED_ROWS))
            if text
        )

    def records(self, table: Table) -> Iterator[tuple[int, Record]]:
        """The numbered rows. An empty cell is a field that the record did not have."""
        required, encoded = self.columns.split(), self.encoded.split()
        for place, *cells in table.frame.itertuples(name=None):
            record = {
                column: _parse_literal(cell) if column in encoded else _as_json_value(cell)
                for column, cell in zip(table.columns, cells, strict=True)
            }
            filled = {key: value for key, value in record.items() if value not in (None, "")}
            if filled:
                yield place, {column: record[column] for column in required} | filled


VOTE = "question_id model_a model_b winner judge turn"
VOTE_ENCODED = "turn tstamp conversation_a conversation_b"
WINNER = r"model_[ab]$|tie|error$"
LANGFUSE_SOURCE = r'"?(EVAL|ANNOTATION|API)"?$'
PHOENIX_KIND = {"annotator_kind": r"(LLM|CODE|HUMAN)$"}
MLFLOW_ENCODED = "source feedback expectation issue metadata"
LANGSMITH_ENCODED = "feedback_source correction extra"
PLATFORM_LAYOUTS = [
    # MLflow
    LogLayout("trace_id assessments", {}, "assessments tags trace_metadata", USER_GRADE_COLUMNS),
    LogLayout("info data", {"info": r"\{"}, "info data"),
    LogLayout("assessment_name source", {}, MLFLOW_ENCODED, USER_GRADE_COLUMNS),
    LogLayout("assessment_id name source", {}, MLFLOW_ENCODED, USER_GRADE_COLUMNS),
    LogLayout("assessment_name source.source_type", {}, MLFLOW_ENCODED, USER_GRADE_COLUMNS),
    # LangSmith
    LogLayout("run_id key feedback_source", {}, LANGSMITH_ENCODED, USER_GRADE_COLUMNS),
    LogLayout("run_id key feedback_source.type", {}, LANGSMITH_ENCODED, USER_GRADE_COLUMNS),
    # Phoenix, whose own word for a grade is `label`
    LogLayout("annotator_kind", PHOENIX_KIND, "result metadata", r"verdict|human.*"),
    # Langfuse
    LogLayout("id name source dataType", {"source": LANGFUSE_SOURCE}, "subject"),
    LogLayout("id name source data_type", {"source": LANGFUSE_SOURCE}),
]
LAYOUTS = [
    # FastChat
    LogLayout(
        "question_id model judge user_prompt judgment score tstamp",
        {"judge": r"\["},
        "judge score turn tstamp",
    ),
    LogLayout("question_id model_1 model_2 g1_winner g2_winner", encoded="judge turn tstamp"),
    LogLayout(f"{VOTE} conversation_a conversation_b", {"winner": WINNER}, VOTE_ENCODED),
    LogLayout(
        VOTE,
        {"winner": WINNER, "judge": r"(expert|author|arena_user)_\d+$|gpt4_pair$"},
        VOTE_ENCODED,
    ),
    # AlpacaEval
    LogLayout(
        "instruction output_1 output_2 generator_2 annotator preference", encoded="preference"
    ),
    # Arena-Hard
    LogLayout("games model judge", {"games": r"\["}, "games"),
    # promptfoo
    LogLayout(
        "provider promptIdx testIdx gradingResult",
        {"provider": r"\{"},
        "provider promptIdx testIdx gradingResult vars testCase prompt response failureReason "
        "cost latencyMs",
    ),
    # Label Studio
    LogLayout("data annotations", {"data": r"\{", "annotations": r"\["}, "data annotations"),
    *PLATFORM_LAYOUTS,
]


def _as_json_value(cell: Any) -> Any:
    """A cell as JSON would give it. Parquet fills in with nulls the keys that an object lacks."""
    if isinstance(cell, np.ndarray | list):
        return [_as_json_value(part) for part in cell]
    if isinstance(cell, dict):
        return {key: _as_json_value(part) for key, part in cell.items() if part is not None}
    if isinstance(cell, str):
        return cell
    if record := as_record(cell):  # One of a client's own objects.
        return _as_json_value(record)
    if not as_text(cell):
        return None
    value = cell.item() if isinstance(cell, np.generic) else cell
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _parse_literal(cell: Any) -> Any:
    """A number, list or object from its text, as JSON or as Python and numpy print it."""
    if not isinstance(cell, str):
        return _as_json_value(cell)
    if not cell.strip():
        return None
    text = cell if "," in cell else cell.replace("' '", "', '")  # numpy prints no commas.
    text = text.replace("}\n {", "}, {").replace("'} {'", "'}, {'")
    text = UUID_REPR.sub(r"\1", text)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError):
            return _as_json_value(parse(text))
    return cell
