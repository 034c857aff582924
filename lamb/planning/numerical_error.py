"""Estimates the error that a grid leaves, without solving on it.

Each wave gathers phase error along its path, and a little more at each reflection. The constants
were measured against exact answers; docs/method.md has the cases.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lamb.matching.isotropic import ANGLES, Match
from lamb.modes.waves import Waves
from lamb.planning.paths import Paths
from lamb.plate.body import plate_body
from lamb.steps.splits import split_parts
from platecore import Crack, Delamination, Hole, Plate, Stiffener
from platecore.defects import Defect
from platecore.units import Point

# One reflection errs by this times (kΔ)²: at a side on the plate's bounds, a slanting one, and
# any other.
_REFLECTION = {
    "free": (0.014, 0.055, 0.04),
    "simply-supported": (0.006, 0.025, 0.08),
    "clamped": (0.02, 0.06, 0.15),
}
_COARSE_EDGE = 0.02  # and by this times (kΔ)⁶ more
_NEAR = 0.004  # times (kΔ)⁴, at any distance

Feature = Defect | Stiffener
Side = tuple[Point, Point, str]


@dataclass(frozen=True, eq=False)
class NumericalError:
    plate: Plate
    features: Sequence[Feature]
    waves: Waves
    paths: Paths
    k: float  # of the slowest mode
    bends: bool

    def of_traces(self, match: Match, features: Sequence[Feature], worst: bool = False) -> NDArray:
        """[actuator, sensor], with these features. `worst` turns each direct path the worst way."""
        drift = np.sqrt(match.wavenumber_error() ** 2 @ match.weights)  # for each metre, by angle
        paths, theta = self.paths, self.k * max(match.cell)
        own = drift.max() if worst else np.interp(paths.angle, ANGLES, drift)
        bounce = self._reflection * theta**2 + _COARSE_EDGE * theta**6
        bounce *= self.waves.section.haste**1.5  # the edges of a laminate err more
        echoes = paths.echo_path * np.mean(drift**2) + paths.echo_bounces * bounce**2
        square = (1 - paths.echo_share) * (own * np.minimum(paths.direct, paths.reach)) ** 2
        square += paths.echo_share * echoes + (_NEAR * theta**4) ** 2
        return np.sqrt(square + (self.of_scattered(match, features) * paths.scattered_share) ** 2)

    def of_bars(self, match: Match, scatters: bool) -> NDArray:
        """[actuator, sensor]: what waves gather at stiffeners. A defect may lie behind any."""
        paths, square = self.paths, 0 * self.paths.direct
        for bar in (f for f in self.features if isinstance(f, Stiffener)):
            rate = bar.geometry.length / (np.pi * self.plate.geometry.area)  # for each metre
            # In a bar's shadow, the error is large beside what is left of the wave.
            meetings = np.maximum(paths.scattered_share, np.maximum(2 * paths.crosses, scatters))
            meetings += paths.echo_share * rate * np.sqrt(paths.echo_path)
            square += (meetings * _at_hinge(self.k * max(match.cell), self._contrasts[bar][1])) ** 2
        return np.sqrt(square)

    def of_scattered(self, match: Match, features: Sequence[Feature]) -> float:
        """Of a wave that the worst of these features scatters, wherever it is."""
        drift = np.sqrt(np.mean(match.wavenumber_error() ** 2 @ match.weights))
        local = [_local_error(f, max(match.cell), *self._contrasts[f]) for f in features]
        return math.hypot(max(local, default=0), 0.6 * drift * self.paths.reach)

    @cached_property
    def _reflection(self) -> float:
        return reflection_error(self.plate, self.plate.sides, _REFLECTION)

    @cached_property
    def _contrasts(self) -> dict[Feature, tuple[float, float]]:
        """For each feature, the highest wavenumber by it, and its step in bending stiffness."""
        contrasts = {}
        for feature in self.features:
            sections = plate_body(self.plate, [feature], self.waves.shear_factor).sections
            if isinstance(feature, Delamination):
                parts = split_parts(self.plate, feature, self.waves).values()
                sections = tuple(part.section(self.waves.shear_factor) for part in parts)
            k = [float(s.flexural_wavenumber(self.waves.centre)) for s in sections if self.bends]
            stiffness = [section.bending_stiffness for section in sections]
            contrasts[feature] = max([*k, self.k]), max(stiffness) / min(stiffness)
        return contrasts


def reflection_error(
    plate: Plate, sides: Iterable[Side], table: Mapping[str, tuple[float, ...]]
) -> float:
    """Over (kΔ)², averaged along these sides. The table is laid out as the plate model's."""
    lengths, constants = [], []
    for start, end, kind in sides:
        if kind != "open":
            on_bound = bound_under(start, end, plate.geometry.bounds) is not None
            lengths.append(math.dist(start, end))
            constants.append(table[kind][0 if on_bound else 1 if is_slanting(start, end) else 2])
    return math.sqrt(np.average(np.square(constants), weights=lengths)) if lengths else 0.0


def is_slanting(start: Point, end: Point) -> bool:
    return min(abs(np.subtract(start, end))) > 1e-9


def bound_under(start: Point, end: Point, bounds: tuple[float, ...]) -> int | None:
    """Which of the bounds a side lies along, if any."""
    gaps = np.maximum(abs(np.tile(start, 2) - bounds), abs(np.tile(end, 2) - bounds))
    return int(gaps.argmin()) if gaps.min() < 1e-9 else None


def _at_hinge(theta: float, contrast: float) -> float:
    """The error of a wave that meets a straight step, for this kΔ."""
    return 0.13 * theta**2 * ((contrast - 1) / 15) ** 0.45


def _local_error(feature: Feature, cell: float, k: float, contrast: float) -> float:
    """The relative error of the wave that a feature scatters."""
    outline = feature.geometry
    if isinstance(feature, Crack):
        return min(1.2 * cell / outline.length, 1)
    by_wave, diameter = 0.03 * (k * cell) ** 2, math.sqrt(4 * outline.area / math.pi)
    if isinstance(feature, Delamination):
        return min(math.hypot(2 * (cell / diameter) ** 2, 5 * by_wave), 1)
    if not isinstance(feature, Hole):
        # A step much stiffer than a coin acts as a clamp, which the grid follows less well.
        severity = np.clip(contrast / 11, 1, 10) ** 0.9
        error = math.hypot(1.3 * (cell / diameter) ** 2, by_wave) * severity
        # A patch's echo is far weaker than its shadow, and blurring its rim weakens it further.
        echo = math.hypot(1.7 * (cell / diameter) ** 2, 0.075 * (k * cell) ** 2)
        if isinstance(feature, Stiffener):
            return min(error, 1)
        at_hinge = 0 if feature.diameter else 1.7 * _at_hinge(k * cell, contrast)
        return min(math.hypot(max(error, echo), at_hinge), 1)
    is_round = math.pi * diameter > 0.98 * outline.length
    at_corners = min(4.8 * cell / outline.length, 3.2 * (cell / diameter) ** 1.5)
    return min(math.hypot(2.7 * (cell / diameter) ** 2 if is_round else at_corners, by_wave), 1)
