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
from lamb.plate.body import Hinge, Hinged, Stack, altered
from lamb.sections import Section, block_change, section_turning
from lamb.steps.band import DAMPING, WEIGHTS, Band
from lamb.steps.correction import Correction
from lamb.steps.line import Line, through_step
from lamb.steps.strips import Profile, Sides
from platecore import Attachment, Plate, Stiffener, Thinning
from platecore.cache import cached_array
from platecore.laminates import turned

_ANGLES = {"A0": (6, 1), "S0": (2, 0.3)}  # how many at each frequency, and what they count in all
_STAGGER = np.array([[1], [5], [3], [7]]) / 8  # so that no two frequencies have the same angles
_MOST_LAYERS = 8  # more share their elements, as each costs nine unknowns
_START = np.array(Hinge(0.6, 0.6, 0.1, 0.1))  # in thicknesses
_SLENDER = 3  # length over width, from which an outline scatters as an endless strip does
_ENDS = 0.25  # of plate theory's error, what a hinge leaves on an outline as wide as it is long
# The values fitted: the hinge's logarithms, a `Correction`, and a `block_change` in bending and
# shear. For each, the share of plate theory's error that is worth a change of 1.
_HINGE, _CORRECTION, _BLOCKS = np.split(np.arange(29), [4, 14])
_PRIOR = np.r_[np.full(4, 0.01), np.full(10, 0.1), np.full(15, 0.2)]

Step = Attachment | Stiffener | Thinning


def hinged(plate: Plate, step: Step, waves: Waves) -> tuple[Hinged, float]:
    """With the error of the wave that it then scatters."""
    corners = shapely.get_coordinates(step.geometry.oriented_envelope) @ [1, 1j]
    short, long = sorted(np.diff(corners[:3]), key=abs)
    if isinstance(step, Stiffener):
        long = complex(*step.end) - complex(*step.start)
        short = 1j * np.sign(long) * step.width
    bare = Stack(None, waves.layers, waves.section.faces[0])
    inside = Stack(None, *altered(bare, step, plate))
    section = Section.of(inside.layers, waves.shear_factor, inside.bottom)
    is_isotropic = section.is_isotropic and not waves.directions
    angle = 0.0 if is_isotropic else round(float(np.angle(short) % np.pi), 9)
    width = round(step.geometry.area / abs(long), 9)
    is_slender = abs(long) > _SLENDER * width
    strip = _Strip(bare, inside, width, angle, is_slender and not is_isotropic, waves)
    values, error, plain_error = _fitted(strip)
    error = np.hypot(error, _ENDS * plain_error * min(width / abs(long), 1) ** 0.5)
    return Hinged(step, strip.hinge(values), partial(strip.corrected, values)), min(error, 1)


@dataclass(frozen=True)
class _Strip:
    """An endless step."""

    bare: Stack
    inside: Stack
    width: float
    angle: float  # of its normal
    is_directed: bool  # whether its section may change in some directions more than in others
    waves: Waves

    @cached_property
    def _sections(self) -> tuple[Section, Section]:
        own = Section.of(self.inside.layers, self.waves.shear_factor, self.inside.bottom)
        return self.waves.section, own

    @cached_property
    def _thinner(self) -> Section:
        return as_modelled(min(self._sections, key=lambda s: s.thickness), self.waves)

    @property
    def free(self) -> NDArray:
        """The values that may change. A section that bends by itself must stay so."""
        own = _CORRECTION[1 : None if self._sections[1].is_coupled else -2]
        return np.r_[_HINGE, own, _BLOCKS[6:] if self.is_directed else own[:0]]

    def hinge(self, values: NDArray) -> Hinge:
        thin, thick = sorted(section.thickness for section in self._sections)
        size = min(thin, 2 * (thick - thin), self.width)
        return Hinge(*(size * _START * np.exp(values[_HINGE])).tolist())

    def corrected(self, values: NDArray, section: Section) -> Section:
        section = Correction(*values[_CORRECTION]).of(section, self._thinner.thickness)
        if not self.is_directed:
            return section
        axes = section_turning(self.angle)
        axes[:3, 3:6] = section.neutral_axis * axes[:3, :3]
        return section.strained(block_change(section, values[_BLOCKS], axes))

    @cached_property
    def _samples(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """ω, ky, whether it is for A0, and the weight. Even steps of ky make a diffuse field."""
        omega, parts = Band.of(self.waves).samples[:, None], []
        for name, (count, counts) in _ANGLES.items():
            k = np.interp(omega, self.waves.omega, self.waves.extreme(name, True).wavenumber)
            ky, weight = k * (np.arange(count) + _STAGGER) / count, counts / count * WEIGHTS
            parts.append(np.broadcast_arrays(omega, ky, name == "A0", weight[:, None]))
        omega, ky, is_bending, weight = np.concatenate(parts, axis=2).reshape(4, -1)
        return omega, ky, is_bending > 0, weight

    def _profile(self, sections: list[Section]) -> Profile:
        modelled = [as_modelled(section, self.waves) for section in sections]
        turn = section_turning(-self.angle)
        laws = np.array([[turn.T @ section.law @ turn] for section in modelled])
        return Profile.of_plate(laws, np.array([[section.inertia] for section in modelled]))

    def _stiffness(self, profile: Profile) -> NDArray:
        omega, ky, *_ = self._samples
        k = max(section.flexural_wavenumber(omega.max()) for section in self._sections)
        return profile.stiffness(omega * (1 + 1j * DAMPING), ky, self.width, k)

    @cached_property
    def _sides(self) -> Sides:
        energy, mass, *rest = self._profile([self.waves.section])
        return Sides.of(Profile(energy[:, :, 0], mass[0], *rest), *self._samples[:2])

    @cached_property
    def _exact(self) -> tuple[NDArray, NDArray]:
        """What elasticity scatters [sample, leaving, coming], and the weight of each entry."""
        stacks, (omega, ky, is_bending, weight) = (self.bare, self.inside), self._samples
        levels = np.concatenate([stack.levels for stack in stacks]).round(9)
        line = Line(through_step(_few_levels(*stacks), self.width), breaks=levels)
        outside, inside = (self._solid(stack, line) for stack in stacks)
        sides, ours = Sides.of(outside, omega, ky, self._sides), self._sides
        exact = sides.scattered(self._stiffness(inside), inside.present)
        # A wave that only just travels may not do so in both models.
        travels = (ours.k.imag == 0) & (abs(sides.k - ours.k) < 0.1 * abs(ours.k))
        bends = abs(ours.means[..., 2]) > abs(ours.means[..., :2]).sum(axis=-1)
        comes = (travels & (bends == is_bending[:, None, None]))[:, ::-1].reshape(-1, 1, 6)
        return exact, np.sqrt(weight / 2)[:, None, None] * travels.reshape(-1, 6, 1) * comes

    def _solid(self, stack: Stack, line: Line) -> Profile:
        within = np.diff(1.0 * (line.points[:, None] < stack.levels))
        laws = [turned(material.elasticity.real, -self.angle) for material, _ in stack.layers]
        density = within @ [material.density for material, _ in stack.layers]
        return Profile.of_solid(line, np.tensordot(within, laws, 1), density)

    def _missed(self, sections: list[Section], hinges: NDArray) -> NDArray:
        """With each section and its hinge in turn, [row, sample, leaving, coming]."""
        stiffness, give = self._stiffness(self._profile(sections)), np.zeros((len(hinges), 5, 5))
        forces = [0, 1, 3, 2]  # among a profile's
        give[:, np.c_[forces], forces] = np.tensordot(hinges, self._thinner.hinge_compliances, 1)
        joints = np.eye(10) + stiffness @ np.kron(np.eye(2), give)[:, None]
        exact, weight = self._exact
        scattered = self._sides.scattered(np.linalg.solve(joints, stiffness), self._sides.present)
        return (scattered - exact) * weight

    def misses(self, rows: NDArray) -> NDArray:
        sections = [self.corrected(values, self._sections[1]) for values in rows]
        return self._missed(sections, np.array([self.hinge(values) for values in rows]))

    @cached_property
    def plain_misses(self) -> NDArray:
        """Of no step at all, and of plate theory alone."""
        return self._missed(list(self._sections), np.zeros((2, 4)))

    def errors(self, values: NDArray) -> NDArray:
        """Of A0's scattered wave: with these values, and by plate theory alone."""
        whole, plain = self.plain_misses
        misses = np.array([self.misses(values[None])[0], plain, whole])[:, self._samples[2]]
        sizes = np.linalg.norm(misses.reshape(3, -1), axis=1)
        # Where a bar turns the wave over, what it scatters is larger than what came.
        return sizes[:2] / min(sizes[2], 1)


def _few_levels(bare: Stack, inside: Stack) -> list[NDArray]:
    """Both stacks' faces, with some of the interfaces between each two of those."""
    faces = np.unique(np.round([stack.levels[[0, -1]] for stack in (bare, inside)], 9))
    levels, kept = np.unique(np.r_[bare.levels, inside.levels].round(9)), []
    for part in np.split(levels, np.searchsorted(levels, faces[1:])):
        kept.append(part[:: -(-len(part) // _MOST_LAYERS)])
    return [np.unique(np.concatenate(kept).clip(*s.levels[[0, -1]])) for s in (bare, inside)]


@lru_cache(maxsize=256)
def _fitted(strip: _Strip) -> tuple[NDArray, float, float]:
    key = repr((strip.bare, strip.inside, strip.width, strip.angle, strip.is_directed))
    key += repr([band.tolist() for band in (strip.waves.omega, strip.waves.energy)])
    *values, error, plain_error = cached_array("hinges", key, partial(_descended, strip))
    return np.array(values), error, plain_error


def _descended(strip: _Strip) -> NDArray:
    """The values and then both errors. A set number of steps keeps them smooth in the inputs."""
    values, free = np.zeros(len(_PRIOR)), strip.free
    trials = 1e-5 * np.vstack([values, np.eye(len(values))[free]])
    prior = _PRIOR * np.linalg.norm(strip.plain_misses[1])
    for _ in range(6):
        misses = strip.misses(values + trials).reshape(len(trials), -1).view(float)
        rows = np.hstack([misses, prior * (values + trials)])
        slopes = (rows[1:] - rows[0]) / 1e-5
        # Caution in proportion to what is left tames a step that resonates.
        curvature = slopes @ slopes.T + 0.3 * rows[0] @ rows[0] * np.eye(len(free))
        values[free] -= np.linalg.solve(curvature, slopes @ rows[0])
    return np.r_[values, strip.errors(values)]
