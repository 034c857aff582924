"""The paper's choice of frequency: the longest window between direct wave and edge echo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from platecore import Burst, InputError, Plate, Setup
from platecore.cache import cached
from platecore.transducers import Transducer

LEVEL = 0.05  # of an envelope's peak: below it, a wave has passed or has not yet come
SENSOR_DISTANCE = 0.03  # the paper's


@dataclass(frozen=True, eq=False)
class Windows:
    """For a burst at each frequency, on the bare plate, in the middle of the array."""

    frequency: NDArray
    opens: NDArray  # when the direct wave has passed
    closes: NDArray  # when the first echo of an edge arrives; infinite if all edges are open
    group_speed: NDArray  # of A0

    @classmethod
    def of(cls, setup: Setup, frequencies: Sequence[float] = ()) -> Self:
        """By default from half the study's frequency to one and a half times it."""
        if not isinstance(burst := setup.excitation, Burst):
            raise InputError(
                "cannot retune a sampled waveform; remove them", "placement.frequencies"
            )
        tones = np.unique(frequencies or burst.frequency * np.linspace(0.5, 1.5, 11))
        pair = _middle_pair(setup)
        inputs = f"{[part.to_toml() for part in (setup.plate, burst, *pair)]}{tones.tolist()}"
        arrays = cached("windows", inputs, lambda: _measured(setup.plate, burst, tones, *pair))
        return cls(tones, *arrays)

    @property
    def length(self) -> NDArray:
        """Negative where the echo comes before the direct wave has passed."""
        return self.closes - self.opens

    @property
    def best(self) -> float:
        """With no echo at all, the frequency whose direct wave passes first."""
        return float(self.frequency[np.lexsort((self.opens, -self.length))[0]])


def retuned(setup: Setup, windows: Windows) -> Setup:
    """At the best frequency, with a record that hears whole echoes from as far away as before."""
    burst, record = setup.excitation, setup.recording
    if windows.best == burst.centre_frequency:
        return setup
    best = burst.changed(frequency=windows.best)
    before, after = (Windows.of(setup, [b.centre_frequency]).group_speed[0] for b in (burst, best))
    duration = best.duration + max(record.length - burst.duration, 0) * before / after
    record = record.changed(duration=float(f"{duration:.3g}"), samples=None)
    return setup.changed(excitation=best, recording=record)


def receiver_filter(ratio: NDArray) -> NDArray:
    """A gain against frequency over the burst's, which drops the slow wake behind a burst."""
    return np.exp(-((np.log2(ratio) / 1.6) ** 6))


def _middle_pair(setup: Setup) -> tuple[Transducer, Transducer]:
    actuators, sensors = (
        np.array([disc.centre for disc in discs]) @ [1, 1j]
        for discs in (setup.each_actuator, setup.each_sensor)
    )
    middle = abs(actuators - actuators.mean()).round(9).argmin()
    beside = abs(abs(sensors - actuators[middle]) - SENSOR_DISTANCE).round(9).argmin()
    return setup.each_actuator[middle], setup.each_sensor[beside]


def _echo_path(plate: Plate, source: complex, sensor: complex) -> float:
    """The shortest way from one to the other by an edge that reflects."""
    paths = [np.inf]
    for start, end, kind in plate.sides:
        if kind != "open":
            side = np.linspace(complex(*start), complex(*end), 2001)
            paths.append((abs(side - source) + abs(side - sensor)).min())
    return min(paths)


def _measured(
    plate: Plate, burst: Burst, tones: NDArray, actuator: Transducer, sensor: Transducer
) -> tuple[NDArray, ...]:
    """Envelopes of the direct wave and of the nearest image source, from the exact modes."""
    from lamb.modes.curves import Mode, fundamentals, plate_layers
    from lamb.modes.waves import Waves

    layers, ends = plate_layers(plate), (complex(*actuator.centre), complex(*sensor.centre))

    def modes(frequencies: NDArray) -> dict[str, Mode]:
        """In a laminate, along the way from one to the other."""
        found = fundamentals(layers, frequencies, np.angle([ends[1] - ends[0]]))
        return {name: mode.towards(0) for name, mode in found.items()}

    samples = np.geomspace(tones[0] / 8, 4.5 * tones[-1], 48)
    curves, omega = modes(samples), 2 * np.pi * samples
    waves = Waves(layers, omega, np.ones(len(omega)), omega[0], omega[-1], curves)
    direct, echo = abs(ends[1] - ends[0]), _echo_path(plate, *ends)
    damping = 1 - 0.25j * plate.material.loss_factor

    def loud_times(tone: Burst, path: float, speed: float) -> NDArray:
        step = 1 / (64 * tone.frequency)
        time = step * np.arange(2 ** int(np.log2(4 * (tone.duration + path / speed) / step) + 1))
        frequency = np.fft.rfftfreq(len(time), step)
        inside = (frequency > samples[0]) & (frequency < samples[-1])
        at = np.log(frequency[inside]), np.log(samples)
        response = np.zeros(len(frequency), complex)
        for name in ("A0", "S0"):
            k = np.exp(np.interp(*at, np.log(curves[name].wavenumber)))
            size = np.interp(*at, np.sqrt(waves.signal_energy(name, actuator, sensor)))
            response[inside] += size * np.exp(-1j * damping * k * path)
        response[inside] *= receiver_filter(frequency[inside] / tone.frequency)
        envelope = abs(np.fft.ifft(np.fft.rfft(tone(time)) * response, len(time)))
        early = slice(len(time) * 3 // 4)  # the rest holds what wraps round from before time zero
        return time[early][envelope[early] >= LEVEL * envelope[early].max()]

    rows = []
    for frequency, speed in zip(tones, modes(tones)["A0"].group_speed, strict=True):
        tone = burst.changed(frequency=float(frequency))
        closes = loud_times(tone, echo, speed)[0] if np.isfinite(echo) else np.inf
        rows.append((loud_times(tone, direct, speed)[-1], closes, speed))
    return tuple(np.array(rows).T)
