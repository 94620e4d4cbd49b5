"""Limits on the size of inputs. They are well above real use, and are checked before reading."""

from judgecal.messages import InputError

FILE_BYTES = 2_000_000_000
MEMBER_BYTES = 500_000_000
"""One member of a zip file, or the content of a gzip file, once decompressed."""
UNPACKED_BYTES = 8_000_000_000
"""All members of a zip file, once decompressed."""
CELLS = 100_000_000
EMPTY_CELLS = 5_000_000
"""The cells in a workbook's empty rows and columns, up to its farthest filled cell."""
NESTING = 200
"""Levels of JSON."""


def check_size(size: int, limit: int, subject: str, unit: str = "bytes") -> None:
    """Raise `InputError` past a limit. `subject` starts the message: 'log.eval unpacks to'."""
    if size > limit:
        raise InputError(
            "{subject} {size:,} {unit}, past the limit of {limit:,}. Split it up.",
            subject=subject,
            size=size,
            unit=unit,
            limit=limit,
        )
