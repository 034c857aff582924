"""The real nidaqmx package, run against a fake of NI's driver."""

import io
import warnings

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from hardware import RigError, RigSettings, Step
from platecore import Burst, Sampling, open_recording

nidaqmx = pytest.importorskip("nidaqmx", reason="needs the optional nidaqmx package")
from hardware.daqmx import NIRig  # noqa: E402
from hardware.daqmx_errors import explained  # noqa: E402

from .fake_daqmx import BusType, Card, Driver  # noqa: E402

BURST = Burst(frequency=20e3)
STEP = Step(0, "", {}, BURST)
DELTA_SIGMA = {"multiplexed": False, "input_filter": 39.27, "output_filter": 171.3e-6}


def planted(name):
    """The delay from the output to each input."""
    return 61.7e-6 + 13.3e-6 * int(name.split("ai")[1])


def plate(output, name, wave, time):
    return -wave(time) if name.endswith("ai15") else 0.3 * wave(time - planted(name))


def delay_of(trace, rate, drive=BURST):
    time = np.arange(len(trace)) / rate
    rough = np.sum(time * trace**2) / np.sum(trace**2) - drive.duration / 2
    return (
        1e-6
        * minimize_scalar(
            lambda us: -np.dot(trace, drive(time - 1e-6 * us)),
            bounds=(1e6 * rough - 10, 1e6 * rough + 10),
        ).x
    )


@pytest.fixture
def install(monkeypatch):
    drivers = []

    def install(plate=plate, **cards):
        drivers.append(driver := Driver(plate, **cards))
        interpreter = driver.interpreter()
        monkeypatch.setattr("nidaqmx.utils._select_interpreter", lambda *_: interpreter)
        return driver

    yield install
    assert not any(driver.tasks for driver in drivers), "a task was left open"


def rig(rate=230e3, sensors=8, actuators=1, **settings):
    settings = RigSettings(**{"averages": 1, "pause": 0} | settings)
    return NIRig(settings, Sampling(sample_rate=rate, duration=7e-4), actuators, sensors)


def shoot(step=STEP, **settings):
    with rig(**settings) as connected:
        return connected.shoot(step)


@pytest.mark.parametrize(
    ("cards", "settings"),
    [
        ({"Dev1": Card()}, {}),
        ({"Dev1": Card(fastest_output=250e3)}, {"inputs": "Dev1/ai7:0"}),
        ({"Dev1": Card(multiplexed=False)}, {"rate": 1.3e6}),
        ({"Dev1": Card(**DELTA_SIGMA)}, {"rate": 102.4e3}),
        ({"Dev1": Card(**DELTA_SIGMA, removes_input_filter=True)}, {}),
        ({"Dev1": Card(**DELTA_SIGMA, reports_filters=False)}, {"loopback": "Dev1/ai15"}),
        ({"Dev1": Card()}, {"loopback": "Dev1/ai15", "rate": 130e3}),
        (
            {"Mod1": Card(outputs=0), "Mod2": Card(outputs=0), "Mod3": Card(inputs=0)},
            {"inputs": ["Mod1/ai0:2", "Mod2/ai3:7"]},
        ),
        (
            {"Slot2": Card(outputs=0, bus=BusType.PXIE), "Slot3": Card(inputs=0, bus=BusType.PXIE)},
            {},
        ),
    ],
    ids=[
        "multiplexed", "reversed", "simultaneous", "delta-sigma", "delay-removed",
        "delay-unreported", "loopback", "compactdaq", "pxi",
    ],
)  # fmt: skip
def test_a_planted_delay_comes_back(install, cards, settings):
    driver = install(**cards)
    shot = shoot(**settings)
    asked = settings.get("rate", 230e3)
    assert shot.sample_rate == 1e8 / (1e8 // asked) != asked
    assert shot.signal.shape == (1, 8, round(7e-4 * shot.sample_rate) + 1) and not shot.faults
    order = range(7, -1, -1) if settings.get("inputs") == "Dev1/ai7:0" else range(8)
    time = np.arange(shot.signal.shape[-1]) / shot.sample_rate
    for index, trace in zip(order, shot.signal[0], strict=True):
        delay = planted(f"ai{index}")
        assert abs(delay_of(trace, shot.sample_rate) - delay) * shot.sample_rate < 0.02
        assert abs(trace - 0.3 * BURST(time - delay)).max() < 0.01 * 0.3
    assert next(iter(driver.volts.values())) == 0


def test_a_whole_campaign_from_the_command_line(install, cli, monkeypatch, tmp_path):
    """Each position delays the echo differently, so a shot under the wrong label shows."""
    (study := tmp_path / "study.toml").write_text("""
        plate = { size = [1.2, 1.2], thickness = "2 mm", material = "aluminium" }
        excitation = { frequency = "20 kHz" }
        recording = { duration = "0.7 ms", sample_rate = "230 kHz" }
        actuators = [{ kind = "piezo", at = [0.6, 0.6], diameter = "10 mm" }]
        dataset = { shifts = ["6.5 mm"], directions = 2, frequencies = ["19 kHz", "21 kHz"] }
        rig = { averages = 2, pause = 0 }
        [[sensors]]
        kind = "piezo"
        grid = { centre = [0.6, 0.6], shape = [3, 3], pitch = "30 mm", border_only = true }
        diameter = "10 mm"
        [damage]
        kind = "attachment"
        at = [[0.7, 0.6], [0.8, 0.6]]
        diameter = "26.5 mm"
        thickness = "2 mm"
        material = "steel"
    """)
    coin, moves = [0.0], iter([0, 0.7, 0.7065, 0.6935, 0.8, 0.8065, 0.7935])

    class Person(io.StringIO):
        def readline(self):
            coin[0] = next(moves)
            return "\n"

    driver = install(lambda output, name, wave, t: plate(output, name, wave, t - coin[0] / 4e3))
    monkeypatch.setattr("sys.stdin", Person())
    outcome = cli("acquire", study, "--rig", "ni-daq", "-o", tmp_path / "out.nc")
    assert outcome.status == 0, outcome.err
    assert driver.shots == 2 * (2 + 12) and driver.volts["Dev1/ao0"] == 0

    found = open_recording(tmp_path / "out.nc")
    assert found.sample_rate == pytest.approx(1e8 / 434, rel=1e-10) and found.unit == "V"
    assert found.get("label").tolist() == [0] * 6 + [1] * 6
    for record, (x, frequency) in enumerate(
        zip(found.get("x"), found.get("frequency"), strict=True)
    ):
        for sensor in range(8):
            for traces, extra in ((found.signal, x / 4e3), (found.baseline, 0)):
                delay = delay_of(
                    traces[record, 0, sensor], found.sample_rate, Burst(frequency=frequency)
                )
                assert abs(delay - planted(f"ai{sensor}") - extra) * found.sample_rate < 0.02


def test_gains_a_known_delay_and_several_actuators(install):
    install(lambda output, name, wave, time: (1 + int(output[-1])) * 4 * wave(time - 1e-4))
    step = Step(0, "", {}, Burst(frequency=20e3, amplitude=25))
    shot = shoot(step, actuators=2, input_gain=4, output_gain=50, delay="30 us")
    expected = 0.5 * BURST(np.arange(shot.signal.shape[-1]) / shot.sample_rate - 7e-5)
    assert abs(shot.signal - np.multiply.outer([[1], [2]], expected)).max() < 2e-3


def test_averaging_lowers_the_noise(install):
    rng = np.random.default_rng(0)
    install(lambda output, name, wave, time: rng.normal(0, 0.1, len(time)))
    shot = shoot(averages=16)
    assert shot.signal.std() == pytest.approx(0.025, rel=0.1)
    assert shot.faults == ("no signal on sensors 1, 2, 3, 4, 5, 6, 7, 8",)


def test_clipping_is_judged_on_each_burst_against_the_real_range(install):
    def loud_once(output, name, wave, time):
        gain = {"Dev1/ai1": 4.5, "Dev1/ai2": 6 if driver.shots == 2 else 1, "Dev1/ai3": 0}
        return gain.get(name, 1) * wave(time)

    driver = install(loud_once)
    faults = shoot(input_range=3, averages=4).faults  # which selects 5 V
    assert faults == ("clipping on sensor 3", "no signal on sensor 4")


@pytest.mark.parametrize(
    ("method", "error", "message"),
    [
        ("task_control", nidaqmx.DaqError("", -50103), "another program"),
        ("write_analog_f64", nidaqmx.DaqError("", -89125), "trigger cannot reach"),
        ("read_analog_f64", nidaqmx.DaqError("", -200284), "timed out"),
        ("wait_until_task_done", nidaqmx.DaqError("", -201003), "check its cable"),
        ("stop_task", nidaqmx.DaqError("odd", -1234), "self-test.*odd"),
        ("read_analog_f64", KeyboardInterrupt(), None),
    ],
)
def test_a_failed_shot_leaves_zero_volts_and_the_next_one_works(install, method, error, message):
    def in_mid_burst():
        driver.volts["Dev1/ao0"] = 0.8
        raise error

    driver = install()
    with rig() as connected:
        driver.faults[method] = in_mid_burst
        with pytest.raises(RigError if message else KeyboardInterrupt, match=message):
            connected.shoot(STEP)
        assert driver.volts["Dev1/ao0"] == 0 and not driver.tasks
        driver.faults.clear()
        assert not connected.shoot(STEP).faults


def test_a_short_read_is_discarded(install):
    install().short_by = 5
    with pytest.raises(RigError, match=r"returned 1\d\d of 1\d\d samples"):
        shoot()


def test_too_large_a_burst_is_refused_before_it_is_played(install):
    driver = install()
    with pytest.raises(RigError, match=r"excitation\.amplitude: needs 11\.7 V .* -10 to 10 V"):
        shoot(Step(0, "", {}, Burst(frequency=20e3, amplitude=12)))
    assert driver.shots == 0 and not shoot().faults


@pytest.mark.parametrize(
    ("card", "settings", "message"),
    [
        (Card(fastest_input=250e3), {}, "at most 31.25 kHz"),
        (Card(fastest_input=250e3), {"rate": 31250}, "recording.sample_rate: .* alias"),
        (Card(fastest_output=5e3), {}, "rig.output_rate: .* alias"),
        (Card(multiplexed=False), {"rate": 5e6}, "rate is too high"),
        (Card(), {"inputs": "Dev2/ai0:7"}, "no such .* Dev1/ai0:15, ?Dev1/ao0:1"),
        (Card(), {"inputs": "Dev1/ai10:17"}, "no such"),
        (Card(), {"inputs": "Dev1/ai0:3"}, "4 channels for the study's 8 sensors"),
        (Card(), {"device": "Dev7"}, "name the channels"),
        (Card(), {"actuators": 3}, "2 channels for the study's 3 actuators"),
        (Card(), {"input_range": 20}, "Maximum value: 10"),
        (Card(), {"loopback": "Dev1/ai2"}, "use a spare one"),
    ],
)
def test_mistakes_say_what_to_do(install, card, settings, message):
    install(Dev1=card)
    with pytest.raises(RigError, match=message):
        shoot(**settings)


def test_two_devices_are_not_chosen_between(install):
    install(Dev1=Card(), Dev2=Card())
    with pytest.raises(RigError, match="name the channels"):
        shoot()
    assert not shoot(device="dev2").faults


def test_an_unwired_loopback_is_refused(install):
    install(lambda output, name, wave, time: wave(time) * (name != "Dev1/ai15"))
    with pytest.raises(RigError, match="wire it to the first output"):
        shoot(loopback="Dev1/ai15")


def test_an_unsettled_multiplexer_is_an_error():
    with pytest.raises(RigError, match="mix the channels"), explained():
        warnings.warn(nidaqmx.DaqWarning("", 200011), stacklevel=1)


def test_a_missing_driver_is_explained(install):
    def missing():
        raise nidaqmx.errors.DaqNotFoundError("no library")

    install().faults["get_system_info_attribute_string"] = missing
    with pytest.raises(RigError, match="install the NI-DAQmx driver"):
        shoot()
