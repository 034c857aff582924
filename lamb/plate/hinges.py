"""Spreads the hinges along steps over the boxes of a lattice."""

from typing import NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.plate.body import Body
from lamb.plate.raster import sides
from lamb.stencil.grid import Grid, X, Y

_SLANT = 0.25  # the sine of twice the angle from which a hinge is wholly slanting
_NUDGE = 1e-3  # of a cell: how far to either side of a hinge its sections are looked up


class Springs(NamedTuple):
    """The compliances that hinges add in series to the boxes at some sites."""

    site: NDArray
    give: NDArray  # to stretching, sliding and bending across the hinge, [site, 3, 3]
    shear: NDArray
    turn: NDArray  # the normal squared, as a complex number, times the length in cells

    def summed(self, sites: NDArray) -> Self:
        """With one entry for each of these rising sites, which include its own."""
        totals = [np.zeros((len(sites), *part.shape[1:]), part.dtype) for part in self[1:]]
        for total, part in zip(totals, self[1:], strict=True):
            np.add.at(total, np.searchsorted(sites, self.site), part)
        return type(self)(sites, *totals)


def springs(body: Body, grid: Grid, lattice: int, solid: NDArray) -> Springs:
    """`solid` is the share of each site's box. A piece of hinge goes to the four sites round it."""
    cell, outlines = grid.mean_cell, [outline for outline, _ in body.hinges]
    pieces = [np.stack(sides(shapely.segmentize(o, cell / 9))) @ [1, 1j] for o in outlines]
    start, end = np.hstack([np.zeros((2, 0), complex), *pieces])
    lengths = np.repeat([h for _, h in body.hinges], [len(p.T) for p in pieces], 0).reshape(-1, 4)
    middle, normal = (start + end) / 2, 1j * np.sign(end - start)
    beside = middle + _NUDGE * cell * np.array([[-1], [1]]) * normal
    kept = shapely.contains_xy(body.solid, beside.real, beside.imag).all(axis=0)
    give, shear = _compliances(body, beside[:, kept], lengths[kept])
    middle, normal, length = middle[kept], normal[kept], abs(end - start)[kept]

    # A spring in bending that is spread across the hinge gives to a shear force too. On a slant,
    # where the lattices would share a sharp one badly, that stands for the spring in shear.
    slant, bending = np.minimum(abs((normal**2).imag) / _SLANT, 1), give[:, 2, 2]
    variance = np.maximum(shear / bending.clip(1e-300) - cell**2 / 6, 0.15 * cell**2)
    evenly = 2 * (np.arange(len(middle)) * (5**0.5 - 1) / 2 % 1) - 1
    spread = middle + np.sqrt(3 * slant * variance) * evenly * normal
    middle = np.where(shapely.contains_xy(body.solid, spread.real, spread.imag), spread, middle)
    x, y = (index := grid.index(lattice, middle[:, None].view(float)))[:, X], index[:, Y]
    # Square to the grid, it is spread only between two centres.
    between = np.where(abs(normal.real) > 0.7, x + 0.5, y + 0.5) % 1
    shear = (1 - slant) * (shear - bending * cell**2 * between * (1 - between))

    first = y.astype(int) * grid.stride(Y) + x.astype(int)
    site = first + np.array([[0, grid.stride(X)], [grid.stride(Y), grid.stride(Y) + 1]])[..., None]
    weight = np.array([1 - y % 1, y % 1])[:, None] * [1 - x % 1, x % 1]
    weight *= length / cell**2 / (weight * solid[site]).sum(axis=(0, 1)).clip(0.25)
    *_, piece = used = np.nonzero((solid[site] > 0) & (weight > 0))
    weight, turn = weight[used], cell * normal[piece] ** 2
    return Springs(
        site[used], weight[:, None, None] * give[piece], weight * shear[piece], weight * turn
    )


def _compliances(body: Body, beside: NDArray, lengths: NDArray) -> tuple[NDArray, NDArray]:
    """Of a unit length of hinge, given the points x + iy on its two sides."""
    kinds = body.kinds_at(beside.real, beside.imag)
    thickness = np.array([section.thickness for section in body.sections])[kinds]
    thinner = np.where(thickness[0] < thickness[1], *kinds)
    gives = np.array([section.hinge_compliances for section in body.sections])[thinner]
    give = np.einsum("ph,phij->pij", lengths, gives)
    return give[:, :3, :3], give[:, 3, 3]
