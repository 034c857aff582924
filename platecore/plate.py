"""The plate: its outline, thickness, material, edges and temperature."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import shapely
from pydantic import Field, PlainValidator, SerializeAsAny, model_validator

from platecore.defects import Feature
from platecore.description import Description
from platecore.errors import InputError, spelt, unknown
from platecore.laminates import Laminate, SheetMaterial
from platecore.materials import ROOM_TEMPERATURE
from platecore.mesh import Mesh
from platecore.shapes import Corners
from platecore.units import Length, Point, Temperature, Thickness, mm

Edge = Literal["free", "clamped", "simply-supported", "open"]
EDGES: tuple[Edge, ...] = ("free", "clamped", "simply-supported", "open")
SIDES = ("bottom", "right", "top", "left")  # y = 0 first, then anticlockwise


def _edge(name: Any) -> Edge:
    if spelt(name) not in EDGES:
        raise unknown("edge", str(name), EDGES)
    return spelt(name)  # type: ignore[return-value]


def _edges(value: Any) -> Edge | tuple[Edge, ...]:
    if isinstance(value, dict):
        for side in value.keys() - set(SIDES):
            raise unknown("side", side, SIDES)
        value = [value.get(side, "free") for side in SIDES]
    return tuple(map(_edge, value)) if isinstance(value, list | tuple) else _edge(value)


class _FromMesh(Description):
    """The keys of a plate that bear on how its mesh is read."""

    mesh: Mesh
    thickness: Thickness | None = None
    material: SheetMaterial
    edges: dict[str, Annotated[Edge, PlainValidator(_edge)]] = Field(default_factory=dict)
    features: tuple[Feature, ...] = ()


class Plate(Description):
    """A flat plate: a rectangle of `size` with a corner at the origin, or a polygon `outline`.

    `edges` is one kind for all sides, a table by side (left, right, bottom, top), or a list
    with one kind for each side, starting from the outline's first corner. `features` are the
    cut-outs, pockets and pads that it has by design, which a baseline keeps.

    A `mesh` gives the outline, the features and if it can the thickness, and is then forgotten.
    The table of `edges` may name its tags.
    """

    size: tuple[Length, Length] | None = None
    outline: Corners | None = None
    thickness: Thickness
    material: SheetMaterial
    edges: Annotated[SerializeAsAny[Edge | tuple[Edge, ...]], PlainValidator(_edges)] = "free"
    temperature: Temperature = ROOM_TEMPERATURE
    features: tuple[Feature, ...] = ()
    mesh: Mesh | None = Field(None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _mesh_is_read(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("mesh") is None:
            return values
        from platecore.mesh.plates import plate_keys

        for key in values.keys() - cls.model_fields.keys():
            raise unknown("key", key, cls.model_fields)
        for key in (key for key in ("size", "outline") if values.get(key) is not None):
            raise InputError(f"has both `mesh` and `{key}`; keep one")
        if isinstance(values["mesh"], str | Path):
            raise InputError('needs its unit: write { file = "panel.msh", unit = "mm" }', "mesh")
        by_tag = isinstance(values.get("edges", {}), Mapping)
        keys = _FromMesh.model_fields.keys() - (() if by_tag else {"edges"})
        given = _FromMesh(**{key: values[key] for key in keys & values.keys()})
        read = plate_keys(given.mesh, given.thickness, given.material, given.edges)
        read["features"] += given.features
        return {**values, **read, "mesh": None} | ({} if by_tag else {"edges": values["edges"]})

    @model_validator(mode="after")
    def _is_a_plate(self) -> Self:
        if (self.size is None) == (self.outline is None):
            raise InputError("needs exactly one of `size`, `outline` and `mesh`")
        left, bottom, right, top = self.geometry.bounds
        if self.thickness > (width := min(right - left, top - bottom)):
            raise InputError(
                f"{mm(self.thickness)} is more than the plate's width, {mm(width)}; "
                "a bare number is in metres, so give the unit, as in '2 mm'",
                "thickness",
            )
        if not isinstance(self.edges, str) and len(self.edges) != len(self.corners):
            raise InputError(
                f"has {len(self.edges)} kinds for {len(self.corners)} sides; give one for each",
                "edges",
            )
        if isinstance(self.material, Laminate):
            self.material.stack(self.thickness)
        heated = abs(self.temperature - ROOM_TEMPERATURE) > 1e-6
        if heated and self.material.modulus_per_kelvin is None:
            raise InputError(
                "would have no effect; give the material a `modulus_per_kelvin`, the relative "
                "change of its Young's modulus (-4.5e-4 for aluminium)",
                "temperature",
            )
        return self

    @property
    def corners(self) -> tuple[Point, ...]:
        if self.size:
            x, y = self.size
            return (0.0, 0.0), (x, 0.0), (x, y), (0.0, y)
        return self.outline or ()

    @property
    def geometry(self) -> shapely.Polygon:
        return shapely.Polygon(self.corners)

    @property
    def sides(self) -> tuple[tuple[Point, Point, Edge], ...]:
        """The start, end and kind of each side."""
        corners = self.corners
        kinds = (self.edges,) * len(corners) if isinstance(self.edges, str) else self.edges
        return tuple(zip(corners, corners[1:] + corners[:1], kinds, strict=True))
