"""The commands that reports name as the next step. Capitals stand for the user's files."""

import shlex

SAMPLE = "judgecal sample VERDICTS --outputs OUTPUTS --budget 200 -o sheet.csv"
AUDIT = "judgecal audit VERDICTS LABELS"
ADD_TO_SHEET = "judgecal sample VERDICTS --outputs OUTPUTS --budget 100 --add-to SHEET -o more.csv"
CARRY_ON = "sample VERDICTS --outputs OUTPUTS --earlier LABELS --budget 100 -o next.csv"
GATE = "judgecal gate POLICY VERDICTS LABELS"


def between(command: str, baseline: str | None, candidate: str | None) -> str:
    """A command on two agents."""
    first, second = shlex.quote(baseline or "A"), shlex.quote(candidate or "B")
    return f"judgecal {command} --baseline {first} --candidate {second}"
