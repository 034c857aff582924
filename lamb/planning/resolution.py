"""Chooses the grid for a tolerance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lamb.matching.isotropic import Match, sharpening
from lamb.matching.laminates import match_for
from lamb.modes.waves import Waves, kinds
from lamb.planning import absorber
from lamb.planning.absorber import Absorber
from lamb.planning.numerical_error import Feature, NumericalError, bound_under
from lamb.planning.paths import Paths, positions
from lamb.plate.body import Body, open_lines, plate_body, unbounded_as_box
from lamb.sections import Section
from lamb.stencil.grid import BENDING, STRETCHING, Grid
from lamb.stencil.lanes import BLOCK
from lamb.steps.equivalents import equivalents
from platecore import Delamination, InputError, Piezo, Plate, Setup
from platecore.units import mm

MAX_CELLS = 20_000_000
MAX_LEVELS = 200  # through the thickness
MAX_UPDATES = 1e13  # cells times steps, for each solve
# Where a side on the plate's bounds lies, in cells past the last centre: it errs least there.
INSETS = {"free": 0.4, "open": 0.4, "simply-supported": 0.435, "clamped": 0.285}
AIM = 0.7  # of the tolerance, as an estimate can fall short
AFFORDABLE = 4e8  # cell updates times the tolerance, past which no defect makes the grid finer
# The share of that which stiffeners may take, in a metal and in a laminate: a second or two. The
# plate model itself errs there as much as the grid then does.
_BARS = 0.015, 0.003


@dataclass(frozen=True, eq=False)
class Resolution:
    """One grid, for some of the fields."""

    fields: tuple[str, ...]
    plate: Plate
    grid: Grid
    match: Match
    absorber: Absorber
    paths: Paths
    weight: float  # how much these fields count in the signals
    error: NDArray  # of each trace, [actuator, sensor]
    scattered_error: float  # of the signal less the baseline
    model = "plate"

    @property
    def cost(self) -> float:
        """Of a solve, for comparing grids."""
        frequency = highest_frequency(self.match.waves.section, self.grid, self.fields)
        return len(self.fields) * self.grid.size * frequency

    def body(self, features: tuple[Feature, ...]) -> Body:
        waves = self.match.waves
        modelled = equivalents(self.plate, features, waves)
        body = plate_body(self.plate, modelled, waves.shear_factor, self.absorber.depth)
        if "u" not in self.fields and not waves.directions:
            return body
        regions = tuple(r._replace(section=self.match.adjusted(r.section)) for r in body.regions)
        flaps = tuple(f._replace(section=self.match.adjusted(f.section)) for f in body.flaps)
        return replace(
            body, section=self.match.adjusted(body.section), regions=regions, flaps=flaps
        )


def resolutions(setup: Setup, waves: Waves, scatters: bool = False) -> list[Resolution]:
    """One grid for all fields where features couple them; else one for each family that counts.

    With `scatters`, the fields must also be right wherever a defect might be put.
    """
    plate = unbounded_as_box(setup.plate)
    body = plate_body(plate, setup.features, waves.shear_factor)
    parts: dict[tuple[str, ...], float] = {BENDING: 1, STRETCHING: stretching_weight(setup, waves)}
    is_split = any(isinstance(defect, Delamination) for defect in setup.defects)
    if is_split or any(section.is_coupled for section in body.sections):
        parts = {BENDING + STRETCHING: 1}
    scatters = scatters or bool(setup.defects)
    return [
        _Planner(setup, waves, plate, body, fields, weight, scatters).resolution()
        for fields, weight in parts.items()
        if weight
    ]


def has_piezos(setup: Setup) -> bool:
    """They make S0 about as strong as A0, where a force hardly sets it going."""
    return any(isinstance(one, Piezo) for one in (*setup.actuators, *setup.sensors))


def resolution_at(setup: Setup, waves: Waves, fields: tuple[str, ...], cell: float) -> Resolution:
    """With cells no larger than this, and no estimate of the error."""
    plate = unbounded_as_box(setup.plate)
    body = plate_body(plate, setup.features, waves.shear_factor)
    planner = _Planner(setup, waves, plate, body, fields, 1, True)
    grid, match = planner._trial(cell)
    errors = np.full(planner.paths.direct.shape, np.nan), math.nan
    return Resolution(fields, plate, grid, match, planner.absorber, planner.paths, 1, *errors)


def stretching_share(setup: Setup, waves: Waves) -> float:
    """The largest ratio of S0 to A0 in any trace."""
    pairs = [(a, s) for a in kinds(setup.actuators) for s in kinds(setup.sensors)]
    s0, a0 = ([waves.signal_energy(m, *pair).sum() for pair in pairs] for m in ("S0", "A0"))
    return float(np.sqrt(np.divide(s0, a0).max()))


def stretching_weight(setup: Setup, waves: Waves) -> float:
    """How much an error of S0 counts in the signals: 0 where it need not be stepped at all."""
    if has_piezos(setup):
        return 1.0
    share = stretching_share(setup, waves)
    return min(5 * share, 1) if share > setup.solver.tolerance / 4 else 0.0


def highest_frequency(section: Section, grid: Grid, fields: tuple[str, ...]) -> float:
    """The highest ω of a uniform interior. Edges and defects can only add higher ones."""
    k = 2 * (1 + 4 * grid.sharpening) * math.hypot(1 / grid.cell[0], 1 / grid.cell[1])
    cut_off = math.sqrt(section.shear / section.rotary_inertia) if "w" in fields else 0.0
    return math.hypot(section.plate_speed * k, cut_off)


def check_size(setup: Setup, grid: Grid, highest: float, levels: int = 1) -> float:
    """The cell updates of a solve whose fastest motion has this ω."""
    duration, cells = setup.recording.length, levels * grid.size
    updates = cells * duration * highest / 2
    if cells > MAX_CELLS or updates > MAX_UPDATES or levels > MAX_LEVELS:
        left, bottom, right, top = setup.plate.geometry.bounds
        raise InputError(
            f"{duration * 1e3:g} ms at {setup.excitation.centre_frequency / 1e3:.4g} kHz on a "
            f"plate of {mm(right - left)} by {mm(top - bottom)} needs cells of "
            f"{1e3 * grid.mean_cell:.2g} mm or less{f' on {levels} levels' * (levels > 1)}: at "
            f"least {cells:.2g} cells and {updates:.2g} updates, where the limits are "
            f"{MAX_CELLS:.2g} and {MAX_UPDATES:.2g}{f', and {MAX_LEVELS} levels' * (levels > 1)}. "
            "Check the units, or raise solver.tolerance, shorten the record or model a smaller "
            "part with open edges"
        )
    return updates


@dataclass(frozen=True, eq=False)
class Planning:
    """What the choice of any model's grid rests on."""

    setup: Setup
    waves: Waves
    plate: Plate
    body: Body
    fields: tuple[str, ...]
    weight: float

    @property
    def tolerance(self) -> float:
        return self.setup.solver.tolerance / self.weight

    @property
    def slowest(self) -> str:
        return "A0" if "w" in self.fields else "SH0"

    @cached_property
    def weights(self) -> NDArray:
        return self.waves.weights(self.slowest, self.setup.actuators, self.setup.sensors)

    @cached_property
    def k(self) -> float:
        """The slowest mode's wavenumber, leaning to the top of a wide band as the errors do."""
        return float(self.weights @ self.waves.extreme(self.slowest).wavenumber ** 4) ** 0.25

    @cached_property
    def paths(self) -> Paths:
        speed = self.weights @ self.waves.modes[self.slowest].group_speed
        return Paths.of(self.setup, self.k, speed, self.waves.centre)

    def _bounds_and_insets(
        self, by_kind: Mapping[str, float]
    ) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Of the body with its absorbers, and the inset that suits the side on each bound."""
        bounds = plate_body(self.plate, (), 1.0, self.absorber.depth).solid.bounds
        insets = [by_kind["free"]] * 4
        for start, end, kind in self.plate.sides:
            if (bound := bound_under(start, end, bounds)) is not None:
                insets[bound] = by_kind[kind]
        return bounds, tuple(insets)

    def _longest_mode(self) -> tuple[str, float]:
        """The mode that an absorber must take in, and how much its reflection counts."""
        if "w" not in self.fields:
            return "S0", 1.0
        # S0 needs a far deeper layer. A large one-sided feature turns a fifth of A0 to it and back.
        regions = self.body.regions
        converts = any(r.section.is_coupled and self.k * r.geometry.length > 40 for r in regions)
        counts = max(stretching_weight(self.setup, self.waves), 0.2 * converts)
        return ("S0", counts) if "u" in self.fields and counts else ("A0", 1.0)

    @property
    def lines(self) -> list[tuple[NDArray, float]]:
        """Past which waves are absorbed."""
        return open_lines(self.plate)

    @cached_property
    def absorber(self) -> Absorber:
        if not self.lines:
            return Absorber()
        setup, (name, counts) = self.setup, self._longest_mode()
        # A defect is lit, and seen, along paths of its own.
        defects = np.array([defect.centre for defect in setup.each_defect]).reshape(-1, 2)
        starts, ends = (np.concatenate([points, defects]) for points in positions(setup))
        weights = self.waves.weights(name, setup.actuators, setup.sensors)
        allowed = self.tolerance / (4 * counts)
        mode = self.waves.extreme(name, longest=True)
        if not self.waves.suits_plate:  # the higher modes are longer than S0 has become
            speed = np.full(len(weights), self.body.section.plate_speed * self.body.section.haste)
            mode = replace(mode, wavenumber=self.waves.omega / speed, group_speed=speed)
        duration = setup.recording.length
        layer = absorber.design(mode, weights, self.lines, starts, ends, duration, allowed)
        actuators, sensors = self.paths.direct.shape
        return layer._replace(error=counts * np.asarray(layer.error)[:actuators, :sensors])


@dataclass(frozen=True, eq=False)
class _Planner(Planning):
    scatters: bool

    def resolution(self) -> Resolution:
        setup, tolerance = self.setup, self.tolerance
        features, bends = (*setup.defects, *setup.structure), "w" in self.fields
        estimate = NumericalError(self.plate, features, self.waves, self.paths, self.k, bends)

        def error(match: Match, features: tuple[Feature, ...], worst: bool) -> NDArray:
            return np.hypot(estimate.of_traces(match, features, worst), self.absorber.error)

        cell = min(
            (0.7 if self.scatters else 1) / self.k,
            1.6 / self.waves.extreme(self.slowest).wavenumber.max(),
            self.plate.geometry.area / self.plate.geometry.length / 3,
        )
        while True:
            grid, match = self._trial(cell)
            updates = check_size(
                setup, grid, highest_frequency(self.body.section, grid, self.fields)
            )
            # The worst direction decides, so that turning a layout does not change the grid.
            waves_hold, defects_hold = (
                error(match, present, worst=True).max() <= AIM * tolerance
                for present in (setup.structure, features)
            )
            scattered = estimate.of_scattered(match, setup.defects) * self.scatters
            defects_hold &= scattered <= tolerance
            if self.scatters and setup.structure:  # the scattered wave crosses them
                crossing = estimate.of_scattered(match, setup.structure)
                defects_hold &= crossing <= 1.5 * tolerance
                scattered = math.hypot(scattered, crossing)
            spent = updates * tolerance / AFFORDABLE
            at_bars = estimate.of_bars(match, self.scatters)
            bars_hold = at_bars.max() <= tolerance or spent > _BARS[bool(self.waves.directions)]
            if waves_hold and bars_hold and (defects_hold or spent > 1):
                break
            cell *= 0.96
        traces = np.hypot(error(match, features, worst=False), at_bars)
        errors = traces, math.hypot(scattered, at_bars.max() * self.scatters)
        return Resolution(
            self.fields, self.plate, grid, match, self.absorber, self.paths, self.weight, *errors
        )

    @cached_property
    def _bounds(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return self._bounds_and_insets(INSETS)

    def _trial(self, cell: float) -> tuple[Grid, Match]:
        bounds, insets = self._bounds
        grid = Grid.covering(bounds, cell, insets=insets)
        value = sharpening(self.waves.modes[self.slowest].wavenumber, self.weights, grid.mean_cell)
        match = match_for(self.waves, self.slowest, self.weights, grid.cell, value)
        is_plain = not self.waves.directions and all(
            section.is_isotropic for section in self.body.sections
        )
        return replace(grid if is_plain else grid.widened(BLOCK), sharpening=value), match
