"""Fits a flap to what a delamination scatters in three dimensions.

The bonded plate gives a little at the root of a flap, which therefore acts as if it were larger.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from lamb.modes.waves import Waves
from lamb.plate.body import Flap, Step, left_by
from lamb.sections import Layup
from lamb.solid.slabs import delamination_level
from lamb.steps.crossing import Crossing
from lamb.steps.stacks import rounded
from platecore import Crack, Delamination, Plate, SectionRegion, Stiffener, Thinning
from platecore.defects import Defect

_GROWTHS = np.linspace(0, 2, 41)  # in thicknesses of the thinner part
_CURVED = 0.1  # the error that a strip does not show: a resonance is sensitive to the rim's place
_BY_STEP = 0.5  # under a step, whose hinge knows nothing of the split


def split_parts(plate: Plate, split: Delamination, waves: Waves) -> dict[str, Layup]:
    """Of the bare plate, by their faces."""
    level, bare = delamination_level(split, plate), Layup(waves.layers, waves.section.faces[0])
    return {"bottom": bare.between(-np.inf, level), "top": bare.between(level, np.inf)}


def flap_of(
    plate: Plate, split: Delamination, features: Sequence[Defect | Stiffener], waves: Waves
) -> tuple[Flap, float] | None:
    """With its error. There is none where the other features leave neither part plain."""
    parts = split_parts(plate, split, waves)
    width = rounded(3.2 * split.geometry.area / split.geometry.length, 0.2)
    growth, error = _fitted(waves, tuple(parts.values()), width)
    outline = split.geometry.buffer(growth, join_style="mitre")
    error = math.hypot(error, _CURVED)
    for other in features:
        if other is split or not other.geometry.intersects(outline):
            continue
        if isinstance(other, Crack | Delamination | SectionRegion):
            return None
        if isinstance(other, Step):
            parts.pop(other.face, None)
            error = max(error, _BY_STEP)
        if isinstance(other, Thinning):
            low, high = left_by(other.face, other.remaining, plate.thickness)
            if other.face == "both" or not low < delamination_level(split, plate) < high:
                return None
    sections = {face: part.section(waves.shear_factor) for face, part in parts.items()}
    face = min(sections, key=lambda face: sections[face].thickness, default=None)
    return (Flap(outline, sections[face], face), error) if face else None


@lru_cache(maxsize=64)
def _fitted(waves: Waves, parts: tuple[Layup, ...], width: float) -> tuple[float, float]:
    """How far the rim moves out, and the error that is left, over the directions."""
    angles = waves.angles[0] + np.radians([0, 60, 120]) if waves.directions else [0.0]
    crossings = [Crossing(waves, parts, width, angle) for angle in angles]
    growths = _GROWTHS * min(section.thickness for section in crossings[0].sections)
    squares = np.mean([c.stored(partial(_errors, c, growths)) ** 2 for c in crossings], axis=0)
    best = squares[1:-1].argmin() + 1
    before, own, after = squares[best - 1 : best + 2]
    shift = np.clip((before - after) / (2 * max(before + after - 2 * own, 1e-12)), -1, 1)
    return float(growths[best] + shift * growths[1]), math.sqrt(own)


def _errors(crossing: Crossing, growths: NDArray) -> NDArray:
    widths, errors = crossing.width + 2 * growths, []
    for width in widths:
        stiffness = crossing.stiffness(crossing.sections, width).sum(axis=0)
        errors.append(crossing.error(crossing.missed(stiffness, width)))
    return np.array(errors)
