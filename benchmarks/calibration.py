"""How well `calibrate` recovers the stiffness. All data are simulated.

    python benchmarks/calibration.py [TRIALS [CASE...]]

Each trial starts 10 % off, in turn above and below, with unknown gains, polarities and delay, and
20 dB of noise. The first three cases are independent solutions; the rest come from the plate solver
on a finer grid. A flawed rig also has a resonance, crosstalk, and transducers 0.7 mm off.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.signal import bilinear, lfilter
from tables import header

import platewave as pw
from platecore.calibration import stiffened
from platecore.effects import delayed
from platewave.jobs.calibration import calibrate

REFERENCE = Path(__file__).parents[1] / "tests" / "reference"


def study(plate, frequency, duration, actuators, sensors, piezo=False, size=0.01, cycles=5, **more):
    kinds = (pw.Piezo, pw.Piezo) if piezo else (pw.Force, pw.Displacement)
    keys = "size", "thickness", "material", "edges"
    return pw.Study(
        plate=pw.Plate(**dict(zip(keys, plate, strict=True))),
        excitation=pw.Burst(frequency=frequency, cycles=cycles),
        recording=pw.Sampling(duration=duration, sample_rate=more.pop("rate", 1e6)),
        actuators=[kinds[0](at=actuators, diameter=size)],
        sensors=[kinds[1](at=sensors, diameter=size)],
        **more,
    )


OPEN, SMALL = ((1.2, 1.2), 2e-3, "aluminium", "open"), (0.3, 0.204)
SOURCE, THREE = (0.11, 0.08), [(0.14, 0.08), (0.23, 0.15), (0.04, 0.17)]
RING = pw.Grid(centre=(0.6, 0.6), shape=(3, 3), pitch=0.03, border_only=True).points
BAR = pw.Stiffener(
    start=(0.18, 0.02), end=(0.18, 0.18), width=0.01, thickness=3e-3, material="steel"
)
LAYUP = {"layup": "[0/45/-45/90]s", "ply": "cfrp"}
FREE = study((SMALL, 2e-3, "aluminium", "free"), 20e3, 8e-4, SOURCE, THREE)
PIEZOS = study(
    (SMALL, 1.5e-3, "titanium", "free"), 80e3, 2.5e-4, SOURCE, THREE, True, 7e-3, rate=2e6
)
CASES = {
    "free_plate_al_2mm_20kHz": FREE,
    "point_load_al_2mm_20kHz": study(
        OPEN, 20e3, 7e-4, (0.5, 0.6), [(x, 0.6) for x in (0.53, 0.6, 0.8)]
    ),
    "point_load_al_2mm_100kHz": study(
        OPEN, 100e3, 2.5e-4, (0.5, 0.6), [(0.6, 0.6), (0.7, 0.6)], size=6e-3, rate=4e6
    ),
    "Clamped steel, 3 cycles": study(
        (SMALL, 3e-3, "steel", "clamped"), 15e3, 1e-3, SOURCE, THREE, cycles=3
    ),
    "Supported PMMA, lossy": study(
        (SMALL, 4e-3, "pmma", "simply-supported"), 8e3, 2e-3, SOURCE, THREE
    ),
    "Glass, 10 cycles, one sensor": study(
        (SMALL, 4e-3, "glass", "free"), 30e3, 1.5e-3, SOURCE, THREE[1], cycles=10
    ),
    "Panel, array of 60 mm, no echoes": study(OPEN, 20e3, 7e-4, (0.6, 0.6), RING),
    "Steel bar on aluminium": FREE.changed(stiffeners=[BAR]),
    "Piezos on titanium": PIEZOS,
    "The same, with the thickness 3 % off": PIEZOS,
    "Carbon laminate": study((SMALL, 2e-3, LAYUP, "free"), 20e3, 6e-4, SOURCE, THREE),
    "Flawed rig, aluminium": FREE,
    "Flawed rig, piezos on titanium": PIEZOS,
}


def clean(name: str, true: pw.Study, rng: np.random.Generator) -> np.ndarray:
    if (file := REFERENCE / f"{name}.csv").exists():
        return np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:].T[None]
    if not name.startswith("Flawed"):
        return pw.Scattering(true.changed(solver=pw.Solver(tolerance=0.01))).baseline()
    moved = {
        role: [g.changed(at=g.points + rng.normal(0, 7e-4, (len(g.points), 2))) for g in groups]
        for role, groups in (("actuators", true.actuators), ("sensors", true.sensors))
    }
    signal = pw.Scattering(true.changed(**moved)).baseline()
    peak = 2 * np.pi * true.excitation.centre_frequency * rng.uniform(1.1, 1.6)
    resonance = bilinear([peak**2], [1, peak / 2, peak**2], true.recording.sample_rate)
    leak = 0.3 * abs(signal).max(-1, keepdims=True) * true.excitation(true.recording.time)
    return lfilter(*resonance, signal) + leak


def main(trials: int, wanted: list[str]) -> None:
    header("Case", "Worst error, %", "Stated deviation, %")
    for name, true in CASES.items():
        if wanted and not any(word in name for word in wanted):
            continue
        errors, deviations = [], []
        for trial in range(trials):
            rng, rate = np.random.default_rng([trial, len(name)]), true.recording.sample_rate
            signal = clean(name, true, rng).astype(float)
            gains = rng.uniform(0.5, 2, signal.shape[:2]) * rng.choice([-1, 1], signal.shape[:2])
            lag = rng.uniform(-0.3, 1.5) * rate / true.excitation.centre_frequency
            signal = delayed(signal * gains[..., None], lag)
            signal += 0.1 * signal.std(-1, keepdims=True) * rng.standard_normal(signal.shape)
            factor = 1.1 if trial % 2 else 0.9
            plate = stiffened(true.plate, factor)
            if "thickness" in name:
                plate = plate.changed(thickness=plate.thickness * (1.03 if trial % 4 < 2 else 0.97))
            start = true.changed(plate=plate)
            fit = calibrate(start, pw.Recording.from_arrays(signal[None], rate, unit="V")).fit
            errors.append(fit.stiffening * factor - 1)
            deviations.append(fit.uncertainty.stiffness)
        print(f"| {name} | {100 * max(map(abs, errors)):.2f} | {100 * np.mean(deviations):.2f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4, sys.argv[2:])
