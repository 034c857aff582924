"""The solver of the solid model and of its cross-section."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.planning.numerical_error import Feature
from lamb.plate.body import Body, Slit
from lamb.plate.interpolation import interpolation
from lamb.probing.footprints import Aperture, summed
from lamb.probing.prober import Prober
from lamb.solid.assembly import assemble, uniform_loss
from lamb.solid.resolution import SolidResolution
from lamb.solid.slabs import Slab
from lamb.stencil.grid import X, Y
from platecore import Piezo
from platecore.transducers import Transducer

_NUDGE = 0.02  # of a cell: the step of a slope's finite difference


class SolidSolver(Prober):
    def __init__(
        self,
        resolution: SolidResolution,
        features: tuple[Feature, ...],
        time_step: float | None = None,
    ) -> None:
        self.resolution, self.waves, grid = resolution, resolution.waves, resolution.grid
        self.body, self.slabs = resolution.sliced(features)
        self.loss_factor = uniform_loss(self.slabs)
        operator = assemble(self.body, self.slabs, grid, resolution.is_section, self.waves.centre)
        if resolution.absorber.depth:
            operator.damping[:] = resolution.absorber.damping(grid, resolution.lines)
        # The level nearest the mid-plane, which thinning is least likely to take away.
        middle = min(self.slabs, key=lambda slab: abs(slab.bottom + slab.thickness / 2.1))
        level = middle.first + int(
            np.clip(-middle.bottom / middle.thickness, 0, 0.99) * middle.degree
        )
        motions = {
            f"u_{axis}": (f"{field}{level}", 1.0) for axis, field in zip("xyz", "uvw", strict=True)
        }
        self.motions = {name: m for name, m in motions.items() if m[0] in operator.fields}
        through = max(
            abs(slab.slope).max() * np.sqrt(material.elasticity[2, 2].real / material.density)
            for slab in self.slabs
            for material in slab.parts
        )
        self._prepare(operator, max(0.99 * resolution.highest, 0.5 * through), time_step)

    @property
    def levels(self) -> int:
        return sum(slab.degree for slab in self.slabs)

    def footprints(self, transducers: Sequence[Transducer]) -> sparse.csr_array:
        return sparse.vstack([self._footprint(transducer) for transducer in transducers], "csr")

    def gain(self, transducer: Transducer, is_sensor: bool) -> float:
        """In a section, a transducer is a strip, and a force is in newtons for each metre."""
        gain = super().gain(transducer, is_sensor)
        if is_sensor or not self.resolution.is_section:
            return gain
        if isinstance(transducer, Piezo):
            gain *= (transducer.diameter - transducer.inner_diameter) / transducer.area
        return gain * self.grid.cell[Y]

    def _footprint(self, transducer: Transducer) -> sparse.csr_array:
        slab, is_top = self._under(transducer), transducer.face == "top"
        end, operator = slab.degree * is_top, self.stepper.operator
        aperture = Aperture(transducer, self.grid.mean_cell, self.resolution.is_section)
        body = Body(slab.geometry, self.body.section, slits=tuple(Slit(s, 0) for s in slab.slits))

        def rows(field: str, points: NDArray) -> sparse.csr_array:
            return interpolation(operator, body, field, points)

        if not isinstance(transducer, Piezo):
            points, weights = aperture.face()
            return summed([(rows(f"w{slab.first + end}", points), weights)])
        # The motion along the surface is the one that leaves no shear there.
        (points, outward), side = aperture.rim(), 1 if is_top else -1
        parts = [
            (rows(f"{name}{slab.first + j}", points), side * weight * outward[:, axis])
            for axis, name in ((X, "u"), (Y, "v"))[: 2 - self.resolution.is_section]
            for j, weight in enumerate(slab.gauss * slab.slope[:, end])
        ]
        length, nudge = np.linalg.norm(outward, axis=1), _NUDGE * self.grid.mean_cell
        for sign in (1, -1):
            beside = points + (sign - 1) / 2 * nudge * outward / length[:, None]
            slope = -side * sign * slab.lobatto[end] * length / nudge
            parts.append((rows(f"w{slab.first + end}", beside), slope))
        return summed(parts)

    def _under(self, transducer: Transducer) -> Slab:
        """The slab on whose face a transducer sits."""
        slabs = self.slabs[:: -1 if transducer.face == "top" else 1]
        centre = transducer.geometry.centroid
        return next(slab for slab in slabs if slab.geometry.intersects(centre))

    def _fastest(self) -> float:
        return max(
            np.sqrt(np.linalg.eigvalsh(m.elasticity.real[np.ix_(*[[0, 1, 5]] * 2)])[-1] / m.density)
            for slab in self.slabs
            for m in slab.parts
        )
