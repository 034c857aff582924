"""A study's folder, which keeps each finished stage so that a stopped run goes on from there."""

import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import learn
from learn.model import MODEL_FILE, Model
from platecore import Recording, open_recording
from platecore.files import atomic_output, check_folder, claimed
from platecore.progress import log

_SETTINGS = "settings.txt"


@dataclass(frozen=True)
class Stages:
    """Each method gives what `make` gave, now or in an earlier run."""

    folder: Path

    @classmethod
    @contextmanager
    def opened(cls, output: Path, settings: str, force: bool) -> Iterator[Self]:
        """The stages in `output`, if they were made with these settings, kept from other runs."""
        folder = output / "stages"
        note = folder / _SETTINGS
        resumes = not force and note.is_file() and note.read_text("utf-8") == settings
        check_folder(output, force or resumes)
        with claimed(folder, shown=output):
            if not resumes:
                if note.is_file():  # so the folder is ours
                    shutil.rmtree(folder)
                _write(note, settings)
            yield cls(folder)

    def recording(self, name: str, make: Callable[[], Recording]) -> Recording:
        path = self._made(f"{name}.nc", lambda path: make().save(path))
        with open_recording(path).data as data:
            return Recording(data.load())

    def model(self, name: str, make: Callable[[Path], object]) -> Model:
        """`make` trains into the folder that it is given, where it keeps its checkpoint."""
        return learn.load_model(self._made(f"{name}/{MODEL_FILE}", lambda path: make(path.parent)))

    def result(self, name: str, make: Callable[[], Any]) -> Any:
        """Anything that JSON holds."""
        path = self._made(f"{name}.json", lambda path: _write(path, json.dumps(make())))
        return json.loads(path.read_text("utf-8"))

    def _made(self, name: str, write: Callable[[Path], object]) -> Path:
        if not (path := self.folder / name).exists():
            start = time.process_time()
            write(path)
            log.info("Finished %s in %.0f s of processor time.", name, time.process_time() - start)
        return path


def _write(path: Path, text: str) -> None:
    with atomic_output(path, force=True) as draft:
        draft.write_text(text, encoding="utf-8")
