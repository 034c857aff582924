"""A guided-wave test: the plate with all that is on it, the excitation and the sampling."""

from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
import shapely
from pydantic import Field, ValidationInfo, field_validator, model_validator

from platecore.defects import Crack, Defect, Delamination, Hole, Stiffener, Thinning
from platecore.description import ANY_CASE, Description
from platecore.errors import InputError
from platecore.excitation import Excitation, Sampling
from platecore.laminates import Laminate
from platecore.plate import Plate
from platecore.progress import log
from platecore.shapes import Placed
from platecore.transducers import Actuator, Sensor, Transducer
from platecore.units import mm, place, within

_SLACK = 1e-4  # of a transducer's diameter: touching an edge is allowed
Group = TypeVar("Group", bound=Placed)


def off_cut_outs(group: Group, plate: Plate | None, radius: float, name: str) -> Group:
    """Without the points of its grid that are within `radius` of a hole that the plate has."""
    if not (group.grid and plate and plate.features):
        return group
    holes = [one.geometry for f in plate.features if isinstance(f, Hole) for one in f.each()]
    points, outlines = np.array(group.points), shapely.GeometryCollection(holes)
    is_lost = shapely.dwithin(outlines, shapely.points(points), radius * (1 - 2 * _SLACK))
    if is_lost.all() or not is_lost.any():
        return group
    log.info(f"Leaving out {is_lost.sum()} of the {len(points)} points for {name}, on cut-outs")
    return group.changed(grid=None, at=points[~is_lost])


class Solver(Description):
    """`tolerance` is the relative waveform error allowed to the discretisation."""

    tolerance: Annotated[float, within(1e-3, 0.3)] = 0.02
    model: Annotated[Literal["auto", "plate", "section", "solid"], ANY_CASE] = "auto"


class Setup(Description):
    """Each actuator fires in turn, and every sensor records."""

    plate: Plate
    excitation: Excitation
    recording: Sampling
    actuators: Annotated[tuple[Actuator, ...], Field(min_length=1)]
    sensors: Annotated[tuple[Sensor, ...], Field(min_length=1)]
    defects: tuple[Defect, ...] = ()
    stiffeners: tuple[Stiffener, ...] = ()
    solver: Solver = Field(default_factory=Solver)

    def plain(self, **values: Any) -> "Setup":
        """The test alone, without a study's other tables, and with some values replaced."""
        return Setup(**{name: getattr(self, name) for name in Setup.model_fields} | values)

    @property
    def each_actuator(self) -> tuple[Actuator, ...]:
        """One for each position, in the order of the channels."""
        return tuple(one for group in self.actuators for one in group.each())

    @property
    def each_sensor(self) -> tuple[Sensor, ...]:
        return tuple(one for group in self.sensors for one in group.each())

    @property
    def each_defect(self) -> tuple[Defect, ...]:
        return tuple(one for group in self.defects for one in group.each())

    @property
    def structure(self) -> tuple[Defect | Stiffener, ...]:
        """What the pristine plate has: its own features, and its stiffeners."""
        return *(one for group in self.plate.features for one in group.each()), *self.stiffeners

    @property
    def features(self) -> tuple[Defect | Stiffener, ...]:
        """All that interrupts the plate."""
        return *self.each_defect, *self.structure

    @field_validator("actuators", "sensors")
    @classmethod
    def _skip_cut_outs(cls, groups: tuple[Transducer, ...], info: ValidationInfo) -> tuple:
        plate, role = info.data.get("plate"), str(info.field_name)
        return tuple(off_cut_outs(group, plate, group.diameter / 2, role) for group in groups)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self._check_sampling()
        for number, stiffener in enumerate(self.stiffeners, 1):
            if not self.plate.geometry.intersection(stiffener.geometry).area:
                raise InputError(f"lies off the plate, {self._extent}", f"stiffeners[{number}]")
        for key, shapes in (("plate.features", self.plate.features), ("defects", self.defects)):
            for number, group in enumerate(shapes, 1):
                for defect in group.each():
                    self.check_defect(defect, f"{key}[{number}]")
        for role, groups in (("actuators", self.actuators), ("sensors", self.sensors)):
            for number, transducers in enumerate(groups, 1):
                self._check_transducers(transducers, f"{role}[{number}]")
        return self

    @property
    def _extent(self) -> str:
        bounds = self.plate.geometry.bounds
        return (
            f"which spans {place(bounds[:2])} to {place(bounds[2:])}; move it, or check its units"
        )

    def _check_sampling(self) -> None:
        highest = self.excitation.frequency_below(0.999)
        if self.recording.sample_rate < 2 * highest:
            raise InputError(
                f"{self.recording.sample_rate / 1e3:g} kHz would alias an excitation that reaches "
                f"{highest / 1e3:.3g} kHz; use at least {np.ceil(2 * highest / 1e3):g} kHz",
                "recording.sample_rate",
            )

    def check_defect(self, defect: Defect, key: str) -> None:
        """Refuses a defect that this plate cannot have."""
        plate, outline = self.plate.geometry, defect.geometry
        if not plate.intersects(outline) or plate.touches(outline):
            raise InputError(f"{place(defect.centre)} is off the plate, {self._extent}", key)
        if outline.covers(plate):
            raise InputError(f"covers the whole plate, {self._extent}", key)
        if isinstance(defect, Thinning) and defect.remaining >= self.plate.thickness:
            raise InputError(
                f"{mm(defect.remaining)} must be less than the plate's {mm(self.plate.thickness)}; "
                "it is the thickness left, as a length",
                f"{key}.remaining",
            )
        if isinstance(defect, Crack | Delamination) and (defect.depth or 0) >= self.plate.thickness:
            raise InputError(
                f"must be less than the plate's {mm(self.plate.thickness)}; give it as a length",
                f"{key}.depth",
            )
        if isinstance(defect, Delamination) and defect.below_ply:
            sheet = self.plate.material
            plies = len(sheet.stack(self.plate.thickness)) if isinstance(sheet, Laminate) else 1
            if defect.below_ply >= plies:
                raise InputError(
                    f"must be less than the plate's number of plies, {plies}; or give a `depth`",
                    f"{key}.below_ply",
                )

    def _check_transducers(self, group: Transducer, key: str) -> None:
        points, radius = shapely.points(group.points), group.diameter * (0.5 - _SLACK)
        plate = self.plate.geometry
        outside = ~shapely.contains(plate, points) | shapely.dwithin(plate.boundary, points, radius)
        for index in np.flatnonzero(outside):
            raise InputError(
                f"the {mm(group.diameter)} disc at {place(group.points[index])} is not wholly on "
                f"the plate, {self._extent}",
                key,
            )
        for defect in self.features:
            if isinstance(defect, Hole | Crack):
                for index in np.flatnonzero(shapely.dwithin(defect.geometry, points, radius)):
                    raise InputError(
                        f"the {mm(group.diameter)} disc at {place(group.points[index])} overlaps "
                        f"the {defect.kind} at {place(defect.centre)}; move one of them",
                        key,
                    )
