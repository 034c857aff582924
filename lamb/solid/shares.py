"""How much of each box of a grid a shape fills."""

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.plate.raster import rasterised
from lamb.stencil.grid import CENTRE, CORNER, Grid, X, Y, is_staggered

_SLIVER = 1e-4  # of a box; less counts as nothing


class Shares:
    """A grid of one row is a cross-section, and one of one site stands for a uniform plate."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._known: dict[tuple, NDArray] = {}

    def of(
        self, geometry: shapely.Geometry, lattice: int, slits: tuple[shapely.LineString, ...] = ()
    ) -> NDArray:
        """Nothing is left of a box whose differences cross a slit."""
        if (key := (geometry.wkb, lattice, slits)) not in self._known:
            share = self._filled(geometry, lattice).astype(np.float32)
            share[share < _SLIVER], share[share > 1 - _SLIVER] = 0, 1
            if slits:
                share[self._crossed(shapely.MultiLineString(slits), lattice)] = 0
            self._known[key] = share
        return self._known[key]

    def around(self, geometry: shapely.Geometry, axis: int) -> NDArray:
        """At each face normal to an axis: the two cells along it, then the two corners across."""
        cells, corners = self.of(geometry, CENTRE), self.of(geometry, CORNER)
        along, across = self.grid.stride(axis), self.grid.stride(1 - axis)
        return np.array([[cells, np.roll(cells, -along)], [np.roll(corners, across), corners]])

    def _filled(self, geometry: shapely.Geometry, lattice: int) -> NDArray:
        grid = self.grid
        if not geometry.area or grid.size == 1:
            return np.full(grid.size, geometry.area > 0)
        if grid.shape[0] > 1:
            return rasterised(geometry, grid, lattice).share
        x, y = grid.position(lattice & 1, np.arange(grid.size)).T
        line = shapely.LineString([(x[0], y[0]), (x[-1], y[0])])
        spans = shapely.bounds(shapely.get_parts(geometry & line))[:, ::2]
        ends = (spans[~np.isnan(spans[:, 0]), :, None] - x) / grid.cell[X]
        return np.diff(ends.clip(-0.5, 0.5), axis=1).sum(axis=(0, 1))

    def _crossed(self, slits: shapely.Geometry, lattice: int) -> NDArray:
        grid, is_flat = self.grid, self.grid.shape[0] > 1
        xy = grid.position(lattice if is_flat else lattice & 1, np.arange(grid.size))
        near = np.flatnonzero(shapely.intersects_xy(slits.buffer(max(grid.cell)), xy))
        crossed = np.zeros(len(near), bool)
        for axis in (X, Y)[: 1 + is_flat]:
            if lattice == CENTRE or is_staggered(lattice, axis):
                # Shifted a hair, so that a slit on a border falls in one box.
                ends = np.outer([-0.5, 0.5], np.eye(2)[axis]) + np.array([1e-6, 2e-6])
                links = shapely.linestrings(xy[near, None] + ends * grid.cell)
                crossed |= shapely.intersects(slits, links)
        return near[crossed]
