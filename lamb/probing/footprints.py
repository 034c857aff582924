"""How a transducer pushes on the grid, which by reciprocity is also what it reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.matching.isotropic import Match
from lamb.plate.body import Body
from lamb.plate.interpolation import interpolation
from lamb.sections import Section
from lamb.stencil.operator import Operator
from platecore import Piezo
from platecore.transducers import Transducer


def strength(transducer: Transducer, section: Section, is_sensor: bool) -> float:
    """From a mean over the face to volts or metres, or from the drive to a force on that mean."""
    if not isinstance(transducer, Piezo):
        return 1.0
    section = section.averaged()
    # The disc's own stiffness takes up part of its stroke; this is the static share left.
    own = transducer.youngs_modulus * transducer.thickness / (1 - transducer.poisson_ratio)
    lever = (
        section.faces[transducer.face == "top"] - section.stiffness[0, 3] / section.stiffness[0, 0]
    )
    give = (1 / section.stiffness[0, 0] + lever**2 / section.bending_stiffness) / 2
    charge = -transducer.stress_constant * transducer.area / (1 + own * give)
    return charge / transducer.capacitance if is_sensor else charge


@dataclass(frozen=True)
class Aperture:
    """Points on a transducer, close enough for a grid. In a section it is a strip along y."""

    transducer: Transducer
    cell: float
    is_strip: bool = False

    def face(self) -> tuple[NDArray, NDArray]:
        """Points, and the weights that give a mean."""
        outer, inner = self._radii
        x, weights = np.polynomial.legendre.leggauss(int(np.ceil(2 + outer / self.cell)))
        radii = inner + (outer - inner) * (x + 1) / 2
        weights = np.repeat(weights * (1 if self.is_strip else radii), len(self._turn))
        return self._points(radii), weights / weights.sum()

    def rim(self) -> tuple[NDArray, NDArray]:
        """Points, and the weights [point, axis] that give a vector's mean divergence."""
        outer, inner = self._radii
        rims, power = np.array([outer, inner] if inner else [outer]), 2 - self.is_strip
        lengths = power * rims ** (power - 1) * [1, -1][: len(rims)] / (outer**power - inner**power)
        outward = np.outer(lengths, self._turn) / len(self._turn)
        return self._points(rims), outward.reshape(-1, 1).view(float)

    @property
    def _radii(self) -> tuple[float, float]:
        return self.transducer.diameter / 2, getattr(self.transducer, "inner_diameter", 0.0) / 2

    @property
    def _turn(self) -> NDArray:
        if self.is_strip:
            return np.array([1, -1], complex)
        count = 4 * int(np.ceil(1.5 + self._radii[0] / self.cell))
        return np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)

    def _points(self, radii: NDArray) -> NDArray:
        return np.outer(radii, self._turn).reshape(-1, 1).view(float) + self.transducer.centre


def summed(parts: Sequence[tuple[sparse.csr_array, NDArray]]) -> sparse.csr_array:
    """One row: the sum of many, each with its weight."""
    values = np.concatenate(
        [r.data * np.repeat(weights, np.diff(r.indptr)) for r, weights in parts]
    )
    columns = np.concatenate([rows.indices for rows, _ in parts])
    return sparse.csr_array((values, (0 * columns, columns)), (1, parts[0][0].shape[1]))


def footprint(
    transducer: Transducer, operator: Operator, body: Body, match: Match
) -> sparse.csr_array:
    """The row that gives the transducer's mean u_z, or areal strain, from a plate's state."""
    aperture, parts = Aperture(transducer, operator.grid.mean_cell), []

    def add_mean_divergence(fields: tuple[str, str], factor: float) -> None:
        points, outward = aperture.rim()
        for field, weights, side in zip(fields, outward.T, operator.grid.cell, strict=True):
            parts.append((interpolation(operator, body, field, points), factor / side * weights))

    if "w" in operator.fields:
        (of_w, of_rotation), (points, weights) = (
            match.coupling("A0", transducer)[0],
            aperture.face(),
        )
        parts.append((interpolation(operator, body, "w", points), of_w * weights))
        face = int(transducer.face == "top")
        # On a thinning or an attachment, the face is at another height.
        lift = body.section_at(transducer.centre).faces[face] - body.section.faces[face]
        add_mean_divergence(("px", "py"), of_rotation + lift * isinstance(transducer, Piezo))
    if "u" in operator.fields:
        add_mean_divergence(("u", "v"), match.coupling("S0", transducer)[0][0])
    row = summed(parts)
    return row + row @ operator.faces[transducer.face] if operator.faces else row
