"""What all of the engine's methods share: the setup, its band, and full solves of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.modes.waves import Waves, kinds
from lamb.planning.paths import positions
from lamb.planning.resolution import Resolution, resolutions
from lamb.probing.prober import Prober, Report
from lamb.probing.spectra import Synthesis
from lamb.scattering.echoes import Echoes
from lamb.scattering.mirrors import Mirror, mirrors_of
from lamb.simulation import AnyResolution, check_setup, grids_for, solver_on, transfer
from lamb.solid.resolution import SolidResolution
from platecore import Setup
from platecore.cache import cached_array
from platecore.excitation import Drive
from platecore.progress import Advance, progress
from platecore.transducers import Transducer
from platecore.units import Point

_SOLID_COST = 4  # of a level of the solid model, over a field of the plate's
_RATES = 1e9, 1.2e8  # fields' values that a core steps in a second: in a metal, and a laminate


@dataclass(frozen=True, eq=False)
class Problem:
    setup: Setup
    drives: tuple[Drive, ...]
    _pristine: dict[str, NDArray] = field(default_factory=dict)
    _bars: list[Advance] = field(default_factory=list)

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
    def transducers(self) -> tuple[Transducer, ...]:
        """The actuators, and then the sensors."""
        return *self.setup.each_actuator, *self.setup.each_sensor

    @cached_property
    def near_field(self) -> float:
        """How far a defect must be from an edge or a feature, for only waves to pass between."""
        return 2 / self.waves.at_centre(self.waves.extreme("A0", longest=True).wavenumber)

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
    def clearing(self) -> Point:
        """A point of the plate that is clear of its edges and features."""
        features = shapely.GeometryCollection([f.geometry for f in self.setup.features])
        bare = shapely.get_parts(self.setup.plate.geometry - features.buffer(self.near_field))
        return max(bare, key=lambda part: part.area).point_on_surface().coords[0]

    @cached_property
    def mirrors(self) -> list[Mirror]:
        return mirrors_of(self.setup)

    @cached_property
    def field_grids(self) -> list[Resolution]:
        """The pristine plate's, fine enough wherever a defect might be put."""
        return resolutions(self.setup, self.waves, scatters=True)

    def seconds(self, cost: float) -> float:
        """Roughly, on one core, for a cost in the units of a grid's."""
        return cost * self.synthesis.duration / 2 / _RATES[bool(self.waves.directions)]

    @contextmanager
    def solving(self, cost: float) -> Iterator[None]:
        """Shows one bar for all the solves within, which are expected to cost this much."""
        if self._bars or not cost:
            yield
            return
        with progress("Solving", cost) as advance:
            self._bars.append(advance)
            try:
                yield
            finally:
                self._bars.clear()

    def report(self, grid: AnyResolution, solves: float) -> Report:
        """Moves that bar on as so many solves of the whole record are done."""
        cost = solves * cost_of([grid])
        return lambda share: self._bars[0](share * cost) if self._bars else None

    def between(
        self,
        solver: Prober,
        sources: sparse.csr_array,
        heard: sparse.csr_array,
        duration: float,
        omega: NDArray | None = None,
    ) -> NDArray:
        """The transfer functions [frequency, heard, source] between rows of a solver's state."""
        solves = min(sources.shape[0], heard.shape[0]) * duration / self.synthesis.duration
        report = self.report(solver.resolution, solves)  # type: ignore[attr-defined]
        omega = self.synthesis.omega if omega is None else omega
        return solver.transfer(sources, heard, omega, duration, report).T

    def stored(self, solve: Callable[[], NDArray], *particulars: object) -> NDArray:
        """What `solve` gives, in single precision, from the cache if it is there."""
        key = repr((self.setup, self.drives, particulars))
        return cached_array("fields", key, lambda: solve().astype(np.complex64))

    def shared(self, solve: Callable[[], NDArray], *particulars: object) -> NDArray:
        """The same for a solve without transducers, which serves any layout of their kinds."""
        setup = self.setup
        test = [value for name, value in setup if name not in ("actuators", "sensors")]
        key = repr((test, kinds(setup.actuators), kinds(setup.sensors), self.drives, particulars))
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
        report = self.report(grids[0], min(map(len, self.positions)))
        solvers = [solver_on(grid, setup.features) for grid in grids]
        return transfer(setup, solvers, self.synthesis, report)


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
