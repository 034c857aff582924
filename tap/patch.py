"""The sheet over one void, with the air on both of its sides."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import linalg

from lamb.modes.curves import plate_layers
from lamb.stencil.grid import CENTRE, felt_wavenumber
from platecore import InputError, Plate
from platecore.progress import log
from platecore.units import place
from tap import air
from tap.cavity import CavityAir
from tap.contact import Continuum, Oscillators
from tap.mesh import cells_inside, held_body, inradius, opening
from tap.modes import RINGING_LOSS, Modes, grid_for, missing_modes, resolution, vacuum_modes
from tap.rim import fitted_rim, sheet_section
from tap.sheet import Sheet
from tap.study import Air, Backing, Void

MAX_MODES, MAX_CELLS = 2500, 400_000
_FEWEST_COUPLED, _MOST_COUPLED = 48, 640
_FAINTEST = 1e-2  # of the tolerance: a tap that reaches the modes less than this leaves them out
_TAPS, _MATRICES, _MOMENTS = 32, 1 << 22, 1 << 26  # taps, and numbers, held at a time


class Footing(NamedTuple):
    """How the taps that can move a patch stand on it."""

    taps: NDArray
    shapes: NDArray  # [tap, mode]
    bonded: NDArray  # 1 on the bond, falling to 0 inside the rim
    free: NDArray  # the share of `short_waves`, rising from 0 at the rim to 1


class NaturalModes(NamedTuple):
    """Of sheet and air together, without losses."""

    frequency: NDArray  # Hz
    plate_share: NDArray  # of the kinetic energy
    mix: NDArray  # [mode in vacuo, mode]


class Patch:
    """Building one only plans it. Its modes are found when they are first needed."""

    def __init__(
        self, void: Void, plate: Plate, backing: Backing, loads: Air, band: float, tolerance: float
    ) -> None:
        self.void, self._plate, self._backing, self._loads = void, plate, backing, loads
        self._omega, self._tolerance = 2 * np.pi * band, tolerance
        self.sheet = Sheet(*plate_layers(plate)[0])
        self._place = place(tuple(np.round(void.outline.centroid.coords[0], 5)))
        self._radius = inradius(void.outline)
        self.rim = fitted_rim(self.sheet, backing, self._radius, void.depth)
        section = sheet_section(self.sheet)
        self.body, self.frame = held_body(void.outline, self.rim.setback, plate, section)
        self.plan = resolution(self.body, self._omega, self._omega / air.SOUND_SPEED, tolerance)
        self.grid = grid_for(self.body, self.plan.cell)
        if self.plan.modes > MAX_MODES or self.grid.size > MAX_CELLS:
            raise InputError(
                f"the void at {self._place} needs {self.plan.modes:,} "
                f"modes on {self.grid.size:,} cells, past the limits of {MAX_MODES:,} and "
                f"{MAX_CELLS:,}; lower recording.sample_rate, or make it smaller or less slender",
                "defects",
            )
        span = 2 * (shapely.minimum_bounding_radius(self.body.solid) + self.plan.cell)
        self._delays = air.Delays(span, self._omega)

    @property
    def frequency_error(self) -> float:
        """The most that the grid's dispersion shifts any mode in the band, as a fraction."""
        section, grid = self.body.section, self.grid
        k = section.flexural_wavenumber(self._omega) * np.linspace(0.1, 1, 10)[:, None]
        felt = felt_wavenumber(k, np.linspace(0, np.pi / 2, 7), grid.cell, grid.sharpening)
        shift = section.flexural_mode(felt)[0] / section.flexural_mode(k)[0] - 1
        return float(f"{abs(shift).max():.2g}")

    @cached_property
    def modes(self) -> Modes:
        return vacuum_modes(self.body, self.plan)

    @cached_property
    def _cavity(self) -> CavityAir | None:
        if not self._loads.cavity:
            return None
        outline, side = shapely.transform(
            [self.void.outline, opening(self.void.outline, self._plate)], self.frame.local
        )
        floor = max((self._backing.thickness or 0) - self.void.depth, 0)
        cells, void = cells_inside(outline, self.grid), self.void._replace(outline=outline)
        return CavityAir(void, side, cells, self.modes, self.plan.wavenumber, floor)

    @cached_property
    def _surface(self) -> tuple[NDArray, NDArray]:
        """The sites that move, and the volume [site, mode] that each sweeps."""
        cells = cells_inside(self.body.solid, self.grid)
        return cells.sites, (cells.areas[:, None] * self.modes.at_sites(cells.sites)).astype("f4")

    @cached_property
    def _outside(self) -> tuple[NDArray, NDArray]:
        return air.load_moments(self.grid, *self._surface, _FEWEST_COUPLED, self._delays)

    @cached_property
    def oscillators(self) -> Oscillators:
        """The modes as a contact first feels them, before the air has had time to flow."""
        omega = self.modes.omega
        stiffened = np.sqrt(omega**2 + (self._cavity.spring if self._cavity else 0))
        return Oscillators(stiffened, self.rim.loss_factor * omega / stiffened, 0 * omega)

    @cached_property
    def short_waves(self) -> Continuum:
        return missing_modes(self.sheet, self.modes, self.plan.wavenumber, self.rim.loss_factor)

    def footing(self, points: NDArray) -> Footing:
        """Near the rim and past it, the modes die away as the round void's deflection does."""
        margin = min(self.plan.cell, self._radius / 8)
        bond = self._plate.geometry - self.void.outline.buffer(1e-7)
        core = self.void.outline - bond.buffer(margin, quad_segs=4)
        # Faint ringing that lasts outweighs a bonded tap's short click.
        faintest = _FAINTEST / (10 if self.body.section.loss_factor < RINGING_LOSS else 1)
        is_felt = abs(self.rim.deflection) > faintest * self._tolerance
        reach = margin + max(self.rim.distance[is_felt].max(), 0)
        taps = np.flatnonzero(shapely.intersects_xy(core.buffer(reach, quad_segs=4), points))
        if not len(taps):
            return Footing(taps, np.zeros((0, 0)), np.zeros(0), np.zeros(0))

        spots = shapely.points(points[taps])
        anchors = shapely.get_coordinates(shapely.shortest_line(core, spots))[::2]
        beyond = np.linalg.norm(anchors - points[taps], axis=1)
        profile = self.rim.distance, self.rim.deflection
        fading = np.interp(beyond - margin, *profile) / np.interp(-margin, *profile)
        shapes = fading[:, None] * self.modes.at(self.frame.local(anchors))

        inside = shapely.distance(bond, spots)
        bonded = np.exp(-((inside / (self.rim.setback + self.sheet.thickness / 2)) ** 2))
        # Modes too fast to hear are only compliance, which the bonded layers have as well.
        shapes[:, self.modes.omega > self._omega] *= np.sqrt(1 - bonded)[:, None]
        free = (1 - bonded) * -np.expm1(-((inside * self.plan.wavenumber / 2) ** 2))
        return Footing(taps, shapes, bonded, free)

    def responses(self, shapes: NDArray, listeners: NDArray, s: NDArray) -> NDArray:
        """For a unit force at each tap, [2, tap, frequency]: the displacement there that the air
        adds to that of the `oscillators`, and the pressure at the tap's listener."""
        size = _MOMENTS // (self._delays.count * shapes.shape[1]) + 1
        shapes = shapes.astype(np.float32)
        parts = [self._responses(shapes[t], listeners[t], s) for t in _slices(len(shapes), size)]
        return np.concatenate(parts, axis=1)

    def _responses(self, shapes: NDArray, listeners: NDArray, s: NDArray) -> NDArray:
        sites, swept = self._surface
        points = self.frame.on_plate(self.grid.position(CENTRE, sites))
        groups = _slices(len(shapes), _TAPS)
        moments = [air.rayleigh_moments(points, listeners[t], swept, self._delays) for t in groups]
        count, (omega, loss, _) = self._coupled, self.oscillators
        # Solve for each tap or for each mode, whichever are fewer.
        loads, mix = shapes[:, :count], np.eye(min(len(shapes), count), dtype=np.float32)
        loads, mix = (loads, mix) if len(shapes) < count else (mix, loads)

        added, pressure = both = np.empty((2, len(shapes), len(s)), np.complex64)
        for band in _slices(len(s), _MATRICES // count**2 + 1):
            z, delays = s[band], self._delays.coefficients(s[band])
            dynamic, high = self._stiffness(z, delays)
            low = np.stack([linalg.lapack.cgesv(each.T, loads.T)[2].T for each in dynamic], axis=-1)
            high = (1 / high).astype(np.complex64)
            plain = 1 / (z**2 + (loss * omega)[:, None] * z + omega[:, None] ** 2)
            plain[count:] -= high
            added[:, band] = -_times(shapes**2, plain)
            for taps, (nearest, heard) in zip(groups, moments, strict=True):
                phi, amplitudes = shapes[taps, None], _times(mix[taps], low).view("f4")
                added[taps, band] += (phi[..., :count] @ amplitudes).view("c8")[:, 0]
                volume = (heard[..., :count] @ amplitudes).view("c8")
                volume += _times(heard[..., count:] * phi[..., count:], high)
                pressure[taps, band] = air.sound_pressure(nearest, volume, delays, z)
        return both

    @cached_property
    def _coupled(self) -> int:
        """How many modes the air joins to one another. Each higher one is loaded alone.

        That errs by about half of the air's share in the stiffness of the first one left out.
        """
        share = (self.oscillators.omega / self.modes.omega) ** 2 - 1
        needed = np.flatnonzero(share > 1.5 * self._tolerance).max(initial=0) + 1
        if needed > _MOST_COUPLED:
            log.warning(
                f"The gap at {self._place} is so thin and wide that its sound may err by "
                f"{min(share[_MOST_COUPLED:].max() / 2, 0.5):.1%}; a lower sample rate helps."
            )
        return min(max(needed, _FEWEST_COUPLED), _MOST_COUPLED, len(share))

    def _stiffness(self, s: NDArray, delays: NDArray) -> tuple[NDArray, NDArray]:
        """Between the coupled modes [frequency, mode, mode], and of the rest [mode, frequency]."""
        omega, count = self.modes.omega[:, None], self._coupled
        alone = s**2 + self.rim.loss_factor * omega * s + omega**2
        between = np.zeros((count, count, len(s)), np.complex64)
        if self._cavity:
            coupling = self._cavity.coupling.T.astype(np.float32)
            stiffness = self._cavity.stiffness(s).T.astype(np.complex64, order="C")
            alone[count:] += _times(coupling[count:] ** 2, stiffness)
            for i in range(count):
                row = _times(coupling[i] * coupling[: i + 1], stiffness)
                between[i, : i + 1] = between[: i + 1, i] = row
        if self._loads.outside:
            own, mutual = self._outside
            first = mutual.shape[1]
            alone[first:] += _times(own.T[first:], delays.T * s**2)
            between[:first, :first] += _times(mutual.T, delays.T * s**2)
        between[np.diag_indices(count)] += alone[:count]
        return np.moveaxis(between, -1, 0).copy(), alone[count:]

    def natural_modes(self, highest: float) -> NaturalModes:
        """Those below `highest` hertz, in order."""
        omega = self.modes.omega
        count, top = len(omega), 2 * np.pi * highest
        stiffness, mass = np.diag(omega**2), np.eye(count)
        if self._cavity:
            # Each resonance of the air is a mass, joined to the sheet by a spring.
            tuned, springs, rest = self._cavity.resonators(2 * top)
            stretch = np.c_[springs, -np.diag(tuned)[:, tuned > 0]]
            extra = int((tuned > 0).sum())
            stiffness = np.pad(stiffness, (0, extra)) + stretch.T @ stretch
            mass = linalg.block_diag(mass + rest, np.eye(extra))
        inverse_square, vectors = linalg.eigh(
            mass, stiffness, subset_by_value=((1.1 * top) ** -2, np.inf)
        )
        natural = inverse_square**-0.5
        mix = vectors[:count] * natural
        inertia = np.ones(len(natural))
        if self._loads.outside:
            own, mutual = self._outside
            delays, low = self._delays.coefficients(1j * natural).real, mix[: mutual.shape[1]]
            inertia += np.einsum("nt,tab,an,bn->n", delays, mutual, low, low, optimize=True)
            inertia += np.einsum("nt,ta,an->n", delays, own[:, len(low) :], mix[len(low) :] ** 2)
        frequency, mix = natural / np.sqrt(inertia) / (2 * np.pi), mix / np.sqrt(inertia)
        order = np.argsort(frequency)[: int((frequency < highest).sum())]
        return NaturalModes(frequency[order], (mix**2).sum(axis=0)[order], mix[:, order])


def _slices(total: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, total, size)]


def _times(real: NDArray, values: NDArray) -> NDArray:
    """The product over one axis of a real and a complex array, at half a complex one's cost."""
    flat = np.ascontiguousarray(values, np.complex64).reshape(
        len(values), np.prod(values.shape[1:])
    )
    rows = real.astype(np.float32, copy=False).reshape(np.prod(real.shape[:-1]), len(values))
    product = (rows @ flat.view(np.float32)).view(np.complex64)
    return product.reshape(*real.shape[:-1], *values.shape[1:])
