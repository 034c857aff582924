"""The scattering engine against converged full solves, which have half the tolerance.

    python benchmarks/scattering.py [CASE ...]

Errors are relative L2 for each reflected signal, from the middle actuator to every sensor. A pair
of sensors is swapped if their summed magnitudes differ by over 1 % and the engine ranks them the
other way. The engine's solves are cached, so a run of `platewave place` on the example saves them.
"""

import sys
import tomllib
from itertools import product

import numpy as np
from tables import header

import platewave as pw
from platewave.starters import examples


def cases() -> dict[str, tuple[pw.Study, list[tuple[float, float]]]]:
    """A study, and the positions checked. The engine is asked about all of the study's too."""
    bare, stiffened = (
        pw.Study(**tomllib.loads(examples()[n])) for n in ("layout", "layout_stiffened")
    )

    def moved(study: pw.Study, dx: float, dy: float, **plate: object) -> pw.Study:
        def shifted(group: pw.Force | pw.Displacement | pw.Attachment) -> object:
            return group.changed(grid=None, at=np.add(group.points, (dx, dy)))

        transducers = {
            role: [shifted(getattr(study, role)[0])] for role in ("actuators", "sensors")
        }
        return study.changed(
            plate=study.plate.changed(**plate), damage=shifted(study.damage), **transducers
        )

    small = moved(bare, -0.4, -0.4, size=(0.4, 0.4))
    small = small.changed(
        recording=pw.Sampling(duration="2 ms", sample_rate="1 MHz"),
        damage=small.damage.changed(at=list(product((0.06, 0.33), (0.1, 0.3)))),
    )
    small = small.changed(actuators=small.each_actuator[4:5])
    edge = moved(bare, 0.3475, 0)
    edge = edge.changed(
        sensors=edge.each_sensor[::6],
        damage=edge.damage.changed(at=[p for p in edge.damage.points if p[0] > 1.1]),
    )
    return {
        "bare": (bare, [(0.7925, 0.6275)]),
        "edge": (edge, [(1.14, 0.6275)]),
        "stiffener": (stiffened, [(0.7925, 0.6275), (0.7375, 0.7925), (0.4625, 0.4075)]),
        "long": (small, [(0.33, 0.3)]),
    }


def main(names: list[str]) -> None:
    header("Case", "Defect at, mm", "Method", "Median error, %", "Largest, %", "Pairs swapped")
    for name in names or cases():
        study, points = cases()[name]
        every, engine = study.damage.each(), pw.Scattering(study)
        centres = np.array([defect.centre for defect in every])
        only = [int(np.linalg.norm(centres - point, axis=1).argmin()) for point in points]
        middle = len(study.each_actuator) // 2
        signals = engine.signals(engine.spectra(every, only))[:, middle]
        fine = study.changed(
            actuators=[study.each_actuator[middle]],
            solver=pw.Solver(tolerance=study.solver.tolerance / 2),
        )
        for case, ours in zip(only, signals, strict=True):
            full = pw.Scattering(fine, method="full").scattered([every[case]])[0, 0]
            errors = 100 * np.linalg.norm(ours - full, axis=-1) / np.linalg.norm(full, axis=-1)
            score, true = abs(ours).sum(axis=-1), abs(full).sum(axis=-1)
            is_ahead = true[:, None] > 1.01 * true
            swapped = (is_ahead & (score[:, None] <= score)).sum()
            where = ", ".join(f"{1e3 * x:g}" for x in centres[case])
            print(
                f"| {name} | {where} | {engine.methods(every)[case]} | {np.median(errors):.1f} "
                f"| {errors.max():.1f} | {swapped} of {is_ahead.sum()} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
