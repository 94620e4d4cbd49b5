"""Label Studio's JSON export. Our ids travel in each task's `data`, since its own mean nothing."""

from typing import Any

from judgecal.io.json_files import Record
from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.io.sources import Source
from judgecal.messages import InputError, Message

SIDES = {"left": "a", "right": "b"}
NOT_DATA = ("label", "annotator", "verdict")


def recognises(record: Any) -> bool:
    """Whether this is one of Label Studio's tasks."""
    return has_keys(record, "data", "annotations") or has_keys(record, "data", "completions")


def read(name: Message, records: Records) -> Log:
    """A row for each annotation and control. Drafts, history and predictions are not labels."""
    log, seen = Log("Label Studio", name, finalise=_finalise), set()
    for place, task in records:
        data = {key: value for key, value in task["data"].items() if key not in NOT_DATA}
        data = {"task": next(iter(data.values()))} if len(data) == 1 and "key" not in data else data
        for annotation in task.get("annotations") or task.get("completions") or [{}]:
            why = "repeated" if annotation.get("id", object()) in seen else _skip_reason(annotation)
            seen.add(annotation.get("id"))
            values = {} if why else dict(filter(None, map(_value, annotation["result"])))
            if not values:
                log.skipped[why or "with no choice, rating or number"] += 1
            who = annotation.get("completed_by")
            who = who.get("id") if isinstance(who, dict) else who  # Never the e-mail address.
            for control, value in values.items():
                log.add(
                    place,
                    data | {"annotator": f"annotator-{who}", "label": value, "_score": control},
                )
            if values and any(
                str(part.get("origin")).startswith("prediction") for part in annotation["result"]
            ):
                log.remarks.append("Some labels were pre-filled by a model, and so were not blind.")
    return log


def _skip_reason(annotation: Record) -> str:
    if not annotation:
        return "not annotated"
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "cancelled"
    if dig(annotation, "reviews", -1, "accepted") is False:
        return "rejected in review"
    return "" if annotation.get("result") else "empty"


def _value(result: Record) -> tuple[str, Any] | None:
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
            f"Choose one of the controls of {log.name} with `source(columns={{'label': 'NAME'}})`."
        )
    log.filter_rows(lambda row: row["_score"] in chosen, "of other controls")
