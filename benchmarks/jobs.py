"""Every command and public function, on a small input, a usual one and one ten times that.

    python benchmarks/jobs.py [JOB ...] [--size small]

Cold and warm are whole processes: with empty caches, compiled kernels included, and then again.
The last is the call in a process that has loaded its libraries, as in a notebook.
"""

import argparse
import os
import shutil
import tempfile
import time
from contextlib import chdir, redirect_stderr
from pathlib import Path
from typing import NamedTuple

from processes import command, python
from sizes import SIZES, write_inputs
from tables import header

import platewave as pw

PRELUDE = "import platewave as pw; study = pw.load_study"


class Job(NamedTuple):
    grows: str  # with the size; empty if it has only one
    call: str
    line: str = ""  # of the command, where there is one
    needs: tuple[str, ...] = ()


INPUTS = {
    "waves.nc": "pw.simulate(study('waves.toml'), snapshots=20).save('waves.nc')",
    "array.nc": "pw.simulate(study('array.toml')).save('array.nc')",
    "taps.nc": "pw.run_taps(study('taps.toml'), 'taps.nc')",
    "set": "pw.generate(study('set.toml'), 'set')",
    "measured": "pw.generate(study('measured.toml'), 'measured')",
    "model": "pw.train('set', output='model')",
}
TAPS = "pw.open_recording('taps.nc')"
JOBS = {
    "new": Job("", "pw.new_study('out/panel')", "new out/panel"),
    "dispersion": Job(
        "20, 200, 2,000 frequencies",
        "pw.write_dispersion(study('waves.toml'), 'out/curves.csv', points={points})",
        "dispersion waves.toml -o out/curves.csv --points {points}",
    ),
    "simulate": Job(
        "0.3, 1.2, 3.8 m square",
        "pw.simulate(study('waves.toml')).save('out/waves.nc')",
        "simulate waves.toml -o out/waves.nc",
    ),
    "plot": Job(
        "The same, animated",
        "pw.write_picture('waves.nc', 'out/waves.gif')",
        "plot waves.nc -o out/waves.gif",
        ("waves.nc",),
    ),
    "save_wavefield": Job(
        "The same, for ParaView",
        "pw.save_wavefield(pw.open_recording('waves.nc'), 'out/waves.pvd')",
        "plot waves.nc -o out/waves.pvd",
        ("waves.nc",),
    ),
    "simulate_batch": Job(
        "Two plates of 80, 150, 474 mm", "pw.simulate_batch([study('slope.toml')] * 2)"
    ),
    "differentiable": Job(
        "One gradient, on the same",
        "import jax; signals, start = pw.differentiable(study('slope.toml')); "
        "jax.grad(lambda p, f=signals: (f(p) ** 2).sum())(start).density.item()",
    ),
    "Scattering": Job(
        "4, 28, 280 positions",
        "test = study('layout.toml'); pw.Scattering(test).scattered(test.damage.each())",
    ),
    "place": Job("The same", "pw.place(study('layout.toml'), 'out')", "place layout.toml -o out"),
    "generate": Job(
        "96, 816, 8,160 records",
        "pw.generate(study('set.toml'), 'out')",
        "generate set.toml -o out",
    ),
    "train": Job("The same", "pw.train('set', output='out')", "train set -o out", ("set",)),
    "compare": Job(
        "The same, two seeds",
        "pw.compare('set', seeds=2, output='out')",
        "compare set -o out --seeds 2",
        ("set",),
    ),
    "finetune": Job(
        "64, 160, 1,600 records",
        "pw.finetune('model', 'measured', output='out')",
        "finetune model measured -o out",
        ("set", "model", "measured"),
    ),
    "evaluate": Job(
        "The same",
        "pw.evaluate('model', 'measured', 'out/report.html')",
        "evaluate model measured -o out/report.html",
        ("set", "model", "measured"),
    ),
    "predict": Job(
        "The same",
        "pw.predict('model', 'measured', 'out/answers.csv')",
        "predict model measured -o out/answers.csv",
        ("set", "model", "measured"),
    ),
    "subtract_baseline": Job(
        "The same", "pw.subtract_baseline(study('plain.toml'), 'measured')", needs=("measured",)
    ),
    "image": Job(
        "The same",
        "pw.image(study('plain.toml'), 'measured', 'out')",
        "image plain.toml measured -o out",
        ("measured",),
    ),
    "transfer": Job(
        "The same, one seed",
        "pw.transfer(study('plain.toml'), 'measured', 'out', seeds=1)",
        "transfer plain.toml measured -o out --seeds 1",
        ("measured",),
    ),
    "calibrate": Job(
        "3, 8, 80 sensors",
        "pw.calibrate(study('nominal.toml'), 'array.nc', 'out/fitted.toml')",
        "calibrate nominal.toml array.nc -o out/fitted.toml",
        ("array.nc",),
    ),
    "tap": Job(
        "169, 1,600, 16,129 taps",
        "pw.run_taps(study('taps.toml'), 'out/taps.nc')",
        "tap taps.toml -o out/taps.nc",
    ),
    "tap_maps": Job(
        "The same",
        f"pw.tap_maps({TAPS}).savefig('out/maps.png')",
        "plot taps.nc -o out/maps.png",
        ("taps.nc",),
    ),
    "save_wav": Job("The same", f"pw.save_wav({TAPS}, 'out/taps.wav')", needs=("taps.nc",)),
    "acquire": Job(
        "The same, on the virtual rig",
        "pw.acquire(study('taps.toml'), 'virtual', 'out/taps.nc', unattended=True)",
        "acquire taps.toml --rig virtual -o out/taps.nc --unattended",
    ),
    "import": Job(
        "The same, as WAV files",
        "pw.import_files('wavs', 'out/wavs.nc')",
        "import wavs -o out/wavs.nc",
    ),
    "demo": Job("", "pw.demo('out')", "demo -o out"),
}


def called(call: str, folder: Path) -> float:
    with chdir(folder), Path(os.devnull).open("w") as silence, redirect_stderr(silence):
        start = time.perf_counter()
        exec(call, {"pw": pw, "study": pw.load_study})
        return time.perf_counter() - start


def timed(job: Job, size: str, folder: Path) -> tuple[float, float, float, float]:
    """Seconds cold and warm, the peak megabytes of either, and seconds in this process."""
    for name in job.needs:
        if not (folder / name).exists():
            called(INPUTS[name], folder)
    call, line = (text.format(points=20 * 10 ** SIZES.index(size)) for text in (job.call, job.line))

    def cleared() -> Path:
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        return folder

    shutil.rmtree(cache := os.environ["PLATEWAVE_CACHE"], ignore_errors=True)
    cold, warm = (
        command(*line.split(), folder=cleared(), NUMBA_CACHE_DIR=cache)
        if line
        else python("-c", f"{PRELUDE}; {call}", folder=cleared(), NUMBA_CACHE_DIR=cache)
        for _ in range(2)
    )
    if size == SIZES[0] and warm.seconds < 10:  # to load the libraries
        called(call, cleared())
    inside = called(call, cleared())
    return cold.seconds, warm.seconds, inside, max(cold.megabytes, warm.megabytes)


def main(names: list[str], sizes: list[str], scratch: Path) -> None:
    os.environ["PLATEWAVE_CACHE"] = str(scratch / "cache")
    for size in sizes:
        write_inputs(size, scratch / size)
    print(f"--help: {min(command('--help', folder=scratch).seconds for _ in range(3)):.2f} s")
    header("Job", "Sizes", "Cold, s", "Warm, s", "In Python, s", "Peak, MB")
    for name in names:
        job = JOBS[name]
        rows = [timed(job, size, scratch / size) for size in (sizes if job.grows else sizes[:1])]
        cells = [
            " / ".join(f"{value:.{int(value < 9.95)}f}" for value in column)
            for column in zip(*rows, strict=True)
        ]
        print(f"| `{name}` | {job.grows} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--size", action="append", choices=SIZES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.jobs, options.size or list(SIZES), Path(scratch))
