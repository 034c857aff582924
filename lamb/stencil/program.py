"""Lays an operator out as the general kernel reads it: instructions for each kind of block."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from lamb.stencil import kernel
from lamb.stencil.lanes import BLOCK
from lamb.stencil.operator import Operator
from lamb.stencil.packing import Box, Packing, aligned, aligned_copy, distinct_rows
from lamb.stencil.sums import ONE, Read, Sum, memory_of, scales, step_sums

_GUARD = 16  # rows that a sweep may read beyond the states, to no effect
_VALUES_FOR_A_THREAD = 15_000
_ACTIONS = {"scratch": kernel.KEEP, "memory": kernel.REMEMBER, "push": kernel.LEAP}


class _Factor(NamedTuple):
    """A varying factor in each kind of block: one value, or 1 and a place among the vectors."""

    value: NDArray
    vector: NDArray  # -1 where it is uniform


class _Instruction(NamedTuple):
    """In each kind of block."""

    counts: NDArray
    code: NDArray | int
    shift: int = 0
    weight: NDArray | float = 0.0
    vector: NDArray | int = 0
    scaled_by: tuple[int, int] = (ONE, ONE)


class Program(Packing):
    lanes = BLOCK

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator)
        assert self._width % BLOCK == 0
        self._sums = dict(sorted(step_sums(operator).items(), key=lambda item: item[1].lag))
        self._warm_up = self._rows_before()
        self._allocate()
        self._rows: dict[tuple[int, int, int], int] = {}
        self._classify_blocks()
        self._list_instructions()

    def advance(self, packed: tuple, drive: NDArray, newest: int, box: Box) -> None:
        top, bottom, left, right = box
        values = len(self.operator.fields) * (bottom - top) * (right - left)
        threads = max(min(numba.get_num_threads(), values // _VALUES_FOR_A_THREAD), 1)
        boxes, cuts = np.tile(box, (threads, 1)), np.arange(threads)[:, None] + [0, 1]
        if self._height > 1:
            boxes[:, :2] = top + (bottom - top) * cuts // threads
        else:
            boxes[:, 2:] = left + BLOCK * ((right - left) // BLOCK * cuts // threads)
        boxes = boxes[(boxes[:, 1::2] > boxes[:, ::2]).all(axis=1)]
        places = np.zeros((threads, len(self._locals) + len(self._rows) + 16), np.intp)
        kernel.advance(*packed, drive, newest, places, aligned(threads, self.slots), boxes)

    def _rows_before(self) -> int:
        """How many rows a sweep takes to fill its rings."""
        lowest = dict.fromkeys(self._sums, 0)
        for name, one in reversed(self._sums.items()):
            for term in (read.term for read in one.reads if read.term.source in lowest):
                lowest[term.source] = min(lowest[term.source], lowest[name] + term.shift[1])
        return max(one.lead - lowest[name] for name, one in self._sums.items())

    def _allocate(self) -> None:
        planes = [*self.operator.fields, *map(memory_of, self.operator.lossy)]
        # Where each starts, and the mask that takes a row to its line.
        self._homes = {name: (i * self.plane, -1) for i, name in enumerate(planes)}
        local = [name for name, one in self._sums.items() if one.is_local]
        self._locals, ring = {name: i for i, name in enumerate(local)}, BLOCK * (len(local) + 1)
        for name, one in self._sums.items():
            if one.kind == "scratch" and not one.is_local:
                lines = 1 << (one.depth - 1).bit_length()
                self._homes[name] = ring, lines - 1
                # The spare floats keep like lines of different sums out of each other's cache sets.
                ring += lines * self._width + 16
        guard, size = _GUARD * min(self._height, 2) // 2 * self._width, len(planes) * self.plane
        kept = 2 * guard + 2 * size
        first_ring, ring = kept + self.plane, ring + BLOCK
        self._memory = aligned(1, first_ring + numba.config.NUMBA_NUM_THREADS * ring)[0]  # type: ignore[attr-defined]
        self._layout = self._width, guard, size, kept, first_ring, ring
        self.states = self._memory[guard : guard + 2 * size].reshape(2, size)

    def _key(self, one: Sum, read: Read) -> tuple[int, int]:
        """Which varying factor a term has, and how far it lies from the site being updated."""
        return id(read.term.varying), self.operator.grid.offset(
            read.taken_at
        ) + one.lead * self._width

    def _classify_blocks(self) -> None:
        """Blocks are of one kind if all their varying factors are the same."""
        maps = {
            self._key(one, read): read.term.varying
            for one in self._sums.values()
            for read in (*one.reads, one.gain)
            if read and read.term.varying is not None
        }
        size, before = self.operator.grid.size, self._warm_up * self._width
        vectors, count, codes = [np.zeros((1, BLOCK), np.float32)], 1, []
        for (_, offset), values in maps.items():
            blocks = np.take(values, np.arange(-before, size) + offset, mode="clip")
            blocks = blocks.astype(np.float32).reshape(-1, BLOCK)
            code = np.stack([blocks[:, 0].view(np.int32), np.full(len(blocks), -1, np.int32)], 1)
            mixed = np.flatnonzero((blocks != blocks[:, :1]).any(axis=1))
            examples, example_of = distinct_rows(blocks[mixed])
            code[mixed, 0], code[mixed, 1] = (
                np.float32(1).view(np.int32),
                BLOCK * (count + example_of),
            )
            vectors.append(blocks[mixed[examples]])
            count += len(examples)
            codes.append(code)
        examples, kind = distinct_rows(np.concatenate(codes, axis=1))
        self._kind = kind.reshape(-1, self._width // BLOCK).astype(np.int32)
        self._vectors = aligned_copy(np.concatenate(vectors))
        self._factors_of = {
            key: _Factor(code[examples, 0].view(np.float32), code[examples, 1])
            for key, code in zip(maps, codes, strict=True)
        }
        self._unit = _Factor(np.ones(len(examples)), np.full(len(examples), -1))

    def _factor(self, one: Sum, read: Read | None) -> _Factor:
        if read is None:
            return self._unit
        value, vector = self._factors_of.get(self._key(one, read), self._unit)
        return _Factor(read.term.weight * value.astype(float), vector)

    def _row(self, name: str, ahead: int) -> int:
        """A row's number in the plan."""
        if name in self._locals:
            return self._locals[name]
        start, mask = self._homes[name]
        return self._rows.setdefault((start, ahead, mask), len(self._locals) + len(self._rows))

    def _instructions(self, name: str, one: Sum, is_read: dict[str, NDArray]) -> list[_Instruction]:
        """Of one sum. It also marks, by the kind of block, the sums that it reads."""
        gain, listed = self._factor(one, one.gain), []
        is_wanted = is_read.get(name, False) | np.full(len(gain.value), not one.is_local)
        is_any = np.zeros_like(is_wanted)
        for read in one.reads:
            (value, vector), (source, _, (columns, rows), _) = self._factor(one, read), read.term
            weight, row = gain.value * value, self._row(source, one.lead + rows)
            counts = is_wanted & (weight != 0)
            is_read[source], is_any = is_read.get(source, False) | counts, is_any | counts
            code = np.where(vector < 0, row, ~(8 * row + kernel.VARYING))
            scale = read.scaled_by, one.gain.scaled_by if one.gain else ONE
            listed.append(_Instruction(counts, code, columns, weight, vector, scale))
        listed.append(_Instruction(is_any & (gain.vector >= 0), ~kernel.GAIN, vector=gain.vector))
        # What cannot be pushed stays at rest.
        is_kept, row = (
            is_any if one.kind == "push" else is_wanted,
            self._row(one.plane or name, one.lead),
        )
        listed.append(_Instruction(is_kept, ~(8 * row + _ACTIONS[one.kind])))
        length = 4 * sum(instruction.counts.astype(int) for instruction in listed)
        skip = _Instruction(
            is_kept & (one.kind != "scratch"), ~kernel.SKIP, one.lead, vector=length
        )
        return [skip, *listed]

    def _list_instructions(self) -> None:
        listed, is_read = list[_Instruction](), dict[str, NDArray]()
        stop, later = _Instruction(self._unit.value > 0, ~kernel.STOP), None
        for name, one in reversed(self._sums.items()):
            listed[:0] = self._instructions(name, one, is_read) + [stop] * (one.lag != later)
            later = one.lag
        counts = np.stack([instruction.counts for instruction in listed], axis=1)

        def column(i: int) -> NDArray:
            return np.stack([np.broadcast_to(x[i], len(counts)) for x in listed], axis=1)[counts]

        self._code = np.zeros((counts.sum(), 4), np.int32)
        self._code[:, 0], self._code[:, 1], self._weights, self._code[:, 3] = map(
            column, range(1, 5)
        )
        self._scaled_by = np.array([x.scaled_by for x in listed], np.int8)[counts.nonzero()[1]]
        ends = np.flatnonzero(self._code[:, 0] == ~kernel.STOP) + 1
        self._entry = 4 * np.r_[0, ends[:-1]].reshape(len(counts), -1)

    def _plan(self, time_step: float, damped: bool) -> kernel.Plan:
        size, kept = self.operator.grid.size, self._layout[3]
        self._memory[kept : kept + size] = self._kept(slice(size), time_step, damped)
        scale = np.array(scales(self.operator, time_step))[self._scaled_by].prod(axis=1)
        self._code.view(np.float32)[:, 2] = self._weights * scale
        return kernel.Plan(
            self._memory,
            *self._layout,
            self._warm_up,
            np.array([(0, 0, 0)] * len(self._locals) + list(self._rows), np.intp),
            len(self._locals),
            self._kind,
            self._entry,
            self._code.ravel(),
            self._code.ravel().view(np.float32),
            self._vectors,
            self._needed,
        )
