"""From a study and a pristine recording to the fitted study and its report."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import lamb.calibration
from lamb.calibration import POSITION_ERROR, UNKNOWNS, Fit
from lamb.planning.paths import positions
from lamb.planning.resolution import has_piezos
from learn.dataset import Data, open_dataset
from platecore import InputError
from platecore.errors import spelt, unknown
from platecore.files import atomic_output, check_output
from platecore.progress import log
from platecore.units import mm
from platewave.jobs.measured import at_frequency_of, pristine_record, traces_of
from platewave.study import Study

_OF_THE_PLATE, _OF_THE_RIG = UNKNOWNS[:2], UNKNOWNS[2:]
_POOR = 0.35  # a residual
_LOOSE = 0.01  # a relative standard deviation


@dataclass(frozen=True, eq=False)
class Calibrated:
    """The fitted `study`, with the `fit` that it came from."""

    study: Study
    described: Study
    fit: Fit
    offered: frozenset[str]

    @property
    def rows(self) -> list[tuple[str, str, str, str]]:
        """Each quantity's name, its described and fitted values, and its standard deviation."""
        plates, spread = (self.described.plate, self.study.plate), self.fit.uncertainty
        rows = []

        def add(name: str, values: list[float], deviation: float | None, scale: float) -> None:
            error = "held" if deviation is None else f"{scale * deviation:.2g}"
            rows.append((name, *(f"{scale * value:.5g}" for value in values), error))

        moduli = [getattr(plate.material, "youngs_modulus", None) for plate in plates]
        name, scale = "Young's modulus, GPa", 1e-9
        if None in moduli:
            name, scale, moduli = "Factor on the moduli", 1, [1.0, self.fit.stiffening]
        add(name, moduli, spread.stiffness and spread.stiffness * moduli[1], scale)  # type: ignore[arg-type,operator]
        add("Thickness, mm", [plate.thickness for plate in plates], spread.thickness, 1e3)
        add("Loss factor", [plate.material.loss_factor for plate in plates], spread.loss_factor, 1)
        known = self.described.calibration
        add(
            "Delay, µs",
            [known.delay if known else 0, self.fit.calibration.delay],
            spread.delay,
            1e6,
        )
        ends = zip(positions(self.described), positions(self.study), strict=True)
        for role, pair in zip(("actuators", "sensors"), ends, strict=True):
            for n, deviations in enumerate(getattr(spread, role) or ()):
                for axis, deviation in enumerate(deviations):
                    name = f"{role[:-1].capitalize()} {n + 1}: {'xy'[axis]}, mm"
                    add(name, [points[n, axis] for points in pair], deviation, 1e3)
        return rows  # type: ignore[return-value]

    @property
    def notes(self) -> list[str]:
        """What the data cannot determine, and what is amiss in them."""
        fit, notes = self.fit, []
        if fit.residual > _POOR:
            notes.append(
                "The fit is poor, so its values are doubtful. Check the plate's size, edges and "
                "material, and the transducers' places."
            )
        if len(plate := sorted(self.offered & set(_OF_THE_PLATE))) == 1:
            (other,) = set(_OF_THE_PLATE) - set(plate)
            notes.append(
                f"The {other} is taken as described. In bending, 1 % of thickness looks like up to "
                "2 % of stiffness; only S0 tells them apart."
            )
        notes.append(
            "Density and Poisson's ratio are taken as described; an error in either goes into the "
            "stiffness."
        )
        thickness = self.study.plate.thickness
        for name, scale in (("stiffness", 1), ("thickness", thickness)):
            own, loosest = (getattr(u, name) or 0 for u in (fit.uncertainty, fit.loosest))
            if own > _LOOSE * scale:
                notes.append(f"The data fix the {name} only to {own / scale:.1%}.")
            elif loosest > max(_LOOSE * scale, 2 * own):
                notes.append(
                    f"The {name} rests on what was left as described; without that it is known "
                    f"only to {loosest / scale:.1%}. A record with edge echoes would narrow that."
                )
        unused = {
            "thickness": "The data show no other thickness than the described one",
            "damping": "The data show no other damping than the described one",
            "response": "The transducers' response shows no colour in the band",
            "sensors": "The transducers show no error of position",
        }
        notes += [
            f"{text}, so it is left as it was."
            for name, text in unused.items()
            if name in self.offered - fit.fitted
        ]
        spreads = [*(fit.uncertainty.actuators or ()), *(fit.uncertainty.sensors or ())]
        if spreads and (worst := np.max(spreads)) > 0.5 * fit.position_error:
            notes.append(
                f"Some positions are known only to {mm(worst)}: a wave shows the length of its "
                "path, and no move across it."
            )
        if "crosstalk" in fit.fitted:
            notes.append(
                "The drive leaks into the sensors. That is left out of the fit; to imitate it in a "
                "training set, give `crosstalk` in [dataset.effects]."
            )
        limit = max(2.5 * np.nanmedian(fit.residuals), _POOR)
        for found, text in (
            (np.isnan(fit.residuals), "Left out, as flat, NaN or a piezo hearing its own drive"),
            (fit.residuals > limit, "Fitting far worse than the rest, so check their wiring"),
        ):
            if found.any():
                pairs = [f"{a + 1}→{s + 1}" for a, s in np.argwhere(found)]
                notes.append(f"{text}: {', '.join(pairs[:16])}{' and more' * (len(pairs) > 16)}.")
        return notes

    def __str__(self) -> str:
        rows = [("", "described", "fitted", "±"), *self.rows]
        lines = ["{:<24}{:>11}{:>11}{:>9}".format(*row) for row in rows]
        reversed_count = int(np.sum(np.array(self.fit.calibration.gains) < 0))
        channels = f"{self.fit.residuals.size} channels, {reversed_count} with a negative gain"
        return "\n".join(
            [*lines, f"Residual {self.fit.residual:.1%} over {channels}.", *self.notes]
        )


def calibrate(
    study: Study,
    data: Data,
    output: str | Path | None = None,
    *,
    fit: Collection[str] = (),
    hold: Collection[str] = (),
    record: int | None = None,
    position_error: float = POSITION_ERROR,
    force: bool = False,
) -> Calibrated:
    """Fit a guided-wave study to one pristine record, or to the baseline that the data hold.

    `fit` names the plate's unknowns: by default the stiffness, and with piezos the thickness too.
    The rig's are fitted unless `hold` names them: damping, delay, response, actuators, sensors.
    The fitted study goes to `output`, with a report beside it.
    """
    if not isinstance(study, Study):
        raise InputError("calibration needs a guided-wave study, not a tap test")
    held = _named(hold, (*UNKNOWNS, "positions"))
    # No one stiffness gives both S0 and A0 their speeds in a plate of the wrong thickness.
    usual = _OF_THE_PLATE if has_piezos(study) and "stiffness" not in held else ["stiffness"]
    free = {*_named(fit or usual, _OF_THE_PLATE), *_OF_THE_RIG} - held
    if not 1e-6 <= position_error <= 0.05:
        raise InputError(f"a position error of {mm(position_error)} is outside 0.001 to 50 mm")
    if output is not None:
        if Path(output).suffix.lower() == ".html":
            raise InputError(f"{output} is the study's name, so end it in .toml")
        page = check_output(check_output(output, force).with_suffix(".html"), force)

    data = open_dataset(data)
    record = pristine_record(study, data) if record is None else record
    name = "baseline" if data.has_baseline else "signal"
    signal = traces_of(study, data, record, name)
    # A baseline lacks the [damage], or the [[defects]] of a study that has none.
    tested = study.changed(defects=()) if data.has_baseline and not study.damage else study
    log.info(
        f"Fitting {signal[..., 0].size} channels of record {record} ({name}), by a few simulations"
    )
    found = lamb.calibration.calibrate(
        at_frequency_of(tested, data, record),
        signal,
        data.sample_rate,
        float(data.time[0]),
        free=free,
        known=study.calibration,
        position_error=position_error,
    )
    sampling, delay = study.recording, found.calibration.delay
    if delay > sampling.length / 4:  # or a simulated record would be mostly silence
        sampling = sampling.changed(duration=round(sampling.length + delay, 9), samples=None)
    fitted = study.changed(
        **{name: getattr(found.setup, name) for name in ("plate", "actuators", "sensors")},
        recording=sampling,
        calibration=found.calibration.changed(unit=data.parts[0].unit or None),
        uncertainty=found.uncertainty,
    )
    result = Calibrated(fitted, study, found, frozenset(free))
    if output is not None:
        from platewave.plots.calibration import overlay, rig_response
        from platewave.reports import write_report

        with atomic_output(output, force) as draft, atomic_output(page, force) as report:
            draft.write_text(fitted.to_toml(), encoding="utf-8")
            pictures = {"overlay": overlay(found), "response": rig_response(found)}
            write_report(report, "calibration.html", result=result, name=data.name, **pictures)
    return result


def _named(names: Collection[str], known: tuple[str, ...]) -> set[str]:
    found = {spelt(name) for name in ([names] if isinstance(names, str) else names)}
    for name in found - set(known):
        raise unknown("quantity", name, known)
    return found | ({"actuators", "sensors"} if "positions" in found else set())
