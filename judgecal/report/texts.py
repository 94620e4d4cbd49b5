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

from judgecal.report.text_diff import Span, changed_spans
from judgecal.report.transcripts import TranscriptTurn, parse_json, parse_turns, pretty_json

MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True}).disable(
    ["link", "image", "autolink", "reference"]  # An address stays as it was written.
)
MAX_MARKDOWN_LENGTH, MAX_MARKDOWN_DEPTH = 100_000, 50
"""Past these a text is plain. The parser would be slow, or drop what is nested deepest."""
BLOCK_TAGS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "blockquote", "table"}
CODE = re.compile(
    r"[:{(\[>] *\n[ \t]+(?![-*+•] |\d+[.)] )\S"  # A block opens, and what follows is no list.
    r"|\A(#!|import \w+$|from [\w.]+ import |def \w+\(|diff --git |SELECT\s)"
    r"|^[ \t]*\}[;,)]*$|\);$",
    re.MULTILINE,
)
FENCE = re.compile(r"^[ \t]*(```|~~~)", re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
CELL_BORDER = re.compile(r"(?<!\\)\|")
FALSE_EMPHASIS = re.compile(r"[0-9A-Za-z]\*+[0-9A-Za-z][^*\n]{0,200}\*|\b__[a-z]+__\b")


class TextSegment(NamedTuple):
    """Some of the user's text, between tags that are ours."""

    text: str
    is_code: bool


Fragments = list[str | TextSegment]


def text_html(text: str, *, plain: bool = False) -> str:
    """A text with its Markdown rendered, or else `plain`. A transcript shows its turns."""
    return "".join(
        part if isinstance(part, str) else _segment_html(part, plain)
        for part in _fragments(text, plain)
    )


def diff_html(first: str, second: str) -> tuple[str, str]:
    """Two plain texts, each with what the other lacks marked."""
    layouts = _fragments(first, plain=True), _fragments(second, plain=True)
    wholes = (
        "".join(p.text + "\n" for p in each if isinstance(p, TextSegment)) for each in layouts
    )
    one, other = map(_with_marks, layouts, changed_spans(*wholes))
    return one, other


def preview(text: str, most: int = 60) -> str:
    """A text's first words, on one line and not as HTML. Of a transcript, its last message's."""
    said = (
        str(turn.content["text"]) for turn in reversed(parse_turns(text)) if "text" in turn.content
    )
    words = " ".join(next(said, text).split())
    return words if len(words) <= most else words[:most] + "…"


def _fragments(text: str, plain: bool) -> Fragments:
    if not text.strip():
        return ['<p class="empty">(empty)</p>']
    if turns := parse_turns(text):
        return [part for turn in turns for part in _turn_fragments(turn, plain)]
    return [_segment(text, plain)]


def _turn_fragments(turn: TranscriptTurn, plain: bool) -> Iterator[str | TextSegment]:
    if turn.tool is None:
        kind = turn.role if turn.role in ("user", "assistant", "tool") else "other"
        yield f'<div class="turn by-{kind}">'
        yield from _content_fragments(turn, turn.role, plain)
        yield "</div>"
        return
    yield '<div class="turn exchange"><div class="call">'
    yield from _content_fragments(turn, f"{turn.role} calls {turn.tool}", plain)
    yield '</div><div class="result">'
    for result in turn.results:
        yield from _content_fragments(result, "result", plain)
    yield "</div></div>"


def _content_fragments(
    turn: TranscriptTurn, heading: str, plain: bool
) -> Iterator[str | TextSegment]:
    for name, value in turn.content.items():
        title = heading if name in ("text", "arguments") else f"{heading}: {name}"
        yield f'<div class="role">{escape(title)}</div>'
        yield _segment(value, plain, is_code=turn.role == "tool" or turn.tool is not None)


def _segment(value: Any, plain: bool, is_code: bool = False) -> TextSegment:
    if not isinstance(value, str):
        return TextSegment(pretty_json(value), True)
    if (data := parse_json(value)) is not None:
        return TextSegment(value if plain else pretty_json(data), True)
    return TextSegment(value, is_code or bool(CODE.search(value) and not FENCE.search(value)))


def _segment_html(piece: TextSegment, plain: bool) -> str:
    if plain or piece.is_code or len(piece.text) > MAX_MARKDOWN_LENGTH:
        return _verbatim_html(piece, escape(piece.text))
    tokens = MARKDOWN.parse(piece.text)
    if any(token.level >= MAX_MARKDOWN_DEPTH for token in tokens) or _markdown_loses_text(
        piece.text, tokens
    ):
        return _verbatim_html(piece, escape(piece.text))
    for token in tokens:
        token.attrs.pop("style", None)  # A strict page allows none.
        if token.nesting == 1 and token.tag in BLOCK_TAGS:
            token.attrSet("dir", "auto")
    return f'<div class="prose">{MARKDOWN.renderer.render(tokens, MARKDOWN.options, {})}</div>'


def _markdown_loses_text(text: str, tokens: list[Token]) -> bool:
    """Whether Markdown would read 2*3*4 or __init__ as emphasis, or drop a table's last cells."""
    prose = "\n".join(
        CODE_SPAN.sub("", token.content) for token in tokens if token.type == "inline"
    )
    lines = text.splitlines()
    tables = [lines[slice(*t.map)] for t in tokens if t.type == "table_open" and t.map]
    n_cells = [[len(CELL_BORDER.findall(row.strip("| "))) for row in table] for table in tables]
    return bool(FALSE_EMPHASIS.search(prose)) or any(max(rows) > rows[0] for rows in n_cells)


def _verbatim_html(piece: TextSegment, html: str) -> str:
    is_code = piece.is_code or FENCE.search(piece.text)
    return f'<div class="written{" code" if is_code else ""}" dir="auto">{html}</div>'


def _with_marks(layout: Fragments, spans: list[Span]) -> str:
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
        parts.append(_verbatim_html(part, _marked(part.text, own)))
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
