"""Round attachments and pits against three-dimensional elasticity."""

import numpy as np
import pytest
from cases import COIN, TABLES, error, table, with_tolerance
from step_cases import CASES, errors

import platewave as pw
from lamb.modes.waves import Waves
from lamb.plate.body import Region, plate_body
from lamb.steps.equivalents import equivalent, equivalents, step_error
from lamb.steps.fit import fitted

PANEL = TABLES["scatter_coin_mindlin"][0].changed(defects=[])
WAVES = Waves.of(PANEL.plate, [PANEL.excitation], 0.02)


def test_the_coin_is_three_dimensional_in_the_engine_and_on_the_grid():
    exact = table("scatter_coin_3d")
    assert error(pw.Scattering(PANEL).scattered([COIN])[0, 0], exact).max() < 0.025
    recording = pw.simulate(with_tolerance(PANEL, 0.04).changed(defects=[COIN]), baseline=True)
    assert error(recording.scattered[0, 0], exact).max() < 0.06
    assert 0.01 < recording.attrs["scattered_model_error"] < 0.04


@pytest.mark.parametrize("name", CASES)
def test_the_engine_is_near_elasticity_and_an_equivalent_as_near_as_it_states(name):
    for piezo in (False, True):
        assert errors(name, piezo, "auto").max() < 0.1
    if isinstance(CASES[name].defect, pw.Delamination):
        return
    setup = CASES[name].setup(False, "plate")
    waves = Waves.of(setup.plate, [setup.excitation], 0.02)
    stated = step_error(setup.plate, [CASES[name].defect], waves)
    assert stated / 5 < np.median(errors(name, False, "plate")) < 1.3 * stated


def test_a_step_on_either_face_is_the_other_turned_over():
    top, bottom = (equivalent(PANEL.plate, COIN.changed(face=f), WAVES) for f in ("top", "bottom"))
    turn = np.repeat([1, -1], 3)
    assert top.radius == pytest.approx(bottom.radius, rel=1e-4)
    np.testing.assert_allclose(
        top.section.stiffness, turn * bottom.section.stiffness * turn[:, None], 1e-3
    )


def test_thinning_of_both_faces_needs_no_stretching():
    pit = pw.Thinning(at=(0.2, 0.05), diameter=0.02, remaining=1e-3, face="both")
    assert not equivalent(PANEL.plate, pit, WAVES).section.is_coupled


def test_plates_that_differ_a_little_share_one_fit():
    fitted.cache_clear()
    for thickness, kelvin in ((2e-3, 293), (2.002e-3, 293), (2e-3, 330)):
        plate = PANEL.plate.changed(thickness=thickness, temperature=kelvin)
        equivalent(plate, COIN, Waves.of(plate, [PANEL.excitation], 0.02))
    assert fitted.cache_info().misses == 1


def test_a_step_is_the_same_outside_an_overlap_and_stacked_within_it():
    patch = pw.Attachment(at=(0.215, 0.05), size=(0.02, 0.01), thickness=1e-3, material="steel")
    alone, both, stacked = (
        plate_body(PANEL.plate, features, WAVES.shear_factor)
        for features in (
            equivalents(PANEL.plate, [COIN], WAVES),
            equivalents(PANEL.plate, [COIN, patch], WAVES),
            [COIN, *equivalents(PANEL.plate, [patch], WAVES)],
        )
    )
    for point, like in (((0.195, 0.05), alone), ((0.21, 0.05), stacked), ((0.22, 0.05), stacked)):
        assert (both.section_at(point).stiffness == like.section_at(point).stiffness).all()
    assert step_error(PANEL.plate, [COIN, patch], WAVES) > 2 * step_error(
        PANEL.plate, [COIN], WAVES
    )


def test_an_isotropic_laminate_has_the_equivalent_of_its_material():
    plies = [{"material": "aluminium"}, {"material": {"name": "aluminium", "density": 2700.1}}]
    plate = PANEL.plate.changed(material={"plies": plies})
    waves = Waves.of(plate, [PANEL.excitation], 0.02)
    (ours,), (plain,) = equivalents(plate, [COIN], waves), equivalents(PANEL.plate, [COIN], WAVES)
    assert isinstance(ours, Region) and ours.geometry.area == pytest.approx(plain.geometry.area)
    np.testing.assert_allclose(ours.section.stiffness, plain.section.stiffness, 1e-6, 1e-9)
