"""Clamped and simply supported sides, at any angle.

Beyond a clamped side the motion is zero, so a cut box has all of its strain in its solid part.
A simply supported side is a mirror: unknowns on or beyond it follow their images.
"""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from lamb.plate.body import Body
from lamb.plate.pieces import Band
from lamb.stencil.grid import CENTRE, FIELDS, LATTICES, X_FACE, Y_FACE, X, Y
from lamb.stencil.operator import Pairs

RIGID = 0.05  # a clamped box with less solid in it does not deform
_TIED = 0.2  # cells inside a mirror up to which unknowns are not free
_LEVER = 2.8  # by a corner a fit extrapolates, and larger weights would shorten the time step
_WINDOW = (
    np.array(sorted(np.ndindex(7, 7), key=lambda step: np.hypot(step[0] - 3, step[1] - 3))) - 3
)


class _Nearest(NamedTuple):
    """How the sites of one lattice's core stand to the support nearest to each."""

    depth: NDArray  # inside it, in cells
    normal: NDArray  # inward
    from_corner: NDArray  # along it, from a square corner of two mirrors; NaN if none is close
    is_clamped: NDArray  # these two are false where a free edge is nearer
    is_mirrored: NDArray


class Supports:
    def __init__(self, body: Body, band: Band) -> None:
        self._band = band
        self._nearest = [_nearest(body, band, n) for n in LATTICES if body.supports]
        none = [band.core[:0]] * len(LATTICES)
        self._clamped = [band.core[n.is_clamped] for n in self._nearest] or none
        self._mirrored = [band.core[n.is_mirrored] for n in self._nearest] or none
        self._window = _WINDOW @ [1, band.grid.stride(Y)]  # nearest first

    def hold(self, lattice: int, sites: NDArray) -> NDArray:
        """Whether the outline is supported where it is nearest to each site."""
        return np.isin(sites, np.r_[self._clamped[lattice], self._mirrored[lattice]])

    def strain_gain(self, lattice: int) -> NDArray:
        """Each piece's strain over the mean strain of its box."""
        pieces = self._band.pieces[lattice]
        is_clamped = np.isin(pieces.site, self._clamped[lattice])
        return np.where(is_clamped, 1 / np.maximum(pieces.weight, RIGID), 1)

    def clamp(self, mass: Pairs) -> None:
        """Fixes the unknowns of rigid boxes. The others there hardly move, so they can be heavy."""
        band = self._band
        for (field, _), values in mass.items():
            lattice = FIELDS[field]
            sites = self._clamped[lattice]
            boxes = [
                (lattice ^ (1 << axis), band.grid.beside(lattice, sites, axis, side))
                for axis, side in np.ndindex(2, 2)
            ]
            shares = np.array([band.share[n][at] for n, at in boxes])
            held = np.array([np.isin(at, self._clamped[n]) for n, at in boxes])
            stiffness = np.where(held, 1 / np.maximum(shares, RIGID), shares).mean(axis=0)
            if field in ("px", "py"):  # the shear of its own box holds a rotation too
                stiffness = np.maximum(stiffness, 1 / np.maximum(band.share[lattice][sites], RIGID))
            is_free = ~(held & (shares < RIGID)).any(axis=0)
            values[sites] *= is_free * stiffness / np.maximum(shares.mean(axis=0), 1e-9)

    def tie(
        self, mass: Pairs, fields: tuple[str, ...], around: list[NDArray]
    ) -> sparse.csr_array | None:
        """The matrix that gives a state from its free unknowns; takes the others out of `mass`."""
        band = self._band
        if not len(self._mirrored[CENTRE]):
            return None
        vector = self._ties(
            {X_FACE: around[X].sum(axis=(0, 1)) > 0, Y_FACE: around[Y].sum(axis=(0, 1)) > 0}
        )
        blocks = [self._ties({CENTRE: mass["w", "w"] > 0}), vector] if "w" in fields else []
        blocks += [vector, sparse.eye_array(band.count, format="csr")] if "u" in fields else []
        tied = sparse.block_diag(blocks, "csr")
        is_free = tied.diagonal().reshape(len(fields), -1) == 1
        for (field, _), values in mass.items():
            free, lattice = is_free[fields.index(field)], FIELDS[field]
            held = np.flatnonzero(~free & (values != 0))
            if lattice != CENTRE:  # these do move, so their mass passes to the nearest free ones
                heirs = held[:, None] + self._window
                able = free[heirs] & (band.share[lattice][heirs] > 0)
                np.add.at(values, held + self._window[able.argmax(axis=1)], values[held])
            values[held] = 0
        return tied

    def _ties(self, in_use: dict[int, NDArray]) -> sparse.csr_array:
        """For w (one lattice) or a vector (two): a fit of mirrored polynomials round each image."""
        band, nearest = self._band, self._nearest
        grid, core, count = band.grid, band.core, band.count
        is_free = np.ones((len(in_use), count), bool)
        for part, n in enumerate(in_use):
            is_free[part, core] = ~nearest[n].is_mirrored | (nearest[n].depth > _TIED)
        matrix = sparse.diags_array(is_free.ravel(), dtype=float).tocsr()

        for part, lattice in enumerate(in_use):
            tied = ~is_free[part, core] & in_use[lattice][core]
            sites = core[tied, None]
            depth, normal, from_corner = (column[tied, None] for column in nearest[lattice][:3])
            in_corner, start = ~np.isnan(from_corner), np.nan_to_num(from_corner)
            around, designs, weights = sites + self._window, [], []
            for other, n in enumerate(in_use):
                offset = (grid.position(n, around) - grid.position(lattice, sites)) / grid.mean_cell
                inward = depth + (offset * normal).sum(axis=-1)
                along = start + offset[..., X] * normal[..., Y] - offset[..., Y] * normal[..., X]
                from_image = (abs(along) - abs(start)) ** 2 + (inward - abs(depth)) ** 2
                usable = is_free[other, around] & (band.share[n][around] > 0.4)
                weights.append(usable * np.exp(-from_image / 2) / np.sqrt(from_image + 0.1))
                designs.append(_mirror_basis(band, n, inward, along, normal, in_corner))
            weight = np.concatenate(weights, axis=1)
            design = np.concatenate(designs, axis=1) * weight[..., None]
            target = _mirror_basis(band, lattice, depth, start, normal, in_corner)
            # The ridge falls back on the simplest polynomial where the free unknowns are few.
            ridge = 0.03 * np.diag(np.tile([1e-9, 0.01, 1, 1, 1, 1], len(in_use)))
            fit = (target @ np.linalg.solve(design.mT @ design + ridge, design.mT))[:, 0] * weight
            if lattice != CENTRE:
                fit /= np.maximum(np.linalg.norm(fit, axis=1, keepdims=True) / _LEVER, 1)
            row, entry = np.nonzero(abs(fit) > 1e-7)
            columns = np.concatenate(
                [other * count + around for other in range(len(in_use))], axis=1
            )
            where = part * count + sites[row, 0], columns[row, entry]
            matrix += sparse.csr_array((fit[row, entry], where), matrix.shape)
        return matrix


def _nearest(body: Body, band: Band, lattice: int) -> _Nearest:
    xy, cell = band.grid.position(lattice, band.core), band.grid.mean_cell
    points, lines = shapely.points(xy), [support.line for support in body.supports]
    (_, which), distance = shapely.STRtree(lines).query_nearest(
        points, return_distance=True, all_matches=False
    )
    start, end = shapely.get_coordinates(lines).reshape(-1, 2, 2).swapaxes(0, 1)
    tangent = (end - start) / shapely.length(lines)[:, None]
    normal = tangent[:, ::-1] * [-1, 1]
    depth = np.einsum("ij,ij->i", xy - start[which], normal[which]) / cell
    # Past a re-entrant corner, a side's line runs on through the plate.
    depth = np.where(shapely.contains_xy(band.solid, xy), distance / cell, depth)
    outline = band.solid.boundary
    shapely.prepare(outline)
    is_held = (distance < 1e-5 * cell) | ~shapely.dwithin(outline, points, distance - 1e-6 * cell)
    is_clamped = np.array([support.is_clamped for support in body.supports])

    from_corner = np.full(len(xy), np.nan)
    for corner, shift in ((start, 1), (end, -1)):
        other = np.roll(np.arange(len(lines)), shift)
        meet = shapely.dwithin(np.array(lines)[other], shapely.points(corner), 1e-6 * cell)
        is_square = (
            meet & ~is_clamped[other] & (shift * (normal[other] * tangent).sum(axis=1) > 0.99)
        )
        along = np.einsum("ij,ij->i", xy - corner[which], tangent[which]) / cell
        from_corner = np.where(is_square[which] & (abs(along) < 1.6), along, from_corner)
    return _Nearest(
        depth, normal[which], from_corner, is_held & is_clamped[which], is_held & ~is_clamped[which]
    )


def _mirror_basis(
    band: Band, lattice: int, d: NDArray, t: NDArray, normal: NDArray, in_corner: NDArray
) -> NDArray:
    """Polynomials in the distances from and along a side: w and motion along it are odd in d.

    In a square corner the other side is a mirror too, and sets their parity in t.
    """
    even = np.stack([np.ones_like(d), t, t * t, d * d, t * d * d, t**3], axis=-1)
    odd = even * d[..., None]
    is_odd_in_t = np.array([False, True, False, False, True, True])
    odd_in_t, even_in_t = (~in_corner[..., None] | kept for kept in (is_odd_in_t, ~is_odd_in_t))
    if lattice == CENTRE:
        return odd * odd_in_t
    axis = X if lattice == X_FACE else Y
    across, along = normal[..., axis, None], normal[..., 1 - axis, None] * (1 - 2 * axis)
    parts = along * odd * even_in_t, across * even * odd_in_t
    return band.grid.cell[axis] / band.grid.mean_cell * np.concatenate(parts, axis=-1)
