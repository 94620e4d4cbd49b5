"""Inspect's logs, as .json or .eval. Each sample, epoch and score becomes a row.

Epochs are runs, and each set-up of a model is an agent. A judge is a scorer with the models that it
called. After an edit the verdict is the original score, and the edit is the `override`. If any
sample has partial credit, all verdicts are scores. Checked on logs that Inspect 0.3.299 wrote.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from operator import itemgetter
from typing import Any

from judgecal.io.archives import Archive
from judgecal.io.column_names import looks_like_header, normalise_name
from judgecal.io.families import family_of
from judgecal.io.json_files import Record, parse_json
from judgecal.io.logs.log import OVERRIDES_REMARK, Log, dig, distinct_values, group_rows, short_hash
from judgecal.io.sources import Source
from judgecal.io.table import GradeColumn
from judgecal.messages import Message

HEADER_MEMBERS = ("header.json", "_journal/start.json")
"""Where a finished and an unfinished .eval file keep their header."""
UNSCORED_REASONS = {
    "grader_failed": "grader failed",
    "scoring_failed": "scorer failed",
    "excluded": "set by the operator",
    "zeroed": "set by the operator",
}
PARTIAL_CREDIT = 0.5
VERDICTS = {"C": "pass", "I": "fail", "N": "fail", "P": PARTIAL_CREDIT, True: "yes", False: "no"}
AS_SCORES = {"pass": 1, "yes": 1, "fail": 0, "no": 0}
MAX_METADATA_LENGTH = 100
BUILT_IN_GRADER = "model_graded"
RELEASE_DATE = re.compile(r"-(\d{4}-\d\d-\d\d|\d{8}|\d{4})$")


# Reading one log


def read_archive(archive: Archive) -> Log | None:
    """Read an .eval file, finished or not, one sample at a time. `None` for any other zip file."""
    name, members = archive.name, archive.members
    header = next((member for member in HEADER_MEMBERS if member in members), None)
    if header is None:
        return None
    samples = (
        parse_json(archive.read(member), name + f", {member}")
        for member in members
        if member.startswith("samples/") and member.endswith(".json")
    )
    return read(name, parse_json(archive.read(header), name), samples)


def read(name: Message, header: Record, samples: Iterable[Record]) -> Log:
    """A row for each sample, epoch and score. Samples that never ran get a row too."""
    log = Log("Inspect", name, finalise=_finalise)
    spec, shared = header["eval"], _eval_identity(header)
    graders = InspectGraders(spec)
    seen = set()
    for sample in samples:
        task, run = str(sample["id"]), sample.get("epoch", 1)
        seen.add((task, run))
        if sample.get("invalidation"):
            log.skipped["invalidated"] += 1
            continue
        graders.observe(sample)
        common = _metadata(sample) | {"task": task, "agent": spec["model"], "run": run} | shared
        texts = _texts(sample)
        for score in list(_scores(sample)) or [{"_score": None}]:
            log.add(f"{task} (epoch {run})", common | score, **texts)
    _name_judges(log.rows, graders)
    if header.get("status") != "success":
        log.remarks.append(name + " did not finish, so samples may be unscored or missing.")
        for task, run in _planned_samples(spec):
            if (task, run) not in seen:
                ids = {"task": task, "agent": spec["model"], "run": run}
                log.add(f"{task} (epoch {run})", ids | shared | {"_score": None, "_absent": True})
    return log


def _eval_identity(header: Record) -> Record:
    """The private keys that tell this evaluation from others of the same model."""
    spec = header["eval"]
    plan = dig(header, "plan", "steps") or []
    steps = [(step.get("solver"), step.get("params")) for step in plan]
    settings = map(spec.get, ("task_args", "model_generate_config", "solver_args"))
    return {
        "_task": spec["task"],
        "_solver": spec.get("solver") or "+".join(str(solver) for solver, _ in steps),
        "_setup": short_hash([steps, *settings]),
        "_eval": str(spec.get("task_id")),
    }


def _planned_samples(spec: Record) -> Iterator[tuple[str, int]]:
    tasks = map(str, dig(spec, "dataset", "sample_ids") or [])
    n_epochs = dig(spec, "config", "epochs") or 1
    return product(tasks, range(1, n_epochs + 1))


def _metadata(sample: Record) -> Record:
    """The data set's own short fields, as columns."""
    return {
        f"metadata.{key}" if _could_be_mistaken(key) else key: value
        for key, value in (sample.get("metadata") or {}).items()
        if isinstance(value, str | int | float) and len(str(value)) < MAX_METADATA_LENGTH
    }


def _could_be_mistaken(key: str) -> bool:
    """Whether a data set's own field, such as its `label`, would be taken for one of ours."""
    return normalise_name(key) != "cluster" and looks_like_header(key)


def _texts(sample: Record) -> Record:
    messages = sample.get("messages") or []
    if any(message.get("tool_calls") for message in messages):  # The work is in the transcript.
        output = [message for message in messages if message.get("source") != "input"]
    else:
        output = _final_answer(sample)
    texts = {
        "prompt": sample.get("input"),
        "reference": sample.get("target"),
        "output": output or "",
    }
    return dict(_with_attachments(texts, sample.get("attachments") or {}))


def _final_answer(sample: Record) -> Any:
    output = sample.get("output")
    content = dig(output, "choices", 0, "message", "content")
    if isinstance(content, list) and any(part.get("type") == "image" for part in content):
        return [part for part in content if part.get("type") in ("text", "image")]
    answer = dig(output, "completion") or content
    return "".join(part.get("text", "") for part in answer) if isinstance(answer, list) else answer


def _with_attachments(value: Any, attachments: Record) -> Any:
    """Inspect stores a long text once, and refers to it as attachment://HASH."""
    if isinstance(value, str) and value.startswith("attachment://"):
        return attachments.get(value.removeprefix("attachment://"), value)
    if isinstance(value, dict):
        return {key: _with_attachments(part, attachments) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_attachments(part, attachments) for part in value]
    return value


def _scores(sample: Record) -> Iterator[Record]:
    """A row for each score, or for each key of one whose value is an object."""
    for scorer, score in (sample.get("scores") or {}).items():
        original = dig(score, "history", 0) or score  # After an edit, `value` is the editor's.
        reason = original.get("reason") or dig(original, "metadata", "unscored_reason")
        if str(original.get("explanation")).startswith("Grade not found in model output"):
            reason = "grader_failed"
        edited = _by_key(score["value"])
        for key, value in _by_key(original["value"]).items():
            name, verdict = f"{scorer}.{key}".rstrip("."), _verdict(value)
            unscored = UNSCORED_REASONS.get(reason or "", "no grade" if verdict == "" else "")
            row = {
                "_scorer": scorer,
                "_score": name,
                "judge": name,
                "_is_number_or_flag": isinstance(value, int | float) and not unscored,
                "verdict": "" if unscored else verdict,
                "unscored": unscored,
                "explanation": original.get("explanation"),
                "judge_family": "",
            }
            if score.get("history"):
                row["override"] = _verdict(edited.get(key))
            yield row


def _by_key(value: Any) -> Record:
    return value if isinstance(value, dict) else {"": value}


def _verdict(value: Any) -> Any:
    if isinstance(value, str | bool):
        return VERDICTS.get(value, value)
    return value if isinstance(value, int | float) and math.isfinite(value) else ""


# Which models graded


def _name_judges(rows: list[Record], graders: "InspectGraders") -> None:
    """Name each judge after its scorer and that scorer's models."""
    scored = (row for row in rows if row["_score"])
    for scorer, scorer_rows in group_rows(scored, itemgetter("_scorer")).items():
        models, is_model_graded = graders.models(scorer), graders.is_model_graded(scorer)
        panel = " + ".join(models)
        family = family_of(panel)
        for row in scorer_rows:
            row |= {"_model_graded": is_model_graded, "_self_graded": row["agent"] in models}
            if models:
                row |= {"judge": f"{row['_score']} ({panel})", "judge_family": family}


class InspectGraders:
    """Works out which models graded for each scorer of a log, from its header and samples.

    There is one answer for the whole log, since a scorer need not call its model on every sample.
    """

    def __init__(self, spec: Record) -> None:
        self._agent: str = spec["model"]
        self._roles: Record = spec.get("model_roles") or {}
        self._scorers = _by_score_name(spec.get("scorers") or [])
        self._called: dict[str, set[str]] = defaultdict(set)
        self._named_in_replies: dict[str, set[str]] = defaultdict(set)

    def observe(self, sample: Record) -> None:
        """Record the models that a sample's scorers used."""
        for scorer, models in _calls_by_scorer(sample.get("events") or []).items():
            self._called[scorer] |= models
        for scorer, score in (sample.get("scores") or {}).items():
            if dig(score, "metadata", "grading") is not None:
                self._named_in_replies[scorer] |= _model_names(
                    dig(score, "metadata", "grading", 1, "model")
                )

    def is_model_graded(self, scorer: str) -> bool:
        """Whether a scorer asks a model, even one that the log does not name."""
        return (
            BUILT_IN_GRADER in scorer
            or scorer in self._named_in_replies
            or bool(self.models(scorer))
        )

    def models(self, scorer: str) -> list[str]:
        """A scorer's models, from the most direct evidence. Empty if it is code, or unknown."""
        declared = self._scorers.get(scorer, {})
        models = (
            self._called.get(scorer)
            or self._configured_models(declared.get("name", ""), declared.get("options") or {})
            or {self._full_name(name) for name in self._named_in_replies.get(scorer, ())}
            or self._default_models(scorer)
        )
        return sorted(models)

    def _configured_models(self, name: str, options: Record) -> set[str]:
        """The models in a scorer's options: by name, by role or in the scorers that it wraps."""
        if models := _model_names(options.get("model")):
            return models
        role = options.get("model_role", "grader" if BUILT_IN_GRADER in name else None)
        role_name = role.get("name") if isinstance(role, dict) else role
        models = _model_names(self._roles.get(role_name or ""))
        for option in options.values():
            for inner in option if isinstance(option, list) else [option]:
                if dig(inner, "type") == "scorer":
                    models |= self._configured_models(inner["name"], inner.get("params") or {})
        return models

    def _full_name(self, name: str) -> str:
        """The known model that a reply names, without its provider and often with a date."""
        spellings = {name, RELEASE_DATE.sub("", name)}
        known = [self._agent, *sorted(_model_names(list(self._roles.values())))]
        return next((model for model in known if model.partition("/")[2] in spellings), name)

    def _default_models(self, scorer: str) -> set[str]:
        """With neither a model nor a role, Inspect's own scorers use the agent's model."""
        if BUILT_IN_GRADER in scorer and scorer in self._scorers:
            return {self._agent}
        if BUILT_IN_GRADER in scorer or scorer in self._named_in_replies:
            return _model_names(self._roles.get("grader"))
        return set()


def _by_score_name(scorers: list[Record]) -> dict[str, Record]:
    """A scorer that is used twice gives the scores `name` and `name1`."""
    uses: Counter[str] = Counter()
    named = {}
    for scorer in scorers:
        name = scorer["name"].rpartition("/")[2]
        named[f"{name}{uses[name] or ''}"] = scorer
        uses[name] += 1
    return named


def _model_names(model: Any) -> set[str]:
    """The names in a model as Inspect saves it: a name, an object, or a list of either."""
    if isinstance(model, list):
        return {name for each in model for name in _model_names(each)}
    if isinstance(model, dict):
        return _model_names(model.get("model"))
    return {model} if model and isinstance(model, str) else set()


def _calls_by_scorer(events: list[Record]) -> dict[str, set[str]]:
    """The models called within each scorer's span or, in older logs, its step."""
    calls: dict[str, set[str]] = {}
    scorer_of_span: dict[str | None, str] = {}
    scorer_of_step = None
    for event in events:
        kind, is_scorer = event.get("event"), event.get("type") == "scorer"
        if kind == "span_begin" and event.get("parent_id") in scorer_of_span:
            scorer_of_span[event["id"]] = scorer_of_span[event["parent_id"]]
        elif kind == "span_begin" and is_scorer:
            scorer_of_span[event["id"]] = event["name"]
            calls[event["name"]] = set()  # In a log that was scored again, the last scoring counts.
        elif kind == "step" and is_scorer:
            scorer_of_step = event["name"] if event.get("action") == "begin" else None
        elif kind == "model":
            scorer = scorer_of_span.get(event.get("span_id"), scorer_of_step)
            if scorer:
                calls.setdefault(scorer, set()).update(_model_names(event.get("model")))
    return calls


# Combining logs


def _finalise(log: Log, source: Source) -> None:
    _drop_retried(log)
    scored = [row for row in log.rows if row["_score"]]
    model_graded = [row["_score"] for row in scored if row["_model_graded"]]
    chosen = log.choose_scores("verdict", (row["_score"] for row in scored), source, model_graded)
    chosen_rows = [row for row in scored if row["_score"] in chosen]
    for agent in sorted({row["agent"] for row in chosen_rows if row["_self_graded"]}):
        log.remarks.append(
            f"{agent} graded its own outputs. Agents compare fairly only under one grader that is "
            "none of them, such as one set with Inspect's `--model-role grader=MODEL`."
        )
    # Unlike C and I, a number or a flag may count something bad. The score's name says what.
    undirected = {row["_score"] for row in chosen_rows if row["_is_number_or_flag"]}
    log.grade_columns = tuple(GradeColumn("verdict", score) for score in sorted(undirected))
    _mark_unreached_unscored(log.rows, chosen_rows)
    log.filter_rows(lambda row: row["_score"] in chosen or not chosen, "of other scorers")
    if any(row["verdict"] == PARTIAL_CREDIT for row in log.rows):  # Then all become scores.
        for row in log.rows:
            row["verdict"] = AS_SCORES.get(row["verdict"], row["verdict"])
    if any("override" in row for row in log.rows):
        log.remarks.append(OVERRIDES_REMARK)
    _disambiguate(log.rows)


def _drop_retried(log: Log) -> None:
    """Drop the rows of samples that one log never ran, if a retry's log has them."""
    sample_of = itemgetter("_eval", "_task", "agent", "task", "run")
    ran = {sample_of(row) for row in log.rows if "_absent" not in row}
    log.rows = [row for row in log.rows if "_absent" not in row or sample_of(row) not in ran]


def _mark_unreached_unscored(rows: list[Record], chosen_rows: list[Record]) -> None:
    """A sample that the chosen scorer never reached is unscored, whatever other scorers said."""
    sample_of = itemgetter("_file", "_place")
    reached = set(map(sample_of, chosen_rows))
    judge_of_file: dict[str, Record] = {}
    for row in sorted(chosen_rows, key=itemgetter("judge")):
        judge = {key: row[key] for key in ("_score", "judge", "judge_family")}
        judge_of_file.setdefault(row["_file"], judge)
    default_judge = next(iter(judge_of_file.values()), {"_score": None, "judge": "judge"})
    unreached = {sample_of(row): row for row in rows if sample_of(row) not in reached}
    for row in unreached.values():
        reason = "never ran" if "_absent" in row else "sample or scorer raised an error"
        row |= judge_of_file.get(row["_file"], default_judge)
        row |= {"verdict": "", "explanation": "", "unscored": reason}


def _disambiguate(rows: list[Record]) -> None:
    """Give distinct names to one model's set-ups, to its reruns, and to benchmarks' tasks."""
    for key in ("_solver", "_setup"):
        agents = {agent for agent, _ in _variants(rows, key)}
        for row in rows:
            if row["agent"] in agents:
                row["agent"] += f" ({row[key]})"
    reruns = _variants(rows, "_eval")
    has_several_benchmarks = len({row["_task"] for row in rows}) > 1
    for row in rows:
        if evals := reruns.get((row["agent"], row["_task"])):
            row["run"] = f"{evals.index(row['_eval']) + 1}/{row['run']}"
        if has_several_benchmarks:
            row |= {"task": f"{row['_task']}/{row['task']}", "benchmark": row["_task"]}


def _variants(rows: list[Record], key: str) -> dict[tuple[str, str], list[Any]]:
    """For each agent and benchmark with several values of a key, those values in order."""
    values = distinct_values(rows, key, "agent", "_task")
    return {group: found for group, found in values.items() if len(found) > 1}
