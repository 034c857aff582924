"""From a solve with one short pulse to the signal for any excitation.

The plate is linear, so its response to a probing pulse gives its transfer function. Reading
that at a shifted frequency undoes the time step's dispersion and adds material damping, both
exactly. Frequencies carry a small negative imaginary part, which stops wrap-around.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from platecore import Sampling
from platecore.excitation import Drive

_CHUNK = 256


@dataclass(frozen=True)
class Probe:
    """The slope of a Gaussian, wide enough in frequency to reach `top`."""

    top: float

    @property
    def width(self) -> float:
        return 1.8 / self.top

    @property
    def delay(self) -> float:
        return 5 * self.width

    @property
    def interval(self) -> float:
        """The longest between samples of a response."""
        return 1.4 / self.top

    @property
    def fade(self) -> float:
        """How long a response runs on past the record, to end smoothly."""
        return 8 * self.width

    def __call__(self, time: NDArray) -> NDArray:
        x = (time - self.delay) / self.width
        return -x * np.exp(-(x**2) / 2)

    def spectrum(self, omega: NDArray) -> NDArray:
        x = omega * self.width
        return (
            1j
            * math.sqrt(2 * math.pi)
            * self.width
            * x
            * np.exp(-(x**2) / 2 - 1j * omega * self.delay)
        )


def transform(values: NDArray, interval: float, omega: NDArray) -> NDArray:
    """The Fourier integral of samples [..., time] from t = 0, at any complex frequencies."""
    count = values.shape[-1]
    waves = np.exp(-1j * interval * np.outer(np.arange(min(count, _CHUNK)), omega))
    total = np.zeros((*values.shape[:-1], len(omega)), complex)
    for start in range(0, count, _CHUNK):
        part = values[..., start : start + _CHUNK]
        both = part @ waves[: part.shape[-1]].view(float)
        total += both.view(complex) * np.exp(-1j * interval * start * omega)
    return interval * total


@dataclass(frozen=True)
class Synthesis:
    """The frequencies at which a transfer function is needed for a record, and the way back."""

    sampling: Sampling
    top: float

    @property
    def duration(self) -> float:
        return self.sampling.length

    @cached_property
    def _period(self) -> int:
        """In samples."""
        probe = Probe(self.top)
        return math.ceil(2 * (self.duration + probe.delay + probe.fade) * self.sampling.sample_rate)

    @cached_property
    def omega(self) -> NDArray:
        step = 2 * np.pi * self.sampling.sample_rate / self._period
        return step * (np.arange(int(1.45 * self.top / step) + 1) - 7j / (2 * np.pi))

    def spectrum(self, drive: Drive) -> NDArray:
        """Of an excitation, faded out smoothly above the band."""
        interval = 0.25 / self.top
        # What it does well after the record has ended cannot matter.
        time = np.arange(
            0, min(drive.duration + interval, 3 * self.duration + 200 * interval), interval
        )
        roll_off = np.exp(-((self.omega / (1.25 * self.top)) ** 16))
        return transform(drive(time), interval, self.omega) * roll_off

    def signal(self, spectrum: NDArray) -> NDArray:
        """The record [..., time] of a spectrum [..., frequency]."""
        period, rate = self._period, self.sampling.sample_rate
        if spectrum.shape[-1] <= period // 2:
            values = np.fft.irfft(spectrum, period)
        else:  # the far tail of the band folds over, as it would in a real sampler
            padding = [(0, 0)] * (spectrum.ndim - 1) + [(0, -spectrum.shape[-1] % period)]
            folded = (
                np.pad(spectrum, padding).reshape(*spectrum.shape[:-1], -1, period).sum(axis=-2)
            )
            values = 2 * np.fft.ifft(folded).real - spectrum[..., :1].real / period
        growth = rate * np.exp(-self.omega[0].imag * self.sampling.time)
        return values[..., : self.sampling.count] * growth.astype(values.dtype)


def unit(values: NDArray) -> NDArray:
    """Each trace with unit energy; a silent one stays so."""
    size = np.linalg.norm(values, axis=-1, keepdims=True)
    return values / np.where(size, size, 1)
