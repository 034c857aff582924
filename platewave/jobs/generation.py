"""From a study to a training set on disk."""

from pathlib import Path
from typing import Any

import numpy as np

from learn.generation import Recipe, generate_parts
from platecore import InputError, Material
from platecore.description import Description


def generate(
    study: Description,
    output: str | Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    method: str = "auto",
    force: bool = False,
) -> Path:
    """Write the training set of a guided-wave or tap study, resuming `output` if it was begun.

    The work runs on `workers` local processes, by default one for each core, or on the Dask
    `scheduler` at this address; the records are the same. `method="full"` gives every case a grid
    solve. A calibrated study is also varied within its `[uncertainty]`. Returns the folder, which
    `open_dataset` and `train` take.
    """
    return generate_parts(
        _with_uncertainties(study),
        output,
        scheduler=scheduler,
        workers=workers,
        method=method,
        force=force,
        preview=_preview,
    )


def _with_uncertainties(study: Any) -> Description:
    """Adds a draw for each fitted value, unless the study has its own for it."""
    if not (spread := getattr(study, "uncertainty", None)):
        return study
    table = dict(study.dataset or {})
    try:
        own = Recipe(random=table.get("random", {})).random
    except InputError:
        return study  # refused later, with its place in the file
    draws: dict[str, dict[str, Any]] = {}
    is_plain = isinstance(study.plate.material, Material) and "plate.material" not in own
    if spread.stiffness:
        key = "plate.material.youngs_modulus" if is_plain else "plate.stiffness"
        draws[key] = {"std": f"{100 * spread.stiffness} %"}
    if spread.thickness:
        draws["plate.thickness"] = {"std": spread.thickness}
    if spread.loss_factor and is_plain:
        draws["plate.material.loss_factor"] = {"std": spread.loss_factor, "min": 0, "max": 0.5}
    if spread.gain:
        draws["sensors.gain"] = {"std": spread.gain}
    for role in ("actuators", "sensors"):
        if deviations := getattr(spread, role):
            draws[f"{role}.at"] = {"std": np.sqrt(np.mean(np.square(deviations), 0)).tolist()}
    table["random"] = draws | {key: draw.model_dump(exclude_none=True) for key, draw in own.items()}
    return study.changed(dataset=table)


def _preview(folder: Path) -> bytes:
    from platewave.plots.training_sets import preview_page  # matplotlib is slow to load

    return preview_page(folder)
