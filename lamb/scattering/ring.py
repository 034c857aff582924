"""How a defect of any shape scatters in any laminate, from solves on a small patch of it.

Over the defect's footprint, a wave from afar is a sum of those from a ring of sources round it.
What the defect scatters between those sources then gives what it scatters between any others.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.planning.absorber import Absorber
from lamb.planning.resolution import resolution_at
from lamb.plate.interpolation import interpolation
from lamb.plate.solver import Solver
from lamb.probing.prober import Prober
from lamb.scattering.echoes import is_seen_in_plane, reach_of
from lamb.scattering.patches import Patch
from lamb.scattering.ports import FIELDS, circles, damped_inverse, point_rows
from lamb.scattering.problem import Problem, cost_of
from lamb.simulation import AnyResolution, solver_on
from lamb.stencil.grid import BENDING, STRETCHING
from platecore import Force
from platecore.defects import Defect
from platecore.transducers import Transducer
from platecore.units import Point

_CLEAR = 4.0  # radians of the longest A0, within which a source's near field still counts
_PLAIN_CELL = 0.55  # radians of the shortest: fine enough where there is nothing but the plate
_RINGING = 8  # cycles that a defect is given to fall silent
_DEPTHS = 8, 12  # of the patch's absorber, in radians of the longest: for A0 alone, and with S0
_DRAG = 17  # times A0's speed over the depth


class Ring:
    """A set of amplitudes holds the sources' strengths. Time runs as exp(-iωt) for them.

    The absorber is too thin for S0, which keeps the patch small. So `matrix` is that of a defect
    within `patch`, and what the patch returns has to be taken off.
    """

    def __init__(self, problem: Problem, defect: Defect, grids: Sequence[AnyResolution]) -> None:
        """`grids` are those on which the whole plate would be solved with this defect."""
        self._problem, self._defect, waves = problem, defect.moved((0, 0)), problem.waves
        # On a smaller circle the sources' fields would look too much alike.
        self._reach = max(reach_of(defect), 2 / problem.wavenumber)
        longest = waves.extreme("A0", longest=True)
        self._radian = radian = 1 / waves.at_centre(longest.wavenumber)
        self.stretches = any("u" in getattr(grid, "fields", "u") for grid in grids)
        depth = _DEPTHS[self.stretches and is_seen_in_plane(defect)] * radian
        self._radius = self._reach + (_CLEAR + 1) * radian
        absorber = Absorber(depth, _DRAG * waves.at_centre(longest.group_speed) / depth)
        widest = 2 * max(map(max, problem.radii))
        half = self._radius + max(radian, widest - depth / 2)
        self.patch = Patch(problem.setup.plate, half, absorber)
        speed = waves.at_centre(waves.extreme("A0").group_speed)
        self.duration = min(
            3 * self._radius / speed + 2 * np.pi * _RINGING / waves.centre,
            problem.synthesis.duration,
        )

        self._grids = [self.patch.on(grid) for grid in grids]  # type: ignore[type-var]
        fields = BENDING + STRETCHING if self.stretches else BENDING
        cell = max(_PLAIN_CELL / problem.wavenumber, max(problem.field_grids[0].grid.cell))
        self._plain = self.patch.on(resolution_at(problem.setup, waves, fields, cell))
        in_plane = self._reach * waves.at_centre(waves.extreme("SH0").wavenumber) + 2
        halves = [1.3 * self._reach * problem.wavenumber + 3, *[in_plane] * 2 * self.stretches]
        self._counts = [2 * math.ceil(count) for count in halves]
        is_passed_by = not (is_seen_in_plane(defect) or waves.section.is_coupled)
        self._solved = self._counts[0] if is_passed_by else sum(self._counts)
        # Turned by half, any laminate is itself, and so are most defects.
        outline = self._defect.geometry
        is_even = outline.buffer(1e-7).covers(shapely.transform(outline, np.negative))
        self._share = 2 if is_even else 1
        self.key = repr((self._defect, self.patch[1:], [g.grid for g in self._grids]))
        self._shared, self._heard = lru_cache(4)(self._new_shared), lru_cache(1)(self._new_heard)

    def cost(self, centres: tuple[Point, ...]) -> float:
        """In the units of a grid's."""
        shared, near = self._shared(centres), map(self._near, centres)
        fired = {tuple(own.values()) for own in near if not (shared and self._can_listen(own))}
        alone = sum(map(len, fired))
        solves = (
            2 * ((1 + bool(shared)) * self._solved / self._share + alone) * cost_of(self._grids)
        )
        solves += (sum(self._counts) / 2 + len(shared) + alone) * self._plain.cost
        return solves * self.duration / self._problem.synthesis.duration

    @property
    def offsets(self) -> NDArray:
        return circles(self._reach, self._counts[0] + 2)

    def incoming(self, readings: NDArray) -> NDArray:
        """From [..., reading, frequency] to the amplitudes [..., frequency, source]."""
        return (self._fit[: readings.shape[-1]] @ readings.mT[..., None])[..., 0].conj()

    @cached_property
    def matrix(self) -> NDArray:
        """What the defect scatters from each source to each, [frequency, source, source]."""
        solve, solved = partial(self._scattered, self._sources, self._opposite), self._solved
        whole = self._problem.stored(solve, "scattered", self.key).conj()
        whole[:, :solved, solved:] = whole[:, solved:, :solved].mT  # by reciprocity
        return whole

    def near_fields(
        self, centre: Point, centres: tuple[Point, ...]
    ) -> tuple[NDArray, NDArray, NDArray] | None:
        """What the amplitudes miss of the transducers that are close to a defect, if any are.

        Gives what the defect sends out besides for each actuator and for each sensor,
        [frequency, source, transducer], and what is still left, [frequency, sensor, actuator].
        The defects at all the `centres` may share solves.
        """
        if not (near := self._near(centre)):
            return None
        moved, shared, count = tuple(near.values()), self._shared(centres), sum(self._counts)
        if shared and self._can_listen(near):
            lit, scattered = self._heard(tuple(shared))[..., [shared[one] for one in moved]]
            sent, left = scattered - self.matrix @ lit, np.zeros((len(lit), len(near), len(near)))
            sent[:, self._solved :] = 0
        else:
            solved = self._problem.stored(lambda: self._fired(moved), "near", self.key, moved)
            lit, scattered, between = np.split(solved.conj(), [count, 2 * count], axis=1)
            sent = scattered - self.matrix @ lit
            left = between - lit.mT @ scattered - sent.mT @ lit
        setup, gain = self._problem.setup, self._plain_solver.gain
        driving, sensing = (
            np.array([[gain(t, is_sensor) * (t == one) for t in role] for one in near])
            for is_sensor, role in ((False, setup.each_actuator), (True, setup.each_sensor))
        )
        return sent @ driving, sent @ sensing, sensing.T @ left @ driving

    def _near(self, centre: Point) -> dict[Transducer, Transducer]:
        """Each close transducer, and the same on the patch."""
        problem = self._problem
        offsets = np.vstack(problem.positions) - centre
        gaps = np.linalg.norm(offsets, axis=1) - np.concatenate(problem.radii)
        close = np.flatnonzero(gaps < reach_of(self._defect) + _CLEAR * self._radian)
        return {(one := problem.transducers[i]): one.moved(offsets[i].round(9)) for i in close}

    def _can_listen(self, near: Collection[Transducer]) -> bool:
        """Only firing gives what passes between an actuator and a sensor that are both close."""
        roles = self._problem.setup.each_actuator, self._problem.setup.each_sensor
        return not near or any(set(role).isdisjoint(near) for role in roles)

    def _new_shared(self, centres: tuple[Point, ...]) -> dict[Transducer, int]:
        """Numbers those that had better listen to the ring's sources, all at once, than fire."""
        groups = filter(self._can_listen, map(self._near, centres))
        listeners = dict.fromkeys(one for near in groups for one in near.values())
        is_cheaper = len(listeners) > self._solved / self._share
        return {one: number for number, one in enumerate(listeners)} if is_cheaper else {}

    def _new_heard(self, transducers: tuple[Transducer, ...]) -> NDArray:
        """Their amplitudes, and what is scattered to the sources, [2, frequency, source, :]."""
        both = *transducers, *(one.moved((-one.centre[0], -one.centre[1])) for one in transducers)

        def solve() -> NDArray:
            opposite = np.roll(np.arange(len(both)), len(transducers))
            heard = self._scattered(lambda solver: solver.footprints(both), opposite)
            return np.array([self._lit(transducers), heard[:, : len(transducers)].mT])

        return self._problem.stored(solve, "heard", self.key, transducers).conj()

    def _fired(self, transducers: Sequence[Transducer]) -> NDArray:
        """For each: its amplitudes, then what is scattered to the sources and to all of these."""
        parts = []
        for sign, solver in self._bodies:
            own = solver.footprints(transducers)
            heard = sparse.vstack([self._sources(solver), own], "csr")
            parts.append(sign * self._problem.between(solver, own, heard, self.duration))
        return np.concatenate([self._lit(transducers), np.sum(parts, axis=0)], axis=1)

    def _lit(self, transducers: Sequence[Transducer]) -> NDArray:
        """Their amplitudes [frequency, source, transducer], with the grid's sense of time."""
        plain = self._plain_solver
        own = plain.footprints(transducers)
        readings = self._problem.between(plain, own, self._circles, self.duration).T
        return self.incoming(readings).conj().transpose(1, 2, 0)

    @cached_property
    def _plain_solver(self) -> Solver:
        return Solver(self._plain, ())

    @cached_property
    def _circles(self) -> sparse.csr_array:
        return point_rows(self._plain_solver, [(0, 0)], self.offsets)

    @cached_property
    def _bodies(self) -> list[tuple[int, Prober]]:
        """Those with the defect, which count as 1, and those without, as -1."""
        bodies = []
        for grid in self._grids:
            damaged = solver_on(grid, (self._defect,))
            bodies += [(1, damaged), (-1, solver_on(grid, (), damaged.time_step))]
        return bodies

    def _sources(self, solver: Prober) -> sparse.csr_array:
        """Forces across the plate, and then along it: outwards, and round the ring."""
        rings = [np.exp(2j * np.pi * (np.arange(count) + 0.3) / count) for count in self._counts]
        points = [self._radius * ring[:, None].view(float) for ring in rings]
        rows = [solver.footprints(Force(at=points[0], diameter=self._radian).each())]
        for turn, ring, own in zip((1, 1j), rings[1:], points[1:], strict=False):
            rows.append(_pushes(solver, own, turn * ring))
        return sparse.vstack(rows, "csr")

    @cached_property
    def _opposite(self) -> NDArray:
        """Of each source, the number of the one across the ring."""
        rings = np.split(np.arange(sum(self._counts)), np.cumsum(self._counts)[:-1])
        return np.concatenate([np.roll(ring, len(ring) // 2) for ring in rings])

    def _transfer(
        self, solver: Prober, heard: sparse.csr_array, turned: NDArray | None, count: int
    ) -> NDArray:
        """[frequency, heard, source], for so many. A half turn makes `turned @` what is heard."""
        sources, omega = self._sources(solver), self._problem.synthesis.omega
        whole = np.zeros((len(omega), heard.shape[0], sources.shape[0]), complex)
        own = np.flatnonzero(np.diff(sources[:count].indptr))  # a grid may step one family alone
        if turned is not None:
            own = own[self._opposite[own] > own]
        whole[..., own] = self._problem.between(solver, sources[own], heard, self.duration)
        if turned is not None:
            whole[..., self._opposite[own]] = turned @ whole[..., own]
        return whole

    def _scattered(self, heard: Callable[[Prober], sparse.csr_array], opposite: NDArray) -> NDArray:
        """[frequency, heard, source]. A half turn takes each that is heard to its `opposite`."""
        turned = np.eye(len(opposite))[opposite] if self._share == 2 else None
        parts = [
            sign * self._transfer(s, heard(s), turned, self._solved) for sign, s in self._bodies
        ]
        return np.sum(parts, axis=0)

    def _incident(self) -> NDArray:
        across = abs(self.offsets + self.offsets[:, None]) < 1e-9
        turned = np.kron(np.diag([1 if field == "w" else -1 for field in FIELDS]), across)
        return self._transfer(self._plain_solver, self._circles, turned, sum(self._counts))

    @cached_property
    def _fit(self) -> NDArray:
        readings = self._problem.stored(self._incident, "incident", self.key)
        weight = np.where(np.isin(FIELDS, ("px", "py")), 1 / self._problem.wavenumber, 1)
        weight = weight.repeat(len(self.offsets))
        design = readings * weight[:, None]
        size = np.linalg.norm(design, axis=1, keepdims=True)
        return damped_inverse(design / size) / size.mT * weight


def _pushes(solver: Prober, points: NDArray, directions: NDArray) -> sparse.csr_array:
    """The rows for unit forces along the plate, shared among its levels so that none bends it."""
    operator = solver.stepper.operator
    total = sparse.csr_array((len(points), math.prod(operator.shape)))
    for name, part in (("u", directions.real), ("v", directions.imag)):
        if levels := [field for field in operator.fields if field.startswith(name)]:
            rows = [interpolation(operator, solver.body, level, points) for level in levels]
            site = rows[0].indices[0] % operator.shape[1]
            masses = np.array([operator.mass[level, level][site] for level in levels], float)
            shares = masses / masses.sum() * solver.motions[f"u_{'xy'[name == 'v']}"][1]
            for share, own in zip(shares, rows, strict=True):
                total += sparse.diags_array(share * part) @ own
    return total
