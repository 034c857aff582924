"""The part of the sheet that vibrates over one void, and the grid and smooth basis laid on it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from lamb.plate.body import Body, Support, areas
from lamb.sections import Section
from lamb.stencil.grid import CENTRE, Grid
from platecore import Plate

TOUCHING = 1e-7  # lines closer than this are the same line
_BUMP_WIDTH = 0.75  # of the bumps' spacing
_BUMP_REACH = 4.8  # widths


@dataclass(frozen=True, eq=False)
class Frame:
    """Axes along the outline: sides then follow the grid, and its rows are the short way across."""

    origin: NDArray
    axes: NDArray

    @classmethod
    def along(cls, outline: shapely.Geometry) -> Self:
        upright, turned = outline.envelope, shapely.oriented_envelope(outline)
        box = turned if turned.area < 0.999 * upright.area else upright
        sides = np.diff(shapely.get_coordinates(box)[:3], axis=0)
        lengths = np.linalg.norm(sides, axis=1)
        x, y = (sides / lengths[:, None])[int(lengths[0] > 1.001 * lengths[1])]
        return cls(np.array(box.centroid.coords[0]), np.array([[x, -y], [y, x]]))

    def local(self, points: NDArray) -> NDArray:
        return np.round((points - self.origin) @ self.axes, 12)

    def on_plate(self, points: NDArray) -> NDArray:
        return self.origin + points @ self.axes.T


def inradius(outline: shapely.Geometry) -> float:
    """The radius of the largest circle inside, to three digits."""
    circle = shapely.maximum_inscribed_circle(outline, outline.area / outline.length * 1e-4)
    return float(f"{circle.length:.3g}")


def opening(outline: shapely.Geometry, plate: Plate) -> shapely.Geometry:
    """The lines along which a void reaches the side of the specimen."""
    segments = _segments(outline)
    return shapely.multilinestrings(segments[_lie_on(segments, plate.geometry.boundary)])


def held_body(
    outline: shapely.Geometry, setback: float, plate: Plate, section: Section
) -> tuple[Body, Frame]:
    """The sheet over a void, clamped `setback` outside it, in a frame of its own."""
    solid = outline.buffer(setback, join_style="mitre", mitre_limit=1.5) if setback else outline
    is_open = not opening(outline, plate).is_empty
    if is_open:
        solid = areas(solid & plate.geometry)
    frame, segments = Frame.along(solid), _segments(solid)
    kinds = np.full(len(segments), "clamped", object)
    for start, end, kind in plate.sides if is_open else ():
        kinds[_lie_on(segments, shapely.LineString([start, end]))] = kind
    supports = tuple(
        Support(line, kind == "clamped")
        for line, kind in zip(shapely.transform(segments, frame.local), kinds, strict=True)
        if kind in ("clamped", "simply-supported")
    )
    return Body(shapely.transform(solid, frame.local), section, supports=supports), frame


def _segments(outline: shapely.Geometry) -> NDArray:
    """The sides, each with the inside on its left."""
    tidy = shapely.orient_polygons(outline.simplify(TOUCHING / 10))
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(tidy)))
    return shapely.linestrings(np.concatenate([np.stack([r[:-1], r[1:]], axis=1) for r in rings]))


def _lie_on(segments: NDArray, line: shapely.Geometry) -> NDArray:
    return shapely.covers(line.buffer(TOUCHING), segments)


class Cells(NamedTuple):
    """A quadrature: the part of each of the grid's cells that lies inside an outline."""

    sites: NDArray
    centres: NDArray
    areas: NDArray


def cells_inside(outline: shapely.Geometry, grid: Grid) -> Cells:
    centres, half = grid.position(CENTRE, np.arange(grid.size)), np.array(grid.cell) / 2
    area = shapely.contains_xy(outline, centres) * grid.mean_cell**2
    cut = np.flatnonzero(
        shapely.contains_xy(outline.boundary.buffer(1.1 * np.hypot(*half)), centres)
    )
    pieces = shapely.box(*(centres[cut] - half).T, *(centres[cut] + half).T) & outline
    area[cut] = shapely.area(pieces)
    is_solid = area[cut] > 0
    centres[cut[is_solid]] = shapely.get_coordinates(shapely.centroid(pieces[is_solid]))
    sites = np.flatnonzero(area > 1e-9 * grid.mean_cell**2)
    return Cells(sites, centres[sites], area[sites])


class Bumps:
    """Gaussians on a hexagonal lattice over an outline. They span every wave up to `wavenumber`."""

    def __init__(self, outline: shapely.Geometry, wavenumber: float) -> None:
        pitch = 2.9 / wavenumber
        near = outline.buffer(1.2 * pitch)
        reach = np.abs(near.bounds).reshape(2, 2).max(axis=0) / pitch * [1, 2 / 3**0.5]
        column, row = np.meshgrid(*(np.arange(-n - 1, n + 2) for n in reach.astype(int)))
        centres = pitch * np.stack([column + row % 2 / 2, row * 3**0.5 / 2], axis=-1).reshape(-1, 2)
        self.centres, self.width = centres[shapely.contains_xy(near, centres)], _BUMP_WIDTH * pitch

    def at(self, points: NDArray) -> list[sparse.csr_array]:
        """Their values and slopes along x and y, each [point, bump]."""
        pairs = KDTree(points).sparse_distance_matrix(
            KDTree(self.centres), _BUMP_REACH * self.width, output_type="ndarray"
        )
        value = np.exp(-((pairs["v"] / self.width) ** 2) / 2)
        slopes = (self.centres[pairs["j"]] - points[pairs["i"]]).T * value / self.width**2
        shape = len(points), len(self.centres)
        return [sparse.csr_array((a, (pairs["i"], pairs["j"])), shape) for a in (value, *slopes)]
