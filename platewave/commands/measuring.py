"""Commands that join simulation to measurement."""

from pathlib import Path
from typing import Annotated

import typer

import platewave as pw
from platewave.commands import DataPath, Force, Output, StudyFile

app = typer.Typer()


@app.command()
def calibrate(
    study: StudyFile,
    data: DataPath,
    output: Output,
    fit: Annotated[
        list[str] | None,
        typer.Option(
            help="stiffness or thickness; give it twice for both. By default the stiffness, and "
            "with piezos both."
        ),
    ] = None,
    hold: Annotated[
        list[str] | None,
        typer.Option(
            help="Keep as described: stiffness, thickness, damping, delay, response, positions, "
            "actuators or sensors. May be repeated."
        ),
    ] = None,
    record: Annotated[
        int | None, typer.Option(help="Counted from 0; by default the first pristine one.")
    ] = None,
    position_error: Annotated[
        str, typer.Option(metavar="LENGTH", help="How far a transducer is typically off.")
    ] = "1.5 mm",
    force: Force = False,
) -> None:
    """Fit a study to a pristine recording, and write it with a report beside it."""
    from platecore.units import to_si
    from platewave.study import load_wave_study

    result = pw.calibrate(
        load_wave_study(study),
        data,
        output,
        fit=fit or [],
        hold=hold or [],
        record=record,
        position_error=to_si(position_error, "m"),
        force=force,
    )
    typer.echo(f"{result}\nWrote {output} and {output.with_suffix('.html')}")


@app.command()
def image(
    study: StudyFile,
    data: DataPath,
    output: Output,
    method: Annotated[
        str, typer.Option(help="matched, delay-and-sum, music or rapid.")
    ] = "matched",
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="The undamaged plate, at one or more temperatures."),
    ] = None,
    record: Annotated[
        int | None,
        typer.Option(help="Only this one, from 0. By default all, with the first drawn."),
    ] = None,
    region: Annotated[
        tuple[str, str, str, str] | None,
        typer.Option(metavar="X0 Y0 X1 Y1", help="Two opposite corners of where to look."),
    ] = None,
    force: Force = False,
) -> None:
    """Locate a defect in each record, and write pictures, a table and a report."""
    from platecore.units import to_si
    from platewave.study import load_wave_study

    corners = None
    if region:
        x0, y0, x1, y1 = (to_si(value, "m") for value in region)
        corners = (x0, y0), (x1, y1)
    result = pw.image(
        load_wave_study(study),
        data,
        output,
        method=method,
        baseline=baseline,
        record=record,
        region=corners,
        force=force,
    )
    typer.echo(f"{result}\nWrote {output / 'report.html'}")


@app.command()
def transfer(
    study: StudyFile,
    data: DataPath,
    output: Output,
    labels: Annotated[
        list[int] | None, typer.Option(help="A number of measured labels to try. May be repeated.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many splits and networks for each.")] = 3,
    target: Annotated[str | None, typer.Option(help="label, or position.")] = None,
    split: Annotated[
        str, typer.Option(help="What stays together: group, region or record.")
    ] = "group",
    members: Annotated[
        int | None, typer.Option(help="Networks in each model; 1 is quickest.")
    ] = None,
    force: Force = False,
) -> None:
    """Calibrate, generate, pretrain and fine-tune; plot the score against the measured labels."""
    result = pw.transfer(
        pw.load_study(study),
        data,
        output,
        labels=labels or (),
        seeds=seeds,
        force=force,
        target=target,
        split=split,
        members=members,
    )
    typer.echo(f"{result}\nWrote {output / 'report.html'}")


@app.command()
def demo(output: Output = Path("demo"), force: Force = False) -> None:
    """Run a small version of the whole chain on a virtual rig, and write a report."""
    typer.echo(f"Open {pw.demo(output, force)} in a browser.")
