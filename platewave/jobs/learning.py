"""Train, fine-tune, evaluate, predict and compare, with their reports and tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import learn
from learn.dataset import Data, Dataset
from learn.model import MODEL_FILE, Model
from learn.runs import fingerprint, scanned
from learn.scores import Evaluation
from learn.settings import Network
from learn.targets import Prediction
from platecore.cache import keep_compiled_code
from platecore.files import atomic_output, check_folder, check_output
from platecore.progress import log
from platewave.jobs.pictures import check_picture, save_figure
from platewave.reports import write_report, write_table

REPORT_FILE = "report.html"
Output = str | Path | None


def train(
    data: Data,
    network: str | Network = "default",
    *,
    output: Output = None,
    force: bool = False,
    **settings: Any,
) -> Model:
    """`learn.train`, which leaves a report beside the model in `output`."""
    data = _opened(data)
    model = learn.train(data, network, output=output, force=force, **settings)
    _report_training(model, data, output, "Trained")
    return model


def finetune(
    model: Model | str | Path,
    data: Data,
    *,
    unlabelled: bool = False,
    new_classes: bool = False,
    output: Output = None,
    force: bool = False,
    **settings: Any,
) -> Model:
    """`learn.finetune`, or `learn.adapt` for data that is `unlabelled`, with a report."""
    model, data = learn.load_model(model), _opened(data)
    kind = settings.get("target") or model.design.target.kind
    has_answers = data.is_labelled.any() if kind == "label" else data.get("x") is not None
    if unlabelled or not (new_classes or has_answers):
        log.info("Adapting the model to %s without its %ss.", data.name, kind)
        tuned, verb = learn.adapt(model, data, output=output, force=force, **settings), "Adapted"
    else:
        settings |= {"new_classes": new_classes, "output": output, "force": force}
        tuned, verb = learn.finetune(model, data, **settings), "Fine-tuned"
    _report_training(tuned, data, output, verb)
    return tuned


def evaluate(
    model: Model | str | Path, data: Data, output: Output = None, force: bool = False
) -> Evaluation:
    """Score a model beside the baselines.

    The report goes to `output`, or else into the model's folder under a name of its own.
    """
    loaded, data = learn.load_model(model), _opened(data)
    if output is not None:
        check_output(output, force)
    evaluation = loaded.evaluate(data)
    if output is None and not isinstance(model, Model):
        # The name tells the model and the data, so a report under it can only be this one.
        mark = fingerprint(data, scanned(data), loaded.design)[:8]
        folder = Path(model) if Path(model).is_dir() else Path(model).parent
        output, force = folder / f"evaluation-{mark}.html", True
    if output is not None:
        _write_page(Path(output), force, loaded, data, evaluation, "Evaluated")
    return evaluation


def predict(
    model: Model | str | Path,
    data: Data,
    output: Output = None,
    force: bool = False,
    *,
    picture: Output = None,
) -> Prediction:
    """Each record's class or position; as a CSV table in `output`, and as a map in `picture`."""
    model, data = learn.load_model(model), _opened(data)
    if output is not None:
        check_output(output, force)
    if picture is not None:
        check_picture(picture, force)
    prediction = model.predict(data)
    if picture is not None:
        from platewave.plots.learning import plot_prediction

        save_figure(plot_prediction(prediction, data), picture, force)
    if output is not None:
        columns = {"record": data.rows, **_answer_columns(prediction)}
        for name in ("label", "group", "x", "y", "source"):
            if (values := data.get(name)) is not None and values.ndim == 1:
                columns[name] = values
        if ((faults := data.faults) != "").any():
            columns["faults"] = faults
        with atomic_output(output, force) as draft:
            rows = zip(*columns.values(), strict=True)
            write_table(draft, list(columns), ([cell.item() for cell in row] for row in rows))
    return prediction


def compare(
    data: Data,
    networks: Iterable[str | Network] = ("default",),
    seeds: int = 5,
    *,
    output: Output = None,
    force: bool = False,
    **settings: Any,
) -> list[learn.Trial]:
    """`learn.compare`, with `scores.csv` and a report in the folder `output`."""
    data = _opened(data)
    if output is not None:
        check_folder(output, force)
    trials = learn.compare(data, networks, seeds, **settings)
    if output is not None:
        with atomic_output(output, force) as draft:
            draft.mkdir()
            rows = [
                [str(trial.network), run, round(trial.seconds, 2), *scores]
                for trial in trials
                for run, scores in enumerate(zip(*trial.scores.values(), strict=True))
            ]
            header = ["trained", "run", "seconds", *trials[0].scores]
            write_table(draft / "scores.csv", header, rows)
            write_report(draft / REPORT_FILE, "comparison.html", data=data, trials=trials)
    return trials


def _opened(data: Data) -> Dataset:
    keep_compiled_code()
    return learn.open_dataset(data)


def _answer_columns(prediction: Prediction) -> dict[str, Any]:
    if prediction.probabilities is not None:
        names = [f"probability_{label}" for label in prediction.classes]
        chances = dict(zip(names, prediction.probabilities.round(6).T, strict=True))
        return {"predicted": prediction.predicted, **chances}
    assert prediction.radius is not None
    x, y = prediction.predicted.round(6).T
    both = np.array([f"({across}, {along})" for across, along in zip(x, y, strict=True)])
    radius = prediction.radius.round(6)
    return {"predicted": both, "predicted_x": x, "predicted_y": y, "radius_90": radius}


def _report_training(model: Model, data: Dataset, folder: Output, verb: str) -> None:
    if folder is None:
        return
    page, saved = Path(folder) / REPORT_FILE, Path(folder) / MODEL_FILE
    if not page.exists() or page.stat().st_mtime_ns < saved.stat().st_mtime_ns:
        _write_page(page, True, model, data, model.held_out, verb)


def _write_page(
    path: Path, force: bool, model: Model, data: Dataset, evaluation: Evaluation | None, verb: str
) -> None:
    from platewave.plots import learning as plots

    network = model.design.network
    pictures = network.is_backbone or network.picture  # each costs a hundred times more
    saliency = learn.saliency(model, data, *((2, (4, 6)) if pictures else ()))
    with atomic_output(path, force) as draft:
        write_report(
            draft,
            "model.html",
            verb=verb,
            model=model,
            data=data,
            evaluation=evaluation,
            plots=plots,
            saliency=saliency,
        )
    log.info("The report is %s.", path)
