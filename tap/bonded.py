"""A bonded area: the sheet and its backing as layers without sides, in 3D elasticity.

A point load is a sum over wavenumbers k. At each, the stack has modes across its thickness.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import integrate, linalg, special

from lamb.modes.eigenproblem import problem
from tap.air import DENSITY
from tap.contact import Continuum, between
from tap.sheet import Sheet
from tap.study import SOUND_SPEED, Backing

_DEGREE = 5
_K_STEP = 0.06  # relative
_FASTEST = 2 * np.pi * 50e3  # the highest ω that matters to a contact
_MOST_SLICES = 10  # a wavelength thick, in each material


class BondedArea:
    """The top face's compliance at each `k` is Σ `weights` / (s² + `loss` ω s + ω²)."""

    def __init__(self, sheet: Sheet, backing: Backing) -> None:
        self._sheet = sheet
        highest = max(7 / sheet.thickness, 3 * _FASTEST / sheet.material.shear_speed)
        layers = _slices(sheet, 4 / highest)
        if backing.material and backing.thickness:
            layers += _slices(Sheet(backing.material, backing.thickness), sheet.thickness)
        layers.reverse()
        height = sum(layer.thickness for layer in layers)
        reach = np.arcsinh(highest * height)
        self.k = np.sinh(np.linspace(0, reach, int(reach / _K_STEP))) / height

        stack = problem(tuple(layers), "L", _DEGREE)
        along, _, across = stack.displacement(np.eye(stack.g0.shape[1]), np.array([0, height]))
        free = linalg.null_space([along[:, 0], across[:, 0]])
        strain = stack.g0 @ free + self.k[:, None, None] * (stack.g1 @ free)
        squares, shapes = np.linalg.eigh(strain.mT @ strain)
        self.omega, self.weights = np.sqrt(squares), (across[:, 1] @ free @ shapes) ** 2
        energy = ((strain @ shapes) ** 2).reshape(len(self.k), 3, len(layers), -1, len(free.T))
        losses = [layer.material.loss_factor for layer in layers]
        self.loss = np.einsum("kalgm,l->km", energy, losses) / squares

    def contact(self, radius: float) -> Continuum:
        """The point's motion, less the indentation of a half-space that Hertz's law has counted."""
        blur = np.exp(-((self.k * radius) ** 2) / np.pi)  # the contact is not a point
        static = self.k * (self.weights / self.omega**2).sum(axis=1)
        half_space = 2 / self._sheet.material.plate_modulus
        total = integrate.trapezoid(blur * (static - half_space), self.k) / (2 * np.pi)
        rings = between(blur) * np.diff(self.k**2) / (4 * np.pi)
        return Continuum.of(self.omega, self.loss, between(self.weights) * rings[:, None], total)

    def sound(self, offset: tuple[float, float, float], s: NDArray) -> NDArray:
        """The pressure at the microphone for a unit force."""
        aside, height = np.hypot(*offset[:2]), offset[2]
        highest = abs(s).max()
        rings = min(np.searchsorted(self.k, highest / SOUND_SPEED + 12 / height), len(self.k) - 1)
        pressure = np.zeros_like(s)
        for ring in range(rings):
            low, high = self.k[ring : ring + 2]
            k = np.linspace(low, high, int((high - low) * aside / 0.3) + 2)[:, None]
            # exp(-γz)/γ is singular where sound grazes the sheet, but its integral is not.
            reach = np.exp(-height * np.sqrt(k**2 + (s / SOUND_SPEED) ** 2))
            carried = (special.j0(between(k) * aside) * -np.diff(reach, axis=0)).sum(axis=0)
            pressure += self._compliance(ring, s, highest) * carried / height
        return -DENSITY * s**2 * pressure / (2 * np.pi)

    def _compliance(self, ring: int, s: NDArray, highest: float) -> NDArray:
        """The mean between two wavenumbers. Sampling either would add echoes that are not there."""
        omega, loss = self.omega[ring : ring + 2], self.loss[ring : ring + 2]
        weights = self.weights[ring : ring + 2].mean(axis=0)
        slow = omega.min(axis=0) < 3 * highest
        low, high = s**2 + (loss * omega)[:, slow, None] * s + omega[:, slow, None] ** 2
        rise = high / low - 1
        rise[abs(rise) < 1e-6] = 1e-6
        return (
            weights[slow] @ (np.log1p(rise) / (rise * low)) + (weights / omega.prod(axis=0)) @ ~slow
        )


bonded_area = lru_cache(maxsize=8)(BondedArea)


def _slices(layer: Sheet, first: float) -> list[Sheet]:
    """From the top down, each thicker than the last, until they are a wavelength thick."""
    thickest = max(layer.material.shear_speed / 25e3, layer.thickness / _MOST_SLICES)
    thicknesses = [min(first, thickest)]
    while sum(thicknesses) < layer.thickness:
        thicknesses.append(min(3 * thicknesses[-1], thickest))
    return [Sheet(layer.material, t * layer.thickness / sum(thicknesses)) for t in thicknesses]
