"""Tracing platforms: MLflow, LangSmith, Phoenix and Langfuse.

Each keeps one record for each grade, with a field that says who gave it. A `Platform` says where a
tool keeps each field of a `GradeRecord`, and what its sources mean. `grades` makes the table.

A source that a client writes by default says nothing of who graded, and so is `unknown`.
"""

import base64
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from judgecal.io.json_files import Record
from judgecal.io.logs import grades
from judgecal.io.logs.grades import EDITED, FAILED_TRACE, Grader, GradeRecord
from judgecal.io.logs.log import Log, Records, dig, short_hash
from judgecal.io.sources import Source
from judgecal.io.table import as_text
from judgecal.messages import AmbiguousError, InputError, Message, quoted

MISSING = object()
COMMON_FIELDS = {
    "task": "task metadata.task",
    "agent": "agent metadata.agent",
}
"""What users may add to any platform's records, to compare agents on the same tasks."""
TEXT_FIELDS = {
    "prompt": "prompt attributes.input.value",
    "output": "output attributes.output.value",
}
"""Where the texts are, if the user joined them on, as from Phoenix's spans."""
TIME_FIELDS = ("started", "created")
UNUSED_KEY = re.compile(
    r"$|_|Unnamed: |(index|prompt|output|agent|task|error|direction)$"
    r"|mlflow\.(?!(sourceRun|modelId)$)|attributes\.(input|output)\.value$"
)
"""Keys that are private to a tool, number a DataFrame's rows, or are read as fields."""


class Platform:
    """An importer for one tool. Paths are dotted, and the first of several that is filled counts.

    Attributes:
        tool: The tool's name.
        signatures: For each shape of its records, the paths that every record has.
        fields: The paths of each field of a `GradeRecord`.
        source: The paths of the field that says who graded.
        graders: What each source means. Any other is `unknown`.
        metadata: The paths of the objects in which users keep tags of their own.
        internal: Its other fields that say nothing of the output. The rest become columns.
        page_key: Where a page of its REST API has the records.
        default_limit: How many records or outputs its client returns unless asked for more.
    """

    tool: str
    signatures: tuple[str, ...]
    fields: ClassVar[Mapping[str, str]]
    source: str
    graders: ClassVar[Mapping[str, Grader]]
    metadata = "metadata"
    internal = ""
    page_key = "data"
    default_limit: int | None = None

    def recognises(self, record: Any) -> bool:
        """Whether the tool wrote this record."""
        return any(
            all(_lookup(record, path) is not MISSING for path in signature.split())
            for signature in self.signatures
        )

    def read(self, name: Message, records: Records) -> Log:
        """A row for each grade. They become verdicts and labels once all files are read."""
        log = Log(self.tool, name, finalise=self._finalise)
        for place, record in records:
            for grade in self.grades(record):
                log.add(place, {"_grade": grade}, prompt=grade.prompt, output=grade.output)
        return log

    def read_page(self, name: Message, page: Record) -> Log:
        """One page of the API's answer, with what it says of the other pages."""
        log = self.read(name, enumerate(page[self.page_key], 1))
        log.pages.append(page)
        return log

    def grades(self, record: Record) -> Iterator[GradeRecord]:
        """The grades in one record."""
        yield self._grade(record)

    def missing_pages(self, pages: list[Record]) -> Iterator[str]:
        """Each sign that these are not all the pages of an answer."""
        return iter(())

    def _grade(self, record: Record) -> GradeRecord:
        fields = {**COMMON_FIELDS, **self.fields}
        values: Record = {field: _text(record, paths) for field, paths in fields.items()}
        values |= {field: _value(record, paths) for field, paths in TEXT_FIELDS.items()}
        values["name"] = unicodedata.normalize("NFC", values["name"])
        grader = self.graders.get(_text(record, self.source), "unknown")
        return GradeRecord(grader=grader, columns=self._other_columns(record), **values)

    @cached_property
    def _own_fields(self) -> set[str]:
        """The fields that are read otherwise, or not at all. Times keep their own columns too."""
        paths = [paths for name, paths in self.fields.items() if name not in TIME_FIELDS]
        paths += [*COMMON_FIELDS.values(), self.source, self.metadata, self.internal]
        return {path.partition(".")[0] for path in " ".join(paths).split()}

    def _other_columns(self, record: Record) -> Record:
        """The plain values among a record's tags, its metadata and the fields that were added."""
        cells: Record = {}
        for path in self.metadata.split():
            if isinstance(nested := _lookup(record, path), dict):
                cells |= nested
        for key, value in record.items():
            head, _, rest = str(key).partition(".")
            if head not in self._own_fields:
                cells[str(key)] = value
            elif head in self.metadata.split():  # It was flattened into columns.
                cells[rest] = value
        return {
            key: text
            for key, value in cells.items()
            if not isinstance(value, dict | list)
            and not UNUSED_KEY.match(key)
            and (text := as_text(value))
        }

    def _finalise(self, log: Log, source: Source) -> None:
        if missing := next(self.missing_pages(log.pages), None):
            raise InputError(
                "{name} is only a part of {tool}'s answer, and no random sample: {missing}. Save "
                "every page in one folder, and give that. To use just these records, save the "
                "list under {key!r} alone.",
                name=log.name,
                tool=self.tool,
                missing=missing,
                key=self.page_key,
            )
        n_grades = sum(bool(row["_grade"].name) for row in log.rows)
        n_outputs = len({row["_grade"].trace for row in log.rows})
        if not log.pages and self.default_limit in (n_grades, n_outputs):
            log.remarks.append(
                f"{self.tool} stops at {self.default_limit:,} by default, so check that this is "
                "the whole export."
            )
        grades.finalise(log, source)


class MLflow(Platform):
    """Assessments, alone or within the traces of `search_traces`, `Trace.to_dict` or the REST API.

    `log_feedback` defaults to the source CODE with the id `default`. A judge's exception is stored
    as CODE too, under the judge's name. An override is a new assessment, and marks the old one as
    not `valid`. Checked on traces that MLflow 3.19 made.
    """

    tool = "MLflow"
    signatures = (
        "assessment_name source.source_type",
        "assessment_id name source.source_type",
        "trace_id assessments",
        "trace_id trace_location",
        "info.trace_id info.trace_location",
    )
    fields: ClassVar = {
        "id": "assessment_id",
        "name": "assessment_name name",
        "trace": "trace_id",
        "span": "span_id",
        "word": "feedback.value expectation.value",
        "error": "feedback.error.error_code feedback.error.error_message",
        "comment": "rationale",
        "author": "source.source_id",
        "model": "source.source_id",
        "version": "metadata.mlflow.assessment.scorerVersion "
        "metadata.mlflow.assessment.scorerDigest",
        "overrides": "overrides",
        "created": "create_time",
        "updated": "last_update_time last_update_time_ms",
    }
    source = "source.source_type"
    graders: ClassVar = {
        "LLM_JUDGE": "judge",
        "AI_JUDGE": "judge",
        "HUMAN": "person",
        "CODE": "code",
    }
    metadata = "metadata trace_metadata tags"
    internal = (
        "valid issue run_id trace state client_request_id request response request_preview "
        "response_preview trace_location assessments spans info data"
    )
    page_key = "traces"
    default_limit = 100

    def grades(self, record: Record) -> Iterator[GradeRecord]:
        """The assessments of a trace, and a record of the trace itself, which may lack some."""
        if _text(record, self.source):
            yield self._assessment(record)
            return
        info = record.get("info") or record
        shared = self._trace_fields(info) | self._texts(record)
        columns = self._other_columns(info) | self._other_columns(record)
        for assessment in info.get("assessments") or []:
            grade = self._assessment(assessment)
            grade.columns.pop("create_time", None)  # The trace has the time that matters.
            grade.columns |= columns
            yield replace(grade, **{key: value for key, value in shared.items() if value})
        error = FAILED_TRACE if _text(info, "state").endswith("ERROR") else ""
        yield GradeRecord(id=shared["trace"], grader="code", error=error, columns=columns, **shared)

    def _assessment(self, record: Record) -> GradeRecord:
        grade = self._grade(record)
        grade.is_superseded = _text(record, "valid").lower() == "false"
        if grade.author == "default":
            grade.author = grade.model = ""
            if grade.grader == "code" and not grade.version:  # Only a scorer has a version.
                grade.grader = "unknown"
        if _text(record, "expectation expectation.value expectation.serialized_value.value"):
            grade.grader = "expectation"
        elif _text(record, "issue issue.issue_name"):
            grade.skip_reason = "issues"
        return grade

    @staticmethod
    def _trace_fields(info: Record) -> Record:
        """A logged model, or else an evaluation's run, is an agent."""
        named = "agent tags.agent trace_metadata.agent"
        logged = "trace_metadata.mlflow.modelId trace_metadata.mlflow.sourceRun"
        return {
            "trace": info["trace_id"],
            "started": _text(info, "request_time"),
            "task": _text(info, "task tags.task trace_metadata.task"),
            "agent": _text(info, f"{named} {logged}"),
            "evaluation": _text(info, "trace_metadata.mlflow.sourceRun"),
        }

    @staticmethod
    def _texts(trace: Record) -> Record:
        """The request and the response. The previews in a trace's `info` may be cut short."""
        prompt, output = trace.get("request"), trace.get("response")
        for span in dig(trace, "data", "spans") or []:
            if not span.get("parent_span_id"):
                prompt, output = (
                    json.loads(dig(span, "attributes", key) or "null")
                    for key in ("mlflow.spanInputs", "mlflow.spanOutputs")
                )
        inputs = short_hash(str(prompt)) if prompt else ""
        return {"prompt": prompt, "output": output, "inputs": inputs}

    def _finalise(self, log: Log, source: Source) -> None:
        records: list[GradeRecord] = [row["_grade"] for row in log.rows]
        if "agent" not in source.columns:
            self._check_one_evaluation_of_each_model(log.name, records)
        self._mark_edited_verdicts(records)
        super()._finalise(log, source)

    @staticmethod
    def _check_one_evaluation_of_each_model(name: Message, records: list[GradeRecord]) -> None:
        """A model stays active until it is cleared, so its product may have changed meanwhile."""
        first: dict[tuple[str, str], str] = {}
        for grade in records:
            is_a_models = grade.agent == grade.columns.get("mlflow.modelId")
            if not (is_a_models and grade.evaluation and grade.inputs):
                continue
            if first.setdefault((grade.agent, grade.inputs), grade.evaluation) != grade.evaluation:
                doubt = Message(
                    "There are several evaluations of {model} on the same inputs in {name}. The "
                    "first choice makes each run an agent, and the second pools them as repeats.",
                    name=name,
                    model=quoted(grade.agent),
                )
                columns = ("mlflow.sourceRun", "mlflow.modelId")
                raise AmbiguousError(doubt, [{"columns": {"agent": [each]}} for each in columns])

    @staticmethod
    def _mark_edited_verdicts(records: list[GradeRecord]) -> None:
        """`update_assessment` keeps the source and loses the value, so who graded is unknown.

        If no verdict has the same two times, they do not show which were edited.
        """
        verdicts = [
            grade
            for grade in records
            if grade.grader in ("judge", "code") and grade.created and grade.updated
        ]
        if any(grade.updated == grade.created for grade in verdicts):
            for grade in verdicts:
                if grade.updated != grade.created and not grade.is_superseded:
                    grade.error = EDITED

    def missing_pages(self, pages: list[Record]) -> Iterator[str]:
        """A page's token is the number of traces up to its end, except on Databricks."""
        yield from _missing_last_page(pages, "next_page_token")
        continued = [page for page in pages if page.get("next_page_token")]
        n_traces = sum(len(page["traces"]) for page in continued)
        for page in continued:
            offset = 0
            with suppress(ValueError):
                offset = dig(json.loads(base64.b64decode(page["next_page_token"])), "offset") or 0
            if offset > n_traces:
                yield f"a page of the first {offset:,} traces is missing"


class LangSmith(Platform):
    """Feedback, from `list_feedback` or the REST API. A project or an experiment is an agent.

    `evaluate` writes the source `model`, even for code, and an online evaluator `auto_eval`. People
    in the app write `app`. `create_feedback` defaults to `api`. Pages do not show a gap.
    Checked against the source of its client, 0.18.5.
    """

    tool = "LangSmith"
    signatures = ("run_id key feedback_source", "run_id key feedback_source.type")
    fields: ClassVar = {
        "id": "id",
        "name": "key",
        "trace": "run_id feedback_thread_id",
        "cluster": "trace_id",
        "agent": "agent extra.agent session_id",
        "task": "task extra.task",
        "number": "score",
        "word": "value",
        "error": "extra.error",
        "comment": "comment",
        "author": "feedback_source.user_name feedback_source.user_id",
        "started": "start_time",
        "created": "created_at",
        "updated": "modified_at",
    }
    metadata = "extra extra.metadata"
    internal = "correction comparative_experiment_id feedback_group_id"
    source = "feedback_source.type"
    graders: ClassVar = {
        "model": "judge",
        "auto_eval": "judge",
        "evaluator": "judge",
        "app": "person",
    }
    default_limit = 100

    def grades(self, record: Record) -> Iterator[GradeRecord]:
        """The feedback, and any correction of its score, which is kept in the same record."""
        grade = self._grade(record)
        if grade.error.lower() == "false":
            grade.error = ""
        if not grade.trace:
            grade.skip_reason = "of no run"  # Such as a summary of an experiment.
        elif _text(record, "comparative_experiment_id"):
            grade.skip_reason = "of pairwise experiments"
        if corrected := _text(record, "correction.score"):
            # An evaluator can also write a correction, but does so when it creates the feedback.
            grader: Grader = "unknown" if grade.updated == grade.created else "person"
            correction = replace(grade, id=f"{grade.id} corrected", overrides=grade.id)
            yield replace(correction, grader=grader, number=corrected, word="", error="", author="")
            grade.is_superseded = True
        yield grade


class Phoenix(Platform):
    """Annotations of spans, traces or sessions, from the client or the REST API.

    The client's `annotator_kind` defaults to HUMAN, so only the app's HUMAN is surely a person. Its
    evaluators' `direction` defaults to `maximize`, so only `minimize` says anything.
    Checked against the source of its client, 3.5.0, and of its server, 20.26.
    """

    tool = "Phoenix"
    signatures = (
        "annotator_kind annotation_name",
        *(f"annotator_kind name {key}" for key in ("span_id", "trace_id", "session_id")),
    )
    fields: ClassVar = {
        "id": "id",
        "name": "annotation_name name",
        "trace": "span_id context.span_id trace_id session_id",
        "span": "document_position",
        "number": "result.score score",
        "word": "result.label label",
        "comment": "result.explanation explanation",
        "author": "identifier user_id",
        "model": "identifier",
        "direction": "metadata.direction",
        "started": "start_time",
        "created": "created_at",
        "updated": "updated_at",
    }
    internal = "source"
    source = "annotator_kind"
    graders: ClassVar = {"LLM": "judge", "HUMAN": "person", "CODE": "code"}
    default_limit = 1000

    def grades(self, record: Record) -> Iterator[GradeRecord]:
        """The annotation."""
        grade = self._grade(record)
        if not _text(record, self.source):  # A span that was joined on, and has no annotation.
            grade.name = ""
        elif not grade.trace:
            raise InputError(
                "Phoenix's annotation {name!r} has no span_id. That is its DataFrame's index, so "
                "call reset_index() before saving it.",
                name=grade.name,
            )
        if grade.grader == "person" and _text(record, "source") == "API":
            grade.grader = "person by default"
        if grade.word == "NOT_PARSABLE":
            grade.error = grade.word
        yield grade

    def missing_pages(self, pages: list[Record]) -> Iterator[str]:
        """A page's cursor is the id of the next page's first annotation."""
        ids = {annotation.get("id") for page in pages for annotation in page["data"]}
        for page in pages:
            if page.get("next_cursor") and page["next_cursor"] not in ids:
                yield f"the page at the cursor {page['next_cursor']} is missing"


class Langfuse(Platform):
    """Scores, from the interface, a blob export, the API or a trace's download.

    The source API may be a judge or a person. Checked against its source, after 4.16.
    """

    tool = "Langfuse"
    signatures = ("id name source dataType", "id name source data_type")
    fields: ClassVar = {
        "id": "id",
        "name": "name",
        "trace": "subject.traceId subject.id trace_id session_id dataset_run_id",
        "span": "observation_id",
        "agent": "metadata.agent metadata.model trace_name",
        "word": "value",
        "comment": "comment",
        "author": "author_user_name author_user_id",
        "updated": "updated_at timestamp",
    }
    internal = "data_type string_value long_string_value config_id queue_id execution_trace_id"
    source = "source"
    graders: ClassVar = {"EVAL": "judge", "ANNOTATION": "person"}

    def grades(self, record: Record) -> Iterator[GradeRecord]:
        """The score."""
        score = {_snake_case(key): _unquoted(value) for key, value in record.items()}
        if isinstance(score.get("metadata"), str):
            score["metadata"] = json.loads(score["metadata"] or "{}")
        grade = self._grade(score)
        if dig(score, "subject", "kind") == "observation":
            grade.span = score["subject"]["id"]
        if score["data_type"] == "CATEGORICAL":  # With no config, its number is always 0.
            grade.word = _text(score, "string_value value")
        if not grade.trace:
            grade.skip_reason = "with no trace (ask the API for fields=subject)"
        elif score["data_type"] in ("TEXT", "CORRECTION"):
            grade.skip_reason = "holding text"
        yield grade

    def missing_pages(self, pages: list[Record]) -> Iterator[str]:
        """Version 3 of the API has cursors, and earlier ones number their pages.

        A cursor names the last score of its own page, and so does not show a gap between two.
        """
        totals = [_text(page, "meta.totalPages meta.total_pages") for page in pages]
        by_total = list(zip(totals, pages, strict=True))
        yield from _missing_last_page([p for total, p in by_total if not total], "meta.cursor")
        present = {(total, dig(page, "meta", "page")) for total, page in by_total}
        for total in sorted(filter(None, set(totals))):
            for number in range(1, int(total) + 1):
                if (total, number) not in present:
                    yield f"page {number:,} of {int(total):,} is missing"


PLATFORMS = (MLflow(), LangSmith(), Phoenix(), Langfuse())


def _lookup(record: Any, path: str) -> Any:
    """The value at a dotted path, in a record that is nested or was flattened into columns."""
    if not isinstance(record, dict):
        return MISSING
    if path in record:
        return record[path]
    key, _, rest = path.partition(".")
    return _lookup(record[key], rest) if key in record else MISSING


def _value(record: Record, paths: str) -> Any:
    """The value at the first of these paths that is filled, or `None`."""
    for path in paths.split():
        value = _lookup(record, path)
        if value is not MISSING and value is not None and as_text(value):
            return value
    return None


def _text(record: Record, paths: str) -> str:
    """The text at the first of these paths that is filled, or the empty text."""
    for path in paths.split():
        value = _lookup(record, path)
        if value is not MISSING and value is not None and (text := as_text(value)):
            return text
    return ""


def _missing_last_page(pages: list[Record], cursor: str) -> Iterator[str]:
    if pages and all(_text(page, cursor) for page in pages):
        yield "its cursor leads to a further page"


def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()


def _unquoted(value: Any) -> Any:
    """Some releases of Langfuse write a CSV's texts as JSON strings, which CSV quotes again."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value
