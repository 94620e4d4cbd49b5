"""Arena-Hard's judgments, v0.1 and v2.0. Its scores name slots, which are mapped back to agents.

`>>` counts as one win, where Arena-Hard counts three. Checked on a real v0.1 file, and against the
source of v2.0.
"""

import re
from typing import Any

from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.messages import Message

UNNAMED_BASELINE = "baseline"
UNNAMED_BASELINE_REMARK = "The log does not name its baseline, so it is called 'baseline'."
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
            log.remarks.append(UNNAMED_BASELINE_REMARK)
        shared = {
            "task": record["uid"] if "uid" in record else record["question_id"],
            "agent_a": record.get("baseline") or UNNAMED_BASELINE,
            "agent_b": record["model"],
            "judge": record["judge"],
            "category": record.get("category"),
        }
        prompt, outputs = _texts(dig(record, "games", 0))
        for number, order in enumerate(("ab", "ba")):
            game = dig(record, "games", number)
            judgment = dig(game, "judgment")
            verdict = _winner(dig(game, "score"), order)
            row = shared | {
                "order": order,
                "verdict": verdict,
                "unscored": "" if verdict else "with no grade",
                "explanation": dig(judgment, "answer") or judgment,
            }
            log.add_pair(place, row, prompt, outputs)
    return log


def _texts(game: Any) -> tuple[str | None, list[str | None]]:
    """The question and the two answers, each of which is between tags in the judge's prompt."""
    judge_prompt = dig(game, "user_prompt") or dig(game, "prompt", -1, "content")
    match TAG.split(judge_prompt or ""):
        case [_, prompt, first, _, second, _]:
            return prompt, [first, second]
    return None, [None, None]


def _winner(score: Any, order: str) -> str:
    """The winning agent for a score such as 'B>>A', or '' if the score cannot be read."""
    match = SCORE.fullmatch(str(score).replace(" ", ""))
    if not match or match[1] == match[3]:
        return ""
    left, sign, right = match.groups()
    if sign == "=":
        return "tie"
    winning_slot = left if ">" in sign else right
    return order["AB".index(winning_slot)]
