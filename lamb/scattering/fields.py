"""Defects joined to the pristine plate's fields, which hold its edges and stiffeners.

By reciprocity one solve for each transducer serves every position.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.plate.body import Body
from lamb.plate.solver import Solver
from lamb.probing.footprints import strength
from lamb.scattering.mirrors import Mirror, least
from lamb.scattering.ports import Ports, point_rows
from lamb.scattering.problem import Problem, cost_of
from lamb.scattering.ring import Ring
from platecore.cache import MAX_BYTES
from platecore.transducers import Transducer
from platecore.units import Point

BATCH = 512  # positions read in one solve, which bounds the memory
_AT_ONCE = 32  # and transformed together
_BYTES = 512  # of the amplitudes of one position, at one frequency


class Sent(NamedTuple):
    """By a defect, for each actuator."""

    waves: NDArray  # what a sensor gets for each unit of its amplitudes, [frequency, amplitude, :]
    besides: NDArray | float = 0  # and what it gets whatever they are, [frequency, sensor, :]


# Given a position's number, and its incoming amplitudes [frequency, amplitude, actuator].
Scatter = Callable[[int, NDArray], Sent]


class Fields:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _solvers(self) -> list[Solver]:
        return [Solver(grid, self._problem.setup.features) for grid in self._problem.field_grids]

    @property
    def batch(self) -> int:
        """Fewer positions where all their fields would not stay in the cache together."""
        size = _BYTES * len(self._problem.transducers) * len(self._problem.synthesis.omega)
        return int(np.clip(MAX_BYTES / 2 / size, _AT_ONCE, BATCH))

    def cost(self, centres: Sequence[Point], is_round: bool) -> float:
        """Of the fields at these positions, in the units of a grid's."""
        mirrors = self._mirrors(centres, is_round)
        solved = {_image(one, mirrors) for one in self._problem.transducers}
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
            return sum(  # type: ignore[return-value]
                self._read(solver, transducer, heard, local, len(centres))
                for solver, heard in zip(self._solvers, rows(), strict=True)
            )

        def incoming(transducer: Transducer, is_sensor: bool) -> NDArray:
            image, mirror = _image(transducer, mirrors), least(mirrors, transducer.centre)
            reading = local.radius if isinstance(local, Ports) else local.key
            waves = problem.stored(partial(solved, image), image, reading, centres)
            waves = waves[[numbers[mirror(centres[case])] for case in cases]]
            if isinstance(local, Ports):
                waves *= mirror.parities(local.harmonics)
            return waves * self._gain(transducer, is_sensor)

        sent = np.stack([incoming(actuator, False) for actuator in actuators], axis=-1)
        spectra = np.zeros((*sent.shape[:2], len(sensors), len(actuators)), sent.dtype)
        for row, case in enumerate(cases):
            sent[row], spectra[row] = scatter(case, sent[row])
        for column, sensor in enumerate(sensors):
            spectra[:, :, column] += (incoming(sensor, True)[:, :, None] @ sent)[:, :, 0]
        return spectra.transpose(0, 3, 2, 1).conj()

    def _read(
        self,
        solver: Solver,
        transducer: Transducer,
        heard: sparse.csr_array,
        local: Ports | Ring,
        count: int,
    ) -> NDArray:
        """The amplitudes [position, frequency, amplitude] of one transducer's waves."""
        omega, duration = self._problem.synthesis.omega, self._problem.synthesis.duration
        read, report = solver.stepper.reader(heard), self._problem.report(solver.resolution, 1)
        traces = np.empty((solver.samples(duration), heard.shape[0]), np.float32)
        scales = solver.probed(solver.footprints([transducer]), duration, heard)
        for sample, scale in zip(traces, scales, strict=True):
            sample[:] = scale * read()
            report(1 / len(traces))
        parts = np.array_split(traces.T.reshape(count, -1, len(traces)), -(-count // _AT_ONCE))
        return np.concatenate([local.incoming(solver.spectrum(part, omega)) for part in parts])

    @cached_property
    def _body(self) -> Body:
        return self._problem.field_grids[0].body(self._problem.setup.features)

    def _gain(self, transducer: Transducer, is_sensor: bool) -> float:
        return float(strength(transducer, self._body.section_at(transducer.centre), is_sensor))

    def _mirrors(self, centres: Sequence[Point], is_round: bool) -> list[Mirror]:
        """The plate's that also take these positions to one another."""
        mirrors = self._problem.mirrors if is_round else self._problem.mirrors[:1]
        own = {mirrors[0](centre) for centre in centres}
        return [mirror for mirror in mirrors if {mirror(c) for c in centres} == own]


def _image(transducer: Transducer, mirrors: Sequence[Mirror]) -> Transducer:
    return transducer.moved(least(mirrors, transducer.centre)(transducer.centre))
