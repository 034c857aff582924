"""Study files: TOML in, descriptions out, and back."""

import tomllib
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationInfo, field_validator

from platecore import InputError, Setup
from platecore.calibration import Calibration, Uncertainty
from platecore.defects import Defect
from platecore.description import Description, Table
from platecore.files import atomic_output
from platecore.setup import off_cut_outs

if TYPE_CHECKING:
    from tap import TapStudy


class Study(Setup):
    """A guided-wave test, with the defect looked for and the plans for layouts and data sets."""

    damage: Defect | None = None
    placement: Table | None = None
    dataset: Table | None = None
    rig: Table | None = None
    calibration: Calibration | None = None
    uncertainty: Uncertainty | None = None

    @field_validator("damage")
    @classmethod
    def _damage_skips_cut_outs(cls, damage: Defect | None, info: ValidationInfo) -> Defect | None:
        return damage and off_cut_outs(damage, info.data.get("plate"), 0, "damage")


def load_study(path: str | Path) -> "Study | TapStudy":
    """Read and check a study file. One with a `[tapper]` or a `[scan]` is a tap test."""
    try:
        tables = _in_lower_case(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        tables = with_paths_from(Path(path).parent, tables)
        if "tapper" in tables or "scan" in tables:
            from tap import TapStudy

            return TapStudy(**tables)
        return Study(**tables)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. A value with a unit needs quotes, as in "2 mm"'
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_wave_study(path: str | Path) -> Study:
    """The same, where only a guided-wave test will do."""
    if not isinstance(study := load_study(path), Study):
        raise InputError(f"{path} describes a tap test; run it with `platewave tap`")
    return study


def with_paths_from(folder: Path, tables: dict[str, Any]) -> dict[str, Any]:
    """A study file's tables, with each relative path in them taken from its folder."""
    tables = deepcopy(tables)
    for table in tables.values():
        for name, key in (("effects", "recorded_noise"), ("mesh", "file")):
            inner = table.get(name) if isinstance(table, dict) else None
            if isinstance(inner, dict) and isinstance(path := inner.get(key), str):
                inner[key] = str(folder.absolute() / Path(path).expanduser())
    return tables


def _in_lower_case(value: Any) -> Any:
    """A key's letter case carries no meaning."""
    if isinstance(value, list):
        return [_in_lower_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    table = {key.lower(): _in_lower_case(item) for key, item in value.items()}
    if len(table) < len(value):
        raise InputError(f"two of the keys {', '.join(value)} differ only in letter case; keep one")
    return table


def save_study(study: Description, path: str | Path, force: bool = False) -> None:
    """Write a study file, in SI numbers."""
    with atomic_output(path, force) as draft:
        draft.write_text(study.to_toml(), encoding="utf-8")
