"""A labelled set of records, in one file or a folder of parts, read only as it is needed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from platecore import InputError, Recording, open_recording

BLOCK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Signals:
    """Records in memory, as [record, channel, time]. Channels run through the sensors first."""

    signal: NDArray
    baseline: NDArray | None
    sample_rate: float
    start: float = 0.0

    def __len__(self) -> int:
        return len(self.signal)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Records of one shape and time axis, whose signals stay on disk until they are read."""

    parts: tuple[Recording, ...]
    rows: NDArray  # the chosen records, counted through all the parts
    name: str = "the data"
    _columns: dict[str, NDArray | None] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def time(self) -> NDArray:
        return self.parts[0].time

    @property
    def sample_rate(self) -> float:
        return self.parts[0].sample_rate

    @property
    def channels(self) -> tuple[int, int]:
        """The numbers of actuators and sensors."""
        return _channels(self.parts[0])

    @property
    def has_baseline(self) -> bool:
        return all("baseline" in part.data for part in self.parts)

    @property
    def is_of_taps(self) -> bool:
        """Whether it says so itself, as generated and imported taps do."""
        return all(part.attrs.get("test") == "tap" for part in self.parts)

    @property
    def faults(self) -> NDArray:
        """What a rig found wrong with each record: empty text for a good one."""
        pieces = [
            _per_record(part, "faults") if "faults" in part.data else np.full(len(part), "")
            for part in self.parts
        ]
        if any(piece.dtype.kind != "U" or piece.ndim > 1 for piece in pieces):
            return np.full(len(self), "")  # a user's own variable of that name
        return np.concatenate(pieces)[self.rows]

    def get(self, name: str) -> NDArray | None:
        """Each record's `label`, `group`, `x` or other value, or None where it is not known."""
        if name not in self._columns:
            self._columns[name] = self._column(name)
        if (column := self._columns[name]) is None:
            return None
        values = column[self.rows]
        if name == "label" and column.dtype.kind == "U" and "" in column and "" not in values:
            with suppress(ValueError, OverflowError):  # numbers are stored as text beside blanks
                if (values.astype(int).astype(str) == values).all():
                    return values.astype(int)
        return values

    @property
    def is_labelled(self) -> NDArray:
        """Which records have a label. Empty text is none."""
        if (labels := self.get("label")) is None or labels.dtype.kind != "U" or labels.ndim > 1:
            return np.full(len(self), labels is not None)
        return np.char.strip(labels) != ""

    @property
    def places(self) -> NDArray:
        """[record, (x, y)], and NaN where they are not known."""
        x, y = self.get("x"), self.get("y")
        if x is None or y is None:
            return np.full((len(self), 2), np.nan)
        return np.column_stack([x, y]).astype(float)

    @property
    def is_placed(self) -> NDArray:
        """Which records have a position."""
        return np.isfinite(self.places).all(axis=1)

    def _column(self, name: str) -> NDArray | None:
        present = [name in part.data for part in self.parts]
        if not any(present):
            return None
        if not all(present):
            raise InputError(f"only some parts of {self.name} have `{name}`; give it to all")
        pieces = [_per_record(part, name) for part in self.parts]
        if len({piece.dtype.kind == "U" for piece in pieces}) > 1:
            raise InputError(f"{self.name} has `{name}` as text in some parts only; use one type")
        return np.concatenate(pieces)

    def selected(self, records: ArrayLike | slice) -> Self:
        """Some of the records, by index or mask, still unread."""
        index = records if isinstance(records, slice) else np.atleast_1d(records)
        return replace(self, rows=self.rows[index])

    def read(self) -> Signals:
        """All of this set's signals, in memory."""
        baseline = self._read("baseline") if self.has_baseline else None
        return Signals(self._read("signal"), baseline, self.sample_rate, float(self.time[0]))

    def blocks(self, records: int | None = None) -> Iterator[Signals]:
        """The signals in order, a few tens of megabytes at a time."""
        size = records or self.block_size
        for first in range(0, len(self), size):
            yield self.selected(slice(first, first + size)).read()

    @property
    def block_size(self) -> int:
        return max(1, BLOCK_BYTES // (4 * int(np.prod(self.channels)) * len(self.time)))

    def _read(self, name: str) -> NDArray:
        values = np.empty((len(self), int(np.prod(self.channels)), len(self.time)), np.float32)
        firsts = np.cumsum([0, *map(len, self.parts)])
        owners = np.searchsorted(firsts, self.rows, side="right") - 1
        for owner in np.unique(owners):
            mine, part = owners == owner, self.parts[owner]
            wanted = self.rows[mine] - firsts[owner]
            first, stop = wanted.min(), wanted.max() + 1
            dense = stop - first <= 4 * len(wanted)  # one long read beats many short ones
            try:
                piece = part.data[name][slice(first, stop) if dense else wanted].values
            except (OSError, RuntimeError) as error:
                raise InputError(f"{_source(part)} is damaged; make it again") from error
            values[mine] = (piece[wanted - first] if dense else piece).reshape(
                -1, *values.shape[1:]
            )
        if not (finite := np.isfinite(values).all(axis=(1, 2))).all():
            raise InputError(
                f"record {self.rows[~finite][0]} of {self.name} (counted from 0) has NaN or "
                f"infinite values in `{name}`; remove that record or measure it again"
            )
        return values


Data = str | Path | Recording | Dataset | Sequence[Recording]


def open_dataset(data: Data) -> Dataset:
    """Open a recording, or a folder whose `*.nc` parts hold the records in order of name."""
    if isinstance(data, Dataset):
        return data
    name = "the data"
    if isinstance(data, str | Path):
        path, name = Path(data), str(data)
        files = sorted(path.glob("[!.]*.nc")) if path.is_dir() else [path]
        parts = tuple(map(open_recording, files))
    else:
        parts = (data,) if isinstance(data, Recording) else tuple(data)
    if not (count := sum(map(len, parts))):
        raise InputError(f"{name} holds no records; give a recording, or a folder of *.nc files")
    for part in parts[1:]:
        _check_alike(parts[0], part)
    return Dataset(parts, np.arange(count), name)


def _channels(part: Recording) -> tuple[int, int]:
    return part.data.sizes["actuator"], part.data.sizes["sensor"]


def _source(part: Recording) -> str:
    return part.data.encoding.get("source", "a recording")


def _check_alike(first: Recording, part: Recording) -> None:
    def form(recording: Recording) -> str:
        actuators, sensors = _channels(recording)
        return (
            f"{actuators} × {sensors} channels of {len(recording.time)} samples at "
            f"{recording.sample_rate:.6g} Hz from {recording.time[0]:.6g} s"
        )

    if form(part) != form(first):
        raise InputError(
            f"{_source(part)} has {form(part)}, but {_source(first)} has {form(first)}; "
            "keep each set in a folder of its own"
        )


def _per_record(part: Recording, name: str) -> NDArray:
    variable = part.data[name]
    if variable.dims and variable.dims[0] != "record":
        raise InputError(f"`{name}` in {_source(part)} needs one value for each record")
    values = variable.values if variable.dims else np.repeat(variable.values, len(part))
    if values.dtype.kind == "S":
        return np.char.decode(values, "utf-8")
    return np.array(values.tolist()) if values.dtype.kind in "OT" else values
