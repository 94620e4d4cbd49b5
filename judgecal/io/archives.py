"""Zip files, which workbooks and Inspect logs are. No member is unpacked past its limit."""

import gzip
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from judgecal.io import limits
from judgecal.messages import InputError

# merged from io.archives: Zip files, which workbooks and Inspect logs are. No member is unpacked past its limit.

ZSTD = 93


@dataclass(frozen=True)
class Archive:
    """An open zip file. Where a name occurs twice, the later member stands."""

    path: Path
    _zip: zipfile.ZipFile

    @property
    def names(self) -> list[str]:
        """The members' names."""
        return list(dict.fromkeys(self._zip.namelist()))

    def read(self, name: str) -> bytes:
        """One member. One that is longer than it says fails its checksum."""
        member = self._zip.getinfo(name)
        if member.compress_type != ZSTD:
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)
        with self.path.open("rb") as file:  # Python's zipfile reads zstd only from 3.14.
            file.seek(member.header_offset + 26)
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            packed = pa.BufferReader(file.read(member.compress_size))
        data: bytes = pa.CompressedInputStream(packed, "zstd").read(member.file_size)
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile(f"{name} fails its checksum")
        return data


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Open a zip file, once its declared sizes are within the limits."""
    try:
        with zipfile.ZipFile(path) as file:
            sizes = [member.file_size for member in file.infolist()]
            limits.check_size(
                max(sizes, default=0), limits.MEMBER_BYTES, f"A part of {path} unpacks to"
            )
            limits.check_size(sum(sizes), limits.UNPACKED_BYTES, f"{path} unpacks to")
            yield Archive(path, file)
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{path} is cut off, damaged or locked ({error}). Get it again.") from None


# merged from io.gzip_files: gzip. A file is unpacked to a temporary one, and never past the limit on files.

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
