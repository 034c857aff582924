"""Makes the parts that a set still lacks."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from loky import cpu_count
from rich.filesize import decimal

from learn.generation.folder import PREVIEW, Folder, Manifest
from learn.generation.plan import Job, Plan
from learn.generation.source import Cost
from learn.generation.workers import Part, check_dask, made_here, made_on_cluster, made_on_cores
from platecore import InputError
from platecore.description import Description
from platecore.files import claimed_folder
from platecore.progress import log, progress

_WORTH_WORKERS = 6.0  # seconds of work; less is done before they would have started
_SECONDS_A_BYTE, _SECONDS_OF_NOISE = 4e-9, 2e-8
_REPORT_EVERY, _MOST_WARNINGS = 60, 5


def generate_parts(
    study: Description,
    output: str | Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    method: str = "auto",
    force: bool = False,
    preview: Callable[[Path], bytes] | None = None,
) -> Path:
    """Write a study's set into a folder, or finish it. `preview` makes the folder's page."""
    if workers is not None and (workers < 1 or scheduler):
        raise InputError("--workers counts local processes, 1 or more; a cluster brings its own")
    if scheduler:
        check_dask()
    plan, path = Plan(Job.of(study, method)), Path(output)
    cost = plan.checked()
    with claimed_folder(path):
        folder = Folder(path, Manifest(plan.identity, plan.records, plan.part_size(cost)), force)
        tasks = [(part, folder.manifest.records_of(part)) for part in folder.missing]
        if left := sum(len(records) for _, records in tasks):
            folder.check_room(left * plan.record_bytes)
            log.info(
                f"{plan.records:,} records ({decimal(plan.records * plan.record_bytes)}) in "
                f"{folder.manifest.parts:,} parts, of {plan.source.specimens:,} specimens: "
                + cost.how
                + (f". Resuming with {left:,} records left" if folder.finished else "")
            )
            # The first part's solves fill the cache for the rest, and show their own progress.
            first = list(made_here(plan, tasks[:1])) if cost.shared_solves and not scheduler else []
            with closing(_made(plan, cost, tasks[len(first) :], scheduler, workers)) as parts:  # type: ignore[type-var]
                _keep(chain(first, parts), folder, left)
        if preview and not (path / PREVIEW).exists():
            folder.write(PREVIEW, preview(path))
    log.info(f"{path} is finished, with {plan.records:,} records")
    return path


def _made(
    plan: Plan,
    cost: Cost,
    tasks: list[tuple[int, range]],
    scheduler: str | None,
    workers: int | None,
) -> Iterator[Part]:
    if scheduler:
        yield from made_on_cluster(plan.job, tasks, scheduler)
        return
    each = cost.seconds * plan.source.specimens / plan.records
    each += plan.record_bytes * (_SECONDS_A_BYTE + _SECONDS_OF_NOISE * plan.recipe.is_noisy)
    is_long = each * sum(len(records) for _, records in tasks) > _WORTH_WORKERS
    workers = min(workers or (cpu_count() if is_long else 1), len(tasks))
    if workers > 1:
        yield from made_on_cores(plan.job, tasks, workers, cpu_count())
    else:
        yield from made_here(plan, tasks)


def _keep(parts: Iterator[Part], folder: Folder, records: int) -> None:
    start = reported = time.monotonic()
    done, warned = 0, set[str]()
    with progress("Generating", records) as advance:
        for part in parts:
            folder.keep(part.number, part.content)
            advance(count := len(folder.manifest.records_of(part.number)))
            done += count
            for warning in part.warnings:
                if warning not in warned and len(warned) < _MOST_WARNINGS:
                    warned.add(warning)
                    log.warning(warning)
            if (now := time.monotonic()) > reported + _REPORT_EVERY:  # a batch job shows no bar
                rate, reported = done / (now - start), now
                left = (records - done) / rate / 60
                log.info(
                    f"{done:,} of {records:,} records, {rate:.3g} a second; {left:,.0f} min left"
                )
