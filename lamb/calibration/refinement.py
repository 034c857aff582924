"""Damped Gauss-Newton steps to the most probable state. Gains are solved for at every step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lamb.calibration.model import DAMPING, DELAY, LEAKS, RESPONSE, ROLES, SHARED, Model
from lamb.probing.spectra import unit


class Solution(NamedTuple):
    state: NDArray
    cost: float  # less the logarithm of its probability
    misfit: NDArray  # the share of each trace's energy that is left


@dataclass(frozen=True, eq=False)
class Problem:
    """Each trace has a noise level of its own, so that a bad channel counts for little."""

    model: Model
    free: frozenset[str]
    position_error: float
    by_envelope: bool = False

    @cached_property
    def mask(self) -> NDArray:
        return self.model.unknowns.mask(self.free)

    @cached_property
    def prior(self) -> NDArray:
        """Standard deviations about the described state."""
        described, traces = self.model.unknowns.described, self.model.traces
        prior = np.full(len(described), self.position_error)
        thickness = 0.03 if "stiffness" in self.free else 0.15
        prior[:DELAY] = 0.2, thickness, 0.05 + described[DAMPING]
        prior[DELAY], prior[RESPONSE] = 1e4 * traces.span, [3, 1, 0.5, 1, 1, 0.5]
        return prior

    @cached_property
    def _measured(self) -> tuple[NDArray, NDArray]:
        """With unit energy, and the factor that took."""
        seen = self.model.traces.seen(self.model.traces.values)
        return unit(seen), np.linalg.norm(seen, axis=-1, keepdims=True)

    @property
    def samples(self) -> int:
        """The independent values in a trace."""
        return self._measured[0].shape[-1]

    @property
    def floor(self) -> float:
        """The misfit that the simulation's own error can leave."""
        return self.model.unknowns.setup.solver.tolerance**2

    def gains(self, state: NDArray) -> tuple[NDArray, NDArray]:
        """Each trace's gain, and what that and any crosstalk leave of it."""
        traces, (measured, size) = self.model.traces, self._measured
        simulated = traces.seen(self.model.signals(state))
        if "crosstalk" in self.free:
            leaks = self._leaks(state[DELAY])
            measured, simulated = (x - x @ leaks @ leaks.T for x in (measured, simulated))
            # Only what the plate explains counts, or a near direct wave would pass for crosstalk.
            rest = np.maximum(np.linalg.norm(measured, axis=-1, keepdims=True), 1e-9)
            measured, size = measured / rest, size * rest
        if self.by_envelope:
            measured, simulated = _envelope(measured), _envelope(simulated)
        gain = np.vecdot(measured, simulated) / np.maximum(np.vecdot(simulated, simulated), 1e-300)
        return gain * size[..., 0], measured - gain[..., None] * simulated

    @cached_property
    def _leaks(self) -> Callable[[float], NDArray]:
        model = self.model
        return lru_cache(4)(lambda t: np.linalg.qr(model.traces.seen(model.crosstalk(t)).T)[0])

    def judged(self, state: NDArray) -> Solution:
        misfit = (self.gains(state)[1] ** 2).sum(axis=-1)
        surprise = (self._strayed(state)[self.mask] ** 2).sum()
        return Solution(state, (self._costs(misfit).sum() + surprise) / 2, misfit)

    def refined(self, state: NDArray, steps: int = 30) -> Solution:
        best, restraint = self.judged(state), 1e-3
        for _ in range(steps * self.mask.any()):
            weights = self.samples / (best.misfit + self.floor)
            curvature, slope = self.linearised(best.state, weights)
            moves = self.mask.copy()
            moves[DAMPING] &= best.state[DAMPING] > 0 or slope[DAMPING] < 0
            curvature, slope = curvature[np.ix_(moves, moves)], slope[moves]
            for _ in range(6):
                step = np.zeros(len(state))
                step[moves] = -np.linalg.solve(
                    curvature + restraint * np.diag(curvature.diagonal()), slope
                )
                trial = self.judged(self.model.bounded(best.state + step * self.prior))
                if trial.cost < best.cost:
                    break
                restraint = max(10 * restraint, 1e-4)
            gained, restraint = best.cost - trial.cost, restraint / 30
            best = trial if gained > 0 else best
            if gained < 0.02:
                break
        return best

    def hopped(self, state: NDArray) -> NDArray:
        """With each transducer at the best of many places, since one may be on the wrong cycle."""
        unknowns, field = self.model.unknowns, self.model.field
        side = np.linspace(-2, 2, 7) / field.wavenumber
        moves = [
            0,
            *(move for move in (side + 1j * side[:, None]).ravel() if abs(move) < 1.1 * side[-1]),
        ]
        for axis, role in enumerate(ROLES):
            if role in self.free and field.stencils[axis].reach > 2:
                places, costs = [], []
                for move in moves:
                    trial = state.copy()
                    unknowns.offsets(trial)[axis][:] += move
                    trial = self.model.bounded(trial)
                    places.append(unknowns.offsets(trial)[axis])
                    cost = self._costs(self.judged(trial).misfit).sum(axis=1 - axis)
                    costs.append(cost + abs(places[-1] / self.position_error) ** 2)
                state = state.copy()
                best = np.argmin(costs, axis=0)
                unknowns.offsets(state)[axis][:] = np.array(places)[best, np.arange(len(best))]
        return state

    def linearised(self, state: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
        """The cost's curvature and slope, with the unknowns in units of their priors."""
        residual, places = self.gains(state)[1], self.model.unknowns.places
        carrier = self.model.traces.omega.mean()
        sizes = np.full(len(state), 1e-3 / self.model.field.wavenumber)
        sizes[:DELAY] = 1e-3 / (carrier * self.model.traces.span)
        sizes[DELAY], sizes[RESPONSE] = 1e-3 / carrier, 1e-3
        # A trace depends on one actuator and one sensor, so all of a role can move at once.
        owners = [np.full((1, 1), n) for n in range(SHARED)]
        for axis, role in enumerate(ROLES):
            pairs = np.arange(len(state))[places[role]].reshape(-1, 2)
            owners += [np.expand_dims(column, 1 - axis) for column in pairs.T]
        owners = [owner for owner in owners if self.mask[owner].all()]
        slopes = np.empty((*weights.shape, len(owners), self.samples))
        columns = np.empty(slopes.shape[:-1], int)
        for n, owner in enumerate(owners):
            nudged = state.copy()
            nudged[owner] += sizes[owner]
            scale = (self.prior / sizes)[owner][..., None]
            slopes[:, :, n], columns[:, :, n] = (self.gains(nudged)[1] - residual) * scale, owner
        weighted = slopes * weights[..., None, None]
        curvature, slope = np.eye(len(state)), self._strayed(state)
        np.add.at(curvature, (columns[..., None], columns[..., None, :]), weighted @ slopes.mT)
        np.add.at(slope, columns, np.vecdot(weighted, residual[..., None, :]))
        return curvature, slope

    def deviations(self, solution: Solution) -> NDArray:
        """Of each unknown. Unlike noise, the simulation's error does not average out."""
        variance = solution.misfit / self.samples + self.floor * solution.misfit.size / 8
        return np.sqrt(self._variances(solution.state, variance)) * self.prior * self.mask

    def count(self, solution: Solution) -> float:
        """Of the unknowns that the data bear on. Those of crosstalk count half."""
        left = self._variances(solution.state, (solution.misfit + self.floor) / self.samples)
        return np.sum(1 - left) + LEAKS / 2 * solution.misfit.size * ("crosstalk" in self.free)

    def _variances(self, state: NDArray, of_traces: NDArray) -> NDArray:
        """As shares of the priors'."""
        curvature = self.linearised(state, 1 / of_traces)[0]
        scale = np.sqrt(curvature.diagonal())
        return np.linalg.inv(curvature / np.outer(scale, scale)).diagonal() / scale**2

    def _strayed(self, state: NDArray) -> NDArray:
        return (state - self.model.unknowns.described) / self.prior

    def _costs(self, misfit: NDArray) -> NDArray:
        return self.samples * np.log(misfit + self.floor)


def _envelope(seen: NDArray) -> NDArray:
    real, imaginary = np.split(seen, 2, axis=-1)
    return abs(np.fft.ifft(real + 1j * imaginary, seen.shape[-1], norm="ortho"))
