"""A trained model: its networks, and all that it needs to read new records."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from learn.augmentation import ARRAYS, TAPS, Variation
from learn.baseline import SpectrumBaseline, log_spectra
from learn.checkpoint import read_arrays, write_arrays
from learn.dataset import Data, Dataset, Signals, open_dataset
from learn.frontends import EchoWindow, Narrowed, Waveform
from learn.graph import Graph, Weights
from learn.scores import Evaluation, headline
from learn.settings import Network, Training
from learn.targets import Classes, Positions, Prediction, Target
from platecore import InputError
from platecore.description import Description, one_of
from platecore.files import check_folder, check_output
from platecore.progress import progress

MODEL_FILE = "model.safetensors"


class Design(Description):
    """Everything about a model but its arrays."""

    network: Network
    front_end: Annotated[Narrowed | Waveform | EchoWindow, one_of(Narrowed, Waveform, EchoWindow)]
    target: Annotated[Target, one_of(Classes, Positions)]
    training: Training
    fingerprint: str = ""  # of the data and settings, by which a finished run is recognised

    @property
    def graph(self) -> Graph:
        return Graph(self.network, self.front_end.shape, self.target.outputs)

    @property
    def variation(self) -> Variation | None:
        """The built-in augmentation, which the papers' networks get only on request."""
        augment = self.training.augment
        if not (self.network.name == "default" if augment is None else augment):
            return None
        return TAPS if self.front_end.form.is_tap and isinstance(self.target, Classes) else ARRAYS


@dataclass(frozen=True, repr=False)
class Model:
    """One network or a few, whose outputs are averaged."""

    design: Design
    members: tuple[Weights, ...]
    baseline: SpectrumBaseline
    seen: NDArray  # the digests of the training records
    histories: tuple[NDArray, ...] = ()  # [step, training loss, held-out loss] of each network
    held_out: Evaluation | None = None

    def __repr__(self) -> str:
        design = self.design
        return f"<Model: {len(self.members)} × {design.network.name}, for {design.target.kind}s>"

    def predict(self, data: Data) -> Prediction:
        """The class or position of each record."""
        outputs = [self.outputs(block) for _, block in self._blocks(open_dataset(data))]
        return self.design.target.decoded(np.concatenate(outputs, axis=1))

    def evaluate(self, data: Data) -> Evaluation:
        """Scores beside the baselines'. Faulty records, and those trained on, are left out."""
        data, target = open_dataset(data), self.design.target
        data, aside = data.selected(target.known(data)), ""
        good = (data.faults == "") | self.design.training.keep_faulty
        if not good.any():
            aside = " Every record has `faults`."
        elif not good.all():
            data, aside = (
                data.selected(good),
                f" {np.sum(~good)} records with `faults` are left out.",
            )
        truth, form = target.encoded(data), self.design.front_end.form
        pieces = [
            (
                self.outputs(block).swapaxes(0, 1),
                *self.baseline.answers(log_spectra(block, form)),
                ~np.isin(digests(raw), self.seen),
            )
            for raw, block in self._blocks(data)
        ]
        outputs, linear, constant, new = map(np.concatenate, zip(*pieces, strict=True))
        note = ""
        if not new.any():
            new, note = ~new, "The model was trained on these very records, so they flatter it."
            if self.held_out:
                note += f" Held out in training: {self.held_out.network}."
        elif not new.all():
            note = f"{np.sum(~new)} records that the model was trained on are left out."
        truth, outputs, note = truth[new], outputs[new], note + aside
        members = np.array([headline(target, truth, each) for each in outputs.swapaxes(0, 1)])
        others = linear[new], constant[new], data.places[new]
        return Evaluation(target, truth, outputs.mean(axis=1), *others, members, note.strip())

    def outputs(self, conformed: Signals) -> NDArray:
        """[member, record, output], for signals that are already in the model's form."""
        inputs, graph = self.design.front_end.inputs(conformed), self.design.graph
        return np.stack([graph.infer(jax.device_put(each), inputs) for each in self.members])

    def _blocks(self, data: Dataset) -> Iterator[tuple[Signals, Signals]]:
        form = self.design.front_end.form
        form.check(data)
        with progress("Predicting", len(data)) as advance:
            for block in data.blocks(
                min(data.block_size, 32 * self.design.network.inference_batch)
            ):
                yield block, form.conformed(block)
                advance(len(block))

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write one safetensors file into a folder, atomically."""
        arrays = {"seen/digests": self.seen, **_arrays_of("baseline", self.baseline)}
        for number, weights in enumerate(self.members):
            arrays |= {f"member{number}/{name}": value for name, value in weights.items()}
        arrays |= {f"history/{number}": each for number, each in enumerate(self.histories)}
        if self.held_out:
            arrays |= _arrays_of("held_out", self.held_out)
        path = check_output(check_folder(folder, force=True) / MODEL_FILE, force)
        write_arrays(path, {"design": self.design.model_dump(mode="json")}, arrays)

    def changed(self, **design: Any) -> Self:
        return replace(self, design=self.design.changed(**design))


def load_model(model: str | Path | Model) -> Model:
    """Open a model's folder, or the safetensors file in it."""
    if isinstance(model, Model):
        return model
    path = Path(model) / MODEL_FILE if Path(model).is_dir() else Path(model)
    if not path.is_file():
        raise InputError(f"{model} holds no finished model; `platewave train` makes one")
    header, arrays = read_arrays(path)
    if "design" not in header:
        raise InputError(f"{path} is a checkpoint, no model; run its training again to finish it")
    design = Design(**header["design"])
    parts: dict[str, dict[str, NDArray]] = {}
    for key in sorted(arrays):
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = arrays[key]
    held_out: Any = parts.get("held_out")
    return Model(
        design,
        tuple(weights for part, weights in parts.items() if part.startswith("member")),
        SpectrumBaseline(**parts["baseline"]),
        parts["seen"]["digests"],
        tuple(parts.get("history", {}).values()),
        held_out and Evaluation(design.target, **held_out),
    )


def digests(signals: Signals) -> NDArray:
    """A number for each record that tells it from any other."""
    joined = b"".join(blake2b(record, digest_size=8).digest() for record in signals.signal)
    return np.frombuffer(joined, "<u8")


def _arrays_of(part: str, holder: Any) -> dict[str, NDArray]:
    values = {field.name: getattr(holder, field.name) for field in fields(holder)}
    return {f"{part}/{name}": v for name, v in values.items() if isinstance(v, np.ndarray)}
