"""The air in a void: its stiffness, its resonances, and its viscosity in a thin gap.

Pressure is a sum of the cross-section's modes, each of them exact along the depth.
"""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from platecore import InputError
from tap.air import DENSITY
from tap.mesh import Bumps, Cells
from tap.modes import Modes, softest_first
from tap.study import SOUND_SPEED, Void

BULK_MODULUS = DENSITY * SOUND_SPEED**2
_MOST_RESONANCES = 6000
_VISCOSITY = 1.51e-5  # kinematic
_PRANDTL, _HEAT_RATIO = 0.71, 1.4


class CavityAir:
    """`coupling` is [air mode, sheet mode]: their overlap, for air modes of unit square integral.

    The void's outline and the `opening` at the specimen's side are in the frame of the modes.
    """

    def __init__(
        self,
        void: Void,
        opening: shapely.Geometry,
        cells: Cells,
        modes: Modes,
        wavenumber: float,
        floor: float,
    ) -> None:
        self.void, self._floor = void, floor
        bumps = Bumps(void.outline, wavenumber)
        root = sparse.diags_array(np.sqrt(cells.areas))
        value, along, across = (root @ rows for rows in bumps.at(cells.centres))
        stiffness = (along.T @ along + across.T @ across).toarray()
        mass, overlap = (value.T @ value).toarray(), value.T @ (root @ modes.at_sites(cells.sites))
        area, swept = cells.areas.sum(), cells.areas @ modes.at_sites(cells.sites)

        self._is_closed = opening.is_empty
        if self._is_closed:  # uniform pressure is one mode, so the others must have no mean
            mean = value.T @ np.sqrt(cells.areas) / area
            mass, overlap = mass - area * np.outer(mean, mean), overlap - np.outer(mean, swept)
        else:  # a stiff spring holds the pressure at zero along the opening
            edge = bumps.at(shapely.get_coordinates(opening.segmentize(bumps.width / 2)))[0]
            stiffness += 1e3 * (edge.T @ edge).toarray()
        inverse_square, shapes = softest_first(mass, stiffness)
        count = int((inverse_square * (1.2 * wavenumber) ** 2 > 1).sum())
        self.wavenumbers = inverse_square[:count] ** -0.5
        self.coupling = (shapes[:, :count] * self.wavenumbers).T @ overlap
        if self._is_closed:
            self.wavenumbers = np.r_[0, self.wavenumbers]
            self.coupling = np.vstack([swept / area**0.5, self.coupling])

    @property
    def spring(self) -> NDArray:
        """What the air adds to each mode's ω², if it has no time to flow aside."""
        return BULK_MODULUS / self.void.depth * (self.coupling**2).sum(axis=0)

    def stiffness(self, s: NDArray) -> NDArray:
        """Pressure over the sheet's displacement, [frequency, air mode]."""
        (outline, depth, _), s = self.void, s[:, None]
        # The walls hold back the flow along them, and even out the temperature beside them.
        flowing = 1 - _boundary_layer(depth, _VISCOSITY, s)
        between_walls = 1 / (1 / depth + outline.length / outline.area / 2)
        cooled = _boundary_layer(between_walls, _VISCOSITY / _PRANDTL, s)
        squared = flowing * self.wavenumbers**2
        q = np.sqrt(squared + (1 + (_HEAT_RATIO - 1) * cooled) * (s / SOUND_SPEED) ** 2)
        wave, tanh = DENSITY * s**2 / q, np.tanh(q * depth)
        stiffness = wave / tanh
        if self._is_closed:
            floor = wave[:, 0] * self._vent_compliance(s[:, 0])
            stiffness[:, 0] = wave[:, 0] * (1 + floor * tanh[:, 0]) / (tanh[:, 0] + floor)
        return stiffness

    def _vent_masses(self) -> NDArray:
        """Of the plug of air in each vent, for a unit area of the void."""
        radius = np.array(self.void.vents) / 2
        return DENSITY * (self._floor + 1.7 * radius) * self.void.outline.area / (np.pi * radius**2)

    def _vent_compliance(self, s: NDArray) -> NDArray:
        """The floor's mean displacement for a unit pressure."""
        slowness = s[:, None] * (np.array(self.void.vents) / 2) ** 2 / _VISCOSITY
        drag = 8 / slowness * np.sqrt(1 + slowness / 16)  # Poiseuille's, then a boundary layer's
        return (1 / (self._vent_masses() * (1 + drag))).sum(axis=1) / s**2

    def resonators(self, highest: float) -> tuple[NDArray, NDArray, NDArray]:
        """Without losses: ω of the air's resonances behind a still sheet, up to `highest`; their
        couplings [resonance, sheet mode], whose squares are springs; and the mass of the rest."""
        k, depth = self.wavenumbers, self.void.depth
        along = np.pi / depth * np.arange(int(highest * depth / (np.pi * SOUND_SPEED)) + 1)
        omega = SOUND_SPEED * np.hypot(k[:, None], along)
        springs = np.where(along, 2, 1) * BULK_MODULUS / depth * (omega <= highest)
        with np.errstate(divide="ignore", invalid="ignore"):
            mass = np.where(k, DENSITY / (k * np.tanh(k * depth)), DENSITY * depth / 3)
            mass -= np.where(omega, springs / omega**2, 0).sum(axis=1)
        if self._is_closed:
            omega[0, 0] = np.sqrt(springs[0, 0] * (1 / self._vent_masses()).sum())
        across, _ = kept = np.nonzero(springs)
        if len(across) > _MOST_RESONANCES:
            raise InputError(
                f"needs {len(across):,} resonances of the air, over {_MOST_RESONANCES:,}; lower it",
                "highest",
            )
        couplings = np.sqrt(springs[kept])[:, None] * self.coupling[across]
        return omega[kept], couplings, self.coupling.T * mass @ self.coupling


def _boundary_layer(gap: float, diffusivity: float, s: NDArray) -> NDArray:
    """The share of a gap that the boundary layers on its two walls take up."""
    x = gap / 2 * np.sqrt(s / diffusivity)
    return np.tanh(x) / x
