"""Transfer functions on JAX, with the sources and the cases in batches."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.jax_backend.stepping import Room, Rows, coefficients_of, layout_of, responses, rounded_up
from lamb.probing.prober import Prober, Report, is_reversed
from platecore.cache import keep_compiled_code

# Unknowns stepped at once. A GPU needs many to be busy; on a CPU, more than fit in cache are slow.
_CPU_BATCH, _GPU_BATCH = 1 << 17, 1 << 25


class Problem(NamedTuple):
    """The arguments of `Prober.transfer`."""

    solver: Prober
    sources: sparse.csr_array
    receivers: sparse.csr_array
    omega: NDArray
    duration: float

    @property
    def is_reversed(self) -> bool:
        return is_reversed(self.sources, self.receivers)

    @property
    def ends(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The footprints that push, and those that read."""
        return (
            (self.receivers, self.sources) if self.is_reversed else (self.sources, self.receivers)
        )

    @property
    def share(self) -> float:
        """Of a batch, for each source."""
        batch = _CPU_BATCH if jax.default_backend() == "cpu" else _GPU_BATCH
        return math.prod(self.solver.stepper.operator.shape) / batch


def transfer_on_jax(
    solver: Prober,
    sources: sparse.csr_array,
    receivers: sparse.csr_array,
    omega: NDArray,
    duration: float,
    report: Report = lambda _: None,
) -> NDArray:
    """As `Prober.transfer`."""
    return transfers([Problem(solver, sources, receivers, omega, duration)], report)[0]


def transfers(problems: Sequence[Problem], report: Report) -> list[NDArray]:
    """Of each problem. Those on one grid are stepped together, each with its own time step."""
    keep_compiled_code()
    alike = defaultdict(list)
    for number, problem in enumerate(problems):
        solver, operator = problem.solver, problem.solver.stepper.operator
        alike[
            layout_of(operator, solver.time_step),
            round(solver.interval / solver.time_step),
            tuple(rows.shape[0] for rows in problem.ends),
            tuple(term.varying is None for terms in operator.strains.values() for term in terms),
            tuple(frozenset(pairs) for pairs in (operator.law, operator.loss, operator.mass)),
        ].append(number)
    spectra = {}
    for numbers in alike.values():
        batch = [problems[number] for number in numbers]
        for number, problem, traces in zip(numbers, batch, _traces(batch, report), strict=True):
            spectrum = problem.solver.spectrum(traces, problem.omega)
            spectra[number] = spectrum.swapaxes(0, 1) if problem.is_reversed else spectrum
    return [spectra[number] for number in range(len(problems))]


def _traces(problems: Sequence[Problem], report: Report) -> list[NDArray]:
    """Each problem's responses to the probe, [source, receiver, sample]."""
    solvers, count = [problem.solver for problem in problems], problems[0].ends[0].shape[0]
    room = Room.of(*(solver.stepper.operator for solver in solvers))
    pulses = [problem.solver.pulse(problem.duration) for problem in problems]
    longest = max(len(drive) for drive, _ in pulses)
    width = rounded_up(max(np.diff(rows.indptr).max() for p in problems for rows in p.ends))
    cases = [
        (
            coefficients_of(solver.stepper.operator, solver.time_step, room),
            *(Rows.of(room.columns(rows, solver.stepper.operator), width) for rows in problem.ends),
            np.pad(drive, [(0, longest - len(drive)), (0, 0)]),
        )
        for problem, solver, (drive, _) in zip(problems, solvers, pulses, strict=True)
    ]
    coefficients, sources, *rest = jax.tree.map(lambda *parts: np.stack(parts), *cases)
    coefficients, rest = jax.device_put((coefficients, rest))
    layout = layout_of(solvers[0].stepper.operator, solvers[0].time_step)

    # Batches of one size compile once, so the last may repeat a few sources.
    batches, parts = min(math.ceil(count * sum(p.share for p in problems)), count), []
    for chosen in np.array_split(np.arange(count), batches):
        some = Rows(*(part[:, np.resize(chosen, math.ceil(count / batches))] for part in sources))
        traces = jax.vmap(partial(responses, layout))(coefficients, some, *rest)
        parts.append(np.asarray(traces, float)[:, : len(chosen)])
        report(len(problems) / batches)
    return [
        traces[..., : len(fade)] * fade * (solver.time_step / solver.grid.mean_cell) ** 2
        for solver, (_, fade), traces in zip(solvers, pulses, np.hstack(parts), strict=True)
    ]
