"""Take the folders out of the paths in a report's sentences, before it goes to someone else.

A saved result does not say which words are paths, so they are told by their look.
"""

import re
from dataclasses import replace

from judgecal.report.document import Report

START = r"""(?<![^\s'"(])"""
ROOT = r"(?:~|[A-Za-z]:|\\)?[/\\](?=\S)"
WORD = r"[^\s/\\]+"
FOLDER = rf"{WORD}(?:(?<![.,:;]) {WORD}){{0,3}}[/\\]"
"""After a root, a folder's name may have a few spaces, but it does not run over a clause's end."""
ENDING = r"\.(?i:[ct]sv|txt|jsonl?|xlsx?|ods|parquet|eval|ya?ml|sqlite|db|html|gz|zip)\b"
ABSOLUTE = rf"{ROOT}(?:{FOLDER})*(?=[^/\\,;:]*?{ENDING})"
RELATIVE = rf"""(?:[^\s/\\'"(:]+[/\\])+(?={WORD}{ENDING})"""
BEFORE_A_FILE = re.compile(rf"{START}(?:{ABSOLUTE}|{RELATIVE})")
FROM_THE_ROOT = re.compile(rf"{START}{ROOT}(?:{FOLDER})+(?={WORD})")


def without_folders(report: Report) -> Report:
    """The report with files by their names alone. Tables are kept, as they hold users' ids."""
    return replace(
        report,
        about=_files(report.about),
        answer=[replace(finding, text=_files(finding.text)) for finding in report.answer],
        reading=list(map(_any_path, report.reading)),
        notes=list(map(_any_path, report.notes)),
        next_step=_files(report.next_step),
    )


def _files(text: str) -> str:
    """An agent may be named like a path, as in /models/base, so a file's ending must follow."""
    return BEFORE_A_FILE.sub("", text)


def _any_path(text: str) -> str:
    return FROM_THE_ROOT.sub("", _files(text))
