"""How far each kind of image misses a defect. All data are simulated.

    python benchmarks/imaging.py

Records come from the scattering engine, with 40 dB of noise and gains 20 % off.
"""

import numpy as np
from calibration import FREE, OPEN, RING, study
from tables import header

import platewave as pw
from lamb.imaging import METHODS
from platewave.jobs.imaging import image

COIN = pw.Attachment(at=(0, 0), diameter="26.5 mm", thickness="2 mm", material="brass")
HOLE = pw.Hole(at=(0, 0), diameter="10 mm")
PANEL = study(OPEN, 20e3, 7e-4, (0.6, 0.6), RING)
BAR = pw.Stiffener(start=(0.3, 0.1), end=(0.3, 0.4), width=0.02, thickness=5e-3, material="steel")
BARRED = study(
    ((0.5, 0.5), *OPEN[1:]), 20e3, 6e-4, (0.2, 0.25), np.add(RING, (-0.4, -0.35)), stiffeners=[BAR]
)
AROUND = 0.6 + 0.1 * np.exp(2j * np.pi * np.arange(12) / 12)[:, None].view(float)
PIEZOS = study(OPEN, 100e3, 2.2e-4, AROUND[::2], AROUND[1::2], True, 7e-3)
FAR = [(0.75, 0.64), (0.47, 0.76), (0.55, 0.38)]
# The test, the defect and its places, and how many kelvin warmer than its baseline the plate is.
CASES = {
    "Coin, array of 60 mm": (PANEL, COIN, FAR, 0),
    "The same with no baseline": (PANEL, COIN, FAR, None),
    "Coin behind a steel bar": (BARRED, COIN, [(0.38, 0.29), (0.41, 0.2), (0.36, 0.17)], 0),
    "Hole in a small free plate, 20 K warmer": (
        FREE,
        HOLE,
        [(0.2, 0.06), (0.16, 0.14), (0.06, 0.11)],
        20,
    ),
    "Hole in a ring of 12 piezos, 20 K warmer": (
        PIEZOS,
        HOLE,
        [(0.63, 0.57), (0.56, 0.64), (0.6, 0.55)],
        20,
    ),
}


def main() -> None:
    header("Worst miss of three, mm", *METHODS)
    rng = np.random.default_rng(0)
    for name, (test, defect, places, warmth) in CASES.items():
        test = test.changed(damage=defect.changed(at=places), solver=pw.Solver(tolerance=0.05))
        warm = test.changed(plate=test.plate.changed(temperature=293.15 + (warmth or 0)))
        engine = pw.Scattering(warm)
        signal = engine.baseline() + engine.scattered(test.damage.each())
        signal *= rng.uniform(0.8, 1.2, (*signal.shape[:3], 1))
        cold = pw.Scattering(test).baseline()[None]
        data, baseline = (
            pw.Recording.from_arrays(
                x + 0.01 * x.std() * rng.standard_normal(x.shape), 1e6, unit=""
            )
            for x in (signal, cold)
        )
        region = ((0.5, 0.5), (0.7, 0.7)) if "piezos" in name else None
        misses = []
        for method in METHODS:
            given = None if warmth is None else baseline
            located = image(test, data, method=method, baseline=given, region=region)
            misses.append(f"{1e3 * np.linalg.norm(located.positions - places, axis=1).max():.1f}")
        print(f"| {name} | {' | '.join(misses)} |")


if __name__ == "__main__":
    main()
