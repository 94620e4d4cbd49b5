"""A page is sent to others, so it names files without their folders.

A result holds paths only within its sentences, so they are known by their shape.
"""

import re
from dataclasses import replace

from judgecal.messages import Message, Notice
from judgecal.report.document import Report, ReportTable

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


def with_untyped_messages(report: Report, *, shared: bool) -> Report:
    """The report with the options and paths of its plain strings found by their shape."""
    folders = list(filter(None, map(FOLDER_OF_TABLES.match, report.notes)))

    def cut(text: str) -> str:
        for folder in folders:
            text = text.replace(folder["above"] + folder["name"], folder["name"])
        return FROM_THE_ROOT.sub("", BEFORE_A_FILE.sub("", text))

    def typed(text: str, paths: bool = False) -> str:
        parts = text.parts if isinstance(text, Message) else [text]
        return Message.from_parts(
            Message(cut(part) if shared and paths else part) if isinstance(part, str) else part
            for part in parts
        )

    def typed_table(table: ReportTable) -> ReportTable:
        rows = [[typed(c, True) if c.endswith(".") else c for c in row] for row in table.rows]
        return replace(table, rows=rows)

    return replace(
        report,
        answer=[replace(part, text=typed(part.text)) for part in report.answer],
        warnings=[Notice(each.code, typed(each.message, True)) for each in report.warnings],
        tables=[typed_table(table) for table in report.tables],
    )
