"""A page is sent to others, so it names files without their folders.

A result holds paths only within its sentences, so they are known by their shape.
"""

import re
from dataclasses import replace

from judgecal.report.document import Report, reworded

ENDING = (
    r"\.(?i:csv|tsv|txt|jsonl?|ndjson|parquet|xlsx?|xlsm|ods|eval|gz|zst|zip|ya?ml|sqlite|html)\b"
)
START = r"(?<![^\s'\"(=])"
ROOT = r"(?:~?/|[A-Za-z]:[/\\]|\\\\|\.\.?[/\\])"
WORD = r"[^\s/\\]+"
FOLDER = rf"(?!{WORD}{ENDING}[\s,;:.'])(?:{WORD}(?<![.,;:]) ){{0,4}}(?!{WORD}{ENDING}\s){WORD}[/\\]"
"""A folder's name may have a few spaces. It does not run on past a file or a clause."""
PLAIN_FOLDER = r"[^\s/\\'\"(=]+[/\\]"
FILE = rf"(?:{WORD} ){{0,4}}?{WORD}{ENDING}"
BEFORE_A_FILE = re.compile(
    rf"{START}(?:{ROOT}(?:{FOLDER})*(?={FILE})|(?:{PLAIN_FOLDER})+(?={WORD}{ENDING}))"
)
FROM_THE_ROOT = re.compile(rf"{START}{ROOT}(?:{FOLDER})+(?=\S)")
FOLDER_OF_TABLES = re.compile(r"(?P<above>.+[/\\])(?P<name>.+) holds [\d,]+ tables, read as one")


def without_folders(report: Report) -> Report:
    """The report with each path cut to its last part. Users' own names and texts stay."""
    folders = list(filter(None, map(FOLDER_OF_TABLES.match, report.notes)))

    def of_files(text: str) -> str:
        for folder in folders:
            text = text.replace(folder["above"] + folder["name"], folder["name"])
        return BEFORE_A_FILE.sub("", text)

    def of_any(text: str) -> str:
        return FROM_THE_ROOT.sub("", of_files(text))

    def of_cell(text: str) -> str:
        is_a_sentence = text.endswith(".")
        return of_any(text) if is_a_sentence else text

    report = reworded(report, of_files, of_cell)
    return replace(
        report,
        about=of_any(report.about),
        reading=list(map(of_any, report.reading)),
        notes=list(map(of_any, report.notes)),
        next_step=of_files(report.next_step),
    )
