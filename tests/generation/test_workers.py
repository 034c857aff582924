"""The same records from one process, several, an interrupted run and a cluster."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from learn.generation import generate_parts
from platecore import InputError

DRAWN = "records = 16\nsnr = [30]\nrandom.plate.thickness.std = '3 %'"
# It has no guard round its main code, and must run once.
SCRIPT = """
import sys
from platewave import load_study
from learn.generation import generate_parts
print("started", flush=True)
generate_parts(load_study("study.toml"), "set", workers=int(sys.argv[1]))
import platewave.plots.training_sets
assert "jax" not in sys.modules
"""


@pytest.fixture(scope="module")
def expected(waves, contents, tmp_path_factory):
    return contents(generate_parts(waves(DRAWN), tmp_path_factory.mktemp("sets"), workers=1))


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_script_resumes_to_the_same_records(study_file, expected, contents, tmp_path):
    def parts():
        return len(list(tmp_path.glob("set/*.nc")))

    def started(workers):
        line = [sys.executable, "script.py", str(workers)]
        return psutil.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    study_file(DRAWN)
    (tmp_path / "script.py").write_text(SCRIPT)
    for workers in (2, 1):
        before = parts()
        with started(workers) as run:
            wait_for(lambda: parts() > before or run.poll() is not None)  # noqa: B023
            children = run.children(recursive=True)
            run.kill()
            wait_for(lambda: all(map(has_ended, children)))  # noqa: B023
            assert run.stdout.read() == "started\n" and bool(children) == (workers > 1)
        assert before < parts() < 8
    with started(1) as run:
        assert run.wait() == 0
    assert contents(tmp_path / "set") == expected


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


def test_a_cluster_gives_the_same_records_though_a_worker_dies(
    cluster, waves, expected, contents, tmp_path
):
    with ThreadPoolExecutor(1) as thread:
        address = cluster.scheduler_address
        run = thread.submit(generate_parts, waves(DRAWN), tmp_path, scheduler=address)
        wait_for(lambda: run.done() or list(tmp_path.glob("*.nc")))
        psutil.Process(cluster.workers[0].pid).kill()
        assert len(list(tmp_path.glob("*.nc"))) < 8
        assert contents(run.result()) == expected


def test_a_workers_refusal_reaches_the_user(cluster, taps, tmp_path):
    study = taps()
    study = study.changed(tapper=study.tapper.changed(mass=2, speed=10, tip_radius=0.2))
    with pytest.raises(InputError, match="Hertz's law fails"):
        generate_parts(study, tmp_path / "set", scheduler=cluster.scheduler_address)
    assert not list(tmp_path.iterdir())
