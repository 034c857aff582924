"""Times training sets beside one `simulate` for each record, and checks their accuracy.

python benchmarks/generation.py speed [--records N] | accuracy | scaling | taps

Each run starts from an empty field cache, and its set is deleted afterwards.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import processes

import lamb
from learn import Dataset, open_dataset
from learn.generation.plan import Job, Plan
from platecore import Sampling, Setup, Solver
from platewave import load_study, save_study
from platewave.jobs.generation import generate

PLATE = {
    "plate.thickness": {"spread": "5 %"},
    "plate.temperature": ["10 degC", "35 degC"],
    "plate.material.youngs_modulus": {"spread": "5 %"},
    "plate.material.loss_factor": [0, 0.005],
    "damage.at": {"spread": "15 mm"},
    "damage.diameter": ["20 mm", "30 mm"],
}


def example(name: str = "training_set", **dataset: Any) -> Any:
    study = load_study(str(files("platewave") / "examples" / f"{name}.toml"))
    return study.changed(dataset=dict(study.dataset) | dataset)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PLATEWAVE_CACHE"] = str(Path(folder) / "cache")
        yield Path(folder)


def command(study: Any) -> processes.Cost:
    with scratch() as folder:
        save_study(study, folder / "study.toml")
        return processes.command("generate", "study.toml", "-o", "set", folder=folder)


def setup_of(study: Any, data: Dataset, record: int) -> Setup:
    """Rebuilt from what the record stores."""

    def stored(name: str, otherwise: Any = None) -> Any:
        return otherwise if (values := data.get(name)) is None else float(values[record])

    def restored(table: Any, prefix: str) -> Any:
        return table.changed(**{key: stored(f"{prefix}_{key}", old) for key, old in table})

    material = restored(study.plate.material, "plate_material")
    return study.plain().changed(
        plate=restored(study.plate, "plate").changed(material=material),
        excitation=study.excitation.changed(frequency=stored("frequency")),
        defects=[restored(study.damage, "damage").moved((stored("x"), stored("y")))],
    )


def speed(records: int) -> None:
    study = example()
    with scratch() as folder:
        start = time.perf_counter()
        data = open_dataset(generate(study, folder / "set"))
        in_python = time.perf_counter() - start
        times = []
        for record in (0, 300, 815):  # the first loads the kernel
            start = time.perf_counter()
            lamb.simulate(setup_of(study, data, record))
            times.append(time.perf_counter() - start)
    each = float(np.median(times[1:]))
    print(f"One simulate, without its baseline, in a warm process: {each:.2f} s")

    def report(name: str, count: int, seconds: float) -> None:
        gain = count * each / seconds
        print(
            f"{name}: {seconds:.1f} s, {count / seconds:.0f} a second, {gain:.0f} times", flush=True
        )

    report("816 records, in Python", 816, in_python)
    report("816 records, by the command", 816, command(study)[0])
    drawn = example(records=records, random=PLATE)
    report(f"{records:,} records, three to a plate", records, command(drawn)[0])
    drawn = example(records=records // 5, random=PLATE, frequencies=[])
    report(f"{records // 5:,} records, each its own plate", records // 5, command(drawn)[0])


def accuracy(samples: int = 2) -> None:
    """Of records picked at random, against grid solves with half the usual error."""
    rng = np.random.default_rng(5)
    for name, study in (("plain", example()), ("drawn", example(records=10_000, random=PLATE))):
        plan = Plan(Job.of(study, "auto"))
        for record in rng.integers(plan.records, size=samples):
            data = open_dataset(found := plan.recording(range(record, record + 1)))
            setup = setup_of(study, data, 0).changed(solver=Solver(tolerance=0.01))
            exact = lamb.simulate(setup, baseline=True).scattered
            errors = np.linalg.norm(found.scattered - exact, axis=-1) / np.linalg.norm(
                exact, axis=-1
            )
            print(f"{name} record {record}: worst trace {errors.max():.2%}", flush=True)


def scaling() -> None:
    """Short records of two channels keep the disk small; each has a position of its own."""
    for records in (10_000, 100_000):
        study = example(records=records, random={"damage.at": {"spread": "15 mm"}}, snr=[40])
        study = study.changed(
            recording=Sampling(duration="0.7 ms", sample_rate="200 kHz"),
            sensors=study.each_sensor[:2],
        )
        seconds, memory = command(study)
        print(f"{records:,} records: {seconds:.1f} s, {memory:.0f} MB at most", flush=True)


def taps() -> None:
    seconds, _ = command(example("randomised_taps"))
    print(f"2,000 taps on 10 specimens: {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "accuracy", "scaling", "taps"])
    parser.add_argument("--records", type=int, default=10_000)
    options = parser.parse_args()
    speed(options.records) if options.what == "speed" else globals()[options.what]()
