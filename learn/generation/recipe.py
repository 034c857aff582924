"""The `[dataset]` table: which records a training set holds, and what varies among them."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from platecore.description import LISTED, Description
from platecore.effects import Decibels, RigEffects
from platecore.errors import InputError, unknown
from platecore.protocol import Protocol

MAX_RECORDS = 1_000_000_000

Given = float | str | tuple[float | str, ...]  # in the unit of the key that it is drawn for


class Distribution(Description):
    """How one value is drawn.

    Uniform from `min` to `max`, or within `spread` of the mean; normal with `std`, cut off at any
    `min` and `max`; or one of the `choices`. The `mean` is the study's own value unless given.
    """

    min: Given | None = None
    max: Given | None = None
    log: bool | None = None
    mean: Given | None = None
    std: Given | None = None
    spread: Given | None = None
    choices: Annotated[tuple[Any, ...], Field(min_length=1)] | None = None
    weights: tuple[Annotated[float, Field(gt=0)], ...] | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        given = {key for key, value in self if value is not None}
        forms = [
            ({"min", "max"}, {"log"}),
            ({"spread"}, {"mean"}),
            ({"std"}, {"mean", "min", "max"}),
            ({"choices"}, {"weights"}),
        ]
        if not any(needed <= given <= needed | optional for needed, optional in forms):
            raise InputError(
                f"{' and '.join(sorted(given)) or 'an empty table'} is no distribution; give "
                "`min` and `max`, a `spread`, a `std`, or `choices`"
            )
        if self.choices and self.weights and len(self.weights) != len(self.choices):
            raise InputError(f"needs one for each of the {len(self.choices)} choices", "weights")
        return self


def _distributions(table: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each distribution in nested or dotted tables, under a path such as "defects[2].depth"."""
    if isinstance(table, Distribution):
        yield path, table
    elif isinstance(table, Mapping):
        own = {key: table[key] for key in table if key in Distribution.model_fields}
        if path and (own or not table):
            yield path, own
        for key in table:
            if own and key not in own and not path.endswith("material"):
                raise InputError(unknown("key", key, Distribution.model_fields).problem, path)
            if key not in own or not path:
                inner = re.sub(r"\.(\d+)(?=\.|$)", r"[\1]", f"{path}.{key}")
                yield from _distributions(table[key], inner.strip("."))
    elif not path:
        raise InputError("needs a table, such as plate.thickness = ['1.9 mm', '2.1 mm']")
    elif not isinstance(table, list | tuple):
        yield path, {"choices": [table]}
    elif len(table) == 2:
        yield path, {"min": table[0], "max": table[1]}
    else:
        raise InputError(
            "a list is a range, [min, max]; for others write { choices = [...] }", path
        )


def _by_path(table: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path, distribution in _distributions(table):
        if path in found:
            raise InputError("is drawn twice; keep one", path)
        found[path] = distribution
    return dict(sorted(found.items()))


class Recipe(Protocol):
    """The protocol's cases, each at every `snr` and with `noise_draws` draws of the `effects`.

    A specimen is one position of the damage, or one tapped sheet, and has its own draw of all
    that is in `random`. The cases repeat with new specimens until there are `records` records.
    """

    records: Annotated[int, Field(ge=1, le=MAX_RECORDS)] | None = None
    taps: Annotated[int, Field(ge=1)] | None = None
    snr: Annotated[tuple[Decibels, ...], LISTED] = ()
    noise_draws: Annotated[int, Field(ge=1, le=100_000)] = 1
    effects: RigEffects = Field(default_factory=RigEffects)
    random: Annotated[dict[str, Distribution], BeforeValidator(_by_path)] = Field(
        default_factory=dict
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.snr and (self.effects.white_snr is not None or "effects.white_snr" in self.random):
            raise InputError("and `effects.white_snr` both set the white noise; keep one", "snr")
        if self.frequencies and "excitation.frequency" in self.random:
            raise InputError("cannot be listed and drawn as well; keep one", "frequencies")
        if self.noise_draws > 1 and not self.is_noisy:
            raise InputError("would repeat records; add an `snr` or some `effects`", "noise_draws")
        return self

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def is_noisy(self) -> bool:
        """Whether two records of one shot differ."""
        drawn = any(path.startswith("effects.") for path in self.random)
        return bool(self.snr) or self.effects.is_random or drawn

    @property
    def copies(self) -> int:
        """The records made from each simulated shot."""
        return max(len(self.snr), 1) * self.noise_draws
