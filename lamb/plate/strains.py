"""The plate's strains, as the terms that give them from its fields, and the law between them."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lamb.sections import Section
from lamb.stencil.grid import CENTRE, CORNER, FIELDS, IN_PLANE, STRAINS, X_FACE, Y_FACE, Grid, X, Y
from lamb.stencil.operator import Pairs, Term
from lamb.stencil.terms import difference, mean, split

OF_LAW = (*IN_PLANE, "gx", "gy")  # in the order of a section's law


class Carried(NamedTuple):
    """A strain that anisotropy joins to those of another lattice, and is averaged onto it."""

    strain: str
    lattice: int
    axes: tuple[int, int]  # along which it goes there


CARRIED = {
    "mean exy": Carried("exy", CENTRE, (X, Y)),
    "mean kxy": Carried("kxy", CENTRE, (X, Y)),
    "mean gy": Carried("gy", X_FACE, (Y, X)),
}
# The law's blocks: each has strains on one lattice, and then on a second.
BLOCKS = {
    (CENTRE, CORNER): (("exx", "eyy", "kxx", "kyy"), ("exy", "kxy")),
    (X_FACE, Y_FACE): (("gx",), ("gy",)),
}


def skew_strains(sections: Sequence[Section], fields: tuple[str, ...]) -> list[str]:
    """The names in `CARRIED` that these sections need."""
    names = []
    for first, second in BLOCKS.values():
        rows, columns = (
            [OF_LAW.index(n) for n in _moved(part, fields)] for part in (first, second)
        )
        joined = np.max([s.correlation[rows][:, columns] for s in sections], axis=0) > 1e-5
        # Across an interface, any shear strain is joined if one is.
        needs = joined.any(axis=0) | (joined.any() and len(sections) > 1)
        names += [f"mean {OF_LAW[c]}" for c, need in zip(columns, needs, strict=True) if need]
    return names


def plate_strains(
    grid: Grid, fields: tuple[str, ...], skew: Sequence[str]
) -> dict[str, list[Term]]:
    def terms(field: str, axis: int | None) -> list[Term]:
        return [Term(field)] if axis is None else difference(grid, field, FIELDS[field], axis)

    strains = {
        name: [term for part in STRAINS[name].terms for term in terms(*part)]
        for name in _moved(tuple(STRAINS), fields)
    }
    for name in skew:
        source, _, (first, second) = CARRIED[name]
        lattice = STRAINS[source].lattice
        strains[f"midway {source}"] = mean(grid, source, lattice, first)
        strains[name] = mean(grid, f"midway {source}", lattice ^ (1 << first), second)
    return strains


def law_pairs(law: NDArray, grid: Grid, strains: Sequence[str], lattice: int) -> Pairs:
    """What of sections' laws [kind, 8, 8] lies on a lattice, between the grid's own strains."""
    lattices = next(pair for pair in BLOCKS if lattice in pair)
    first, second = ([name for name in part if name in strains] for part in BLOCKS[lattices])
    order = [OF_LAW.index(name) for name in first + second]
    law, names = law[:, order][..., order], first + [f"mean {name}" for name in second]
    if is_skew := any(name in strains for name in names[len(first) :]):
        law = split(law, len(first))[lattice == lattices[1]]
    if lattice == lattices[1]:
        law, names = law if is_skew else law[:, len(first) :, len(first) :], second
    scale = [grid.scale(name.removeprefix("mean ")) for name in names]
    return {
        (a, b): law[:, i, j] / (scale[i] * scale[j])
        for (i, a), (j, b) in combinations_with_replacement(enumerate(names), 2)
        if a in strains and b in strains
    }


def _moved(strains: Sequence[str], fields: tuple[str, ...]) -> list[str]:
    return [name for name in strains if STRAINS[name].terms[0][0] in fields]
