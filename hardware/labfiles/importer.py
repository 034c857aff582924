"""From a list of lab files to one recording."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from hardware.labfiles import audio
from hardware.labfiles.arrays import read_mat, read_numpy
from hardware.labfiles.labels import Labels, Row, record_variables
from hardware.labfiles.options import ImportOptions
from hardware.labfiles.tdms import read_tdms
from hardware.labfiles.text import read_text
from hardware.labfiles.traces import Reading, Traces, check_samples, listed
from hardware.labfiles.vocabulary import base_unit, natural_order
from hardware.labfiles.writer import RecordWriter
from hardware.onsets import find_taps
from platecore import InputError, Recording
from platecore.files import atomic_output, check_output
from platecore.progress import log, progress

READERS: dict[str, Callable[[Reading], Iterator[Traces]]] = {
    ".tdms": read_tdms,
    ".mat": read_mat,
    **dict.fromkeys((".npy", ".npz"), read_numpy),
    **dict.fromkeys((".wav", ".flac", ".aif", ".aiff", ".w64", ".ogg", ".mp3"), audio.read_audio),
    **dict.fromkeys((".lvm", ".csv", ".tsv", ".txt", ".dat", ".asc", ""), read_text),
}
TAP_SAMPLES, TAP_RATE, BEFORE_ONSET = 1024, 48e3, 16  # a faster rate gets as long a time

Files = str | Path | Iterable[str | Path]


def import_files(files: Files, output: str | Path, force: bool = False, **given: Any) -> Recording:
    """Writes lab files, or folders of them, as one recording, and opens it lazily.

    Each file is a record, unless it is cut up, and its channels are the sensors, in base
    units. The keywords are those of `ImportOptions`.
    """
    options = ImportOptions(**given)
    output = check_output(output, force)
    paths = _listed_files(files, options, output)
    labels = Labels(paths, options)
    if len(paths) > 100:
        log.info("Importing %d files", len(paths))
    elif (size := sum(path.stat().st_size for path in paths)) > 1e8:
        log.info("Importing %.0f MB", size / 1e6)
    with (
        atomic_output(output, force) as draft,
        h5netcdf.File(draft, "w", rdcc_nbytes=0) as file,
        ThreadPoolExecutor(1) as background,
        progress("Importing", len(paths)) as advance,
    ):
        collector = _Collector(partial(RecordWriter, file, background), paths, options, advance)
        for index, path in enumerate(paths):
            try:
                collector.add(index, labels)
            except InputError as error:
                raise InputError(f"{path} {error}") from None
        collector.finish()
    # An index along time would be read whole, and can be as large as the signal.
    return Recording(
        xr.open_dataset(output, engine="h5netcdf", decode_cf=False, create_default_indexes=False)
    )


def _listed_files(files: Files, options: ImportOptions, output: Path) -> list[Path]:
    paths: list[Path] = []
    for name in [files] if isinstance(files, str | Path) else files:
        path = name if isinstance(name, Path) else Path(name)
        if path.is_file():
            paths.append(path)
        elif path.is_dir():
            paths += _in_folder(path, options)
        else:
            raise InputError(f"{path} is no file or folder; check the path")
    paths = [path for path in paths if not _is_table(path, options)]
    if not paths:
        raise InputError("there are no files to import; name some files, or a folder of them")
    inputs = [*paths, options.labels] if options.labels else paths
    if output.is_file() and any(path.exists() and path.samefile(output) for path in inputs):
        raise InputError(f"{output} is one of the inputs; choose another name for the output")
    return paths


def _is_table(path: Path, options: ImportOptions) -> bool:
    table = options.labels
    return bool(table and path.name == table.name and table.is_file() and path.samefile(table))


def _reader(path: Path) -> Callable[[Reading], Iterator[Traces]]:
    return READERS.get(path.suffix.lower(), read_text)


def _in_folder(folder: Path, options: ImportOptions) -> list[Path]:
    """The files of known kinds at any depth, with tap2 before tap10. Text among sounds is notes."""
    found: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            is_data = path.suffix.lower() in READERS and path.stem.lower() != "readme"
            (found if is_data else others).append(path)
    if audio.read_audio in map(_reader, found):
        others += [p for p in found if _reader(p) is read_text and not _is_table(p, options)]
        found = [path for path in found if _reader(path) is not read_text]
    if others := [path for path in others if path.suffix.lower() not in (".tdms_index", ".nc")]:
        log.warning("Left out of %s: %s", folder, listed(sorted(path.name for path in others)))
    return sorted(found, key=lambda path: natural_order(path.as_posix()))


def _records(reading: Reading) -> Iterator[Traces]:
    if reading.path.suffix.lower() in (".m4a", ".aac", ".mp4"):
        raise InputError(f'is AAC audio; convert it: ffmpeg -i "{reading.path.name}" sound.wav')
    for traces in _reader(reading.path)(reading):
        check_samples(traces.samples.shape[1])
        if reading.options.taps:
            yield from _taps(traces, reading)
        elif reading.options.split:
            yield from _shots(traces, reading.options.split, reading)
        else:
            yield traces


def _taps(traces: Traces, reading: Reading) -> list[Traces]:
    usual = round(TAP_SAMPLES * max(traces.sample_rate / TAP_RATE, 1))
    samples, length = traces.whole(), reading.options.samples or usual
    loudest = np.nan_to_num(samples[np.argmax(samples.max(axis=1) / 2 - samples.min(axis=1) / 2)])
    onsets = find_taps(loudest, traces.sample_rate, reading.options.tap_gap)
    if not len(onsets):
        raise InputError("holds no tap that stands out from the noise; leave it out")
    firsts = onsets - _before_onset(length)
    if len(firsts) == 1 and firsts[0] < 0:  # a recorder that the tap itself set off
        samples = np.pad(samples, ((0, 0), (-firsts[0], 0)))
        traces, firsts = (
            traces._replace(start=traces.start + firsts[0] / traces.sample_rate),
            0 * firsts,
        )
    whole = firsts[(firsts >= 0) & (firsts + length <= samples.shape[1])]
    if not len(whole):
        raise InputError(
            f"has no tap with room for {length} samples; give --samples "
            f"{samples.shape[1] - firsts[-1]} or less, or leave the file out"
        )
    if len(whole) < len(firsts):
        reading.notes.append("has a tap too near its start or end to be whole; it was left out")
    return [_part(traces, samples, first, length) for first in whole]


def _before_onset(length: int) -> int:
    return min(BEFORE_ONSET, length // 4)


def _shots(traces: Traces, length: int, reading: Reading) -> list[Traces]:
    samples = traces.whole()
    total = samples.shape[1]
    if total < length:
        raise InputError(f"has {total} samples, fewer than --split {length}; check that number")
    if total % length:
        reading.truncated(f"its {total} samples are no whole number of shots of {length}")
    return [_part(traces, samples, first, length) for first in range(0, total - length + 1, length)]


def _part(traces: Traces, samples: NDArray, first: int, length: int) -> Traces:
    start = traces.start + first / traces.sample_rate
    return traces._replace(samples=samples[:, first : first + length], start=start)


@lru_cache(64)
def _in_base_units(
    units: tuple[str, ...], scale: float | None, given: str | None
) -> tuple[list[str], NDArray | None]:
    """The channels' base units, and the gains that bring them there (None for all ones)."""
    bases, gains = [], []
    for unit in units:
        is_physical = unit not in ("", "counts", audio.UNIT)
        base, gain = base_unit(unit)
        if given and scale is None and is_physical and base_unit(given)[0] != base:
            raise InputError(f"is in {unit}, not {given}; give --scale too, or leave out --unit")
        if given and (scale is not None or not is_physical):
            base, factor = base_unit(given)
            gain *= factor
        elif scale is not None and unit and not is_physical:
            base = "V"
        bases.append(base)
        gains.append(gain * (scale or 1.0))
    return bases, None if set(gains) == {1.0} else np.array(gains)


class _Collector:
    """Checks that each file's records are like the first, and hands them to the writer."""

    first: Traces
    units: list[str]
    writer: RecordWriter

    def __init__(
        self,
        new_writer: Callable[[Traces, int, int | None], RecordWriter],
        paths: Sequence[Path],
        options: ImportOptions,
        advance: Callable[[float], None],
    ) -> None:
        self.new_writer, self.advance = new_writer, advance
        self.paths, self.options = paths, options
        self.sources = _short_names(paths)
        self.rows: list[Row] = []
        self.origins: list[tuple[str, float]] = []  # each record's file, and its start there
        self.notes: dict[str, dict[int, str]] = {}  # with the files that each is about
        self.shown = 0.0

    def add(self, index: int, labels: Labels) -> None:
        reading, source = Reading(self.paths[index], self.options), self.sources[index]
        before = len(self.origins)
        for traces in _records(reading):
            units, gains = _in_base_units(
                tuple(traces.units), self.options.scale, self.options.unit
            )
            if not self.origins:
                self.first, self.units = traces, units
                length = self.options.samples or traces.samples.shape[1]
                self._check_length(traces, length, index)
                count = len(self.paths) if self.options.is_one_record_each else None
                self.writer = self.new_writer(traces, length, count)
            self._check_alike(traces, units, reading)
            self._check_length(traces, self.writer.length, index)
            self.writer.append(traces, gains, lambda share: self._show(self.shown + share, index))
            self.origins.append((source, traces.start))
            if self.writer.clipped[-1]:
                reading.notes.append("is clipped; `clipped_samples` marks where")
        self.rows += labels.of(index, len(self.origins) - before)
        for note in reading.notes:
            self.notes.setdefault(note, {})[index] = source
        if index + 1 - self.shown >= len(self.paths) / 100:
            self._show(index + 1, index)

    def _show(self, done: float, index: int) -> None:
        done = min(done, index + 1)
        self.advance(done - self.shown)
        self.shown = done

    def _check_length(self, traces: Traces, length: int, index: int) -> None:
        own = traces.samples.shape[1]
        if own < length and self.options.samples:
            raise InputError(
                f"has {own} samples, fewer than --samples {length}, and nothing is padded; "
                f"give --samples {self._shortest(index, own)}, or leave the file out"
            )
        if own != length and not self.options.samples:
            taps = "cut out each tap with --taps, or " * (audio.UNIT in traces.units)
            raise InputError(
                f"has {own} samples, but {self.paths[0]} has {length}. If neither is truncated, "
                f"{taps}keep the start of every file with --samples "
                f"{self._shortest(index, own, length)}"
            )

    def _shortest(self, index: int, *known: int) -> int:
        lengths = list(known)
        for path in self.paths[index + 1 :]:
            try:
                lengths += [each.samples.shape[1] for each in _records(Reading(path, self.options))]
            except InputError:
                continue  # its turn comes once the lengths agree
        return min(lengths)

    def _check_alike(self, traces: Traces, units: list[str], reading: Reading) -> None:
        first, other = self.first, self.paths[0]
        if traces.names != first.names:
            if len(traces.names) != len(first.names) or set(traces.names) == set(first.names):
                raise InputError(
                    f"has the channels {listed(traces.names)}, but {other} has "
                    f"{listed(first.names)}; name the same ones, in order, with --channel"
                )
            reading.notes.append("names its channels otherwise; they were matched by their order")
        if units != self.units:
            raise InputError(
                f"is in {listed(units)}, but {other} is in {listed(self.units)}; "
                "import them apart, or give a missing unit with --unit"
            )
        drift = abs(traces.sample_rate / first.sample_rate - 1)
        if drift > min(1e-3, max(1e-6, 0.5 / self.writer.length)):
            raise InputError(
                f"is sampled at {traces.sample_rate:.7g} Hz, but {other} at "
                f"{first.sample_rate:.7g} Hz; import them apart"
            )
        is_cut = self.options.taps or self.options.split
        if not is_cut and abs(traces.start - first.start) * first.sample_rate > 1.5:
            reading.notes.append(
                "starts at another time than the first file, whose axis it was given; "
                "`start` keeps its own"
            )

    def finish(self) -> None:
        sources, starts = zip(*self.origins, strict=True)
        described = record_variables(self.rows)
        if len(sources) > len(self.paths) > 1:
            described.setdefault("group", list(sources))  # one file's records are akin
        variables: dict[str, tuple[str, Sequence[Any], str]] = {
            "sensor_name": ("sensor", self.first.names, ""),
            "sensor_unit": ("sensor", self.units, ""),
            "source": ("record", sources, ""),
            "start": ("record", starts, "s"),
            "clipped": ("record", self.writer.clipped, ""),
        }
        for name, values in described.items():
            variables[name] = ("record", values, "m" if name in ("x", "y") else "")
        notes = [
            f"{names[min(names)]}{f' (and {len(names) - 1} more)' * (len(names) > 1)} {note}"
            for note, names in self.notes.items()
        ]
        for note in notes:
            log.warning("Note: %s", note)
        rate = self.first.sample_rate
        start = -_before_onset(self.writer.length) / rate if self.options.taps else starts[0]
        unit = ", ".join(dict.fromkeys(filter(None, self.units)))
        attrs = {"notes": "\n".join(notes), "test": "tap" * self.options.taps}
        self.writer.finish(rate, start, unit, variables, attrs)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The paths less the folders that all share, which are private to this computer."""
    names = [path.as_posix() for path in paths]
    shared = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
    return [name[shared:] for name in names]
