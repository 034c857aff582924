"""Domain randomisation: draws a specimen's own copy of a study's tables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import shapely
from numpy.random import Generator

from learn.generation.recipe import Distribution
from learn.generation.rules import Rule, rule_for
from platecore import (
    Attachment,
    Crack,
    Delamination,
    Hole,
    InputError,
    Laminate,
    Material,
    Shape,
    Thinning,
)
from platecore.calibration import stiffened
from platecore.description import Description
from platecore.errors import under, unknown
from platecore.shapes import Placed
from platecore.units import within
from tap import Cavity, Debond

Path = tuple[str, ...]
_KINDS: list[dict[str, type[Description]]] = [
    {
        kind.model_fields["kind"].default: kind
        for kind in (Hole, Thinning, Attachment, Crack, Delamination)
    },
    {"cavity": Cavity, "debond": Debond},
]
_OUTLINES = ("diameter", "size", "polygon")
_CORNERS, _LOBES = 32, np.arange(2, 6)


class Flaws(Description):
    """What can be drawn although no study states it. The defaults are perfection."""

    gain: Annotated[float, within(-100, 100)] = 1.0
    bond: Annotated[float, within(0.05, 1)] = 1.0
    irregularity: Annotated[float, within(0, 0.3)] = 0.0
    stiffness: Annotated[float, within(0.1, 10)] = 1.0


_FLAWS_OF = {
    "plate": ("stiffness",),
    "actuators": ("gain", "bond"),
    "sensors": ("gain", "bond"),
    "microphone": ("gain",),
    "damage": ("irregularity",),
    "defects": ("irregularity",),
}


class Column(NamedTuple):
    """What is stored with each record. `axes` follow the record's own."""

    values: Any
    unit: str | None = None
    axes: tuple[str, ...] = ()


@dataclass
class Draw:
    """The tables that were varied, and every drawn value."""

    tables: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)

    def flaw(self, table: str, name: str) -> Any:
        """For each member of the table, or one value for all."""
        perfect = Flaws.model_fields[name].default
        column = self.columns.get(f"{table}_{name}", Column(perfect))
        return np.nan_to_num(column.values, nan=perfect)


@dataclass(frozen=True)
class Variation:
    """Rules by table, by the number of a table in a list (0 for all), and by path within it."""

    rules: dict[tuple[str, int, Path], Rule]

    @classmethod
    def of(cls, random: Mapping[str, Distribution], tables: Mapping[str, Any]) -> "Variation":
        """`tables` holds the parts of the study that may vary."""
        rules: dict[tuple[str, int, Path], Rule] = {}
        for text in sorted(random, key=lambda text: (not text.endswith(".kind"), text)):
            try:
                table, number, path = where = _parsed(text, tables)
                members = [one for n, one in _members(tables[table]) if number in (0, n)]
                kinds = [
                    _kinds_like(members[0])[name]
                    for (other, n, key), rule in rules.items()
                    if (other, key) == (table, ("kind",)) and (0 in (n, number) or n == number)
                    for name in rule.choices
                ]
                rules[where] = _rule(random[text], table, path, members, kinds)
            except InputError as error:
                raise InputError(error.problem, f"dataset.random.{text}") from None
        return cls(rules)

    def varies(self, table: str, key: str | None = None) -> bool:
        return any(t == table and key in (None, path[0]) for t, _, path in self.rules)

    def pinned(self) -> Iterator[tuple[str, "Variation"]]:
        """A copy for each choice of each rule, which always makes that choice."""
        for where, rule in self.rules.items():
            for choice, name in zip(rule.choices, rule.names, strict=True):
                only = replace(rule, choices=(choice,), names=(name,), weights=None)
                yield (
                    f"{where[0]}.{'.'.join(where[2])} = {name}",
                    Variation(self.rules | {where: only}),
                )

    def draw(self, tables: Mapping[str, Any], rng: Generator) -> Draw:
        """Each member of a list has its own draws. A table that is None has none."""
        draw = Draw()
        for table in dict.fromkeys(table for table, _, _ in self.rules):
            mine = {(n, path): rule for (t, n, path), rule in self.rules.items() if t == table}
            varied, values = [], []
            for number, member in _members(tables[table]):
                rules = {path: mine[n, path] for n, path in sorted(mine) if n in (0, number)}
                with under(table):
                    member, drawn = _varied(member, rules, rng) if member else (None, {})
                varied.append(member)
                values.append(drawn)
            is_list = isinstance(tables[table], tuple)
            draw.tables[table] = tuple(varied) if is_list else varied[0]
            stored = {path: rule for (_, path), rule in mine.items()}
            draw.columns |= _columns(table, stored, values, is_list)
        return draw


def _members(table: Any) -> list[tuple[int, Any]]:
    """Each thing at one position, with the number of the table that it comes from."""
    if not isinstance(table, tuple):
        return [(0, table)]
    return [
        (number, one)
        for number, group in enumerate(table, 1)
        for one in (group.each() if isinstance(group, Placed) else [group])
    ]


def _parsed(text: str, tables: Mapping[str, Any]) -> tuple[str, int, Path]:
    head, *path = text.split(".")
    match = re.fullmatch(r"(.*)\[(\d+)\]", head)
    table, number = (match[1], int(match[2])) if match else (head, 0)
    if table not in tables:
        raise InputError(f"cannot be drawn: {unknown('table', table, tables)}")
    if not tables[table]:
        raise InputError(f"the study has no {table}; add them, or remove this line")
    count = len(tables[table]) if isinstance(tables[table], tuple) else 0
    if match and not 1 <= number <= count:
        raise InputError(f"the study has {count} [[{table}]] tables, and they count from 1")
    if not path:
        raise InputError(f"is a whole table; draw its keys, as {table}.KEY")
    if path[:2] == ["material", "ply"] and path[2:]:
        del path[1]  # a laminate passes the keys that it lacks on to its plies
    return table, number, tuple({"from": "start", "to": "end"}.get(key, key) for key in path)


def _kinds_like(member: Description) -> dict[str, type[Description]]:
    return next((kinds for kinds in _KINDS if type(member) in kinds.values()), {})


def _rule(
    given: Distribution, table: str, path: Path, members: list[Any], kinds: list[type[Description]]
) -> Rule:
    key, *deeper = path
    if key == "material" and deeper:
        materials = [one.material for one in members if getattr(one, "material", None)]
        if not materials and not any("material" in kind.model_fields for kind in kinds):
            raise InputError(f"the study's {table} has no material to vary")
        if deeper[0] not in Laminate.model_fields:
            materials = [_of_plies(m) if isinstance(m, Laminate) else m for m in materials]
        return _rule(given, "material", tuple(deeper), materials, [] if materials else [Material])
    fields = {name: Flaws.model_fields[name] for name in _FLAWS_OF.get(table, ())}
    for kind in kinds or [one.__class__ for one in members]:
        fields |= kind.model_fields
    fields.pop("grid", None)
    if key == "kind" and not deeper and (known := _kinds_like(members[0])):
        names = tuple(str(name).strip().lower() for name in given.choices or ())
        if not names:
            raise InputError('has no range; list the kinds, as { choices = ["hole", ...] }')
        for name in set(names) - set(known):
            raise unknown("kind", name, known)
        return Rule(None, choices=names, weights=given.weights, names=names)
    if key not in fields:
        raise unknown("key", key, fields)
    if deeper:
        raise unknown("key", deeper[0], Distribution.model_fields)
    if (table, key) == ("damage", "at") and given.choices:
        raise InputError("takes no choices; list the positions in the [damage] table")
    nominals = [_nominal(one, key) for one in members if hasattr(one, key)]
    return rule_for(given, key, fields[key], nominals or [_nominal(Flaws(), key)])


def _of_plies(laminate: Laminate) -> Any:
    """The one material that they are made of."""
    materials = {laminate.ply, *(row.material for row in laminate.plies or ())} - {None}
    if len(materials) > 1:
        raise InputError(
            "the plies are of several materials; list whole laminates, as material.choices"
        )
    return materials.pop()


def _nominal(member: Any, key: str) -> Any:
    if key == "at":
        return member.centre
    if key in Flaws.model_fields:
        return Flaws.model_fields[key].default
    return getattr(member, key, None)


def _varied(member: Any, rules: dict[Path, Rule], rng: Generator) -> tuple[Any, dict[Path, Any]]:
    """A key that the member's kind lacks is left undrawn."""
    kind, values, drawn = type(member), dict(member), dict[Path, Any]()
    for key in dict.fromkeys(path[0] for path in sorted(rules, key=lambda p: (p != ("kind",), p))):
        if key not in kind.model_fields and key not in Flaws.model_fields:
            continue
        value = _nominal(member, key)
        if rule := rules.get((key,)):
            value, drawn[key,] = rule.draw(value, rng)
        if deeper := {path[1:]: rule for path, rule in rules.items() if path[:-1] == (key,)}:
            if value is None:
                raise InputError("is missing; add it", key)
            value, inner = _varied(value, deeper, rng)
            drawn |= {(key, *path): stored for path, stored in inner.items()}
        if key == "kind":
            kind = _kinds_like(member)[value]
            values = {name: values[name] for name in values if name in kind.model_fields}
        if key in _OUTLINES and issubclass(kind, Shape):
            values |= {other: None for other in _OUTLINES if (other,) not in rules}
        values[key] = value
    Flaws(**{key: values.pop(key) for key in Flaws.model_fields if key in values})
    varied = kind(**values)
    if isinstance(varied, Laminate) and (
        of_plies := {path: rule for path, rule in rules.items() if path[0] not in values}
    ):
        ply, inner = _varied(_of_plies(varied), of_plies, rng)
        table = [row.changed(material=ply) for row in varied.plies or ()]
        varied, drawn = varied.changed(**{"plies": table} if table else {"ply": ply}), drawn | inner
    if factor := drawn.get(("stiffness",)):
        varied = stiffened(varied, factor)
    if isinstance(varied, Shape) and (irregularity := drawn.get(("irregularity",))):
        varied = _roughened(varied, irregularity, rng)
        drawn["outline",] = np.array(varied.geometry.exterior.coords[:-1])
    return varied, drawn


def _roughened(shape: Shape, irregularity: float, rng: Generator) -> Shape:
    """The shape with two to five lobes, which move its rim by this share of its radius, RMS."""
    turn = np.arange(_CORNERS) / _CORNERS
    rim = shapely.line_interpolate_point(shape.geometry.exterior, turn, normalized=True)
    lobes = rng.standard_normal((len(_LOBES), 2)) @ [1, 1j] / _LOBES
    wave = (np.exp(2j * np.pi * np.outer(turn, _LOBES)) @ lobes).real
    scale = 1 + irregularity * wave / wave.std()
    corners = shape.centre + (shapely.get_coordinates(rim) - shape.centre) * scale[:, None]
    return shape.changed(diameter=None, size=None, angle=0.0, polygon=corners.tolist())


def _columns(
    table: str, rules: dict[Path, Rule], members: list[dict[Path, Any]], is_list: bool
) -> dict[str, Column]:
    """Every specimen has the same columns, whatever applied to it."""
    if ("irregularity",) in rules:
        rules = rules | {("outline",): Rule("m", (_CORNERS, 2))}
    columns = {}
    for path, rule in rules.items():
        values = np.array([drawn.get(path, rule.missing) for drawn in members])
        values = values if is_list else values[0]
        axes = (table.removesuffix("s"),) * is_list + ("corner",) * (len(rule.shape) == 2)
        name = "_".join((table, *path))
        if rule.shape:
            for index, axis in enumerate("xyz"[: rule.shape[-1]]):
                columns[f"{name}_{axis}"] = Column(values[..., index], rule.unit, axes)
        else:
            columns[name] = Column(values, rule.unit, axes)
    return columns
