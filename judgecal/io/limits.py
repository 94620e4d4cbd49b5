"""Limits on what is read. They lie well above real use, and are checked before the work is done."""

from judgecal.messages import InputError

FILE_BYTES = 2_000_000_000
MEMBER_BYTES = 500_000_000
UNPACKED_BYTES = 8_000_000_000
CELLS = 100_000_000
EMPTY_CELLS = 5_000_000
NESTING = 200


def check_size(size: int, limit: int, what: str, unit: str = "bytes") -> None:
    """Stop if a size is past its limit. `what` completes 'X …', as in 'log.eval unpacks to'."""
    if size > limit:
        raise InputError(f"{what} {size:,} {unit}, past the limit of {limit:,}. Split it up.")
