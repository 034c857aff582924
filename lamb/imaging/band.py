"""Signals as complex envelopes in the excitation's band, which need few samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline
from scipy.special import erf

from lamb.probing.spectra import transform
from platecore.excitation import Drive

STRIDE = 3  # every third sample of an envelope holds all that it says


@dataclass(frozen=True)
class Band:
    drive: Drive
    low: float  # ω
    high: float

    @classmethod
    def of(cls, drive: Drive) -> Self:
        low, high = (2 * np.pi * drive.frequency_below(share) for share in (0.001, 0.999))
        return cls(drive, max(low, high / 5), high)

    @property
    def carrier(self) -> float:
        return (self.low + self.high) / 2

    @property
    def blur(self) -> float:
        """The filter's spread in time."""
        return max(5 / (self.high - self.low), 3.5 / self.low)

    @property
    def step(self) -> float:
        return 2 * np.pi / (1.4 * STRIDE * (self.high - self.low))

    def times(self, first: float, last: float) -> NDArray:
        """Within a record, short of its end, where the filter lacks what comes next."""
        return np.arange(first, max(last - self.blur, first + 6 * self.step), self.step)

    def holds(self, omega: NDArray) -> NDArray:
        return abs(omega.real - self.carrier) < (self.high - self.low) / 2 + 1.5 / self.blur

    def envelopes(self, signal: NDArray, recorded: NDArray, time: NDArray) -> NDArray:
        """Of signals [..., recorded], at other times."""
        ends = np.searchsorted(recorded, [time[0] - 4 * self.blur, time[-1] + 4 * self.blur])
        signal, step = signal[..., slice(*ends)], (recorded[-1] - recorded[0]) / (len(recorded) - 1)
        signal, recorded = signal - signal.mean(axis=-1, keepdims=True), recorded[slice(*ends)]
        width, parts = (self.high - self.low) / (2 * np.pi), []
        for some in np.array_split(time, 1 + len(time) // 128):
            near = slice(
                *np.searchsorted(recorded, some[[0, -1]] + [-4 * self.blur, 4 * self.blur])
            )
            lag = some - recorded[near, None]
            kernel = 2 * step * width * np.sinc(width * lag) * np.exp(-((lag / self.blur) ** 2) / 2)
            kernel = kernel * np.exp(-1j * self.carrier * recorded[near, None])
            parts.append((signal[..., near] @ kernel.view(float)).view(complex))
        return np.concatenate(parts, axis=-1)

    def synthesis(self, omega: NDArray, time: NDArray) -> NDArray:
        """The matrix from transfer functions at even, perhaps complex, ω to their envelopes."""
        interval = 0.5 / self.high
        drive = self.drive(np.arange(0, self.drive.duration + interval, interval))
        edges = erf((omega - np.array([[self.low], [self.high]])) * self.blur / np.sqrt(2))
        spectrum = transform(drive, interval, omega) * (edges[0] - edges[1]) / 2
        waves = np.exp(1j * np.outer(omega - self.carrier, time))
        return (omega[1] - omega[0]).real / np.pi * spectrum[:, None] * waves

    def frequencies(self, period: float) -> NDArray:
        """Even ω over the band, for envelopes that must not wrap round within this time."""
        omega = np.arange(0, 2 * self.high, 2 * np.pi / period)
        return omega[self.holds(omega)]

    def signals(self, envelopes: NDArray, time: NDArray, wanted: NDArray) -> NDArray:
        """Back to real signals, which are zero where the envelopes are not known."""
        values = make_interp_spline(time, envelopes, 5, axis=-1)(wanted.clip(time[0], time[-1]))
        is_known = (wanted >= time[0]) & (wanted <= time[-1])
        return (values * np.exp(1j * self.carrier * wanted)).real * is_known
