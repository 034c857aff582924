"""A baseline from the simulation, for records that have none.

A simulation's waveform is never as exact as a scattered wave is weak. But whatever the drive and
the actuator do to it is the same at all sensors, so that is taken from the record itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from lamb.calibration.field import Field
from lamb.imaging.band import STRIDE, Band
from lamb.imaging.compensation import Difference
from lamb.probing.spectra import unit
from platecore import InputError, Setup
from platecore.calibration import Response

FEWEST_CHANNELS = 4
_RINGING = 4  # the longest, in lengths of the excitation


class _Match(NamedTuple):
    responses: NDArray  # [mode, frequency]
    parts: NDArray  # each mode's envelopes
    gains: NDArray  # of each unit trace on the whole's

    @property
    def misfit(self) -> float:
        return 1 - np.mean(abs(self.gains[self.gains != 0]) ** 2)


class SyntheticBaseline:
    def __init__(
        self, setup: Setup, band: Band, time: NDArray, gains: NDArray, response: Response | None
    ) -> None:
        if gains.size < FEWEST_CHANNELS:
            raise InputError(
                f"under {FEWEST_CHANNELS} channels cannot tell a defect's wave from the direct "
                "one; record the undamaged plate and give it with --baseline"
            )
        self._band, span = band, time[-1] + band.drive.duration
        self._omega = omega = band.frequencies(2 * span + _RINGING * band.drive.duration)
        self._modes = Field(setup, span, [False, False]).by_mode(omega) * gains[..., None]
        self._modes *= (response(omega / (2 * np.pi)) if response else 1) / abs(self._modes).max()
        self._synthesis = band.synthesis(omega, time)
        self._synthesis /= abs(self._synthesis).max()
        self._waves = np.exp(1j * np.outer(omega - band.carrier, time))

    def subtracted(self, signal: NDArray) -> Difference:
        """The record as the study's own drive would have made it, less the pristine waves."""
        band, signal = self._band, unit(signal)
        whole, size = self._modes.sum(axis=0) @ self._synthesis, 2 * signal.shape[-1]
        products = fft.ifft(fft.fft(signal, size) * fft.fft(unit(whole), size).conj())
        lag = (abs(products) ** 2).sum(axis=(0, 1)).argmax()
        delay = band.step * ((lag + size // 2) % size - size // 2)

        # A filter long enough for an actuator's ringing also takes in part of an echo.
        length = int(np.ceil(band.drive.duration / (STRIDE * band.step)))
        short, long = (
            self._matched(signal, delay, np.arange(-before, after + 1))
            for before, after in ((1, 1), (length, _RINGING * length))
        )
        responses, parts, gains = long if long.misfit < short.misfit / 2 else short

        baseline = parts.sum(axis=0)
        scale = np.linalg.norm(baseline, axis=-1, keepdims=True) * np.exp(-1j * np.angle(gains))
        left = signal * scale / np.maximum(abs(gains), 0.5) - baseline * (gains != 0)
        for part in parts:  # each mode's gain and delay differ a little from path to path
            left = without(left, part)
        undo = self._undoing(
            responses[np.linalg.norm(parts.reshape(len(parts), -1), axis=1).argmax()]
        )
        decorrelation = (1 - abs(gains[..., 0])) * (gains[..., 0] != 0)
        return Difference(left @ undo, baseline @ undo, decorrelation, delay=delay)

    def _matched(self, signal: NDArray, delay: float, taps: NDArray) -> _Match:
        """Fits in turn a filter for each mode, and a gain for each trace."""
        band, modes = self._band, self._modes
        shifts = np.exp(
            -1j * np.outer(delay + STRIDE * band.step * taps, self._omega - band.carrier)
        )
        copies = modes[:, None] @ (shifts[:, None, :, None] * self._synthesis)
        shares = np.tile(taps == 0, (len(modes), 1)) * 1.0
        for _ in range(8):
            baseline = np.tensordot(shares, copies, 2)
            size = np.maximum(np.linalg.norm(baseline, axis=-1, keepdims=True), 1e-150)
            gains = np.vecdot(baseline / size, signal)[..., None]
            rows = (copies * gains / size).reshape(shares.size, -1)
            normal = rows.conj() @ rows.T
            ridge = 1e-3 * normal.diagonal().real.reshape(shares.shape).max(axis=1).repeat(
                len(taps)
            )
            shares = np.linalg.solve(normal + np.diag(ridge + 1e-300), rows.conj() @ signal.ravel())
            shares = shares.reshape(len(modes), -1)
        parts = np.einsum("ml,mlast->mast", shares, copies)
        return _Match(shares @ shifts, parts, np.vecdot(unit(parts.sum(axis=0)), signal)[..., None])

    def _undoing(self, response: NDArray) -> NDArray:
        """The matrix that takes a response out of envelopes, where it has left any signal."""
        drive = abs(self._synthesis[:, 0]) ** 2
        power = abs(response) ** 2 * drive
        inverse = response.conj() * drive / (power + 1e-3 * power.max())
        step = self._band.step * (self._omega[1] - self._omega[0]) / (2 * np.pi)
        return self._waves.conj().T * (step * inverse) @ self._waves


def without(values: NDArray, baseline: NDArray) -> NDArray:
    """Envelopes [..., time], less what a change of a baseline's gain, phase or delay explains."""
    first, slope = unit(baseline), np.gradient(baseline, axis=-1)
    for drift in first, unit(slope - np.vecdot(first, slope)[..., None] * first):
        drift = drift.astype(values.dtype)
        values = values - np.vecdot(drift, values)[..., None] * drift
    return values
