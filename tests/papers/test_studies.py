"""The studies' wiring, with a matcher of class means in place of the networks."""

import csv
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import learn
from learn.model import digests
from platecore import InputError, Recording
from platecore.protocol import Protocol
from platewave.papers import panels, rerun_paper, section
from platewave.papers.placement import PlacementPaper
from platewave.papers.stages import Stages
from platewave.papers.tapping import TapPaper


def table(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8") as file:
        return {first: rest for first, *rest in csv.reader(file)}


def made_up_echoes(study, rig=None):
    """Each class is loud in one sample. The rig's last sample marks it, and the steel bar on the
    right makes two classes behind it look like the one before."""
    protocol = Protocol(**study.dataset)
    label, group, x, y, frequency = np.transpose(protocol.cases(study, study.damage))
    label, places = label.astype(int), np.column_stack([x, y])
    shift = np.hypot(*(places - np.array(study.damage.points)[label]).T).round(6)
    bars = [bar for bar in study.stiffeners if bar.start[0] > 0.45 and bar.material.density > 5e3]
    signal = np.eye(17)[np.where(bool(rig and bars) & (label > 13), 13, label)]
    signal[:, -1] = rig is not None
    columns = {"label": label, "group": group, "shift": shift, "frequency": frequency}
    columns["position"] = group
    return Recording.from_arrays(signal[:, None, None], 1e5, unit="m", records=columns)


class Matcher:
    def __init__(self, data, network, **_):
        if network.name == "densenet201":
            raise InputError("the hub did not serve it")
        data = learn.open_dataset(data)
        self.design, self.data = SimpleNamespace(network=network), data
        self.classes, signal = np.unique(data.get("label")), data.read().signal[:, 0, :16]
        self.means = np.array([signal[data.get("label") == c].mean(0) for c in self.classes])

    def evaluate(self, data):
        data = learn.open_dataset(data)
        signal = data.read().signal[:, 0]
        assert np.median(signal[:, -1]) > 0.5, "tested on the simulation"
        assert not np.isin(digests(data.read()), digests(self.data.read())).any()
        if np.median(self.data.read().signal[..., -1]) > 0.5:  # it has learnt from the rig too
            assert not set(data.get("position")) & set(self.data.get("position"))
        answers = np.linalg.norm(signal[:, None, :16] - self.means, axis=-1).argmin(axis=1)
        truth = np.searchsorted(self.classes, data.get("label"))
        return SimpleNamespace(truth=truth, answers=answers, linear=answers)


def test_the_placement_study_tests_on_the_rig_and_tabulates_each_panel(cli, tmp_path, monkeypatch):
    for module in (panels, section):
        monkeypatch.setattr(module, "echoes", made_up_echoes)
    monkeypatch.setattr(learn, "train", Matcher)
    monkeypatch.setattr(learn, "finetune", lambda old, data, **_: Matcher(data, old.design.network))
    outcome = cli("paper", "placement", "-o", tmp_path)
    assert outcome.status == 0 and "simulated" in outcome.out and "densenet201" in outcome.err
    positions = table(tmp_path, "table-13")
    assert positions["16, steel bar on the right"][1:] == ["87.5 (100.0, 75.0)"] * 2
    assert positions["16, steel bar on the left"][1] == "100.0 (100.0, 100.0)"
    assert [row[1] for row in table(tmp_path, "table-12").values()][1:] == [
        "100.0",
        "87.5",
        "100.0",
    ]
    assert table(tmp_path, "tables-9-10")["densenet201"][1] == "no weights"
    assert "simulated data" in (tmp_path / "report.html").read_text("utf-8")


def test_an_ablation_keeps_the_size_of_the_training_set(tmp_path, monkeypatch):
    monkeypatch.setattr(panels, "echoes", made_up_echoes)
    paper = PlacementPaper()
    source = panels.Panels(paper.panel, paper.mismatch, Stages(tmp_path))
    for without, left in (("", (3, 3)), ("shifts", (1, 3)), ("frequencies", (3, 1))):
        data = source.training_set(panels.Case("bare", 1e-3, (2, 9), without))
        assert len(np.unique(data.signal, axis=0)) == 102 and set(data.get("label")) == {2, 9}
        assert (len(set(data.get("shift"))), len(set(data.get("frequency")))) == left


def test_a_small_tap_study_runs_and_then_resumes_without_work(tmp_path, monkeypatch):
    paper = TapPaper()
    small = {
        name: study.changed(
            defects=[study.defects[1].changed(diameter=0.03)],
            scan={"grid": {"centre": (0.15, 0.05), "shape": (15, 15), "pitch": 0.003}},
            recording={"samples": 64, "sample_rate": 12e3},
        )
        for name, study in (("pmma", paper.pmma), ("pvc", paper.pvc))
    }
    paper = replace(paper, **small, noise=0.05, seeds=1, generated=900, epochs=6)
    findings = rerun_paper(paper, tmp_path)
    wrong = table(tmp_path, "labels")["all the labels, from scratch"]
    assert all(float(cell.split()[0]) < 20 for cell in wrong)
    assert table(tmp_path, "tables-2-5-record")["Table 5: on PVC, untrained"][0] == "75 / 0 / 0"
    monkeypatch.setattr(learn, "train", None)
    monkeypatch.setattr(learn, "finetune", None)
    assert str(rerun_paper(paper, tmp_path)) == str(findings)
    with pytest.raises(InputError, match="--force"):
        rerun_paper(replace(paper, noise=1), tmp_path)


def test_forcing_starts_again_and_spares_the_users_files(tmp_path):
    for force, made, kept in ((False, 1, 1), (False, 2, 1), (True, 3, 3)):
        with Stages.opened(tmp_path, "a", force) as stages:
            assert stages.result("sum", partial(int, made)) == kept
        assert made == 1 or (tmp_path / "notes.txt").exists()
        (tmp_path / "notes.txt").write_text("mine")


def test_a_second_run_cannot_force_away_the_stages_of_the_first(tmp_path):
    with Stages.opened(tmp_path, "a", force=False) as stages:
        stages.result("sum", lambda: 1)
        with pytest.raises(InputError, match="another run"):
            rerun_paper("tap", tmp_path, force=True)
        assert stages.result("sum", lambda: 2) == 1


def test_mistakes_are_refused_before_any_work(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for name, output, message in (
        ("placment", "new", "did you mean 'placement'"),
        ("tap", ".", "--force"),
        ("tap", "notes.txt", "is a file"),
    ):
        outcome = cli("paper", name, "-o", tmp_path / output)
        assert outcome.status == 2 and message in outcome.err
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
