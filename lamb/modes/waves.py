"""The exact fundamental modes over an excitation's band: what the plate model is matched to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import j1

from lamb.modes.curves import Mode, fundamental, fundamentals, plate_layers
from lamb.modes.eigenproblem import Family
from lamb.sections import Layer, Section, shear_factor, shear_for_wave, stack_shear_factor
from platecore import InputError, Material, Piezo, Plate, Ply
from platecore.excitation import Drive
from platecore.transducers import Transducer
from platecore.units import mm

REACH = 0.6  # of A1's cut-off: 99 % of the energy must lie below
_FAMILIES: tuple[Family, ...] = "A", "S", "SH"
_DIRECTIONS = 16


@dataclass(frozen=True, eq=False)
class Waves:
    layers: tuple[Layer, ...]
    omega: NDArray  # samples of the band
    energy: NDArray  # the excitation's share round each
    centre: float  # ω
    top: float  # ω below which all the energy lies that matters
    modes: dict[str, Mode]  # of a laminate, their means over all directions
    highest: float = 0.0  # frequency below which 99 % of the energy lies
    # Unless the plate is one isotropic layer, the modes again as arrays [angle, band].
    angles: NDArray = field(default_factory=lambda: np.zeros(0))
    directions: dict[str, Mode] = field(default_factory=dict)

    @classmethod
    def of(cls, plate: Plate, drives: Sequence[Drive], tolerance: float) -> Self:
        layers = plate_layers(plate)
        cut_off = _cut_off(layers)
        highest = max(drive.frequency_below(0.99) for drive in drives)
        top = max(drive.frequency_below(1 - (tolerance / 20) ** 2) for drive in drives)
        spectra = [drive.spectrum() for drive in drives]
        fine = np.unique(np.concatenate([frequency for frequency, _ in spectra]))
        below = np.mean([np.interp(fine, f, np.cumsum(e) - e / 2) for f, e in spectra], axis=0)
        # Even steps keep the tails, and steps of equal energy resolve a narrow band.
        frequency = np.union1d(
            np.linspace(0, min(top, max(0.95 * cut_off, 1.55 * highest)), 21)[1:],
            np.interp(np.linspace(0.01, 0.99, 15), below, fine).clip(top / 1e3),
        )
        borders = np.r_[0, (frequency[1:] + frequency[:-1]) / 2, top]
        energy = np.diff(np.interp(borders, fine, below))
        centre = np.mean([drive.centre_frequency for drive in drives])
        band = layers, 2 * np.pi * frequency, energy, 2 * np.pi * centre, 2 * np.pi * top
        first = layers[0].material
        if len(layers) == 1 and isinstance(first, Material):
            modes = {
                f"{family}0": fundamental(layers[0], family, frequency) for family in _FAMILIES
            }
            return cls(*band, modes, highest)
        # They turn with the plies, so that what is fitted to them does too.
        start = next((m.angle for m, _ in layers if isinstance(m, Ply)), 0.0)
        angles = start + np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
        directions = fundamentals(layers, frequency, angles)
        modes = {name: _mean(mode, name) for name, mode in directions.items()}
        return cls(*band, modes, highest, angles, directions)

    @property
    def suits_plate(self) -> bool:
        """Whether the plate model holds over the band."""
        return self.highest <= REACH * _cut_off(self.layers)

    def check_plate(self) -> None:
        if not self.suits_plate:
            thickness = mm(sum(layer.thickness for layer in self.layers))
            raise InputError(
                f"reaches {self.highest / 1e3:.4g} kHz, but in {thickness} of this material the "
                f"plate model holds only to {REACH * _cut_off(self.layers) / 1e3:.4g} kHz "
                f"({REACH:.0%} of the A1 cut-off); lower the frequency, narrow the band with more "
                "cycles, or simulate with solver.model = 'auto'",
                "excitation",
            )

    def extreme(self, name: str, longest: bool = False) -> Mode:
        """A mode in the direction in which its waves are shortest, or longest."""
        if not self.directions:
            return self.modes[name]
        mode = self.directions[name]
        return mode.towards(np.argsort(mode.wavenumber @ self.energy)[0 if longest else -1])

    @cached_property
    def shear_factor(self) -> float:
        """The one that gives A0 its exact speed at the centre of the band."""
        if self.directions:  # a laminate's section is then fitted in every direction
            return stack_shear_factor(self.layers)
        usual = shear_factor(self.layers[0].material)
        if not self.suits_plate:
            return usual
        section, omega = Section.of(self.layers, usual), self.centre
        k = fundamental(self.layers[0], "A", np.array([omega / (2 * np.pi)])).wavenumber[0]
        if k * section.thickness < 0.1:  # the two agree, and rounding would decide
            return usual
        constants = section.bending_stiffness, section.mass, section.rotary_inertia
        return usual * shear_for_wave(k, omega, *constants) / section.shear

    @cached_property
    def section(self) -> Section:
        return Section.of(self.layers, self.shear_factor)

    def at_centre(self, values: NDArray) -> float:
        return float(np.interp(self.centre, self.omega, values))

    def surface(self, name: str, transducer: Transducer) -> NDArray:
        return felt_of(self.modes[name], name, transducer)

    def signal_energy(self, name: str, actuator: Transducer, sensor: Transducer) -> NDArray:
        """The energy round each sample of the band that a mode carries from one to the other."""
        mode = self.modes[name]
        amplitude = np.sqrt(mode.wavenumber) / (self.omega * mode.group_speed)
        for transducer in (actuator, sensor):
            amplitude = (
                amplitude * self.surface(name, transducer) * aperture(transducer, mode.wavenumber)
            )
        # The far field's gain has no bound at low frequency, but a real record's has.
        return self.energy * np.interp(self.omega.clip(0.3 * self.centre), self.omega, amplitude**2)

    def weights(
        self, name: str, actuators: Sequence[Transducer], sensors: Sequence[Transducer]
    ) -> NDArray:
        """The share of a mode's signals round each sample of the band. SH0 comes only from S0."""
        name = name.replace("SH0", "S0")
        energies = [
            self.signal_energy(name, a, s) for a in kinds(actuators) for s in kinds(sensors)
        ]
        return np.mean([energy / energy.sum() for energy in energies], axis=0)


def felt_of(mode: Mode, name: str, transducer: Transducer) -> NDArray:
    """What a point of the transducer feels of a mode of unit mass: u_z, or areal strain."""
    felt = mode.wavenumber[..., None] * mode.along if isinstance(transducer, Piezo) else mode.across
    return _sign(mode, name) * felt[..., int(transducer.face == "top")]


def _sign(mode: Mode, name: str) -> NDArray:
    return np.sign((mode.across if name == "A0" else mode.along).sum(axis=-1))


def _mean(mode: Mode, name: str) -> Mode:
    sign = _sign(mode, name)[..., None]
    parts = mode.wavenumber, mode.group_speed, sign * mode.along, sign * mode.across
    return Mode(mode.frequency, *(part.mean(axis=0) for part in parts))


def _cut_off(layers: Sequence[Layer]) -> float:
    """Of A1, in hertz. For a stack it is a little low."""
    mass = sum(material.density * h for material, h in layers)
    give = sum(h / (material.density * material.shear_speed**2) for material, h in layers)
    return 0.5 / np.sqrt(mass * give)


def aperture(transducer: Transducer, k: NDArray) -> NDArray:
    """The mean of a wave over the transducer, relative to its value at the centre."""
    outer, inner = transducer.diameter / 2, getattr(transducer, "inner_diameter", 0.0) / 2
    return 2 * (outer * j1(k * outer) - inner * j1(k * inner)) / (k * (outer**2 - inner**2))


def kinds(transducers: Sequence[Transducer]) -> list[Transducer]:
    """One of each make, wherever it sits."""
    return list(dict.fromkeys(transducer.moved((0, 0)) for transducer in transducers))
