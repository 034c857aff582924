"""The rankings and predictions, against whole signals and against full solves."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

import lamb
from placement import Layout, Placement, Survey, Windows, choose_layout, detection
from placement.frequency import LEVEL, receiver_filter
from placement.ranking import Rankings
from placement.scores import Scores
from placement.survey import envelope_basis
from platecore import InputError

LAYOUT = Layout((1,), (0, 5, 11))


def reflected(study, damage):
    return lamb.Scattering(study).scattered(damage.each()).astype(float)


def only(study, layout):
    return study.changed(
        actuators=[study.each_actuator[i] for i in layout.actuators],
        sensors=[study.each_sensor[i] for i in layout.sensors],
    )


@pytest.fixture(scope="module")
def survey(small):
    return Survey.of(small, small.damage)


def test_rankings_follow_the_paper(small):
    waves = abs(reflected(small, small.damage))
    choice = choose_layout(small, small.damage, Placement(sensors=3, score="paper", min_spacing=0))
    best = waves.sum(axis=(0, 2, 3)).argmax()
    equation_6 = waves[:, best].sum(axis=(0, 2)) / len(waves)
    falling = sorted(equation_6, reverse=True)
    np.testing.assert_allclose(choice.rankings.actuators, waves.sum(axis=(0, 2, 3)), rtol=1e-4)
    np.testing.assert_allclose(choice.rankings.sensors, equation_6, rtol=1e-4)
    np.testing.assert_allclose(
        choice.rankings.curve, [np.mean(falling[:k]) for k in range(1, 13)], rtol=1e-4
    )
    assert choice.layout == ((best,), tuple(sorted(np.argsort(equation_6)[-3:])))


def test_the_knee_is_where_the_good_sensors_run_out():
    sensors = np.r_[np.full(8, 2.0), np.full(27, 1.0)]
    rankings = Rankings(np.ones(1), sensors, np.cumsum(sensors) / np.arange(1, 36))
    assert rankings.knees[0] == rankings.suggested_count == 8


def test_signatures_keep_the_distances_between_signals(small, survey):
    waves = reflected(small, small.damage)
    exact = np.linalg.norm(waves[1:] - waves[:-1], axis=-1)
    kept = np.linalg.norm(np.diff(survey.signatures.astype(complex), axis=2), axis=-1)
    np.testing.assert_allclose(np.moveaxis(kept, 2, 0), exact, rtol=0.02)


def test_many_sensors_give_the_same_magnitudes(small):
    grid = {"centre": (0.6, 0.6), "shape": (16, 16), "pitch": 0.006}
    study, coin = (
        small.changed(sensors=[small.sensors[0].changed(grid=grid)]),
        small.damage.each()[0],
    )
    expected = abs(reflected(study, coin)).sum(axis=(0, 3))
    np.testing.assert_allclose(Survey.of(study, coin).magnitude, expected, rtol=1e-4)


def test_detection_probability_matches_counted_alarms(small, survey):
    rng, basis = np.random.default_rng(0), envelope_basis(small)
    waves = reflected(only(small, LAYOUT), small.damage)[:, 0]
    noise = np.sqrt((waves**2).sum(axis=(1, 2)).mean() / 30)
    draws = rng.normal(0, noise, (4000, *waves.shape[1:]))

    def energy(records):
        return ((records @ basis) ** 2).sum(axis=(1, 2))

    threshold = np.quantile(energy(draws), 0.95)
    counted = [(energy(wave + draws) > threshold).mean() for wave in waves]
    predicted = detection.detection_probability(Scores(survey, noise), LAYOUT, 0.05)
    np.testing.assert_allclose(predicted, counted, atol=0.035)
    assert np.ptp(predicted) > 0.15


@pytest.mark.parametrize(
    ("signature", "ratio", "gluing", "spread"),
    [
        ("envelope", 15, 0, 0),
        ("waveform", 4, 0, 0),
        ("waveform", 6, 3e-3, 0),
        ("waveform", 6, 0, 65),
    ],
)
def test_misplacement_matches_plates_simulated_with_the_errors(
    small, survey, signature, ratio, gluing, spread
):
    rng, study, basis = np.random.default_rng(1), only(small, LAYOUT), envelope_basis(small)

    def matched(waves):
        if signature == "envelope":
            waves = abs((waves @ basis).view(complex))
        return waves.reshape(*waves.shape[:-3], -1)

    nominal = reflected(study, small.damage)
    noise = np.sqrt((nominal**2).sum() / 12) / ratio
    library, wrong = matched(nominal), []
    steps = ndtri(np.arange(0.5, 12) / 12) if gluing or spread else [0]
    for step in np.repeat(steps, 2 if gluing else 1):
        built = study.changed(
            plate=study.plate.changed(temperature=293.15 + spread * step / 0.95),
            **{
                role: [t.moved(rng.normal(t.centre, gluing)) for t in getattr(study, role)]
                for role in ("actuators", "sensors")
            },
        )
        truth = reflected(built, small.damage)
        records = matched(truth + rng.normal(0, noise, (1000 // len(steps), *truth.shape)))
        match = records @ library.T - (library**2).sum(axis=1) / 2
        wrong.append(match.argmax(axis=-1) != np.arange(12))
    scores = Scores(survey, noise, gluing, spread, signature)
    predicted = detection.misplaced_share(scores, LAYOUT, rng, 20_000)
    assert predicted == pytest.approx(np.mean(wrong), rel=0.25 if gluing or spread else 0.1)
    # The score stands for the chance of each of the 11 rivals, whose sum is an upper bound.
    assert 0.6 * predicted < 11 * ndtr(-scores.of("separation", LAYOUT)) < 3 * predicted


def test_a_layout_for_separation_halves_the_papers_mistakes(panel):
    plan = Placement(sensors=8, score="separation", min_spacing=0.015)
    choice = choose_layout(panel, panel.damage, plan)
    assert 0.03 < choice.misplaced() < 0.55 * choice.misplaced(choice.controls["paper"])


def test_baseline_drift_matches_a_warmer_plate(small, survey):
    warmer = small.changed(plate=small.plate.changed(temperature=295.15))
    change = lamb.Scattering(warmer).baseline().astype(float) - lamb.Scattering(small).baseline()
    predicted = 2 * abs(survey.speed_per_kelvin) * np.linalg.norm(survey.baseline_drift)
    assert predicted == pytest.approx(np.linalg.norm(change), rel=0.3)


def test_the_window_matches_a_simulated_envelope(small):
    study = small.changed(
        plate=small.plate.changed(size=(0.5, 0.3), edges=["open", "open", "open", "free"]),
        excitation=small.excitation.changed(frequency=30e3, cycles=4),
        actuators=[small.actuators[0].moved((0.33, 0.15))],
        sensors=[small.sensors[0].moved((0.3, 0.15))],
        solver={"tolerance": 0.04},
    )
    windows, record = Windows.of(study, [30e3]), lamb.simulate(study)
    time, spectrum = record.time, np.fft.rfft(record.signal.ravel().astype(float), 1024)
    gain = np.r_[0, receiver_filter(np.fft.rfftfreq(1024, time[1])[1:] / 30e3)]
    envelope = abs(np.fft.ifft(spectrum * gain, 1024))[: len(time)]
    early = time < 0.27e-3
    direct, echo = envelope * early, envelope * ~early
    assert windows.opens[0] == pytest.approx(time[direct > LEVEL * direct.max()][-1], abs=10e-6)
    quiet = (echo < LEVEL * echo.max()) & (time < time[echo.argmax()])
    assert windows.closes[0] == pytest.approx(time[quiet][-1], abs=15e-6)


def test_a_smaller_plate_wants_a_higher_frequency(small):
    def best(width):
        edges = [0.6 - width / 2, 0.6 + width / 2]
        outline = [(edges[i], edges[j]) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]
        return Windows.of(small.changed(plate=small.plate.changed(size=None, outline=outline))).best

    assert best(1.2) < best(0.7) < best(0.4)


def test_listed_frequencies_retune_the_study(small):
    choice = choose_layout(small, small.damage, Placement(sensors=2, frequencies=[25e3, 16e3]))
    assert choice.study.excitation.frequency == 16e3
    assert choice.study.recording.length > small.recording.length


def test_a_record_that_ends_before_any_echo_is_refused(small):
    brief = small.changed(recording=small.recording.changed(duration=6e-5))
    with pytest.raises(InputError, match="ends before any echo"):
        Survey.of(brief, small.damage)


def test_rankings_beside_a_stiffener_match_full_solves_and_mirror(small):
    def actuators(side, method):
        def at(x, y):
            return 0.08 + side * x, 0.06 + y

        bar = {"from": at(0.03, -0.03), "to": at(0.03, 0.03), "width": 0.01, "thickness": 0.003}
        study = small.changed(
            plate=small.plate.changed(size=(0.16, 0.12)),
            recording=small.recording.changed(duration=0.2e-3),
            actuators=[small.actuators[0].changed(grid=None, at=[at(0.01, 0), at(-0.03, 0.01)])],
            sensors=[small.sensors[0].changed(grid=None, at=[at(0, 0.03), at(-0.02, -0.03)])],
            stiffeners=[{**bar, "material": "steel"}],
            solver={"tolerance": 0.1},
        )
        return Survey.of(study, small.damage.moved(at(0.058, 0.01)), method).magnitude

    right = actuators(1, "auto")
    np.testing.assert_allclose(actuators(-1, "full"), right, rtol=0.03)
    assert np.ptp(right) > 0.1 * right.max()


def test_by_default_the_worst_position_is_heard_better_than_by_the_loudest_layout(small):
    usual, loudest = (
        choose_layout(small, small.damage, Placement(sensors=2, **score))
        for score in ({}, {"score": "reflection"})
    )
    assert usual.detection.min() > loudest.detection.min()
