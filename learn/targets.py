"""What a network is asked for, a class or a position: its loss, calibration and answers."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from learn.dataset import Dataset
from platecore import InputError
from platecore.description import Description

COVERAGE = 0.9
MOST_CLASSES = 2000


@dataclass(frozen=True)
class Prediction:
    """One answer for each record.

    A classifier gives `predicted` labels and `probabilities`, with a column for each of
    `classes`. A locator gives `predicted` [x, y] in metres, and the `radius` around it that holds
    the defect nine times in ten.
    """

    predicted: NDArray
    classes: tuple = ()
    probabilities: NDArray | None = None
    radius: NDArray | None = None


class Classes(Description):
    """Labels as the user gave them. `temperature` softens scores into probabilities."""

    kind: Literal["label"] = "label"
    labels: tuple[bool | int | float | str, ...]
    temperature: float = 1.0

    @classmethod
    def of(cls, data: Dataset) -> Self:
        data = data.selected(cls.known(data))
        labels = np.unique(_labels(data)).tolist()
        if len(labels) == 1:
            raise InputError(
                f"{data.name} has a single class, {labels[0]!r}; a network needs records of at "
                "least two, so add some of another"
            )
        if len(labels) > MOST_CLASSES or len(labels) == len(data) > 2:
            raise InputError(
                f"{data.name} has {len(labels)} different labels in {len(data)} records; give the "
                "records of one class the same label"
            )
        return cls(labels=labels)

    @property
    def outputs(self) -> int:
        return len(self.labels)

    @staticmethod
    def known(data: Dataset) -> NDArray:
        """Which records have an answer."""
        if not (known := data.is_labelled).any():
            raise InputError(f"{data.name} has no `label`; give records one, a number or text")
        return known

    def encoded(self, data: Dataset) -> NDArray:
        labels, inverse = np.unique(_labels(data), return_inverse=True)
        if unseen := [label for label in labels.tolist() if label not in self.labels]:
            raise InputError(
                f"{data.name} has labels that the model has not seen: {_listed(unseen)}. It knows "
                f"{_listed(self.labels)}; relabel those records, or fine-tune with --new-classes"
            )
        return np.array([self.labels.index(label) for label in labels.tolist()], np.int32)[inverse]

    def renamed(self, own: Self, encoded: NDArray, answers: NDArray) -> Self | None:
        """These classes under `own` names, if a model's `answers` tell which is which."""
        if own.outputs != self.outputs:
            return None
        from scipy.optimize import linear_sum_assignment

        recalls = np.zeros((self.outputs, self.outputs))
        np.add.at(recalls, (answers, encoded), 1 / np.bincount(encoded)[encoded])
        ours, theirs = linear_sum_assignment(recalls, maximize=True)
        if recalls[ours, theirs].mean() < 0.7:
            return None
        return self.changed(labels=[own.labels[number] for number in theirs])

    def strata(self, encoded: NDArray) -> NDArray:
        return encoded

    def wanted(self, encoded: NDArray, present: NDArray) -> NDArray:
        """The probabilities to aim for. A class that is not `present` gets -1."""
        wanted = np.full((len(encoded), self.outputs), -1, np.float32)
        wanted[:, present] = encoded[:, None] == present
        return wanted

    @staticmethod
    def loss(outputs: Array, wanted: Array) -> Array:
        """Cross-entropy among the classes present, so that fine-tuning spares the others."""
        logs = jax.nn.log_softmax(jnp.where(wanted < 0, -1e9, outputs))
        return -jnp.sum(jnp.maximum(wanted, 0) * logs, axis=1)

    def calibrated(self, outputs: NDArray, encoded: NDArray) -> Self:
        """Fitted to held-out outputs, every class counting alike."""
        # Platt's softened answers keep a flawless handful of records from promising certainty.
        doubt, choices = 1 / (len(encoded) + 2), np.geomspace(0.25, 16, 37)
        losses = [self.held_out_loss(outputs / choice, encoded, doubt) for choice in choices]
        return self.changed(temperature=float(choices[np.argmin(losses)]))

    def held_out_loss(self, outputs: NDArray, encoded: NDArray, doubt: float = 0.0) -> float:
        logs = log_softmax(outputs, axis=1)
        losses = (doubt - 1) * logs[np.arange(len(logs)), encoded] - doubt * logs.mean(axis=1)
        return float(np.average(losses, weights=1 / np.bincount(encoded)[encoded]))

    def decoded(self, outputs: NDArray) -> Prediction:
        """From [member, record, output]."""
        chances = softmax(outputs.mean(axis=0, dtype=float) / self.temperature, axis=1)
        return Prediction(np.array(self.labels)[chances.argmax(axis=1)], self.labels, chances)

    def surest(self, outputs: NDArray) -> tuple[NDArray, NDArray]:
        """The encoded answers, and a measure of how sure each is."""
        logs = log_softmax(outputs.mean(axis=0), axis=1)
        return logs.argmax(axis=1).astype(np.int32), logs.max(axis=1)


class Positions(Description):
    """A defect's position. A network gives x, y and the log of its own likely error."""

    kind: Literal["position"] = "position"
    centre: tuple[float, float]
    size: float
    spread: float = 2.15  # the radius that holds COVERAGE, in units of the likely error

    outputs: ClassVar[int] = 3

    @classmethod
    def of(cls, data: Dataset) -> Self:
        places = data.places[cls.known(data)]
        if not np.ptp(places, axis=0).any():
            raise InputError(f"{data.name} has a single position; add records of others")
        return cls(centre=places.mean(axis=0).tolist(), size=np.sqrt(places.var(axis=0).mean()))

    @staticmethod
    def known(data: Dataset) -> NDArray:
        if not (known := data.is_placed).any():
            raise InputError(f"{data.name} has no positions; give records `x` and `y` in metres")
        return known

    def encoded(self, data: Dataset) -> NDArray:
        return ((data.places - self.centre) / self.size).astype(np.float32)

    def strata(self, encoded: NDArray) -> NDArray:
        return np.zeros(len(encoded), int)

    def wanted(self, encoded: NDArray, present: NDArray) -> NDArray:
        return encoded

    @staticmethod
    def loss(outputs: Array, wanted: Array) -> Array:
        """The miss, and the likelihood of that miss under the network's own estimate."""
        miss = jnp.sqrt(jnp.sum((outputs[:, :2] - wanted) ** 2, axis=1) + 1e-6)
        likely = outputs[:, 2]
        return miss + 0.05 * (jax.lax.stop_gradient(miss) * jnp.exp(-likely) + likely)

    def calibrated(self, outputs: NDArray, encoded: NDArray) -> Self:
        """Split conformal calibration on held-out outputs."""
        misses = np.hypot(*(outputs[:, :2] - encoded).T) / np.exp(outputs[:, 2])
        share = min(1, COVERAGE * (len(misses) + 1) / len(misses))
        return self.changed(spread=float(np.quantile(misses, share, method="higher")))

    def held_out_loss(self, outputs: NDArray, encoded: NDArray) -> float:
        return float(np.hypot(*(outputs[:, :2] - encoded).T).mean())

    def decoded(self, outputs: NDArray) -> Prediction:
        mean = outputs.mean(axis=0, dtype=float)
        radius = self.spread * self.size * np.exp(mean[:, 2])
        return Prediction(mean[:, :2] * self.size + self.centre, radius=radius)

    def surest(self, outputs: NDArray) -> tuple[NDArray, NDArray]:
        mean = outputs.mean(axis=0)
        return mean[:, :2], -mean[:, 2]


Target = Classes | Positions


def _labels(data: Dataset) -> NDArray:
    labels = np.asarray(data.get("label"))
    if labels.ndim > 1:
        raise InputError(f"`label` in {data.name} needs one value for each record")
    if labels.dtype.kind != "U" and (missing := ~np.isfinite(labels)).any():
        raise InputError(
            f"record {data.rows[missing][0]} of {data.name} (counted from 0) has a NaN "
            "label; label that record or remove it"
        )
    return labels


def _listed(labels: Any) -> str:
    return ", ".join(map(repr, labels[:12])) + (", …" if len(labels) > 12 else "")
