"""Charts as SVG, inline for the page or as files. Series differ in shape as well as in colour."""

import html
import io
import itertools
import math
import os
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from judgecal.io import seals
from judgecal.io.output_file import output_files
from judgecal.messages import printable
from judgecal.report.document import (
    Chart,
    IntervalChart,
    LineChart,
    Report,
    StackedBarChart,
    TimelineChart,
    TradeOffChart,
)
from judgecal.stats.arrays import Floats

ORANGE, BLUE, INK = "#b4530a", "#0b5cad", "#1b1f24"
PURPLE, GREEN, RED = "#7a3e9d", "#1a7f5a", "#a11d4a"
SOFT, GRID, STRIPE, TINT, PAPER = "#57606a", "#e3e6ea", "#f5f6f8", "#fbe3cd", "#ffffff"
CSS_VARIABLES = {
    ORANGE: "orange",
    BLUE: "blue",
    INK: "ink",
    PURPLE: "purple",
    GREEN: "green",
    RED: "red",
    SOFT: "soft",
    GRID: "grid",
    STRIPE: "stripe",
    TINT: "tint",
    PAPER: "paper",
}
"""Each colour's name in templates/colours.css, whose dark scheme overrides it."""
SERIES_COLOURS = (ORANGE, BLUE, INK, PURPLE, GREEN, RED)
SERIES_MARKERS = "osD^vP"
MATPLOTLIB_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "judgecal",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": SOFT,
    "axes.axisbelow": True,
    "grid.color": GRID,
}
WIDTH_INCHES, HEIGHT_INCHES, LINE_INCHES = 5.6, 3.6, 0.18
LABEL_CHARACTERS, TICK_CHARACTERS = 24, 12
MAX_THREE_COLUMN_LABEL = 16
MAX_NAME_LINES = 3
NAME_PIECE = re.compile(r"[^\W_]{1,12}[\W_]?|.")
"""A word of a name with the separator after it, or a part of a very long word."""
MAX_TICKS = 7

MAX_FILE_NAME = 80
TITLE_SIZE, NOTE_SIZE, HEADING_MARGIN = 12, 9, 6
LINE_HEIGHT, LETTER_WIDTH = 1.3, 0.6
"""As multiples of the font's size. The width is ample for any sans-serif font."""
VIEW_BOX = re.compile(r'viewBox="0 0 (?P<width>[\d.]+) (?P<height>[\d.]+)"')


def svg_for_page(chart: Chart) -> str:
    """A chart whose colours are CSS variables, so that the page's dark scheme can change them."""

    def as_variable(colour: re.Match[str]) -> str:
        name = CSS_VARIABLES.get(colour[0])
        return f"var(--chart-{name}, {colour[0]})" if name else colour[0]

    def recolour(tag: re.Match[str]) -> str:
        # A hatch has its colour in an attribute, where a variable would not work.
        styled = re.sub(r' fill="(#\w+)"', r' style="fill: \1"', tag[0])
        return re.sub(r"(?<=: )#[0-9a-f]{6}", as_variable, styled)

    return re.sub(r"<[^>]*>", recolour, chart_svg(chart))


def write_charts(report: Report, folder: Path, *, force: bool = False) -> list[Path]:
    """Write every chart of a page as a file, or none if one of the files may not be replaced."""
    drawings: dict[str, str] = {}
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Chart) and block.rows:
                # The section's title names the chart's judge or criterion.
                name = _file_name(f"{section.title} {block.title}", taken=drawings)
                title = ". ".join(filter(None, [section.heading, block.title]))
                drawings[name] = _with_heading(chart_svg(block), title, block.note)
    remedy = "Move it, or name another folder."
    files = output_files({folder / name: "chart" for name in drawings}, force=force, remedy=remedy)
    for name, drawing in drawings.items():
        files[folder / name].write_text(drawing, seals.MARKUP)
    return list(files)


def chart_svg(chart: Chart) -> str:
    """Draw a chart. matplotlib escapes the text, and the browser sets it in its own fonts."""
    buffer = io.StringIO()
    with matplotlib.rc_context(MATPLOTLIB_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        axes = _draw(chart)
        figure = axes.get_figure(root=True)
        assert figure is not None
        _add_legend(figure, axes.get_legend_handles_labels()[1])
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=no_metadata)
    document = buffer.getvalue()
    # Several charts share a page, where their ids would clash and their styles would leak.
    svg = re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :])
    return re.sub(r"<style.*?</style>", "", svg, count=1, flags=re.DOTALL)


# Drawing


def _draw(chart: Chart) -> Axes:
    match chart:
        case IntervalChart():
            return _draw_intervals(chart)
        case StackedBarChart():
            return _draw_stacked_bars(chart)
        case LineChart():
            return _draw_lines(chart)
        case TradeOffChart():
            return _draw_trade_off(chart)
        case TimelineChart():
            return _draw_timeline(chart)


def _draw_intervals(chart: IntervalChart) -> Axes:
    n_series, factor = len(chart.series), chart.units.factor
    axes = _row_axes([label for label, _ in chart.rows], chart.axis, 0.14 + 0.11 * n_series)
    axes.locator_params(axis="x", integer=chart.integer_ticks)
    if chart.reference is not None:
        axes.axvline(chart.reference * factor, color=SOFT, linewidth=1)
    for i, name in enumerate(_fit_labels(chart.series)):
        offset = (i - (n_series - 1) / 2) * 0.7 / n_series  # Spreads the series within a row.
        placed = [(y + offset, estimates[i]) for y, (_, estimates) in enumerate(chart.rows)]
        points = [(e.value * factor, y) for y, e in placed if e.value is not None]
        bars = [(y, *e.scaled(factor).limits) for y, e in placed if e.low is not None]
        colour = SERIES_COLOURS[i % len(SERIES_COLOURS)] if n_series > 1 else BLUE
        if bars:
            axes.hlines(*zip(*bars, strict=True), color=colour, linewidth=1.6)
        axes.plot(
            [x for x, _ in points],
            [y for _, y in points],
            SERIES_MARKERS[i % len(SERIES_MARKERS)],
            color=colour,
            markerfacecolor=PAPER if i == 0 and n_series > 1 else colour,
            markersize=5.5,
            label=name.lstrip("_"),  # matplotlib hides a label that starts so.
        )
    return axes


def _draw_stacked_bars(chart: StackedBarChart) -> Axes:
    labels, *parts = zip(*chart.rows, strict=True)
    first, second = np.array(parts) * chart.units.factor
    axes, rows = _row_axes(labels, chart.axis, 0.4), range(len(labels))
    axes.use_sticky_edges = False
    axes.barh(rows, first, 0.5, color=BLUE, label=chart.parts[0])
    start = np.where(first * second > 0, first, 0)  # Parts of opposite signs both start at zero.
    axes.barh(
        rows, second, 0.5, start, label=chart.parts[1], color=TINT, edgecolor=ORANGE, hatch="///"
    )
    axes.plot(first + second, rows, "D", color=INK, markeredgecolor=PAPER, label=chart.total)
    axes.axvline(0, color=SOFT, linewidth=1)
    return axes


def _draw_lines(chart: LineChart) -> Axes:
    axes = Figure(figsize=(WIDTH_INCHES, HEIGHT_INCHES), layout="constrained").add_subplot()
    names = _fit_labels([name for name, _, _ in chart.rows])
    for i, (_, x, y) in enumerate(chart.rows):
        axes.plot(
            x,
            y,
            label=names[i],
            color=SERIES_COLOURS[(i + 1) % len(SERIES_COLOURS)],
            marker=SERIES_MARKERS[i % len(SERIES_MARKERS)],
            markersize=4,
            markevery=3,
        )
    axes.set(xlabel=chart.x_axis, ylabel=chart.y_axis, ylim=(0, None))
    axes.grid()
    return axes


def _draw_trade_off(chart: TradeOffChart) -> Axes:
    axes = Figure(figsize=(WIDTH_INCHES, HEIGHT_INCHES), layout="constrained").add_subplot()
    styles = zip(itertools.cycle((BLUE, ORANGE)), itertools.cycle("os"), chart.rows)
    for colour, marker, (name, points, style) in styles:
        x, y = np.reshape(points, (-1, 2)).T
        if style == "guide":
            axes.plot(x, y, "--", color=SOFT, linewidth=1.2, label=name)
        elif style == "chosen":
            axes.plot(x, y, "D", color=INK, markeredgecolor=PAPER, markersize=9, label=name)
        else:
            line = "-" if style == "line" else ""
            axes.plot(x, y, marker + line, color=colour, markersize=4, label=name)
    axes.set(xlabel=chart.x_axis, ylabel=chart.y_axis, xlim=(0, None))
    axes.grid()
    return axes


def _draw_timeline(chart: TimelineChart) -> Axes:
    def scaled(values: Iterable[float | None]) -> Floats:
        return np.array([np.nan if y is None else y * chart.units.factor for y in values])

    axes = Figure(figsize=(1.7 * WIDTH_INCHES, HEIGHT_INCHES), layout="constrained").add_subplot()
    x = np.arange(len(chart.rows))
    band_name, estimates = chart.band
    lines = {**chart.lines, band_name: [estimate.value for estimate in estimates]}
    styles = zip(lines.items(), (ORANGE, GREEN, BLUE), ("o-", "^-", "s-"), strict=True)
    for (name, values), colour, marker in styles:
        y = scaled(values)
        known = ~np.isnan(y)
        if known.any():
            axes.plot(x[known], y[known], marker, color=colour, label=name, lw=1, ms=2.5)
    low, high = scaled(each.low for each in estimates), scaled(each.high for each in estimates)
    axes.fill_between(x, low, high, color=BLUE, alpha=0.15, linewidth=0)

    marks = [
        (chart.rows.index(period), word) for period, word in chart.marks if period in chart.rows
    ]
    for i, (position, word) in enumerate(marks):
        axes.axvline(position, color=RED, linestyle="--", linewidth=1.2)
        height = 0.02 + 0.07 * (i % 4)  # Staggered, so that neighbours do not overlap.
        transform = axes.get_xaxis_transform()
        axes.text(position, height, f"{word} ", transform=transform, ha="right", color=RED)
    ticks = x[:: math.ceil(len(x) / MAX_TICKS)]
    axes.set_xticks(ticks, _fit_labels([chart.rows[tick] for tick in ticks], TICK_CHARACTERS))
    axes.set_ylabel(chart.axis)
    axes.grid(axis="y")
    return axes


def _row_axes(labels: Sequence[str], axis: str, min_row_inches: float) -> Axes:
    """Axes with a striped row for each label, as tall as the longest label needs."""
    wrapped = _fit_labels(labels)
    row_inches = max(min_row_inches, LINE_INCHES * _most_lines(wrapped) + 0.1)
    size = WIDTH_INCHES, 0.95 + row_inches * len(labels)
    axes = Figure(figsize=size, layout="constrained").add_subplot()
    axes.set_yticks(range(len(labels)), wrapped)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    axes.set_xlabel(axis)
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=STRIPE, zorder=0, linewidth=0)
    return axes


def _add_legend(figure: Figure, labels: Sequence[str]) -> None:
    """Name several series, in as many columns as fit. The figure grows to hold them."""
    if len(labels) < 2:
        return
    longest = max(cell_len(line) for label in labels for line in label.split("\n"))
    n_columns = 3 if longest <= MAX_THREE_COLUMN_LABEL else 2
    n_lines = math.ceil(len(labels) / n_columns) * _most_lines(labels)
    figure.set_figheight(figure.get_figheight() + LINE_INCHES * (n_lines - 1))
    figure.legend(
        loc="outside upper right",
        ncols=n_columns,
        columnspacing=1,
        frameon=False,
        handletextpad=0.3,
    )


def _most_lines(labels: Sequence[str]) -> int:
    return max((label.count("\n") + 1 for label in labels), default=1)


def _fit_labels(labels: Sequence[str], width: int = LABEL_CHARACTERS) -> list[str]:
    """Labels on a few lines each, and still distinct. Each agent of a gap starts its own line."""
    split = [re.split(" (?=− )", printable(label), maxsplit=1) for label in labels]
    names = {name.removeprefix("− ") for parts in split for name in parts}

    def fit(part: str) -> str:
        # Characters of double width, such as Chinese, take twice the room.
        n_characters = width // 2 if cell_len(part) > len(part) else width
        name = part.removeprefix("− ")
        if len(name) > MAX_NAME_LINES * n_characters:
            part = part.removesuffix(name) + _abbreviate(name, names, n_characters)
        return textwrap.fill(part, n_characters)

    return [
        " ".join(parts) if cell_len(" ".join(parts)) <= width else "\n".join(map(fit, parts))
        for parts in split
    ]


def _abbreviate(name: str, names: Iterable[str], n_leading: int) -> str:
    """A name's start, its last word, and each word at which it first differs from another name."""
    forks = {len(os.path.commonprefix([name, other])) for other in names}  # noqa: RUF071
    kept = forks | {*range(n_leading // 2), len(name) - 1}

    def is_kept(piece: re.Match[str]) -> bool:
        return not kept.isdisjoint(range(*piece.span()))

    runs = itertools.groupby(NAME_PIECE.finditer(name), key=is_kept)
    return "".join("".join(piece[0] for piece in run) if keep else "…" for keep, run in runs)


# Files


def _file_name(title: str, taken: Container[str]) -> str:
    """A plain ASCII name made from the title, numbered if it is taken."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", letters.lower().replace("'", ""))
    stem = "-".join(words)[:MAX_FILE_NAME].rstrip("-") or "chart"
    names = (f"{stem}.svg" if n == 1 else f"{stem}-{n}.svg" for n in itertools.count(1))
    return next(name for name in names if name not in taken)


def _with_heading(svg: str, title: str, note: str) -> str:
    """The drawing, with room made above it for the title and the note."""
    opening_tag, _, content = svg.strip().partition(">")
    box = VIEW_BOX.search(opening_tag)
    assert box is not None
    width = float(box["width"])
    heading, heading_height = _heading(title, note, width)
    top, height = -heading_height, float(box["height"]) + heading_height
    opening_tag = VIEW_BOX.sub(f'viewBox="0 {top:g} {width:g} {height:g}"', opening_tag)
    opening_tag = re.sub(r' height="[^"]*"', f' height="{height:g}pt"', opening_tag)
    lines = [
        f"{opening_tag}>",
        f"<title>{html.escape(printable(title))}</title>",
        f'<g transform="translate(0 {top:g})" font-family="sans-serif" fill="{INK}">',
        f'<rect width="{width:g}" height="{height:g}" fill="#fff"/>',
        *heading,
        f"</g>{content}",
    ]
    return "\n".join(lines) + "\n"


def _heading(title: str, note: str, width: float) -> tuple[list[str], float]:
    """The `text` elements of the title and the note, and the height that they take."""
    elements, y = [], float(HEADING_MARGIN)
    for text, size, weight in ((title, TITLE_SIZE, "bold"), (note, NOTE_SIZE, "normal")):
        line_length = int((width - 2 * HEADING_MARGIN) / (size * LETTER_WIDTH))
        for line in textwrap.wrap(printable(text), line_length):
            y += size * LINE_HEIGHT
            font = f'font-size="{size}" font-weight="{weight}"'
            elements.append(
                f'<text x="{HEADING_MARGIN}" y="{y:g}" {font}>{html.escape(line)}</text>'
            )
    return elements, y + HEADING_MARGIN
