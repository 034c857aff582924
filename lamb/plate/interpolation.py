"""Values between the grid's sites, so that nothing snaps to the grid."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.plate.body import Body
from lamb.stencil.grid import X, Y
from lamb.stencil.operator import Operator

_NODES = np.arange(-4, 6)
_POWERS = np.array([(i, n - i) for n in range(5) for i in range(n + 1)])


def interpolation(operator: Operator, body: Body, field: str, points: NDArray) -> sparse.csr_array:
    """The rows that give a field at points on the plate from a flattened state.

    Their transpose spreads a point load, which keeps the plate reciprocal.
    """
    grid = operator.grid
    index = grid.index(operator.lattices[field], points)
    if grid.shape[0] == 1:
        return _along_row(operator, body, field, index[:, X])
    corner = np.floor(index).astype(int)
    offset = _NODES - (index - corner)[..., None]  # [point, axis, node]
    columns, rows = (corner[..., None] + _NODES).swapaxes(0, 1)
    sites = (rows[:, :, None] * grid.shape[1] + columns[:, None]).reshape(len(points), -1)

    lagrange = _lagrange(offset)
    weights = (lagrange[:, Y, :, None] * lagrange[:, X, None]).reshape(sites.shape)

    outline = shapely.union_all([body.solid.boundary, *(slit.line for slit in body.slits)])
    shapely.prepare(outline)
    reach = 5.5 * np.array(grid.cell)
    close = shapely.intersects(outline, shapely.box(*(points - reach).T, *(points + reach).T))
    if close.any():
        start, nodes = points[close, None], grid.position(operator.lattices[field], sites[close])
        sight = shapely.linestrings(
            np.stack([start + 0.02 * (nodes - start), nodes + 1e-6 * (start - nodes)], axis=2)
        )
        usable = operator.mass[field, field][sites[close]] > 0
        usable &= shapely.intersects_xy(body.solid, *nodes.T).T & ~shapely.intersects(
            outline, sight
        )
        weights[close] = _fitted((nodes - start) / grid.cell, usable)

    return _rows(operator, field, sites, weights)


def _along_row(operator: Operator, body: Body, field: str, index: NDArray) -> sparse.csr_array:
    """The same in a cross-section, at fractional columns."""
    grid, sites = operator.grid, np.floor(index).astype(int)[:, None] + _NODES
    offset = sites - index[:, None]
    nodes = grid.position(operator.lattices[field], sites)
    start = nodes - offset[..., None] * [0.98 * grid.cell[X], 0]
    outline = shapely.union_all([body.solid.boundary, *(slit.line for slit in body.slits)])
    usable = ~shapely.intersects(outline, shapely.linestrings(np.stack([start, nodes], axis=2)))
    fitted = _fitted(offset[..., None] * [1, 0], usable)
    weights = np.where(usable.all(axis=1, keepdims=True), _lagrange(offset), fitted)
    return _rows(operator, field, sites, weights)


def _lagrange(offset: NDArray) -> NDArray:
    others = ~np.eye(len(_NODES), dtype=bool)
    spacing = np.prod(np.where(others, _NODES - _NODES[:, None], 1), axis=1)
    return np.prod(np.where(others, offset[..., None, :], 1), axis=-1) / spacing


def _rows(operator: Operator, field: str, sites: NDArray, weights: NDArray) -> sparse.csr_array:
    (fields, count), points = operator.shape, len(sites)
    flat = operator.fields.index(field) * count + sites
    starts = sites.shape[1] * np.arange(points + 1)
    return sparse.csr_array((weights.ravel(), flat.ravel(), starts), (points, fields * count))


def _fitted(offset: NDArray, usable: NDArray) -> NDArray:
    """Weights from a local polynomial through the sites that are in sight, for use by an edge."""
    nearness = usable * np.exp(-(offset**2).sum(axis=-1) / 5)
    design = np.prod(offset[:, :, None] ** _POWERS, axis=-1) * nearness[..., None]
    ridge = np.diag(1e-12 * 100.0 ** _POWERS.sum(axis=1))  # for strips too narrow for the degree
    return np.linalg.solve(design.mT @ design + ridge, design.mT)[:, 0] * nearness
