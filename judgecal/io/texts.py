"""An output's text as a judge or a person sees it, and the hash that ties a label to that text.

An output is plain text, or a list of chat messages with tool calls. Messages become one JSON object
a line, in the same shape for every provider. Ids, names and hidden reasoning are left out, since
they give the author away. JSON's escaping keeps one message from posing as the next. An
image or another attachment becomes a marker (see `attachments.py`).

A hash is `t2-DIGEST`, of the text as it is shown, without trailing white space. Stored labels and
sheets may hold `t1-DIGEST`, which is of a coarser form of the text. Where the two digests differ, a
`t2` hash ends in the `t1` digest too, so that the versions can be compared without the text. A text
with attachments has `t3-DIGEST-T2-T1`, since the earlier forms ignore their content. Hashes are
stored, so no form of the text may change without a new version.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from judgecal.io.attachments import with_markers
from judgecal.io.in_memory import as_list
from judgecal.io.table import as_text, replace_surrogates
from judgecal.io.write import unescape_formula

HIDDEN_PARTS = ("thinking", "redacted_thinking", "reasoning")
MEDIA_PARTS = ("image", "image_url", "input_audio", "audio", "video", "file", "document")
CHAT_ROLES = ("system", "developer", "user", "human", "assistant", "ai", "model", "agent", "tool")
CONTENT_KEYS = {"content", "tool_calls", "function_call", "refusal", "error"}
RESPONSES_ITEM = re.compile(r"reasoning|\w+_call(_output)?")
"""The types of the items in OpenAI's Responses API that are not messages."""
RESPONSES_MEDIA = ("input_image", "input_file")
THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>(?:\s*\n| *)", re.DOTALL)
DIGEST_DIGITS = 16
VERSIONS = ("t1-", "t2-", "t3-")
ChatMessage = Mapping[str, Any]


# Texts


def content_text(cell: Any) -> str:
    """A prompt, output or reference as the text that a judge or a person reads."""
    return _t2_text(with_markers(cell))


def table_text(cell: Any) -> str:
    """Like `content_text`, for a table to store: a cell with attachments keeps their content."""
    if with_markers(cell) is cell:
        return _t2_text(cell)
    return cell if isinstance(cell, str) else as_json(cell)


def _t2_text(cell: Any) -> str:
    value = _decode_messages(cell)
    if isinstance(value, list) and _is_transcript(value):
        events = [_without_hidden_content(event) for entry in value for event in _events(entry)]
        return as_json_lines(_number_tool_calls(events))
    if isinstance(cell, str):
        return _without_thinking(_unescape_cell(cell))
    return as_json(value)


def as_json(value: Any) -> str:
    """A list or an object as JSON, and anything else as text. An empty one is ''."""
    if not isinstance(value, list | tuple | Mapping):
        return as_text(value)
    if not value:
        return ""
    return replace_surrogates(json.dumps(value, ensure_ascii=False, default=_as_json_value))


def as_json_lines(lines: Sequence[Mapping[str, Any]]) -> str:
    """One JSON object a line."""
    return "\n".join(map(as_json, lines))


def _as_json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _decode_messages(cell: Any) -> Any:
    """A cell, with a list in place of an array or of JSON text that may hold messages."""
    if isinstance(cell, str):
        if cell.lstrip().startswith("[") and '"role"' in cell:
            with suppress(ValueError, RecursionError):
                return json.loads(cell.strip())
        return cell
    return list(cell) if isinstance(cell, tuple | np.ndarray) else cell


def _unescape_cell(text: str) -> str:
    """Undo what saving a text in a table does to it: escaped formulas and Windows line endings."""
    text = unescape_formula(replace_surrogates(text))
    return text.replace("\r\n", "\n") if "\r" in text else text  # The test is much the faster.


def _without_thinking(text: str) -> str:
    thinking = THINKING.match(text)
    return text[thinking.end() :] if thinking else text


# Hashes


def text_hash(*cells: Any) -> str:
    """The hash of one output's cell, or of a pair's two cells in either order."""
    if len(cells) == 1 and _is_plain_text(cells[0]):  # A shortcut for the usual case.
        digest = hashlib.sha256(cells[0].rstrip().encode(errors="replace")).digest()
        return f"t2-{hashlib.sha256(digest).hexdigest()[:DIGEST_DIGITS]}"
    shown = [_t2_text(cell).rstrip() for cell in cells]
    coarse = list(map(_t1_text, cells))
    marked = list(map(with_markers, cells))
    if any(one is not cell for one, cell in zip(marked, cells, strict=True)):
        with_attachments = [_t2_text(cell).rstrip() for cell in marked]
        if with_attachments != shown:
            return f"t3-{_digest(with_attachments)}-{_digest(shown)}-{_digest(coarse)}"
    if shown == coarse:
        return f"t2-{_digest(shown)}"
    return f"t2-{_digest(shown)}-{_digest(coarse)}"


def same_text(one: str, other: str) -> bool:
    """Whether two hashes are of the same text, as far as the coarser of them can tell."""
    if one == other or not (one.startswith(VERSIONS) and other.startswith(VERSIONS)):
        return one == other
    older, newer = sorted([one, other])
    if older.startswith("t1-"):
        return _digests(older)[-1] == _digests(newer)[-1]
    if older[:3] == newer[:3]:
        return _digests(older)[0] == _digests(newer)[0]
    # The t2 hash is either of a copy with the markers, or from a release that ignored attachments.
    return _digests(older)[0] in _digests(newer)[:2]


def same_text_if_trimmed(one: str, other: str) -> bool:
    """Like `same_text`, where one text is a person's copy, which may have been trimmed."""
    first, second = _digests(one), _digests(other)
    return same_text(one, other) or first[0] in second or second[0] in first


def _is_plain_text(cell: Any) -> bool:
    """Whether a cell is text with nothing to decode, unescape or trim at its start."""
    if not isinstance(cell, str):
        return False
    return cell[:1].isalnum() and "\r" not in cell and ";base64," not in cell


def _digests(hashed: str) -> list[str]:
    return hashed.split("-")[1:] or [hashed]


def _digest(texts: Iterable[str]) -> str:
    digests = sorted([hashlib.sha256(text.encode()).digest() for text in texts])
    return hashlib.sha256(b"".join(digests)).hexdigest()[:DIGEST_DIGITS]


def _t1_text(cell: Any) -> str:
    """The form that `t1` hashes: trimmed, with any objects that have a `role` read as messages."""
    value = _decode_messages(cell)
    if isinstance(value, str):
        return _unescape_cell(value.strip())
    if isinstance(value, list) and all(isinstance(m, Mapping) and "role" in m for m in value):
        events = [event for message in value for event in _message_events(message)]
        return as_json_lines([event.shown for event in events])
    return as_json(value)


# Transcripts


class TranscriptEvent(NamedTuple):
    """One line of a transcript. A tool call and its result share a `call_id`."""

    shown: dict[str, Any]
    call_id: object = None


def _is_transcript(entries: list[Any]) -> bool:
    """Whether a list holds chat messages. A product's own JSON may have a `role` field too."""
    if not all(isinstance(entry, Mapping) for entry in entries):
        return False
    messages = [entry for entry in entries if not _is_responses_item(entry)]
    if not all(map(_is_message, messages)):
        return False
    has_a_call = any(_is_responses_item(entry) and entry.get("call_id") for entry in entries)
    return has_a_call or any(len(m) > 1 and str(m["role"]).lower() in CHAT_ROLES for m in messages)


def _is_message(entry: ChatMessage) -> bool:
    return "role" in entry and (len(entry) == 1 or not CONTENT_KEYS.isdisjoint(entry))


def _is_responses_item(entry: ChatMessage) -> bool:
    return not entry.get("role") and bool(RESPONSES_ITEM.fullmatch(str(entry.get("type"))))


def _events(entry: ChatMessage) -> Iterator[TranscriptEvent]:
    if _is_responses_item(entry):
        yield from _responses_events(entry)
        return
    yield from _message_events(entry)
    if isinstance(call := entry.get("function_call"), Mapping):  # OpenAI's older form.
        yield _call_event(entry["role"], call.get("name"), call.get("arguments"))


def _responses_events(item: ChatMessage) -> Iterator[TranscriptEvent]:
    kind, call_id = item["type"], item.get("call_id")
    if kind.endswith("_output"):
        result = {"role": "tool", "content": item.get("output"), "tool_call_id": call_id}
        yield from _message_events(result)
    elif kind not in HIDDEN_PARTS:
        given = (item.get(key) for key in ("arguments", "input", "action", "queries", "code"))
        arguments = next((each for each in given if each is not None), None)
        tool = item.get("name") or kind.removesuffix("_call")
        yield _call_event("assistant", tool, arguments, call_id)
        # A tool that the provider runs has its result in the same item.
        results = [item.get(key) for key in ("output", "outputs", "results")]
        content = [part for result in results for part in as_list(result)]
        yield from _message_events({"role": "tool", "content": content, "error": item.get("error")})


def _message_events(message: ChatMessage) -> Iterator[TranscriptEvent]:
    """A message's content, then its tool calls, then its errors."""
    role, call_id = message["role"], message.get("tool_call_id")
    for part in as_list(message.get("content")):
        kind = part.get("type") if isinstance(part, Mapping) else "text"
        if kind == "tool_use":
            yield _call_event(role, part.get("name"), part.get("input"), part.get("id"))
        elif kind == "tool_result":
            result = {
                "role": "tool",
                "content": part.get("content"),
                "tool_call_id": part.get("tool_use_id"),
                "error": "the tool failed" if part.get("is_error") else None,
            }
            yield from _message_events(result)
        elif kind in MEDIA_PARTS:
            yield TranscriptEvent({"role": role, "text": f"[{kind}, not shown]"}, call_id)
        elif kind not in HIDDEN_PARTS and part != "":
            text = part.get("text", part) if isinstance(part, Mapping) else part
            yield TranscriptEvent({"role": role, "text": text}, call_id)
    for call in as_list(message.get("tool_calls")):
        yield _tool_call_event(role, call)
    for key in ("refusal", "error"):
        if message.get(key):
            yield TranscriptEvent({"role": role, key: message[key]}, call_id)


def _tool_call_event(role: str, call: Any) -> TranscriptEvent:
    """An entry of `tool_calls`, in any of the shapes that providers and frameworks give it."""
    if not isinstance(call, Mapping):
        return _call_event(role, call, None)
    function = call.get("function")
    if isinstance(function, Mapping):
        return _call_event(role, function.get("name"), function.get("arguments"), call.get("id"))
    arguments = call.get("arguments", call.get("args"))
    return _call_event(role, function or call.get("name"), arguments, call.get("id"))


def _call_event(role: str, tool: Any, arguments: Any, call_id: object = None) -> TranscriptEvent:
    try:
        arguments = json.loads(arguments)
    except (ValueError, TypeError, RecursionError):
        arguments = arguments or {}
    return TranscriptEvent({"role": role, "calls": tool, "arguments": arguments}, call_id)


def _without_hidden_content(event: TranscriptEvent) -> TranscriptEvent:
    """The event without an assistant's thinking, or the bytes of an image."""
    text = event.shown.get("text")
    if isinstance(text, Mapping) and text.get("type") in RESPONSES_MEDIA:
        text = f"[{text['type']}, not shown]"
    elif isinstance(text, str) and event.shown["role"] == "assistant":
        text = _without_thinking(text)
    else:
        return event
    return event._replace(shown={**event.shown, "text": text})


def _number_tool_calls(events: list[TranscriptEvent]) -> list[dict[str, Any]]:
    """The lines. Calls and results are numbered if order does not show which belong together."""
    number_of_call: dict[str, int] = {}
    numbered, n_calls, is_in_order = [], 0, True
    for line, call_id in events:
        if "calls" in line:
            n_calls += 1
            number_of_call[str(call_id)] = n_calls
            line = {**line, "call": n_calls}
        elif call_id and (number := number_of_call.get(str(call_id))):
            is_in_order = is_in_order and number == n_calls
            line = {**line, "answers": number}
        numbered.append(line)
    return [event.shown for event in events] if is_in_order else numbered
