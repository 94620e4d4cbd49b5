"""Inspect's logs, as .json or .eval."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from operator import itemgetter
from typing import Any

from judgecal.io.archives import Archive
from judgecal.io.families import family_of
from judgecal.io.hints import normalise_name, looks_like_header
from judgecal.io.json_files import Record, parse_json
from judgecal.io.logs.inspect_graders import InspectGraders
from judgecal.io.logs.log import OVERRIDES_REMARK, Log, dig, short_hash
from judgecal.io.sources import Source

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
    name = str(archive.path)
    header = next(
        (part for part in ("header.json", "_journal/start.json") if part in archive.names), None
    )
    if header is None:
        return None
    parts = (
        part for part in archive.names if part.startswith("samples/") and part.endswith(".json")
    )
    return read(
        name,
        parse_json(archive.read(header), name),
        (parse_json(archive.read(p), f"{name}, {p}") for p in parts),
    )


def read(name: str, header: Record, samples: Iterable[Record]) -> Log:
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
