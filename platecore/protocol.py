"""The cases of a campaign or a training set: where the defect goes, and at which frequencies."""

import math
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from platecore.defects import Defect
from platecore.description import LISTED, Description
from platecore.errors import InputError
from platecore.excitation import Burst
from platecore.setup import Setup
from platecore.units import Frequency, Length, Point

MAX_CASES = 2_000_000


class Case(NamedTuple):
    """One record. A group is one position with all its frequencies; pristine has no x and y."""

    label: int
    group: int
    x: float
    y: float
    frequency: float

    @property
    def is_pristine(self) -> bool:
        return math.isnan(self.x)

    def setup(self, setup: Setup, damage: Defect | None) -> Setup:
        """The plain setup of this case: at its frequency, with the damage among the defects."""
        values: dict[str, Any] = {}
        if isinstance(setup.excitation, Burst):
            values["excitation"] = setup.excitation.changed(frequency=self.frequency)
        if damage is not None and not self.is_pristine:
            values["defects"] = (*setup.defects, damage.moved((self.x, self.y)))
        return setup.plain(**values)


class Protocol(Description):
    """Each standard position, moved by each of the `shifts` in evenly spread `directions`.

    The label is the index of the standard position. `pristine` adds one more class of the same
    size, without the damage. With no `frequencies`, the excitation is used as it is.
    """

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    shifts: Annotated[tuple[Length, ...], LISTED] = ()
    directions: Annotated[int, Field(ge=1, le=360)] = 8
    frequencies: Annotated[tuple[Frequency, ...], LISTED] = ()
    pristine: bool = False

    @model_validator(mode="after")
    def _repeats_nothing(self) -> Self:
        for key, values in (("shifts", self.shifts), ("frequencies", self.frequencies)):
            if len(set(values)) < len(values):
                raise InputError("holds a value twice, which would repeat records; drop one", key)
        return self

    @property
    def offsets(self) -> tuple[Point, ...]:
        """No shift first, then each shift anticlockwise from +x."""
        angles = [2 * math.pi * turn / self.directions for turn in range(self.directions)]
        return (0.0, 0.0), *(
            (shift * math.cos(angle), shift * math.sin(angle))
            for shift in self.shifts
            for angle in angles
        )

    def cases(self, setup: Setup, damage: Defect) -> tuple[Case, ...]:
        """All cases in record order: by label, then position, then frequency."""
        frequencies, offsets = self.frequencies_of(setup), self.offsets
        standard = [*damage.points, *[(math.nan, math.nan)] * self.pristine]
        if (count := len(standard) * len(offsets) * len(frequencies)) > MAX_CASES:
            raise InputError(f"{count:,} cases are over {MAX_CASES:,}; use fewer", "dataset")
        cases: list[Case] = []
        for label, (x, y) in enumerate(standard):
            for group, (dx, dy) in enumerate(offsets, label * len(offsets)):
                point = round(x + dx, 12), round(y + dy, 12)
                if not math.isnan(x):
                    setup.check_defect(
                        damage.moved(point), "dataset.shifts" if dx or dy else "damage"
                    )
                cases += (Case(label, group, *point, frequency) for frequency in frequencies)
        return tuple(cases)

    def frequencies_of(self, setup: Setup) -> tuple[float, ...]:
        """The frequencies to use, checked against the setup's excitation and sampling."""
        if not self.frequencies:
            return (setup.excitation.centre_frequency,)
        if not isinstance(setup.excitation, Burst):
            raise InputError("cannot retune a sampled waveform; remove them", "dataset.frequencies")
        Case(0, 0, math.nan, math.nan, max(self.frequencies)).setup(setup, None)
        return self.frequencies
