"""Pictures of layouts, traces and wavefields."""

import math
import tomllib
from pathlib import Path

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from shapely.plotting import patch_from_polygon

from platecore import Crack, Delamination, Hole, InputError, Recording, Setup, Thinning
from platewave.reports import amount

ACTUATOR, SENSOR, DEFECT, STRUCTURE = "#d1495b", "#00798c", "#edae49", "#8d99ae"
_EDGE_STYLES = {
    "free": ("-", 1),
    "clamped": ("-", 4),
    "simply-supported": ("-.", 2),
    "open": (":", 1),
}
_MAX_TRACES = 40


def draw_plate(axes: Axes, setup: Setup) -> None:
    """The outline, the plate's own features in grey, and the defects, in millimetres."""

    def fill(geometry: shapely.Geometry, **style: object) -> None:
        axes.add_patch(
            patch_from_polygon(shapely.transform(geometry, lambda xy: 1e3 * xy), **style)
        )

    fill(setup.plate.geometry, facecolor="#eef1f4", edgecolor="none", zorder=0)
    for start, end, kind in setup.plate.sides:
        style, width = _EDGE_STYLES[kind]
        axes.plot(*(1e3 * np.array([start, end]).T), style, color="#333", linewidth=width)
    outline = {"edgecolor": "#333", "linewidth": 0.7, "zorder": 1.5}
    for features, colour in ((setup.structure, STRUCTURE), (setup.each_defect, DEFECT)):
        for feature in features:
            if isinstance(feature, Crack):
                line = 1e3 * shapely.get_coordinates(feature.geometry).T
                axes.plot(*line, color="#333", linewidth=2, zorder=2)
                if feature.depth:  # a notch
                    axes.plot(*line, color=DEFECT, linewidth=1, zorder=2)
            elif isinstance(feature, Hole):
                fill(feature.geometry, facecolor="white", **outline | {"zorder": 1.6})
            elif isinstance(feature, Delamination):
                fill(feature.geometry, facecolor=(colour, 0.4), hatch="////", **outline)
            else:
                is_pocket = isinstance(feature, Thinning) and colour == STRUCTURE
                fill(feature.geometry, facecolor=(colour, 0.3 if is_pocket else 0.9), **outline)
    axes.set(xlabel="x (mm)", ylabel="y (mm)", aspect="equal")


def draw_transducers(axes: Axes, setup: Setup, legend: bool = True) -> None:
    for name, marker, colour, transducers in (
        ("sensors", "o", SENSOR, setup.each_sensor),
        ("actuators", "^", ACTUATOR, setup.each_actuator),
    ):
        points = 1e3 * np.array([transducer.centre for transducer in transducers])
        axes.scatter(points[:, 0], points[:, 1], 12, colour, marker=marker, label=name, zorder=3)
    if legend:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 1.1), ncols=2, frameon=False)


def plot_layout(setup: Setup) -> Figure:
    """The plate with its defects and transducers."""
    figure = Figure(figsize=(6, 6), layout="constrained")
    draw_plate(axes := figure.subplots(), setup)
    draw_transducers(axes, setup)
    return figure


def setup_of(recording: Recording) -> Setup | None:
    """The guided-wave test that a recording came from, where it holds one."""
    try:
        tables = tomllib.loads(recording.attrs.get("study", ""))
        return Setup(**{name: tables[name] for name in Setup.model_fields if name in tables})
    except (InputError, tomllib.TOMLDecodeError):
        return None


def plot(recording: Recording, record: int = 0, actuator: int = 0) -> Figure:
    """One record's traces, beside the layout and the scattered wave where those are known."""
    for name, index in (("record", record), ("actuator", actuator)):
        if not 0 <= index < (count := recording.data.sizes[name]):
            raise InputError(f"there is no {name} {index}; choose from 0 to {count - 1}")
    skip = math.ceil(recording.data.sizes["sensor"] / _MAX_TRACES)
    one = recording.data.isel(record=record, actuator=actuator, sensor=slice(None, None, skip))
    panels = {"Signal": one["signal"].values}
    if "baseline" in one:
        panels["Signal less baseline"] = panels["Signal"] - one["baseline"].values
    setup = setup_of(recording)
    figure = Figure(figsize=(4.6 * (len(panels) + bool(setup)) + 1, 4.8), layout="constrained")
    columns = list(figure.subplots(1, len(panels) + bool(setup), squeeze=False)[0])
    if setup:
        draw_plate(columns[0], setup)
        draw_transducers(columns.pop(0), setup)
    units = (
        one["sensor_unit"].values
        if "sensor_unit" in one
        else [recording.unit] * one.sizes["sensor"]
    )
    for axes, (title, traces) in zip(columns, panels.items(), strict=True):
        _draw_traces(axes, title, recording.time, traces, np.asarray(units), skip)
    return figure


def _draw_traces(
    axes: Axes, title: str, time: np.ndarray, traces: np.ndarray, units: np.ndarray, skip: int
) -> None:
    """One above another; traces in the same unit share a scale."""
    peaks = {unit: float(np.nanmax(abs(traces[units == unit]))) for unit in dict.fromkeys(units)}
    for row, (trace, unit) in enumerate(zip(traces, units, strict=True)):
        axes.plot(1e3 * time, row + 0.55 * trace / (peaks[unit] or 1), color=SENSOR, linewidth=0.8)
    axes.set_yticks(range(len(traces)), [str(1 + skip * row) for row in range(len(traces))])
    axes.set(xlabel="time (ms)", ylabel="sensor", xlim=1e3 * time[[0, -1]])
    axes.set_title(
        f"{title}, peak {' and '.join(amount(v, u) for u, v in peaks.items())}", parse_math=False
    )


def animate(recording: Recording, path: str | Path, actuator: int = 0) -> None:
    """Writes the snapshots of u_z as a GIF."""
    from matplotlib.animation import PillowWriter

    if "u_z" not in recording.data:
        raise InputError("this recording has no wavefield; simulate it with --snapshots 60")
    frames = recording.data["u_z"].isel(actuator=actuator)
    figure = Figure(figsize=(6, 5.2), layout="constrained")
    axes = figure.subplots()
    if setup := setup_of(recording):
        draw_plate(axes, setup)
        draw_transducers(axes, setup, legend=False)
    extent = tuple(
        1e3 * frames[name].values[end] for name in ("field_x", "field_y") for end in (0, -1)
    )
    # The wave fades as it spreads, so the colours suit the typical frame, not the first.
    limit = 1e9 * float(np.median([np.nanmax(abs(frame)) for frame in frames.values])) or 1
    image = axes.imshow(
        frames[0], "RdBu_r", vmin=-limit, vmax=limit, origin="lower", extent=extent, zorder=1
    )
    figure.colorbar(image, label="$u_z$ (nm)", extend="both")
    writer = PillowWriter(fps=12)
    with writer.saving(figure, path, dpi=90):
        for frame in frames:
            image.set_data(1e9 * frame.values)
            axes.set_title(f"{1e3 * float(frame['frame_time']):.3f} ms")
            writer.grab_frame()
            figure.set_layout_engine("none")
