"""What a study finds: each network's answers, and the tables and figures made from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from learn.scores import ClassScores, Evaluation
from platewave.papers.stages import Stages

COLUMNS = "Paper, measured", "Paper's recipe, simulated", "Our default, simulated"


@dataclass(frozen=True)
class Answers:
    """The true class of each test record, the network's, and the log-spectrum baseline's."""

    truth: NDArray
    network: NDArray
    linear: NDArray

    @classmethod
    def staged(cls, stages: Stages, name: str, evaluate: Callable[[], Evaluation]) -> Self:
        def listed() -> list[list[int]]:
            found = evaluate()
            return [each.tolist() for each in (found.truth, found.answers, found.linear)]

        return cls(*np.array(stages.result(name, listed)))

    @classmethod
    def pooled(cls, runs: Iterable[Self]) -> Self:
        return cls(*np.hstack([[run.truth, run.network, run.linear] for run in runs]))

    @property
    def baseline(self) -> Self:
        return type(self)(self.truth, self.linear, self.linear)

    @property
    def scores(self) -> ClassScores:
        return ClassScores.of(self.truth, self.network, max(self.truth.max(), 1) + 1)

    def accuracy(self, among: NDArray | None = None) -> float:
        return float(np.mean(self.truth == self.network, where=True if among is None else among))


@dataclass(frozen=True)
class Table:
    """`name` is that of its CSV file."""

    name: str
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        """As Markdown."""
        lines = ("| " + " | ".join(row) + " |" for row in self.rows)
        rule = "|---" * len(self.header) + "|"
        return "\n".join([self.title, "", "| " + " | ".join(self.header) + " |", rule, *lines])


@dataclass(frozen=True)
class Findings:
    """A study's tables, and its figures by caption. All of our figures are from simulated data."""

    title: str
    setting: str
    tables: Sequence[Table]
    figures: dict[str, Figure]

    def __str__(self) -> str:
        warning = "Ours are from simulated data and the paper's from its own, so they do not rank."
        return "\n\n".join([self.title, warning, *map(str, self.tables)])


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def errors(runs: Sequence[Answers]) -> str:
    """The percentage of wrong answers over all the runs, then the lowest and the highest."""
    each = [1 - run.accuracy() for run in runs]
    shares = 1 - Answers.pooled(runs).accuracy(), min(each), max(each)
    return "{:.2f} ({:.1f}–{:.1f})".format(*(100 * share for share in shares))
