"""The folder beside a sheet that holds its images, which are too large for a spreadsheet's cells.

A file is named by the digest of its content, so the sheets in one folder share their attachments,
and a sheet can be renamed.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from judgecal.io.attachments import MARKER, Attachment, attachments_in, linked_image_notices
from judgecal.io.output_file import OutputFile
from judgecal.io.table import UNTRIMMED_COLUMNS, Table
from judgecal.messages import Message, Notice, count

FOLDER_NAME = "judgecal-attachments"


def save_attachments(
    sheet: pd.DataFrame, path: Path | None, tables: Iterable[Table], extended: Path | None
) -> list[Notice]:
    """Save the attachments that a sheet's texts mark, and say where labellers will find them.

    Args:
        path: Where the sheet is written, if anywhere.
        tables: The tables that its texts came from.
        extended: The sheet that it extends, if any.
    """
    texts = [text for column in UNTRIMMED_COLUMNS if column in sheet for text in sheet[column]]
    names = {marker["name"] for text in texts for marker in MARKER.finditer(str(text))}
    missing, notices = set(names), linked_image_notices(texts)
    if path and names:
        earlier = (_read(extended, name) for name in names) if extended else ()
        for source in (filter(None, earlier), _table_attachments(tables)):
            for attachment in source:
                if attachment.content and attachment.name in missing:
                    missing.remove(attachment.name)
                    _write(path, attachment)
    if path and missing != names:
        message = Message(
            "The sheet's images and files are in {folder}. Keep that folder beside the sheet.",
            folder=path.parent / FOLDER_NAME,
        )
        notices.append(Notice("attachments_saved", message))
    if missing:
        message = Message(
            "The sheet only names {attachments}, which labellers must open themselves. {remedy}",
            attachments=count(len(missing), "attachment"),
            remedy="Embed images to show them." if path else Message("Give `output` to save them."),
        )
        notices.append(Notice("attachments_not_shown", message))
    return notices


def sheet_images(text: str, sheet: Path) -> dict[str, str | None]:
    """For each marker in one of a sheet's texts, its image as a data URL, or else `None`."""
    saved = {marker[0]: _read(sheet, marker["name"]) for marker in MARKER.finditer(text)}
    return {marker: each.image_url if each else None for marker, each in saved.items()}


def _table_attachments(tables: Iterable[Table]) -> Iterator[Attachment]:
    for table in tables:
        for column in table.columns:
            for cell in table.frame[column]:
                yield from attachments_in(cell).values()


def _read(sheet: Path, name: str) -> Attachment | None:
    """A saved attachment, if its file is there and has the content that its name says."""
    for folder in (sheet.parent, sheet.resolve().parent):
        with suppress(OSError):
            attachment = Attachment("file", (folder / FOLDER_NAME / name).read_bytes())
            if attachment.name == name:
                return attachment
    return None


def _write(sheet: Path, attachment: Attachment) -> None:
    path = sheet.parent / FOLDER_NAME / attachment.name
    with OutputFile(path, None, force=True).open(like=sheet if sheet.is_file() else None) as file:
        file.write(attachment.content)
