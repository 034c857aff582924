"""How long work tells its cost and shows its progress: in a terminal, a notebook or a log."""

import logging
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

NOTEBOOK_SECONDS, LOG_SECONDS = 1.0, 20.0  # between reports
Advance = Callable[[float], None]

log = logging.getLogger("platewave")  # the command line and notebooks print its INFO messages
_showing = threading.Lock()  # work within work leaves the outer bar alone
_in_notebook = "ipykernel" in sys.modules
if _in_notebook and not log.hasHandlers():
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.setLevel(log.level or logging.INFO)
    log.propagate = False


@contextmanager
def progress(task: str, total: float) -> Iterator[Advance]:
    """Yields a function that advances the task by an amount, out of `total`."""
    if _showing.locked() or multiprocessing.parent_process():  # a worker's parent shows its own
        yield lambda amount: None
        return
    show = _bar if sys.stderr.isatty() and not _in_notebook else _lines
    with _showing, show(task, total) as advance:
        yield advance


@contextmanager
def step(text: str) -> Iterator[None]:
    """Announces a step, and keeps its own messages, which name draft files, to the warnings."""
    log.info(text)
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def _bar(task: str, total: float) -> Iterator[Advance]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        bar = bars.add_task(escape(task), total=total)
        yield lambda amount: bars.advance(bar, amount)


@contextmanager
def _lines(task: str, total: float) -> Iterator[Advance]:
    """A notebook gets one line that is rewritten, and a log a new line now and then."""
    done, began, finished = 0.0, time.monotonic(), threading.Event()

    def advance(amount: float) -> None:
        nonlocal done
        done += amount

    def report() -> None:
        line = ""
        while not finished.wait(NOTEBOOK_SECONDS if _in_notebook else LOG_SECONDS):
            share = min(done / total, 1) if total else 0
            line = f"{task}: {share:.0%} after {time.monotonic() - began:.0f} s"
            if _in_notebook:
                print(f"\r{line}", end="", flush=True)
            else:
                print(line, file=sys.stderr, flush=True)
        if line and _in_notebook:
            print(f"\r{'':{len(line)}}\r", end="", flush=True)

    (reporter := threading.Thread(target=report, daemon=True)).start()
    try:
        yield advance
    finally:
        finished.set()
        reporter.join()
