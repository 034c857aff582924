"""The wave that a defect sends out and gets back, from an edge or a stiffener.

A few patterns of load on a small disc can send out all that a defect there does. Each is fed into
the pristine plate, and into one where nothing returns. Being a correction, the difference needs
only a coarse grid, and as plane waves it serves every defect that lies within the disc.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.planning.resolution import Resolution, resolution_at
from lamb.plate.solver import Solver
from lamb.scattering.mirrors import Mirror, least
from lamb.scattering.patches import Patch
from lamb.scattering.planes import Planes
from lamb.scattering.ports import FIELDS, damped_inverse
from lamb.scattering.problem import Problem
from lamb.stencil.grid import BENDING, CENTRE, STRETCHING, X, Y, is_staggered
from lamb.stencil.grid import FIELDS as LATTICES
from platecore.units import Point

_TIGHT = 0.025  # the tolerance below which a fifth of a strong return is too much to get wrong
# These two are for a loose tolerance and for a tight one.
_CELLS = (0.8, 1.1), (0.62, 1.1)  # the finest and coarsest, in radians of the shortest A0
_COARSER = 1.8, 1.35  # than the pristine fields', which are fine where a feature is hard to follow
_SPREADS = 0, 2.5, 5, 7.5  # in the same radians: how far from a site's centre its defects may be
_WIDEST = 14  # and a shared site's radius, past which no one load covers the band
_BAND = 1.17  # times the frequency below which 99 % of the energy lies


class Site(NamedTuple):
    """A disc of the plate, about the centre of a cell."""

    column: int
    row: int
    radius: float


class Loads(NamedTuple):
    """On the grid's own points, so that they are the same at every site."""

    steps: NDArray  # from the site's cell, in columns + i rows
    weights: dict[str, NDArray]  # on each field, [pattern, step]


class Returns:
    def __init__(self, problem: Problem, radius: float, in_plane: bool, tolerance: float) -> None:
        """For defects of this radius. With `in_plane`, S0 and SH0 return as well as A0."""
        self._problem, self._in_plane, waves = problem, in_plane, problem.waves
        highest, omega = 2 * np.pi * waves.highest, problem.synthesis.omega
        self._k, self._k_in_plane = (
            float(np.interp(highest, waves.omega, waves.extreme(name).wavenumber))
            for name in ("A0", "SH0")
        )
        unit = min(tolerance / 0.02, 3) ** 0.25 / self._k
        self._is_tight = is_tight = tolerance < _TIGHT
        cell = _COARSER[is_tight] * problem.field_grids[0].grid.mean_cell
        cell *= (tolerance / problem.setup.solver.tolerance) ** 0.25
        self._cell = float(np.clip(cell, *np.multiply(_CELLS[is_tight], unit)))
        self._radius = max(radius, 1.2 * self._cell)
        self._omega = omega[omega.real < 1.15 * _BAND * highest]
        self._loads, self._decoder = lru_cache(self._new_loads), lru_cache(self._new_decoder)
        self._back = lru_cache(8)(self._new_back)

    @cached_property
    def grid(self) -> Resolution:
        problem = self._problem
        fields = BENDING + STRETCHING if self._in_plane else problem.field_grids[0].fields
        return resolution_at(problem.setup, problem.waves, fields, self._cell)

    @cached_property
    def planes(self) -> Planes:
        return Planes.of(self._problem.waves, self._omega)

    def sites(self, centres: Sequence[Point]) -> list[Site]:
        """One for each defect. Neighbours and mirror images share one where that saves solves."""
        mirrors, sites = self._problem.mirrors, dict[int, Site]()
        points = np.array([complex(*least(mirrors, centre)(centre)) for centre in centres])
        is_left = np.ones(len(points), bool)
        for first in range(len(points)):
            if is_left[first]:
                choices = [self._gathered(points, is_left, first, s / self._k) for s in _SPREADS]
                site, members = min(
                    filter(None, choices), key=lambda c: self._solves(c[0].radius) / len(c[1])
                )
                sites |= dict.fromkeys(members.tolist(), site)
                is_left[members] = False
        return [sites[number] for number in range(len(points))]

    def cost(self, sites: Sequence[Site]) -> float:
        """In the units of a grid's."""
        return self.grid.cost * sum(self._solves(site.radius) for site in set(sites))

    def at(self, site: Site, centre: Point, lit: NDArray) -> NDArray:
        """A defect's incoming amplitudes for each outgoing one, [frequency, in, out].

        `lit` holds the former for each of the `planes`, [frequency, amplitude, wave].
        """
        mirror = least(self._problem.mirrors, centre)
        shift = complex(*centre) - complex(*mirror(self._centre(site)))
        lit = lit * self.planes.phases(np.array([shift])).conj()
        return self._between(lit @ self._decoder(site.radius, mirror), self._back(site))

    def within(self, patch: Patch, duration: float, lit: NDArray) -> NDArray:
        """The same in the middle of a patch."""
        radius, unturned = self._radius, self._problem.mirrors[0]

        def solve() -> NDArray:
            solver = Solver(patch.on(self.grid), ())
            return self._fed(solver, self._loads(radius), (0, 0), duration) - self._alone(radius)

        back = self._problem.shared(solve, "patch", patch[1:], duration, self._key(radius))
        return self._between(lit @ self._decoder(radius, unturned), back)

    def _between(self, decoded: NDArray, back: NDArray) -> NDArray:
        """From what returns between the loads to what does between a defect's amplitudes."""
        whole = np.zeros((len(self._problem.synthesis.omega), *2 * decoded.shape[1:2]), complex)
        whole[: len(back)] = decoded @ (self._gain[:, None, None] * back).conj() @ decoded.mT
        return whole

    @cached_property
    def _gain(self) -> NDArray:
        """Gives waves the strength that they have on the fine grid, and fades out the band."""
        omega, fine = self._omega, self._problem.field_grids[0]
        ours, theirs = (
            grid.match.grid_omega(1.001 * omega) ** 2 - grid.match.grid_omega(omega) ** 2
            for grid in (self.grid, fine)
        )
        top = 2 * np.pi * _BAND * self._problem.waves.highest
        return ours / theirs * np.exp(-((omega / top) ** 16))

    def _gathered(
        self, points: NDArray, is_left: NDArray, first: int, spread: float
    ) -> tuple[Site, NDArray] | None:
        """A site that holds the first point, with all that it holds, unless it has no room."""
        middle = points[is_left & (abs(points - points[first]) <= 2 * spread)].mean()
        if abs(middle - points[first]) > spread + 1e-9:
            middle = points[first]
        radius, problem = self._radius + spread, self._problem
        spot = shapely.Point(middle.real, middle.imag)
        if spread and (
            radius * self._k > _WIDEST
            or shapely.dwithin(problem.echoes.obstacles, spot, radius + problem.near_field)
        ):
            return None
        column, row = self.grid.grid.index(CENTRE, np.array(spot.coords[0])).round().astype(int)
        members = np.flatnonzero(is_left & (abs(points - middle) <= spread + 1e-9))
        return Site(int(column), int(row), radius), members

    def _centre(self, site: Site) -> Point:
        x, y = self.grid.grid.origin + np.multiply(site[:2], self.grid.grid.cell)
        return float(x), float(y)

    def _offsets(self, field: str, steps: NDArray) -> NDArray:
        """Of a field's points from their site's centre, x + iy."""
        lattice, cell = LATTICES[field], self.grid.grid.cell
        x, y = (
            cell[axis] * (count + is_staggered(lattice, axis) / 2)
            for axis, count in ((X, steps.real), (Y, steps.imag))
        )
        return x + 1j * y

    def _new_loads(self, radius: float) -> Loads:
        cell = self.grid.grid.mean_cell
        line = np.arange(-math.ceil(radius / cell) - 2, math.ceil(radius / cell) + 2)
        steps, weights = (line + 1j * line[:, None]).ravel(), {}
        for field in "wuv" if self._in_plane else "w":
            k, offsets = self._k if field == "w" else self._k_in_plane, self._offsets(field, steps)
            spare = 1.6 if field == "w" else 0.9 + self._is_tight
            n = np.arange(math.ceil(0.95 * k * radius + spare))[:, None]
            # Each harmonic lies on a circle on which it has no node within the band.
            miss = abs(offsets) - np.minimum(radius, (1.3 + n) / k)
            ring = np.exp(-((miss / (0.7 * cell)) ** 2)) * (abs(offsets) < radius + 0.8 * cell)
            turned = ring / ring.sum(axis=1, keepdims=True) * np.sign(offsets) ** n
            weights[field] = np.vstack([turned.real, turned[1:].imag])
        return Loads(steps, weights)

    def _solves(self, radius: float) -> int:
        return sum(map(len, self._loads(radius).weights.values()))

    def _new_decoder(self, radius: float, mirror: Mirror) -> NDArray:
        """From what the loads read to plane waves, with the closed form's sense of time."""
        (steps, weights), planes, (x, y) = self._loads(radius), self.planes, mirror.signs
        felt = []
        for field, own in weights.items():
            offsets = self._offsets(field, steps)
            phases = planes.phases(x * offsets.real + 1j * y * offsets.imag)
            sign = {"u": x, "v": y, "w": 1}[field]
            felt.append(sign * own @ phases * planes.shapes[:, [FIELDS.index(field)]])
        return damped_inverse(np.concatenate(felt, axis=1)).conj()

    def _key(self, radius: float) -> tuple:
        grid = self.grid
        return grid.grid, grid.fields, grid.absorber[:2], self._in_plane, radius

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.grid, self._problem.setup.features)

    def _new_back(self, site: Site) -> NDArray:
        """What returns from each load to each, [frequency, load, load]."""
        problem, centre = self._problem, self._centre(site)
        legs = min(
            sum(np.linalg.norm(end - mirror(centre), axis=1).min() for end in problem.positions)
            for mirror in problem.mirrors
        )
        duration = problem.synthesis.duration
        spent = (legs - 2 * site.radius) / problem.echoes.speed / duration
        left = duration * max(1 - math.floor(5 * max(spent, 0)) / 5, 0.2)  # in steps, to be shared

        def solve() -> NDArray:
            loads = self._loads(site.radius)
            return self._fed(self._solver, loads, centre, left) - self._alone(site.radius)

        return problem.shared(solve, "back", site, left, self._key(site.radius))

    def _fed(self, solver: Solver, loads: Loads, centre: Point, duration: float) -> NDArray:
        grid, operator, blocks = solver.grid, solver.stepper.operator, []
        column, row = grid.index(CENTRE, np.array(centre)).round()
        sites = ((row + loads.steps.imag) * grid.shape[1] + column + loads.steps.real).astype(int)
        for field, weights in loads.weights.items():
            patterns, steps = weights.nonzero()
            flat = operator.fields.index(field) * operator.shape[1] + sites[steps]
            unit = {"u": grid.cell[X], "v": grid.cell[Y], "w": 1}[field]
            entries = weights[patterns, steps] / unit, (patterns, flat)
            blocks.append(sparse.csr_array(entries, (len(weights), math.prod(operator.shape))))
        rows = sparse.vstack(blocks, "csr")
        return self._problem.between(solver, rows, rows, duration, self._omega)

    def _alone(self, radius: float) -> NDArray:
        """The same where nothing returns."""
        return self._problem.shared(partial(self._unanswered, radius), "alone", self._key(radius))

    def _unanswered(self, radius: float) -> NDArray:
        """On a patch so wide that the loads fall silent before its edges answer."""
        waves, (steps, weights) = self._problem.waves, self._loads(radius)
        whole, first = np.zeros((len(self._omega), *2 * [self._solves(radius)]), complex), 0
        for fields in (BENDING, STRETCHING)[: 1 + self._in_plane]:
            if fields == BENDING:
                duration = (40 + 4 * radius * self._problem.wavenumber) / waves.centre
                reach = 0.8 * duration * waves.extreme("A0", longest=True).group_speed.max()
            else:
                speed, probe = waves.section.plate_speed, self._solver.probe
                duration = 10 / waves.centre + 4 * radius / speed
                reach = 0.52 * (duration + probe.delay + probe.fade) * speed * waves.section.haste
            grid = self.grid if waves.section.is_coupled else replace(self.grid, fields=fields)
            solver = Solver(Patch(grid.plate, reach + 2 * radius).on(grid), ())
            own = Loads(steps, {name: w for name, w in weights.items() if name in fields})
            block = self._fed(solver, own, (0, 0), duration)
            whole[:, first:, first:][:, : block.shape[1], : block.shape[1]] = block
            first += block.shape[1]
        return whole
