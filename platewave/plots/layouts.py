"""Figures of a choice of transducers. Margins are fixed, since a layout engine draws twice."""

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from placement import Choice, Layout, Windows
from platewave.plots.waves import ACTUATOR, SENSOR, draw_plate

REGULAR, GREY = "#b8860b", "#9aa3ab"
_SCORE_LABELS = {"coverage": "Coverage", "separation": "Separation"}


def layout_maps(choice: Choice) -> Figure:
    """The layout among its candidates, and the probability of detection at each position."""
    figure = Figure(figsize=(9, 4.7))
    array, coverage = (figure.add_axes((left, 0.19, 0.39, 0.74)) for left in (0.075, 0.54))
    rules, positions = choice.constraints, 1e3 * choice.positions
    for axes, title in ((array, "Layout"), (coverage, "Probability of detection")):
        draw_plate(axes, choice.candidates)
        _draw_zones(axes, choice)
        axes.set_title(title, y=1)
    for role, marker, name in ((0, "^", "actuators"), (1, "o", "sensors")):
        spots = 1e3 * rules.points[rules.role == role]
        array.plot(*spots.T, marker, ms=3, color=GREY, label=f"Candidate {name}")
    _draw_layout(array, choice, choice.layout, 9, labelled=True)
    _draw_layout(coverage, choice, choice.layout, 6)
    size = np.clip(12_000 / len(positions), 3, 90)
    x, y = positions.T
    dots = coverage.scatter(x, y, s=size, c=choice.detection, vmin=0, vmax=1, zorder=2)
    if len(blind := choice.blind_spots):
        coverage.scatter(
            x[blind], y[blind], s=2 * size, c="none", edgecolors="r", lw=0.7, label="Blind spot"
        )
    _frame(array, 1e3 * rules.points)
    _frame(coverage, np.vstack([positions, 1e3 * rules.points]))
    coverage.set_ylabel("")
    figure.colorbar(dots, figure.add_axes((0.94, 0.19, 0.015, 0.74)), ticks=[0, 0.5, 1])
    figure.legend(loc="lower center", ncols=6, frameon=False, fontsize=9, columnspacing=1)
    return figure


def control_plots(choice: Choice) -> Figure:
    """The score against the number of sensors, and the paper's and the regular layout."""
    figure, curve = Figure(figsize=(9, 3.4)), choice.count_curve
    axes = figure.add_axes((0.075, 0.15, 0.36, 0.75))
    axes.plot(curve.sensors, curve.searched, "o-", ms=4, color=SENSOR, label="Chosen")
    axes.plot(curve.sensors, curve.regular, "s-", ms=4, color=REGULAR, label="Regular")
    axes.plot(curve.sensors, curve.random, "x--", ms=4, color=GREY, label="Random, median")
    axes.axvline(len(choice.layout.sensors), color=GREY, lw=0.8)
    axes.set(xlabel="Sensors", ylabel=_SCORE_LABELS.get(choice.plan.score, "Reflection"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(loc="lower right", frameon=False, fontsize=9)
    for left, key, title in ((0.47, "paper", "Paper's"), (0.735, "regular", "Regular")):
        axes = figure.add_axes((left, 0.15, 0.255, 0.75))
        draw_plate(axes, choice.candidates)
        _draw_zones(axes, choice)
        axes.plot(*1e3 * choice.constraints.points.T, ".", ms=2, color=GREY)
        _draw_layout(axes, choice, choice.controls[key], 7)
        _frame(axes, 1e3 * choice.constraints.points)
        axes.set(xticks=[], yticks=[], xlabel="", ylabel="")
        axes.set_title(title, y=1)
    return figure


def ranking_plots(choice: Choice) -> Figure:
    """The paper's curve of equation 7 with its knees, and its echo-free windows."""
    figure, rankings = Figure(figsize=(9, 3.2)), choice.rankings
    axes = figure.add_axes((0.09, 0.16, 0.39, 0.75))
    axes.plot(np.arange(len(rankings.curve)) + 1, rankings.curve, color=SENSOR)
    axes.plot(rankings.knees, rankings.curve[rankings.knees - 1], "*", color=ACTUATOR)
    axes.set(xlabel="Sensors, from the best down", ylabel="Mean reflection")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if choice.windows:
        _draw_windows(figure.add_axes((0.57, 0.16, 0.41, 0.75)), choice.windows)
    return figure


def _draw_windows(axes: Axes, windows: Windows) -> None:
    kilohertz, opens, closes = windows.frequency / 1e3, 1e3 * windows.opens, 1e3 * windows.closes
    axes.plot(kilohertz, opens, ".-", color=SENSOR, label="Direct wave has passed")
    if np.isfinite(closes).all():
        axes.plot(kilohertz, closes, ".-", color=ACTUATOR, label="Edge echo arrives")
        axes.fill_between(kilohertz, opens, np.maximum(opens, closes), color=GREY, alpha=0.25)
    axes.axvline(windows.best / 1e3, color=GREY, lw=0.8)
    axes.set(xlabel="Frequency (kHz)", ylabel="Time (ms)", ylim=(0, None))
    axes.locator_params(nbins=5)
    axes.legend(loc="upper right", frameon=False, fontsize=9)


def _draw_layout(
    axes: Axes, choice: Choice, layout: Layout, size: float, labelled: bool = False
) -> None:
    spots = 1e3 * choice.constraints.points[choice.constraints.chosen(layout)]
    count = len(layout.actuators)
    for part, marker, colour, name in (
        (spots[:count], "^", ACTUATOR, "Actuators"),
        (spots[count:], "o", SENSOR, "Sensors"),
    ):
        label = name if labelled else None
        axes.plot(*part.T, marker, ms=size, color=colour, mec="w", mew=0.5, label=label)


def _draw_zones(axes: Axes, choice: Choice) -> None:
    for zones in choice.plan.keep_out:
        for zone in zones.each():
            outline = 1e3 * shapely.get_coordinates(zone.geometry)
            axes.fill(*outline.T, fill=False, hatch="///", color=GREY, lw=0.8)


def _frame(axes: Axes, points: NDArray) -> None:
    """A square view round the points."""
    low, high = points.min(axis=0), points.max(axis=0)
    half = 0.58 * (high - low).max() + 20
    (x, y) = (low + high) / 2
    axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal")
    axes.locator_params(nbins=5)
