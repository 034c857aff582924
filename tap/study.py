"""A tap test: the sheet on its backing, the voids under it, the tapper and the microphone."""

import math
from typing import Annotated, Literal, NamedTuple, Self, cast

import numpy as np
import shapely
from numpy.typing import NDArray
from pydantic import Field, model_validator

from platecore import InputError, Material, Plate, Sampling, Shape, Solver, material
from platecore.description import ANY_CASE, Description, Table, one_of
from platecore.materials import AnyMaterial
from platecore.shapes import Placed
from platecore.units import Coordinate, mm, place, si, within

SOUND_SPEED = 343.0  # in air at 20 °C
LOWEST_MICROPHONE = 2e-3
MAX_DEFECTS = 2000
_BLOCKS = 5  # groups along the longer side of a scan
_SLACK = 1e-9

Depth = Annotated[float, si("m"), within(1e-6, 0.4, "m", "40 mm")]


class Backing(Description):
    """What the sheet is bonded to: a layer on a fixed base, or `rigid`.

    `rim = "clamped"` holds the sheet ideally still round each void, as textbooks do.
    """

    material: AnyMaterial | None = None
    thickness: Annotated[float, si("m"), within(1e-5, 2, "m", "40 mm")] | None = None
    rigid: bool = False
    rim: Annotated[Literal["bonded", "clamped"], ANY_CASE] = "bonded"

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.material is None, self.thickness is None] != [self.rigid] * 2:
            raise InputError("needs either `material` and `thickness`, or `rigid = true` alone")
        return self


class Cavity(Shape):
    """Air under the sheet, `depth` deep. It is sealed, unless `vent` gives a hole's diameter."""

    kind: Literal["cavity"] = "cavity"
    depth: Depth
    vent: Annotated[float, si("m"), within(1e-5, 0.5, "m", "2 mm")] | None = None


class Debond(Cavity):
    """A cavity that is only a thin gap."""

    kind: Literal["debond"] = "debond"  # type: ignore[assignment]
    depth: Depth = 1e-4


class Tapper(Description):
    """A free mass with a spherical tip, which meets the sheet at `speed`."""

    mass: Annotated[float, si("kg"), within(1e-5, 2, "kg", "5 g")]
    tip_radius: Annotated[float, si("m"), within(1e-4, 0.2, "m", "3 mm")]
    speed: Annotated[float, si("m/s"), within(1e-3, 10, "m/s", "0.3 m/s")]
    material: AnyMaterial = Field(default_factory=lambda: material("steel"))


class Microphone(Description):
    """A point that moves with the tapper, at `offset` from the tapped point of the top face."""

    offset: tuple[Coordinate, Coordinate, Coordinate]

    @property
    def lead(self) -> float:
        """The time that a tap's sound takes to arrive."""
        return math.hypot(*self.offset) / SOUND_SPEED

    @model_validator(mode="after")
    def _is_in_the_air(self) -> Self:
        if (height := self.offset[2]) < LOWEST_MICROPHONE:
            where = "inside the specimen" if height < 0 else "on the sheet"
            raise InputError(
                f"a height of {mm(height)} puts the microphone {where}; z points up from the "
                f"tapped face, so give at least {mm(LOWEST_MICROPHONE)}",
                "offset",
            )
        if math.hypot(*self.offset) > 2:
            raise InputError(
                f"{place(self.offset)} is over 2 m from the tap; a bare number is in metres, "
                "so give the unit, as in '30 mm'",
                "offset",
            )
        return self


class Scan(Placed):
    """The tapped points, in the order of the records."""


class Air(Description):
    """Whether air loads the sheet from `outside` and from the `cavity`. Sound travels anyway."""

    outside: bool = True
    cavity: bool = True


class Void(NamedTuple):
    """One connected body of air under the sheet."""

    outline: shapely.Polygon
    depth: float
    vents: tuple[float, ...]


class TapStudy(Description):
    """One tap at each point of the scan, heard by the microphone."""

    plate: Plate
    backing: Backing
    defects: tuple[Annotated[Cavity | Debond, one_of(Cavity, Debond)], ...] = ()
    tapper: Tapper
    microphone: Microphone
    scan: Scan
    recording: Sampling
    air: Air = Field(default_factory=Air)
    solver: Solver = Field(default_factory=Solver)
    rig: Table | None = None
    dataset: Table | None = None

    @property
    def sheet_material(self) -> Material:
        return cast(Material, self.plate.material).at_temperature(self.plate.temperature)

    def voids(self) -> tuple[Void, ...]:
        """The defects as far as they lie under the sheet, with those that overlap joined."""
        sheet = self.plate.geometry
        cavities = [(n, one) for n, group in enumerate(self.defects, 1) for one in group.each()]
        outlines = [cavity.geometry for _, cavity in cavities]
        # Outlines that share a side, to within rounding, enclose the same air.
        joined = shapely.union_all(outlines, grid_size=_SLACK) & sheet
        tree, voids = shapely.STRtree(outlines), []
        for part in shapely.get_parts(joined):
            near = [i for i in sorted(tree.query(part)) if _overlap(outlines[i], part)]
            if not near:
                continue
            (first, cavity), *others = members = [cavities[i] for i in near]
            for number, other in others:
                if not math.isclose(other.depth, cavity.depth):
                    raise InputError(
                        f"overlaps defects[{first}], but is {mm(other.depth)} deep against "
                        f"{mm(cavity.depth)}; give both one depth, or move them apart",
                        f"defects[{number}]",
                    )
            vents = tuple(c.vent for _, c in members if c.vent)
            voids.append((near[0], Void(part, cavity.depth, vents)))
        return tuple(void for _, void in sorted(voids, key=lambda pair: pair[0]))

    def labels(self) -> NDArray:
        """For each tap, 1 over a defect and 0 on a bonded area."""
        outlines = shapely.union_all([void.outline for void in self.voids()])
        return shapely.contains_xy(outlines, np.array(self.scan.points)).astype(np.int64)

    def groups(self) -> NDArray:
        """For each tap, its square block of the scan: a block goes whole to training or to test."""
        points = np.array(self.scan.points)
        points -= points.min(axis=0)
        side = (points.max() + _SLACK) / _BLOCKS
        column, row = (points // side).astype(np.int64).T
        return np.unique(row * _BLOCKS + column, return_inverse=True)[1]

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.solver.model not in ("auto", "plate"):
            raise InputError("a tap test has only the model 'plate'; remove it", "solver.model")
        if not isinstance(self.plate.material, Material):
            raise InputError(
                "a tap test takes only an isotropic sheet, not a laminate; name one, or give its "
                "youngs_modulus, poisson_ratio and density",
                "plate.material",
            )
        if self.plate.features:
            raise InputError(
                "a tap test takes only a uniform sheet, without cut-outs, pockets or pads; "
                "remove them, or give the plate by its `outline` and `thickness`",
                "plate.features",
            )
        if (count := sum(len(group.points) for group in self.defects)) > MAX_DEFECTS:
            raise InputError(f"{count:,} are over {MAX_DEFECTS:,}; split the specimen", "defects")
        sheet = self.plate.geometry
        extent = f"which spans {place(sheet.bounds[:2])} to {place(sheet.bounds[2:])}"
        points = np.array(self.scan.points)
        off = ~shapely.intersects_xy(sheet.buffer(_SLACK), points)
        if off.any():
            raise InputError(
                f"the tap at {place(points[off][0])} is off the sheet, {extent} ({off.sum()} of "
                f"{len(points)} taps are); move the scan, or check its units",
                "scan",
            )
        for number, group in enumerate(self.defects, 1):
            key = f"defects[{number}]"
            for cavity in group.each():
                if not _overlap(cavity.geometry, sheet):
                    raise InputError(
                        f"{place(cavity.centre)} is off the sheet, {extent}; move it", key
                    )
            if group.depth > (self.backing.thickness or math.inf) + _SLACK:
                raise InputError(
                    f"{mm(group.depth)} is deeper than the backing's "
                    f"{mm(self.backing.thickness or 0)}; lessen it, or thicken the backing",
                    f"{key}.depth",
                )
            if group.vent and math.pi * group.vent**2 / 4 > 1.001 * group.geometry.area:
                raise InputError(f"{mm(group.vent)} is wider than the cavity", f"{key}.vent")
        if any(void.outline.area > (1 - 1e-6) * sheet.area for void in self.voids()):
            raise InputError(f"leave nothing bonded of the sheet, {extent}; enlarge it", "defects")
        return self


def _overlap(a: shapely.Geometry, b: shapely.Geometry) -> bool:
    return (a & b).area > 1e-5 * min(a.area, b.area)
