"""Put images into a prompt's messages, each after its marker, as OpenAI's `image_url` parts.

A prompt with an attachment that cannot be shown is not sent, since its verdict would be a guess.
"""

import re
from collections.abc import Mapping, Sequence

from judgecal.io.attachments import MARKER, Attachment
from judgecal.runner.prompts import (
    ChatMessages,
    ContentPart,
    PresentedOutput,
    Prompt,
    build_prompt,
    content_parts,
)

OMITTED_ATTACHMENT = re.compile(r'"text": "\[\w+, not shown\]"')
"""What an earlier release's `import` wrote in place of an attachment."""


def has_markers(text: str) -> bool:
    """Whether a text has a marker in place of an attachment."""
    return bool(MARKER.search(text) or OMITTED_ATTACHMENT.search(text))


def attachments_of(shown: Sequence[PresentedOutput]) -> dict[str, Attachment]:
    """The attachments on the rows of an output or a pair, by marker."""
    return {marker: each for side in shown for marker, each in side.attachments().items()}


def reason_not_shown(text: str, attachments: Mapping[str, Attachment]) -> str:
    """The `unscored` value for a text with an attachment that cannot be shown, or else ''."""
    markers = [marker[0] for marker in MARKER.finditer(text)]
    if OMITTED_ATTACHMENT.search(text) or not attachments.keys() >= set(markers):
        return "not_shown: the table has only a marker for an attachment. Use the original outputs"
    for attachment in (attachments[marker] for marker in markers):
        if attachment.image_url:
            continue
        if attachment.kind != "image":
            problem = "is not an image. Give its text instead"
        elif attachment.content:
            problem = "is not PNG, JPEG, GIF or WebP. Convert it"
        else:
            problem = "is neither embedded nor on the web. Embed it as a data URL"
        return f"not_shown: {attachment.text} {problem}"
    return ""


def with_images(marked: Prompt, attachments: Mapping[str, Attachment]) -> Prompt:
    """The prompt with its images, or with the reason that it cannot have them in `unscored`."""
    if reason := reason_not_shown(marked, attachments):
        marked.unscored = reason
        return marked
    marked.messages = [
        {**message, "content": _interleave(message["content"], attachments)}
        if message["role"] == "user"
        else message
        for message in _with_markers_from_user(marked.messages)
    ]
    return marked


def _with_markers_from_user(messages: ChatMessages) -> ChatMessages:
    """Only a user's message may hold images, so the first one repeats the others' markers."""
    others = [message for message in messages if message["role"] != "user"]
    markers = "\n".join(marker[0] for marker in MARKER.finditer(build_prompt(others, {}, {})))
    if not markers:
        return messages
    for i, message in enumerate(messages):
        if message["role"] == "user":
            content = content_parts(markers) + content_parts(message["content"])
            return [*messages[:i], {**message, "content": content}, *messages[i + 1 :]]
    return [*messages, {"role": "user", "content": markers}]


def _interleave(
    content: str | list[ContentPart], attachments: Mapping[str, Attachment]
) -> list[ContentPart]:
    parts = []
    for part in content_parts(content):
        text, position = part.get("text", ""), 0
        for marker in MARKER.finditer(text):
            attachment = attachments[marker[0]]
            parts += content_parts(text[position : marker.end()])
            parts.append({"type": "image_url", "image_url": {"url": attachment.image_url}})
            # The image's address is left out of the text, since it may name the agent.
            has_address = text.startswith(attachment.text, marker.start())
            position = marker.start() + len(attachment.text) if has_address else marker.end()
        if not position:
            parts.append(part)
        elif text[position:].strip():  # Anthropic refuses a blank part.
            parts.append({**part, "text": text[position:]})
    return parts
