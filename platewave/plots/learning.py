"""Figures of a model's training and answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from learn.dataset import Data, open_dataset
from learn.explanation import Saliency
from learn.scores import ClassScores, Evaluation, printable
from learn.targets import Classes, Positions, Prediction
from platecore import InputError
from platewave.plots.taps import draw_map

MOST_NAMED = 24  # classes whose names and counts still fit a figure
MOST_MISSES = 600


def _figure(columns: int = 1, size: tuple[float, float] = (6.4, 3.4)) -> tuple[Figure, Any]:
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(1, columns, sharex=True, sharey=True)


def _names(labels: Sequence) -> list[str]:
    return [printable(label)[:24].replace("$", r"\$") for label in labels]  # $ starts a formula


def plot_prediction(prediction: Prediction, data: Data) -> Figure:
    """The defect map: each record's predicted class at its `x` and `y`, and how sure that is.

    A locator's map has the predicted positions, each in its 90 % circle.
    """
    if prediction.probabilities is None:
        return _located(prediction)
    data = open_dataset(data)
    places = 1e3 * data.places
    if not (placed := data.is_placed).any():
        raise InputError(f"{data.name} has no `x` and `y` for a map; import it with --labels")
    # Records at one place answer together.
    spots, spot = np.unique(places[placed].round(6), axis=0, return_inverse=True)
    chances = np.zeros((len(spots), len(prediction.classes)))
    np.add.at(chances, spot, prediction.probabilities[placed] / np.bincount(spot)[spot, None])
    names, colours = _names(prediction.classes), _colours(len(prediction.classes))
    x, y = spots.T
    height = np.clip(3.8 * (np.ptp(y) + 1) / (np.ptp(x) + 1), 1.5, 6)
    figure, (answers, sureness) = _figure(2, (9.6, height + 1))
    figure.set_layout_engine("compressed")
    draw_map(answers, x, y, chances.argmax(axis=1), cmap=colours, vmin=0, vmax=len(names) - 1)
    shades = draw_map(sureness, x, y, chances.max(axis=1), vmin=1 / len(names), vmax=1)
    figure.colorbar(shades, shrink=0.8)
    answers.set(title="Predicted class", aspect="equal", xlabel="x (mm)", ylabel="y (mm)")
    sureness.set(title="Its probability", aspect="equal", xlabel="x (mm)")
    keys: list[Artist] = [Patch(color=colours(n)) for n in range(len(names))]
    if (given := data.is_labelled & placed).any() and not given.all():
        keys += answers.plot(*places[given].T, ".", color="black", markersize=3)
        names.append("has a label")
    if len(names) <= MOST_NAMED:
        figure.legend(keys, names, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _located(prediction: Prediction) -> Figure:
    figure, axes = _figure(size=(6.4, 5.4))
    some = slice(None, None, 1 + len(prediction.predicted) // MOST_MISSES)
    found, radii = 1e3 * prediction.predicted[some], 1e3 * np.asarray(prediction.radius)[some]
    for centre, radius in zip(found, radii, strict=True):
        axes.add_patch(Circle(centre, radius, alpha=0.1, linewidth=0))
    axes.scatter(*found.T, 8)
    axes.set(title="Predicted positions", aspect="equal", xlabel="x (mm)", ylabel="y (mm)")
    return figure


def _colours(classes: int) -> ListedColormap:
    palette = colormaps["tab20" if classes > 10 else "tab10"]
    return ListedColormap(palette(np.arange(classes) % palette.N))


def learning_curves(histories: Sequence[NDArray]) -> Figure:
    figure, axes = _figure()
    for number, history in enumerate(histories):
        for column, (name, colour) in enumerate([("training", "C0"), ("held out", "C1")], 1):
            axes.plot(*history[:, [0, column]].T, ".-", c=colour, label=None if number else name)
    axes.set(xlabel="step", ylabel="loss")
    axes.legend()
    return figure


def confusion(evaluation: Evaluation) -> Figure:
    """Counts, shaded by their share of each true class."""
    scores, target = evaluation.network, evaluation.target
    assert isinstance(scores, ClassScores) and isinstance(target, Classes)
    names = _names(target.labels)
    side = min(3 + 0.22 * len(names), 8)
    figure, axes = _figure(size=(side + 0.3, side))
    shares = scores.confusion / np.maximum(scores.support, 1)[:, None]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true")
    if len(names) <= MOST_NAMED:
        axes.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 3))
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(scores.confusion):
            colour = "white" if shares[row, column] > 0.5 else "black"
            count = scores.confusion[row, column]
            axes.text(column, row, count, c=colour, ha="center", va="center", size=8)
    return figure


def defect_map(evaluation: Evaluation) -> Figure | None:
    """The answers over the plate, if the records have positions."""
    if not np.isfinite(evaluation.places).any():
        return None
    if isinstance(evaluation.target, Positions):
        return _misses(evaluation)
    names, (x, y) = _names(evaluation.target.labels), 1e3 * evaluation.places.T
    colours = _colours(len(names))
    figure, panels = _figure(2, (8.4, 4.2))
    wrong = evaluation.answers != evaluation.truth
    size = np.clip(2e4 / len(np.unique(evaluation.places, axis=0)), 4, 30)
    for axes, classes in zip(panels, (evaluation.truth, evaluation.answers), strict=True):
        for number in np.unique(classes):
            here, colour = classes == number, colours(int(number))
            axes.scatter(x[here], y[here], size, color=colour, marker="s", linewidths=0)
        axes.set(aspect="equal", xlabel="x (mm)")
    errors = panels[1].scatter(x[wrong], y[wrong], size, c="black", marker="x", linewidths=0.7)
    panels[0].set(title="true", ylabel="y (mm)")
    panels[1].set(title="predicted")
    if len(names) <= 20:
        keys = [panels[0].scatter([], [], color=colours(n), marker="s") for n in range(len(names))]
        figure.legend([*keys, errors], [*names, "wrong"], loc="outside right upper", fontsize=8)
    return figure


def _misses(evaluation: Evaluation) -> Figure:
    some = slice(None, None, 1 + len(evaluation) // MOST_MISSES)
    true = 1e3 * evaluation.places[some]
    found = 1e3 * evaluation.target.decoded(evaluation.outputs[None, some]).predicted
    figure, axes = _figure(size=(6.4, 5.4))
    axes.add_collection(LineCollection(list(np.stack([true, found], 1)), colors="0.6", lw=0.7))
    axes.scatter(*true.T, 8, label="true")
    axes.scatter(*found.T, 8, label="predicted")
    axes.set(aspect="equal", xlabel="x (mm)", ylabel="y (mm)")
    figure.legend(loc="outside right upper")
    return figure


def saliency_map(saliency: Saliency) -> Figure:
    figure, axes = _figure()
    tiles = axes.pcolormesh(
        saliency.time, saliency.frequency, saliency.weight, vmin=0, cmap="magma"
    )
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.yaxis.set_major_formatter(EngFormatter("Hz"))
    figure.colorbar(tiles, label="effect on the output")
    return figure
