"""The commands that reports name as the next step. Capitals stand for the user's files."""

import re
import shlex
from collections.abc import Mapping

SAMPLE = "judgecal sample VERDICTS --outputs OUTPUTS --budget 200 -o sheet.csv"
AUDIT = "judgecal audit VERDICTS LABELS"
GATE = "judgecal gate POLICY VERDICTS LABELS"


def between(command: str, baseline: str | None, candidate: str | None) -> str:
    """A command on two agents."""
    first, second = shlex.quote(baseline or "A"), shlex.quote(candidate or "B")
    return f"judgecal {command} --baseline {first} --candidate {second}"


def with_files(step: str, files: Mapping[str, str]) -> str:
    """Put in the names of the files that the user gave, and drop `--outputs` if there are none."""
    prose, *commands = step.split("\n")
    if files and "OUTPUTS" not in files:
        commands = [command.replace(" --outputs OUTPUTS", "") for command in commands]

    def named(word: re.Match[str]) -> str:
        return shlex.quote(files[word[0]]) if word[0] in files else word[0]

    return "\n".join([prose, *(re.sub(r"(?<= )[A-Z]+(?= |$)", named, c) for c in commands)])
