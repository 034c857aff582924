"""The study of "Enhancing Defect Detection on Surfaces Using Transfer Learning and Acoustic
Non-Destructive Testing"."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

import learn
from learn.splits import Fold, Split
from platecore import Recording
from platecore.effects import RigEffects
from platewave.jobs.generation import generate
from platewave.papers.figures import defect_maps
from platewave.papers.findings import COLUMNS, Answers, Findings, Table, errors, percent
from platewave.papers.rig import Mismatch, noisy, taps
from platewave.papers.splitting import drawn, folds, trained, tuned
from platewave.papers.stages import Stages
from platewave.study import load_study
from tap import TapStudy

RECIPE, DEFAULT = learn.Network(name="tap-paper"), learn.Network()
SPLITS: dict[Split, str] = {"record": "at random", "region": "by region"}
_EXPERIMENTS = {
    "pmma": ("Table 2: on PMMA", "96 / 88 / 96"),
    "pvc": ("Table 3: on PVC, as trained", "96 / 88 / 97"),
    "tuned": ("Table 4: on PVC, fine-tuned", "98 / 95 / 95"),
    "untrained": ("Table 5: on PVC, untrained", "75 / 0 / 0"),
    "scratch": ("On PVC, from its few labels alone", ""),
}
_UNCERTAIN = {
    "plate.thickness": {"std": "3 %"},
    "plate.material.youngs_modulus": {"std": "5 %"},
    "defects.at": {"spread": "5 mm"},
    "microphone.gain": [0.75, 1.25],
}


def _bundled(name: str) -> TapStudy:
    return cast(TapStudy, load_study(Path(__file__).parents[1] / "examples" / f"tap_{name}.toml"))


@dataclass(frozen=True)
class TapPaper:
    """The study's settings. At this noise the paper's recipe scores about as reported."""

    MINUTES: ClassVar[int] = 8

    pmma: TapStudy = field(default_factory=partial(_bundled, "pmma"))
    pvc: TapStudy = field(default_factory=partial(_bundled, "pvc"))
    mismatch: Mismatch = field(default_factory=Mismatch)
    noise: float = 2.0  # pascals, RMS
    seeds: int = 5  # each draws the PVC rig's noise and labels anew
    generated: int = 51_200  # taps for our pipeline, on eight drawn PVC objects
    epochs: int | None = None  # by default each network's own

    def findings(self, stages: Stages) -> Findings:
        runs = [_Run(self, stages, split) for split in SPLITS]
        first, tested = runs[0], runs[0].few_labels(0).held
        scan = first.clean("pvc", on_rig=True)
        maps = {
            "paper's recipe, as trained": (np.arange(len(scan)), first.answers("pvc", RECIPE)),
            "paper's recipe, fine-tuned": (tested, first.answers("tuned", RECIPE)),
            "our default pipeline": (tested, first.answers("tuned", DEFAULT, "pvc")),
        }
        return Findings(
            "The tap paper's study",
            "Networks train on simulated taps, and are tested on virtual rigs with "
            f"{self.mismatch}. Every tap gets {self.noise:g} Pa RMS of white noise. The cavities' "
            "places, the tapper and the microphone are assumed.",
            [*map(self._reports, runs), self._transfer(runs), self._labels(runs)],
            {"Defect maps of the PVC object (figure 7)": defect_maps(scan, maps)},
        )

    def _reports(self, run: "_Run") -> Table:
        def report(answers: Answers) -> str:
            scores = answers.scores
            return " / ".join(
                map(percent, (scores.accuracy, scores.precision[1], scores.recall[1]))
            )

        rows = [
            [title, reported, *(report(run.pooled(name, each)) for each in (RECIPE, DEFAULT))]
            for name, (title, reported) in _EXPERIMENTS.items()
        ]
        return Table(
            f"tables-2-5-{run.split}",
            f"Tables 2 to 5, split {SPLITS[run.split]}",
            "Accuracy, then the defects' precision and recall, in per cent. The networks train on "
            "four fifths of the simulated PMMA object, once, and the recipe's threshold varies "
            "widely from one training to the next. A tenth of the PVC object is labelled"
            + (
                ", so the neighbours of a tested tap are trained on, as in the paper."
                if run.split == "record"
                else ". No tested tap lies in a block of its object that was trained on."
            ),
            ["", *COLUMNS],
            rows,
        )

    def _transfer(self, runs: list["_Run"]) -> Table:
        ways: dict[str, Callable[[_Run], list[Answers]]] = {
            "paper's recipe, from PMMA": partial(_Run.each, name="tuned", network=RECIPE),
            "our default, from PMMA": partial(_Run.each, name="tuned", network=DEFAULT),
            "our default pipeline, from simulated PVC": partial(
                _Run.each, name="tuned", network=DEFAULT, source="pvc"
            ),
            "log-spectrum baseline": lambda run: [a.baseline for a in run.each("tuned", DEFAULT)],
        }
        return Table(
            "transfer",
            "Fine-tuning with a tenth of the PVC object's labels",
            f"Wrong answers in per cent on the other taps: over {self.seeds} seeds, then the "
            "lowest and the highest. All rows get the same labelled taps. Our pipeline first "
            f"generates {self.generated:,} taps on drawn PVC objects, and trains on those.",
            ["Network", *(f"Simulated, split {name}" for name in SPLITS.values())],
            [[name, *(errors(way(run)) for run in runs)] for name, way in ways.items()],
        )

    def _labels(self, runs: list["_Run"]) -> Table:
        ways = {
            "all the labels, from scratch": ("all", "pvc"),
            "a tenth of them, from simulated PVC": ("tenth", "pvc"),
            "a tenth of them, from PMMA": ("tenth", "pmma"),
        }
        return Table(
            "labels",
            "A tenth of the labels against all of them",
            "Our default's wrong answers in per cent: over the folds of the PVC rig's taps, then "
            "the lowest and the highest. The labels come from the other folds.",
            ["Trained on", *(f"Simulated, split {name}" for name in SPLITS.values())],
            [
                [title, *(errors(run.each(name, DEFAULT, source)) for run in runs)]
                for title, (name, source) in ways.items()
            ],
        )


@dataclass(frozen=True)
class _Run:
    """The experiments under one way of splitting the taps."""

    paper: TapPaper
    stages: Stages
    split: Split

    def clean(self, material: str, on_rig: bool) -> Recording:
        make = partial(taps, getattr(self.paper, material), self.paper.mismatch if on_rig else None)
        return self.stages.recording(f"{material}-{'rig' if on_rig else 'simulation'}", make)

    def heard(self, material: str, on_rig: bool, seed: int = 0) -> Recording:
        effects = RigEffects(noise_floor=self.paper.noise)
        return noisy(self.clean(material, on_rig), effects, material == "pvc", on_rig, seed)

    def fold(self, material: str, seed: int) -> Fold:
        every = folds(self.clean(material, on_rig=True), self.split)
        return every[seed % len(every)]

    def few_labels(self, seed: int) -> Fold:
        """A tenth of the PVC object's taps, and those that are left to test on."""
        scan, fifth = self.clean("pvc", on_rig=True), self.fold("pvc", seed)
        labelled: NDArray = drawn(scan, fifth.held, min(len(scan) // 10, len(fifth.held)), seed)
        rest = np.setdiff1d(np.arange(len(scan)), labelled)
        return Fold(labelled, rest if self.split == "record" else fifth.train)

    def pretrained(self, network: learn.Network, material: str) -> learn.Model:
        """On four fifths of the PMMA object, as in the paper, or on a generated set for PVC."""
        paper = self.paper

        def on_pmma(folder: Path) -> None:
            data = self.heard("pmma", on_rig=False).selected(self.fold("pmma", 0).train)
            trained(data, network, output=folder, epochs=paper.epochs)

        def on_pvc(folder: Path) -> None:
            recipe = {
                "records": paper.generated,
                "noise_draws": 4,
                "random": _UNCERTAIN,
                "effects": {"noise_floor": paper.noise},
            }
            data = generate(paper.pvc.changed(dataset=recipe), self.stages.folder / "pvc-set")
            learn.train(data, network, output=folder, epochs=paper.epochs)
            shutil.rmtree(data, ignore_errors=True)  # it is 400 MB

        if material == "pvc":
            return self.stages.model(f"pvc-{network.name}", on_pvc)
        return self.stages.model(f"{self.split}-pmma-{network.name}", on_pmma)

    def answers(
        self, name: str, network: learn.Network, source: str = "pmma", seed: int = 0
    ) -> Answers:
        def tested() -> learn.Evaluation:
            model, data = self._model_and_test(name, network, source, seed)
            return model.evaluate(data)

        stage = f"{self.split}-{name}-{network.name}-from-{source}-{seed}"
        return Answers.staged(self.stages, stage, tested)

    def each(self, name: str, network: learn.Network, source: str = "pmma") -> list[Answers]:
        return [self.answers(name, network, source, seed) for seed in range(self.paper.seeds)]

    def pooled(self, name: str, network: learn.Network) -> Answers:
        """Only fine-tuning is cheap enough to repeat."""
        if name == "tuned":
            return Answers.pooled(self.each(name, network))
        return self.answers(name, network)

    def _model_and_test(
        self, name: str, network: learn.Network, source: str, seed: int
    ) -> tuple[learn.Model, Recording]:
        model, settings = self.pretrained(network, source), {"epochs": self.paper.epochs}
        if name == "pmma":
            return model, self.heard("pmma", on_rig=True).selected(self.fold("pmma", 0).held)
        rig = self.heard("pvc", on_rig=True, seed=seed)
        if name == "pvc":
            return model, rig
        fold = self.fold("pvc", seed) if name in ("all", "tenth") else self.few_labels(seed)
        rows = (
            drawn(rig, fold.train, len(fold.train) // 10, seed) if name == "tenth" else fold.train
        )
        if name == "untrained":
            model = replace(model, members=(model.design.graph.initial(default_rng(seed)),))
        elif name in ("tuned", "tenth"):
            model = tuned(model, rig.selected(rows), seed=seed, **settings)
        else:
            model = trained(rig.selected(rows), network, seed=seed, **settings)
        return model, rig.selected(fold.held)
