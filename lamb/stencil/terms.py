"""Differences and means between lattices, and laws that join strains on two lattices."""

import numpy as np
from numpy.typing import NDArray

from lamb.stencil.grid import Grid, X, is_staggered
from lamb.stencil.operator import Term


def _four_points(
    source: str, lattice: int, axis: int, weights: list, scale: float = 1.0
) -> list[Term]:
    first = -1 - is_staggered(lattice, axis)
    shifts = [(first + i, 0) if axis == X else (0, first + i) for i in range(4)]
    return [
        Term(source, scale * float(w), shift) if np.isscalar(w) else Term(source, scale, shift, w)  # type: ignore[arg-type]
        for w, shift in zip(weights, shifts, strict=True)
    ]


def _links(grid: Grid, axis: int, share: NDArray | None) -> tuple:
    """How far each box may lean on the ones before and after it. It stops where the solid does."""
    if share is None:
        return 1.0, 1.0
    others = (np.roll(share, side * grid.stride(axis)) for side in (1, -1))
    return tuple(np.where(other >= share, 1, other / share.clip(1e-9)) for other in others)


def difference(
    grid: Grid,
    source: str,
    lattice: int,
    axis: int,
    scale: float = 1,
    share: NDArray | None = None,
    gain: NDArray | None = None,
) -> list[Term]:
    """Of values on a lattice: the two-point one, sharpened by its graph Laplacian.

    `share` is how solid the box of each result is. A uniform stress feels no sharpening.
    `gain` multiplies the two-point difference of each box.
    """
    c, (low, high) = grid.sharpening, _links(grid, axis, share)
    before, own, after = c * low, 1 + c * (low + high), c * high
    if gain is not None:
        stride = grid.stride(axis)
        before, own, after = (
            before * np.roll(gain, stride),
            own * gain,
            after * np.roll(gain, -stride),
        )
    return _four_points(source, lattice, axis, [before, -own - before, own + after, -after], scale)


def mean(
    grid: Grid, source: str, lattice: int, axis: int, share: NDArray | None = None
) -> list[Term]:
    """Of values on a lattice, half a cell along an axis. `share` is how solid their boxes are."""
    c = mean_sharpening(grid)
    if share is None:
        return _four_points(source, lattice, axis, [-c / 2, (1 + c) / 2, (1 + c) / 2, -c / 2])
    stride, staggered = grid.stride(axis), is_staggered(lattice, axis)
    below, above = (np.roll(share, (staggered - side) * stride) for side in (0, 1))
    low, high = _links(grid, axis, (below + above) / 2)
    first = np.where(below == above, 0.5, below / (below + above).clip(1e-9))
    before, after, own = np.roll(first, stride), np.roll(first, -stride), 1 + c * (low + high)
    weights = [
        -c * low * before,
        own * first - c * low * (1 - before),
        own * (1 - first) - c * high * after,
        -c * high * (1 - after),
    ]
    return _four_points(source, lattice, axis, weights)


def mean_sharpening(grid: Grid) -> float:
    """1/8 is fourth order. It is tuned to the same waves as the differences are."""
    return 1 / 8 + 5 * (grid.sharpening - 1 / 24)


def split(law: NDArray, first: int) -> tuple[NDArray, NDArray]:
    """A law [..., n, n] whose strains from `first` on lie on a second lattice, in two parts.

    One acts on the first lattice, on its own strains and the means of the others. The rest stays
    on the second. Neither can give out energy, however the means are taken.
    """
    own, between = law[..., :first, :first], law[..., :first, first:]
    size = np.sqrt(np.einsum("...ii->...i", own).clip(1e-300))[..., None]
    scaled = between / size
    carried = scaled.mT @ np.linalg.pinv(own / size / size.mT, 1e-10, hermitian=True) @ scaled
    joint = law.copy()
    joint[..., first:, first:] = carried
    return joint, law[..., first:, first:] - carried
