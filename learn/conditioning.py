"""The form of the signals that a model was trained on, and how others are brought to it."""

from dataclasses import replace
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from learn.dataset import Dataset, Signals
from platecore import InputError
from platecore.description import Description
from platecore.units import mm

LEAST_COVER = 0.9  # of the model's time span; the rest is filled with silence
BAND_DEPTH = 1e-3  # power, relative to the spectrum's peak
MOST_WIDENING = 6


class SignalForm(Description):
    """Channels, time axis and band of a model's training data."""

    channels: tuple[int, int]
    sample_rate: float
    samples: int
    start: float
    band: tuple[float, float]
    needed: float  # the frequency below which 95 % of the signal's energy lies
    baseline: bool
    onset: int | None = None  # where it is known, every record's onset is moved to this sample
    sensors: tuple[tuple[float, float], ...] | None = None

    @classmethod
    def of(cls, data: Dataset, sample: Signals, baseline: bool, align: bool) -> Self:
        signal = centred(sample.signal)
        if not signal.any():
            raise InputError(f"the signals in {data.name} are all flat; check the recording")
        baseline = baseline and data.has_baseline
        is_tap = data.channels == (1, 1) and not baseline
        band, needed = _occupied_band(signal, sample.sample_rate, align and is_tap)
        early, usual, late = np.percentile(onsets(signal), [10, 50, 90])
        # Onsets that wander may be what tells the classes apart.
        triggered = late - early <= 0.03 * signal.shape[-1]
        return cls(
            channels=data.channels,
            sample_rate=sample.sample_rate,
            samples=signal.shape[-1],
            start=sample.start,
            band=band,
            needed=needed,
            baseline=baseline,
            onset=int(usual) if align and triggered else None,
            sensors=sensor_layout(data),
        )

    @property
    def duration(self) -> float:
        return self.samples / self.sample_rate

    @property
    def is_tap(self) -> bool:
        """One channel with no baseline: how it rings matters more than when."""
        return self.channels == (1, 1) and not self.baseline

    def check(self, data: Dataset) -> None:
        """Refuses data that cannot be brought to this form."""
        if data.channels != self.channels:
            theirs, ours = ("{} × {}".format(*count) for count in (data.channels, self.channels))
            raise InputError(
                f"{data.name} has {theirs} channels (actuators × sensors), but the model takes "
                f"{ours}; give it the same channels, or train a model on these"
            )
        if data.sample_rate < 2 * self.needed * 0.9:
            raise InputError(
                f"{data.name} has a sample rate of {data.sample_rate:g} Hz, but the model uses "
                f"frequencies up to {self.needed:.0f} Hz; record at twice that or more, or train "
                "a model at this rate"
            )
        first = self.start if self.onset is not None else float(data.time[0])
        last = first + len(data.time) / data.sample_rate
        if min(last, self.start + self.duration) - max(first, self.start) < (
            LEAST_COVER * self.duration
        ):
            raise InputError(
                f"the records of {data.name} run from {data.time[0]:g} to {data.time[-1]:g} s, too "
                f"short for the model's {self.start:g} to {self.start + self.duration:g} s; "
                "record that span, or train a model on this one"
            )
        if self.baseline and not data.has_baseline:
            raise InputError(
                f"the model subtracts a `baseline`, and {data.name} has none; add the signals of "
                "the undamaged plate, or train with --baseline ignore"
            )
        self._check_layout(data)

    def _check_layout(self, data: Dataset) -> None:
        if self.sensors is None or (layout := sensor_layout(data)) is None:
            return
        ours, theirs = (np.array(at) - np.mean(at, axis=0) for at in (self.sensors, layout))
        moved = np.hypot(*(theirs - ours).T)
        if moved.max() > max(5e-3, 0.1 * np.ptp(ours, axis=0).max()):
            raise InputError(
                f"sensor {moved.argmax() + 1} of {data.name} is {mm(round(moved.max(), 4))} from "
                "its place in the model's array; check the channels' order, or fine-tune the model"
            )

    def conformed(self, signals: Signals) -> Signals:
        """The signals without offsets, on this form's time axis."""
        signal = self._resampled(signals.signal, signals.sample_rate)
        if self.onset is None:
            shifts = np.full(len(signal), round((self.start - signals.start) * self.sample_rate))
        else:
            shifts = onsets(signal) - self.onset
        result = Signals(cut(signal, shifts, self.samples), None, self.sample_rate, self.start)
        if not self.baseline or signals.baseline is None:
            return result
        baseline = self._resampled(signals.baseline, signals.sample_rate)
        return replace(result, baseline=cut(baseline, shifts, self.samples))

    def _resampled(self, signal: NDArray, rate: float) -> NDArray:
        finest = 2000 + round(rate / self.sample_rate)  # keeps the ratio within 0.05 %
        ratio = Fraction(self.sample_rate / rate).limit_denominator(finest)
        if ratio == 1:
            return centred(signal)
        from scipy.signal import resample_poly

        return resample_poly(centred(signal), ratio.numerator, ratio.denominator, axis=-1)


def centred(signal: NDArray) -> NDArray:
    return signal - signal.mean(axis=-1, keepdims=True)


def relative_power(signal: NDArray, smoothing: int) -> NDArray:
    """[record, time], summed over the channels, with a peak of 1."""
    signal = ratio(signal, abs(signal).max(axis=(1, 2), keepdims=True))
    power = uniform_filter1d(np.einsum("rct,rct->rt", signal, signal), max(1, smoothing))
    return ratio(power, power.max(axis=1, keepdims=True))


def onsets(signal: NDArray) -> NDArray:
    """The sample at which each record first rises clear of its noise."""
    power = relative_power(signal, 5)
    threshold = np.clip(8 * np.percentile(power, 25, axis=1, keepdims=True), 0.1, 0.5)
    return np.argmax(power >= threshold, axis=1)


def cut(signal: NDArray, firsts: NDArray, samples: int) -> NDArray:
    """`samples` from each record's own first sample, with silence beyond its ends."""
    before = max(0, -firsts.min())
    after = max(0, firsts.max() + samples - signal.shape[-1])
    padded = np.pad(signal, ((0, 0), (0, 0), (before, after)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, samples, axis=-1)
    return windows[np.arange(len(signal)), :, firsts + before]


def ratio(top: NDArray, bottom: NDArray) -> NDArray:
    """A quotient that leaves a silent channel silent."""
    return top / np.where(bottom > 0, bottom, 1)


def rms(signal: NDArray, axis: int | tuple[int, ...]) -> NDArray:
    # Displacements in metres have squares too small for float32.
    power = np.mean(np.square(signal, dtype=float), axis=axis, keepdims=True)
    return np.sqrt(power).astype(np.float32)


def sensor_layout(data: Dataset) -> tuple[tuple[float, float], ...] | None:
    x, y = (data.parts[0].get(f"sensor_{axis}") for axis in "xy")
    if x is None or y is None or x.shape != data.channels[1:] or not np.isfinite([x, y]).all():
        return None
    return tuple(zip(x.tolist(), y.tolist(), strict=True))


def _occupied_band(signal: NDArray, rate: float, is_tap: bool) -> tuple[tuple[float, float], float]:
    samples = signal.shape[-1]
    fade = np.minimum(1, np.linspace(4, 0, samples, dtype=np.float32))  # an abrupt end would leak
    power = abs(fft.rfft(ratio(signal, rms(signal, (1, 2))) * fade)) ** 2
    power = uniform_filter1d(power.mean(axis=(0, 1), dtype=float), 3)
    floor = np.percentile(power, 10)
    clear = np.flatnonzero(power >= min(max(BAND_DEPTH * power.max(), 2 * floor), power.max()))
    if power.max() < 4 * floor:  # nothing stands out of the noise, so keep everything
        clear = np.arange(len(power))
    low, high = 0.8 * (clear[0] - 1), max(1.1 * (clear[-1] + 1), 16)
    energy = np.cumsum(np.maximum(power - 2 * floor, 1e-9 * power.max())[: int(high)])
    needed = np.searchsorted(energy, 0.95 * energy[-1])
    if is_tap:
        # Noise hides the top of a tap's spectrum, where the weak taps by a defect's rim ring.
        high *= np.clip(np.sqrt(2 * floor / (BAND_DEPTH * power.max())), 1, MOST_WIDENING)
    step = rate / samples
    return (max(0, low) * step, min(high * step, rate / 2)), needed * step
