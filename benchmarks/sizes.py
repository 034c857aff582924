"""Inputs for every job: small, usual, and ten times the usual."""

from pathlib import Path

import numpy as np
import soundfile

import platewave as pw

SIZES = "small", "usual", "tenfold"


def write_inputs(size: str, folder: Path) -> None:
    """Study files, and a folder of WAV taps."""

    def of(*values):
        return values[SIZES.index(size)]

    def example(name):
        return pw.load_study(pw.new_study(folder / "examples" / name))

    def ring(count, radius):
        angles = 2 * np.pi * np.arange(count) / count
        return 0.6 + np.reshape(radius, (-1, 1)) * np.c_[np.cos(angles), np.sin(angles)]

    panel = example("coin_panel")
    low, high = of((0.5, 0.8), (0, 1.2), (-1.3, 2.5))
    outline = [(low, low), (high, low), (high, high), (low, high)]
    waves = panel.changed(plate=panel.plate.changed(size=None, outline=outline))

    sensors = panel.sensors[0].changed(grid=None, at=ring(*of((3, 0.05), (8, 0.1), (80, 0.2))))
    array = panel.changed(sensors=[sensors], defects=[])
    nominal = array.changed(plate=array.plate.changed(thickness="1.93 mm"))

    length = of(0.08, 0.15, 0.474)
    slope = pw.Study(
        plate=pw.Plate(size=(length, length), thickness="2 mm", material="aluminium"),
        excitation=panel.excitation,
        recording=pw.Sampling(duration="0.3 ms", sample_rate="250 kHz"),
        actuators=[pw.Force(at=(0.02, 0.03), diameter="8 mm")],
        sensors=[pw.Displacement(at=(0.06, 0.05), diameter="8 mm")],
    )

    layout, count = example("layout"), of(4, 28, 280)
    radii = 0.17 + 0.01 * (np.arange(count) % 7)
    layout = layout.changed(damage=layout.damage.changed(grid=None, at=ring(count, radii)))

    training = example("training_set")
    drawn = {"random": {"damage.at": {"spread": "13 mm"}}, "snr": [40]}
    training = training.changed(dataset=drawn | {"records": of(96, 816, 8160)})
    measured = training.changed(
        plate=training.plate.changed(thickness="1.96 mm"),
        dataset=drawn | {"records": of(64, 160, 1600), "seed": 1},
    )

    taps, side = example("tap_pmma"), of(13, 40, 127)
    grid = pw.Grid(centre=(0.1, 0.1), shape=(side, side), pitch=0.2 / side)
    taps = taps.changed(scan=pw.Scan(grid=grid))

    studies = {
        "waves": waves,
        "array": array,
        "nominal": nominal,
        "slope": slope,
        "layout": layout,
        "set": training,
        "measured": measured,
        "plain": training.changed(dataset=None),
        "taps": taps,
    }
    for name, study in studies.items():
        pw.save_study(study, folder / f"{name}.toml")

    (folder / "wavs").mkdir()
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (side**2, 1024))
    for number, sound in enumerate(noise):
        soundfile.write(folder / "wavs" / f"tap{number}.wav", sound, 48_000)
