"""Charts as inline SVG. Series differ in shape as well as in colour."""

import html
import io
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from judgecal.io import seals
from judgecal.io.claims import claim
from judgecal.io.losses import to_chart
from judgecal.io.write import write_text
from judgecal.messages import printable
from judgecal.report.document import (
    Chart,
    IntervalChart,
    LineChart,
    Report,
    StackedBarChart,
    TimelineChart,
)
from judgecal.stats.arrays import Floats

# merged from report.charts: Charts as inline SVG. Series differ in shape as well as in colour.

INK, SOFT, GRID = "#1b1f24", "#57606a", "#e3e6ea"
STRIPE, TINT, PAPER = "#f5f6f8", "#fbe3cd", "#ffffff"
COLOURS = ("#b4530a", "#0b5cad", INK, "#7a3e9d", "#1a7f5a", "#a11d4a")
CSS_VARIABLES = {SOFT: "soft", GRID: "grid", STRIPE: "stripe", TINT: "tint", PAPER: "paper"}
CSS_VARIABLES |= zip(COLOURS, ("orange", "blue", "ink", "purple", "green", "red"), strict=True)
MARKERS = "osD^vP"
WIDTH = 5.6
LABEL_CHARACTERS, TICK_CHARACTERS, MAX_THREE_COLUMN_LABEL = 24, 12, 16
MAX_TICKS, MAX_LABEL_LINES, LINE_INCHES = 7, 5, 0.18
STYLE = {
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


def chart_svg(chart: Chart) -> str:
    """Draw a chart. matplotlib escapes the text, and the browser sets it in its own fonts."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        axes = _draw(chart)
        figure = axes.get_figure(root=True)
        assert figure is not None
        _add_legend(figure, axes.get_legend_handles_labels()[1])
        buffer = io.StringIO()
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=blank)
    text = buffer.getvalue()
    text = re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])
    return re.sub(r"<style.*?</style>", "", text, count=1, flags=re.DOTALL)


def svg_for_page(chart: Chart) -> str:
    """The same, with colours that a page's dark scheme can set, by the names in `THEMED`."""

    def colour(match: re.Match[str]) -> str:
        return (
            f"var(--chart-{CSS_VARIABLES[match[0]]}, {match[0]})"
            if match[0] in CSS_VARIABLES
            else match[0]
        )

    def tag(match: re.Match[str]) -> str:
        styled = re.sub(r' fill="(#\w+)"', r' style="fill: \1"', match[0])  # Of a hatch.
        return re.sub(r"(?<=: )#[0-9a-f]{6}", colour, styled)

    return re.sub(r"<[^>]*>", tag, chart_svg(chart))


def _add_legend(figure: Figure, labels: Sequence[str]) -> None:
    """Name several series, in as many columns as fit. The figure grows to hold them."""
    if len(labels) < 2:
        return
    longest = max(cell_len(line) for label in labels for line in label.split("\n"))
    n_columns = 3 if longest <= MAX_THREE_COLUMN_LABEL else 2
    n_lines = -(-len(labels) // n_columns) * max(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + LINE_INCHES * (n_lines - 1))
    figure.legend(
        loc="outside upper right",
        ncols=n_columns,
        columnspacing=1,
        frameon=False,
        handletextpad=0.3,
    )


def _draw(chart: Chart) -> Axes:
    if isinstance(chart, TimelineChart):
        return _draw_timeline(chart)
    if isinstance(chart, LineChart):
        return _draw_lines(chart)
    return _draw_intervals(chart) if isinstance(chart, IntervalChart) else _draw_stacked_bars(chart)


def _draw_lines(chart: LineChart) -> Axes:
    axes = Figure(figsize=(WIDTH, 3.6), layout="constrained").add_subplot()
    for i, (name, x, y) in enumerate(chart.rows):
        look = {"color": COLOURS[(i + 1) % len(COLOURS)], "marker": MARKERS[i % len(MARKERS)]}
        axes.plot(x, y, label=_wrap_label(name), markersize=4, markevery=3, **look)  # type: ignore[arg-type]
    axes.set(xlabel=chart.x_axis, ylabel=chart.y_axis, ylim=(0, None))
    axes.grid()
    return axes


def _draw_timeline(chart: TimelineChart) -> Axes:
    axes = Figure(figsize=(1.7 * WIDTH, 3.6), layout="constrained").add_subplot()
    x, (band, estimates) = np.arange(len(chart.rows)), chart.band

    def drawn(values: Iterable[float | None]) -> Floats:
        return np.array([np.nan if y is None else y * chart.units.factor for y in values])

    lines = {**chart.lines, band: [estimate.value for estimate in estimates]}
    looks = zip(lines.items(), (COLOURS[0], COLOURS[4], COLOURS[1]), "o^s", strict=True)
    for (name, values), colour, marker in looks:
        if (known := ~np.isnan(y := drawn(values))).any():
            axes.plot(x[known], y[known], marker + "-", color=colour, label=name, lw=1, ms=2.5)
    low, high = drawn(e.low for e in estimates), drawn(e.high for e in estimates)
    axes.fill_between(x, low, high, color=COLOURS[1], alpha=0.15, linewidth=0)
    for nth, (period, word) in enumerate(each for each in chart.marks if each[0] in chart.rows):
        at = chart.rows.index(period)
        axes.axvline(at, color=COLOURS[5], linestyle="--", linewidth=1.2)
        place = {"transform": axes.get_xaxis_transform(), "ha": "right", "color": COLOURS[5]}
        axes.text(at, 0.02 + 0.07 * (nth % 4), f"{word} ", place)
    ticks = x[:: -(-len(x) // MAX_TICKS)]
    axes.set_xticks(ticks, [_wrap_label(chart.rows[tick], TICK_CHARACTERS) for tick in ticks])
    axes.set_ylabel(chart.axis)
    axes.grid(axis="y")
    return axes


def _wrap_label(label: str, width: int = LABEL_CHARACTERS) -> str:
    """A name on several lines. Each side of a gap starts its own."""
    label = printable(label)
    if cell_len(label) > len(label):  # Such characters are twice as wide.
        width //= 2
    if len(label) <= width:
        return label
    lines = []
    for side in re.split(" (?=− )", label, maxsplit=1):
        own = textwrap.wrap(side, width, break_on_hyphens=False)
        lines += own if len(own) <= MAX_LABEL_LINES else [*own[:2], "…", *own[-2:]]
    return "\n".join(lines)


def _row_axes(labels: Sequence[str], axis: str, least_height: float) -> Axes:
    """Axes with a row for each label, as tall as the longest label needs."""
    wrapped = [_wrap_label(label) for label in labels]
    row = max([least_height, *(LINE_INCHES * (label.count("\n") + 1) + 0.1 for label in wrapped)])
    axes = Figure(figsize=(WIDTH, 0.95 + row * len(labels)), layout="constrained").add_subplot()
    axes.set_yticks(range(len(labels)), wrapped)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    axes.set_xlabel(axis)
    for stripe in range(0, len(labels), 2):
        axes.axhspan(stripe - 0.5, stripe + 0.5, color=STRIPE, zorder=0, linewidth=0)
    return axes


def _draw_intervals(chart: IntervalChart) -> Axes:
    n, factor = len(chart.series), chart.units.factor
    axes = _row_axes([label for label, _ in chart.rows], chart.axis, 0.14 + 0.11 * n)
    axes.locator_params(axis="x", integer=chart.whole_numbers)
    if chart.line is not None:
        axes.axvline(chart.line * factor, color=SOFT, linewidth=1)
    for i, name in enumerate(chart.series):
        shift = (i - (n - 1) / 2) * 0.7 / n
        drawn = [(y + shift, row[i]) for y, (_, row) in enumerate(chart.rows)]
        dots = [(y, e.value * factor) for y, e in drawn if e.value is not None]
        bars = [(y, *(x * factor for x in e.limits)) for y, e in drawn if e.low is not None]
        colour = COLOURS[(i if n > 1 else 1) % len(COLOURS)]
        if bars:
            axes.hlines(*zip(*bars, strict=True), color=colour, linewidth=1.6)
        axes.plot(
            [x for _, x in dots],
            [y for y, _ in dots],
            MARKERS[i % len(MARKERS)],
            color=colour,
            markerfacecolor=PAPER if i == 0 and n > 1 else colour,
            markersize=5.5,
            label=_wrap_label(name).lstrip("_"),
        )
    return axes


def _draw_stacked_bars(chart: StackedBarChart) -> Axes:
    axes = _row_axes([row[0] for row in chart.rows], chart.axis, 0.4)
    first = [part * chart.units.factor for _, part, _ in chart.rows]
    second = [part * chart.units.factor for _, _, part in chart.rows]
    rows = range(len(first))
    start = [a if a * b > 0 else 0 for a, b in zip(first, second, strict=True)]
    axes.use_sticky_edges = False
    axes.barh(rows, first, 0.5, color=COLOURS[1], label=chart.parts[0])
    hatched = {"color": TINT, "edgecolor": COLOURS[0], "hatch": "///"}
    axes.barh(rows, second, 0.5, start, label=chart.parts[1], **hatched)  # type: ignore[arg-type]
    totals = [a + b for a, b in zip(first, second, strict=True)]
    axes.plot(totals, rows, "D", color=COLOURS[2], markeredgecolor=PAPER, label=chart.total)
    axes.axvline(0, color=SOFT, linewidth=1)
    return axes


# merged from report.chart_files: Each chart of a page as an SVG file, under the title and the note that the page gives it.

MAX_FILE_NAME = 80
TITLE_SIZE, NOTE_SIZE, MARGIN = 12, 9, 6
LINE_HEIGHT, LETTER_WIDTH = 1.3, 0.6
"""As shares of the font's size. The width is ample for any sans-serif font."""
VIEW_BOX = re.compile(r'viewBox="0 0 (?P<width>[\d.]+) (?P<height>[\d.]+)"')


def write_charts(report: Report, folder: Path) -> list[Path]:
    """Write every chart, or none if one would replace a file that is no earlier chart."""
    texts: dict[str, str] = {}
    for title, chart in _titled_charts(report):
        texts[_file_name(title, texts)] = _with_heading(chart_svg(chart), title, chart.note)
    remedy = "Move it, or name another folder."
    files = [claim(folder / name, to_chart, remedy=remedy) for name in texts]
    for file in files:
        write_text(file, texts[file.path.name])
    return [file.path for file in files]


def _titled_charts(report: Report) -> Iterator[tuple[str, Chart]]:
    """Each chart with its section's title, which names its judge or its criterion."""
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Chart) and block.rows:
                yield ". ".join(filter(None, [section.title, block.title])), block


def _file_name(title: str, taken: Container[str]) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", letters.lower().replace("'", ""))
    stem = "-".join(words)[:MAX_FILE_NAME].rstrip("-") or "chart"
    names = (f"{stem}.svg" if n == 1 else f"{stem}-{n}.svg" for n in count(1))
    return next(name for name in names if name not in taken)


def _with_heading(drawing: str, title: str, note: str) -> str:
    """The drawing, with room made above it for the title and the note."""
    opening, _, content = drawing.strip().partition(">")
    box = VIEW_BOX.search(opening)
    assert box is not None
    width, height = float(box["width"]), float(box["height"])
    heading, above = _heading(title, note, width)
    opening = VIEW_BOX.sub(f'viewBox="0 {-above:g} {width:g} {height + above:g}"', opening)
    opening = re.sub(r' height="[^"]*"', f' height="{height + above:g}pt"', opening)
    parts = [
        f"{opening}>",
        f"<title>{html.escape(printable(title))}</title>",
        f'<g transform="translate(0 {-above:g})" font-family="sans-serif" fill="#1b1f24">',
        f'<rect width="{width:g}" height="{height + above:g}" fill="#fff"/>',
        *heading,
        f"</g>{content}",
    ]
    return seals.sealed("\n".join(parts), seals.MARKUP)


def _heading(title: str, note: str, width: float) -> tuple[list[str], float]:
    """The lines of text, and the height that they take."""
    lines, y = [], float(MARGIN)
    for text, size, weight in ((title, TITLE_SIZE, "bold"), (note, NOTE_SIZE, "normal")):
        most_letters = int((width - 2 * MARGIN) / (size * LETTER_WIDTH))
        for line in textwrap.wrap(printable(text), most_letters):
            y += size * LINE_HEIGHT
            look = f'font-size="{size}" font-weight="{weight}"'
            lines.append(f'<text x="{MARGIN}" y="{y:g}" {look}>{html.escape(line)}</text>')
    return lines, y + MARGIN
