"""A model's equations on the grid, M ü + α M u̇ + Bᵀ D B u = f, in plain array code.

This is the readable form of the scheme; the kernels are checked against it, and JAX runs it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.stencil.grid import Grid

Pairs = dict[tuple[str, str], NDArray]  # the upper triangle of a symmetric matrix at each site


class Term(NamedTuple):
    """A field or an earlier strain, some columns and rows away, times a weight."""

    source: str
    weight: float = 1.0
    shift: tuple[int, int] = (0, 0)
    varying: NDArray | None = None  # a further factor at each site

    @property
    def factor(self) -> Any:
        return self.weight if self.varying is None else self.weight * self.varying


class Relaxation(NamedTuple):
    """A memory that follows a strain. With `weight` times it, the strain is turned by i at ω."""

    rate: float  # the share of the gap that it closes in a step
    weight: float

    @classmethod
    def at(cls, omega: float, time_step: float) -> "Relaxation":
        sin, cos = np.sin(omega * time_step), np.cos(omega * time_step)
        return cls(float(1 + sin - cos), float(-2 * sin / (1 + sin - cos)))


class Motion(NamedTuple):
    """All that one step hands to the next."""

    state: Any
    change: Any  # over the last step
    memory: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Operator:
    """All is for a unit area. A state is [field, unknown]; the grid's sites come first.

    Most strains are sums of `strains`' terms, with their stiffness in `law`. Along a plate's
    outline they are the rows of `edge_strain` instead, with the stiffness `edge_law`.
    """

    grid: Grid
    lattices: dict[str, int]  # of each field
    strains: dict[str, list[Term]]
    law: Pairs
    mass: Pairs  # zero where an unknown is not free
    damping: NDArray  # α at each unknown
    edge_strain: sparse.csr_array
    edge_law: sparse.csr_array
    edge_sites: list[NDArray]  # of those rows, in blocks of one strain each
    homes: NDArray  # the site of each unknown past the grid's own
    loss: Pairs = field(default_factory=dict)  # the law's imaginary part at `omega`
    omega: float = 0.0
    edge_names: list[str] = field(default_factory=list)  # the strain of each block
    # Where the faces move apart: from a state to what each face's motion has besides.
    faces: dict[str, sparse.csr_array] = field(default_factory=dict)

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self.lattices)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.fields), self.grid.size + len(self.homes)

    @property
    def lossy(self) -> tuple[str, ...]:
        """The strains that need a memory."""
        return tuple(dict.fromkeys(name for pair in self.loss for name in pair))

    def strain(self, state: Any, xp: Any = np) -> dict[str, Any]:
        """B u."""
        values = dict(zip(self.fields, state[:, : self.grid.size], strict=True))
        for name, terms in self.strains.items():
            values[name] = sum(
                t.factor * xp.roll(values[t.source], -self.grid.offset(t.shift)) for t in terms
            )
        return values

    def divergence(self, stress: Mapping[str, Any], xp: Any = np) -> Any:
        """Bᵀ σ."""
        values = defaultdict(lambda: xp.zeros(self.grid.size), stress)
        for name, terms in reversed(self.strains.items()):
            for t in terms:
                spread = xp.roll(t.factor * values[name], self.grid.offset(t.shift))
                values[t.source] = values[t.source] + spread
        return xp.pad(xp.stack([values[f] for f in self.fields]), ((0, 0), (0, len(self.homes))))

    def elastic_force(self, state: Any, xp: Any = np) -> Any:
        """Bᵀ D B u."""
        edge = self.edge_strain.T @ (self.edge_law @ (self.edge_strain @ state.ravel()))
        stress = times(self.law, self.strain(state, xp))
        return self.divergence(stress, xp) + edge.reshape(self.shape)

    def inverse_mass(self, unknowns: NDArray | slice = slice(None)) -> Pairs:
        mass = {pair: values[unknowns].astype(float) for pair, values in self.mass.items()}

        def over(top: NDArray | float, bottom: NDArray) -> NDArray:
            return np.divide(top, bottom, out=np.zeros_like(bottom), where=bottom > 0)

        inverse = {(a, b): over(1.0, values) for (a, b), values in mass.items() if a == b}
        for (a, b), cross in mass.items():
            if a != b:
                determinant = mass[a, a] * mass[b, b] - cross**2
                inverse[a, a], inverse[b, b] = (
                    over(mass[b, b], determinant),
                    over(mass[a, a], determinant),
                )
                inverse[a, b] = over(-cross, determinant)
        return inverse

    def at_rest(self, xp: Any = np) -> Motion:
        memory = {name: xp.zeros(self.grid.size) for name in self.lossy}
        return Motion(xp.zeros(self.shape), xp.zeros(self.shape), memory)

    def stepped(
        self, motion: Motion, load: Any, inverse_mass: Pairs, time_step: float, xp: Any = np
    ) -> Motion:
        """One leapfrog step under the force `load`."""
        now, change, memory = motion
        force = load - self.elastic_force(now, xp)
        if memory:
            strain, (rate, weight) = self.strain(now, xp), Relaxation.at(self.omega, time_step)
            turned = {name: strain[name] + weight * past for name, past in memory.items()}
            force -= self.divergence(times(self.loss, turned), xp)
            memory = {n: past + rate * (strain[n] - past) for n, past in memory.items()}
        push = times(inverse_mass, dict(zip(self.fields, force, strict=True)))
        drag = self.damping.astype(now.dtype) * time_step / 2
        change = (1 - drag) * change + time_step**2 * xp.stack([push[f] for f in self.fields])
        change /= 1 + drag
        return Motion(now + change, change, memory)

    def steps(self, time_step: float, load: NDArray, drive: NDArray) -> Iterator[NDArray]:
        """From rest, the state after each step under the force `drive[step] * load`."""
        motion, inverse = self.at_rest(), self.inverse_mass()
        for amplitude in drive:
            motion = self.stepped(motion, amplitude * load, inverse, time_step)
            yield motion.state

    def matrices(self) -> tuple[sparse.csr_array, sparse.csr_array, NDArray]:
        """Sparse K and M on the free unknowns, and where those lie in a flattened state."""
        sites, names = np.arange(self.grid.size), tuple(a for a, b in self.law if a == b)
        rows = [
            strain_rows(self.grid, self.fields, self.shape[1], self.strains, name, sites)
            for name in names
        ]
        stiffness = sparse.vstack(rows).T @ pair_matrix(self.law, names) @ sparse.vstack(rows)
        stiffness += self.edge_strain.T @ self.edge_law @ self.edge_strain
        mass = pair_matrix(self.mass, self.fields)
        free = np.flatnonzero(mass.diagonal())
        return stiffness.tocsr()[free][:, free], mass[free][:, free], free

    def frequencies(self, wavevectors: NDArray, site: int = 0) -> NDArray:
        """ω [..., mode] of plane waves [..., 2], were the whole grid as it is at one site."""
        phase = wavevectors * self.grid.cell
        rows = dict(zip(self.fields, np.eye(len(self.fields)), strict=True))
        for name, terms in self.strains.items():
            rows[name] = sum(  # type: ignore[assignment]
                t.weight
                * (1 if t.varying is None else t.varying[site])
                * np.exp(1j * phase @ t.shift)[..., None]
                * rows[t.source]
                for t in terms
            )
        names = tuple(a for a, b in self.law if a == b)
        strain = np.stack([rows[name] for name in names], axis=-2)
        strain = strain @ np.linalg.inv(np.linalg.cholesky(_at(self.mass, self.fields, site))).T
        squares = np.linalg.eigvalsh(strain.conj().mT @ (_at(self.law, names, site) @ strain))
        return np.sqrt(abs(squares))


def strain_rows(
    grid: Grid,
    fields: tuple[str, ...],
    count: int,
    strains: dict[str, list[Term]],
    name: str,
    sites: NDArray,
) -> sparse.csr_array:
    """The rows that give a strain at these sites from a flattened state, by its terms."""

    def entries(name: str, sites: NDArray, weight: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        if name in fields:
            yield fields.index(name) * count + sites, weight
        for t in strains.get(name, ()):
            factor = t.weight * (1 if t.varying is None else t.varying[sites])
            yield from entries(
                t.source, (sites + grid.offset(t.shift)) % grid.size, weight * factor
            )

    columns, weights = zip(*entries(name, sites, np.ones(len(sites))), strict=True)
    starts = len(columns) * np.arange(len(sites) + 1)
    data = np.stack(weights, axis=1).ravel(), np.stack(columns, axis=1).ravel(), starts
    rows = sparse.csr_array(data, (len(sites), len(fields) * count))
    rows.sum_duplicates()
    return rows


def pair_matrix(pairs: Pairs, names: tuple[str, ...]) -> sparse.csr_array:
    """The whole symmetric matrix, with a block of rows for each name."""
    blocks: list[list[Any]] = [[None] * len(names) for _ in names]
    for (a, b), values in pairs.items():
        i, j = names.index(a), names.index(b)
        blocks[i][j] = blocks[j][i] = sparse.diags_array(values.astype(float), format="csr")
    return sparse.block_array(blocks, format="csr")


def times(pairs: Pairs, vector: Mapping[str, Any]) -> dict[str, Any]:
    """The symmetric matrix at each site, times a vector there."""
    product: dict[str, Any] = defaultdict(float)
    for (a, b), values in pairs.items():
        product[a] = product[a] + values * vector[b]
        if a != b:
            product[b] = product[b] + values * vector[a]
    return product


def _at(pairs: Pairs, names: tuple[str, ...], site: int) -> NDArray:
    matrix, index = np.zeros((len(names), len(names))), {name: i for i, name in enumerate(names)}
    for (a, b), values in pairs.items():
        matrix[index[a], index[b]] = matrix[index[b], index[a]] = values[site]
    return matrix
