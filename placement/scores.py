"""What makes a layout good. Higher is better.

Each score is a function of terms that add over a layout's pairs of actuator and sensor, so the
search can try an exchange by adding and subtracting rows of one table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from placement.constraints import Layout
from placement.survey import Survey

PAIRS = 4096  # of positions that a layout is judged on: all pairs, up to 64 positions
_LEAST_RIVALS = 8
_TAIL = 0.717, 0.416  # a normal tail beyond z is close to exp(-az - bz²) / 2


@dataclass(frozen=True, eq=False)
class Objective:
    terms: NDArray  # [actuator, sensor, term]
    value: Callable[[NDArray], NDArray]  # of summed terms [..., term]

    def __call__(self, layout: Layout) -> float:
        return float(self.value(self.total(layout)))

    def total(self, layout: Layout) -> NDArray:
        actuators, sensors = (np.array(part, int) for part in layout)
        return self.terms[actuators[:, None], sensors].sum(axis=(0, 1))


@dataclass(frozen=True, eq=False)
class Scores:
    """The scores of layouts in a survey, under stated errors (standard deviations)."""

    survey: Survey
    noise: float
    gluing_error: float = 0.0
    temperature_spread: float = 0.0
    signature: str = "envelope"

    def of(self, name: str, layout: Layout) -> float:
        if name == "separation":
            return float(self._soft_minimum(self.margins(layout)[1]))
        return (self.coverage if name == "coverage" else self.reflection)(layout)

    @cached_property
    def reflection(self) -> Objective:
        """The summed magnitude of the reflected waves, averaged over the positions."""
        return Objective(self.survey.magnitude[..., None], lambda total: total[..., 0])

    @cached_property
    def coverage(self) -> Objective:
        """The signal-to-noise ratio, in amplitude, of the worst-covered position in earshot."""
        heard = self.survey.heard
        energy = (self.survey.norms / np.float64(self.noise)) ** 2
        return Objective(energy, lambda total: np.sqrt(total[..., heard].min(axis=-1).clip(0)))

    def separation(self, pairs: NDArray | None = None) -> Objective:
        """How well positions are told apart, if only `pairs` [(true, rival), pair] are confused."""
        signatures, count = self.survey.signatures, len(self.survey.positions)
        true, rival = _all_pairs(count) if pairs is None else pairs
        terms = np.empty((*signatures.shape[:2], 3 * len(true)), np.float32)
        for row, channels in zip(terms, signatures, strict=True):
            for part in self._batches(len(channels), len(true)):
                row[part] = self._terms(channels[part], true, rival)
        shared = self._shared_variance[true]
        return Objective(terms, lambda total: self._soft_minimum(_margin(total, shared)))

    def margins(self, layout: Layout) -> tuple[NDArray, NDArray]:
        """[(true, rival), pair] and each true position's lead, in standard deviations.

        With many positions, a position's rivals are those whose signatures are nearest.
        """
        signatures = self.survey.heard_by(layout)
        signatures = signatures.reshape(-1, *signatures.shape[2:])
        count = signatures.shape[1]
        if count**2 <= PAIRS:
            pairs = _all_pairs(count)
        else:
            rows = self.matched(signatures / np.float32(self.noise))
            pairs = _nearest_pairs(rows, max(PAIRS // count, _LEAST_RIVALS))
        parts = self._batches(len(signatures), pairs.shape[1])
        total = np.sum([self._terms(signatures[p], *pairs).sum(axis=0) for p in parts], axis=0)
        return pairs, _margin(total, self._shared_variance[pairs[0]])

    def matched(self, signatures: NDArray) -> NDArray:
        """What a locator compares, of complex [..., position, sample]: a real row a position."""
        rows = np.ascontiguousarray(np.moveaxis(signatures, -2, 0), np.complex64)
        rows = rows.reshape(len(rows), -1)
        return abs(rows) if self.signature == "envelope" else rows.view(np.float32)

    def _batches(self, channels: int, pairs: int) -> list[slice]:
        """Of channels, small enough for the processor's cache."""
        step = max(1, 2**16 // (pairs * self.survey.signatures.shape[3]))
        return [slice(first, first + step) for first in range(0, channels, step)]

    @cached_property
    def _glue_variance(self) -> float:
        """Of the delay that one misplaced transducer adds, in radians of the carrier."""
        phase_speed, group_speed = self.survey.speeds
        speed = group_speed if self.signature == "envelope" else phase_speed
        return float(self.survey.omega * self.gluing_error / speed) ** 2

    @cached_property
    def _shared_delay(self) -> NDArray:
        """For each position, the variance of the delay that actuator and temperature add."""
        survey = self.survey
        some = survey.signatures[0, :: max(1, survey.signatures.shape[1] // 16)]
        power = (abs(some).astype(float) ** 2).sum(axis=0) + 1e-300
        travel = power @ (survey.omega * survey.travel_time) ** 2 / power.sum(axis=1)
        thermal = (survey.speed_per_kelvin * self.temperature_spread) ** 2 * travel
        return (self._glue_variance + thermal).astype(np.float32)

    @cached_property
    def _shared_variance(self) -> NDArray:
        """What multiplies the squared slope: all sensors share this delay."""
        if self.signature == "envelope":
            return self._shared_delay
        return -np.expm1(-2 * self._shared_delay) / 2  # of its sine

    def _terms(self, signatures: NDArray, true: NDArray, rival: NDArray) -> NDArray:
        """[channel, 3 × pair]: the lead's mean, its own variance, and its slope with delay.

        A record x favours p over q by the lead |x - q|² - |x - p|² = |Δ|² + 2⟨Δ, x - p⟩, where
        Δ = p - q. All is in units of the noise.
        """
        lead = self._envelope_lead if self.signature == "envelope" else self._waveform_lead
        return np.concatenate(lead(signatures / np.float32(self.noise), true, rival), axis=1)

    def _waveform_lead(self, signatures: NDArray, true: NDArray, rival: NDArray) -> list[NDArray]:
        """Here x = p exp(iφ) + noise."""
        own = signatures.take(true, axis=1)
        difference = own - signatures.take(rival, axis=1)
        distance = _dot(difference.view(np.float32), difference.view(np.float32))
        overlap = np.vecdot(difference, own)
        variance = self._shared_delay[true] + self._glue_variance
        mean = distance + 2 * np.expm1(-variance / 2) * overlap.real
        spread = (
            4 * distance
            + 2 * (np.expm1(-variance) * overlap.real) ** 2
            - 2 * float(np.expm1(-2 * self._glue_variance)) * overlap.imag**2
        )
        return [mean, spread, 2 * overlap.imag]

    def _envelope_lead(self, signatures: NDArray, true: NDArray, rival: NDArray) -> list[NDArray]:
        """Here x has Rice's distribution, whose variance a rational function fits to 2 %."""
        envelope = abs(signatures)
        power = envelope**2
        variance = 1 - 0.571 / (1 + power * (0.4 + 0.05 * power))
        bias = (2 - variance) / (np.sqrt(power + 2 - variance) + envelope)
        radians = self.survey.omega * self.survey.interval
        rate = (np.roll(envelope, -1, axis=2) - np.roll(envelope, 1, axis=2)) / (2 * radians)
        difference = envelope.take(true, axis=1) - envelope.take(rival, axis=1)
        slope = 2 * _dot(difference, rate.take(true, axis=1))
        mean = _dot(difference, difference + 2 * bias.take(true, axis=1))
        spread = 4 * _dot(difference**2, variance.take(true, axis=1))
        return [mean, spread + self._glue_variance * slope**2, slope]

    def _soft_minimum(self, margins: NDArray) -> NDArray:
        """The one margin that is crossed as often as those of all pairs are on average."""
        (a, b), count = _TAIL, len(self.survey.positions)
        exponent = np.maximum(margins, 0)
        exponent *= b * exponent + a
        least = exponent.min(axis=-1, keepdims=True)
        np.subtract(least, exponent, out=exponent)
        tails = np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)  # no slow denormals
        level = least[..., 0] - np.log(tails.sum(axis=-1, dtype=float) / (count * (count - 1)))
        return (np.sqrt(a**2 + 4 * b * level) - a) / (2 * b)


def _dot(left: NDArray, right: NDArray) -> NDArray:
    return np.einsum("cpt,cpt->cp", left, right)


def _margin(total: NDArray, shared: NDArray) -> NDArray:
    pairs = len(shared)
    variance = total[..., 2 * pairs :] ** 2
    variance *= shared
    variance += total[..., pairs : 2 * pairs]
    np.maximum(variance, 1e-20, out=variance)
    return total[..., :pairs] / np.sqrt(variance, out=variance)


def _all_pairs(count: int) -> NDArray:
    return np.array(np.nonzero(~np.eye(count, dtype=bool)))


def _nearest_pairs(rows: NDArray, each: int) -> NDArray:
    half_energy, nearest = (rows**2).sum(axis=1) / 2, []
    for first in range(0, len(rows), 256):
        distance = half_energy - rows[first : first + 256] @ rows.T
        np.fill_diagonal(distance[:, first:], np.inf)
        nearest.append(np.argpartition(distance, each, axis=1)[:, :each].ravel())
    return np.array([np.repeat(np.arange(len(rows)), each), np.concatenate(nearest)])
