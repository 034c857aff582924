"""Locating a defect, and telling heat from damage, in other people's measurements.

    python benchmarks/imaging_measured.py FOLDER [wavefield | temperature]

FOLDER/wavefield_scatterer is a scanned wavefield from
github.com/graheeth/Guided-Ultrasonic-Wavefield-Propagation-Imaging. It has no baseline, and its
scales, plate constants, source and defect position were inferred from the whole scan.

FOLDER/composite_delam_temp is from C. M. Yeum, H. Sohn, H. J. Lim and J. B. Ihn, Struct. Control
Health Monit. 21(5), 675-684 (2014): github.com/chulminy/Reference_Free_Damage_Detection.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve
from tables import header

import learn
import platewave as pw
from lamb.imaging import METHODS, Band, compensated
from platecore.effects import delayed
from platewave.jobs.imaging import image, subtract_baseline

RATE, START = 5e6, 15e-6  # the scan's records start after the drive
CENTRE, HALF = np.array([0.5, 0.5]), 0.025  # each array's search square, in its own coordinates
SIDE = -33, -16, 0, 16, 33
ARRAY = np.array([(x, y) for y in SIDE for x in SIDE if 33 in (abs(x), abs(y))])  # mm
# These arrays, and as many of the shuffled others, served to develop the methods.
TRIED, DEVELOPMENT = {(38, 47), (59, 62), (44, 64), (61, 44)}, 44
SPEED = 3100  # of A0's energy


def study_with(source: np.ndarray) -> pw.Study:
    aluminium = pw.material("aluminium").changed(youngs_modulus=73.8e9)
    return pw.Study(
        plate=pw.Plate(size=(1, 1), thickness=2.03e-3, material=aluminium, edges="open"),
        excitation=pw.Burst(frequency="300 kHz", cycles=4),  # a band that the plate model holds
        recording=pw.Sampling(duration="115 us", sample_rate=RATE),
        actuators=[pw.Piezo(at=source, diameter="3 mm")],
        sensors=[pw.Displacement(at=CENTRE + ARRAY / 1e3, diameter="0.2 mm")],
    )


def locator(source: np.ndarray) -> learn.Model:
    """Trained on simulation alone, for an unknown small defect anywhere in the square."""
    random = {
        "damage.at": [(CENTRE - HALF).tolist(), (CENTRE + HALF).tolist()],
        "damage.kind": {"choices": ["hole", "thinning", "attachment"]},
        "damage.diameter": {"choices": ["2 mm", "3 mm", "5 mm"]},
        "damage.remaining": "1 mm",
        "damage.thickness": "1 mm",
        "damage.material": "steel",
        "effects.coherent_snr": [27, 42],
    }
    study = study_with(source).changed(
        recording=pw.Sampling(duration="115 us", sample_rate=RATE / 4),
        damage=pw.Hole(at=CENTRE, diameter="3 mm"),
        dataset={"records": 5000, "random": random},
    )
    with tempfile.TemporaryDirectory() as folder:
        simulated = subtract_baseline(study, pw.generate(study, Path(folder, "set")))

    # No baseline is perfect: each sensor keeps a residue of the direct wave, which rings on.
    rng, lag = np.random.default_rng(0), np.arange(-25, 76) / simulated.sample_rate
    echoes, direct = (np.tile(x, (3, 1, 1, 1)) for x in (simulated.scattered, simulated.baseline))
    taps = rng.standard_normal((*direct.shape[:3], len(lag)), np.float32)
    taps *= np.exp(-np.maximum(-lag / 8e-6, lag / 30e-6))
    residue = fftconvolve(direct, taps, axes=-1)[..., 25 : 25 + direct.shape[-1]]
    echoes *= rng.lognormal(0, 0.3, (*echoes.shape[:3], 1))
    echoes, residue = (x / np.linalg.norm(x, axis=(2, 3), keepdims=True) for x in (echoes, residue))
    echoes += residue * rng.uniform(0.2, 1.3, (len(echoes), 1, 1, 1))
    places = {axis: np.tile(simulated.get(axis), 3) for axis in "xy"}
    records = pw.Recording.from_arrays(
        echoes[..., 25:130], RATE / 4, start=20e-6, unit="", records=places
    )
    model = learn.train(records, target="position", members=3, epochs=15)
    print(f"The network, on simulated records that it did not see: {model.held_out.network}")
    return model


def wavefield(folder: Path) -> None:
    with np.load(folder / "wavefield_scatterer.npz") as data:
        scan, source, defect = (
            data[k] for k in ("signals", "source_xy_fitted", "scatterer_xy_fitted")
        )
    middles = [
        np.array(middle)
        for middle in product(range(33, 67), repeat=2)
        if np.linalg.norm(middle - 1e3 * defect) >= 12
        and np.linalg.norm(ARRAY + middle - 1e3 * defect, axis=1).min() >= 20
        and middle not in TRIED
    ]
    model, misses = locator(CENTRE + source - 0.05), {}
    for middle in np.random.default_rng(0).permutation(middles)[DEVELOPMENT:][:20]:
        shift, traces = CENTRE - middle / 1e3, scan[*(ARRAY + middle).T[::-1]][None, None]
        study, traces = (
            study_with(source + shift),
            np.pad(
                traces - traces.mean(-1, keepdims=True), [(0, 0)] * 3 + [(round(START * RATE), 1)]
            ),
        )
        record = pw.Recording.from_arrays(traces, RATE, unit="")
        located = image(study, record, region=(CENTRE - HALF, CENTRE + HALF))
        guesses = {method: located.images[method].peak for method in METHODS}

        # One network serves all arrays, so the wave must reach each one's centre at the same time.
        late = np.linalg.norm(source - middle / 1e3) - np.linalg.norm(source - 0.05)
        echoes = delayed(subtract_baseline(study, record).scattered, -late / SPEED * RATE)
        answer = model.predict(pw.Recording.from_arrays(echoes, RATE, unit=""))
        guesses["network trained on simulation"] = answer.predicted[0]
        guesses["the square's centre"] = CENTRE
        for name, guess in guesses.items():
            misses.setdefault(name, []).append(1e3 * np.linalg.norm(guess - (defect + shift)))
    header("Method", "Median miss, mm", "Worst, mm", "Of 20 within 5 mm")
    for name, values in misses.items():
        within = np.sum(np.less(values, 5))
        print(f"| {name} | {np.median(values):.1f} | {max(values):.1f} | {within} |")


def temperature(folder: Path) -> None:
    with np.load(folder / "composite_delam_temp.npz") as data:
        signals, damaged, heat, repeat = (
            data[k] for k in ("signals", "damaged", "temperature_c", "repeat")
        )
    band = Band.of(pw.Burst(frequency="80 kHz", cycles=7))
    recorded = np.arange(signals.shape[-1]) / RATE - 50e-6  # the drive starts about here
    time = band.times(0, recorded[-1])
    envelopes = band.envelopes(signals[:, None].astype(float), recorded, time)
    cold, both = ((damaged == 0) & (repeat <= 5) & warm for warm in (heat == 20, True))

    def plain(record: np.ndarray) -> float:
        errors = np.linalg.norm(record - envelopes[cold], axis=-1) / np.linalg.norm(
            envelopes[cold], axis=-1
        )
        return np.sqrt(np.mean(errors**2, axis=(1, 2))).min()

    ways = {
        "Plain subtraction": plain,
        "Delay and gains": lambda r: compensated(r, envelopes[cold], time, band, 0).level,
        "And stretch": lambda r: compensated(r, envelopes[cold], time, band).level,
        "And baselines at 50 °C too": lambda r: compensated(r, envelopes[both], time, band).level,
    }
    states = [(d, t) for d in (0, 1) for t in (20, 50)]
    names = [f"{'Damaged' if d else 'Intact'}, {t} °C" for d, t in states]
    header("Residual, %", *names, "Least damaged over worst intact")
    for name, way in ways.items():
        levels = [
            100 * np.array([way(r) for r in envelopes[(damaged == d) & (heat == t) & (repeat > 5)]])
            for d, t in states
        ]
        cells = " | ".join(f"{each.min():.0f}–{each.max():.0f}" for each in levels)
        print(f"| {name} | {cells} | {np.min(levels[2:]) / np.max(levels[:2]):.2f} |")


if __name__ == "__main__":
    if "temperature" not in sys.argv[2:]:
        wavefield(Path(sys.argv[1], "wavefield_scatterer"))
    if "wavefield" not in sys.argv[2:]:
        temperature(Path(sys.argv[1], "composite_delam_temp"))
