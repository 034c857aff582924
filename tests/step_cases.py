"""Round steps whose scattering in three-dimensional elasticity is in tests/reference.

The table came from ring finite elements, graded along the radius and through the thickness, which
share no code with platewave. For each case it has five frequencies across a five-cycle burst, and
the scattered wave from a source 14 radians of A0 from the rim to sensors as far, at each of
`ANGLES` from it. A piezo's is the mean areal strain, for a unit force on that strain.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from cases import COIN

import platewave as pw
from lamb.modes.waves import Waves
from lamb.probing.footprints import strength
from lamb.scattering.unbounded import Unbounded

ANGLES = np.radians([10, 45, 90, 135, 180])
TONES = np.array([0.8, 0.9, 1, 1.1, 1.2])  # of the burst's frequency
_ENERGY = np.array([0.25, 0.72, 1, 0.72, 0.25])
_DECAY = 0.015


def _attached(diameter, thickness, material, face="top"):
    return COIN.changed(diameter=diameter, thickness=thickness, material=material, face=face)


def _thinned(diameter, remaining, face="top"):
    return pw.Thinning(at=(0, 0), diameter=diameter, remaining=remaining, face=face)


def _split(diameter, depth=None):
    return pw.Delamination(at=(0, 0), diameter=diameter, depth=depth)


class Case(NamedTuple):
    defect: pw.Attachment | pw.Thinning | pw.Delamination
    frequency: float = 20e3
    material: str = "aluminium"
    thickness: float = 2e-3

    def setup(self, piezo, model):
        sheet = pw.material(self.material).changed(loss_factor=0)
        plate = pw.Plate(size=(2, 2), thickness=self.thickness, material=sheet, edges="open")
        burst = pw.Burst(frequency=self.frequency)
        k = pw.dispersion(plate, [self.frequency])["A0"].wavenumber[0]
        radius, disc = round(self.defect.diameter / 2 + 14 / k, 3), round(2 / k, 4)
        points = 1 + radius * np.c_[np.cos(ANGLES), np.sin(ANGLES)]
        return pw.Study(
            plate=plate,
            excitation=burst,
            recording=pw.Sampling(duration=20 / self.frequency, sample_rate=10 * self.frequency),
            actuators=[(pw.Piezo if piezo else pw.Force)(at=(1 + radius, 1), diameter=disc)],
            sensors=[(pw.Piezo if piezo else pw.Displacement)(at=points, diameter=disc)],
            solver=pw.Solver(model=model),
        )

    @property
    def omega(self):
        return 2 * np.pi * self.frequency * (TONES - 1j * _DECAY)


CASES = {
    "coin": Case(COIN),
    "coin, 100 kHz": Case(COIN, 100e3),
    "small steel stud, below": Case(_attached(0.01, 4e-3, "steel", "bottom"), 30e3),
    "large thin patch": Case(_attached(0.04, 0.8e-3, "aluminium"), 50e3),
    "brass on 4 mm steel": Case(_attached(0.03, 3e-3, "brass"), 40e3, "steel", 4e-3),
    "aluminium on 3 mm PMMA": Case(_attached(0.02, 1e-3, "aluminium"), 15e3, "pmma", 3e-3),
    "soft disc, 100 kHz": Case(
        _attached(0.015, 3e-3, pw.material("pmma").changed(loss_factor=0)), 1e5
    ),
    "half-depth pit": Case(_thinned(0.02, 1e-3)),
    "deep small pit, below": Case(_thinned(0.008, 0.6e-3, "bottom"), 100e3),
    "thinning of both faces": Case(_thinned(0.03, 2e-3, "both"), 70e3, "steel", 3e-3),
    "shallow pit, 200 kHz": Case(_thinned(0.012, 1.5e-3), 200e3),
    "small delamination": Case(_split(0.012)),
    "large shallow delamination": Case(_split(0.03, 0.6e-3), 30e3),
}


def errors(name, piezo, model):
    """The relative L2 error of each trace, in the closed form."""
    case = CASES[name]
    setup = case.setup(piezo, model)
    waves = Waves.of(setup.plate, [setup.excitation], setup.solver.tolerance)
    ours = Unbounded(setup, waves, case.omega).scattered(case.defect.moved((1, 1)))[0]
    for transducer, is_sensor in ((setup.actuators[0], False), (setup.sensors[0], True)):
        ours /= strength(transducer, waves.section, is_sensor)
    path = Path(__file__).parent / "reference" / "steps_3d.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(4, 5)) @ [1, 1j]
    exact = table.reshape(len(CASES), 2, len(ANGLES), len(TONES))[
        list(CASES).index(name), int(piezo)
    ]
    return np.sqrt(abs(ours - exact) ** 2 @ _ENERGY / (abs(exact) ** 2 @ _ENERGY))
