"""Matches the waves on a grid to those of exact elasticity.

The sharpening of the differences makes the slowest mode equally fast in all directions, and a
shift of frequency then makes it exact. S0 gets there by its stiffness and its contraction.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from lamb.modes.waves import Waves
from lamb.plate.assembly import Contraction
from lamb.sections import Section
from lamb.stencil.grid import felt_wavenumber
from platecore import Piezo
from platecore.transducers import Transducer

ANGLES = np.linspace(0, np.pi / 2, 9)
_MEAN = np.r_[0.5, np.ones(7), 0.5] / 8


def sharpening(k: NDArray, weights: NDArray, cell: float) -> float:
    """The one at which waves along a row and along a diagonal differ least."""

    def gap(value: float) -> NDArray:
        along, diagonal = (felt_wavenumber(k, a, (cell, cell), value) for a in (0, np.pi / 4))
        return along - diagonal

    slope = gap(1.0) - gap(0.0)
    return float(np.clip(-(weights @ (gap(0.0) * slope)) / (weights @ slope**2), 1 / 24, 0.07))


def in_plane_change(section: Section, stiffening: float, shear: float) -> NDArray:
    """Of the strains, that multiplies the plate modulus by one and SH0's speed by the other."""
    a11, a66 = section.stiffness[0, 0], section.stiffness[2, 2]
    areal = np.sqrt((stiffening * a11 - shear**2 * a66) / (a11 - a66))
    change = np.eye(6)
    change[:3, :3] *= shear
    change[:2, :2] += (areal - shear) / 2
    return change


@dataclass(frozen=True, eq=False)
class Match:
    waves: Waves
    slowest: str  # A0, or SH0 where only stretching is stepped
    weights: NDArray  # of each sample of the band
    cell: tuple[float, float]
    sharpening: float

    def __post_init__(self) -> None:
        self.waves.check_plate()

    def felt(self, name: str, stretch: float = 1.0) -> NDArray:
        """What the differences make of a mode's exact wavenumbers, [angle, band]."""
        k = stretch * self.waves.modes[name].wavenumber
        return felt_wavenumber(k, ANGLES[:, None], self.cell, self.sharpening)

    def _slow_omega(self, felt: NDArray) -> NDArray:
        section = self.waves.section
        return (
            section.flexural_mode(felt)[0] if self.slowest == "A0" else section.shear_speed * felt
        )

    @cached_property
    def _warp(self) -> Polynomial:
        ratio = self._slow_omega(_MEAN @ self.felt(self.slowest)) / self.waves.omega
        x = self.waves.omega / self.waves.top
        return Polynomial.fit(x, ratio, 3, [0, 1], w=np.sqrt(self.weights + 1e-6), window=[0, 1])

    def grid_omega(self, omega: NDArray | float) -> NDArray:
        """The frequency at which the grid has the wavelengths that the plate has at ω."""
        return np.multiply(omega, self._warp(omega / self.waves.top))

    def wavenumber_error(self) -> NDArray:
        """What remains for the slowest mode, [angle, band]."""
        waves = self.waves
        miss = self._slow_omega(self.felt(self.slowest)) - self.grid_omega(waves.omega)
        return miss / waves.modes[self.slowest].group_speed

    @cached_property
    def _s0(self) -> tuple[float, Contraction]:
        """The factor on the plate modulus, and the contraction, that give S0 its dispersion."""
        waves, section = self.waves, self.waves.section
        felt, omega = _MEAN @ self.felt("S0"), self.grid_omega(waves.omega)
        # The true resonance where the time step allows it; either way it is far above the band.
        resonance = section.shear_speed * min(4.5 / section.thickness, 2.5 / max(self.cell))
        slowness = (section.plate_speed * felt / omega) ** 2
        contracting = felt**2 / (1 - (omega / resonance) ** 2)
        fit = Polynomial.fit(contracting, slowness, 1, w=np.sqrt(self.weights + 1e-9)).convert()
        constant, slope = np.pad(fit.coef, (0, 1))[:2]
        if not 0 < slope < (0.3 * section.thickness) ** 2:
            slope = np.clip(slope, 0, (0.3 * section.thickness) ** 2)
            constant = self.weights @ (slowness - slope * contracting)
        return 1 / constant, Contraction(section.mass * slope / constant, resonance)

    @property
    def contraction(self) -> Contraction:
        return self._s0[1]

    def _s0_omega(self, felt: NDArray) -> tuple[NDArray, NDArray]:
        """ω of the grid's S0, and its areal strain for a unit modal mass."""
        section, (factor, (inertia, resonance)) = self.waves.section, self._s0
        square = factor * (section.plate_speed * felt) ** 2
        omega_square, follow = square, np.ones_like(felt)
        for _ in range(8):
            follow = 1 / (1 - omega_square / resonance**2)
            omega_square = square / (1 + inertia / section.mass * felt**2 * follow)
        return np.sqrt(omega_square), felt / np.sqrt(section.mass + inertia * (felt * follow) ** 2)

    @cached_property
    def _in_plane_change(self) -> NDArray:
        waves, section = self.waves, self.waves.section
        shear = self.weights @ (
            self.grid_omega(waves.omega) / (section.shear_speed * (_MEAN @ self.felt("SH0")))
        )
        return in_plane_change(section, self._s0[0], shear)

    def speed_errors(self) -> dict[str, NDArray]:
        """What plate theory leaves in the modes' frequencies [angle, band], beyond the grid's."""
        return {}

    def adjusted(self, section: Section) -> Section:
        """With its stiffness in the plane changed very slightly, to suit S0 and SH0."""
        change = self._in_plane_change
        return replace(section, stiffness=change @ section.stiffness @ change)

    def coupling(self, name: str, transducer: Transducer) -> tuple[NDArray, NDArray]:
        """The factors that make a transducer feel a mode as it does in exact elasticity.

        They apply to the means of w and div ψ for A0, and of div u for S0. The relative error
        that they leave over the band comes with them.
        """
        waves, mode = self.waves, self.waves.modes[name]

        def wave(stretch: float) -> tuple[NDArray, ...]:
            felt = _MEAN @ self.felt(name, stretch)
            return waves.section.flexural_mode(felt) if name == "A0" else self._s0_omega(felt)

        omega, *felt_by = wave(1.0)
        felt_by[-1] = felt_by[-1] * mode.wavenumber / (_MEAN @ self.felt(name))
        slope = (wave(1.0001)[0] - wave(0.9999)[0]) / (2e-4 * mode.wavenumber)
        # Equal residues of the two Green's functions.
        wanted = waves.surface(name, transducer) * np.sqrt(
            abs(omega * slope) / (waves.omega * mode.group_speed)
        )
        shares = np.array(felt_by).T / wanted[:, None]
        root = np.sqrt(self.weights)[:, None]
        # Over a narrow band w and div ψ look alike, so the lesser is held near zero.
        lesser = np.eye(len(felt_by))[[0 if isinstance(transducer, Piezo) else -1]] * (name == "A0")
        rows = np.vstack([root * shares, 0.003 * lesser * np.linalg.norm(root * shares, axis=0)])
        size = np.linalg.norm(rows, axis=0)
        factors = np.linalg.lstsq(rows / size, np.r_[root[:, 0], 0])[0] / size
        return factors, shares @ factors - 1
