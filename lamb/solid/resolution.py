"""Chooses the levels and the cells of the solid model for a tolerance, and estimates its error."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.modes.waves import Waves
from lamb.planning.absorber import Absorber
from lamb.planning.numerical_error import Feature, Side, is_slanting, reflection_error
from lamb.planning.resolution import AFFORDABLE, AIM, Planning, check_size
from lamb.plate.body import Body, plate_body, unbounded_as_box
from lamb.solid.assembly import assemble
from lamb.solid.slabs import Slab, interfaces, sliced
from lamb.stencil.grid import BENDING, CENTRE, STRETCHING, Grid
from lamb.stencil.lanes import BLOCK
from lamb.steps.splits import split_parts
from platecore import (
    Attachment,
    Crack,
    Delamination,
    Hole,
    InputError,
    Plate,
    Ply,
    SectionRegion,
    Setup,
    Stiffener,
)
from platecore.units import mm

# These two are as for the plate model: where each kind of side errs least, and by how much.
_INSETS = {"free": 0.5, "open": 0.5, "simply-supported": 0.4, "clamped": 0.33}
_REFLECTION = {
    "free": (0.04, 0.04, 0.04),
    "simply-supported": (0.06, 0.1, 0.1),
    "clamped": (0.04, 0.16, 0.25),
}
_SCATTERING = 0.04  # times (kΔ)²: the error of any scattered wave
_NEAR = 0.01  # times (kΔ)⁴, at any distance
_STEP, _SLIT = 0.1, 0.4  # times Δ over the thickness: of the wave that each scatters
_RIM = 0.14  # times kΔ, and the cube of k over the plate's, with the k of a delamination's flap
_THROUGH = 0.3  # over the square of the fineness: the same
_BLUNTING = 0.34  # cells by which a notch, a cell wide on the grid, acts as if deeper
_SLOWNESS = 2  # of an update, over the plate model's


@dataclass(frozen=True, eq=False)
class SolidResolution:
    plate: Plate
    waves: Waves
    is_section: bool
    grid: Grid
    levels: list[float]  # of the interfaces, which a baseline shares
    fineness: float
    absorber: Absorber
    lines: list[tuple[NDArray, float]]  # past which it absorbs
    highest: float  # ω of the bare plate's fastest motion
    error: NDArray  # of each trace, [actuator, sensor]
    scattered_error: float
    weight = 1.0

    @property
    def model(self) -> str:
        return "section" if self.is_section else "solid"

    def sliced(self, features: tuple[Feature, ...]) -> tuple[Body, list[Slab]]:
        body = plate_body(self.plate, features, self.waves.shear_factor, self.absorber.depth)
        features = _sharpened(features, self.grid)
        return body, sliced(self.plate, body, features, self.levels, self.fineness)


def solid_resolution(setup: Setup, waves: Waves, is_section: bool) -> SolidResolution:
    plate = unbounded_as_box(setup.plate)
    _check(setup, is_section)
    body = plate_body(plate, setup.features, waves.shear_factor)
    return _Planner(setup, waves, plate, body, BENDING + STRETCHING, 1.0, is_section).resolution()


def _sharpened(features: tuple[Feature, ...], grid: Grid) -> tuple[Feature, ...]:
    """With each notch less deep, by what makes up for its width on the grid."""
    return tuple(
        f.changed(depth=max(f.depth - _BLUNTING * grid.mean_cell, f.depth / 2))
        if isinstance(f, Crack) and f.depth
        else f
        for f in features
    )


def takes_edges(setup: Setup, is_section: bool = False) -> bool:
    """Whether the solid can hold the plate as it is held."""
    sides = _sides_met(setup, is_section)
    return not any(kind == "simply-supported" and is_slanting(a, b) for a, b, kind in sides)


def _sides_met(setup: Setup, is_section: bool) -> list[Side]:
    y, sides = setup.each_actuator[0].centre[1], setup.plate.sides
    return [(a, b, kind) for a, b, kind in sides if not is_section or (a[1] > y) != (b[1] > y)]


def _check(setup: Setup, is_section: bool) -> None:
    if not takes_edges(setup, is_section):
        raise InputError(
            "this band, defect or choice of model needs the solid, whose simply supported sides "
            "must be parallel or square to each other; clamp or free the slanting ones",
            "plate.edges",
        )
    y = setup.each_actuator[0].centre[1]
    if any(isinstance(defect, SectionRegion) for defect in setup.defects):
        raise InputError("a `section` region needs solver.model = 'plate'; give its layers instead")
    for transducer in (*setup.each_actuator, *setup.each_sensor) if is_section else ():
        if abs(transducer.centre[1] - y) > transducer.diameter / 2:
            raise InputError(
                f"the section runs along x at the first actuator's y, {mm(y)}, but a transducer is "
                f"at {mm(transducer.centre[1])}; move it onto that line, or use model = 'solid'",
                "solver.model",
            )


@dataclass(frozen=True, eq=False)
class _Planner(Planning):
    is_section: bool

    def resolution(self) -> SolidResolution:
        tolerance, fineness = self.tolerance, max(2, self.k * self.plate.thickness // 2)
        self._check_size(self._grid(1 / self.k), 2 * fineness, 0)
        while self._drift(self._vanishing, fineness).max() > 0.25 * tolerance:
            fineness += 1
            self._check_size(self._grid(1 / self.k), fineness, 0)

        area = self.plate.geometry
        cell = min(0.8 / self.k, area.area / area.length / 3)
        while True:
            grid = self._grid(cell)
            # The levels keep pace with the cells, as features need both.
            while any(
                self._local(f, 0, fineness)
                > max(0.7 * tolerance, 0.6 * self._local(f, cell, np.inf))
                for f in self._features
            ):
                fineness += 1
            highest = self._highest(cell, fineness)
            updates = self._check_size(grid, fineness, highest)
            bare, whole, scattered = self._errors(cell, fineness)
            # Each error falls at least as fast as these powers of the cell.
            by_waves = (AIM * tolerance / bare.max()) ** 0.25
            by_defects = min(AIM * tolerance / whole.max(), tolerance / max(scattered, 1e-9)) ** 0.5
            shrink = min(
                by_waves, 1 if updates * tolerance * _SLOWNESS > AFFORDABLE else by_defects
            )
            if shrink >= 1:
                break
            cell *= np.clip(shrink, 0.8, 0.96)
        return SolidResolution(
            self.plate,
            self.waves,
            self.is_section,
            grid,
            interfaces(self.plate, self.body, _sharpened(self.setup.features, grid)),
            fineness,
            self.absorber,
            self.lines,
            highest,
            whole,
            scattered,
        )

    @property
    def lines(self) -> list[tuple[NDArray, float]]:
        lines = super().lines
        return [line for line in lines if abs(line[0][0]) > 0.1] if self.is_section else lines

    @cached_property
    def _y(self) -> float:
        return self.setup.each_actuator[0].centre[1]

    @cached_property
    def _features(self) -> list[Feature]:
        """Those that the model meets."""
        left, _, right, _ = self.plate.geometry.bounds
        line = shapely.LineString([(left, self._y), (right, self._y)])
        return [
            f for f in self.setup.features if not self.is_section or f.geometry.intersects(line)
        ]

    @cached_property
    def _levels(self) -> list[float]:
        return interfaces(self.plate, self.body, self.setup.features)

    @cached_property
    def _bare(self) -> Body:
        return plate_body(self.plate, (), self.waves.shear_factor, self.absorber.depth)

    @cached_property
    def _bounds(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return self._bounds_and_insets(_INSETS)

    @cached_property
    def _reflection(self) -> float:
        """The error of one, over (kΔ)². Features reflect too, where no side does."""
        sides = _sides_met(self.setup, self.is_section)
        return max(reflection_error(self.plate, sides, _REFLECTION), _SCATTERING)

    @property
    def _vanishing(self) -> float:
        return 0.01 / self.k

    def _sharpening(self, cell: float) -> float:
        """Fourth order, less most of the error that is left at the shortest waves."""
        return 1 / 24 + (1 if self.is_section else 0.83) * 3 / 640 * (self.k * cell) ** 2

    def _grid(self, cell: float) -> Grid:
        (bounds, insets), sharpening = self._bounds, self._sharpening(cell)
        grids = [
            Grid.covering(bounds, cell * share, sharpening, insets)
            for share in np.linspace(1, 0.96, 21)
        ]
        grid = min(grids, key=self._misplacement)
        if self.is_section:
            (x, _), (side, _) = grid.origin, grid.cell
            grid = replace(grid, origin=(x, self._y), cell=(side, side), shape=(1, grid.shape[1]))
        return grid.widened(BLOCK)

    def _misplacement(self, grid: Grid) -> float:
        """How far cracks along an axis are from where they act: between a centre and a face."""
        cracks = (f.geometry.bounds for f in self._features if isinstance(f, Crack))
        ends = grid.index(CENTRE, np.reshape(list(cracks), (-1, 2, 2)))
        is_straight = (ends[:, 1] - ends[:, 0] < 0.5) & [True, not self.is_section]
        return float((abs(ends.mean(axis=1) % 0.5 - 0.25) * is_straight).max(initial=0).round(1))

    def _frequencies(self, wavevectors: NDArray, cell: float, fineness: float) -> NDArray:
        site = Grid((0, 0), (cell, cell), (1, 1), self._sharpening(cell))
        slabs = sliced(self.plate, self._bare, (), self._levels, fineness)
        operator = assemble(self._bare, slabs, site, self.is_section, self.waves.centre)
        return operator.frequencies(wavevectors)

    def _highest(self, cell: float, fineness: float) -> float:
        return float(self._frequencies(np.full((1, 2), np.pi / cell), cell, fineness).max())

    @cached_property
    def _wavevectors(self) -> NDArray:
        """Of the waves sampled, [angle, wavenumber, 2]."""
        is_laminate = any(isinstance(layer.material, Ply) for layer in self.waves.layers)
        angles = np.pi / 4 * np.arange(1 if self.is_section else 4 if is_laminate else 2)
        k = self.k * np.geomspace(0.03, 1.7, 36)
        return k[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)[:, None]

    @cached_property
    def _exact(self) -> tuple[NDArray, NDArray]:
        """ω [angle, wavenumber, mode] of the modes that reach the band, and their group speeds."""
        turns = self.k * self.plate.thickness
        omega = self._frequencies(self._wavevectors, self._vanishing, 7 + 1.5 * turns)
        omega = omega[..., : (omega < self.waves.top).sum(axis=-1).max()]
        k = np.linalg.norm(self._wavevectors[0], axis=-1)
        return omega, abs(np.gradient(omega, k, axis=1))

    def _drift(self, cell: float, fineness: float) -> NDArray:
        """The phase error of the worst mode in each trace."""
        (exact, speed), waves, paths = self._exact, self.waves, self.paths
        found = self._frequencies(self._wavevectors, cell, fineness)[..., : exact.shape[-1]]
        miss = np.pad(found, [(0, 0), (0, 0), (0, exact.shape[-1] - found.shape[-1])]) - exact
        below = np.interp(exact, np.r_[0, waves.omega], np.r_[0, np.cumsum(waves.energy)])
        energy = abs(np.gradient(below, axis=1))
        longest = paths.reach / (self.weights @ waves.modes["A0"].group_speed)
        lengths = np.geomspace(paths.direct.min(), paths.direct.max(), 8)
        times = np.minimum(np.r_[lengths, np.inf][:, None, None, None] / speed.clip(1), longest)
        errors = np.sqrt((energy * (miss * times) ** 2).sum(axis=2).max(axis=(1, 2)))
        direct, echoes = np.interp(paths.direct, lengths, errors[:-1]), self._echoes[0]
        return np.sqrt((1 - echoes) * direct**2 + echoes * errors[-1] ** 2)

    @cached_property
    def _echoes(self) -> tuple[NDArray, NDArray]:
        """Their share of each trace's energy, and the mean square of their reflections."""
        paths = self.paths
        if not self.is_section:
            late = np.minimum(paths.echo_share + paths.scattered_share**2, 1)
            return late, paths.echo_share * paths.echo_bounces
        left, _, right, _ = self.plate.geometry.bounds
        walls, ones = max(2 - len(self.lines), 0), np.ones_like(paths.direct)
        bounces = max(paths.reach / (right - left), 1) if walls == 2 else walls
        return ones * bool(walls or self._features), ones * bounces**2 / 2

    def _errors(self, cell: float, fineness: float) -> tuple[NDArray, NDArray, float]:
        """Of each trace without the features' own and with it, and of the scattered wave."""
        theta, drift = self.k * cell, self._drift(cell, fineness)
        square = drift**2 + (_NEAR * theta**4) ** 2 + np.square(self.absorber.error)
        square += self._echoes[1] * (self._reflection * theta**2) ** 2
        local = max((self._local(f, cell, fineness) for f in self._features), default=0.0)
        local = max(local, min(self._rims * cell, 1))
        share = 0.5 if self.is_section else self.paths.scattered_share
        scattered = math.hypot(local, drift.max()) * bool(self.setup.defects)
        return np.sqrt(square), np.sqrt(square + (share * local) ** 2), scattered

    @cached_property
    def _rims(self) -> float:
        """The error of a delamination's wave, over Δ. Its rim falls on whole cells."""
        waves, splits = self.waves, [f for f in self._features if isinstance(f, Delamination)]
        parts = [part for f in splits for part in split_parts(self.plate, f, waves).values()]
        sections = [part.section(waves.shear_factor) for part in parts]
        k = max((float(s.flexural_wavenumber(waves.centre)) for s in sections), default=0)
        # The thinner the flap, the more sharply it resonates.
        return _RIM * k * (k / self.k) ** 3

    def _local(self, feature: Feature, cell: float, fineness: float) -> float:
        """The relative error of the wave that a feature scatters."""
        outline, thickness = feature.geometry, self.plate.thickness
        width = 4 * outline.area / outline.length
        by_wave = _SCATTERING * (self.k * cell) ** 2
        if isinstance(feature, Crack) or width < 2 * cell:
            blunt = _SLIT * cell / min(thickness, outline.length)
            return min(math.hypot(blunt, by_wave, _THROUGH / fineness**2), 1)
        corner = math.hypot(_STEP * cell / thickness, _THROUGH / fineness**2)
        corner *= 2 if isinstance(feature, Attachment | Stiffener) else 1
        return min(
            math.hypot(
                2.7 * (cell / width) ** 2, by_wave, corner * (not isinstance(feature, Hole))
            ),
            1,
        )

    def _check_size(self, grid: Grid, fineness: float, highest: float) -> float:
        slabs = sliced(self.plate, self.body, (), self._levels, fineness)
        return check_size(self.setup, grid, highest, sum(slab.degree for slab in slabs))
