"""Measured traces in the excitation's band, and the same view of a model's spectra."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from lamb.probing.spectra import transform
from platecore import InputError, Setup
from platecore.excitation import Drive


@dataclass(frozen=True, eq=False)
class Traces:
    values: NDArray  # [actuator, sensor, time], each with a peak of 1; an unusable one is zero
    peaks: NDArray
    sample_rate: float
    start: float
    drive: Drive
    band: tuple[float, float]  # in hertz
    span: float  # of the model's signals

    @classmethod
    def of(cls, setup: Setup, signal: NDArray, sample_rate: float, start: float) -> Self:
        drive = setup.excitation
        low, high = drive.frequency_below(0.001), drive.frequency_below(0.999)
        if sample_rate < 1.9 * high:
            raise InputError(
                f"the data's {sample_rate / 1e3:g} kHz cannot hold an excitation that reaches "
                f"{high / 1e3:.3g} kHz; check the study's frequency and the data's sample rate"
            )
        duration = signal.shape[-1] / sample_rate
        if duration * drive.centre_frequency < 3:
            raise InputError(
                f"the data last {1e3 * duration:.3g} ms, under 3 cycles of the excitation; check "
                "the study's frequency and the data's sample rate"
            )
        is_usable = np.isfinite(signal).all(axis=-1, keepdims=True)
        values = np.where(is_usable & ~_overlapping(setup)[..., None], signal, 0).astype(float)
        values -= np.median(values, axis=-1, keepdims=True)
        if not values.any():
            raise InputError("every trace is flat or holds NaN; check the recording")
        if (skip := int(sample_rate / (3.2 * high))) > 1:
            values, sample_rate = _decimated(values, skip), sample_rate / skip
        peaks = abs(values).max(axis=-1)
        values /= np.where(peaks, peaks, 1)[..., None]
        band, span = (max(low, high / 10), high), min(setup.recording.length, 1.2 * duration)
        return cls(values, peaks, sample_rate, start, drive, band, span)

    def after(self, delay: float) -> Self:
        """The part that the model covers, if the excitation starts at this time."""
        ends = delay - 2 / self.drive.centre_frequency, delay + self.span
        first, last = (max(round((end - self.start) * self.sample_rate), 0) for end in ends)
        start = self.start + first / self.sample_rate
        return replace(self, values=self.values[..., first : last + 1], start=start)

    @property
    def time(self) -> NDArray:
        return self.start + np.arange(self.values.shape[-1]) / self.sample_rate

    @cached_property
    def period(self) -> int:
        """In samples: long enough for a model's signal not to wrap round."""
        return fft.next_fast_len(
            math.ceil(2 * (self.span + self.drive.duration) * self.sample_rate)
        )

    @cached_property
    def bins(self) -> NDArray:
        """Those of a period's spectrum that the model is worked out at."""
        return np.flatnonzero(self.passed(fft.rfftfreq(self.period, 1 / self.sample_rate)))

    @cached_property
    def omega(self) -> NDArray:
        return 2 * np.pi * self.sample_rate / self.period * self.bins

    def passed(self, frequency: NDArray) -> NDArray:
        """A filter that is flat over the band."""
        low, high = self.band
        margin = (high - low) / 3
        beyond = np.maximum((low - frequency) / min(margin, 0.7 * low), (frequency - high) / margin)
        return np.where(beyond < 1, np.cos(np.pi / 2 * beyond.clip(0)) ** 2, 0)

    @cached_property
    def excitation(self) -> NDArray:
        interval = 0.1 / self.band[1]
        time = np.arange(0, min(self.drive.duration, self.span) + interval, interval)
        spectrum = transform(self.drive(time), interval, self.omega)
        return spectrum * self.passed(self.omega / (2 * np.pi))

    def analytic(self, transfer: NDArray) -> NDArray:
        """A period of the response to the excitation, from transfer functions at `omega`."""
        spectrum = np.zeros((*transfer.shape[:-1], self.period), complex)
        spectrum[..., self.bins] = 2 * self.sample_rate * transfer * self.excitation
        return fft.ifft(spectrum)

    def delayed(self, transfer: NDArray, delay: float) -> NDArray:
        """That response on the traces' own time axis."""
        lag = np.exp(-1j * self.omega * (delay - self.start))
        return self.analytic(transfer * lag).real[..., : self.values.shape[-1]]

    def seen(self, signals: NDArray) -> NDArray:
        """What is compared of signals from `start` on: their spectrum in the band, as reals."""
        window, kept = self._view
        spectrum = fft.rfft(signals[..., : len(window)] * window)[..., kept]
        return np.concatenate([spectrum.real, spectrum.imag], axis=-1)

    @cached_property
    def _view(self) -> tuple[NDArray, NDArray]:
        count = self.values.shape[-1]
        inside = np.minimum(np.arange(count), np.arange(count)[::-1]) + 0.5
        cycles = inside * self.drive.centre_frequency / self.sample_rate
        frequency, slack = fft.rfftfreq(count, 1 / self.sample_rate), self.sample_rate / count / 2
        kept = (frequency > self.band[0] - slack) & (frequency < self.band[1] + slack)
        return np.sin(np.pi / 2 * cycles.clip(max=1)) ** 2, kept

    def filtered(self, signals: NDArray) -> NDArray:
        """The analytic signals in the band."""
        count = signals.shape[-1]
        size = fft.next_fast_len(2 * count)
        passed = self.passed(fft.fftfreq(size, 1 / self.sample_rate))
        return fft.ifft(2 * passed * fft.fft(signals, size))[..., :count]


def _overlapping(setup: Setup) -> NDArray:
    """Channels where one piezo drives and listens, which record the drive; unless all are such."""
    same = np.array(
        [
            [
                a.kind == s.kind
                and a.face == s.face
                and math.dist(a.centre, s.centre) < a.diameter / 2
                for s in setup.each_sensor
            ]
            for a in setup.each_actuator
        ]
    )
    return same & ~same.all()


def _decimated(values: NDArray, skip: int) -> NDArray:
    count = -(-values.shape[-1] // skip)
    size = fft.next_fast_len(count + 32)
    spectrum = fft.rfft(values, size * skip)[..., : size // 2 + 1]
    roll_off = np.exp(-((fft.rfftfreq(size) / 0.44) ** 16))
    return fft.irfft(spectrum * roll_off, size)[..., :count] / skip
