"""Compressed files: zip, which workbooks and Inspect logs use, and gzip.

A small file can decompress to gigabytes, so nothing is unpacked past its limit.
"""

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
from judgecal.messages import InputError, Message

ZIP_SIGNATURE = b"PK\x03\x04"
GZIP_SIGNATURE = b"\x1f\x8b"
ZSTD_METHOD = 93
NAME_LENGTH_OFFSET = 26
"""Where a zip member's local header keeps the lengths of its name and of its extra field."""
GZIP_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Archive:
    """An open zip file. Of two members with the same name, the later one counts."""

    path: Path
    name: Message
    _zip: zipfile.ZipFile

    @property
    def members(self) -> list[str]:
        """The members' names."""
        return list(dict.fromkeys(self._zip.namelist()))

    def read(self, member: str) -> bytes:
        """A member's content. One that is longer than it declares fails its checksum."""
        info = self._zip.getinfo(member)
        if info.compress_type == ZSTD_METHOD:
            return self._read_zstd(info)
        with self._zip.open(info) as file:
            return file.read(info.file_size + 1)

    def _read_zstd(self, info: zipfile.ZipInfo) -> bytes:
        """Python's zipfile reads zstd only from version 3.14, so Arrow decompresses it."""
        with self.path.open("rb") as file:
            file.seek(info.header_offset + NAME_LENGTH_OFFSET)
            name_length, extra_length = struct.unpack("<HH", file.read(4))
            file.seek(file.tell() + name_length + extra_length)
            compressed = pa.BufferReader(file.read(info.compress_size))
        data: bytes = pa.CompressedInputStream(compressed, "zstd").read(info.file_size)
        if zlib.crc32(data) != info.CRC:
            raise zipfile.BadZipFile(f"{info.filename} fails its checksum")
        return data


@contextmanager
def open_archive(path: Path, name: Message) -> Iterator[Archive]:
    """Open a zip file, if the sizes that it declares are within the limits."""
    try:
        with zipfile.ZipFile(path) as file:
            sizes = [member.file_size for member in file.infolist()]
            largest = max(sizes, default=0)
            limits.check_size(largest, limits.MEMBER_BYTES, "A part of " + name + " unpacks to")
            limits.check_size(sum(sizes), limits.UNPACKED_BYTES, name + " unpacks to")
            yield Archive(path, name, file)
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(
            "{name} is cut off, damaged or locked ({error}). Get it again.", name=name, error=error
        ) from None


@contextmanager
def gunzipped(path: Path) -> Iterator[Path]:
    """A temporary file with the content of a gzip file."""
    with TemporaryDirectory() as folder:
        unpacked = Path(folder, path.stem)
        try:
            _decompress(path, unpacked)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                "{path} is cut off or damaged ({error}). Get it again.", path=path, error=error
            ) from None
        yield unpacked


def _decompress(path: Path, destination: Path) -> None:
    subject = Message("{path} unpacks to over", path=path)
    with gzip.open(path) as compressed, destination.open("wb") as file:
        if compressed.peek(2).startswith(GZIP_SIGNATURE):
            raise InputError("{path} is compressed twice. Decompress it once first.", path=path)
        while block := compressed.read(GZIP_BLOCK_BYTES):
            limits.check_size(file.tell() + len(block), limits.MEMBER_BYTES, subject)
            file.write(block)
