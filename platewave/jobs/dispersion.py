"""The files of `platewave dispersion`."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from lamb.modes.curves import dispersion, plate_layers
from lamb.modes.directions import polar
from platecore import InputError, Laminate, Piezo, Setup
from platecore.files import atomic_output, check_output
from platewave.jobs.pictures import PICTURES
from platewave.plots.dispersion import plot_dispersion, plot_polar
from platewave.reports import write_table

_MAX_FREQUENCIES = 100_000


def write_dispersion(
    setup: Setup,
    path: str | Path,
    highest: float | None = None,
    points: int = 200,
    force: bool = False,
    direction: float | str = 0.0,
) -> list[Path]:
    """Write the plate's curves as a table, and a picture beside it. Returns what it wrote.

    A laminate also gets both against direction, at the excitation's frequency.
    """
    if not 2 <= points <= _MAX_FREQUENCIES:
        raise InputError(f"{points} frequencies is outside 2 to {_MAX_FREQUENCIES:,}", "points")
    if (path := Path(path)).suffix.lower() in PICTURES:
        raise InputError(
            f"{path} is the table's name, so end it in .csv; the picture goes beside it"
        )
    plate, centre = setup.plate, setup.excitation.centre_frequency
    tables = [path, path.with_stem(f"{path.stem}-polar")][
        : 1 + isinstance(plate.material, Laminate)
    ]
    paths = [check_output(p, force) for table in tables for p in (table, table.with_suffix(".png"))]
    # By default past the first higher modes, rounded up to one digit.
    slowest = min(layer.material.shear_speed for layer in plate_layers(plate))
    usual = max(1.2 * slowest / plate.thickness, 2 * centre)
    digit = 10 ** np.floor(np.log10(usual))
    highest = np.ceil(usual / digit) * digit if highest is None else highest
    curves = dispersion(plate, highest * np.arange(1, points + 1) / points, direction)

    piezo = next((t for t in (*setup.actuators, *setup.sensors) if isinstance(t, Piezo)), None)
    columns = {"f_Hz": curves.frequency}
    for name, mode in curves.modes.items():
        columns |= {f"{name}_phase_m_s": mode.phase_speed, f"{name}_group_m_s": mode.group_speed}
    if piezo:
        columns |= {f"{name}_strain_per_V": curve for name, curve in curves.tuning(piezo).items()}
    outputs = [(columns, plot_dispersion(curves, piezo, centre))]
    if tables[1:]:
        modes, columns = polar(plate, centre), {}
        for name, one in modes.items():
            columns["direction_deg"] = np.degrees(one.direction)
            columns[f"{name}_phase_m_s"] = one.phase_speed
            columns[f"{name}_group_m_s"] = one.energy_speed
            columns[f"{name}_skew_deg"] = np.degrees(one.skew)
        outputs.append((columns, plot_polar(modes, f"{centre / 1e3:g} kHz")))

    with ExitStack() as stack:
        drafts = (stack.enter_context(atomic_output(p, force)) for p in paths)
        for columns, figure in outputs:
            rows = ([f"{v:.10g}" for v in row] for row in zip(*columns.values(), strict=True))
            write_table(next(drafts), list(columns), rows)
            figure.savefig(next(drafts), dpi=130)
    return paths
