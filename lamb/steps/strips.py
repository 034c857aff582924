"""How an endless strip scatters plane waves, in elasticity and in plate theory alike.

x runs across the strip, and waves go as exp(i(kx x + ky y - ωt)). With u_z a quarter of a cycle
from the rest, every energy is a real quadratic form in (1, kx, ky).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lamb.steps.line import Line

_SLICE = 0.1  # radians of the shortest wave
_WAVES = 3  # A0, SH0 and S0
# The strains (xx, yy, zz, yz, xz, xy) of each motion: of its slope in z, and for a unit kx and ky.
_SOLID = np.zeros((3, 6, 3))
_SOLID[0, [4, 3, 2], [0, 1, 2]] = 1
_SOLID[1, [0, 5, 4], [0, 1, 2]] = _SOLID[2, [5, 1, 3], [0, 1, 2]] = 1, 1, -1
# The same for a section's strains, of (u, v, w, ψx, ψy).
_PLATE = np.zeros((3, 8, 5))
_PLATE[0, [6, 7], [3, 4]] = 1
_PLATE[1, [0, 2, 6, 3, 5], range(5)] = _PLATE[2, [2, 1, 7, 5, 4], range(5)] = 1, 1, -1, 1, 1


class Profile(NamedTuple):
    """The unknowns through the thickness, with their energies."""

    energy: NDArray  # [3, 3, ..., unknown, unknown]: the factors on each pair of (1, kx, ky)
    mass: NDArray
    shifts: NDArray  # the unknowns of a rigid shift along each axis, [3, unknown]
    present: NDArray  # which of the unknowns that any profile on the same mesh may have

    @classmethod
    def of_solid(cls, line: Line, laws: NDArray, density: NDArray) -> Self:
        """From the material at each of the line's points. The nodes of a void are left out."""
        nodes = abs(line.values[density > 0]).any(axis=0)
        shapes = [line.slopes[:, nodes], *[line.values[:, nodes]] * 2]
        strains = np.einsum("asc,apn->apsnc", _SOLID, shapes).reshape(3, len(laws), 6, -1)
        stresses = (line.weights[:, None, None] * laws @ strains).reshape(3, 6 * len(laws), -1)
        energy = strains.reshape(stresses.shape).mT[:, None] @ stresses
        mass = np.kron(shapes[1].T * (line.weights * density) @ shapes[1], np.eye(3))
        return cls(energy, mass, np.tile(np.eye(3), nodes.sum()), nodes.repeat(3))

    @classmethod
    def of_plate(cls, law: NDArray, mass: NDArray) -> Self:
        """Of a section, or of several along leading axes."""
        energy = np.einsum("asi,...st,btj->ab...ij", _PLATE, law, _PLATE, optimize=True)
        return cls(energy, mass, np.eye(3, 5), np.ones(5, bool))

    def in_kx(self, omega: NDArray, ky: NDArray) -> Sequence[NDArray]:
        """A, B and C of the equations A + kx (B + Bᵀ) + kx² C, for each wave."""
        (a, b, c), (_, d, _), (e, f, g) = self.energy
        omega, ky = omega[:, None, None], ky[:, None, None]
        return np.broadcast_arrays(a + ky * (c + e + ky * g) - omega**2 * self.mass, b + ky * f, d)

    def stiffness(self, omega: NDArray, ky: NDArray, width: float, k: float) -> NDArray:
        """Between the two sides of a strip, whose wavenumbers are at most about `k`.

        A slice that is measured at its middle reflects nothing, however fast a wave decays in it.
        So only the travelling waves limit its width, and a few doublings make the strip.
        """
        a, b, c = self.in_kx(omega, ky)
        doublings = max(int(np.log2(k * width / _SLICE)), 3)
        step = width / 2**doublings
        own, across = a * step / 4 + c / step, a * step / 4 - c / step - 0.5j * (b + b.mT)
        left, right = own + 0.5j * (b - b.mT), own - 0.5j * (b - b.mT)
        back, n = across + 1j * (b + b.mT), a.shape[-1]
        for _ in range(doublings):
            middle = np.linalg.solve(left + right, np.concatenate([back, across], axis=-1))
            near, far = across @ middle, back @ middle
            left, across = left - near[..., :n], -near[..., n:]
            back, right = -far[..., :n], right - far[..., n:]
        return np.block([[left, across], [back, right]])


class Sides(NamedTuple):
    """The bare plate on both sides of a strip. Arrays run [wave along it, side, ...].

    Each side's travelling waves carry unit power.
    """

    present: NDArray
    k: NDArray  # kx of the three waves that leave, counted away from the strip
    means: NDArray  # and their mean motions [..., 3, axis]
    impedance: NDArray
    motion: NDArray  # of the coming waves
    load: NDArray  # on the strip, were it to stand still
    reader: NDArray  # from a motion to the leaving waves

    @classmethod
    def of(cls, plate: Profile, omega: NDArray, ky: NDArray, like: Self | None = None) -> Self:
        """Its waves are those nearest to the waves of `like`, and move the plate the same way."""
        a, b, c = plate.in_kx(omega, ky)
        n = a.shape[-1]
        lower = -np.linalg.solve(c, np.concatenate([a, b + b.mT], axis=-1))
        upper = np.broadcast_to(np.eye(n, 2 * n, n), lower.shape)
        k, shapes = np.linalg.eig(np.concatenate([upper, lower], axis=1))
        motion = shapes[:, :n].astype(complex)
        force = b.mT @ motion + c @ motion * k[:, None]
        power = np.sum(motion.conj() * force, axis=1).real
        # Those that go to the left come first, and of each half those that travel.
        order = np.lexsort((abs(k.imag), np.where(k.imag, k.imag, power) > 0))
        size = np.where(k.imag, 1, np.sqrt(abs(power)))[:, None]
        k, motion, force = (
            np.stack(np.split(np.take_along_axis(part, order[:, None], 2), 2, axis=2), axis=1)
            for part in (k[:, None], motion / size, 1j * force / size)
        )
        outward = np.array([-1, 1])[:, None, None]
        k, means = (k * outward)[:, :, 0], (plate.shifts @ plate.mass @ motion).mT
        picked = np.broadcast_to(np.eye(n, _WAVES), (*k.shape, _WAVES))
        if like:
            picked = np.eye(n)[abs(k[..., None] - like.k[:, :, None]).argmin(axis=2)].mT
            picked = picked * np.sign(np.sum(picked.mT @ means * like.means, -1).real)[:, :, None]
        inverse = np.linalg.inv(motion)
        impedance = -outward * force @ inverse
        coming, pushing = (part @ picked for part in (motion, force))
        load = outward * pushing[:, ::-1] + impedance @ coming[:, ::-1]
        k = np.sum(k[..., None] * abs(picked), axis=2)
        parts = picked.mT @ means, impedance, coming[:, ::-1], load, picked.mT @ inverse
        return cls(plate.present, k, *parts)

    def scattered(self, stiffness: NDArray) -> NDArray:
        """[..., leaving, coming] at the sides of a strip, which has every unknown of the mesh."""
        own = np.flatnonzero(np.tile(self.present, 2))
        impedance, motion, load, reader = map(_diagonal, self[3:])
        whole, forces = stiffness.copy(), np.zeros((*stiffness.shape[:-1], 2 * _WAVES), complex)
        whole[..., own[:, None], own] += impedance
        forces[..., own, :] = load
        return reader @ (np.linalg.solve(whole, forces)[..., own, :] - motion)


def _diagonal(sides: NDArray) -> NDArray:
    left, right = sides.swapaxes(0, 1)
    return np.block([[left, 0 * left], [0 * right, right]])
