"""The closed form: transducers and a round defect on a uniform plate without edges."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import hankel1, jv

from lamb.matching.isotropic import Match
from lamb.modes.waves import Waves
from lamb.probing.footprints import strength
from lamb.scattering.cylinders import (
    DILATING,
    Law,
    Medium,
    harmonic_count,
    inverse_hankels,
    t_matrix,
)
from lamb.scattering.hankel import harmonics
from lamb.sections import Section
from lamb.steps.equivalents import ROUGH, Round, equivalent, exact_t_matrix, plain_section
from platecore import Attachment, Delamination, Hole, Setup, Thinning
from platecore.defects import Defect
from platecore.transducers import Transducer


class Scatterer(NamedTuple):
    """A round defect, wherever it sits."""

    radius: float
    rim: NDArray  # 1 / (Hₙ(kR) exp(-ikR)), [frequency, harmonic, wave]
    t_matrix: NDArray


class Unbounded:
    """Its plate is matched to exact elasticity just as a very fine grid's would be."""

    def __init__(self, setup: Setup, waves: Waves, omega: NDArray) -> None:
        self._setup, self._waves = setup, waves
        weights = waves.weights("A0", setup.actuators, setup.sensors)
        self._match = Match(waves, "A0", weights, (1e-9, 1e-9), 1 / 24)
        self._true_omega, self._omega = omega.conj(), self._match.grid_omega(omega).conj()
        self.plate = self._medium(waves.section)
        self._scatterer = lru_cache(64)(self._new_scatterer)

    def _medium(self, section: Section) -> Medium:
        inertia, resonance = self._match.contraction
        inertia *= min(section.thickness / self._waves.section.thickness, 1) ** 3
        softening = inertia * self._omega**2 / (1 - (self._omega / resonance) ** 2)
        section = self._match.adjusted(section)
        loss = 1 - 1j * section.loss_factor
        law = Law.of_plate(
            loss * section.stiffness, loss * section.shear, section.inertia, softening
        )
        return Medium.of(law, self._omega)

    def _feeling(self, groups: Sequence[Transducer], is_sensor: bool) -> tuple[NDArray, NDArray]:
        """Positions x + iy, and what each feels of a wave, [frequency, position, wave]."""
        k, potentials, w = (values[..., DILATING] for values in self.plate[:3])
        felt, points = {}, []
        for group in groups:
            if (kind := group.moved((0, 0))) not in felt:
                of_w, of_rotation = self._match.coupling("A0", kind)[0]
                (of_stretch,) = self._match.coupling("S0", kind)[0]
                outer, inner = kind.diameter / 2, getattr(kind, "inner_diameter", 0.0) / 2
                mean = (
                    2
                    * (outer * jv(1, k * outer) - inner * jv(1, k * inner))
                    / (k * (outer**2 - inner**2))
                )
                motion = of_w * w[:, 0] - k**2 * ([of_stretch, of_rotation] @ potentials)
                felt[kind] = strength(kind, self._waves.section, is_sensor) * mean * motion
            points += [(complex(*point), felt[kind]) for point in group.points]
        positions, gains = zip(*points, strict=True)
        return np.array(positions), np.stack(gains, axis=1)

    @cached_property
    def _ends(self) -> tuple[tuple[NDArray, NDArray], ...]:
        return self._feeling(self._setup.actuators, False), self._feeling(self._setup.sensors, True)

    def direct(self) -> NDArray:
        """The transfer functions [actuator, sensor, frequency] of the bare plate."""
        (sources, driving), (receivers, sensing) = self._ends
        distances, which = np.unique(abs(receivers - sources[:, None]), return_inverse=True)
        k, norm = self.plate.k[:, None, DILATING], self.plate.norm[:, None, DILATING]
        waves = 0.25j / norm * hankel1(0, k * distances[:, None])
        return np.einsum("faw,fasw,fsw->asf", driving, waves[:, which], sensing).conj()

    def scatterer(self, defect: Defect) -> Scatterer:
        return self._scatterer(defect.moved((0, 0)))

    def is_exact(self, defect: Defect) -> bool:
        """Whether it scatters as in three dimensions, there being no good equivalent of it."""
        if self._setup.solver.model != "auto" or not isinstance(defect, Attachment | Thinning):
            return isinstance(defect, Delamination)
        return equivalent(self._setup.plate, defect, self._waves).error > ROUGH

    def _new_scatterer(self, defect: Defect) -> Scatterer:
        plate, waves = self._setup.plate, self._waves
        radius, inside = getattr(defect, "diameter", 0) / 2, None
        if not isinstance(defect, Round | Hole):
            inside = self._medium(plain_section(plate, defect, waves))
        elif isinstance(defect, Attachment | Thinning) and not self.is_exact(defect):
            radius, section, _ = equivalent(plate, defect, waves)
            inside = self._medium(section)
        count = harmonic_count(radius * waves.section.flexural_wavenumber(waves.top))
        if isinstance(defect, Round) and inside is None:
            matrix = exact_t_matrix(plate, defect, self.plate, self._true_omega, count)
        else:
            matrix = t_matrix(self.plate, inside, radius, count)
        return Scatterer(radius, inverse_hankels(self.plate.k * radius, count), matrix)

    def scattered(self, defect: Defect) -> NDArray:
        """The transfer functions [actuator, sensor, frequency] by way of a defect."""
        radius, rim, matrix = self.scatterer(defect)
        # Harmonics n and -n make one cosine and one sine.
        both_ways = np.minimum(np.arange(rim.shape[1]) + 1, 2)[:, None, None]
        matrix = matrix * both_ways * 0.25j / self.plate.norm[:, None, None]
        k, rim = (np.ascontiguousarray(values[..., DILATING]) for values in (self.plate.k, rim))
        lit, seen = (
            harmonics(k, rim, radius, points - complex(*defect.centre), gain)
            for points, gain in self._ends
        )
        sent = (lit @ matrix[:, None, :, DILATING, DILATING].mT).astype(np.complex64)
        both = sent.reshape(*sent.shape[:2], -1) @ seen.reshape(*seen.shape[:2], -1).mT
        return both.transpose(1, 2, 0).conj()
