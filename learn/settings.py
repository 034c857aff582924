"""Which network to train, and how."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from learn.splits import Split
from platecore import InputError
from platecore.description import ANY_CASE, Description
from platecore.effects import RigEffects
from platecore.errors import unknown
from platecore.units import si, within

Optimiser = Literal["adamw", "adam", "sgdm"]
Baseline = Literal["match", "subtract", "ignore"]
BACKBONES = ("resnet18", "resnet50", "resnet101", "densenet201", "vgg16", "vgg19")


@dataclass(frozen=True)
class Recipe:
    """A network's own way of training, wherever the user does not choose."""

    optimiser: Optimiser
    learning_rate: float
    epochs: int
    head: str  # the first layer after the features
    transfer: tuple[str, ...]  # the layers that fine-tuning freezes


_RECIPES = {
    "default": Recipe("adamw", 4e-3, 15, "output", ()),
    "tap-paper": Recipe("adam", 1e-2, 20, "dense2", ("features",)),
    "placement-paper": Recipe("sgdm", 1e-2, 50, "output", ()),
    **dict.fromkeys(BACKBONES, Recipe("adamw", 3e-3, 50, "standardise", ("features",))),
}
WHOLE_BACKBONE = Recipe("sgdm", 3e-4, 50, "standardise", ())


def _known_network(name: str) -> str:
    if name not in _RECIPES:
        raise unknown("network", name, _RECIPES)
    return name


Count = Annotated[int, Field(ge=1, le=1_000_000)]
Filters = Annotated[int, Field(ge=1, le=1024)]
Pixels = Annotated[int, Field(ge=8, le=2048)]
Tiles = Annotated[int, Field(ge=1, le=16)]
Delay = Annotated[float, si("s"), within(-1, 1, "s", "0.06 ms")]


class Network(Description):
    """A network by name, with the options of the placement paper's pipeline.

    `window` is the span after the direct wave's peak. `picture` is [rows, columns] of the
    colour-band picture; without it the paper's network takes the native array, and a backbone
    224 × 224. `weights` is a backbone's folder, file or name on the hub. `tiles` is the [rows,
    columns] in which its head also sees early maps; `train` chooses them for guided waves.
    """

    name: Annotated[str, ANY_CASE, AfterValidator(_known_network)] = "default"
    kernel: Annotated[int, Field(ge=1, le=31)] = 3
    filters: tuple[Filters, Filters, Filters] = (16, 32, 64)
    window: tuple[Delay, Delay] = (0.06e-3, 0.52e-3)
    picture: tuple[Pixels, Pixels] | None = None
    weights: str | None = None
    tiles: tuple[Tiles, Tiles] | None = None

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        applies = {"name"}
        if self.is_backbone:
            applies |= {"window", "picture", "weights", "tiles"}
        if self.name == "placement-paper":
            applies |= {"kernel", "filters", "window", "picture"}
        for option, field in type(self).model_fields.items():
            if option not in applies and getattr(self, option) != field.default:
                raise InputError(f"is no option of the {self.name} network; leave it out", option)
        if self.window[0] >= self.window[1]:
            raise InputError("must end after it starts", "window")
        if self.is_backbone and min(self.picture or [32]) < 32:
            raise InputError("needs at least 32 rows and columns for a backbone", "picture")
        return self

    def __str__(self) -> str:
        parts = [self.name]
        if self.name == "placement-paper":
            parts += [f"{self.kernel}×{self.kernel}", "/".join(map(str, self.filters))]
        if self.picture:
            parts.append("on {}×{} pictures".format(*self.picture))
        return " ".join(parts)

    @property
    def is_backbone(self) -> bool:
        return self.name in BACKBONES

    @property
    def takes_echoes(self) -> bool:
        """Whether its input is the placement paper's echo window."""
        return self.is_backbone or self.name == "placement-paper"

    @property
    def recipe(self) -> Recipe:
        return _RECIPES[self.name]

    @property
    def inference_batch(self) -> int:
        if self.is_backbone or self.picture:
            return 8
        return 128 if self.name == "default" else 32


class Training(Description):
    """The settings of `train` and `finetune`. What is left out follows the network's recipe."""

    target: Annotated[Literal["label", "position"], ANY_CASE] | None = None
    baseline: Annotated[Baseline, ANY_CASE] | None = None
    split: Annotated[Split, ANY_CASE] = "group"
    epochs: Count | None = None
    patience: Count | None = None
    learning_rate: Annotated[float, Field(gt=0, le=10)] | None = None
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 32
    members: Annotated[int, Field(ge=1, le=5)] | None = None
    freeze: tuple[str, ...] | None = None
    augment: bool | None = None
    effects: RigEffects | None = None
    keep_faulty: bool = False
    seed: Annotated[int, Field(ge=0)] = 0
