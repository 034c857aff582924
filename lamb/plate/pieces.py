"""The band along the outline, where boxes are only partly solid.

Each solid piece of a box is a point at which strain is measured, weighted by its area. Values
just outside the outline are unknowns like any other, so an edge is free without being told.
Where a crack or slot divides an unknown's surroundings, each side gets an unknown of its own.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.plate.body import Body, areas
from lamb.plate.raster import Raster, rasterised
from lamb.stencil.grid import CENTRE, CORNER, LANES, LATTICES, X_FACE, Y_FACE, Grid

_CORE = 3  # cells from the outline within which anything differs from the interior
_SLIVER = 1e-5  # of a box; less counts as nothing
_TIP_ADVANCE = 0.9  # cells: unknowns part only where a crack passes right through their square


@dataclass(frozen=True, eq=False)
class Pieces:
    """The pieces of one lattice. Those outside the core only lend values to their neighbours."""

    site: NDArray
    weight: NDArray
    centroid: NDArray  # from the site, in cells
    witness: NDArray  # a point that tells on which side of a crack the piece is; else NaN
    in_core: NDArray


class Band:
    """The pieces of all four lattices, and the unknowns that they touch.

    An unknown is numbered by its site. The doubles follow, from `grid.size` on.
    """

    def __init__(self, body: Body, grid: Grid, reach: int = 0, is_all_edge: bool = False) -> None:
        """`reach` is how many cells further than a difference any strain looks."""
        self.grid, self.is_all_edge = grid, is_all_edge
        self.solid = _with_slits(body, grid.mean_cell)
        rasters = [rasterised(self.solid, grid, lattice) for lattice in LATTICES]
        self.share = [raster.share for raster in rasters]
        under = [rasterised(areas(f.geometry & self.solid), grid, CENTRE) for f in body.flaps]
        under_flaps = np.flatnonzero(sum(raster.share for raster in under))
        self.by_flaps = grid.near(under_flaps, 3 + reach)  # where their motion strains the plate
        unusual = np.r_[rasters[CENTRE].cut, under_flaps]
        if is_all_edge:
            unusual = np.flatnonzero(rasters[CENTRE].share)
        self.core = grid.near(unusual, _CORE + reach)
        sites = grid.near(unusual, _CORE + 1 + 3 * reach)
        narrow = self._by_narrow_gaps(sites)

        self._parts: dict[int, tuple[NDArray, NDArray, NDArray]] = {}
        self.homes = np.zeros(0, int)  # the site of each double
        for lattice in (CENTRE, X_FACE, Y_FACE):
            self._divide(lattice, narrow)
        self.count = grid.size + len(self.homes)
        self.pieces = [self._pieces(n, rasters[n], sites, narrow) for n in LATTICES]

    def unknowns(self, lattice: int, axis: int | None = None, side: int = 0) -> NDArray:
        """For each piece, the unknown half a cell away along an axis, or at its own site."""
        pieces = self.pieces[lattice]
        sites = pieces.site
        if axis is not None:
            sites, lattice = self.grid.beside(lattice, sites, axis, side), lattice ^ (1 << axis)
        owners, numbers, polygons = self._parts[lattice]
        found = sites.copy()
        for i in np.flatnonzero(np.isin(sites, owners) & ~np.isnan(pieces.witness[:, 0])):
            rivals = np.flatnonzero(owners == sites[i])
            distance = shapely.distance(polygons[rivals], shapely.Point(pieces.witness[i]))
            found[i] = numbers[rivals[distance.argmin()]]
        return found

    def site_of(self, unknowns: NDArray) -> NDArray:
        sites = unknowns.copy()
        doubles = unknowns >= self.grid.size
        sites[doubles] = self.homes[unknowns[doubles] - self.grid.size]
        return sites

    def with_doubles(self, values: NDArray) -> NDArray:
        """From values at the sites to values at the unknowns."""
        return np.concatenate([values, values[self.homes]]) if len(self.homes) else values

    def total(self, unknowns: NDArray, values: NDArray) -> NDArray:
        """The sum of the pieces' values at each unknown."""
        return np.bincount(unknowns, values, self.count)

    def _by_narrow_gaps(self, sites: NDArray) -> NDArray:
        cell = max(self.grid.cell)
        void = self.solid.envelope.buffer(5 * cell) - self.solid
        wide = void.buffer(-1.5 * cell, quad_segs=4).buffer(1.65 * cell, quad_segs=4)
        gaps = (void - wide) & self.solid.convex_hull
        if not gaps.area:
            return sites[:0]
        return sites[
            shapely.intersects_xy(gaps.buffer(3 * cell), self.grid.position(CENTRE, sites))
        ]

    def _boxes(self, lattice: int, sites: NDArray, half: NDArray | float) -> NDArray:
        middle, reach = self.grid.position(lattice, sites), np.multiply(half, self.grid.cell)
        return shapely.box(*(middle - reach).T, *(middle + reach).T)

    def _solid_parts(self, boxes: NDArray) -> tuple[NDArray, NDArray]:
        """The separate solid polygons in the boxes, and the box of each."""
        inside = boxes.copy()
        crossed = ~shapely.contains_properly(self.solid, boxes)
        inside[crossed] = shapely.intersection(boxes[crossed], self.solid)
        parts, box = shapely.get_parts(inside, return_index=True)
        kept = shapely.area(parts) > _SLIVER * self.grid.mean_cell**2
        return parts[kept], box[kept]

    def _divide(self, lattice: int, sites: NDArray) -> None:
        parts, box = self._solid_parts(self._boxes(lattice, sites, 1.0))
        divided = np.bincount(box)[box] > 1
        parts, owners = parts[divided], sites[box[divided]]
        # The side on which the site itself lies keeps its number.
        distance = shapely.distance(parts, shapely.points(self.grid.position(lattice, owners)))
        order = np.lexsort((distance, owners))
        parts, owners = parts[order], owners[order]
        is_double = np.diff(owners, prepend=-1) == 0
        numbers = owners.copy()
        # Doubles come as copies of whole runs of sites, which the kernel steps together.
        rank = np.arange(len(owners)) - np.searchsorted(owners, owners)
        run, lane = np.divmod(owners[is_double], LANES)
        copies, copy = np.unique(np.stack([run, rank[is_double]]), axis=1, return_inverse=True)
        numbers[is_double] = self.grid.size + len(self.homes) + LANES * copy + lane
        self.homes = np.append(self.homes, LANES * copies[0, :, None] + np.arange(LANES))
        self._parts[lattice] = owners, numbers, parts

    def _pieces(self, lattice: int, raster: Raster, sites: NDArray, narrow: NDArray) -> Pieces:
        site = np.setdiff1d(sites, narrow)
        weight = raster.share[site] * (raster.share[site] > _SLIVER)
        centroid, witness = np.zeros((len(site), 2)), np.full((len(site), 2), np.nan)
        _, rows, cut = np.intersect1d(site, raster.cut, return_indices=True)
        centroid[rows] = raster.moment[cut] / np.maximum(weight[rows], _SLIVER)[:, None]

        # A face carries the shear of the corners on either side, so it reaches as far as they do.
        reach = {X_FACE: [0.5, 1], Y_FACE: [1, 0.5]}.get(lattice, [0.5, 0.5])
        parts, box = self._solid_parts(self._boxes(lattice, narrow, np.array(reach)))
        own = shapely.intersection(parts, self._boxes(lattice, narrow[box], 0.5))
        middles = shapely.get_coordinates(shapely.centroid(parts))
        middles -= self.grid.position(lattice, narrow[box])

        site = np.concatenate([site, narrow[box]])
        weight = np.concatenate([weight, shapely.area(own) / self.grid.mean_cell**2])
        centroid = np.concatenate([centroid, middles / self.grid.cell])
        witness = np.concatenate(
            [witness, shapely.get_coordinates(shapely.point_on_surface(parts))]
        )
        weight[weight > 1 - 1e-7] = 1
        kept = (weight > 0) | (lattice not in (CENTRE, CORNER))
        columns = site, weight, centroid.clip(-0.5, 0.5), witness, np.isin(site, self.core)
        return Pieces(*(column[kept] for column in columns))

    def link_weights(self, lattice: int, axis: int) -> tuple[NDArray, NDArray]:
        """At each unknown, the weight of this lattice's pieces just below it and just above."""
        weight = self.pieces[lattice].weight
        below, above = (self.total(self.unknowns(lattice, axis, side), weight) for side in (1, 0))
        return below, above


def _with_slits(body: Body, cell: float) -> shapely.Geometry:
    solid = body.solid
    for line, width in body.slits:
        ends, advance = shapely.get_coordinates(line), _TIP_ADVANCE * cell - width / 2
        if advance > 0:
            longer = shapely.LineString(ends + advance * (ends - ends[::-1]) / line.length)
            solid = solid - longer.buffer(1e-4 * cell, cap_style="flat")
    shapely.prepare(solid)
    return solid
