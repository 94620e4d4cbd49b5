"""Eight made-up grades from each side, and what an audit of them counts."""

import json
import shlex

import pandas as pd

import judgecal
from tests.helpers import checked

JUDGE = ["pass"] * 5 + ["fail"] * 3
PEOPLE = ["pass"] * 4 + ["fail"] * 3 + ["pass"]
STARS = [1, 2, 3, 4, 5, 5, 4, 3]
OTHER_STARS = [1, 2, 3, 4, 5, 4, 3, 2]


def counts(document):
    """By criterion and judge: how many agree, and of how many."""
    return {
        (audit["criterion"], judge["judge"]): (judge["counts"]["agree"], judge["counts"]["n"])
        for audit in document.get("criteria", [document])
        for judge in audit["judges"]
    }


def only(agree, n):
    return {(None, "judge"): (agree, n)}


def read(*tables):
    return counts(checked(judgecal.audit(*map(pd.DataFrame, tables))).to_dict())


def offered(cli, *arguments):
    """The commands that a refusal prints."""
    lines = cli("audit", *arguments, code=2).stderr.splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("judgecal audit ")]


def pasted(cli, command):
    return json.loads(cli(*command, "--json", "-").stdout)
