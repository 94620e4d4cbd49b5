"""FastChat's MT-Bench files: single grades, pairs in both orders, and people's votes."""

import re
from typing import Any

from judgecal.io.json_files import Record
from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.io.sources import Source
from judgecal.messages import Message

RATING = re.compile(r"\[\[(\d+\.?\d*)\]\]")
LETTER = re.compile(r"\[\[([ABC])\]\]")
WINNERS = {"model_1": "a", "model_2": "b", "model_a": "a", "model_b": "b"}
MISREAD = (
    "In {:,} rows the judge's text ends on another verdict than the one that FastChat took from "
    "it. FastChat's is kept, and the other is in the column 'last_word'."
)
HUMAN_JUDGE = re.compile(r"expert|author|arena_user|human")


def recognises(record: Any) -> bool:
    """Whether this is one of FastChat's judgments or votes."""
    kinds = [
        ("model", "score", "judgment"),
        ("model_1", "g1_winner"),
        ("model_a", "winner", "judge", "turn"),
    ]
    return has_keys(record, "question_id") and any(has_keys(record, *keys) for keys in kinds)


def read(name: Message, records: Records) -> Log:
    """A row for each grade, each order of a pair, or each vote. A question is a cluster."""
    log = Log("FastChat", name, finalise=_keep_latest)
    for place, record in records:
        question = str(record["question_id"])
        judge = record.get("judge") or record.get("judge_model") or "judge"
        row = {"task": question, "judge": judge[0] if isinstance(judge, list) else judge}
        if "turn" in record:
            row |= {
                "task": f"{question}-t{record['turn']}",
                "cluster": question,
                "turn": record["turn"],
            }
        row["_time"] = record.get("tstamp") or 0
        if "score" in record:
            _add_single_grade(log, place, record, row)
        elif "g1_winner" in record:
            _add_pairwise_judgment(log, place, record, row)
        else:
            _add_vote(log, place, record, row)
    return log


def _keep_latest(log: Log, source: Source) -> None:
    """Files are appended to, so a rerun gives a second row. Votes are all kept."""

    def key(row: Record) -> tuple[object, ...]:
        return tuple(map(row.get, ("task", "agent", "agent_a", "agent_b", "judge", "order")))

    latest = {
        key(row): row
        for row in sorted(log.rows, key=lambda row: (not row.get("unscored"), row["_time"]))
    }
    log.filter_rows(lambda row: "label" in row or latest[key(row)] is row, "superseded by a rerun")
    if misread := sum("last_word" in row for row in log.rows):
        log.remarks.append(MISREAD.format(misread))


def _texts(prompt: str, letter: str) -> tuple[str | None, str | None]:
    """The question and an assistant's answer, from the judge's prompt."""
    who = f"Assistant {letter or 'A'}"
    turns = re.search(rf"(?s)<\|The Start of {who}'s Conv.*?\|>(.*)<\|The End of {who}'s", prompt)
    if turns:
        before, _, last = turns[1].rpartition(f"### {who}:")
        return re.sub(r"### Assistant [AB]:", "### Assistant:", before), last
    who = f"Assistant {letter}".strip()
    answer = re.search(rf"(?s)\[The Start of {who}'s Answer\](.*)\[The End of {who}'s", prompt)
    question = re.search(r"(?s)\[(?:User )?Question\](.*?)\[The Start of", prompt)
    return question[1] if question else None, answer[1] if answer else None


def _side(winner: str) -> str:
    return WINNERS.get(winner, "tie" if "tie" in winner else "")


def _add_single_grade(log: Log, place: int, record: Record, row: Record) -> None:
    score, said = record["score"], RATING.findall(str(record["judgment"]))
    why = ""
    if score is None or score == -1:
        why = "with no grade"
    elif not 1 <= score <= 10:
        why = "off the scale"
    elif said and float(said[-1]) != score:
        row["last_word"] = said[-1]
    row |= {"agent": record["model"], "verdict": "" if why else score, "unscored": why}
    prompt, output = _texts(record.get("user_prompt") or "", "")
    log.add(
        place,
        row | {"scale": "1 to 10", "explanation": record["judgment"]},
        prompt=prompt,
        output=output,
    )


def _add_pairwise_judgment(log: Log, place: int, record: Record, row: Record) -> None:
    row |= {"agent_a": record["model_1"], "agent_b": record["model_2"]}
    shown = record.get("g1_user_prompt") or ""
    question, first = _texts(shown, "A")
    _, second = _texts(shown, "B")
    prompt = record.get("question") or question
    outputs = [record.get("answer_1", first), record.get("answer_2", second)]
    # Winners are mapped back to models already. Letters in a judgment are still slots.
    games = {"both": "g1"} if "m1_score" in record else {"ab": "g1", "ba": "g2"}
    for order, game in games.items():
        winner, judgment = str(record[f"{game}_winner"]), str(record.get(f"{game}_judgment", ""))
        verdict = _side(winner)
        result = {
            "order": order,
            "verdict": verdict,
            "unscored": "" if verdict else "with no grade",
        }
        said, meant = LETTER.findall(judgment), dict(zip("ABC", [*order[:2], "tie"], strict=True))
        if verdict and said and order != "both" and meant[said[-1]] != verdict:
            result["last_word"] = meant[said[-1]]
        result["explanation"] = judgment
        log.add_pair(place, row | result, prompt, outputs)


def _add_vote(log: Log, place: int, record: Record, row: Record) -> None:
    winner, turn = str(record["winner"]), int(record["turn"])
    word = _side(winner)
    row |= {"agent_a": record["model_a"], "agent_b": record["model_b"]}
    if HUMAN_JUDGE.match(row["judge"]):
        row |= {"annotator": row["judge"], "judge": "", "label": word}
    else:
        row |= {"order": "both", "verdict": "flip" if "inconsistent" in winner else word}
        row |= {"unscored": "" if word else "with no grade"}
    prompt = dig(record, "conversation_a", 2 * turn - 2, "content")
    outputs = [dig(record, f"conversation_{side}", 2 * turn - 1, "content") for side in "ab"]
    log.add_pair(place, row, prompt, outputs)
