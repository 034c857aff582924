"""Sections: what first-order shear plate theory keeps of a stack of layers.

A point at height z above the bare plate's mid-plane moves in the plane by u + zψ and up by w.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from platecore import Laminate, Material, Ply
from platecore.laminates import strain_turning

PLANE_STRAINS, SHEAR_STRAINS = [0, 1, 5], [4, 3]  # of a material: (xx, yy, xy), and (xz, yz)
MOTIONS = "u", "v", "w", "px", "py"
_SLICES = 50  # of a layer, for integrals through it


class Layer(NamedTuple):
    material: Material | Ply
    thickness: float


class Layup(NamedTuple):
    """Bonded layers, from z = `bottom` up."""

    layers: tuple[Layer, ...]
    bottom: float

    @property
    def levels(self) -> NDArray:
        """The z of each face and interface."""
        return self.bottom + np.cumsum([0, *(layer.thickness for layer in self.layers)])

    def between(self, low: float, high: float) -> "Layup":
        levels = self.levels.clip(low, high)
        left = zip(self.layers, np.diff(levels).tolist(), strict=True)
        return Layup(tuple(Layer(one.material, h) for one, h in left if h > 1e-12), levels[0])

    def section(self, shear_factor: float) -> "Section":
        return Section.of(self.layers, shear_factor, self.bottom)


def sheet_layers(sheet: Material | Laminate, thickness: float, kelvin: float) -> tuple[Layer, ...]:
    """From the bottom up. Like plies that touch make one layer."""
    if isinstance(sheet, Material):
        return (Layer(sheet.at_temperature(kelvin), thickness),)
    layers: list[Layer] = []
    for ply, own in sheet.stack(thickness, kelvin):
        material = ply.material if isinstance(ply.material, Material) else ply
        below = layers.pop().thickness if layers and layers[-1].material == material else 0
        layers.append(Layer(material, below + own))
    return tuple(layers)


@dataclass(frozen=True, eq=False)
class Section:
    """Where it is anisotropic, its scalar properties are means over all directions."""

    stiffness: NDArray  # [[A, B], [B, D]] on (εxx, εyy, γxy, κxx, κyy, κxy)
    shear: float
    inertia: NDArray  # the mass and its first and second moments about z = 0
    faces: tuple[float, float]  # z of the bottom and the top
    loss_factor: float = 0.0
    shear_form: NDArray = field(default_factory=lambda: np.eye(2))  # on (γxz, γyz), over `shear`
    # What a laminate loses beyond `loss_factor`: imaginary parts of the stiffness, shear last.
    loss: NDArray = field(default_factory=lambda: np.zeros((8, 8)))
    heaviness: float = 1.0  # the mass that moves across the plate, over that which moves along it

    @classmethod
    def of(cls, layers: Sequence[Layer], shear_factor: float, bottom: float | None = None) -> Self:
        """Bonded layers, stacked upwards from z = `bottom`; by default centred on z = 0."""
        h = np.array([layer.thickness for layer in layers])
        materials = [layer.material for layer in layers]
        bottom = -h.sum() / 2 if bottom is None else bottom
        z = bottom + np.cumsum(h) - h / 2
        laws, shears = map(np.array, zip(*map(plate_laws, materials), strict=True))
        law = np.zeros((8, 8), complex)
        law[:6, :6] = through_thickness(h, z, laws)
        law[6:, 6:] = shear_factor * np.tensordot(h, shears, 1)
        if all(isinstance(material, Material) for material in materials):
            modulus = laws[:, 0, 0].real
            bending = modulus * h * (h**2 / 12 + (z - np.average(z, weights=modulus * h)) ** 2)
            loss_factor = np.average([m.loss_factor for m in materials], weights=bending)  # type: ignore[union-attr]
            loss = 0 * law.real
        else:
            loss_factor = least_loss(law[None])
            loss = excess_loss(law, loss_factor)
        shear = np.trace(law[6:, 6:].real) / 2
        inertia = moments(h, z) @ [m.density for m in materials]
        faces = bottom, bottom + h.sum()
        form = law[6:, 6:].real / shear
        return cls(law[:6, :6].real, shear, inertia, faces, loss_factor, form, loss)

    @property
    def law(self) -> NDArray:
        """The whole stiffness, with the two shear strains last."""
        law = np.pad(self.stiffness, (0, 2))
        law[6:, 6:] = self.shear * self.shear_form
        return law

    @property
    def mass_matrix(self) -> NDArray:
        """On the `MOTIONS`."""
        matrix = np.diag(self.inertia[[0, 0, 0, 2, 2]] * [1, 1, self.heaviness, 1, 1])
        matrix[[0, 1, 3, 4], [3, 4, 0, 1]] = self.inertia[1]
        return matrix

    def strained(self, change: NDArray) -> Self:
        """The section that takes each strain as this one takes `change` times it."""
        return self.with_law(change.T @ self.law @ change, change.T @ self.loss @ change)

    def with_law(self, law: NDArray, loss: NDArray) -> Self:
        shear = np.trace(law[6:, 6:]) / 2
        form = law[6:, 6:] / shear
        return replace(self, stiffness=law[:6, :6], shear=shear, shear_form=form, loss=loss)

    @cached_property
    def _mean(self) -> NDArray:
        return over_directions(self.stiffness)

    def averaged(self) -> Self:
        """The isotropic section that is this one's mean over all directions."""
        return replace(
            self,
            stiffness=self._mean,
            loss_factor=self.loss_factor + self.mean_loss,
            shear_form=np.eye(2),
            loss=0 * self.loss,
        )

    @property
    def mean_loss(self) -> float:
        """The loss factor that `loss` adds to bending."""
        return over_directions(self.loss[:6, :6])[3, 3] / self._mean[3, 3]

    @cached_property
    def correlation(self) -> NDArray:
        """Between any two strains of the law, from 0 to 1."""
        size = np.sqrt(np.diag(self.law))
        return (abs(self.law) + abs(self.loss)) / size / size[:, None]

    @cached_property
    def is_isotropic(self) -> bool:
        size = np.sqrt(np.diag(self.stiffness))
        gaps = (self.stiffness - self._mean) / size / size[:, None], self.shear_form - np.eye(2)
        return all(abs(gap).max() < 1e-9 for gap in gaps) and not self.loss.any()

    @property
    def mass(self) -> float:
        return self.inertia[0]

    @property
    def hinge_compliances(self) -> NDArray:
        """Of a unit length, in bending, shear, stretching and sliding, each by itself.

        Each is a matrix on the forces across a cut: its pull, its slide, its moment and its shear.
        """
        forces = np.array([[-self.neutral_axis, 0, 1, 0], *np.eye(4)[[3, 0, 1]]])
        stiffness = np.array([self.bending_stiffness, self.shear, *self._mean[[0, 2], [0, 2]]])
        return forces[:, None] * forces[..., None] / stiffness[:, None, None]

    @property
    def neutral_axis(self) -> float:
        return self._mean[0, 3] / self._mean[0, 0]

    @property
    def bending_stiffness(self) -> float:
        """About the section's own neutral axis."""
        return self._mean[3, 3] - self._mean[0, 3] ** 2 / self._mean[0, 0]

    @property
    def rotary_inertia(self) -> float:
        """About the section's own centre of mass."""
        return self.inertia[2] - self.inertia[1] ** 2 / self.mass

    @property
    def thickness(self) -> float:
        return self.faces[1] - self.faces[0]

    @property
    def is_coupled(self) -> bool:
        """Whether bending it also stretches the plane z = 0."""
        offsets = abs(self.stiffness[:3, 3:]).max() / self._mean[0, 0], self.inertia[1] / self.mass
        return bool(max(map(abs, offsets)) > 1e-6 * self.thickness)

    @property
    def plate_speed(self) -> float:
        """The speed of S0 at low frequency."""
        return (self._mean[0, 0] / self.mass) ** 0.5

    @property
    def shear_speed(self) -> float:
        """The speed of SH0."""
        return (self._mean[2, 2] / self.mass) ** 0.5

    @property
    def haste(self) -> float:
        """A bound on how much faster than the mean any wave is in its best direction."""
        if self.is_isotropic:
            return 1.0
        blocks = (np.linalg.eigvalsh(self.stiffness[i : i + 3, i : i + 3])[-1] for i in (0, 3))
        return float(np.sqrt(np.divide(list(blocks), self._mean[[0, 3], [0, 3]]).max()))

    def flexural_squares(self, omega: NDArray | float) -> NDArray:
        """k² of the travelling and of the evanescent flexural wave, along a new first axis."""
        shear = self.mass * omega**2 / self.shear
        rotary = self.rotary_inertia * omega**2 / self.bending_stiffness
        root = omega * np.sqrt(
            ((shear - rotary) / omega) ** 2 / 4 + self.mass / self.bending_stiffness
        )
        return np.array([(shear + rotary) / 2 + root, (shear + rotary) / 2 - root])

    def flexural_wavenumber(self, omega: NDArray | float) -> NDArray:
        return np.sqrt(self.flexural_squares(omega)[0])

    def flexural_mode(self, k: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """ω, and the amplitudes of w and of div ψ for a unit modal mass."""
        m, inertia, d, s = self.mass, self.rotary_inertia, self.bending_stiffness, self.shear
        middle = (m * (d * k**2 + s) + inertia * s * k**2) / 2
        square = d * s * k**4 / (middle + np.sqrt(middle**2 - m * inertia * d * s * k**4))
        slope = s * k / (d * k**2 + s - inertia * square)
        w = (m + inertia * slope**2) ** -0.5
        return np.sqrt(square), w, w * slope * k


def moments(h: NDArray, z: NDArray) -> NDArray:
    """The integrals of 1, z and z² through layers of thickness h, centred on z."""
    return np.array([h, h * z, h * z**2 + h**3 / 12])


def through_thickness(h: NDArray, z: NDArray, laws: NDArray) -> NDArray:
    """[[A, B], [B, D]] of such layers, from their laws in plane stress."""
    return np.einsum("abl,lij->aibj", moments(h, z)[[[0, 1], [1, 2]]], laws).reshape(6, 6)


def plane_stress(poisson_ratio: float) -> NDArray:
    """The isotropic law on (εxx, εyy, γxy), for a unit plate modulus."""
    nu = poisson_ratio
    return np.array([[1, nu, 0], [nu, 1, 0], [0, 0, (1 - nu) / 2]])


@lru_cache(maxsize=256)
def plate_laws(material: Material | Ply) -> tuple[NDArray, NDArray]:
    """The complex stiffness in plane stress, and in transverse shear."""
    law = material.elasticity
    relaxed = law - np.outer(law[2], law[2]) / law[2, 2]
    return relaxed[np.ix_(PLANE_STRAINS, PLANE_STRAINS)], law[np.ix_(SHEAR_STRAINS, SHEAR_STRAINS)]


def over_directions(stiffness: NDArray) -> NDArray:
    """The mean of a law on (εxx, εyy, γxy), and on any curvatures after them."""
    blocks = stiffness.reshape(len(stiffness) // 3, 3, -1, 3)
    like, unlike = blocks[:, 0, :, 0] + blocks[:, 1, :, 1], blocks[:, 0, :, 1] + blocks[:, 1, :, 0]
    areal, shear = (like + unlike) / 4, (like - unlike + 4 * blocks[:, 2, :, 2]) / 8
    return np.kron(areal, plane_stress(1)) + np.kron(shear, plane_stress(-1))


def section_turning(angle: float) -> NDArray:
    """From a section's strains to those in turned axes."""
    strain = strain_turning(angle)
    turn = np.pad(np.kron(np.eye(2), strain[PLANE_STRAINS][:, PLANE_STRAINS]), (0, 2))
    turn[6:, 6:] = strain[SHEAR_STRAINS][:, SHEAR_STRAINS]
    return turn


def block_change(section: Section, values: NDArray, axes: NDArray) -> NDArray:
    """Of the strains, that alters stretching, bending and shear each by itself.

    The 6, 6 and 3 values are relative, and apply to the strains that `axes` makes of a section's.
    """
    change, back = np.zeros((8, 8)), np.linalg.inv(axes)
    change[np.nonzero(np.triu(np.kron(np.eye(3), np.ones((3, 3))))[:8, :8])] = values / 2
    root = np.sqrt(np.diag(back.T @ section.law @ back))
    return np.eye(8) + back @ ((change + change.T) * root / root[:, None]) @ axes


def least_loss(laws: NDArray) -> float:
    """The loss factor that every strain of these complex laws has at least."""
    size = np.sqrt(np.einsum("lii->li", laws.real))[..., None]
    laws = laws / size / size.mT
    return max(float(np.linalg.eigvals(np.linalg.solve(laws.real, laws.imag)).real.min()), 0)


def excess_loss(law: NDArray, loss_factor: float) -> NDArray:
    """The imaginary part of a law beyond that of a uniform loss factor."""
    size = np.sqrt(np.diag(law.real))
    excess = law.imag - loss_factor * law.real
    return excess * (abs(excess) > 1e-9 * size * size[:, None])


def shear_factor(material: Material | Ply) -> float:
    """The factor that makes long flexural waves exact to second order in thickness."""
    return 5 / (6 - material.poisson_ratio) if isinstance(material, Material) else 5 / 6


def shear_for_wave(k: float, omega: float, bending: float, mass: float, rotary: float) -> float:
    """The shear stiffness with which a section's flexural wave has this ω at k."""
    bending, moving = bending * k**2 - rotary * omega**2, mass * omega**2
    return moving * bending / (bending * k**2 - moving)


def stack_shear_factor(layers: Sequence[Layer]) -> float:
    """The one that gives the shear of plain bending its true energy. A soft core lowers it."""
    laws = [plate_laws(layer.material) for layer in layers]
    modulus = np.repeat([np.trace(plane.real[:2, :2]) / 2 for plane, _ in laws], _SLICES)
    shear = np.repeat([np.trace(across.real) / 2 for _, across in laws], _SLICES)
    h = np.repeat([layer.thickness / _SLICES for layer in layers], _SLICES)
    z = np.cumsum(h) - h / 2
    moment = modulus * h * (z - np.average(z, weights=modulus * h))
    stress = np.cumsum(moment) - moment / 2
    return float((stress @ h) ** 2 / (stress**2 @ (h / shear)) / (shear @ h))
