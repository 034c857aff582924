"""The paper's rankings: actuators by summed magnitude, then sensors by its equations 6 and 7."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from placement.constraints import Constraints
from placement.survey import Survey

KNEES = 10  # as many as the paper marks
_EXTREME = 3  # counts this near either end of the curve are not suggested


@dataclass(frozen=True, eq=False)
class Rankings:
    """Arrays are in the order of the study's candidates."""

    actuators: NDArray  # Σ|reflected wave| over the usable sensors and all positions
    sensors: NDArray  # equation 6, with the best actuators
    curve: NDArray  # equation 7: the mean of the k best usable sensors, from k = 1

    @classmethod
    def of(cls, survey: Survey, rules: Constraints) -> Self:
        usable = (rules.barred == "")[rules.first_sensor :]
        actuators = len(survey.positions) * survey.magnitude[:, usable].sum(axis=1)
        best = [i for i in rules.fixed if i < rules.first_sensor]
        for index in ranked(actuators).tolist():
            fits = rules.movable[index] and not rules.clash[index, best].any()
            if fits and len(best) < rules.counts[0]:
                best.append(index)
        sensors = survey.magnitude[best].sum(axis=0)
        curve = np.cumsum(np.sort(sensors[usable])[::-1]) / np.arange(1, usable.sum() + 1)
        return cls(actuators, sensors, curve)

    @property
    def knees(self) -> NDArray:
        """The sensor counts at which the curve's slope changes most, the sharpest first."""
        return 2 + ranked(abs(np.diff(self.curve, 2)))[:KNEES]

    @property
    def suggested_count(self) -> int:
        """The sharpest knee that is not at an extreme of the curve."""
        inner = (k for k in self.knees if _EXTREME < k <= len(self.curve) - _EXTREME)
        return int(next(inner, min(_EXTREME + 1, len(self.curve))))


def ranked(values: NDArray) -> NDArray:
    """Indices from the largest value down."""
    return np.argsort(-values, kind="stable")
