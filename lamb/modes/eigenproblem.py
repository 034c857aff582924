"""Guided modes of a layered plate, as an eigenproblem across its thickness.

With u_x and u_y going as sin kx and u_z as cos kx, each a polynomial in z on each layer, the strain
energy is |(G0 + k G1) q|² in a basis of unit mass. The singular values of that matrix are the
frequencies at k. They come sorted and branches of one family never cross, so a mode's rank is
its name.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from lamb.sections import Layer
from platecore.laminates import turned

Family = Literal["A", "S", "L", "SH"]  # L: Lamb modes of a stack with no symmetry


class Modes(NamedTuple):
    """Every mode at some wavenumbers: [k, mode], and [k, mode, unknown] for the shapes."""

    omega: NDArray
    group_speed: NDArray
    shape: NDArray


def families(layers: Sequence[Layer]) -> tuple[Family, ...]:
    is_symmetric = all(
        a.material == b.material and abs(a.thickness / b.thickness - 1) < 1e-9
        for a, b in zip(layers, layers[::-1], strict=True)
    )
    return ("A", "S", "SH") if is_symmetric else ("L", "SH")


@dataclass(frozen=True, eq=False)
class Problem:
    layers: tuple[Layer, ...]
    degree: int
    along: NDArray  # unknowns -> coefficients of u_x
    sideways: NDArray  # of u_y
    across: NDArray  # of u_z
    g0: NDArray
    g1: NDArray

    def modes(self, k: NDArray) -> Modes:
        # Singular values keep a slow flexural mode accurate where eigenvalues would lose it.
        left, omega, right = np.linalg.svd(
            self.g0 + k[:, None, None] * self.g1, full_matrices=False
        )
        group = np.einsum("kim,kmi->km", left, right @ self.g1.T)
        return Modes(omega[:, ::-1], group[:, ::-1], right[:, ::-1])

    def wavenumbers(self, omega: float) -> NDArray:
        """Every real k at this frequency. Scaling u_z by k makes the problem linear in k²."""
        z = np.count_nonzero(self.across, axis=0) > 0
        mixed = self.g0.T @ self.g1 + self.g1.T @ self.g0
        constant = self.g0.T @ self.g0 - omega**2 * np.eye(len(z)) + mixed * z[:, None]
        squares = -np.linalg.eigvals(np.linalg.solve(self.g1.T @ self.g1 + mixed * z, constant))
        return np.sqrt(squares.real[(squares.imag == 0) & (squares.real > 0)])

    def displacement(self, shape: NDArray, height: NDArray) -> tuple[NDArray, ...]:
        """The motion along, sideways and across, [..., height], at heights above its bottom."""
        values = _basis(self.layers, self.degree, height)[0]
        return tuple(shape @ (values @ part).T for part in (self.along, self.sideways, self.across))


def _basis(layers: Sequence[Layer], degree: int, height: NDArray) -> tuple[NDArray, NDArray]:
    """Values and slopes [height, function]: on each layer two hats with bubbles between them."""
    coefficients = np.zeros((degree + 1, degree + 1))
    coefficients[:2, [0, -1]] = [[0.5, 0.5], [-0.5, 0.5]]
    inner = np.arange(1, degree)
    coefficients[inner + 1, inner], coefficients[inner - 1, inner] = 1, -1
    levels = np.cumsum([0, *(layer.thickness for layer in layers)])
    home = np.searchsorted(levels[1:-1], height)
    thickness = np.diff(levels)[home]
    x = 2 * (height - levels[home]) / thickness - 1
    values, slopes = np.zeros((2, len(height), len(layers) * degree + 1))
    own = np.arange(len(height))[:, None], degree * home[:, None] + np.arange(degree + 1)
    values[own] = legendre.legval(x, coefficients).T
    slopes[own] = (legendre.legval(x, legendre.legder(coefficients)) * 2 / thickness).T
    return values, slopes


def is_principal(layers: Sequence[Layer], direction: float) -> bool:
    """Whether Lamb and SH modes are separate in this direction."""
    laws = np.array([turned(material.elasticity.real, -direction) for material, _ in layers])
    return bool(abs(laws[:, [0, 2, 3], [5, 5, 4]]).max() < 1e-9 * laws.max())


@lru_cache(maxsize=64)
def problem(
    layers: tuple[Layer, ...],
    family: Family,
    degree: int,
    direction: float = 0,
    joined: bool = False,
) -> Problem:
    """For waves that travel at `direction` from x. If `joined`, a family holds its SH modes too."""
    x, weight = legendre.leggauss(degree + 1)
    h = np.array([layer.thickness for layer in layers])[:, None]
    height = (np.cumsum(h)[:, None] + h * (x - 1) / 2).ravel()
    root = np.sqrt(h * weight / 2)
    density = (root * np.sqrt([[material.density] for material, _ in layers])).reshape(-1, 1)
    values, slopes = _basis(layers, degree, height)

    def unit_mass(parity: int) -> NDArray:
        space = np.eye(values.shape[1])
        if parity:
            left, size, _ = np.linalg.svd(space + parity * np.linalg.lstsq(values, values[::-1])[0])
            space = left[:, size > 1]
        return space @ np.linalg.inv(np.linalg.qr(density * values @ space, "r"))

    parity = {"S": 1, "A": -1}.get(family, 0)
    moves = (False, True, False) if family == "SH" else (True, joined, True)
    level, upright = unit_mass(parity), unit_mass(-parity)
    spaces = [
        space[:, : None if m else 0]
        for space, m in zip((level, level, upright), moves, strict=True)
    ]
    along, sideways, across = (
        np.hstack([s * (i == j) for j, s in enumerate(spaces)]) for i in range(3)
    )

    # The strains (xx, zz, yz, xz, xy) that the family has, without k and for each unit of it.
    none, used = 0 * values @ along, np.flatnonzero(np.array(moves)[[0, 2, 1, 0, 1]])
    plain = [none, slopes @ across, slopes @ sideways, slopes @ along, none]
    by_k = [values @ along, none, none, -values @ across, values @ sideways]
    kept = np.array([0, 2, 3, 4, 5])[used]
    laws = [turned(m.elasticity.real, -direction)[np.ix_(kept, kept)] for m, _ in layers]
    roots = np.repeat(np.linalg.cholesky(laws).mT, len(x), axis=0) * root.reshape(-1, 1, 1)
    g0, g1 = (
        (roots @ np.stack(strains, axis=1)[:, used]).reshape(-1, along.shape[1])
        for strains in (plain, by_k)
    )
    return Problem(layers, degree, along, sideways, across, g0, g1)


def resolving(layers: Sequence[Layer], omega: float) -> int:
    """The degree of polynomials enough for nine digits at this frequency."""
    turns = max(omega * layer.thickness / layer.material.shear_speed for layer in layers)
    return min(2 * int(0.35 * turns) + 12, 4 + int(4 * turns) + 8 // len(layers))
