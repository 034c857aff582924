"""Training from scratch, fine-tuning, and adapting to unlabelled records."""

from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from learn.checkpoint import Checkpoint
from learn.dataset import Data, Dataset, open_dataset
from learn.ensemble import Lesson, trained_members, trained_model
from learn.examples import prepared
from learn.frontends import front_end_for
from learn.graph import Graph
from learn.loop import Schedule
from learn.model import Design, Model, load_model
from learn.networks import fitted
from learn.runs import fingerprint, run_in, scanned
from learn.scores import headline
from learn.settings import WHOLE_BACKBONE, Network, Training
from learn.splits import FOLDS, Fold, folds_of, groups_of
from learn.targets import Classes, Positions, Target
from platecore import InputError
from platecore.progress import log

ENSEMBLE_RECORDS = 5000  # beyond this, one network does about as well as five
ROUNDS = 3  # of adapting


def train(
    data: Data,
    network: str | Network = "default",
    *,
    output: str | Path | None = None,
    force: bool = False,
    **settings: Any,
) -> Model:
    """Learn the records' `label` or, if they have none, their `x` and `y`.

    `settings` are the fields of `Training`. With an `output` folder the run keeps a checkpoint
    there, resumes from it, and saves the model.
    """
    network = Network(name=network) if isinstance(network, str) else network
    training = Training(**settings)
    data = _usable(data, training)
    target = _new_target(data, training.target)
    data = data.selected(target.known(data))
    seen, front_end = scanned(data), front_end_for(network, data, training.baseline)
    network = fitted(network, front_end.form)
    design = Design(network=network, front_end=front_end, target=target, training=training)
    usual = network.recipe.transfer if network.is_backbone else ()
    graph = design.graph.freezing(usual if training.freeze is None else training.freeze)
    answers = target.encoded(data)
    small = network.name == "default" and len(data) <= ENSEMBLE_RECORDS
    folds = _folds(data, design, answers, training.members or (FOLDS if small else 1))
    if isinstance(target, Positions) and not len(folds[0].held):
        raise InputError(f"{data.name} is one group, so no error can be estimated; split by record")

    def work(checkpoint: Checkpoint) -> Model:
        count = 1 if network.is_backbone else len(folds)
        starts = [graph.initial(default_rng([training.seed, number])) for number in range(count)]
        with prepared(data, design) as examples:
            lesson = Lesson(design, graph, _schedule(design, graph, folds[0]), examples, answers)
            return trained_model(lesson, starts, folds, data, seen, checkpoint)

    return run_in(output, force, fingerprint(data, seen, network, training), work)


def finetune(
    model: Model | str | Path,
    data: Data,
    *,
    new_classes: bool = False,
    output: str | Path | None = None,
    force: bool = False,
    **settings: Any,
) -> Model:
    """Carry on training with records from another plate or rig.

    `freeze` names the layers that stay as they are. `new_classes` gives the model a fresh output
    layer for this data's labels; `target` does the same for another kind of answer.
    """
    model, data = load_model(model), _usable(data, Training(**settings))
    design = _moved(model, data, settings)
    training = design.training
    if renewed := new_classes or training.target not in (None, design.target.kind):
        design = design.changed(target=_new_target(data, training.target))
    elif isinstance(design.target, Classes):
        classes, renewed = _classes_for(replace(model, design=design), design.target, data)
        design = design.changed(target=classes)
    target = design.target
    data = data.selected(target.known(data))
    answers = target.encoded(data)
    graph = _for_transfer(design)
    folds = _folds(data, design, answers, training.members or len(model.members))
    seen = scanned(data)

    def work(checkpoint: Checkpoint) -> Model:
        starts = list(model.members)
        if renewed:
            trunks = [{n: w for n, w in each.items() if "output." not in n} for each in starts]
            starts = [
                graph.initial(default_rng([training.seed, n]), t) for n, t in enumerate(trunks)
            ]
        with prepared(data, design) as examples:
            schedule = _schedule(design, graph, folds[0], tuning=not renewed)
            lesson = Lesson(design, graph, schedule, examples, answers)
            if not renewed:
                lesson = replace(lesson, retained=_retained(lesson, model))
            tuned = trained_model(lesson, starts, folds, data, seen, checkpoint)
        return replace(tuned, seen=np.union1d(model.seen, tuned.seen))

    mark = fingerprint(data, seen, model.design, training, new_classes)
    return run_in(output, force, mark, work)


def adapt(
    model: Model | str | Path,
    data: Data,
    *,
    output: str | Path | None = None,
    force: bool = False,
    **settings: Any,
) -> Model:
    """Fit a model to another plate or rig without labels; any that the data has are not read.

    In each round the model answers for every record, and trains on the surer half of each class.
    """
    model, data = load_model(model), _usable(data, Training(**settings), labelled=False)
    design = _moved(model, data, {"freeze": (), **settings})
    graph, target = _for_transfer(design), design.target

    def work(checkpoint: Checkpoint) -> Model:
        members, every = list(model.members), np.arange(len(data))
        with prepared(data, design) as examples:
            for turn in range(ROUNDS):
                outputs = [examples.outputs(graph, jax.device_put(each), every) for each in members]
                answers, sureness = target.surest(np.stack(outputs))
                fold = Fold(_surer_half(sureness, target.strata(answers)), every[:0])
                schedule = _schedule(design, graph, fold, tuning=True)
                lesson = Lesson(design, graph, schedule, examples, answers, name=f"round{turn}-")
                results = trained_members(lesson, members, [fold] * len(members), checkpoint)
                members = [weights for weights, *_ in results]
        return Model(design, tuple(members), model.baseline, model.seen)

    mark = fingerprint(data, scanned(data), model.design, design.training, "adapted")
    return run_in(output, force, mark, work)


def _usable(data: Data, training: Training, labelled: bool = True) -> Dataset:
    """Without the shots that the rig found faulty: clipping, say, can pass for a class."""
    data = open_dataset(data)
    faults = data.faults
    if training.keep_faulty or not (faulty := faults != "").any():
        return data
    first = f"record {data.rows[faulty][0]} has {str(faults[faulty][0])!r}"
    labels = data.get("label") if labelled and training.target != "position" else None
    if faulty.all() or (
        labels is not None and not np.isin(labels[data.is_labelled], labels[~faulty]).all()
    ):
        raise InputError(
            f"every record of {'' if faulty.all() else 'one class of '}{data.name} has `faults` "
            f"({first}); measure them again, or train on them with --keep-faulty"
        )
    log.warning("Leaving out %d records that have `faults` (%s).", faulty.sum(), first)
    return data.selected(~faulty)


def _new_target(data: Dataset, kind: str | None) -> Target:
    if kind is None and data.get("label") is None and data.get("x") is not None:
        kind = "position"
    return Positions.of(data) if kind == "position" else Classes.of(data)


def _classes_for(model: Model, old: Classes, data: Dataset) -> tuple[Classes, bool]:
    """The classes to tune for, and whether they need a new output layer.

    A simulation calls its classes 0 and 1, and an inspector calls them sound and hollow.
    """
    if set((own := Classes.of(data)).labels) & set(old.labels):
        return old, False
    data = data.selected(own.known(data))
    chances = np.asarray(model.predict(data).probabilities)
    if renamed := old.renamed(own, own.encoded(data), chances.argmax(axis=1)):
        pairs = (f"{a!r} is {b!r}" for a, b in zip(old.labels, renamed.labels, strict=True))
        log.info("By the model's own answers, its class %s.", ", ".join(pairs))
        return renamed, False
    log.info("The labels are all new to the model, so it gets a new output layer.")
    return own, True


def _moved(model: Model, data: Dataset, settings: dict[str, Any]) -> Design:
    training = Training(**settings)
    if training.baseline is not None:
        raise InputError("stays as the model was trained; leave it out", "baseline")
    return model.design.changed(training=training, front_end=model.design.front_end.moved_to(data))


def _for_transfer(design: Design) -> Graph:
    freeze = design.training.freeze
    return design.graph.freezing(design.network.recipe.transfer if freeze is None else freeze)


def _folds(data: Dataset, design: Design, answers: NDArray, members: int) -> list[Fold]:
    groups, strata = groups_of(data, design.training.split), design.target.strata(answers)
    return folds_of(groups, strata, members, default_rng(design.training.seed))


def _schedule(design: Design, graph: Graph, fold: Fold, tuning: bool = False) -> Schedule:
    network, training = design.network, design.training
    recipe = WHOLE_BACKBONE if network.is_backbone and not graph.cut() else network.recipe
    per_epoch = ceil(len(fold.train) / training.batch_size)
    steps, rate = recipe.epochs * per_epoch, recipe.learning_rate
    if network.name == "default":
        # A small set needs more passes than the recipe's, and a large one fewer.
        steps *= 1 if isinstance(design.target, Classes) else 4
        steps = int(np.clip(steps, 60 if tuning else 300, max(20_000, 3 * per_epoch)))
        rate /= 2.5 if tuning else 1
    elif tuning:
        steps = max(steps, 100)
    steps = training.epochs * per_epoch if training.epochs else steps
    if training.patience:
        every, patience = per_epoch, training.patience
    else:
        every = max(1, min(steps // 10, 2000))
        patience = ceil(max(10 * per_epoch, 1000) / every)
    return Schedule(recipe.optimiser, training.learning_rate or rate, steps, every, patience)


def _retained(lesson: Lesson, model: Model) -> float:
    """The share of its old weights that a good model keeps.

    A few labels pull it too far, and those that it already gets right have nothing to teach.
    A locator's miss counts as a wrong answer where it equals the spread of the positions.
    """
    target, count = lesson.design.target, len(lesson.answers)
    if lesson.design.network.name != "default" or count > 1000:
        return 0.0
    outputs = [lesson.examples.outputs(lesson.graph, w, np.arange(count)) for w in model.members]
    pooled = np.mean(outputs, axis=0)
    if isinstance(target, Positions):
        misses = np.hypot(*(pooled[:, :2] - lesson.answers).T)
        return 3 / (3 + count * float(np.median(misses)) ** 2)
    wrong = int(np.sum(pooled.argmax(axis=1) != lesson.answers))
    return 3 / (3 + max(wrong, 1)) if headline(target, lesson.answers, pooled) >= 0.7 else 0


def _surer_half(sureness: NDArray, strata: NDArray) -> NDArray:
    halves = []
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        halves.append(rows[sureness[rows] >= np.median(sureness[rows])])
    return np.concatenate(halves)
