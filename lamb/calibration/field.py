"""One simulation that answers for every plate and layout near the described one.

A change of stiffness rescales frequency, and damping makes it complex. A change of thickness warps
it for each mode. A transducer that has moved reads the field between points round its old place.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import make_interp_spline
from scipy.special import j0

from lamb.modes.waves import Waves
from lamb.planning.resolution import has_piezos
from lamb.scattering.engine import Scattering
from platecore import Crack, Hole, Piezo, Sampling, Setup
from platecore.transducers import Transducer

_TAPS, _TAPER = np.arange(-12, 14), 3.0  # of the sinc between frequencies, in their steps

_LEAST_BREADTH = 0.03  # of a mode's wavenumbers, which lets in near fields too


class Stencil(NamedTuple):
    """Points round a transducer, as x + iy, and how far they serve; both times the wavenumber."""

    points: NDArray
    reach: float
    trusted: float  # a longer move is confirmed by another simulation


_FIXED = Stencil(np.zeros(1), 0, 0)
_SLOPES = Stencil(np.array([0, 0.05, 0.05j]), 1.2, 0.35)  # each point costs a solve
_RING = Stencil(np.r_[0, 1.5 * np.exp(2j * np.pi * np.arange(8) / 8)], 2.4, 1.7)


class Field:
    """The pristine transfer functions. `movable` is for the actuators and for the sensors."""

    def __init__(self, setup: Setup, duration: float, movable: Sequence[bool]) -> None:
        roles = setup.each_actuator, setup.each_sensor
        sampling = Sampling(duration=duration, sample_rate=setup.recording.sample_rate)
        waves = Waves.of(setup.plate, [setup.excitation], setup.solver.tolerance)
        self.wavenumber = waves.at_centre(waves.modes["A0"].wavenumber)
        mean = waves.modes["A0"]
        ratios = waves.directions.get("A0", mean).wavenumber / mean.wavenumber
        self._breadth = np.hypot(_LEAST_BREADTH, ratios.std())
        many = int(len(roles[1]) >= len(roles[0]))
        self.stencils = [
            _FIXED if not movable[n] else _RING if n == many or not movable[many] else _SLOPES
            for n in range(2)
        ]
        # Between a ring's points, a laminate's waves are known less well.
        self.trusted = [(_SLOPES if waves.directions else s).trusted for s in self.stencils]
        room = [_clearance(setup, role) for role in roles]
        self.reach = [
            np.minimum(stencil.reach / self.wavenumber, gap)
            for stencil, gap in zip(self.stencils, room, strict=True)
        ]
        self._points = [
            np.minimum(1 / self.wavenumber, gap / (abs(stencil.points).max() or 1))[:, None]
            * stencil.points
            for stencil, gap in zip(self.stencils, room, strict=True)
        ]

        # Readings on both faces tell A0 from S0.
        has_s0 = has_piezos(setup)
        mirrored = 1 - many if self.stencils[1 - many] is _RING else many
        groups = [_spread(roles[n], self._points[n], has_s0 and n == mirrored) for n in range(2)]
        changes = {"actuators": groups[0], "sensors": groups[1], "recording": sampling}
        engine = Scattering(setup.model_copy(update=changes))
        values = _by_mode(engine.baseline_spectra, roles[mirrored], mirrored, has_s0)

        self._omega = engine.problem.synthesis.omega
        self._modes = []
        for name, part in zip(("A0", "S0"), values, strict=False):
            logarithms = np.log(waves.omega), np.log(waves.modes[name].wavenumber)
            curve, inverse = (
                make_interp_spline(*pair, 1) for pair in (logarithms, logarithms[::-1])
            )
            k = np.exp(curve(np.log(self._omega.real.clip(0.2 * waves.centre))))
            part = part.reshape(*self._points[0].shape, *self._points[1].shape, -1)
            # The factor ω² keeps a free plate's rigid motion from swamping the band.
            self._modes.append((curve, inverse, k, self._weights(part * self._omega**2, k)))
        self._loss_factor = setup.plate.material.loss_factor
        self._moved = lru_cache(8)(self._moved_by)
        self._warped = lru_cache(8)(self._warped_to)

    def transfer(
        self,
        omega: NDArray,
        stiffness: float,
        thickness: float,
        loss_factor: float,
        offsets: Sequence[NDArray],
    ) -> NDArray:
        """[actuator, sensor, ω], with factors on the stiffness and thickness.

        `offsets` are x + iy, for the actuators and for the sensors.
        """
        stiffening = stiffness * (1 + 1j * loss_factor) / (1 + 1j * self._loss_factor)
        spectra = self._moved(*map(tuple, offsets))
        kernels = self._warped(omega.tobytes(), stiffening, thickness)
        return np.sum([s @ kernel for s, kernel in zip(spectra, kernels, strict=True)], axis=0)

    def by_mode(self, omega: NDArray) -> NDArray:
        """The described test's [mode, actuator, sensor, ω]: A0, then S0 if there are piezos."""
        spectra = self._moved(*((0,) * len(points) for points in self._points))
        kernels = self._warped(omega.tobytes(), 1.0, 1.0)
        return np.array([s @ kernel for s, kernel in zip(spectra, kernels, strict=True)])

    def _coherence(self, kr: NDArray) -> NDArray:
        """Of waves from all directions. With J₀ alone, a ring would overrule its own centre."""
        return j0(kr) * np.exp(-((self._breadth * kr) ** 2) / 2)

    def _weights(self, values: NDArray, k: NDArray) -> NDArray:
        """A wave's field is a sum of its coherence with each point; these are their shares."""
        inverses = []
        for points in self._points:
            apart = abs(points[:, :, None] - points[:, None])
            gram = self._coherence(k[:, None, None, None] * apart) + 1e-9 * np.eye(points.shape[1])
            inverses.append(np.linalg.inv(gram))
        values = np.einsum("faij,ajslf->aislf", inverses[0], values)
        return np.einsum("fskl,aislf->aiskf", inverses[1], values)

    def _moved_by(self, *offsets: tuple[complex, ...]) -> list[NDArray]:
        apart = [abs(p - np.array(o)[:, None]) for p, o in zip(self._points, offsets, strict=True)]
        spectra = []
        for *_, k, weights in self._modes:
            at_actuators, at_sensors = (self._coherence(r[..., None] * k) for r in apart)
            part = (weights * at_sensors).sum(axis=3)
            spectra.append((part * at_actuators[:, :, None]).sum(axis=1))
        return spectra

    def _warped_to(self, key: bytes, stiffening: complex, thickness: float) -> list:
        """For each mode, the matrix from the simulated frequencies to the wanted ones."""
        omega = np.frombuffer(key) / np.sqrt(stiffening)
        step, count, kernels = self._omega[1].real, len(self._omega), []
        for curve, inverse, *_ in self._modes:
            # Wavenumber times thickness depends only on frequency times thickness.
            alike = np.exp(inverse(curve(np.log(omega.real * thickness)) - np.log(thickness)))
            warped = omega * alike / omega.real
            place = (warped - self._omega[0]) / step
            rows = np.floor(place.real).astype(int)[:, None] + _TAPS
            u = place[:, None] - rows
            # The response fills the first half of its period.
            taps = np.exp(-((u / _TAPER) ** 2) / 2 - 0.5j * np.pi * u) * np.sinc(u)
            taps *= ((rows >= 0) & (rows < count)) / (stiffening * warped[:, None] ** 2)
            starts = len(_TAPS) * np.arange(len(omega) + 1)
            parts = taps.ravel(), rows.clip(0, count - 1).ravel(), starts
            kernels.append(sparse.csc_array(parts, (count, len(omega))).toarray())
        return kernels


def _clearance(setup: Setup, transducers: Sequence[Transducer]) -> NDArray:
    """How far each can move and stay on the plate."""
    gaps = [d.geometry for d in setup.features if isinstance(d, Hole | Crack)]
    rims = shapely.GeometryCollection([setup.plate.geometry.boundary, *gaps])
    distances = shapely.distance(rims, shapely.points([one.centre for one in transducers]))
    return 0.99 * np.maximum(distances - [one.diameter / 2 for one in transducers], 0)


def _spread(transducers: Sequence[Transducer], offsets: NDArray, both: bool) -> tuple:
    """Each at its stencil's points; with `both`, all of them again on the other face."""
    groups = []
    for one, around in zip(transducers, offsets, strict=True):
        points = tuple((p.real, p.imag) for p in (complex(*one.centre) + around).tolist())
        groups.append(one.model_copy(update={"at": points}))
    other = {"top": "bottom", "bottom": "top"}
    return *groups, *(one.model_copy(update={"face": other[one.face]}) for one in groups if both)


def _by_mode(values: NDArray, role: Sequence[Transducer], axis: int, has_s0: bool) -> list[NDArray]:
    """The parts of A0 and S0, from readings that `_spread` doubled along an axis."""
    values = values.astype(complex)
    if not has_s0:
        return [values]
    own, other = np.split(values, 2, axis)
    signs = np.repeat(
        [-1 if isinstance(one, Piezo) else 1 for one in role], own.shape[axis] // len(role)
    )
    other = other * np.expand_dims(signs, (1 - axis, 2))
    return [(own + other) / 2, (own - other) / 2]
