"""Label Studio's JSON export. Task and agent ids come from each task's `data`, not from its id.

The data needs `task` and `agent`, or a sheet's `key`. The pairwise control has no tie. Checked on a
real export with choices, and for other controls against its source.
"""

from typing import Any

from judgecal.io.json_files import Record
from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.io.sources import Source
from judgecal.messages import InputError, Message, Option

SIDES = {"left": "a", "right": "b"}
IGNORED_FIELDS = ("label", "annotator", "verdict")
"""These may have been imported with the task. Only the annotations are labels."""


def recognises(record: Any) -> bool:
    """Whether this is one of Label Studio's tasks."""
    return has_keys(record, "data", "annotations") or has_keys(record, "data", "completions")


def read(name: Message, records: Records) -> Log:
    """A row for each annotation and control. Drafts, history and predictions are not labels."""
    log = Log("Label Studio", name, finalise=_finalise)
    seen_ids = set()
    for place, task in records:
        data = _task_data(task)
        for annotation in task.get("annotations") or task.get("completions") or [{}]:
            is_repeated = "id" in annotation and annotation["id"] in seen_ids
            seen_ids.add(annotation.get("id"))
            if reason := "repeated" if is_repeated else _skip_reason(annotation):
                log.skipped[reason] += 1
            else:
                _add_annotation(log, place, data, annotation)
    return log


def _task_data(task: Record) -> Record:
    """A task's fields. A single one identifies the task, unless it is a sheet's key."""
    data = {key: value for key, value in task["data"].items() if key not in IGNORED_FIELDS}
    if len(data) == 1 and "key" not in data:
        return {"task": next(iter(data.values()))}
    return data


def _skip_reason(annotation: Record) -> str:
    if not annotation:
        return "not annotated"
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "cancelled"
    if dig(annotation, "reviews", -1, "accepted") is False:
        return "rejected in review"
    return "" if annotation.get("result") else "empty"


def _add_annotation(log: Log, place: int, data: Record, annotation: Record) -> None:
    labels = dict(filter(None, map(_control_and_label, annotation["result"])))
    if not labels:
        log.skipped["with no choice, rating or number"] += 1
        return
    author = annotation.get("completed_by")
    author_id = author.get("id") if isinstance(author, dict) else author  # Not the e-mail address.
    annotator = f"annotator-{author_id}"
    for control, label in labels.items():
        log.add(place, data | {"annotator": annotator, "label": label, "_score": control})
    if any(str(result.get("origin")).startswith("prediction") for result in annotation["result"]):
        log.remarks.append("Some labels were pre-filled by a model, and so were not blind.")


def _control_and_label(result: Record) -> tuple[str, Any] | None:
    value = result.get("value") or {}
    if value.get("choices"):
        return result["from_name"], ", ".join(map(str, value["choices"]))
    if "selected" in value:
        return result["from_name"], SIDES.get(value["selected"], "")
    for key in ("rating", "number"):
        if key in value:
            return result["from_name"], value[key]
    return None


def _finalise(log: Log, source: Source) -> None:
    chosen = log.choose_scores("label", (row["_score"] for row in log.rows), source)
    if len(chosen) > 1:
        raise InputError(
            "Choose one of the controls of {name} with {option}.",
            name=log.name,
            option=Option("columns", {"label": "NAME"}, of_source=True),
        )
    log.filter_rows(lambda row: row["_score"] in chosen, "of other controls")
