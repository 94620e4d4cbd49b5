"""Standings as booktabs tables. One that would overrun a page is cut into several."""

import re
from collections.abc import Iterator, Sequence

from judgecal.data.ids import ONLY_AGENT
from judgecal.io import seals
from judgecal.messages import printable
from judgecal.report.document import Grid, grid_of, why_undefined
from judgecal.report.standings import Row, Standings
from judgecal.units import Units, level

MOST_ROWS = 35
MOST_CHARACTERS, BETWEEN_COLUMNS = 76, 3
OPENING = r"% Needs \usepackage{booktabs}. Names in other scripts need XeLaTeX or LuaLaTeX."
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


def standings_latex(tables: Sequence[Standings]) -> str:
    """Every table, each with a caption that says what its figures and intervals are."""
    floats = [text for table in tables for text in _floats(table)]
    return seals.sealed("\n\n".join([OPENING, *floats]), seals.TEX)


def escaped(text: str) -> str:
    """Text that LaTeX prints as it is written."""
    plain = "".join(ESCAPES.get(character, character) for character in printable(text))
    return LIGATURE.sub(r"\1{}", plain).replace("–", "--")


def _floats(table: Standings) -> Iterator[str]:
    is_corrected = any(row.corrected.value is not None for row in table.rows)
    cells = [_cells(table, row, is_corrected) for row in table.rows]
    n_names = len(table.rows[0].names)
    if [row.names for row in table.rows] == [{"agent": ONLY_AGENT}]:  # One product has no name.
        del cells[0]["Agent"]
        n_names = 0
    grid = grid_of("", cells, n_names)
    n_judges = len({judge for row in table.rows for judge in row.measured})
    n_own = len(grid.columns) - n_judges
    caption = _caption(table, is_corrected)
    for columns in _column_groups(grid, n_own):
        for start in range(0, len(grid.rows), MOST_ROWS):
            lines = _tabular(grid, columns, n_own, grid.rows[start : start + MOST_ROWS])
            opening = [r"\begin{table}", r"\centering\small", rf"\caption{{{escaped(caption)}}}"]
            yield "\n".join([*opening, r"\smallskip", *lines, r"\end{table}"])
            caption = f"{_title(table)}, continued."


def _cells(table: Standings, row: Row, is_corrected: bool) -> dict[str, str]:
    cells = {column.capitalize(): name for column, name in row.names.items()}
    if is_corrected:
        cells["Corrected"] = table.units.cell(row.corrected)
        cells["Rank"] = _rank(row) if any(each.rank for each in table.rows) else ""
        cells["Labels"] = "" if row.n_labelled is None else f"{row.n_labelled:,}"
    write = table.judge_units.value if is_corrected else table.judge_units.cell
    return cells | {f"{judge} ": write(each) for judge, each in row.measured.items()}


def _rank(row: Row) -> str:
    if not (rank := row.rank):
        return "n/a"
    return str(rank.rank) if rank.best == rank.worst else f"{rank.rank} ({rank.best}–{rank.worst})"


def _column_groups(grid: Grid, n_own: int) -> list[list[int]]:
    """The columns of each part. Judges that do not fit go to a later one, with the rows' names."""
    columns = zip(grid.columns, *grid.rows, strict=True)
    widths = [max(map(len, column)) + BETWEEN_COLUMNS for column in columns]
    groups = [list(range(n_own))]
    for judge in range(n_own, len(widths)):
        has_figures = len(groups[-1]) > grid.n_text
        if has_figures and sum(widths[i] for i in [*groups[-1], judge]) > MOST_CHARACTERS:
            groups.append(list(range(grid.n_text)))
        groups[-1].append(judge)
    return groups


def _tabular(
    grid: Grid, columns: Sequence[int], n_own: int, rows: Sequence[Sequence[str]]
) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(escaped(cells[i]) for i in columns) + r" \\"

    alignment = "".join("l" if i < grid.n_text else "r" for i in columns)
    return [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_over_the_judges(sum(i < n_own for i in columns), len(columns)),
        line(grid.columns),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _over_the_judges(n_before: int, n_columns: int) -> Iterator[str]:
    if n_judges := n_columns - n_before:
        yield "& " * n_before + rf"\multicolumn{{{n_judges}}}{{c}}{{Uncorrected}} \\"
        yield rf"\cmidrule(l){{{n_before + 1}-{n_columns}}}"


def _title(table: Standings) -> str:
    names = ", ".join(f"{column} {name}" for column, name in table.names.items())
    title = table.figure.capitalize() + _in(table.units)
    return f"{title} ({names})" if names else title


def _in(units: Units) -> str:
    return f", in{units.unit_word}" if units.unit_word else ""


def _caption(table: Standings, is_corrected: bool) -> str:
    intervals = f"{level(table.confidence)} confidence intervals"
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
    sentences += [table.note.strip(), why_undefined(row.corrected for row in table.rows)]
    return " ".join(filter(None, sentences))
