"""Turns a test so that the plate's sides lie along the grid, which is smaller and more exact."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from platecore import Laminate, Plate, Setup
from platecore.description import Description

Part = TypeVar("Part", bound=Description)


def misalignment(plate: Plate) -> float:
    """The angle from x of the frame in which most of the reflecting outline is square."""
    spans = np.array([complex(*b) - complex(*a) for a, b, kind in plate.sides if kind != "open"])
    if not len(spans):
        return 0.0
    longest = spans[np.argsort(-abs(spans), kind="stable")[:20]]
    angles = np.r_[0, (np.angle(longest) + np.pi / 4) % (np.pi / 2) - np.pi / 4]
    square = (abs(np.sin(2 * (np.angle(spans) - angles[:, None]))) < 2e-3) @ abs(spans)
    best = square.argmax()
    return float(angles[best]) if square[best] - square[0] > 0.25 * abs(spans).sum() else 0.0


def turned_points(points: ArrayLike, angle: float) -> NDArray:
    """Anticlockwise about the origin."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.asarray(points) @ [[cos, sin], [-sin, cos]]


def turned(setup: Setup, angle: float) -> Setup:
    """The same test, turned whole about the origin."""
    if not angle:
        return setup

    def places(points: ArrayLike) -> Any:
        return tuple(map(tuple, turned_points(points, angle).round(12).tolist()))

    def part(one: Part) -> Part:
        values, changes = dict(one), dict[str, Any]()
        if values.get("at"):
            changes["at"] = places(values["at"])
        if values.get("start"):
            changes["start"], changes["end"] = places([values["start"], values["end"]])
        elif "angle" in values:
            changes["angle"] = values["angle"] + angle
        if isinstance(values.get("material"), Laminate):
            changes["material"] = part(values["material"])
        return one.model_copy(update=changes)

    own = tuple(part(one) for group in setup.plate.features for one in group.each())
    outline = {"size": None, "outline": places(setup.plate.corners), "features": own}
    parts = {
        "actuators": setup.each_actuator,
        "sensors": setup.each_sensor,
        "defects": setup.each_defect,
        "stiffeners": setup.stiffeners,
    }
    changes = {name: tuple(map(part, members)) for name, members in parts.items()}
    return setup.model_copy(
        update={**changes, "plate": part(setup.plate).model_copy(update=outline)}
    )
