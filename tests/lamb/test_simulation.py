import numpy as np
import pytest
from cases import COIN, TABLES, error, study, table, tabulated, turned, with_tolerance
from scipy.special import hankel2, j1

import platewave as pw
from lamb.probing.footprints import strength
from lamb.sections import Section

BOX = [(0, 0), (0.16, 0), (0.16, 0.121), (0, 0.121)]
SOURCE, SENSORS = (0.05, 0.04), [(0.08, 0.05), (0.13, 0.09), (0.007, 0.1)]


def small(**options):
    return study(
        BOX, SOURCE, SENSORS, **{"edges": "free", "duration": 4e-4, "rate": 5e5, **options}
    )


def signal(setup):
    return pw.simulate(setup).signal[0]


@pytest.mark.parametrize("name", TABLES)
def test_default_settings_match_the_exact_tables(name):
    setup, allowed = TABLES[name]
    assert error(tabulated(setup)[0], table(name)).max() < allowed


@pytest.mark.parametrize("name", list(TABLES)[:3])
def test_the_error_falls_with_the_tolerance_and_is_estimated(name):
    setup = TABLES[name][0]
    converged = table(name) if "point" in name else tabulated(with_tolerance(setup, 0.001))[0]
    errors = []
    for tolerance in (0.04, 0.02, 0.01):
        traces, attrs = tabulated(with_tolerance(setup, tolerance))
        errors.append(error(traces, converged).max())
        assert 0.5 < attrs["numerical_error"] / errors[-1] < 2
        assert errors[-1] < tolerance
    assert errors[0] > errors[1] > errors[2]


def navier(setup, loss=0.0):
    """A simply supported Mindlin plate's response, as a sum over its exact modes."""
    plate, (width, height) = setup.plate, setup.plate.size
    section = Section.of(
        [pw.Layer(plate.material, plate.thickness)], 5 / (6 - plate.material.poisson_ratio)
    )
    kx, ky = np.meshgrid(np.arange(1, 90) * np.pi / width, np.arange(1, 90) * np.pi / height)
    k = np.hypot(kx, ky).ravel()
    omega, w, _ = section.flexural_mode(k)

    def shape(transducer):
        (x, y), ka = transducer.centre, k * transducer.diameter / 2
        return w * (np.sin(kx * x) * np.sin(ky * y)).ravel() * 2 * j1(ka) / ka

    count, rate = 4 * setup.recording.count, setup.recording.sample_rate
    decay = np.exp(-8 * np.arange(count) / count)
    s = (2 * np.pi * np.arange(count // 2 + 1) - 8j) * rate / count
    gains = np.array([shape(setup.each_actuator[0]) * shape(t) for t in setup.each_sensor])
    transfer = 4 / (width * height) * gains @ (1 / (omega[:, None] ** 2 * (1 + 1j * loss) - s**2))
    drive = np.fft.rfft(setup.excitation(np.arange(count) / rate) * decay)
    return (np.fft.irfft(transfer * drive, count) / decay)[:, : setup.recording.count]


@pytest.mark.parametrize("loss", [0.0, 0.05])
def test_another_material_on_simple_supports_matches_its_modal_sum(loss):
    material = {"name": "titanium", "loss_factor": loss}
    setup = study(
        (0.1713, 0.1291),
        SOURCE,
        SENSORS,
        edges="simply-supported",
        thickness=0.9e-3,
        material=material,
        frequency=13e3,
        duration=1.1e-3,
        rate=2e5,
    )
    assert error(signal(setup)[0], navier(setup, loss)).max() < 0.025


@pytest.mark.parametrize("edges", ["free", "clamped", "simply-supported"])
def test_edges_that_slant_across_the_grid_change_nothing(edges, monkeypatch):
    monkeypatch.setattr("lamb.simulation.misalignment", lambda plate: 0.0)
    slanted = study(
        turned(BOX, 0.45)[::-1],
        turned(SOURCE, 0.45),
        turned(SENSORS, 0.45),
        edges=edges,
        duration=4e-4,
        rate=5e5,
    )
    assert error(signal(slanted), signal(small(edges=edges, tolerance=0.005))).max() < 0.025


def test_an_open_side_is_as_good_as_a_distant_one():
    near = study(
        (0.2, 0.1),
        (0.06, 0.05),
        [(0.15, 0.03)],
        edges={"right": "open", "top": "open"},
        duration=5e-4,
    )
    far = near.changed(plate=near.plate.changed(size=(0.55, 0.5), edges="free"))
    assert error(signal(near), signal(far)).max() < 0.02


CLUTTER = {
    "defects": [
        COIN.changed(at=(0.11, 0.04), diameter=0.02),
        pw.Hole(at=(0.03, 0.07), diameter=0.018),
        pw.Thinning(at=(0.08, 0.09), size=(0.02, 0.015), remaining=1.3e-3, face="bottom"),
        pw.Crack(at=(0.07, 0.018), length=0.025, angle=0.3),
    ],
    "stiffeners": [
        pw.Stiffener(
            start=(0.145, 0), end=(0.15, 0.121), width=0.008, thickness=3e-3, material="steel"
        )
    ],
    "tolerance": 0.25,
}


@pytest.mark.parametrize("piezo", [False, True])
def test_swapping_actuator_and_sensor_gives_the_same_signal(piezo):
    options = {
        "edges": ["clamped", "free", "simply-supported", "free"],
        "duration": 4e-4,
        "piezo": piezo,
        **CLUTTER,
    }
    there, back = (
        signal(study(BOX, a, [b], **options))
        for a, b in ((SOURCE, SENSORS[1]), (SENSORS[1], SOURCE))
    )
    assert error(there, back).max() < 3e-4


@pytest.mark.parametrize("edges", ["free", "clamped", "simply-supported", "open"])
def test_ten_times_the_usual_record_stays_bounded(edges):
    from lamb.modes.waves import Waves
    from lamb.planning.resolution import resolutions
    from lamb.plate.solver import Solver

    setup = small(edges=edges, **CLUTTER)
    (grid,) = resolutions(setup, Waves.of(setup.plate, [setup.excitation], 0.25))
    solver = Solver(grid, (*setup.defects, *setup.stiffeners))
    sensors = solver.footprints(setup.each_sensor)
    read = solver.stepper.reader(sensors)
    traces = np.array(
        [read() for _ in solver.probed(solver.footprints(setup.each_actuator), 7e-3, sensors)]
    )
    # A second difference takes away a free plate's drift.
    early, *_, late = (np.std(part) for part in np.array_split(np.diff(traces, 2, axis=0), 10))
    assert 0 < late < (0.1 if edges == "open" else 1.5) * early


def test_piezo_discs_send_the_exact_modes_in_volts():
    setup = study(
        (0.3, 0.05),
        (0.025, 0.025),
        [(0.275, 0.025)],
        thickness=3e-3,
        frequency=150e3,
        disc=0.007,
        duration=1.6e-4,
        rate=4e6,
        piezo=True,
    )
    top, sensor = setup.actuators[0], setup.sensors[0]
    setup = setup.changed(actuators=[top, top.changed(face="bottom")])
    both = signal(setup)[:, 0]
    frequency = np.fft.rfftfreq(4096, 0.25e-6)
    band = (frequency > 60e3) & (frequency < 260e3)
    curves = pw.dispersion(setup.plate, frequency[band])
    section = Section.of(curves.layers, 1)
    gain = strength(top, section, False) * strength(sensor, section, True)
    for name, ours in (("S0", both[0] + both[1]), ("A0", both[0] - both[1])):
        mode = curves[name]
        k = mode.wavenumber
        felt = k * mode.along[:, 1] * 2 * j1(k * 0.0035) / (k * 0.0035)
        spectrum = np.fft.rfft(setup.excitation(np.arange(4096) * 0.25e-6)) * band
        spectrum[band] *= (
            -0.25j * gain * felt**2 / (mode.phase_speed * mode.group_speed) * hankel2(0, k * 0.25)
        )
        assert error(ours / 2, np.fft.irfft(spectrum)[: len(ours)]) < 0.025


def test_a_warm_plate_is_the_same_plate_with_a_lower_modulus():
    cold = small()
    warm = cold.changed(plate=cold.plate.changed(temperature="70 degC"))
    # Times stretch by the change of speed and of size together.
    stretch = ((1 - 50 * 4.5e-4) * (1 + 50 * 23e-6)) ** -0.5
    quicker = cold.changed(
        excitation=pw.Burst(frequency=20e3 * stretch),
        recording=pw.Sampling(samples=201, sample_rate=5e5 * stretch),
    )
    assert error(signal(warm), signal(quicker) * stretch**2).max() < 0.01
    assert error(signal(warm), signal(cold)).min() > 0.1


def test_a_sampled_waveform_gives_what_its_burst_gives():
    setup = small()
    samples = setup.excitation(np.arange(51) / 2e5)
    sampled = setup.changed(excitation=pw.Waveform(samples=samples, sample_rate=2e5, amplitude=3))
    assert error(signal(sampled), 3 * signal(setup)).max() < 0.01


def test_a_pulse_with_a_net_impulse_matches_the_modal_sum():
    setup = study(
        (0.1713, 0.1291),
        SOURCE,
        SENSORS,
        edges="simply-supported",
        thickness=1e-3,
        duration=1e-3,
        rate=2e5,
    )
    setup = setup.changed(excitation=pw.Waveform(samples=np.hanning(41), sample_rate=2e5))
    assert error(signal(setup)[0], navier(setup)).max() < 0.02


def test_a_low_sample_rate_gives_the_same_samples():
    assert error(signal(small(rate=6.25e4)), signal(small())[..., ::8]).max() < 2e-3


def test_channels_keep_their_order_and_mirror_images_agree():
    points = [(0.0633, 0.0917), (0.1367, 0.0917), (0.1, 0.02)]
    setup = study((0.2, 0.13), (0.1, 0.06), points, edges="free", duration=4e-4)
    shuffled = setup.changed(sensors=[setup.sensors[0].changed(at=points[::-1])])
    traces = signal(setup)[0]
    np.testing.assert_allclose(signal(shuffled)[0], traces[::-1], atol=1e-6 * abs(traces).max())
    assert error(traces[0], traces[1]) < 1e-3


def test_more_actuators_than_sensors_keep_their_axes():
    there = signal(small())
    back = signal(study(BOX, SENSORS, [SOURCE], edges="free", duration=4e-4, rate=5e5))
    assert back.shape == (3, 1, 201)
    assert error(back[:, 0], there[0]).max() < 1e-6


def test_a_faint_defect_stands_clear_of_the_baselines_noise():
    faint = pw.Thinning(at=(0.2, 0.05), diameter=0.03, remaining=1.99e-3, face="both")
    setup = TABLES["scatter_hole_mindlin"][0].changed(defects=[faint])
    exact = pw.Scattering(setup.changed(defects=[])).scattered([faint])
    recording = pw.simulate(setup, baseline=True)
    miss = np.linalg.norm(recording.scattered - exact, axis=-1)
    assert (miss / np.linalg.norm(recording.signal, axis=-1)).max() < 5e-5
    assert error(recording.scattered, exact)[0, 0, 2] < 0.01


def test_snapshots_show_what_a_sensor_reads():
    setup = small(disc=1e-3, material={"name": "aluminium", "loss_factor": 0.01})
    setup = setup.changed(excitation=setup.excitation.changed(amplitude=5))
    data = pw.simulate(setup, snapshots=50).data
    seen = data["u_z"][0].interp(field_x=0.13, field_y=0.09).values
    assert error(seen, data["signal"].values[0, 0, 1, 4::4]) < 0.12


def simulate_as_plate(setup):
    return pw.simulate(setup.changed(solver=pw.Solver(model="plate")))


def test_a_band_beyond_plate_theory_is_refused():
    with pytest.raises(pw.InputError, match="A1 cut-off"):
        simulate_as_plate(small(thickness=4e-3, frequency=250e3, rate=1e7, duration=8e-5))
