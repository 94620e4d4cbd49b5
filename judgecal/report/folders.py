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
    folders, names = list(filter(None, map(FOLDER_OF_TABLES.match, report.notes))), _names(report)

    def cut(text: str) -> str:
        for folder in folders:
            text = text.replace(folder["above"] + folder["name"], folder["name"])
        return FROM_THE_ROOT.sub("", BEFORE_A_FILE.sub("", text))

    def prose(text: str) -> str:
        parts = names.split(text)
        parts[::2] = map(cut, parts[::2])
        return "".join(parts)

    report = reworded(report, prose, lambda cell: prose(cell) if _is_a_sentence(cell) else cell)
    return replace(report, next_step=prose(report.next_step))


def _is_a_sentence(cell: str) -> bool:
    return cell.endswith(".")


def _names(report: Report) -> re.Pattern[str]:
    """The names in its tables that look like paths. Cut short, two agents could become one."""
    grids = [*report.brief, *report.lead]
    cells = {cell for grid in grids for row in (grid.columns, *grid.rows) for cell in row}
    names = [cell for cell in cells if "/" in cell and not _is_a_sentence(cell)]
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"{START}({either})(?![\w/]|\.\w)")
