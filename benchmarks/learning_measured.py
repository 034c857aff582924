"""The default network on measured taps, with default settings, beside the log-spectrum baseline.

    python benchmarks/learning_measured.py FOLDER [--inner]

FOLDER holds concrete_pillars/concrete_pillars.npz and fhwa_slabs/fhwa_slabs.npz, which
docs/measured.md credits. With --inner the scores are the folds' inside each training set,
and no test record is read: defaults are chosen by those alone.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, train_test_split

import learn
from platecore import Recording


def taps(file: Path, **records: str) -> learn.Dataset:
    arrays = np.load(file)
    columns = {name: arrays[key] for name, key in records.items()}
    signal, rate = arrays["signals"][:, None, None], float(arrays["sample_rate"])
    return learn.open_dataset(Recording.from_arrays(signal, rate, unit="1", records=columns))


def pooled(evaluations: list[learn.Evaluation]) -> tuple[float, float]:
    """The network's and the baseline's balanced accuracy over all the records."""
    truth = np.concatenate([each.truth for each in evaluations])
    return (
        balanced_accuracy_score(truth, np.concatenate([each.answers for each in evaluations])),
        balanced_accuracy_score(truth, np.concatenate([each.linear for each in evaluations])),
    )


def pillars(folder: Path, seed: int, inner: bool) -> Iterator[tuple[str, list]]:
    data = taps(folder / "concrete_pillars/concrete_pillars.npz", label="labels", group="specimen")
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    evaluations = []
    for train, test in folds.split(data.rows, data.get("label"), data.get("group")):
        model = learn.train(data.selected(train), seed=seed)
        evaluations.append(model.held_out if inner else model.evaluate(data.selected(test)))
    yield "pillars, whole pillars held out", evaluations


def slabs(folder: Path, seed: int, inner: bool) -> Iterator[tuple[str, list]]:
    data = taps(folder / "fhwa_slabs/fhwa_slabs.npz", label="labels", slab="specimen")
    for source, target in ("AB", "BA"):
        old, new = (data.selected(data.get("slab") == name) for name in (source, target))
        labelled, rest = train_test_split(
            np.arange(len(new)), train_size=0.1, stratify=new.get("label"), random_state=seed
        )
        model = learn.train(old, seed=seed)
        tuned = learn.finetune(model, new.selected(labelled), seed=seed)
        adapted = learn.adapt(model, new, seed=seed)
        case, test = f"slab {source} to {target}", new.selected(labelled if inner else rest)
        yield f"{case}, 10 % of its labels", [tuned.held_out if inner else tuned.evaluate(test)]
        yield f"{case}, no labels, adapted", [adapted.evaluate(test)]
        yield f"{case}, as trained", [model.evaluate(test)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", choices=["pillars", "slabs"])
    parser.add_argument("--inner", action="store_true")
    options = parser.parse_args()
    for task in (slabs, pillars):
        if options.only not in (None, task.__name__):
            continue
        results: dict[str, list] = {}
        for seed in range(options.seeds):
            for case, evaluations in task(options.folder, seed, options.inner):
                results.setdefault(case, []).append(pooled(evaluations))
        for case, scores in results.items():
            network, baseline = np.transpose(scores)
            print(
                f"{case:<36} network {network.mean():.3f} ({network.min():.3f} to "
                f"{network.max():.3f}), log spectrum {baseline.mean():.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
