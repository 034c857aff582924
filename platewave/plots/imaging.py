"""Pictures of located defects, and the files of `platewave image`."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

from lamb.imaging import Image
from platewave.plots.waves import ACTUATOR, SENSOR, draw_plate, draw_transducers
from platewave.reports import write_report, write_table

if TYPE_CHECKING:
    from platewave.jobs.imaging import Located

TITLES = {
    "matched": "Matched",
    "delay-and-sum": "Delay-and-sum",
    "music": "MUSIC",
    "rapid": "RAPID",
}
_MOST_TRACES = 12


def write_images(located: "Located", name: str, folder: Path) -> None:
    folder.mkdir()
    main, first = defect_image(located), located.images[located.method]
    main.savefig(folder / "image.png", dpi=130)
    xr.Dataset(
        {key.replace("-", "_"): (("y", "x"), each.values) for key, each in located.images.items()},
        {axis: (axis, getattr(first, axis), {"units": "m"}) for axis in "xy"},
    ).to_netcdf(folder / "images.nc", engine="h5netcdf")
    columns = located.positions, located.peaks, located.levels, located.stretches, located.is_found
    values = np.column_stack(columns)
    write_table(
        folder / "positions.csv",
        ["record", "x", "y", "peak", "level", "stretch", "found"],
        ([n, *(f"{v:.6g}" for v in row)] for n, row in zip(located.records, values, strict=True)),
    )
    write_report(
        folder / "report.html",
        "image.html",
        name=name,
        located=located,
        titles=TITLES,
        main=main,
        others=other_images(located),
        waves=scattered_waves(located),
        everywhere=all_positions(located) if len(located.records) > 1 else None,
    )


def defect_image(located: "Located") -> Figure:
    """The first record's image by the chosen method."""
    figure = Figure(figsize=(6.6, 5.6), layout="constrained")
    mesh = _draw(axes := figure.subplots(), located, located.images[located.method])
    figure.colorbar(mesh, label="relative to the peak", shrink=0.8)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def other_images(located: "Located") -> Figure:
    names = [name for name in located.images if name != located.method]
    figure = Figure(figsize=(3.1 * len(names), 3.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), sharey=True), names, strict=True):
        _draw(axes, located, located.images[name])
        axes.set_title(TITLES[name])
        axes.label_outer()
    return figure


def _draw(axes: Axes, located: "Located", image: Image) -> QuadMesh:
    setup, relative = located.imager.setup, image.values / (np.nanmax(image.values) or 1)
    draw_plate(axes, setup)
    shades = colormaps["Blues"].with_extremes(bad=("#8d99ae", 0.25))  # where nothing was sought
    mesh = axes.pcolormesh(1e3 * image.x, 1e3 * image.y, relative, cmap=shades, vmin=0, vmax=1)
    draw_transducers(axes, setup, legend=False)
    if np.isfinite(located.positions[0, 0]):
        axes.plot(*1e3 * np.array(image.peak), "+", color=ACTUATOR, markersize=12, label="peak")
    if np.isfinite(located.truth[0, 0]):
        axes.plot(
            *1e3 * located.truth[0],
            "o",
            color="#222",
            fillstyle="none",
            markersize=13,
            label="true",
        )
    axes.set(xlim=1e3 * image.x[[0, -1]], ylim=1e3 * image.y[[0, -1]])
    return mesh


def scattered_waves(located: "Located") -> Figure:
    """Some channels of the first record's baseline, and of what is left without it."""
    imager, difference = located.imager, located.difference
    time = np.linspace(imager.time[0], imager.time[-1], min(8 * len(imager.time), 4000))
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    parts = {"Baseline": difference.baseline, "Scattered": difference.scattered}
    gain = abs(difference.baseline).max() / (abs(difference.scattered).max() or np.inf)
    for axes, (title, envelopes) in zip(
        figure.subplots(1, 2, sharey=True), parts.items(), strict=True
    ):
        envelopes = envelopes.reshape(-1, len(imager.time))
        shown = np.arange(len(envelopes))[:: -(-len(envelopes) // _MOST_TRACES)]
        traces = imager.band.signals(envelopes[shown], imager.time, time)
        traces *= 0.6 / (abs(envelopes).max() or 1)
        axes.plot(1e3 * time, traces.T + np.arange(len(shown)), color=SENSOR, linewidth=0.7)
        axes.set_yticks(range(len(shown)), map(str, shown + 1))
        axes.set(xlabel="time (ms)", ylabel="channel", xlim=1e3 * time[[0, -1]])
        axes.set_title(title if title == "Baseline" else f"{title}, enlarged {gain:.3g} times")
        axes.label_outer()
    return figure


def all_positions(located: "Located") -> Figure:
    """Every record's peak, joined to its true position where that is known."""
    figure = Figure(figsize=(6, 5.6), layout="constrained")
    draw_plate(axes := figure.subplots(), located.imager.setup)
    draw_transducers(axes, located.imager.setup, legend=False)
    ends, is_found = 1e3 * np.array([located.truth, located.positions]), located.is_found
    axes.plot(ends[..., 0], ends[..., 1], color="#9aa3ab", linewidth=0.6)
    axes.plot(*ends[1, is_found].T, ".", color="#222", markersize=3, label="found")
    if not is_found.all():
        axes.plot(*ends[1, ~is_found].T, "x", color="#9aa3ab", markersize=4, label="not found")
    image = located.images[located.method]
    axes.set(xlim=1e3 * image.x[[0, -1]], ylim=1e3 * image.y[[0, -1]])
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
