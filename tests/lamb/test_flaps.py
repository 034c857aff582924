"""Delaminations in the plate model, against elasticity."""

import numpy as np
import pytest
from cases import COIN, error, laminate, study, with_model
from hypothesis import given, settings
from hypothesis import strategies as st

import platewave as pw
from lamb.modes.waves import Waves
from lamb.planning.resolution import resolution_at
from lamb.plate.solver import Solver
from lamb.stencil.grid import BENDING, STRETCHING
from lamb.steps import splits

SPLIT = pw.Delamination(at=(0.06, 0.04), diameter=0.02, depth=0.5e-3)
BAR = pw.Stiffener(
    start=(0, 0.02), end=(0.06, 0.02), width=0.01, thickness=2e-3, material="steel", face="bottom"
)


def small(**options):
    options = {"frequency": 5e4, "disc": 0.006, "duration": 1.2e-4, "edges": "free"} | options
    return study((0.06, 0.045), (0.008, 0.036), [(0.052, 0.008), (0.034, 0.03)], **options)


@pytest.mark.parametrize("depth", [0.5e-3, 1e-3, 1.4e-3])
def test_a_flap_scatters_as_elasticity_does_even_where_it_resonates(depth, monkeypatch):
    sensors = [(0.025, 0.055), (0.1, 0.045)]
    setup = study((0.12, 0.08), (0.02, 0.035), sensors, frequency=6e4, disc=0.004, duration=2.2e-4)
    split = SPLIT.changed(depth=depth)
    exact = pw.Scattering(setup).scattered([split]).ravel()  # an echo alone may be in a null
    damaged = with_model(setup, "plate", 0.1).changed(defects=[split])
    assert error(pw.simulate(damaged, True).scattered.ravel(), exact) < 0.13
    if depth < 1e-3:  # a root that does not give puts the resonance too high
        monkeypatch.setattr(splits, "_fitted", lambda *_: (0.0, 0.0))
        assert error(pw.simulate(damaged, True).scattered.ravel(), exact) > 0.4


def test_in_a_laminate_at_a_free_edge_and_under_a_sensor_it_is_near_the_solid():
    split = pw.Delamination(at=(0.034, 0.036), size=(0.014, 0.024), below_ply=2)
    setup = small(material=laminate("[0/90]s"), frequency=3.5e4, defects=[split])
    plate, solid = (
        pw.simulate(with_model(setup, model, 0.1), True).scattered for model in ("plate", "solid")
    )
    assert error(plate, solid).max() < 0.25


def test_a_sensor_reads_the_part_that_it_is_glued_to():
    split = pw.Delamination(at=(0.034, 0.03), diameter=0.014, depth=0.4e-3)
    setup = with_model(small(defects=[split], frequency=2e4, duration=3e-4), "plate", 0.2)
    faces = [pw.Displacement(at=split.centre, diameter=0.004, face=f) for f in ("top", "bottom")]
    flap, rest = np.linalg.norm(pw.simulate(setup.changed(sensors=faces)).signal[0, 0], axis=1)
    assert flap > 1.5 * rest


@settings(max_examples=6)
@given(st.floats(0.005, 0.055), st.floats(0.003, 0.04), st.integers(1, 3), st.floats(0, 1.5))
def test_no_flap_gives_out_energy_wherever_it_lies(x, y, ply, angle):
    split = pw.Delamination(at=(x, y), size=(0.016, 0.011), angle=angle, below_ply=ply)
    setup = small(material=laminate("[30/-45]s"), stiffeners=[BAR])
    waves = Waves.of(setup.plate, [setup.excitation], 0.1)
    solver = Solver(resolution_at(setup, waves, BENDING + STRETCHING, 2.5e-3), (BAR, split))
    stiffness, mass, _ = solver.stepper.operator.matrices()
    # Only a positive matrix has this factor.
    np.linalg.cholesky((stiffness + (0.1 * waves.centre) ** 2 * mass).toarray())
    assert solver.time_step > 0.3 * Solver(solver.resolution, (BAR,)).time_step


def test_the_engine_takes_a_flap_under_a_stringer_but_not_between_two_steps():
    engine, split = pw.Scattering(small(stiffeners=[BAR])), SPLIT.moved((0.03, 0.018))
    assert engine._with(split).solver.model == "plate"
    both = small(stiffeners=[BAR], defects=[COIN.moved((0.03, 0.012)).changed(diameter=0.01)])
    assert pw.Scattering(both)._with(split).solver.model == "auto"
    with pytest.raises(pw.InputError, match="plain sheet on one side"):
        pw.simulate(with_model(both, "plate").changed(defects=[*both.defects, split]))


def test_a_delamination_within_a_hole_changes_nothing():
    hole = pw.Hole(at=(0.025, 0.015), diameter=0.016)
    setup = small(defects=[SPLIT.moved(hole.centre).changed(diameter=0.008)])
    setup = with_model(setup.changed(plate=setup.plate.changed(features=[hole])), "plate", 0.3)
    assert not pw.simulate(setup, True).scattered.any()
