"""The sheet's modes in vacuo over one void, from the grid's plate operator.

The static deflections under a lattice of smooth loads span the low modes, since a mode is the
deflection under its own inertia. One factorisation and one dense eigenproblem then give them all.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import integrate, linalg, sparse

from lamb.plate.assembly import assemble
from lamb.plate.body import Body
from lamb.plate.interpolation import interpolation
from lamb.stencil.grid import CENTRE, Grid
from lamb.stencil.operator import Operator
from platecore.cache import cached
from tap.contact import Continuum, between
from tap.mesh import Bumps, inradius
from tap.sheet import Sheet

_FEWEST_MODES = 50
RINGING_LOSS = 0.01  # with less, even short waves return to the tapper, and ring for the record
_RINGING_MODES, _RINGING_CELLS = 160, 30_000
_HEADROOM = 1.25  # modes above the band still shape the contact
_WORTH_STORING = 200  # fewer modes take a fraction of a second
_SHARPENING = 0.044
_TOLERANCE = 0.02  # at which the constants below were measured


class Resolution(NamedTuple):
    cell: float
    wavenumber: float  # of the highest mode kept
    modes: int  # about


def resolution(body: Body, omega: float, sound_wavenumber: float, tolerance: float) -> Resolution:
    """The grid and the number of modes for a band that ends at `omega`."""
    section, area, narrowest = body.section, body.solid.area, inradius(body.solid)
    fineness = (tolerance / _TOLERANCE) ** (1 / 3)
    k = max(
        float(section.flexural_wavenumber(omega * _HEADROOM)),
        (4 * np.pi * _FEWEST_MODES / area) ** 0.5,
        4 / narrowest,
    )
    if section.loss_factor < RINGING_LOSS:
        k = max(k, min((4 * np.pi * _RINGING_MODES / area) ** 0.5, 2 / section.thickness))
    cell = fineness * min(1.45 / k, (area / np.pi) ** 0.5 / 18, narrowest / 7)
    k /= min(fineness, 1) ** 0.5
    cell = min(cell, 1.7 / k, 2 / sound_wavenumber)
    if section.loss_factor < RINGING_LOSS:  # hundreds of cycles turn a tiny error into one of phase
        cell = float(np.clip((area / _RINGING_CELLS) ** 0.5, cell / 2, cell))
    return Resolution(cell, k, round(area * k**2 / (4 * np.pi)))


def grid_for(body: Body, cell: float) -> Grid:
    return Grid.covering(body.solid.bounds, cell, _SHARPENING)


@dataclass(frozen=True, eq=False)
class Modes:
    body: Body
    operator: Operator
    omega: NDArray
    unknowns: NDArray  # those of w that are free
    deflection: NDArray  # [unknown, mode], for a modal mass of 1 kg

    def at(self, points: NDArray) -> NDArray:
        """The deflections [point, mode] at points of the body."""
        rows = interpolation(self.operator, self.body, "w", points)
        return rows[:, self.unknowns] @ self.deflection

    def at_sites(self, sites: NDArray) -> NDArray:
        place = np.searchsorted(self.unknowns, sites).clip(max=len(self.unknowns) - 1)
        return self.deflection[place] * (self.unknowns[place] == sites)[:, None]


def vacuum_modes(body: Body, plan: Resolution) -> Modes:
    """Every mode whose wavenumber is below the plan's."""
    grid = grid_for(body, plan.cell)
    operator = assemble(body, grid)
    stiffness, mass, free = operator.matrices()
    field, unknown = np.divmod(free, operator.shape[1])
    site = np.r_[np.arange(grid.size), operator.homes][unknown]
    order = np.argsort(site, kind="stable")
    is_w, inertia = field[order] == 0, mass.diagonal()[order]

    stiffness = stiffness[order][:, order]
    bumps = Bumps(body.solid, plan.wavenumber).at(grid.position(CENTRE, site[order]))[0]
    loads = sparse.csr_array(sparse.diags_array(inertia * is_w) @ bumps)
    highest = body.section.flexural_mode(np.array(plan.wavenumber))[0]
    rows = np.flatnonzero(is_w)[np.argsort(unknown[order][is_w])]

    def solve() -> tuple[NDArray, NDArray]:
        basis = _solved(stiffness, loads)
        energy, deflection = loads.T @ basis, basis[rows]
        basis *= np.sqrt(inertia)[:, None]
        inverse_square, mix = softest_first(basis.T @ basis, energy)
        omega = inverse_square[inverse_square * highest**2 > 1] ** -0.5
        return omega, deflection @ (mix[:, : len(omega)] * omega / grid.mean_cell)

    key = b"".join(part.tobytes() for part in (stiffness.data, loads.data, inertia, highest))
    omega, deflection = cached("modes", key, solve) if plan.modes >= _WORTH_STORING else solve()
    return Modes(body, operator, omega, unknown[order][rows], deflection)


def softest_first(mass: NDArray, stiffness: NDArray) -> tuple[NDArray, NDArray]:
    """Eigenpairs of mass over stiffness. Redundant parts of the basis come out last, as stiff."""
    stiffness[np.diag_indices_from(stiffness)] += 1e-12 * stiffness.diagonal().max()
    values, vectors = linalg.eigh(mass, stiffness, overwrite_a=True, overwrite_b=True)
    return values[::-1], vectors[:, ::-1]


def _solved(matrix: sparse.csr_array, loads: sparse.csr_array) -> NDArray:
    """Solves a banded positive definite system, as dense blocks along a tridiagonal.

    For hundreds of loads, this is several times faster than sparse or banded solvers.
    """
    reach = np.maximum.accumulate(np.maximum.reduceat(matrix.indices, matrix.indptr[:-1])) + 1
    cuts = [0, int(reach[0])]
    while cuts[-1] < len(reach):
        cuts.append(int(max(reach[cuts[-1] - 1], min(cuts[-1] + 64, len(reach)))))
    blocks = [slice(*pair) for pair in pairwise(cuts)]

    solution = loads.toarray()
    inverses: list[NDArray] = []
    for i, block in enumerate(blocks):
        pivot = matrix[block, block].toarray()
        if i:
            link = matrix[block, blocks[i - 1]]
            pivot -= link @ np.ascontiguousarray((link @ inverses[-1]).T)
            solution[block] -= link @ solution[blocks[i - 1]]
        inverses.append(_inverse(pivot))
        solution[block] = inverses[-1] @ solution[block]
    for (later, block), inverse in zip(pairwise(blocks[::-1]), inverses[-2::-1], strict=True):
        solution[block] -= inverse @ (matrix[block, later] @ solution[later])
    return solution


def _inverse(definite: NDArray) -> NDArray:
    lower = linalg.lapack.dpotri(linalg.cholesky(definite, lower=True), lower=True)[0]
    return np.ascontiguousarray(lower + np.tril(lower, -1).T)


def missing_modes(sheet: Sheet, modes: Modes, shortest: float, loss: float) -> Continuum:
    """What a point of the sheet yields beyond both its modes and Hertz's indentation.

    Waves shorter than the wavenumber `shortest` leave it as they would on a sheet without a rim.
    """
    section, h = modes.body.section, sheet.thickness
    longest = float(section.flexural_wavenumber(modes.omega[0]))

    def solid(log_k: NDArray) -> NDArray:
        """k² times the top face's compliance in 3D, of a free layer less that of a half-space."""
        x = np.minimum(np.exp(log_k) * h, 30)
        bending = np.where(x < 0.01, x**4 / 3 * (1 + 2 * x**2 / 15), np.sinh(x) ** 2 - x**2)
        return 2 * x / (h * sheet.material.plate_modulus) * ((np.sinh(2 * x) / 2 + x) / bending - 1)

    whole = integrate.fixed_quad(solid, np.log(longest), np.log(longest + 20 / h), n=80)[0]
    counted = (longest**-2 - shortest**-2) / (2 * section.bending_stiffness)
    counted += np.log(shortest / longest) / section.shear
    k = np.geomspace(shortest, max(shortest, 2.5 / h), 80)  # as far as plate theory holds
    omega, amplitude, _ = section.flexural_mode(k)
    weights = between(amplitude**2) * np.diff(k**2) / (4 * np.pi)
    return Continuum.of(omega, np.full(len(k), loss), weights, (whole - counted) / (2 * np.pi))
