import numpy as np
import pytest

import learn
from learn import checkpoint, loop, store
from platecore import InputError, Recording


def score(model, data):
    return model.evaluate(data).network.headline


def identical(first, second):
    return all(
        np.array_equal(a[name], b[name])
        for a, b in zip(first.members, second.members, strict=True)
        for name in a
    )


def test_a_model_learns_and_reloads_to_the_same_bits(tap_model, taps, tmp_path):
    unseen = taps(seed=1)
    assert score(tap_model, unseen) > 0.95
    tap_model.save(tmp_path)
    reloaded, before = learn.load_model(tmp_path), tap_model.predict(unseen)
    assert np.array_equal(reloaded.predict(unseen).probabilities, before.probabilities)
    assert np.array_equal(
        reloaded.predict(unseen.selected(7)).probabilities[0], before.probabilities[7]
    )
    assert str(reloaded.held_out) == str(tap_model.held_out)
    with pytest.raises(InputError, match="exists"):
        tap_model.save(tmp_path)


def test_a_rare_class_is_not_ignored(taps):
    model = learn.train(taps(300, defects=0.03, noise=0.4), members=1, epochs=15)
    scores = model.evaluate(taps(seed=1, noise=0.4)).scores
    assert scores["network"].recall.min() > 0.8
    assert list(scores["majority class"].recall) == [0, 1]


def test_the_held_out_score_does_not_leak_through_groups(taps):
    """Each group is one record many times over, and its label has nothing to do with it."""
    group = np.arange(240) % 40
    data = taps(40, defects=0, noise=1).selected(group)
    data.data["label"], data.data["group"] = ("record", group % 2), ("record", group)
    settings = {"members": 2, "epochs": 25, "augment": False}
    assert learn.train(data, split="record", **settings).held_out.network.headline > 0.95
    assert learn.train(data, **settings).held_out.network.headline < 0.75


def test_one_group_gives_a_model_but_no_score(taps):
    model = learn.train(taps(group=np.zeros(120)), members=1, epochs=1)
    assert model.held_out is None and len(model.seen) == 120


def test_evaluation_leaves_out_the_records_trained_on(tap_model, taps):
    mixed = tap_model.evaluate([taps(), taps(50, seed=1)])
    assert len(mixed) == 50 and "120 records" in mixed.note
    assert "trained on these very records" in tap_model.evaluate(taps()).note


@pytest.mark.parametrize(
    "change",
    [{"gains": [0.7, 1.3, 2, 1]}, {"gains": [1, -1, 1, 1]}, {"delay": 42e-6}, {"speed": 0.97}],
)
def test_an_array_model_tolerates_drift_since_its_baseline(echo_model, echoes, change):
    assert score(echo_model, echoes(80, seed=1, **change)) > 0.95


def test_an_array_needs_no_baseline(echoes):
    model = learn.train(echoes(), baseline="ignore", members=1, epochs=25)
    unseen = echoes(80, seed=1, gains=[0.8, 1.2, 1, 1]).data.drop_vars("baseline")
    assert score(model, Recording(unseen)) > 0.95


def test_a_tap_model_tolerates_gain_polarity_offset_and_delay(tap_model, taps):
    data = taps(seed=1)
    changed = 3 - 1e-3 * np.pad(data.signal, [(0, 0)] * 3 + [(100, 0)])
    late = Recording.from_arrays(changed, 16e3, unit="V", records={"label": data.get("label")})
    assert score(tap_model, late) > 0.95


@pytest.mark.parametrize("rate", [12e3, 16016, 44.1e3])
def test_another_sample_rate_is_resampled(tap_model, taps, rate):
    assert score(tap_model, taps(seed=1, rate=rate)) > 0.95


def test_a_model_of_generated_taps_reads_measured_ones(taps):
    data = taps()
    data.data["baseline"], data.attrs["test"] = data.data["signal"][::-1], "tap"
    assert score(learn.train(data, members=1, epochs=30), taps(seed=1)) > 0.95


def test_faulty_shots_are_neither_learnt_from_nor_scored(tap_model, taps):
    """The faulty ones are most of the set, and their labels are the wrong way round."""
    spoilt = taps(240, seed=3, faults=np.full(240, "double hit"))
    spoilt.data["label"] = spoilt.data["label"][::-1]
    assert identical(learn.train([taps(), spoilt], members=2, epochs=30), tap_model)
    evaluation = tap_model.evaluate([spoilt, taps(50, seed=1)])
    assert len(evaluation) == 50 and "240 records with `faults`" in evaluation.note
    assert len(learn.train(spoilt, members=2, epochs=1, keep_faulty=True).seen) == 240
    for data in (spoilt, taps(faults=np.where(np.arange(120) < 60, "clipping", ""))):
        with pytest.raises(InputError, match=r"every record of .* has `faults`.*--keep-faulty"):
            learn.finetune(tap_model, data)


def test_positions_come_with_a_radius_that_holds_them(echoes):
    model = learn.train(echoes(600), target="position", members=1, epochs=40)
    unseen = echoes(400, seed=1)
    found = model.predict(unseen)
    misses = np.hypot(*(found.predicted - np.c_[unseen.get("x"), unseen.get("y")]).T)
    assert np.median(misses) < 0.015
    assert np.mean(misses <= found.radius) == pytest.approx(0.9, abs=0.06)
    evaluation = model.evaluate(unseen)
    assert evaluation.network.median == pytest.approx(np.median(misses), rel=1e-4)
    assert evaluation.scores["mean position"].median == pytest.approx(0.15, abs=0.01)


def test_fine_tuning_mends_a_changed_plate(tap_model, taps):
    unseen = taps(seed=1, pitch=0.75)  # sound taps now ring as hollow ones did
    assert score(tap_model, unseen) < 0.7
    assert score(learn.finetune(tap_model, taps(24, seed=2, pitch=0.75)), unseen) > 0.9


def test_fine_tuning_moves_a_model_less_the_fewer_labels_it_gets_wrong(tap_model, taps):
    def moved(wrong):
        data = taps(60, seed=2)
        data.data["label"][:wrong] = "sound"
        old, new = (m.members[0] for m in (tap_model, learn.finetune(tap_model, data, members=1)))
        return np.linalg.norm(new["conv3.kernel"] - old["conv3.kernel"])

    assert 0 < moved(0) < 0.4 * moved(12)


def test_adapting_helps_without_labels(tap_model, taps):
    unseen = taps(seed=1, pitch=0.9, noise=0.5)
    adapted = learn.adapt(tap_model, taps(200, seed=2, pitch=0.9, noise=0.5, label=None))
    assert score(adapted, unseen) > score(tap_model, unseen) + 0.02


def test_a_few_records_labelled_in_other_words_rename_the_classes(tap_model, taps):
    labels = np.where(np.arange(60) % 6, "", np.where(np.arange(60) < 30, "7", "3"))
    tuned = learn.finetune(tap_model, data := taps(60, seed=2, label=labels), epochs=1, members=1)
    assert tuned.design.target.labels == (7, 3)  # for hollow and sound, in that order
    assert np.mean(tuned.predict(data).predicted == np.where(np.arange(60) < 30, 7, 3)) > 0.9
    assert len(tuned.evaluate(taps(60, seed=3, label=labels))) == 10


def test_fine_tuning_can_take_new_classes(tap_model, taps):
    data = taps(60, seed=2, label=np.arange(60) < 30)
    with pytest.raises(InputError, match=r"has not seen: 'dull'.*--new-classes"):
        learn.finetune(tap_model, taps(60, label=["dull", "sound"] * 30))
    predicted = learn.finetune(tap_model, data, new_classes=True, epochs=25).predict(taps(seed=3))
    assert predicted.predicted.dtype == bool
    assert np.mean(predicted.predicted == (np.arange(120) < 60)) > 0.9


@pytest.mark.parametrize(
    ("freeze", "moving"),
    [
        (None, {"dense2", "output"}),
        (["conv1", "norm2"], {"norm1", "conv2", "conv3", "norm3", "dense1", "dense2", "output"}),
    ],
)
def test_frozen_weights_and_statistics_keep_their_bits(paper_model, taps, freeze, moving):
    tuned = learn.finetune(paper_model, taps(40, seed=2), freeze=freeze, epochs=2)
    before, after = paper_model.members[0], tuned.members[0]
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {name for name in before if name.split(".")[0] in moving}


@pytest.fixture(scope="module")
def paper_model(taps):
    return learn.train(taps(), "tap-paper", epochs=2)


def test_the_placement_papers_pipeline_learns_from_its_echo_window(echoes):
    network = learn.Network(name="placement-paper", filters=(4, 8, 16))
    model = learn.train(echoes(400), network, epochs=15)
    assert model.design.graph.shape == (92, 4)  # 0.46 ms
    assert score(model, echoes(80, seed=1)) > 0.6


def test_an_interrupted_run_resumes_to_the_same_bits(tap_model, taps, tmp_path, monkeypatch):
    rate, steps = loop.Schedule.rate, []

    def crashing(schedule, step):
        steps.append(step)
        if len(steps) in (40, 130):
            raise KeyboardInterrupt if len(steps) == 40 else MemoryError
        return rate(schedule, step)

    monkeypatch.setattr(loop.Schedule, "rate", crashing)
    settings = {"output": tmp_path / "model", "members": 2, "epochs": 30}
    with pytest.raises(KeyboardInterrupt):
        learn.train(taps(), **settings)
    with pytest.raises(InputError, match="does not come from this data"):
        learn.train(taps(seed=1), **settings)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    with pytest.raises(MemoryError):
        learn.train(taps(), **settings)
    assert identical(learn.train(taps(), **settings), tap_model)
    assert identical(learn.train(taps(), **settings), tap_model)
    assert len(steps) == 2 * 90 + 2
    assert [file.name for file in settings["output"].iterdir()] == ["model.safetensors"]


def test_a_set_beyond_memory_trains_to_the_same_bits(tap_model, taps, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    for first in (0, 50, 100):
        taps().selected(slice(first, first + 50)).save(tmp_path / f"{first:03}.nc")
    assert identical(learn.train(tmp_path, members=2, epochs=30), tap_model)


def test_training_stops_early_and_keeps_the_best_weights(taps):
    data = taps(noise=1, label=np.arange(120) % 2)
    model = learn.train(data, members=1, epochs=300, patience=3, augment=False)
    steps, _, held_out = model.histories[0].T
    assert steps[-1] < 300 and np.argmin(held_out) == len(steps) - 4
    final = model.design.target.held_out_loss(model.held_out.outputs, model.held_out.truth)
    assert final == pytest.approx(held_out.min())


def test_rig_effects_teach_a_model_to_bear_them(taps):
    clean, noisy = taps(noise=0.01), taps(400, seed=1, noise=0.7)
    settings = {"members": 1, "epochs": 40, "augment": False}
    rigged = learn.train(clean, effects={"white_snr": -6}, **settings)
    assert score(rigged, noisy) > score(learn.train(clean, **settings), noisy) + 0.02


def test_saliency_points_at_the_echo(echo_model, echoes):
    found = learn.saliency(echo_model, echoes(8, seed=1))
    row, column = np.unravel_index(found.weight.argmax(), found.weight.shape)
    assert found.frequency[row] == pytest.approx(20e3, abs=4e3)
    assert 3e-4 < found.time[column] < 6e-4
    assert found.weight[:, 0].max() < 0.2
