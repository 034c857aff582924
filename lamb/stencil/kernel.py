"""The general time step: any operator's weighted sums, on blocks of 64 cells held in registers.

One sweep down the rows keeps each intermediate sum in a ring of a few rows. Every kind of block
has its own instructions, so uniform material costs one weight for each term, and void nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from lamb.stencil.lanes import (
    BLOCK,
    FLOOR,
    Runs,
    compiled,
    load_block,
    prefetch_block,
    spread_block,
    step_sparse,
    store,
    threaded,
)

LANES_CHECKSUM = 56946438  # see lamb/stencil/lanes.py
# An instruction is a row, a shift along it, a weight and a vector. It adds a term to the total if
# its row is not negative. Otherwise that holds what else to do, with a row: -1 - (8 row + action).
VARYING, GAIN, KEEP, REMEMBER, LEAP, SKIP, STOP = range(7)
START, AHEAD, RING_MASK = range(3)  # the columns of `Plan.rows`
_PREFETCH = 4  # rows, or blocks of a single row


class Plan(NamedTuple):
    """Places are in one array, `memory`: the two states, what damping leaves, and the rings."""

    memory: NDArray
    width: int
    first_state: int
    state_size: int
    kept: int
    first_ring: int
    ring_size: int  # for each thread
    warm_up: int  # rows before a band's first
    rows: NDArray  # that the terms read and the sums write; a ring mask of -1 marks a state's
    locals: int  # so many of the first rows are kept only for the block at hand
    kind: NDArray  # of each block, [row + warm_up, block]
    entry: NDArray  # the first instruction, [kind, lag]
    code: NDArray  # the instructions, four numbers each
    weights: NDArray  # the same memory, read as floats
    vectors: NDArray
    needed: NDArray


@compiled
def _block(
    plan: Plan, places: NDArray, first: int, row: int, column: int, flip: int, box: Any
) -> None:
    """Runs the instructions from `first` on. `flip` leads from the newest state to the other."""
    top, bottom, left, right = box
    memory, code, total = plan.memory, plan.code, spread_block(0.0)
    one, two, three, four = np.uintp(1), np.uintp(2), np.uintp(3), np.uintp(4)
    i = np.uintp(first)
    while True:
        while code[i] >= 0:
            at = places[np.uintp(code[i])] + code[i + one] + column
            total = total + spread_block(plan.weights[i + two]) * load_block(memory, at)
            i += four
        action, at = ~code[i] & 7, places[np.uintp(~code[i] >> 3)] + code[i + one] + column
        if action == KEEP:
            store(memory, at, total)
            total = spread_block(0.0)
        elif action == VARYING:
            weight = spread_block(plan.weights[i + two]) * load_block(plan.vectors, code[i + three])
            total = total + weight * load_block(memory, at)
        elif action == GAIN:
            total = total * load_block(plan.vectors, code[i + three])
        elif action == SKIP:  # what lies outside the box belongs to another thread
            if not (left <= column < right and top <= row + code[i + one] < bottom):
                i += np.uintp(code[i + three])
        elif action == STOP:
            return
        else:
            # The planes are more streams than a processor follows by itself.
            stride = plan.width if len(plan.kind) > 1 else BLOCK
            prefetch_block(memory, at + _PREFETCH * stride)
            prefetch_block(memory, at + flip + stride)
            if action == LEAP:  # its weights hold half the step's square
                kept = load_block(memory, plan.kept + row * plan.width + column)
                now = load_block(memory, at)
                change = kept * (now - load_block(memory, at + flip) + total) + total
                total = now + (change + spread_block(FLOOR))
            store(memory, at + flip, total + spread_block(FLOOR) if action == REMEMBER else total)
            total = spread_block(0.0)
        i += four


@compiled
def _step(
    plan: Plan,
    sparse: Any,
    drive: NDArray,
    newest: int,
    thread: int,
    places: NDArray,
    strain: NDArray,
    box: Any,
) -> None:
    top, bottom, left, right = box
    now = plan.first_state + newest * plan.state_size
    flip, ring = (1 - 2 * newest) * plan.state_size, plan.first_ring + thread * plan.ring_size
    lags = plan.entry.shape[1]
    # One block more on either side, for the differences along the row.
    first, end = max(left - BLOCK, 0), min(right + BLOCK, plan.width)
    for row in range(top - plan.warm_up, bottom):
        for i in range(plan.locals, len(plan.rows)):
            mask = plan.rows[i, RING_MASK]
            line = (row + plan.rows[i, AHEAD]) & mask
            places[i] = (now if mask < 0 else ring) + plan.rows[i, START] + line * plan.width
        for front in range(first, end + BLOCK * (lags - 1), BLOCK):
            for lag in range(lags):
                column = front - BLOCK * lag
                if first <= column < end:
                    for i in range(plan.locals):
                        places[i] = ring + BLOCK * i - column
                    kind = plan.kind[row + plan.warm_up, column // BLOCK]
                    _block(plan, places, plan.entry[kind, lag], row, column, flip, box)
    step_sparse(
        sparse, plan.needed, drive, plan.memory[now:], plan.memory[now + flip :], strain, box
    )


@threaded
def advance(
    plan: Plan,
    edge_strain: Runs,
    edge_law: Runs,
    push: Runs,
    doubles: Runs,
    loads: Runs,
    drive: NDArray,
    newest: int,
    places: NDArray,
    strains: NDArray,
    boxes: NDArray,
) -> None:
    """Takes one step for each row of `drive`, with a thread on each of the boxes."""
    for step in range(len(drive)):
        for thread in prange(len(boxes)):
            box = boxes[thread, 0], boxes[thread, 1], boxes[thread, 2], boxes[thread, 3]
            _step(
                plan, (edge_strain, edge_law, push, doubles, loads), drive[step],
                (newest + step) & 1, np.intp(thread), places[thread], strains[thread], box,
            )  # fmt: skip
