"""How the fundamental modes of a laminate vary with direction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lamb.modes.curves import dispersion
from lamb.sections import Layer
from platecore import InputError, Plate
from platecore.units import to_si

_MAX_DIRECTIONS = 3600


@dataclass(frozen=True, eq=False)
class Polar:
    """One mode at one frequency, for each direction of its wavevector."""

    direction: NDArray  # from x, evenly round the circle
    phase_speed: NDArray
    group_speed: NDArray  # its part along the wavevector

    @property
    def skew(self) -> NDArray:
        """The angle by which the energy's direction leads the wavevector's."""
        step, speed = self.direction[1] - self.direction[0], self.phase_speed
        slope = (np.roll(speed, -1) - np.roll(speed, 1)) / (2 * step)
        return np.arctan(slope / speed)

    @property
    def energy_speed(self) -> NDArray:
        """Of a packet, which travels towards `direction + skew`."""
        return self.group_speed / np.cos(self.skew)


def polar(
    plate: Plate | Sequence[Layer], frequency: float | str, directions: int = 180
) -> dict[str, Polar]:
    """The three modes that have no cut-off, by name."""
    if not 8 <= directions <= _MAX_DIRECTIONS or directions % 2:
        raise InputError(f"{directions} is not an even number from 8 to {_MAX_DIRECTIONS}")
    angles = 2 * np.pi * np.arange(directions) / directions
    # Opposite directions are alike. A hair off the principal ones, the modes keep their names.
    half = [dispersion(plate, to_si(frequency, "Hz"), a + 1e-5) for a in angles[: directions // 2]]
    lowest = ("A0", "S0", "SH0", "L0", "L1", "L2")
    names = [name for name in lowest if all(name in curves.modes for curves in half)][:3]
    return {
        name: Polar(
            angles,
            np.tile([curves[name].phase_speed[0] for curves in half], 2),
            np.tile([curves[name].group_speed[0] for curves in half], 2),
        )
        for name in names
    }
