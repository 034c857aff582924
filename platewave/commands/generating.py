"""Commands for generating training sets."""

from typing import Annotated

import typer

from platewave.commands import Output, StudyFile

app = typer.Typer()


@app.command()
def generate(
    study: StudyFile,
    output: Output,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Local processes; by default one for each core.")
    ] = None,
    method: Annotated[
        str, typer.Option(help="auto, or full for a grid solve of every case.")
    ] = "auto",
    force: Annotated[
        bool, typer.Option("--force", help="Start again, replacing the set in the folder.")
    ] = False,
) -> None:
    """Write a study's training set into a folder. Run it again to resume."""
    from platewave import load_study
    from platewave.jobs import generation

    generation.generate(
        load_study(study), output, scheduler=scheduler, workers=workers, method=method, force=force
    )
