"""Sheets to label, and a person at the page who needs no browser."""

import json
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd

import judgecal
from tests.helpers import outputs


class Visitor:
    def __init__(self, url, name, review=False):
        self.host, self.fields = url.split("/")[2], {"annotator": name, "review": review}
        self.fields["sheet"] = self.post("setup")["sheet"]

    def post(self, action, headers=(), **fields):
        """The reply, or the status if it is a refusal."""
        connection = HTTPConnection(self.host)
        headers = {"Content-Type": "application/json", **dict(headers)}
        connection.request("POST", f"/{action}", json.dumps(self.fields | fields), headers)
        response = connection.getresponse()
        assert not response.getheader("Access-Control-Allow-Origin")
        return json.load(response) if response.status == 200 else response.status

    def give(self, *labels):
        """Label the first screens."""
        for number, label in enumerate(labels):
            assert self.post("save", number=number, label=label)["questions"][0]["label"] == label


def draw(texts=None, verdict="pass", name="s.csv", double=0, **options):
    """Write v.csv, and a sheet of all these outputs."""
    texts = outputs(4) if texts is None else texts
    texts[["task", "agent"]].assign(verdict=verdict).to_csv("v.csv", index=False)
    budget = len(texts) * (1 + double)
    return judgecal.sample(
        "v.csv", outputs=texts, budget=budget, output=name, double=double, **options
    )


def draw_pairs(texts):
    """The same, for the two agents' outputs on each task."""
    tasks, (one, other) = texts["task"].unique(), texts["agent"].unique()
    verdicts = pd.DataFrame({"task": tasks, "agent_a": one, "agent_b": other, "verdict": "a"})
    verdicts.to_csv("v.csv", index=False)
    return judgecal.sample("v.csv", outputs=texts, budget=len(tasks), output="s.csv")


def draw_criteria(texts):
    """The same, with a pass or fail, a score and a category for each output."""
    ids = texts[["task", "agent"]].assign(judge="first")
    verdicts = [
        ids.assign(criterion="accurate", verdict="pass"),
        ids.assign(criterion="clarity", verdict=7, scale="1 to 10"),
        ids.assign(criterion="tone", verdict="warm"),
        ids.assign(criterion="tone", judge="second", verdict="cold"),
        ids.assign(criterion="tone", judge="third", verdict="rude"),
    ]
    pd.concat(verdicts).to_csv("v.csv", index=False)
    judgecal.sample("v.csv", outputs=texts, budget=len(texts), output="s.csv")


def type_in(row, name="s.csv", **cells):
    """Fill in a sheet's cells, as in a spreadsheet."""
    sheet = pd.read_csv(name, dtype=str, keep_default_na=False)
    sheet.loc[row, list(cells)] = list(cells.values())
    sheet.to_csv(name, index=False)


def lines(name="s.labels.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def saved(name="s.labels.jsonl"):
    return [line["label"] for line in lines(name)]
