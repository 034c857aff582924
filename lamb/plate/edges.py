"""What makes a cut edge accurate: its differences and its boundary layer."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.plate.pieces import Band
from lamb.stencil.grid import CENTRE, CORNER
from lamb.stencil.terms import mean_sharpening


def selection(columns: NDArray, count: int, values: NDArray | float = 1.0) -> sparse.csr_array:
    """The matrix with one entry in each row."""
    values = np.broadcast_to(values, len(columns)).copy()
    return sparse.csr_array((values, columns, np.arange(len(columns) + 1)), (len(columns), count))


def difference(band: Band, lattice: int, axis: int, gain: NDArray) -> sparse.csr_array:
    """The difference at each piece, [piece, unknown].

    It is the two-point one, sharpened by its graph Laplacian. The graph ends where the solid
    does, and is weighted so that a uniform stress feels no change.
    """
    lower, upper = (band.unknowns(lattice, axis, side) for side in (0, 1))
    # Sparse products cost as much as they have columns, so number only the unknowns in use.
    used, (lower, upper) = _renumbered(lower, upper)
    step = selection(upper, len(used), gain) - selection(lower, len(used), gain)
    rows = (step + band.grid.sharpening * _laplacian(band, lattice, axis) @ step).sorted_indices()
    return sparse.csr_array((rows.data, used[rows.indices], rows.indptr), (len(lower), band.count))


def mean(band: Band, lattice: int, axes: tuple[int, int], weight: NDArray) -> sparse.csr_array:
    """From a lattice's pieces to those half a cell away along both axes, by their weights.

    It goes by way of the unknowns that both touch, so it does not cross a crack.
    """
    target, c = lattice ^ CORNER, mean_sharpening(band.grid)
    sources, targets = (
        selection(band.unknowns(at, axis, 0), band.count)
        + selection(band.unknowns(at, axis, 1), band.count)
        for at, axis in zip((lattice, target), axes, strict=True)
    )
    rows = targets @ sources.T @ sparse.diags_array(weight)
    rows = sparse.diags_array(1 / rows.sum(axis=1).clip(1e-30)) @ rows
    rows = rows + c * rows @ _laplacian(band, lattice, axes[0])
    return sparse.csr_array(rows + c * _laplacian(band, target, axes[1]) @ rows)


def _laplacian(band: Band, lattice: int, axis: int) -> sparse.csr_array:
    """Of the graph in which a lattice's pieces are joined along an axis."""
    weight = band.pieces[lattice].weight
    used, (lower, upper) = _renumbered(*(band.unknowns(lattice, axis, side) for side in (0, 1)))
    below, above = (weights[used] for weights in band.link_weights(lattice, axis))
    link = np.minimum(below, above)
    link[link > 0.9] = 1  # so that a box beside a nearly full one keeps the plain difference
    from_below, from_above = (1 / np.maximum(w, 1e-30) for w in (below[upper], above[lower]))

    def step(at_lower: NDArray, at_upper: NDArray) -> sparse.csr_array:
        return selection(upper, len(used), at_upper) - selection(lower, len(used), at_lower)

    spread = step(link[lower] * from_above, link[upper] * from_below)
    return spread @ step(weight * from_above, weight * from_below).T


def _renumbered(*unknowns: NDArray) -> tuple[NDArray, NDArray]:
    used, numbers = np.unique(np.array(unknowns), return_inverse=True)
    return used, numbers.reshape(len(unknowns), -1)


def surroundings(band: Band, axis: int) -> NDArray:
    """At each unknown on the faces normal to an axis, the weights of the boxes round it.

    They are the two cells along the axis and the two corners across it, [2, 2, unknown].
    """
    return np.array([band.link_weights(CENTRE, axis), band.link_weights(CORNER, 1 - axis)])


def shear_weight(box: NDArray, around: NDArray, layer_width: NDArray, sharpening: float) -> NDArray:
    """The shear weight of faces at a free edge, given the boundary layer's width in cells.

    The twisting moment falls to zero across that layer, carried by shear along the edge. A grid
    too coarse to resolve it loses the same twisting stiffness only with these weights.
    """
    step, average = np.diff(around, axis=1)[:, 0] ** 2, around.mean(axis=1)
    along = step[1] / np.maximum(step.sum(axis=0), 1e-30)
    depth = along * average[1] + (1 - along) * average[0]
    fitted = np.zeros_like(box)
    # The fit is for an edge along a row. These two slant corrections come from turned plates.
    levels = np.round(50 * np.log(layer_width * (1 - 0.6 * along * (1 - along))))
    box_part = (1 - along) ** 4
    for level in np.unique(levels):
        fitted[levels == level] = np.interp(
            depth[levels == level], *_layer_fit(min(np.exp(level / 50), 5), sharpening)
        )
    return fitted + box_part * (box - fitted)


@lru_cache(maxsize=256)
def _layer_fit(width: float, sharpening: float) -> tuple[NDArray, NDArray]:
    """The weight against the mean share of a face's two corners, exact for an edge along a row.

    A uniform twist relaxes through the rows of faces. Given the other weights, the outermost
    face's is the one at which that relaxation releases the energy of a strip `width` wide.
    """
    rows = min(int(6 * width) + 4, 40)
    two_point = np.diff(np.eye(rows + 1), axis=0)

    def outermost(share: NDArray, inner: NDArray) -> NDArray:
        weight, shear = np.ones((len(share), rows)), np.ones((len(share), rows + 1))
        weight[:, 0], shear[:, 0], shear[:, 1] = share, 0, inner
        jump = two_point[1:, 1:]
        laplacian = jump.T @ (weight[:, :-1, None] * jump) / weight[..., None]
        strain = (two_point + sharpening * laplacian @ two_point)[..., :-1]
        stiffness = strain.mT @ (weight[..., None] * strain)
        stiffness += shear[:, None, :-1] * np.eye(rows) / width**2
        compliance, force = np.linalg.inv(stiffness), (strain.mT @ weight[..., None])[..., 0]
        motion = (compliance @ force[..., None])[..., 0]
        excess = ((force * motion).sum(axis=1) - width).clip(0)
        return width**2 * excess / (motion[:, 0] ** 2 - excess * compliance[:, 0, 0])

    share = np.linspace(0.01, 1, 50)
    middle = outermost(np.ones(1), np.ones(1))
    inner = middle + (1 - middle) * np.minimum(1, 2 * share)
    return np.r_[0, share / 2, (1 + share) / 2], np.r_[0, outermost(share, inner).clip(0, 1), inner]
