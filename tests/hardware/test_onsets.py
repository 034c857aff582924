import numpy as np
import pytest

from hardware.onsets import find_taps

RATE = 48_000


def stream(onsets, gains=None, seconds=3.0, noise=0.003, pitch=1500, rate=RATE):
    sound = np.random.default_rng(0).normal(0, noise, round(seconds * rate))
    t = np.arange(rate // 5) / rate
    ring = np.sin(2 * np.pi * pitch * t) * np.exp(-t / 0.015)
    for onset, gain in zip(onsets, gains or [0.5] * len(onsets), strict=True):
        sound[onset : onset + len(t)] += gain * ring[: len(sound) - onset]
    return sound


@pytest.mark.parametrize("pitch", [300, 1500, 9000])
@pytest.mark.parametrize("noise", [0, 0.003, 0.02])
def test_onsets_are_found_within_a_quarter_period(pitch, noise):
    onsets = np.array([0, 20_011, 50_095, 100_000, 143_000])
    found = find_taps(stream(onsets, noise=noise, pitch=pitch), RATE)
    assert len(found) == len(onsets)
    assert np.abs(found - onsets).max() <= RATE / pitch / 4


def test_gain_offset_hum_and_integer_samples_change_nothing():
    sound = stream([9000, 70_000])
    hum = 0.03 * np.sin(2 * np.pi * 50 * np.arange(len(sound)) / RATE)
    for changed in (1e-6 * sound, sound + 5, sound + hum, (200 * sound + 128).astype(np.uint8)):
        np.testing.assert_allclose(find_taps(changed, RATE), [9000, 70_000], atol=4)


def test_a_bounce_belongs_to_its_tap_unless_the_gap_is_narrowed():
    sound = stream([9000, 12_000])
    np.testing.assert_allclose(find_taps(sound, RATE), [9000], atol=4)
    np.testing.assert_allclose(find_taps(sound, RATE, min_gap=0.03), [9000, 12_000], atol=4)


def test_a_solenoid_click_before_the_blow_is_not_the_onset():
    found = find_taps(stream([9000, 9900], gains=[0.08, 0.8]), RATE)
    np.testing.assert_allclose(found, [9900], atol=4)


def test_faint_taps_on_a_bonded_area_count_and_a_stray_noise_does_not():
    onsets = np.arange(1, 9) * 15_000
    gains = [0.008, 0.01, 0.007, 0.8, 0.9, 0.7, 0.009, 0.8]
    np.testing.assert_allclose(find_taps(stream(onsets, gains, noise=1e-4), RATE), onsets, atol=4)
    found = find_taps(stream(onsets[3:], gains[3:], noise=1e-4), RATE)
    np.testing.assert_allclose(found, onsets[[3, 4, 5, 7]], atol=4)


def test_one_loud_bang_does_not_hide_the_taps():
    onsets = [9000, 40_000, 70_000, 100_000]
    found = find_taps(stream(onsets, gains=[0.06, 1, 0.06, 0.06], noise=0.001), RATE)
    np.testing.assert_allclose(found, onsets, atol=4)


@pytest.mark.parametrize(
    "sound",
    [stream([]), np.zeros(5000), np.zeros(0), np.r_[np.zeros(3000), stream([])]],
    ids=["noise", "silence", "empty", "noise after silence"],
)
def test_no_taps(sound):
    assert len(find_taps(sound, RATE)) == 0
