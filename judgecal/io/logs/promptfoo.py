"""promptfoo's results, as JSON or JSON Lines. Each result and assertion becomes a row.

An agent is a provider with a prompt. The task is an id in the test's metadata or variables, or else
a hash of the variables. The log's `config` is never read: it can hold API keys.

promptfoo stores many of a grader's failures as fails. They are recognised by its error mark, by
their wording, or by using no tokens where the grader's other calls used some. Two leave no trace:
an `llm-rubric` reply with no `pass` is stored as a pass, and an unreadable `context-faithfulness`
reply as a fail.

Checked on real files from 0.121.20. Older failures and people's ratings are from its source.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from judgecal.io.families import family_of
from judgecal.io.json_files import Record
from judgecal.io.logs.log import (
    OVERRIDES_REMARK,
    Log,
    Records,
    dig,
    distinct_values,
    has_keys,
    short_hash,
)
from judgecal.io.sources import Source
from judgecal.io.words import is_criticism
from judgecal.messages import Message, count

MODEL_GRADED = re.compile(
    r"(not-)?((llm|agent|search)-rubric|g-eval|factuality|model-graded|context-"
    r"|(answer|conversation)-relevance|trajectory:goal-success)"
)
ID_KEYS = ("task", "task_id", "id", "question_id")
PROMPT_ID_DIGITS = 8
ERROR_FAILURE_CODE = 2
"""The `failureReason` of a call that raised an error."""
GRADER_FAILED = {"verdict": "", "unscored": "grader failed"}
SHARED_PROVIDER_NAME_REMARK = (
    "Providers that share a name are separate agents, numbered in the order of each file's "
    "config. Give each a `label` there to name them."
)

VERDICT_WORDING = {
    "model-graded-closedqa": r"The submission (meets|does not meet)",
    "answer-relevance": r"Relevance -?\d",
    "context-relevance": r"(Context r|R)elevance \d",
    "context-recall": r"Recall \d",
    "context-faithfulness": r"Faithfulness -?\d",
    "select-best": r"Output (not )?selected",
    "moderation": r"Moderation flags detected",
    "classifier": r"(Maximum c|C)lassification ",
    "similar": r"(Similarity|Distance) -?\d",
}
"""For these types promptfoo words the verdict itself, so any other reason is an error's text."""

FAILURE_REASON = re.compile(
    r"No output$|Could not (extract JSON|perform remote grading)|Error parsing output:"
    r"|[\w:-]+ produced malformed response|Factuality checker output did not match"
    r"|Invalid category value:|G-Eval (criterion \d|assertion requires)"
    r"|(Output [\w ]+ verification: )?Search rubric evaluation failed:"
    r"|API (call |response )?error:|Rate limit exceeded:"
)
G_EVAL_FAILURE_REASON = re.compile(
    r"^LLM(-proposed| does not propose any) evaluation ", re.MULTILINE
)
"""Older releases join the reasons of several criteria, and average a failure in as 0."""

CALL_ERROR = re.compile(
    r"([\w.-]+ ){0,3}(API|HTTP|network|connection|provider|server|service) (\w+ )?error"
    r"(?=$|[:.,(]| [(\d]| (while|during|from|occurred)\b)"
    r"|error (calling|invoking) |(http )?(429|50\d)\b|rate limit(ed| exceeded| reached)"
    r"|quota exceeded|too many requests|malformed response data|(request|fetch) (failed|timed out)",
    re.IGNORECASE,
)
"""Providers' usual errors. A grader could write such words too, but would use tokens to do so."""


# Reading one file


def recognises(record: Any) -> bool:
    """Whether this is one of promptfoo's results."""
    has_indices = has_keys(record, "provider", "promptIdx", "testIdx")
    return has_indices or has_keys(record, "provider", "gradingResult")


def read(name: Message, records: Records) -> Log:
    """A row for each result and assertion."""
    log = Log("promptfoo", name, finalise=_finalise)
    for place, result in records:
        shared = _result_fields(result) | {"_test": (name, result.get("testIdx", place))}
        texts = {
            "prompt": dig(result, "prompt", "raw"),
            "output": dig(result, "response", "output"),
        }
        failed = result.get("failureReason") == ERROR_FAILURE_CODE or bool(result.get("error"))
        for row in list(_assertions(result)) or [{"_score": None, "_failed": failed}]:
            log.add(place, shared | row, **texts)
    _mark_failed_calls_unscored(log)
    return log


def _result_fields(result: Record) -> Record:
    """What all of a result's rows share. A task with no id goes by a hash of its variables."""
    variables = {k: v for k, v in (result.get("vars") or {}).items() if not k.startswith("__")}
    metadata = dig(result, "testCase", "metadata")
    ids = (dig(fields, key) for fields in (metadata, variables) for key in ID_KEYS)
    task = next((str(value) for value in ids if value is not None), None)
    inputs = short_hash(variables or dig(result, "testCase", "description"))
    prompt_id = result.get("promptId") or str(result.get("promptIdx"))
    return {
        "task": task or inputs,
        "agent": dig(result, "provider", "label") or result["provider"]["id"],
        "model": result["provider"].get("id"),
        "cost": result.get("cost"),
        "latency": result.get("latencyMs"),
        "_inputs": inputs,
        "_prompt": prompt_id[:PROMPT_ID_DIGITS],
        "_column": result.get("promptIdx") or 0,
    }


def _assertions(result: Record) -> Iterator[Record]:
    """A row for each assertion. A person's rating overrides them all."""
    parts = list(map(_without_forced_pass, _components(result)))
    human = next((part for part in parts if part["assertion"].get("type") == "human"), None)
    seen: Counter[str] = Counter()
    for part in parts:
        assertion = part["assertion"]
        kind = assertion["type"].removeprefix("not-")
        if kind in ("human", "assert-set"):
            continue
        is_model_graded = bool(MODEL_GRADED.match(kind))
        name = _score_name(assertion)
        seen[name] += 1
        if seen[name] > 1:
            name += f"#{seen[name]}"
        model = _grader(assertion, result) if is_model_graded else ""
        row = {
            "_score": name,
            "_model_graded": is_model_graded,
            "_used_tokens": _used_tokens(part),
            "_may_have_failed": is_model_graded and _may_be_a_failed_call(kind, part),
            "judge": model or name,
            "judge_family": family_of(model),
            "verdict": "pass" if part["pass"] else "fail",
            "explanation": part.get("reason"),
            "unscored": "",
        }
        if part["assertion"].get("weight") == 0:
            row["_raw_score"] = part.get("score")
            row["_verdict_is_unknown"] = _threshold(part) is None and part.get("score") not in (
                0,
                1,
            )
        if _grader_failed(kind, part, is_model_graded) or row.get("_raw_score", 0) is None:
            row |= GRADER_FAILED
        if human:
            row["override"] = "pass" if human["pass"] else "fail"
        yield row


def _without_forced_pass(result: Record) -> Record:
    """At weight 0, promptfoo overwrites `pass` with true. Only the score is left to go by."""
    if result["assertion"].get("weight") != 0:
        return result
    score, threshold = result.get("score") or 0, _threshold(result)
    return result | {"pass": score > 0 if threshold is None else score >= threshold}


def _threshold(result: Record) -> float | None:
    """The lowest score that passes. Other assertions' thresholds may be costs or distances."""
    assertion = result["assertion"]
    is_of_score = MODEL_GRADED.match(assertion["type"]) and not assertion["type"].startswith("not-")
    threshold = assertion.get("threshold")
    return float(threshold) if is_of_score and threshold is not None else None


def _score_name(assertion: Record) -> str:
    return str(assertion.get("metric") or assertion["type"])


def _grader(assertion: Record, result: Record) -> str:
    provider = assertion.get("provider") or dig(result, "testCase", "options", "provider")
    return provider if isinstance(provider, str) else dig(provider, "id") or ""


def _components(result: Record) -> Iterator[Record]:
    """The result of each assertion. The list is flat: it holds an assert-set and its children.

    Some graders' failures are saved without their assertion, which is then taken from the test.
    """
    parts = dig(result, "gradingResult", "componentResults") or []
    unmatched = list(_graded_assertions(dig(result, "testCase", "assert") or []))
    for part in parts:
        names = list(map(_score_name, unmatched))
        if part.get("assertion") and (name := _score_name(part["assertion"])) in names:
            del unmatched[names.index(name)]
    for part in parts:
        if part.get("assertion"):
            yield part
        elif unmatched and not part.get("componentResults"):
            is_forced = unmatched[0].get("weight") == 0 and not part.get("score")
            if is_forced or not part.get("pass"):
                yield part | {"assertion": unmatched.pop(0), "metadata": {"graderError": True}}


def _graded_assertions(assertions: list[Record]) -> Iterator[Record]:
    for assertion in assertions:
        if MODEL_GRADED.match(assertion["type"]):
            yield assertion
        yield from _graded_assertions(assertion.get("assert") or [])


def _mark_failed_calls_unscored(log: Log) -> None:
    """A fail that used no tokens is a failed call, if all of its grader's verdicts used some."""
    graded = [row for row in log.rows if row.get("verdict")]
    certain = (row for row in graded if not row["_may_have_failed"])
    token_use = distinct_values(certain, "_used_tokens", "_score", "judge")
    for row in graded:
        if row["_may_have_failed"] and token_use.get((row["_score"], row["judge"])) == [True]:
            row |= GRADER_FAILED


# Recognising a grader's failure


def _grader_failed(kind: str, result: Record, is_model_graded: bool) -> bool:
    """Whether the result of an assertion of this kind holds no verdict."""
    reason = str(result.get("reason") or "")
    if dig(result, "metadata", "graderError"):
        return True
    if kind == "context-recall" and dig(result, "metadata", "totalSentences") == 0:
        return True  # No line of the reply could be read.
    if kind == "g-eval" and (
        G_EVAL_FAILURE_REASON.search(reason) or result.get("score", 0) is None
    ):
        return True
    if wording := VERDICT_WORDING.get(kind.partition(":")[0]):
        return _is_zero(result) and not re.match(wording, reason)
    if not is_model_graded or _was_parsed(result):
        return False
    if FAILURE_REASON.match(reason):
        heading, _, detail = reason.partition(":")
        return not (heading.startswith("API") and _used_tokens(result) and is_criticism(detail))
    if kind == "search-rubric":  # A reply that is not JSON is stored as the reason.
        return not result.get("score") and '"pass"' not in reason
    return _is_zero(result) and not _used_tokens(result) and bool(CALL_ERROR.match(reason))


def _used_tokens(result: Record) -> bool:
    """Whether the grader's provider reported any tokens."""
    return any(dig(result, "tokensUsed", key) for key in ("total", "completion", "cached"))


def _may_be_a_failed_call(kind: str, result: Record) -> bool:
    """Whether this is a free-text fail that used no tokens, as a provider's error would be."""
    if kind in VERDICT_WORDING or _was_parsed(result) or result.get("tokensUsed") is None:
        return False
    return _is_zero(result) and not _used_tokens(result)


def _is_zero(result: Record) -> bool:
    return not result["pass"] and not result.get("score")


def _was_parsed(result: Record) -> bool:
    """Newer releases add this metadata only to a reply that they could parse."""
    return any(dig(result, "metadata", key) for key in ("renderedGradingPrompt", "searchProvider"))


# Combining files


def _finalise(log: Log, source: Source) -> None:
    _disambiguate_tasks(log.rows)
    _disambiguate_prompts(log.rows)
    _disambiguate_providers(log)
    _number_runs(log.rows)
    _keep_chosen(log, source)
    _use_scores_where_verdicts_are_unknown(log)
    if n_doubtful := sum(row["_may_have_failed"] for row in log.rows if row.get("verdict")):
        log.remarks.append(
            f"The grader reported no tokens for {count(n_doubtful, 'fail')}, so an error may be "
            "among them. Read their explanations."
        )
    if any("override" in row for row in log.rows):
        log.remarks.append(OVERRIDES_REMARK)


def _use_scores_where_verdicts_are_unknown(log: Log) -> None:
    """If a score at weight 0 does not show the verdict, all of that assertion's become scores."""
    graded = [row for row in log.rows if row.get("verdict")]
    unknown = {row["_score"] for row in graded if row.get("_verdict_is_unknown")}
    for row in graded:
        if row["_score"] in unknown:
            row["verdict"] = row.get("_raw_score", int(row["verdict"] == "pass"))
    if any("_raw_score" in row for row in graded):
        log.remarks.append("promptfoo passes every assertion of weight 0, so its score is used.")


def _disambiguate_tasks(rows: list[Record]) -> None:
    """An id that several tests share is a category, so add each test's variables to it."""
    inputs = distinct_values(rows, "_inputs", "task", "_file")
    shared = {task for (task, _), found in inputs.items() if len(found) > 1}
    for row in rows:
        if row["task"] in shared:
            row["task"] += f" ({row['_inputs']})"


def _disambiguate_prompts(rows: list[Record]) -> None:
    """A provider with several prompts is an agent for each."""
    prompts = distinct_values(rows, "_prompt", "agent")
    for row in rows:
        if len(prompts[row["agent"]]) > 1:
            row["agent"] += f" (prompt {row['_prompt']})"


def _disambiguate_providers(log: Log) -> None:
    """A provider that is listed twice shows only by having two columns in promptfoo's table."""
    columns = distinct_values(log.rows, "_column", "agent", "_file")
    shared = {agent for (agent, _), found in columns.items() if len(found) > 1}
    for row in log.rows:
        if row["agent"] in shared:
            number = columns[row["agent"], row["_file"]].index(row["_column"]) + 1
            row["agent"] += f" (setting {number})"
    if shared:
        log.remarks.append(SHARED_PROVIDER_NAME_REMARK)


def _number_runs(rows: list[Record]) -> None:
    """Number the repeats of a test, if any was run more than once."""
    tests = distinct_values(rows, "_test", "task", "agent")
    if any(len(repeats) > 1 for repeats in tests.values()):
        for row in rows:
            row["run"] = tests[row["task"], row["agent"]].index(row["_test"]) + 1


def _keep_chosen(log: Log, source: Source) -> None:
    """Keep the chosen assertions, and the calls that failed, which are unscored."""
    scored = [row for row in log.rows if row["_score"]]
    likely = [row["_score"] for row in scored if row["_model_graded"]]
    chosen = log.choose_scores("verdict", (row["_score"] for row in scored), source, likely)
    if len(chosen) > 1:
        for row in scored:
            row["judge"] = row["_score"]
    judge = min((row["judge"] for row in scored if row["_score"] in chosen), default="judge")
    for row in log.rows:
        if row.get("_failed"):
            row |= {"judge": judge, "verdict": "", "unscored": "call ended in an error"}
    log.filter_rows(lambda row: bool(row["_score"] or row["_failed"]), "with no assertion")
    log.filter_rows(lambda row: row["_score"] in chosen or not row["_score"], "of other assertions")
