"""What all of the engine's methods share: the setup, its band, and full solves of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lamb.modes.waves import Waves
from lamb.planning.paths import positions
from lamb.planning.resolution import Resolution, resolutions
from lamb.probing.spectra import Synthesis
from lamb.scattering.echoes import Echoes
from lamb.scattering.mirrors import Mirror, mirrors_of
from lamb.simulation import AnyResolution, check_setup, grids_for, solver_on, transfer
from lamb.solid.resolution import SolidResolution
from platecore import Plate, Setup
from platecore.cache import cached_array
from platecore.excitation import Drive
from platecore.plate import Edge

_SOLID_COST = 6  # of a level of the solid model, over a field of the plate's


@dataclass(frozen=True, eq=False)
class Problem:
    setup: Setup
    drives: tuple[Drive, ...]
    _pristine: dict[str, NDArray] = field(default_factory=dict)

    @classmethod
    def of(cls, setup: Setup, excitations: Sequence[Drive] = ()) -> Self:
        """A study's other tables are dropped, so that they do not count in the cache's keys."""
        check_setup(setup)
        bare = Setup.model_construct(**{name: getattr(setup, name) for name in Setup.model_fields})
        return cls(bare, tuple(excitations) or (setup.excitation,))

    @cached_property
    def waves(self) -> Waves:
        return Waves.of(self.setup.plate, self.drives, self.setup.solver.tolerance)

    @cached_property
    def synthesis(self) -> Synthesis:
        return Synthesis(self.setup.recording, self.waves.top)

    @cached_property
    def positions(self) -> tuple[NDArray, NDArray]:
        return positions(self.setup)

    @cached_property
    def radii(self) -> list[NDArray]:
        """Of the actuators, and of the sensors."""
        roles = self.setup.actuators, self.setup.sensors
        return [np.array([g.diameter / 2 for g in groups for _ in g.points]) for groups in roles]

    @cached_property
    def echoes(self) -> Echoes:
        return Echoes(self.setup, self.waves, self.drives)

    @property
    def allowed(self) -> float:
        """For an echo that a short cut leaves out."""
        return self.setup.solver.tolerance / 2

    @cached_property
    def wavenumber(self) -> float:
        """A0's, at the centre of the band and in the direction in which it is highest."""
        return self.waves.at_centre(self.waves.extreme("A0").wavenumber)

    @cached_property
    def mirrors(self) -> list[Mirror]:
        return mirrors_of(self.setup)

    @cached_property
    def field_grids(self) -> list[Resolution]:
        """The pristine plate's, fine enough wherever a defect might be put."""
        return resolutions(self.setup, self.waves, scatters=True)

    def bare_plate(self, size: tuple[float, float], edges: Edge) -> Plate:
        """A rectangle of the same sheet."""
        own = {name: getattr(self.setup.plate, name) for name in ("thickness", "temperature")}
        return Plate(size=size, edges=edges, material=self.setup.plate.material, **own)

    def stored(self, solve: Callable[[], NDArray], *particulars: object) -> NDArray:
        """What `solve` gives, in single precision, from the cache if it is there."""
        key = repr((self.setup, self.drives, particulars))
        return cached_array("fields", key, lambda: solve().astype(np.complex64))

    def scattered(self, damaged: Setup) -> NDArray:
        """What a copy of the setup with more defects adds to the transfer functions."""

        def solve() -> NDArray:
            grids = grids_for(damaged, self.waves)
            return self._transfer(damaged, grids) - self.pristine(grids)

        return self.stored(solve, "damaged", damaged.defects, damaged.solver)

    def pristine(self, grids: Sequence[AnyResolution]) -> NDArray:
        """The setup's own transfer functions on these grids."""
        key = repr([(_unknowns(grid), grid.grid, grid.absorber[:2]) for grid in grids])
        if key not in self._pristine:
            whole = repr((self.setup, self.drives, key))
            self._pristine[key] = cached_array(
                "fields", whole, lambda: self._transfer(self.setup, grids)
            )
        return self._pristine[key]

    def _transfer(self, setup: Setup, grids: Sequence[AnyResolution]) -> NDArray:
        return transfer(setup, [solver_on(grid, setup.features) for grid in grids], self.synthesis)


def cost_of(grids: Sequence[AnyResolution]) -> float:
    """Of one solve on each, for comparing methods."""
    return sum(
        _SOLID_COST * g.fineness * (len(g.levels) - 1) ** 0.5 * g.grid.size * g.highest
        if isinstance(g, SolidResolution)
        else g.cost
        for g in grids
    )


def _unknowns(grid: AnyResolution) -> tuple:
    return (grid.levels, grid.fineness) if isinstance(grid, SolidResolution) else grid.fields
