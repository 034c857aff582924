"""The commands, by job. They import their work only when run, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.")]
DataPath = Annotated[Path, typer.Argument(metavar="DATA", help="A recording, or a folder of them.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def given_options(context: typer.Context) -> dict[str, Any]:
    """Those left out keep the defaults of the function that does the work."""
    return {name: value for name, value in context.params.items() if value not in (None, ())}
