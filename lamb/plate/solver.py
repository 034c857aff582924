"""The plate model's solver."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.planning.resolution import Resolution, highest_frequency
from lamb.plate.assembly import assemble
from lamb.plate.body import open_lines
from lamb.probing.footprints import footprint
from lamb.probing.prober import Prober
from lamb.stencil.grid import X, Y
from platecore import Stiffener
from platecore.defects import Defect
from platecore.transducers import Transducer


class Solver(Prober):
    def __init__(
        self,
        resolution: Resolution,
        features: tuple[Defect | Stiffener, ...],
        time_step: float | None = None,
    ) -> None:
        self.resolution, self.waves = resolution, resolution.match.waves
        self.body, grid, fields = resolution.body(features), resolution.grid, resolution.fields
        self.loss_factor = self.body.section.loss_factor
        motions = {"u_z": ("w", 1), "u_x": ("u", 1 / grid.cell[X]), "u_y": ("v", 1 / grid.cell[Y])}
        self.motions = {name: motion for name, motion in motions.items() if motion[0] in fields}
        contraction = resolution.match.contraction if "u" in fields else None
        operator = assemble(self.body, grid, fields, contraction, np.float32, self.waves.centre)
        if resolution.absorber.depth:
            drag = resolution.absorber.damping(grid, open_lines(resolution.plate))
            operator.damping[:] += np.concatenate([drag, drag[operator.homes]])
        section = self.body.section
        self._prepare(operator, highest_frequency(section, grid, fields) / section.haste, time_step)

    def footprints(self, transducers: Sequence[Transducer]) -> sparse.csr_array:
        operator, match = self.stepper.operator, self.resolution.match
        return sparse.vstack([footprint(t, operator, self.body, match) for t in transducers], "csr")

    def grid_omega(self, omega: NDArray | float) -> NDArray:
        return self.resolution.match.grid_omega(omega)

    def _fastest(self) -> float:
        sections, omega = self.body.sections, 2.2 * self.waves.top
        cut_off = min(np.sqrt(s.shear / s.rotary_inertia) for s in sections)
        if "u" in self.resolution.fields or omega > cut_off:
            return 1.05 * max(s.haste * s.plate_speed for s in sections)
        return max(
            0.01 * omega * s.haste / np.diff(s.flexural_wavenumber(omega * np.array([0.99, 1])))[0]
            for s in sections
        )
