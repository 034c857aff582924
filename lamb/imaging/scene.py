"""The pixels of an image, and the pristine plate's waves at them."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.ndimage import map_coordinates

from lamb.imaging.band import Band
from lamb.modes.waves import aperture
from lamb.planning.resolution import resolutions, stretching_share
from lamb.plate.interpolation import interpolation
from lamb.plate.solver import Solver
from lamb.probing.footprints import strength
from lamb.scattering.problem import Problem
from platecore import Displacement, Hole, InputError, Material, Piezo, Setup
from platecore.progress import log, progress
from platecore.transducers import Transducer
from platecore.units import Point, place

MAX_VALUES = 200_000_000  # pixels times frequencies times transducers
_HALO = 2.5  # wavelengths round the image over which the waves are also needed
# Pixels are a quarter of a wavelength, or an eighth while there are under so many of them, or
# of pixels times channels. Waves that come from all round focus more finely than a quarter.
_FEW_PIXELS, _FEW_TRACES = 2_000, 150_000

Region = tuple[Point, Point]


class Image(NamedTuple):
    """`values` are [y, x], and NaN where nothing was sought."""

    x: NDArray
    y: NDArray
    values: NDArray

    @property
    def peak(self) -> Point:
        """The highest point, between the pixels; NaN for a blank image."""
        if not (values := np.nan_to_num(self.values)).any():
            return np.nan, np.nan
        best = np.array(np.unravel_index(values.argmax(), values.shape))
        near = best[:, None] + np.mgrid[-1:1:21j, -1:1:21j].reshape(2, -1)
        near = near.clip(0, np.array(values.shape)[:, None] - 1)
        corner = np.maximum(best - 4, 0)
        patch = values[corner[0] : best[0] + 5, corner[1] : best[1] + 5]
        row, column = near[
            :, map_coordinates(patch, near - corner[:, None], mode="nearest").argmax()
        ]
        x, y = (
            axis[0] + at * (axis[1] - axis[0]) for axis, at in ((self.x, column), (self.y, row))
        )
        return float(x), float(y)


class Scene:
    """By default the pixels cover all of the plate from which an echo can arrive in time."""

    def __init__(self, setup: Setup, region: Region | None = None) -> None:
        self._problem = problem = Problem.of(setup)
        self.setup, self._waves = problem.setup, problem.waves
        self.band = Band.of(setup.excitation)
        self.in_band = self.band.holds(problem.synthesis.omega)
        self.omega = problem.synthesis.omega[self.in_band]
        share = stretching_share(setup, self._waves)
        self.modes = [name for name, counts in (("A0", share < 8), ("S0", share > 0.15)) if counts]
        self.ends = [end @ [1, 1j] for end in problem.positions]
        self.pitch = self.wavelength(self.modes[0]) / 4

        speed = max(self._waves.at_centre(self._waves.modes[m].group_speed) for m in self.modes)
        duration = setup.recording.length
        self.reach = speed * max(duration - setup.excitation.duration / 2, duration / 2)
        self.x, self.y = self._axes(region)
        count, channels = len(self.x) * len(self.y), len(self.ends[0]) * len(self.ends[1])
        is_wanted = count < _FEW_PIXELS or not self.is_unbounded
        if is_wanted and count * channels < _FEW_TRACES and 4 * self._size(count) < MAX_VALUES:
            self.pitch /= 2
            self.x, self.y = (np.linspace(a[0], a[-1], 2 * len(a) - 1) for a in (self.x, self.y))
        self.halo = round(_HALO * self.wavelength(self.modes[0]) / self.pitch)
        self.pixels = self.x + 1j * self.y[:, None]
        self.is_sought = self._sought()
        if not self.is_sought.any():
            raise InputError(
                "no echo from the region can arrive within the record; check its corners' units, "
                "or record for longer"
            )

    def wavenumber(self, mode: str, omega: NDArray | float) -> NDArray:
        """With the material's loss, and for complex frequencies too."""
        waves, real = self._waves, np.real(omega)
        curve = CubicSpline(waves.omega, waves.modes[mode].wavenumber)
        decay = np.imag(omega) - self.setup.plate.material.loss_factor * real / 2
        return curve(real) + 1j * decay * curve(real, 1)

    def wavelength(self, mode: str) -> float:
        return float(2 * np.pi / self.wavenumber(mode, self.band.carrier).real)

    def coupling(self, mode: str, transducer: Transducer, is_sensor: bool) -> NDArray:
        """How strongly it feels a mode, at each frequency."""
        waves, k = self._waves, self.wavenumber(mode, self.omega).real
        surface = np.interp(self.omega.real, waves.omega, waves.surface(mode, transducer))
        return strength(transducer, waves.section, is_sensor) * surface * aperture(transducer, k)

    def couplings(self, mode: str) -> NDArray:
        """Of each actuator, then each sensor."""
        return np.array([self.coupling(mode, *role) for role in self._roles])

    def residue(self, mode: str) -> NDArray:
        """With two couplings and H₀(kr), it gives a transfer function but for a constant."""
        waves = self._waves
        values = waves.modes[mode].wavenumber / (waves.omega * waves.modes[mode].group_speed)
        return np.interp(self.omega.real, waves.omega, values)

    def image(self, values: NDArray) -> Image:
        return Image(self.x, self.y, np.where(self.is_sought, values, np.nan))

    def tiles(self, mode: str, side: int) -> Iterator[tuple[tuple[slice, slice], NDArray]]:
        """Each transducer's wave on tiles with their halos, [transducer, frequency, y, x].

        Its scale is that of H₀(kr) times a coupling of peak 1.
        """
        k, couplings = self.wavenumber(mode, self.omega).astype(np.complex64), self.couplings(mode)
        couplings = (couplings / abs(couplings).max(axis=1, keepdims=True)).astype(np.float32)
        for top in range(0, len(self.y), side):
            for left in range(0, len(self.x), side):
                if not self.is_sought[tile := np.s_[top : top + side, left : left + side]].any():
                    continue
                wide = np.s_[top : top + side + 2 * self.halo, left : left + side + 2 * self.halo]
                if self.is_unbounded:
                    apart = abs(self._lattice[wide] - np.concatenate(self.ends)[:, None, None])
                    kr = k[:, None, None] * apart.clip(self.pitch / 2)[:, None].astype(np.float32)
                    yield tile, np.exp(-1j * kr) / np.sqrt(kr) * couplings[..., None, None]
                else:
                    yield tile, self._solved_waves[self.modes.index(mode), ..., *wide]

    @cached_property
    def is_unbounded(self) -> bool:
        """Whether nothing but the defect sought can answer within the record."""
        is_isotropic = isinstance(self.setup.plate.material, Material)
        return is_isotropic and self._problem.echoes.of_direct() <= self._problem.allowed

    @cached_property
    def _roles(self) -> list[tuple[Transducer, bool]]:
        """Each transducer, and whether it senses."""
        roles = self.setup.each_actuator, self.setup.each_sensor
        return [(one, role is roles[1]) for role in roles for one in role]

    @cached_property
    def _lattice(self) -> NDArray:
        x, y = (
            a[0] + self.pitch * np.arange(-self.halo, len(a) + self.halo) for a in (self.x, self.y)
        )
        return x + 1j * y[:, None]

    @cached_property
    def _solved_waves(self) -> NDArray:
        """[mode, transducer, frequency, y, x], from one solve for each transducer."""
        corners = self._lattice[[0, -1], [0, -1]].tolist()
        return self._problem.stored(self._solve, "image", self.pitch, corners)

    def _solve(self) -> NDArray:
        setup, waves, roles = self.setup, self._waves, self._roles
        log.info(
            f"Solving for the waves of {len(roles)} transducers at {self.pixels.size:,} pixels"
        )
        solvers = [Solver(grid, setup.features) for grid in resolutions(setup, waves)]
        inside = self._on_plate(self._lattice, max(s.resolution.grid.mean_cell for s in solvers))
        points = self._lattice[inside][:, None].view(float)
        fields = np.zeros(
            (len(self.modes), len(roles), len(self.omega), *inside.shape), np.complex64
        )
        with progress("Solving the pristine plate", len(self.modes) * len(roles)) as advance:
            for mode, field in zip(self.modes, fields, strict=True):
                solver = next(s for s in solvers if "wu"[mode == "S0"] in s.resolution.fields)
                rows, probe = _readings(solver, mode, points), _PROBES[mode]
                felt = np.interp(self.omega.real, waves.omega, waves.surface(mode, probe))
                scales = abs(self.couplings(mode)).max(axis=1, keepdims=True) * felt
                scales *= self.residue(mode)
                for own, (one, is_sensor), scale in zip(field, roles, scales, strict=True):
                    source, duration = solver.footprints([one]), self._problem.synthesis.duration
                    spectra = solver.transfer(source, rows, self.omega, duration)[0]
                    own[:, inside] = (spectra * strength(one, waves.section, is_sensor) / scale).T
                    advance(1)
        return fields

    def _axes(self, region: Region | None) -> tuple[NDArray, NDArray]:
        bounds = self.setup.plate.geometry.bounds
        ends = np.concatenate(self._problem.positions)
        choices = [np.sort(region, axis=0)] if region else [
            np.array([ends.min(axis=0) - margin, ends.max(axis=0) + margin])
            for margin in (self.reach / 2, self.reach / 4, self.reach / 8, 8 * self.pitch)
        ]  # fmt: skip
        for corners in choices:
            low, high = np.maximum(corners[0], bounds[:2]), np.minimum(corners[1], bounds[2:])
            if (high <= low).any():
                raise InputError(
                    f"the region from {place(corners[0])} to {place(corners[1])} holds none of the "
                    "plate; give two opposite corners, with their units"
                )
            counts = np.maximum((high - low) // self.pitch + 1, 2).astype(int)
            if (size := self._size(np.prod(counts + 8 * _HALO))) <= MAX_VALUES:
                x, y = (
                    middle + self.pitch * (np.arange(count) - (count - 1) / 2)
                    for middle, count in zip((low + high) / 2, counts, strict=True)
                )
                return x, y
        raise InputError(
            f"{counts[0]} × {counts[1]} pixels need {size:.2g} values of the waves, over the limit "
            f"of {MAX_VALUES:.0e}; give a smaller --region, or a shorter recording.duration"
        )

    def _size(self, pixels: float) -> float:
        return pixels * len(self.omega) * len(self._roles) * len(self.modes)

    def _sought(self) -> NDArray:
        """Pixels within reach, and clear of the transducers' near fields."""
        legs = [abs(self.pixels[..., None] - end) for end in self.ends]
        is_clear = np.logical_and(
            *(
                (leg > radii + self.wavelength(self.modes[0]) / 4).all(axis=-1)
                for leg, radii in zip(legs, self._problem.radii, strict=True)
            )
        )
        is_near = legs[0].min(axis=-1) + legs[1].min(axis=-1) < self.reach
        return is_clear & is_near & self._on_plate(self.pixels, 0)

    def _on_plate(self, points: NDArray, margin: float) -> NDArray:
        holes = shapely.union_all([f.geometry for f in self.setup.features if isinstance(f, Hole)])
        solid = self.setup.plate.geometry.difference(holes) if holes else self.setup.plate.geometry
        return shapely.intersects_xy(solid.buffer(-margin), points.real, points.imag)


_PROBES = {
    "A0": Displacement(at=((0, 0),), diameter=1e-3),
    "S0": Piezo(at=((0, 0),), diameter=1e-3),
}


def _readings(solver: Solver, mode: str, points: NDArray) -> sparse.csr_array:
    """The rows that give w, for A0, or the areal strain, for S0, from a flattened state."""
    operator, cell = solver.stepper.operator, solver.resolution.grid.cell

    def at(field: str, shift: NDArray | float = 0) -> sparse.csr_array:
        parts = np.array_split(points + shift, 1 + len(points) // 4096)
        return sparse.vstack([interpolation(operator, solver.body, field, p) for p in parts], "csr")

    if mode == "A0":
        return at("w")
    half = np.diag(cell) / 2
    return sum((at(f, h) - at(f, -h)) / c**2 for f, h, c in zip("uv", half, cell, strict=True))
