"""Matches the plate model of a laminate to exact elasticity, in every direction at once.

The section's constants and the transducers' couplings are fitted on an infinitely fine grid, at
angles that turn with the plies. A real grid then adds only its own shift of frequency.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from lamb.matching.isotropic import ANGLES, Match, in_plane_change
from lamb.modes.curves import Mode
from lamb.modes.waves import Waves, felt_of
from lamb.plate.assembly import Contraction
from lamb.sections import Section, block_change, section_turning
from lamb.stencil.grid import Grid, felt_along
from lamb.stencil.terms import mean_sharpening, split
from platecore import Piezo
from platecore.transducers import Transducer

_NORMAL_FIRST = [0, 1, 3, 4, 2, 5]
_STRETCHING, _BENDING = [0, 1, 5], [2, 3, 4]  # of the unknowns (u, v, ψx, ψy, w, e)
_RANKS = {"A0": 0, "SH0": 1, "S0": 2}
_SANDWICH = 0.3  # shear factor below which the skins bend by themselves, as no section can
_MISS = 0.008  # of a frequency, in the worst direction


def plane_wave(
    section: Section, spring: Contraction, name: str, k: NDArray, angle: NDArray, grid: Grid | None
) -> tuple[NDArray, NDArray]:
    """ω of a mode, and its (w, div ψ, div u) for a unit modal mass. No grid is a very fine one."""
    kx, ky, kept = k * np.cos(angle), k * np.sin(angle), np.ones_like(k)
    if grid:
        halves = [part * side / 2 for part, side in zip((kx, ky), grid.cell, strict=True)]
        kx, ky = (
            felt_along(part, side, grid.sharpening)
            for part, side in zip((kx, ky), grid.cell, strict=True)
        )
        kept = np.prod(np.cos(halves) * (1 + 4 * mean_sharpening(grid) * np.sin(halves) ** 2), 0)

    strain = np.zeros((*k.shape, 9, 6))
    for row, x in ((0, 0), (3, 2)):
        strain[..., row + np.array([0, 1, 2, 2]), x + np.array([0, 1, 0, 1])] = np.stack(
            [kx, ky, ky, kx], axis=-1
        )
    strain[..., 6, 2] = strain[..., 7, 3] = 1
    strain[..., 6, 4], strain[..., 7, 4] = -kx, -ky
    strain[..., 8, 0], strain[..., 8, 1], strain[..., 8, 5] = kx, ky, -1
    stiffness = spring.inertia * spring.omega**2 * strain[..., 8:, :].mT @ strain[..., 8:, :]
    for rows, second in ((_NORMAL_FIRST, 2), ([6, 7], 1)):
        law, own = section.law[rows][:, rows], strain[..., rows, :]
        joint, rest = split(law, len(rows) - second)
        stiffness += own[..., -second:, :].mT @ rest @ own[..., -second:, :]
        own[..., -second:, :] *= kept[..., None, None]
        stiffness += own.mT @ joint @ own
    mass = np.diag([0, 0, 0, 0, section.mass, spring.inertia])
    mass[:4, :4] = np.kron(section.inertia[[[0, 1], [1, 2]]], np.eye(2))

    unknowns, rank = list(range(6)), _RANKS[name]
    if not section.is_coupled:
        unknowns, rank = (_BENDING, 0) if name == "A0" else (_STRETCHING, rank - 1)
    basis = (
        np.eye(6)[:, unknowns] @ np.linalg.inv(np.linalg.cholesky(mass[unknowns][:, unknowns])).T
    )
    squares, shapes = np.linalg.eigh(basis.T @ stiffness @ basis)
    u, v, px, py, w, _ = np.moveaxis(shapes[..., rank] @ basis.T, -1, 0)
    felt = np.stack([w, kx * px + ky * py, kx * u + ky * v], axis=-1)
    return np.sqrt(abs(squares[..., rank])), felt * np.sign(felt[..., [0 if name == "A0" else 2]])


@dataclass(frozen=True, eq=False)
class _Fit:
    """The section's changes that bring plate theory nearest to the exact modes."""

    waves: Waves
    values: NDArray  # all are 0 for no change

    def adjusted(self, section: Section) -> Section:
        axes = section_turning(self.waves.angles[0])  # the first ply's
        return section.strained(block_change(self.waves.section, self.values[:15], axes))

    @property
    def spring(self) -> Contraction:
        section, layers = self.waves.section, self.waves.layers
        laws = np.array([layer.material.elasticity.real for layer in layers])
        ratio = np.mean(laws[:, :2, 2] / laws[:, 2:3, 2])
        inertia = section.mass * section.thickness**2 / 12 * (ratio**2 + 1e-4)
        speed = np.sqrt(laws[:, 2, 2].mean() * section.thickness / section.mass)
        return Contraction(inertia * np.exp(20 * self.values[15]), 3 * speed / section.thickness)

    def wave(
        self, name: str, grid: Grid | None = None, stretch: float = 1
    ) -> tuple[NDArray, NDArray]:
        """At the exact wavenumbers, [angle, band]."""
        k, angles = stretch * self.exact(name).wavenumber, self.waves.angles[:, None]
        return plane_wave(self.adjusted(self.waves.section), self.spring, name, k, angles, grid)

    @cached_property
    def fine(self) -> dict[str, tuple[NDArray, NDArray]]:
        """Each mode's `wave` on a very fine grid, which every trial grid is compared with."""
        return {name: self.wave(name) for name in _RANKS}

    def exact(self, name: str) -> Mode:
        return self.waves.directions[name]

    def warp(self, ratio: NDArray) -> Polynomial:
        """Of the frequency, from the ratios of the model's to the true ones."""
        x, weight = self.waves.omega / self.waves.top, np.sqrt(self.waves.energy + 1e-6)
        return Polynomial.fit(x, ratio.mean(axis=0), 3, [0, 1], w=weight, window=[0, 1])

    def misses(self) -> dict[str, NDArray]:
        """Of each mode's frequency, relative, once A0's mean is made exact."""
        waves = self.waves
        ratios = {name: self.fine[name][0] / waves.omega for name in _RANKS}
        mean = self.warp(ratios["A0"])(waves.omega / waves.top)
        return {name: ratio / mean - 1 for name, ratio in ratios.items()}


@lru_cache(maxsize=4)
def _fitted(waves: Waves) -> _Fit:
    from scipy.optimize import least_squares

    few = np.searchsorted(np.cumsum(waves.energy), np.linspace(0.03, 0.97, 5))

    def residual(values: NDArray) -> NDArray:
        fit, omega = _Fit(waves, values), waves.omega[few]
        section, angles = fit.adjusted(waves.section), waves.angles[:, None]
        a0, sh0, s0 = (
            plane_wave(section, fit.spring, name, fit.exact(name).wavenumber[:, few], angles, None)[
                0
            ]
            / omega
            for name in _RANKS
        )
        mean = a0.mean(axis=0)
        parts = a0 / mean - 1, 0.5 * (sh0 / mean - 1), s0 / mean - 1, mean - 1, 0.02 * values
        return np.concatenate([part.ravel() for part in parts])

    return _Fit(waves, least_squares(residual, np.zeros(16), x_scale=0.05, max_nfev=6).x)


@dataclass(frozen=True, eq=False)
class LaminateMatch(Match):
    @cached_property
    def _fit(self) -> _Fit:
        return _fitted(self.waves)

    @cached_property
    def _grid(self) -> Grid:
        return Grid((0, 0), self.cell, (1, 1), self.sharpening)

    @cached_property
    def _on_grid(self) -> dict[str, NDArray]:
        """The ratio of the grid's frequency to a very fine one's, [angle, band]."""
        names = ("SH0", "S0") if self.slowest == "SH0" else _RANKS
        return {n: self._fit.wave(n, self._grid)[0] / self._fit.fine[n][0] for n in names}

    @cached_property
    def _fine_warp(self) -> Polynomial:
        return self._fit.warp(self._fit.fine["A0"][0] / self.waves.omega)

    @cached_property
    def _grid_warp(self) -> Polynomial:
        return self._fit.warp(self._on_grid[self.slowest])

    @cached_property
    def _warp(self) -> Polynomial:
        return self._fine_warp * self._grid_warp

    def wavenumber_error(self) -> NDArray:
        waves, mode = self.waves, self._fit.exact(self.slowest)
        miss = self._on_grid[self.slowest] - self._grid_warp(waves.omega / waves.top)
        drift = abs(miss * waves.omega / mode.group_speed)
        # The worse of two directions that mirror each other.
        mirrored = [
            np.interp(np.array([ANGLES, -ANGLES]), waves.angles, column, period=np.pi)
            for column in drift.T
        ]
        return np.max(mirrored, axis=1).T

    def speed_errors(self) -> dict[str, NDArray]:
        return self._fit.misses()

    @property
    def contraction(self) -> Contraction:
        inertia, resonance = self._fit.spring
        # Lower where the time step needs it; either way it is far above the band.
        return Contraction(
            inertia, min(resonance, 2.5 * self.waves.section.plate_speed / max(self.cell))
        )

    def adjusted(self, section: Section) -> Section:
        mean = self._grid_warp(self.waves.omega / self.waves.top)
        shear, plate = (
            self.weights @ (mean / self._on_grid[n].mean(axis=0)) for n in ("SH0", "S0")
        )
        change = in_plane_change(self.waves.section.averaged(), plate**2, shear)
        section = self._fit.adjusted(section)
        return replace(section, stiffness=change @ section.stiffness @ change)

    def coupling(self, name: str, transducer: Transducer) -> tuple[NDArray, NDArray]:
        factors, misses = _coupling(self._fit, transducer.moved((0, 0)))
        return factors[:2] if name == "A0" else factors[2:], misses[name]


@lru_cache(maxsize=16)
def _coupling(fit: _Fit, transducer: Transducer) -> tuple[NDArray, dict[str, NDArray]]:
    """The factors on the means of w, div ψ and div u, and each mode's error over the band."""
    waves, shares = fit.waves, {}
    for name in ("A0", "S0"):
        mode, (omega, felt) = fit.exact(name), fit.fine[name]
        slope = (fit.wave(name, stretch=1.0001)[0] - omega) / (1e-4 * mode.wavenumber)
        # Equal residues of the two Green's functions.
        wanted = felt_of(mode, name, transducer) * np.sqrt(
            abs(omega * slope / (waves.omega * mode.group_speed))
        )
        size = np.sqrt(np.mean(wanted**2, axis=0))
        shares[name] = felt / size[:, None], wanted / size
    root = np.sqrt(waves.energy / len(omega))
    rows = np.concatenate([(root[:, None] * felt).reshape(-1, 3) for felt, _ in shares.values()])
    wanted = np.concatenate([(root * wanted).ravel() for _, wanted in shares.values()])
    size = np.linalg.norm(rows, axis=0)
    # Over a narrow band w and div ψ look alike, so the lesser is held near zero.
    lesser = 0.003 * np.eye(3)[0 if isinstance(transducer, Piezo) else 1]
    factors = np.linalg.lstsq(np.vstack([rows / size, lesser]), np.r_[wanted, 0])[0] / size
    return factors, {
        name: np.sqrt(np.mean((felt @ factors - wanted) ** 2, axis=0))
        for name, (felt, wanted) in shares.items()
    }


def as_modelled(section: Section, waves: Waves) -> Section:
    """What the plate model makes of a section on a very fine grid."""
    return _fitted(waves).adjusted(section) if waves.directions else section


def plate_holds(waves: Waves) -> bool:
    """Whether the plate model reaches the band, and can give a laminate its speeds there."""
    if not (waves.suits_plate and waves.directions):
        return waves.suits_plate
    if waves.shear_factor < _SANDWICH:
        return False
    misses = _fitted(waves).misses()
    return all(np.sqrt(misses[name] ** 2 @ waves.energy).max() < _MISS for name in ("A0", "S0"))


def match_for(
    waves: Waves, slowest: str, weights: NDArray, cell: tuple[float, float], sharpening: float
) -> Match:
    return (LaminateMatch if waves.directions else Match)(waves, slowest, weights, cell, sharpening)
