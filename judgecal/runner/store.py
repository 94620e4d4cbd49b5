"""The store: every reply, saved in SQLite as it arrives, and each version of a judge.

Each entry of `MIGRATIONS` makes one version from the one before.

After Ctrl-C, a kill or a full disk, a run repeats at most the calls that were in flight. Runs may
share a store, though two that make the same live call at the same moment both pay for it.

SQLite's `user_version` is the store's version, and a later one than this release knows is refused.
`replies` holds each unparsed reply by its key (see `calls`), `batches` and `batched` the batches
that are not collected yet, `unfinished` the interrupted runs, `written` the checksums of the
verdict tables, and `judge_versions` what `history` lists.
"""

import asyncio
import json
import os
import sqlite3
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import astuple, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from judgecal.io.formats import read_head
from judgecal.io.output_file import SQLITE_SIGNATURE, OutputFile, describe_contents
from judgecal.messages import InputError

STORE_MARK = b"jcal"
APPLICATION_ID = int.from_bytes(STORE_MARK)
APPLICATION_ID_OFFSET = 68
"""Where SQLite keeps the application id in a file's header."""
VERSION_1 = [
    """CREATE TABLE replies (key TEXT PRIMARY KEY, verdict TEXT NOT NULL, explanation TEXT NOT NULL,
       unscored TEXT NOT NULL, raw TEXT NOT NULL, cost REAL, saved REAL NOT NULL)
       WITHOUT ROWID""",
    """CREATE TABLE batches (token TEXT PRIMARY KEY, judge TEXT NOT NULL, size INTEGER NOT NULL,
       worst_cost REAL NOT NULL, started REAL NOT NULL, remote TEXT)""",
    "CREATE TABLE batched (key TEXT PRIMARY KEY, token TEXT NOT NULL)",
]
VERSION_2 = [
    "ALTER TABLE replies RENAME TO read_replies",
    """CREATE TABLE replies (key TEXT PRIMARY KEY, text TEXT NOT NULL, failure TEXT NOT NULL,
       cost REAL, seconds REAL, saved REAL NOT NULL) WITHOUT ROWID""",
    "INSERT INTO replies SELECT key, raw, unscored, cost, NULL, saved FROM read_replies",
    "DROP TABLE read_replies",
    "CREATE TABLE unfinished (judge TEXT PRIMARY KEY, started REAL NOT NULL)",
    "CREATE TABLE written (digest TEXT PRIMARY KEY)",
]
VERSION_3 = [
    """CREATE TABLE judge_versions (fingerprint TEXT NOT NULL, judge TEXT NOT NULL,
       criterion TEXT NOT NULL, first_run REAL NOT NULL, last_run REAL NOT NULL,
       definition TEXT NOT NULL, PRIMARY KEY (fingerprint, judge, criterion))"""
]
VERSION_4 = ["ALTER TABLE replies ADD COLUMN tokens BLOB"]
MIGRATIONS = [VERSION_1, VERSION_2, VERSION_3, VERSION_4]
BUSY_SECONDS = 60
LOCK_POLL_SECONDS = 0.1
DEFAULT_NAME = "judgecal.sqlite"


class StoredReply(NamedTuple):
    """An unparsed reply. With a `failure`, its text must not be read as a verdict."""

    text: str
    failure: str
    cost: float | None = None
    seconds: float | None = None
    saved_at: float = 0.0
    tokens: bytes | None = None


class StoredVersion(NamedTuple):
    """A version of a judge. `definition` has the other fields of a `JudgeVersion`."""

    fingerprint: str
    judge: str
    criterion: str
    first_run: float
    last_run: float
    definition: dict[str, Any]


@dataclass(frozen=True)
class Batch:
    """A batch that is not collected yet. `remote` is `None` until the provider's reply is saved."""

    token: str
    judge: str
    size: int
    worst_cost: float
    started: float
    remote: str | None = None


class Store:
    """Replies by the key of their call. A `judge` here is a grader's `request_fingerprint`."""

    def __init__(self, path: Path | None) -> None:
        """Open or create the store. `None` gives an empty one in memory."""
        self.path = path
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._migrate()
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                "Cannot open the store {path}: {error}. Name another with `store`.",
                path=path,
                error=error,
            ) from None

    def _migrate(self) -> None:
        with self._transaction():
            [(owner, version, tables)] = self._db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            )
            if owner != APPLICATION_ID and tables:
                raise sqlite3.Error("it belongs to another program")
            _check_version(version, self.path)
            for reached, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in statements:
                    self._db.execute(statement)
                self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._db.execute(f"PRAGMA user_version = {reached}")
        _execute_unless_busy(self._db, "PRAGMA journal_mode = WAL")  # Or another run is setting it.
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA wal_autocheckpoint = 4000")

    def close(self) -> None:
        """Close the file."""
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def reply(self, key: str) -> StoredReply | None:
        """The last reply to a call, if it was ever made."""
        query = "SELECT text, failure, cost, seconds, saved, tokens FROM replies WHERE key = ?"
        row = self._db.execute(query, (key,)).fetchone()
        return StoredReply(*row) if row else None

    def save(self, key: str, reply: StoredReply, started: float) -> None:
        """Save a reply, unless another run has got one since this one `started`."""
        self._db.execute(
            """REPLACE INTO replies SELECT ?, ?, ?, ?, ?, ?, ? WHERE NOT EXISTS
               (SELECT 1 FROM replies WHERE key = ? AND failure = '' AND saved >= ?)""",
            (key, *reply, key, started),
        )

    def save_version(self, version: StoredVersion) -> None:
        """Record that a version of a judge is being run."""
        self._db.execute(
            """INSERT INTO judge_versions VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT (fingerprint, judge, criterion)
               DO UPDATE SET last_run = excluded.last_run""",
            (*version[:-1], json.dumps(version.definition)),
        )

    def unfinished_since(self, judge: str) -> float | None:
        """When a judge's last run started, if it was interrupted."""
        query = "SELECT max(started) FROM unfinished WHERE judge = ?"
        started: float | None = self._db.execute(query, (judge,)).fetchone()[0]
        return started

    def begin(self, judge: str, started: float) -> None:
        """Record that a judge's run is under way."""
        self._db.execute("REPLACE INTO unfinished VALUES (?, ?)", (judge, started))

    def finish(self, judge: str) -> None:
        """Record that a judge's run has finished."""
        self._db.execute("DELETE FROM unfinished WHERE judge = ?", (judge,))

    def note_written(self, digest: str) -> None:
        """Record the checksum of a table that a run wrote."""
        self._db.execute("REPLACE INTO written VALUES (?)", (digest,))

    def was_written(self, digest: str) -> bool:
        """Whether a run wrote a table with this checksum."""
        return bool(
            self._db.execute("SELECT 1 FROM written WHERE digest = ?", (digest,)).fetchone()
        )

    def is_batched(self, key: str) -> bool:
        """Whether a call waits in a batch."""
        return bool(self._db.execute("SELECT 1 FROM batched WHERE key = ?", (key,)).fetchone())

    @asynccontextmanager
    async def submitting(self) -> AsyncIterator[None]:
        """Lock out other runs while batches are sent. The lock dies with the process."""
        with closing(sqlite3.connect(f"{self.path}-lock", 0, isolation_level=None)) as lock:
            while not _execute_unless_busy(lock, "BEGIN EXCLUSIVE"):
                await asyncio.sleep(LOCK_POLL_SECONDS)
            yield

    def start_batch(self, judge: str, keys: Iterable[str], worst_cost: float) -> Batch:
        """Record a batch before it is sent, so that a crash cannot make it be sent twice."""
        token = uuid.uuid4().hex
        rows = [(key, token) for key in keys]
        batch = Batch(token, judge, len(rows), worst_cost, time.time())
        with self._transaction():
            self._db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", astuple(batch))
            self._db.executemany("INSERT INTO batched VALUES (?, ?)", rows)
        return batch

    def set_remote_id(self, batch: Batch, remote: str) -> None:
        """Record the provider's id for a batch."""
        self._db.execute("UPDATE batches SET remote = ? WHERE token = ?", (remote, batch.token))

    def batches(self, judge: str) -> list[Batch]:
        """A judge's batches that are not collected yet."""
        query = "SELECT * FROM batches WHERE judge = ? ORDER BY started"
        return [Batch(*row) for row in self._db.execute(query, (judge,))]

    def committed_cost(self, since: float) -> float:
        """The most that the uncollected batches started since then can cost."""
        query = "SELECT total(worst_cost) FROM batches WHERE started >= ?"
        return float(self._db.execute(query, (since,)).fetchone()[0])

    def batch_keys(self, batch: Batch) -> set[str]:
        """The calls in a batch."""
        query = "SELECT key FROM batched WHERE token = ?"
        return {key for (key,) in self._db.execute(query, (batch.token,))}

    def end_batch(self, batch: Batch) -> None:
        """Forget a batch. Its calls that have no verdict can be made again."""
        with self._transaction():
            for table in ("batches", "batched"):
                self._db.execute(f"DELETE FROM {table} WHERE token = ?", (batch.token,))


def _execute_unless_busy(database: sqlite3.Connection, statement: str) -> bool:
    """Returns whether the statement ran, which it does not if another connection has a lock."""
    try:
        database.execute(statement)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _check_version(version: int, path: Path | None) -> None:
    if version > len(MIGRATIONS):
        raise InputError(
            "{path} is a store of version {version}. Upgrade judgecal.", path=path, version=version
        )


def read_judge_versions(path: Path) -> list[StoredVersion]:
    """The versions in a store, which is not migrated and may be in a read-only folder."""
    # A reader of a write-ahead log needs files beside the store, unless it is declared immutable.
    is_immutable = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = path.resolve().as_uri() + ("?immutable=1" if is_immutable else "?mode=rw")
    try:
        if _describe_unless_store(path):
            raise sqlite3.Error("it is not a store of judgecal")
        with closing(sqlite3.connect(address, BUSY_SECONDS, uri=True)) as database:
            [(version,)] = database.execute("PRAGMA user_version")
            _check_version(version, path)
            if VERSION_3 not in MIGRATIONS[:version]:
                return []
            rows = database.execute("SELECT * FROM judge_versions ORDER BY rowid")
            return [StoredVersion._make([*row[:-1], json.loads(row[-1])]) for row in rows]
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            "Cannot read {path}: {error}. Name another with `store`.", path=path, error=error
        ) from None


def store_path(named: str | PathLike[str] | None, output: Path | None) -> Path:
    """The named store, or else the one beside the output."""
    if named:
        return Path(named)
    folder = output.parent if output else Path()
    return folder / DEFAULT_NAME


def open_store(path: Path, *, create: bool) -> Store:
    """The store at a path. If there is none and none is to be created, an empty one in memory."""
    # SQLite does the writing. This only checks that the file is a store, or may be created.
    OutputFile(
        path, None, would_lose=_describe_unless_store, remedy="Name another file with `store`."
    )
    return Store(path if create or path.exists() else None)


def _describe_unless_store(path: Path) -> str | None:
    head = read_head(path)
    if head.startswith(SQLITE_SIGNATURE) and head.startswith(STORE_MARK, APPLICATION_ID_OFFSET):
        return None
    return describe_contents(path)
