"""Commands for choosing transducer layouts."""

from typing import Annotated

import typer

from platewave.commands import Force, Output, StudyFile

app = typer.Typer()


@app.command()
def place(
    study: StudyFile,
    output: Output,
    method: Annotated[
        str, typer.Option(help="auto, or full for one solve of the whole plate for each case.")
    ] = "auto",
    force: Force = False,
) -> None:
    """Choose actuators and sensors: writes layout.toml, scores.csv and report.html."""
    from platewave import load_study
    from platewave.jobs import layouts

    layouts.place(load_study(study), output, method=method, force=force)
