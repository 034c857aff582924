"""What can be wrong with a shot: clipping, dead channels and double hits."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import solve_toeplitz

from platecore import Burst
from platecore.excitation import Drive

NEAR_LIMIT = 0.99
WEAKEST = 0.01  # of the typical channel
ABOVE_NOISE = 25.0  # power in the burst's band, over the lower quartile of the spectrum
FAINTEST_BOUNCE = 0.15  # of the first hit
SUDDEN = 2.5  # a hit's level over that of the milliseconds before it
ATTACK = 4e-3  # s: the start of a hit, which a bounce repeats; an earlier one is part of the tap
ALIKE, FAINTEST_REPEAT = 0.5, 0.2  # a repeat's correlation with that start, and its share of it


def clipped(signal: NDArray, limit: ArrayLike) -> NDArray[np.bool_]:
    """For each trace, whether it comes near the limit of its range."""
    return np.any(abs(signal) >= NEAR_LIMIT * np.asarray(limit), axis=-1)


def dead(signal: NDArray, sample_rate: float, drive: Drive | None) -> NDArray[np.bool_]:
    """For each trace, whether it is flat, far weaker than the rest, or holds no burst."""
    swing = signal - np.mean(signal, axis=-1, keepdims=True, dtype=float)
    level = swing.std(axis=-1)
    silent = np.ptp(signal, axis=-1) == 0
    silent |= ~(level > WEAKEST * np.median(level, axis=-1, keepdims=True))
    if isinstance(drive, Burst) and drive.cycles >= 2:
        power = abs(np.fft.rfft(swing)) ** 2
        off_tune = abs(np.fft.rfftfreq(signal.shape[-1], 1 / sample_rate) - drive.frequency)
        in_band = off_tune <= max(1 / drive.duration, off_tune.min())
        silent |= power[..., in_band].mean(axis=-1) < ABOVE_NOISE * np.quantile(power, 0.25, -1)
    return silent


def double_hit(sound: NDArray, sample_rate: float) -> bool:
    """Whether a sound holds a second hit."""
    return _rises_again(sound, sample_rate) or _repeats_itself(sound, sample_rate)


def _rises_again(sound: NDArray, sample_rate: float) -> bool:
    """Finds a hit that stands out, however it sounds.

    The first difference favours a hit's click over the ringing that follows it, whose beats
    also rise and fall, but slowly.
    """
    block, lull = max(round(1e-3 * sample_rate), 8), 3
    slope = abs(np.diff(sound))
    slope = slope[np.argmax(slope >= FAINTEST_BOUNCE * slope.max()) :]
    count = len(slope) // block
    if count < lull + 2:
        return False
    level = slope[: count * block].reshape(count, block).max(axis=1)
    before = sliding_window_view(level[:-2], lull).max(axis=1)
    after = level[lull + 1 :]
    return bool(np.any((after > SUDDEN * before) & (after > FAINTEST_BOUNCE * level.max())))


def _repeats_itself(sound: NDArray, sample_rate: float) -> bool:
    """Finds a hit under the first one's ringing, which linear prediction takes away."""
    order, length = max(round(1e-3 * sample_rate), 8), max(round(ATTACK * sample_rate), 32)
    if len(sound) < 2 * length or not np.ptp(sound):
        return False
    sound = sound - np.mean(sound, dtype=float)
    lags = np.correlate(np.pad(sound, (0, order)), sound)
    lags[0] *= 1.0001  # a floor of noise, or a pure tone would have no solution
    left = np.convolve(sound, np.r_[1, -solve_toeplitz(lags[:-1], lags[1:])])[: len(sound)]
    left = left[max(int(np.argmax(abs(left) >= FAINTEST_BOUNCE * abs(left).max())) - 2, 0) :]
    if len(left) < 2 * length:
        return False
    attack, later = left[:length], left[length:]
    shares = np.correlate(later, attack) / (attack @ attack)
    sizes = np.sqrt(np.correlate(later**2, np.ones(length)) / (attack @ attack))
    is_hit = np.median(sizes) < 0.7  # a steady sound repeats itself too
    return bool(is_hit and np.any((shares > FAINTEST_REPEAT) & (shares > ALIKE * sizes)))


def named(fault: str, found: NDArray[np.bool_]) -> tuple[str, ...]:
    """The fault with the sensors that have it, from `found[..., sensor]`; empty for none."""
    sensors = np.flatnonzero(found.reshape(-1, found.shape[-1]).any(axis=0)) + 1
    if not len(sensors):
        return ()
    return (f"{fault} on sensor{'s' * (len(sensors) > 1)} {', '.join(map(str, sensors))}",)
