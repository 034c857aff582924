"""Dispersion curves, mode shapes and piezo tuning curves, from exact elasticity."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import j1

from lamb.modes.eigenproblem import Family, Problem, families, is_principal, problem, resolving
from lamb.sections import Layer, Section, shear_factor, sheet_layers, stack_shear_factor
from platecore import InputError, Material, Piezo, Plate
from platecore.errors import unknown
from platecore.units import to_si

MAX_SHEAR_WAVELENGTHS = 30  # across the thickness, where there are some 200 modes
_LOWEST = {"A": [0], "SH": [1], "S": [2], "L": [0, 2]}  # of plate theory's waves, in each family


class _Wave(NamedTuple):
    name: str
    wavenumber: float
    group_speed: float
    shape: NDArray
    problem: Problem


@dataclass(frozen=True, eq=False)
class Mode:
    """One branch against frequency. All is NaN where it does not travel."""

    frequency: NDArray
    wavenumber: NDArray
    group_speed: NDArray
    along: NDArray  # [frequency, (bottom, top)]: the faces' motion, for a unit modal mass
    across: NDArray

    @property
    def phase_speed(self) -> NDArray:
        return 2 * np.pi * self.frequency / self.wavenumber

    @property
    def wavelength(self) -> NDArray:
        return 2 * np.pi / self.wavenumber

    def towards(self, direction: int) -> "Mode":
        """One direction's, of a mode whose arrays run [angle, frequency]."""
        parts = self.wavenumber, self.group_speed, self.along, self.across
        return Mode(self.frequency, *(values[direction] for values in parts))


@dataclass(frozen=True, eq=False)
class Dispersion:
    """The modes by name: A0, S0, SH0, A1 and so on. "S1b" is the backward part of S1."""

    layers: tuple[Layer, ...]
    frequency: NDArray
    modes: dict[str, Mode]
    direction: float = 0.0  # of the wavevector, from x

    def __getitem__(self, name: str) -> Mode:
        if name.upper().replace("B", "b") not in self.modes:
            raise unknown("mode (at these frequencies)", name, self.modes)
        return self.modes[name.upper().replace("B", "b")]

    def shape(self, name: str, frequency: float, points: int = 101) -> tuple[NDArray, NDArray]:
        """Heights z, and the motion [z, (x, y, z)] of a wave exp i(ωt - kx), with peak 1.

        Here x is the direction of travel.
        """
        waves = {wave.name: wave for wave in _waves(self.layers, frequency, self.direction)}
        if name not in waves:
            raise unknown(f"mode (at {frequency / 1e3:g} kHz)", name, waves)
        wave = waves[name]
        height = np.linspace(0, sum(layer.thickness for layer in self.layers), points)
        motion = np.stack(wave.problem.displacement(wave.shape, height), axis=1) * [1j, 1j, 1]
        return height - height[-1] / 2, motion / motion.flat[abs(motion).argmax()]

    def tuning(self, piezo: Piezo) -> dict[str, NDArray]:
        """For each Lamb mode, the surface strain at 1 m for each volt, falling as 1/√distance."""
        curves = {}
        for name, mode in self.modes.items():
            if "H" not in name:
                k, along = mode.wavenumber, mode.along[:, int(piezo.face == "top")]
                outer, inner = piezo.diameter / 2, piezo.inner_diameter / 2
                force = (
                    2
                    * np.pi
                    * piezo.stress_constant
                    * (outer * j1(k * outer) - inner * j1(k * inner))
                )
                residue = along**2 / (mode.phase_speed * mode.group_speed)
                curves[name] = abs(force * residue) * np.sqrt(k / (8 * np.pi))
        return curves


def plate_layers(plate: Plate) -> tuple[Layer, ...]:
    return sheet_layers(plate.material, plate.thickness, plate.temperature)


def dispersion(
    plate: Plate | Sequence[Layer], frequencies: ArrayLike, direction: float | str = 0.0
) -> Dispersion:
    """Every Lamb and SH mode of a plate, or of layers listed from the bottom, without damping.

    `direction` is that of the wavevector, from x. Group speeds are their parts along it.
    """
    direction = to_si(direction, "rad")
    layers = plate_layers(plate) if isinstance(plate, Plate) else tuple(Layer(*x) for x in plate)
    frequency = np.atleast_1d(np.asarray(frequencies, float))
    highest = MAX_SHEAR_WAVELENGTHS / _crossing_time(layers)
    if not (frequency.size and np.all((frequency > 0) & (frequency <= highest))):
        raise InputError(f"frequencies must lie above 0 and up to {highest:.4g} Hz for this plate")
    faces = np.array([0, sum(layer.thickness for layer in layers)])
    tables: dict[str, NDArray] = {}
    for row, f in enumerate(frequency):
        for wave in _waves(layers, f, direction):
            if wave.name not in tables:
                tables[wave.name] = np.full((len(frequency), 6), np.nan)
            along, sideways, across = wave.problem.displacement(wave.shape, faces)
            along = along if wave.problem.along.any() else sideways
            tables[wave.name][row] = wave.wavenumber, wave.group_speed, *along, *across
    order = sorted(tables, key=lambda name: (int(name.strip("ASLHb")), name))
    modes = {
        name: Mode(frequency, *tables[name].T[:2], *np.hsplit(tables[name][:, 2:], 2))
        for name in order
    }
    return Dispersion(layers, frequency, modes, direction)


def fundamental(layer: Layer, family: Family, frequency: NDArray) -> Mode:
    """A0, S0 or SH0 of one isotropic layer, quickly. It is less exact above A1's cut-off."""
    material, h = layer
    assert isinstance(material, Material)
    # Only Poisson's ratio tells plates apart, so one standard problem serves them all.
    standard = Layer(
        Material(youngs_modulus=1e9, poisson_ratio=material.poisson_ratio, density=1e3), 1
    )
    haste, lowest = (
        material.shear_speed / standard.material.shear_speed,
        problem((standard,), family, 7),
    )
    omega = 2 * np.pi * frequency * h / haste
    k = _plate_theory([standard], omega)[_LOWEST[family][0]]
    for _ in range(12):
        modes = lowest.modes(k)
        step = (modes.omega[:, 0] - omega) / modes.group_speed[:, 0]
        k = k - step
        if np.all(abs(step) < 2e-5 * k):
            break
    motion = np.array(lowest.displacement(modes.shape[:, 0], np.array([0.0, 1.0])))
    along, across = motion[[int(family == "SH"), 2]] * np.sqrt(
        standard.material.density / (material.density * h)
    )
    return Mode(frequency, k / h, haste * modes.group_speed[:, 0], along, across)


def fundamentals(layers: tuple[Layer, ...], frequency: NDArray, angles: NDArray) -> dict[str, Mode]:
    """A0, SH0 and S0 of any stack in each direction, as arrays [angle, frequency]."""
    omega, faces = 2 * np.pi * frequency, np.array([0, sum(layer.thickness for layer in layers)])
    turns = max(omega.max() * layer.thickness / layer.material.shear_speed for layer in layers)
    degree = min(2 + int(turns / 2) + 4 // len(layers), 12)
    places: list[tuple[Family, int]] = [("A", 0), ("S", 0), ("S", 1)]
    if "L" in families(layers):
        places = [("L", rank) for rank in range(3)]
    tables = np.empty((3, len(angles), len(omega), 6))
    for i, angle in enumerate(angles):
        starts = _plate_theory(layers, omega, angle)
        for table, k, (family, rank) in zip(tables, starts, places, strict=True):
            across, rows = problem(layers, family, degree, angle, True), np.arange(len(omega))
            for _ in range(12):
                found, speed, shape = (values[:, rank] for values in across.modes(k[rows]))
                step = (found - omega[rows]) / speed.clip(0.1 * found / k[rows])
                k[rows] -= step.clip(-k[rows] / 2, k[rows] / 2)
                along, _, upward = across.displacement(shape, faces)
                table[i, rows] = np.c_[k[rows], speed, along, upward]
                if not len(rows := rows[abs(step) > 2e-3 * k[rows]]):
                    break
    return {
        name: Mode(frequency, table[..., 0], table[..., 1], table[..., 2:4], table[..., 4:])
        for name, table in zip(("A0", "SH0", "S0"), tables, strict=True)
    }


def _crossing_time(layers: Sequence[Layer]) -> float:
    return sum(layer.thickness / layer.material.shear_speed for layer in layers)


def _waves(layers: tuple[Layer, ...], frequency: float, direction: float) -> Iterator[_Wave]:
    omega, joined = 2 * np.pi * frequency, not is_principal(layers, direction)
    for family in families(layers)[: -1 if joined else None]:
        across = problem(layers, family, resolving(layers, omega), direction, joined)
        # Rounding blurs the roots of a very thin plate, where plate theory is a fine start.
        if frequency * _crossing_time(layers) < 0.005:
            lowest = sorted({*_LOWEST[family], *[1] * (joined and family != "A")})
            k = _plate_theory(layers, np.array([omega]), direction)[lowest, 0]
        else:
            k = across.wavenumbers(omega)
        for attempts_left in range(6, -1, -1):
            modes = across.modes(k)
            found = np.arange(len(k)), abs(modes.omega - omega).argmin(axis=1)
            miss = modes.omega[found] - omega
            if not attempts_left or np.all(abs(miss) < 1e-10 * omega):
                break
            k = k - np.clip(miss / modes.group_speed[found], -k / 10, k / 10)
        for i, rank in zip(*found, strict=True):
            speed = modes.group_speed[i, rank]
            # Off a principal direction, the slowest symmetric mode is what SH0 has become.
            name = f"{family}{rank - (joined and family == 'S')}".replace("S-1", "SH0")
            yield _Wave(name + "b" * bool(speed < 0), k[i], speed, modes.shape[i, rank], across)


def _plate_theory(layers: Sequence[Layer], omega: NDArray, direction: float = 0.0) -> NDArray:
    """Roughly, the wavenumbers [(A0, SH0, S0), frequency]."""
    section = Section.of(
        layers, stack_shear_factor(layers) if layers[1:] else shear_factor(layers[0].material)
    )
    c, s = np.cos(direction), np.sin(direction)
    sliding = np.array([[c, 0, s], [0, s, c]])
    stretching = np.linalg.eigvalsh(sliding @ section.stiffness[:3, :3] @ sliding.T)
    if not section.is_isotropic:
        bending = sliding.T @ [c, s]
        relaxed = np.linalg.inv(np.linalg.inv(section.stiffness)[3:, 3:])
        stiffening = bending @ relaxed @ bending / section.bending_stiffness
        section = replace(section, stiffness=stiffening * section.stiffness)
    slowness = np.sqrt(section.mass / stretching)
    return np.vstack([section.flexural_wavenumber(omega), np.outer(slowness, omega)])
