"""The few frequencies at which a step is fitted."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lamb.modes.waves import Waves

WEIGHTS = np.array([0.14, 0.36, 0.36, 0.14])
DAMPING = 0.03  # a record of a few dozen cycles cannot tell a sharper resonance


class Band(NamedTuple):
    omega: float
    spread: float  # its standard deviation, relative to that

    @classmethod
    def of(cls, waves: Waves) -> Self:
        mean = np.average(waves.omega, weights=waves.energy)
        spread = np.sqrt(np.average((waves.omega / mean - 1) ** 2, weights=waves.energy))
        return cls(mean, min(spread, 0.45))

    @property
    def samples(self) -> NDArray:
        return self.omega * (1 + self.spread * np.array([-1.5, -0.5, 0.5, 1.5]))
