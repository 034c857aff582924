"""The tuned time step: the scheme of `operator.py`, eight cells at a time.

One sweep down the rows keeps the stresses in a ring of four rows. Each run of eight cells
points to its coefficients in a small table, and a uniform span keeps them in registers. Bands
of rows take several steps while they are in cache, each on its own thread.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from lamb.stencil.lanes import (
    N,
    Runs,
    compiled,
    inlined,
    leap,
    load,
    spread,
    step_sparse,
    store,
    threaded,
)

LANES_CHECKSUM = 56946438  # see lamb/stencil/lanes.py

# The table's columns: stiffness between strains, inverse mass times dt², and what damping leaves.
COLUMNS = (
    *(("kxx", "kxx"), ("kxx", "kyy"), ("kyy", "kyy"), ("kxy", "kxy"), ("gx", "gx"), ("gy", "gy")),
    *(("w", "w"), ("px", "px"), ("py", "py"), ("kept", "kept")),
    *(("exx", "exx"), ("exx", "eyy"), ("eyy", "eyy"), ("exy", "exy")),
    *(("exx", "ezz"), ("eyy", "ezz"), ("ezz", "ezz"), ("u", "u"), ("v", "v"), ("e", "e")),
    *(("exx", "kxx"), ("exx", "kyy"), ("eyy", "kxx"), ("eyy", "kyy"), ("exy", "kxy")),
    *(("u", "px"), ("v", "py")),
)
(
    D11, D12, D22, D66, SX, SY, IW, IPX, IPY, KEPT,
    A11, A12, A22, A66, A13, A23, A33, IU, IV, IE,
    B11, B12, B21, B22, B66, IUPX, IVPY,
) = range(0, N * len(COLUMNS), N)  # fmt: skip
STRIP = 416  # columns to a sweep; a fixed length turns the ring's addresses into constants
_RING_ROW = STRIP + 2 * N
AHEAD = (2, 0, 1, 1)  # rows by which each lattice's stresses run ahead of the update
RING = (9 * 4 + 1) * _RING_ROW  # four rows of each stress
REACH = 3  # rows that one step of the plain scheme looks up and down


class Plan(NamedTuple):
    """The operator, packed. A flat state holds one plane of `plane` values for each field."""

    bends: bool
    stretches: bool
    width: int
    plane: int
    inner_weight: float  # of a difference
    outer_weight: float  # over the inner one
    table: NDArray
    entry: NDArray  # for each run of eight sites, where its coefficients start in the table
    span: NDArray  # and for how many sites from there on they hold
    coupled_from: int  # entries from here on couple bending to stretching
    needed: (
        NDArray  # [row, 4]: the first edge strain for rows from it on, the end for up to it; stress
    )


@inlined
def _across(values: NDArray, a: int, b: int, c: int, d: int, outer: Any) -> Any:
    """The difference over four places, divided by its inner weight. The table makes up for that."""
    return load(values, c) - load(values, b) + outer * (load(values, a) - load(values, d))


@inlined
def _along(values: NDArray, first: int, stride: int, outer: Any) -> Any:
    return _across(values, first, first + stride, first + 2 * stride, first + 3 * stride, outer)


@inlined
def _strains(now: NDArray, x: int, y: int, width: int, outer: Any) -> Any:
    """Of the vector whose parts start at x and y: xx and yy two rows on, and xy one row on."""
    xx = _along(now, x + 2 * width - 2, 1, outer)
    yy = _along(now, y, width, outer)
    return xx, yy, _along(now, x, width, outer) + _along(now, y + width - 1, 1, outer)


@inlined
def _slot(stress: int, row: int) -> int:
    """Where a row of a stress lies in the ring."""
    return 2 * N + (4 * stress + (row & 3)) * _RING_ROW


@inlined
def _span(plan: Plan, origin: int, first: int, last: int) -> tuple[int, int]:
    """The table's entry at a site, and up to where it holds. Places count from `origin`."""
    run = np.uintp(origin + first) // np.uintp(N)
    return plan.entry[run], min(first + plan.span[run], last)


@inlined
def _stress_span(
    plan: Plan,
    now: NDArray,
    ring: NDArray,
    row: int,
    origin: int,
    first: int,
    last: int,
    bends: bool,
    stretches: bool,
) -> int:
    """Adds to the ring the last stresses that a row's forces need. Returns how far it got."""
    width, plane, table = plan.width, plan.plane, plan.table
    inner, outer = spread(plan.inner_weight), spread(plan.outer_weight)
    cell, corner, step = _slot(0, row + 2), _slot(0, row + 1), 4 * _RING_ROW
    entry, end = _span(plan, origin, first, last)
    d11, d12, d22 = load(table, entry + D11), load(table, entry + D12), load(table, entry + D22)
    d66, sx, sy = load(table, entry + D66), load(table, entry + SX), load(table, entry + SY)
    for i in range(first, end, N):
        at = origin + i
        kxx = kyy = kxy = mxx = myy = mxy = spread(0.0)
        if bends:
            kxx, kyy, kxy = _strains(now, at + plane, at + 2 * plane, width, outer)
            gx = inner * _along(now, at - 1, 1, outer) + load(now, at + plane)
            gy = inner * _along(now, at, width, outer) + load(now, at + 2 * plane + width)
            mxx, myy, mxy = d11 * kxx + d12 * kyy, d12 * kxx + d22 * kyy, d66 * kxy
            store(ring, _slot(3, 0) + i, sx * gx)
            store(ring, corner + 4 * step + i, sy * gy)
        if stretches:
            u = at + 3 * plane * bends
            exx, eyy, exy = _strains(now, u, u + plane, width, outer)
            ezz = load(now, u + 2 * plane + 2 * width)
            a12, a13, a23 = (
                load(table, entry + A12),
                load(table, entry + A13),
                load(table, entry + A23),
            )
            nxx = load(table, entry + A11) * exx + a12 * eyy + a13 * ezz
            nyy = load(table, entry + A22) * eyy + a12 * exx + a23 * ezz
            nzz = load(table, entry + A33) * ezz + a13 * exx + a23 * eyy
            nxy = load(table, entry + A66) * exy
            if bends and entry >= plan.coupled_from:
                b11, b12 = load(table, entry + B11), load(table, entry + B12)
                b21, b22 = load(table, entry + B21), load(table, entry + B22)
                b66 = load(table, entry + B66)
                nxx, nyy = nxx + b11 * kxx + b12 * kyy, nyy + b21 * kxx + b22 * kyy
                mxx, myy = mxx + b11 * exx + b21 * eyy, myy + b12 * exx + b22 * eyy
                nxy, mxy = nxy + b66 * kxy, mxy + b66 * exy
            store(ring, cell + 5 * step + i, nxx)
            store(ring, cell + 6 * step + i, nyy)
            store(ring, corner + 7 * step + i, nxy)
            store(ring, cell + 8 * step + i, nzz)
        if bends:
            store(ring, cell + i, mxx)
            store(ring, cell + step + i, myy)
            store(ring, corner + 2 * step + i, mxy)
    return end


@inlined
def _down(ring: NDArray, stress: int, row: int, i: int, outer: Any) -> Any:
    """The difference of a stress over the four rows from `row` on."""
    a, b = _slot(stress, row), _slot(stress, row + 1)
    c, d = _slot(stress, row + 2), _slot(stress, row + 3)
    return _across(ring, a + i, b + i, c + i, d + i, outer)


@inlined
def _divergence(ring: NDArray, xx: int, row: int, i: int, outer: Any) -> Any:
    """Of the stresses xx, yy and xy, numbered from `xx` on."""
    x = _along(ring, _slot(xx, row) + i - 1, 1, outer)
    y = _along(ring, _slot(xx + 2, row) + i - 2, 1, outer)
    x = x + _down(ring, xx + 2, row - 2, i, outer)
    return x, y + _down(ring, xx + 1, row - 1, i, outer)


@inlined
def _update_span(
    plan: Plan,
    now: NDArray,
    other: NDArray,
    ring: NDArray,
    row: int,
    origin: int,
    first: int,
    last: int,
    bends: bool,
    stretches: bool,
) -> int:
    """Overwrites the previous state, `other`, with the next. Returns how far it got."""
    plane, table = plan.plane, plan.table
    outer = spread(plan.outer_weight)
    qx, qy, zero = _slot(3, 0), _slot(4, row), spread(0.0)
    entry, end = _span(plan, origin, first, last)
    kept, iw = load(table, entry + KEPT), load(table, entry + IW)
    ipx, ipy = load(table, entry + IPX), load(table, entry + IPY)
    for i in range(first, end, N):
        at = origin + i
        tx = ty = px = py = zero
        if bends:
            lift = _along(ring, qx + i - 2, 1, outer) + _down(ring, 4, row - 2, i, outer)
            tx, ty = _divergence(ring, 0, row, i, outer)
            tx, ty = tx - load(ring, qx + i), ty - load(ring, qy + i)
            px, py = ipx * tx, ipy * ty
            leap(now, other, at, kept, iw * lift)
        if stretches:
            fx, fy = _divergence(ring, 5, row, i, outer)
            u, v = load(table, entry + IU) * fx, load(table, entry + IV) * fy
            if bends and entry >= plan.coupled_from:
                ux, vy = load(table, entry + IUPX), load(table, entry + IVPY)
                u, v, px, py = u + ux * tx, v + vy * ty, px + ux * fx, py + vy * fy
            e = zero - load(table, entry + IE) * load(ring, _slot(8, row) + i)
            in_plane = at + 3 * plane * bends
            leap(now, other, in_plane, kept, u)
            leap(now, other, in_plane + plane, kept, v)
            leap(now, other, in_plane + 2 * plane, kept, e)
        if bends:
            leap(now, other, at + plane, kept, px)
            leap(now, other, at + 2 * plane, kept, py)
    return end


@inlined
def _sweep(
    plan: Plan, now: NDArray, other: NDArray, ring: NDArray, box: Any, bends: bool, stretches: bool
) -> None:
    top, bottom, left, right = box
    strips = -((left - right) // STRIP)
    stride = N * -((left - right) // (N * strips))
    for start in range(left, right, stride):
        length = min(stride, right - start)
        for row in range(top - REACH, bottom):
            origin = row * plan.width + start
            # One run more on either side, for the differences along the row.
            i, last = -N * (start > 0), length + N * (start + length < plan.width)
            while i < last:
                i = _stress_span(plan, now, ring, row, origin, i, last, bends, stretches)
            i = 0
            while row >= top and i < length:
                i = _update_span(plan, now, other, ring, row, origin, i, length, bends, stretches)


@compiled
def _step(
    plan: Plan,
    sparse: Any,
    drive: NDArray,
    now: NDArray,
    other: NDArray,
    ring: NDArray,
    strain: NDArray,
    box: Any,
) -> None:
    """One step of the cells in a box."""
    # Constant flags give each kind of plate a loop of its own.
    if plan.bends and plan.stretches:
        _sweep(plan, now, other, ring, box, True, True)
    elif plan.bends:
        _sweep(plan, now, other, ring, box, True, False)
    else:
        _sweep(plan, now, other, ring, box, False, True)
    step_sparse(sparse, plan.needed, drive, now, other, strain, box)


@threaded
def advance(
    plan: Plan,
    edge_strain: Runs,
    edge_law: Runs,
    push: Runs,
    doubles: Runs,
    loads: Runs,
    drive: NDArray,
    states: NDArray,
    newest: int,
    rings: NDArray,
    strains: NDArray,
    seams: NDArray,
    left: int,
    right: int,
    reach: int,
    depth: int,
) -> None:
    """Takes one step for each row of `drive`, `depth` at a time, on the bands between the seams.

    Each band steps on its own while its rows shrink by `reach` from each seam; then the
    wedges left at the seams catch up. `push` moves the state by the edge's stresses, and `loads`
    by the drive. `doubles` are the unknowns past the grid, weighted by what damping leaves.
    """
    threads, bands = len(rings), len(seams) - 1
    for start in range(0, len(drive), depth):
        count = min(depth, len(drive) - start)
        for at_seams in range(1 + (bands > 1 and count > 1)):
            for thread in prange(threads):
                for band in range(np.intp(thread) + at_seams, bands, threads):
                    for step in range(at_seams, count):
                        gap = reach * step
                        top = seams[band] + gap * (band > 0)
                        bottom = seams[band + 1] - gap * (band < bands - 1)
                        if at_seams:
                            top, bottom = seams[band] - gap, seams[band] + gap
                        now = (newest + start + step) & 1
                        _step(
                            plan, (edge_strain, edge_law, push, doubles, loads),
                            drive[start + step], states[now], states[1 - now],
                            rings[thread], strains[thread], (top, bottom, left, right),
                        )  # fmt: skip
