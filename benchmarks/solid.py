"""The solid and section kernels beside Devito's and Deepwave's elastic solvers.

    python benchmarks/solid.py [section] [solid]

All step the same number of cells at fourth order, in single precision, with a defect in the plate
and so with material arrays. Devito runs the elastic solver that it ships, and a lean form of it
without damping or harmonic means. Neither peer has a free surface or absorbers. Devito gets the
better order of axes, with and without its autotuner, and the best of each program's runs counts.
"""

import sys
import time
import warnings
from collections.abc import Callable
from operator import itemgetter

import deepwave
import devito
import numba
import numpy as np
import torch
from examples.seismic import AcquisitionGeometry, SeismicModel
from examples.seismic.elastic import ElasticWaveSolver
from tables import header

from lamb.plate.body import plate_body
from lamb.solid.assembly import assemble
from lamb.solid.slabs import interfaces, sliced
from lamb.stencil.grid import Grid
from lamb.stencil.stepper import Stepper
from platecore import Plate, Thinning

CELL, TIME_STEP, UPDATES, RUNS = 1e-3, 2e-8, 3e7, 2
SHAPES = {"section": [(1024, 8), (8192, 24)], "solid": [(128, 128, 8), (384, 384, 12)]}
Timer = Callable[[int, int], float]  # the seconds for so many steps on so many threads


def ours(shape: tuple[int, ...]) -> Timer:
    """A free plate whose middle has lost half its thickness. It has `shape` cells in all."""
    width, levels, is_section = shape[0], shape[-1], len(shape) == 2
    size, thickness = CELL * (np.array([width, shape[-2]]) - 12.5), CELL * levels
    plate = Plate(size=tuple(size), thickness=thickness, material="aluminium")
    pit = Thinning(at=size / 2, diameter=0.02, remaining=thickness / 2)
    body = plate_body(plate, [pit], 0.88)
    # Slabs of four levels are a little above fourth order, and have five levels of u_z.
    count = levels // 4
    faces = np.linspace(*interfaces(plate, body, [pit])[::2], count + 1 + count % 2)
    slabs = sliced(plate, body, [pit], faces, levels / np.sqrt(len(faces) - 1))
    assert sum(slab.degree for slab in slabs) == levels
    origin = -5.75 * CELL, size[1] / 2 if is_section else -5.75 * CELL
    grid = Grid(origin, (CELL, CELL), (1 if is_section else shape[1], width))
    stepper = Stepper(assemble(body, slabs, grid, is_section, 1e6), TIME_STEP)

    def run(steps: int, threads: int) -> float:
        numba.set_num_threads(threads)
        stepper.restart(TIME_STEP)
        stepper.state[:] = np.random.default_rng(0).standard_normal(grid.size)
        start = time.perf_counter()
        stepper.advance(np.zeros(steps))
        seconds = time.perf_counter() - start
        assert np.isfinite(stepper.state).all()
        return seconds

    return run


def material(shape: tuple[int, ...]) -> list[np.ndarray]:
    """λ, μ and 1/ρ, a little different in the middle."""
    change = np.ones(shape, np.float32)
    change[tuple(slice(n // 2 - n // 8, n // 2 + n // 8) for n in shape)] = 0.8
    return [value * change for value in (51e9, 26e9, 1 / 2700)]


def devito_shipped(shape: tuple[int, ...], order: slice) -> Callable[..., float]:
    """`order` says which way round the axes lie in memory. Its units are m, ms and g/cm³."""
    lam, mu, b = material(shape[order])
    vp, vs = np.sqrt((lam + 2 * mu) * b) / 1e3, np.sqrt(mu * b) / 1e3
    ones, middle = (1.0,) * len(shape), np.array([shape[order]]) / 2
    model = SeismicModel(ones, ones, shape[order], 4, vp, vs=vs, b=1e3 * b, nbl=0, bcs="mask")
    length = (UPDATES / np.prod(shape) + 3) * model.critical_dt
    geometry = AcquisitionGeometry(model, middle, middle, 0, length, f0=0.3, src_type="Ricker")
    solver = ElasticWaveSolver(model, geometry, space_order=4)

    def run(steps: int, threads: int, tune: bool) -> float:
        tuning = tune and ("aggressive", "preemptive")
        *_, summary = solver.forward(time_m=0, time_M=steps - 1, nthreads=threads, autotune=tuning)
        return max(section.time for section in summary.values())  # without its transducers

    return run


def devito_lean(shape: tuple[int, ...], order: slice) -> Callable[..., float]:
    grid = devito.Grid(shape[order], extent=tuple(CELL * n for n in shape[order]), dtype=np.float32)
    lam, mu, b = (devito.Function(name=n, grid=grid, space_order=4) for n in ("lam", "mu", "b"))
    for function, values in zip((lam, mu, b), material(shape[order]), strict=True):
        function.data[:] = values
    v = devito.VectorTimeFunction(name="v", grid=grid, space_order=4, time_order=1)
    tau = devito.TensorTimeFunction(name="t", grid=grid, space_order=4, time_order=1)
    dt, slope = grid.stepping_dim.spacing, devito.grad(v.forward)
    stress = lam * devito.diag(devito.div(v.forward)) + mu * (slope + slope.transpose(inner=False))
    equations = [
        devito.Eq(v.forward, v + dt * b * devito.div(tau)),
        devito.Eq(tau.forward, tau + dt * stress),
    ]
    operator = devito.Operator(equations, subs=grid.spacing_map, language="openmp")

    def run(steps: int, threads: int, tune: bool) -> float:
        v[0].data[:] = np.random.default_rng(0).standard_normal(shape[order])
        tuning = tune and ("aggressive", "preemptive")
        summary = operator.apply(time_M=steps - 1, dt=TIME_STEP, nthreads=threads, autotune=tuning)
        return sum(section.time for section in summary.values())

    return run


def deepwave_elastic(shape: tuple[int, ...], steps: int, threads: int) -> float:
    """Its threads take a shot each, so this is the time for each of as many shots."""
    torch.set_num_threads(threads)
    lam, mu, buoyancy = map(torch.from_numpy, material(shape[::-1]))
    start = time.perf_counter()
    deepwave.elastic(
        lam,
        mu,
        buoyancy,
        CELL,
        TIME_STEP,
        nt=steps,
        pml_width=0,
        pml_freq=1e5,
        vx_0=torch.randn(threads, *shape[::-1]),
    )
    return (time.perf_counter() - start) / threads


def main(models: list[str]) -> None:
    warnings.simplefilter("ignore")  # the peers have much to say about the missing absorbers
    devito.configuration["log-level"] = "ERROR"
    devito.configuration["language"] = "openmp"
    header("Model", "Cells", "Threads", "platewave", "Devito", "Devito, lean", "Deepwave", "Ratios")
    for model, shape in [(name, shape) for name in models for shape in SHAPES[name]]:
        steps, mine = int(UPDATES / np.prod(shape)), ours(shape)
        forms = [
            [form(shape, slice(None, None, step)) for step in (1, -1)]
            for form in (devito_shipped, devito_lean)
        ]
        for threads in range(1, 1 + min(numba.config.NUMBA_NUM_THREADS, 2)):
            times = [min(mine(steps, threads) for _ in range(2 * RUNS))]
            for orders in forms:
                first, best = min(
                    ((run(steps, threads, False), run) for run in orders), key=itemgetter(0)
                )
                times.append(min(first, *(best(steps, threads, tune) for tune in (False, True))))
            times.append(min(deepwave_elastic(shape, steps, threads) for _ in range(RUNS)))
            rates = [f"{np.prod(shape) * steps / seconds / 1e6:.0f}" for seconds in times]
            ratios = ", ".join(f"{seconds / times[0]:.1f}" for seconds in times[1:])
            cells = " × ".join(map(str, shape))
            print(f"| {model}", cells, threads, *rates, f"{ratios} |", sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
