"""Outputs that appear whole or not at all, and the cache folder."""

import os
import re
import shutil
import signal
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from platecore.errors import InputError

_DRAFT = ".draft-"
# The parts of a set. Their names hold checksums, so new ones do not replace the old.
PART = re.compile(r"part-\d+-[0-9a-f]{8}\.nc")
_ABANDONED = 3600  # seconds, after which any run clears away a draft that nobody holds


def check_output(path: str | Path, force: bool = False) -> Path:
    """Refuses to replace an output unasked. Call it before long work."""
    path = Path(path)
    is_empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not force and not is_empty_folder:
        raise InputError(f"{path} exists; choose another name, or replace it with --force")
    return path


def check_folder(path: str | Path, force: bool = False) -> Path:
    """The same for an output that is a folder."""
    if Path(path).is_file():
        raise InputError(f"{path} is a file; name a folder for the output")
    return check_output(path, force)


@contextmanager
def atomic_output(path: str | Path, force: bool = False) -> Iterator[Path]:
    """Yields a draft path, for a file or a folder, that becomes `path` if the block succeeds.

    A draft folder replaces only the entries that it holds: the user's other files stay.
    """
    path = check_output(path, force)
    with claimed(path) as scratch:
        check_output(path, force)  # another run may have finished while this one waited
        draft = scratch / path.absolute().name
        yield draft
        if path.exists() and path.is_dir() != draft.is_dir():
            kind = "folder" if path.is_dir() else "file"
            raise InputError(f"{path} is a {kind}; choose another name for the output")
        with uninterrupted():
            _publish(draft, path)


def _publish(draft: Path, path: Path) -> None:
    if not path.is_dir():
        draft.replace(path)
        return
    if _parts(draft):
        for part in _parts(path):
            part.unlink()
    for entry in list(draft.iterdir()):
        _publish(entry, path / entry.name)


def _parts(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*.nc") if PART.fullmatch(file.name)]


def claimed_folder(path: Path) -> AbstractContextManager[Path]:
    """For work that is resumed in place. A new folder that stays empty is removed."""
    return claimed(check_folder(path, force=True) / "run", shown=path)


@contextmanager
def claimed(path: Path, shown: Path | None = None) -> Iterator[Path]:
    """Keeps other runs from `path`, and yields an empty scratch folder beside it.

    The system frees the lock of a killed run, and the next claim clears away what it left.
    """
    parent, name = path.absolute().parent, os.fsencode(path.absolute().name)
    folder = parent / f"{_DRAFT}{zlib.crc32(name):08x}"
    made = list(takewhile(lambda each: not each.exists(), folder.parents))
    try:
        if not (lock := _locked(folder, tries=20)):
            raise InputError(f"another run is writing {shown or path}; wait for it, or stop it")
        try:
            _clear_abandoned(parent)
            shutil.rmtree(scratch := folder / "new", ignore_errors=True)
            scratch.mkdir()
            yield scratch
        finally:
            _clear(folder, lock)
    finally:
        with suppress(OSError):  # unless they hold something by now
            for each in made:
                each.rmdir()


def _locked(folder: Path, tries: int) -> BaseFileLock | None:
    for _ in range(tries):
        # Its holder removes the folder as it leaves, which can trip either step.
        with suppress(Timeout, FileNotFoundError):
            folder.mkdir(parents=True, exist_ok=True)
            (lock := FileLock(folder / "lock")).acquire(timeout=0)
            return lock
        time.sleep(0.05)
    return None


def _clear(folder: Path, lock: BaseFileLock) -> None:
    with uninterrupted():
        shutil.rmtree(folder / "new", ignore_errors=True)
        with suppress(OSError):  # Windows removes it only as it is released
            Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):
            folder.rmdir()


def _clear_abandoned(parent: Path) -> None:
    for folder in parent.glob(_DRAFT + "[0-9a-f]" * 8):
        with suppress(OSError):
            if time.time() > folder.stat().st_mtime + _ABANDONED and (lock := _locked(folder, 1)):
                _clear(folder, lock)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Puts off Ctrl-C until the block has ended."""
    handler, pressed = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])


def cache_folder(name: str) -> Path:
    """A folder of results that can be made again. PLATEWAVE_CACHE moves it."""
    return Path(os.environ.get("PLATEWAVE_CACHE") or user_cache_path("platewave")) / name
