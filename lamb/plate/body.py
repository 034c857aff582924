"""The body that the grid models: an outline, the sections over it, and its supports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.modes.curves import plate_layers
from lamb.sections import Layup, Section, plane_stress, sheet_layers
from platecore import Attachment, Crack, Hole, InputError, Plate, SectionRegion, Stiffener, Thinning
from platecore.defects import Defect

Step = Attachment | Stiffener | Thinning


class Region(NamedTuple):
    geometry: shapely.Geometry
    section: Section


class Hinge(NamedTuple):
    """What the corners of a step give, as so many metres of the section on its thinner side."""

    bending: float
    shear: float
    stretching: float
    sliding: float


class Hinged(NamedTuple):
    """A step with a hinge all round it, and a correction of each section that it is part of."""

    step: Step
    hinge: Hinge
    corrected: Callable[[Section], Section]


class Flap(NamedTuple):
    """The layers on one side of a delamination, which carry no step."""

    geometry: shapely.Geometry
    section: Section
    face: str


class Support(NamedTuple):
    """A side that is held: clamped, or else simply supported. The plate lies on its left."""

    line: shapely.LineString
    is_clamped: bool


class Slit(NamedTuple):
    """A crack, or the axis of a slender hole, whose tips a grid would blunt."""

    line: shapely.LineString
    width: float


class Stack(NamedTuple):
    geometry: shapely.Geometry
    layup: Layup


@dataclass(frozen=True, eq=False)
class Body:
    solid: shapely.Geometry
    section: Section  # wherever no region lies
    regions: tuple[Region, ...] = ()  # they do not overlap
    supports: tuple[Support, ...] = ()  # anticlockwise
    slits: tuple[Slit, ...] = ()
    stacks: tuple[Stack, ...] = ()  # the bare plate's first
    hinges: tuple[tuple[shapely.Polygon, Hinge], ...] = ()  # along these outlines
    flaps: tuple[Flap, ...] = ()

    @property
    def sections(self) -> tuple[Section, ...]:
        return self.section, *(region.section for region in self.regions)

    def section_at(self, point: tuple[float, float]) -> Section:
        return self.sections[self.kinds_at(*np.array(point))]

    def kinds_at(self, x: NDArray, y: NDArray) -> NDArray:
        """Which of the sections each point has."""
        kinds = np.zeros(x.shape, int)
        for number, region in enumerate(self.regions, 1):
            kinds[shapely.intersects_xy(region.geometry, x, y)] = number
        return kinds


def open_lines(plate: Plate) -> list[tuple[NDArray, float]]:
    """The outward normal n and the offset c of each line n·x = c past which waves are absorbed."""
    lines = []
    corners = np.array(plate.corners)
    for start, normal, kind in zip(*_outward_sides(plate), strict=True):
        if kind == "open":
            if (corners - start).dot(normal).max() > 1e-9:
                raise InputError(
                    "an open side faces another part of the plate; open only sides on the "
                    "outline's convex hull, or all of them",
                    "plate.edges",
                )
            lines.append((normal, float(normal @ start)))
    return lines


def unbounded_as_box(plate: Plate) -> Plate:
    """A plate that is open all round has no shape to speak of."""
    if any(kind != "open" for _, _, kind in plate.sides):
        return plate
    outline = shapely.box(*plate.geometry.bounds).exterior.coords[:-1]
    return plate.changed(size=None, outline=outline, edges="open")


def _outward_sides(plate: Plate) -> tuple[NDArray, NDArray, list[str]]:
    """The start, outward normal and kind of each side that has a length."""
    starts, ends, kinds = zip(*(side for side in plate.sides if side[0] != side[1]), strict=True)
    along = np.subtract(ends, starts)
    normals = along[:, ::-1] * [1, -1] / np.linalg.norm(along, axis=1, keepdims=True)
    return np.array(starts), normals * (1 if plate.geometry.exterior.is_ccw else -1), list(kinds)


def _extended_sides(plate: Plate, depth: float) -> list[tuple[NDArray, str]]:
    """The start and kind of each side, once the open ones have moved out by `depth`."""
    starts, normals, kinds = _outward_sides(plate)
    shifts = depth * (np.array(kinds) == "open")
    sides = []
    for i, start in enumerate(starts):
        pair, both = normals[[i - 1, i]], shifts[[i - 1, i]]
        if abs(np.linalg.det(pair)) > 0.3:
            sides.append((start + np.linalg.solve(pair, both), kinds[i]))
        else:  # nearly in line, so the two would meet far away
            joint = kinds[i - 1] if kinds[i] == "open" else kinds[i]
            sides += [(start + both[0] * pair[0], joint), (start + both[1] * pair[1], kinds[i])]
    return sides


def plate_body(
    plate: Plate,
    features: Sequence[Defect | Stiffener | Region | Hinged | Flap],
    shear_factor: float,
    absorber_depth: float = 0.0,
) -> Body:
    """The body of a plate with its defects and stiffeners, reaching on into any absorbers."""
    sides = _extended_sides(plate, absorber_depth)
    outline = shapely.Polygon([start for start, _ in sides]).buffer(0)
    turn = 1 if plate.geometry.exterior.is_ccw else -1
    supports = tuple(
        Support(shapely.LineString([start, end][::turn]), kind == "clamped")
        for (start, kind), (end, _) in zip(sides, sides[1:] + sides[:1], strict=True)
        if kind in ("clamped", "simply-supported") and not np.allclose(start, end, 0, 1e-12)
    )[::turn]
    solid = outline - shapely.union_all(
        [f.geometry for f in features if isinstance(f, Hole)] or shapely.Polygon()
    )
    layers = plate_layers(plate)
    bare = Section.of(layers, shear_factor)

    stacks = [Stack(solid, Layup(layers, bare.faces[0]))]
    steps = [f.step if isinstance(f, Hinged) else f for f in features]
    # Material is lost before anything is bonded on, whatever the order in the study.
    for step in sorted(steps, key=lambda f: not isinstance(f, Thinning)):
        if isinstance(step, Step):
            geometry = _running_on(step, plate, absorber_depth).geometry
            stacks = _overlaid(stacks, geometry, step, plate)
    regions = [Region(s.geometry, s.layup.section(shear_factor)) for s in stacks[1:]]
    hinges = []
    for step, hinge, corrected in (f for f in features if isinstance(f, Hinged)):
        hinges.append((geometry := _running_on(step, plate, absorber_depth).geometry, hinge))
        regions = [
            Region(area, corrected(own) if (area & geometry).area > area.area / 2 else own)
            for area, own in regions
        ]
    for feature in features:
        if isinstance(feature, SectionRegion | Region):
            regions = [Region(r.geometry - feature.geometry, r.section) for r in regions]
            section = feature.section if isinstance(feature, Region) else _given(feature, bare)
            regions.append(Region(feature.geometry & solid, section))
    regions = [Region(areas(r.geometry), r.section) for r in regions if r.geometry.area > 0]
    through = (f for f in steps if isinstance(f, Hole) or (isinstance(f, Crack) and not f.depth))
    slits = tuple(filter(None, map(slit_of, through)))
    flaps = tuple(f for f in features if isinstance(f, Flap) and (f.geometry & solid).area)
    return Body(solid, bare, tuple(regions), supports, slits, tuple(stacks), tuple(hinges), flaps)


def slit_of(feature: Crack | Hole | Thinning) -> Slit | None:
    if isinstance(feature, Crack):
        return Slit(feature.geometry, 0.0)
    corners = shapely.get_coordinates(feature.geometry.oriented_envelope)
    sides = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    short = sides[:2].argmin()
    axis = shapely.LineString((corners[1:] + corners[:-1])[short::2] / 2)
    is_slender = axis.length > 3 * sides[short] and feature.geometry.buffer(1e-9).covers(axis)
    return Slit(axis, sides[short]) if is_slender else None


def areas(geometry: shapely.Geometry) -> shapely.MultiPolygon:
    """Without the lines and points that an intersection leaves where shapes only touch."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.MultiPolygon([part for part in parts if part.area > 0])


def _running_on(feature: Step, plate: Plate, depth: float) -> Step:
    """A stiffener that reaches an open side runs on, or its end would reflect."""
    if not isinstance(feature, Stiffener):
        return feature
    ends = np.array([feature.start, feature.end])
    outward = (ends - ends[::-1]) / np.linalg.norm(ends[1] - ends[0])
    leaves = [any(n @ end >= c - 1e-9 for n, c in open_lines(plate)) for end in ends]
    start, end = ends + 3 * depth * outward * np.array(leaves)[:, None]
    return feature.model_copy(update={"start": tuple(start), "end": tuple(end)})


def _overlaid(
    stacks: list[Stack],
    geometry: shapely.Geometry,
    feature: Step,
    plate: Plate,
) -> list[Stack]:
    covered = []
    for stack in stacks:
        if (common := areas(stack.geometry & geometry)).area > 0:
            covered.append(Stack(common, altered(stack.layup, feature, plate)))
    return [s._replace(geometry=s.geometry - geometry) for s in stacks] + covered


def altered(layup: Layup, step: Step, plate: Plate) -> Layup:
    """What a step makes of it."""
    if not isinstance(step, Thinning):
        added = sheet_layers(step.material, step.thickness, plate.temperature)
        if step.face == "top":
            return Layup(layup.layers + added, layup.bottom)
        return Layup(added + layup.layers, layup.bottom - step.thickness)
    left = layup.between(*left_by(step.face, step.remaining, plate.thickness))
    if np.ptp(left.levels) < 1e-3 * plate.thickness:
        raise InputError("thinning leaves no plate where it lies; use a hole", "defects")
    return left


def left_by(face: str, remaining: float, thickness: float) -> tuple[float, float]:
    """The z between which a thinning leaves the plate."""
    floor = (thickness - remaining) * {"top": 0, "both": 0.5, "bottom": 1}[face] - thickness / 2
    return floor, floor + remaining


def _given(region: SectionRegion, bare: Section) -> Section:
    bare = bare.averaged()
    stiffness = bare.stiffness.copy()
    stiffness[:3, 3:] = stiffness[3:, :3] = 0
    stiffness[3:, 3:] = region.bending_stiffness * plane_stress(region.poisson_ratio)
    inertia = np.array([region.mass, 0.0, region.rotary_inertia])
    return replace(bare, stiffness=stiffness, shear=region.shear_stiffness, inertia=inertia)
