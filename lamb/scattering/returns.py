"""The wave that a round defect sends out and gets back, from an edge or a stiffener.

Each outgoing wave that matters is fed into the pristine plate at the defect's place. Being a
correction, what returns needs only a coarse grid.
"""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.planning.absorber import Absorber
from lamb.planning.resolution import Resolution, resolutions
from lamb.plate.grid import BENDING, LANES, MARGIN, STRETCHING
from lamb.plate.solver import Solver
from lamb.probing.spectra import Probe
from lamb.scattering.mirrors import least
from lamb.scattering.ports import FIELDS, Ports, point_rows
from lamb.scattering.problem import Problem
from platecore import Solver as SolverSettings
from platecore.units import Point

_IN_PLANE = 3  # harmonics: a small disc's swelling, its force and its shear
_PLANE_WAVES = np.array([2, 3])  # S0 and SH0, of the four


class Returns:
    def __init__(self, problem: Problem, slack: float) -> None:
        """Its grid has `slack` times the tolerance."""
        self._problem, self._slack = problem, slack

    @cached_property
    def grid(self) -> Resolution:
        setup = self._problem.setup
        loose = SolverSettings(tolerance=min(self._slack * setup.solver.tolerance, 0.3))
        changed = setup.model_copy(update={"solver": loose})
        coarse, fine = (
            resolutions(changed, self._problem.waves, scatters=True)[0],
            self._problem.field_grids[0],
        )
        # A thinner absorber would send back more than the plate does.
        grid, more = coarse.grid, fine.absorber.depth - coarse.absorber.depth
        cells = LANES * math.ceil(max(more, 0) / min(grid.cell) / LANES)
        origin, shape = np.subtract(grid.origin, np.multiply(cells, grid.cell)), grid.shape
        grid = replace(grid, origin=tuple(origin), shape=tuple(np.add(shape, 2 * cells).tolist()))
        return replace(coarse, grid=grid, absorber=fine.absorber) if cells else coarse

    @property
    def stretches(self) -> bool:
        """Whether the plate's own features send S0 and SH0 to a defect, which then return too."""
        return "u" in self.grid.fields

    def cost(self, radius: float) -> float:
        """For one place, in the units of a grid's."""
        solves = 2 * self._harmonics(radius) - 1 + self.stretches * (2 * _IN_PLANE - 1)
        return solves * self.grid.cost

    def place(self, centre: Point) -> Point:
        """The one whose solves serve for this."""
        return least(self._problem.mirrors, centre)(centre)

    def at(self, ports: Ports, centre: Point) -> NDArray:
        """The incoming amplitudes for each outgoing one, [frequency, in, out]."""
        problem, place = self._problem, self.place(centre)
        duration = problem.synthesis.duration
        images = {mirror(centre) for mirror in problem.mirrors}
        legs = min(
            sum(np.linalg.norm(end - image, axis=1).min() for end in problem.positions)
            for image in images
        )
        spent = (legs - 2 * ports.radius) / problem.waves.modes["A0"].group_speed.max()
        left = max(duration - spent, 0.1 * duration)

        weight = ports.received
        whole = np.zeros((*weight.shape, weight.shape[1]), complex)
        for fields in (STRETCHING, BENDING)[not self.stretches :]:
            key = fields, ports.radius, self.grid.grid
            back = problem.stored(partial(self._fed, ports, fields, place, left), key, place)
            back = back - problem.stored(partial(self._alone, ports, fields), key, "alone")
            fed = self._amplitudes(ports, fields)
            # By reciprocity each column is a row too.
            whole[:, fed] = back.mT * weight[:, None] / weight[:, fed, None]
            whole[:, :, fed] = back
        signs = least(problem.mirrors, centre).parities(ports.harmonics)
        return signs[:, None] * whole * signs

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.grid, self._problem.setup.features)

    def _harmonics(self, radius: float) -> int:
        """How many of A0's carry a defect's scattered power."""
        return math.ceil(1.1 * self._problem.wavenumber * radius + 1)

    def _patterns(self, ports: Ports, fields: tuple[str, ...]) -> NDArray:
        """Those fed, of [harmonic, cos or sin]. There is no sin 0θ."""
        count = self._harmonics(ports.radius) if fields == BENDING else _IN_PLANE
        return np.delete(np.arange(2 * min(count, ports.harmonics)), 1)

    def _amplitudes(self, ports: Ports, fields: tuple[str, ...]) -> NDArray:
        waves = 0 if fields == BENDING else _PLANE_WAVES
        return (4 * self._patterns(ports, fields)[:, None] + waves).ravel()

    def _fed(
        self,
        ports: Ports,
        fields: tuple[str, ...],
        centre: Point,
        duration: float,
        solver: Solver | None = None,
    ) -> NDArray:
        """The incoming amplitudes for each of the outgoing `_amplitudes`."""
        solver, patterns = solver or self._solver, ports.patterns
        rows = point_rows(solver, [centre], ports.offsets)
        harmonics, kinds = np.divmod(self._patterns(ports, fields), 2)
        feed = ports.feed[:, harmonics]
        if fields == BENDING:
            scales = ports.feed_radii[harmonics] / ports.radius
            loads = [
                sparse.csr_array(patterns[n, kind, [FIELDS.index("w")]])
                @ point_rows(solver, [centre], scale * ports.offsets)
                for n, kind, scale in zip(harmonics, kinds, scales, strict=True)
            ]
            shares = 1 / feed[..., 0, :1]
        else:
            # Of a harmonic's two loads, the other is of a higher order and hardly radiates.
            leading = patterns[harmonics, kinds, 0] - patterns[harmonics, kinds, 2]
            loads = [sparse.csr_array(leading) @ rows]
            parts = np.where(harmonics[:, None], [0.5, -0.5], [1, 0])[:, None]
            shares = (parts @ np.linalg.inv(feed[:, :, _PLANE_WAVES, 1:]))[:, :, 0]
        omega = self._problem.synthesis.omega
        waves = ports.incoming(solver.transfer(sparse.vstack(loads, "csr"), rows, omega, duration))
        back = waves.transpose(1, 2, 0)[..., None] * shares[:, None]
        return back.reshape(*back.shape[:2], -1)

    def _alone(self, ports: Ports, fields: tuple[str, ...]) -> NDArray:
        """The same where nothing returns: on the same cells, far from any edge."""
        waves, resolution = self._problem.waves, self.grid
        if fields == BENDING:
            duration = (40 + 4 * ports.radius * self._problem.wavenumber) / waves.centre
            reach = 0.8 * duration * waves.modes["A0"].group_speed.max()
        else:
            duration, probe = 10 / waves.centre, Probe(waves.top)
            reach = 0.52 * (duration + probe.delay + probe.fade) * waves.section.plate_speed
        cell = np.array(resolution.grid.cell)
        count = LANES * int(2 * (reach + 2 * ports.radius) / cell.min() / LANES + 3)
        grid = replace(resolution.grid, origin=tuple(-MARGIN * cell), shape=(count, count))
        size = cell * (count - 2 * MARGIN - 1)
        plate = self._problem.bare_plate(tuple(size), "free")
        bare = replace(resolution, fields=fields, plate=plate, grid=grid, absorber=Absorber())
        return self._fed(ports, fields, tuple(size / 2), duration, Solver(bare, ()))
