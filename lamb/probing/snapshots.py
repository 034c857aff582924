"""Pictures of the wavefield."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import shapely
import xarray as xr
from numpy.typing import NDArray

from lamb.planning.alignment import turned, turned_points
from lamb.probing.prober import Prober
from lamb.stencil.grid import CENTRE, Grid, X, Y
from platecore import InputError, Setup
from platecore.progress import progress
from platecore.transducers import Transducer

MAX_VALUES = 300_000_000
_MAX_PIXELS = 600  # along a side


def _axes(setup: Setup, grid: Grid) -> list[NDArray]:
    """The x and y of cell centres over the plate, thinned out where they are very many."""
    low, high = grid.index(CENTRE, np.reshape(setup.plate.geometry.bounds, (2, 2)))
    skip = math.ceil((high - low).max() / _MAX_PIXELS)
    indices = (np.arange(np.ceil(low[a]), high[a], skip) for a in (X, Y))
    return [grid.origin[axis] + grid.cell[axis] * index for axis, index in enumerate(indices)]


def check_snapshots(setup: Setup, grid: Grid, count: int) -> None:
    each = 3 * len(setup.each_actuator) * math.prod(map(len, _axes(setup, grid)))
    if not 0 <= count <= MAX_VALUES // each:
        raise InputError(f"{count} snapshots is outside 0 to {MAX_VALUES // each} for this study")


def wavefield(setup: Setup, solvers: Sequence[Prober], count: int, turn: float = 0.0) -> xr.Dataset:
    """The mid-plane's motion, `u_z` and if it is stepped `u_x` and `u_y`; NaN off the plate.

    The solvers have the setup turned by `turn`.
    """
    x, y = _axes(setup, solvers[0].grid)
    points, solved = turned_points(np.stack(np.meshgrid(x, y), axis=-1), turn), turned(setup, turn)
    times = setup.recording.time[-1] * np.arange(1, count + 1) / count
    on_plate = shapely.intersects_xy(solvers[0].body.solid & solved.plate.geometry, *points.T).T
    actuators = solved.each_actuator
    shape = len(actuators), count, *on_plate.shape
    motions = {name: np.empty(shape, np.float32) for solver in solvers for name in solver.motions}
    with progress("Taking snapshots", len(solvers) * len(actuators) * count) as report:
        for solver, (shot, actuator) in product(solvers, enumerate(actuators)):
            for frame, values in enumerate(_frames(setup, solver, actuator, times, points)):
                for name, motion in values.items():
                    motions[name][shot, frame] = np.where(on_plate, motion, np.nan)
                report(1)
    if turn and "u_y" in motions:
        along = turned_points(np.stack([motions["u_x"], motions["u_y"]], axis=-1), -turn)
        motions["u_x"][:], motions["u_y"][:] = np.moveaxis(along, -1, 0)
    dimensions = "actuator", "frame_time", "field_y", "field_x"
    return xr.Dataset(
        {name: (dimensions, motions[name], {"units": "m"}) for name in sorted(motions)},
        {
            name: (name, values, {"units": unit})
            for name, values, unit in zip(dimensions[1:], (times, y, x), "smm", strict=True)
        },
    )


def _frames(
    setup: Setup, solver: Prober, actuator: Transducer, times: NDArray, points: NDArray
) -> Iterator[dict[str, NDArray]]:
    from scipy.ndimage import map_coordinates

    grid, centre, amplitude = solver.grid, solver.waves.centre, setup.excitation.amplitude
    # The grid's clock runs at the rate that makes the centre of the band exact.
    interval = times[0] * centre / solver.grid_omega(centre)
    steps = math.ceil(interval / solver.time_step)
    drive = setup.excitation(times[0] * np.arange(len(times) * steps) / steps) / amplitude
    stepper = solver.damped_stepper(interval / steps)
    unit = amplitude * solver.start(solver.footprints([actuator]), stepper)
    unit *= solver.gain(actuator, is_sensor=False)

    def at_points(field: str) -> NDArray:
        values = stepper.state[stepper.operator.fields.index(field), : grid.size]
        index = grid.index(stepper.operator.lattices[field], points).T[::-1]
        return map_coordinates(values.reshape(grid.shape), index, order=1, mode="nearest").T

    for part in drive.reshape(-1, steps):
        stepper.advance(part)
        yield {name: unit * size * at_points(f) for name, (f, size) in solver.motions.items()}
