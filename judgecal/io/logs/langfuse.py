"""Langfuse's scores: from the interface, a blob export, the API or a trace."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from operator import itemgetter
from typing import Any

from judgecal.io.json_files import Record
from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.io.sources import Source
from judgecal.io.table import as_text
from judgecal.messages import InputError, Message


def recognises(record: Any) -> bool:
    """Whether this is one of Langfuse's scores."""
    return has_keys(record, "id", "name", "source") and (
        has_keys(record, "dataType") or has_keys(record, "data_type")
    )


def read(name: Message, records: Records) -> Log:
    """A row for each score. The task and agent come from its metadata, or else from its trace."""
    log, seen = Log("Langfuse", name, finalise=_finalise), set()
    for place, record in records:
        score = {_snake_case(key): _unquoted(value) for key, value in record.items()}
        trace, observation = _target(score)
        kind = score["data_type"]
        why = "repeated" if score["id"] in seen else _skip_reason(trace, kind)
        seen.add(score["id"])
        if why:
            log.skipped[why] += 1
            continue
        metadata = score.get("metadata") or {}
        metadata = json.loads(metadata) if isinstance(metadata, str) else metadata
        # A category with no config has the value 0, whatever it says.
        value = as_text(score.get("string_value")) if kind == "CATEGORICAL" else ""
        agent = dig(metadata, "agent") or dig(metadata, "model") or as_text(score.get("trace_name"))
        row = {
            "_score": score["name"],
            "_source": score["source"],
            "_value": value or as_text(score.get("value")),
            "_trace": trace,
            "_observation": observation,
            "_task": as_text(dig(metadata, "task")),
            "_agent": agent,
            "_who": as_text(score.get("author_user_name")) or as_text(score.get("author_user_id")),
            "explanation": as_text(score.get("comment")),
        }
        log.add(place, row)
    return log


def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()


def _unquoted(value: Any) -> Any:
    """Some releases write a CSV's texts as JSON strings, which CSV then quotes again."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _skip_reason(trace: str, kind: str) -> str:
    if not trace:
        return "with no trace (ask the API for fields=subject)"
    return "holding text" if kind in ("TEXT", "CORRECTION") else ""


def _target(score: Record) -> tuple[str, str]:
    if subject := score.get("subject"):
        observation = subject["id"] if subject["kind"] == "observation" else ""
        return subject.get("traceId") or subject["id"], observation
    places = (as_text(score.get(key)) for key in ("trace_id", "session_id", "dataset_run_id"))
    return next(filter(None, places), ""), as_text(score.get("observation_id"))


def _finalise(log: Log, source: Source) -> None:
    def names(*sources: str) -> set[str]:
        return {row["_score"] for row in log.rows if row["_source"] in sources}

    if names("API") and "verdict" not in source.columns:
        raise InputError(
            f"{log.name} has scores from the API ({', '.join(sorted(names('API')))}), which a "
            "judge or a person may have given. Name them with "
            "`source(columns={'verdict': 'NAME'})` and `source(columns={'label': 'NAME'})`."
        )
    verdicts = log.choose_scores("verdict", names("EVAL", "API"), source)
    labels = log.choose_scores(
        "label",
        names("ANNOTATION", "API") if "label" in source.columns else names("ANNOTATION"),
        source,
    )

    def role(row: Record) -> str:
        if row["_source"] != "ANNOTATION" and row["_score"] in verdicts:
            return "verdict"
        return "label" if row["_source"] != "EVAL" and row["_score"] in labels else ""

    log.filter_rows(lambda row: bool(role(row)), "of other scores")
    for row in log.rows:
        row["_role"] = role(row)
    _assign_ids(log.rows)
    _name_graders(log.rows)
    log.remarks.append(
        "Check that high means good, and that people scored a random sample of traces."
    )


def _assign_ids(rows: list[Record]) -> None:
    """A score on a trace and one on its only scored observation are about the same output."""
    observations: dict[str, set[str]] = defaultdict(set)
    tasks, agents = {}, {}
    for row in sorted(rows, key=lambda row: row["_role"] == "verdict"):  # A judge's word stands.
        trace = row["_trace"]
        if row["_observation"]:
            observations[trace].add(row["_observation"])
        if row["_task"]:
            tasks[trace] = row["_task"]
        if row["_agent"]:
            agents[trace] = row["_agent"]
    for row in rows:
        trace, observation = row["_trace"], row["_observation"]
        task = tasks.get(trace, trace)
        part = f"/{observation}" if len(observations[trace]) > 1 and observation else ""
        row |= {
            "_part": part,
            "task": f"{task}{part}",
            "agent": agents.get(trace, "agent"),
            row["_role"]: row["_value"],
            "cluster": task,
            "run": trace if trace in tasks else 1,
        }


def _name_graders(rows: list[Record]) -> None:
    """Who gave each score. One that is given again is numbered."""
    grading = itemgetter("_trace", "_part", "_score", "_role", "_who")
    repeats: Counter[object] = Counter()
    for row in rows:
        repeats[grading(row)] += 1
        n = repeats[grading(row)]
        if row["_role"] == "verdict":
            unscored = "" if row["_value"] else "with no value"
            row |= {"judge": row["_score"], "repeat": n, "unscored": unscored}
        else:
            who = row["_who"] or "annotator"
            row |= {"annotator": f"{who} #{n}" if n > 1 else who, "explanation": ""}
