"""The changes that turn plate theory's own section into the equivalent of a thick step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import block_diag

from lamb.sections import Section

_AREAL = np.outer([1, 1, 0], [1, 1, 0]) / 2  # picks the strain that is alike in all directions


class Correction(NamedTuple):
    """Logarithms of factors, but for the lengths, which are in thicknesses of the plate.

    Stiffness is taken about the neutral axis, and inertia about the centre of mass.
    """

    radius: float = 0.0  # how far the rim moves out
    bending: float = 0.0
    twist: float = 0.0
    shear: float = 0.0
    mass: float = 0.0
    rotary_inertia: float = 0.0
    stretching: float = 0.0
    sliding: float = 0.0
    neutral_axis: float = 0.0  # how far it moves up
    centre_of_mass: float = 0.0

    def of(self, section: Section, thickness: float) -> Section:
        (law,), (factor,), (inertia,) = corrected(
            section.stiffness + 1j * section.loss[:6, :6],
            1.0,
            section.inertia,
            np.array([self]),
            thickness,
        )
        shear, loss = factor * section.shear, block_diag(law.imag, factor * section.loss[6:, 6:])
        return replace(section, stiffness=law.real, shear=shear, inertia=inertia, loss=loss)


def rim_radius(radius: float, shift: ArrayLike, thickness: float) -> NDArray:
    """A rim that stays outside the centre, however far it is moved in."""
    return radius * np.exp(np.multiply(shift, thickness / (radius + thickness)))


def corrected(
    stiffness: NDArray, shear: ArrayLike, inertia: NDArray, values: NDArray, thickness: float
) -> tuple[NDArray, NDArray, NDArray]:
    """A section's constants, isotropic or not, with each row of corrections."""
    _, bending, twist, shearing, mass, rotary, stretching, sliding = np.exp(values.T[:8])
    axis_shift, centre_shift = thickness * values.T[8:, :, None, None]
    along, turning = (
        np.multiply.outer(areal**0.5, _AREAL) + np.multiply.outer(rest**0.5, np.eye(3) - _AREAL)
        for areal, rest in ((stretching, sliding), (bending, twist))
    )
    axis = stiffness[:2, 3:5].real.sum() / stiffness[:2, :2].real.sum()
    change = np.block([[along, along * (axis + axis_shift) - axis * turning], [0 * along, turning]])

    centre = inertia[1] / inertia[0]
    own, centre = rotary * (inertia[2] - centre * inertia[1]), centre + centre_shift[:, 0, 0]
    mass = mass * inertia[0]
    inertia = np.stack([mass, mass * centre, own + mass * centre**2], axis=1)
    return change.mT @ stiffness @ change, np.multiply.outer(shearing, shear), inertia
