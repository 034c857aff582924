"""A small run of the whole chain, with a virtual rig in place of a laboratory."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from learn import open_dataset
from platecore.calibration import Calibration, Response, stiffened
from platecore.files import atomic_output, check_folder
from platecore.progress import log, step
from platewave.jobs.calibration import calibrate
from platewave.jobs.generation import generate
from platewave.jobs.imaging import image
from platewave.jobs.layouts import place
from platewave.jobs.taps import run_taps
from platewave.jobs.transfer import transfer
from platewave.plots.calibration import overlay
from platewave.plots.imaging import defect_image, scattered_waves
from platewave.plots.layouts import layout_maps
from platewave.plots.taps import tap_maps
from platewave.plots.transfer import label_curves
from platewave.reports import write_report
from platewave.starters import new_study
from platewave.study import Study, load_study, load_wave_study

STIFFER, THINNER, MISPLACED, DELAY, NOISE = 1.03, 0.98, 1e-3, 6e-6, 20


def demo(output: str | Path = "demo", force: bool = False) -> Path:
    """Place, measure, calibrate, image, learn and tap. Returns the report."""
    check_folder(output, force)
    with atomic_output(output, force) as folder:
        folder.mkdir()
        log.info("The demo takes about a minute.")
        with step("1. Choosing the sensors"):
            choice = place(load_study(new_study(folder / "demo")), folder / "layout")
            study = load_wave_study(folder / "layout" / "layout.toml")
        with step("2. Measuring on a virtual rig"):
            measured = open_dataset(generate(_virtual_rig(study), folder / "measured"))
            measured = replace(measured, name="the virtual rig")
        with step("3. Calibrating"):
            calibrated = calibrate(study, measured, folder / "fitted.toml")
        with step("4. Imaging"):
            located = image(calibrated.study, measured, folder / "image")
        with step("5. Learning from simulation, then from a few labels"):
            options = {"labels": (16, 36, 80), "seeds": 2, "members": 1}
            learnt = transfer(calibrated.study, measured, folder / "transfer", **options)  # type: ignore[arg-type]
        with step("6. Tapping"):
            taps = run_taps(load_study(new_study(folder / "tap_pmma")), folder / "taps.nc")
        for part in measured.parts:
            part.data.close()  # an open file cannot be moved on every system
        write_report(
            folder / "report.html",
            "demo.html",
            study=study,
            records=len(measured),
            rig={
                "stiffer": STIFFER,
                "thinner": THINNER,
                "misplaced": MISPLACED,
                "delay": DELAY,
                "noise": NOISE,
            },
            layout=layout_maps(choice),
            calibrated=calibrated,
            overlay=overlay(calibrated.fit, 3),
            located=located,
            miss=np.median(located.misses),
            waves=scattered_waves(located),
            defect=defect_image(located),
            result=learnt,
            curves=label_curves(learnt),
            taps=tap_maps(taps),
        )
    return Path(output) / "report.html"


def _virtual_rig(study: Study) -> Study:
    """The test as a laboratory might really have it."""
    rng, plate = np.random.default_rng(0), stiffened(study.plate, STIFFER)
    sensors = [
        one.changed(at=one.centre + rng.normal(0, MISPLACED / 2**0.5, 2))
        for one in study.each_sensor
    ]
    gains = (
        1e7 * rng.uniform(0.8, 1.2, len(sensors)) * np.where(np.arange(len(sensors)) == 2, -1, 1)
    )
    resonance = Response(frequency=(12e3, 20e3, 28e3), gain=(0.7, 1, 1.1), phase=(-0.2, -0.4, -0.8))
    return study.changed(
        plate=plate.changed(thickness=THINNER * plate.thickness),
        sensors=sensors,
        calibration=Calibration(delay=DELAY, gains=(tuple(gains),), response=resonance, unit="V"),
        dataset={
            "seed": 1,
            "records": 128,
            "random": {"damage.at": {"spread": "12 mm"}},
            "effects": {
                "white_snr": NOISE,
                "jitter": "1 us",
                "baseline_stretch": 0.002,
                "baseline_gain": 0.02,
            },
        },
    )
