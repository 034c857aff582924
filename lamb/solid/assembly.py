"""Builds the operator of full elasticity for slabs on a grid.

Each level has the plate model's staggering: u_z at centres, and u_x and u_y on faces. A box counts
by its solid area, and there is no shear on a free surface, so every wall is free unasked.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise, product

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.plate import edges
from lamb.plate.body import Body, areas
from lamb.sections import SHEAR_STRAINS, excess_loss, least_loss
from lamb.solid.shares import Shares
from lamb.solid.slabs import Slab
from lamb.solid.supports import Supports
from lamb.stencil.grid import CENTRE, CORNER, X_FACE, Y_FACE, Grid, X, Y
from lamb.stencil.operator import Operator, Pairs, Term
from lamb.stencil.terms import difference, mean, split

_IN_PLANE = [0, 1, 2, 5]  # of a material's strains
_LEAST = 0.06  # of the shear weight on u_z: any lighter and it would shorten the step


def uniform_loss(slabs: Sequence[Slab]) -> float:
    """The loss factor that the operator leaves out, because all of the body has it."""
    return least_loss(np.array([material.elasticity for slab in slabs for material in slab.parts]))


def assemble(
    body: Body, slabs: Sequence[Slab], grid: Grid, is_section: bool, omega: float
) -> Operator:
    """A section varies along x alone. The loss is right at ω."""
    return _Assembly(body, slabs, grid, is_section).operator(omega)


class _Assembly:
    def __init__(self, body: Body, slabs: Sequence[Slab], grid: Grid, is_section: bool) -> None:
        self.body, self.slabs, self.grid, self.shares = body, slabs, grid, Shares(grid)
        self.supports = Supports(body, self.shares)
        self.axes = (X,) if is_section else (X, Y)
        self.loss_factor = uniform_loss(slabs)
        self.has_v = not is_section or any(_is_skew(m.elasticity) for s in slabs for m in s.parts)
        self.lattices: dict[str, int] = {}
        self.strains: dict[str, list[Term]] = {}
        self.law: Pairs = {}
        self.loss: Pairs = {}
        self.mass: Pairs = {}
        self._shear_weights: dict[tuple, NDArray] = {}  # many levels share each
        self._stencils: dict[tuple, list[Term]] = {}

    def operator(self, omega: float) -> Operator:
        for below, slab in pairwise([None, *self.slabs]):
            assert slab
            self._add_masses(slab)
            if below:
                self._add_shear(slab.first, [(below, below.degree), (slab, 0)])
            for j in range(slab.degree):
                if j:
                    self._add_shear(slab.first + j, [(slab, j)])
                self._add_in_plane(slab, j)
        heaviness = {at: self.supports.heaviness(at) for at in set(self.lattices.values())}
        for field, lattice in self.lattices.items():
            self.mass[field, field] *= heaviness[lattice]
        count, none = len(self.lattices) * self.grid.size, np.zeros(0, int)
        return Operator(
            self.grid,
            self.lattices,
            self.strains,
            self.law,
            self.mass,
            np.zeros(self.grid.size, np.float32),
            sparse.csr_array((0, count)),
            sparse.csr_array((0, 0)),
            [none],
            none,
            self.loss,
            omega,
        )

    def _add_masses(self, slab: Slab) -> None:
        """An unknown just outside takes a little of its neighbours', which keeps the step long."""
        for material, geometry in slab.parts.items():
            faces = [self.shares.of(geometry, 1 << axis) for axis in (X, Y)]
            area = 0.75 * self.shares.of(geometry, CENTRE) + self._onto_centres(faces) / 16
            if self.grid.shape[0] > 1:
                held = [self._shear_weight(geometry, axis, ()) for axis in (X, Y)]
                area = np.maximum(area, _LEAST * self._onto_centres(held))
            for i, weight in enumerate(slab.lobatto):
                self._add_mass(f"w{slab.first + i}", CENTRE, material.density * weight, area)
            for axis, name in enumerate("uv"[: 1 + self.has_v]):
                area = (faces[axis] + self.shares.around(geometry, axis).mean(axis=(0, 1))) / 2
                for j, weight in enumerate(slab.gauss):
                    self._add_mass(
                        f"{name}{slab.first + j}", 1 << axis, material.density * weight, area
                    )
        if slab.split.area:
            below = self.slabs[self.slabs.index(slab) - 1]
            is_open = (
                self.shares.of(areas(slab.split & slab.geometry & below.geometry), CENTRE) > 0.5
            )
            lower, upper = self._opening(slab)
            whole = self.mass[f"w{slab.first}", f"w{slab.first}"]
            self._add_mass(f"gap{slab.first}", CENTRE, -lower * upper, whole * is_open)

    def _onto_centres(self, faces: list[NDArray]) -> NDArray:
        return sum(f + np.roll(f, self.grid.stride(axis)) for axis, f in enumerate(faces))  # type: ignore[return-value]

    def _add_mass(self, field: str, lattice: int, density: float, area: NDArray) -> None:
        self.lattices[field] = lattice
        self.mass[field, field] = self.mass.get((field, field), 0) + float(density) * area

    def _opening(self, slab: Slab) -> tuple[float, float]:
        """How a delamination's two faces move as it opens by 1 about their centre of mass."""
        below = self.slabs[self.slabs.index(slab) - 1]
        lower, upper = (s.lobatto[0] * next(iter(s.parts)).density for s in (below, slab))
        return -upper / (lower + upper), lower / (lower + upper)

    def _add_in_plane(self, slab: Slab, j: int) -> None:
        n, solid = slab.first + j, slab.geometry
        cells, corners = (self.shares.of(solid, at, slab.slits) for at in (CENTRE, CORNER))
        stretch = [Term(f"w{slab.first + i}", weight) for i, weight in enumerate(slab.slope[j])]
        for other in self.slabs:
            if other.split.area and 0 <= (i := other.first - slab.first) <= slab.degree:
                moves = self._opening(other)[other is slab]
                stretch.append(Term(f"gap{other.first}", slab.slope[j, i] * moves))
        strains = {
            f"exx{n}": self._difference(f"u{n}", X, cells),
            f"eyy{n}": self._difference(f"v{n}", Y, cells),
            f"ezz{n}": stretch,
            f"exy{n}": self._difference(f"u{n}", Y, corners)
            + self._difference(f"v{n}", X, corners),
        }
        parts = [
            (slab.gauss[j] * m.elasticity[_IN_PLANE][:, _IN_PLANE], area)
            for m, area in slab.parts.items()
        ]
        self._add_strains(strains, parts, (CENTRE, CORNER), solid, slab.slits)

    def _add_shear(self, n: int, sides: list[tuple[Slab, int]]) -> None:
        """On a Lobatto level, given its place in the slabs that it belongs to."""
        height = sum(slab.lobatto[i] for slab, i in sides)
        slits = tuple(dict.fromkeys(slit for slab, _ in sides for slit in slab.slits))
        parts = []
        for materials in product(*(slab.parts.items() for slab, _ in sides)):
            area = shapely.intersection_all([area for _, area in materials])
            area = areas(area - sides[1][0].split if sides[1:] else area)
            give = sum(
                slab.lobatto[i]
                * np.linalg.inv(material.elasticity[SHEAR_STRAINS][:, SHEAR_STRAINS])
                for (slab, i), (material, _) in zip(sides, materials, strict=True)
            )
            parts.append((height**2 * np.linalg.inv(give), area))
        solid = areas(shapely.union_all([area for _, area in parts]))
        strains = {}
        for axis, name in enumerate("uv"):
            # The transpose of the slope through the thickness, as integration by parts has it.
            strains[f"g{name}{n}"] = self._difference(
                f"w{n}", axis, self.shares.of(solid, 1 << axis, slits)
            ) + [
                Term(f"{name}{slab.first + j}", -weight / height)
                for slab, i in sides
                for j, weight in enumerate(slab.gauss * slab.slope[:, i])
                if axis == X or self.has_v
            ]
        self._add_strains(strains, parts, (X_FACE, Y_FACE), solid, slits)

    def _add_strains(
        self,
        strains: dict[str, list[Term]],
        parts: list[tuple[NDArray, shapely.Geometry]],
        lattices: tuple[int, int],
        solid: shapely.Geometry,
        slits: tuple[shapely.LineString, ...],
    ) -> None:
        """With each part's complex law. The last strain lies on the second of the lattices."""
        self.strains |= {name: terms for name, terms in strains.items() if terms}
        *names, last = strains
        if any(_is_skew(law) for law, _ in parts):
            self._add_mean(last, lattices[1], solid, slits)
        for law, area in parts:
            joint_weight, own_weight = (self._weight(area, at, slits) for at in lattices)
            for pairs, matrix in (
                (self.law, law.real),
                (self.loss, excess_loss(law, self.loss_factor)),
            ):
                joint, own = split(matrix, len(names))
                entries = [
                    (a, b, joint[i, j] * joint_weight)
                    for (i, a), (j, b) in combinations_with_replacement(
                        enumerate([*names, f"mean {last}"]), 2
                    )
                    if joint[i, j]
                ] + [(last, last, own[0, 0] * own_weight)] * bool(own[0, 0])
                for a, b, values in entries:
                    if a in self.strains and b in self.strains:
                        pairs[a, b] = pairs.get((a, b), 0) + values.astype(np.float32)

    def _add_mean(self, name: str, lattice: int, solid: shapely.Geometry, slits: tuple) -> None:
        """Carries a strain to the other lattice, along one axis and then the other."""
        results = [f"midway {name}", f"mean {name}"][-len(self.axes) :]
        for axis, result in zip(self.axes[::-1], results, strict=True):
            share = self.shares.of(solid, lattice, slits)
            if (key := ("mean", lattice, axis, id(share))) not in self._stencils:
                self._stencils[key] = mean(self.grid, "", lattice, axis, share)
            self.strains[result] = [term._replace(source=name) for term in self._stencils[key]]
            name, lattice = result, lattice ^ (1 << axis)

    def _difference(self, field: str, axis: int, share: NDArray) -> list[Term]:
        if axis not in self.axes or field not in self.lattices:
            return []
        if (key := ((lattice := self.lattices[field]), axis, id(share))) not in self._stencils:
            scale, gain = 1 / self.grid.cell[axis], self.supports.gain(lattice, axis)
            self._stencils[key] = difference(self.grid, "", lattice, axis, scale, share, gain)
        return [term._replace(source=field) for term in self._stencils[key]]

    def _weight(self, area: shapely.Geometry, lattice: int, slits: tuple) -> NDArray:
        if lattice in (X_FACE, Y_FACE) and self.grid.shape[0] > 1:
            return self._shear_weight(area, lattice >> 1, slits)
        return self.shares.of(area, lattice, slits)

    def _shear_weight(self, area: shapely.Geometry, axis: int, slits: tuple) -> NDArray:
        """Along a free edge, the twisting boundary layer may be thinner than a cell."""
        if (key := (area.wkb, axis, slits)) in self._shear_weights:
            return self._shear_weights[key]
        share, outline = self.shares.of(area, 1 << axis, slits).copy(), self.body.solid
        around = self.shares.around(outline, axis)
        is_free = self.supports.clear(CENTRE, 1 << axis) == 1
        edge = np.flatnonzero(is_free & (np.ptp(around, axis=(0, 1)) > 0))
        box = self.shares.of(outline, 1 << axis)[edge]
        is_whole = abs(self.shares.around(area, axis) - around)[..., edge].max(axis=(0, 1)) < 1e-3
        section = self.body.section.averaged()
        width = np.sqrt(section.stiffness[5, 5] / section.shear) / self.grid.cell[1 - axis]
        fitted = edges.shear_weight(
            box, around[..., edge], np.full(len(edge), width), self.grid.sharpening
        )
        share[edge] = np.where(is_whole & (abs(share[edge] - box) < 1e-3), fitted, share[edge])
        self._shear_weights[key] = share
        return share


def _is_skew(law: NDArray) -> bool:
    """Whether its last strain is joined to any other."""
    return bool(abs(law[-1, :-1]).max() > 1e-9 * abs(law).max())
