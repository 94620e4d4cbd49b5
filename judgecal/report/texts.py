"""A prompt or an output as HTML, for the report's page and the labelling page.

Prose has its Markdown rendered, code and JSON are shown verbatim, and a transcript is laid out
turn by turn. A text's own HTML, links and images are shown as they were written, so it can run or
fetch nothing. The styles are in templates/texts.css.
"""

import itertools
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from html import escape
from textwrap import indent
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True}).disable(
    ["link", "image", "autolink", "reference"]  # An address stays as it was written.
)
MAX_MARKDOWN_LENGTH, MAX_MARKDOWN_DEPTH = 100_000, 50
"""Past these a text is shown verbatim. The parser would be slow, or drop what is nested deepest."""
BLOCK_TAGS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "blockquote", "table"}
LOOKS_LIKE_CODE = re.compile(
    r"[:{(\[>] *\n[ \t]+(?![-*+•] |\d+[.)] )\S"  # A block opens, and what follows is not a list.
    r"|\A(#!|import \w+$|from [\w.]+ import |def \w+\(|diff --git |SELECT\s)"
    r"|^[ \t]*\}[;,)]*$|\);$",
    re.MULTILINE,
)
CODE_FENCE = re.compile(r"^[ \t]*(```|~~~)", re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
CELL_BORDER = re.compile(r"(?<!\\)\|")
FALSE_EMPHASIS = re.compile(r"[0-9A-Za-z]\*+[0-9A-Za-z][^*\n]{0,200}\*|\b__[a-z]+__\b")

JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
METADATA_KEYS = ("role", "calls", "call", "answers")
"""The keys of a transcript's line that are not its content."""

WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+ ?|\s+|. ?")
"""Chinese and Japanese have no spaces, so each character there is a word."""
MAX_COMPARISONS = 2_000_000
"""How many pairs of lines a diff may compare, and as many pairs of words."""


class TextSegment(NamedTuple):
    """Some of the user's text, which is not escaped yet."""

    text: str
    is_code: bool


Fragment = str | TextSegment
"""A piece of a laid-out text: our own HTML, or the user's text."""
Span = tuple[int, int]
"""The start and end of a range of characters."""


def text_html(text: str, *, plain: bool = False) -> str:
    """A text as HTML. With `plain`, its Markdown and JSON are left as they were written."""
    return "".join(
        fragment if isinstance(fragment, str) else _segment_html(fragment, plain)
        for fragment in _fragments(text, plain)
    )


def diff_html(first: str, second: str) -> tuple[str, str]:
    """Two plain texts as HTML, each with the words that the other lacks marked."""
    one, other = _fragments(first, plain=True), _fragments(second, plain=True)
    one_spans, other_spans = changed_spans(_joined_text(one), _joined_text(other))
    return _with_marks(one, one_spans), _with_marks(other, other_spans)


def preview(text: str, most: int = 60) -> str:
    """The first words of a text, or of a transcript's last message, as one plain line."""
    messages = [turn.content["text"] for turn in parse_turns(text) if "text" in turn.content]
    line = " ".join((str(messages[-1]) if messages else text).split())
    return line if len(line) <= most else line[:most] + "…"


# Transcripts and JSON


@dataclass(frozen=True)
class TranscriptTurn:
    """One message of a transcript.

    Attributes:
        tool: The tool that it calls, if it is a call.
        content: Its parts by name, such as `text`, `arguments` or `error`.
        results: For a call, the messages that answer it.
    """

    role: str
    tool: str | None
    content: dict[str, Any]
    results: list["TranscriptTurn"] = field(default_factory=list)


def parse_turns(text: str) -> list[TranscriptTurn]:
    """The turns of a transcript with one JSON message on each line. Any other text has none."""
    lines = [_json_container(line) for line in text.strip().split("\n")]
    if not all(map(_is_message, lines)):
        return []
    turns: list[TranscriptTurn] = []
    calls_by_id: dict[str, TranscriptTurn] = {}
    for line in lines:
        content = {name: part for name, part in line.items() if name not in METADATA_KEYS}
        turn = TranscriptTurn(
            line["role"], str(line["calls"]) if "calls" in line else None, content
        )
        if "call" in line:
            calls_by_id[str(line["call"])] = turn
        call = calls_by_id.get(str(line.get("answers"))) or _preceding_call(turn, turns)
        (call.results if call else turns).append(turn)
    return turns


def _json_container(text: str) -> Any:
    """The object or list that a text holds as JSON, or else `None`."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _is_message(line: Any) -> bool:
    return (
        isinstance(line, dict)
        and isinstance(line.get("role"), str)
        and line.keys() - METADATA_KEYS in ({"text"}, {"arguments"}, {"error"}, {"refusal"})
    )


def _preceding_call(turn: TranscriptTurn, earlier: list[TranscriptTurn]) -> TranscriptTurn | None:
    """The call that a result with no id answers. It is unknown if two calls are waiting."""
    if turn.role != "tool" or not earlier or earlier[-1].tool is None:
        return None
    another_waits = any(each.tool is not None and not each.results for each in earlier[-2:-1])
    return None if another_waits else earlier[-1]


def pretty_json(value: Any) -> str:
    """Indented JSON, in which a string of several lines has real line breaks."""
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    return "\n".join(map(_with_line_breaks, lines))


def _with_line_breaks(line: str) -> str:
    margin = " " * (len(line) - len(line.lstrip(" ")))

    def unfold(string: re.Match[str]) -> str:
        text = json.loads(string[0])
        if "\n" not in text:
            return string[0]
        body = indent(text.removesuffix("\n"), margin + "  ")
        return f'"\n{body}\n{margin}"'

    return JSON_STRING.sub(unfold, line)


# Layout


def _fragments(text: str, plain: bool) -> list[Fragment]:
    if not text.strip():
        return ['<p class="empty">(empty)</p>']
    if turns := parse_turns(text):
        return [fragment for turn in turns for fragment in _turn_fragments(turn, plain)]
    return [_segment(text, plain)]


def _turn_fragments(turn: TranscriptTurn, plain: bool) -> Iterator[Fragment]:
    if turn.tool is None:
        speaker = turn.role if turn.role in ("user", "assistant", "tool") else "other"
        yield f'<div class="turn by-{speaker}">'
        yield from _content_fragments(turn, turn.role, plain)
        yield "</div>"
        return
    yield '<div class="turn exchange"><div class="call">'
    yield from _content_fragments(turn, f"{turn.role} calls {turn.tool}", plain)
    yield '</div><div class="result">'
    for result in turn.results:
        yield from _content_fragments(result, "result", plain)
    yield "</div></div>"


def _content_fragments(turn: TranscriptTurn, heading: str, plain: bool) -> Iterator[Fragment]:
    for name, value in turn.content.items():
        title = heading if name in ("text", "arguments") else f"{heading}: {name}"
        yield f'<div class="role">{escape(title)}</div>'
        yield _segment(value, plain, is_code=turn.role == "tool" or turn.tool is not None)


def _segment(value: Any, plain: bool, is_code: bool = False) -> TextSegment:
    if not isinstance(value, str):
        return TextSegment(pretty_json(value), is_code=True)
    if (data := _json_container(value)) is not None:
        return TextSegment(value if plain else pretty_json(data), is_code=True)
    is_unfenced_code = bool(LOOKS_LIKE_CODE.search(value)) and not CODE_FENCE.search(value)
    return TextSegment(value, is_code or is_unfenced_code)


def _segment_html(segment: TextSegment, plain: bool) -> str:
    if plain or segment.is_code or len(segment.text) > MAX_MARKDOWN_LENGTH:
        return _verbatim_html(segment, escape(segment.text))
    tokens = MARKDOWN.parse(segment.text)
    if _markdown_loses_text(segment.text, tokens):
        return _verbatim_html(segment, escape(segment.text))
    for token in tokens:
        token.attrs.pop("style", None)  # The labelling page's security policy forbids these.
        if token.nesting == 1 and token.tag in BLOCK_TAGS:
            token.attrSet("dir", "auto")
    return f'<div class="prose">{MARKDOWN.renderer.render(tokens, MARKDOWN.options, {})}</div>'


def _markdown_loses_text(text: str, tokens: Sequence[Token]) -> bool:
    """Whether Markdown would drop deep nesting or a table's last cells, or garble 2*3*4."""
    if any(token.level >= MAX_MARKDOWN_DEPTH for token in tokens):
        return True
    inline = (token.content for token in tokens if token.type == "inline")
    if any(FALSE_EMPHASIS.search(CODE_SPAN.sub("", content)) for content in inline):
        return True
    lines = text.splitlines()
    for token in tokens:
        if token.type == "table_open" and token.map:
            n_borders = [
                len(CELL_BORDER.findall(row.strip("| "))) for row in lines[slice(*token.map)]
            ]
            if max(n_borders) > n_borders[0]:
                return True
    return False


def _verbatim_html(segment: TextSegment, html: str) -> str:
    classes = "written code" if segment.is_code or CODE_FENCE.search(segment.text) else "written"
    return f'<div class="{classes}" dir="auto">{html}</div>'


# Differences


def changed_spans(first: str, second: str) -> tuple[list[Span], list[Span]]:
    """For each of two texts, the ranges that the other lacks.

    Lines are compared first, and then the words of the lines that differ. Once `MAX_COMPARISONS`
    pairs of words have been compared, the remaining changes are marked more coarsely.
    """
    first_spans: list[Span] = []
    second_spans: list[Span] = []
    budget = MAX_COMPARISONS
    first_lines, second_lines = first.splitlines(keepends=True), second.splitlines(keepends=True)
    for in_first, in_second in _changed_runs(first_lines, second_lines, MAX_COMPARISONS):
        first_words, second_words = WORD.findall(first, *in_first), WORD.findall(second, *in_second)
        for one, other in _changed_runs(first_words, second_words, budget):
            first_spans += _shifted(one, in_first[0])
            second_spans += _shifted(other, in_second[0])
        budget = max(budget - len(first_words) * len(second_words), 0)
    return first_spans, second_spans


def _shifted(span: Span, offset: int) -> list[Span]:
    """The span moved by an offset, in a list that is empty if the span is."""
    start, end = span
    return [(offset + start, offset + end)] if start < end else []


def _changed_runs(first: list[str], second: list[str], budget: int) -> list[tuple[Span, Span]]:
    """Each run of lines or words that differs, as a range of characters in either text.

    If a full diff would exceed the budget, all between the common start and end is one run.
    """
    head = _common_prefix_length(first, second)
    tail = _common_prefix_length(first[head:][::-1], second[head:][::-1])
    one, other = first[head : len(first) - tail], second[head : len(second) - tail]
    runs = [(0, len(one), 0, len(other))]
    if len(one) * len(other) <= budget:
        opcodes = SequenceMatcher(None, one, other).get_opcodes()
        runs = [(i1, i2, j1, j2) for tag, i1, i2, j1, j2 in opcodes if tag != "equal"]
    first_offsets, second_offsets = _offsets(first)[head:], _offsets(second)[head:]
    return [
        ((first_offsets[i1], first_offsets[i2]), (second_offsets[j1], second_offsets[j2]))
        for i1, i2, j1, j2 in runs
    ]


def _common_prefix_length(first: list[str], second: list[str]) -> int:
    mismatches = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(mismatches, min(len(first), len(second)))


def _offsets(parts: list[str]) -> list[int]:
    """Where each part starts in the joined text, and where the last one ends."""
    return list(itertools.accumulate(map(len, parts), initial=0))


def _joined_text(fragments: Sequence[Fragment]) -> str:
    """The user's text in some fragments, with a line break after each segment."""
    return "".join(each.text + "\n" for each in fragments if isinstance(each, TextSegment))


def _with_marks(fragments: Sequence[Fragment], spans: list[Span]) -> str:
    """The fragments as HTML, with the given spans of their `_joined_text` marked."""
    parts, segment_start, remaining = [], 0, deque(spans)
    for fragment in fragments:
        if isinstance(fragment, str):
            parts.append(fragment)
            continue
        segment_end, own_spans = segment_start + len(fragment.text) + 1, []
        while remaining and remaining[0][0] < segment_end:
            start, end = remaining.popleft()
            own_spans.append((start - segment_start, end - segment_start))
            if end > segment_end:  # The rest of the span belongs to the next segment.
                remaining.appendleft((segment_end, end))
        parts.append(_verbatim_html(fragment, _marked(fragment.text, own_spans)))
        segment_start = segment_end
    return "".join(parts)


def _marked(text: str, spans: list[Span]) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts.append(escape(text[position:start]))
        if changed := text[start:end]:
            parts.append(f"<mark>{escape(changed)}</mark>")
        position = end
    return "".join([*parts, escape(text[position:])])
