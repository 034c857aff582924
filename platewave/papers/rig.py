"""Noise-free records of a study: as simulated, or from a virtual rig that differs from it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import ArrayLike, NDArray

import lamb
import tap
from lamb.simulation import recording_of
from platecore import Recording
from platecore.effects import RigEffects
from platecore.protocol import Protocol
from platewave.study import Study

AnyStudy = TypeVar("AnyStudy", Study, tap.TapStudy)


@dataclass(frozen=True)
class Mismatch:
    """How the virtual rig differs from the simulation that a network trains on."""

    stiffness: float = 1.03
    thickness: float = 0.98
    position: float = 1e-3  # the RMS distance of each transducer, defect and tap from its place
    gain: float = 0.2  # the most that a channel is off
    tolerance: float = 0.65  # of the simulation's, which gives a finer grid

    def __str__(self) -> str:
        return (
            f"stiffness {self.stiffness - 1:+.0%}, thickness {self.thickness - 1:+.0%}, positions "
            f"off by {1e3 * self.position:g} mm RMS, gains off by up to {self.gain:.0%}, and "
            f"{self.tolerance:g} times the solver's tolerance"
        )

    def of(self, study: AnyStudy) -> AnyStudy:
        """The study with the rig's plate and grid."""
        plate: Any = study.plate
        sheet = plate.material.changed(
            youngs_modulus=self.stiffness * plate.material.youngs_modulus
        )
        return study.changed(
            plate=plate.changed(material=sheet, thickness=self.thickness * plate.thickness),
            solver=study.solver.changed(tolerance=self.tolerance * study.solver.tolerance),
        )

    def misplaced(self, points: ArrayLike, rng: Generator, along_x: bool = False) -> NDArray:
        shares = np.sqrt([1, 0] if along_x else [0.5, 0.5])
        return np.asarray(points) + rng.normal(0, self.position * shares, np.shape(points))

    def gains(self, channels: int, rng: Generator) -> NDArray:
        return rng.uniform(1 - self.gain, 1 + self.gain, (channels, 1)).astype(np.float32)


def echoes(study: Study, rig: Mismatch | None = None) -> Recording:
    """The cases of the study's `[dataset]`, each with its `frequency` and nominal `shift`."""
    assert study.damage is not None
    protocol, rng = Protocol(**study.dataset or {}), default_rng(0)
    frequencies, cases = protocol.frequencies_of(study), protocol.cases(study, study.damage)
    columns = dict(zip(cases[0]._fields, map(np.array, zip(*cases, strict=True)), strict=True))
    places = np.column_stack([columns["x"], columns["y"]])
    shifts = places - np.array(study.damage.points)[columns["label"]]
    columns["shift"], places = np.hypot(*shifts.T).round(6), places[:: len(frequencies)]

    real, gains = study, np.ones(1, np.float32)
    if rig:
        off = partial(rig.misplaced, rng=rng, along_x=study.solver.model == "section")
        real = rig.of(study).changed(
            actuators=[one.changed(at=off(one.centre)) for one in study.each_actuator],
            sensors=[one.changed(at=off(one.centre)) for one in study.each_sensor],
        )
        gains, places = rig.gains(len(study.each_sensor), rng), off(places)
    drives = [study.excitation.changed(frequency=frequency) for frequency in frequencies]
    engine = lamb.Scattering(real, drives)
    spectra = engine.spectra([study.damage.moved(place) for place in places])
    scattered = np.stack([engine.signals(spectra, drive) for drive in drives], axis=1)
    baseline = np.broadcast_to([engine.baseline(drive) for drive in drives], scattered.shape)
    signal, baseline = (
        (gains * each).reshape(-1, *each.shape[2:]).astype(np.float32)
        for each in (baseline + scattered, baseline)
    )
    setup = study.plain()
    return recording_of(setup, signal, baseline, {}, records=columns)


def taps(study: tap.TapStudy, rig: Mismatch | None = None) -> Recording:
    """The study's scan. A label tells where the tap landed, and `x` and `y` where it was aimed."""
    real, rng, aims = study, default_rng(0), np.array(study.scan.points)
    if rig:
        landed = rig.misplaced(aims, rng).clip(0, study.plate.size)
        real = rig.of(study).changed(scan={"at": landed})
    heard = tap.simulate_taps(real)
    return Recording.from_arrays(
        heard.signal * (rig.gains(1, rng) if rig else 1),
        heard.sample_rate,
        unit=heard.unit,
        records={"label": real.labels(), "x": aims[:, 0], "y": aims[:, 1]},
        attrs={"source": "simulated"},
    )


def noisy(clean: Recording, effects: RigEffects, *seed: int, draws: int = 1) -> Recording:
    """Each record `draws` times through the rig's effects. A baseline has noise of its own."""
    data, rng = clean.selected(np.tile(np.arange(len(clean)), draws)).data, default_rng(seed)
    for name in ("signal", "baseline"):
        if name in data:
            values = effects.applied(data[name].values, clean.sample_rate, rng)
            data[name] = data[name].copy(data=values)
    return Recording(data)
