"""Cubic finite elements along one axis, for strips and bodies of revolution."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike, NDArray

_DEGREE = 3
_FINEST = 0.08  # of a stack or a step's size: stress is singular in a corner
_GROWTH = 13


class Line:
    """Lagrange elements along one axis, with their values at Gauss points."""

    def __init__(self, edges: NDArray, is_radial: bool = False, breaks: ArrayLike = ()) -> None:
        """The material may also change at the `breaks`, within the elements."""
        x, weight = legendre.leggauss(_DEGREE + 2)
        nodes = -np.cos(np.linspace(0, np.pi, _DEGREE + 1))
        shapes = np.linalg.inv(legendre.legvander(nodes, _DEGREE))
        half, pieces = np.diff(edges) / 2, np.union1d(edges, breaks)
        self.nodes: NDArray = np.append(
            edges[:-1, None] + np.outer(half, nodes[:-1] + 1), edges[-1]
        )
        self.points = (pieces[:-1, None] + np.outer(np.diff(pieces) / 2, x + 1)).ravel()
        self.weights = np.outer(np.diff(pieces) / 2, weight).ravel()
        home = np.searchsorted(edges[1:-1], self.points)
        x = (self.points - edges[home]) / half[home] - 1
        own = np.arange(len(x))[:, None], _DEGREE * home[:, None] + np.arange(_DEGREE + 1)
        self.values, self.slopes = np.zeros((2, len(x), len(self.nodes)))
        self.values[own] = legendre.legval(x, shapes).T
        self.slopes[own] = (legendre.legval(x, legendre.legder(shapes)) / half[home]).T
        self.weights *= self.points if is_radial else 1
        self.pairs = np.nonzero(abs(self.values).T @ abs(self.values))  # of nodes in one element

    def integral(self, a: NDArray, b: NDArray, where: NDArray) -> NDArray:
        """Of each of the `pairs` of functions."""
        return (a.T * (self.weights * where) @ b)[self.pairs]


def graded(length: float, finest: float, growth: float = 3.5) -> NDArray:
    """Edges from 0 to `length` that grow from `finest`."""
    count = max(int(np.ceil(np.log(length / finest) / np.log(growth))), 1)
    return np.r_[0, np.geomspace(min(finest, length / 2), length, count + 1)]


def through_step(stacks: Sequence[NDArray], size: float) -> NDArray:
    """Edges at all these stacks' levels, and fine towards where one stack ends within another."""
    levels = np.unique(np.concatenate(stacks).round(9))
    faces = np.array([stack[[0, -1]] for stack in stacks])
    corners = [z for z in faces.flat if levels[0] + 1e-8 < z < levels[-1] - 1e-8]
    finest = _FINEST * min(size, *np.diff(faces).flat, *np.diff(np.unique(faces.round(8))))
    edges = [levels]
    for low, high in pairwise(levels):
        ends = [end for end in (low, high) if np.isclose(corners, end, 0, 1e-8).any()]
        for end in ends:
            steps = graded((high - low) / len(ends), finest, _GROWTH)
            edges.append(end + steps * np.sign(low + high - 2 * end))
    merged = np.sort(np.concatenate(edges))
    return merged[np.diff(merged, prepend=-np.inf) > 1e-7]
