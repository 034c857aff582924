"""Finds where taps begin in a stream of sound."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

BLOCK = 2e-3  # s; each block's own mean is dropped, and with it any offset and most hum
ATTACK_BLOCKS = 3  # a tap is at full strength within these
LULL_BLOCKS = 10  # and is compared with these before it
RISE = 4.0  # over the lull, and over the stream's background
FAINTEST = 0.1  # of the typical tap
CLEAR = 20.0  # over the background: asked of a tap that is under a third of the typical one
RUN = 3  # so many faint sounds in a row, and alike, are taps on a well-bonded area
EDGE = 0.2  # of a tap's peak


def find_taps(samples: ArrayLike, sample_rate: float, min_gap: float = 0.2) -> NDArray[np.intp]:
    """The index of each tap's onset, in order.

    A tap is a sudden rise in loudness, so gain and offset do not matter, and steady noise
    holds none. A second hit within `min_gap` seconds is a bounce of the same tap.
    """
    samples = np.asarray(samples)
    block = max(round(BLOCK * sample_rate), 16)
    count = len(samples) // block
    if count < 2:
        return np.empty(0, np.intp)
    level = samples[: count * block].reshape(count, block).std(axis=1, dtype=float)
    background = np.quantile(level, 0.25)
    earlier = np.r_[np.full(LULL_BLOCKS + 1, background), level[:-2]]
    lull = np.sqrt(sliding_window_view(earlier**2, LULL_BLOCKS).mean(axis=1))
    strength = sliding_window_view(np.pad(level, (0, ATTACK_BLOCKS - 1)), ATTACK_BLOCKS).max(axis=1)
    rises = np.flatnonzero((level > RISE * np.maximum(lull, background)) & (level > strength / 3))
    if not len(rises):
        return rises
    # The median of the loud rises, so that one slammed door does not hide the taps.
    gap = min_gap * sample_rate / block
    peaks = level[_spaced(rises, level, gap)]
    typical = np.median(peaks[peaks > 0.3 * FAINTEST * peaks.max()])
    loud = np.clip(CLEAR * background, FAINTEST * typical, typical / 3)
    faint = min(max(CLEAR / 2 * background, FAINTEST**3 * typical), loud)
    events = strength[_spaced(rises[strength[rises] > faint], strength, gap)]
    if len(events) >= RUN:
        runs = sliding_window_view(events, RUN)
        is_even = (runs.max(axis=1) <= loud) & (runs.max(axis=1) < 2 * runs.min(axis=1))
        loud = max(runs[is_even].min(initial=3 * loud) / 3, faint)
    firsts = _spaced(rises[strength[rises] > loud], strength, gap)
    return np.array([_onset(samples, first, block) for first in firsts], np.intp)


def _spaced(rises: NDArray, strength: NDArray, gap: float) -> list[int]:
    """One rise of each cluster: the first that is not just a rattle before the blow."""
    chosen, start = [], 0
    while start < len(rises):
        cluster = rises[start : np.searchsorted(rises, rises[start] + max(gap, 1))]
        chosen.append(cluster[np.argmax(strength[cluster] >= strength[cluster].max() / 3)])
        start = int(np.searchsorted(rises, chosen[-1] + max(gap, 1)))
    return chosen


def _onset(samples: NDArray, first_block: int, block: int) -> int:
    start = max(first_block - 1, 0) * block
    before = samples[max(start - block, 0) : max(start, 1)]
    swing = np.abs(samples[start : (first_block + ATTACK_BLOCKS) * block] - before.mean())
    noise = np.abs(before - before.mean()).max()
    threshold = min(max(EDGE * swing.max(), 1.5 * noise), swing.max())
    return start + int(np.argmax(swing >= threshold))
