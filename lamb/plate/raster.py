"""Exact areas, centroids and normals of a polygon within the boxes round a lattice's sites."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.stencil.grid import Grid


class Raster(NamedTuple):
    share: NDArray  # of every site's box that is inside
    cut: NDArray  # the sites whose boxes the outline crosses, rising; the rest describes them
    moment: NDArray  # first moment of the inside about the site, in cells
    normal: NDArray  # outward, times the outline's length in the box


def rasterised(geometry: shapely.Geometry, grid: Grid, lattice: int) -> Raster:
    """By Green's theorem, from the outline alone. The geometry lies within the grid."""
    start, end = (grid.index(lattice, points) + 0.5 for points in sides(geometry))
    middle, span = _split_at_boxes(start, end)
    column, row = np.floor(middle).astype(int).T
    sites, local = row * grid.shape[1] + column, middle % 1 - 0.5
    normal = span[:, ::-1] * [1, -1]

    steps = np.zeros(grid.size)
    np.add.at(steps, sites, normal[:, 0] * (local[:, 0] - 0.5))
    np.add.at(steps, sites + 1, normal[:, 0] * (-local[:, 0] - 0.5))
    rows = steps.reshape(grid.shape)[row.min() : row.max() + 1]
    np.cumsum(rows, axis=1, out=rows).round(7, out=rows)

    cut, box = np.unique(sites, return_inverse=True)
    moments, normals = np.zeros((2, len(cut), 2))
    np.add.at(moments, box, normal * (local**2 + span**2 / 12 - 0.25) / 2)
    np.add.at(normals, box, normal * grid.cell[::-1])
    return Raster(steps, cut, moments, normals)


def sides(geometry: shapely.Geometry) -> tuple[NDArray, NDArray]:
    """The starts and ends of all sides, with the inside on their left."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(geometry)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    joined = ring[1:] == ring[:-1]
    return points[:-1][joined], points[1:][joined]


def _split_at_boxes(start: NDArray, end: NDArray) -> tuple[NDArray, NDArray]:
    """The middles and spans of the pieces into which whole-number lines cut the sides."""
    owners, cuts = [np.tile(np.arange(len(start)), 2)], [np.repeat([0.0, 1.0], len(start))]
    for a, b in zip(start.T, end.T, strict=True):
        first = np.floor(np.minimum(a, b)) + 1
        counts = np.maximum(np.ceil(np.maximum(a, b)) - first, 0).astype(int)
        owner = np.repeat(np.arange(len(a)), counts)
        line = first[owner] + np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        owners.append(owner)
        cuts.append((line - a[owner]) / (b - a)[owner])
    owner, cut = np.concatenate(owners), np.concatenate(cuts)
    order = np.lexsort((cut, owner))
    owner, cut = owner[order], cut[order]
    points = start[owner] + cut[:, None] * (end - start)[owner]
    joined = owner[1:] == owner[:-1]
    return (points[1:] + points[:-1])[joined] / 2, np.diff(points, axis=0)[joined]
