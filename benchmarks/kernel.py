"""The plate kernel beside Devito: the same equations, grid, steps and threads, with a defect.

    python benchmarks/kernel.py [SIZE ...]

Devito gets the interior scheme only, so the work at the free edges is ours alone. It runs in
several formulations, tuned by its own autotuner, and the best of all its runs counts.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import devito
import numba
import numpy as np
from tables import header

from lamb.planning.resolution import INSETS, highest_frequency
from lamb.plate.assembly import assemble
from lamb.plate.body import plate_body
from lamb.stencil.grid import BENDING, FIELDS, STRAINS, Grid, is_staggered
from lamb.stencil.operator import Operator
from lamb.stencil.stepper import Stepper
from platecore import Plate, Thinning

CELL, UPDATES, RUNS = 2e-3, 8e7, 4
# With a defect the stiffness and mass vary, so they are arrays. The lean form keeps only four,
# by taking the rest as multiples of them; that is cruder at the defect's rim, but reads less.
LEAN = {
    ("kxx", "kyy"): ("kxx", "kxx"),
    ("kyy", "kyy"): ("kxx", "kxx"),
    ("kxy", "kxy"): ("kxx", "kxx"),
    ("gy", "gy"): ("gx", "gx"),
    ("py", "py"): ("px", "px"),
}


def plate(size: int) -> tuple[Stepper, np.ndarray]:
    """A free plate on size² cells with a thinned disc, and a bump beside it to start from."""
    inset = INSETS["free"]
    side = CELL * (size - 13.001 + 2 * inset)
    description = Plate(size=(side, side), thickness=2e-3, material="aluminium")
    defect = Thinning(
        at=(side / 2 + 0.03, side / 2), diameter=0.0265, remaining=1.2e-3, face="both"
    )
    body = plate_body(description, [defect], 0.88)
    grid = Grid.covering(body.solid.bounds, CELL, insets=(inset,) * 4)
    stepper = Stepper(assemble(body, grid, dtype=np.float32))
    stepper.restart(
        1.96 / stepper.highest_frequency(highest_frequency(body.section, grid, BENDING))
    )
    row, column = np.indices(grid.shape) - size / 2
    return stepper, np.exp(-(row**2 + column**2) / 30).astype(np.float32)


def devito_solver(
    operator: Operator, time_step: float, stored: bool, lean: bool
) -> tuple[Callable[..., None], Any]:
    """`stored` keeps the stresses in arrays; else Devito's compiler finds what to share."""
    shape, c = operator.grid.shape, operator.grid.sharpening
    grid = devito.Grid(shape, dtype=np.float32)
    fields = {
        f: devito.TimeFunction(name=f, grid=grid, time_order=2, space_order=4) for f in BENDING
    }
    values = operator.law | {p: time_step**2 * v for p, v in operator.inverse_mass().items()}
    arrays = {}
    for pair in values.keys() - (LEAN if lean else {}):
        arrays[pair] = devito.Function(name="_".join(pair), grid=grid, space_order=4)
        arrays[pair].data[:] = values[pair].reshape(shape)
    for pair, model in LEAN.items() if lean else ():
        bare = 20 * shape[1] + 20
        arrays[pair] = float(values[pair][bare] / values[model][bare]) * arrays[model]

    def difference(value: Any, lattice: int, axis: int | None) -> Any:
        if axis is None:
            return value
        along, first = grid.dimensions[1 - axis], -1 - is_staggered(lattice, axis)
        a, b, d, e = (value.subs(along, along + (first + i) * along.spacing) for i in range(4))
        return (1 + 3 * c) * (d - b) + c * (a - e)

    strain = {
        name: sum(difference(fields[f], FIELDS[f], axis) for f, axis in STRAINS[name].terms)
        for name in operator.strains
    }
    equations, force = [], dict.fromkeys(BENDING, 0)
    for name in operator.strains:
        stress = sum(
            arrays[a, b] * strain[b if a == name else a] for a, b in operator.law if name in (a, b)
        )
        if stored:
            store = devito.Function(name=name, grid=grid, space_order=4)
            equations.append(devito.Eq(store, stress))
            stress = store
        for field, axis in STRAINS[name].terms:
            force[field] += difference(stress, STRAINS[name].lattice, axis) * (
                -1 if axis is None else 1
            )
    for name, u in fields.items():
        equations.append(
            devito.Eq(u.forward, 2 * u - u.backward + arrays[name, name] * force[name])
        )
    compiled = devito.Operator(
        equations, opt=("advanced", {"blockinner": not stored}), language="openmp"
    )

    def run(bump: np.ndarray, steps: int, threads: int, tune: bool = False) -> float:
        for u in fields.values():
            u.data[:] = 0
        fields["w"].data[1] = bump
        summary = compiled.apply(
            time_m=1, time_M=steps, nthreads=threads, autotune=tune and ("aggressive", "preemptive")
        )
        return sum(section.time for section in summary.values())

    return run, fields["w"]


def ours(stepper: Stepper, bump: np.ndarray, steps: int, threads: int) -> float:
    numba.set_num_threads(threads)
    stepper.restart(stepper.time_step)
    stepper.state[0] = bump.ravel()
    start = time.perf_counter()
    stepper.advance(np.zeros(steps))
    return time.perf_counter() - start


def main(sizes: list[int]) -> None:
    devito.configuration["log-level"] = "ERROR"
    devito.configuration["language"] = "openmp"
    header(
        "Cells",
        "Threads",
        "platewave",
        "Devito",
        "Devito, lean",
        "Ratio",
        "Ratio, lean",
        "Fields differ by",
    )
    for size in sizes:
        stepper, bump = plate(size)
        steps = int(UPDATES / size**2)
        forms = {
            f"{'stored' if stored else 'fused'}{', lean' * lean}": devito_solver(
                stepper.operator, stepper.time_step, stored, lean
            )
            for stored in (True, False)
            for lean in (False, True)
        }
        # Before the wave meets an edge, the two differ only by our skew terms at the rim.
        run, w = forms["stored"]
        run(bump, 90, 1)
        ours(stepper, bump, 90, 1)
        gap = np.linalg.norm(stepper.state[0] - w.data[91 % 3].ravel()) / np.linalg.norm(
            stepper.state[0]
        )
        for threads in (1, 2):
            timers = {name: partial(run, bump, steps, threads) for name, (run, _) in forms.items()}
            trials = {
                (name, tune): timer(tune)
                for name, timer in timers.items()
                for tune in (False, True)
            }
            mine, columns = np.inf, []
            for lean in (False, True):
                name, tune = min(
                    (key for key in trials if ("lean" in key[0]) == lean), key=trials.__getitem__
                )
                pairs = [
                    (ours(stepper, bump, steps, threads), timers[name](tune)) for _ in range(RUNS)
                ]
                mine = min(mine, *(pair[0] for pair in pairs))
                columns.append(min(trials[name, tune], *(pair[1] for pair in pairs)))
            rates = [f"{size**2 * steps / seconds / 1e6:.0f}" for seconds in (mine, *columns)]
            ratios = [f"{seconds / mine:.2f}" for seconds in columns]
            print(f"| {size}²", threads, *rates, *ratios, f"{gap:.0e} |", sep=" | ", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [200, 600, 1600])
