import logging
import os
import sys
import tempfile
from dataclasses import dataclass

import numba
import pytest
from hypothesis import settings

from platewave.cli import main

os.environ["PLATEWAVE_CACHE"] = (_CACHE := tempfile.TemporaryDirectory()).name
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers that run the files
numba.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def one_thread():
    """Files run side by side, and threads that meet at every step are slow on busy cores."""
    numba.set_num_threads(1)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process."""

    log = logging.getLogger("platewave")  # `main` points it at this test's captured stream
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["platewave", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
