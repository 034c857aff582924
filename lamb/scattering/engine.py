"""The scattering engine: for each defect, the cheapest method that holds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.scattering.echoes import reach_of
from lamb.scattering.fields import Fields
from lamb.scattering.joints import Joint, RingJoint, RoundJoint
from lamb.scattering.problem import Problem, cost_of
from lamb.scattering.returns import Site
from lamb.scattering.unbounded import Unbounded
from lamb.simulation import grids_for, model_of
from lamb.steps.equivalents import step_error
from lamb.steps.splits import flap_of
from platecore import Attachment, Crack, Delamination, InputError, Material, Setup, Solver
from platecore.defects import Defect
from platecore.errors import unknown
from platecore.excitation import Drive
from platecore.units import place

Method = Literal["closed form", "pristine fields", "full solve"]
_REMEMBERED = 4096  # defects whose methods are kept
_ONE_CUT = 0.04  # the loosest tolerance at which one cut of an outline serves at every place
_SOLID_PATCH = 0.05  # and the tightest for the solid model, whose corners err by as much
_SPLIT_TOLERANCE = 0.1  # a flap is no nearer to elasticity on any finer grid


class _Plan(NamedTuple):
    methods: list[Method]
    batches: list[list[int]]  # the cases for pristine fields, in groups that share their solves
    cost: float  # in the units of a grid's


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
        self._drive_spectra: dict[Drive, NDArray] = {}
        self._cheapest = lru_cache(_REMEMBERED)(self._chosen)
        self._plan = lru_cache(8)(self._planned)
        self._joint, self._sites = lru_cache(4)(self._new_joint), lru_cache(8)(self._new_sites)

    def methods(self, defects: Sequence[Defect]) -> list[Method]:
        """How each defect will be answered, if these are asked for together."""
        return list(self._plan(tuple(defects)).methods)

    def has_closed_form(self, defect: Defect) -> bool:
        return self._cheapest(defect) == "closed form"

    def seconds(self, defects: Sequence[Defect]) -> float:
        """Roughly how long their grid solves take on one core, if none is in the cache."""
        return self.problem.seconds(self._plan(tuple(defects)).cost)

    def obstacle(self, defects: Sequence[Defect]) -> str:
        """Names the first that needs a full solve because of where it lies, if any does."""
        causes = ((d, self._too_close(d)) for d in defects if self._cheapest(d) == "full solve")
        return next((f"{place(d.centre)} is too close to {to}" for d, to in causes if to), "")

    def solving(self, defects: Sequence[Defect]) -> AbstractContextManager[None]:
        """Shows one bar for all the calls of `spectra` within, which are for these defects."""
        return self.problem.solving(self._plan(tuple(defects)).cost)

    def spectra(self, defects: Sequence[Defect], only: Sequence[int] | None = None) -> NDArray:
        """What each adds to the transfer functions, [defect, actuator, sensor, frequency].

        `only` picks some by index. They share solves with the rest, which later calls reuse.
        """
        rows = {case: row for row, case in enumerate(range(len(defects)) if only is None else only)}
        shape = len(rows), *map(len, self.problem.positions), len(self._synthesis.omega)
        spectra, (methods, batches, _) = np.empty(shape, np.complex64), self._plan(tuple(defects))
        with self.solving(defects):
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
        cases = range(len(defects)) if only is None else only
        joint, centres = self._joint(defects[0].moved((0, 0))), tuple(d.centre for d in defects)
        sites = self._sites(tuple(defects))
        return self._fields.joined(
            joint.local,
            centres,
            cases,
            lambda case, lit: joint.sent(centres, case, sites[case], lit),
        )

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
        plate = self.setup.plate
        if method != "full solve" and self._has_series(defect) and self._unbounded.is_exact(defect):
            return step_error(plate, self.setup.structure, self._waves) * (method != "closed form")
        if model_of(self._with(defect), self._waves) == "plate":
            others = self.setup.structure if method != "closed form" else ()
            return step_error(plate, [*others, defect], self._waves)
        # Round a solid patch, the pristine fields still take stiffeners by plate theory.
        return step_error(plate, self.setup.features, self._waves) * (method != "full solve")

    def _check_band(self, drive: Drive) -> None:
        if (
            drive not in self.problem.drives
            and 2 * np.pi * drive.frequency_below(0.9999) > self._waves.top
        ):
            raise InputError(
                "this excitation reaches above the engine's band; list it in `excitations`"
            )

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
        grids = grids_for(self.setup, self._waves)
        with self.problem.solving(min(len(a), len(b)) * cost_of(grids)):
            return self.problem.pristine(grids)

    def _has_series(self, defect: Defect) -> bool:
        """Whether cylindrical waves describe it."""
        is_isotropic = not isinstance(defect, Attachment) or isinstance(defect.material, Material)
        return is_isotropic and bool(getattr(defect, "diameter", 0)) and not self._waves.directions

    def _new_joint(self, shape: Defect) -> Joint:
        problem = self.problem
        if self._has_series(shape):
            return RoundJoint(problem, shape, self._unbounded)
        damaged = self.setup.model_copy(update={"defects": (shape.moved(problem.clearing),)})
        model, tolerance = model_of(damaged, self._waves), damaged.solver.tolerance
        wanted = self._modelled(damaged).solver.tolerance
        # A solid's tolerance goes on levels for long paths, of which a patch has none.
        tolerance = min(tolerance, _ONE_CUT) if model == "plate" else max(tolerance, _SOLID_PATCH)
        solver = damaged.solver.changed(tolerance=tolerance)
        damaged = damaged.model_copy(update={"solver": solver})
        grids = grids_for(self._modelled(damaged), self._waves)
        return RingJoint(problem, shape, grids, wanted)

    def _chosen(self, defect: Defect) -> Method:
        """The cheapest method that holds."""
        self.setup.check_defect(defect, "damage")
        # A grid follows a crack's tips too roughly for one cut of it to serve at every place.
        is_crack = isinstance(defect, Crack) and not defect.depth
        if self._too_close(defect) or is_crack or self._is_forced:
            return "full solve"
        echoes = self.problem.echoes
        is_alone = self._has_series(defect) and not echoes.s0_reverberates(defect)
        is_alone = is_alone and echoes.of_scattered(defect) <= self.problem.allowed
        return "closed form" if is_alone else "pristine fields"

    def _too_close(self, defect: Defect) -> str:
        """What a defect is too close to for any short cut."""
        problem, radius, ends = self.problem, reach_of(defect), np.vstack(self.problem.positions)
        gap = (np.linalg.norm(ends - defect.centre, axis=1) - np.concatenate(problem.radii)).min()
        if gap < radius:
            self._with(defect)  # refuses a hole or a crack under a transducer
        if self._has_series(defect):  # the harmonics would converge too slowly
            is_touching = gap < 1.15 * radius
        else:  # a transducer couples otherwise to another section
            is_under = shapely.intersects_xy(defect.geometry, ends).any()
            is_touching = is_under and not isinstance(defect, Delamination)
        if is_touching:
            return "a transducer"
        centre, clear = shapely.Point(defect.centre), radius + problem.near_field
        is_by_edge = shapely.dwithin(problem.echoes.obstacles, centre, clear)
        return "an edge or a feature" if is_by_edge else ""

    def _new_sites(self, defects: Sequence[Defect]) -> list[Site | None]:
        """Where each one's returning wave is solved for, if that counts."""
        echoes, allowed = self.problem.echoes, self.problem.allowed
        centres = [
            defect.centre
            for defect in defects
            if self._adds_returns
            and (echoes.s0_reverberates(defect) or echoes.of_return(defect) > allowed)
        ]
        returns = self._joint(defects[0].moved((0, 0))).returns
        sites = dict(zip(centres, returns.sites(centres), strict=True))
        return [sites.get(defect.centre) for defect in defects]

    def _planned(self, defects: Sequence[Defect]) -> _Plan:
        methods = [self._cheapest(defect) for defect in defects]
        makes: dict[Defect, list[int]] = defaultdict(list)
        for case, (defect, method) in enumerate(zip(defects, methods, strict=True)):
            if method != "closed form":
                makes[defect.moved((0, 0))].append(case)
        batches, cost, shots = [], 0.0, min(map(len, self.problem.positions))
        fulls: dict[type, float] = {}  # one of a kind stands for all its drawn sizes
        for make, cases in makes.items():
            if len(cases) > 1 or type(make) not in fulls:
                grids = grids_for(self._with(defects[cases[0]]), self._waves)
                fulls[type(make)] = shots * cost_of(grids)
            full = fulls[type(make)]
            joinable = [case for case in cases if methods[case] == "pristine fields"]
            for batch in np.array_split(joinable, max(-(-len(joinable) // self._fields.batch), 1)):
                shared = self._shared_cost([defects[case] for case in batch])
                if shared < full * len(batch):
                    batches.append(batch.tolist())
                    cost += shared
                    continue
                for case in batch:
                    methods[case] = "full solve"
            if solved := sum(methods[case] == "full solve" for case in cases):
                cost += full * (solved + 1)  # the pristine plate too, on the same grid
        return _Plan(methods, batches, cost)

    def _shared_cost(self, defects: Sequence[Defect]) -> float:
        if len(defects) < 2:
            return math.inf
        joint, centres = self._joint(defects[0].moved((0, 0))), tuple(d.centre for d in defects)
        fields = self._fields.cost(centres, self._has_series(defects[0]))
        return fields + joint.cost(centres, self._sites(tuple(defects)))

    def _with(self, defect: Defect) -> Setup:
        return self._modelled(self.setup.changed(defects=(*self.setup.defects, defect)))

    def _modelled(self, damaged: Setup) -> Setup:
        """A delamination is spared the solid model where a flap can stand for it."""
        defect = damaged.defects[-1]
        if (
            not self._is_forced
            and isinstance(defect, Delamination)
            and flap_of(damaged.plate, defect, self.setup.features, self._waves)
        ):
            tolerance = max(damaged.solver.tolerance, _SPLIT_TOLERANCE)
            return damaged.model_copy(update={"solver": Solver(model="plate", tolerance=tolerance)})
        return damaged
