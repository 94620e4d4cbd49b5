"""Each chart of a page as an SVG file, under the title and the note that the page gives it."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Container, Iterator
from itertools import count
from pathlib import Path

from judgecal.io import seals
from judgecal.io.claims import claim
from judgecal.io.losses import to_chart
from judgecal.io.write import write_text
from judgecal.messages import printable
from judgecal.report.charts import chart_svg
from judgecal.report.document import Chart, Report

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
