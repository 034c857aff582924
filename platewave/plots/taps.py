"""Pictures of a tap test: maps of the scan, single taps, and mode shapes."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from numpy.typing import NDArray

import tap
from platecore import InputError, Recording

_MOST_VOIDS, _MODES_SHOWN = 4, 6


def tap_maps(recording: Recording, reference: int | None = None) -> Figure:
    """PICUS's index, the dominant frequency, the level and any contact time, over the scan.

    Taps without coordinates are drawn in the order of their records.
    """
    reference = tap.reference_tap(recording) if reference is None else reference
    level = recording.signal[:, 0, 0].std(axis=-1)
    maps = {
        "PICUS index": tap.picus_index(recording, reference),
        "Dominant frequency (kHz)": tap.dominant_frequency(recording) / 1e3,
        "Level (dB above the reference)": _decibels(level / level[reference]),
    }
    if (contact_time := recording.get("contact_time")) is not None:
        maps["Contact time (ms)"] = 1e3 * contact_time
    rows, columns = (2, 2) if len(maps) == 4 else (1, 3)
    figure = Figure((4.6 * columns, 3.9 * rows), layout="compressed")
    x, y, outlines = recording.get("x"), recording.get("y"), _true_outlines(recording)
    for axes, (title, values) in zip(
        figure.subplots(rows, columns).flat, maps.items(), strict=True
    ):
        axes.set_title(title)
        if x is None or y is None or not np.isfinite([x, y]).all():
            axes.plot(values, ".")
            axes.set_xlabel("record")
            continue
        figure.colorbar(draw_map(axes, 1e3 * x, 1e3 * y, values))
        axes.plot(1e3 * x[reference], 1e3 * y[reference], "x", color="tab:red")
        for outline in outlines:
            _draw_outline(axes, outline, "tab:red")
        axes.set(xlabel="x (mm)", ylabel="y (mm)", aspect="equal")
    return figure


def _decibels(ratio: NDArray) -> NDArray:
    return 20 * np.log10(np.maximum(ratio, 1e-6))


def _true_outlines(recording: Recording) -> list[shapely.Polygon]:
    with suppress(InputError, tomllib.TOMLDecodeError):  # many recordings have no tap study
        study = tap.TapStudy(**tomllib.loads(str(recording.attrs.get("study", ""))))
        return [void.outline for void in study.voids()]
    return []


def draw_map(axes: Axes, x: NDArray, y: NDArray, values: NDArray, **style: Any) -> ScalarMappable:
    """As cells where the taps mostly fill a grid, and otherwise as dots."""
    (xs, column), (ys, row) = (np.unique(a.round(6), return_inverse=True) for a in (x, y))
    if min(len(xs), len(ys)) < 2 or len(xs) * len(ys) > 2 * len(values):
        return axes.scatter(x, y, c=values, s=np.clip(2e4 / len(values), 2, 60), **style)
    cells = np.full((len(ys), len(xs)), np.nan)
    cells[row, column] = values
    return axes.pcolormesh(xs, ys, cells, shading="nearest", **style)


def _draw_outline(axes: Axes, outline: shapely.Polygon, colour: str) -> None:
    for ring in shapely.get_rings(outline):
        axes.plot(*1e3 * shapely.get_coordinates(ring).T, color=colour, linewidth=0.8)


def tap_examples(recording: Recording) -> Figure:
    """The force, sound and spectrum of a simulated scan's reference tap and its loudest one."""
    signal, force, time = recording.signal[:, 0, 0], recording.data["force"], 1e3 * recording.time
    chosen = {
        int(signal.std(axis=-1).argmax()): "loudest",
        tap.reference_tap(recording): "reference",
    }
    figure = Figure((10, 3.2), layout="constrained")
    pulse, sound, spectrum = figure.subplots(1, 3)
    frequency = np.fft.rfftfreq(len(time), 1e3 / recording.sample_rate)
    for record, name in chosen.items():
        end = np.flatnonzero(force[record]).max(initial=0) + 3
        x, y = (1e3 * float(recording.data[axis][record]) for axis in "xy")
        pulse.plot(time[:end], force[record, :end], label=f"{name}, ({x:g}, {y:g}) mm")
        sound.plot(time, signal[record], linewidth=0.8)
        amplitude = 2 * abs(np.fft.rfft(signal[record])) / len(time)
        spectrum.plot(frequency, _decibels(amplitude / 20e-6), linewidth=0.8)
    pulse.set(xlabel="time (ms)", ylabel="force (N)")
    sound.set(xlabel="time (ms)", ylabel="pressure (Pa)")
    spectrum.set(xlabel="frequency (kHz)", ylabel="amplitude (dB re 20 µPa)")
    spectrum.set_ylim(bottom=spectrum.dataLim.ymax - 100)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def mode_shapes(voids: "Sequence[tap.VoidModes]") -> Figure | None:
    """A row of the sheet's lowest modes for each of the largest voids; None if there are none."""
    sounding = [void for void in voids if (void.plate_share > 0.5).any()]
    shown = sorted(sounding, key=lambda void: -void.outline.area)[:_MOST_VOIDS]
    if not shown:
        return None
    figure = Figure((10, 1.9 * len(shown)), layout="constrained")
    for row, void in zip(
        figure.subplots(len(shown), _MODES_SHOWN, squeeze=False), shown, strict=True
    ):
        x, y = np.linspace(void.outline.bounds[:2], void.outline.bounds[2:], 41).T
        shapes = void.shapes(np.stack(np.meshgrid(x, y), axis=-1)).reshape(-1, len(y), len(x))
        for axes in row:
            axes.set_axis_off()
        for axes, mode in zip(row, np.flatnonzero(void.plate_share > 0.5), strict=False):
            shape = shapes[mode] / shapes[mode].flat[abs(shapes[mode]).argmax()]
            axes.pcolormesh(
                1e3 * x, 1e3 * y, shape, cmap="RdBu_r", vmin=-1, vmax=1, shading="gouraud"
            )
            _draw_outline(axes, void.outline, "black")
            axes.set(title=f"{void.frequency[mode]:,.0f} Hz", aspect="equal")
            axes.use_sticky_edges = False
    return figure
