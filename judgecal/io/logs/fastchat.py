"""FastChat's MT-Bench files: single grades, pairs judged in both orders, and people's votes.

FastChat takes the first verdict in a judge's text. Where the last differs, it is kept in the column
`last_word`. Checked on real grades and pairs, and for votes against its source.
"""

import re
from typing import Any

from judgecal.io.json_files import Record
from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.io.sources import Source
from judgecal.messages import Message

RECORD_KEYS = (
    ("model", "score", "judgment"),
    ("model_1", "g1_winner"),
    ("model_a", "winner", "judge", "turn"),
)
"""What marks a single grade, a pairwise judgment and a vote."""
RATING = re.compile(r"\[\[(\d+\.?\d*)\]\]")
LETTER = re.compile(r"\[\[([ABC])\]\]")
WINNERS = {"model_1": "a", "model_2": "b", "model_a": "a", "model_b": "b"}
HUMAN_JUDGE = re.compile(r"expert|author|arena_user|human")
NO_GRADE = "with no grade"


def recognises(record: Any) -> bool:
    """Whether this is one of FastChat's judgments or votes."""
    return any(has_keys(record, "question_id", *keys) for keys in RECORD_KEYS)


def read(name: Message, records: Records) -> Log:
    """A row for each grade, each order of a pair, or each vote. A question is a cluster."""
    log = Log("FastChat", name, finalise=_finalise)
    for place, record in records:
        question = str(record["question_id"])
        judge = record.get("judge") or record.get("judge_model") or "judge"
        row = {
            "task": question,
            "judge": judge[0] if isinstance(judge, list) else judge,
            "_time": record.get("tstamp") or 0,
        }
        if "turn" in record:
            turn = record["turn"]
            row |= {"task": f"{question}-t{turn}", "cluster": question, "turn": turn}
        if "score" in record:
            _add_single_grade(log, place, record, row)
        elif "g1_winner" in record:
            _add_pairwise_judgment(log, place, record, row)
        else:
            _add_vote(log, place, record, row)
    return log


def _add_single_grade(log: Log, place: int, record: Record, row: Record) -> None:
    score, ratings = record["score"], RATING.findall(str(record["judgment"]))
    unscored = ""
    if score is None or score == -1:
        unscored = NO_GRADE
    elif not 1 <= score <= 10:
        unscored = "off the scale"
    elif ratings and float(ratings[-1]) != score:
        row["last_word"] = ratings[-1]
    row |= {
        "agent": record["model"],
        "verdict": "" if unscored else score,
        "unscored": unscored,
        "scale": "1 to 10",
        "explanation": record["judgment"],
    }
    prompt, output = _question_and_answer(record.get("user_prompt") or "", "")
    log.add(place, row, prompt=prompt, output=output)


def _add_pairwise_judgment(log: Log, place: int, record: Record, shared: Record) -> None:
    """FastChat has mapped its winners back to models. Letters in a judgment still name slots."""
    shared |= {"agent_a": record["model_1"], "agent_b": record["model_2"]}
    judge_prompt = record.get("g1_user_prompt") or ""
    question, first = _question_and_answer(judge_prompt, "A")
    _, second = _question_and_answer(judge_prompt, "B")
    prompt = record.get("question") or question
    outputs = [record.get("answer_1", first), record.get("answer_2", second)]
    games = {"both": "g1"} if "m1_score" in record else {"ab": "g1", "ba": "g2"}
    for order, game in games.items():
        verdict = _winner(str(record[f"{game}_winner"]))
        judgment = str(record.get(f"{game}_judgment", ""))
        row = shared | {"order": order, "verdict": verdict, "unscored": "" if verdict else NO_GRADE}
        letters = LETTER.findall(judgment)
        if verdict and letters and order != "both":
            last_word = {"A": order[0], "B": order[1], "C": "tie"}[letters[-1]]
            if last_word != verdict:
                row["last_word"] = last_word
        row["explanation"] = judgment
        log.add_pair(place, row, prompt, outputs)


def _add_vote(log: Log, place: int, record: Record, row: Record) -> None:
    outcome, turn = str(record["winner"]), int(record["turn"])
    winner = _winner(outcome)
    row |= {"agent_a": record["model_a"], "agent_b": record["model_b"]}
    if HUMAN_JUDGE.match(row["judge"]):
        row |= {"annotator": row["judge"], "judge": "", "label": winner}
    else:
        row |= {
            "order": "both",
            "verdict": "flip" if "inconsistent" in outcome else winner,
            "unscored": "" if winner else NO_GRADE,
        }
    prompt = dig(record, "conversation_a", 2 * turn - 2, "content")
    outputs = [dig(record, f"conversation_{side}", 2 * turn - 1, "content") for side in "ab"]
    log.add_pair(place, row, prompt, outputs)


def _winner(outcome: str) -> str:
    return WINNERS.get(outcome, "tie" if "tie" in outcome else "")


def _question_and_answer(judge_prompt: str, letter: str) -> tuple[str | None, str | None]:
    """Extract the question and an assistant's answer. `letter` is '' if there is only one."""
    assistant = f"Assistant {letter or 'A'}"
    conversation = re.search(
        rf"(?s)<\|The Start of {assistant}'s Conv.*?\|>(.*)<\|The End of {assistant}'s",
        judge_prompt,
    )
    if conversation:
        earlier_turns, _, last_turn = conversation[1].rpartition(f"### {assistant}:")
        return re.sub(r"### Assistant [AB]:", "### Assistant:", earlier_turns), last_turn
    assistant = f"Assistant {letter}".strip()
    answer = re.search(
        rf"(?s)\[The Start of {assistant}'s Answer\](.*)\[The End of {assistant}'s", judge_prompt
    )
    question = re.search(r"(?s)\[(?:User )?Question\](.*?)\[The Start of", judge_prompt)
    return question[1] if question else None, answer[1] if answer else None


def _finalise(log: Log, source: Source) -> None:
    """FastChat appends to its files. Of a rerun's rows, keep the latest that has a verdict."""

    def call_of(row: Record) -> tuple[object, ...]:
        return tuple(map(row.get, ("task", "agent", "agent_a", "agent_b", "judge", "order")))

    best_last = sorted(log.rows, key=lambda row: (not row.get("unscored"), row["_time"]))
    best = {call_of(row): row for row in best_last}
    log.filter_rows(
        lambda row: "label" in row or best[call_of(row)] is row, "superseded by a rerun"
    )
    if n_misread := sum("last_word" in row for row in log.rows):
        log.remarks.append(
            f"In {n_misread:,} rows the judge's text ends on another verdict than the one that "
            "FastChat took from it. FastChat's is kept, and the other is in the column 'last_word'."
        )
