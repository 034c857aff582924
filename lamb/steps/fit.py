"""Fits a disc of plate theory to what a round step scatters in three dimensions."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigvalsh

from lamb.scattering.cylinders import (
    Law,
    Medium,
    harmonic_count,
    inverse_hankels,
    principal_waves,
    t_matrix,
)
from lamb.sections import shear_for_wave
from lamb.steps.band import DAMPING, WEIGHTS, Band
from lamb.steps.correction import Correction, corrected, rim_radius
from lamb.steps.elastic import Solid, elastic_t_matrix, rim_mesh
from lamb.steps.stacks import Stack, Step, section_of

_CONVERSIONS = np.array([[1, 0.12], [0.12, 0.12]])  # how much each counts, between A0 and S0
_FLOOR = 0.07  # of the mean amplitude: in quieter directions the error counts no further
# The error that is worth a change by a factor of e. Shear and inertia set the time step.
_PRIOR = 1e-3 * np.array(Correction(2, 4, 4, 6, 8, 12, 12, 8, 8, 8))


class Fit(NamedTuple):
    correction: Correction
    error: float  # of the scattered A0, the mean over directions
    plain_error: float  # the same without the correction


@lru_cache(maxsize=4096)
def fitted(step: Step, band: Band) -> Fit:
    problem = _Problem(step, band)
    free = np.arange(len(_PRIOR) - 2 * (not step.is_one_sided))
    values = problem.descended(free)
    misses = problem.misses(np.array([values, 0 * values]))[..., 0, 0]
    errors = np.linalg.norm(misses.reshape(2, -1), axis=1)
    return Fit(Correction(*values.tolist()), *errors.tolist())


@dataclass(frozen=True)
class _Problem:
    step: Step
    band: Band  # in the plate's own units

    @cached_property
    def omega(self) -> NDArray:
        return self.band.samples + 1j * DAMPING * self.band.omega

    @cached_property
    def _shear_factor(self) -> float:
        """The one that gives A0 its exact speed, as the plate model's does."""
        stiffness, shear, inertia = section_of(self.step.plate)
        bending = stiffness[3, 3] - stiffness[0, 3] ** 2 / stiffness[0, 0]
        rotary, square = inertia[2] - inertia[1] ** 2 / inertia[0], self.band.omega**2
        k = np.sqrt(square * inertia[0] / shear + np.sqrt(square * inertia[0] / bending))
        k = max(k, 0.3)  # for longer waves rounding would decide
        law = Solid.of(self.step.plate, rim_mesh(self.step.plate, (), 1)).law
        n = len(law.normal)
        scale = np.repeat([1, k], n)
        energy = scale * law.shear * scale[:, None]
        energy = energy + np.block(
            [[k**2 * law.normal, -k * law.poisson], [-k * law.poisson.T, law.squeezing]]
        )
        omega = np.sqrt(eigvalsh(energy.real, law.mass)[0])
        return shear_for_wave(k, omega, bending, inertia[0], rotary) / shear

    def _medium(self, stack: Stack, values: NDArray) -> Medium:
        """With each row of corrections in turn, at each frequency."""
        stiffness, shear, inertia = section_of(stack)
        parts = corrected(stiffness, shear * self._shear_factor, inertia, values, 1.0)
        omega = np.tile(self.omega, len(values))
        contraction = np.mean([sheet.contraction for sheet in self.step.plate])
        contracting = contraction**2 * min(stack[-1].top - stack[0].bottom, 1) ** 3 / 12
        stiffness, shears, inertia = (part.repeat(len(WEIGHTS), axis=0) for part in parts)
        return Medium.of(Law.of_plate(stiffness, shears, inertia, contracting * omega**2), omega)

    @cached_property
    def _plate(self) -> Medium:
        return self._medium(self.step.plate, np.zeros((1, len(_PRIOR))))

    @cached_property
    def _count(self) -> int:
        return harmonic_count(self.step.radius * self._plate.k[:, :3].real.max()) - 1

    def _pattern(self, plate: Medium, matrix: NDArray, radius: ArrayLike) -> NDArray:
        """The far field of A0 and S0 of unit power, [frequency, direction, out, in]."""
        waves, rows = principal_waves(plate)[:, ::2], np.arange(len(matrix))[:, None]
        k, size = plate.k[rows, waves], np.sqrt(plate.norm[rows, waves])
        x = k * np.reshape(radius, (-1, 1))
        rim = inverse_hankels(x, self._count) * np.exp(-1j * x)[:, None]
        matrix = matrix[rows[..., None], :, waves[:, :, None], waves[:, None]].transpose(0, 3, 1, 2)
        matrix = matrix * (rim * size[:, None])[..., None] * (rim / size[:, None])[:, :, None]
        n = np.arange(self._count)
        angles = np.pi * (np.arange(2 * self._count) + 0.5) / (2 * self._count)
        return np.einsum(
            "an,fnij->faij", np.cos(np.outer(angles, n)) * np.minimum(n + 1, 2), matrix
        )

    @cached_property
    def exact(self) -> NDArray:
        matrix = elastic_t_matrix(self.step, self._plate, self._plate.k, self.omega, self._count)
        return self._pattern(self._plate, matrix, self.step.radius)

    @cached_property
    def _weights(self) -> NDArray:
        """They make each direction's error relative to its own signal."""
        power = np.tensordot(WEIGHTS, abs(self.exact) ** 2, 1)
        mean = power.mean(axis=0)
        power = power + _FLOOR**2 * mean + _FLOOR**2 * mean[0, 0] * (_CONVERSIONS < 1)
        return _CONVERSIONS * np.sqrt(WEIGHTS[:, None, None, None] / power / len(power))

    def misses(self, values: NDArray) -> NDArray:
        """For each row of corrections, [row, frequency, direction, out, in]."""
        step, rows = self.step, len(values)
        plate = Medium(*(np.concatenate([part] * rows) for part in self._plate))
        radius = rim_radius(step.radius, values[:, 0], 1.0).repeat(len(WEIGHTS))
        matrix = t_matrix(plate, self._medium(step.inside[0], values), radius, self._count)
        pattern = self._pattern(plate, matrix, radius)
        return (pattern.reshape(rows, *self.exact.shape) - self.exact) * self._weights

    def _disorder(self, values: NDArray) -> NDArray:
        """How far a disc is from being stiffer than the plate in every way, or else softer.

        A grid follows the rim of one that is neither less well.
        """
        plate, own = section_of(self.step.plate)[0], section_of(self.step.inside[0])
        root = np.linalg.inv(np.linalg.cholesky(plate))
        ratios = np.linalg.eigvalsh(root @ corrected(*own, values, 1.0)[0] @ root.T)
        if own[0][0, 0] > 1.0001 * plate[0, 0]:
            return np.maximum(1 - ratios[:, 0], 0)
        return np.maximum(ratios[:, -1] - 1, 0)

    def descended(self, free: NDArray) -> NDArray:
        """The values of least cost, by Levenberg and Marquardt's method."""
        start = np.zeros(len(_PRIOR))
        trials = 1e-5 * np.vstack([start, np.eye(len(start))[free]])
        prior = _PRIOR * min(np.linalg.norm(self.misses(start[None])) / 0.2, 1)

        def linearised(values: NDArray) -> tuple[NDArray, NDArray]:
            rows = self.misses(values + trials).reshape(len(trials), -1).view(float)
            disorder = self._disorder(values + trials)[:, None]
            rows = np.hstack([rows, prior * (values + trials), disorder])
            return rows[0], (rows[1:] - rows[0]) / 1e-5

        values, caution = start, 1e-3
        miss, slopes = linearised(values)
        for _ in range(25):
            move = np.zeros(len(start))
            curvature = slopes @ slopes.T + caution * np.eye(len(free))
            move[free] = -np.linalg.solve(curvature, slopes @ miss)
            move /= max(abs(move).max(), 1)
            if np.sum((miss + move[free] @ slopes) ** 2) > 0.98 * miss @ miss:
                break
            trial = linearised(values + move)
            if trial[0] @ trial[0] < miss @ miss:
                values, (miss, slopes), caution = values + move, trial, caution / 10
            else:
                caution = max(10 * caution, miss @ miss / 3)
        return values
