"""Where to start: first by envelopes, which have no cycles to mistake, then by waveforms."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import maximum_filter

from lamb.calibration.model import DAMPING, DELAY, STIFFNESS, THICKNESS, Model
from lamb.calibration.traces import Traces
from lamb.probing.spectra import unit

WIDEST = 1.36  # the factor on wave speeds that one search covers, either way
_DECAYS = np.array([0, 1.2, 3.5])  # nepers over the record
_THICKNESS_BESIDE = 0.06  # the range of its logarithm, where the stiffness is unknown as well
_STARTS = 5


class Starts(NamedTuple):
    """States, the best first."""

    in_phase: list[NDArray]  # if the transducers are ideal and where they should be
    any_phase: list[NDArray]
    by_envelope: NDArray


class _Matcher:
    """Scores a state at every delay, by the share of each trace's energy that it explains."""

    def __init__(self, model: Model, free: frozenset[str]) -> None:
        self.model, traces, finds_delay = model, model.traces, "delay" in free
        measured = traces.filtered(traces.values)
        if "crosstalk" in free:
            measured = _without_first_burst(measured, traces)
        measured = unit(measured)
        count, self._length = measured.shape[-1], int(traces.span * traces.sample_rate) + 1
        self._size = size = fft.next_fast_len(count + self._length)
        self._waves, self._envelopes = fft.fft(measured, size), fft.rfft(abs(measured), size)
        self._lags = np.arange(-self._length // 2, max(count - self._length // 3, 1))
        if not finds_delay:
            known = (model.centre[DELAY] - traces.start) * traces.sample_rate
            self._lags = np.array([round(known)])
        self._overlap = [np.clip(end - self._lags, 0, self._length) for end in (0, count)]
        self._finds_delay, self._live = finds_delay, np.count_nonzero(traces.peaks)

    def _simulated(self, state: NDArray) -> tuple[NDArray, NDArray]:
        """The analytic signals, and their energy within the record at each lag."""
        signals = self.model.traces.analytic(self.model.transfer(state))[..., : self._length]
        total = np.cumsum(np.pad(abs(signals) ** 2, ((0, 0), (0, 0), (1, 0))), axis=-1)
        energy = total[..., self._overlap[1]] - total[..., self._overlap[0]]
        return signals, self._live * (energy + 1e-3 * total[..., -1:] + 1e-300)

    def by_envelope(self, state: NDArray) -> tuple[float, float]:
        """The best score, and its delay."""
        signals, energy = self._simulated(state)
        spectrum = self._envelopes * fft.rfft(abs(signals), self._size).conj()
        products = fft.irfft(spectrum, self._size)[..., self._lags]
        return self._best((products**2 / energy).sum(axis=(0, 1)))

    def by_waveform(self, state: NDArray) -> tuple[float, ...]:
        """The same where only polarity is free, then where each trace may have any phase."""
        signals, energy = self._simulated(state)
        products = fft.ifft(self._waves * fft.fft(signals, self._size).conj())[..., self._lags]
        squares = (products**2 / energy).sum(axis=(0, 1))
        free = (abs(products) ** 2 / energy).sum(axis=(0, 1))
        # The carrier turns `squares` twice a cycle, so a little more delay makes it real.
        score, delay = self._best(in_phase := (free + abs(squares)) / 2)
        carrier = 2 * np.pi * self.model.traces.drive.centre_frequency
        delay -= self._finds_delay * np.angle(squares[in_phase.argmax()]) / (2 * carrier)
        return score, delay, *self._best(free)

    def _best(self, scores: NDArray) -> tuple[float, float]:
        traces = self.model.traces
        delay = traces.start + self._lags[scores.argmax()] / traces.sample_rate
        return scores.max(), delay if self._finds_delay else self.model.centre[DELAY]


def _without_first_burst(measured: NDArray, traces: Traces) -> NDArray:
    """Silences the first thing that the channels hear, taking it for the drive."""
    power = (abs(measured) ** 2).sum(axis=(0, 1))
    width = round(traces.drive.duration * traces.sample_rate)
    is_peak = (power == maximum_filter(power, width // 2 + 1)) & (power > 0.1 * power.max())
    return measured * (np.arange(len(power)) > is_peak.argmax() + 0.35 * width)


def starts(model: Model, free: frozenset[str]) -> Starts:
    traces, matcher = model.traces, _Matcher(model, free)
    frequency, (low, high) = traces.drive.centre_frequency, traces.band

    def state(speed: float, damping: float, thickness: float = 0, delay: float = 0) -> NDArray:
        values = model.centre.copy()
        values[STIFFNESS] += 2 * speed * ("stiffness" in free)
        values[THICKNESS] += thickness if "stiffness" in free else speed
        values[[DAMPING, DELAY]] = damping, delay
        return model.bounded(values)

    def evenly(reach: float, step: float) -> NDArray:
        return np.linspace(-reach, reach, 2 * int(np.ceil(reach / step)) + 1)

    reach = np.log(WIDEST) * bool(free & {"stiffness", "thickness"})
    coarse = evenly(reach, min(0.5 / ((high - low) * traces.span), 0.04))
    dampings = {model.centre[DAMPING]}
    if "damping" in free:
        dampings |= set(_DECAYS / (np.pi * frequency * traces.span))
    coarsely = [state(speed, loss) for loss in sorted(dampings) for speed in coarse]
    scores, delays = np.transpose([matcher.by_envelope(each) for each in coarsely])
    roughly = coarsely[scores.argmax()]
    roughly[DELAY], damping = delays[scores.argmax()], roughly[DAMPING]
    misfit = 1 - scores.reshape(-1, len(coarse)).max(axis=0)
    is_likely = maximum_filter(misfit <= 1.5 * misfit.min() + 0.02, 3)

    step = min(1 / (6 * frequency * traces.span), 0.01)
    speeds = evenly(reach, step)
    both = {"stiffness", "thickness"} <= free
    thicknesses = evenly(_THICKNESS_BESIDE * both, 2 * step)
    table = np.zeros((len(speeds), len(thicknesses), 4))
    likely = np.flatnonzero(np.interp(speeds, coarse, is_likely) > 0)
    for i, j in product(likely, range(len(thicknesses))):
        table[i, j] = matcher.by_waveform(state(speeds[i], damping, thicknesses[j]))

    def peaks(scores: NDArray, delays: NDArray) -> list[NDArray]:
        found = np.argwhere((scores == maximum_filter(scores, 3)) & (scores > 0.7 * scores.max()))
        best = sorted(found, key=lambda at: -scores[*at])[: _STARTS * (1 + 2 * both)]
        return [state(speeds[i], damping, thicknesses[j], delays[i, j]) for i, j in best]

    return Starts(peaks(table[..., 0], table[..., 1]), peaks(table[..., 2], table[..., 3]), roughly)
