"""Which models graded for each scorer of an Inspect log."""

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
from judgecal.io.logs.log import OVERRIDES_REMARK, Log, dig, short_hash
from judgecal.io.sources import Source
from judgecal.messages import Message

# merged from io.logs.inspect_graders: Which models graded for each scorer of an Inspect log.

BUILT_IN = "model_graded"
RELEASE_DATE = re.compile(r"-(\d{4}-\d\d-\d\d|\d{8}|\d{4})$")


class InspectGraders:
    """Gathers what one log says of its graders, a sample at a time.

    The answer is one for the whole log, since a scorer need not call its model on every sample.
    """

    def __init__(self, about: Record) -> None:
        self._agent: str = about["model"]
        self._roles: Record = about.get("model_roles") or {}
        self._scorers = _by_score_name(about.get("scorers") or [])
        self._called: dict[str, set[str]] = defaultdict(set)
        self._replied: dict[str, set[str]] = defaultdict(set)

    def observe(self, sample: Record) -> None:
        """Take note of the models that a sample's scorers used."""
        for scorer, models in _calls_by_scorer(sample.get("events") or []).items():
            self._called[scorer] |= models
        for scorer, score in (sample.get("scores") or {}).items():
            if dig(score, "metadata", "grading") is not None:
                self._replied[scorer] |= _model_names(dig(score, "metadata", "grading", 1, "model"))

    def is_model_graded(self, scorer: str) -> bool:
        """Whether a scorer asks a model, even one that the log does not name."""
        return BUILT_IN in scorer or scorer in self._replied or bool(self.models(scorer))

    def models(self, scorer: str) -> list[str]:
        """A scorer's models, by the best evidence there is. Empty for code, and if unknown."""
        declared = self._scorers.get(scorer, {})
        found = (
            self._called.get(scorer)
            or self._configured_models(declared.get("name", ""), declared.get("options") or {})
            or {self._full_name(name) for name in self._replied.get(scorer, ())}
            or self._default_models(scorer)
        )
        return sorted(found)

    def _configured_models(self, name: str, options: Record) -> set[str]:
        """The models in a scorer's options: by name, by role or in the scorers that it wraps."""
        if models := _model_names(options.get("model")):
            return models
        role = options.get("model_role", "grader" if BUILT_IN in name else None)
        role_name = role.get("name") if isinstance(role, dict) else role
        models = _model_names(self._roles.get(role_name or ""))
        for option in options.values():
            for inner in option if isinstance(option, list) else [option]:
                if dig(inner, "type") == "scorer":
                    models |= self._configured_models(inner["name"], inner.get("params") or {})
        return models

    def _full_name(self, name: str) -> str:
        """A reply names its model without the provider, and often with a date."""
        spellings = {name, RELEASE_DATE.sub("", name)}
        known = [self._agent, *sorted(_model_names(list(self._roles.values())))]
        return next((model for model in known if model.partition("/")[2] in spellings), name)

    def _default_models(self, scorer: str) -> set[str]:
        """Inspect's own scorers ask the agent when they are given neither a model nor a role."""
        if BUILT_IN in scorer and scorer in self._scorers:
            return {self._agent}
        if BUILT_IN in scorer or scorer in self._replied:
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
            calls[event["name"]] = set()  # In a log that was scored again, the last time stands.
        elif kind == "step" and is_scorer:
            scorer_of_step = event["name"] if event.get("action") == "begin" else None
        elif kind == "model":
            scorer = scorer_of_span.get(event.get("span_id"), scorer_of_step)
            if scorer:
                calls.setdefault(scorer, set()).update(_model_names(event.get("model")))
    return calls


# merged from io.logs.inspect_ai: Inspect's logs, as .json or .eval.

NOT_A_GRADE = {"grader_failed": "grader failed", "scoring_failed": "scorer failed"} | dict.fromkeys(
    ["excluded", "zeroed"], "set by the operator"
)
LETTERS = {"C": "pass", "I": "fail", "N": "fail", "P": 0.5, True: "pass", False: "fail"}
SELF_GRADED = (
    "{} graded its own outputs. Agents compare fairly only under one grader that is none of "
    "them, such as one set with Inspect's `--model-role grader=MODEL`."
)


def read_archive(archive: Archive) -> Log | None:
    """An .eval file, finished or not. Its samples are unpacked one at a time."""
    name = archive.name
    header = next(
        (part for part in ("header.json", "_journal/start.json") if part in archive.members), None
    )
    if header is None:
        return None
    parts = (
        part for part in archive.members if part.startswith("samples/") and part.endswith(".json")
    )
    return read(
        name,
        parse_json(archive.read(header), name),
        (parse_json(archive.read(p), f"{name}, {p}") for p in parts),
    )


def read(name: Message, header: Record, samples: Iterable[Record]) -> Log:
    """A row for each sample, epoch and score."""
    log, about = Log("Inspect", name, finalise=_finalise), header["eval"]
    if header.get("status") != "success":
        log.remarks.append(f"{name} did not finish, so samples may be unscored or missing.")
    steps = [
        (step.get("solver"), step.get("params")) for step in dig(header, "plan", "steps") or []
    ]
    solver = about.get("solver") or "+".join(str(used) for used, _ in steps)
    setup = short_hash(
        [steps, *map(about.get, ("task_args", "model_generate_config", "solver_args"))]
    )
    shared = {
        "_task": about["task"],
        "_solver": solver,
        "_setup": setup,
        "_eval": about.get("task_id"),
    }
    graders, ran = InspectGraders(about), set()
    for sample in samples:
        task, run = str(sample["id"]), sample.get("epoch", 1)
        ran.add((task, run))
        if sample.get("invalidation"):
            log.skipped["invalidated"] += 1
            continue
        graders.observe(sample)
        common = _metadata(sample) | {"task": task, "agent": about["model"], "run": run} | shared
        texts = _texts(sample)
        for row in list(_scores(sample)) or [{"_score": None}]:
            log.add(f"{task} (epoch {run})", common | row, **texts)
    _name_judges(log.rows, graders)
    if header.get("status") != "success":
        epochs = range(1, (dig(about, "config", "epochs") or 1) + 1)
        for task, run in product(map(str, dig(about, "dataset", "sample_ids") or []), epochs):
            if (task, run) not in ran:
                ids = {"task": task, "agent": about["model"], "run": run}
                log.add(f"{task} (epoch {run})", ids | shared | {"_score": None, "_absent": True})
    return log


def _metadata(sample: Record) -> Record:
    """The data set's own short fields, as columns."""
    return {
        f"metadata.{key}" if _names_a_role(key) else key: value
        for key, value in (sample.get("metadata") or {}).items()
        if isinstance(value, str | int | float) and len(str(value)) < 100
    }


def _names_a_role(key: str) -> bool:
    """Whether a data set's own field, such as its `label`, would be taken for one of ours."""
    return normalise_name(key) != "cluster" and looks_like_header(key)


def _texts(sample: Record) -> Record:
    attachments = sample.get("attachments") or {}

    def resolved(value: Any) -> Any:
        if isinstance(value, str):
            if not value.startswith("attachment://"):
                return value
            return attachments.get(value.removeprefix("attachment://"), value)
        if isinstance(value, dict):
            return {key: resolved(part) for key, part in value.items()}
        return list(map(resolved, value)) if isinstance(value, list) else value

    messages = sample.get("messages") or []
    output = dig(sample, "output", "completion") or dig(
        sample, "output", "choices", 0, "message", "content"
    )
    if isinstance(output, list):
        output = "".join(part.get("text", "") for part in output)
    if any(message.get("tool_calls") for message in messages):  # The work is in the transcript.
        output = [message for message in messages if message.get("source") != "input"]
    texts = {
        "prompt": sample.get("input"),
        "reference": sample.get("target"),
        "output": output or "",
    }
    return dict(resolved(texts))


def _scores(sample: Record) -> Iterator[Record]:
    for scorer, score in (sample.get("scores") or {}).items():
        first = dig(score, "history", 0) or score  # After an edit, `value` is the editor's.
        reason = first.get("reason") or dig(first, "metadata", "unscored_reason")
        if str(first.get("explanation")).startswith("Grade not found in model output"):
            reason = "grader_failed"
        edited = _by_key(score["value"])
        for key, value in _by_key(first["value"]).items():
            name, verdict = f"{scorer}.{key}".rstrip("."), _verdict(value)
            why = NOT_A_GRADE.get(reason or "", "no grade" if verdict == "" else "")
            row = {
                "_scorer": scorer,
                "_score": name,
                "judge": name,
                "verdict": "" if why else verdict,
                "unscored": why,
                "explanation": first.get("explanation"),
                "judge_family": "",
            }
            if score.get("history"):
                row["override"] = _verdict(edited.get(key))
            yield row


def _by_key(value: Any) -> Record:
    return value if isinstance(value, dict) else {"": value}


def _name_judges(rows: list[Record], graders: InspectGraders) -> None:
    """A judge is a scorer with its models."""
    by_scorer = defaultdict(list)
    for row in rows:
        if row["_score"]:
            by_scorer[row["_scorer"]].append(row)
    for scorer, scored in by_scorer.items():
        models, graded = graders.models(scorer), graders.is_model_graded(scorer)
        panel = " + ".join(models)
        family = family_of(panel)
        for row in scored:
            row |= {"_graded": graded, "_self_graded": row["agent"] in models}
            if models:
                row |= {"judge": f"{row['_score']} ({panel})", "judge_family": family}


def _verdict(value: Any) -> Any:
    if isinstance(value, str | bool):
        return LETTERS.get(value, value)
    return value if isinstance(value, int | float) and math.isfinite(value) else ""


def _finalise(log: Log, source: Source) -> None:
    case = itemgetter("_eval", "_task", "agent", "task", "run")
    retried = {case(row) for row in log.rows if "_absent" not in row}
    log.rows[:] = [row for row in log.rows if "_absent" not in row or case(row) not in retried]
    scored = [row for row in log.rows if row["_score"]]
    likely = [row["_score"] for row in scored if row["_graded"]]
    chosen = log.choose_scores("verdict", (row["_score"] for row in scored), source, likely)
    taken = [row for row in scored if row["_score"] in chosen]
    for agent in sorted({row["agent"] for row in taken if row["_self_graded"]}):
        log.remarks.append(SELF_GRADED.format(agent))
    _mark_unreached_unscored(log.rows, taken)
    log.filter_rows(lambda row: row["_score"] in chosen or not chosen, "of other scorers")
    if any(row["verdict"] == 0.5 for row in log.rows):  # Partial credit makes them scores.
        for row in log.rows:
            row["verdict"] = {"pass": 1, "fail": 0}.get(row["verdict"], row["verdict"])
    if any("override" in row for row in log.rows):
        log.remarks.append(OVERRIDES_REMARK)
    _disambiguate(log.rows)


def _mark_unreached_unscored(rows: list[Record], taken: list[Record]) -> None:
    """A sample that the chosen scorer never reached is unscored, whatever others said of it."""
    sample = itemgetter("_file", "_place")
    reached = set(map(sample, taken))
    judges: dict[str, Record] = {}
    for row in sorted(taken, key=itemgetter("judge")):
        judges.setdefault(row["_file"], {k: row[k] for k in ("_score", "judge", "judge_family")})
    usual = next(iter(judges.values()), {"_score": None, "judge": "judge"})
    unreached = {sample(row): row for row in rows if sample(row) not in reached}
    for row in unreached.values():
        why = "never ran" if "_absent" in row else "sample or scorer raised an error"
        row |= judges.get(row["_file"], usual)
        row |= {"verdict": "", "explanation": "", "unscored": why}


def _disambiguate(rows: list[Record]) -> None:
    """Tell apart the tasks of several benchmarks, the set-ups of one model, and its reruns."""

    def clashes(note: str) -> dict[tuple[str, str], list[Any]]:
        found = defaultdict(set)
        for row in rows:
            found[row["agent"], row["_task"]].add(row[note])
        return {key: sorted(values, key=str) for key, values in found.items() if len(values) > 1}

    for note in ("_solver", "_setup"):
        agents = {agent for agent, _ in clashes(note)}
        for row in rows:
            if row["agent"] in agents:
                row["agent"] += f" ({row[note]})"
    reruns, several = clashes("_eval"), len({row["_task"] for row in rows}) > 1
    for row in rows:
        if evals := reruns.get((row["agent"], row["_task"])):
            row["run"] = f"{evals.index(row['_eval']) + 1}/{row['run']}"
        if several:
            row |= {"task": f"{row['_task']}/{row['task']}", "benchmark": row["_task"]}
