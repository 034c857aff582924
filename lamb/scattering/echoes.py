"""Whether anything that a short cut leaves out can arrive within the record."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.modes.waves import Waves
from lamb.planning.paths import positions
from lamb.planning.resolution import stretching_weight
from platecore import Attachment, Crack, Delamination, Setup, Thinning
from platecore.defects import Defect
from platecore.excitation import Drive

_S0_BOUNCES = 8


class Echoes:
    """Each answer is an echo's amplitude over that of the wave it follows, for the worst trace."""

    def __init__(self, setup: Setup, waves: Waves, drives: Sequence[Drive]) -> None:
        name = "S0" if stretching_weight(setup, waves) else "A0"
        speed, weights = (
            waves.extreme(name, longest=True).group_speed,
            waves.weights(name, setup.actuators, setup.sensors),
        )
        self.speed = speed.max()  # of the fastest wave that the transducers send and hear
        self._haste = weights @ speed / (waves.section.plate_speed * waves.section.haste)
        self._near = 1 / (weights @ waves.modes[name].wavenumber)
        # The share of a wave's energy that has covered each length when the record ends.
        self._lengths = np.linspace(0, self.speed * setup.recording.length, 200)
        emitted = setup.recording.length - self._lengths[:, None] / speed
        shares = []
        for drive in drives:
            time = np.linspace(0, drive.duration, 400)
            energy = np.cumsum(drive(time) ** 2)
            shares.append(np.interp(emitted, time, energy / energy[-1], left=0) @ weights)
        loss = waves.section.loss_factor * waves.centre / (weights @ speed)
        self._shares = np.max(shares, axis=0) * np.exp(-loss * self._lengths)

        plate = setup.plate
        walls = shapely.MultiLineString([(a, b) for a, b, kind in plate.sides if kind != "open"])
        mean_free_path = np.pi * plate.geometry.area / max(walls.length, 1e-9)
        self._s0_bounces = waves.section.plate_speed * setup.recording.length / mean_free_path
        features = [feature.geometry for feature in setup.features]
        self.obstacles = shapely.GeometryCollection([walls, *features])
        spacing = max(self._near, self.obstacles.length / 2000)
        points = [
            shapely.get_coordinates(shapely.segmentize(g, spacing)) @ [1, 1j]
            for g in (walls, *features)
        ]
        self._points = np.concatenate(points)
        self._is_feature = np.arange(len(self._points)) >= len(points[0])
        self._ends = [end @ [1, 1j] for end in positions(setup)]
        self._to_points = [abs(end[:, None] - self._points) for end in self._ends]

    def _ratio(self, echo: NDArray, direct: NDArray, spreading: NDArray) -> float:
        later, earlier = (
            np.interp(path, self._lengths, self._shares, right=0) for path in (echo, direct)
        )
        # A trace that the wave has hardly reached is not worth a solve.
        return float(
            np.sqrt(np.max(spreading * later / np.maximum(earlier, 1e-3 * self._shares[0])))
        )

    def of_direct(self) -> float:
        """Echoes of the wave from actuator to sensor."""
        if not len(self._points):
            return 0.0
        direct = abs(self._ends[0][:, None] - self._ends[1]).clip(self._near)
        echo = np.array([(out + self._to_points[1]).min(axis=1) for out in self._to_points[0]])
        return self._ratio(echo, direct, direct / echo.clip(self._near))

    def of_scattered(self, defect: Defect) -> float:
        """Echoes on the way to a defect, or from it."""
        if not len(self._points):
            return 0.0
        centre, radius = complex(*defect.centre), reach_of(defect)
        legs = [abs(end - centre) for end in self._ends]
        onward = self._onward(defect)
        worst = 0.0
        for own, other, to_points in zip(legs, legs[::-1], self._to_points, strict=True):
            detour = (to_points + onward).min(axis=1)[:, None]
            other = np.array([other.min(), other.max()]) - 2 * radius
            worst = max(
                worst, self._ratio(detour + other, own[:, None] + other, own[:, None] / detour)
            )
        return worst

    def of_return(self, defect: Defect) -> float:
        """The scattered wave coming back to the defect, to be scattered again."""
        if not len(self._points):
            return 0.0
        centre, radius = complex(*defect.centre), reach_of(defect)
        legs = [abs(end - centre) for end in self._ends]
        direct = np.linspace(sum(map(min, legs)), sum(map(max, legs)), 5) - 2 * radius
        trip = 2 * abs(self._points - centre).min()
        return self._ratio(direct + trip - 2 * radius, direct, np.array(radius / trip))

    def s0_reverberates(self, defect: Defect) -> bool:
        """Whether the S0 that a defect makes of A0 passes it so often that some turns back."""
        return _converts(defect) and self._s0_bounces > _S0_BOUNCES

    def _onward(self, defect: Defect) -> NDArray:
        """The way from a defect to each obstacle; shorter where S0 can run it and turn back."""
        haste = np.where(self._is_feature & _converts(defect), self._haste, 1)
        return abs(self._points - complex(*defect.centre)) * haste


def reach_of(defect: Defect) -> float:
    """The radius of the circle about its centre that holds it."""
    if diameter := getattr(defect, "diameter", None):
        return diameter / 2
    corners = shapely.get_coordinates(defect.geometry) - defect.centre
    return float(np.linalg.norm(corners, axis=1).max())


def is_seen_in_plane(defect: Defect) -> bool:
    """Whether it scatters S0 and SH0 into one another. They pass a delamination by."""
    return not isinstance(defect, Delamination)


def _converts(defect: Defect) -> bool:
    """Whether it turns much A0 into S0. A delamination turns little, wherever it lies."""
    if isinstance(defect, Crack):
        return bool(defect.depth)
    return isinstance(defect, Attachment | Thinning) and defect.face != "both"
