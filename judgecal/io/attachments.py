"""The images, audio and files in a cell, and the markers that stand for them in its text.

A marker such as `[image 0123456789abcdef.png]` holds a digest of the content, so texts with
different images differ. If the cell only names the content, the digest is of that name, which
follows the marker. Nothing is fetched, and no named file is opened. Markers are part of stored
hashes, so they may not change without a new version of those.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from judgecal.io.in_memory import as_list
from judgecal.messages import Message, Notice, count

MARKER = re.compile(r"\[(?:image|audio|video|file) (?P<name>[0-9a-f]{16}(?:\.[a-z0-9]{3,4})?)\]")
IMAGE_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)", re.DOTALL
)
"""The formats that both providers take, and that a browser shows without running anything."""
OTHER_SIGNATURE = re.compile(
    rb"(?P<pdf>%PDF)|(?P<wav>RIFF....WAVE)|(?P<mp3>ID3|\xff[\xf3\xfb])|(?P<ogg>OggS)"
    rb"|(?P<flac>fLaC)|(?P<mp4>....ftyp)",
    re.DOTALL,
)
DATA_URL = re.compile(r"data:(?P<type>\w+)/[^,\s]*;base64,(?P<data>[^ ]*)")
INLINE_IMAGE = re.compile(
    r"(?P<start>!\[[^\[\]]*\]\(|(?i:<img\s[^<>]{0,500}?(?<=\s)src=)[\"']?)"
    r"(?P<url>data:image/[^\s()\"'<>]+)(?=[ )\"'>])"
)
"""An image that is embedded in Markdown or in HTML."""
LINKED_IMAGE = re.compile(r"!\[[^\[\]]*\]\((?!data:|\[image )[^\s)]")
"""A Markdown image that only gives an address or a path. It stays text."""

KIND_BY_PART_TYPE = {
    **dict.fromkeys(("image", "image_url", "image_file", "input_image", "output_image"), "image"),
    "computer_screenshot": "image",
    **dict.fromkeys(("audio", "audio_url", "input_audio", "output_audio"), "audio"),
    **dict.fromkeys(("video", "video_url", "input_video"), "video"),
    **dict.fromkeys(("file", "input_file", "document", "container_upload"), "file"),
}
GEMINI_PARTS = ("inline_data", "inlineData", "file_data", "fileData")
BEDROCK_PARTS = ("image", "audio", "video", "document")
BASE64_FIELDS = ("data", "base64", "bytes", "file_data")
SOURCE_FIELDS = (
    *BASE64_FIELDS,
    *("url", "image_url", "image", "audio", "video", "document"),
    *("file_url", "file_uri", "fileUri", "file_id", "path"),
)
MAX_LOCATION_LENGTH = 2_000
ATTACHMENT_KEYWORDS = {*KIND_BY_PART_TYPE, *GEMINI_PARTS, "images", "image_generation_call"}
"""An attachment that is not a data URL has one of these as a type or a key."""
KEYWORD_IN_JSON = re.compile(f'"(?:{"|".join(ATTACHMENT_KEYWORDS)})"')


@dataclass(frozen=True)
class Attachment:
    """An image, audio, video or file: its `content`, or else the `location` that names it."""

    kind: str
    content: bytes = b""
    location: str = ""

    @cached_property
    def name(self) -> str:
        """A digest, with a suffix if there is content to save as a file."""
        digest = hashlib.sha256(self.content or self.location.encode(errors="replace")).hexdigest()
        if not self.content:
            return digest[:16]
        signature = IMAGE_SIGNATURE.match(self.content) or OTHER_SIGNATURE.match(self.content)
        return f"{digest[:16]}.{signature.lastgroup if signature else 'bin'}"

    @property
    def marker(self) -> str:
        """What identifies it in a text."""
        return f"[{self.kind} {self.name}]"

    @property
    def text(self) -> str:
        """The marker, followed by any location."""
        is_readable = 0 < len(self.location) <= MAX_LOCATION_LENGTH
        return f"{self.marker} {self.location}" if is_readable else self.marker

    @property
    def image_url(self) -> str | None:
        """A data URL or a web address, or `None` if this is no image that a provider can show."""
        if signature := IMAGE_SIGNATURE.match(self.content):
            encoded = base64.b64encode(self.content).decode()
            return f"data:image/{signature.lastgroup};base64,{encoded}"
        is_on_the_web = self.kind == "image" and self.location.startswith(("https://", "http://"))
        return self.location if is_on_the_web else None


def with_markers(cell: Any) -> Any:
    """A cell with a marker in place of each attachment, or the very same object if it has none."""
    return _Extractor().cell(cell) if _may_hold_attachments(cell) else cell


def attachments_in(cell: Any) -> dict[str, Attachment]:
    """A cell's attachments by marker."""
    extractor = _Extractor()
    if _may_hold_attachments(cell):
        extractor.cell(cell)
    return extractor.found


def linked_image_notices(cells: Iterable[Any]) -> list[Notice]:
    """A warning if some cells link to images, which a judge or an annotator would not see."""
    n_texts = sum(bool(LINKED_IMAGE.search(text)) and "```" not in text for text in map(str, cells))
    message = Message(
        "Markdown links to images are graded as text, and the images are not shown: {texts}. If "
        "the images matter, embed them as data URLs.",
        texts=count(n_texts, "text"),
    )
    return [Notice("linked_images", message)] if n_texts else []


def _may_hold_attachments(cell: Any) -> bool:
    """A quick test, which spares most cells the search."""
    if isinstance(cell, str):
        is_json = cell.lstrip()[:1] in "[{"
        return ";base64," in cell or (is_json and bool(KEYWORD_IN_JSON.search(cell)))
    values = [cell]
    for value in values:
        if isinstance(value, str):
            if ";base64," in value or value in ATTACHMENT_KEYWORDS:
                return True
        elif isinstance(value, dict):
            if not ATTACHMENT_KEYWORDS.isdisjoint(value):
                return True
            values += value.values()
        elif isinstance(value, list):
            values += value
        elif value is not None and not isinstance(value, int | float):
            return True
    return False


@dataclass
class _Extractor:
    """Replaces attachments with markers. A value that holds none is returned as the same object."""

    found: dict[str, Attachment] = field(default_factory=dict)

    def cell(self, cell: Any) -> Any:
        is_json = isinstance(cell, str) and cell.lstrip().startswith(("[", "{"))
        with suppress(ValueError, RecursionError):
            value = json.loads(cell) if is_json else cell
            replaced = self._value(value)
            return cell if replaced is value else replaced
        return self._text(cell) if is_json else cell

    def _mark(self, attachment: Attachment) -> str:
        self.found[attachment.marker] = attachment
        return attachment.text

    def _value(self, value: Any, is_content: bool = False) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, Mapping):
            return self._part(value, is_content) or self._object(value)
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1):
            entries = list(value)
            replaced = [self._value(entry, is_content) for entry in entries]
            return value if _are_same(entries, replaced) else replaced
        if isinstance(value, bytes) and IMAGE_SIGNATURE.match(value):
            return self._mark(Attachment("image", value))
        return value

    def _text(self, text: str) -> str:
        """A data URL is an attachment if it is the whole text or an inline image, and not code."""
        if ";base64," not in text:
            return text
        if url := DATA_URL.fullmatch(text.strip()):
            kind = KIND_BY_PART_TYPE.get(url["type"], "file")
            return self._mark(_attachment(kind, url[0]))
        if "```" in text or not INLINE_IMAGE.search(text):
            return text
        return INLINE_IMAGE.sub(
            lambda image: image["start"] + self._mark(_attachment("image", image["url"])), text
        )

    def _object(self, original: Mapping[str, Any]) -> Mapping[str, Any]:
        value = _with_attachments_as_content(original)
        kind = str(value.get("type"))
        is_message = "role" in value or kind.endswith(("tool_result", "_call", "_call_output"))
        replaced = {
            key: self._value(entry, is_message and key in ("content", "output", "outputs"))
            for key, entry in value.items()
        }
        return value if _are_same(value.values(), replaced.values()) else replaced

    def _part(self, part: Mapping[str, Any], is_content: bool) -> dict[str, str] | None:
        """A text part in place of one that holds an attachment, or `None` for any other object."""
        part_type = _part_type(part)
        if part_type not in KIND_BY_PART_TYPE:
            return None
        source = part.get("source")
        if is_content and isinstance(source, Mapping) and source.get("type") == "text":
            return {"type": "text", "text": str(source.get("data"))}  # A plain-text document.
        fields = dict(_leaves(part))
        key = next((key for key in SOURCE_FIELDS if key in fields), "")
        attachment = _attachment(KIND_BY_PART_TYPE[part_type], fields.get(key, ""), key)
        # Outside a message, {"type": "file", "path": …} may be a product's own JSON.
        is_provider_form = "_" in part_type or isinstance(source, Mapping) or not part.get("type")
        is_known_format = attachment.content and not attachment.name.endswith(".bin")
        if is_content or is_known_format or (is_provider_form and key):
            return {"type": "text", "text": self._mark(attachment)}
        return None


def _are_same(originals: Any, replaced: Any) -> bool:
    return all(one is other for one, other in zip(originals, replaced, strict=True))


def _part_type(part: Mapping[str, Any]) -> str:
    """A part's `type`. Gemini's and Bedrock's parts have none, and are known by their key."""
    if isinstance(stated := part.get("type"), str):
        return stated
    for key, entry in part.items():
        if not isinstance(entry, Mapping):
            continue
        if key in GEMINI_PARTS and (media_type := entry.get("mime_type") or entry.get("mimeType")):
            return "image" if str(media_type).startswith("image/") else "file"
        if key in BEDROCK_PARTS and "format" in entry and isinstance(entry.get("source"), Mapping):
            return key
    return ""


def _leaves(part: Mapping[str, Any]) -> Iterator[tuple[str, str | bytes]]:
    for key, value in part.items():
        if isinstance(value, Mapping):
            yield from _leaves(value)
        elif isinstance(value, str | bytes) and value:
            yield key, value


@lru_cache(maxsize=16)  # A row is read several times over.
def _attachment(kind: str, source: str | bytes, field_name: str = "") -> Attachment:
    """The attachment that a field holds as bytes, a data URL or base 64, or else names."""
    content = source if isinstance(source, bytes) else b""
    if isinstance(source, str):
        url = DATA_URL.fullmatch(source)
        with suppress(ValueError):
            encoded = "".join((url["data"] if url else source).split()).rstrip("=")
            content = base64.b64decode(encoded + "=" * (-len(encoded) % 4), b"-_", validate=True)
        is_encoded = url or field_name in BASE64_FIELDS or IMAGE_SIGNATURE.match(content)
        if not (content and is_encoded):
            return Attachment(kind, location=source)
    return Attachment("image" if IMAGE_SIGNATURE.match(content) else kind, content)


def _with_attachments_as_content(item: Mapping[str, Any]) -> Mapping[str, Any]:
    """A message, with the images and audio that some APIs put beside its content moved into it."""
    if item.get("type") == "image_generation_call" and item.get("result"):
        return {**item, "result": None, "output": [{"type": "image", "data": item["result"]}]}
    if "content" not in item or "role" not in item:
        return item
    parts = [
        image if isinstance(image, Mapping) else {"type": "image", "image": image}
        for image in as_list(item.get("images"))
    ]
    if isinstance(item.get("audio"), Mapping):
        parts.append({"type": "audio", "audio": item["audio"]})
    if not parts:
        return item
    rest = {key: value for key, value in item.items() if key not in ("images", "audio")}
    return {**rest, "content": [*as_list(item["content"]), *parts]}
