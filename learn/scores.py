"""A network's answers beside the truth and beside the baselines', and their scores."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from learn.targets import Classes, Positions, Target


@dataclass(frozen=True)
class ClassScores:
    """`confusion[i, j]` counts records of class i that were called class j."""

    confusion: NDArray
    precision: NDArray
    recall: NDArray
    f1: NDArray

    @classmethod
    def of(cls, truth: NDArray, answers: NDArray, classes: int) -> Self:
        from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

        every = np.arange(classes)
        rates = precision_recall_fscore_support(
            truth, answers, labels=every, average=None, zero_division=0
        )
        return cls(confusion_matrix(truth, answers, labels=every), *rates[:3])

    @property
    def support(self) -> NDArray:
        return self.confusion.sum(axis=1)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that are present."""
        return float(self.recall[self.support > 0].mean())

    @property
    def headline(self) -> float:
        return self.balanced_accuracy

    def __str__(self) -> str:
        return f"balanced accuracy {self.balanced_accuracy:.3f}, accuracy {self.accuracy:.3f}"


@dataclass(frozen=True)
class PositionScores:
    """Each record's distance from the true position, in metres."""

    misses: NDArray

    @property
    def median(self) -> float:
        return float(np.median(self.misses))

    @property
    def ninetieth(self) -> float:
        return float(np.percentile(self.misses, 90))

    @property
    def headline(self) -> float:
        return self.median

    def __str__(self) -> str:
        return f"median miss {1e3 * self.median:.1f} mm, 90 % within {1e3 * self.ninetieth:.1f} mm"


Scores = ClassScores | PositionScores


@dataclass(frozen=True)
class Evaluation:
    """Answers are encoded as the target encodes them; `scores` gives the figures."""

    target: Target
    truth: NDArray
    outputs: NDArray  # the network's, [record, output]
    linear: NDArray
    constant: NDArray
    places: NDArray  # [record, (x, y)], NaN where they are not known
    members: NDArray  # the headline score of each member, which has a seed of its own
    note: str = field(default="", compare=False)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def answers(self) -> NDArray:
        return self.target.surest(self.outputs[None])[0]

    @property
    def network(self) -> Scores:
        return scored(self.target, self.truth, self.answers)

    @property
    def scores(self) -> dict[str, Scores]:
        constant = "majority class" if isinstance(self.target, Classes) else "mean position"
        return {
            "network": self.network,
            "log-spectrum baseline": scored(self.target, self.truth, self.linear),
            constant: scored(self.target, self.truth, self.constant),
        }

    @property
    def coverage(self) -> float | None:
        """The share of true positions inside the predicted radius, which should be 0.9."""
        if not isinstance(scores := self.network, PositionScores):
            return None
        return float(np.mean(scores.misses <= self.target.decoded(self.outputs[None]).radius))

    def __str__(self) -> str:
        lines = [f"{name:<22} {scores}" for name, scores in self.scores.items()]
        if self.coverage is not None:
            lines.append(f"The predicted 90 % radius holds {self.coverage:.0%} of the positions.")
        if isinstance(self.target, Classes) and isinstance(scores := self.network, ClassScores):
            lines.append(f"{'class':<22} precision  recall     F1  records")
            rates = scores.precision, scores.recall, scores.f1, scores.support
            for row in zip(map(printable, self.target.labels), *rates, strict=True):
                lines.append("{:<22} {:9.3f} {:7.3f} {:6.3f} {:8d}".format(*row))
        return "\n".join([*lines, self.note]).strip()


def printable(label: object) -> str:
    """A line break or an escape code in a label would garble a terminal or a figure."""
    return text if (text := str(label)).isprintable() else repr(text)


def scored(target: Target, truth: NDArray, answers: NDArray) -> Scores:
    if isinstance(target, Positions):
        return PositionScores(target.size * np.hypot(*(answers - truth).T))
    return ClassScores.of(truth, answers, target.outputs)


def headline(target: Target, truth: NDArray, outputs: NDArray) -> float:
    """Balanced accuracy, or the median miss in metres, of one network's outputs."""
    return scored(target, truth, target.surest(outputs[None])[0]).headline
