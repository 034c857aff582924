"""Commands for tap tests."""

from pathlib import Path
from typing import Annotated

import typer

from platewave.commands import Force, Output, StudyFile

app = typer.Typer()


@app.command()
def tap(
    study: StudyFile,
    output: Output,
    report: Annotated[
        Path | None, typer.Option(help="Also write an HTML page of maps, taps and modes.")
    ] = None,
    wav: Annotated[Path | None, typer.Option(help="Also write the taps as sound.")] = None,
    force: Force = False,
) -> None:
    """Simulate a tap test: the sound at the microphone, one record for each tap."""
    from platewave import load_study
    from platewave.jobs.taps import run_taps

    run_taps(load_study(study), output, report=report, wav=wav, force=force)
