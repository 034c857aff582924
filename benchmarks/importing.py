"""Times the importer beside the bare libraries: their own read, then xarray's write.

python benchmarks/importing.py [CASE...] [--scale 0.1] [--repeats 3] [--processes]

The bare readers are told each file's layout and check nothing. With --processes, each side
runs as a command of its own, which adds its start-up and gives its peak memory.
"""

import argparse
import logging
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

FILES, SAMPLES, RATE = 1600, 2000, 48_000
GIGABYTE_CASES = {"tdms-1GB": 2**16, "tdms-1GB-small-segments": 1000, "tdms-1GB-one-segment": 2**25}
CASES = ["wav", "flac", "csv", "txt", "npz", "mat", "mat-uncompressed", "tdms", *GIGABYTE_CASES]


def write_tdms(path: Path, block: np.ndarray, segments: int) -> None:
    from nptdms import ChannelObject, TdmsWriter

    properties = {"wf_increment": 1 / RATE, "unit_string": "V"}
    with TdmsWriter(path) as file:
        for _ in range(segments):
            file.write_segment(
                [ChannelObject("g", f"ai{i}", row, properties) for i, row in enumerate(block)]
            )
            properties = {}


def make_files(case: str, folder: Path, scale: float) -> None:
    import soundfile
    from scipy.io import savemat

    random = np.random.default_rng(0)
    if case in GIGABYTE_CASES:
        total = int(2**25 * scale)
        size = min(GIGABYTE_CASES[case], total)
        write_tdms(folder / "0.tdms", random.normal(0, 0.1, (4, size)), total // size)
        return
    suffix = case.partition("-")[0]
    first, signal = folder / f"0.{suffix}", random.normal(0, 0.1, (2, SAMPLES))
    if case in ("wav", "flac"):
        soundfile.write(first, signal.T, RATE)
    elif case == "csv":
        header = "Model,Q7\nRecord Length,2000\nTime (s),A (V),B (V)"
        table = np.c_[np.arange(SAMPLES) / RATE, signal.T]
        np.savetxt(first, table, "%.6e", ",", header=header, comments="")
    elif case == "txt":
        np.savetxt(first, np.c_[np.arange(SAMPLES) / RATE, signal[0]], "%.6E", "\t")
    elif case == "npz":
        np.savez(first, data=signal, fs=RATE)
    elif suffix == "mat":
        savemat(first, {"data": signal, "fs": RATE}, do_compression=case == "mat")
    else:
        write_tdms(first, signal, 1)
    for number in range(1, int(FILES * scale)):
        shutil.copy(first, folder / f"{number}.{suffix}")


def bare_reader(suffix: str) -> Callable[[Path], np.ndarray]:
    if suffix in (".wav", ".flac"):
        import soundfile

        return lambda path: soundfile.read(path, dtype="float32")[0].T
    if suffix == ".csv":
        return lambda path: np.loadtxt(path, delimiter=",", skiprows=3)[:, 1:].T
    if suffix == ".txt":
        return lambda path: np.loadtxt(path, delimiter="\t")[:, 1:].T
    if suffix == ".mat":
        from scipy.io import loadmat

        return lambda path: loadmat(path)["data"]
    if suffix == ".npz":
        return lambda path: dict(np.load(path))["data"]
    from nptdms import TdmsFile

    return lambda path: np.stack([each[:] for each in TdmsFile.read(path)["g"].channels()])


def bare(files: list[Path], output: Path) -> None:
    import xarray as xr

    read = bare_reader(files[0].suffix)
    signal = np.stack([read(path) for path in files]) if files[1:] else read(files[0])[None]
    variables = {"signal": (("record", "actuator", "sensor", "time"), signal[:, None])}
    times = np.arange(signal.shape[-1]) / RATE
    xr.Dataset(variables, {"time": times}).to_netcdf(output, engine="h5netcdf")


def ours(files: list[Path], output: Path) -> None:
    from hardware.labfiles import import_files

    import_files(files, output).data.close()


def in_process(side: str, files: list[Path], output: Path) -> float:
    """Runs one side as a command, and returns its peak memory in MB."""
    from processes import command, python

    folder = files[0].parent
    if side == "ours":
        return command("import", folder, "-o", output, folder=folder.parent).megabytes
    return python(
        Path(__file__).resolve(), "--bare", folder, output, folder=folder.parent
    ).megabytes


def compare(case: str, scale: float, repeats: int, processes: bool) -> None:
    sides = {"bare": bare, "ours": ours}
    if processes:
        sides = {side: partial(in_process, side) for side in sides}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "files")).mkdir()
        make_files(case, folder, scale)
        files, output = sorted(folder.iterdir()), Path(scratch, "out.nc")
        seconds, memory = dict.fromkeys(sides, np.inf), {}
        for _ in range(repeats):
            for side, run in sides.items():
                start = time.perf_counter()
                memory[side] = run(files, output)
                seconds[side] = min(seconds[side], time.perf_counter() - start)
                output.unlink()
    print(
        f"{case:24} bare {seconds['bare']:6.2f} s  ours {seconds['ours']:6.2f} s  "
        f"ratio {seconds['ours'] / seconds['bare']:.2f}",
        f" memory: bare {memory['bare']:.0f} MB, ours {memory['ours']:.0f} MB" if processes else "",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="of the count of files, or size")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--processes", action="store_true")
    parser.add_argument("--bare", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.bare:
        folder, output = arguments.bare
        bare(sorted(folder.iterdir()), output)
        return
    for case in arguments.cases:
        compare(case, arguments.scale, arguments.repeats, arguments.processes)


if __name__ == "__main__":
    main()
