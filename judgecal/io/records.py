"""Tell which command wrote a JSON file, a page or a Markdown record, in any release.

This imports nothing heavy, so that a gate can withdraw its last record as soon as it starts.
"""

import json
import re
from pathlib import Path

from judgecal.io import limits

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
STARTS = (b"{", b"<!doctype html>", b"# Release gate")


def command_behind(path: Path) -> str | None:
    """The command whose result a file holds, if it holds that and nothing else."""
    with path.open("rb") as file:
        head = file.read(100).lstrip()
    if not head.startswith(STARTS) or path.stat().st_size > limits.FILE_BYTES:
        return None
    text = path.read_text("utf-8", "replace").strip()
    if text.startswith("{"):
        return _behind_json(text)
    if text.startswith("#"):
        return "gate" if GATE_MARKDOWN.fullmatch(text) else None
    page = PAGE.fullmatch(text) if ">Made with judgecal " in text else None
    title = page["title"] if page else ""
    return next((command for start, command in TITLES.items() if title.startswith(start)), None)


def _behind_json(text: str) -> str | None:
    try:
        names = json.loads(text).keys()
    except (ValueError, RecursionError):
        return None
    for command, results in FIELDS.items():
        if "schema_version" in names and any(fields <= names for fields in results):
            return command
    return None
