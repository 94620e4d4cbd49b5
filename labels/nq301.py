"""Fetch a real example: two InstructGPT agents on 301 questions, two LLM judges, people's labels.

Usage: python labels/nq301.py [--source URL_OR_FOLDER] [--to FOLDER]
"""

import argparse
import csv
import hashlib
import io
import json
import re
import string
import sys
from pathlib import Path
from urllib.request import urlopen

COMMIT = "8b9317d0f0c92b52e1c71c0168dff74b5f76a5f4"
SOURCE = f"https://raw.githubusercontent.com/ehsk/OpenQA-eval/{COMMIT}"
CREDIT = f"""\
The answers, labels and verdicts are by Ehsan Kamalloo, Nouha Dziri, Charles Clarke and Davood
Rafiei: Evaluating Open-Domain Question Answering in the Era of Large Language Models, ACL 2023.
They come from github.com/ehsk/OpenQA-eval at {COMMIT}, under the MIT
licence, and are reshaped here. The questions are from Natural Questions.
"""
OUTPUTS = "data/model_outputs/NQ301_text-davinci-003_{}.jsonl".format
FILES = {
    "people": (
        "data/NQ301_human.tsv",
        "45ea9fa6106eb3a094efef41de12ce5b0bc88522cf310bcdf99277d4d297890e",
    ),
    "gpt-4": (
        "data/NQ301_gpt-4.tsv",
        "90ac9b7d868726908802d42d8f846b2f61e8bda557c352d8188a8965d9437ac6",
    ),
    "text-davinci-003": (
        "data/NQ301_text-davinci-003.tsv",
        "becc5e8a146f3c8f646c4b31a05cab4436bdf31fb1f86367e61ebeeef79a27e3",
    ),
    "instructgpt-fewshot": (
        OUTPUTS("fewshot-n64"),
        "5dec1f3909788782b818259d3ec5315ed0bd56e367a1e5ae25581c86d3f25656",
    ),
    "instructgpt-zeroshot": (
        OUTPUTS("zeroshot"),
        "cc24fab0f974916a691d0b169de259363d469d0330e4735af2efa905e97481c4",
    ),
}
LARGEST = 10_000_000


def fetch(source, path, expected):
    """One file's text, once its SHA-256 is the expected one."""
    place = f"{source.rstrip('/')}/{path}"
    try:
        with (
            urlopen(place, timeout=60)
            if re.match("https?://", place)
            else Path(place).open("rb") as file
        ):
            data = file.read(LARGEST)
    except OSError as error:
        sys.exit(f"Cannot read {place}: {error}. Give a clone of the repository as --source.")
    if hashlib.sha256(data).hexdigest() != expected:
        sys.exit(f"{place} is not the file of commit {COMMIT}. Check out that commit.")
    return data.decode()


def key(question, answer):
    """The authors labelled each answer once, whatever its case, punctuation and articles."""
    words = answer.lower().translate(str.maketrans("", "", string.punctuation))
    words = " ".join(re.sub(r"\b(a|an|the)\b", " ", words).split())
    return question, words.lstrip("0") if words.isdigit() else words  # Their sheet has 07 as 7.


def word(reply):
    """A reply that starts with neither yes nor no is unscored."""
    start = re.match(r"(yes|no)\b", reply.strip().lower())
    return {"yes": "pass", "no": "fail"}[start[1]] if start else ""


def tables(texts):
    rows = {
        name: list(csv.reader(io.StringIO(texts[name]), delimiter="\t"))[1:]
        for name in list(FILES)[:3]
    }
    labelled = {key(row[1], row[2]): word(row[3]) for row in rows["people"]}
    replies = {
        "gpt-4": {key(row[1], row[2]): row[-1] for row in rows["gpt-4"]},
        # This file lacks the tab after the question, but its rows follow the people's file.
        "text-davinci-003": {
            key(h[1], h[2]): row[-1]
            for h, row in zip(rows["people"], rows["text-davinci-003"], strict=True)
        },
    }
    number = {row[1]: int(row[0]) for row in rows["people"]}
    outputs, verdicts, labels = [], [], []
    for agent in list(FILES)[3:]:
        for record in map(json.loads, texts[agent].splitlines()):
            question, answer = record["question"], record["prediction"]
            answer = answer[0] if isinstance(answer, list) else answer
            ids, found = (
                {"task": f"nq{number[question]:03d}", "agent": agent},
                key(question, answer),
            )
            outputs.append(
                ids | {"prompt": question, "reference": record["answer"], "output": answer}
            )
            labels.append(ids | {"label": labelled.get(found, "")})
            for judge, said in replies.items():
                reply = said.get(found, "")
                verdicts.append(
                    ids | {"judge": judge, "verdict": word(reply), "explanation": reply}
                )
    return {"outputs": outputs, "verdicts": verdicts, "labels": labels}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--source", default=SOURCE, help="the repository's URL, or a local clone")
    parser.add_argument("--to", type=Path, default=Path("nq301"), help="the folder to write")
    arguments = parser.parse_args()
    made, folder = (
        tables({name: fetch(arguments.source, *file) for name, file in FILES.items()}),
        arguments.to,
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in made.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "CREDIT.txt").write_text(CREDIT)
    print(f"{CREDIT}\nNext: judgecal audit {folder}/verdicts.jsonl {folder}/labels.jsonl", end=" ")
    print(f"--outputs {folder}/outputs.jsonl")


if __name__ == "__main__":
    main()
