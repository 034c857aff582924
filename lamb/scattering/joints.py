"""What one make of defect sends out for the waves that light it, wherever it sits."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lamb.scattering.echoes import is_seen_in_plane, reach_of
from lamb.scattering.fields import Sent
from lamb.scattering.ports import Ports
from lamb.scattering.problem import Problem
from lamb.scattering.returns import Returns, Site
from lamb.scattering.ring import Ring
from lamb.scattering.unbounded import Unbounded
from lamb.simulation import AnyResolution
from platecore.defects import Defect
from platecore.units import Point


class Joint:
    """A `site` is where the wave that returns to a defect is solved for. None leaves it out."""

    local: Ports | Ring
    returns: Returns

    def cost(self, centres: tuple[Point, ...], sites: Sequence[Site | None]) -> float:
        """In the units of a grid's, without the pristine fields."""
        return self.returns.cost(list(filter(None, sites))) if any(sites) else 0.0

    def sent(self, centres: tuple[Point, ...], case: int, site: Site | None, lit: NDArray) -> Sent:
        """By the defect at one of the centres, for its incoming amplitudes."""
        raise NotImplementedError

    @cached_property
    def _plane_waves(self) -> NDArray:
        """The incoming amplitudes of each, [frequency, amplitude, wave]."""
        readings = self.returns.planes.readings(self.local.offsets)
        return self.local.incoming(readings).transpose(1, 2, 0)


class RoundJoint(Joint):
    """For a round defect on an isotropic plate."""

    def __init__(self, problem: Problem, shape: Defect, unbounded: Unbounded) -> None:
        radius, rim, t_matrix = unbounded.scatterer(shape)
        self.local = Ports.of(unbounded.plate, radius, rim.shape[1], problem.wavenumber)
        self._matrix = self.local.scattering(t_matrix)
        stretches = any("u" in grid.fields for grid in problem.field_grids)
        in_plane = is_seen_in_plane(shape) and stretches
        in_plane = in_plane or problem.echoes.s0_reverberates(shape)
        self.returns = Returns(problem, radius, in_plane, problem.setup.solver.tolerance)

    def sent(self, centres: tuple[Point, ...], case: int, site: Site | None, lit: NDArray) -> Sent:
        waves = self._matrix @ lit
        if site:
            waves = _again(
                self._matrix, self.returns.at(site, centres[case], self._plane_waves), waves
            )
        return Sent(waves)


class RingJoint(Joint):
    local: Ring

    def __init__(
        self, problem: Problem, shape: Defect, grids: Sequence[AnyResolution], tolerance: float
    ) -> None:
        self.local = Ring(problem, shape, grids)
        in_plane = is_seen_in_plane(shape) and self.local.stretches
        self.returns = Returns(problem, reach_of(shape), in_plane, tolerance)

    def cost(self, centres: tuple[Point, ...], sites: Sequence[Site | None]) -> float:
        return super().cost(centres, sites) + self.local.cost(centres)

    def sent(self, centres: tuple[Point, ...], case: int, site: Site | None, lit: NDArray) -> Sent:
        matrix, back = self.local.matrix, -self._within_patch
        if site:
            back += self.returns.at(site, centres[case], self._plane_waves)
        if not (near := self.local.near_fields(centres[case], centres)):
            return Sent(_again(matrix, back, matrix @ lit))
        by_actuators, by_sensors, left = near
        waves = _again(matrix, back, matrix @ lit + by_actuators)
        return Sent(waves, by_sensors.mT @ (lit + back @ waves) + left)

    @cached_property
    def _within_patch(self) -> NDArray:
        return self.returns.within(self.local.patch, self.local.duration, self._plane_waves)


def _again(matrix: NDArray, back: NDArray, waves: NDArray) -> NDArray:
    """The waves sent out at first, with all that is scattered again as they return."""
    return np.linalg.solve(np.eye(matrix.shape[-1]) - matrix @ back, waves)
