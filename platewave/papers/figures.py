"""The papers' two figures of results."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from platecore import Recording, Setup
from platewave.papers.findings import Answers
from platewave.plots.waves import draw_plate, draw_transducers

_OUTCOMES = {"bonded": "#e4e8ec", "false alarm": "#e69f00", "missed": "#111", "found": "#3b82c4"}


def accuracy_maps(maps: Sequence[tuple[str, Setup, NDArray, Answers]]) -> Figure:
    """From (title, panel, places, answers): first the recipe's, then our default's."""
    figure = Figure((10, 5.6), layout="constrained")
    panels = figure.subplots(2, len(maps) // 2, sharex=True, sharey=True)
    for axes, (title, setup, places, answers) in zip(panels.flat, maps, strict=True):
        draw_plate(axes, setup)
        draw_transducers(axes, setup, legend=False)
        (x, y), recall = 1e3 * places.T, 100 * answers.scores.recall
        axes.scatter(x, y, s=380, c=recall, cmap="viridis", vmin=0, vmax=100, zorder=2)
        for across, along, value in zip(x, y, recall, strict=True):
            colour = "white" if value < 60 else "black"
            axes.text(across, along, f"{value:.0f}", c=colour, ha="center", va="center", size=8)
        axes.set(xlim=(x.min() - 40, x.max() + 40), ylim=(y.min() - 40, y.max() + 40))
        axes.set_title(title, size=10)
        axes.label_outer()
    for axes, name in zip(panels[:, 0], ("paper's recipe", "our default"), strict=True):
        axes.set_ylabel(f"{name}\ny (mm)")
    return figure


def defect_maps(scan: Recording, maps: dict[str, tuple[NDArray, Answers]]) -> Figure:
    """Under each title, the taps of a grid that were tested and their answers."""
    figure = Figure((10, 3.9), layout="constrained")
    (x, column), (y, row) = (np.unique(scan.data[axis], return_inverse=True) for axis in "xy")
    colours = ListedColormap(list(_OUTCOMES.values()))
    panels = figure.subplots(1, len(maps), sharex=True, sharey=True)
    for axes, (title, (taps, answers)) in zip(panels, maps.items(), strict=True):
        picture = np.full((len(y), len(x)), np.nan)
        picture[row[taps], column[taps]] = 2 * answers.truth + answers.network
        axes.pcolormesh(1e3 * x, 1e3 * y, picture, cmap=colours, vmin=-0.5, vmax=3.5)
        axes.set(aspect="equal", xlabel="x (mm)")
        axes.set_title(title, size=10)
    panels[0].set_ylabel("y (mm)")
    keys = {**_OUTCOMES, "used for training": "white"}
    patches = [Patch(facecolor=c, edgecolor="0.6", label=name) for name, c in keys.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure
