"""AlpacaEval's annotations.json, which does not record the order in which a pair was shown.

A weighted preference is a win for the likelier side. Checked against its source, at 0.6.6.
"""

from typing import Any

from judgecal.io.logs.log import Log, Records, has_keys, short_hash
from judgecal.messages import Message

TIES = (0, 1.5)
"""Older files write a tie as 0."""


def recognises(record: Any) -> bool:
    """Whether this is one of AlpacaEval's annotations."""
    return has_keys(record, "instruction", "preference", "output_1", "output_2")


def read(name: Message, records: Records) -> Log:
    """A row for each annotation."""
    log = Log("AlpacaEval", name)
    for place, record in records:
        verdict = _verdict(record["preference"])
        if verdict in ("a", "b") and record["preference"] not in (1, 2):
            log.remarks.append("Weighted preferences count as a win for the likelier side.")
        baseline = record.get("generator_1") or record.get("generator") or "baseline"
        candidate = record.get("generator_2") or "candidate"
        if baseline == candidate:
            log.skipped["comparing an agent with itself"] += 1
            continue
        row = {
            "task": short_hash(record["instruction"]),
            "agent_a": baseline,
            "agent_b": candidate,
            "judge": record.get("annotator") or "judge",
            "verdict": verdict,
            "unscored": "" if verdict else "grader failed",
            "dataset": record.get("dataset"),
            "baseline": baseline,
        }
        log.add_pair(place, row, record["instruction"], [record["output_1"], record["output_2"]])
    return log


def _verdict(preference: Any) -> str:
    """A preference runs from 1, for the baseline, to 2, for the candidate."""
    if preference in TIES:
        return "tie"
    if isinstance(preference, int | float) and 1 <= preference <= 2:
        return "b" if preference > 1.5 else "a"
    return ""
