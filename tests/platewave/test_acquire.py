import io
import sys

import numpy as np
import pytest

import lamb
import tap
from platecore import InputError, Recording, open_recording
from platewave import load_study
from platewave.jobs.acquisition import acquire

PANEL = """
[plate]
size = ["300 mm", "300 mm"]
thickness = "2 mm"
material = "aluminium"

[excitation]
frequency = "20 kHz"

[recording]
duration = "0.4 ms"
sample_rate = "500 kHz"

[[actuators]]
kind = "force"
at = ["100 mm", "150 mm"]
diameter = "10 mm"

[[sensors]]
kind = "displacement"
at = [["130 mm", "150 mm"], ["100 mm", "180 mm"]]
diameter = "10 mm"
"""
COIN = 'kind = "attachment"\ndiameter = "26.5 mm"\nthickness = "2 mm"\nmaterial = "steel"\n'
CAMPAIGN = f"""{PANEL}
[damage]
{COIN}at = [["200 mm", "100 mm"], ["220 mm", "200 mm"]]

[dataset]
shifts = ["10 mm"]
directions = 2
frequencies = ["19 kHz", "21 kHz"]
"""
TAPS = """
plate = { size = ["100 mm", "100 mm"], thickness = "3 mm", material = "pmma" }
backing = { rigid = true }
defects = [{ kind = "cavity", at = ["40 mm", "50 mm"], diameter = "50 mm", depth = "10 mm" }]
tapper = { mass = "5 g", tip_radius = "3 mm", speed = "0.3 m/s" }
microphone = { offset = ["20 mm", "0 mm", "30 mm"] }
scan = { at = [["40 mm", "50 mm"], ["90 mm", "50 mm"]] }
recording = { samples = 1024, sample_rate = "48 kHz" }
"""


class Echo:
    """Stands in for the engine: the scattered burst's size tells where the defects are."""

    def __init__(self, setup, excitations):
        self.time, self.fixed = setup.recording.time, sum(map(self.size, setup.each_defect))

    def size(self, defect):
        return defect.centre[0] + 10 * defect.centre[1]

    def baseline(self, drive):
        return (1 + self.fixed) * np.tile(drive(self.time), (1, 2, 1))

    def scattered(self, defects, drive):
        return np.array([self.size(defect) * self.baseline(drive) for defect in defects])


@pytest.fixture
def quick_solver(monkeypatch):
    monkeypatch.setattr(lamb, "Scattering", Echo)


@pytest.fixture
def study(tmp_path):
    def write(text):
        (path := tmp_path / "study.toml").write_text(text)
        return path

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.nc"


def test_each_record_is_the_case_that_its_labels_name(cli, study, out, quick_solver):
    path = study(CAMPAIGN + "pristine = true")
    assert cli("acquire", path, "--rig", "virtual", "-o", out).status == 0
    found = open_recording(out)
    assert found.get("label").tolist() == [0] * 6 + [1] * 6 + [2] * 6
    assert found.get("group").tolist() == np.repeat(range(9), 2).tolist()
    assert found.get("x")[:12:2] == pytest.approx([0.2, 0.21, 0.19, 0.22, 0.23, 0.21])
    assert found.get("sensor_y") == pytest.approx([0.15, 0.18]) and found.unit == "m"
    size = np.nan_to_num(found.get("x") + 10 * found.get("y"))
    for record, frequency in enumerate([19e3, 21e3] * 9):
        burst = load_study(path).excitation.changed(frequency=frequency)(found.time)
        assert np.allclose(found.baseline[record], burst, atol=1e-6)
        assert np.allclose(found.scattered[record], size[record] * burst, atol=1e-6)
    assert not any(found.get("faults"))


def test_a_terminal_is_walked_through_and_resumed(cli, study, out, quick_solver, monkeypatch):
    def run(keys, *options):
        (keyboard := io.StringIO(keys)).isatty = lambda: True
        monkeypatch.setattr("sys.stdin", keyboard)
        return cli("acquire", study(CAMPAIGN), "--rig", "Virtual", "-o", out, *options)

    first = run("\n\n\nq\n")
    assert "[1/14] Leave the plate without the damage." in first.out
    assert "attachment at (190, 100) mm, 10 mm from its mark at 180 degrees" in first.out
    assert first.status == 0 and "holds 4 of 12 records" in first.err
    assert "holds 12 of 12" in run("", "--unattended").err
    assert (again := run("")).status == 0 and "is finished" in again.err
    assert "holds 2 of 12" in run("\n\nq\n", "--force").err


def test_a_lone_attachment_is_taken_off_for_a_baseline(study, out, quick_solver):
    coin = acquire(load_study(study(f"{PANEL}[[defects]]\n{COIN}at = [0.2, 0.1]")), "virtual", out)
    assert np.allclose(coin.scattered, 1.2 * coin.baseline, atol=1e-6) and len(coin) == 1
    hole = f'{PANEL}[[defects]]\nkind = "hole"\ndiameter = 0.01\nat = [0.2, 0.1]'
    holed = acquire(load_study(study(hole)), "virtual", out, force=True)
    assert holed.baseline is None and np.allclose(holed.signal, coin.signal, atol=1e-6)


def test_a_rehearsal_has_the_studys_effects_and_is_not_mixed(study, out, quick_solver):
    noisy = CAMPAIGN + "[rig]\naverages = 4\neffects = { noise_floor = 0.02 }"
    found = acquire(load_study(study(noisy)), "virtual", out)
    assert found.signal[..., 140:].std() == pytest.approx(0.01, rel=0.1)
    for other in (CAMPAIGN, noisy.replace("10 mm", "11 mm")):
        with pytest.raises(InputError, match="--force"):
            acquire(load_study(study(other)), "virtual", out)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ("", ["--rig", "virtal"], "did you mean 'virtual'"),
        ("", ["--rig", "picus"], "use ni-daq or virtual"),
        ("", ["--rig", "NI", "--unattended"], "nobody has moved to"),
        ("[rig]\naverage = 2", ["--rig", "virtual"], "rig: unknown key 'average'"),
        ("[rig.effects]\njitter = 2", ["--rig", "virtual"], "rig.effects.jitter: 2 s"),
        ("[rig.effects]\nhigh_cut = 1e6", ["--rig", "virtual"], "half the sample rate"),
    ],
)
def test_a_mistake_leaves_no_output(cli, study, out, quick_solver, extra, options, message):
    outcome = cli("acquire", path := study(CAMPAIGN + extra), "-o", out, *options)
    assert outcome.status == 2 and message in outcome.err
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_nidaqmx_names_its_install_command(cli, study, out, monkeypatch):
    monkeypatch.delitem(sys.modules, "hardware.daqmx", raising=False)
    monkeypatch.setitem(sys.modules, "nidaqmx", None)
    outcome = cli("acquire", study(CAMPAIGN), "--rig", "ni-daq", "-o", out)
    assert outcome.status == 2 and "pip install nidaqmx" in outcome.err and not out.exists()


def test_a_huge_campaign_is_refused(study, out):
    with pytest.raises(InputError, match="split the campaign"):
        huge = CAMPAIGN.replace("0.4 ms", "4 s").replace("directions = 2", "directions = 360")
        acquire(load_study(study(huge)), "virtual", out)


def test_a_rehearsal_gives_the_solvers_scattered_wave(study, out):
    coin = load_study(
        study(f"{PANEL}[[defects]]\n{COIN}at = [0.2, 0.1]\n[solver]\ntolerance = 0.2")
    )
    found, expected = acquire(coin, "virtual", out), lamb.simulate(coin, baseline=True)
    assert np.linalg.norm(found.scattered - expected.scattered) < 0.2 * np.linalg.norm(
        expected.scattered
    )
    assert np.allclose(found.time, expected.time) and not any(found.get("faults"))


def test_a_tap_scan_is_labelled(cli, study, out, monkeypatch):
    time = np.arange(1024) / 48e3
    taps = np.sin(np.outer([3e3, 9e3], time))[:, None, None] * np.exp(-time / 3e-3)
    heard = Recording.from_arrays(taps, 48e3, unit="Pa")
    monkeypatch.setattr(tap, "simulate_taps", lambda study: heard, raising=False)
    assert cli("acquire", study(TAPS), "--rig", "virtual", "-o", out).status == 0
    found = open_recording(out)
    assert found.get("label").tolist() == [1, 0] and found.get("x").tolist() == [0.04, 0.09]
    assert np.allclose(found.signal, taps, atol=1e-6) and found.unit == "Pa"
    assert found.get("group").tolist() == [0, 1] and not any(found.get("faults"))


@pytest.mark.parametrize(
    ("rig", "message"), [("picus", "with --device"), ("ni-daq", "needs the rig picus")]
)
def test_a_tap_study_needs_its_rig(cli, study, out, rig, message):
    outcome = cli("acquire", study(TAPS), "--rig", rig, "-o", out)
    assert outcome.status == 2 and message in outcome.err and not out.exists()
