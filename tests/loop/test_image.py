import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter

import platewave as pw
from lamb.imaging import METHODS, Band, compensated
from platecore.effects import delayed
from platewave.jobs.imaging import image, subtract_baseline

REFERENCE = Path(__file__).parents[1] / "reference"
SHEET = pw.Plate(size=(1.2, 1.2), thickness="2 mm", material="aluminium", edges="open")
HOLE = pw.Hole(at=(0.71, 0.64), diameter="20 mm")
NEAR_RIM = 0.7006, 0.6366  # the point of the hole nearest the array
ARRAY = pw.Study(
    plate=SHEET,
    excitation=pw.Burst(frequency="20 kHz"),
    recording=pw.Sampling(duration="0.6 ms", sample_rate="500 kHz"),
    actuators=[pw.Force(at=(0.6, 0.6), diameter="10 mm")],
    sensors=[
        pw.Displacement(
            grid=pw.Grid(centre=(0.6, 0.6), shape=(3, 3), pitch=0.03, border_only=True),
            diameter="10 mm",
        )
    ],
    damage=HOLE,
)
NEAR = (0.45, 0.45), (0.8, 0.8)


def signals(study, defect=HOLE):
    engine = pw.Scattering(study)
    return engine.baseline() + engine.scattered([defect])[0], engine.baseline()


def recorded(study, *signal, baseline=None, **more):
    baseline = None if baseline is None else baseline[None]
    rate = study.recording.sample_rate
    return pw.Recording.from_arrays(signal, rate, unit="m", baseline=baseline, **more)


def at(study, celsius):
    return study.changed(plate=study.plate.changed(temperature=f"{celsius} degC"))


def miss(point, defect=HOLE):
    return 1e3 * np.linalg.norm(np.subtract(point, defect.centre))


def test_the_command_finds_a_hole_by_each_method_that_can(cli, tmp_path):
    signal, baseline = signals(ARRAY)
    signal += 0.03 * signal.std() * np.random.default_rng(0).standard_normal(signal.shape)
    recorded(ARRAY, signal, baseline=baseline).save(data := tmp_path / "=1+1<script>.nc")
    pw.save_study(ARRAY, study := tmp_path / "study.toml")
    outcome = cli(
        "image", study, data, "-o", tmp_path / "out", "--region", "450 mm", ".45", ".8", ".8"
    )
    assert outcome.status == 0 and "peaks at" in outcome.out
    (row,) = csv.DictReader((tmp_path / "out" / "positions.csv").read_text().splitlines())
    assert miss([float(row["x"]), float(row["y"])]) < 1.5 and float(row["peak"]) > 0.9
    assert {"image.png", "images.nc", "report.html"} < {
        f.name for f in (tmp_path / "out").iterdir()
    }
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert row["found"] == "1" and "=1+1&lt;script&gt;.nc" in page and "<script" not in page
    for method in METHODS[1:3]:
        point = image(ARRAY, data, method=method).positions[0]
        assert np.linalg.norm(point - NEAR_RIM) < 5e-3


def test_an_independent_solution_is_located_by_three_far_sensors():
    scattered = np.loadtxt(REFERENCE / "scatter_hole_mindlin.csv", delimiter=",", skiprows=1)
    hole = HOLE.moved((0.65, 0.5))
    study = ARRAY.changed(
        recording=pw.Sampling(duration="0.7 ms", sample_rate="1 MHz"),
        actuators=[ARRAY.actuators[0].moved((0.5, 0.5))],
        sensors=[pw.Displacement(at=[(0.53, 0.5), (0.56, 0.58), (0.76, 0.54)], diameter="10 mm")],
    )
    baseline = pw.Scattering(study).baseline()
    data = recorded(study, baseline + scattered[:, 1:].T, baseline=baseline)
    assert miss(image(study, data, region=((0.5, 0.4), (0.75, 0.65))).positions[0], hole) < 0.5


def test_all_four_methods_find_a_hole_among_piezos_on_both_faces():
    ring = 0.6 + 0.06 * np.exp(2j * np.pi * np.arange(12) / 12)[:, None].view(float)
    study = pw.Study(
        plate=SHEET,
        excitation=pw.Burst(frequency="80 kHz"),
        recording=pw.Sampling(duration="0.18 ms", sample_rate="1 MHz"),
        actuators=[pw.Piezo(at=ring[::2], diameter="6 mm")],
        sensors=[
            pw.Piezo(at=ring[1::4], diameter="6 mm"),
            pw.Piezo(at=ring[3::4], diameter="6 mm", face="bottom"),
        ],
    )
    hole = pw.Hole(at=(0.62, 0.585), diameter="8 mm")
    signal, baseline = signals(study, hole)
    located = image(
        study, recorded(study, signal, baseline=baseline), region=((0.55, 0.55), (0.65, 0.65))
    )
    misses = {method: miss(each.peak, hole) for method, each in located.images.items()}
    assert misses.pop("rapid") < 10 and max(misses.values()) < 1


def test_matching_sees_behind_a_bar_among_edge_echoes():
    bar = pw.Stiffener(
        start=(0.16, 0.01), end=(0.16, 0.2), width=0.02, thickness=5e-3, material="steel"
    )
    hole = HOLE.moved((0.235, 0.125))
    study = ARRAY.changed(
        plate=SHEET.changed(size=(0.3, 0.21), edges="free"),
        actuators=[ARRAY.actuators[0].moved((0.08, 0.1))],
        sensors=[pw.Displacement(at=[(0.05, 0.06), (0.11, 0.07), (0.1, 0.15)], diameter="10 mm")],
        stiffeners=[bar],
        damage=None,
        defects=[hole],
        solver=pw.Solver(tolerance=0.1),
    )
    located = image(study, pw.simulate(study, baseline=True))
    assert miss(located.positions[0], hole) < 2.5
    assert miss(located.images["delay-and-sum"].peak, hole) > 15


def test_a_loose_channel_does_not_hide_the_defect():
    signal, baseline = signals(ARRAY)
    signal[0, 3] += 3 * np.roll(baseline[0, 3], 120)
    located = image(ARRAY, recorded(ARRAY, signal, baseline=baseline), region=NEAR)
    assert miss(located.positions[0]) < 1.5 and located.peaks[0] > 0.7


@pytest.mark.parametrize("method", METHODS)
def test_noise_is_not_taken_for_a_defect_and_a_defect_in_that_noise_is(method):
    signal, baseline = signals(ARRAY)
    size = 0.5 * (signal - baseline).std()
    noise = size * np.random.default_rng(0).standard_normal((21, *signal.shape))
    data = recorded(ARRAY, *(noise + np.array([baseline] * 20 + [signal])))
    located = image(ARRAY, data, method=method, baseline=recorded(ARRAY, baseline), region=NEAR)
    assert located.shares[:20].max() > 0.15 and located.is_found.tolist() == [False] * 20 + [True]
    assert str(located).startswith("No defect is found") and "in 1 of 21" in str(located)


def test_a_simulated_baseline_among_echoes_finds_a_hole_and_not_its_own_error():
    hole = pw.Hole(at=(0.12, 0.09), diameter="20 mm")
    points = [(0.03, 0.11), (0.17, 0.03), (0.17, 0.12), (0.1, 0.02)]
    study = ARRAY.changed(
        plate=SHEET.changed(size=(0.2, 0.15), edges="clamped"),
        actuators=[ARRAY.actuators[0].moved((0.05, 0.04))],
        sensors=[pw.Displacement(at=points, diameter="10 mm")],
        damage=None,
        solver=pw.Solver(tolerance=0.05),
    )
    true = pw.simulate(study.changed(defects=[hole], solver={"tolerance": 0.04}), baseline=True)
    located = image(study, recorded(study, true.signal[0], true.baseline[0]))
    assert located.is_found.tolist() == [True, False] and miss(located.positions[0], hole) < 5


def test_heat_gains_and_a_late_trigger_are_taken_out_and_the_defect_is_left():
    far = ARRAY.changed(
        sensors=[ARRAY.sensors[0].changed(grid=ARRAY.sensors[0].grid.changed(pitch=0.15))]
    )
    (hot, hot_baseline), (cold, baseline) = signals(at(far, 60)), signals(far)
    gains = np.linspace(-1.4, 2, 8)[:, None]
    records = recorded(far, *(gains * delayed(x, 3.3) for x in (hot_baseline, hot)))
    cleaned = subtract_baseline(far, records, recorded(far, baseline))
    size, echo = np.linalg.norm(baseline), (cold - baseline)[..., :250]
    assert np.linalg.norm(hot_baseline - baseline) > 0.1 * size
    assert np.linalg.norm(cleaned.scattered[0]) < 0.003 * size
    # Each channel's gain takes in the part of the echo that resembles its direct wave.
    assert np.corrcoef(cleaned.scattered[1, ..., :250].ravel(), echo.ravel())[0, 1] > 0.7
    assert miss(image(far, records, baseline=recorded(far, baseline), record=1).positions[0]) < 2


def test_the_stretch_of_a_ringing_plate_is_measured_and_undone():
    table = np.loadtxt(REFERENCE / "free_plate_al_2mm_20kHz.csv", delimiter=",", skiprows=1)
    time, baseline = table[:, 0], table[:, 1:].T[None]
    slower = CubicSpline(time, baseline, axis=-1)((time / 1.023 - 4e-6).clip(0))
    band = Band.of(ARRAY.excitation)
    own = band.times(0, time[-1])
    record, baselines = (band.envelopes(x, time, own) for x in (slower, baseline[None]))
    difference = compensated(record, baselines, own, band)
    assert difference.stretch == pytest.approx(0.023, abs=2e-4) and difference.level < 0.02
    assert compensated(record, baselines, own, band, most=0).level > 0.3


def test_the_nearest_of_several_baselines_is_chosen():
    baselines = recorded(ARRAY, *(signals(ARRAY, HOLE.moved((0.5, 0.5)))[0], signals(ARRAY)[1]))
    located = image(ARRAY, recorded(ARRAY, signals(ARRAY)[0]), baseline=baselines, method="das")
    assert located.difference.chosen == 1 and miss(located.positions[0]) < 10


def test_with_no_baseline_an_unknown_ringing_drive_is_taken_from_the_record():
    pole = 0.97 * np.exp(2j * np.pi * 21e3 / 500e3)
    signal = lfilter([1], np.poly([pole, pole.conjugate()]), signals(ARRAY)[0])
    located = image(ARRAY, recorded(ARRAY, signal * np.linspace(0.7, 1.3, 8)[:, None]), region=NEAR)
    assert miss(located.positions[0]) < 2.5


def test_each_record_is_imaged_at_its_own_frequency_and_through_the_calibration():
    study = ARRAY.changed(calibration={"delay": "30 us", "gains": [[1, -1, 2, -2, 1, -1, 1, 1]]})
    holes, frequencies = [HOLE, HOLE.moved((0.52, 0.7)), HOLE], [20e3, 16e3, 20e3]
    pairs = [
        signals(ARRAY.changed(excitation=pw.Burst(frequency=f)), hole)
        for hole, f in zip(holes, frequencies, strict=True)
    ]
    signal, baseline = study.calibration.applied(np.array(pairs), 500e3).swapaxes(0, 1)
    signal[2] = baseline[2]
    x, y = np.transpose([hole.centre for hole in holes])
    columns = {"x": x, "y": y, "frequency": frequencies}
    data = pw.Recording.from_arrays(signal, 500e3, unit="V", baseline=baseline, records=columns)
    located = image(study, data, region=NEAR)
    assert len(located.misses) == 2 and located.misses.max() < 2e-3
    assert np.isnan(located.positions[2]).all()
    assert miss(located.images["delay-and-sum"].peak) < 10


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "musik"}, "did you mean 'music'"),
        ({"region": ((2, 2), (3, 3))}, "holds none of the plate"),
        ({"region": ((0, 0), (0.1, 0.1))}, "no echo from the region"),
        ({"record": 1}, "no record 1"),
        ({"baseline": recorded(ARRAY, np.ones((1, 7, 301)))}, "1 × 7 channels"),
        ({"baseline": recorded(ARRAY, np.ones((1, 8, 100)))}, "the baseline ends"),
        ({"baseline": recorded(ARRAY, np.zeros((1, 8, 301)))}, "flat"),
    ],
)
def test_mistakes_are_refused_with_no_output(options, words, tmp_path):
    with pytest.raises(pw.InputError, match=words):
        image(ARRAY, recorded(ARRAY, signals(ARRAY)[0]), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
