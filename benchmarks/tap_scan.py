"""Times whole tap scans beside stepping the tuned grid kernel for every tap.

python benchmarks/tap_scan.py [--scaling]

The kernel steps a sample of taps on the cells that the modes use. It is handed its force, and
computes no contact, air or sound, which all favours it.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from importlib.resources import files

import numba
import numpy as np

import tap
from lamb.plate.assembly import assemble
from lamb.plate.body import Body
from lamb.plate.interpolation import interpolation
from lamb.stencil.stepper import Stepper
from platewave import load_study
from tap.mesh import held_body
from tap.modes import grid_for
from tap.specimen import patches


def example(name: str) -> tap.TapStudy:
    return load_study(str(files("platewave") / "examples" / f"tap_{name}.toml"))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def stepping_seconds(body: Body, cell: float, duration: float) -> float:
    """For each tap, with both cores at work: on one grid, or on a tap each."""
    operator = assemble(body, grid_for(body, cell), dtype=np.float32)
    stepper = Stepper(operator)
    step = 1.96 / stepper.highest_frequency(2 * body.section.plate_speed / cell)
    load = interpolation(operator, body, "w", np.array([[cell, 2 * cell]])).T / cell**2
    drive = np.zeros(int(duration / step / 4))  # a quarter of the record
    drive[:300] = np.hanning(300)
    times = []
    for threads in (1, 1, 2, 2):
        numba.set_num_threads(threads)
        stepper.restart(step, load)
        times.append(4 * seconds(lambda: stepper.advance(drive)) * threads / 2)
        assert np.isfinite(stepper.state).all()
    return min(times)


def compare(name: str) -> None:
    study = example(name)
    first = seconds(lambda: tap.simulate_taps(study))
    other = study.changed(
        tapper=study.tapper.changed(mass=8e-3), microphone={"offset": (0, 0, 0.05)}
    )
    again = seconds(lambda: tap.simulate_taps(other))

    duration, voids = study.recording.time[-1], patches(study)
    sheet = held_body(study.plate.geometry, 0, study.plate, voids[0].body.section)[0]
    cell, points = min(patch.plan.cell for patch in voids), np.array(study.scan.points)
    whole = len(points) * stepping_seconds(sheet, cell, duration)
    alone = sum(
        len(patch.footing(points).taps) * stepping_seconds(patch.body, patch.plan.cell, duration)
        for patch in voids
    )
    print(f"{name}: {first:.2f} s; with another tapper and microphone {again:.2f} s")
    print(f"  stepping the sheet for every tap: {whole:.0f} s, {whole / first:.0f} times as long")
    print(
        f"  stepping each void for the taps that reach it: {alone:.0f} s, {alone / first:.0f} times"
    )


def scaling() -> None:
    pmma, pvc = example("pmma"), example("pvc")

    def one(study: tap.TapStudy, kind: str, diameter: float, shape: int) -> tap.TapStudy:
        depth = {"depth": 0.03} if kind == "cavity" else {}
        return study.changed(
            plate=study.plate.changed(size=(0.6, 0.6)),
            defects=[{"kind": kind, "at": (0.3, 0.3), "diameter": diameter, **depth}],
            scan={
                "grid": {
                    "centre": (0.3, 0.3),
                    "shape": (shape, shape),
                    "pitch": 1.5 * diameter / shape,
                }
            },
        )

    cases = {
        "PMMA, a 60 mm cavity, 100 taps": one(pmma, "cavity", 0.06, 10),
        "PMMA, a 61 mm debond, 100 taps": one(pmma, "debond", 0.061, 10),
        "PMMA, a 316 mm cavity, 1,600 taps": one(pmma, "cavity", 0.316, 40),
        "PVC, a 100 mm debond, 1,600 taps": one(pvc, "debond", 0.1, 40),
    }
    for name, study in cases.items():
        print(f"{name}: {seconds(lambda s=study: tap.simulate_taps(s)):.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scaling", action="store_true", help="time other sizes instead")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["PLATEWAVE_CACHE"]:
        bare = example("pmma")
        bare = bare.changed(plate=bare.plate.changed(thickness=5e-3), defects=bare.defects[1:])
        tap.simulate_taps(bare)  # loads the libraries and the compiled code
        if arguments.scaling:
            scaling()
        else:
            compare("pmma")
            compare("pvc")


if __name__ == "__main__":
    main()
