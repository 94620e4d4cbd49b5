"""Tell which command wrote a JSON file, a page or a Markdown record, in any release.

This imports nothing heavy, so that a gate can withdraw its last record as soon as it starts.
"""

import json
import re
from collections.abc import Set
from pathlib import Path

from judgecal.io import limits, seals

DRY_RUN = "run --dry-run"
FIELDS = {
    "anchors": [{"n_anchors", "by_label"}],
    "audit": [
        {"thresholds", "judges"},
        {"kind", "criteria"},
        {"people", "n_labelled"},
        {"label_audits"},
    ],
    "compare": [{"conclusion", "gap"}],
    "correct": [{"of", "corrected"}, {"judge", "status", "gaps"}],
    "counts": [{"alternative", "arms"}],
    "demo": [{"audit", "true_gap"}],
    "gate": [{"decision", "rules", "hashes"}],
    "import": [{"tool", "n_used"}],
    "monitor": [{"alarms", "periods"}],
    "plan": [{"what", "design"}],
    "probe": [{"n_cases", "effects"}],
    "run": [{"calls", "graded"}],
    DRY_RUN: [{"calls", "prompt"}],
    "sample": [{"n_rows", "n_double"}],
}
"""For each command, and each result that it has, fields that no other result has together."""
TITLES = {
    "Judge audit of simulated data": "demo",
    "Judge audit": "audit",
    "Label audit": "audit",
    "Comparison": "compare",
    "Corrected": "correct",
    "Counts": "counts",
    "Release gate": "gate",
    "Import": "import",
    "Monitor": "monitor",
    "Plan": "plan",
    "Judge probe": "probe",
    "Run": "run",
    "Dry run": DRY_RUN,
    "Sample": "sample",
    "Anchors": "anchors",
}
"""How the title of each command's page starts. The first that fits counts."""
PAGE = re.compile(r"<!doctype html>.*?<title>(?P<title>[^<]*)</title>.*</html>", re.S)
GATE_MARKDOWN = re.compile(
    r"# Release gate\n\n(?:[^#\n].*\n\n)+?"
    r"\*\*(?:PASS|FAIL|UNDECIDED)\.\*\* .*\n\n"
    r"## Rules\n\n(?:\|.*\n)+\n"
    r"## Record\n(?:\n\|.*)+"
)
"""A gate's record as release 0.1.0 wrote it, with no seal."""
STARTS = (b"{", b"<!doctype html>", b"# ")


def command_behind(path: Path) -> str | None:
    """The command whose result a file holds, if it holds that and nothing else."""
    text = text_starting(path, *STARTS)
    if text.startswith("{"):
        return _behind_json(text)
    if text.startswith("#"):
        return _behind_markdown(text)
    page = PAGE.fullmatch(text) if ">Made with judgecal " in text else None
    return _with_title(page["title"]) if page else None


def text_starting(path: Path, *starts: bytes) -> str:
    """A file's text if it starts in one of these ways, and otherwise nothing."""
    with path.open("rb") as file:
        head = file.read(100).lstrip()
    if not head.startswith(starts) or path.stat().st_size > limits.FILE_BYTES:
        return ""
    return path.read_text("utf-8", "replace").strip()


def command_with(names: Set[str]) -> str | None:
    """The command whose result has these fields."""
    for command, results in FIELDS.items():
        if "schema_version" in names and any(fields <= names for fields in results):
            return command
    return None


def _with_title(title: str) -> str | None:
    return next((command for start, command in TITLES.items() if title.startswith(start)), None)


def _behind_markdown(text: str) -> str | None:
    if seals.is_sealed(text, seals.MARKUP):
        return _with_title(text.removeprefix("# "))
    return "gate" if GATE_MARKDOWN.fullmatch(text) else None


def _behind_json(text: str) -> str | None:
    try:
        return command_with(json.loads(text).keys())
    except (ValueError, RecursionError):
        return None
