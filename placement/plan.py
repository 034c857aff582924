"""The `[placement]` table: what to choose, by which score, and under which conditions."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from platecore import InputError, Shape
from platecore.description import ANY_CASE, LISTED, Description
from platecore.errors import spelt, unknown
from platecore.shapes import Points
from platecore.units import Distance, Frequency, si, to_si, within

Score = Literal["reflection", "coverage", "separation", "paper"]


def _score(name: Any) -> str:
    if spelt(name) not in get_args(Score):
        raise unknown("score", str(name), get_args(Score))
    return spelt(name)


def _as_difference(value: Any) -> Any:
    """A spread of 5 °C is 5 K, not 278 K."""
    return re.sub(r"(°|deg(ree)?)? ?C\s*$", "K", value) if isinstance(value, str) else value


def _level(value: Any) -> Any:
    """Noise is in the sensors' own unit, metres or volts."""
    unit = "V" if isinstance(value, str) and value.strip().endswith("V") else "m"
    return to_si(value, unit)


Count = Annotated[int, Field(ge=1, strict=True)]
Noise = Annotated[float, BeforeValidator(_level), Field(gt=0)]
Spread = Annotated[float, si("K"), BeforeValidator(_as_difference), within(0, 100, "K", "5 K")]


class Placement(Description):
    """How many of a study's actuators and sensors to keep, and what makes a layout good.

    The counts include the fixed transducers. `noise`, `gluing_error` (along each axis) and
    `temperature_spread` are standard deviations.
    """

    actuators: Count = 1
    sensors: Count | None = None  # by default, the sharpest knee of the paper's curve
    score: Annotated[Score, BeforeValidator(_score)] = "coverage"
    signature: Annotated[Literal["envelope", "waveform"], ANY_CASE] = "envelope"  # what is matched
    frequencies: Annotated[tuple[Frequency, ...], LISTED] = ()

    min_spacing: Distance | None = None
    keep_out: Annotated[tuple[Shape, ...], LISTED] = ()
    fixed_actuators: Points = ()
    fixed_sensors: Points = ()

    noise: Noise | None = None
    gluing_error: Annotated[float, si("m"), within(0, 0.05, "m", "0.5 mm")] = 0.5e-3
    temperature_spread: Spread = 0.0
    false_alarm: Annotated[float, within(1e-12, 0.4)] = 1e-3
    detection: Annotated[float, within(0.01, 0.999999)] = 0.9
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _has_room_for_the_fixed(self) -> Self:
        for role, count, fixed in (
            ("actuators", self.actuators, self.fixed_actuators),
            ("sensors", self.sensors, self.fixed_sensors),
        ):
            if count is not None and len(fixed) > count:
                raise InputError(
                    f"holds {len(fixed)} positions, which conflicts with `{role}` = {count}; "
                    f"the count includes the fixed ones, so raise it or fix fewer",
                    f"fixed_{role}",
                )
        return self
