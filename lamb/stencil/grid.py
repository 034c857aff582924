"""The staggered grid, and where each field and strain lives on it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

X, Y = 0, 1
# A lattice's bit for an axis is set where it sits half a cell further along that axis.
CENTRE, X_FACE, Y_FACE, CORNER = LATTICES = range(4)
LANES = 8  # a row is a whole number of the kernel's vectors
MARGIN = 6  # empty cells round the body

# Rotations and in-plane motions are stored times the cell's side, so that no difference needs
# dividing by it. `e` follows the change of area and carries the inertia of the change of
# thickness, which is what makes S0 dispersive.
FIELDS = {"w": CENTRE, "px": X_FACE, "py": Y_FACE, "u": X_FACE, "v": Y_FACE, "e": CENTRE}
BENDING, STRETCHING = ("w", "px", "py"), ("u", "v", "e")


class Strain(NamedTuple):
    """A sum of fields, each differenced along an axis or (None) taken as it is."""

    lattice: int
    terms: tuple[tuple[str, int | None], ...]
    powers: tuple[int, int]  # it is the true strain times dx and dy to these powers


STRAINS = {
    "exx": Strain(CENTRE, (("u", X),), (2, 0)),
    "eyy": Strain(CENTRE, (("v", Y),), (0, 2)),
    "exy": Strain(CORNER, (("u", Y), ("v", X)), (1, 1)),
    "kxx": Strain(CENTRE, (("px", X),), (2, 0)),
    "kyy": Strain(CENTRE, (("py", Y),), (0, 2)),
    "kxy": Strain(CORNER, (("px", Y), ("py", X)), (1, 1)),
    "gx": Strain(X_FACE, (("w", X), ("px", None)), (1, 0)),
    "gy": Strain(Y_FACE, (("w", Y), ("py", None)), (0, 1)),
    "ezz": Strain(CENTRE, (("e", None),), (1, 1)),
}
IN_PLANE = tuple(STRAINS)[:6]  # in the order of a section's stiffness


def is_staggered(lattice: int, axis: int) -> int:
    return lattice >> axis & 1


@dataclass(frozen=True)
class Grid:
    """Sites are numbered row by row. `origin` is the first cell's centre.

    A difference is δ - `sharpening` δ³, with δ the two-point one; 1/24 makes it fourth order.
    """

    origin: tuple[float, float]
    cell: tuple[float, float]
    shape: tuple[int, int]
    sharpening: float = 1 / 24

    @classmethod
    def covering(
        cls,
        bounds: tuple[float, ...],
        cell: float,
        sharpening: float = 1 / 24,
        insets: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0),
    ) -> Self:
        """Cells of at most `cell`, the outermost centres `insets` cells inside the bounds."""
        low, high = np.reshape(bounds, (2, 2))
        before, after = np.reshape(insets, (2, 2))
        count = np.maximum(np.ceil((high - low) / cell - before - after - 1e-9), 2)
        side = (high - low) / (count + before + after)
        nx, ny = count.astype(int) + 1 + 2 * MARGIN
        x, y = low + (before - MARGIN) * side
        return cls((x, y), (side[X], side[Y]), (int(ny), int(nx + -nx % LANES)), sharpening)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def mean_cell(self) -> float:
        return (self.cell[X] * self.cell[Y]) ** 0.5

    def stride(self, axis: int) -> int:
        return self.shape[1] if axis == Y else 1

    def offset(self, shift: tuple[int, int]) -> int:
        """Of the site that lies so many columns and rows on."""
        return shift[X] + shift[Y] * self.shape[1]

    def widened(self, lanes: int) -> Self:
        """With empty columns added, up to a multiple of `lanes`."""
        return replace(self, shape=(self.shape[0], self.shape[1] + -self.shape[1] % lanes))

    def scale(self, strain: str) -> float:
        """What the grid's value of a strain is divided by to give the true one."""
        return float(np.prod(np.power(self.cell, STRAINS[strain].powers)))

    def beside(self, lattice: int, sites: NDArray, axis: int, side: int) -> NDArray:
        """The sites half a cell away along an axis: below (`side` 0) or above (1)."""
        return sites + (side + is_staggered(lattice, axis) - 1) * self.stride(axis)

    def position(self, lattice: int, sites: NDArray) -> NDArray:
        row, column = np.divmod(sites, self.shape[1])
        return self._first(lattice) + np.stack([column, row], axis=-1) * self.cell

    def index(self, lattice: int, points: NDArray) -> NDArray:
        """The fractional (column, row) of points."""
        return (points - self._first(lattice)) / self.cell

    def near(self, sites: NDArray, reach: int) -> NDArray:
        """All sites within this many cells, along either axis, of the given ones."""
        for axis in (X, Y):
            sites = np.unique(sites[:, None] + self.stride(axis) * np.arange(-reach, reach + 1))
        return sites[(sites >= self.shape[1]) & (sites < self.size - self.shape[1] - 1)]

    def _first(self, lattice: int) -> NDArray:
        shift = np.array([is_staggered(lattice, X), is_staggered(lattice, Y)]) / 2
        return self.origin + shift * self.cell


def felt_along(k: NDArray, side: float, sharpening: float) -> NDArray:
    """What one difference makes of a wavenumber along its own axis."""
    two_point = 2 * np.sin(k * side / 2)
    return (two_point + sharpening * two_point**3) / side


def felt_wavenumber(
    k: NDArray, angle: NDArray | float, cell: tuple[float, float], sharpening: float
) -> NDArray:
    """The wavenumber that the differences make of a plane wave of wavenumber k."""
    parts = (
        felt_along(k * component, side, sharpening)
        for side, component in zip(cell, (np.cos(angle), np.sin(angle)), strict=True)
    )
    return np.hypot(*parts)
