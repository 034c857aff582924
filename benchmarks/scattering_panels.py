"""The scattering engine on small stiffened panels with a cut-out, against the plate model in full.

    python benchmarks/scattering_panels.py [CASE ...]

Every edge answers several times within the record, which is the hardest case for the returns.
Errors are relative L2 for each of three reflected signals. The last sensor is close to the defect.
"""

import sys

import numpy as np
from tables import header

import platewave as pw

MASS = pw.Attachment(at=(0.135, 0.11), diameter=0.015, thickness=3e-3, material="steel")
CASES = {
    "aluminium": ("aluminium", MASS.moved((0.145, 0.105)), 0.02),
    "cfrp": (pw.Laminate(layup="[0/45/-45/90]s", ply="cfrp"), MASS, 0.02),
    "delaminated": (
        pw.Laminate(layup="[0/90]s", ply="cfrp"),
        pw.Delamination(at=MASS.centre, diameter=0.02, below_ply=1),
        0.05,
    ),
}


def panel(material, tolerance):
    window = pw.Hole(at=(0.05, 0.12), size=(0.04, 0.03))
    bar = {"width": 0.02, "thickness": 3e-3, "material": material, "face": "bottom"}
    return pw.Study(
        plate=pw.Plate(size=(0.2, 0.16), thickness=2e-3, material=material, features=[window]),
        stiffeners=[pw.Stiffener(start=(0, 0.06), end=(0.2, 0.06), **bar)],
        excitation=pw.Burst(frequency=35e3),
        recording=pw.Sampling(duration=0.45e-3, sample_rate=5e5),
        actuators=[pw.Piezo(at=(0.1, 0.025), diameter=0.01)],
        sensors=[pw.Piezo(at=[(0.18, 0.13), (0.03, 0.025), (0.125, 0.127)], diameter=0.01)],
        solver=pw.Solver(tolerance=tolerance),
    )


def main(names):
    header("Case", "Defect", "Errors, %", "Without the return, %")
    for name in names or CASES:
        material, defect, tolerance = CASES[name]
        study, cells = panel(material, tolerance), []
        on_plate = study.changed(solver=study.solver.changed(model="plate"))
        full = pw.Scattering(on_plate, method="full").scattered([defect])
        for returns in (True, False):
            engine = pw.Scattering(study, returns=returns)
            miss = engine.signals(engine.joined([defect])) - full
            errors = np.linalg.norm(miss, axis=-1) / np.linalg.norm(full, axis=-1)
            cells.append(", ".join(f"{100 * error:.1f}" for error in errors.flat))
        print(f"| {name} | {defect.kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
