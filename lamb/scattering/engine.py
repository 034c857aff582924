"""The scattering engine: for each defect, the cheapest method that holds."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.scattering.echoes import reach_of
from lamb.scattering.fields import BATCH, Fields
from lamb.scattering.ports import Ports
from lamb.scattering.problem import Problem, cost_of
from lamb.scattering.returns import Returns
from lamb.scattering.ring import CLEAR, Ring
from lamb.scattering.unbounded import Unbounded
from lamb.simulation import grids_for, model_of
from lamb.steps.equivalents import ROUGH, equivalent, has_equivalent, step_error
from platecore import Attachment, Crack, Delamination, InputError, Material, Setup, Solver
from platecore.defects import Defect
from platecore.errors import unknown
from platecore.excitation import Drive

Method = Literal["closed form", "pristine fields", "full solve"]
_REMEMBERED = 4096  # defects whose methods are kept
_SPLIT_TOLERANCE = 0.05  # finer cells for a delamination would cost as much as the solid model
_STRONG = 0.35  # an estimate of the return, past which it needs a finer grid
_SMALL_IN_PLANE = 0.8  # kR of SH0, up to which five loads send out all that a disc does


class Scattering:
    """The signals of one setup with any of many defects, one at a time.

    One set of transfer functions serves all the `excitations`. With `method="full"`, every
    defect gets a solve of its own. Ask for many together, so that they can share solves.
    Without `returns`, pristine fields leave out the wave that comes back to a defect.
    """

    def __init__(
        self,
        setup: Setup,
        excitations: Sequence[Drive] = (),
        method: str = "auto",
        returns: bool = True,
    ) -> None:
        if method not in ("auto", "full"):
            raise unknown("method", method, ("auto", "full"))
        self.problem = problem = Problem.of(setup, excitations)
        self.setup = problem.setup
        self._waves, self._synthesis = problem.waves, problem.synthesis
        self._is_forced = method == "full" or model_of(self.setup, self._waves) != "plate"
        self._fields, self._adds_returns = Fields(problem), returns
        self._weak_returns, self._strong_returns = Returns(problem, 3), Returns(problem, 2)
        self._drive_spectra: dict[Drive, NDArray] = {}
        self._cheapest_valid = lru_cache(_REMEMBERED)(self._chosen)
        self._plan = lru_cache(1)(self._planned)
        self._ring = lru_cache(4)(self._new_ring)

    def methods(self, defects: Sequence[Defect]) -> list[Method]:
        """How each defect will be answered, if these are asked for together."""
        return list(self._plan(tuple(defects))[0])

    def spectra(self, defects: Sequence[Defect], only: Sequence[int] | None = None) -> NDArray:
        """What each adds to the transfer functions, [defect, actuator, sensor, frequency].

        `only` picks some by index. They share solves with the rest, which later calls reuse.
        """
        rows = {case: row for row, case in enumerate(range(len(defects)) if only is None else only)}
        shape = len(rows), *map(len, self.problem.positions), len(self._synthesis.omega)
        spectra, (methods, batches) = np.empty(shape, np.complex64), self._plan(tuple(defects))
        for batch in batches:
            if wanted := [i for i, case in enumerate(batch) if case in rows]:
                joined = self.joined([defects[case] for case in batch], wanted)
                spectra[[rows[batch[i]] for i in wanted]] = joined
        for case, row in rows.items():
            if methods[case] == "closed form":
                spectra[row] = self._unbounded.scattered(defects[case])
            elif methods[case] == "full solve":
                spectra[row] = self.problem.scattered(self._with(defects[case]))
        return spectra

    def joined(self, defects: Sequence[Defect], only: Sequence[int] | None = None) -> NDArray:
        """The spectra of defects of one make from the pristine fields, at any cost."""
        centres = [defect.centre for defect in defects]
        cases = range(len(defects)) if only is None else only
        if not self._has_series(defects[0]):
            ring = self._ring(defects[0].moved((0, 0)))
            return self._fields.joined(ring, centres, cases, lambda _, lit: ring.matrix @ lit)
        radius, rim, _ = self._unbounded.scatterer(defects[0])
        ports = Ports.of(self._unbounded.plate, radius, rim.shape[1], self.problem.wavenumber)

        def scatter(case: int, lit: NDArray) -> NDArray:
            matrix = ports.scattering(self._unbounded.scatterer(defects[case]).t_matrix)
            if returns := self._returns(defects[case]):
                again = returns.at(ports, centres[case]) @ matrix
                lit = np.linalg.solve(np.eye(matrix.shape[-1]) - again, lit)
            return ports.received[..., None] * (matrix @ lit)

        return self._fields.joined(ports, centres, cases, scatter)

    def signals(self, spectra: NDArray, excitation: Drive | None = None) -> NDArray:
        """From [..., frequency] to [..., time]."""
        drive = excitation or self.setup.excitation
        if drive not in self._drive_spectra:
            self._check_band(drive)
            self._drive_spectra[drive] = self._synthesis.spectrum(drive).astype(np.complex64)
        return self._synthesis.signal(
            spectra.astype(np.complex64, copy=False) * self._drive_spectra[drive]
        )

    def scattered(self, defects: Sequence[Defect], excitation: Drive | None = None) -> NDArray:
        """The signal less the baseline, [defect, actuator, sensor, time]."""
        return self.signals(self.spectra(defects), excitation)

    def baseline(self, excitation: Drive | None = None) -> NDArray:
        """The signal without any of the defects asked for, [actuator, sensor, time]."""
        return self.signals(self.baseline_spectra, excitation)

    def model_error(self, defect: Defect, method: Method) -> float:
        """Of what this method gives for it, against three-dimensional elasticity."""
        setup, plate = self._with(defect), self.setup.plate
        if method != "full solve" and self._has_series(defect) and self._unbounded.is_exact(defect):
            return 0.0
        is_plate = model_of(setup, self._waves) == "plate"
        return step_error(plate, [defect], self._waves) if is_plate else 0.0

    def _check_band(self, drive: Drive) -> None:
        if (
            drive not in self.problem.drives
            and 2 * np.pi * drive.frequency_below(0.9999) > self._waves.top
        ):
            raise InputError(
                "this excitation reaches above the engine's band; list it in `excitations`"
            )

    # Their subclasses' names for what is now public.
    _problem = property(lambda self: self.problem)
    _radii = property(lambda self: self.problem.radii)
    _echoes = property(lambda self: self.problem.echoes)
    _allowed = property(lambda self: self.problem.allowed)
    _baseline = property(lambda self: self.baseline_spectra)

    @cached_property
    def _unbounded(self) -> Unbounded:
        return Unbounded(self.setup, self._waves, self._synthesis.omega)

    @cached_property
    def baseline_spectra(self) -> NDArray:
        """The transfer functions [actuator, sensor, frequency] without any defect asked for."""
        (a, b), (radii_a, radii_b) = self.problem.positions, self.problem.radii
        apart = np.linalg.norm(a[:, None] - b, axis=-1) >= radii_a[:, None] + radii_b
        if (
            not (self._is_forced or self._waves.directions)
            and apart.all()
            and not shapely.intersects_xy(self.problem.echoes.obstacles, np.vstack([a, b])).any()
            and self.problem.echoes.of_direct() <= self.problem.allowed
        ):
            return self._unbounded.direct()
        return self.problem.pristine(grids_for(self.setup, self._waves))

    def _has_series(self, defect: Defect) -> bool:
        """Whether cylindrical waves describe it."""
        is_isotropic = not isinstance(defect, Attachment) or isinstance(defect.material, Material)
        return is_isotropic and bool(getattr(defect, "diameter", 0)) and not self._waves.directions

    def _new_ring(self, shape: Defect) -> Ring:
        stretches = any("u" in grid.fields for grid in self.problem.field_grids)
        damaged = self.setup.model_copy(update={"defects": (shape,)})
        return Ring(self.problem, self._modelled(damaged), stretches)

    def _chosen(self, defect: Defect) -> Method:
        self.setup.check_defect(defect, "damage")
        has_series, ends = self._has_series(defect), np.vstack(self.problem.positions)
        radius = getattr(defect, "diameter", 0) / 2 if has_series else reach_of(defect)
        gap = (
            np.linalg.norm(ends - defect.centre, axis=1) - np.concatenate(self.problem.radii)
        ).min()
        longest = self._waves.at_centre(self._waves.extreme("A0", longest=True).wavenumber)
        # The series of harmonics converges too slowly for anything closer.
        if self._is_forced or gap < (1.15 * radius if has_series else radius + CLEAR / longest):
            self._with(defect)  # refuses a hole or a crack under a transducer
            return "full solve"
        near_field = (2 if has_series else CLEAR) / longest
        centre, echoes = shapely.Point(defect.centre), self.problem.echoes
        if shapely.dwithin(echoes.obstacles, centre, radius + near_field):
            return "full solve"
        # A grid follows a crack's tips too roughly for one cut of it to serve at every place.
        if echoes.s0_reverberates(defect) or (isinstance(defect, Crack) and not defect.depth):
            return "full solve"
        if has_series and echoes.of_scattered(defect) <= self.problem.allowed:
            return "closed form"
        if (returns := self._returns(defect)) and not (has_series and self._holds(returns, radius)):
            return "full solve"
        return "pristine fields"

    def _returns(self, defect: Defect) -> Returns | None:
        """The solves that add its returning wave, if that counts."""
        share = self.problem.echoes.of_return(defect) if self._adds_returns else 0
        if share <= self.problem.allowed:
            return None
        return self._strong_returns if share > _STRONG else self._weak_returns

    def _holds(self, returns: Returns, radius: float) -> bool:
        """A0's return can be added, and the little that a small disc sends out in the plane."""
        size = radius * self._waves.at_centre(self._waves.modes["SH0"].wavenumber)
        return not (self.problem.echoes.are_s0 or (returns.stretches and size > _SMALL_IN_PLANE))

    def _planned(self, defects: Sequence[Defect]) -> tuple[list[Method], list[list[int]]]:
        """The methods, and the cases for pristine fields in groups that share their solves."""
        methods = [self._cheapest_valid(defect) for defect in defects]
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for case, (defect, method) in enumerate(zip(defects, methods, strict=True)):
            if method == "pristine fields":
                groups[defect.moved((0, 0))].append(case)
        batches = []
        for cases in groups.values():
            for batch in np.array_split(cases, -(-len(cases) // BATCH)):
                if self._fields_pay([defects[case] for case in batch]):
                    batches.append(batch.tolist())
                    continue
                for case in batch:
                    methods[case] = "full solve"
        return methods, batches

    def _fields_pay(self, defects: Sequence[Defect]) -> bool:
        if len(defects) == 1:
            return False
        first, has_series = defects[0], self._has_series(defects[0])
        shots = min(len(end) for end in self.problem.positions)
        full = shots * cost_of(grids_for(self._with(first), self._waves))
        shared = self._fields.cost([defect.centre for defect in defects], has_series)
        if not has_series:
            shared += self._ring(first.moved((0, 0))).cost
        places = {(r, r.place(d.centre)) for d in defects if (r := self._returns(d))}
        shared += sum(returns.cost(reach_of(first)) for returns, _ in places)
        return shared < full * len(defects)

    def _with(self, defect: Defect) -> Setup:
        return self._modelled(self.setup.changed(defects=(*self.setup.defects, defect)))

    def _modelled(self, damaged: Setup) -> Setup:
        """A round delamination is spared the solid model where its equivalent is near enough."""
        defect = damaged.defects[-1]
        if (
            not self._is_forced
            and isinstance(defect, Delamination)
            and has_equivalent(defect, self.setup.features)
            and equivalent(damaged.plate, defect, self._waves).error <= ROUGH
        ):
            tolerance = max(damaged.solver.tolerance, _SPLIT_TOLERANCE)
            return damaged.model_copy(update={"solver": Solver(model="plate", tolerance=tolerance)})
        return damaged
