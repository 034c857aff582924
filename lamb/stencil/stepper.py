"""Steps an operator on the plate's own kernel where that can, else on the general one."""

import math
import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.stencil.grid import LANES, MARGIN
from lamb.stencil.operator import Operator
from lamb.stencil.packing import Box
from lamb.stencil.plate_packing import PlatePacking
from lamb.stencil.program import Program

# On a busy machine, a thread that spins for long at a barrier starves the one it waits for.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")


class Stepper:
    """An operator's state, moved on by leapfrog steps in single precision."""

    def __init__(self, operator: Operator, time_step: float | None = None) -> None:
        """Without a `time_step`, `restart` must give one."""
        self.operator = operator
        self._packing = (PlatePacking if PlatePacking.fits(operator) else Program)(operator)
        self._states = self._packing.states
        if time_step:
            self.restart(time_step)

    def restart(
        self, time_step: float, load: sparse.sparray | None = None, damped: bool = True
    ) -> None:
        """Back to rest, with another time step."""
        self.time_step, self._damped = time_step, damped
        self._packed = self._packing.for_step(time_step, damped)
        self.set_load(
            sparse.csr_array((math.prod(self.operator.shape), 1)) if load is None else load
        )

    def set_load(self, load: sparse.sparray) -> None:
        """Back to rest. `load` is [flattened state, drive]: the force for a unit of each drive."""
        self._states[:], self._newest = 0, 0
        self._load = self._packing.load(load, self.time_step, self._damped)

    @property
    def state(self) -> NDArray:
        """A view of the newest state, [field, unknown]."""
        fields, count = self.operator.shape
        planes = self._states[self._newest, : fields * self._packing.plane]
        return planes.reshape(fields, -1)[:, :count]

    def reader(self, probes: sparse.sparray) -> Callable[[], NDArray]:
        """A function that gives `probes @ state`, for probes on a flattened state."""
        probes = sparse.csr_array(probes)
        used, columns = np.unique(probes.indices, return_inverse=True)
        compact = sparse.csr_array(
            (probes.data, columns, probes.indptr), (probes.shape[0], len(used))
        )
        places = self._packing.place(used)
        return lambda: compact @ self._states[self._newest, places]

    def advance(self, drive: NDArray, box: Box | None = None) -> None:
        """One step for each row of `drive`. Cells outside the box stay as they are."""
        height, width = self.operator.grid.shape
        top, bottom, left, right = box or (0, height, 0, width)
        margin, lanes = (MARGIN - 2) * (height > 1), self._packing.lanes
        top, bottom = int(max(top, margin)), int(min(bottom, height - margin))
        left, right = int(max(left - left % lanes, 0)), int(min(right + -right % lanes, width))
        if top < bottom and left < right:
            self._packing.advance(
                (*self._packed, self._load),
                np.asarray(drive, np.float32).reshape(len(drive), -1).repeat(LANES, axis=1),
                self._newest,
                (top, bottom, left, right),
            )
        self._newest = (self._newest + len(drive)) % 2

    def highest_frequency(self, guess: float) -> float:
        """The operator's highest ω, measured by how fast noise grows at too long a step.

        `guess` must not be above it. Cut cells make any bound by formula needlessly loose.
        """
        # Only a step just past the limit tells close frequencies apart, so home in on it.
        while (measured := self._fastest_growing(guess)) > 1.02 * guess:
            guess = measured
        return measured

    def _fastest_growing(self, guess: float) -> float:
        trial = 2.02 / guess
        self.restart(trial, damped=False)
        noise = 1e-10 * np.random.default_rng(0).standard_normal(self.operator.shape[1], np.float32)
        for shift, (values, field) in enumerate(zip(self.state, self.operator.fields, strict=True)):
            np.multiply(np.roll(noise, shift), self.operator.mass[field, field] > 0, out=values)
        growth = []
        for _ in range(12):
            self.advance(np.zeros(5))
            growth.append(1e10 * float(max(self.state.max(), -self.state.min())))
            self._states *= 1 / growth[-1]
        return 2 / trial * np.cosh(max(np.log(growth[-3:]).mean(), 0) / 10)
