"""Arena-Hard's judgments, v0.1 and v2.0. Its scores name slots, and are mapped back here."""

import re
from typing import Any

from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.messages import Message

UNNAMED_BASELINE = "baseline"
SCORE = re.compile(r"([AB])(>>|>|=|<<|<)([AB])")
TAG = re.compile(r"(?m)^<\|[^|\n]+\|>$")


def recognises(record: Any) -> bool:
    """Whether this is one of Arena-Hard's judgments."""
    return has_keys(record, "games", "model", "judge")


def read(name: Message, records: Records) -> Log:
    """A row for each game. In the first the baseline is in slot A; in the second, the candidate."""
    log = Log("Arena-Hard", name)
    for place, record in records:
        if not record.get("baseline"):
            log.remarks.append(
                f"The log does not name its baseline, so it is called '{UNNAMED_BASELINE}'."
            )
        task = record["uid"] if "uid" in record else record["question_id"]
        row = {
            "task": task,
            "agent_a": record.get("baseline") or UNNAMED_BASELINE,
            "agent_b": record["model"],
        }
        row |= {"judge": record["judge"], "category": record.get("category")}
        prompt, outputs = _texts(dig(record, "games", 0))
        for i, order in enumerate(("ab", "ba")):
            game = dig(record, "games", i)
            judgment = dig(game, "judgment")
            verdict = _winner(dig(game, "score"), order)
            result = {
                "order": order,
                "verdict": verdict,
                "unscored": "" if verdict else "with no grade",
                "explanation": dig(judgment, "answer") or judgment,
            }
            log.add_pair(place, row | result, prompt, outputs)
    return log


def _texts(game: Any) -> tuple[str | None, list[str | None]]:
    """The prompt and the two answers. Each answer stands between a start and an end tag."""
    shown = dig(game, "user_prompt") or dig(game, "prompt", -1, "content")
    match TAG.split(shown or ""):
        case [_, prompt, first, _, second, _]:
            return prompt, [first, second]
    return None, [None, None]


def _winner(score: Any, order: str) -> str:
    match = SCORE.fullmatch(str(score).replace(" ", ""))
    if not match or match[1] == match[3]:
        return ""
    left, sign, right = match.groups()
    if sign == "=":
        return "tie"
    slot = left if ">" in sign else right
    return order["AB".index(slot)]
