"""Baseline subtraction that allows for temperature, the trigger and each channel's gain.

Heat slows every wave alike, which stretches time; a defect changes only some arrivals on some
channels. So the record is stretched back onto its baseline by a fit that all channels share.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.interpolate import make_interp_spline

from lamb.imaging.band import Band
from lamb.probing.spectra import unit

MOST_STRETCH = 0.05
_CLEAR = 0.8  # a stretch must leave less than this of what a bare delay does


class Difference(NamedTuple):
    """Envelopes are [actuator, sensor, time], with the baseline's speed and gains."""

    scattered: NDArray
    baseline: NDArray
    decorrelation: NDArray  # of each channel: 1 less its correlation with the baseline
    stretch: float = 0.0  # positive where the record's waves are slower
    delay: float = 0.0
    chosen: int = 0  # which of the baselines

    @property
    def level(self) -> float:
        """What is left, relative to the baseline, as the RMS over the channels."""
        size, left = (np.linalg.norm(x, axis=-1) for x in (self.baseline, self.scattered))
        return float(np.sqrt(np.mean((left[size > 0] / size[size > 0]) ** 2)))


class _Warp(NamedTuple):
    """A record on a baseline's clock; both have unit energy on each channel."""

    stretch: float
    delay: float
    is_known: NDArray  # where the record has values
    gains: NDArray
    left: NDArray

    @property
    def misfit(self) -> float:
        return float(np.sum(abs(self.left) ** 2))

    @property
    def turn(self) -> float:
        """The phase that the gains share, but for their signs."""
        return float(np.angle(np.sum(self.gains**2))) / 2


def compensated(
    signal: NDArray, baselines: NDArray, time: NDArray, band: Band, most: float = MOST_STRETCH
) -> Difference:
    """A record's envelopes less the best of its `baselines`, stretched by up to `most`."""
    record = _Record(signal, time, band)
    chosen, stretch, delay = record.searched(baselines, most)
    baseline = baselines[chosen]
    warp = record.fitted(baseline, stretch, delay, most)
    # An echo that overlaps the direct wave imitates a little of any change. A bare delay, which
    # the carrier fixes, is safe from that.
    bare = record.fitted(baseline, 0, warp.delay + warp.stretch * record.middle, 0)
    turns = np.angle(np.exp(2j * (bare.turn + band.carrier * bare.delay))) / 2
    bare = record.compared(baseline, 0, bare.delay - turns / band.carrier)
    stretch, delay, is_known, gains, left = warp = (
        warp if warp.misfit < _CLEAR * bare.misfit else bare
    )

    baseline = baseline * is_known
    # A channel that hardly resembles its baseline must not be amplified.
    scale = np.linalg.norm(baseline, axis=-1, keepdims=True) / np.maximum(abs(gains), 0.5)
    scattered = left * scale * np.exp(-1j * np.angle(gains))
    decorrelation = (1 - abs((gains * np.exp(-1j * warp.turn)).real)) * (gains != 0)
    return Difference(scattered, baseline, decorrelation[..., 0], stretch, delay, chosen)


class _Record:
    def __init__(self, signal: NDArray, time: NDArray, band: Band) -> None:
        self._curve = make_interp_spline(time, unit(signal), 5, axis=-1)
        self._time, self._band = time, band
        self._cycles = band.carrier * (time[-1] - time[0])  # in radians
        self.middle = np.average(time, weights=(abs(unit(signal)) ** 2).sum(axis=(0, 1)))

    def searched(self, baselines: NDArray, most: float) -> tuple[int, float, float]:
        """The best baseline, stretch and delay, each roughly."""
        size, best = fft.next_fast_len(2 * len(self._time)), (-1.0, 0, 0.0, 0.0)
        references = fft.fft(unit(baselines), size).conj()
        count = int(np.ceil(most * self._cycles / 1.5))
        for stretch in np.arange(-count, count + 1) * most / max(count, 1):
            products = fft.ifft(references * fft.fft(self._warped(stretch, 0)[0], size))
            scores = (abs(products) ** 2).sum(axis=(1, 2)) * (1 + stretch)
            chosen, lag = np.unravel_index(scores.argmax(), scores.shape)
            delay = (1 + stretch) * self._band.step * ((lag + size // 2) % size - size // 2)
            best = max(best, (scores.max(), int(chosen), stretch, delay))
        return best[1:]

    def fitted(self, baseline: NDArray, stretch: float, delay: float, most: float) -> _Warp:
        band = self._band
        changes = _changes(unit(baseline), self._time, band, most > 0)
        for _ in range(6):
            warp = self.compared(baseline, stretch, delay)
            own, moves = unit(baseline * warp.is_known), changes * warp.is_known
            moves = warp.gains * (moves - np.vecdot(own, moves)[..., None] * own)
            rows = np.ascontiguousarray(moves).reshape(len(moves), -1).view(float)
            normal = rows @ rows.T + 1e-4 * np.eye(len(rows))
            shares = np.linalg.solve(normal, rows @ warp.left.ravel().view(float))
            if abs(shares[:2]).max() < 1e-3:
                break
            delay -= shares[0] / (band.high - band.low)
            stretch = most and np.clip(stretch - shares[1] / self._cycles, -most, most)
        return warp._replace(left=warp.left - np.tensordot(shares, moves, 1))

    def compared(self, baseline: NDArray, stretch: float, delay: float) -> _Warp:
        record, is_known = self._warped(stretch, delay)
        baseline = unit(baseline * is_known)
        gains = np.vecdot(baseline, record)[..., None]
        return _Warp(stretch, delay, is_known, gains, record - gains * baseline)

    def _warped(self, stretch: float, delay: float) -> tuple[NDArray, NDArray]:
        time, slack = self._time, self._band.step / 2
        own = (1 + stretch) * time + delay
        clipped = own.clip(time[0] - slack, time[-1] + slack)
        turn = np.exp(1j * self._band.carrier * stretch * time)
        return self._curve(clipped) * turn * (own == clipped), own == clipped


def _changes(baseline: NDArray, time: NDArray, band: Band, heats: bool) -> NDArray:
    """What small changes add: delay, stretch, damping, and the transducers' response."""
    curve, width = make_interp_spline(time, baseline, 5, axis=-1), band.high - band.low
    slope, bend = curve(time, 1) / width, curve(time, 2) / width**2
    late = time / (time[-1] - time[0])
    stretched = late * (slope * width / band.carrier + 1j * baseline)
    return np.array(
        [slope, stretched, late * baseline, 1j * slope, bend, 1j * bend][: 1 + 5 * heats]
    )
