import numpy as np
import pytest

from hardware.checks import dead, double_hit
from platecore import Burst

BURST = Burst(frequency=20e3)
AUDIO = np.arange(3000) / 48e3


@pytest.mark.parametrize("rate", [60e3, 1e6])
def test_dead_channels_are_told_from_weak_and_noisy_ones(rate):
    time, rng = np.arange(round(7e-4 * rate)) / rate, np.random.default_rng(0)
    wave, noise = BURST(time - 1e-4), rng.normal(0, 0.05, len(time))
    traces = np.stack([wave, 0.05 * wave, 3 + wave + noise, 0 * wave + 0.7, noise, 1e-4 * wave])
    assert dead(1e-9 * traces, rate, BURST).tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("pitches", [(250,), (300, 390), (2000, 2060), (5000, 5150), (900, 4000)])
@pytest.mark.parametrize("decay", [2e-3, 0.1])
def test_ringing_and_beats_are_no_double_hit(pitches, decay):
    sound = sum(np.sin(2 * np.pi * pitch * AUDIO) for pitch in pitches) * np.exp(-AUDIO / decay)
    assert not double_hit(np.r_[np.zeros(500), sound], 48e3)


@pytest.mark.parametrize("gap", [5e-3, 8e-3, 15e-3])
def test_a_bounce_is_heard_under_the_ringing_of_the_first_hit(gap):
    def hit(time):
        ringing = sum(np.sin(2 * np.pi * pitch * time) for pitch in (900, 2300, 4100))
        return ringing * np.exp(-time / 0.03) * (time > 0)

    once = hit(AUDIO - 2e-3) + np.random.default_rng(0).normal(0, 0.01, len(AUDIO))
    assert not double_hit(once, 48e3)
    assert double_hit(once + 0.4 * hit(AUDIO - 2e-3 - gap), 48e3)


@pytest.mark.parametrize("sound", [np.zeros(3000), np.ones(3000), np.sin(np.arange(20))])
def test_a_flat_or_brief_sound_is_no_double_hit(sound):
    assert not double_hit(sound, 48e3)
