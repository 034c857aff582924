"""The plate model's hinges and flaps, against elasticity.

    python benchmarks/features.py [exact | solid]

Errors are relative L2 for each trace. `exact` takes round delaminations in an open aluminium plate,
which have a closed form. `solid` takes small free panels, where the solid model errs too.
"""

import sys
from unittest.mock import patch

import numpy as np
from tables import header

import platewave as pw
from lamb.steps import equivalents

CROSS_PLY = pw.Laminate(layup="[0/90]s", ply="cfrp")
STEEL = {"thickness": 2e-3, "material": "steel"}
SPLITS = (20, 1, 50), (12, 1, 30), (30, 0.6, 30), (20, 0.5, 60), (14, 0.25, 50), (6, 0.5, 50)
PANELS = {  # the material, whether it has a stringer, and the defect
    "Aluminium stringer": ("aluminium", True, None),
    "Cross-ply stringer": (CROSS_PLY, True, None),
    "Slanting steel patch on aluminium": (
        "aluminium",
        False,
        pw.Attachment(at=(0.06, 0.035), size=(0.02, 0.016), angle=0.4, **STEEL),
    ),
    "Slanting groove in aluminium": (
        "aluminium",
        False,
        pw.Thinning(at=(0.06, 0.035), size=(0.04, 0.01), angle=0.4, remaining=1e-3),
    ),
    "Delaminated cross-ply, at an edge": (
        CROSS_PLY,
        False,
        pw.Delamination(at=(0.065, 0.086), diameter=0.018, below_ply=2),
    ),
    "The same, partly under the stringer": (
        CROSS_PLY,
        True,
        pw.Delamination(at=(0.065, 0.053), diameter=0.018, below_ply=2),
    ),
}


def errors(ours, exact):
    shares = np.linalg.norm(ours - exact, axis=-1) / np.linalg.norm(exact, axis=-1)
    return ", ".join(f"{100 * share:.0f}" for share in shares.flat)


def solved(study, model, tolerance):
    """The scattered wave if there is a defect, else the signal; and the errors stated for it."""
    study = study.changed(solver=pw.Solver(model=model, tolerance=tolerance))
    recording = pw.simulate(study, baseline=bool(study.defects))
    prefix = "scattered_" * bool(study.defects)
    stated = np.hypot(*(recording.attrs[f"{prefix}{n}_error"] for n in ("model", "numerical")))
    return recording.scattered if study.defects else recording.signal, f"{100 * stated:.0f}"


def exact():
    header("Diameter, mm", "Depth, mm", "kHz", "Errors from 10° to 180°, %", "Stated, %")
    for diameter, depth, kilohertz in SPLITS:
        plate = pw.Plate(size=(1, 1), thickness=2e-3, material="aluminium", edges="open")
        radian = 1 / pw.dispersion(plate, [1e3 * kilohertz])["A0"].wavenumber[0]
        radius, angles = diameter / 2e3 + 8 * radian, np.radians([0, 10, 45, 90, 135, 180]) + 0.3
        half = radius + 2 * radian
        source, *points = half + radius * np.c_[np.cos(angles), np.sin(angles)]
        study = pw.Study(
            plate=plate.changed(size=(2 * half, 2 * half)),
            excitation=pw.Burst(frequency=1e3 * kilohertz),
            recording=pw.Sampling(duration=13e-3 / kilohertz, sample_rate=1e4 * kilohertz),
            actuators=[pw.Force(at=source, diameter=radian)],
            sensors=[pw.Displacement(at=np.array(points), diameter=radian)],
        )
        split = pw.Delamination(at=(half, half), diameter=diameter / 1e3, depth=depth / 1e3)
        ours, stated = solved(study.changed(defects=[split]), "plate", 0.1)
        cells = diameter, depth, kilohertz, errors(ours, pw.Scattering(study).scattered([split]))
        print("|", " | ".join(map(str, (*cells, stated))), "|", flush=True)


def solid():
    header("Case", "Plate model, %", "Without hinges, %", "Stated for it, and for the solid, %")
    for name, (material, is_stiffened, defect) in PANELS.items():
        bar = {"width": 0.016, "thickness": 2e-3, "material": material, "face": "bottom"}
        points = [(0.1, 0.075), (0.09, 0.015), (0.02, 0.015), (0.066, 0.056)]
        study = pw.Study(
            plate=pw.Plate(size=(0.12, 0.09), thickness=2e-3, material=material),
            stiffeners=[pw.Stiffener(start=(0, 0.04), end=(0.12, 0.04), **bar)] * is_stiffened,
            defects=[defect] if defect else [],
            excitation=pw.Burst(frequency=40e3, cycles=3),
            recording=pw.Sampling(duration=0.18e-3, sample_rate=1e6),
            actuators=[pw.Piezo(at=(0.03, 0.07), diameter=0.008)],
            sensors=[pw.Piezo(at=points, diameter=0.008)],
        )
        (ours, stated), (theirs, own) = solved(study, "plate", 0.05), solved(study, "solid", 0.06)
        with patch.object(equivalents, "hinged", lambda plate, step, waves: (step, 0)):
            plain = errors(solved(study, "plate", 0.05)[0], theirs)
        print(f"| {name} | {errors(ours, theirs)} | {plain} | {stated}, {own} |", flush=True)


if __name__ == "__main__":
    for part in (exact, solid):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
