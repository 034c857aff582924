"""Lays out in memory what every kernel needs: the state's planes, the edges and the loads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.stencil.grid import LANES
from lamb.stencil.lanes import Runs
from lamb.stencil.operator import Operator, Pairs

Box = tuple[int, int, int, int]  # top, bottom, left and right, in rows and columns
KEPT = "kept", "kept"


def aligned(rows: int, length: int) -> NDArray:
    """Zeros whose rows start on cache lines."""
    length += -length % 16
    spare = np.zeros(rows * length + 32, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + rows * length].reshape(rows, length)


class Packing:
    """What does not depend on the time step is worked out once. Each kernel adds its own plan."""

    states: NDArray  # the newest and the one before, in either order
    lanes = LANES  # the columns that are stepped together

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._height, self._width = operator.grid.shape
        count = operator.shape[1]
        # Planes a whole number of pages apart would compete for the same cache sets.
        self.plane = count + -count % 1024 + 176

        # Edge strains get slots in runs too, lined up with their sites.
        blocks = [
            np.stack([sites // LANES, _repeats(sites) * 64 + n])
            for n, sites in enumerate(operator.edge_sites)
        ]
        keys = np.concatenate(blocks, axis=1)
        _, examples, run = np.unique(
            keys[0] << 20 | keys[1], return_index=True, return_inverse=True
        )
        sites = np.concatenate(operator.edge_sites)
        self._slot = LANES * (run + 1) + sites % LANES
        half = LANES * (len(examples) + 2)
        self.slots = 2 * half  # their stresses follow
        strain, law = operator.edge_strain.tocoo(), operator.edge_law.tocoo()
        self._edge_strain = self._runs(
            self._slot[strain.row], self.place(strain.col), strain.data, sites[strain.row]
        )
        self._edge_law = self._runs(
            half + self._slot[law.row], self._slot[law.col], law.data, sites[law.row]
        )
        self._needed, self.reach = self._needs()

    def place(self, flat: NDArray) -> NDArray:
        """From a flattened state's numbering to the padded planes."""
        field, unknown = np.divmod(flat.astype(np.int64), self.operator.shape[1])
        return field * self.plane + unknown

    def for_step(self, time_step: float, damped: bool) -> tuple[Any, Runs, Runs, Runs, Runs]:
        """The kernel's first arguments."""
        push = self._pushes(sparse.csr_array(-self.operator.edge_strain.T), time_step, damped)
        fields, count = self.operator.shape
        doubles = np.arange(self.operator.grid.size, count)
        kept = np.tile(self._kept(doubles, time_step, damped), fields)
        flat = (count * np.arange(fields)[:, None] + doubles).ravel()
        return (
            self._plan(time_step, damped),
            self._edge_strain,
            self._edge_law,
            self._onto_state(push.row, self.slots // 2 + self._slot[push.col], push.data),
            self._onto_state(flat, flat % count % LANES, kept),
        )

    def load(self, force: sparse.sparray, time_step: float, damped: bool) -> Runs:
        """From drives, each repeated over a run, to the change of the state."""
        push = self._pushes(sparse.csr_array(force), time_step, damped)
        return self._onto_state(
            push.row, LANES * push.col + self.place(push.row) % LANES, push.data
        )

    def _site(self, flat: NDArray) -> NDArray:
        unknown, size = flat % self.operator.shape[1], self.operator.grid.size
        is_double = unknown >= size
        unknown[is_double] = self.operator.homes[unknown[is_double] - size]
        return unknown

    def _factors(self, unknowns: NDArray, time_step: float, damped: bool) -> Pairs:
        """What a step multiplies the force by, and the last change."""
        kept = self._kept(unknowns, time_step, damped)
        inverse = self.operator.inverse_mass(unknowns)
        factors = {pair: time_step**2 * (1 + kept) / 2 * value for pair, value in inverse.items()}
        return factors | {KEPT: kept}

    def _kept(self, unknowns: NDArray | slice, time_step: float, damped: bool) -> NDArray:
        """The share of the last change that drag leaves."""
        drag = self.operator.damping[unknowns].astype(float) * (damped * time_step / 2)
        return (1 - drag) / (1 + drag)

    def advance(self, packed: tuple, drive: NDArray, newest: int, box: Box) -> None:
        """Steps the states within a box. `packed` is `for_step`'s answer, and then `load`'s."""
        raise NotImplementedError

    def _plan(self, time_step: float, damped: bool) -> Any:
        raise NotImplementedError

    def _pushes(self, force: sparse.csr_array, time_step: float, damped: bool) -> sparse.coo_array:
        """The change that a step makes under each column of forces."""
        fields, count = self.operator.fields, self.operator.shape[1]
        unknowns = np.unique(np.flatnonzero(np.diff(force.indptr)) % count)
        parts = []
        for (a, b), values in self._factors(unknowns, time_step, damped).items():
            for pair in sorted({(a, b), (b, a)} - {KEPT}):
                parts.append((values, *(fields.index(field) * count + unknowns for field in pair)))
        values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        used, rows = np.unique(rows, return_inverse=True)
        push = (
            sparse.csr_array((values, (rows, np.searchsorted(used, columns))), (len(used),) * 2)
            @ force[used]
        ).tocoo()
        return sparse.coo_array((push.data, (used[push.row], push.col)), force.shape)

    def _onto_state(self, flat: NDArray, sources: NDArray, weights: NDArray) -> Runs:
        return self._runs(self.place(flat), sources, weights, self._site(flat))

    def _runs(self, targets: NDArray, sources: NDArray, weights: NDArray, sites: NDArray) -> Runs:
        """From the entries of a matrix, and the site that each one's target belongs to."""
        lane = targets % LANES
        home = (sites // LANES).astype(np.int64) << 32 | (targets - lane)
        homes, run = np.unique(home, return_inverse=True)
        keys, term = np.unique(run << 32 | (sources - lane + LANES), return_inverse=True)
        table = np.zeros((len(keys), LANES), np.float32)
        table[term, lane] = weights
        examples, example_of = distinct_rows(table)
        row, column = np.divmod((homes >> 32) * LANES, self._width)
        return Runs(
            first=np.searchsorted(row, np.arange(self._height + 1)).astype(np.uintp),
            target=(homes & 0xFFFFFFFF).astype(np.int32),
            column=column.astype(np.int32),
            starts=np.searchsorted(keys >> 32, np.arange(len(homes) + 1)).astype(np.uintp),
            terms=np.stack([(keys & 0xFFFFFFFF) - LANES, LANES * example_of], 1).astype(np.int32),
            weights=aligned_copy(table[examples]),
        )

    def _needs(self) -> tuple[NDArray, int]:
        """The runs of edge strains and stresses that each row needs, and how far a step looks."""
        strain, law = self.operator.edge_strain.tocoo(), self.operator.edge_law.tocoo()
        rows, count = self._site(strain.col) // self._width, len(self._slot)
        moved = _ranges(strain.row, rows, rows, count)  # the rows that each stress pushes
        served = _ranges(
            law.col, moved[0, law.row], moved[1, law.row], count
        )  # and each strain, through those
        needed = []
        for runs, shift, (low, high) in (
            (self._edge_strain, 0, served),
            (self._edge_law, self.slots // 2, moved),
        ):
            run = np.searchsorted(runs.target, self._slot + shift, "right")[low <= high] - 1
            last_row, first_row = high[low <= high], low[low <= high]
            first = _ranges(last_row, run, run, self._height)[0].clip(0, len(runs.target))
            end = _ranges(first_row, run, run, self._height)[1] + 1
            needed += [np.minimum.accumulate(first[::-1])[::-1], np.maximum.accumulate(end)]
        reach = np.maximum(served[1] - moved[0], moved[1] - served[0]).max(initial=0)
        return np.stack(needed, axis=1).astype(np.uintp), int(reach)


def _ranges(keys: NDArray, low: NDArray, high: NDArray, count: int) -> NDArray:
    """For each key, the least of its `low` and the greatest of its `high`; if none, crossed."""
    least, greatest = np.full(count, 2**30), np.full(count, -1)
    np.minimum.at(least, keys, low)
    np.maximum.at(greatest, keys, high)
    return np.array([least, greatest])


def aligned_copy(values: NDArray) -> NDArray:
    copy = aligned(1, values.size + 1)[0]
    copy[: values.size] = values.ravel()
    return copy


def _repeats(values: NDArray) -> NDArray:
    """How many times each value has come before."""
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), np.int64)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts


def distinct_rows(table: NDArray) -> tuple[NDArray, NDArray]:
    """One row with each content, and which of those every row equals."""
    as_bytes = table.view(f"V{table.shape[1] * table.itemsize}")[:, 0]
    return np.unique(as_bytes, return_index=True, return_inverse=True)[1:]
