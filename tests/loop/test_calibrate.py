from pathlib import Path

import numpy as np
import pytest
from scipy.signal import bilinear, lfilter

import platewave as pw
from lamb.calibration.field import Field
from lamb.calibration.traces import Traces
from lamb.probing.spectra import unit
from learn import open_dataset
from platecore.calibration import Calibration, Response, stiffened
from platecore.effects import delayed
from platewave.jobs.calibration import calibrate

REFERENCE = Path(__file__).parents[1] / "reference"
SHEET = pw.Plate(size=(1.2, 1.2), thickness="2 mm", material="aluminium", edges="open")
LINE = pw.Study(
    plate=SHEET,
    excitation=pw.Burst(frequency="20 kHz"),
    recording=pw.Sampling(duration="0.7 ms", sample_rate="1 MHz"),
    actuators=[pw.Force(at=(0.5, 0.6), diameter="10 mm")],
    sensors=[pw.Displacement(at=[(x, 0.6) for x in (0.53, 0.6, 0.8)], diameter="10 mm")],
)
FREE = LINE.changed(
    plate=SHEET.changed(size=(0.3, 0.204), edges="free"),
    recording=LINE.recording.changed(duration="0.8 ms"),
    actuators=[LINE.actuators[0].moved((0.11, 0.08))],
    sensors=[LINE.sensors[0].changed(at=[(0.14, 0.08), (0.23, 0.15), (0.04, 0.17)])],
)
PIEZOS = pw.Study(
    plate=SHEET,
    excitation=pw.Burst(frequency="100 kHz"),
    recording=pw.Sampling(duration="0.25 ms", sample_rate="2 MHz"),
    actuators=[pw.Piezo(at=[(0.5, 0.6), (0.62, 0.45)], diameter="7 mm")],
    sensors=[pw.Piezo(at=[(0.6, 0.62), (0.75, 0.6), (0.5, 0.8), (0.4, 0.5)], diameter="7 mm")],
)


def reference(name):
    return np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",", skiprows=1)[:, 1:].T[None]


def recorded(signal, rate=1e6, noise=0.1, **more):
    hiss = np.random.default_rng(0).standard_normal(signal.shape)
    noisy = signal + noise * signal.std(-1, keepdims=True) * hiss
    return pw.Recording.from_arrays(noisy[None], rate, unit="V", **more)


def off(study, factor):
    return study.changed(plate=stiffened(study.plate, factor))


def error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def test_the_command_recovers_a_free_plate_and_the_rig(cli, tmp_path):
    gains = np.array([2e9, -1e9, 0.5e9])
    clean = delayed(reference("free_plate_al_2mm_20kHz"), 37.3) * gains[:, None]
    recorded(clean).save(data := tmp_path / "data.nc")
    pw.save_study(off(FREE, 1.1), start := tmp_path / "start.toml")
    output = tmp_path / "fitted.toml"
    assert cli("calibrate", start, data, "-o", output).status == 0

    fitted = pw.load_study(output)
    assert fitted.plate.material.youngs_modulus == pytest.approx(70e9, rel=0.0015)
    assert fitted.calibration.delay == pytest.approx(37.3e-6, abs=0.2e-6)
    assert fitted.calibration.gains[0] == pytest.approx(gains, rel=0.025)  # 1.3 % by design
    assert fitted.sensors == FREE.sensors and fitted.calibration.response is None
    assert 4e-4 < fitted.uncertainty.stiffness < 0.0015
    assert "data:image/png" in output.with_suffix(".html").read_text("utf-8")
    assert error(fitted.calibration.recorded(pw.simulate(fitted)).signal[0], clean) < 0.015
    assert "--force" in cli("calibrate", start, data, "-o", output).err


@pytest.mark.parametrize("factor", [0.45, 0.55, 0.9, 1.6])
def test_a_start_far_off_finds_exact_elasticity(factor):
    fitted = calibrate(off(LINE, factor), recorded(reference("point_load_al_2mm_20kHz"))).study
    assert fitted.plate.material.youngs_modulus == pytest.approx(70e9, rel=0.001)
    assert (fitted.actuators, fitted.sensors) == (LINE.actuators, LINE.sensors)


def test_a_misfit_near_the_solvers_tolerance_is_not_taken_for_a_flaw_of_the_rig():
    points = np.add(LINE.sensors[0].points, [(0, 0), (2e-4, 0), (0, 0)])  # 4 % of one trace
    study = LINE.changed(sensors=[LINE.sensors[0].changed(at=points)])
    fit = calibrate(study, recorded(reference("point_load_al_2mm_20kHz"), noise=0)).fit
    assert fit.fitted == {"stiffness", "delay"} and 0.01 < fit.residual < 0.03


def test_thickness_instead_of_stiffness():
    start = LINE.changed(plate=SHEET.changed(thickness="2.2 mm"))
    fitted = calibrate(start, recorded(reference("point_load_al_2mm_20kHz")), fit=["thickness"])
    assert fitted.study.plate.thickness == pytest.approx(2e-3, rel=0.0005)
    assert fitted.study.plate.material == SHEET.material


def test_a_long_file_with_a_late_shot_an_offset_and_bad_channels():
    signal = np.pad(reference("point_load_al_2mm_20kHz"), ((0, 0), (0, 2), (3000, 2000)))
    data = recorded(signal + 1e-8)
    data.signal[0, 0, 3, 5], data.signal[0, 0, 4] = (
        np.nan,
        np.random.default_rng(1).normal(size=5701),
    )
    more = LINE.sensors[0].changed(at=[(0.5, 0.7), (0.5, 0.5)])
    result = calibrate(off(LINE.changed(sensors=[*LINE.sensors, more]), 0.9), data)
    assert result.study.plate.material.youngs_modulus == pytest.approx(70e9, rel=0.001)
    assert result.study.calibration.delay == pytest.approx(3e-3, abs=0.2e-6)
    assert result.study.recording.length > 3.6e-3
    assert "1→4" in result.notes[-2] and "1→5" in result.notes[-1]


def test_a_piezo_that_hears_its_own_drive_and_an_offset_are_left_out():
    study = PIEZOS.changed(sensors=[*PIEZOS.actuators, PIEZOS.sensors[0]])
    tone = np.broadcast_to(PIEZOS.excitation(PIEZOS.recording.time), (2, 6, 501))
    peaks = Traces.of(study, 5 + tone / abs(tone).max(), 2e6, 0).peaks
    assert peaks == pytest.approx(1 - np.eye(2, 6), abs=0.15)


def test_one_simulation_answers_for_another_plate_and_layout():
    omega, moves = 2 * np.pi * np.linspace(80e3, 120e3, 9), [[0, 1e-4j], [2e-3, 0, -2e-3j, 0]]
    plate = stiffened(SHEET, 1.1)
    plate = plate.changed(thickness="2.02 mm", material=plate.material.changed(loss_factor=0.01))
    roles = {
        role: [group.changed(at=group.points + np.array(move)[:, None].view(float))]
        for role, (group,), move in zip(
            ("actuators", "sensors"), (PIEZOS.actuators, PIEZOS.sensors), moves, strict=True
        )
    }
    still = [np.zeros(2), np.zeros(4)]
    true = Field(PIEZOS.changed(plate=plate, **roles), 3e-4, [False] * 2).transfer(
        omega, 1, 1, 0.01, still
    )
    field = Field(PIEZOS, 3e-4, [True] * 2)
    # Amplitudes go into the gains.
    moved, unmoved = (unit(field.transfer(omega, 1.1, 1.01, 0.01, m)) for m in (moves, still))
    assert error(moved, unit(true)) < 0.01 and error(unmoved, unit(true)) > 0.2


def test_a_laminate_is_fitted_with_no_flaw_that_the_rig_lacks():
    plate = FREE.plate.changed(size=(0.2, 0.16), material={"layup": "[0]8", "ply": "cfrp"})
    study = FREE.changed(
        plate=plate,
        recording=pw.Sampling(duration="0.4 ms", sample_rate="1 MHz"),
        sensors=[FREE.sensors[0].changed(at=[(0.14, 0.08), (0.17, 0.13), (0.02, 0.13)])],
        solver=pw.Solver(tolerance=0.05),
    )
    fit = calibrate(off(study, 1.02), recorded(pw.simulate(study).signal[0])).fit
    assert fit.residual < 0.04 and fit.fitted == {"stiffness", "delay"}
    assert fit.stiffening == pytest.approx(1 / 1.02, rel=0.002)


@pytest.mark.parametrize("thickness", [1.96e-3, 2e-3])
def test_piezos_give_the_thickness_by_default_and_only_if_it_is_off(thickness):
    clean = pw.Scattering(PIEZOS.changed(plate=SHEET.changed(thickness=thickness))).baseline()
    result = calibrate(off(PIEZOS, 1.1), recorded(clean, 2e6))
    assert ("thickness" in result.fit.fitted) == (thickness != SHEET.thickness)
    assert result.study.plate.thickness == pytest.approx(thickness, rel=0.002)
    assert result.study.plate.material.youngs_modulus == pytest.approx(70e9, rel=0.002)
    assert result.study.sensors == PIEZOS.sensors


def test_a_flawed_rig_with_both_modes_gives_stiffness_thickness_and_damping():
    plate = SHEET.changed(thickness="1.94 mm", material=SHEET.material.changed(loss_factor=0.02))
    (group,) = PIEZOS.sensors
    moved = group.changed(at=np.add(group.points, [(1e-3, 0), (-1e-3, 0), (0, 0), (0, 1e-3)]))
    clean = pw.Scattering(PIEZOS.changed(plate=plate, sensors=[moved])).baseline().astype(float)
    peak = 2 * np.pi * 120e3
    clean = lfilter(*bilinear([peak**2], [1, peak / 2, peak**2], 2e6), clean)
    leak = 0.5 * abs(clean).max() * PIEZOS.excitation(PIEZOS.recording.time)
    result = calibrate(off(PIEZOS, 0.9), recorded(clean + leak, 2e6, 0.03))
    fitted = result.study
    # With no echoes and loose transducers, the scale is uncertain, and must be stated to be.
    spread = fitted.uncertainty
    assert 0.003 < spread.stiffness < 0.02 and "Some positions are known only" in str(result)
    assert fitted.plate.material.youngs_modulus == pytest.approx(70e9, rel=0.005)
    assert fitted.plate.thickness == pytest.approx(1.94e-3, rel=0.003)
    assert fitted.plate.material.loss_factor == pytest.approx(0.02, rel=0.04)
    assert abs(np.subtract(fitted.sensors[0].points, moved.points)).max() < 0.4e-3
    assert error(fitted.calibration.applied(pw.Scattering(fitted).baseline(), 2e6), clean) < 0.02


def test_a_set_from_a_fitted_study_looks_like_the_rig_and_varies_within_the_fit(tmp_path):
    study = LINE.changed(
        damage=pw.Hole(at=[(0.6, 0.7), (0.6, 0.5)], diameter="20 mm"),
        dataset={"records": 24, "random": {"sensors": {"gain": 1.0}}},
        calibration={"delay": "20 us", "gains": [[-3.0, 2.0]], "unit": "V"},
        uncertainty={"stiffness": 0.002, "gain": 0.5, "sensors": [[1e-5, 0]] * 3},
    )
    data = open_dataset(pw.generate(study, tmp_path / "set"))
    assert np.std(data.get("plate_material_youngs_modulus")) == pytest.approx(0.14e9, rel=0.4)
    assert np.std(data.get("sensors_at_x")[:, 0]) == pytest.approx(1e-5, rel=0.4)
    expected = delayed(reference("point_load_al_2mm_20kHz")[0], 20) * [[-3], [2], [2.5]]
    assert error(data.read().baseline.mean(axis=0), expected) < 0.01
    assert data.parts[0].unit == "V"


def test_a_laminate_is_stiffened_in_every_direction():
    plate = SHEET.changed(material={"layup": "[0/45/90]s", "ply": "cfrp"})
    before, after = (
        p.material.stack(2e-3)[1][0].elasticity for p in (plate, stiffened(plate, 1.2))
    )
    assert after == pytest.approx(1.2 * before, rel=1e-9, abs=1)


def test_a_response_turns_and_scales_a_tone():
    time = np.arange(2000) / 1e6
    burst = pw.Burst(frequency="20 kHz", cycles=30)
    response = Response(frequency=[1e4, 3e4], gain=[2, 2], phase=[np.pi / 2] * 2)
    ours = Calibration(response=response).applied(burst(time)[None, None], 1e6)
    envelope = np.sin(np.pi * time.clip(max=1.5e-3) / 1.5e-3) ** 2
    assert error(ours[0, 0], 2 * envelope * np.cos(2 * np.pi * 2e4 * time)) < 0.001


@pytest.mark.parametrize(
    ("signal", "rate", "options", "words"),
    [
        (np.ones((1, 2, 700)), 1e6, {}, "1 × 2 channels"),
        (np.ones((1, 3, 700)), 1e6, {}, "flat"),
        (np.ones((1, 3, 700)), 3e4, {}, "sample rate"),
        (np.ones((1, 3, 20)), 1e6, {}, "under 3 cycles"),
        (
            np.random.default_rng(0).normal(size=(1, 3, 700)),
            1e6,
            {"hold": ["positions"]},
            "explains only",
        ),
        (np.ones((1, 3, 700)), 1e6, {"fit": ["stifness"]}, "did you mean 'stiffness'"),
        (np.ones((1, 3, 700)), 1e6, {"record": 4}, "no record 4"),
    ],
)
def test_mistakes_are_refused_with_no_output(signal, rate, options, words, tmp_path):
    with pytest.raises(pw.InputError, match=words):
        calibrate(LINE, recorded(signal, rate, 0), tmp_path / "fitted.toml", **options)
    assert not list(tmp_path.iterdir())
