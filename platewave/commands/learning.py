"""Commands for training and judging networks."""

from pathlib import Path
from typing import Annotated, Any

import typer

from platewave.commands import DataPath, Force, Output, given_options, option

app = typer.Typer()

NETWORKS = "default, tap-paper, placement-paper, resnet18/50/101, densenet201 or vgg16/19."
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model's folder.")]
Target = Annotated[str | None, option("KIND", "What to learn: label or position.")]
Baseline = Annotated[str | None, option("HOW", "match (its drift), subtract or ignore.")]
Split = Annotated[str | None, option("BY", "Hold out by group (default), region or record.")]
Epochs = Annotated[int | None, option("N", "Passes over the data.")]
Patience = Annotated[int | None, option("N", "Stop after this many epochs without a gain.")]
Rate = Annotated[float | None, option("R", "The optimiser's step size.")]
Batch = Annotated[int | None, option("N", "Records in each step (32).")]
Members = Annotated[int | None, option("N", "Networks to average, from 1 to 5.")]
Freeze = Annotated[list[str] | None, option("LAYER", "A name, features or none. Repeatable.")]
Augment = Annotated[bool | None, option("", "Vary gain, delay, temperature and noise.")]
Effects = Annotated[
    list[str] | None, option("KEY=VALUE", "A rig effect to train with. Repeatable.", "--effect")
]
KeepFaulty = Annotated[
    bool, typer.Option("--keep-faulty", help="Learn from records with `faults` too.")
]
Seed = Annotated[int | None, option("N", "Of every random draw (0).")]
Kernel = Annotated[int | None, option("N", "The placement paper's kernel size (3).")]
Filters = Annotated[tuple[int, int, int] | None, option("A B C", "Its filter counts (16 32 64).")]
Window = Annotated[tuple[str, str] | None, option("FROM TO", "The echoes, as in 0.06ms 0.52ms.")]
Picture = Annotated[tuple[int, int] | None, option("ROWS COLUMNS", "The colour bands' size.")]
Weights = Annotated[str | None, option("SOURCE", "A backbone's folder, or name on the hub.")]


def _given(context: typer.Context) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that were given: the network's, and the rest."""
    from learn import Network
    from platecore import InputError

    given = given_options(context)
    if any("=" not in effect for effect in given.get("effects", ())):
        raise InputError("takes a key and its value, as in white_snr=20", "--effect")
    if "effects" in given:
        given["effects"] = dict(each.split("=", 1) for each in given["effects"])
    return {name: given.pop(name) for name in Network.model_fields if name in given}, given


def _print_held_out(model: Any) -> None:
    if model.held_out:
        print(f"On {len(model.held_out)} held-out records:\n{model.held_out}")
    else:
        print("No labelled group was held out; score the model with `platewave evaluate`.")


@app.command()
def train(
    context: typer.Context,
    data: DataPath,
    output: Output,
    name: Annotated[str, option("NAME", NETWORKS, "--network")] = "default",
    target: Target = None,
    baseline: Baseline = None,
    split: Split = None,
    epochs: Epochs = None,
    patience: Patience = None,
    learning_rate: Rate = None,
    batch_size: Batch = None,
    members: Members = None,
    freeze: Freeze = None,
    augment: Augment = None,
    effects: Effects = None,
    keep_faulty: KeepFaulty = False,
    seed: Seed = None,
    kernel: Kernel = None,
    filters: Filters = None,
    window: Window = None,
    picture: Picture = None,
    weights: Weights = None,
    force: Force = False,
) -> None:
    """Train a model on labelled records. The same command resumes an interrupted run."""
    from learn import Network
    from platewave.jobs import learning

    network, given = _given(context)
    _print_held_out(learning.train(network=Network(**network), **given))


@app.command()
def finetune(
    context: typer.Context,
    model: ModelPath,
    data: DataPath,
    output: Output,
    freeze: Freeze = None,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Adapt without reading any labels.")
    ] = False,
    new_classes: Annotated[
        bool, typer.Option("--new-classes", help="Learn this data's classes in place of the old.")
    ] = False,
    target: Target = None,
    split: Split = None,
    epochs: Epochs = None,
    patience: Patience = None,
    learning_rate: Rate = None,
    batch_size: Batch = None,
    members: Members = None,
    augment: Augment = None,
    effects: Effects = None,
    keep_faulty: KeepFaulty = False,
    seed: Seed = None,
    force: Force = False,
) -> None:
    """Carry a model over to another plate or rig, with a few labels or none."""
    from platewave.jobs import learning

    _print_held_out(learning.finetune(**_given(context)[1]))


@app.command()
def evaluate(
    model: ModelPath,
    data: DataPath,
    output: Annotated[
        Path | None, option("PATH", "The report; by default it goes into MODEL.", "--output", "-o")
    ] = None,
    force: Force = False,
) -> None:
    """Score a model beside a log-spectrum baseline and the majority class."""
    from platewave.jobs import learning

    print(learning.evaluate(model, data, output, force))


@app.command()
def predict(
    model: ModelPath,
    data: DataPath,
    output: Output,
    picture: Annotated[
        Path | None,
        option("PATH", "Also draw the defect map: .png, .svg or .pdf.", "--picture"),
    ] = None,
    force: Force = False,
) -> None:
    """Write each record's predicted class or position to a CSV table."""
    from platewave.jobs import learning

    prediction = learning.predict(model, data, output, force, picture=picture)
    print(f"{output}: {len(prediction.predicted)} records")


@app.command()
def compare(
    context: typer.Context,
    data: DataPath,
    output: Output,
    names: Annotated[list[str] | None, option("NAME", "Repeatable.", "--network")] = None,
    kernel_sweep: Annotated[
        bool, typer.Option("--kernel-sweep", help="Add the placement paper's sixteen networks.")
    ] = False,
    seeds: Annotated[int, option("N", "Trainings of each network (5).")] = 5,
    target: Target = None,
    baseline: Baseline = None,
    split: Split = None,
    epochs: Epochs = None,
    window: Window = None,
    picture: Picture = None,
    force: Force = False,
) -> None:
    """Train several networks over several seeds, and tabulate their held-out scores."""
    import learn
    from platewave.jobs import learning

    options, given = _given(context)
    networks = learn.kernel_sweep(**options) if given.pop("kernel_sweep") else []
    for name in given.pop("names", [] if networks else ["default"]):
        plain = learn.Network(name=name)
        networks.append(plain.changed(**options) if plain.takes_echoes else plain)
    for trial in learning.compare(networks=networks, **given):
        print(trial)
