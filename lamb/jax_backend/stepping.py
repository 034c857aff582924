"""An operator as arrays that JAX can trace, and its time loop."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.stencil.grid import Grid
from lamb.stencil.operator import Motion, Operator, Pairs, Term


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["rows", "columns", "values"],
    meta_fields=["shape"],
)
@dataclass(frozen=True)
class Entries:
    """A sparse matrix. Zeros pad it, so that matrices of several sizes can share a batch."""

    rows: Any
    columns: Any
    values: Any
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: sparse.sparray, shape: tuple[int, int], count: int = 0) -> Self:
        entries = sparse.coo_array(matrix)
        padding = np.arange(max(count - entries.nnz, 0))  # spread out, as a GPU queues for a place
        rows, columns = (
            np.r_[part, padding % size].astype(np.int32)
            for part, size in zip(entries.coords, shape, strict=True)
        )
        values = np.pad(entries.data, (0, len(padding)))
        return cls(rows, columns, values, shape)

    @property
    def T(self) -> "Entries":
        return Entries(self.columns, self.rows, self.values, self.shape[::-1])

    def __matmul__(self, vector: Any) -> Any:
        products = self.values * vector.at[self.columns].get(mode="promise_in_bounds")
        return jnp.zeros(self.shape[0]).at[self.rows].add(products, mode="promise_in_bounds")


class Layout(NamedTuple):
    """What operators must share to share compiled code."""

    grid: Grid
    lattices: tuple[tuple[str, int], ...]
    strains: tuple[tuple[str, tuple[Term, ...]], ...]  # without their varying factors
    omega: float


class Coefficients(NamedTuple):
    """The rest of an operator. Time counts steps, which keeps single precision well in range."""

    varying: dict[str, list[Any]]
    law: Pairs
    loss: Pairs
    inverse_mass: Pairs
    damping: Any
    edge_strain: Entries
    edge_law: Entries


class Rows(NamedTuple):
    """Footprints, [transducer, entry]: places in a flattened state, and their weights."""

    places: Any
    weights: Any

    @classmethod
    def of(cls, matrix: sparse.csr_array, width: int = 0) -> Self:
        counts = np.diff(matrix.indptr)
        is_used = np.arange(max(counts.max(), width)) < counts[:, None]
        places, weights = np.zeros(is_used.shape, np.int32), np.zeros(is_used.shape)
        places[is_used], weights[is_used] = matrix.indices, matrix.data
        return cls(places, weights)


class Room(NamedTuple):
    """The sizes up to which an operator is padded."""

    unknowns: int  # of each field
    edge_rows: int
    strain_entries: int
    law_entries: int

    @classmethod
    def of(cls, *operators: Operator) -> Self:
        sizes = [
            (len(op.homes), op.edge_law.shape[0], op.edge_strain.nnz, op.edge_law.nnz)
            for op in operators
        ]
        doubles, *edges = (rounded_up(max(size)) for size in zip(*sizes, strict=True))
        return cls(operators[0].grid.size + doubles, *edges)

    def columns(self, matrix: sparse.csr_array, operator: Operator) -> sparse.csr_array:
        """A matrix on the operator's flattened state, as one on the padded state."""
        field, unknown = np.divmod(matrix.indices, operator.shape[1])
        entries = matrix.data, field * self.unknowns + unknown, matrix.indptr
        return sparse.csr_array(entries, (matrix.shape[0], operator.shape[0] * self.unknowns))


def rounded_up(size: int) -> int:
    """By up to a quarter, so that like problems share compiled code."""
    return size + -size % (1 << max(int(size).bit_length() - 3, 0))


def layout_of(operator: Operator, time_step: float) -> Layout:
    strains = tuple(
        (name, tuple(Term(t.source, float(t.weight), t.shift) for t in terms))
        for name, terms in operator.strains.items()
    )
    omega = float(operator.omega * time_step) if operator.loss else 0.0
    return Layout(operator.grid, tuple(operator.lattices.items()), strains, omega)


def coefficients_of(operator: Operator, time_step: float, room: Room) -> Coefficients:
    padding, square = (0, room.unknowns - operator.shape[1]), time_step**2
    strain, rows = room.columns(operator.edge_strain, operator), max(room.edge_rows, 1)
    return Coefficients(
        {name: [term.varying for term in terms] for name, terms in operator.strains.items()},
        {pair: square * values for pair, values in operator.law.items()},
        {pair: square * values for pair, values in operator.loss.items()},
        {pair: np.pad(values, padding) for pair, values in operator.inverse_mass().items()},
        np.pad(time_step * operator.damping, padding),
        Entries.of(strain, (rows, strain.shape[1]), room.strain_entries),
        Entries.of(square * operator.edge_law, (rows, rows), room.law_entries),
    )


def _operator(layout: Layout, given: Coefficients) -> Operator:
    strains = {
        name: [t._replace(varying=v) for t, v in zip(terms, given.varying[name], strict=True)]
        for name, terms in layout.strains
    }
    homes: NDArray = np.zeros(len(given.damping) - layout.grid.size, int)
    return Operator(
        grid=layout.grid,
        lattices=dict(layout.lattices),
        strains=strains,
        law=given.law,
        mass={},
        damping=given.damping,
        edge_strain=given.edge_strain,
        edge_law=given.edge_law,
        edge_sites=[],
        homes=homes,
        loss=given.loss,
        omega=layout.omega,
    )


@partial(jax.jit, static_argnames=["layout", "checkpoint"])
def responses(
    layout: Layout,
    coefficients: Coefficients,
    sources: Rows,
    receivers: Rows,
    drive: Any,
    checkpoint: bool = False,
) -> Any:
    """[source, receiver, sample] from rest, under the force `drive[sample, step]` on each source.

    With `checkpoint`, a gradient keeps about 2√steps states and steps the rest again.
    """
    operator = _operator(layout, coefficients)
    count, stride = drive.shape
    keep = partial(jax.checkpoint, prevent_cse=False) if checkpoint else lambda function: function
    length = math.ceil(math.sqrt(count / stride)) if checkpoint else 1
    spans = jnp.pad(drive, [(0, -count % length), (0, 0)]).reshape(-1, length, stride)

    def shot(source: Rows) -> Any:
        # A load of unit size keeps the state, and its gradient, clear of underflow.
        unit = jax.lax.stop_gradient(abs(source.weights).max())
        load = jnp.zeros(math.prod(operator.shape)).at[source.places].add(source.weights / unit)

        def step(motion: Motion, amplitude: Any) -> tuple[Motion, None]:
            force = amplitude * load.reshape(operator.shape)
            return operator.stepped(motion, force, coefficients.inverse_mass, 1.0, jnp), None

        def sample(motion: Motion, amplitudes: Any) -> tuple[Motion, Any]:
            motion = jax.lax.scan(keep(step), motion, amplitudes)[0]
            return motion, (motion.state.ravel()[receivers.places] * receivers.weights).sum(axis=1)

        traces = jax.lax.scan(keep(partial(jax.lax.scan, sample)), operator.at_rest(jnp), spans)[1]
        return unit * jnp.pad(traces.reshape(-1, traces.shape[-1])[:count].T, [(0, 0), (1, 0)])

    return jax.vmap(shot)(sources)
