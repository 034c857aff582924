"""A round feature as stacks of layers, in the plate's own units and rounded to a lattice.

Plates that differ by a per cent or two then share one solve. Each layer is averaged over the
directions in its plane, which makes a laminate a body of revolution too.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lamb.modes.curves import plate_layers
from lamb.plate.body import left_by
from lamb.sections import (
    Layer,
    moments,
    over_directions,
    plane_stress,
    plate_laws,
    sheet_layers,
    through_thickness,
)
from lamb.solid.slabs import delamination_level
from platecore import Attachment, Delamination, Plate, Thinning

_MOST_SHEETS = 8  # more are averaged in runs, as each costs three nodes

Round = Attachment | Thinning | Delamination


class Sheet(NamedTuple):
    """A layer that is alike in all directions of its plane."""

    bottom: float
    top: float
    density: float
    modulus: float  # in plane stress
    sliding: float  # C66
    shear: float  # C44
    squeezing: float  # C33
    contraction: float  # C13 / C33
    loss_factor: float


Stack = tuple[Sheet, ...]


class Units(NamedTuple):
    """A plate's thickness, mean density and mean modulus."""

    length: float
    density: float
    modulus: float

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> Self:
        table = _table(tuple(layers))
        return cls(table[:, 0].sum(), *np.average(table[:, 1:3], axis=0, weights=table[:, 0]))

    @property
    def omega(self) -> float:
        return math.sqrt(self.modulus / self.density) / self.length


class Step(NamedTuple):
    """In the plate's own units, with its mid-plane at z = 0."""

    plate: Stack
    inside: tuple[Stack, ...]  # two where it is split
    radius: float
    is_one_sided: bool

    @classmethod
    def of(cls, plate: Plate, feature: Round, lattice: float) -> Self:
        """`lattice` is the step in the logarithms. Without one, the losses are kept too."""
        layers = plate_layers(plate)
        units = Units.of(layers)
        bare = _stacked(layers, units, -0.5, 0.5, lattice)
        radius = rounded((feature.diameter or 0) / 2 / units.length, lattice)

        def share(length: float) -> float:
            """Both it and the rest stay near their values, and a half stays a half."""
            return 1 / (1 + rounded(units.length / length - 1, lattice))

        if isinstance(feature, Delamination):
            split = share(delamination_level(feature, plate) + units.length / 2) - 0.5
            return cls(
                bare, (_between(bare, -0.5, split), _between(bare, split, 0.5)), radius, False
            )
        if isinstance(feature, Thinning):
            inside = _between(bare, *left_by(feature.face, share(feature.remaining), 1))
        else:
            own = sheet_layers(feature.material, feature.thickness, plate.temperature)
            height = rounded(feature.thickness / units.length, lattice)
            if feature.face == "top":
                inside = bare + _stacked(own, units, 0.5, 0.5 + height, lattice)
            else:
                inside = _stacked(own, units, -0.5 - height, -0.5, lattice) + bare
        return cls(bare, (inside,), radius, feature.face != "both")


def rounded(value: float, lattice: float) -> float:
    return math.exp(lattice * round(math.log(value) / lattice)) if lattice else value


@lru_cache(maxsize=64)
def _table(layers: tuple[Layer, ...]) -> NDArray:
    """A row for each layer: its thickness, and a sheet's constants."""
    rows = []
    for material, thickness in layers:
        c, loss = material.elasticity.real, np.tan(np.angle(material.elasticity.trace()))
        contraction = (c[0, 2] + c[1, 2]) / (2 * c[2, 2])
        in_plane, across = plate_laws(material)
        mean = over_directions(in_plane.real)
        moduli = mean[0, 0], mean[2, 2], across.real.trace() / 2, c[2, 2]
        rows.append([thickness, material.density, *moduli, contraction, loss])
    return np.array(rows)


def _stacked(
    layers: Sequence[Layer], units: Units, bottom: float, top: float, lattice: float
) -> Stack:
    """These layers, from the lowest up, filling the heights given."""

    def constants(row: NDArray) -> tuple[float, ...]:
        _, density, modulus, *others, contraction, loss = row
        scaled = rounded(modulus / units.modulus, lattice)
        return (
            rounded(density / units.density, lattice),
            scaled,
            *(scaled * rounded(other / modulus, lattice / 2) for other in others),
            *((round(contraction / lattice) * lattice, 0) if lattice else (contraction, loss)),
        )

    runs = [np.array(list(run)) for _, run in groupby(_table(tuple(layers)), constants)]
    joined = np.array_split(np.arange(len(runs)), min(len(runs), _MOST_SHEETS))
    runs = [np.vstack([runs[i] for i in indices]) for indices in joined]
    heights = np.cumsum([run[:, 0].sum() for run in runs])
    shares = [0, *np.round(heights / heights[-1], 4)]
    return tuple(
        Sheet(
            *(bottom + (top - bottom) * share for share in shares[i : i + 2]),
            *constants(np.average(run, axis=0, weights=run[:, 0])),
        )
        for i, run in enumerate(runs)
    )


def _between(stack: Stack, bottom: float, top: float) -> Stack:
    """The part of a stack between two heights."""
    cut = (s._replace(bottom=max(s.bottom, bottom), top=min(s.top, top)) for s in stack)
    return tuple(sheet for sheet in cut if sheet.top - sheet.bottom > 1e-6)


def section_of(stack: Stack) -> tuple[NDArray, float, NDArray]:
    """Plate theory's stiffness, its shear stiffness without any factor, and its inertia."""
    bottom, top, density, modulus, sliding, shear, *_ = np.array(stack).T
    h, z = top - bottom, (top + bottom) / 2
    laws = modulus[:, None, None] * [plane_stress(nu) for nu in 1 - 2 * sliding / modulus]
    return through_thickness(h, z, laws), h @ shear, moments(h, z) @ density
