"""Pretrained image networks, laid out under timm's names so that its safetensors files load."""

from collections.abc import Mapping
from functools import partial
from math import prod
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from learn.layers import Chain, flatten, global_mean, max_pool
from platecore import InputError

_TIMM_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
# The weights come from a file, and tracing a random draw for each layer would take seconds.
_BLANK: Any = {"kernel_init": nnx.initializers.zeros, "rngs": SimpleNamespace(params=lambda: None)}


def _conv(inputs: int, filters: int, size: int, stride: int = 1, bias: bool = False) -> nnx.Conv:
    return nnx.Conv(
        inputs, filters, (size, size), stride, padding=size // 2, use_bias=bias, **_BLANK
    )


def _norm(features: int) -> nnx.BatchNorm:
    return nnx.BatchNorm(features, momentum=0.9, rngs=_BLANK["rngs"])


def _numbered(*layers: Any) -> Chain:
    return Chain(**{str(number): layer for number, layer in enumerate(layers)})


def _stem_pool(x: Array) -> Array:
    return nnx.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))


class Backbone(Chain):
    """From [record, row, column, 3] to the last maps.

    Those have lost where an echo lies and how its phase runs across the bands. So with `tiles` it
    gives their means, joined by each tile's mean of the maps at an eighth of the picture's size.
    """

    def __init__(self, widths: tuple[int, int], **layers: Any) -> None:
        super().__init__(**layers)
        self.early_width, self.last_width = widths
        self.tiles: tuple[int, int] | None = None

    @property
    def width(self) -> int:
        return self.last_width + self.early_width * prod(self.tiles or [0])

    def __call__(self, x: Array) -> Array:  # type: ignore[override]
        stages, eighth = getattr(self, "features", self), x.shape[1] // 8
        for name in stages.order:
            x = getattr(stages, name)(x)
            if x.shape[1] >= eighth:
                early = x
        if not self.tiles:
            return x
        tiled = jax.image.resize(early, (len(x), *self.tiles, self.early_width), "linear")
        return jnp.concatenate([global_mean(x), flatten(tiled)], axis=1)


class _Residual(Chain):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        plan = [(width, 3, stride), (width, 3, 1)]
        if bottleneck:
            plan = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        layers: dict[str, Any] = {}
        self.features = inputs
        for number, (filters, size, step) in enumerate(plan, 1):
            layers[f"conv{number}"] = _conv(self.features, filters, size, step)
            layers[f"bn{number}"] = _norm(filters)
            if number < len(plan):
                layers[f"act{number}"] = nnx.relu
            self.features = filters
        super().__init__(**layers)
        self.downsample = (
            _numbered(_conv(inputs, self.features, 1, stride), _norm(self.features))
            if stride > 1 or inputs != self.features
            else _numbered()
        )

    def __call__(self, x: Array) -> Array:  # type: ignore[override]
        return nnx.relu(super().__call__(x) + self.downsample(x))


def _resnet(depths: tuple[int, ...], bottleneck: bool) -> Backbone:
    stages, features = {}, 64
    for stage, depth in enumerate(depths):
        blocks = []
        for block in range(depth):
            stride = 2 if stage and not block else 1
            blocks.append(_Residual(features, 64 << stage, stride, bottleneck))
            features = blocks[-1].features
        stages[f"layer{stage + 1}"] = _numbered(*blocks)
    stem = {"conv1": _conv(3, 64, 7, 2), "bn1": _norm(64), "act1": nnx.relu, "pool": _stem_pool}
    return Backbone((512 if bottleneck else 128, features), **stem, **stages)


class _DenseLayer(Chain):
    GROWTH = 32

    def __init__(self, inputs: int) -> None:
        super().__init__(
            norm1=_norm(inputs),
            act1=nnx.relu,
            conv1=_conv(inputs, 4 * self.GROWTH, 1),
            norm2=_norm(4 * self.GROWTH),
            act2=nnx.relu,
            conv2=_conv(4 * self.GROWTH, self.GROWTH, 3),
        )

    def __call__(self, x: Array) -> Array:  # type: ignore[override]
        # Without the barrier XLA fuses each layer with all before it, and compiles for minutes.
        return jax.lax.optimization_barrier(jnp.concatenate([x, super().__call__(x)], axis=-1))


def _densenet(depths: tuple[int, ...]) -> Backbone:
    features = 64
    layers = {"conv0": _conv(3, 64, 7, 2), "norm0": _norm(64), "act0": nnx.relu, "pool": _stem_pool}
    for stage, depth in enumerate(depths, 1):
        widths = [features + _DenseLayer.GROWTH * layer for layer in range(depth + 1)]
        layers[f"denseblock{stage}"] = Chain(
            **{f"denselayer{layer + 1}": _DenseLayer(widths[layer]) for layer in range(depth)}
        )
        features = widths[-1]
        if stage < len(depths):
            layers[f"transition{stage}"] = Chain(
                norm=_norm(features),
                act=nnx.relu,
                conv=_conv(features, features // 2, 1),
                pool=partial(nnx.avg_pool, window_shape=(2, 2), strides=(2, 2)),
            )
            features //= 2
    stages = Chain(**layers, norm5=_norm(features), act5=nnx.relu)
    return Backbone((512, features), features=stages)


def _vgg(depths: tuple[int, ...]) -> Backbone:
    layers: list[Any] = []
    features = 3
    for filters, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        for _ in range(depth):
            layers += [_conv(features, filters, 3, bias=True), nnx.relu]
            features = filters
        layers.append(max_pool)
    return Backbone((512, features), features=_numbered(*layers))


_BACKBONES = {
    "resnet18": ("timm/resnet18.a1_in1k", partial(_resnet, (2, 2, 2, 2), False)),
    "resnet50": ("timm/resnet50.a1_in1k", partial(_resnet, (3, 4, 6, 3), True)),
    "resnet101": ("timm/resnet101.a1_in1k", partial(_resnet, (3, 4, 23, 3), True)),
    "densenet201": ("timm/densenet201.tv_in1k", partial(_densenet, (6, 12, 48, 32))),
    "vgg16": ("timm/vgg16.tv_in1k", partial(_vgg, (2, 2, 3, 3, 3))),
    "vgg19": ("timm/vgg19.tv_in1k", partial(_vgg, (2, 2, 4, 4, 4))),
}


def backbone(name: str, tiles: tuple[int, int] | None = None) -> Backbone:
    network = _BACKBONES[name][1]()
    network.tiles = tiles
    return network


def pretrained(name: str, source: str | None, shapes: Mapping[str, tuple]) -> dict[str, NDArray]:
    """The named weights, from a safetensors file, a folder that holds one, or the hub."""
    path = weights_file(name, source)
    weights = {}
    try:
        with safe_open(path, "numpy") as file:
            for ours, shape in shapes.items():
                layer, _, kind = ours.rpartition(".")
                value = file.get_tensor(f"{layer}.{_TIMM_NAMES.get(kind, kind)}").astype("float32")
                weights[ours] = value.transpose(2, 3, 1, 0).copy() if value.ndim == 4 else value
                if weights[ours].shape != shape:
                    raise SafetensorError(f"{layer} has the shape {value.shape}")
    except SafetensorError as error:
        raise InputError(f"{path} is not timm's {name} in safetensors form: {error}") from error
    return weights


def weights_file(name: str, source: str | None = None) -> Path:
    source = source or _BACKBONES[name][0]
    if (path := Path(source)).exists():
        path = path / "model.safetensors" if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"{source} holds no model.safetensors; download it into that folder")
        return path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # the hub's client raises its HTTP library's types as well
        raise InputError(
            f"{source} is no local path, and the Hugging Face hub did not serve it "
            f"({type(error).__name__}); give `weights` a folder that holds its model.safetensors"
        ) from error
