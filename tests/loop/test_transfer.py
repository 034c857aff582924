import csv
from dataclasses import replace

import numpy as np
import pytest

import learn
import platewave as pw
from platecore.calibration import stiffened
from platewave.jobs import transfer as job
from platewave.jobs.transfer import ALONE, IMAGING, SCRATCH, TUNED, transfer
from platewave.jobs.transfer_sets import divided, in_simulated_classes, resembling, signal_to_noise

STUDY = pw.Study(
    plate=pw.Plate(size=(1.2, 1.2), thickness="2 mm", material="aluminium", edges="open"),
    excitation=pw.Burst(frequency="20 kHz"),
    recording=pw.Sampling(duration="0.5 ms", sample_rate="200 kHz"),
    actuators=[pw.Force(at=(0.6, 0.6), diameter="10 mm")],
    sensors=[
        pw.Displacement(grid=pw.Grid(centre=(0.6, 0.6), shape=(2, 2), pitch=0.03), diameter=0.01)
    ],
    damage=pw.Hole(at=[(0.7, 0.6), (0.6, 0.75), (0.48, 0.52)], diameter="20 mm"),
)


def made_up(**columns):
    count = len(next(iter(columns.values())))
    signal = np.random.default_rng(0).normal(size=(count, 1, 4, 101))
    return learn.open_dataset(pw.Recording.from_arrays(signal, 2e5, unit="V", records=columns))


def test_simulation_reads_another_plate_and_the_model_keeps_the_users_labels(tmp_path):
    rig = STUDY.changed(
        plate=stiffened(STUDY.plate, 1.05),
        calibration={"delay": "15 us", "gains": [[1e6, -2e6, 1e6, 1.5e6]]},
        dataset={"shifts": ["6 mm"], "directions": 5, "snr": 25},
    )
    data = learn.open_dataset(pw.generate(rig, tmp_path / "rig"))
    names = np.array(["east", "=1+1", "<script>"])
    parts = [
        pw.Recording(p.data.assign(label=("record", names[p.get("label")]))) for p in data.parts
    ]
    parts.append(pw.Recording(parts[0].selected([0]).data.assign(label=("record", [""]))))
    study = STUDY.changed(dataset={"shifts": ["8 mm"], "directions": 7, "noise_draws": 3})
    named = replace(learn.open_dataset(parts), name="<script>.nc")
    result = transfer(study, named, tmp_path / "out", labels=[6], seeds=1, members=1)

    assert result.calibrated.study.calibration.gains[0][1] < 0
    assert min(result.scores[name].min() for name in (TUNED, ALONE, IMAGING)) > 0.8
    rows = list(csv.DictReader((tmp_path / "out" / "scores.csv").read_text().splitlines()))
    assert {row["method"] for row in rows} >= {TUNED, ALONE, IMAGING, SCRATCH}
    assert set(learn.load_model(tmp_path / "out" / "model").design.target.labels) == set(names)
    assert "data:image/png" in (tmp_path / "out" / "report.html").read_text("utf-8")
    pages = [page.read_text("utf-8") for page in (tmp_path / "out").rglob("*.html")]
    assert sum("&lt;script&gt;.nc" in page for page in pages) == 3
    assert not any("<script" in page for page in pages)


def test_a_few_labels_do_not_spoil_a_locator_that_covers_the_datas_region(cli, tmp_path):
    """The study names one place, and the data lie all around it."""
    study = STUDY.changed(damage=STUDY.damage.changed(at=(0.72, 0.6)), calibration={"delay": 0})
    box = {"damage.at": [(0.66, 0.53), (0.78, 0.67)]}
    rig = study.changed(
        plate=stiffened(STUDY.plate, 1.03), dataset={"records": 45, "random": box, "snr": 30}
    )
    pw.generate(rig, tmp_path / "rig")
    pw.save_study(study.changed(dataset={"records": 500}), tmp_path / "study.toml")
    files = tmp_path / "study.toml", tmp_path / "rig", "-o", tmp_path / "out"
    options = ["--target", "position", "--labels", "6", "--seeds", "1", "--members", "1"]
    outcome = cli("transfer", *files, *options)

    assert outcome.status == 0 and "Median miss" in outcome.out
    rows = csv.DictReader((tmp_path / "out" / "scores.csv").read_text().splitlines())
    miss = {row["method"]: float(row["score"]) for row in rows}
    assert max(miss[ALONE], miss[IMAGING]) < 0.008 and miss[SCRATCH] > 2 * miss[TUNED]
    assert miss[TUNED] < 1.3 * miss[ALONE]
    assert learn.load_model(tmp_path / "out" / "model").design.target.kind == "position"


def test_a_held_out_position_shapes_neither_pretraining_nor_the_search(tmp_path, monkeypatch):
    class Seen(Exception):
        pass

    def search(study, data, region):
        raise Seen(region, learnt.pop())

    study = STUDY.changed(
        damage=STUDY.damage.changed(at=(0.7, 0.6)),
        calibration={"delay": 0},
        dataset={"records": 60},
    )
    x, y, learnt = np.linspace(0.68, 0.72, 9), np.full(9, 0.6), []
    x[divided(made_up(x=x, y=y), np.zeros(9, int), "record", 0)[1][0]] = 0.9
    monkeypatch.setattr(job.learning, "train", lambda data, **_: learnt.append(data.places))
    monkeypatch.setattr(job, "_curves", lambda *_: {})
    monkeypatch.setattr(job, "image", search)
    with pytest.raises(Seen) as seen:
        transfer(study, made_up(x=x, y=y), tmp_path / "out", seeds=1, split="record")
    region, places = seen.value.args
    assert region[1][0] < 0.76 and 0.72 < places[:, 0].max() < 0.74


@pytest.mark.parametrize("seed", range(5))
def test_no_group_is_on_both_sides_and_the_first_labels_cover_the_classes(seed):
    groups = np.arange(120) // 4
    labels = np.where(groups < 20, 0, 1 + groups % 2)
    pool, test = divided(made_up(label=labels, group=groups), labels, "group", seed)
    assert not set(groups[pool]) & set(groups[test]) and len(pool) + len(test) == 120
    assert set(labels[pool[:3]]) == set(labels[test]) == {0, 1, 2}
    assert np.mean(labels[pool[:30]] == 0) == pytest.approx(2 / 3, abs=0.1)


def test_labels_take_the_simulations_classes_from_their_positions():
    x, y = np.transpose([(0.601, 0.75), (0.7, 0.6), (np.nan, np.nan)])
    data, is_mapped = in_simulated_classes(STUDY, made_up(label=[1, 2, 0], x=x, y=y))
    assert is_mapped and data.get("label").tolist() == [1, 0, 3]
    assert not in_simulated_classes(STUDY, made_up(label=["a", "b"]))[1]


def test_the_simulated_set_gets_the_datas_noise_unless_it_has_its_own():
    clean = pw.Scattering(STUDY).baseline().astype(float)[None].repeat(8, axis=0)
    noisy = pw.RigEffects(white_snr=17).applied(clean, 2e5, np.random.default_rng(0))
    data = learn.open_dataset(pw.Recording.from_arrays(noisy, 2e5, unit="m"))
    assert signal_to_noise(data) == pytest.approx(17, abs=1.5)
    assert set(resembling(STUDY, data, "label").dataset["random"]) == {
        "damage.at",
        "effects.white_snr",
    }
    own = STUDY.changed(dataset={"shifts": ["5 mm"], "snr": 30})
    assert not resembling(own, data, "label").dataset["random"]


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"group": range(9)}, {}, "has no `label`"),
        ({"label": [0, 1, 2] * 3, "group": [0, 1, 2] * 3}, {}, "too few groups"),
        ({"label": [0, 1, 2] * 3}, {"labels": [500]}, "outside 6 to 6"),
        ({"label": [""] * 9}, {}, "has no `label` to learn"),
        ({"label": [0, 1, 2] * 3}, {"target": "position"}, "has no `x` and `y` to learn"),
        ({"label": [0, 1, 2] * 3}, {"seeds": 0}, "seeds"),
    ],
)
def test_mistakes_are_refused_with_no_output(columns, options, words, tmp_path):
    with pytest.raises(pw.InputError, match=words):
        transfer(STUDY, made_up(**columns), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
