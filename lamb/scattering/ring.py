"""How a defect of any shape scatters in any laminate, from solves on a small open plate.

Over the defect's footprint, a wave from afar is a sum of those from a ring of sources round it.
What the defect scatters between those sources then gives what it scatters between any others.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.planning.resolution import resolutions
from lamb.plate.solver import Solver
from lamb.probing.prober import Prober
from lamb.scattering.echoes import reach_of
from lamb.scattering.ports import FIELDS, circles, point_rows
from lamb.scattering.problem import Problem, cost_of
from lamb.simulation import grids_for, solver_on
from platecore import Displacement, Force, Piezo, Setup
from platecore.cache import cached_array
from platecore.progress import progress
from platecore.units import Point

CLEAR = 4.0  # radians of the longest A0, within which a source's near field still counts
_RINGING = 8  # cycles that a defect is given to fall silent
_WEAKEST = 0.02  # of the sources' patterns, the weakest that a grid can tell from its errors


class Ring:
    def __init__(self, problem: Problem, damaged: Setup, stretches: bool) -> None:
        """For the last defect of `damaged`. With `stretches`, waves in the plane come too."""
        waves, defect = problem.waves, damaged.defects[-1].moved((0, 0))
        # On a smaller circle the sources' fields would look too much alike.
        self._problem, self._reach = problem, max(reach_of(defect), 2 / problem.wavenumber)
        radius = self._reach + (CLEAR + 1) / waves.at_centre(waves.extreme("A0", True).wavenumber)
        disc = 1 / problem.wavenumber
        self._centre = (half := radius + disc), half

        def sources(name: str) -> tuple[Point, ...]:
            size = self._reach * 1.3 * waves.at_centre(waves.extreme(name).wavenumber)
            count = 2 * math.ceil(size + 3)
            points = radius * np.exp(2j * np.pi * (np.arange(count) + 0.3) / count)
            return tuple((half + point.real, half + point.imag) for point in points.tolist())

        piezos = [Piezo(at=sources("SH0"), diameter=disc)] * stretches
        speed = waves.at_centre(waves.extreme("A0").group_speed)
        duration = 3 * radius / speed + 2 * np.pi * _RINGING / waves.centre
        recording = problem.setup.recording
        self._small = damaged.changed(
            plate=problem.bare_plate((2 * half, 2 * half), "open"),
            recording=recording.changed(duration=min(duration, recording.length), samples=None),
            actuators=[Force(at=sources("A0"), diameter=disc), *piezos],
            sensors=[Displacement(at=sources("A0"), diameter=disc), *piezos],
            defects=[defect.moved(self._centre)],
            stiffeners=(),
        )
        self.key = repr((self._small, problem.drives, recording))
        self._counts = [len(group.points) for group in self._small.sensors]
        # Turned by half, any laminate is itself, and so are most defects.
        outline = defect.geometry
        is_even = outline.buffer(1e-7).covers(shapely.transform(outline, np.negative))
        self._share = 2 if is_even else 1

    @property
    def cost(self) -> float:
        """In the units of a grid's."""
        shorter = self._small.recording.length / self._problem.synthesis.duration
        solves = 2.5 * sum(self._counts) / self._share
        return solves * shorter * cost_of(grids_for(self._small, self._problem.waves))

    @property
    def offsets(self) -> NDArray:
        return circles(self._reach, self._counts[0] + 2)

    def incoming(self, readings: NDArray) -> NDArray:
        """From [..., reading, frequency] to the sources' strengths [..., frequency, source].

        Like a round defect's amplitudes they are conjugates, with time running as exp(-iωt).
        """
        return (self._fit @ readings.mT[..., None])[..., 0].conj()

    @cached_property
    def matrix(self) -> NDArray:
        """What the defect scatters from each source to each, [frequency, source, source]."""
        return cached_array("fields", f"scattered {self.key}", self._scattered).conj()

    @cached_property
    def _fit(self) -> NDArray:
        readings = cached_array("fields", f"incident {self.key}", self._incident)
        weight = np.where(np.isin(FIELDS, ("px", "py")), 1 / self._problem.wavenumber, 1)
        weight = weight.repeat(len(self.offsets))
        design = readings * weight[:, None]
        size = np.linalg.norm(design, axis=1, keepdims=True)
        return np.linalg.pinv(design / size, rcond=_WEAKEST) / size.mT * weight

    def _sources(self, solver: Prober) -> sparse.csr_array:
        """A piezo on each face sends no A0."""
        flexural, *piezos = self._small.sensors
        rows = [solver.footprints(flexural.each())]
        for top in piezos:
            bottom = top.changed(face="bottom")
            rows.append(solver.footprints(top.each()) + solver.footprints(bottom.each()))
        return sparse.vstack(rows, "csr")

    def _transfer(
        self, solvers: Sequence[Prober], heard: Callable, share: int, label: str
    ) -> NDArray:
        """From the first share of each ring's sources, [frequency, heard, source]."""
        firsts = np.concatenate([np.arange(count) < count // share for count in self._counts])
        omega, duration = self._problem.synthesis.omega, self._small.recording.length
        with progress(label, len(solvers)) as report:
            parts = [
                s.transfer(self._sources(s)[firsts], heard(s), omega, duration, report)
                for s in solvers
            ]
        return np.sum(parts, axis=0).T

    def _incident(self) -> NDArray:
        grids = resolutions(self._small.changed(defects=()), self._problem.waves, scatters=True)
        return self._transfer(
            [Solver(grid, ()) for grid in grids],
            lambda solver: point_rows(solver, [self._centre], self.offsets),
            1,
            "Solving a small plate",
        )

    def _scattered(self) -> NDArray:
        grids = grids_for(self._small, self._problem.waves)
        damaged = [solver_on(grid, self._small.features) for grid in grids]
        sound = [solver_on(grid, (), s.time_step) for grid, s in zip(grids, damaged, strict=True)]
        first, second = (
            self._transfer(solvers, self._sources, self._share, "Solving the defect")
            for solvers in (damaged, sound)
        )
        if self._share == 1:
            return first - second
        rings = np.split(np.arange(sum(self._counts)), np.cumsum(self._counts)[:-1])
        opposite = np.concatenate([np.roll(ring, len(ring) // 2) for ring in rings])
        firsts = np.flatnonzero(opposite > np.arange(len(opposite)))
        whole = np.empty((len(first), len(opposite), len(opposite)), complex)
        whole[..., firsts] = first - second
        whole[..., opposite[firsts]] = (first - second)[:, opposite]
        return whole
