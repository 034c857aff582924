"""Commands for guided waves."""

import math
from pathlib import Path
from typing import Annotated

import typer

from platewave.commands import Force, Output, StudyFile

app = typer.Typer()


@app.command()
def new(
    name: Annotated[Path, typer.Argument(help="The study to write, as NAME.toml.")],
    example: Annotated[str | None, typer.Option(help="The bundled study to copy.")] = None,
    force: Force = False,
) -> None:
    """Write a commented study file to start from."""
    from platewave.starters import examples, new_study

    print(f"Wrote {new_study(name, example, force)}. The examples are {', '.join(examples())}.")


@app.command()
def dispersion(
    study: StudyFile,
    output: Output,
    max_frequency: Annotated[str | None, typer.Option(help="Such as '2 MHz'.")] = None,
    points: Annotated[int, typer.Option(help="How many frequencies.")] = 200,
    direction: Annotated[float, typer.Option(help="In a laminate: degrees from x.")] = 0,
    force: Force = False,
) -> None:
    """Tabulate and plot the speeds of the plate's Lamb and SH modes."""
    from platecore.units import to_si
    from platewave.jobs.dispersion import write_dispersion
    from platewave.study import load_wave_study

    highest = None if max_frequency is None else to_si(max_frequency, "Hz")
    setup = load_wave_study(study)
    paths = write_dispersion(setup, output, highest, points, force, math.radians(direction))
    print("Wrote", ", ".join(map(str, paths)))


@app.command()
def simulate(
    study: StudyFile,
    output: Output,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Also solve without the defects.")
    ] = False,
    snapshots: Annotated[int, typer.Option(help="Keep this many pictures of the wavefield.")] = 0,
    backend: Annotated[str, typer.Option(help="numba, or jax for a GPU.")] = "numba",
    force: Force = False,
) -> None:
    """Simulate the study's guided-wave test."""
    from platecore.files import check_output
    from platewave.study import load_wave_study

    check_output(output, force)
    setup = load_wave_study(study)
    import lamb  # after the study, so that a mistake in it is told at once

    recording = lamb.simulate(setup, baseline, snapshots, backend)
    recording.save(output, force)
    print(f"Wrote {output}, by the {recording.attrs['model']} model. Estimated errors:")
    for prefix, what in (("", "signal"), ("scattered_", "scattered wave")):
        if (numerical := recording.attrs.get(f"{prefix}numerical_error")) is not None:
            model = recording.attrs[f"{prefix}model_error"]
            print(
                f"  {what}: {numerical:.1%} from the grid"
                + f", {model:.1%} from plate theory" * (model > 0)
            )


@app.command()
def plot(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A recording, or a study file.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A picture, a .gif, or a .pvd for ParaView."),
    ] = None,
    record: Annotated[int, typer.Option(help="Which record, from 0.")] = 0,
    actuator: Annotated[int, typer.Option(help="Which actuator, from 0.")] = 0,
    force: Force = False,
) -> None:
    """Draw a layout, traces, tap maps or a wavefield's animation."""
    from platewave.jobs.pictures import write_picture

    print("Wrote", " and ".join(map(str, write_picture(data, output, record, actuator, force))))
