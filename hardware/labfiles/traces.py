"""What every reader is given, and what it returns."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardware.labfiles.options import ImportOptions
from platecore import InputError

OVERRANGE = np.float64(9e37)  # instruments write infinity, or SCPI's 9.9e37, where they clip
PIECE = 2**20  # samples that are moved at once
SMALL_FILE = 2**17  # bytes
LARGEST_WHOLE_FILE = 4e9  # bytes, for the formats that cannot be streamed

Piece = tuple[int, int, NDArray]  # first channel, first sample, [channel, time]


@dataclass(frozen=True)
class Stream:
    """Samples [channel, time] that stay on disk until their pieces are asked for."""

    shape: tuple[int, int]
    dtype: np.dtype
    pieces: Iterator[Piece]


class Traces(NamedTuple):
    """One record: channels on a common time base, in the file's own units."""

    samples: NDArray | Stream
    names: Sequence[str]
    units: Sequence[str]
    sample_rate: float
    start: float = 0.0
    full_scale: float = OVERRANGE

    def pieces(self) -> Iterator[Piece]:
        if isinstance(self.samples, Stream):
            yield from self.samples.pieces
            return
        channels, length = self.samples.shape
        step = max(PIECE // channels, 1)
        for first in range(0, length, step):
            yield 0, first, self.samples[:, first : first + step]

    def whole(self) -> NDArray:
        if not isinstance(self.samples, Stream):
            return self.samples
        samples = np.empty(self.samples.shape, self.samples.dtype)
        for channel, first, piece in self.samples.pieces:
            samples[channel : channel + len(piece), first : first + piece.shape[1]] = piece
        return samples


@dataclass
class Reading:
    """The reading of one file: the user's answers, and the notes to give back."""

    path: Path
    options: ImportOptions
    notes: list[str] = field(default_factory=list)

    def open(self) -> BinaryIO:
        """A small file is fetched at once, which is quicker than its reader's many seeks."""
        with io.FileIO(self.path) as file:
            start = file.read(SMALL_FILE)
            if not file.read(1):
                return io.BytesIO(start)
        return self.path.open("rb")

    def open_whole(self) -> BinaryIO:
        """For the formats that cannot be streamed."""
        file = self.open()
        if (size := file.seek(0, io.SEEK_END)) > LARGEST_WHOLE_FILE:
            file.close()
            raise InputError(
                f"has {size / 1e9:.1f} GB, and this format is read whole, up to "
                f"{LARGEST_WHOLE_FILE / 1e9:g} GB; save it as TDMS, NPY or WAV, or in parts"
            )
        file.seek(0)
        return file

    def truncated(self, evidence: str) -> None:
        if not self.options.allow_truncated:
            raise InputError(
                f"is truncated: {evidence}. Copy it again, or keep the samples that are whole "
                "with --allow-truncated"
            )
        self.notes.append(f"is truncated: {evidence}; the samples that are whole were kept")

    def rate(self, stated: float | None) -> float:
        """The user's sample rate, or else the file's."""
        given = self.options.sample_rate
        if given is None:
            if stated is None:
                raise InputError(
                    "does not state one clear sample rate; give it, as in --sample-rate '2 MHz'"
                )
            if stated <= 1:
                self.notes.append(
                    f"states {stated:g} Hz, which may be a placeholder; --sample-rate replaces it"
                )
            return stated
        if stated is not None and abs(stated - given) > 1e-3 * given:
            self.notes.append(f"states {stated:.7g} Hz; --sample-rate {given:.7g} Hz replaced it")
        return given

    def channels(self, names: Sequence[str]) -> list[int]:
        """The indices of the channels that the user wants, in the user's order."""
        if not names:
            raise InputError("holds no channel of samples; check that it is the right file")
        return chosen("channel", self.options.channels, names)


def chosen(what: str, wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The indices of names, each given in full, with wildcards or by its number from 1."""
    if not wanted:
        return list(range(len(names)))
    plain = [name.lower() for name in names]
    indices: list[int] = []
    for word in wanted:
        found = (
            [i for i, name in enumerate(names) if name == word]
            or [i for i, name in enumerate(plain) if name == word.lower()]
            or [i for i, name in enumerate(plain) if fnmatchcase(name, word.lower())]
            or [i for i in range(len(names)) if str(i + 1) == word]
        )
        if not found:
            raise InputError(f"has no {what} {word!r}; choose from {listed(names)}")
        indices += found
    return list(dict.fromkeys(indices))


def check_samples(count: int) -> None:
    if count < 2:
        raise InputError("holds fewer than two samples; it may be truncated, so export it again")


def for_each(units: Sequence[str], channels: int) -> Sequence[str]:
    """A unit for each channel: its own, the one that all share, or none."""
    if len(units) == channels:
        return units
    return [units[0] if len(set(units)) == 1 else ""] * channels


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return ", ".join(map(repr, names[:20])) + more


@lru_cache
def float_type(*types: np.dtype) -> np.dtype:
    """The smaller float that holds these types exactly."""
    exact = np.result_type(np.float32, *types)
    return np.dtype(np.float32 if exact.itemsize == 4 else np.float64)


@dataclass(frozen=True)
class DamageReport:
    """A context around a library's reader, which may raise anything at a bad byte."""

    kind: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, InputError):
            raise InputError(
                f"cannot be read as {self.kind} ({str(error).strip() or type(error).__name__}); "
                "it may be truncated or damaged, so copy or export it again"
            ) from error
