"""How a plate on a fixed grid changes with its material and with its transducers' positions.

Assembly clips polygons and fits constants to exact modes, which JAX cannot trace. So it runs a
few times near the described plate, and polynomials through its results are what JAX sees.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import jax
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.jax_backend.stepping import Coefficients, Room, Rows, coefficients_of
from lamb.modes.waves import Waves
from lamb.planning.resolution import Resolution
from lamb.plate.solver import Solver
from lamb.plate.strains import CARRIED
from lamb.probing.footprints import strength
from lamb.stencil.grid import STRAINS
from lamb.stencil.operator import Operator, Pairs
from platecore import Crack, Hole, Material, Piezo, Setup
from platecore.transducers import Transducer

# Between assemblies, in the logarithms of Young's modulus and density, and in Poisson's ratio.
STEPS = 0.05, 0.05, 0.02
_HIGHEST_RATIO = 0.499


class ByMaterial(NamedTuple):
    """Stiffness is over Young's modulus, and mass over density, each relative to the described."""

    law: Pairs
    edge_law: Any
    inverse_mass: Pairs
    grid_omega: Any
    coupling: Any  # [transducer, field], over the described footprint's
    gain: Any


class Footprints(NamedTuple):
    """Of the actuators and then the sensors, each at n × n positions in a square."""

    places: Any  # [transducer, entry]
    weights: Any  # [transducer, x, y, entry]
    centre: Any
    half_side: Any


class Tables(NamedTuple):
    coefficients: Coefficients
    by_material: ByMaterial  # each array's value, then its slopes and curvatures over `STEPS`
    footprints: Footprints
    coupling_powers: Any  # of the thickness under a transducer, [transducer, field]
    edge_sites: Any  # of each edge row, among all four lattices' sites
    edge_powers: Any
    homes: Any


def strain_power(name: str) -> float:
    """A stiffness goes as the thickness to the sum of its two strains' powers."""
    return 1.5 if name.removeprefix("mean ").startswith("k") else 0.5


def field_power(name: str) -> float:
    """The same for a mass."""
    return 1.5 if name in ("px", "py", "e") else 0.5


def lattice_of(strain: str) -> int:
    return CARRIED[strain].lattice if strain in CARRIED else STRAINS[strain].lattice


def nodes(count: int) -> NDArray:
    """Chebyshev's, from -1 to 1."""
    return np.sin(np.linspace(-np.pi / 2, np.pi / 2, count))


def tables(setup: Setup, solver: Solver, omega: NDArray, reach: float) -> Tables:
    operator, room = solver.stepper.operator, Room.of(solver.stepper.operator)
    transducers = (*setup.each_actuator, *setup.each_sensor)
    coefficients = coefficients_of(operator, solver.time_step, room)
    blocks = list(zip(operator.edge_names, operator.edge_sites, strict=True))
    sites = np.concatenate([lattice_of(n) * operator.grid.size + sites for n, sites in blocks])
    powers = np.concatenate([np.full(len(sites), strain_power(n)) for n, sites in blocks])
    rows = coefficients.edge_law.shape[0]
    return Tables(
        coefficients._replace(law={}, inverse_mass={}),
        _expansion(setup, solver, coefficients, omega, room),
        _footprints(setup, solver, transducers, reach, room),
        np.array([_coupling_powers(solver, t) for t in transducers]),
        np.pad(sites, (0, rows - len(sites))),
        np.pad(powers, (0, rows - len(sites))),
        np.pad(operator.homes, (0, room.unknowns - operator.shape[1])),
    )


def _expansion(
    setup: Setup, solver: Solver, coefficients: Coefficients, omega: NDArray, room: Room
) -> ByMaterial:
    roles = [(t, False) for t in setup.each_actuator] + [(t, True) for t in setup.each_sensor]
    operator, square, edge = solver.stepper.operator, solver.time_step**2, coefficients.edge_law
    described = solver.footprints([transducer for transducer, _ in roles])
    by_field = sparse.kron(np.eye(operator.shape[0]), np.ones((operator.shape[1], 1)), "csr")
    sizes = (described**2 @ by_field).toarray()
    is_entry, padding = (
        np.arange(len(edge.rows)) < operator.edge_law.nnz,
        room.unknowns - operator.shape[1],
    )

    def sample(other: Solver, stiffer: float = 1.0, denser: float = 1.0) -> ByMaterial:
        own, scale = other.stepper.operator, square / stiffer
        values = np.zeros(len(is_entry))
        if is_entry.any():
            values[is_entry] = _edge_law(own, operator)[edge.rows[is_entry], edge.columns[is_entry]]
        overlap = (other.footprints([t for t, _ in roles]) * described) @ by_field
        return ByMaterial(
            {pair: scale * own.law[pair].astype(float) for pair in operator.law},
            scale * values,
            {p: np.pad(denser * v, (0, padding)) for p, v in own.inverse_mass().items()},
            other.grid_omega(omega),
            np.divide(overlap.toarray(), sizes, out=np.ones_like(sizes), where=sizes > 0),
            np.array([other.gain(*role) for role in roles]),
        )

    middle, material = sample(solver), setup.plate.material
    if not isinstance(material, Material):
        return jax.tree.map(lambda values: values[None], middle)

    def at(stiffer: float = 1.0, denser: float = 1.0, ratio: float = 0.0) -> ByMaterial:
        values = {
            "youngs_modulus": material.youngs_modulus * stiffer,
            "density": material.density * denser,
            "poisson_ratio": material.poisson_ratio + ratio,
        }
        changed = _with_material(setup, solver.resolution, material.model_copy(update=values))
        return sample(Solver(changed, setup.features), stiffer, denser)

    # An incompressible material takes its other two ratios from below.
    far = -2.0 if material.poisson_ratio + STEPS[2] > _HIGHEST_RATIO else 1.0
    others = [
        *(at(stiffer=math.exp(side * STEPS[0])) for side in (-1, 1)),
        *(at(denser=math.exp(side * STEPS[1])) for side in (-1, 1)),
        *(at(ratio=side * STEPS[2]) for side in (-1, far)),
    ]

    def parabolas(value: NDArray, *samples: NDArray) -> NDArray:
        below, beyond = np.array(samples[::2]) - value, np.array(samples[1::2]) - value
        where = np.reshape([1, 1, far], (3, *[1] * value.ndim))
        curvature = (below + beyond / where) / (1 + where)
        return np.concatenate([value[None], curvature - below, curvature])

    return jax.tree.map(parabolas, middle, *others)


def _with_material(setup: Setup, resolution: Resolution, material: Material) -> Resolution:
    """The same grid, matched to another material."""
    plate = resolution.plate.model_copy(update={"material": material})
    waves = Waves.of(plate, [setup.excitation], setup.solver.tolerance)
    weights = np.interp(waves.omega, resolution.match.waves.omega, resolution.match.weights)
    # A band that the described plate only just holds is not refused for this one.
    match = replace(resolution.match, waves=replace(waves, highest=0.0), weights=weights)
    return replace(resolution, plate=plate, match=match)


def _edge_law(operator: Operator, model: Operator) -> sparse.csr_array:
    """On the model's rows. A row that only one of them has carries next to no energy."""

    def keys(operator: Operator) -> list[tuple[int, int, int]]:
        found, seen = [], Counter[tuple[int, int]]()  # a crack leaves several rows at one site
        for block, sites in enumerate(operator.edge_sites):
            for site in sites.tolist():
                seen[block, site] += 1
                found.append((block, site, seen[block, site]))
        return found

    own = {key: row for row, key in enumerate(keys(operator))}
    rows = [own.get(key, len(own)) for key in keys(model)]
    return sparse.block_diag([operator.edge_law, sparse.csr_array((1, 1))], "csr")[rows][:, rows]


def _coupling_powers(solver: Solver, transducer: Transducer) -> list[float]:
    """A piezo pulls on a lever of half the thickness; a force feels the faces bulge."""
    section, growth = solver.body.section_at(transducer.centre), 1.01
    scale = growth ** np.repeat([0.5, 1.5], 3)
    thicker = replace(
        section,
        stiffness=section.stiffness * np.outer(scale, scale),
        faces=(growth * section.faces[0], growth * section.faces[1]),
    )
    gain = strength(transducer, thicker, False) / strength(transducer, section, False)
    rotation, stretch = (1, 0) if isinstance(transducer, Piezo) else (2, 1)
    powers = {"px": rotation, "py": rotation, "u": stretch, "v": stretch}
    return [powers.get(f, 0) + math.log(gain, growth) for f in solver.stepper.operator.fields]


def _footprints(
    setup: Setup, solver: Solver, transducers: Sequence[Transducer], reach: float, room: Room
) -> Footprints:
    k = solver.waves.at_centre(solver.waves.modes[solver.resolution.match.slowest].wavenumber)
    count = 2 * math.ceil(k * reach) + 3
    cuts = [f.geometry.buffer(1e-9) for f in setup.features if isinstance(f, Hole | Crack)]
    clear = setup.plate.geometry - shapely.union_all([shapely.Polygon(), *cuts])
    squares = [_square(transducer, clear, reach) for transducer in transducers]
    offsets = np.array(list(product(nodes(count), repeat=2)))
    blocks = []
    for transducer, (centre, half_side) in zip(transducers, squares, strict=True):
        rows = solver.footprints([transducer.moved(p) for p in centre + half_side * offsets])
        blocks.append(room.columns(rows, solver.stepper.operator))
    used = Rows.of(sparse.vstack([sparse.csr_array(abs(b).sum(0)[None]) for b in blocks], "csr"))
    weights = [
        block[:, places].toarray() * (size > 0)
        for block, places, size in zip(blocks, *used, strict=True)
    ]
    centres, half_sides = map(np.array, zip(*squares, strict=True))
    return Footprints(
        used.places, np.reshape(weights, (len(blocks), count, count, -1)), centres, half_sides
    )


def _square(transducer: Transducer, clear: shapely.Geometry, reach: float) -> tuple[NDArray, float]:
    """The centre and half side of the positions that it may take. By an edge they lie inward."""
    inward = sorted(product((0, -1, 1), repeat=2), key=np.count_nonzero)
    for half_side, way in product(reach / 2.0 ** np.arange(8), inward):
        centre = transducer.centre + half_side * np.array(way)
        swept = shapely.box(*(centre - half_side), *(centre + half_side))
        if clear.covers(swept.buffer(0.499 * transducer.diameter)):
            return centre, half_side
    return np.array(transducer.centre), reach / 256
