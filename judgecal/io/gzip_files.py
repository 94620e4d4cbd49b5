"""gzip. A file is unpacked to a temporary one, and never past the limit on files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from judgecal.io import limits
from judgecal.messages import InputError

GZIP_BLOCK_BYTES = 1 << 22


@contextmanager
def gunzipped(path: Path) -> Iterator[Path]:
    """The unpacked file. An error about it names the packed one."""
    with TemporaryDirectory() as folder:
        unpacked = Path(folder, path.stem)
        _decompress(path, unpacked)
        try:
            yield unpacked
        except InputError as error:
            error.args = (error.args[0].replace(str(unpacked), str(path)), *error.args[1:])
            raise


def _decompress(path: Path, unpacked: Path) -> None:
    try:
        with gzip.open(path) as packed:
            if packed.peek(2).startswith(b"\x1f\x8b"):
                raise InputError(f"{path} is packed twice. Unpack it once first.")
            with unpacked.open("wb") as file:
                while block := packed.read(GZIP_BLOCK_BYTES):
                    size = file.tell() + len(block)
                    limits.check_size(size, limits.MEMBER_BYTES, f"{path} unpacks to over")
                    file.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Get it again.") from None
