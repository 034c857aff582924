"""Pictures of a calibration."""

import numpy as np
from matplotlib.figure import Figure

from lamb.calibration import Fit
from platewave.plots.waves import ACTUATOR, SENSOR

_SMOOTHING = 4  # points drawn for each sample


def overlay(fit: Fit, most: int = 8) -> Figure:
    """Measured and fitted traces: all, or a spread from the best channel to the worst."""
    live = np.argwhere(np.isfinite(fit.residuals))
    if len(live) > most:
        ranked = live[np.argsort(fit.residuals[*live.T])]
        live = ranked[np.linspace(0, len(live) - 1, most).round().astype(int)]
    figure = Figure(figsize=(8, 0.9 + 1.05 * len(live)), layout="constrained")
    panels = figure.subplots(len(live), sharex=True, squeeze=False)[:, 0]
    count = len(fit.time)
    time = np.linspace(fit.time[0], fit.time[-1], _SMOOTHING * (count - 1) + 1)
    for axes, (actuator, sensor) in zip(panels, live, strict=True):
        for traces, colour, width, name in (
            (fit.measured, "#c3c9cf", 3.2, "measured"),
            (fit.simulated, ACTUATOR, 0.9, "fitted"),
        ):
            spectrum = np.fft.rfft(traces[actuator, sensor], 2 * count)
            smooth = np.fft.irfft(spectrum, 2 * count * _SMOOTHING)[: len(time)]
            axes.plot(1e3 * time, smooth, color=colour, linewidth=width, label=name)
        axes.set(yticks=[], xlim=1e3 * time[[0, -1]])
        axes.set_ylabel(
            f"{actuator + 1}→{sensor + 1}\n{fit.residuals[actuator, sensor]:.1%}",
            rotation=0, ha="right", va="center",
        )  # fmt: skip
    axes.set(xlabel="time (ms)")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def rig_response(fit: Fit) -> Figure:
    """Each channel's gain, and the response that they share."""
    response = fit.calibration.response
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    panels = figure.subplots(1, 3 if response else 1, squeeze=False)[0]
    gains = np.ravel(fit.calibration.gains)
    panels[0].bar(1 + np.arange(len(gains)), gains, color=np.where(gains < 0, ACTUATOR, SENSOR))
    panels[0].set(xlabel="channel", ylabel="gain")
    panels[0].locator_params("x", integer=True)
    if response:
        frequency = np.linspace(response.frequency[0], response.frequency[-1], 100)
        values = response(frequency)
        curves = {
            "shared gain (dB)": 20 * np.log10(abs(values)),
            "shared phase (°)": np.degrees(np.unwrap(np.angle(values))),
        }
        for axes, (name, curve) in zip(panels[1:], curves.items(), strict=True):
            axes.plot(frequency / 1e3, curve, color=SENSOR)
            axes.set(xlabel="frequency (kHz)", ylabel=name)
    return figure
