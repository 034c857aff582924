"""From a study and records of a damaged plate to the defect's position, pictures and a report."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lamb.imaging import FAINT, METHODS, Difference, Image, Imager, Region
from learn.dataset import Data, Dataset, open_dataset
from platecore import InputError, Recording
from platecore.errors import spelt, unknown
from platecore.files import atomic_output, check_output
from platecore.progress import log
from platecore.units import place
from platewave.jobs.measured import at_frequency_of, record_count, traces_of
from platewave.study import Study

MAX_BASELINES = 200
_BLOCK_PIXELS = 20_000_000  # of the images in hand at a time
_MATCHED, _SIMULATED = "matched", "the simulated baseline"
_ALIASES = {"das": "delay-and-sum", "match": "matched", "matching": "matched"}


@dataclass(frozen=True, eq=False)
class Located:
    """A row for each record, and the first one's images. Lengths are in metres."""

    method: str
    records: NDArray
    positions: NDArray  # [record, (x, y)]; NaN where the record equals its baseline
    peaks: NDArray  # of the method's images
    shares: NDArray  # of the scattered energy that one defect explains: matching's peaks
    is_found: NDArray  # whether that is more than noise, or a simulated baseline's error
    levels: NDArray  # of the scattered waves, relative to the baseline
    stretches: NDArray
    truth: NDArray  # the positions that the data give, or NaN
    images: dict[str, Image]
    difference: Difference
    imager: Imager
    source: str  # of the baseline

    @property
    def misses(self) -> NDArray:
        """For the records whose true position is known."""
        misses = np.linalg.norm(self.positions - self.truth, axis=1)
        return misses[np.isfinite(misses)]

    @property
    def verdict(self) -> str:
        """On the first record."""
        if np.isnan(self.positions[0, 0]):
            return f"Record {self.records[0]} equals its baseline, so there is nothing to locate."
        text = (
            f"Record {self.records[0]} differs from {self.source} by {self.levels[0]:.1%}. Its "
            f"image peaks at {place(tuple(self.positions[0].round(4)))}"
        )
        text += ", where a" if self.method == _MATCHED else ". At best, one"
        text += f" defect explains {self.shares[0]:.0%} of that difference"
        if self.is_found[0]:
            return f"{text}."
        cause = "the simulation's error" if self.source == _SIMULATED else "drift"
        return f"No defect is found. {text}. Noise or {cause} could give as much."

    def __str__(self) -> str:
        lines = [self.verdict]
        if len(self.records) > 1:
            lines.append(
                f"A defect is found in {self.is_found.sum()} of {len(self.records)} records."
            )
        if len(misses := 1e3 * self.misses):
            lines.append(
                f"Over {len(misses)} known positions the median miss is {np.median(misses):.1f} "
                f"mm, and 90 % are within {np.percentile(misses, 90):.1f} mm."
            )
        return "\n".join(lines)


def image(
    study: Study,
    data: Data,
    output: str | Path | None = None,
    *,
    method: str = METHODS[0],
    baseline: Data | None = None,
    record: int | None = None,
    region: Region | None = None,
    force: bool = False,
) -> Located:
    """Locate one defect in each record, or in the given one.

    The baseline is the best of the records in `baseline`, else the data's own, else simulated.
    `region` is two opposite corners of where to look.
    """
    if (method := _ALIASES.get(spelt(method), spelt(method))) not in METHODS:
        raise unknown("method", method, METHODS)
    if output is not None:
        check_output(output, force)
    data = open_dataset(data)
    rows, first, is_simulated = [], None, baseline is None and not data.has_baseline
    for imager, records, subtract in _batches(study, data, baseline, record, region):
        pixels = imager.scene.pixels.size
        log.info(f"Imaging {len(records):,} record(s) on {pixels:,} pixels, by {method}")
        for block in np.array_split(records, 1 + len(records) * pixels // _BLOCK_PIXELS):
            differences = [subtract(number) for number in block]
            images = imager.images(differences, method)
            first = first or (images[0], differences[0], imager)
            # Only matching can tell a defect from noise, so it judges for every method.
            matches = images if method == _MATCHED else imager.images(differences, _MATCHED)
            for number, picture, match, each in zip(
                block, images, matches, differences, strict=True
            ):
                point = picture.peak if each.level > FAINT else (np.nan, np.nan)
                peak, share = np.nanmax(picture.values), np.nanmax(match.values)
                finds = imager.finds(each, share, is_simulated)
                rows.append((number, *point, peak, share, finds, each.level, each.stretch))
    assert first
    picture, difference, imager = first
    records, x, y, peaks, shares, is_found, levels, stretches = map(
        np.array, zip(*sorted(rows), strict=True)
    )
    others = {name: imager.images([difference], name)[0] for name in METHODS[1:] if name != method}
    result = Located(
        method,
        records,
        np.column_stack([x, y]),
        peaks.astype(float),
        shares.astype(float),
        is_found,
        levels,
        stretches,
        data.places[records],
        {method: picture} | others,
        difference,
        imager,
        _SIMULATED if is_simulated else "its baseline",
    )
    if output is not None:
        from platewave.plots.imaging import write_images

        with atomic_output(output, force) as folder:
            write_images(result, data.name, folder)
    return result


def subtract_baseline(study: Study, data: Data, baseline: Data | None = None) -> Recording:
    """The records in the excitation's band, each brought onto its baseline's speed and gains.

    Their `scattered` is what the defect added, and `stretch` what the temperature did.
    """
    data, rows = open_dataset(data), {}
    for imager, records, subtract in _batches(study, data, baseline, None, None):
        for number in records:
            each = subtract(number)
            pair = np.array([each.baseline + each.scattered, each.baseline])
            rows[number] = imager.signals(pair).astype(np.float32), each.stretch
    pairs, stretches = zip(*(rows[number] for number in sorted(rows)), strict=True)
    known = {name: data.get(name) for name in ("label", "group", "x", "y", "frequency")}
    return Recording.from_arrays(
        np.array(pairs)[:, 0],
        data.sample_rate,
        unit=data.parts[0].unit,
        start=float(data.time[0]),
        baseline=np.array(pairs)[:, 1],
        actuators=[one.centre for one in study.each_actuator],
        sensors=[one.centre for one in study.each_sensor],
        records={n: v[: len(pairs)] for n, v in known.items() if v is not None}
        | {"stretch": stretches},
    )


class _Subtraction:
    """Called with a record's number, for the records that had one excitation."""

    def __init__(self, imager: Imager, data: Dataset, baselines: Dataset | None) -> None:
        self._imager, self._data, self._given = imager, data, None
        if baselines is None:
            return
        setup = imager.setup
        numbers = np.arange(record_count(setup, baselines))
        if (frequencies := baselines.get("frequency")) is not None:
            numbers = numbers[np.isclose(frequencies, setup.excitation.centre_frequency)[numbers]]
        if not 1 <= len(numbers) <= MAX_BASELINES:
            raise InputError(
                f"{baselines.name} has {len(numbers)} records at "
                f"{setup.excitation.centre_frequency / 1e3:g} kHz; give 1 to {MAX_BASELINES}"
            )
        traces = (traces_of(setup, baselines, number) for number in numbers.tolist())
        self._given = np.array([imager.envelopes(each, baselines.time) for each in traces])

    def __call__(self, record: int) -> Difference:
        baselines = self._given
        if baselines is None and self._data.has_baseline:
            baselines = self._envelopes(record, "baseline")[None]
        return self._imager.subtracted(self._envelopes(record, "signal"), baselines)

    def _envelopes(self, record: int, name: str) -> NDArray:
        return self._imager.envelopes(traces_of(self._imager.setup, self._data, record, name))


def _batches(
    study: Study, data: Dataset, baseline: Data | None, record: int | None, region: Region | None
) -> Iterator[tuple[Imager, NDArray, _Subtraction]]:
    """The records at each frequency, in the order in which those first come."""
    if not isinstance(study, Study):
        raise InputError("imaging needs a guided-wave study; `platewave plot` maps taps")
    records = np.arange(record_count(study, data))
    if record is not None:
        traces_of(study, data, record)
        records = records[[record]]
    frequencies = data.get("frequency")
    frequencies = np.zeros(len(data)) if frequencies is None else frequencies
    # The [[defects]] are what is looked for, unless a [damage] is and the baseline has them.
    damage, tested = study.damage, study
    if damage is None or (data.has_baseline and data.get("x") is None and study.defects):
        damage, tested = next(iter(study.each_defect), None), study.changed(defects=())
    baselines = None if baseline is None else open_dataset(baseline)
    for frequency in dict.fromkeys(frequencies[records]):
        alike = records[frequencies[records] == frequency]
        setup = at_frequency_of(tested, data, alike[0])
        imager = Imager(
            setup, data.time, calibration=study.calibration, damage=damage, region=region
        )
        yield imager, alike, _Subtraction(imager, data, baselines)
