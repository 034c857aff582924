"""Clamped and simply supported sides of the solid.

Beyond such a side the motions that it holds are zero, so a cut box has all of their change in its
solid part. A clamp holds all three, and a simple support all but the one across the side.
"""

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.plate.body import Body, Support, areas
from lamb.plate.supports import RIGID
from lamb.solid.shares import Shares
from lamb.stencil.grid import CENTRE, X_FACE, Y_FACE, X, Y, is_staggered


class Supports:
    """A motion is named by its lattice: u_z lies on the centres, and u_x and u_y on their faces."""

    def __init__(self, body: Body, shares: Shares) -> None:
        self._solid, self._shares, self._grid = body.solid, shares, shares.grid
        # One site stands for a plate without sides.
        supports, depth = body.supports * (self._grid.size > 1), 2.5 * max(self._grid.cell)
        self._walls = {
            motion: _wall(body.solid, [s.line for s in supports if _holds(s, motion)], depth)
            for motion in (CENTRE, X_FACE, Y_FACE)
        }

    def clear(self, motion: int, lattice: int) -> NDArray:
        """The share of each box of a lattice in which a motion is not held."""
        return 1 - self._shares.of(self._walls[motion], lattice)

    def gain(self, motion: int, axis: int) -> NDArray | None:
        """A motion's slope in that part of each box, over its mean slope in the box."""
        if self._walls[motion].is_empty:
            return None
        return 1 / self.clear(motion, motion ^ (1 << axis)).clip(RIGID)

    def heaviness(self, motion: int) -> NDArray | float:
        """The factor on a motion's mass: 0 where it is fixed, and more where cut boxes stiffen it.

        There it hardly moves, and would otherwise shorten the time step.
        """
        if self._walls[motion].is_empty:
            return 1.0
        boxes = []
        for axis, side in np.ndindex(1 + (self._grid.shape[0] > 1), 2):
            lattice = motion ^ (1 << axis)
            shift = (1 - side - is_staggered(motion, axis)) * self._grid.stride(axis)
            pair = self._shares.of(self._solid, lattice), self.clear(motion, lattice)
            boxes.append(np.roll(pair, shift, axis=1))
        solid, clear = np.swapaxes(boxes, 0, 1)
        stiffening = np.average(clear.clip(RIGID) ** -2, axis=0, weights=solid + 1e-9)
        return (clear >= RIGID).all(axis=0) * stiffening


def _wall(solid: shapely.Geometry, lines: list, depth: float) -> shapely.Geometry:
    """What lies just beyond these sides, and is no nearer to any other."""
    held = shapely.MultiLineString(lines)
    others = solid.boundary - held.buffer(1e-6 * depth)
    steps = np.linspace(0.1, 1, 10) * depth
    bands = [held.buffer(d) - others.buffer(d, cap_style="flat") for d in steps]
    return areas(shapely.union_all(bands) - solid)


def _holds(support: Support, motion: int) -> bool:
    left, bottom, right, top = support.line.bounds
    across = X if right - left < top - bottom else Y
    return support.is_clamped or motion != 1 << across
