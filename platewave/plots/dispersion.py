"""Pictures of dispersion curves."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lamb import Dispersion, Polar
from platecore import Piezo
from platewave.plots.waves import DEFECT


def plot_dispersion(
    curves: Dispersion, piezo: Piezo | None = None, mark: float | None = None
) -> Figure:
    """Phase and group speeds, with a piezo's tuning curves if given, and a frequency marked."""
    figure = Figure(figsize=(5 * (3 if piezo else 2), 4.4), layout="constrained")
    panels = figure.subplots(1, 3 if piezo else 2, sharex=True)
    kilohertz, tuning = curves.frequency / 1e3, curves.tuning(piezo) if piezo else {}
    fastest = max(np.sqrt(m.elasticity.real.max() / m.density) for m, _ in curves.layers) / 1e3
    for number, (name, mode) in enumerate(curves.modes.items()):
        style = {"color": f"C{number % 10}", "linestyle": "--" if "H" in name else "-"}
        panels[0].plot(kilohertz, mode.phase_speed / 1e3, label=name, **style)
        panels[1].plot(kilohertz, mode.group_speed / 1e3, **style)
        if name in tuning:
            panels[2].plot(kilohertz, tuning[name], **style)
    figure.legend(loc="outside right upper", ncols=math.ceil(len(curves.modes) / 18), frameon=False)
    panels[0].set(ylabel="phase speed (km/s)", ylim=(0, 2 * fastest))
    panels[1].set(ylabel="group speed (km/s)")
    if piezo:
        panels[2].set(ylabel="surface strain at 1 m, for 1 V")
    for axes in panels:
        axes.set(xlabel="frequency (kHz)", xlim=(0, kilohertz.max()))
        axes.grid(alpha=0.3)
        if mark:
            axes.axvline(mark / 1e3, color=DEFECT, linewidth=1)
    return figure


def plot_polar(modes: Mapping[str, Polar], title: str = "") -> Figure:
    """Each mode's phase speed by direction, and its wavefront from a point source."""
    figure = Figure(figsize=(4.2 * len(modes), 4.9), layout="constrained")
    panels = figure.subplots(1, len(modes), subplot_kw={"projection": "polar"}, squeeze=False)
    for axes, (name, mode) in zip(panels[0], modes.items(), strict=True):
        closed = np.r_[: len(mode.direction), 0]
        lines = axes.plot(mode.direction[closed], mode.phase_speed[closed] / 1e3)
        lines += axes.plot((mode.direction + mode.skew)[closed], mode.energy_speed[closed] / 1e3)
        axes.set(
            title=f"{name} (km/s)", rlim=(0, 1.1e-3 * np.max([mode.phase_speed, mode.energy_speed]))
        )
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.grid(alpha=0.3)
    labels = "phase speed, by the wavevector's direction", "group speed, by the energy's direction"
    figure.legend(lines, labels, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(title)
    return figure
