"""Commands for acquiring from rigs."""

from typing import Annotated

import typer

from platewave.commands import Output, StudyFile

app = typer.Typer()


@app.command()
def acquire(
    study: StudyFile,
    rig: Annotated[str, typer.Option(help="ni-daq, picus, sound-card, or virtual to rehearse.")],
    output: Output,
    device: Annotated[
        str | None, typer.Option(help="The NI device, serial port or sound input.")
    ] = None,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Rehearse without asking at each position.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Start again, replacing an existing output.")
    ] = False,
) -> None:
    """Record a study's positions from a rig. Run it again to resume."""
    from platewave import load_study
    from platewave.jobs import acquisition

    acquisition.acquire(
        load_study(study), rig, output, device=device, unattended=unattended, force=force
    )
