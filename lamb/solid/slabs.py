"""The body cut into level slabs, each with its own staggered differences through the thickness.

In a slab u_z and the transverse shear lie on Lobatto levels, which include its two faces. The
in-plane motion and the other stresses lie on the Gauss levels between them. So every surface is
a level, and the error falls faster than any power of the number of levels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from numpy.polynomial import legendre
from numpy.typing import NDArray

from lamb.plate.body import Body, areas, left_by, slit_of
from platecore import Crack, Delamination, Hole, Laminate, Material, Plate, Ply, Stiffener, Thinning
from platecore.defects import Defect

_MAX_DEGREE = 6  # beyond it the outer levels crowd together and shorten the time step
_SAME_LEVEL = 0.004  # of the plate's thickness


class Rule(NamedTuple):
    """For a slab of unit thickness."""

    lobatto: NDArray  # the weight of each level
    gauss: NDArray
    slope: NDArray  # [Gauss level, Lobatto level]


@cache
def rule(degree: int) -> Rule:
    polynomial = legendre.Legendre.basis(degree)
    levels, (between, weights) = np.r_[-1, polynomial.deriv().roots(), 1], legendre.leggauss(degree)
    slopes = legendre.legder(np.linalg.inv(legendre.legvander(levels, degree)))
    lobatto = 1 / (degree * (degree + 1) * polynomial(levels) ** 2)
    return Rule(lobatto, weights / 2, 2 * legendre.legval(between, slopes).T)


@dataclass(frozen=True, eq=False)
class Slab:
    bottom: float
    thickness: float
    first: int  # the number of its lowest level of either kind
    degree: int  # how many Gauss levels it has
    parts: dict[Material | Ply, shapely.Geometry]
    slits: tuple[shapely.LineString, ...]  # which cut right through it
    split: shapely.Geometry  # where it is delaminated from the slab below

    @property
    def geometry(self) -> shapely.Geometry:
        return areas(shapely.union_all(list(self.parts.values())))

    @property
    def slope(self) -> NDArray:
        return rule(self.degree).slope / self.thickness

    @property
    def gauss(self) -> NDArray:
        return rule(self.degree).gauss * self.thickness

    @property
    def lobatto(self) -> NDArray:
        return rule(self.degree).lobatto * self.thickness


def delamination_level(defect: Delamination, plate: Plate) -> float:
    """Its z, from the mid-plane."""
    if defect.below_ply and isinstance(plate.material, Laminate):
        above = plate.material.stack(plate.thickness)[-defect.below_ply :]
        return plate.thickness / 2 - sum(thickness for _, thickness in above)
    return plate.thickness / 2 - defect.depth if defect.depth else 0.0


def interfaces(plate: Plate, body: Body, features: Sequence[Defect | Stiffener]) -> list[float]:
    """Every z at which something changes. The bare plate's own come first among close ones."""
    wanted = [z for _, layup in body.stacks for z in layup.levels]
    wanted += [delamination_level(f, plate) for f in features if isinstance(f, Delamination)]
    wanted += [
        _uncut(f, plate)[f.face == "top"] for f in features if isinstance(f, Crack) and f.depth
    ]
    levels: list[float] = []
    for z in wanted:
        if all(abs(z - level) > _SAME_LEVEL * plate.thickness for level in levels):
            levels.append(z)
    return sorted(levels)


def sliced(
    plate: Plate,
    body: Body,
    features: Sequence[Defect | Stiffener],
    levels: Sequence[float],
    fineness: float,
) -> list[Slab]:
    """The slabs between these levels. One as thick as the plate gets `fineness` Gauss levels."""
    slits = [
        (s, _uncut(f, plate))
        for f in features
        if isinstance(f, Crack | Hole | Thinning) and (s := slit_of(f))
    ]
    splits = [
        (min(levels[1:-1], key=lambda z: abs(z - delamination_level(f, plate))), f.geometry)
        for f in features
        if isinstance(f, Delamination) and levels[1:-1]
    ]
    slabs: list[Slab] = []
    for bottom, top in pairwise(levels):
        middle, parts = (bottom + top) / 2, dict[Material | Ply, shapely.Geometry]()
        for geometry, layup in body.stacks:
            if 0 < (n := int(np.searchsorted(layup.levels, middle))) <= len(layup.layers):
                material = layup.layers[n - 1].material
                parts[material] = areas(geometry | parts.get(material, shapely.Polygon()))
        cuts = tuple(slit.line for slit, (low, high) in slits if not low < middle < high)
        # Going by the root gives every slab much the same time step.
        count = math.ceil(fineness * ((top - bottom) / plate.thickness) ** 0.5 - 1e-6)
        pieces = math.ceil(count / _MAX_DEGREE)
        for z in np.linspace(bottom, top, pieces + 1)[:-1] if parts else ():
            split = shapely.union_all([area for level, area in splits if level == z])
            first, degree = sum(slab.degree for slab in slabs), math.ceil(count / pieces)
            slabs.append(Slab(z, (top - bottom) / pieces, first, degree, parts, cuts, split))
    return slabs


def _uncut(feature: Crack | Hole | Thinning, plate: Plate) -> tuple[float, float]:
    """The z between which a feature leaves the body whole."""
    if isinstance(feature, Thinning):
        return left_by(feature.face, feature.remaining, plate.thickness)
    if isinstance(feature, Hole) or not feature.depth:
        return 0.0, 0.0
    root = plate.thickness / 2 - feature.depth
    return (-math.inf, root) if feature.face == "top" else (-root, math.inf)
