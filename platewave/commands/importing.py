"""Commands for importing lab files."""

from pathlib import Path
from typing import Annotated

import typer

from platewave.commands import Force, Output, given_options, option

app = typer.Typer()


@app.command("import")
def import_command(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders.")],
    output: Output,
    sample_rate: Annotated[
        str | None, option("R", "In Hz, or as '2 MHz'. Replaces the file's.", "--sample-rate")
    ] = None,
    variables: Annotated[
        list[str] | None,
        option("NAME", "A MAT or NPZ variable, or a TDMS group. Repeatable.", "--variable"),
    ] = None,
    channels: Annotated[
        list[str] | None, option("NAME", "A name, or a number from 1. Repeatable.", "--channel")
    ] = None,
    axes: Annotated[
        str | None, option("LIST", "An array's axes, as in record,sensor,time.", "--axes")
    ] = None,
    scale: Annotated[
        float | None, option("K", "Multiplies the samples: volts at full scale, say.", "--scale")
    ] = None,
    unit: Annotated[
        str | None, option("U", "The unit after --scale, or where the file has none.", "--unit")
    ] = None,
    taps: Annotated[bool, typer.Option("--taps", help="Cut out each tap as a record.")] = False,
    tap_gap: Annotated[
        str | None, option("T", "Hits closer than this are one tap (0.2 s).", "--tap-gap")
    ] = None,
    split: Annotated[int | None, option("N", "Cut into shots of N samples.", "--split")] = None,
    samples: Annotated[
        int | None,
        option("N", "Keep N samples of each record or tap.", "--samples"),
    ] = None,
    labels: Annotated[
        Path | None, option("CSV", "A table of file, label, group, x and y.", "--labels")
    ] = None,
    folders: Annotated[
        str | None, option("LIST", "What folder names mean: label, or label/group.", "--folders")
    ] = None,
    decimal: Annotated[
        str | None, option("MARK", "The decimal mark, where a table is ambiguous.", "--decimal")
    ] = None,
    encoding: Annotated[
        str | None, option("NAME", "Of text that is not UTF-8, such as cp1252.", "--encoding")
    ] = None,
    allow_truncated: Annotated[
        bool, typer.Option("--allow-truncated", help="Keep the whole samples of a cut file.")
    ] = False,
    force: Force = False,
) -> None:
    """Turn TDMS, LVM, MAT, NumPy, audio or CSV files into a recording."""
    from hardware.labfiles import import_files

    recording = import_files(**given_options(context))
    with recording.data:
        records, _, sensors, length = recording.data["signal"].shape
        print(
            f"{output}: {records} record{'s' * (records > 1)} of {sensors} "
            f"channel{'s' * (sensors > 1)}, {length} samples at "
            f"{recording.sample_rate:.7g} Hz, in {recording.unit or 'no stated unit'}"
        )
