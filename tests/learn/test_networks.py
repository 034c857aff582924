import json
import zlib
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import save_file

import learn
from learn import backbones
from learn.checkpoint import read_arrays, write_arrays
from learn.graph import Graph
from learn.layers import ArrayConv, Beams, Dropout, NormPool, TimeConv
from learn.networks import colour_bands
from platecore import InputError

RNG = np.random.default_rng(0)
# What timm 1.0.32 gives for `made_up_weights` and `PICTURE`, and its counts of parameters.
TIMM = json.loads(Path(__file__).with_name("timm_features.json").read_text())
PICTURE = np.sin(np.arange(64 * 32 * 3, dtype=np.float32) ** 1.1).reshape(1, 64, 32, 3)


def made_up_weights(network):
    """A state under timm's names and in its layout."""
    names = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
    state = {}
    for ours, shape in Graph(network, (16, 2), 2).shapes.items():
        top, *layer, kind = ours.split(".")
        if top == "backbone":
            key = ".".join([*layer, names.get(kind, kind)])
            shape = (shape[3], shape[2], *shape[:2]) if kind == "kernel" else shape
            draw = np.random.default_rng(zlib.crc32(key.encode())).random(shape, np.float32) - 0.5
            if kind == "kernel":
                draw *= np.float32(4 / np.sqrt(np.prod(shape[1:])))
            state[key] = draw + 1 if kind in ("scale", "var") else draw
    return state


@pytest.fixture(scope="module")
def resnet_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet18")
    save_file(made_up_weights(learn.Network(name="resnet18")), folder / "model.safetensors")
    return folder


def test_the_tap_papers_network_has_its_counts():
    graph = Graph(learn.Network(name="tap-paper"), (1024, 1), 2)
    assert graph.count() == 162_402
    assert graph.freezing(["features"]).count(trainable=True) == 4_194


def test_the_placement_papers_network_has_its_counts():
    network = learn.Network(
        name="placement-paper", kernel=5, filters=(8, 16, 32), picture=(539, 682)
    )
    convolutions = 25 * (3 * 8 + 8 * 16 + 16 * 32) + 56
    dense = 67 * 85 * 32 * 16 + 16
    assert Graph(network, (460, 8), 16).count(trainable=True) == convolutions + 2 * 56 + dense
    sweep = {(each.kernel, each.filters) for each in learn.kernel_sweep()}
    assert len(sweep) == 16 and {(3, (4, 8, 16)), (9, (32, 64, 128))} <= sweep


@pytest.mark.parametrize("name", TIMM["parameters"])
def test_backbones_have_timms_counts(name):
    graph = Graph(learn.Network(name=name), (16, 2), 2)
    head = graph.freezing(["backbone"]).count(trainable=True)
    assert graph.count(trainable=True) - head == TIMM["parameters"][name]


@pytest.mark.parametrize("name", TIMM["features"])
def test_shortened_backbones_match_timm(name, tmp_path, monkeypatch):
    """benchmarks/backbones.py checks the whole ones, which take long to compile."""
    hub, whole = backbones._BACKBONES[name]
    short = partial(whole.func, TIMM["features"][name]["depths"], *whole.args[1:])
    monkeypatch.setitem(backbones._BACKBONES, name, (hub, short))
    network = learn.Network(name=name, weights=str(tmp_path / "model.safetensors"))
    save_file(made_up_weights(network), network.weights)
    graph = Graph(network, (16, 2), 2, span=(1, 3))
    wanted = np.array(TIMM["features"][name]["first"])
    features = graph.infer(graph.initial(RNG), PICTURE)[0, : len(wanted)]
    np.testing.assert_allclose(features, wanted, atol=1e-4 * abs(wanted).max())


def test_a_frozen_backbone_stays_as_it_was_loaded(resnet_folder, echoes):
    network = learn.Network(name="resnet18", weights=str(resnet_folder), picture=(32, 32))
    model = learn.train(echoes(40), network, epochs=20)
    weights, state = model.members[0], made_up_weights(learn.Network(name="resnet18"))
    assert np.array_equal(weights["backbone.layer4.1.bn2.var"], state["layer4.1.bn2.running_var"])
    assert np.array_equal(
        weights["backbone.conv1.kernel"], state["conv1.weight"].transpose(2, 3, 1, 0)
    )
    training_loss = model.histories[0][:, 1]
    assert training_loss[-1] < 0.5 * training_loss[0]


def test_a_backbone_keeps_the_direction_of_a_noisy_echo(resnet_folder, echoes):
    def noisy(count, seed):
        data = echoes(count, seed)
        data.data["signal"] += 2e-11 * np.random.default_rng(seed).normal(size=data.signal.shape)
        return data

    network = learn.Network(name="resnet18", weights=str(resnet_folder), picture=(32, 32))
    model = learn.train(noisy(240, 0), network, epochs=20)
    assert model.design.network.tiles == (4, 8)
    passband = model.design.front_end.passband  # 20 kHz is a fifth of the way up
    assert passband[len(passband) // 5] > 0.9 and np.mean(passband[len(passband) // 2 :]) < 0.2
    assert model.evaluate(noisy(120, 1)).network.headline > 0.7


def test_a_backbone_saved_without_tiles_or_passband_opens(resnet_folder, taps, tmp_path):
    network = learn.Network(name="resnet18", weights=str(resnet_folder), picture=(32, 32))
    model = learn.train(taps(16, rate=48e3), network, epochs=1, output=tmp_path)
    header, arrays = read_arrays(tmp_path / "model.safetensors")
    del header["design"]["network"]["tiles"], header["design"]["front_end"]["passband"]
    write_arrays(tmp_path / "older.safetensors", header, arrays)
    older, unseen = learn.load_model(tmp_path / "older.safetensors"), taps(8, seed=1, rate=48e3)
    assert older.members[0]["output.kernel"].shape == (512, 2)
    assert np.array_equal(older.predict(unseen).probabilities, model.predict(unseen).probabilities)


@pytest.mark.parametrize("name", ["resnet50", "densenet201", "vgg16"])
def test_each_family_gives_its_head_the_tiles_of_its_early_maps(name):
    graph = Graph(learn.Network(name=name, picture=(70, 45), tiles=(2, 3)), (16, 2), 5)
    weights = {key: jax.ShapeDtypeStruct(shape, "f") for key, shape in graph.shapes.items()}
    assert jax.eval_shape(graph.run, weights, np.zeros((1, 16, 2), "f"))[0].shape == (1, 5)


def test_weights_of_another_network_are_refused(resnet_folder, tmp_path):
    for folder, message in ((resnet_folder, "is not timm's vgg16"), (tmp_path, "holds no model")):
        with pytest.raises(InputError, match=message):
            Graph(learn.Network(name="vgg16", weights=str(folder)), (16, 2), 2).initial(RNG)


@pytest.mark.parametrize(("shape", "rectified"), [((3, 8, 4), True), ((3, 4, 7, 4), False)])
def test_the_fused_block_has_the_values_and_gradients_of_plain_layers(shape, rectified):
    x = RNG.normal(size=shape).astype(np.float32)
    x[0, 1] = x[0, 0]  # a tie, as between the rows of a colour band
    scale, bias = np.float32([[0.5, -1, 2, -0.3], [0.1, 0.2, -0.5, 0]])
    axes, window = tuple(range(x.ndim - 1)), (2,) * (x.ndim - 2)

    def plain(x, scale, bias):
        x = jnp.maximum(x, 0) if rectified else x
        x = (x - x.mean(axes)) / jnp.sqrt(x.var(axes) + 1e-5) * scale + bias
        return jnp.sin(nnx.max_pool(x, window, window)).sum()

    def fused(x, scale, bias):
        layer = NormPool(4, rectified, rngs=nnx.Rngs(0))
        layer.scale[...], layer.bias[...] = scale, bias
        return jnp.sin(layer(x)).sum()

    results = [jax.jit(jax.value_and_grad(f, (0, 1, 2)))(x, scale, bias) for f in (fused, plain)]
    for ours, wanted in zip(*map(jax.tree.leaves, results), strict=True):
        np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (6, 3), (8, 2)])
def test_the_matrix_convolution_is_a_convolution(size, stride):
    x = RNG.normal(size=(2, 12, 3)).astype(np.float32)
    layer = TimeConv(
        3,
        4,
        size,
        stride,
        kernel_init=lambda _, shape, __: RNG.normal(size=shape),
        rngs=nnx.Rngs(0),
    )
    kernel = np.float32(layer.kernel[...]).reshape(size, 3, 4)
    wanted = jax.lax.conv_general_dilated(
        x, kernel, (stride,), "SAME", None, None, ("NWC", "WIO", "NWC")
    )
    np.testing.assert_allclose(layer(x), wanted, atol=1e-5)


@pytest.mark.parametrize(("size", "rows"), [(3, 4), (4, 2), (3, 9)])
def test_the_array_convolution_is_a_convolution(size, rows):
    x = RNG.normal(size=(1, 7, rows, 2)).astype(np.float32)
    drawn = dict.fromkeys(["kernel_init", "bias_init"], lambda _, shape, __: RNG.normal(size=shape))
    layer = ArrayConv(2, 3, (size, size), **drawn, rngs=nnx.Rngs(0))
    padded = np.pad(x[0], [((size - 1) // 2, size // 2)] * 2 + [(0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (0, 1))
    wanted = np.einsum("trpji,ijpf->trf", patches, layer.kernel[...]) + layer.bias[...]
    np.testing.assert_allclose(nnx.jit(ArrayConv.__call__)(layer, x)[0], wanted, atol=1e-5)


def test_beams_see_relative_phase_and_not_common_phase():
    layer = Beams(2, 3, 4, 2, use_bias=False, rngs=nnx.Rngs(0))
    phases = np.array([[0, 1], [2, 3], [0, 3]])[:, None]
    beams = nnx.jit(Beams.__call__)(layer, np.cos(np.pi / 4 * np.arange(32)[:, None] + phases))
    np.testing.assert_allclose(beams[0], beams[1], atol=1e-5)
    assert abs(beams[0] - beams[2]).max() > 0.1


def test_dropout_keeps_its_share_afresh_for_each_seed():
    drop = jax.jit(lambda seed: Dropout(0.3)(jnp.ones((200, 200)), seed))
    first, second = np.array(drop(1)), np.array(drop(2))
    assert np.mean(first == 0) == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.02


def test_colour_bands_stack_the_first_channel_lowest():
    x = np.stack([-np.ones(20), np.ones(20)], axis=-1)[None]
    picture = jax.jit(colour_bands, static_argnums=1)(x, (8, 10))[0]
    np.testing.assert_allclose(
        picture[4:], np.broadcast_to([0.267, 0.005, 0.329], (4, 10, 3)), atol=1e-3
    )
    np.testing.assert_allclose(
        picture[:4], np.broadcast_to([0.993, 0.906, 0.144], (4, 10, 3)), atol=1e-3
    )


def test_options_and_layers_that_do_not_exist_are_refused():
    with pytest.raises(InputError, match="did you mean 'resnet50'"):
        learn.Network(name="resnet-50")
    with pytest.raises(InputError, match="kernel: is no option of the default network"):
        learn.Network(kernel=5)
    graph = Graph(learn.Network(), (64, 1), 2)
    with pytest.raises(InputError, match="unknown layer 'conv9'"):
        graph.freezing(["conv9"])
    with pytest.raises(InputError, match="every layer is frozen"):
        graph.freezing(["features", "output"])
