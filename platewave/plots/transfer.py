"""The picture and the files of `platewave transfer`."""

from pathlib import Path

from matplotlib.figure import Figure

from platewave.jobs.transfer import ALONE, IMAGING, SCRATCH, SPECTRA, TUNED, Transfer
from platewave.plots.waves import ACTUATOR, DEFECT, SENSOR
from platewave.reports import write_report, write_table

_STYLES = {
    TUNED: (ACTUATOR, "o-"),
    SCRATCH: (SENSOR, "s-"),
    SPECTRA: ("#8d99ae", "^-"),
    ALONE: (DEFECT, "--"),
    IMAGING: ("#333", ":"),
}


def label_curves(result: Transfer) -> Figure:
    """Each method's mean score against the number of labels, in a band from worst to best seed."""
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, scale = figure.subplots(), 1e3 if result.target == "position" else 1
    for name, scores in result.scores.items():
        (colour, style), scores = _STYLES[name], scale * scores
        style = "D" if len(result.labels) == 1 else style
        axes.plot(result.labels, scores.mean(axis=0), style, color=colour, label=name, markersize=5)
        axes.fill_between(
            result.labels, scores.min(0), scores.max(0), color=colour, alpha=0.15, linewidth=0
        )
    axes.set(xscale="log", xlabel="measured labels", ylabel=result.measure.lower())
    axes.set_ylim(0, None if result.target == "position" else 1.03)
    axes.set_xticks(result.labels, map(str, result.labels))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def write_transfer(result: Transfer, name: str, folder: Path) -> None:
    figure = label_curves(result)
    figure.savefig(folder / "transfer.png", dpi=130)
    rows = (
        (method, count, seed, f"{score:.6g}")
        for method, scores in result.scores.items()
        for seed, row in enumerate(scores)
        for count, score in zip(result.labels, row, strict=True)
    )
    write_table(folder / "scores.csv", ["method", "labels", "seed", "score"], rows)
    write_report(folder / "report.html", "transfer.html", name=name, result=result, curves=figure)
