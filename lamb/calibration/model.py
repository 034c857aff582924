"""The unknowns of a calibration, and the traces that they predict."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from lamb.calibration.field import Field
from lamb.calibration.traces import Traces
from platecore import Material, Setup
from platecore.calibration import Calibration, Response, stiffened

# A state is a vector of these, then x and y of each actuator's and each sensor's offset. Stiffness
# and thickness are logarithms of factors on the described ones.
STIFFNESS, THICKNESS, DAMPING, DELAY, RESPONSE, SHARED = 0, 1, 2, 3, slice(4, 10), 10
ROLES = "actuators", "sensors"
LEAKS = 6  # the signals that span crosstalk on each trace
_KNOTS = 7


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The layout of a state, for a described test and what is already known of its rig."""

    setup: Setup
    known: Calibration

    @cached_property
    def places(self) -> dict[str, slice]:
        middle = SHARED + 2 * len(self.setup.each_actuator)
        singles = "stiffness", "thickness", "damping", "delay"
        return {name: slice(n, n + 1) for n, name in enumerate(singles)} | {
            "response": RESPONSE,
            "actuators": slice(SHARED, middle),
            "sensors": slice(middle, middle + 2 * len(self.setup.each_sensor)),
        }

    @property
    def described(self) -> NDArray:
        state = np.zeros(self.places["sensors"].stop)
        state[[DAMPING, DELAY]] = self.setup.plate.material.loss_factor, self.known.delay
        return state

    @property
    def most_damping(self) -> float:
        return 0.5 if isinstance(self.setup.plate.material, Material) else 0.15

    def mask(self, names: frozenset[str]) -> NDArray:
        mask = np.zeros(self.places["sensors"].stop, bool)
        for name in names & set(self.places):
            mask[self.places[name]] = True
        return mask

    def offsets(self, state: NDArray) -> list[NDArray]:
        """Views as x + iy, for each role."""
        return [state[self.places[role]].view(complex) for role in ROLES]

    def setup_at(self, state: NDArray) -> Setup:
        stiffness, thickness = np.exp(state[[STIFFNESS, THICKNESS]]).tolist()
        plate = stiffened(self.setup.plate, stiffness, (state - self.described)[DAMPING].item())
        changes: dict = {"plate": plate.changed(thickness=thickness * plate.thickness)}
        for role in ROLES:
            if (moves := state[self.places[role]].reshape(-1, 2)).any():
                groups = getattr(self.setup, role)
                parts = np.split(moves, np.cumsum([len(group.points) for group in groups]))
                changes[role] = [
                    group.changed(at=np.round(group.points + part, 8), grid=None)
                    for group, part in zip(groups, parts, strict=False)
                ]
        return self.setup.changed(**changes)


@dataclass(frozen=True, eq=False)
class Model:
    """Predicts the traces for states near `centre`, the one that was simulated."""

    unknowns: Unknowns
    traces: Traces
    field: Field
    centre: NDArray

    def on(self, traces: Traces) -> Self:
        return replace(self, traces=traces)

    def transfer(self, state: NDArray) -> NDArray:
        """Of the plate and the shared response, without the delay and the gains."""
        change = state - self.centre
        stiffness, thickness = np.exp(change[[STIFFNESS, THICKNESS]])
        offsets = self.unknowns.offsets(change)
        plate = self.field.transfer(
            self.traces.omega, stiffness, thickness, state[DAMPING], offsets
        )
        return plate * self._known * np.exp(self._shapes @ state[RESPONSE])

    def signals(self, state: NDArray) -> NDArray:
        return self.traces.delayed(self.transfer(state), state[DELAY])

    def crosstalk(self, delay: float) -> NDArray:
        """Signals that span the drive, leaking in with any phase and a small lag."""
        slope = self.traces.omega / self.traces.omega.mean() - 1
        return self.traces.delayed(
            np.kron([[1], [1j]], slope ** np.arange(LEAKS // 2)[:, None]), delay
        )

    def response(self, state: NDArray) -> Response | None:
        if not state[RESPONSE].any():
            return self.unknowns.known.response
        frequency = np.linspace(*self.traces.band, _KNOTS)
        logarithm = self._shapes_at(frequency) @ state[RESPONSE]
        if known := self.unknowns.known.response:
            values = known(frequency)
            logarithm += np.log(abs(values)) + 1j * np.unwrap(np.angle(values))
        curves = frequency, np.exp(logarithm.real), logarithm.imag
        rounded = (tuple(float(f"{value:.6g}") for value in curve) for curve in curves)
        return Response(**dict(zip(("frequency", "gain", "phase"), rounded, strict=True)))

    def bounded(self, state: NDArray) -> NDArray:
        """The nearest state that the simulation can answer for."""
        state = state.copy()
        most_regained = 6 / (self.traces.omega.mean() * self.traces.span)  # three nepers
        least = max(self.centre[DAMPING] - most_regained, 0)
        state[DAMPING] = np.clip(state[DAMPING], least, self.unknowns.most_damping)
        state[:2] = np.clip(state[:2], self.centre[:2] - 0.7, self.centre[:2] + 0.7)
        pairs = self.unknowns.offsets(state), self.unknowns.offsets(self.centre)
        for offset, centre, reach in zip(*pairs, self.field.reach, strict=True):
            move = offset - centre
            offset[:] = centre + move * np.minimum(reach / np.maximum(abs(move), 1e-30), 1)
        return state

    @cached_property
    def _known(self) -> NDArray | float:
        response = self.unknowns.known.response
        return response(self.traces.omega / (2 * np.pi)) if response else 1.0

    @cached_property
    def _shapes(self) -> NDArray:
        return self._shapes_at(self.traces.omega / (2 * np.pi))

    def _shapes_at(self, frequency: NDArray) -> NDArray:
        """Cubics in log gain and phase, less the level and the slope that gain and delay are."""
        x = np.interp(frequency, self.traces.band, (-1, 1))
        shapes = legvander(x, 3) - legvander(0, 3) * [0, 1, 1, 1]
        return np.hstack([1j * shapes[:, [0, 2, 3]], shapes[:, 1:]])
