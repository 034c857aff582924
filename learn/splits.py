"""Folds that keep related records together, so that a held-out score means something."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from learn.dataset import Dataset
from platecore import InputError

Split = Literal["group", "region", "record"]
FOLDS = 5
MOST_HELD_OUT = 4000  # records in a fold, which is plenty for a score
REGIONS = 5  # along each side


def groups_of(data: Dataset, split: Split = "group") -> NDArray:
    """A number for each record, shared by the records that must stay on one side of a split.

    Without `group`, records at the same position stay together.
    """
    if split == "group" and (group := data.get("group")) is not None:
        return np.unique(group, return_inverse=True)[1]
    if split == "region" and (data.get("x") is None or data.get("y") is None):
        raise InputError(f"{data.name} has no `x` and `y`, so it has no regions; split by group")
    if split == "record" or not (known := data.is_placed).any():
        return np.arange(len(data))
    places = data.places[known]
    if split == "region":
        side = np.ptp(places, axis=0) * (1 + 1e-9) / REGIONS
        places = (places - places.min(axis=0)) // np.where(side > 0, side, 1)
    groups = len(data) + np.arange(len(data))
    groups[known] = np.unique(places, axis=0, return_inverse=True)[1]
    return np.unique(groups, return_inverse=True)[1]


@dataclass(frozen=True)
class Fold:
    """The records that one network trains on, and those it is scored on."""

    train: NDArray
    held: NDArray
    kept: bool = True  # whether the network joins the model, or only gives a score


def folds_of(groups: NDArray, strata: NDArray, members: int, rng: Generator) -> list[Fold]:
    """One fold for each member. Where holding out would cost a member too much of the data,
    the members train on all of it, and further networks give the score."""
    dealt, every, folds = _dealt(groups, strata, rng), np.arange(len(groups)), []
    for number in np.unique(dealt[dealt >= 0])[:members]:
        held = dealt == number
        if held.sum() > MOST_HELD_OUT:
            names, sizes = np.unique(groups[held], return_counts=True)
            order = rng.permutation(len(names))
            before = np.cumsum(sizes[order]) - sizes[order]
            held = np.isin(groups, names[order][before < MOST_HELD_OUT])
        folds.append(Fold(every[~held], every[held]))
    if len(folds) == members and all(len(fold.held) <= 0.4 * len(groups) for fold in folds):
        return folds
    return [replace(fold, kept=False) for fold in folds] + [Fold(every, every[:0])] * members


def rarest_class(groups: NDArray, strata: NDArray) -> NDArray:
    """For each group, the rank of the rarest class that it holds."""
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
    rarest = np.full(groups.max() + 1, rarity.max())
    np.minimum.at(rarest, groups, rarity)
    return rarest


def _dealt(groups: NDArray, strata: NDArray, rng: Generator) -> NDArray:
    """Each record's fold, with every class spread over the folds.

    A group that holds all of a class cannot be held out, and its fold is -1.
    """
    count = groups.max() + 1
    order = np.lexsort((rng.permutation(count), rarest_class(groups, strata)))
    folds = np.empty(count, int)
    folds[order] = np.arange(count) % FOLDS
    for stratum in np.unique(strata):
        homes = np.unique(groups[strata == stratum])
        if len(np.unique(folds[homes])) == 1:
            folds[homes[0]] = -1
    return folds[groups]


def balanced_order(rows: NDArray, strata: NDArray, count: int, rng: Generator) -> NDArray:
    """`count` of the rows, shuffled, with all classes equally often and few needless repeats."""
    rows = rng.permutation(rows)
    share = np.cumsum(1 / np.bincount(strata[rows])[strata[rows]])
    picks = np.searchsorted(share, (np.arange(count) + rng.random()) * share[-1] / count)
    return rng.permutation(rows[np.minimum(picks, len(rows) - 1)])
