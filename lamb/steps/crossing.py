"""A diffuse field of plane waves across an endless strip: what a plate's model is fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lamb.matching.laminates import as_modelled
from lamb.modes.waves import Waves
from lamb.sections import Layup, Section, section_turning
from lamb.steps.band import DAMPING, WEIGHTS, Band
from lamb.steps.line import Line, through_step
from lamb.steps.strips import Profile, Sides
from platecore.cache import cached_array
from platecore.laminates import turned

_ANGLES = {"A0": (6, 1), "S0": (2, 0.3)}  # how many at each frequency, and what they count in all
_STAGGER = np.array([[1], [5], [3], [7]]) / 8  # so that no two frequencies have the same angles
_MOST_LAYERS = 8  # more share their elements, as each costs nine unknowns


@dataclass(frozen=True)
class Crossing:
    waves: Waves
    parts: tuple[Layup, ...]  # of the strip: two where it is split
    width: float
    angle: float  # of its normal

    @cached_property
    def sections(self) -> list[Section]:
        return [part.section(self.waves.shear_factor) for part in self.parts]

    def stored(self, fit: Callable[[], NDArray], *particulars: object) -> NDArray:
        """What `fit` gives, from the cache if it is there."""
        band = self.waves.layers, self.waves.omega.tolist(), self.waves.energy.tolist()
        key = band, self.parts, self.width, self.angle, particulars
        return cached_array("steps", repr(key), fit)

    def stiffness(self, sections: Sequence[Section], width: float | None = None) -> NDArray:
        """Of a strip of each in plate theory, [section, sample, 10, 10]."""
        return self._across(self._plate(sections), width or self.width)

    def missed(self, stiffness: NDArray, width: float | None = None) -> NDArray:
        """What such strips scatter less what elasticity does, weighted, [..., sample, :, :]."""
        sides, (exact, weight) = self._sides, self._exact
        lead = np.exp(0.5j * sides.k.real * (self.width - (width or self.width)))
        scattered = sides.scattered(stiffness)
        scattered *= lead.reshape(-1, 6, 1) * lead[:, ::-1].reshape(-1, 1, 6)
        return (scattered - exact) * weight

    def error(self, missed: NDArray) -> float:
        """Of the wave that A0 scatters."""
        return float(np.linalg.norm(missed[self._samples[2]])) / self._strength

    @cached_property
    def _strength(self) -> float:
        """At most what comes, though a strip that turns the wave over scatters more."""
        scattered = self.missed(self.stiffness([self.waves.section])[0])
        return min(float(np.linalg.norm(scattered[self._samples[2]])), 1)

    @cached_property
    def _samples(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """ω, ky, whether it is for A0, and the weight. Even steps of ky make the field diffuse."""
        omega, parts = Band.of(self.waves).samples[:, None], []
        for name, (count, counts) in _ANGLES.items():
            k = np.interp(omega, self.waves.omega, self.waves.extreme(name, True).wavenumber)
            ky, weight = k * (np.arange(count) + _STAGGER) / count, counts / count * WEIGHTS
            parts.append(np.broadcast_arrays(omega, ky, name == "A0", weight[:, None]))
        omega, ky, is_bending, weight = np.concatenate(parts, axis=2).reshape(4, -1)
        return omega, ky, is_bending > 0, weight

    def _plate(self, sections: Sequence[Section]) -> Profile:
        modelled = [as_modelled(section, self.waves) for section in sections]
        turn = section_turning(-self.angle)
        laws = np.array([[turn.T @ section.law @ turn] for section in modelled])
        return Profile.of_plate(laws, np.array([[section.mass_matrix] for section in modelled]))

    def _solid(self, layup: Layup, line: Line) -> Profile:
        within = np.diff(1.0 * (line.points[:, None] < layup.levels.round(9)))
        laws = [turned(material.elasticity.real, -self.angle) for material, _ in layup.layers]
        density = within @ [material.density for material, _ in layup.layers]
        return Profile.of_solid(line, np.tensordot(within, laws, 1), density)

    def _across(self, profile: Profile, width: float) -> NDArray:
        omega, ky, *_ = self._samples
        sections = self.waves.section, *self.sections
        k = max(float(section.flexural_wavenumber(omega.max())) for section in sections)
        return profile.stiffness(omega * (1 + 1j * DAMPING), ky, width, k)

    @cached_property
    def _sides(self) -> Sides:
        energy, mass, *rest = self._plate([self.waves.section])
        return Sides.of(Profile(energy[:, :, 0], mass[0], *rest), *self._samples[:2])

    @cached_property
    def _exact(self) -> tuple[NDArray, NDArray]:
        """What elasticity scatters [sample, leaving, coming], and the weight of each entry."""
        omega, ky, is_bending, weight = self._samples
        layups = Layup(self.waves.layers, self.waves.section.faces[0]), *self.parts
        levels = np.unique(np.concatenate([layup.levels for layup in layups]).round(9))
        line = Line(through_step(_few_levels(layups, levels), self.width), breaks=levels)
        outside, *inside = (self._solid(layup, line) for layup in layups)
        size = 2 * len(outside.present)
        stiffness = np.zeros((len(omega), size, size), complex)
        for part in inside:
            own = np.flatnonzero(np.tile(part.present, 2))
            stiffness[:, own[:, None], own] += self._across(part, self.width)
        ours = self._sides
        sides = Sides.of(outside, omega, ky, ours)
        # A wave that only just travels may not do so in both models.
        travels = (ours.k.imag == 0) & (abs(sides.k - ours.k) < 0.1 * abs(ours.k))
        bends = abs(ours.means[..., 2]) > abs(ours.means[..., :2]).sum(axis=-1)
        comes = (travels & (bends == is_bending[:, None, None]))[:, ::-1].reshape(-1, 1, 6)
        weight = np.sqrt(weight / 2)[:, None, None] * travels.reshape(-1, 6, 1) * comes
        return sides.scattered(stiffness), weight


def _few_levels(layups: Sequence[Layup], levels: NDArray) -> list[NDArray]:
    """Of each layup: all the faces within it, and some of the interfaces between each two."""
    faces = [layup.levels[[0, -1]] for layup in layups]
    runs = np.split(levels, np.searchsorted(levels, np.unique(np.round(faces, 9))[1:]))
    kept = np.concatenate([run[:: -(-len(run) // _MOST_LAYERS)] for run in runs])
    return [np.unique(kept.clip(*own)) for own in faces]
