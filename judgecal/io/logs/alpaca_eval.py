"""AlpacaEval's annotations.json. The order in which a pair was shown is not saved there."""

from typing import Any

from judgecal.io.logs.log import Log, Records, has_keys, short_hash
from judgecal.messages import Message


def recognises(record: Any) -> bool:
    """Whether this is one of AlpacaEval's annotations."""
    return has_keys(record, "instruction", "preference", "output_1", "output_2")


def read(name: Message, records: Records) -> Log:
    """A row for each annotation. `preference` is 1 for the baseline and 2 for the candidate."""
    log = Log("AlpacaEval", name)
    for place, record in records:
        preference, verdict = record["preference"], ""
        if preference in (0, 1.5):  # Older files write a tie as 0.
            verdict = "tie"
        elif isinstance(preference, int | float) and 1 <= preference <= 2:
            verdict = "b" if preference > 1.5 else "a"
            if preference % 1:
                log.remarks.append("Weighted preferences count as a win for the likelier side.")
        row = {
            "task": short_hash(record["instruction"]),
            "agent_a": record.get("generator_1") or record.get("generator") or "baseline",
            "agent_b": record.get("generator_2") or "candidate",
            "judge": record.get("annotator") or "judge",
            "verdict": verdict,
            "unscored": "" if verdict else "grader failed",
            "dataset": record.get("dataset"),
        }
        row["baseline"] = row["agent_a"]
        if row["agent_a"] == row["agent_b"]:
            log.skipped["comparing an agent with itself"] += 1
        else:
            log.add_pair(
                place, row, record["instruction"], [record["output_1"], record["output_2"]]
            )
    return log
