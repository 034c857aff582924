"""Plane waves of the bare plate. Clear of all features, any field is a sum of them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from lamb.modes.waves import Waves
from lamb.sections import Section

_MODES = "A0", "SH0", "S0"  # from the slowest
_DIRECTIONS = 40


class Planes(NamedTuple):
    """Time runs the grid's way, exp(iωt). All the waves move the plate by about one unit."""

    k: NDArray  # [frequency, axis, wave]
    shapes: NDArray  # [frequency, field, wave], in the order of `ports.FIELDS`

    @classmethod
    def of(cls, waves: Waves, omega: NDArray) -> Self:
        angles, real = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS, omega.real
        real = real.clip(waves.omega[0], waves.omega[-1])
        decay = omega.imag - waves.section.loss_factor * real / 2
        heading, vectors, shapes = np.array([np.cos(angles), np.sin(angles)]), [], []
        for rank, name in enumerate(_MODES):
            curve = CubicSpline(waves.omega, _wavenumbers(waves, name, angles).T)
            k = curve(real) + 1j * decay[:, None] * curve(real, 1)
            vectors.append(k[:, None] * heading)
            shapes.append(_shapes(waves.section, *vectors[-1].real.swapaxes(0, 1))[..., rank].mT)
        return cls(np.concatenate(vectors, axis=2), np.concatenate(shapes, axis=2))

    def phases(self, points: NDArray) -> NDArray:
        """[frequency, point, wave], at points x + iy."""
        return np.exp(1j * np.column_stack([points.real, points.imag]) @ self.k)

    def readings(self, points: NDArray) -> NDArray:
        """[wave, reading, frequency], where the readings run [field, point]."""
        values = self.shapes[:, :, None] * self.phases(points)[:, None]
        return values.reshape(len(values), -1, values.shape[-1]).T


def _wavenumbers(waves: Waves, name: str, angles: NDArray) -> NDArray:
    """[angle, band]."""
    if not waves.directions:
        return np.tile(waves.modes[name].wavenumber, (len(angles), 1))
    known, k = np.append(waves.angles, waves.angles[0] + np.pi), waves.directions[name].wavenumber
    return CubicSpline(known, np.vstack([k, k[:1]]), bc_type="periodic")(angles)


def _shapes(section: Section, kx: NDArray, ky: NDArray) -> NDArray:
    """Of (u, ψx, v, ψy, w), [..., field, mode], from the lowest frequency up."""
    strain = np.zeros((*kx.shape, 8, 5), complex)
    for row, x in ((0, 0), (3, 1)):
        rows, fields = row + np.array([0, 1, 2, 2]), x + np.array([0, 2, 0, 2])
        strain[..., rows, fields] = 1j * np.stack([kx, ky, ky, kx], axis=-1)
    strain[..., 6, 1] = strain[..., 7, 3] = 1
    strain[..., 6, 4], strain[..., 7, 4] = 1j * kx, 1j * ky
    mass = np.eye(5)
    mass[:4, :4] = np.kron(np.eye(2), section.inertia[[[0, 1], [1, 2]]] / section.mass)
    basis = np.linalg.inv(np.linalg.cholesky(mass)).T
    strain = strain @ basis
    return basis @ np.linalg.eigh(strain.conj().mT @ section.law @ strain)[1]
