"""How a round step scatters in three-dimensional elasticity.

Inside the rim and outside it, the motion is a sum of each stack's own modes. These are exact along
the radius, and finite elements through the thickness, so only the rim itself has a mesh.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from lamb.scattering.cylinders import Law, Medium, principal_waves, rim_waves
from lamb.steps.line import Line, through_step
from lamb.steps.stacks import Stack, Step


class Solid(NamedTuple):
    """A stack on the rim's mesh."""

    law: Law
    unknowns: NDArray  # of the rim's, which are three at each node

    @classmethod
    def of(cls, stack: Stack, line: Line) -> Self:
        bottom, top, *constants = np.array(stack).T
        within = (bottom[:, None] < line.points) & (line.points < top[:, None])
        density, *moduli, contraction, loss = np.array(constants) @ within
        modulus, sliding, shear, squeezing = np.array(moduli) * (1 - 1j * loss)
        nodes = np.flatnonzero(abs(line.values[within.any(axis=0)]).any(axis=0))
        values, slopes = line.values[:, nodes], line.slopes[:, nodes]
        both = np.hstack([slopes, values])

        def integral(a: NDArray, weight: NDArray, b: NDArray) -> NDArray:
            return a.T * (line.weights * weight) @ b

        law = Law(
            integral(values, modulus + squeezing * contraction**2, values),
            integral(values, sliding, values),
            integral(values, squeezing * contraction, slopes),
            integral(slopes, squeezing, slopes),
            integral(both, shear, both),
            block_diag(*[integral(values, density, values)] * 2),
        )
        return cls(law, (len(line.nodes) * np.arange(3)[:, None] + nodes).ravel())


def rim_mesh(plate: Stack, inside: Sequence[Stack], radius: float) -> Line:
    levels = [np.array([stack[0].bottom, *(s.top for s in stack)]) for stack in (plate, *inside)]
    return Line(through_step(levels, radius))


def elastic_t_matrix(step: Step, plate: Medium, k: NDArray, omega: NDArray, count: int) -> NDArray:
    """As `t_matrix`, for the plate model's waves. Their `k` and `omega` are in the step's units."""
    line = rim_mesh(step.plate, step.inside, step.radius)
    outside, *inside = (Solid.of(stack, line) for stack in (step.plate, *step.inside))
    solid, rows = Medium.of(outside.law, omega), np.arange(len(omega))[:, None]
    own = principal_waves(plate)
    is_alike = (np.arange(len(solid.k.T)) < len(outside.law.mass)) == (np.arange(4) < 3)[:, None]
    like = np.where(is_alike, abs(solid.k[:, None] - k[rows, own, None]), np.inf).argmin(axis=2)

    # Like waves carry like power, and move the plate the same way.
    means = [
        np.where([1, 1, 0, 0], across.sum(axis=1)[rows, waves], along.sum(axis=1)[rows, waves])
        for across, along, waves in (
            (solid.w, solid.potentials, like),
            (plate.w, plate.potentials[:, :1], own),
        )
    ]
    ratio = means[0] / means[1]
    ratio *= np.sqrt(solid.norm[rows, like] / plate.norm[rows, own] / ratio**2)
    whole = _joined(solid, outside, inside, omega, step.radius, count)
    block = whole[rows[..., None], :, like[:, :, None], like[:, None]]
    matrix = np.zeros((len(omega), count, 5, 5), complex)
    scales = ratio[:, :, None] / ratio[:, None]
    matrix[rows[..., None], :, own[:, :, None], own[:, None]] = block * scales[..., None]
    return matrix


def _joined(
    plate: Medium,
    outside: Solid,
    inside: Sequence[Solid],
    omega: NDArray,
    radius: float,
    count: int,
) -> NDArray:
    """The T-matrix between all the waves of `plate`, which is the medium of `outside`."""
    size = 1 + max(solid.unknowns[-1] for solid in (outside, *inside))
    stiffness = np.zeros((len(omega), count, size, size), complex)
    for solid in inside:
        motion, force = np.split(Medium.of(solid.law, omega).within(radius, count), 2, axis=2)
        own = solid.unknowns
        stiffness[..., own[:, None], own] += np.linalg.solve(motion.mT, force.mT).mT
    # The outgoing waves' amplitudes take the place of the motions that they give.
    outgoing, incoming, _ = rim_waves(plate, radius, count)
    own = outside.unknowns

    def unbalanced(waves: NDArray) -> NDArray:
        force = stiffness[..., own] @ waves[:, :, : len(own)]
        force[:, :, own] -= waves[:, :, len(own) :]
        return force

    load = unbalanced(incoming)
    stiffness[..., own] = unbalanced(outgoing)
    return -np.linalg.solve(stiffness, load)[:, :, own]
