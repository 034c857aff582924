"""What a rig does to a signal: for generating, for training and for the virtual rigs."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator, Field, model_validator
from scipy import fft

from platecore.description import Description
from platecore.errors import InputError
from platecore.recording import open_recording
from platecore.units import Duration, Frequency, si, to_si, within

_IN_DECIBELS = BeforeValidator(
    lambda v: to_si(v.strip().lower().removesuffix("db"), "") if isinstance(v, str) else v
)
Decibels = Annotated[float, _IN_DECIBELS, within(-40, 200, "dB")]
Lag = Annotated[float, si("s"), within(0, 0.1, "s", "2 us")]
_FADE = 32  # samples over which a record is carried on past its end, so that it does not ring


class RigEffects(Description):
    """Noise and distortion, all off by default.

    A shot is one [sensor, time] array. Each signal-to-noise ratio is in decibels, against the
    shot's mean power over all its sensors, so that every channel has the same noise floor.
    """

    echo: Annotated[float, within(0, 10)] = 0.0
    echo_delay: Duration = 3e-3
    echo_time: Duration = 0.4
    crosstalk: Annotated[float, within(-10, 10)] = 0.0
    low_cut: Frequency | None = None
    high_cut: Frequency | None = None
    jitter: Lag = 0.0
    skew: Lag = 0.0
    noise_floor: Annotated[float, Field(ge=0)] = 0.0
    white_snr: Decibels | None = None
    coloured_snr: Decibels | None = None
    coloured_slope: Annotated[float, within(-2, 3)] = 1.0
    coherent_snr: Decibels | None = None
    recorded_noise: Path | None = None
    recorded_snr: Decibels | None = None
    full_scale: Annotated[float, Field(gt=0)] | None = None
    clip: Annotated[float, within(0.01, 1000)] | None = None
    bits: Annotated[int, Field(ge=2, le=32)] | None = None
    baseline_gain: Annotated[float, within(0, 0.5)] = 0.0
    baseline_stretch: Annotated[float, within(0, 0.05)] = 0.0

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.low_cut and self.high_cut and self.low_cut >= self.high_cut:
            raise InputError(f"must be below `high_cut`, {self.high_cut:g} Hz", "low_cut")
        if self.full_scale and self.clip:
            raise InputError("has both `full_scale` and `clip`; keep one")
        if self.recorded_snr is not None and self.recorded_noise is None:
            raise InputError("needs `recorded_noise`, the path of a recording", "recorded_snr")
        return self

    @property
    def is_random(self) -> bool:
        """Whether two passes of one shot through the rig differ."""
        ratios = self.white_snr, self.coloured_snr, self.coherent_snr, self.recorded_noise
        sizes = self.echo, self.jitter, self.noise_floor, self.baseline_gain, self.baseline_stretch
        return any(ratio is not None for ratio in ratios) or any(sizes)

    def applied(
        self, signal: ArrayLike, sample_rate: float, rng: Generator, drive: ArrayLike | None = None
    ) -> NDArray:
        """A copy of `signal[..., sensor, time]` as the rig would record it.

        Each shot has draws of its own. `drive` is the excitation on the same time axis, at any
        scale; only crosstalk needs it.
        """
        signal = np.asarray(signal)
        if signal.ndim < 2:
            raise InputError(f"the signal has shape {signal.shape}; give it the axes sensor, time")
        clean = shots = signal.astype(float)
        if self.echo:
            shots = shots + self._echo(clean, sample_rate, rng)
        if self.crosstalk:
            shots = shots + self._crosstalk(clean, drive)
        if self.low_cut or self.high_cut:
            shots = _band_limited(shots, self.low_cut, self.high_cut, sample_rate)
        if self.jitter or self.skew:
            late = rng.normal(0, self.jitter, (*shots.shape[:-2], 1))
            # A channel that is sampled late shows each arrival early.
            shots = delayed(shots, sample_rate * (late - self.skew * np.arange(shots.shape[-2])))
        shots = self._with_noise(shots, sample_rate, rng)
        if self.full_scale or self.clip:
            shots = self._digitised(shots, self.clipping_level(clean))
        elif self.bits:
            shots = self._digitised(shots, _peak(clean))
        return _typed_like(signal, shots)

    def imperfect_baseline(
        self,
        baseline: ArrayLike,
        sample_rate: float,
        rng: Generator,
        drive: ArrayLike | None = None,
    ) -> NDArray:
        """`baseline` as recorded on another day: drifted, and with noise of its own."""
        return self.applied(self.drifted(baseline, rng), sample_rate, rng, drive)

    def drifted(self, baseline: ArrayLike, rng: Generator) -> NDArray:
        """`baseline` with its drift in wave speed and gain alone."""
        shots = baseline = np.asarray(baseline)
        if self.baseline_stretch:
            shots = _stretched(shots, rng.normal(1, self.baseline_stretch, shots.shape[:-2]))
        if self.baseline_gain:
            shots = shots * rng.normal(1, self.baseline_gain, (*shots.shape[:-1], 1))
        return _typed_like(baseline, shots)

    def clipping_level(self, clean: NDArray) -> NDArray | float:
        """Where each of these shots would be clipped; infinite if nowhere."""
        return self.full_scale or (self.clip * _peak(clean) if self.clip else np.inf)

    def _echo(self, shots: NDArray, sample_rate: float, rng: Generator) -> NDArray:
        """A diffuse tail that starts at the first reflection and falls 60 dB in `echo_time`."""
        count = shots.shape[-1]
        age = np.arange(count) / sample_rate - self.echo_delay
        decay = np.log(1000) / self.echo_time
        envelope = (age >= 0) * np.exp(-decay * np.maximum(age, 0))
        envelope *= self.echo * np.sqrt(-np.expm1(-2 * decay / sample_rate))
        size = fft.next_fast_len(2 * count, real=True)
        room = fft.rfft(envelope * rng.standard_normal(shots.shape), size)
        return fft.irfft(fft.rfft(shots, size) * room, size)[..., :count]

    def _crosstalk(self, shots: NDArray, drive: ArrayLike | None) -> NDArray:
        if drive is None:
            raise InputError("needs an excitation, and these signals have none", "crosstalk")
        leak = np.asarray(drive, float)[..., None, :]
        return self.crosstalk * _peak(shots) * _ratio(leak, _peak(leak))

    def _with_noise(self, shots: NDArray, sample_rate: float, rng: Generator) -> NDArray:
        level, count = _rms(shots), shots.shape[-1]

        def at_ratio(noise: NDArray, snr: float) -> NDArray:
            return noise * _ratio(level * 10 ** (-snr / 20), _rms(noise))

        def shaped(magnitude: NDArray) -> NDArray:
            return fft.irfft(fft.rfft(rng.standard_normal(shots.shape)) * magnitude, count)

        noisy = shots
        if self.noise_floor:
            noisy = noisy + rng.normal(0, self.noise_floor, shots.shape)
        if self.white_snr is not None:
            noisy = noisy + at_ratio(rng.standard_normal(shots.shape), self.white_snr)
        if self.coloured_snr is not None:
            slope = np.r_[0, np.arange(1.0, count // 2 + 1) ** (-self.coloured_slope / 2)]
            noisy = noisy + at_ratio(shaped(slope), self.coloured_snr)
        if self.coherent_snr is not None:
            power = np.mean(abs(fft.rfft(shots)) ** 2, axis=-2, keepdims=True)
            noisy = noisy + at_ratio(shaped(np.sqrt(power)), self.coherent_snr)
        if self.recorded_noise:
            cut = _cut_noise(self.recorded_noise, shots.shape, sample_rate, rng)
            noisy = noisy + (cut if self.recorded_snr is None else at_ratio(cut, self.recorded_snr))
        return noisy

    def _digitised(self, shots: NDArray, limit: NDArray | float) -> NDArray:
        if not self.bits:
            return np.clip(shots, -limit, limit)
        half = 2 ** (self.bits - 1)
        return np.clip(np.round(half * _ratio(shots, limit)), -half, half - 1) * (limit / half)


def delayed(signal: NDArray, samples: ArrayLike) -> NDArray:
    """`signal[..., time]` later by any number of samples, whole or not, given for each trace.

    The first value is held before the start.
    """
    count = signal.shape[-1]
    samples = np.clip(samples, -count, count)[..., None]
    fade = min(_FADE, count - 1)
    size = fft.next_fast_len(count + 2 * fade + int(np.ceil(abs(samples).max())), real=True)
    rise = signal - signal[..., :1]
    onward = 2 * rise[..., -1:] - rise[..., -2::-1][..., :fade]
    onward *= np.cos(np.pi / 2 * np.arange(1, fade + 1) / (fade + 1)) ** 2
    spectrum = fft.rfft(np.concatenate([rise, onward], axis=-1), size)
    spectrum *= np.exp(-2j * np.pi * fft.rfftfreq(size) * samples)
    return fft.irfft(spectrum, size)[..., :count] + signal[..., :1]


def _typed_like(given: NDArray, result: NDArray) -> NDArray:
    return result.astype(given.dtype if given.dtype.kind == "f" else float, copy=False)


def _rms(shots: NDArray) -> NDArray:
    return np.sqrt(np.mean(shots**2, axis=(-2, -1), keepdims=True))


def _peak(shots: NDArray) -> NDArray:
    return abs(shots).max(axis=(-2, -1), keepdims=True)


def _ratio(top: NDArray, bottom: NDArray | float) -> NDArray:
    """A quotient that leaves a silent shot silent."""
    return top / np.where(bottom == 0, np.inf, bottom)


def _stretched(shots: NDArray, factors: NDArray) -> NDArray:
    from scipy.interpolate import make_interp_spline

    index, result = np.arange(shots.shape[-1]), np.empty(shots.shape)
    for shot in np.ndindex(factors.shape):
        curve = make_interp_spline(index, shots[shot], k=min(5, len(index) - 1), axis=-1)
        result[shot] = curve(np.minimum(index / factors[shot], index[-1]))
    return result


def _band_limited(shots: NDArray, low: float | None, high: float | None, rate: float) -> NDArray:
    from scipy.signal import sosfilt

    for key, corner, kind in (("low_cut", low, "highpass"), ("high_cut", high, "lowpass")):
        if corner and corner >= rate / 2:
            raise InputError(f"{corner:g} Hz must be below half the sample rate, {rate:g} Hz", key)
        if corner:
            shots = sosfilt(_butterworth(2 * corner / rate, kind), shots)
    return shots


@lru_cache(64)
def _butterworth(corner: float, kind: str) -> NDArray:
    from scipy.signal import butter

    return butter(2, corner, kind, output="sos")


def _cut_noise(path: Path, shape: tuple[int, ...], sample_rate: float, rng: Generator) -> NDArray:
    """Random stretches of a recording. With as many sensors, its channels stay together."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path", "recorded_noise")
    noise = _noise_at(path.absolute(), path.stat().st_mtime_ns, sample_rate)
    *shots, sensors, count = shape
    if noise.shape[-1] < count:
        raise InputError(
            f"{path} lasts {noise.shape[-1] / sample_rate:g} s, less than a record's "
            f"{count / sample_rate:g} s; record the noise for longer",
            "recorded_noise",
        )
    together = noise.shape[1] == sensors
    draws = (*shots, 1 if together else sensors)
    sensor = np.arange(sensors) if together else rng.integers(noise.shape[1], size=draws)
    stretches = np.lib.stride_tricks.sliding_window_view(noise, count, axis=-1)
    take, start = (rng.integers(stretches.shape[axis], size=draws) for axis in (0, 2))
    return stretches[take, sensor, start].astype(float)


@lru_cache(2)
def _noise_at(path: Path, modified: int, sample_rate: float) -> NDArray:
    """[take, sensor, time] without its offset. `modified` keeps the cache fresh."""
    recording = open_recording(path)
    with recording.data:
        noise = recording.signal.reshape(-1, *recording.signal.shape[-2:])
    if not np.isfinite(noise).all():
        raise InputError(f"{path} has missing samples; use a complete recording", "recorded_noise")
    noise = noise - noise.mean(axis=-1, keepdims=True)
    count = max(1, round(noise.shape[-1] * sample_rate / recording.sample_rate))
    if count == noise.shape[-1]:
        return noise
    from scipy.signal import resample

    return resample(noise, count, axis=-1)
