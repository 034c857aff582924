"""`platewave place` from an empty cache, against one `simulate` for each case.

A case is one actuator with one position of the damage, or with none.

    python benchmarks/placement_speed.py [layout | layout_stiffened | large | STUDY.toml]
"""

import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
from processes import command

from lamb import simulate
from platewave import load_study, save_study

SAMPLE = 3


def placed(study, folder):
    """The seconds and gigabytes that the whole command takes."""
    save_study(study, folder / "study.toml", force=True)
    line = "place", "study.toml", "-o", "out", "--force"
    seconds, megabytes = command(*line, folder=folder, PLATEWAVE_CACHE=str(folder / "cache"))
    return seconds, megabytes / 1e3


def one_solve_each(study):
    """The number of cases, and the seconds that they would take."""
    actuators, positions, rng = study.each_actuator, study.damage.each(), np.random.default_rng(0)
    seconds = []
    for _ in range(SAMPLE + 1):
        case = study.changed(
            actuators=[actuators[rng.integers(len(actuators))]],
            defects=[*study.defects, positions[rng.integers(len(positions))]],
        )
        start = time.perf_counter()
        simulate(case)
        seconds.append(time.perf_counter() - start)
    cases = len(actuators) * (len(positions) + 1)
    return cases, cases * np.mean(seconds[1:])  # the first loads the kernel


def large(study):
    """400 candidate sensors, and 2,000 positions in a band round them."""
    grid = {"centre": (0.6, 0.6), "shape": (20, 20), "pitch": 0.011}
    lattice = 0.008 * np.mgrid[-28:29, -28:29].reshape(2, -1).T
    band = lattice[abs(lattice).max(axis=1) > 0.13]
    positions = 0.6 + band[np.argsort(abs(band).max(axis=1), kind="stable")[:2000]]
    return study.changed(
        sensors=[study.sensors[0].changed(grid=grid)],
        damage=study.damage.changed(grid=None, at=positions),
    )


def main():
    name = sys.argv[1] if sys.argv[1:] else "layout"
    example = files("platewave") / f"examples/{'layout' if name == 'large' else name}.toml"
    study = load_study(name if name.endswith(".toml") else example)
    study = large(study) if name == "large" else study
    with tempfile.TemporaryDirectory() as folder:
        cold, memory = placed(study, Path(folder))
        print(f"From an empty cache: {cold:.1f} s, {memory:.2f} GB")
        for change in ({"min_spacing": 0.04}, {"score": "coverage"}, {"score": "separation"}):
            changed = study.changed(placement={**dict(study.placement), **change})
            print(
                "Then with {}: {:.1f} s, {:.2f} GB".format(change, *placed(changed, Path(folder)))
            )
    if name != "large":
        cases, total = one_solve_each(study)
        print(f"{cases} solves, from a sample of {SAMPLE}: {total:.0f} s, {total / cold:.1f} times")


if __name__ == "__main__":
    main()
