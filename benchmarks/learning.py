"""Training speed beside PyTorch, on simulated data and the same threads.

    python benchmarks/learning.py [step] [tap] [lamb]

`step` times one step of each paper's network. `tap` and `lamb` train the paper's network in
PyTorch, then our default on the same records, and score both on groups that neither saw. Our time
is the whole of `learn.train`, compiling included; PyTorch's is its loop alone.
"""

import argparse
import time
from collections.abc import Callable
from importlib.resources import files
from itertools import pairwise
from tempfile import TemporaryDirectory

import numpy as np
import sklearn.linear_model  # noqa: F401 (so that neither side's time holds an import)
import torch
from sklearn.metrics import balanced_accuracy_score
from torch import nn

import learn
import learn.training
from learn.checkpoint import Checkpoint
from learn.frontends import front_end_for
from learn.graph import Graph
from learn.loop import Schedule, fit
from learn.splits import balanced_order, folds_of, groups_of
from learn.targets import Classes
from platecore import Recording
from platewave import load_study
from platewave.jobs.generation import generate
from tap import simulate_taps

BATCH = 32
EXAMPLES = files("platewave") / "examples"


def tap_peer(shape: tuple[int, int], classes: int) -> tuple[nn.Module, torch.optim.Optimizer]:
    def block(inputs: int, filters: int) -> list[nn.Module]:
        conv = nn.Conv1d(inputs, filters, 3, padding=1)
        return [conv, nn.ReLU(), nn.BatchNorm1d(filters, eps=1e-3), nn.MaxPool1d(2)]

    network = nn.Sequential(
        *block(shape[1], 64), *block(64, 128), nn.Dropout(0.3), *block(128, 256), nn.Dropout(0.5),
        nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(256, 128), nn.ReLU(),
        nn.Linear(128, 32), nn.ReLU(), nn.Dropout(0.5), nn.Linear(32, classes),
    )  # fmt: skip
    return network, torch.optim.Adam(network.parameters(), 1e-2, eps=1e-7)


def placement_peer(shape: tuple[int, int], classes: int) -> tuple[nn.Module, torch.optim.Optimizer]:
    layers: list[nn.Module] = [nn.Unflatten(1, (1, shape[1]))]
    for inputs, filters in pairwise((1, 16, 32, 64)):
        layers += [nn.Conv2d(inputs, filters, 3, padding=1), nn.BatchNorm2d(filters)]
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    output = nn.Linear(64 * (shape[0] // 8) * (shape[1] // 8), classes)
    network = nn.Sequential(*layers, nn.Flatten(), output)
    network = network.to(memory_format=torch.channels_last)  # its faster layout on a CPU
    return network, torch.optim.SGD(network.parameters(), 1e-2, momentum=0.9)


PEERS = {"tap-paper": tap_peer, "placement-paper": placement_peer}


def peer_step(network: nn.Module, optimiser: torch.optim.Optimizer, x, y) -> None:
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(x), y).backward()
    optimiser.step()


def median_step(run: Callable[[Callable], object]) -> float:
    """`run` calls its argument after each step."""
    marks: list[float] = []
    run(lambda _: marks.append(time.perf_counter()))
    return float(np.median(np.diff(marks)[3:]))


def steps(name: str, shape: tuple[int, int], classes: int, count: int = 12) -> None:
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(BATCH, *shape)).astype(np.float32), np.arange(BATCH) % classes
    graph = Graph(learn.Network(name=name), shape, classes)
    schedule = Schedule(graph.network.recipe.optimiser, 1e-3, count, count, None)
    batch, weights = (x, np.eye(classes, dtype=np.float32)[y], 0), graph.initial(rng)
    peer = (*PEERS[name](shape, classes), torch.tensor(x.swapaxes(1, 2).copy()), torch.tensor(y))
    assert graph.count(trainable=True) == sum(each.numel() for each in peer[0].parameters())
    setting = graph, weights, Classes.loss, schedule, lambda _: batch, None, Checkpoint(), ""
    runs = [
        lambda mark: fit(*setting, mark),
        lambda mark: [mark(peer_step(*peer)) for _ in range(count)],
    ]
    ours, theirs = np.median([[median_step(run) for run in runs] for _ in range(3)], axis=0)
    print(f"{name} step: ours {1e3 * ours:.0f} ms, PyTorch {1e3 * theirs:.0f} ms", flush=True)


def race(name: str, data: learn.Dataset) -> None:
    rng, network, target = np.random.default_rng(0), learn.Network(name=name), Classes.of(data)
    answers = target.encoded(data)
    (fold,) = (each for each in folds_of(groups_of(data), answers, 1, rng) if len(each.held))
    train, test = data.selected(fold.train), data.selected(fold.held)

    start = time.perf_counter()
    model = learn.train(train)
    our_time, ours = time.perf_counter() - start, model.evaluate(test).network.headline

    front_end = front_end_for(network, train, None)
    inputs = front_end.inputs(front_end.form.conformed(data.read()))
    x, y = torch.tensor(inputs.swapaxes(1, 2).copy()), torch.tensor(answers).long()
    torch.manual_seed(0)
    peer, optimiser = PEERS[name](front_end.shape, target.outputs)
    start = time.perf_counter()
    for _ in range(network.recipe.epochs):
        order = balanced_order(fold.train, answers, len(fold.train) // BATCH * BATCH, rng)
        for rows in order.reshape(-1, BATCH):
            peer_step(peer, optimiser, x[rows], y[rows])
    their_time = time.perf_counter() - start
    with torch.no_grad():
        theirs = balanced_accuracy_score(y[fold.held], peer.eval()(x[fold.held]).argmax(1))
    print(
        f"{len(train)} records, balanced accuracy on {len(test)} others: default {ours:.3f} in "
        f"{our_time:.1f} s; {name} in PyTorch, {network.recipe.epochs} epochs, {theirs:.3f} in "
        f"{their_time:.1f} s; ratio {our_time / their_time:.2f}",
        flush=True,
    )


def noisy(data: learn.Dataset, decibels: float) -> learn.Dataset:
    """With white noise this far below the median record's scattered wave, or its whole signal."""
    read, rng = data.read(), np.random.default_rng(0)
    wave = read.signal if read.baseline is None else read.signal - read.baseline
    level = np.median(wave.std(axis=(1, 2), dtype=float)) * 10 ** (-decibels / 20)
    recording = Recording.from_arrays(
        (read.signal + level * rng.normal(size=wave.shape))[:, None],
        read.sample_rate,
        unit="",
        baseline=None if read.baseline is None else read.baseline[:, None],
        records={name: data.get(name) for name in ("label", "group")},
    )
    return learn.open_dataset(recording)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["step", "tap", "lamb"])
    parser.add_argument("--tap-snr", type=float, default=-36)
    parser.add_argument("--lamb-snr", type=float, default=-16)
    options = parser.parse_args()
    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads")
    if "tap" in options.parts:
        taps = simulate_taps(load_study(EXAMPLES / "tap_pmma.toml"))
        race("tap-paper", noisy(learn.open_dataset(taps), options.tap_snr))
    if "lamb" in options.parts:
        with TemporaryDirectory() as folder:
            generate(load_study(EXAMPLES / "training_set.toml"), folder, workers=1)
            echoes = noisy(learn.open_dataset(folder), options.lamb_snr)
        race("placement-paper", echoes)
    if "step" in options.parts:
        steps("tap-paper", (1024, 1), 2)
        steps("placement-paper", (460, 8), 16)


if __name__ == "__main__":
    main()
