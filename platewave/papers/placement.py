"""The study of "Optimal Transducer Placement for Deep Learning-Based Non-Destructive
Evaluation"."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import ClassVar

import learn
from learn.scores import Evaluation
from platecore import InputError
from platecore.effects import RigEffects
from platecore.progress import log
from platewave.papers.figures import accuracy_maps
from platewave.papers.findings import COLUMNS, Answers, Findings, Table, errors, percent
from platewave.papers.panels import DEFAULT, RECIPE, Case, Panels
from platewave.papers.rig import Mismatch, noisy
from platewave.papers.section import shifted_notch
from platewave.papers.splitting import drawn, folds, trained, tuned
from platewave.papers.stages import Stages
from platewave.study import Study, load_wave_study

EIGHT, SIX = (0, 2, 4, 6, 9, 11, 13, 15), (1, 4, 6, 9, 11, 14)  # half on either side
BOTH = RECIPE, DEFAULT
_BACKBONES = {"resnet18": "84.6", "resnet50": "90.4 / 89.8", "densenet201": "90.8 / 90.7"}
_DRAWS = 4  # of noise, for each test record


def _bundled(name: str) -> Study:
    return load_wave_study(Path(__file__).with_name(f"{name}.toml"))


@dataclass(frozen=True)
class PlacementPaper:
    """The study's settings. At this noise, in metres RMS, the recipe scores about as reported."""

    MINUTES: ClassVar[int] = 19

    panel: Study = field(default_factory=partial(_bundled, "panel"))
    section: Study = field(default_factory=partial(_bundled, "section"))
    mismatch: Mismatch = field(default_factory=Mismatch)
    bare_noise: float = 0.75e-9
    bar_noise: float = 0.25e-9
    picture: tuple[int, int] = (128, 128)  # for the backbones; 64 rows take ten times longer
    seeds: int = 3

    def findings(self, stages: Stages) -> Findings:
        panels = Panels(self.panel, self.mismatch, stages)
        tables = [
            shifted_notch(self.section, self.mismatch, stages),
            self._positions(panels),
            self._bars(panels),
            self._ablations(panels),
            self._networks(panels),
            self._labels(panels),
        ]
        maps = [
            (title, panels.study_of(case.panel), panels.places(case), panels.answers(case, network))
            for network in BOTH
            for title, (case, _) in list(self._cases.items())[1:]
        ]
        return Findings(
            "The placement paper's study",
            "Networks train on a simulated aluminium panel, and are tested on a virtual rig with "
            f"{self.mismatch}. Signals and baselines each get white noise. The panel's size, the "
            "array and the coin's places are assumed.",
            tables,
            {"Accuracy at each place, in per cent (figure 24)": accuracy_maps(maps)},
        )

    @property
    def _bare(self) -> Case:
        return Case("bare", self.bare_noise)

    @property
    def _cases(self) -> dict[str, tuple[Case, str]]:
        return {
            "8 places": (replace(self._bare, classes=EIGHT), "87.5 (97.5, 77.5)"),
            "16 places": (self._bare, "78.1 (90.0, 66.3)"),
            "16, steel bar on the right": (Case("right", self.bar_noise), "76.9 (96.6, 57.5)"),
            "16, steel bar on the left": (Case("left", self.bar_noise), "68.1 (52.5, 83.8)"),
        }

    def _positions(self, panels: Panels) -> Table:
        def by_side(answers: Answers) -> str:
            left = answers.truth <= answers.truth.max() // 2
            shares = map(answers.accuracy, (None, left, ~left))
            return "{} ({}, {})".format(*map(percent, shares))

        return Table(
            "table-13",
            "Locating the coin (table 13)",
            "Accuracy in per cent, then on the left and on the right. The noise is "
            f"{1e9 * self.bare_noise:g} nm RMS on the bare panel and {1e9 * self.bar_noise:g} nm "
            "with a bar, chosen so that the recipe scores about what the paper reports.",
            ["Panel", *COLUMNS],
            [
                [name, reported, *(by_side(panels.answers(case, each)) for each in BOTH)]
                for name, (case, reported) in self._cases.items()
            ],
        )

    def _bars(self, panels: Panels) -> Table:
        cases = {
            "none": (self._bare, "86.3"),
            "steel": (Case("right", self.bare_noise), "46.3"),
            "PLA": (Case("pla", self.bare_noise), "53.3"),
        }
        return Table(
            "table-12",
            "The bar's material (table 12)",
            "Accuracy in per cent for 16 places, all with the bare panel's noise. The bar is on "
            "the right.",
            ["Bar", *COLUMNS],
            _accuracies(panels, cases),
        )

    def _ablations(self, panels: Panels) -> Table:
        six = replace(self._bare, classes=SIX)
        cases = {
            "shifts and frequencies": (six, "100"),
            "20 kHz only": (replace(six, without="frequencies"), "a little lower"),
            "no shifts": (replace(six, without="shifts"), "very low"),
        }
        return Table(
            "ablations",
            "Ablations (section 5)",
            "Accuracy in per cent for six places. Every training set has 51 records of each, by "
            "further draws of noise. The paper's column is from its text on figure 23.",
            ["Training", *COLUMNS],
            _accuracies(panels, cases),
        )

    def _networks(self, panels: Panels) -> Table:
        networks = {
            "initial, 5×5 8/16/32": (RECIPE.changed(kernel=5, filters=(8, 16, 32)), "79.2 / 78.9"),
            "modified, 3×3 16/32/64": (RECIPE, "82.9 / 82.6"),
            **{
                name: (learn.Network(name=name, picture=self.picture), reported)
                for name, reported in _BACKBONES.items()
            },
            "our default": (DEFAULT, ""),
        }
        rows = []
        for name, (network, reported) in networks.items():
            try:
                scores = panels.answers(self._bare, network).scores
                found = f"{percent(scores.accuracy)} / {percent(scores.f1.mean())}"
            except InputError as error:
                if not network.is_backbone:
                    raise
                log.warning("Leaving out %s, until this is run again: %s.", name, error)
                found = "no weights"
            rows.append([name, reported, found])
        return Table(
            "tables-9-10",
            "Networks compared (tables 6, 9 and 10)",
            "Accuracy and mean F1 in per cent, for 16 places on the bare panel. Our backbones are "
            "frozen, see filtered pictures of {} × {}, and give the head early maps too. The "
            "paper's were trained further, on 224 × 224.".format(*self.picture),
            ["Network", COLUMNS[0], "Simulated"],
            rows,
        )

    def _labels(self, panels: Panels) -> Table:
        runs = [self._on_the_rig(panels, seed) for seed in range(self.seeds)]
        return Table(
            "labels",
            "What the rig's own labels add",
            f"Wrong answers in per cent for 16 places with the steel bar on the right: over "
            f"{self.seeds} seeds, then the lowest and the highest. Each seed tests on a fifth of "
            "the rig's coin positions, and the rig's labels come from the rest.",
            ["Trained on", *COLUMNS[1:]],
            [
                [name, *(errors([run[name][column] for run in runs]) for column in (0, 1))]
                for name in runs[0]
            ],
        )

    def _on_the_rig(self, panels: Panels, seed: int) -> dict[str, list[Answers]]:
        case = Case("right", self.bar_noise)
        clean, effects = panels.clean(case, on_rig=True), RigEffects(noise_floor=case.noise)
        fold = folds(clean, "group")[seed]
        measured = noisy(clean, effects, 2, seed)
        test = noisy(clean.selected(fold.held), effects, 3, seed, draws=_DRAWS)
        labelled = measured.selected(fold.train)
        tenth = measured.selected(drawn(measured, fold.train, len(fold.train) // 10, seed))

        @cache
        def pretrained(network: learn.Network) -> learn.Model:
            return trained(panels.training_set(case, seed), network, seed=seed)

        ways: dict[str, Callable[[learn.Network], learn.Model]] = {
            "the simulation": pretrained,
            "the simulation, then a tenth of the labels": lambda network: tuned(
                pretrained(network), tenth, seed=seed
            ),
            "a tenth of the labels": partial(trained, tenth, seed=seed),
            "all the labels": partial(trained, labelled, seed=seed),
        }

        def tested(way: str, network: learn.Network) -> Evaluation:
            return ways[way](network).evaluate(test)

        return {
            way: [
                Answers.staged(
                    panels.stages, f"labels{number}-{each.name}-{seed}", partial(tested, way, each)
                )
                for each in BOTH
            ]
            for number, way in enumerate(ways)
        }


def _accuracies(panels: Panels, cases: dict[str, tuple[Case, str]]) -> list[list[str]]:
    return [
        [name, reported, *(percent(panels.answers(case, each).accuracy()) for each in BOTH)]
        for name, (case, reported) in cases.items()
    ]
