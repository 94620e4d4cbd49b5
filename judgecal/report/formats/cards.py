"""The rows of a searchable table as cards, within the size that a page may have."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeGuard

from judgecal.messages import count
from judgecal.report.document import Block, ReportSection, ReportTable
from judgecal.results.excerpts import is_shortened, shorten_texts

MAX_TEXT_CHARACTERS = 1_300_000
MAX_INLINE_TEXT = 300


class RowCard(NamedTuple):
    """One row: its short cells and its texts by column, and each filter's options that it has."""

    facts: list[tuple[str, str]]
    texts: list[tuple[str, str]]
    options: list[list[int]]

    @property
    def is_long(self) -> bool:
        """Whether its first text needs a row of its own."""
        return any(len(text) > MAX_INLINE_TEXT for _, text in self.texts)


def filters(grid: ReportTable) -> dict[str, list[str]]:
    """The options of each filter that can tell rows apart."""
    found: dict[str, Counter[str]] = {}
    for facets in grid.facets:
        for name, values in facets.items():
            found.setdefault(name, Counter()).update(values)
    return {
        name: sorted(counts, key=str.casefold)
        for name, counts in found.items()
        if min(counts.values()) < len(grid.rows)
    }


def cards(grid: ReportTable) -> Iterator[RowCard]:
    """A card for each row, without its empty cells."""
    options = filters(grid)
    for i, row in enumerate(grid.rows):
        cells = [(name, cell) for name, cell in zip(grid.columns, row, strict=True) if cell]
        yield RowCard(
            [(name, cell) for name, cell in cells if name not in grid.texts],
            [(name, cell) for name, cell in cells if name in grid.texts],
            [list(map(values.index, grid.facets[i][name])) for name, values in options.items()],
        )


def limit_text_size(sections: Sequence[ReportSection]) -> list[ReportSection]:
    """The sections with their texts within one total. A table says if any of its own are cut."""
    grids = [block for section in sections for block in section.blocks if _has_texts(block)]
    kept = iter(
        shorten_texts([text for grid in grids for text in _texts(grid)], MAX_TEXT_CHARACTERS)
    )

    def refilled(grid: ReportTable) -> ReportTable:
        is_text = [name in grid.texts for name in grid.columns]
        rows = [
            [next(kept) if text and cell else cell for text, cell in zip(is_text, row, strict=True)]
            for row in grid.rows
        ]
        return _with_cuts_noted(replace(grid, rows=rows))

    return [
        replace(section, blocks=[refilled(b) if _has_texts(b) else b for b in section.blocks])
        for section in sections
    ]


def _has_texts(block: Block) -> TypeGuard[ReportTable]:
    return isinstance(block, ReportTable) and bool(block.texts)


def _texts(grid: ReportTable) -> list[str]:
    return [text for card in cards(grid) for _, text in card.texts]


def _with_cuts_noted(grid: ReportTable) -> ReportTable:
    if not (n := sum(map(is_shortened, _texts(grid)))):
        return grid
    note = (
        f"Shortened at […]: {count(n, 'long text')}. A page holds at most {MAX_TEXT_CHARACTERS:,} "
        "characters of them, and your files have the rest."
    )
    return replace(grid, note=f"{note} {grid.note}".strip())
