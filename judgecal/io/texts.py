"""An output as text, whether it came as text or as chat messages with tool calls."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from judgecal.io.table import as_text, replace_surrogates
from judgecal.io.write import unescape_formula

# merged from io.transcripts: An output as text, whether it came as text or as chat messages with tool calls.
#
# Messages become one JSON object a line, in one shape for every provider. Ids, names and hidden
# reasoning are left out, since they give the author away. JSON's escapes keep a message from
# passing for the next one.

HIDDEN_PARTS = ("thinking", "redacted_thinking", "reasoning")
MEDIA_PARTS = ("image", "image_url", "input_audio", "audio", "video", "file", "document")
RESPONSES_MEDIA = ("input_image", "input_file")
CHAT_ROLES = ("system", "developer", "user", "human", "assistant", "ai", "model", "agent", "tool")
CONTENT_KEYS = {"content", "tool_calls", "function_call", "refusal", "error"}
RESPONSES_ITEM = re.compile(r"reasoning|\w+_call(_output)?")
THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>(?:\s*\n| *)", re.DOTALL)
ChatMessage = Mapping[str, Any]


class TranscriptEvent(NamedTuple):
    """One line of a transcript. A call and its result share a `call_id`."""

    shown: dict[str, Any]
    call_id: object = None


def content_text(cell: Any) -> str:
    """A prompt, output or reference as the text that a judge or a person reads."""
    value = decode_messages(cell)
    if isinstance(value, list) and _is_transcript(value):
        return as_json_lines(
            _number_tool_calls(
                [_without_hidden_content(event) for each in value for event in _events(each)]
            )
        )
    if isinstance(cell, str):
        return THINKING.sub("", unescape_cell(cell))
    return as_json(value)


def unescape_cell(text: str) -> str:
    """A text without what saving it in a table has added."""
    return unescape_formula(replace_surrogates(text)).replace("\r\n", "\n")


def decode_messages(cell: Any) -> Any:
    """A cell, with a list in place of an array, or of JSON text that may hold messages."""
    if isinstance(cell, str) and '"role"' in cell and cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(cell.strip())
    return _as_list(cell) if isinstance(cell, tuple | np.ndarray) else cell


def as_json(value: Any) -> str:
    """A list or an object as JSON, and anything else as text."""

    def other(part: Any) -> Any:
        return part.tolist() if isinstance(part, np.ndarray | np.generic) else str(part)

    if not isinstance(value, list | tuple | Mapping):
        return as_text(value)
    return replace_surrogates(json.dumps(value, ensure_ascii=False, default=other)) if value else ""


def as_json_lines(lines: Sequence[Mapping[str, Any]]) -> str:
    """One JSON object a line."""
    return "\n".join(map(as_json, lines))


def _is_transcript(entries: list[Any]) -> bool:
    """A product's own JSON may have a field called `role` too."""
    if not all(isinstance(entry, Mapping) for entry in entries):
        return False
    messages = [entry for entry in entries if not _is_responses_item(entry)]
    if not all("role" in m and (len(m) == 1 or CONTENT_KEYS & m.keys()) for m in messages):
        return False
    has_a_call = any(_is_responses_item(entry) and entry.get("call_id") for entry in entries)
    return has_a_call or any(len(m) > 1 and str(m["role"]).lower() in CHAT_ROLES for m in messages)


def _is_responses_item(entry: ChatMessage) -> bool:
    return not entry.get("role") and bool(RESPONSES_ITEM.fullmatch(str(entry.get("type"))))


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def _events(entry: ChatMessage) -> Iterator[TranscriptEvent]:
    if _is_responses_item(entry):
        yield from _responses_events(entry)
        return
    yield from message_events(entry)
    if isinstance(call := entry.get("function_call"), Mapping):
        yield _call_event(entry["role"], call.get("name"), call.get("arguments"))


def _responses_events(item: ChatMessage) -> Iterator[TranscriptEvent]:
    """An item of OpenAI's Responses API that is not a message."""
    kind, call_id = item["type"], item.get("call_id")
    if kind.endswith("_output"):
        result = {"role": "tool", "content": item.get("output"), "tool_call_id": call_id}
        yield from message_events(result)
    elif kind not in HIDDEN_PARTS:
        given = (item.get(key) for key in ("arguments", "input", "action", "queries", "code"))
        arguments = next((each for each in given if each is not None), None)
        yield _call_event(
            "assistant", item.get("name") or kind.removesuffix("_call"), arguments, call_id
        )
        # A tool that the provider runs has its result in the same item.
        results = [item.get(key) for key in ("output", "outputs", "results")]
        content = [part for result in results for part in _as_list(result)]
        yield from message_events({"role": "tool", "content": content, "error": item.get("error")})


def message_events(message: ChatMessage) -> Iterator[TranscriptEvent]:
    """A message's content, its tool calls and its errors."""
    role, answers = message["role"], message.get("tool_call_id")
    for part in _as_list(message.get("content")):
        kind = part.get("type") if isinstance(part, Mapping) else "text"
        if kind == "tool_use":
            yield _call_event(role, part.get("name"), part.get("input"), part.get("id"))
        elif kind == "tool_result":
            error = {"error": "the tool failed"} if part.get("is_error") else {}
            result = {"content": part.get("content"), "tool_call_id": part.get("tool_use_id")}
            yield from message_events({"role": "tool", **result, **error})
        elif kind in MEDIA_PARTS:
            yield TranscriptEvent({"role": role, "text": f"[{kind}, not shown]"}, answers)
        elif kind not in HIDDEN_PARTS and part != "":
            text = part.get("text", part) if isinstance(part, Mapping) else part
            yield TranscriptEvent({"role": role, "text": text}, answers)
    yield from (_tool_call_event(role, call) for call in _as_list(message.get("tool_calls")))
    for key in ("refusal", "error"):
        if message.get(key):
            yield TranscriptEvent({"role": role, key: message[key]}, answers)


def _tool_call_event(role: str, call: Any) -> TranscriptEvent:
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
        text = THINKING.sub("", text)
    else:
        return event
    return event._replace(shown={**event.shown, "text": text})


def _number_tool_calls(events: list[TranscriptEvent]) -> list[dict[str, Any]]:
    """The lines. Where order alone does not tell which result answers which call, numbers do."""
    numbers: dict[str, int] = {}
    lines, n_calls, order_tells = [], 0, True
    for shown, call_id in events:
        if "calls" in shown:
            n_calls += 1
            numbers[str(call_id)] = n_calls
            shown = {**shown, "call": n_calls}
        elif call_id and (number := numbers.get(str(call_id))):
            order_tells = order_tells and number == n_calls
            shown = {**shown, "answers": number}
        lines.append(shown)
    return [event.shown for event in events] if order_tells else lines


# merged from io.text_hashes: Short names for outputs' texts, by which a label is matched to the text that was judged.
#
# A hash is `t2-DIGEST`, of the text as it is shown, without white space at its end. Labels and sheets
# may hold `t1-DIGEST`, which is of a coarser form of the text. Where the two digests differ, a `t2`
# hash ends in the `t1` digest too, so that the two can be compared with no text at hand.


def text_hash(*cells: Any) -> str:
    """The hash of an output's cell or, in either order, of a pair's."""
    shown = [content_text(cell).rstrip() for cell in cells]
    coarse = list(map(_t1_text, cells))
    if shown == coarse:
        return f"t2-{_digest(shown)}"
    return f"t2-{_digest(shown)}-{_digest(coarse)}"


def same_text(one: str, other: str) -> bool:
    """Whether two hashes are of one text, as far as the coarser of them can tell."""
    if one.startswith("t2-") and other.startswith("t2-"):
        return _digests(one)[0] == _digests(other)[0]
    if one.startswith(("t1-", "t2-")) and other.startswith(("t1-", "t2-")):
        return _digests(one)[-1] == _digests(other)[-1]
    return one == other


def same_text_if_trimmed(one: str, other: str) -> bool:
    """`same_text`, where one text is a person's copy, which may have been trimmed."""
    first, second = _digests(one), _digests(other)
    return same_text(one, other) or first[0] in second or second[0] in first


def _digests(text_hash: str) -> list[str]:
    return text_hash.split("-")[1:] or [text_hash]


def _digest(texts: Iterable[str]) -> str:
    digests = sorted(hashlib.sha256(text.encode()).digest() for text in texts)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _t1_text(cell: Any) -> str:
    """Trimmed, and with any list of objects that have a `role` taken for messages."""
    value = decode_messages(cell)
    if isinstance(value, list) and all(isinstance(m, Mapping) and "role" in m for m in value):
        return as_json_lines(
            [event.shown for message in value for event in message_events(message)]
        )
    return unescape_cell(value.strip()) if isinstance(value, str) else as_json(value)
