"""The time and peak memory of a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # resident, with all its workers


def python(*arguments: object, folder: Path, **environment: str) -> Cost:
    line = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as said:
        start, peak = time.perf_counter(), 0
        run = psutil.Popen(
            line,
            cwd=folder,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=said,
            stderr=said,
        )
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children(True)]))
            time.sleep(0.01 if time.perf_counter() < start + 1 else 0.05)
        if run.returncode:
            said.seek(0)
            raise SystemExit(f"{' '.join(line)} failed:\n{said.read()}")
    return Cost(time.perf_counter() - start, peak / 1e6)


def command(*arguments: object, folder: Path, **environment: str) -> Cost:
    return python("-m", "platewave", *arguments, folder=folder, **environment)
