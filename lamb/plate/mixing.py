"""The section in each box of a lattice, with boxes that an interface crosses as fine laminates."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.plate.body import Body
from lamb.plate.hinges import Springs, springs
from lamb.plate.pieces import Band
from lamb.plate.raster import rasterised
from lamb.sections import Section
from lamb.stencil.grid import X_FACE, Grid, X, Y

_NORMAL, _SHEAR = [0, 1, 3, 4], [2, 5]  # the strains at centres and at corners


class Mixture(NamedTuple):
    """`kind` points each site to a row of the other arrays. They hold for a full box."""

    kind: NDArray
    mixed: NDArray  # the sites that an interface crosses
    stiffness: NDArray
    shear: NDArray
    inertia: NDArray
    mass: NDArray  # that moves across the plate
    loss_factor: NDArray
    thickness: NDArray
    shear_form: NDArray
    mean_loss: NDArray

    @property
    def law(self) -> NDArray:
        """As a section's, [kind, 8, 8]."""
        law = np.pad(self.stiffness, ((0, 0), (0, 2), (0, 2)))
        law[:, 6:, 6:] = self.shear[:, None, None] * self.shear_form
        return law


class _Boxes(NamedTuple):
    """The boxes by an interface."""

    site: NDArray
    shares: NDArray  # [box, section]
    series: NDArray  # the same, as they count for compliance across the interface
    normal: NDArray
    length: NDArray  # of the interface within the box, in cells
    hinges: Springs


def mixture(body: Body, band: Band, lattice: int) -> Mixture:
    sections, grid = body.sections, band.grid
    kind = np.zeros(grid.size, np.int32)
    hinges = springs(body, grid, lattice, band.share[lattice])
    boxes = _boxes(body, grid, lattice, band.share[lattice], kind, hinges)
    # An empty box by the outline still holds unknowns, which belong to the solid next to it.
    empty = band.core[band.share[lattice][band.core] == 0]
    for number, region in enumerate(body.regions, 1):
        surround = region.geometry.buffer(1.5 * grid.mean_cell, quad_segs=2)
        kind[empty[shapely.intersects_xy(surround, grid.position(lattice, empty))]] = number
    kind[boxes.site] = len(sections) + np.arange(len(boxes.site))

    def with_means(values: list) -> NDArray:
        return np.concatenate([values, np.tensordot(boxes.shares, values, 1)])

    stiffness, shear = (np.array([getattr(s, a) for s in sections]) for a in ("stiffness", "shear"))
    axis = X if lattice == X_FACE else Y
    across, forms = boxes.normal[:, axis] ** 2, with_means([s.shear_form for s in sections])
    give = 1 / _mixed_shear(boxes.shares, shear, across)
    give += np.maximum(
        boxes.hinges.shear * across * forms[len(sections) :, axis, axis], -0.3 * give
    )
    return Mixture(
        kind,
        boxes.site,
        np.concatenate([stiffness, _laminated(stiffness, shear, boxes, grid.mean_cell)]),
        np.concatenate([shear, 1 / give]),
        with_means([s.inertia for s in sections]),
        with_means([s.mass * s.heaviness for s in sections]),
        with_means([s.loss_factor for s in sections]),
        with_means([s.thickness for s in sections]),
        forms,
        with_means([s.mean_loss for s in sections]),
    )


def _boxes(
    body: Body, grid: Grid, lattice: int, solid: NDArray, kind: NDArray, hinges: Springs
) -> _Boxes:
    """Also marks in `kind` the sites that each region covers."""
    rasters = []
    for number, region in enumerate(body.regions, 1):
        raster = rasterised(region.geometry, grid, lattice)
        kind[raster.share > 0] = number
        near = grid.near(raster.cut, 1)
        near = near[solid[near] > 0]
        rasters.append((near, raster._replace(share=raster.share[near] / solid[near])))
    site = np.unique(np.concatenate([hinges.site, *(near for near, _ in rasters)]))
    shares = np.eye(len(body.sections))[kind[site]]
    for number, (near, raster) in enumerate(rasters, 1):
        shares[np.searchsorted(site, near), number] = raster.share
    shares[:, 0] = np.maximum(1 - shares[:, 1:].sum(axis=1), 0)
    shares /= shares.sum(axis=1)[:, None]

    series, length = shares.copy(), np.zeros(len(site))
    turn = np.zeros(len(site), complex)  # the normal squared, as its sign does not matter
    for number, (_, raster) in enumerate(rasters, 1):
        kept = solid[raster.cut] > 0
        cut, moment, normal = (
            raster.cut[kept],
            raster.moment[kept],
            raster.normal[kept] / grid.mean_cell,
        )
        rows = np.searchsorted(site, cut)
        turn[rows] += (normal @ [1, 1j]) ** 2
        length[rows] = np.maximum(length[rows], np.hypot(*normal.T) * (solid[cut] == 1))
        # The softer side's compliance sits off the box's centre, so part of it moves next door.
        sign = _stiffer(body.section, body.sections[number])
        is_plain = (solid[site] == 1) & (shares[:, 0] + shares[:, number] > 1 - 1e-6)
        for axis in (X, Y):
            towards = np.sign(sign * normal[:, axis]).astype(int)
            beside = cut + towards * grid.stride(axis)
            others = np.searchsorted(site, beside).clip(max=len(site) - 1)
            moved = -sign * towards * moment[:, axis] - abs(towards * normal[:, axis]) / 24
            moved *= is_plain[rows] & is_plain[others] & (site[others] == beside)
            for boxes, amount in ((rows, sign * moved), (others, -sign * moved)):
                np.add.at(series, (boxes[:, None], [0, number]), np.outer(amount, [-1, 1]))
            np.add.at(turn, others, 1e-3 * abs(moved) * (normal @ [1, 1j]) ** 2)
        softer, stiffer = (0, number)[:: sign or 1]
        lacking = np.maximum(-series[:, softer], 0) * is_plain
        series[:, softer] += lacking
        series[:, stiffer] -= lacking
    mixed = ((shares > 0).sum(axis=1) > 1) | (series != shares).any(axis=1) | (length > 0)
    mixed |= np.isin(site, hinges.site)
    kind[site], hinges = shares.argmax(axis=1), hinges.summed(site[mixed])
    angle = np.angle(turn[mixed] + 1e-2 * hinges.turn) / 2
    normal = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return _Boxes(site[mixed], shares[mixed], series[mixed], normal, length[mixed], hinges)


def _stiffer(bare: Section, other: Section) -> int:
    """1 if the other section is much softer in no way, -1 if much stiffer in none, else 0."""
    ratios = np.linalg.eigvals(np.linalg.solve(bare.stiffness, other.stiffness)).real
    return int(ratios.min() > 0.8) - int(ratios.max() < 1.25)


def _mixed_shear(shares: NDArray, shear: NDArray, across: NDArray | float) -> NDArray:
    """In series across the interface. Along it, half in parallel: the boundary layer lies there."""
    in_series = (1 + across) / 2
    return in_series / (shares / shear).sum(axis=-1) + (1 - in_series) * (shares * shear).sum(
        axis=-1
    )


def _laminated(stiffness: NDArray, shear: NDArray, boxes: _Boxes, cell: float) -> NDArray:
    """Backus's average, in which stretching, sliding and bending across the interface jump."""
    x, y = boxes.normal.T
    across, sliding = (
        np.array([x * x, y * y, 2 * x * y]).T,
        np.array([-x * y, x * y, x * x - y * y]).T,
    )
    jumps = np.zeros((len(x), 6, 3))
    jumps[:, :3, 0], jumps[:, :3, 1], jumps[:, 3:, 2] = across, sliding, across
    law, pull, give = np.zeros((len(x), 6, 6)), np.zeros_like(jumps), boxes.hinges.give.copy()
    for own, share, series in zip(stiffness, boxes.shares.T, boxes.series.T, strict=True):
        rows = np.flatnonzero((share != 0) | (series != 0))
        traction = own @ jumps[rows]
        compliance = np.linalg.inv(jumps[rows].mT @ traction)
        law[rows] += share[rows, None, None] * (own - traction @ compliance @ traction.mT)
        pull[rows] += share[rows, None, None] * traction @ compliance
        give[rows] += series[rows, None, None] * compliance
    law += pull @ np.linalg.solve(give, pull.mT)

    # The twist jumps only within a boundary layer, so its stiffness is fitted instead.
    strains = np.stack([jumps[..., 1], np.roll(jumps[..., 1], 3, axis=1)], axis=2)
    pair = np.argsort(-boxes.shares, axis=1)[:, [0, min(1, len(shear) - 1)]]
    share = np.take_along_axis(boxes.shares, pair, 1)
    sides = strains.mT[:, None] @ stiffness[pair] @ strains[:, None]
    changes = _layer_changes(sides, shear[pair], share / share.sum(axis=1)[:, None], cell)
    changes *= boxes.length * (share[:, 1] > 0)
    parts = _parts(plain := strains.mT @ law @ strains)
    changes[::2] = changes[::2].clip(parts[::2] * [[-0.5], [-0.9]], parts[::2])
    give, height, twist = parts + changes
    fitted = np.array([[1 / give, height / give], [height / give, twist + height**2 / give]]).T
    stresses = law @ strains @ np.linalg.inv(plain)
    return law + stresses @ (fitted - plain) @ stresses.mT


def _parts(law: NDArray) -> NDArray:
    """Of a law on sliding and twist: its give, the sliding force's height, and its twisting."""
    (sliding, joint), (_, twist) = np.moveaxis(law, (-2, -1), (0, 1))
    return np.array([1 / sliding, joint / sliding, twist - joint**2 / sliding])


def _layer_changes(sides: NDArray, shear: NDArray, share: NDArray, cell: float) -> NDArray:
    """What a cut box needs in each of its `_parts`, to give the boundary layer's energy.

    The layer evens out the twisting moments on its two sides, to which the sliding force adds
    where it acts at two heights. Each side's rows reduce to one spring on the box's moment.
    """
    _, height, twist = _parts(sides)
    # The faces half a cell to either side hold this much of their own side's section.
    own = np.minimum(share + 0.5, 1)
    face = _mixed_shear(np.stack([own, 1 - own], -1), np.stack([shear, shear[:, ::-1]], -1), 0)
    spring = 1 / (face * cell + twist / (cell / 2 + np.sqrt(cell**2 / 4 + twist / shear)))
    layer = np.sqrt(twist * shear).sum(axis=1)

    def held(a: NDArray, b: NDArray) -> NDArray:
        return (spring * a * b).sum(axis=1) - (np.diff(a) * np.diff(b))[:, 0] / layer

    springs, pull, lever = ((spring * x).sum(axis=1) for x in (1, twist, height))
    mean_twist, mean_height = ((share * x).sum(axis=1) for x in (twist, height))
    give = (cell + pull) ** 2 / np.maximum(mean_twist * cell + held(twist, twist), 1e-30) - springs
    give = np.clip(give, cell / (1.5 * twist.max(axis=1)), 3 * cell / twist.min(axis=1))
    joint = (mean_height * cell + held(twist, height)) * (give + springs) / (cell + pull)
    fitted = (joint - lever) / give
    sliding = (joint**2 / (give + springs) - held(height, height) - give * fitted**2) / cell
    return np.array([sliding, fitted - mean_height, cell / give - mean_twist])


def skew_stiffness(
    grid: Grid, cells: Mixture, corners: Mixture, is_whole: tuple[NDArray, ...]
) -> tuple[NDArray, NDArray, NDArray]:
    """What joins normal strains to shear where an interface runs at an angle to the grid.

    Gives pairs of a centre and one of its corners, and the stiffness [pair, 6, 6] between them.
    `is_whole` marks the centres and the corners whose boxes are wholly solid.
    """
    steps = np.array([0, 1, grid.stride(Y), grid.stride(Y) + 1])
    skewed = []
    for mix in (cells, corners):
        scale = np.sqrt(np.einsum("kii->ki", mix.stiffness))
        relative = mix.stiffness / scale[:, None] / scale[..., None]
        is_skew = abs(relative[:, _NORMAL][..., _SHEAR]).max(axis=(1, 2)) > 1e-4
        skewed.append(mix.mixed[is_skew[mix.kind[mix.mixed]]])
    centre = np.repeat(np.union1d(skewed[0], skewed[1][:, None] + steps), 4)
    corner = centre - np.resize(steps, len(centre))
    kept = is_whole[0][centre] & is_whole[1][corner]
    kept &= np.isin(centre, skewed[0]) | np.isin(corner, skewed[1])
    centre, corner = centre[kept], corner[kept]

    first, second = cells.stiffness[cells.kind[centre]], corners.stiffness[corners.kind[corner]]
    between = (first + second)[:, _NORMAL][..., _SHEAR] / 2
    # Each quarter cell's energy must stay positive, or the plate would be unstable.
    left = np.linalg.cholesky(first[:, _NORMAL][..., _NORMAL])
    right = np.linalg.cholesky(second[:, _SHEAR][..., _SHEAR])
    correlation = np.linalg.solve(right, np.linalg.solve(left, between).mT)
    largest = np.linalg.svd(correlation, compute_uv=False)[:, 0]
    return centre, corner, (first + second) * (0.125 / np.maximum(largest / 0.95, 1))[:, None, None]
