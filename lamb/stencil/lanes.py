"""What the kernels are built from: explicit vectors, and sparse products of shifted ones.

numba's disk cache watches only a kernel's own file. So each kernel holds this file's checksum,
which a test keeps true: a change here then changes them, and they are compiled again.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model
from numpy.typing import NDArray

N = 8  # floats in a register
BLOCK = 8 * N
FLOOR = 1e-20  # added to every value, so that none decays into the slow denormal range


class Runs(NamedTuple):
    """A sparse matrix. Each run of eight results sums shifted runs of values, times weights.

    The runs are sorted by the row of the grid that they belong to.
    """

    first: NDArray  # run, for each row of the grid
    target: NDArray  # where each run's results go
    column: NDArray  # of the grid, for each run
    starts: NDArray  # of each run's terms
    terms: NDArray  # [term, 2]: where its values start, and its weights
    weights: NDArray


class _Lanes(types.Type):
    """Floats in registers. Explicit vectors spare the loops alias checks and remainders."""

    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes{count}")
        self.count = count

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType(), self.count)


_intrinsic: Any = intrinsic  # its typing context is no argument of the call


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), lanes.vector.as_pointer())


def _makers(lanes: _Lanes) -> tuple[Any, Any]:
    """Two ways to a vector: from a place in an array, and from one value."""

    @_intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, signature, args, lanes), align=4)

        return lanes(array, types.intp), emit

    @_intrinsic
    def spread(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first = builder.insert_element(lanes.vector(ir.Undefined), args[0], ir.IntType(32)(0))
            zeros = ir.VectorType(ir.IntType(32), lanes.count)([0] * lanes.count)
            return builder.shuffle_vector(first, first, zeros)

        return lanes(types.float32), emit

    return load, spread


load, spread = _makers(_Lanes(N))
load_block, spread_block = _makers(_Lanes(BLOCK))


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, value), align=4)

    return types.void(array, types.intp, value), emit


@_intrinsic
def prefetch_block(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte, whole = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, whole, whole, whole])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = builder.bitcast(_address(context, builder, signature, args, _Lanes(N)), byte)
        for line in range(0, 4 * BLOCK, 64):
            builder.call(prefetch, [builder.gep(start, [whole(line)]), *map(whole, (0, 2, 1))])

    return types.void(array, types.intp), emit


def _define(python_operator: Any, instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return a(a, b), emit

    @overload(python_operator)
    def _(a, b):  # type: ignore[no-untyped-def]  # numba compares it with the lambda's signature
        return (lambda a, b: apply(a, b)) if a == b and isinstance(a, _Lanes) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

# Without reference counts, which threads would fight over.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # only kernels call these
compiled: Any = njit(**_OPTIONS)
# `njit` would compile each of these again for every constant argument.
inlined: Any = register_jitable(**_OPTIONS, forceinline=True)
threaded: Any = njit(parallel=True, nogil=True, cache=True)


@inlined
def leap(now: NDArray, other: NDArray, at: int, kept: Any, push: Any) -> None:
    value = load(now, at)
    store(other, at, value + (kept * (value - load(other, at)) + spread(FLOOR) + push))


@inlined
def _product(runs: Runs, run: Any, values: NDArray) -> Any:
    # Two totals take turns, so that no term waits for the one before.
    total, other = spread(0.0), spread(0.0)
    for term in range(runs.starts[run], runs.starts[run + np.uintp(1)]):
        source, weights = runs.terms[term, 0], runs.terms[term, 1]
        total, other = other, total + load(values, source) * load(runs.weights, weights)
    return total + other


@inlined
def _add_product(runs: Runs, values: NDArray, state: NDArray, box: Any) -> None:
    top, bottom, left, right = box
    for run in range(runs.first[top], runs.first[bottom]):
        if left <= runs.column[run] < right:
            at = runs.target[run]
            store(state, at, load(state, at) + _product(runs, run, values))


@inlined
def step_sparse(
    sparse: Any,
    needed: NDArray,
    drive: NDArray,
    now: NDArray,
    other: NDArray,
    strain: NDArray,
    box: Any,
) -> None:
    """What a step of a box adds after its sweep: the unknowns past the grid, edges and loads."""
    top, bottom, left, right = box
    edge_strain, edge_law, push, doubles, loads = sparse
    for run in range(doubles.first[top], doubles.first[bottom]):
        if left <= doubles.column[run] < right:
            kept = load(doubles.weights, doubles.terms[run, 1])
            leap(now, other, doubles.target[run], kept, spread(0.0))
    for run in range(needed[top, 0], needed[bottom - 1, 1]):
        store(strain, edge_strain.target[run], _product(edge_strain, run, now))
    for run in range(needed[top, 2], needed[bottom - 1, 3]):
        store(strain, edge_law.target[run], _product(edge_law, run, strain))
    _add_product(push, strain, other, box)
    _add_product(loads, drive, other, box)
