"""The layer beyond an open side, whose drag rises as the cube of the depth.

Drag on the mass can only take energy away, so unlike a matched layer it never grows unstable.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lamb.modes.curves import Mode
from lamb.stencil.grid import CENTRE, Grid

_SLICES = 48
_COSINES = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0])


class Absorber(NamedTuple):
    depth: float = 0.0
    drag: float = 0.0  # at the far side, 1/s
    error: NDArray | float = 0.0  # what it still reflects into each trace

    def damping(self, grid: Grid, lines: list[tuple[NDArray, float]]) -> NDArray:
        """α at every site."""
        height, width = grid.shape
        x = grid.position(CENTRE, np.arange(width))[:, 0].astype(np.float32)
        y = grid.position(CENTRE, width * np.arange(height))[:, 1:].astype(np.float32)
        beyond = np.zeros(grid.shape, np.float32)
        for normal, offset in lines:
            np.maximum(beyond, float(normal[0]) * x + (float(normal[1]) * y - offset), out=beyond)
        return self.drag * (beyond.ravel() / self.depth).clip(max=1) ** 3


def reflection(omega: NDArray, k: NDArray, power: NDArray, depth: float, drag: NDArray) -> NDArray:
    """|R| [drag, cosine of incidence, frequency], with a free far side, for k ∝ ω^power."""
    along = k**2 * (1 - _COSINES[:, None] ** 2)
    ratio = np.zeros((len(drag), len(_COSINES), len(k)), complex)  # of the slope to the value
    for x in (np.arange(_SLICES, 0, -1) - 0.5) / _SLICES:
        normal = np.sqrt(k**2 * (1 - 1j * drag[:, None, None] * x**3 / omega) ** power - along)
        tangent = np.tan(normal * depth / _SLICES)
        ratio = normal * (ratio + normal * tangent) / (normal - ratio * tangent)
    incident = 1j * k * _COSINES[:, None]
    return abs((incident + ratio) / (incident - ratio))


def design(
    mode: Mode,
    weights: NDArray,
    lines: list[tuple[NDArray, float]],
    starts: NDArray,
    ends: NDArray,
    duration: float,
    allowed: float,
) -> Absorber:
    """The thinnest layer that reflects no more than `allowed` into any path from start to end."""
    omega, k, group_speed = 2 * np.pi * mode.frequency, mode.wavenumber, mode.group_speed
    normals, offsets = map(np.array, zip(*lines, strict=True))
    direct = np.linalg.norm(ends - starts[:, None], axis=-1)
    # For each side, how far apart the two are along it, and the sum of their distances from it.
    along = abs(np.einsum("abi,si->sab", ends - starts[:, None], normals[:, ::-1] * [1, -1]))
    across = 2 * offsets[:, None, None] - np.einsum("abi,si->sab", ends + starts[:, None], normals)
    power = omega / (k * group_speed)
    wavelength, speed = 2 * np.pi / (weights @ k), weights @ group_speed
    arrives = np.hypot(along, across) < duration * group_speed[weights > 1e-3].max()
    for depth in wavelength * 1.15 ** np.arange(24):
        drags = speed / depth * np.array([12, 17, 24, 34, 48])
        left = np.sqrt(reflection(omega, k, power, depth, drags) ** 2 @ weights)
        path = np.hypot(along, across + depth)
        spreading = arrives * np.sqrt(np.maximum(direct, wavelength / 6) / path)
        errors = [
            np.linalg.norm(spreading * np.interp((across + depth) / path, _COSINES, row), axis=0)
            for row in left
        ]
        best = int(np.argmin([error.max() for error in errors]))
        if errors[best].max() <= allowed:
            break
    return Absorber(float(depth), float(drags[best]), errors[best])
