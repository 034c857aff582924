"""The networks: ours, and the two papers'. Each takes [record, time, channel]."""

from functools import partial
from math import ceil, prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from learn.backbones import backbone
from learn.conditioning import SignalForm
from learn.layers import (
    ArrayConv,
    Beams,
    Chain,
    Dropout,
    NormPool,
    TimeConv,
    flatten,
    global_mean,
)
from learn.settings import Network

IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # mean, spread


def build(network: Network, shape: tuple[int, ...], outputs: int) -> Chain:
    """The layers alone: `Graph` supplies the weights, so the generator here is never drawn."""
    rngs = nnx.Rngs(0)
    if network.is_backbone:
        return _pretrained(network, outputs, rngs)
    if network.name == "placement-paper":
        return _placement_paper(network, shape, outputs, rngs)
    return (_default if network.name == "default" else _tap_paper)(shape, outputs, rngs)


def _default(shape: tuple[int, ...], outputs: int, rngs: nnx.Rngs) -> Chain:
    """Four convolutions, whose strides grow with the record and leave ten steps at most.

    One channel is summarised over time, wherever its ringing falls. An array's echoes keep their
    times, which tell range.
    """
    length, channels = shape
    stride = max(2, round((length / 16) ** 0.25 + 0.2))
    first = max(2, ceil(length / (10 * stride**3)))
    width, filters = 32, 16 if channels == 1 else 64
    layers: dict[str, Any]
    if channels == 1:
        layers = {"conv1": TimeConv(1, filters, max(16, 2 * first), first, rngs=rngs)}
        layers["relu1"] = nnx.relu
        head, features = {"pool": _summary, "dropout": Dropout(0.2)}, 3 * width
    else:
        layers = {"conv1": Beams(channels, filters, 2 * first, first, use_bias=False, rngs=rngs)}
        head, features = {"flatten": flatten}, ceil(length / (first * stride**3)) * width
    for number, inputs in enumerate((filters, width, width), 2):
        layers[f"conv{number}"] = TimeConv(inputs, width, 2 * stride, stride, rngs=rngs)
        layers[f"relu{number}"] = nnx.relu
    return Chain(**layers, **head, output=nnx.Linear(features, outputs, rngs=rngs))


def _summary(x: Array) -> Array:
    """How much of each feature there is, how strong at most, and how late."""
    lateness = np.linspace(-1, 1, x.shape[1], dtype=np.float32)[:, None]
    return jnp.concatenate([x.mean(axis=1), x.max(axis=1), (x * lateness).mean(axis=1)], axis=-1)


def _tap_paper(shape: tuple[int, ...], outputs: int, rngs: nnx.Rngs) -> Chain:
    conv = partial(nnx.Conv, kernel_size=(3,), rngs=rngs)
    norm = partial(NormPool, rectified=True, epsilon=1e-3, rngs=rngs)
    return Chain(
        conv1=TimeConv(shape[1], 64, 3, rngs=rngs),
        norm1=norm(64),
        conv2=conv(64, 128),
        norm2=norm(128),
        dropout2=Dropout(0.3),
        conv3=conv(128, 256),
        norm3=norm(256),
        dropout3=Dropout(0.5),
        pool=global_mean,
        dense1=nnx.Linear(256, 128, rngs=rngs),
        relu1=nnx.relu,
        dense2=nnx.Linear(128, 32, rngs=rngs),
        relu2=nnx.relu,
        dropout4=Dropout(0.5),
        output=nnx.Linear(32, outputs, rngs=rngs),
    )


def _placement_paper(
    network: Network, shape: tuple[int, ...], outputs: int, rngs: nnx.Rngs
) -> Chain:
    picture, kernel = network.picture, (network.kernel, network.kernel)
    layers: dict[str, Any] = {"picture": partial(colour_bands, size=picture) if picture else _plane}
    (rows, columns), planes = picture or shape[::-1], 3 if picture else 1
    for number, filters in enumerate(network.filters, 1):
        layers[f"conv{number}"] = (nnx.Conv if picture else ArrayConv)(
            planes, filters, kernel, rngs=rngs
        )
        layers[f"norm{number}"] = NormPool(filters, rectified=False, rngs=rngs)
        layers[f"relu{number}"] = nnx.relu  # the same after pooling as before it
        rows, columns, planes = max(1, rows // 2), max(1, columns // 2), filters
    output = nnx.Linear(rows * columns * planes, outputs, rngs=rngs)
    return Chain(**layers, flatten=flatten if picture else _row_by_row, output=output)


def _pretrained(network: Network, outputs: int, rngs: nnx.Rngs) -> Chain:
    layers = backbone(network.name, network.tiles)
    return Chain(
        picture=lambda x: (
            (colour_bands(x, network.picture or (224, 224)) - IMAGENET[0]) / IMAGENET[1]
        ),
        backbone=layers,
        pool=flatten if network.tiles else global_mean,
        standardise=nnx.BatchNorm(layers.width, momentum=0.9, rngs=rngs),
        output=nnx.Linear(layers.width, outputs, rngs=rngs),
    )


def fitted(network: Network, form: SignalForm) -> Network:
    """A backbone for guided waves gets about 32 tiles: a row for each channel, up to eight."""
    if not network.is_backbone or network.tiles or form.is_tap:
        return network
    rows = min(prod(form.channels), 8)
    return network.changed(tiles=(rows, min(32 // rows, 16)))


def _plane(x: Array) -> Array:
    return x[..., None]


def _row_by_row(x: Array) -> Array:
    return flatten(x.swapaxes(1, 2))


def colour_bands(x: Array, size: tuple[int, int]) -> Array:
    """[record, row, column, RGB] from values in -1 to 1: a band for each channel, first lowest."""
    from matplotlib import colormaps

    colours = colormaps["viridis"](np.arange(256))[:, :3].astype(np.float32)
    (records, _, channels), (rows, columns) = x.shape, size
    x = jax.image.resize(x, (records, columns, channels), "linear").swapaxes(1, 2)
    bands = jnp.asarray(colours)[jnp.clip(128 * (x + 1), 0, 255).astype(int)]
    if rows < channels:
        return jax.image.resize(bands[:, ::-1], (records, rows, columns, 3), "linear")
    return bands[:, np.arange(rows)[::-1] * channels // rows]
