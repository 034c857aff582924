"""Where parts are made: in this process, on local cores, or on a Dask cluster.

Workers hand each part back as bytes. Only the caller writes, so they need no shared disk.
"""

import io
import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits
from xarray.backends import H5NetCDFStore

from learn.generation.plan import Job, Plan
from platecore import InputError, Recording
from platecore.progress import log

_RESUME = "Finished parts are kept; run the same command again to resume"
_plan: Plan | None = None  # a worker's last, with its solved fields
_one_at_a_time = threading.Lock()  # thread limits and the solver's threads belong to the process

Tasks = Iterable[tuple[int, range]]  # each part's number and records


class Part(NamedTuple):
    number: int
    content: bytes  # a netCDF-4 file
    warnings: list[str]


def made_here(plan: Plan, tasks: Tasks) -> Iterator[Part]:
    for number, records in tasks:
        # With one thread, sums are taken in the same order on any number of cores.
        with _one_at_a_time, threadpool_limits(1, "blas"), _warnings_only() as warnings:
            content = _as_file(plan.recording(records))
        yield Part(number, content, warnings)


def _as_file(recording: Recording) -> bytes:
    # Checksummed chunks let any reader notice damage, and read one record alone.
    chunks = {"chunksizes": (1, *recording.signal.shape[1:]), "fletcher32": True}
    # Near a Dask client, `to_netcdf` would ask the cluster to lock this private buffer.
    with H5NetCDFStore.open(file := io.BytesIO(), mode="w", lock=False) as store:
        recording.data.dump_to_store(store, encoding={"signal": chunks, "baseline": chunks})
    return file.getvalue()


def made_on_cores(job: Job, tasks: Tasks, workers: int, cores: int) -> Iterator[Part]:
    """Loky spawns fresh interpreters that do not import the caller's script."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    threads = {"NUMBA_NUM_THREADS": str(max(cores // workers, 1)), "OPENBLAS_NUM_THREADS": "1"}
    pool = ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),), env=threads)
    try:
        yield from _gathered(job, tasks, pool.submit, futures.wait, lambda: workers + 1)
    except BrokenProcessPool:
        raise OSError(f"a worker died; if memory ran out, use fewer --workers. {_RESUME}") from None
    finally:
        pool.shutdown(kill_workers=True)


def check_dask() -> None:
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise InputError(
            '--scheduler needs Dask; install it with: pip install "dask[distributed]"'
        ) from None


def made_on_cluster(job: Job, tasks: Tasks, address: str) -> Iterator[Part]:
    import distributed

    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}); start one, and give its address "
            "as tcp://HOST:PORT"
        ) from None

    def submit(*call: Any) -> Any:
        return client.submit(*call, pure=False)

    with client, client.as_current():
        if not client.nthreads():
            log.info(f"Waiting for workers to join {address}")
        try:
            yield from _gathered(
                job, tasks, submit, _wait_for_cluster, lambda: 2 * len(client.nthreads()) + 1
            )
        except distributed.KilledWorker:
            raise OSError(f"workers keep dying; give each more memory. {_RESUME}") from None
        except (futures.CancelledError, distributed.client.ClosedClientError, OSError) as error:
            raise OSError(f"lost the scheduler at {address} ({error}). {_RESUME}") from None


def _wait_for_cluster(pending: set, timeout: float, return_when: str) -> tuple[set, set]:
    from distributed import wait

    try:
        return wait(pending, timeout, return_when)
    except TimeoutError:
        return set(), pending


def _gathered(
    job: Job, tasks: Tasks, submit: Callable, wait: Callable, room: Callable[[], int]
) -> Iterator[Part]:
    """Parts as they finish. Only a few are under way, so memory does not grow with the set."""
    waiting, pending = deque(tasks), set[Any]()
    while waiting or pending:
        for _ in range(min(room() - len(pending), len(waiting))):
            pending.add(submit(_make, job, *waiting.popleft()))
        done, pending = wait(pending, timeout=5, return_when="FIRST_COMPLETED")
        while done:
            yield done.pop().result()


def _make(job: Job, number: int, records: range) -> Part:
    global _plan
    if (plan := _plan) is None or plan.job != job:
        plan = _plan = Plan(job)
    return next(made_here(plan, [(number, records)]))


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""
    import psutil

    def follow() -> None:
        try:
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE and process.is_running():
                threading.Event().wait(0.25)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def _warnings_only() -> Iterator[list[str]]:
    """Collects the simulators' warnings, and drops what they say of each specimen's cost."""
    warnings: list[str] = []
    thread = threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return record.thread != thread

    log.addFilter(collect)
    try:
        yield warnings
    finally:
        log.removeFilter(collect)
