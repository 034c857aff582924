"""The ways that waves take between transducers, roughly: what error estimates rest on.

A trace is taken to hold the direct wave, and echoes from image sources that fill the plane evenly.
"""

from typing import NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from platecore import Plate, Setup


class Paths(NamedTuple):
    """Arrays are [actuator, sensor]."""

    direct: NDArray
    angle: NDArray  # of the direct path from the x axis, 0 to π/2
    reach: float  # how far the middle of the excitation travels within the record
    echo_share: NDArray  # of the energy
    echo_path: NDArray  # the mean square of the echoes' paths
    echo_bounces: NDArray  # and of their numbers of reflections
    scattered_share: NDArray  # of the amplitude, from defects and stiffeners
    crosses: NDArray  # whether the direct path crosses the line of a stiffener

    @classmethod
    def of(cls, setup: Setup, k: float, group_speed: float, omega: float) -> Self:
        actuators, sensors = positions(setup)
        ends = shapely.points(actuators)[:, None], shapely.points(sensors)[None]
        span = abs(sensors - actuators[:, None])
        direct = np.maximum(np.linalg.norm(span, axis=-1), 1 / k)
        duration = setup.recording.length
        reach = group_speed * max(duration - setup.excitation.duration / 2, duration / 2)
        loss = setup.plate.material.loss_factor * omega / group_speed
        echoes = _echoes(setup.plate, ends, direct, reach + np.pi / k, loss)

        scattered = np.zeros_like(direct)
        for feature in setup.features:
            outline = feature.geometry
            width = outline.length / np.pi
            a, b = (shapely.distance(outline, end) + width / 2 for end in ends)
            scattered += (
                (a + b - width < reach) * width * direct / (4 * np.pi * a * b) * (1 - echoes[0])
            )
            scattered += echoes[0] * width * reach / (2 * setup.plate.geometry.area)
        crosses = np.zeros(direct.shape, bool)
        for bar in setup.stiffeners:
            normal = np.subtract(bar.end, bar.start) @ [[0, 1], [-1, 0]]
            crosses |= np.outer(*((end - bar.start) @ normal for end in (actuators, sensors))) < 0
        angle = np.arctan2(span[..., 1], span[..., 0])
        return cls(direct, angle, reach, *echoes, np.sqrt(scattered).clip(max=1), crosses)


def positions(setup: Setup) -> tuple[NDArray, NDArray]:
    """Of the actuators and of the sensors."""
    actuators, sensors = (
        np.array([point for group in groups for point in group.points])
        for groups in (setup.actuators, setup.sensors)
    )
    return actuators, sensors


def _echoes(
    plate: Plate, ends: tuple[NDArray, NDArray], direct: NDArray, reach: float, loss: float
) -> tuple[NDArray, NDArray, NDArray]:
    if not (sides := [(start, end) for start, end, kind in plate.sides if kind != "open"]):
        return 0 * direct, 0 * direct, 0 * direct
    walls, area, perimeter = (
        shapely.MultiLineString(sides),
        plate.geometry.area,
        plate.geometry.length,
    )
    a, b = (shapely.distance(walls, end) for end in ends)
    first = np.hypot(direct, 2 * np.sqrt(a * b))[..., None]
    spread = np.maximum(reach - first, 0)
    path = first + spread * np.linspace(0, 1, 12)
    # Images are 2πr/area to the metre, and each one's energy falls as 1/r.
    energy = (
        (walls.length / perimeter) ** 4
        * 2
        * np.pi
        / area
        * spread
        * np.r_[0.5, np.ones(10), 0.5]
        / 11
    )
    energy[..., :1] += (first < reach) / first
    energy *= np.exp(-loss * (path - direct[..., None]))
    bounces = np.maximum(path * perimeter / (np.pi * area), 1)
    total = energy.sum(axis=-1) + 1e-30
    path_square, bounce_square = ((energy * x**2).sum(axis=-1) / total for x in (path, bounces))
    return total / (total + 1 / direct), path_square, bounce_square
