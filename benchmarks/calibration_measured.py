"""Calibrates on one receiver of a measured 3 mm aluminium plate, and predicts another.

    python benchmarks/calibration_measured.py FOLDER [PICTURE]

FOLDER holds al3mm_pzt.npz; measured_plate.py gives its source. Receiver B fixes the plate, the
actuators, the delay and the response. Of receiver D, only the position and one gain are fitted.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measured_plate import CYCLES, FREQUENCY, RATE, STUDY, B, D, by_mode
from tables import header

import platewave as pw
from platewave.jobs.calibration import calibrate

PEAK = CYCLES / FREQUENCY / 2
SCORED = 400e-6  # from the burst's peak


def correlations(study: pw.Study, measured: np.ndarray) -> tuple[dict, dict]:
    """With the actuators' gains from B. One sign serves both modes."""
    simulated = pw.simulate(study)
    if study.calibration:
        simulated = study.calibration.recorded(simulated)
    count = round((PEAK + SCORED) * RATE)
    ours, theirs = (x[:, 0, :count] for x in (simulated.signal[0].astype(float), measured))
    ours, theirs = by_mode(ours * np.vdot(ours, theirs) / np.vdot(ours, ours)), by_mode(theirs)
    pairs = {mode: (theirs[mode], ours[mode]) for mode in ours}
    return {mode: np.corrcoef(*pair)[0, 1] for mode, pair in pairs.items()}, pairs


def main(folder: Path, picture: Path | None) -> None:
    with np.load(folder / "al3mm_pzt.npz") as data:
        first = int(data["t0_index"]) - round(PEAK * RATE)
        signals = data["signals"][:, :, 2, 2, first : first + 2400]
    at_b, at_d = (pw.Recording.from_arrays(signals[None, :, [n]], RATE, unit="V") for n in (0, 1))
    disc = STUDY.sensors[0]
    study = STUDY.changed(sensors=[disc.moved(B)], solver=pw.Solver(tolerance=0.05))

    header("Fitted on B", "Residual at B", "D moved by, mm", "A0 at D", "S0 at D")
    scores = correlations(study.changed(sensors=[disc.moved(D)]), at_d.signal[0])[0]
    print(f"| Nothing | | | {scores['A0']:.3f} | {scores['S0']:.3f} |")
    for name, hold in (("`--hold thickness`", ["thickness"]), ("The default", [])):
        on_b = calibrate(study, at_b, hold=hold)
        other = on_b.study.changed(sensors=[disc.moved(D)])
        held = "stiffness", "thickness", "damping", "delay", "response", "actuators"
        (placed,) = calibrate(other, at_d, hold=held).study.sensors
        scores, pairs = correlations(other.changed(sensors=[placed]), at_d.signal[0])
        moved = "{:.1f}, {:.1f}".format(*(1e3 * np.subtract(placed.centre, D)))
        print(
            f"| {name} | {on_b.fit.residual:.0%} | "
            f"{moved} | {scores['A0']:.3f} | {scores['S0']:.3f} |"
        )
    print(f"\n{on_b}")

    if picture:
        figure = Figure(figsize=(9, 3.8), layout="constrained")
        for axes, (mode, pair) in zip(figure.subplots(2, sharex=True), pairs.items(), strict=True):
            axis = 1e6 * (np.arange(len(pair[0])) / RATE - PEAK)
            axes.plot(axis, pair[0], color="#9aa3ab", linewidth=2.2, label="measured")
            axes.plot(axis, pair[1], color="#d1495b", linewidth=0.8, label="predicted")
            axes.set(ylabel=f"{mode} at D (V)", xlim=(50, 400))
        axes.set(xlabel="time from the burst's peak (µs)")
        handles = axes.get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=2, frameon=False)
        figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) > 2 else None)
