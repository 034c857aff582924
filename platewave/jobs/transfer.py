"""How many measured labels a network needs once it has learnt from simulation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import learn
from learn.dataset import Data, Dataset
from learn.settings import Training
from platecore import InputError
from platecore.files import atomic_output, check_folder
from platecore.progress import log, step
from platewave.jobs import learning
from platewave.jobs.calibration import Calibrated, calibrate
from platewave.jobs.generation import generate
from platewave.jobs.imaging import image
from platewave.jobs.measured import record_count
from platewave.jobs.transfer_sets import (
    divided,
    in_simulated_classes,
    nearest_class,
    resembling,
    searched,
    suited,
    without_baseline,
)
from platewave.study import Study, save_study

TUNED, SCRATCH, ALONE = "simulation, then fine-tuning", "training from scratch", "simulation alone"
SPECTRA, IMAGING = "log-spectrum baseline", "imaging"


@dataclass(frozen=True, eq=False)
class Transfer:
    """Scores are balanced accuracy, or for positions the median miss in metres."""

    target: str
    labels: tuple[int, ...]
    scores: dict[str, NDArray]  # by method, [seed, number of labels]
    tested: int  # records, for the first seed
    simulated: int
    calibrated: Calibrated | None

    @property
    def measure(self) -> str:
        return "Median miss, mm" if self.target == "position" else "Balanced accuracy"

    @property
    def rows(self) -> list[list[str]]:
        """Each method's mean score, then its lowest and highest, at each number of labels."""
        scale, digits = (1e3, 1) if self.target == "position" else (1, 2)
        form = "{:.{n}f} ({:.{n}f}–{:.{n}f})"
        return [
            [name, *(form.format(s.mean(), s.min(), s.max(), n=digits) for s in scale * scores.T)]
            for name, scores in self.scores.items()
        ]

    def __str__(self) -> str:
        rows = [[self.measure, *(f"{count} labels" for count in self.labels)], *self.rows]
        return "\n".join(
            f"{name:<30}" + "".join(f"{c:>20}" for c in cells) for name, *cells in rows
        )


def transfer(
    study: Any,
    data: Data,
    output: str | Path,
    *,
    labels: Sequence[int] = (),
    seeds: int = 3,
    force: bool = False,
    **settings: Any,
) -> Transfer:
    """Calibrate, generate, pretrain and fine-tune, and score each number of measured `labels`.

    Each seed holds out its own third of the data's groups, and trains its own networks. `settings`
    are those of `train`. The folder gets a report, and a model that is tuned on all the data.
    """
    check_folder(output, force)
    if not 1 <= seeds <= 100:
        raise InputError(f"{seeds} is outside 1 to 100", "seeds")
    training, data = Training(**settings), learn.open_dataset(data)
    data = data.selected((data.faults == "") | training.keep_faulty)
    target = training.target or ("position" if data.get("label") is None else "label")
    _check(study, data, target)
    whole, is_mapped = data.selected(data.is_labelled) if target == "label" else data, True
    if target == "position":
        data = data.selected(data.is_placed)
        strata = np.zeros(len(data), int)
    else:
        data, is_mapped = in_simulated_classes(study, whole)
        strata = np.unique(np.asarray(data.get("label")), return_inverse=True)[1]
    splits = [divided(data, strata, training.split, training.seed + n) for n in range(seeds)]
    counts = _counts(labels, strata.max() + 1, min(len(pool) for pool, _ in splits))
    settings |= {"target": target}
    log.info(f"Training {seeds * (1 + 2 * len(counts)) + 1} models, on up to {counts[-1]} labels")

    with atomic_output(output, force) as folder:
        folder.mkdir()
        calibrated = None
        if isinstance(study, Study) and not study.calibration:
            with step("Calibrating"):
                study = (calibrated := calibrate(study, whole, folder / "fitted.toml")).study
        save_study(varied := resembling(study, whole, target), folder / "study.toml")
        simulated = learn.open_dataset(generate(varied, folder / "set"))
        source = simulated if data.has_baseline else without_baseline(simulated)
        is_imaged, locates = isinstance(study, Study) and is_mapped, target == "position"

        scores: dict[str, list[list[float]]] = defaultdict(list)
        for number, (pool, rows) in enumerate(splits):
            with step(f"Training for seed {number + 1} of {seeds}"):
                own: dict[str, Any] = settings | {"seed": training.seed + number}
                # Classes lie where the study says; positions also where the labels may.
                test, known = data.selected(rows), data.selected(pool if locates else pool[:0])
                lessons = suited(source, study, known) if locates else source
                pretrained = learning.train(lessons, **own)
                labelled = [data.selected(pool[:count]) for count in counts]
                found = _curves(pretrained, labelled, test, is_mapped, own)
                imaged = _imaged(varied, known, test, target) if is_imaged else None
                is_imaged = imaged is not None  # once refused, it is not tried again
                if imaged is not None:
                    found[IMAGING] = [_score(imaged, test, target)] * len(counts)
            for name, values in found.items():
                scores[name].append(values)

        with step("Tuning a model on all the records"):
            is_same = np.array_equal(np.asarray(data.get("label")), np.asarray(whole.get("label")))
            renames = target == "label" and not (is_mapped and is_same)
            settings |= {"baseline": None, "new_classes": renames}
            learning.finetune(pretrained, whole, output=folder / "model", **settings)
        for part in simulated.parts:
            part.data.close()  # an open file cannot be moved on every system
        arrays = {name: np.array(rows) for name, rows in scores.items() if len(rows) == seeds}
        result = Transfer(target, counts, arrays, len(splits[0][1]), len(source), calibrated)
        from platewave.plots.transfer import write_transfer  # it imports this module

        write_transfer(result, whole.name, folder)
    return result


def _check(study: Any, data: Dataset, target: str) -> None:
    if not (data.is_labelled if target == "label" else data.is_placed).any():
        missing = "`label`" if target == "label" else "`x` and `y`"
        if data.get("label") is None and data.get("x") is None:
            missing = "`label`, or `x` and `y`,"
        raise InputError(
            f"{data.name} has no {missing} to learn; `platewave import --labels` adds them"
        )
    if not isinstance(study, Study):
        if data.channels != (1, 1) or target == "position":
            raise InputError("a tap study needs labelled records of one channel")
    elif study.damage is None:
        raise InputError(
            "is missing; add the defect that is looked for, with its positions", "[damage]"
        )
    elif data.channels != (len(study.each_actuator), len(study.each_sensor)):
        record_count(study, data)
        raise InputError(
            f"{data.name} needs an axis for the actuators, with one for each in the study"
        )


def _counts(labels: Sequence[int], classes: int, most: int) -> tuple[int, ...]:
    """By default steps of about three, from a handful to all that can be spared."""
    fewest = min(max(2 * classes, 4), most)
    for count in labels:
        if not fewest <= count <= most:
            raise InputError(
                f"{count} is outside {fewest} to {most}: each class needs two, and a third of the "
                "records is kept for testing",
                "labels",
            )
    first = min(max(fewest, 8), most)
    usual = np.geomspace(first, most, int(np.clip(np.log(most / first) / np.log(3) + 1.5, 1, 5)))
    return tuple(sorted({round(count) for count in labels or [*usual, most]}))


def _curves(
    pretrained: learn.Model, labelled: list[Dataset], test: Dataset, is_mapped: bool, settings: dict
) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {TUNED: [], SCRATCH: [], SPECTRA: []}
    tuning: dict[str, Any] = {"baseline": None, "new_classes": not is_mapped}
    for few in labelled:
        tuned = learn.finetune(pretrained, few, **settings | tuning)
        scratch = learn.train(few, **settings).evaluate(test)
        found[TUNED].append(tuned.evaluate(test).network.headline)
        found[SCRATCH].append(scratch.network.headline)
        found[SPECTRA].append(scratch.scores[SPECTRA].headline)
    if is_mapped:
        found[ALONE] = [pretrained.evaluate(test).network.headline] * len(labelled)
    return found


def _imaged(study: Study, known: Dataset, test: Dataset, target: str) -> NDArray | None:
    """Each test record's position or class, by matching round the places that are `known`."""
    corners = searched(study, known)
    margin = 0.15 * np.ptp(corners, axis=0).max() + 0.02
    (x0, y0), (x1, y1) = corners[0] - margin, corners[1] + margin
    try:
        located = image(study, test, region=((x0, y0), (x1, y1)))
    except InputError as error:
        log.warning(f"Imaging is left out: {error}")
        return None
    if target == "position":
        return np.where(np.isnan(located.positions), corners.mean(axis=0), located.positions)
    is_faint = ~located.is_found & bool(dict(study.dataset or {}).get("pristine"))
    return nearest_class(study, np.where(is_faint[:, None], np.nan, located.positions))


def _score(answers: NDArray, test: Dataset, target: str) -> float:
    if target == "position":
        return float(np.median(np.linalg.norm(answers - test.places, axis=1)))
    truth = np.asarray(test.get("label"))
    return float(np.mean([np.mean(answers[truth == kind] == kind) for kind in np.unique(truth)]))
