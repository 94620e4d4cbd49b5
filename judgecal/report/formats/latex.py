"""Standings as booktabs tables. One that would overrun a page is cut into several."""

import re
from collections.abc import Iterator, Sequence

from judgecal.data.items import DEFAULT_AGENT
from judgecal.formatting import NumberFormat, format_level
from judgecal.io import seals
from judgecal.messages import printable
from judgecal.report.document import ReportTable, table_from_rows, undefined_note
from judgecal.report.standings import StandingsRow, StandingsTable

MAX_ROWS = 35
MAX_WIDTH, COLUMN_PADDING = 76, 3
HEADER_COMMENT = r"% Needs \usepackage{booktabs}. Names in other scripts need XeLaTeX or LuaLaTeX."
ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After a row's end, LaTeX would take these for an argument.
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


def standings_latex(tables: Sequence[StandingsTable]) -> str:
    """Every table, each with a caption that says what its figures and intervals are."""
    floats = [text for table in tables for text in _table_environments(table)]
    return seals.sealed("\n\n".join([HEADER_COMMENT, *floats]), seals.TEX)


def escape_latex(text: str) -> str:
    """Text that LaTeX prints as it is written."""
    plain = "".join(ESCAPES.get(character, character) for character in printable(text))
    return LIGATURE.sub(r"\1{}", plain).replace("–", "--")


def _table_environments(table: StandingsTable) -> Iterator[str]:
    is_corrected = any(row.corrected.value is not None for row in table.rows)
    cells = [_cells(table, row, is_corrected) for row in table.rows]
    n_names = len(table.rows[0].names)
    if [row.names for row in table.rows] == [{"agent": DEFAULT_AGENT}]:  # One product has no name.
        del cells[0]["Agent"]
        n_names = 0
    grid = table_from_rows("", cells, n_names)
    n_judges = len({judge for row in table.rows for judge in row.measured})
    n_own = len(grid.columns) - n_judges
    caption = _caption(table, is_corrected)
    for columns in _column_groups(grid, n_own):
        for start in range(0, len(grid.rows), MAX_ROWS):
            lines = _tabular(grid, columns, n_own, grid.rows[start : start + MAX_ROWS])
            opening = [
                r"\begin{table}",
                r"\centering\small",
                rf"\caption{{{escape_latex(caption)}}}",
            ]
            yield "\n".join([*opening, r"\smallskip", *lines, r"\end{table}"])
            caption = f"{_title(table)}, continued."


def _cells(table: StandingsTable, row: StandingsRow, is_corrected: bool) -> dict[str, str]:
    cells = {column.capitalize(): name for column, name in row.names.items()}
    if is_corrected:
        cells["Corrected"] = table.units.cell(row.corrected)
        cells["Rank"] = _rank(row) if any(each.rank for each in table.rows) else ""
        cells["Labels"] = "" if row.n_labelled is None else f"{row.n_labelled:,}"
    write = table.judge_units.value if is_corrected else table.judge_units.cell
    return cells | {f"{judge} ": write(each) for judge, each in row.measured.items()}


def _rank(row: StandingsRow) -> str:
    if not (rank := row.rank):
        return "n/a"
    return str(rank.rank) if rank.best == rank.worst else f"{rank.rank} ({rank.best}–{rank.worst})"


def _column_groups(grid: ReportTable, n_own: int) -> list[list[int]]:
    """The columns of each part. Judges that do not fit go to a later one, with the rows' names."""
    columns = zip(grid.columns, *grid.rows, strict=True)
    widths = [max(map(len, column)) + COLUMN_PADDING for column in columns]
    groups = [list(range(n_own))]
    for judge in range(n_own, len(widths)):
        has_figures = len(groups[-1]) > grid.n_text
        if has_figures and sum(widths[i] for i in [*groups[-1], judge]) > MAX_WIDTH:
            groups.append(list(range(grid.n_text)))
        groups[-1].append(judge)
    return groups


def _tabular(
    grid: ReportTable, columns: Sequence[int], n_own: int, rows: Sequence[Sequence[str]]
) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(escape_latex(cells[i]) for i in columns) + r" \\"

    alignment = "".join("l" if i < grid.n_text else "r" for i in columns)
    return [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_uncorrected_header(sum(i < n_own for i in columns), len(columns)),
        line(grid.columns),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _uncorrected_header(n_before: int, n_columns: int) -> Iterator[str]:
    if n_judges := n_columns - n_before:
        yield "& " * n_before + rf"\multicolumn{{{n_judges}}}{{c}}{{Uncorrected}} \\"
        yield rf"\cmidrule(l){{{n_before + 1}-{n_columns}}}"


def _title(table: StandingsTable) -> str:
    names = ", ".join(f"{column} {name}" for column, name in table.names.items())
    title = table.figure.capitalize() + _unit_suffix(table.units)
    return f"{title} ({names})" if names else title


def _unit_suffix(units: NumberFormat) -> str:
    return f", in{units.unit_word}" if units.unit_word else ""


def _caption(table: StandingsTable, is_corrected: bool) -> str:
    intervals = f"{format_level(table.confidence)} confidence intervals"
    if not is_corrected:
        return (
            f"{_title(table)}, as each judge measured it. Nothing here is corrected: "
            f"{table.rows[0].corrected.reason}. Brackets hold {intervals}, which do not allow "
            "for the judge's errors."
        )
    sentences = [f"{_title(table)}, corrected by {table.corrected_by}."]
    if any(row.corrected.low is not None for row in table.rows):
        sentences.append(f"Brackets after it hold {intervals}, each for one figure on its own.")
    if any(row.rank for row in table.rows):
        sentences.append("Those after a rank hold the plausible ranks, for all agents together.")
    sentences.append("Uncorrected figures are each judge's own.")
    sentences += [table.note.strip(), undefined_note(row.corrected for row in table.rows)]
    return " ".join(filter(None, sentences))
