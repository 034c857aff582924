"""Defects joined to the pristine plate's fields, which hold its edges and stiffeners.

By reciprocity one solve for each transducer serves every position.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.plate.solver import Solver
from lamb.scattering.mirrors import Mirror, least
from lamb.scattering.ports import Ports, point_rows
from lamb.scattering.problem import Problem, cost_of
from lamb.scattering.ring import Ring
from platecore.progress import progress
from platecore.transducers import Transducer
from platecore.units import Point

BATCH = 128  # positions read in one solve, which bounds the memory

# Given a position's number and its incoming amplitudes [frequency, amplitude, actuator], what a
# sensor gets for each unit of its own.
Scatter = Callable[[int, NDArray], NDArray]


class Fields:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _solvers(self) -> list[Solver]:
        return [Solver(grid, self._problem.setup.features) for grid in self._problem.field_grids]

    def cost(self, centres: Sequence[Point], is_round: bool) -> float:
        """Of the fields at these positions, in the units of a grid's."""
        setup, mirrors = self._problem.setup, self._mirrors(centres, is_round)
        solved = {_image(one, mirrors) for one in (*setup.each_actuator, *setup.each_sensor)}
        return len(solved) * cost_of(self._problem.field_grids)

    def joined(
        self, local: Ports | Ring, centres: Sequence[Point], cases: Sequence[int], scatter: Scatter
    ) -> NDArray:
        """The spectra [case, actuator, sensor, frequency] for some of the positions read."""
        problem, is_round = self._problem, isinstance(local, Ports)
        actuators, sensors = problem.setup.each_actuator, problem.setup.each_sensor
        mirrors = self._mirrors(centres, is_round)
        numbers = {mirrors[0](centre): number for number, centre in enumerate(centres)}

        @cache
        def rows() -> list[sparse.csr_array]:
            return [point_rows(solver, centres, local.offsets) for solver in self._solvers]

        def solved(transducer: Transducer) -> NDArray:
            omega, duration = problem.synthesis.omega, problem.synthesis.duration
            parts = [
                solver.transfer(solver.footprints([transducer]), heard, omega, duration)
                for solver, heard in zip(self._solvers, rows(), strict=True)
            ]
            return local.incoming(np.sum(parts, axis=0).reshape(len(centres), -1, len(omega)))

        def gained(transducer: Transducer, is_sensor: bool) -> NDArray:
            return self._solvers[0].gain(transducer, is_sensor) * solved(transducer)

        with progress("Solving the pristine plate", len(actuators) + len(sensors) + 1) as report:

            def incoming(transducer: Transducer, is_sensor: bool) -> NDArray:
                image, mirror = _image(transducer, mirrors), least(mirrors, transducer.centre)
                reading = local.radius if isinstance(local, Ports) else local.key
                waves = problem.stored(
                    partial(gained, image, is_sensor), image, is_sensor, reading, centres
                )
                report(1)
                waves = waves[[numbers[mirror(centres[case])] for case in cases]]
                if isinstance(local, Ports):
                    waves *= mirror.parities(local.harmonics)
                return waves

            sent = np.stack([incoming(actuator, False) for actuator in actuators], axis=-1)
            for row, case in enumerate(cases):
                sent[row] = scatter(case, sent[row])
                report(1 / len(cases))
            spectra = [(incoming(sensor, True)[:, :, None] @ sent)[:, :, 0] for sensor in sensors]
        return np.transpose(spectra, (1, 3, 0, 2)).conj()

    def _mirrors(self, centres: Sequence[Point], is_round: bool) -> list[Mirror]:
        """The plate's that also take these positions to one another."""
        mirrors = self._problem.mirrors if is_round else self._problem.mirrors[:1]
        own = {mirrors[0](centre) for centre in centres}
        return [mirror for mirror in mirrors if {mirror(c) for c in centres} == own]


def _image(transducer: Transducer, mirrors: Sequence[Mirror]) -> Transducer:
    return transducer.moved(least(mirrors, transducer.centre)(transducer.centre))
