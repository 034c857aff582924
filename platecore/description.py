"""The base of all descriptions: immutable, validated when built, with one clear error."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from platecore.errors import InputError, spelt, unknown

_PAIR = re.compile(r"\[\n +([-+.\de]+),\n +([-+.\de]+),\n *\]")  # a point reads better on one line


class Description(BaseModel):
    """A table of a study file, or the same built in Python."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _first_mistake(error) from None

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in values:
                if key not in keys and key not in cls.model_fields:
                    raise unknown("key", key, keys)
        return values

    def changed(self, **values: Any) -> Self:
        """A validated copy with some values replaced."""
        return type(self)(**{**dict(self), **values})

    def to_toml(self) -> str:
        """The text of a study file, in SI numbers."""
        # `defects = []` would stop its reader from adding a [[defects]] table.
        empty = {
            n for n, f in type(self).model_fields.items() if getattr(self, n) == f.default == ()
        }
        text = tomli_w.dumps(self.model_dump(mode="json", exclude=empty, exclude_none=True))
        return _PAIR.sub(r"[\1, \2]", text)


def _as_table(value: Any) -> Any:
    is_described = isinstance(value, Description)
    return value.model_dump(mode="json", exclude_unset=True) if is_described else value


# A table that only the command it belongs to checks, so that the others need not load its code.
Table = Annotated[dict[str, Any], BeforeValidator(_as_table)]


def one_of(*kinds: type[Description]) -> BeforeValidator:
    """Marks a field whose tables choose their class by the key `kind`."""
    by_name = {kind.model_fields["kind"].default: kind for kind in kinds}

    def build(value: Any) -> Description:
        if isinstance(value, kinds):
            return value
        if not isinstance(value, Mapping) or "kind" not in value:
            raise InputError(f"needs a table with a kind: one of {', '.join(by_name)}")
        name = spelt(value["kind"])
        if name not in by_name:
            raise unknown("kind", name, by_name)
        return by_name[name](**{**value, "kind": name})

    return BeforeValidator(build)


ANY_CASE = BeforeValidator(lambda value: spelt(value) if isinstance(value, str) else value)
LISTED = BeforeValidator(  # one value stands for a list of it
    lambda value: [value] if isinstance(value, str | float | int | dict | Description) else value
)


def _first_mistake(error: ValidationError) -> InputError:
    first = error.errors()[0]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.problem, f"{key}.{cause.key}".strip("."))
    if first["type"] == "missing":
        return InputError("is missing; add it", key.strip("."))
    problem = first["msg"].replace("Input should", "should").replace("a valid tuple", "a list")
    return InputError(f"{problem}, not {first['input']!r:.80}", key.strip("."))
