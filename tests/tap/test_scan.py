"""Whole scans: what they hold, what they reuse, and what they refuse."""

import tomllib
from importlib.resources import files

import numpy as np
import pytest
import shapely
import soundfile

import tap
from platecore import InputError, Recording, open_recording
from platewave import load_study
from platewave.plots.taps import tap_maps
from tap import modes, simulation
from tap.specimen import _patches


def example(name):
    return files("platewave") / "examples" / f"tap_{name}.toml"


def error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module", params=["pmma", "pvc"])
def scan(request):
    study = load_study(example(request.param))
    return study, tap.simulate_taps(study)


def test_the_recording_of_a_test_object(scan):
    study, recording = scan
    assert recording.signal.shape == (1600, 1, 1, 1024)
    assert (recording.unit, recording.sample_rate) == ("Pa", 48e3)
    assert recording.get("label").mean() == pytest.approx(0.24, abs=0.01)
    assert np.c_[recording.get("x"), recording.get("y")].tolist() == list(
        map(list, study.scan.points)
    )
    assert np.bincount(recording.get("group")).tolist() == [64] * 25
    assert np.ptp(recording.get("x")[recording.get("group") == 7]) == pytest.approx(0.035)
    assert tap.TapStudy(**tomllib.loads(recording.attrs["study"])) == study


def test_both_cavities_show_in_every_map(scan):
    study, recording = scan
    points = np.array(study.scan.points)
    index, pitch = tap.picus_index(recording), tap.dominant_frequency(recording)
    time, force = recording.get("contact_time"), recording.get("peak_force")
    outlines = [void.outline for void in study.voids()]
    bond = ~shapely.intersects_xy(shapely.union_all(outlines).buffer(0.02), points)
    assert index[bond].min() > 0.98
    for outline in outlines:
        hollow = shapely.contains_xy(outline.buffer(-0.012), points)
        assert index[hollow].max() < 0.7
        assert time[hollow].min() > 1.2 * time[bond].max()
        assert force[hollow].max() < 0.8 * force[bond].min()
        assert pitch[hollow].max() < 0.8 * pitch[bond].min()


def test_a_bonded_tap_clicks_once_its_sound_has_arrived(scan):
    click = abs(scan[1].signal[-1, 0, 0])
    assert 0.2 < click.max() < 1
    assert click[:3].max() < 0.05 * click.max()
    assert click[200:].max() < 0.01 * click.max()


def test_maps_of_simulated_and_of_bare_recordings(scan):
    recording = scan[1]
    titles = [axes.get_title() for axes in tap_maps(recording).axes if axes.get_title()]
    assert (titles[0], titles[-1]) == ("PICUS index", "Contact time (ms)")
    bare = Recording.from_arrays(recording.signal[:50], 48e3, unit="")
    assert len(tap_maps(bare).axes) == 3
    assert tap_maps(recording.selected([3, 400, 1011])).axes[0].collections[0].get_array().size == 3


def test_wav_keeps_the_taps_without_clipping(scan, tmp_path):
    some = scan[1].selected(slice(None, None, 37))
    scale = tap.save_wav(some, tmp_path / "taps.wav")
    sound, rate = soundfile.read(tmp_path / "taps.wav")
    assert (rate, abs(sound).max()) == (48000, pytest.approx(0.7))
    assert error(scale * sound.reshape(len(some), -1)[:, :1024], some.signal[:, 0, 0]) < 1e-6


def test_the_index_ignores_loudness_and_delay():
    time = np.arange(600) / 48e3
    ring, other = (np.sin(2 * np.pi * f * time) * np.exp(-1500 * time) for f in (2100, 9e3))
    taps = np.array([other, ring, 5 * np.roll(ring, 40), ring, 0 * ring])
    recording = Recording.from_arrays(taps[:, None, None], 48e3, unit="Pa")
    assert tap.picus_index(recording, 1) == pytest.approx([0.05, 1, 1, 1, 0], abs=0.05)
    assert tap.reference_tap(recording) == 1
    assert tap.dominant_frequency(recording)[:2] == pytest.approx([9e3, 2100], rel=0.01)
    for reference in (4, 5):
        with pytest.raises(InputError, match="reference"):
            tap.picus_index(recording, reference)


def test_a_tap_does_not_depend_on_the_rest_of_the_scan(specimen, monkeypatch):
    grid = {"centre": (0.1, 0.1), "shape": (9, 9), "pitch": 8e-3}
    study = specimen(void={"diameter": 0.06}, scan={"grid": grid})
    whole = tap.simulate_taps(study).signal
    monkeypatch.setattr(simulation, "_BATCH", 3000)
    chosen = [41, 0, 8, 40, 3]
    some = study.changed(scan={"at": [study.scan.points[i] for i in chosen]})
    for alone, among in zip(tap.simulate_taps(some).signal, whole[chosen], strict=True):
        assert error(alone, among) < 1e-3


def test_turning_the_whole_test_changes_nothing(specimen):
    def heard(angle):
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        void, offset = {"size": (0.08, 0.04), "angle": angle}, (*turn @ (0.02, 0.01), 0.03)
        at = tuple(0.1 + turn @ (0.022, 0.006))
        return tap.simulate_taps(specimen(void=void, at=at, microphone={"offset": offset})).signal

    assert error(heard(2.2), heard(0)) < 5e-3


def test_overlapping_cavities_are_one(specimen):
    halves = [
        {"kind": "cavity", "at": (x, 0.1), "size": (0.04, 0.04), "depth": 0.04}
        for x in (0.09, 0.11)
    ]
    joined, whole = specimen(defects=halves), specimen(void={"size": (0.06, 0.04)})
    assert error(tap.simulate_taps(joined).signal, tap.simulate_taps(whole).signal) < 1e-3


def test_the_sound_changes_smoothly_across_the_rim(specimen):
    line = [(0.1 + r, 0.1) for r in np.arange(0.018, 0.06, 2e-4)]
    recording = tap.simulate_taps(specimen(void={"diameter": 0.05}, at=line))
    assert abs(np.diff(np.log(recording.signal.std(axis=-1).ravel()))).max() < 0.15
    assert np.diff(recording.get("contact_time")).max() < 1e-7


def test_a_metal_keeps_its_phase_at_the_default_tolerance(specimen):
    study = specimen("aluminium", 2e-3, {"diameter": 0.1}, at=[(0.1, 0.135), (0.152, 0.1)])
    usual, fine = (
        tap.simulate_taps(study.changed(solver={"tolerance": t})).signal for t in (0.02, 0.007)
    )
    assert max(map(error, usual, fine)) < 0.05


def test_a_pinhole_sounds_almost_bonded(specimen):
    study = specimen(void={"diameter": 1e-3}, at=[(0.1, 0.1), (0.02, 0.02)])
    recording = tap.simulate_taps(study)
    assert recording.get("label").tolist() == [1, 0]
    assert error(*recording.signal) < 0.05


def test_another_tapper_or_run_reuses_the_modes(specimen, monkeypatch, tmp_path):
    monkeypatch.setenv("PLATEWAVE_CACHE", str(tmp_path))
    monkeypatch.setattr(modes, "_WORTH_STORING", 0)
    study = specimen(void={"diameter": 0.043})
    first = tap.simulate_taps(study).signal
    with monkeypatch.context() as without:
        without.delattr(modes, "_solved")
        _patches.cache_clear()
        assert np.array_equal(tap.simulate_taps(study).signal, first)
        without.delattr(modes, "assemble")
        other = study.changed(
            tapper=study.tapper.changed(mass=0.01), microphone={"offset": (0, 0, 1)}
        )
        assert error(tap.simulate_taps(other).signal, first) > 0.5
    (stored,) = tmp_path.rglob("*.npz")
    stored.write_bytes(stored.read_bytes()[:-5000])
    _patches.cache_clear()
    assert np.array_equal(tap.simulate_taps(study).signal, first)


CAVITY = {"kind": "cavity", "at": (0.1, 0.1), "diameter": 0.05, "depth": 0.02}
HOLE = {"kind": "hole", "at": (0.1, 0.1), "diameter": 0.01}
WIDE = {"size": (2, 2), "thickness": 1e-3, "material": "pvc"}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"scan": {"at": [(0.1, 0.1), (0.21, 0.1)]}}, r"scan: the tap at \(210, 100\) mm is off"),
        ({"microphone": {"offset": (0, 0, -1e-3)}}, "microphone.offset: .* inside the specimen"),
        ({"microphone": {"offset": (0.02, 0, 0)}}, "on the sheet"),
        ({"microphone": {"offset": (20, 0, 30)}}, "give the unit"),
        ({"defects": [CAVITY, CAVITY | {"depth": 0.01}]}, r"defects\[2\]: overlaps defects\[1\]"),
        ({"defects": [CAVITY | {"at": (0.4, 0.1)}]}, "off the sheet"),
        ({"defects": [CAVITY | {"depth": 0.05}]}, "deeper than the backing"),
        ({"defects": [CAVITY | {"diameter": 0.4}]}, "nothing bonded"),
        ({"defects": [CAVITY | {"vent": 0.06}]}, "wider than the cavity"),
        ({"backing": {"rigid": True, "material": "pvc"}}, "backing: needs either"),
        ({"tapper": {"mass": 5, "tip_radius": 3e-3, "speed": 0.3}}, "tapper.mass: .*'5 g'"),
        ({"tapper": {"mass": 2, "tip_radius": 0.1, "speed": 3}}, "Hertz's law fails"),
        ({"recording": {"samples": 1024, "sample_rate": 48}}, "'48 kHz'"),
        ({"recording": {"duration": 20, "sample_rate": 48e3}}, "'20 ms'"),
        ({"plate": WIDE | {"material": "cfrp"}}, "plate.material: .*not a laminate"),
        ({"plate": WIDE | {"features": [HOLE]}}, "plate.features: .*uniform sheet"),
        ({"plate": WIDE, "defects": [CAVITY | {"at": (1, 1), "diameter": 1}]}, "past the limits"),
    ],
)
def test_mistakes_are_named(specimen, tables, message):
    with pytest.raises(InputError, match=message):
        tap.simulate_taps(specimen(**tables))


def test_the_command_writes_all_of_its_files_or_none(cli, specimen, tmp_path):
    study, out, page, sound = (tmp_path / name for name in ("s.toml", "t.nc", "t.html", "t.wav"))
    study.write_text(specimen(void={"diameter": 0.05}, at=[(0.1, 0.1), (0.02, 0.02)]).to_toml())
    sound.write_text("mine")
    command = "tap", study, "-o", out, "--report", page, "--wav", sound
    refused = cli(*command)
    assert (refused.status, sound.read_text(), out.exists()) == (2, "mine", False)
    assert cli("tap", study, "-o", out, "--wav", out).status == 2
    assert cli(*command, "--force").status == 0
    assert open_recording(out).get("label").tolist() == [1, 0]
    assert page.read_text().count("<img") == 3
    assert soundfile.info(sound).samplerate == 48000
