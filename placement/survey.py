"""The wave that each position of the damage reflects between each pair of candidates.

A trace is kept as its summed magnitude and as its signature: samples of its complex envelope in
the excitation's band. Signatures have the traces' distances, white noise stays white in them,
and they are some twenty times smaller.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from placement.constraints import Layout
from platecore import InputError, Setup
from platecore.cache import cached
from platecore.defects import Defect
from platecore.errors import unknown
from platecore.progress import log, progress
from platecore.units import place

if TYPE_CHECKING:
    from lamb import Scattering
    from lamb.modes.waves import Waves

METHODS = ("auto", "full")
MAX_POSITIONS = 20_000
MAX_BYTES = 8e9
_NOTABLE = 0.1  # a model error that is worth a warning
_NOTABLE_SECONDS = 45
_BATCH = 10_000_000  # samples asked of the engine at once
_OUT_OF_BAND = 5e-4  # of the excitation's energy, on each side


@dataclass(frozen=True, eq=False)
class Survey:
    setup: Setup
    positions: NDArray  # [position, 2]
    magnitude: NDArray  # [actuator, sensor]: Σ|reflected wave|, averaged over the positions
    signatures: NDArray  # [actuator, sensor, position, sample]
    norms: NDArray  # [actuator, sensor, position]: the root of each signature's energy
    baseline_drift: NDArray  # [actuator, sensor]: the baseline's change per unit of speed change
    speeds: NDArray  # A0's phase and group speeds at the centre of the band
    heard: NDArray  # [position]: whether an echo can arrive within the record
    speed_per_kelvin: float  # their relative change; 0 where the material does not say
    model_error: float  # of the reflected waves, against three-dimensional elasticity

    @classmethod
    def of(cls, setup: Setup, damage: Defect, method: str = "auto") -> Self:
        """Simulates, or reads what an earlier call left in the cache."""
        if (method := method.lower()) not in METHODS:
            raise unknown("method", method, METHODS)
        setup = setup.plain()
        _check(setup, damage)
        key = setup.to_toml() + damage.to_toml() + method
        arrays = cached("survey", key, lambda: _simulated(setup, damage, method))
        magnitude, signatures, norms, drift, speeds, heard, (thermal, error) = arrays
        parts = magnitude, signatures, norms, drift, speeds, heard, float(thermal), float(error)
        return cls(setup, np.array(damage.points), *parts)

    @cached_property
    def omega(self) -> float:
        return 2 * np.pi * self.setup.excitation.centre_frequency

    @property
    def interval(self) -> float:
        """Between the samples of a signature."""
        record = self.setup.recording
        return record.count / record.sample_rate / self.signatures.shape[3]

    @property
    def travel_time(self) -> NDArray:
        """Of an echo whose middle arrives at each sample."""
        time = self.interval * np.arange(self.signatures.shape[3])
        return np.maximum(time - self.setup.excitation.duration / 2, 0)

    @cached_property
    def detuning(self) -> NDArray:
        """ω less the carrier's, for each term of a signature's Fourier transform."""
        record = self.setup.recording
        return 2 * np.pi * band(self.setup) * record.sample_rate / record.count - self.omega

    def heard_by(self, layout: Layout) -> NDArray:
        """A layout's signatures, [actuator, sensor, position, sample]."""
        return self.signatures[np.ix_(*layout)]


def warn_of_model_error(error: float) -> None:
    if error > _NOTABLE:
        log.warning(
            f"The plate model's echoes of this damage may differ by up to {error:.0%} from those "
            "of three-dimensional elasticity. Check a position with `simulate` and "
            "solver.model = 'solid', which is far slower"
        )


def tell_cost(seconds: float, obstacle: str) -> None:
    """Of the grid solves, if they are worth waiting for, and what keeps one from a short cut."""
    if seconds > _NOTABLE_SECONDS:
        time = f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
        cause = f". The damage at {obstacle} for a short cut" if obstacle else ""
        log.info(f"Solving takes roughly {time} of one core, less what is cached{cause}")


def band(setup: Setup) -> NDArray:
    """The record's Fourier bins that the excitation fills."""
    record = setup.recording
    low, high = (
        setup.excitation.frequency_below(share) * record.count / record.sample_rate
        for share in (_OUT_OF_BAND, 1 - _OUT_OF_BAND)
    )
    last = max(min(int(high) + 2, (record.count - 1) // 2), 1)
    return np.arange(np.clip(int(low) - 1, 1, last), last + 1)


def envelope_basis(setup: Setup) -> NDArray:
    """[time, 2 × sample] and orthonormal: traces times this, as complex, are signatures."""
    count, bins = setup.recording.count, band(setup)
    waves = np.sqrt(2 / count) * np.exp(-2j * np.pi / count * np.outer(np.arange(count), bins))
    return np.ascontiguousarray(np.fft.ifft(waves, norm="ortho"), np.complex64).view(np.float32)


def _check(setup: Setup, damage: Defect) -> None:
    if len({sensor.unit for sensor in setup.sensors}) > 1:
        raise InputError("mix metres and volts, which cannot be compared; use one kind", "sensors")
    points = damage.points
    if len(points) > MAX_POSITIONS:
        raise InputError(f"has {len(points):,} positions, over {MAX_POSITIONS:,}", "damage")
    point, repeats = Counter(points).most_common(1)[0]
    if repeats > 1:
        raise InputError(f"holds {place(point)} twice; drop one", "damage")
    traces = len(points) * len(setup.each_actuator) * len(setup.each_sensor)
    if (size := 8 * len(band(setup)) * (traces + 4 * setup.recording.count)) > MAX_BYTES:
        raise InputError(
            f"{traces:,} reflected waves would take {size / 1e9:.3g} GB, over {MAX_BYTES / 1e9:g}; "
            "use fewer candidates or positions, or a shorter record"
        )


def _simulated(setup: Setup, damage: Defect, method: str) -> tuple[NDArray, ...]:
    from lamb import Scattering  # an answer from the cache does without the solver

    cases, basis = damage.each(), envelope_basis(setup)
    for case in cases:
        setup.check_defect(case, "damage")
    engine = Scattering(setup, method=method)
    speeds, heard = _reach(setup, engine.problem.waves, np.array(damage.points))
    pairs = len(setup.each_actuator), len(setup.each_sensor)
    each = engine.methods(cases)
    methods = Counter(each)
    ways = ", ".join(f"{count:,} by {way}" for way, count in methods.items())
    log.info(f"{pairs[0]} × {pairs[1]} candidates and {len(cases):,} positions: {ways}")
    tell_cost(engine.seconds(cases), engine.obstacle(cases))

    magnitude = np.zeros(pairs)
    signatures = np.empty((*pairs, len(cases), basis.shape[1] // 2), np.complex64)
    norms = np.empty(signatures.shape[:3], np.float32)
    step = int(np.clip(_BATCH // (magnitude.size * len(basis)), 1, 256))
    with engine.solving(cases), progress("Scattering", len(cases)) as advance:
        for first in range(0, len(cases), step):
            batch = np.s_[:, :, first : first + step]
            if set(methods) == {"closed form"}:
                spectra = engine.spectra(cases[batch[2]])
            else:  # they share solves with the other batches
                spectra = engine.spectra(cases, range(len(cases))[batch[2]])
            traces = _signals(engine, spectra)
            parts = (traces.reshape(-1, len(basis)) @ basis).reshape(*traces.shape[:3], -1)
            signatures[batch] = np.moveaxis(parts.view(np.complex64), 0, 2)
            norms[batch] = np.moveaxis(np.linalg.norm(parts.astype(float), axis=-1), 0, 2)
            magnitude += abs(traces).sum(axis=-1).sum(axis=0, dtype=float) / len(cases)
            advance(len(traces))
    if not norms.any():
        raise InputError("reflects nothing that a sensor hears; check its size and place", "damage")
    baseline = _direct_waves(setup) if set(methods) == {"closed form"} else engine.baseline()
    # Only a full solve's can depend on where the damage lies.
    unlike = [i for i, way in enumerate(each) if way == "full solve"] + [*map(each.index, methods)]
    error = max(engine.model_error(cases[i], each[i]) for i in unlike)
    scalars = np.array([_speed_per_kelvin(setup), error])
    return magnitude, signatures, norms, _drift(setup, baseline), speeds, heard, scalars


def _signals(engine: "Scattering", spectra: NDArray) -> NDArray:
    """For many short traces, one product with the synthesis as a matrix beats their FFTs."""
    parts = spectra.reshape(-1, spectra.shape[-1]).view(np.float32)
    if math.prod(spectra.shape[1:3]) < 4 * parts.shape[1]:
        return engine.signals(spectra)
    synthesis = engine.signals(np.eye(parts.shape[1], dtype=np.float32).view(np.complex64))
    return (parts @ synthesis).reshape(*spectra.shape[:3], -1)


def _direct_waves(setup: Setup) -> NDArray:
    """The baseline, less the pairs that overlap: they would cost a solve, and are seldom chosen."""
    from lamb import Scattering

    sensors = setup.each_sensor
    apart = np.array(
        [
            [math.dist(a.centre, s.centre) > 0.5001 * (a.diameter + s.diameter) for s in sensors]
            for a in setup.each_actuator
        ]
    )
    if apart.all():
        return Scattering(setup).baseline()
    baseline = np.zeros((*apart.shape, setup.recording.count), np.float32)
    for row, actuator, clear in zip(baseline, setup.each_actuator, apart, strict=True):
        if clear.any():
            part = setup.changed(actuators=[actuator], sensors=list(compress(sensors, clear)))
            row[clear] = Scattering(part).baseline()[0]
    return baseline


def _reach(setup: Setup, waves: "Waves", positions: NDArray) -> tuple[NDArray, NDArray]:
    """A0's speeds, and which positions' echoes can arrive within the record."""
    from lamb.planning.resolution import has_piezos

    drive, a0 = setup.excitation, waves.modes["A0"]
    speeds = np.array(
        [waves.centre / waves.at_centre(a0.wavenumber), waves.at_centre(a0.group_speed)]
    )
    fastest = waves.extreme("S0" if has_piezos(setup) else "A0", longest=True)
    speed = fastest.group_speed[fastest.frequency <= waves.highest].max()
    path = np.zeros(len(positions))
    for discs in (setup.each_actuator, setup.each_sensor):
        spots = np.array([disc.centre for disc in discs]) @ [1, 1j]
        path += [abs(spots - position).min() for position in positions @ [1, 1j]]
    heard = path / speed < setup.recording.length
    if not heard.any():
        needed = path.max() / speeds[1] + drive.duration
        raise InputError(
            f"{1e3 * setup.recording.length:.3g} ms ends before any echo of the damage arrives; "
            f"record for about {1e3 * needed:.2g} ms",
            "recording",
        )
    return speeds, heard


def _speed_per_kelvin(setup: Setup) -> float:
    """For a laminate, whose fibres do not soften, the mean over A0's directions."""
    from lamb.sections import Section, sheet_layers

    plate, omega = setup.plate, 2 * np.pi * setup.excitation.centre_frequency
    if plate.material.modulus_per_kelvin is None:
        return 0.0
    now, warmer = (
        Section.of(sheet_layers(plate.material, plate.thickness, plate.temperature + rise), 5 / 6)
        for rise in (0, 1)
    )
    return float(warmer.flexural_mode(now.flexural_wavenumber(omega))[0] / omega - 1)


def _drift(setup: Setup, baseline: NDArray) -> NDArray:
    """A change of speed turns each arrival's phase in proportion to its time of travel."""
    drive, time = setup.excitation, setup.recording.time
    weights = drive(time) ** 2
    middle = np.average(time, weights=weights)
    # The burst's own length spreads the arrivals too, and is no travel.
    travel_squared = (time - middle) ** 2 - np.average((time - middle) ** 2, weights=weights)
    energy = (baseline.astype(float) ** 2 @ travel_squared).clip(0)
    return 2 * np.pi * drive.centre_frequency * np.sqrt(energy)
