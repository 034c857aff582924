"""From a study's candidates to a layout, with the evidence for it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from placement import controls, detection
from placement.constraints import Constraints, Layout
from placement.frequency import Windows, retuned
from placement.plan import Placement
from placement.ranking import Rankings
from placement.scores import Scores
from placement.search import Search, best_layout
from placement.survey import Survey, warn_of_model_error
from platecore import Burst, InputError, Setup
from platecore.defects import Defect
from platecore.progress import log

ASSUMED_SNR = 20.0  # an average echo's energy over the noise's variance, where no noise is stated
TRIAL_SPREAD = 10.0  # kelvins, tried where no spread is stated


class CountCurve(NamedTuple):
    """The score against the number of sensors. NaN where no such layout was found."""

    sensors: NDArray
    searched: NDArray
    regular: NDArray
    random: NDArray  # the median


@dataclass(frozen=True, eq=False)
class Choice:
    """A chosen layout. What only a report needs is worked out on first use."""

    candidates: Setup  # the study, at the chosen frequency
    plan: Placement  # with the count of sensors and the noise filled in
    layout: Layout
    controls: dict[str, Layout]  # "paper" and "regular"
    rankings: Rankings
    windows: Windows | None  # None for a sampled waveform
    scores: Scores
    constraints: Constraints
    noise_is_assumed: bool
    _search: Search

    def __repr__(self) -> str:
        """Short, as a notebook shows it."""
        return f"Choice({self.layout}, {self.plan.score}={self.score:.4g})"

    @property
    def score(self) -> float:
        return self.scores.of(self.plan.score, self.layout)

    @property
    def positions(self) -> NDArray:
        return self.scores.survey.positions

    @cached_property
    def study(self) -> Setup:
        """The study with only the chosen transducers."""
        return self.study_of(self.layout)

    def study_of(self, layout: Layout) -> Setup:
        actuators, sensors = self.candidates.each_actuator, self.candidates.each_sensor
        return self.candidates.changed(
            actuators=_grouped([actuators[i] for i in layout.actuators]),
            sensors=_grouped([sensors[i] for i in layout.sensors]),
        )

    @cached_property
    def detection(self) -> NDArray:
        """The probability of detection at each position."""
        return detection.detection_probability(self.scores, self.layout, self.plan.false_alarm)

    @property
    def blind_spots(self) -> NDArray:
        """The indices of the positions that are detected too seldom, the worst first."""
        order = np.argsort(self.detection, kind="stable")
        return order[self.detection[order] < self.plan.detection]

    @property
    def baseline_tolerance(self) -> float | None:
        """The kelvins between baseline and record that double the false alarms."""
        return detection.baseline_tolerance(self.scores, self.layout, self.plan.false_alarm)

    @cached_property
    def random_layouts(self) -> list[Layout]:
        return controls.random_layouts(self.constraints, self._draws(50), self._rng(1))

    def misplaced(
        self,
        layout: Layout | None = None,
        gluing_error: float | None = None,
        temperature_spread: float | None = None,
    ) -> float:
        """The share of defects put at a wrong position; by default, under the plan's errors."""
        errors = {"gluing_error": gluing_error, "temperature_spread": temperature_spread}
        scores = replace(self.scores, **{k: v for k, v in errors.items() if v is not None})  # type: ignore[arg-type]
        return detection.misplaced_share(scores, layout or self.layout, self._rng(2))

    @cached_property
    def count_curve(self) -> CountCurve:
        """Up to twice the chosen count. The other counts get a quick search from the choice."""
        rules, rng, count = self.constraints, self._rng(3), len(self.layout.sensors)
        search = Search(self._search.objective, rules, rng)
        most = min(max(2 * count, 8), len(self.rankings.curve))
        least = max(len(self.plan.fixed_sensors), 1)
        counts = np.union1d(np.linspace(least, most, 8).round().astype(int), [count])
        rows = []
        for sensors in counts.tolist():
            resized = rules.with_sensors(sensors)
            searched = self.layout if sensors == count else search.resized(self.layout, sensors)
            if searched is None:
                break
            if self.plan.score == "paper" and sensors != count:
                searched = controls.paper_layout(self.scores.survey, self.rankings, resized, rng)
            random = controls.random_layouts(resized, self._draws(9), rng)
            groups = [searched], [controls.regular_layout(resized, rng)], random
            values = [[self.scores.of(self.plan.score, x) for x in group if x] for group in groups]
            rows.append([sensors, *(np.median(v) if v else np.nan for v in values)])
        return CountCurve(*np.array(rows).T)

    def _draws(self, usual: int) -> int:
        """Fewer where many positions and channels make each score dear."""
        work = len(self.positions) * len(self.layout.actuators) * len(self.layout.sensors)
        return int(np.clip(usual * 400 // work, usual // 5, usual))

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, stream])


def choose_layout(setup: Setup, damage: Defect, plan: Placement, method: str = "auto") -> Choice:
    """Choose among the setup's actuators and sensors, to find `damage` at any of its positions.

    `method="full"` solves the whole plate for every case, instead of using the scattering engine.
    """
    _check(setup, damage, plan)
    rules = Constraints.of(setup, plan)
    allowed = rules.any_layout()  # impossible constraints are refused before any long work

    windows = None
    if plan.frequencies or isinstance(setup.excitation, Burst):
        windows = Windows.of(setup, plan.frequencies)
        setup = retuned(setup, windows) if plan.frequencies else setup
    survey = Survey.of(setup, damage, method)
    if late := int((~survey.heard).sum()):
        log.warning(f"The record ends before the echo of {late} position(s) arrives; lengthen it")
    warn_of_model_error(survey.model_error)
    rankings, rng = Rankings.of(survey, rules), np.random.default_rng([plan.seed, 0])

    if plan.sensors is None:
        for count in range(rankings.suggested_count, rules.counts[1], -1):
            if paper := controls.paper_layout(survey, rankings, rules.with_sensors(count), rng):
                rules, allowed = rules.with_sensors(count), rules.chosen(paper)
                break
    assumed = float(f"{survey.norms.mean(dtype=float) / np.sqrt(ASSUMED_SNR):.2g}")
    noise, unstated = plan.noise or assumed, plan.noise is None
    _check_noise(noise, assumed, setup)
    plan = plan.changed(sensors=rules.counts[1], noise=noise)
    scores = Scores(survey, noise, plan.gluing_error, plan.temperature_spread, plan.signature)

    others = {
        "paper": controls.paper_layout(survey, rankings, rules, rng) or rules.layout(allowed),
        "regular": controls.regular_layout(rules, rng) or rules.layout(allowed),
    }
    layout, search = best_layout(scores, plan.score, rules, list(others.values()), rng)
    layout = others["paper"] if plan.score == "paper" else layout
    return Choice(setup, plan, layout, others, rankings, windows, scores, rules, unstated, search)


def _check(setup: Setup, damage: Defect, plan: Placement) -> None:
    if plan.score == "separation" and len(damage.points) < 2:
        raise InputError(
            "'separation' needs at least two positions in [damage]; add some", "placement.score"
        )
    if plan.temperature_spread and setup.plate.material.modulus_per_kelvin is None:
        raise InputError(
            "would have no effect; give the plate's material a `modulus_per_kelvin`",
            "placement.temperature_spread",
        )


def _check_noise(noise: float, typical: float, setup: Setup) -> None:
    if not 1e-6 < noise / typical < 1e4:
        unit = setup.sensors[0].unit
        raise InputError(
            f"{noise:g} {unit} is out of all proportion to the echoes, which noise of about "
            f"{typical:g} {unit} begins to hide; check its unit, and the excitation's `amplitude`",
            "placement.noise",
        )


def _grouped(discs: list) -> list:
    """Neighbours of one make share a table, as a person would write them."""
    groups = discs[:1]
    for disc in discs[1:]:
        if groups[-1].moved(disc.centre) == disc:
            groups[-1] = groups[-1].changed(at=(*groups[-1].points, disc.centre))
        else:
            groups.append(disc)
    return groups
