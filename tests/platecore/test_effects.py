import tomllib

import numpy as np
import pytest

from platecore import Burst, InputError, Recording
from platecore.effects import RigEffects, delayed
from platewave.study import with_paths_from

RATE = 1e6
TIME = np.arange(700) / RATE
BURST = Burst(frequency=20e3)
SHOT = np.stack([gain * BURST(TIME - 1e-4) for gain in (1.0, 0.5, 0.25, 1.0)])
EVERYTHING = {
    "echo": 0.3, "echo_delay": "0.1 ms", "crosstalk": 0.1, "low_cut": "1 kHz",
    "high_cut": "200 kHz", "jitter": "1 us", "skew": "1 us", "white_snr": 30, "coloured_snr": 30,
    "coherent_snr": 30, "clip": 0.9, "bits": 12, "baseline_gain": 0.01, "baseline_stretch": 1e-3,
}  # fmt: skip


def applied(signal=SHOT, seed=0, drive=None, **effects):
    return RigEffects(**effects).applied(signal, RATE, np.random.default_rng(seed), drive)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def arrival(traces):
    return np.sum(TIME * traces**2, axis=-1) / np.sum(traces**2, axis=-1)


def test_defaults_return_an_equal_copy():
    signal = SHOT.astype(np.float32)
    for method in (RigEffects().applied, RigEffects().imperfect_baseline):
        result = method(signal, RATE, np.random.default_rng(0))
        assert result.dtype == np.float32 and np.array_equal(result, signal)
        assert not np.shares_memory(result, signal)


def test_the_seed_decides_and_the_table_round_trips():
    effects = RigEffects(**tomllib.loads(RigEffects(**EVERYTHING).to_toml()))
    first, again, other = (applied(seed=s, drive=BURST(TIME), **dict(effects)) for s in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_effects_scale_with_the_signal_and_leave_silence_silent():
    volts, metres, silence = (
        applied(scale * SHOT, drive=BURST(TIME), **EVERYTHING) for scale in (1, 2.0**-40, 0)
    )
    assert np.allclose(metres * 2.0**40, volts) and not silence.any()


@pytest.mark.parametrize("key", ["white_snr", "coloured_snr", "coherent_snr"])
@pytest.mark.parametrize("snr", [0, 17])
def test_each_shot_has_the_stated_ratio(key, snr):
    shots = np.stack([SHOT, 100 * SHOT])
    for shot, noisy in zip(shots, applied(shots, **{key: snr}), strict=True):
        assert 20 * np.log10(rms(shot) / rms(noisy - shot)) == pytest.approx(snr, abs=1e-9)


@pytest.mark.parametrize("slope", [1, 2])
def test_coloured_noise_falls_at_its_slope(slope):
    noise = applied(np.tile(SHOT, (50, 1, 1)), coloured_snr=0, coloured_slope=slope) - SHOT
    power = np.mean(abs(np.fft.rfft(noise)) ** 2, axis=(0, 1))[5:300]
    fitted = np.polyfit(np.log(np.arange(5, 300)), np.log(power), 1)[0]
    assert fitted == pytest.approx(-slope, abs=0.05)


def test_coherent_noise_lies_in_the_band_of_the_signal():
    power = abs(np.fft.rfft(applied(coherent_snr=10) - SHOT)) ** 2
    in_band = abs(np.fft.rfftfreq(700, 1 / RATE) - 20e3) < 8e3
    assert power[:, in_band].sum() > 0.99 * power.sum()


def test_crosstalk_is_the_drive_at_a_share_of_the_peak():
    leak = applied(drive=40 * BURST(TIME), crosstalk=0.1) - SHOT
    assert np.allclose(leak, 0.1 * BURST(TIME))


def test_a_channel_sampled_late_shows_the_arrival_early():
    expected = [BURST(TIME - 1e-4 + k * 1.3e-6) for k in range(4)]
    assert abs(applied(np.tile(SHOT[0], (4, 1)), skew="1.3 us") - expected).max() < 1e-4


def test_jitter_moves_all_channels_of_a_shot_together():
    late = arrival(applied(np.tile(SHOT, (400, 1, 1)), jitter="3 us")) - arrival(SHOT)
    assert np.ptp(late, axis=1).max() < 1e-10
    assert late[:, 0].std() == pytest.approx(3e-6, rel=0.1)


@pytest.mark.parametrize("samples", [0.4, 55.5])
def test_a_record_cut_off_in_mid_wave_neither_rings_nor_wraps(samples):
    def wave(time):
        return 3 + BURST(time - 5.6e-4)

    assert abs(delayed(wave(TIME), samples) - wave(TIME - samples / RATE)).max() < 1e-3


@pytest.mark.parametrize(("key", "octave"), [("low_cut", 0.5), ("high_cut", 2)])
def test_band_limits_are_second_order(key, octave):
    time = np.arange(4000) / RATE
    tones = np.sin(2 * np.pi * np.outer([20e3, 20e3 * octave], time))
    gains = [rms(tone[2000:]) * 2**0.5 for tone in applied(tones, **{key: "20 kHz"})]
    assert gains == pytest.approx([2**-0.5, 17**-0.5], rel=0.01)


def test_clipping_and_quantisation():
    assert np.array_equal(applied(full_scale=0.4), np.clip(SHOT, -0.4, 0.4))
    assert applied(clip=0.5).max() == pytest.approx(0.5 * SHOT.max())
    assert np.array_equal(np.unique(applied(full_scale=0.5, bits=3)), np.arange(-4, 4) / 8)
    assert abs(applied(full_scale=2, bits=8) - SHOT).max() <= 2 / 256


def test_echo_starts_late_and_has_its_level_and_decay():
    click = np.zeros((200, 1, 3000))
    click[..., 0] = 1
    tail = applied(click, echo=0.5, echo_delay="0.1 ms", echo_time="2 ms") - click
    energy = np.mean(tail**2, axis=(0, 1))
    assert energy[:99].max() < 1e-20
    assert energy.sum() == pytest.approx(0.25, rel=0.03)
    assert 10 * np.log10(energy[1101:].sum() / energy.sum()) == pytest.approx(-30, abs=0.5)


def test_the_baseline_drifts_in_speed_and_gain():
    shots, rng = np.tile(SHOT, (200, 1, 1)), np.random.default_rng(0)
    stretched = RigEffects(baseline_stretch=0.01).imperfect_baseline(shots, RATE, rng)
    assert np.std(arrival(stretched) / arrival(SHOT)) == pytest.approx(0.01, rel=0.15)
    scaled = RigEffects(baseline_gain=0.05).imperfect_baseline(shots, RATE, rng)
    assert np.std(scaled.max(axis=-1) / SHOT.max(axis=-1)) == pytest.approx(0.05, rel=0.1)
    assert np.array_equal(applied(baseline_gain=0.05, baseline_stretch=0.01), SHOT)


@pytest.mark.parametrize("channels", [1, 4])
def test_recorded_noise_keeps_its_pitch_and_level(tmp_path, channels):
    hum = 7 + 0.2 * np.sin(2 * np.pi * 10e3 * np.arange(5000) / 250e3)
    path = tmp_path / "noise.nc"
    Recording.from_arrays(np.tile(hum, (1, 1, channels, 1)), 250e3, unit="V").save(path)
    noise = applied(recorded_noise=path) - SHOT
    assert rms(noise) == pytest.approx(0.2 / 2**0.5, rel=1e-3)
    assert set(abs(np.fft.rfft(noise)).argmax(axis=-1)) == {7}
    assert np.allclose(noise, noise[0]) == (channels == 4)
    assert rms(applied(recorded_noise=path, recorded_snr=20) - SHOT) == pytest.approx(
        0.1 * rms(SHOT)
    )
    with pytest.raises(InputError, match="record the noise for longer"):
        applied(np.ones((1, 30_000)), recorded_noise=path)


@pytest.mark.parametrize(
    ("effects", "message"),
    [
        ({"jitter": 2}, "give the unit"),
        ({"low_cut": 2e4, "high_cut": 1e4}, "below `high_cut`"),
        ({"high_cut": "600 kHz"}, "half the sample rate"),
        ({"clip": 1, "full_scale": 1}, "keep one"),
        ({"recorded_snr": 10}, "needs `recorded_noise`"),
        ({"recorded_noise": "absent.nc"}, "not a file"),
        ({"crosstalk": 0.1}, "needs an excitation"),
    ],
)
def test_mistakes_are_named(effects, message):
    with pytest.raises(InputError, match=message):
        applied(**effects)


def test_a_study_names_its_noise_from_its_own_folder(tmp_path):
    tables = {
        "rig": {"effects": {"recorded_noise": "lab/idle.nc"}},
        "dataset": {"effects": {"recorded_noise": str(tmp_path / "hum.nc")}},
        "sensors": [],
    }
    found = with_paths_from(tmp_path / "studies", tables)
    assert RigEffects(**found["rig"]["effects"]).recorded_noise == tmp_path / "studies/lab/idle.nc"
    assert found["dataset"] == tables["dataset"]
    assert tables["rig"]["effects"]["recorded_noise"] == "lab/idle.nc"


def test_a_ratio_may_carry_its_unit():
    assert RigEffects(white_snr="20 dB", coloured_snr="12,5db") == RigEffects(
        white_snr=20, coloured_snr=12.5
    )
