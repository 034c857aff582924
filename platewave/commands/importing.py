"""Commands for importing lab files."""

from pathlib import Path
from typing import Annotated, Any

import typer

from platewave.commands import Force, Output

app = typer.Typer()


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


@app.command("import")
def import_command(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders.")],
    output: Output,
    sample_rate: Annotated[
        str | None, _option("--sample-rate", "R", "In Hz, or as '2 MHz'. Replaces the file's.")
    ] = None,
    variables: Annotated[
        list[str] | None,
        _option("--variable", "NAME", "A MAT or NPZ variable, or a TDMS group. Repeatable."),
    ] = None,
    channels: Annotated[
        list[str] | None, _option("--channel", "NAME", "A name, or a number from 1. Repeatable.")
    ] = None,
    axes: Annotated[
        str | None, _option("--axes", "LIST", "An array's axes, as in record,sensor,time.")
    ] = None,
    scale: Annotated[
        float | None, _option("--scale", "K", "Multiplies the samples: volts at full scale, say.")
    ] = None,
    unit: Annotated[
        str | None, _option("--unit", "U", "The unit after --scale, or where the file has none.")
    ] = None,
    taps: Annotated[bool, typer.Option("--taps", help="Cut out each tap as a record.")] = False,
    tap_gap: Annotated[
        str | None, _option("--tap-gap", "T", "Hits closer than this are one tap (0.2 s).")
    ] = None,
    split: Annotated[int | None, _option("--split", "N", "Cut into shots of N samples.")] = None,
    samples: Annotated[
        int | None,
        _option("--samples", "N", "Keep N samples of each record or tap."),
    ] = None,
    labels: Annotated[
        Path | None, _option("--labels", "CSV", "A table of file, label, group, x and y.")
    ] = None,
    folders: Annotated[
        str | None, _option("--folders", "LIST", "What folder names mean: label, or label/group.")
    ] = None,
    decimal: Annotated[
        str | None, _option("--decimal", "MARK", "The decimal mark, where a table is ambiguous.")
    ] = None,
    encoding: Annotated[
        str | None, _option("--encoding", "NAME", "Of text that is not UTF-8, such as cp1252.")
    ] = None,
    allow_truncated: Annotated[
        bool, typer.Option("--allow-truncated", help="Keep the whole samples of a cut file.")
    ] = False,
    force: Force = False,
) -> None:
    """Turn TDMS, LVM, MAT, NumPy, audio or CSV files into a recording."""
    from hardware.labfiles import import_files

    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    recording = import_files(**given)
    with recording.data:
        records, _, sensors, length = recording.data["signal"].shape
        first, last = recording.data["time"][[0, -1]].values
        print(
            f"{output}: {records} record{'s' * (records > 1)} of {sensors} "
            f"channel{'s' * (sensors > 1)}, {length} samples at "
            f"{(length - 1) / (last - first):.7g} Hz, in {recording.unit or 'no stated unit'}"
        )
