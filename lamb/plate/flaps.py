"""Delaminations in the plate model: over each, a flap moves apart from the rest of the section.

The usual unknowns keep the motion of the two parts' centre of mass. The flap's motion relative to
the rest is that of a second plate, clamped at the rim, whose strains add to the first one's.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.plate.body import Body, Region, Support, areas
from lamb.plate.pieces import Band
from lamb.plate.strains import BLOCKS, OF_LAW
from lamb.sections import MOTIONS, Section
from lamb.stencil.grid import FIELDS, LANES
from lamb.stencil.operator import Operator

_LEAST_REST = 5e-4  # of any stiffness or inertia, what the rest keeps in spite of a step's fit


def relative_body(body: Body) -> Body:
    """The second plate. Its stiffness and inertia are those of the two parts in series."""
    bare = body.solid - shapely.union_all([r.geometry for r in body.regions] or shapely.Polygon())
    regions, supports = [], []
    for outline, flap, _ in body.flaps:
        for geometry, whole in (Region(bare, body.section), *body.regions):
            if (common := areas(geometry & outline)).area:
                regions.append(Region(common, _in_series(whole, flap)))
        for line in shapely.get_parts(shapely.orient_polygons(outline).exterior & body.solid):
            supports += [Support(shapely.LineString(ends), True) for ends in pairwise(line.coords)]
    solid = areas(body.solid & shapely.union_all([flap.geometry for flap in body.flaps]))
    return Body(solid, regions[0].section, tuple(regions[1:]), tuple(supports))


def _in_series(whole: Section, flap: Section) -> Section:
    def reduced(both: NDArray, own: NDArray) -> NDArray:
        share = _share(both, own)
        return both @ (share - share @ share)

    law, mass = reduced(whole.law, flap.law), reduced(whole.mass_matrix, flap.mass_matrix)
    inertia, heaviness = mass[[0, 0, 3], [0, 3, 3]], mass[2, 2] / mass[0, 0]
    return replace(flap.with_law(law, 0 * law), inertia=inertia, heaviness=heaviness)


def _share(both: NDArray, own: NDArray) -> NDArray:
    """The inverse of one matrix times the other, which is a part of it."""
    root = np.linalg.inv(np.linalg.cholesky(both))
    values, axes = np.linalg.eigh(root @ own @ root.T)
    return root.T @ axes * values.clip(0, 1 - _LEAST_REST) @ axes.T @ root @ both


class Coupling:
    """What the second plate's motion adds to the first's, were both numbered alike."""

    def __init__(self, body: Body, band: Band, fields: tuple[str, ...]) -> None:
        self._body, self._band, self._fields = body, band, fields
        self._stiff, heavy = (
            np.array(
                [[_share(of(s), of(flap.section)) for s in body.sections] for flap in body.flaps]
            )
            for of in (lambda section: section.law, lambda section: section.mass_matrix)
        )
        self._lag = self._on_motions(heavy)  # how far the rest stays behind the centre of mass

    def rows(
        self,
        name: str,
        lattice: int,
        pieces: NDArray,
        strain: Callable[[str, int], sparse.csr_array],
    ) -> sparse.csr_array:
        """To a strain at some pieces. `strain` gives the rows of any strain on any lattice."""
        grid, size = self._band.grid, np.sqrt(np.diag(self._body.section.law))
        shares = self._stiff[self._kinds(lattice, self._band.pieces[lattice].site[pieces])]
        total = -strain(name, lattice)[pieces] @ self._lag
        for other in next(a + b for a, b in BLOCKS.values() if name in a + b):
            i, j = OF_LAW.index(name), OF_LAW.index(other)
            if abs(shares[:, i, j]).max() * size[i] > 1e-4 * size[j]:
                factor = shares[:, i, j] * grid.scale(name) / grid.scale(other)
                total += sparse.diags_array(factor) @ strain(other, lattice)[pieces]
        return total

    def face(self, face: str) -> sparse.csr_array:
        """To the motion of the part that has this face."""
        sides = [[flap.face == face] * len(self._body.sections) for flap in self._body.flaps]
        return self._on_motions(np.multiply.outer(sides, np.eye(len(MOTIONS)))) - self._lag

    def _kinds(self, lattice: int, sites: NDArray) -> tuple[NDArray, NDArray]:
        """The nearest flap to each, and its section."""
        points = self._band.grid.position(lattice, sites)
        tree = shapely.STRtree([flap.geometry for flap in self._body.flaps])
        return tree.nearest(shapely.points(points)), self._body.kinds_at(*points.T)

    def _on_motions(self, matrices: NDArray) -> sparse.csr_array:
        """From one for each flap and section to one on a flattened state."""
        count, sites = self._band.count, self._band.by_flaps
        own = [matrices[self._kinds(FIELDS[name], sites)][:, i] for i, name in enumerate(MOTIONS)]
        places = np.array([self._fields.index(name) * count + sites for name in MOTIONS])
        values, *indices = np.broadcast_arrays(own, places[..., None], places.T)
        kept = abs(values) > 1e-12
        shape = (len(self._fields) * count,) * 2
        return sparse.csr_array((values[kept], [index[kept] for index in indices]), shape)


def joined(
    first: Operator, second: Operator, added: sparse.csr_array, coupling: Coupling
) -> Operator:
    """Both plates. The second is all edge, and its unknowns come past the first's.

    `added` is what they add to the first's leading edge strains.
    """
    (fields, count), none = first.shape, 0 * second.damping
    is_free = np.array([second.mass.get((field, field), none) > 0 for field in first.fields])
    # They are copies of whole runs, which the kernel steps together.
    runs = np.unique(np.flatnonzero(is_free.any(axis=0)) // LANES)
    copied = (LANES * runs[:, None] + np.arange(LANES)).ravel()
    homes, total = np.r_[np.arange(first.grid.size), second.homes][copied], count + len(copied)

    def placed(each: int, parts: NDArray) -> sparse.csr_array:
        """From the joint state to one with so many unknowns."""
        field, unknown, place = parts
        indices = field * each + unknown, field * total + place
        return sparse.csr_array((np.ones(len(field)), indices), (fields * each, fields * total))

    of_first = placed(count, np.indices(first.shape).reshape(2, -1)[[0, 1, 1]])
    field, unknown = np.nonzero(is_free)
    parts = np.array([field, unknown, count + np.searchsorted(copied, unknown)])
    of_second = placed(second.shape[1], parts)[: second.edge_strain.shape[1]]
    alike = placed(count, parts[:, unknown < first.grid.size])
    added.resize(first.edge_strain.shape)
    strains = first.edge_strain @ of_first + added @ alike, second.edge_strain @ of_second
    return replace(
        first,
        mass={p: np.r_[mass, second.mass.get(p, none)[copied]] for p, mass in first.mass.items()},
        damping=np.r_[first.damping, first.damping[homes]],
        edge_strain=sparse.vstack(strains, "csr"),
        edge_law=sparse.block_diag([first.edge_law, second.edge_law], "csr"),
        edge_sites=first.edge_sites + second.edge_sites,
        edge_names=first.edge_names + second.edge_names,
        homes=np.r_[first.homes, homes],
        faces={face: of_first.T @ coupling.face(face) @ alike for face in ("top", "bottom")},
    )
