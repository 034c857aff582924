import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import platewave as pw
from platewave.starters import examples

PANEL = examples()["coin_panel"]
SMALL = (
    PANEL.replace('"1200 mm"', '"200 mm"')
    .replace('"600 mm"', '"60 mm"')
    .replace('["750 mm", "640 mm"]', '["150 mm", "140 mm"]')
    .replace("0.7 ms", "0.4 ms")
)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.toml").write_text(SMALL)


@pytest.mark.parametrize("name", examples())
def test_every_example_is_a_valid_study(cli, name):
    assert cli("new", name).status == 0
    assert pw.load_study(f"{name}.toml").plate.thickness > 0


def test_simulate_writes_the_recording_and_plot_draws_it(cli):
    outcome = cli("simulate", "small.toml", "-o", "a.nc", "--baseline", "--snapshots", 5)
    assert outcome.status == 0
    assert "from the grid" in outcome.out
    with xr.open_dataset("a.nc") as data:
        assert (
            data["signal"].dims == data["baseline"].dims == ("record", "actuator", "sensor", "time")
        )
        assert data["signal"].shape == (1, 1, 8, 401)
        assert data["sensor_x"].values[:3] == pytest.approx([0.03, 0.06, 0.09])
        assert {"numerical_error", "model_error", "grid_cells", "time_steps", "study"} <= set(
            data.attrs
        )
        np.testing.assert_array_equal(
            data["signal"], pw.simulate(pw.load_study("small.toml")).signal
        )
    assert cli("plot", "a.nc").status == cli("plot", "small.toml").status == 0
    assert Image.open("a.gif").n_frames == 5
    assert np.array(Image.open("a.png")).std() > 10


def test_dispersion_writes_a_table_and_a_picture(cli):
    assert (
        cli(
            "dispersion", "small.toml", "-o", "d.csv", "--max-frequency", "1 MHz", "--points", 50
        ).status
        == 0
    )
    rows = np.genfromtxt("d.csv", delimiter=",", names=True)
    assert (rows["f_Hz"][0], rows["SH0_phase_m_s"][0]) == pytest.approx((20e3, 3121.95271))
    assert np.isnan(rows["A1_group_m_s"][0])
    assert Image.open("d.png").width > 500


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ('size = ["1200 mm", "1200 mm"]', "size = [1200, 1200]", ["plate.size", "1200 m", "unit"]),
        (
            'thickness = "2 mm"\nmaterial = "al',
            'thickness = 2\nmaterial = "al',
            ["plate.thickness", "2 m"],
        ),
        ('diameter = "26.5 mm"', "diameter = 26.5", ["defects[1]", "whole plate"]),
        ('centre = ["600 mm"', 'centre = ["1190 mm"', ["sensors[1]", "not wholly on"]),
        (
            "# [[stiffeners]]",
            '[[defects]]\nkind = "hole"\nat = [0.63, 0.6]\ndiameter = 0.02',
            ["sensors[1]", "hole"],
        ),
        ("poisson_ratio = 0.32", "poisson_ratio = 0.6", ["material.poisson_ratio", "0.499"]),
        ('"150 GPa"', "150", ["youngs_modulus", "GPa"]),
        ('material = "aluminium"', 'material = "alumnium"', ["'aluminium'"]),
        ("cycles = 5", "cycels = 5", ["excitation", "did you mean 'cycles'"]),
        ('"1 MHz"', '"40 kHz"', ["sample_rate", "alias", "at least"]),
        ('size = ["1200 mm", "1200 mm"]', "size = [40, 30]", ["cells", "limits"]),
        ('"0.7 ms"', "0.7", ["700 ms", "units"]),
        ('"20 kHz"', "20", ["half a cycle"]),
        ('"20 kHz"', "20 kHz", ["TOML", "line", "quotes"]),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(cli, tmp_path, right, wrong, words):
    assert right in PANEL
    (tmp_path / "wrong.toml").write_text(PANEL.replace(right, wrong))
    outcome = cli("simulate", "wrong.toml", "-o", "a.nc")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert [word for word in words if word not in outcome.err] == []
    assert sorted(file.name for file in tmp_path.iterdir()) == ["small.toml", "wrong.toml"]


def test_an_output_is_replaced_only_with_force(cli, tmp_path):
    assert cli("new", "small").status == 2
    assert (tmp_path / "small.toml").read_text() == SMALL
    assert cli("new", "small", "--force").status == 0
    assert (tmp_path / "small.toml").read_text() == PANEL


def test_a_study_as_windows_saves_it_reads_the_same(tmp_path):
    text = (
        SMALL.replace("[plate]", "[Plate]")
        .replace('"aluminium"', '"Aluminum"')
        .replace('"force"', '"Force"')
    )
    (tmp_path / "other.toml").write_text(
        text.replace("26.5 mm", "26,5 mm"), "utf-8-sig", newline="\r\n"
    )
    assert pw.load_study("other.toml") == pw.load_study("small.toml")


def test_help_loads_no_numerical_library_and_simulating_no_jax():
    program = """
import sys, platewave.cli, platewave as pw
assert "numpy" not in sys.modules
pw.simulate(pw.load_study("small.toml"))
assert "jax" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_every_public_name_loads():
    assert all(getattr(pw, name) is not None for name in pw.__all__)
