"""Where a grid's field meets the closed form: its harmonics on circles within a defect's rim."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import jve

from lamb.plate.interpolation import interpolation
from lamb.plate.solver import Solver
from lamb.scattering.cylinders import Medium, principal_waves, rim_waves
from lamb.stencil.grid import X, Y
from platecore.units import Point

FIELDS = "u", "px", "v", "py", "w"
_CIRCLES = np.array([1.0, 0.55])  # of the radius; one alone is blind at its own resonances
_WEAKEST = 0.012  # of a set of patterns, the weakest that a grid can tell from its errors
# A circle has five motions: u and ψ outwards, u and ψ round it, and w.
# Motion round the circle goes as sin nθ where the rest goes as cos nθ.
_REAL_FORM = np.array([1, 1, 1j, 1j, 1])[:, None]


def circles(radius: float, count: int) -> NDArray:
    """Points x + iy, `count` on each."""
    return np.outer(radius * _CIRCLES, np.exp(2j * np.pi * np.arange(count) / count)).ravel()


def damped_inverse(matrix: NDArray) -> NDArray:
    """Like `pinv`, but weak patterns fade out: a jump between frequencies would ring in time."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    inverses = values**3 / (values**4 + (_WEAKEST * values[..., :1]) ** 4)
    return (left * inverses[..., None, :] @ right).conj().mT


def point_rows(solver: Solver, centres: Sequence[Point], offsets: NDArray) -> sparse.csr_array:
    """The rows [centre, field, offset] that read a flattened state. Fields not stepped are 0."""
    operator, cell = solver.stepper.operator, solver.grid.cell
    points = (np.array(centres)[:, None] + offsets[:, None].view(float)).reshape(-1, 2)
    blocks = [
        interpolation(operator, solver.body, field, points) / unit
        if field in operator.fields
        else sparse.csr_array((len(points), int(np.prod(operator.shape))))
        for field, unit in zip(FIELDS, (cell[X], cell[X], cell[Y], cell[Y], 1), strict=True)
    ]
    order = np.arange(len(FIELDS) * len(points)).reshape(len(FIELDS), len(centres), -1)
    return sparse.vstack(blocks, "csr")[order.swapaxes(0, 1).ravel()]


class Ports(NamedTuple):
    """Arrays run [frequency, harmonic, ...] over the four waves that reach beyond a thickness.

    A set of amplitudes runs [harmonic, cos or sin, wave], flattened.
    """

    radius: float
    waves: NDArray  # which of the medium's five they are
    fit: NDArray  # from the ten motions of the two circles to the incoming waves
    betti: NDArray  # what a receiver whose own field is an incoming wave gets from the outgoing one

    @classmethod
    def of(cls, plate: Medium, radius: float, count: int, wavenumber: float) -> Self:
        """`wavenumber` is A0's at the centre of the band."""
        waves = principal_waves(plate)

        def kept(values: NDArray) -> NDArray:
            return np.take_along_axis(values, waves[:, None, None], axis=3)

        n, k = np.arange(count)[:, None], plate.k[:, None]
        outgoing, incoming, product = rim_waves(plate, radius, count)
        outgoing, incoming = (
            kept(np.tile(_REAL_FORM, (2, 1)) * rim) for rim in (outgoing, incoming)
        )

        def regular(r: NDArray | float, order: NDArray = n) -> NDArray:
            """The incoming waves' radial functions."""
            return product * jve(order, k * r) / jve(n, k * radius) * np.exp(k.imag * (r - radius))

        motions = []
        for r in radius * _CIRCLES:
            slope = n / r - k * regular(r, n + 1) / regular(r)
            motions.append(
                kept(_REAL_FORM * plate.rim(r, slope)[:, :, :5] * regular(r)[:, :, None])
            )
        weight = np.tile([1, 1 / wavenumber, 1, 1 / wavenumber, 1], len(_CIRCLES))
        readings = np.concatenate(motions, axis=2) * weight[:, None]
        size = np.linalg.norm(readings, axis=2, keepdims=True)
        fit = np.linalg.pinv(readings / size, rcond=1e-3) / size.mT * weight

        work = incoming[:, :, 5:] * outgoing[:, :, :5] - incoming[:, :, :5] * outgoing[:, :, 5:]
        betti = np.pi * radius * np.where(n, 1, 2) * work.sum(axis=2)
        return cls(radius, waves, fit, betti)

    @property
    def harmonics(self) -> int:
        return self.fit.shape[1]

    @property
    def offsets(self) -> NDArray:
        return circles(self.radius, 2 * self.harmonics + 4)

    @property
    def patterns(self) -> NDArray:
        """From the readings at the offsets to the motions [harmonic, cos or sin, 10]."""
        n, turn = np.arange(self.harmonics)[:, None], np.split(self.offsets / self.radius, 2)[0]
        powers = turn**n * np.where(n, 2, 1) / len(turn)
        even, odd = (
            np.stack([powers.real, powers.imag], 1),
            np.stack([powers.imag, -powers.real], 1),
        )
        patterns = np.zeros((self.harmonics, 2, 5, len(FIELDS), len(turn)))
        for motion, (pattern, direction) in enumerate([(even, turn)] * 2 + [(odd, 1j * turn)] * 2):
            patterns[:, :, motion, motion % 2] = pattern * direction.real
            patterns[:, :, motion, motion % 2 + 2] = pattern * direction.imag
        patterns[:, :, 4, 4] = even
        both = np.einsum("nsmfp,cd->nscmfdp", patterns, np.eye(len(_CIRCLES)))
        return both.reshape(self.harmonics, 2, 10, -1)

    def incoming(self, readings: NDArray) -> NDArray:
        """From [..., reading, frequency] to [..., frequency, amplitude].

        The readings' time runs the grid's way, exp(iωt), and the waves' the closed form's.
        """
        patterns = self.patterns
        motions = readings.conj().mT @ patterns.reshape(-1, patterns.shape[-1]).T
        waves = (
            motions.reshape(*motions.shape[:-1], *patterns.shape[:3])
            @ self.fit[: readings.shape[-1]].mT
        )
        return waves.reshape(*waves.shape[:-3], -1)

    def scattering(self, t_matrix: NDArray) -> NDArray:
        """From a T-matrix: what a receiver gets, between its amplitudes and a source's."""
        rows = np.take_along_axis(t_matrix, self.waves[:, None, :, None], axis=2)
        blocks = np.take_along_axis(rows, self.waves[:, None, None], axis=3)
        blocks = (self.betti[..., None] * blocks).repeat(2, axis=1)
        size = 4 * blocks.shape[1]
        return np.einsum("fnij,nm->fnimj", blocks, np.eye(blocks.shape[1])).reshape(-1, size, size)
