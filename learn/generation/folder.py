"""A set on disk: a manifest, and parts whose names carry their numbers and checksums.

One rename publishes a part with its checksum, so no interruption can leave the two apart.
"""

import json
import os
import shutil
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.filesize import decimal

from platecore import InputError
from platecore.files import PART
from platecore.progress import log, progress

FORMAT_VERSION = 1
MANIFEST, PREVIEW = "set.json", "preview.html"
_DRAFT = ".draft"


@dataclass(frozen=True)
class Manifest:
    study: dict[str, str]  # a digest of each table
    records: int
    part_size: int
    format_version: int = FORMAT_VERSION

    @property
    def parts(self) -> int:
        return -(-self.records // self.part_size)

    def records_of(self, part: int) -> range:
        return range(part * self.part_size, min((part + 1) * self.part_size, self.records))

    def name(self, part: int, content: bytes) -> str:
        """The checksum covers the study and the number too, so a stray part fails it."""
        checksum = zlib.crc32(content, zlib.crc32(f"{self.text()}{part}".encode()))
        return f"part-{part:0{max(len(str(self.parts)), 5)}}-{checksum:08x}.nc"

    def text(self) -> str:
        return json.dumps(asdict(self), indent=1, sort_keys=True) + "\n"


class Folder:
    """A folder that this run has claimed. Nothing is replaced until a new part is ready."""

    def __init__(self, path: Path, manifest: Manifest, force: bool) -> None:
        self.path, self.manifest = path, manifest
        self.finished: set[int] = set()
        self._old_parts = sorted(path.glob("*.nc"))
        self._is_begun = False
        (path / _DRAFT).unlink(missing_ok=True)  # of a killed run
        for file in self._old_parts:
            if not PART.fullmatch(file.name):
                raise InputError(
                    f"{file} is no part of a generated set, and would be read as one; move it, "
                    "or choose another folder"
                )
        if not force:
            self._resume()

    @property
    def missing(self) -> list[int]:
        return [part for part in range(self.manifest.parts) if part not in self.finished]

    def check_room(self, needed: int) -> None:
        free = shutil.disk_usage(self.path).free + sum(f.stat().st_size for f in self._old_parts)
        if needed > free:
            raise InputError(
                f"the disk is too full: {self.path} has {decimal(free)} free, and the remaining "
                f"records need {decimal(needed)}; make room, or ask for fewer. {self._kept()}"
            )

    def keep(self, part: int, content: bytes) -> None:
        if not self._is_begun:
            # In this order, so that an interruption never leaves two studies' parts together.
            for file in [self.path / PREVIEW, *self._old_parts]:
                file.unlink(missing_ok=True)
            self.write(MANIFEST, self.manifest.text().encode())
            self._is_begun = True
        self.write(self.manifest.name(part, content), content)
        self.finished.add(part)

    def write(self, name: str, content: bytes) -> None:
        draft = self.path / _DRAFT
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / name)
        except OSError as error:
            raise OSError(
                f"cannot write {self.path / name}: {error.strerror}. {self._kept()} Make room on "
                "the disk, and run the same command again to resume"
            ) from error
        finally:
            draft.unlink(missing_ok=True)

    def _kept(self) -> str:
        return f"{len(self.finished):,} of {self.manifest.parts:,} parts are finished and kept."

    def _resume(self) -> None:
        stored = self._stored_manifest()
        if stored and stored.study != (ours := self.manifest.study):
            changed = [key for key in ours | stored.study if ours.get(key) != stored.study.get(key)]
            raise InputError(
                f"{self.path} holds a set from a different study (it differs in "
                f"{', '.join(changed)}); choose another folder, or replace it with --force"
            )
        self.manifest = stored or self.manifest
        damaged = []
        with progress("Checking parts", len(self._old_parts)) as advance:
            for file in self._old_parts:
                part = int(file.name.split("-")[1])
                if self.manifest.name(part, file.read_bytes()) == file.name:
                    self.finished.add(part)
                else:
                    damaged.append(file)
                advance(1)
        # Without a manifest, a sound part still proves that the folder is this study's.
        if not stored and not self.finished and any(self.path.glob("[!.]*")):
            raise InputError(
                f"{self.path} exists, and is no set of this study; choose another folder, or "
                "write into it with --force"
            )
        for file in damaged:
            aside = file.replace(file.with_suffix(".damaged"))
            log.warning(f"{file} is damaged, so it is made again; its remains are {aside.name}")
        self._old_parts, self._is_begun = [], bool(self.finished)
        if self.finished and not stored:
            log.warning(f"{self.path / MANIFEST} is missing or damaged, so it is written again")
            self.write(MANIFEST, self.manifest.text().encode())

    def _stored_manifest(self) -> Manifest | None:
        with suppress(
            FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, TypeError, KeyError
        ):
            values = json.loads((self.path / MANIFEST).read_text(encoding="utf-8"))
            if values["format_version"] != FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format {values['format_version']}, not {FORMAT_VERSION}; "
                    "finish it with the platewave that began it, or start again with --force"
                )
            return Manifest(**values)
        return None
