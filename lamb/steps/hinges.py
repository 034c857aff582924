"""Fits a hinge to what a straight step scatters in three dimensions.

The corners of a step carry little load, so the plate turns and slips there more than plate theory
lets it. Springs along the outline give that back, and small changes of the section mend the rest.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.matching.laminates import as_modelled
from lamb.modes.waves import Waves
from lamb.plate.body import Hinge, Hinged, Step, altered
from lamb.sections import Layup, Section, block_change, section_turning
from lamb.steps.correction import Correction
from lamb.steps.crossing import Crossing
from platecore import Plate, Stiffener

_START = np.array(Hinge(0.6, 0.6, 0.1, 0.1))  # in thicknesses
_SLENDER = 3  # length over width, from which an outline scatters as an endless strip does
_ROUGH = 0.25  # of plate theory's error, what a hinge leaves on a short or a slanting outline
# The values fitted: the hinge's logarithms, a `Correction`, and a `block_change`. For each, the
# share of plate theory's error that is worth a change of 1.
_HINGE, _CORRECTION, _BLOCKS = np.split(np.arange(29), [4, 14])
_PRIOR = np.r_[np.full(4, 0.01), np.full(10, 0.1), np.full(15, 0.2)]


def hinged(plate: Plate, step: Step, waves: Waves) -> tuple[Hinged, float]:
    """With the error of the wave that it then scatters."""
    corners = shapely.get_coordinates(step.geometry.oriented_envelope) @ [1, 1j]
    along = max(np.diff(corners[:3]), key=abs)
    if isinstance(step, Stiffener):
        along = complex(*step.end) - complex(*step.start)
    layup = altered(Layup(waves.layers, waves.section.faces[0]), step, plate)
    is_isotropic = layup.section(1).is_isotropic and not waves.directions
    angle = 0.0 if is_isotropic else round(float(np.angle(1j * along) % np.pi), 9)
    width = round(step.geometry.area / abs(along), 9)
    is_directed = abs(along) > _SLENDER * width and not is_isotropic
    fit = _fit(Crossing(waves, (layup,), width, angle), is_directed)
    values, (error, plain_error) = np.split(fit.result, [-2])
    roughness = min(max(width / abs(along), 4 * abs(np.sin(2 * np.angle(along)))), 1)
    error = np.hypot(error, _ROUGH * plain_error * roughness**0.5)
    return Hinged(step, fit.hinge(values), partial(fit.corrected, values)), min(error, 1)


@dataclass(frozen=True)
class _Fit:
    crossing: Crossing
    is_directed: bool  # whether the section may change in some directions more than in others

    @cached_property
    def _thinner(self) -> Section:
        waves, (own,) = self.crossing.waves, self.crossing.sections
        return as_modelled(min(waves.section, own, key=lambda s: s.thickness), waves)

    def hinge(self, values: NDArray) -> Hinge:
        height = self.crossing.sections[0].thickness - self.crossing.waves.section.thickness
        size = min(self._thinner.thickness, 2 * abs(height), self.crossing.width)
        return Hinge(*(size * _START * np.exp(values[_HINGE])).tolist())

    def corrected(self, values: NDArray, section: Section) -> Section:
        section = Correction(*values[_CORRECTION]).of(section, self._thinner.thickness)
        if not self.is_directed:
            return section
        axes = section_turning(self.crossing.angle)
        axes[:3, 3:6] = section.neutral_axis * axes[:3, :3]
        return section.strained(block_change(section, values[_BLOCKS], axes))

    @cached_property
    def result(self) -> NDArray:
        """The values, the error that they leave, and that of plate theory alone."""
        return self.crossing.stored(self._descended, self.is_directed)

    def _misses(self, rows: NDArray) -> NDArray:
        crossing, hinges = self.crossing, [self.hinge(values) for values in rows]
        stiffness = crossing.stiffness([self.corrected(row, *crossing.sections) for row in rows])
        give, forces = np.zeros((len(rows), 1, 5, 5)), [0, 1, 3, 2]  # as a profile numbers them
        give[:, 0, np.c_[forces], forces] = np.tensordot(hinges, self._thinner.hinge_compliances, 1)
        joints = np.eye(10) + stiffness @ np.kron(np.eye(2), give)
        return crossing.missed(np.linalg.solve(joints, stiffness))

    def _descended(self) -> NDArray:
        """A set number of steps keeps the values smooth in the inputs, as gradients need."""
        crossing, values = self.crossing, np.zeros(len(_PRIOR))
        # A section that bends without stretching must stay so.
        own = _CORRECTION[1 : None if crossing.sections[0].is_coupled else -2]
        free = np.r_[_HINGE, own, _BLOCKS[6:] if self.is_directed else own[:0]]
        trials = 1e-5 * np.vstack([values, np.eye(len(values))[free]])
        (plain,) = crossing.missed(crossing.stiffness(crossing.sections))
        # A wide step's section must not change for its rim's sake. Only its shear is in doubt.
        radians = crossing.width * crossing.sections[0].flexural_wavenumber(crossing.waves.centre)
        prior = _PRIOR * np.linalg.norm(plain)
        prior[np.delete(np.r_[_CORRECTION, _BLOCKS[:12]], 3)] *= max(radians / 5, 1) ** 2
        for _ in range(6):
            misses = self._misses(values + trials).reshape(len(trials), -1).view(float)
            rows = np.hstack([misses, prior * (values + trials)])
            slopes = (rows[1:] - rows[0]) / 1e-5
            # Caution in proportion to what is left tames a step that resonates.
            curvature = slopes @ slopes.T + 0.3 * rows[0] @ rows[0] * np.eye(len(free))
            values[free] -= np.linalg.solve(curvature, slopes @ rows[0])
        return np.r_[values, crossing.error(*self._misses(values[None])), crossing.error(plain)]


_fit = lru_cache(maxsize=64)(_Fit)
