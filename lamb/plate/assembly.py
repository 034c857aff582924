"""Builds the operator of a body on a grid."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from lamb.plate import edges
from lamb.plate.body import Body
from lamb.plate.flaps import Coupling, joined, relative_body
from lamb.plate.masses import masses
from lamb.plate.mixing import mixture, skew_stiffness
from lamb.plate.pieces import Band
from lamb.plate.strains import CARRIED, OF_LAW, law_pairs, plate_strains, skew_strains
from lamb.plate.supports import Supports
from lamb.stencil.grid import (
    BENDING,
    CENTRE,
    CORNER,
    FIELDS,
    IN_PLANE,
    LATTICES,
    STRAINS,
    Y_FACE,
    Grid,
    X,
    Y,
)
from lamb.stencil.operator import Operator, Pairs, pair_matrix, strain_rows


class Contraction(NamedTuple):
    """The bare plate's change of thickness under stretching, as a mass on a spring."""

    inertia: float
    omega: float


def assemble(
    body: Body,
    grid: Grid,
    fields: tuple[str, ...] = BENDING,
    contraction: Contraction | None = None,
    dtype: DTypeLike = np.float64,
    omega: float = 0.0,
) -> Operator:
    """The operator. Its damping is the loss at ω that regions have over the bare plate's own."""
    assembly = _Assembly(body, grid, fields, dtype)
    contraction = contraction or Contraction(0, 1)
    operator = assembly.operator(contraction, omega)
    if not assembly.coupling:
        return operator
    relative = _Assembly(relative_body(body), grid, fields[:-1], dtype, is_all_edge=True)
    added = sparse.vstack(assembly.added, "csr")
    return joined(operator, relative.operator(contraction, omega), added, assembly.coupling)


class _Assembly:
    def __init__(
        self,
        body: Body,
        grid: Grid,
        fields: tuple[str, ...],
        dtype: DTypeLike,
        is_all_edge: bool = False,
    ) -> None:
        self.body, self.grid, self.fields, self.dtype = body, grid, fields, dtype
        self.skew = skew_strains([*body.sections, *(f.section for f in body.flaps)], fields)
        self.strains = plate_strains(grid, fields, self.skew)
        self.band = band = Band(body, grid, 2 * bool(self.skew), is_all_edge)
        self.coupling = Coupling(body, band, fields) if body.flaps else None
        self._rows: dict[tuple[str, int], sparse.csr_array] = {}
        self.mixtures = [mixture(body, band, lattice) for lattice in LATTICES]
        self.around = [edges.surroundings(band, axis) for axis in (X, Y)]
        self.supports = Supports(body, band)
        self.weights = [pieces.weight for pieces in band.pieces]
        for axis in (X, Y):
            self.weights[1 << axis] = self._shear_weight(axis)
        self.law: Pairs = {}
        self.loss: Pairs = {}
        self.edge_strains: list[sparse.csr_array] = []
        self.edge_sites: list[NDArray] = []
        self.edge_names: list[str] = []
        self.edge_laws: list[sparse.sparray] = []
        self.added: list[sparse.csr_array] = []  # to those strains, by the motion of any flaps

    def operator(self, contraction: Contraction, omega: float) -> Operator:
        band, cells = self.band, self.mixtures[CENTRE]
        mass = masses(band, self.mixtures, self.around, self.weights, self.fields, self.dtype)
        self.supports.clamp(mass)
        tied = self.supports.tie(mass, self.fields, self.around)
        shares = {n: self._add_lattice(n, tied) for n in LATTICES if self._names(n)}
        if self.body.regions and not any(CARRIED[name].lattice == CENTRE for name in self.skew):
            self._add_skew(shares[CENTRE] == 1, shares[CORNER] == 1)
        if "e" in self.fields:
            self._add_contraction(mass, shares[CENTRE], contraction)
        strain, law = (
            sparse.vstack(self.edge_strains, "csr"),
            sparse.block_diag(self.edge_laws, "csr"),
        )
        strain.eliminate_zeros()
        law.eliminate_zeros()
        extra_loss = np.maximum(cells.loss_factor - self.body.section.loss_factor, 0)
        damping = (omega * extra_loss).astype(self.dtype)[cells.kind]
        if self.loss:  # at edges and interfaces a drag stands in for it
            is_plain = (shares[CENTRE] > 0) & (cells.kind < len(self.body.sections))
            damping[~is_plain] += (omega * cells.mean_loss)[cells.kind[~is_plain]]
        return Operator(
            self.grid,
            {field: FIELDS[field] for field in self.fields},
            self.strains,
            self.law,
            mass,
            band.with_doubles(damping),
            strain,
            law,
            self.edge_sites,
            band.homes,
            self.loss,
            omega,
            self.edge_names,
        )

    def _names(self, lattice: int) -> tuple[str, ...]:
        """The strains on a lattice that a section has a stiffness for."""
        own = [n for n in OF_LAW if n in self.strains and STRAINS[n].lattice == lattice]
        return *own, *(name for name in self.skew if CARRIED[name].lattice == lattice)

    def _plain(self, name: str, sites: NDArray) -> sparse.csr_array:
        return strain_rows(self.grid, self.fields, self.band.count, self.strains, name, sites)

    def _add_lattice(self, lattice: int, tied: sparse.csr_array | None) -> NDArray:
        """Adds a lattice's strains. Returns each site's weight for the plain differences."""
        band, names = self.band, self._names(lattice)
        pieces, weight = band.pieces[lattice], self.weights[lattice]
        kept = np.flatnonzero(pieces.in_core & (weight > 0))
        sites, weight = pieces.site[kept], weight[kept]
        plain = [name.removeprefix("mean ") for name in names]
        rows = [self._on(name, lattice)[kept] for name in plain]
        rows = rows if tied is None else [row @ tied for row in rows]
        is_edge = (np.bincount(sites)[sites] > 1) | np.isin(sites, band.by_flaps) | band.is_all_edge
        for name, row in zip(names, rows, strict=True):
            is_edge |= (
                abs(row.sorted_indices() - self._plain(name, sites).sorted_indices()).sum(axis=1)
                > 1e-9
            )

        share = band.share[lattice].astype(self.dtype)
        share[band.core] = 0
        share[sites[~is_edge]] = weight[~is_edge]
        kind, at_edge = self.mixtures[lattice].kind, {}
        table = law_pairs(self.mixtures[lattice].law, self.grid, tuple(self.strains), lattice)
        losses = np.array([section.loss for section in self.body.sections])
        for pair, values in law_pairs(losses, self.grid, tuple(self.strains), lattice).items():
            if values.any():
                self.loss[pair] = (
                    np.append(values, 0).astype(self.dtype)[kind.clip(max=len(losses))] * share
                )
        for pair, values in table.items():
            self.law[pair] = values.astype(self.dtype)[kind]
            self.law[pair] *= share
            at_edge[pair] = (values[kind[sites]] * weight)[is_edge]
        self.edge_strains += [row[np.flatnonzero(is_edge)] for row in rows]
        self.edge_sites += [sites[is_edge]] * len(names)
        self.edge_names += names
        if self.coupling:
            self.added += [self.coupling.rows(n, lattice, kept[is_edge], self._on) for n in plain]
        self.edge_laws.append(pair_matrix(at_edge, names))
        return share

    def _shear_weight(self, axis: int) -> NDArray:
        lattice = 1 << axis
        band, mix = self.band, self.mixtures[lattice]
        pieces, own = band.pieces[lattice], band.unknowns(lattice)
        twist = mix.stiffness[:, 5, 5] - mix.stiffness[:, 2, 5] ** 2 / mix.stiffness[:, 2, 2]
        if self.skew:  # the layer also bends across the edge, and the means double its width
            across = 4 - axis
            twist = 4 * (
                twist - mix.stiffness[:, across, 5] ** 2 / mix.stiffness[:, across, across]
            )
        shear = mix.shear * mix.shear_form[:, axis, axis]
        width = (
            np.sqrt(twist.clip(0.01 * mix.stiffness[:, 5, 5]) / shear)[mix.kind[pieces.site]]
            / self.grid.cell[1 - axis]
        )
        box = band.total(own, pieces.weight)[own]
        fitted = edges.shear_weight(box, self.around[axis][..., own], width, self.grid.sharpening)
        # Round a crack's tip, two pieces share one unknown.
        fitted *= np.where(
            box > 0, pieces.weight / np.maximum(box, 1e-30), 1 / np.bincount(own)[own]
        )
        is_free = pieces.in_core & ~self.supports.hold(lattice, pieces.site)
        return np.where(is_free, fitted, pieces.weight)

    def _on(self, name: str, lattice: int) -> sparse.csr_array:
        """The rows that give a strain at a lattice's pieces from a flattened state."""
        if (name, lattice) not in self._rows:
            self._rows[name, lattice] = self._new_rows(name, lattice)
        return self._rows[name, lattice]

    def _new_rows(self, name: str, lattice: int) -> sparse.csr_array:
        band, (own, terms, _) = self.band, STRAINS[name]
        if own != lattice:
            axes = (Y, X) if own == Y_FACE else (X, Y)
            return edges.mean(band, own, axes, self.weights[own]) @ self._on(name, own)
        shape = len(band.pieces[lattice].site), len(self.fields) * band.count
        total, gain = sparse.csr_array(shape), self.supports.strain_gain(lattice)
        for field, axis in terms:
            if axis is None:
                rows = edges.selection(band.unknowns(lattice), band.count, gain)
            else:
                rows = edges.difference(band, lattice, axis, gain)
            columns = rows.indices + np.int64(self.fields.index(field) * band.count)
            total += sparse.csr_array((rows.data, columns, rows.indptr), shape)
        return total

    def _add_skew(self, *is_whole: NDArray) -> None:
        *ends, stiffness = skew_stiffness(
            self.grid, self.mixtures[CENTRE], self.mixtures[CORNER], is_whole
        )
        if not len(stiffness):
            return
        (centres, row), (corners, column) = (np.unique(end, return_inverse=True) for end in ends)
        normal, shear, scale = self._names(CENTRE), self._names(CORNER), self.grid.scale

        def block(a: str, b: str) -> sparse.coo_array:
            values = stiffness[:, IN_PLANE.index(a), IN_PLANE.index(b)] / (scale(a) * scale(b))
            return sparse.coo_array((values, (row, column)))

        between = sparse.block_array([[block(a, b) for b in shear] for a in normal])
        self.edge_strains += [self._plain(name, centres) for name in normal]
        self.edge_strains += [self._plain(name, corners) for name in shear]
        self.edge_sites += [centres] * len(normal) + [corners] * len(shear)
        self.edge_names += normal + shear
        self.edge_laws.append(sparse.block_array([[None, between], [between.T, None]]))

    def _add_contraction(self, mass: Pairs, share: NDArray, spring: Contraction) -> None:
        """Adds the energy of (εxx + εyy - e)², and the inertia of e."""
        mix, scale = self.mixtures[CENTRE], self.grid.scale
        relative = np.minimum(mix.thickness / self.body.section.thickness, 1) ** 3
        inertia = (spring.inertia * relative).astype(self.dtype)[mix.kind] * share
        signs = {"exx": 1, "eyy": 1, "ezz": -1}
        for a, b in combinations_with_replacement(signs, 2):
            energy = float(spring.omega**2 * signs[a] * signs[b] / (scale(a) * scale(b))) * inertia
            self.law[a, b] = np.add(energy, self.law.get((a, b), 0), out=energy)
        mass["e", "e"] = np.pad(inertia / scale("ezz") ** 2, (0, len(self.band.homes)))
