"""Round steps against ring finite elements in three-dimensional elasticity.

    python benchmarks/steps.py

Errors are relative L2 of the scattered wave, the median and the largest over five directions.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from tables import header

import platewave as pw
from lamb.modes.waves import Waves
from lamb.steps import equivalents as steps
from lamb.steps.correction import Correction
from lamb.steps.fit import Fit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from step_cases import CASES, errors


def summary(values: np.ndarray) -> str:
    return f"{100 * np.median(values):.1f}, {100 * values.max():.1f}"


def main() -> None:
    header("Case", "Plate theory", "Equivalent", "With piezos", "Stated", "Engine")
    for name, case in CASES.items():
        engine = np.concatenate([errors(name, piezo, "auto") for piezo in (False, True)])
        if isinstance(case.defect, pw.Delamination):
            print(f"| {name} | | | | | {summary(engine)} |", flush=True)
            continue
        with patch.object(steps, "fitted", lambda *_: Fit(Correction(), 0, 0)):
            plain = errors(name, False, "plate")
        setup = case.setup(False, "plate")
        waves = Waves.of(setup.plate, [setup.excitation], setup.solver.tolerance)
        stated = steps.step_error(setup.plate, [case.defect], waves)
        fitted = [summary(errors(name, piezo, "plate")) for piezo in (False, True)]
        cells = name, summary(plain), *fitted, f"{100 * stated:.1f}", summary(engine)
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
