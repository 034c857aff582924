"""Small squares of the bare sheet, on the cells that the whole plate has."""

import math
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from lamb.planning.absorber import Absorber
from lamb.planning.resolution import Resolution
from lamb.plate.body import open_lines
from lamb.solid.resolution import SolidResolution
from lamb.stencil.grid import MARGIN
from lamb.stencil.lanes import BLOCK
from platecore import Plate

Grids = TypeVar("Grids", Resolution, SolidResolution)


class Patch(NamedTuple):
    """Its middle is the origin, and lies at the centre of a cell."""

    sheet: Plate  # any plate of the same material
    half: float  # of its side
    absorber: Absorber = Absorber()  # without one, its edges are free

    @property
    def plate(self) -> Plate:
        own = {key: getattr(self.sheet, key) for key in ("thickness", "material", "temperature")}
        corners = self.half * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        return Plate(
            outline=corners.tolist(), edges="open" if self.absorber.depth else "free", **own
        )

    def on(self, whole: Grids) -> Grids:
        cell = np.array(whole.grid.cell)
        reach = math.ceil((self.half + self.absorber.depth) / cell.min()) + MARGIN
        grid = replace(whole.grid, origin=tuple(-reach * cell), shape=(2 * reach + 1,) * 2)
        own = {"plate": self.plate, "grid": grid.widened(BLOCK), "absorber": self.absorber}
        lines = {"lines": open_lines(self.plate)} if isinstance(whole, SolidResolution) else {}
        return replace(whole, **own, **lines)  # type: ignore[arg-type]
