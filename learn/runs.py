"""The folder of a training run, which is resumed, recognised as finished, or refused."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from learn.checkpoint import Checkpoint, read_arrays
from learn.dataset import Dataset
from learn.model import MODEL_FILE, Model, digests, load_model
from platecore import InputError
from platecore.files import claimed_folder
from platecore.progress import log, progress

CHECKPOINT_FILE = "checkpoint.safetensors"


def scanned(data: Dataset) -> NDArray:
    """Each record's digest. Reading everything first finds a bad record before any long work."""
    pieces = []
    with progress("Checking", len(data)) as advance:
        for block in data.blocks():
            pieces.append(digests(block))
            advance(len(block))
    return np.concatenate(pieces)


def fingerprint(data: Dataset, seen: NDArray, *settings: object) -> str:
    digest = blake2b(repr((data.sample_rate, data.has_baseline, settings)).encode(), digest_size=12)
    for values in (seen, *map(data.get, ("label", "group", "x", "y"))):
        digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()


def run_in(
    folder: str | Path | None, force: bool, mark: str, work: Callable[[Checkpoint], Model]
) -> Model:
    """Does the work that has this fingerprint, or what is left of it, and saves the model."""
    if folder is None:
        return work(Checkpoint()).changed(fingerprint=mark)
    with claimed_folder(Path(folder)):
        return _resumed(Path(folder), force, mark, work)


def _resumed(folder: Path, force: bool, mark: str, work: Callable[[Checkpoint], Model]) -> Model:
    checkpoint, resumes = Checkpoint(path := folder / CHECKPOINT_FILE, mark), False
    with suppress(FileNotFoundError, InputError):  # a missing or damaged checkpoint resumes nothing
        header, arrays = read_arrays(path)
        if resumes := header["fingerprint"] == mark:
            log.info("Resuming from %s.", path)
            checkpoint.arrays = arrays
    if not force and not resumes:
        if (folder / MODEL_FILE).exists() and (
            old := load_model(folder)
        ).design.fingerprint == mark:
            log.info("%s is already finished.", folder)
            return old
        if any(folder.glob("[!.]*")):
            raise InputError(
                f"{folder} exists and does not come from this data with these settings; choose "
                "another name, or replace it with --force"
            )
    model = work(checkpoint).changed(fingerprint=mark)
    model.save(folder, force=True)
    path.unlink(missing_ok=True)
    return model
