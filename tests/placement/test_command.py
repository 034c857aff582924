import csv

import pytest

import lamb
from placement import Survey
from platecore.files import cache_folder
from platewave import load_study, save_study
from platewave.jobs.layouts import place


def test_place_writes_a_study_rankings_and_a_report(cli, small, tmp_path):
    plan = {
        "sensors": 3,
        "score": "separation",
        "keep_out": [{"at": [0.555, 0.57], "diameter": 0.01}],
    }
    save_study(small.changed(placement=plan), tmp_path / "study.toml")
    out = tmp_path / "out"
    assert cli("place", tmp_path / "study.toml", "-o", out).status == 0

    chosen = load_study(out / "layout.toml")
    with (out / "scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["role"] for row in rows] == ["actuator"] * 4 + ["sensor"] * 12
    assert {(float(row["x"]), float(row["y"])) for row in rows if row["chosen"] == "1"} == {
        disc.centre for disc in (*chosen.each_actuator, *chosen.each_sensor)
    }
    assert [row["number"] for row in rows if row["barred_by"] == "keep_out[1]"] == ["1"]
    assert (chosen.plate, chosen.damage, len(chosen.each_sensor)) == (small.plate, small.damage, 3)
    assert place(chosen).study.each_sensor == chosen.each_sensor

    page = (out / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 3
    assert "Random, median" in page

    again = cli("place", tmp_path / "study.toml", "-o", out)
    assert again.status == 2
    assert "--force" in again.err


def test_the_smallest_study_has_a_report_too(small, tmp_path):
    study = small.changed(
        plate=small.plate.changed(edges="open"),
        actuators=small.each_actuator[:1],
        sensors=small.each_sensor[:1],
        damage=small.damage.each()[0],
        placement={},
    )
    assert place(study, tmp_path / "out").layout == ((0,), (0,))
    assert "No edge reflects" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"placement": None}, [], "[placement]: is missing"),
        ({"damage": None}, [], "[damage]: is missing"),
        ({"placement": {"sensors": 9, "min_spacing": 0.05}}, [], "`min_spacing` = 50 mm"),
        ({}, ["--method", "ful"], "did you mean 'full'"),
    ],
)
def test_a_mistake_leaves_no_output(cli, small, tmp_path, change, options, words):
    save_study(small.changed(**change), tmp_path / "study.toml")
    outcome = cli("place", tmp_path / "study.toml", "-o", tmp_path / "out", *options)
    assert outcome.status == 2
    assert words in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_new_score_needs_no_simulation_but_a_new_plate_does(small, monkeypatch):
    place(small)
    monkeypatch.setattr(lamb, "Scattering", None)
    assert len(place(small.changed(placement={"sensors": 4, "score": "coverage"})).layout[1]) == 4
    for change in (
        {"plate": small.plate.changed(thickness=2.1e-3)},
        {"damage": small.damage.changed(diameter=0.02)},
    ):
        with pytest.raises(TypeError):
            place(small.changed(**change))


def test_a_damaged_cache_changes_nothing(small, monkeypatch, tmp_path):
    monkeypatch.setenv("PLATEWAVE_CACHE", str(tmp_path))
    fresh = Survey.of(small, small.damage)
    (stored,) = cache_folder("results").glob("survey-*.npz")
    stored.write_bytes(stored.read_bytes()[:1000])
    for _ in ("repaired", "read back"):
        assert Survey.of(small, small.damage).signatures.tobytes() == fresh.signatures.tobytes()


def test_a_laminate_with_a_pad_and_a_pocket_gets_a_layout_that_avoids_them(small, tmp_path):
    features = [
        {
            "kind": "attachment",
            "at": (0.07, 0.04),
            "size": (0.014, 0.014),
            "thickness": 5e-4,
            "material": "gfrp",
        },
        {"kind": "thinning", "at": (0.07, 0.07), "size": (0.014, 0.014), "remaining": 1.6e-3},
    ]
    sheet = {"layup": "[0/90]s", "ply": "gfrp"}
    study = small.changed(
        plate=small.plate.changed(size=(0.14, 0.11), material=sheet, features=features),
        actuators=[small.actuators[0].changed(grid=None, at=(0.045, 0.055))],
        sensors=[
            small.sensors[0].changed(
                grid={"centre": (0.055, 0.055), "shape": (2, 2), "pitch": 0.03}
            )
        ],
        damage={"kind": "hole", "at": [(0.11, 0.03), (0.11, 0.08)], "diameter": 0.015},
        recording=small.recording.changed(duration=3e-4),
        solver={"tolerance": 0.3},
        placement={"sensors": 2, "temperature_spread": "5 K"},
    )
    choice = place(study, tmp_path / "out")
    assert choice.constraints.barred.tolist() == ["", "", "an attachment", "", "a thinning"]
    assert choice.layout.sensors == (0, 2)
    # The fibres carry most of the bending, and do not soften as the resin does.
    assert -1e-3 < choice.scores.survey.speed_per_kelvin < -1e-4
