"""The mass that each unknown carries."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lamb.plate.mixing import Mixture
from lamb.plate.pieces import Band
from lamb.stencil.grid import CENTRE, CORNER, X, Y
from lamb.stencil.operator import Pairs

_SOLID_ENOUGH = 0.3  # share of a box from which it can spare mass
_LEAST = 0.06  # of the shear weight on an unknown: any lighter and it would shorten the step


def masses(
    band: Band,
    mixtures: list[Mixture],
    around: list[NDArray],
    weights: list[NDArray],
    fields: tuple[str, ...],
    dtype: DTypeLike,
) -> Pairs:
    """`around` holds the boxes round the faces of each axis, `weights` each lattice's pieces'."""
    grid, doubles = band.grid, (0, len(band.homes))
    mass: Pairs = {}
    if "w" in fields:
        area = np.pad(band.share[CENTRE].astype(dtype), doubles)
        area[band.core] = 0
        used, area[used] = _deflection_areas(band, [weights[1 << X], weights[1 << Y]])
        mass["w", "w"] = area * band.with_doubles(_centre_density(band, mixtures[CENTRE], dtype))
    for axis, names in ((X, ("u", "px")), (Y, ("v", "py"))):
        # The mean over the four boxes whose stresses move a face keeps the time step long.
        area = np.pad(band.share[1 << axis].astype(dtype), doubles)
        edge = np.r_[band.core, grid.size : band.count]
        area[edge] = around[axis][..., edge].mean(axis=(0, 1))
        area /= grid.cell[axis] ** 2
        for i, j in ((0, 0), (0, 1), (1, 1)):
            if names[i] in fields and names[j] in fields:
                density = _face_density(band, mixtures, axis, i + j, dtype)
                mass[names[i], names[j]] = area * band.with_doubles(density)
    return mass


def _centre_density(band: Band, mix: Mixture, dtype: DTypeLike) -> NDArray:
    """Averaging over boxes blurs an interface; a little of the Laplacian takes that back."""
    density, share = mix.mass.astype(dtype)[mix.kind], band.share[CENTRE]
    sites = band.grid.near(mix.mixed, 1)
    others = sites + np.array([1, -1, band.grid.stride(Y), -band.grid.stride(Y)])[:, None]
    limit = 3 * np.minimum(density[sites], density[others])
    whole = (share[sites] == 1) & (share[others] == 1)
    density[sites] += (whole * np.clip(density[sites] - density[others], -limit, limit)).sum(0) / 24
    return density


def _face_density(
    band: Band, mixtures: list[Mixture], axis: int, moment: int, dtype: DTypeLike
) -> NDArray:
    own = mixtures[1 << axis]
    density = own.inertia[:, moment].astype(dtype)[own.kind]
    sites = band.grid.near(own.mixed, 1)
    total, weight = np.zeros((2, len(sites)))
    for lattice, along in ((CENTRE, axis), (CORNER, 1 - axis)):
        for side in (0, 1):
            boxes = band.grid.beside(1 << axis, sites, along, side)
            mix, share = mixtures[lattice], band.share[lattice][boxes]
            total += share * mix.inertia[mix.kind[boxes], moment]
            weight += share
    density[sites[weight > 0]] = total[weight > 0] / weight[weight > 0]
    return density


def _deflection_areas(band: Band, shear: list[NDArray]) -> tuple[NDArray, NDArray]:
    """The unknowns w of the core, and the area for which each carries the mass, in cells.

    A free edge swings widest, so its mass must sit in the right place: the areas integrate
    any quadratic exactly. `shear` weights the pieces on the faces normal to each axis.
    """
    cells, own = band.pieces[CENTRE], band.unknowns(CENTRE)
    box = band.total(own, cells.weight)
    area, held = box.copy(), np.zeros(band.count)
    following = np.zeros((2, 2, band.count), np.int32)  # [axis, side]; site 0 is never solid
    for axis in (X, Y):
        joined = shear[axis] > 0
        lower, upper = (band.unknowns(1 << axis, axis, side)[joined] for side in (0, 1))
        following[axis, 1, lower], following[axis, 0, upper] = upper, lower
        np.add.at(held, np.r_[lower, upper], np.tile(shear[axis][joined], 2))

    for axis in (X, Y):
        offset = cells.centroid[:, axis]
        first = cells.weight * offset
        second = cells.weight * (offset**2 + (1 - 2 * abs(offset)) ** 2 / 12)
        down, up = following[axis][:, own]
        inward = (box[up] > box[down]).astype(int)
        near = following[axis, inward, own]
        far = following[axis, inward, near]
        central = ~cells.in_core | (np.minimum(box[up], box[down]) >= _SOLID_ENOUGH)
        one_sided = ~central & (np.minimum(box[near], box[far]) >= _SOLID_ENOUGH)
        inwards = first * (2 * inward - 1)
        for unknowns, amount in (
            (up, central * (second + first) / 2),
            (down, central * (second - first) / 2),
            (near, one_sided * (2 * inwards - second)),
            (far, one_sided * (second - inwards) / 2),
        ):
            np.add.at(area, np.r_[unknowns, own], np.r_[amount, -amount])

    used = np.flatnonzero((held > 0) | (box > 0))
    used = used[np.isin(band.site_of(used), band.core)]
    # A light unknown borrows from three further in, so that the same moments are kept.
    least = _LEAST * held[used] + 1e-9
    steps = following.reshape(4, -1)
    chains = [steps[:, used]]
    chains += [np.take_along_axis(steps, chains[0], 1)]
    chains += [np.take_along_axis(steps, chains[1], 1)]
    lenders = np.array(chains)[:, box[chains].sum(axis=0).argmax(axis=0), np.arange(len(used))]
    for _ in range(3):
        loan = np.maximum(least - area[used], 0) * (box[lenders[1:]].min(axis=0) > 0.5)
        np.add.at(area, np.vstack([used, lenders]), np.outer([1, -3, 3, -1], loan))
    return used, np.maximum(area[used], least)
