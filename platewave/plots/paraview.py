"""Wavefields and mode shapes as time series for ParaView: a .pvd file, and a .vtu a frame."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import meshio
import numpy as np
import shapely
from numpy.typing import NDArray

from platecore import InputError, Recording
from platecore.files import atomic_output, check_output
from platecore.progress import progress

if TYPE_CHECKING:
    from lamb import Dispersion
    from tap import VoidModes

_FRAMES = 24  # in a cycle of a mode
_POINTS = 16  # in the shortest wavelength, or more
_Frame = Mapping[str, NDArray]


def save_wavefield(
    recording: Recording, path: str | Path, actuator: int = 0, force: bool = False
) -> Path:
    """Write a recording's snapshots as the vector `displacement`, in metres against seconds."""
    if "u_z" not in recording.data:
        raise InputError("this recording has no wavefield; simulate it with --snapshots 60")
    if not 0 <= actuator < (count := recording.data.sizes["actuator"]):
        raise InputError(f"there is no actuator {actuator}; choose from 0 to {count - 1}")
    data = recording.data.isel(actuator=actuator)
    rows, columns = data["u_z"].dims[1:]
    points, quads = _sheet(data[columns].values, data[rows].values, columns[-1] + rows[-1])  # type: ignore[index]
    used, quads = _within(quads, np.isfinite(data["u_z"][0].values).ravel())

    def frame(number: int) -> _Frame:
        motion = np.zeros((len(used), 3), np.float32)
        for axis, name in enumerate(("u_x", "u_y", "u_z")):
            if name in data:
                motion[:, axis] = data[name][number].values.ravel()[used]
        return {"displacement": motion}

    times = data["frame_time"].values
    return _save_series(path, points[used], quads, times, map(frame, range(len(times))), force)


def save_guided_modes(
    curves: "Dispersion",
    path: str | Path,
    frequency: float | None = None,
    names: Sequence[str] | None = None,
    force: bool = False,
) -> Path:
    """Write one cycle of waves that travel along x, in a cut through the thickness.

    They are taken at the curves' frequency nearest to the one given, or else at their last. Each
    mode, or each of `names`, is a vector with a peak of 1.
    """
    row = -1 if frequency is None else abs(curves.frequency - frequency).argmin()
    frequency = float(curves.frequency[row])
    wavenumbers = {
        name: curves[name].wavenumber[row]
        for name in names or curves.modes
        if names or np.isfinite(curves[name].wavenumber[row])
    }
    shapes = {name: curves.shape(name, frequency, 41) for name in wavenumbers}
    shortest, longest = (2 * np.pi / pick(wavenumbers.values()) for pick in (max, min))
    length = min(2 * longest, 8 * shortest)
    x = np.linspace(0, length, max(math.ceil(_POINTS * length / shortest), 64) + 1)
    points, quads = _sheet(x, next(iter(shapes.values()))[0], "xz")
    waves = {
        name: (motion[:, None] * np.exp(-1j * wavenumbers[name] * x)[:, None]).reshape(-1, 3)
        for name, (_, motion) in shapes.items()
    }
    share = np.arange(_FRAMES) / _FRAMES
    frames = (
        {name: (turn * wave).real.astype(np.float32) for name, wave in waves.items()}
        for turn in np.exp(2j * np.pi * share)
    )
    return _save_series(path, points, quads, share / frequency, frames, force)


def save_natural_modes(voids: Sequence["VoidModes"], path: str | Path, force: bool = False) -> Path:
    """Write the modes over each void, one to a time step: time 1 is the lowest of each.

    The vector `displacement` has a peak of 1, and `frequency` is in hertz.
    """
    if not (count := max((len(void.frequency) for void in voids), default=0)):
        raise InputError("there are no modes to write; add a cavity, or ask for higher ones")
    sheets = [_over(void.outline, len(void.frequency)) for void in voids]
    starts = np.cumsum([0, *(len(points) for points, _ in sheets)])
    motion = np.zeros((count, starts[-1], 3), np.float32)
    frequency = np.full((count, starts[-1]), np.nan, np.float32)
    for void, (points, _), start in zip(voids, sheets, starts, strict=False):
        shapes = void.shapes(points[:, :2])
        own = slice(len(shapes)), slice(start, start + len(points))
        motion[*own, 2] = shapes / np.take_along_axis(shapes, abs(shapes).argmax(1)[:, None], 1)
        frequency[own] = void.frequency[:, None]
    points = np.concatenate([points for points, _ in sheets])
    quads = np.concatenate([starts[number] + quads for number, (_, quads) in enumerate(sheets)])
    frames = ({"displacement": u, "frequency": f} for u, f in zip(motion, frequency, strict=True))
    return _save_series(path, points, quads, np.arange(1, count + 1), frames, force)


def _sheet(along: NDArray, across: NDArray, plane: str) -> tuple[NDArray, NDArray]:
    """The points, row by row, and the quadrilaterals of a grid in a coordinate plane."""
    points = np.zeros((len(across), len(along), 3))
    points[..., "xyz".index(plane[0])], points[..., "xyz".index(plane[1])] = along, across[:, None]
    first = np.arange(points[..., 0].size).reshape(points.shape[:2])[:-1, :-1].reshape(-1, 1)
    return points.reshape(-1, 3), first + np.array([0, 1, len(along) + 1, len(along)])


def _within(quads: NDArray, is_inside: NDArray) -> tuple[NDArray, NDArray]:
    """The points of the cells that lie wholly inside, and those cells numbered anew."""
    used, numbers = np.unique(quads[is_inside[quads].all(axis=1)], return_inverse=True)
    return used, numbers.reshape(-1, 4)


def _over(outline: shapely.Polygon, modes: int) -> tuple[NDArray, NDArray]:
    """A grid over a void, whose outer points are drawn in to its rim."""
    pitch = min(math.sqrt(outline.area / max(30 * modes, 2500)), outline.area / outline.length / 5)
    low, high = np.reshape(outline.bounds, (2, 2))
    x, y = map(np.linspace, low, high, np.ceil((high - low) / pitch).astype(int) + 1)
    points, quads = _sheet(x, y, "xy")
    spots = shapely.points(points[:, :2])
    used, quads = _within(quads, shapely.dwithin(outline, spots, pitch))
    points = points[used]
    points[:, :2] = shapely.get_coordinates(shapely.shortest_line(outline, spots[used]))[::2]
    return points, quads


def _save_series(
    path: str | Path,
    points: NDArray,
    quads: NDArray,
    times: NDArray,
    frames: Iterable[_Frame],
    force: bool,
) -> Path:
    """The frames go in a folder beside the .pvd file, which appears only after them."""
    if (path := Path(path)).suffix.lower() != ".pvd":
        raise InputError(f"cannot write a time series to {path}; end its name in .pvd")
    folder = check_output(check_output(path, force).with_name(f"{path.stem}_frames"), force)
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    points, cells = points.astype(np.float32), [("quad", quads.astype(np.int32))]
    with (
        atomic_output(path, force) as index,
        atomic_output(folder, force) as draft,
        progress("Writing frames", len(times)) as advance,
    ):
        draft.mkdir()
        for number, (time, frame) in enumerate(zip(times, frames, strict=True)):
            name = f"{number:04}.vtu"
            mesh = meshio.Mesh(points, cells, dict(frame))
            meshio.vtu.write(draft / name, mesh, compression=None)  # zlib took most of the time
            file = f"{folder.name}/{name}"
            ElementTree.SubElement(collection, "DataSet", timestep=f"{time:.9g}", file=file)
            advance(1)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(index, "utf-8", xml_declaration=True)
    return path
