"""Stiffeners and other straight steps, against elasticity and against finer grids."""

import numpy as np
import pytest
from cases import error, laminate, study, with_model

import platewave as pw
from lamb.modes.waves import Waves
from lamb.planning.alignment import turned
from lamb.planning.resolution import resolution_at
from lamb.plate import mixing
from lamb.plate.body import altered
from lamb.sections import Layup
from lamb.stencil.grid import BENDING, STRETCHING
from lamb.steps import crossing, equivalents
from lamb.steps.crossing import Crossing
from lamb.steps.hinges import hinged

BAR = {"width": 0.012, "thickness": 3e-3, "face": "bottom"}


def stiffened(material="aluminium", **options):
    bar = pw.Stiffener(start=(0.045, 0), end=(0.045, 0.05), material=material, **BAR)
    options = {"frequency": 4e4, "disc": 0.008, "duration": 2e-4, "edges": "free"} | options
    sensors = [(0.07, 0.035), (0.015, 0.04)]
    return study(
        (0.085, 0.05), (0.02, 0.015), sensors, material=material, stiffeners=[bar], **options
    )


def waves_of(setup):
    return Waves.of(setup.plate, [setup.excitation], 0.02)


def test_a_strip_in_elasticity_loses_no_power_and_is_reciprocal(monkeypatch):
    monkeypatch.setattr(crossing, "DAMPING", 0)
    setup = stiffened(laminate("[30/-20]"))
    waves = waves_of(setup)
    layup = altered(Layup(waves.layers, -1e-3), setup.stiffeners[0], setup.plate)
    scattered, weight = Crossing(waves, (layup,), 0.012, 0.4)._exact
    power = np.sum(abs(scattered) ** 2 * (weight > 0), axis=1)
    np.testing.assert_allclose(power[weight.any(axis=1)], 1, 1e-6)
    # Turned by half it is itself, so where A0 alone travels it is reflected alike on both sides.
    alone = (weight > 0).sum(axis=(1, 2)) == 4
    moduli = np.sort(abs(scattered[alone][weight[alone] > 0]).reshape(-1, 4))
    np.testing.assert_allclose(moduli[:, ::2], moduli[:, 1::2], 1e-6)
    assert alone.sum() > 10


@pytest.mark.parametrize("material", ["aluminium", laminate("[0/90]s")], ids=["metal", "laminate"])
def test_a_hinge_brings_a_stiffened_plate_near_the_solid(material, monkeypatch):
    setup = stiffened(material)
    solid = pw.simulate(with_model(setup, "solid", 0.15)).signal
    assert error(pw.simulate(with_model(setup, "plate", 0.05)).signal, solid).max() < 0.12
    monkeypatch.setattr(equivalents, "hinged", lambda plate, step, waves: (step, 0))
    assert error(pw.simulate(with_model(setup, "plate", 0.05)).signal, solid).max() > 0.3


def test_a_bar_that_resonates_by_itself_states_a_large_error():
    setup = stiffened()
    blade = setup.stiffeners[0].changed(width=2e-3, thickness=0.02)
    stated = [hinged(setup.plate, bar, waves_of(setup))[1] for bar in (*setup.stiffeners, blade)]
    assert stated[0] < 0.06 < 0.2 < stated[1]


def on_cells(setup, cell, monkeypatch):
    grid = resolution_at(setup, waves_of(setup), BENDING + STRETCHING, cell)
    monkeypatch.setattr("lamb.simulation.resolutions", lambda *_: [grid])
    return pw.simulate(setup).signal


def test_a_slanting_bar_acts_as_a_square_one(monkeypatch):
    setup = stiffened(edges="open", tolerance=0.1)
    bar = setup.stiffeners[0].changed(start=(0.045, 0.005), end=(0.045, 0.045))
    both = [turned(setup.changed(stiffeners=[bar]), angle) for angle in (0, 0.7)]
    square, slanting = (on_cells(one, 1.1e-3, monkeypatch) for one in both)
    assert error(slanting, square).max() < 0.12
    monkeypatch.setattr(
        "lamb.plate.hinges._SLANT", 1e9
    )  # with its hinge as sharp as a square one's
    assert error(on_cells(both[1], 1.1e-3, monkeypatch), square).max() > 0.15


def test_the_twisting_layer_at_a_one_sided_step_feels_the_sliding_force(monkeypatch):
    setup = stiffened()
    monkeypatch.setattr(equivalents, "hinged", lambda plate, step, waves: (step, 0))
    finest = on_cells(setup, 0.45e-3, monkeypatch)
    assert error(on_cells(setup, 1.2e-3, monkeypatch), finest).max() < 0.015
    changes = mixing._layer_changes
    monkeypatch.setattr(mixing, "_layer_changes", lambda *given: changes(*given) * [[0], [0], [1]])
    assert error(on_cells(setup, 1.2e-3, monkeypatch), finest).max() > 0.02
