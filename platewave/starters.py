"""The bundled studies, to start one's own from."""

from importlib.resources import files
from pathlib import Path

from platecore.errors import unknown
from platecore.files import atomic_output


def examples() -> dict[str, str]:
    """The text of each bundled study, by name."""
    folder = files("platewave") / "examples"
    found = (file for file in folder.iterdir() if file.name.endswith(".toml"))
    return {f.name[:-5]: f.read_text(encoding="utf-8") for f in sorted(found, key=lambda f: f.name)}


def new_study(name: str | Path, example: str | None = None, force: bool = False) -> Path:
    """Write NAME.toml: the given example, else the one called NAME, else the coin panel."""
    path = Path(name if str(name).lower().endswith(".toml") else f"{name}.toml")
    texts = examples()
    example = example or (path.stem if path.stem in texts else "coin_panel")
    if example not in texts:
        raise unknown("example", example, texts)
    with atomic_output(path, force) as draft:
        draft.write_text(texts[example], encoding="utf-8")
    return path
