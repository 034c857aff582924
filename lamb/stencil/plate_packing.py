"""Lays an operator out in memory as the plate's own kernel reads it."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from lamb.stencil import plate_kernel as kernel
from lamb.stencil.grid import IN_PLANE, LANES, STRAINS
from lamb.stencil.operator import Operator, Pairs
from lamb.stencil.packing import Box, Packing, aligned, aligned_copy, distinct_rows
from lamb.stencil.plate_kernel import AHEAD, COLUMNS, REACH, Plan

_COUPLING = COLUMNS.index(("exx", "kxx"))
_BAND_BYTES = 4 << 20  # a band of rows should stay in the last-level cache
_CELLS_FOR_A_THREAD = 4000
_MAX_DEPTH = 12


class PlatePacking(Packing):
    @staticmethod
    def fits(operator: Operator) -> bool:
        return not operator.loss and set(operator.law) <= set(COLUMNS)

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator)
        self.reach = max(self.reach, REACH)
        self.states = aligned(2, len(operator.fields) * self.plane + 80)
        self._examples, self._example_of = _distinct_runs(operator)
        ends = np.flatnonzero(np.diff(self._example_of, append=-1)) + 1
        span = np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(ends[-1])
        self._span = LANES * span.astype(np.int32)

    def advance(self, packed: tuple, drive: NDArray, newest: int, box: Box) -> None:
        top, bottom, left, right = box
        rows, columns, reach = bottom - top, right - left, self.reach
        useful = min(rows // (4 * reach), rows * columns // _CELLS_FOR_A_THREAD)
        threads = max(min(numba.get_num_threads(), useful), 1)
        size = 8 * len(self.operator.fields) * rows * columns
        bands = threads * math.ceil(min(size / _BAND_BYTES, rows / (16 * reach)) / threads)
        kernel.advance(
            *packed,
            drive,
            self.states,
            newest,
            aligned(threads, kernel.RING),
            aligned(threads, self.slots),
            top + rows * np.arange(bands + 1) // bands,
            left,
            right,
            reach,
            max(min(_MAX_DEPTH, rows // bands // (2 * reach)), 1),
        )

    def _plan(self, time_step: float, damped: bool) -> Plan:
        operator, sites = self.operator, self._examples[:, None] * LANES + np.arange(LANES)
        values = {pair: law[sites] for pair, law in _law_ahead(operator).items()}
        values |= self._factors(sites, time_step, damped)
        inner = float(1 + 3 * operator.grid.sharpening)
        for pair in values:
            differences = sum(name in IN_PLANE for name in pair) + (pair == ("w", "w"))
            values[pair] = values[pair].astype(float) * inner**differences
        table = np.stack([values.get(pair, 0.0 * sites) for pair in COLUMNS], axis=1)
        is_coupled = table[:, _COUPLING:].any(axis=(1, 2))
        order = np.argsort(is_coupled, kind="stable")
        return Plan(
            bends="w" in operator.fields,
            stretches="u" in operator.fields,
            width=self._width,
            plane=self.plane,
            inner_weight=inner,
            outer_weight=float(operator.grid.sharpening / inner),
            table=aligned_copy(table[order]),
            entry=(table[0].size * np.argsort(order)).astype(np.int32)[self._example_of],
            span=self._span,
            coupled_from=table[0].size * int((~is_coupled).sum()),
            needed=self._needed,
        )


def _law_ahead(operator: Operator) -> Pairs:
    """The stiffness that the sweep needs on reaching each site. The last rows have none."""
    width = operator.grid.shape[1]
    return {
        pair: law[width * AHEAD[STRAINS[pair[0]].lattice] :] for pair, law in operator.law.items()
    }


def _distinct_runs(operator: Operator) -> tuple[NDArray, NDArray]:
    """One run of sites for each set of coefficients, and which of them every run shares."""
    grid = operator.grid
    arrays = [*_law_ahead(operator).values(), *operator.mass.values(), operator.damping]
    rows = grid.shape[0] - max(AHEAD)
    runs = [values[: rows * grid.shape[1]].reshape(rows, -1, LANES) for values in arrays]
    differs = np.zeros(runs[0].shape, bool)
    differs[0] = True
    for values in runs:
        differs[1:] |= values[1:] != values[:-1]
    is_new = differs.view(np.uint64)[..., 0] != 0  # unlike the run in the row before
    examples, example_of = distinct_rows(np.concatenate([values[is_new] for values in runs], 1))
    latest = np.zeros(is_new.shape, int)
    latest[is_new] = np.arange(len(example_of))
    return np.flatnonzero(is_new)[examples], example_of[np.maximum.accumulate(latest)].ravel()
