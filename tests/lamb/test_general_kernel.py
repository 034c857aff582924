"""The general kernel against the array form, on operators that only it can step."""

import zlib
from functools import cache
from pathlib import Path

import numba
import numpy as np
import pytest
from cases import laminate

import platewave as pw
from lamb.plate.assembly import Contraction, assemble
from lamb.plate.body import plate_body
from lamb.plate.interpolation import interpolation
from lamb.solid import assembly as solid
from lamb.solid.slabs import interfaces, sliced
from lamb.stencil import kernel, lanes, plate_kernel
from lamb.stencil.grid import BENDING, STRETCHING, Grid
from lamb.stencil.operator import pair_matrix
from lamb.stencil.stepper import Stepper

FEATURES = [
    pw.Crack(at=(0.02, 0.025), length=0.012, angle=1.2),
    pw.Hole(at=(0.05, 0.008), diameter=0.006),
    pw.Thinning(at=(0.035, 0.02), diameter=0.008, remaining=1.2e-3),
    pw.Attachment(at=(0.1, 0.02), diameter=0.01, thickness=1e-3, material="pmma"),
]
BURIED = [
    pw.Delamination(at=(0.07, 0.02), diameter=0.012, depth=0.5e-3),
    pw.Crack(at=(0.12, 0.02), length=0.02, angle=1.5, depth=0.8e-3, face="bottom"),
]


@cache
def built(model, lossy):
    still = {"loss_factor": 0, "fibre_loss_factor": 0, "shear_loss_factor": 0}
    material = laminate("[20/-50]", **({} if lossy else still))
    plate = pw.Plate(size=(0.14, 0.035), thickness=2e-3, material=material)
    features = FEATURES[: None if lossy else -1] + BURIED * (model != "plate")
    body = plate_body(plate, features, 5 / 6)
    grid = Grid.covering(body.solid.bounds, 1.25e-3, insets=(0.3,) * 4).widened(lanes.BLOCK)
    if model == "plate":
        fields, spring = BENDING + STRETCHING, Contraction(1e-7, 3e6)
        return body, assemble(body, grid, fields, spring, np.float32, 3e5)
    if model == "section":
        grid = Grid((grid.origin[0], 0.02), (2e-4, 2e-4), (1, 768))
    slabs = sliced(plate, body, features, interfaces(plate, body, features), 2)
    return body, solid.assemble(body, slabs, grid, model == "section", 3e5)


def loaded(model, lossy=True):
    body, operator = built(model, lossy)
    stepper, field = Stepper(operator), "w" if model == "plate" else "w1"
    step = 1.96 / stepper.highest_frequency(5e6)
    points = np.array([[0.025, 0.02], [0.068, 0.021], [0.11, 0.02]])
    load = 1e13 * interpolation(operator, body, field, points).T @ np.ones((3, 1))
    stepper.restart(step, load)
    return stepper, load.reshape(operator.shape)


@pytest.mark.parametrize("model", ["plate", "section", "solid"])
def test_it_follows_the_array_form_on_any_number_of_threads(model, monkeypatch):
    monkeypatch.setattr("lamb.stencil.program._VALUES_FOR_A_THREAD", 100)
    stepper, load = loaded(model)
    assert stepper.operator.loss
    drive, states, most = np.sin(0.1 * np.arange(61)) ** 3, [], numba.config.NUMBA_NUM_THREADS
    for threads in (1, most):
        numba.set_num_threads(threads)
        stepper.set_load(load.reshape(-1, 1))
        stepper.advance(drive)
        states.append(stepper.state.copy())
    np.testing.assert_array_equal(*states)
    *_, state = stepper.operator.steps(stepper.time_step, load, drive)
    assert np.all(abs(states[0] - state).max(axis=1) < 1e-3 * abs(state).max(axis=1) + 1e-15)


@pytest.mark.parametrize("model", ["plate", "section", "solid"])
@pytest.mark.parametrize("lossy", [False, True])
def test_energy_stays_without_loss_and_only_falls_with_it(model, lossy):
    stepper, _ = loaded(model, lossy)
    operator, mass = stepper.operator, pair_matrix(stepper.operator.mass, stepper.operator.fields)

    def energy(steps):
        stepper.advance(np.zeros(steps))
        before = stepper.state.astype(float)
        stepper.advance(np.zeros(1))
        speed = (stepper.state - before).ravel() / stepper.time_step
        return speed @ mass @ speed + np.vdot(stepper.state, operator.elastic_force(before))

    stepper.advance(np.sin(2 * np.pi * np.arange(300) / 300) * np.hanning(300))
    first, second, third = energy(10), energy(700), energy(700)
    if lossy:
        assert third < second < 0.995 * first
    else:
        assert third == pytest.approx(first, rel=2e-3)


@pytest.mark.parametrize("model", ["plate", "solid"])
def test_a_rigid_motion_takes_no_force(model):
    _, operator = built(model, True)
    state = np.array([np.full(operator.shape[1], float(f[0] in "uw")) for f in operator.fields])
    assert (
        abs(operator.elastic_force(state)).max()
        < 1e-6 * abs(operator.elastic_force(state * (np.arange(operator.shape[1]) % 2))).max()
    )


@pytest.mark.parametrize("module", [kernel, plate_kernel])
def test_each_kernel_holds_the_checksum_of_the_code_compiled_into_it(module):
    assert zlib.crc32(Path(lanes.__file__).read_text("utf-8").encode()) == module.LANES_CHECKSUM
