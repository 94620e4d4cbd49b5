"""A prompt or an output as HTML, for templates/texts.css.

A text's own HTML, links and images are shown as they were written, so it can run or fetch nothing.
"""

import re
from collections import deque
from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from judgecal.report.differences import Span, differences
from judgecal.report.turns import Turn, formatted, parsed, turns_of

MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True}).disable(
    ["link", "image", "autolink", "reference"]  # An address stays as it was written.
)
LONGEST_MARKDOWN, DEEPEST_MARKDOWN = 100_000, 50
"""Past these a text is plain. The parser would be slow, or drop what is nested deepest."""
DIRECTED = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "blockquote", "table"}
CODE = re.compile(
    r"[:{(\[>] *\n[ \t]+(?![-*+•] |\d+[.)] )\S"  # A block opens, and what follows is no list.
    r"|\A(#!|import \w+$|from [\w.]+ import |def \w+\(|diff --git |SELECT\s)"
    r"|^[ \t]*\}[;,)]*$|\);$",
    re.MULTILINE,
)
FENCE = re.compile(r"^[ \t]*(```|~~~)", re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
CELL_BORDER = re.compile(r"(?<!\\)\|")
NO_EMPHASIS = re.compile(r"[0-9A-Za-z]\*+[0-9A-Za-z][^*\n]{0,200}\*|\b__[a-z]+__\b")


class Piece(NamedTuple):
    """Some of the user's text, between tags that are ours."""

    text: str
    is_code: bool


Layout = list[str | Piece]


def text_html(text: str, *, plain: bool = False) -> str:
    """A text with its Markdown rendered, or else `plain`. A transcript shows its turns."""
    return "".join(
        part if isinstance(part, str) else _piece_html(part, plain) for part in _layout(text, plain)
    )


def pair_html(first: str, second: str) -> tuple[str, str]:
    """Two plain texts, each with what the other lacks marked."""
    layouts = _layout(first, plain=True), _layout(second, plain=True)
    wholes = ("".join(p.text + "\n" for p in each if isinstance(p, Piece)) for each in layouts)
    one, other = map(_with_marks, layouts, differences(*wholes))
    return one, other


def gist(text: str, most: int = 60) -> str:
    """A text's first words, on one line and not as HTML. Of a transcript, its last message's."""
    said = (str(turn.content["text"]) for turn in reversed(turns_of(text)) if "text" in turn.content)
    words = " ".join(next(said, text).split())
    return words if len(words) <= most else words[:most] + "…"


def _layout(text: str, plain: bool) -> Layout:
    if not text.strip():
        return ['<p class="empty">(empty)</p>']
    if turns := turns_of(text):
        return [part for turn in turns for part in _turn(turn, plain)]
    return [_piece(text, plain)]


def _turn(turn: Turn, plain: bool) -> Iterator[str | Piece]:
    if turn.tool is None:
        kind = turn.role if turn.role in ("user", "assistant", "tool") else "other"
        yield f'<div class="turn by-{kind}">'
        yield from _said(turn, turn.role, plain)
        yield "</div>"
        return
    yield '<div class="turn exchange"><div class="call">'
    yield from _said(turn, f"{turn.role} calls {turn.tool}", plain)
    yield '</div><div class="result">'
    for result in turn.results:
        yield from _said(result, "result", plain)
    yield "</div></div>"


def _said(turn: Turn, heading: str, plain: bool) -> Iterator[str | Piece]:
    for name, value in turn.content.items():
        title = heading if name in ("text", "arguments") else f"{heading}: {name}"
        yield f'<div class="role">{escape(title)}</div>'
        yield _piece(value, plain, is_code=turn.role == "tool" or turn.tool is not None)


def _piece(value: Any, plain: bool, is_code: bool = False) -> Piece:
    if not isinstance(value, str):
        return Piece(formatted(value), True)
    if (data := parsed(value)) is not None:
        return Piece(value if plain else formatted(data), True)
    return Piece(value, is_code or bool(CODE.search(value) and not FENCE.search(value)))


def _piece_html(piece: Piece, plain: bool) -> str:
    if plain or piece.is_code or len(piece.text) > LONGEST_MARKDOWN:
        return _as_written(piece, escape(piece.text))
    tokens = MARKDOWN.parse(piece.text)
    if any(token.level >= DEEPEST_MARKDOWN for token in tokens) or _hides_text(piece.text, tokens):
        return _as_written(piece, escape(piece.text))
    for token in tokens:
        token.attrs.pop("style", None)  # A strict page allows none.
        if token.nesting == 1 and token.tag in DIRECTED:
            token.attrSet("dir", "auto")
    return f'<div class="prose">{MARKDOWN.renderer.render(tokens, MARKDOWN.options, {})}</div>'


def _hides_text(text: str, tokens: list[Token]) -> bool:
    """Whether Markdown would read 2*3*4 or __init__ as emphasis, or drop a table's last cells."""
    prose = "\n".join(
        CODE_SPAN.sub("", token.content) for token in tokens if token.type == "inline"
    )
    lines = text.splitlines()
    tables = [lines[slice(*t.map)] for t in tokens if t.type == "table_open" and t.map]
    n_cells = [[len(CELL_BORDER.findall(row.strip("| "))) for row in table] for table in tables]
    return bool(NO_EMPHASIS.search(prose)) or any(max(rows) > rows[0] for rows in n_cells)


def _as_written(piece: Piece, html: str) -> str:
    is_code = piece.is_code or FENCE.search(piece.text)
    return f'<div class="written{" code" if is_code else ""}" dir="auto">{html}</div>'


def _with_marks(layout: Layout, spans: list[Span]) -> str:
    """The spans count through all the pieces, with a line break after each."""
    parts, offset, waiting = [], 0, deque(spans)
    for part in layout:
        if isinstance(part, str):
            parts.append(part)
            continue
        own, past = [], offset + len(part.text) + 1
        while waiting and waiting[0][0] < past:
            start, end = waiting.popleft()
            own.append((start - offset, end - offset))
            if end > past:
                waiting.appendleft((past, end))
        parts.append(_as_written(part, _marked(part.text, own)))
        offset = past
    return "".join(parts)


def _marked(text: str, spans: list[Span]) -> str:
    parts, done = [], 0
    for start, end in spans:
        parts.append(escape(text[done:start]))
        if changed := text[start:end]:
            parts.append(f"<mark>{escape(changed)}</mark>")
        done = end
    return "".join([*parts, escape(text[done:])])
