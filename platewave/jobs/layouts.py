"""A choice of transducers with its files: the study, the rankings and a report."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from placement import Choice, Placement, choose_layout
from placement.choice import TRIAL_SPREAD
from placement.ranking import ranked
from platecore import InputError, units
from platecore.description import Description
from platecore.errors import under
from platecore.files import atomic_output, check_folder
from platecore.progress import log
from platewave.study import Study, save_study


class Candidate(NamedTuple):
    """A row of scores.csv."""

    role: str
    number: int  # from 1, in the study's order
    x: float
    y: float
    reflection: float
    rank: int
    chosen: int
    in_paper_layout: int
    barred_by: str


def place(
    study: Description,
    output: str | Path | None = None,
    *,
    method: str = "auto",
    force: bool = False,
) -> Choice:
    """Choose among a study's transducers, as its `[placement]` table asks.

    With `output`, that folder gets layout.toml, scores.csv and report.html, all or none.
    """
    if not isinstance(study, Study):
        raise InputError("this is a tap test, with no transducers to place; use `platewave tap`")
    if study.damage is None or study.placement is None:
        raise InputError(
            "is missing; add it (`platewave new layout` writes an example)",
            "[damage]" if study.damage is None else "[placement]",
        )
    if output is not None:
        check_folder(output, force)
    with under("placement"):
        plan = Placement(**dict(study.placement))
    choice = choose_layout(study, study.damage, plan, method)
    if output is not None:
        _save(choice, output, force)
    return choice


def candidates(choice: Choice) -> list[Candidate]:
    """The actuators from the best down, then the sensors."""
    rules, rows = choice.constraints, []
    for role, values, first, chosen, paper in zip(
        ("actuator", "sensor"),
        (choice.rankings.actuators, choice.rankings.sensors),
        (0, rules.first_sensor),
        choice.layout,
        choice.controls["paper"],
        strict=True,
    ):
        for rank, i in enumerate(ranked(values).tolist(), 1):
            x, y = rules.points[first + i].tolist()
            marks = int(i in chosen), int(i in paper), rules.barred[first + i]
            rows.append(Candidate(role, i + 1, x, y, float(f"{values[i]:.6g}"), rank, *marks))
    return rows


def _save(choice: Choice, output: str | Path, force: bool) -> None:
    from platewave.reports import write_table  # matplotlib is slow to load

    rows = candidates(choice)
    noise = None if choice.noise_is_assumed else choice.plan.noise
    plan = choice.plan.changed(frequencies=(), noise=noise).model_dump(
        mode="json", exclude_none=True
    )
    with atomic_output(output, force) as draft:
        draft.mkdir()
        save_study(choice.study.changed(placement=plan), draft / "layout.toml")
        write_table(draft / "scores.csv", Candidate._fields, rows)
        _write_report(choice, rows, draft / "report.html")
    for role in ("actuator", "sensor"):
        spots = [units.place((row.x, row.y)) for row in rows if row.role == role and row.chosen]
        log.info(f"{role.capitalize()}s: {', '.join(spots)}")
    log.info(
        f"Score ({choice.plan.score}): {choice.score:.4g}. "
        f"Blind spots: {len(choice.blind_spots)} of {len(choice.detection)} positions. "
        f"Wrote layout.toml, scores.csv and report.html in {output}"
    )


def _write_report(choice: Choice, rows: list[Candidate], path: Path) -> None:
    from platewave.plots import layouts as plots
    from platewave.reports import write_report

    plan, scores = choice.plan, choice.scores
    layouts = {"Chosen": choice.layout} | {
        name: choice.controls[key] for key, name in (("paper", "Paper's"), ("regular", "Regular"))
    }
    names = ["reflection", "coverage"] + ["separation"] * (len(choice.positions) > 1)
    comparison = {name: [scores.of(s, layout) for s in names] for name, layout in layouts.items()}
    if random := [[scores.of(s, layout) for s in names] for layout in choice.random_layouts]:
        comparison[f"Random, median of {len(random)}"] = np.median(random, axis=0).tolist()
        comparison["Random, best for each score"] = np.max(random, axis=0).tolist()

    errors = [(0.0, 0.0), (plan.gluing_error, 0.0)]
    if scores.survey.speed_per_kelvin:
        errors.append((plan.gluing_error, plan.temperature_spread or TRIAL_SPREAD))
    trials = {
        pair: [choice.misplaced(layout, *pair) for layout in layouts.values()]
        for pair in dict.fromkeys(errors)
        if len(choice.positions) > 1
    }
    write_report(
        path,
        "layout.html",
        choice=choice,
        plan=plan,
        unit=choice.candidates.sensors[0].unit,
        rows=rows,
        names=names,
        layouts=list(layouts),
        comparison=comparison,
        trials=trials,
        unheard=int((~scores.survey.heard).sum()),
        maps=plots.layout_maps(choice),
        controls=plots.control_plots(choice),
        rankings=plots.ranking_plots(choice),
    )
