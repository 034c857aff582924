"""A network without its weights, which are kept apart as named arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from flax import nnx
from jax import Array
from numpy.random import Generator
from numpy.typing import NDArray

from learn.backbones import pretrained
from learn.layers import Chain, Dropout
from learn.networks import build
from learn.settings import Network
from platecore import InputError
from platecore.errors import unknown

Weights = dict[str, Any]


class _Skeleton(NamedTuple):
    chain: Chain  # with shapes in place of its weights
    definition: Any
    leaves: dict[str, tuple[tuple, Any]]  # each weight's path and variable, by name


@dataclass(frozen=True)
class Graph:
    """A network for inputs of one shape. Equal graphs share their compiled code."""

    network: Network
    shape: tuple[int, ...]
    outputs: int
    frozen: frozenset[str] = frozenset()  # names of weights
    span: tuple[int, int | None] = (0, None)  # the layers that run

    @property
    def layers(self) -> tuple[str, ...]:
        return self._skeleton.chain.order[slice(*self.span)]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of every weight by name, batch statistics included."""
        return {name: leaf.shape for name, (_, leaf) in self._skeleton.leaves.items()}

    @property
    def _skeleton(self) -> _Skeleton:
        return _skeleton(self.network, self.shape, self.outputs)

    def count(self, trainable: bool = False) -> int:
        """How many values the network holds, or how many of them the optimiser moves."""
        shapes = self.partitioned(self.shapes)[0] if trainable else self.shapes
        return sum(map(prod, shapes.values()))

    def initial(self, rng: Generator, known: Weights | None = None) -> Weights:
        """Fresh weights, but for those that are `known`."""
        weights, shapes = dict(known or {}), self.shapes
        if self.network.is_backbone and not known:
            inner = [name for name in shapes if _within(name, "backbone")]
            wanted = {name.removeprefix("backbone."): shapes[name] for name in inner}
            loaded = pretrained(self.network.name, self.network.weights, wanted)
            weights |= {f"backbone.{name}": value for name, value in loaded.items()}
        for name, shape in shapes.items():
            if name in weights:
                continue
            if name.endswith(".kernel"):
                limit = np.sqrt(6 / self._fan(name, shape))
                weights[name] = rng.uniform(-limit, limit, shape).astype(np.float32)
            else:
                weights[name] = np.full(shape, name.endswith((".scale", ".var")), np.float32)
        return weights

    def _fan(self, name: str, shape: tuple[int, ...]) -> int:
        """Glorot's for the papers, as in their toolkits; He's for ours, with a quiet output."""
        if self.network.name != "default" and not self.network.tiles:
            return prod(shape[:-2]) * sum(shape[-2:])
        return shape[0] * (20 if _within(name, "output") else 1)

    def freezing(self, layers: Iterable[str]) -> Self:
        """With these layers fixed. Besides layers' names, 'none' and 'features' are understood."""
        names, frozen = list(self.shapes), set()
        for layer in layers:
            if layer == "features":
                head = self.layers[self.layers.index(self.network.recipe.head) :]
                frozen |= {name for name in names if name.split(".")[0] not in head}
            elif found := {name for name in names if _within(name, layer)}:
                frozen |= found
            elif layer != "none":
                tops = dict.fromkeys(name.split(".")[0] for name in names)
                raise unknown("layer", layer, [*tops, "features", "none"])
        graph = replace(self, frozen=frozenset(frozen))
        if not graph.count(trainable=True):
            raise InputError("every layer is frozen, so nothing can learn; leave out `output`")
        return graph

    def partitioned(self, weights: Weights) -> tuple[Weights, Weights, Weights]:
        """The parameters that train, the batch statistics that follow, and the frozen rest."""
        parts: tuple[Weights, Weights, Weights] = {}, {}, {}
        parameters, statistics, fixed = parts
        for name, (_, leaf) in self._skeleton.leaves.items():
            moving = statistics if isinstance(leaf, nnx.BatchStat) else parameters
            (fixed if name in self.frozen else moving)[name] = weights[name]
        return parts

    @property
    def _first_moving(self) -> int:
        moving = {name.split(".")[0] for name in self.shapes.keys() - self.frozen}
        return min(map(self._skeleton.chain.order.index, moving))

    def cut(self) -> tuple[Self, Self] | None:
        """The frozen trunk, whose features need computing only once, and the head."""
        first = self._first_moving
        if first < self.layers.index(self.network.recipe.head):
            return None
        return replace(self, span=(0, first)), replace(self, span=(first, None))

    def run(self, weights: Weights, x: Array, seed: Array | None = None) -> tuple[Array, Weights]:
        """The outputs, and the weights afterwards. With a seed, the unfrozen layers train."""
        _, definition, leaves = self._skeleton
        state = nnx.from_flat_state({path: weights[name] for name, (path, _) in leaves.items()})
        chain = nnx.merge(definition, state)
        chain.eval()
        if seed is not None:
            live = chain.order[self._first_moving :]
            for path, layer in nnx.iter_modules(chain):
                if isinstance(layer, nnx.BatchNorm):
                    layer.use_running_average = _name((*path, "mean")) in self.frozen
                elif isinstance(layer, Dropout):
                    layer.deterministic = path[0] not in live
        outputs = chain(x, 0 if seed is None else seed, self.layers)
        after = nnx.to_flat_state(nnx.state(chain))
        return outputs, {_name(path): leaf.get_value() for path, leaf in after}

    def infer(self, weights: Weights, inputs: NDArray) -> NDArray:
        """The outputs for any number of records, in batches of one size: one compilation, and
        the same bits for a record whatever comes with it."""
        size, results = self.network.inference_batch, []
        for first in range(0, len(inputs), size):
            batch = np.zeros((size, *inputs.shape[1:]), np.float32)
            count = len(part := inputs[first : first + size])
            batch[:count] = part
            outputs = _infer(replace(self, frozen=frozenset()), weights, batch)
            results.append(np.asarray(outputs)[:count])
        return np.concatenate(results)


@partial(jax.jit, static_argnums=0)
def _infer(graph: Graph, weights: Weights, x: Array) -> Array:
    with jax.default_matmul_precision("float32"):  # a GPU would round to ten bits
        return graph.run(weights, x)[0]


@lru_cache(32)
def _skeleton(network: Network, shape: tuple[int, ...], outputs: int) -> _Skeleton:
    chain = nnx.eval_shape(lambda: build(network, shape, outputs))
    definition, state = nnx.split(chain)
    leaves = sorted(nnx.to_flat_state(state), key=lambda entry: chain.order.index(entry[0][0]))
    return _Skeleton(chain, definition, {_name(path): (path, leaf) for path, leaf in leaves})


def _name(path: tuple) -> str:
    return ".".join(map(str, path))


def _within(name: str, layer: str) -> bool:
    return name.startswith(layer + ".")
