"""Prints the tap simulator's errors: against the reference tables, and against a finer solve.

python benchmarks/tap_accuracy.py
"""

import csv
from importlib.resources import files
from pathlib import Path

import numpy as np

import tap
from platewave import load_study

CENTRE = (0.1, 0.1)
IDEAL, VACUUM = {"rigid": True, "rim": "clamped"}, {"outside": False, "cavity": False}


def rows(name: str) -> list[dict[str, str]]:
    with (Path(__file__).parents[1] / "tests" / "reference" / f"tap_{name}.csv").open() as file:
        return [row for row in csv.DictReader(file) if row.get("theory") != "kirchhoff"]


def disc(material: str, h: float, radius: float, depth: float = 0.04) -> tap.TapStudy:
    study = load_study(str(files("platewave") / "examples" / "tap_pmma.toml"))
    return study.changed(
        plate=study.plate.changed(material=material, thickness=h),
        backing={"material": material, "thickness": 0.04},
        defects=[tap.Cavity(at=CENTRE, diameter=2 * radius, depth=depth)],
    )


def frequency_error(row: dict[str, str], column: str, **tables: dict) -> float:
    """Of the nearest mode that moves the centre."""
    study = disc(row["material"], float(row["h_m"]), float(row["radius_m"])).changed(**tables)
    (modes,) = tap.natural_modes(study, 1.1 * float(row[column]))
    centre = abs(modes.shapes([CENTRE])[:, 0])
    return abs(modes.frequency[centre > centre[0] / 2] / float(row[column]) - 1).min()


def main() -> None:
    coupled = [row for row in rows("cavity_modes") if float(row["plate_share"]) > 0.9]
    for name, table, column, tables in (
        ("clamped, in vacuo", rows("clamped"), "f_vacuo_Hz", {"backing": IDEAL, "air": VACUUM}),
        ("over the cavity", coupled, "f_Hz", {"backing": IDEAL, "air": {"outside": False}}),
        ("on a polymer backing", rows("bonded"), "f_bonded_Hz", {"air": VACUUM}),
    ):
        print(f"{name}: {max(frequency_error(row, column, **tables) for row in table):.2%}")

    print("Waveform error at 0, 14, 35, 46 and 52 mm from the centre of a 100 mm void")
    scan = {"at": [CENTRE, (0.112, 0.107), (0.1, 0.135), (0.146, 0.1), (0.152, 0.1)]}
    for material, h, depth in (
        ("pmma", 3e-3, 0.04),
        ("pvc", 1e-3, 0.04),
        ("lime-plaster", 0.01, 1e-3),
        ("pvc", 1e-3, 1e-4),
        ("aluminium", 2e-3, 0.04),
        ("aluminium", 2e-3, 1e-4),
    ):
        study = disc(material, h, 0.05, depth).changed(scan=scan)
        usual, fine = (
            tap.simulate_taps(study.changed(solver={"tolerance": tolerance})).signal[:, 0, 0]
            for tolerance in (0.02, 0.005)
        )
        errors = np.linalg.norm(usual - fine, axis=1) / np.linalg.norm(fine, axis=1)
        print(f"  {material} over {1e3 * depth:g} mm:", ", ".join(f"{e:.1%}" for e in errors))


if __name__ == "__main__":
    main()
