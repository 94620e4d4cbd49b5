"""A transcript's lines as turns, each tool call with its results, and JSON laid out to be read."""

import json
import re
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
METADATA_KEYS = ("role", "calls", "call", "answers")


@dataclass(frozen=True)
class TranscriptTurn:
    """One message. `content` has its parts by name, such as `text`, `arguments` or `error`."""

    role: str
    tool: str | None
    content: dict[str, Any]
    results: list["TranscriptTurn"] = field(default_factory=list)


def parse_json(text: str) -> Any:
    """The object or list that a text spells in JSON, or else `None`."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def parse_turns(text: str) -> list[TranscriptTurn]:
    """The turns of a transcript as `io.transcripts` writes it. Any other text has none."""
    lines = [parse_json(line) for line in text.strip().split("\n")]
    if not all(map(_is_message, lines)):
        return []
    turns: list[TranscriptTurn] = []
    numbered: dict[str, TranscriptTurn] = {}
    for line in lines:
        said = {name: part for name, part in line.items() if name not in METADATA_KEYS}
        turn = TranscriptTurn(line["role"], str(line["calls"]) if "calls" in line else None, said)
        if "call" in line:
            numbered[str(line["call"])] = turn
        call = numbered.get(str(line.get("answers"))) or _preceding_call(turn, turns)
        (call.results if call else turns).append(turn)
    return turns


def _is_message(line: Any) -> bool:
    return (
        isinstance(line, dict)
        and isinstance(line.get("role"), str)
        and line.keys() - METADATA_KEYS in ({"text"}, {"arguments"}, {"error"}, {"refusal"})
    )


def _preceding_call(turn: TranscriptTurn, earlier: list[TranscriptTurn]) -> TranscriptTurn | None:
    """The call that a result with no number answers, unless two calls are waiting."""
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

    def unfolded(string: re.Match[str]) -> str:
        text = json.loads(string[0])
        if "\n" not in text:
            return string[0]
        body = indent(text.removesuffix("\n"), margin + "  ")
        return f'"\n{body}\n{margin}"'

    return JSON_STRING.sub(unfolded, line)
