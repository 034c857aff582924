"""The shots of an unfinished campaign, each safe on disk as soon as it is taken."""

import io
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from hardware.rig import Shot
from platecore import InputError

FORMAT_VERSION = 1


class Journal:
    """A campaign's shots in the order of its steps. Each change is one SQLite transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def __len__(self) -> int:
        return self._database.execute("SELECT coalesce(max(step) + 1, 0) FROM shots").fetchone()[0]

    def __getitem__(self, step: int) -> Shot:
        signal, rate, faults = self._database.execute(
            "SELECT signal, sample_rate, faults FROM shots WHERE step = ?", (step,)
        ).fetchone()
        return Shot(np.load(io.BytesIO(signal)), rate, tuple(json.loads(faults)))

    @property
    def campaign(self) -> str | None:
        """The fingerprint of the campaign that these shots belong to."""
        row = self._database.execute("SELECT campaign FROM shots LIMIT 1").fetchone()
        return row and row[0]

    def keep(self, campaign: str, step: int, shot: Shot) -> None:
        """Saves a shot, in place of any from this step on."""
        np.save(signal := io.BytesIO(), shot.signal.astype(np.float32))
        row = step, campaign, shot.sample_rate, json.dumps(shot.faults), signal.getvalue()
        with self._database:
            self._database.execute("DELETE FROM shots WHERE step >= ?", (step,))
            self._database.execute("INSERT INTO shots VALUES (?, ?, ?, ?, ?)", row)

    def drop_from(self, step: int) -> None:
        with self._database:
            self._database.execute("DELETE FROM shots WHERE step >= ?", (step,))


@contextmanager
def open_journal(path: Path, is_rehearsal: bool = False) -> Iterator[Journal]:
    """Holds the journal against other processes, and removes it if it is left empty.

    A rehearsal's shots can be made again, so it does not wait for the disk after each.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    is_empty = False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise InputError(f"{path} has the newer format {version}; upgrade platewave")
            database.executescript(f"""
                PRAGMA locking_mode = EXCLUSIVE;
                PRAGMA synchronous = {"OFF" if is_rehearsal else "FULL"};
                PRAGMA user_version = {FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS shots (
                    step INTEGER PRIMARY KEY, campaign TEXT, sample_rate REAL, faults TEXT,
                    signal BLOB
                );
            """)
            journal = Journal(database)
            try:
                yield journal
            finally:
                is_empty = not len(journal)
    except sqlite3.DatabaseError as error:
        remedies = {
            "SQLITE_BUSY": "let the other `platewave acquire` finish, or choose another output",
            "SQLITE_FULL": "free some space and run the same command again; no saved shot is lost",
            "SQLITE_CORRUPT": "restore it, or delete it to start again",
            "SQLITE_NOTADB": "move it away, or choose another output",
        }
        remedy = remedies.get(error.sqlite_errorname, "check that its folder can be written to")
        raise InputError(f"cannot use {path} ({error}); {remedy}") from error
    finally:
        if is_empty:
            path.unlink(missing_ok=True)
