"""File locks, so that only one labelling page at a time serves a sheet or writes to a journal."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from judgecal.messages import InputError, cannot_write


@contextmanager
def lock_files(sheet: Path, journal: Path, port: int) -> Iterator[None]:
    """Stop any other labelling page from using the sheet or the journal."""
    with ExitStack() as locks:
        if folder_is_writable(sheet):
            locks.enter_context(_exclusive_lock(sheet, port))
        locks.enter_context(_exclusive_lock(journal, port))
        yield


def folder_is_writable(sheet: Path) -> bool:
    """A sheet may be in a read-only folder, with its journal elsewhere."""
    return all(os.access(path.parent, os.W_OK) for path in (sheet, sheet.resolve()))


@contextmanager
def _exclusive_lock(path: Path, port: int) -> Iterator[None]:
    """Stop other labelling pages from using a file, and tell them this page's port.

    The lock is an SQLite transaction, which works on every system and ends with its process.
    """
    target = path.resolve()
    lock = target.with_name(f".{target.name}.lock")
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(lock, timeout=0, check_same_thread=False)
        _acquire(connection, path, port)
    except (OSError, sqlite3.Error) as error:
        raise cannot_write(lock, error) from None
    try:
        yield
    finally:
        connection.close()
        with suppress(OSError):
            lock.unlink()


def _acquire(connection: sqlite3.Connection, path: Path, port: int) -> None:
    """Begin the transaction. The database's `user_version` holds the port of the lock's owner."""
    try:
        connection.execute(f"PRAGMA user_version = {port:d}")
        connection.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        [owners_port] = connection.execute("PRAGMA user_version").fetchone()
        connection.close()
        raise InputError(
            "{path} is being labelled already, on port {port}. Several people can use that page "
            "at once. Open the address that it printed, or stop it first.",
            path=path,
            port=owners_port,
        ) from None
