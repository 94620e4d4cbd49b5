"""Standings as booktabs tables. One that would overrun a page is cut into several."""

import re
from collections.abc import Iterator, Sequence

from judgecal.data.items import DEFAULT_AGENT
from judgecal.formatting import UNDEFINED, format_level
from judgecal.messages import Audience, printable
from judgecal.report.document import ReportTable, user_column
from judgecal.report.phrases import sentences, undefined_note
from judgecal.report.standings import StandingsRow, StandingsTable

MAX_ROWS = 35
MAX_WIDTH, COLUMN_PADDING = 76, 3
"""In characters, for the article class."""
HEADER_COMMENT = r"% Needs \usepackage{booktabs}. Names in other scripts need XeLaTeX or LuaLaTeX."
ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After the end of a row, LaTeX would take these for an argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
}
LIGATURE = re.compile(r"([-',])(?=\1)")


def standings_latex(standings: Sequence[StandingsTable]) -> str:
    """Every table, each with a caption that says what its figures and intervals are."""
    environments = [text for each in standings for text in _table_environments(each)]
    return "\n\n".join([HEADER_COMMENT, *environments]) + "\n"


def escape_latex(text: str) -> str:
    """Text that LaTeX prints as it is written."""
    escaped = printable(text).translate(str.maketrans(ESCAPES))
    return LIGATURE.sub(r"\1{}", escaped).replace("–", "--")


def _table_environments(standings: StandingsTable) -> Iterator[str]:
    """One table of standings, in as many pieces as it takes to fit the page."""
    table = _as_table(standings)
    n_judges = len({judge for row in standings.rows for judge in row.measured})
    first_judge = len(table.columns) - n_judges
    columns = zip(table.columns, *table.rows, strict=True)
    widths = [max(map(len, column)) + COLUMN_PADDING for column in columns]
    caption = _caption(standings)
    for shown in table.split_columns(widths, MAX_WIDTH, n_together=first_judge):
        for start in range(0, len(table.rows), MAX_ROWS):
            lines = [
                r"\begin{table}",
                r"\centering\small",
                rf"\caption{{{escape_latex(caption)}}}",
                r"\smallskip",
                *_tabular(table, shown, first_judge, table.rows[start : start + MAX_ROWS]),
                r"\end{table}",
            ]
            yield "\n".join(lines)
            caption = f"{_title(standings)}, continued."


def _as_table(standings: StandingsTable) -> ReportTable:
    """The cells. If nothing is corrected, the judges' own figures get their intervals."""
    is_corrected, has_ranks = standings.is_corrected, standings.has_ranks
    is_unnamed_product = [row.names for row in standings.rows] == [{"agent": DEFAULT_AGENT}]
    name_columns = [] if is_unnamed_product else list(standings.rows[0].names)
    judge_cell = standings.judge_units.value if is_corrected else standings.judge_units.cell
    rows = []
    for row in standings.rows:
        cells = {column.capitalize(): row.names[column] for column in name_columns}
        if is_corrected:
            cells["Corrected"] = standings.units.cell(row.corrected)
            cells["Rank"] = _rank_cell(row) if has_ranks else ""
            cells["Labels"] = "" if row.n_labelled is None else f"{row.n_labelled:,}"
        cells |= {user_column(judge): judge_cell(each) for judge, each in row.measured.items()}
        rows.append(cells)
    return ReportTable.from_rows("", rows, left=len(name_columns))


def _rank_cell(row: StandingsRow) -> str:
    rank = row.rank
    if not rank:
        return UNDEFINED
    return str(rank.rank) if rank.best == rank.worst else f"{rank.rank} ({rank.best}–{rank.worst})"


def _tabular(
    table: ReportTable, columns: Sequence[int], first_judge: int, rows: Sequence[Sequence[str]]
) -> Iterator[str]:
    """The lines of a `tabular` of some of the table's columns and rows."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(escape_latex(cells[i]) for i in columns) + r" \\"

    alignment = "".join("l" if i < table.n_left else "r" for i in columns)
    yield rf"\begin{{tabular}}{{{alignment}}}"
    yield r"\toprule"
    n_before = sum(i < first_judge for i in columns)
    if n_judges := len(columns) - n_before:
        yield "& " * n_before + rf"\multicolumn{{{n_judges}}}{{c}}{{Uncorrected}} \\"
        yield rf"\cmidrule(l){{{n_before + 1}-{len(columns)}}}"
    yield line(table.columns)
    yield r"\midrule"
    yield from map(line, rows)
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _title(standings: StandingsTable) -> str:
    title = standings.figure.capitalize()
    if standings.units.unit_word:
        title += f", in {standings.units.unit_word.strip()}"
    names = ", ".join(f"{column} {name}" for column, name in standings.names.items())
    return f"{title} ({names})" if names else title


def _caption(standings: StandingsTable) -> str:
    title, rows = _title(standings), standings.rows
    intervals = f"{format_level(standings.confidence)} confidence intervals"
    if not standings.is_corrected:
        return (
            f"{title}, as each judge measured it. Nothing here is corrected: "
            f"{rows[0].corrected.reason}. Brackets show {intervals}, which do not allow for the "
            "judge's errors."
        )
    parts = [f"{title}, corrected by {standings.corrected_by}."]
    if any(row.corrected.low is not None for row in rows):
        parts.append(f"Brackets after it show {intervals}, each for one figure on its own.")
    if standings.has_ranks:
        parts.append("Those after a rank show the plausible ranks, for all agents together.")
    parts.append("Uncorrected figures are each judge's own.")
    parts += [standings.note, undefined_note(row.corrected for row in rows)]
    return Audience(folders=False).render(sentences(*parts))
