"""Trains a model's members, each with another fold of the groups held out.

So every record is both learnt from and scored by a network that never saw its group.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil

import jax
import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from learn.baseline import MOST_RECORDS, SpectrumBaseline
from learn.checkpoint import Checkpoint
from learn.dataset import Dataset
from learn.examples import Examples
from learn.graph import Graph, Weights
from learn.loop import Schedule, fit
from learn.model import Design, Model
from learn.scores import Evaluation, headline
from learn.splits import Fold, balanced_order
from learn.targets import Classes
from platecore.progress import log, progress


@dataclass(frozen=True)
class Lesson:
    """What all members learn from, and how."""

    design: Design
    graph: Graph
    schedule: Schedule
    examples: Examples
    answers: NDArray  # encoded
    retained: float = 0.0  # the share of its starting weights that a member keeps
    name: str = "network"  # in the checkpoint

    def taught(
        self,
        weights: Weights,
        fold: Fold,
        number: int,
        checkpoint: Checkpoint,
        advance: Callable[[float], None],
    ) -> tuple[Weights, NDArray, NDArray | None]:
        """One network's weights, its history, and its outputs for the held-out records."""
        settings, target, answers = self.design.training, self.design.target, self.answers
        strata, size = target.strata(answers), settings.batch_size
        present, per_epoch = np.unique(strata[fold.train]), ceil(len(fold.train) / size)
        variation = None if self.graph.span[0] else self.design.variation

        @lru_cache(1)
        def order(epoch: int) -> NDArray:
            rng = default_rng([settings.seed, number, epoch, 0])
            return balanced_order(fold.train, strata, per_epoch * size, rng).reshape(-1, size)

        def batch(step: int) -> tuple[NDArray, NDArray, int]:
            rng = default_rng([settings.seed, number, step, 1])
            rows = order(step // per_epoch)[step % per_epoch]
            pair = self.examples.drawn(rows, rng), target.wanted(answers[rows], present)
            return *(variation.mixed(*pair, rng) if variation else pair), int(rng.integers(2**31))

        def held_out_loss(current: Weights) -> float:
            outputs = self.examples.outputs(self.graph, current, fold.held)
            return target.held_out_loss(outputs, answers[fold.held])

        judge = held_out_loss if len(fold.held) else None
        trained, history = fit(
            self.graph, weights, target.loss, self.schedule, batch, judge, checkpoint,
            f"{self.name}{number}", advance,
        )  # fmt: skip
        if self.retained:
            trained = {n: w + self.retained * (weights[n] - w) for n, w in trained.items()}
        if not judge:
            return trained, history, None
        return (
            trained,
            history,
            self.examples.outputs(self.graph, jax.device_put(trained), fold.held),
        )

    def baseline(self, rows: NDArray) -> SpectrumBaseline:
        target, answers = self.design.target, self.answers[rows]
        is_class = isinstance(target, Classes)
        constant = np.array(np.bincount(answers).argmax()) if is_class else answers.mean(axis=0)
        if len(rows) > MOST_RECORDS:
            rows = balanced_order(rows, target.strata(self.answers), MOST_RECORDS, default_rng(0))
        spectra = self.examples.spectra.read(rows)
        return SpectrumBaseline.fitted(spectra, self.answers[rows], target, constant)


def trained_members(
    lesson: Lesson, starts: Sequence[Weights], folds: Sequence[Fold], checkpoint: Checkpoint
) -> list[tuple[Weights, NDArray, NDArray | None]]:
    """What `Lesson.taught` gives for each fold. The starting weights are used in turn."""
    graph, schedule, results = lesson.graph, lesson.schedule, []
    log.info(
        "Training %d × %s (%s of %s values) on %d records: up to %d steps each.",
        len(folds), graph.network.name, f"{graph.count(trainable=True):,}", f"{graph.count():,}",
        len(lesson.answers), schedule.steps,
    )  # fmt: skip
    cut = graph.cut()
    for first, start in enumerate(starts[: len(folds)]):
        numbers = range(first, len(folds), len(starts))
        source = lesson.examples.through(cut[0], jax.device_put(start)) if cut else nullcontext()
        task = f"Training {first + 1} of {min(len(starts), len(folds))}"
        with source as features, progress(task, len(numbers) * schedule.steps) as advance:
            own = replace(lesson, graph=cut[1], examples=features) if cut and features else lesson
            results += [(n, own.taught(start, folds[n], n, checkpoint, advance)) for n in numbers]
    return [result for _, result in sorted(results, key=lambda entry: entry[0])]


def trained_model(
    lesson: Lesson,
    starts: Sequence[Weights],
    folds: Sequence[Fold],
    data: Dataset,
    seen: NDArray,
    checkpoint: Checkpoint,
) -> Model:
    """The members that are kept, calibrated and scored on the records that were held out."""
    weights, histories, outputs = zip(
        *trained_members(lesson, starts, folds, checkpoint), strict=True
    )
    design, held_out = lesson.design, None
    judged = [(fold, each) for fold, each in zip(folds, outputs, strict=True) if each is not None]
    if judged:
        rows = np.concatenate([fold.held for fold, _ in judged])
        truth, pooled = lesson.answers[rows], np.concatenate([each for _, each in judged])
        target = design.target.calibrated(pooled, truth)
        design, spectra = design.changed(target=target), lesson.examples.spectra
        others = [
            lesson.baseline(fold.train).answers(spectra.read(fold.held)) for fold, _ in judged
        ]
        linear, constant = map(np.concatenate, zip(*others, strict=True))
        scores = np.array([headline(target, lesson.answers[f.held], each) for f, each in judged])
        places = data.places[rows]
        held_out = Evaluation(target, truth, pooled, linear, constant, places, scores)
    kept = [(each, fold) for each, fold in zip(weights, folds, strict=True) if fold.kept]
    learnt = np.unique(np.concatenate([fold.train for _, fold in kept]))
    members = tuple(each for each, _ in kept)
    return Model(design, members, lesson.baseline(learnt), seen[learnt], histories, held_out)
