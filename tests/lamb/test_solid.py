"""The solid and section models against exact answers, and against the plate where both hold."""

import numpy as np
import pytest
from cases import LINE_LOAD, THICK_PLATE, error, laminate, line_scan, study, table, with_model

import platewave as pw
from lamb.simulation import model_of

PENTAGON = [(0, 0), (0.07, 0.005), (0.075, 0.05), (0.04, 0.06), (-0.005, 0.045)]


def strip(sensors, model="section", **options):
    """A force near the left end of a narrow plate."""
    options = {"frequency": 1e5, "disc": 0.004, "duration": 1.5e-4, "rate": 2e6} | options
    return with_model(
        study((0.16, 0.03), (0.02, 0.015), [(x, 0.015) for x in sensors], **options), model
    )


def test_the_section_matches_the_exact_line_load_and_knows_its_error():
    errors = []
    for tolerance in (0.02, 0.005):
        recording = pw.simulate(with_model(LINE_LOAD, "section", tolerance))
        errors.append(error(recording.signal[0, 0], table("line_load_al_2mm_40kHz")).max())
        assert 0.5 < errors[-1] / recording.attrs["numerical_error"] < 2
    assert errors[1] < 0.6 * errors[0] < 0.6 * 0.02


def test_auto_answers_a_thick_plate_with_the_solid():
    recording = pw.simulate(THICK_PLATE)
    assert recording.attrs["model"] == "solid"
    assert error(recording.signal[0, 0], table("point_load_al_4mm_250kHz")).max() < 0.025


def test_a_line_scan_above_the_cut_off_holds_the_exact_wavenumbers():
    np.testing.assert_allclose(*line_scan("section"), rtol=2e-3)


@pytest.mark.parametrize(("material", "most"), [("aluminium", 0.06), (laminate("[0/90]s"), 0.1)])
def test_piezos_on_a_free_plate_agree_with_the_plate_model_as_it_says(material, most):
    options = {"frequency": 5e4, "disc": 0.008, "duration": 1.2e-4, "rate": 2e6, "piezo": True}
    sensors = [(0.05, 0.035), (0.055, 0.012)]
    setup = study((0.07, 0.05), (0.02, 0.02), sensors, edges="free", material=material, **options)
    plate, solid = pw.simulate(setup), pw.simulate(with_model(setup, "solid", 0.03))
    stated = sum(
        r.attrs[f"{kind}_error"] for r in (plate, solid) for kind in ("model", "numerical")
    )
    assert error(solid.signal, plate.signal).max() < min(most, 1.5 * stated)


@pytest.mark.parametrize(
    "defect",
    [
        pw.Thinning(at=(0.08, 0.015), size=(0.01, 0.05), remaining=1.2e-3),
        pw.Crack(at=(0.08, 0.015), length=0.05, angle="90 deg", depth=0.7e-3, face="bottom"),
        pw.Delamination(at=(0.08, 0.015), size=(0.012, 0.05), depth=0.6e-3),
        pw.Attachment(at=(0.08, 0.015), size=(0.006, 0.05), thickness=1e-3, material="steel"),
    ],
    ids=lambda defect: defect.kind,
)
def test_a_defect_scatters_reciprocally(defect):
    setup = with_model(strip([0.13], defects=[defect], edges="free"), "section", 0.05)
    there = pw.simulate(setup, baseline=True)
    back = setup.changed(
        actuators=[setup.actuators[0].moved((0.13, 0.015))],
        sensors=[setup.sensors[0].moved((0.02, 0.015))],
    )
    assert error(there.signal, there.baseline).min() > 0.05
    assert error(pw.simulate(back).signal, there.signal).max() < 1e-3


def test_a_plate_split_all_along_is_two_plates():
    split = pw.Delamination(at=(0.08, 0.015), size=(0.2, 0.02), depth=0.8e-3)
    setup = strip([0.06, 0.12], edges="free")
    upper = pw.simulate(setup.changed(plate=setup.plate.changed(thickness=0.8e-3)))
    both = pw.simulate(setup.changed(defects=[split]))
    assert error(both.signal, upper.signal).max() < 0.05


def test_a_crack_right_through_lets_nothing_pass():
    crack = pw.Crack(at=(0.08, 0.015), length=0.05, angle="90 deg")
    setup = with_model(strip([0.05, 0.12], defects=[crack]), "section", 0.1)
    near, far = abs(pw.simulate(setup).signal[0, 0]).max(axis=-1)
    assert far < 1e-6 * near


def test_snapshots_show_the_wave_that_the_sensors_hear():
    recording = pw.simulate(strip([0.06], frequency=4e4, disc=0.001), snapshots=30)
    field = recording.data["u_z"][0].interp(field_x=0.06).sel(field_y=0.015, method="nearest")
    heard = np.interp(field["frame_time"], recording.time, recording.signal[0, 0, 0])
    assert error(field.values, heard) < 0.1


@pytest.mark.parametrize(
    ("shape", "edges"),
    [
        ((0.07, 0.05), ["free", "clamped", "free", "free"]),
        ((0.07, 0.05), ["clamped", "simply-supported", "free", "simply-supported"]),
        (PENTAGON, "clamped"),
    ],
)
def test_held_edges_agree_with_the_plate_model_as_the_solid_says(shape, edges):
    options = {"frequency": 5e4, "disc": 0.008, "duration": 1.2e-4, "rate": 2e6, "piezo": True}
    setup = study(shape, (0.02, 0.02), [(0.05, 0.035), (0.055, 0.012)], edges=edges, **options)
    plate, solid = (pw.simulate(with_model(setup, *m)) for m in (("plate", 0.01), ("solid", 0.04)))
    assert error(solid.signal, plate.signal).max() < 1.5 * solid.attrs["numerical_error"] < 0.045


def test_a_simple_support_ends_at_a_re_entrant_corner():
    outline = [(0, 0), (0.07, 0), (0.07, 0.05), (0.033, 0.05), (0.033, 0.037), (0, 0.037)]
    options = {"frequency": 5e4, "disc": 0.008, "duration": 1.2e-4, "edges": "simply-supported"}
    setup = study(outline, (0.02, 0.02), [(0.05, 0.035), (0.055, 0.012)], **options)
    plate, solid = (pw.simulate(with_model(setup, model, 0.04)) for model in ("plate", "solid"))
    assert error(plate.signal, solid.signal).max() < 0.08  # the two tolerances


def test_a_simple_support_is_a_mirror_above_the_cut_off_too():
    options = {"frequency": 1e6, "disc": 0.001, "duration": 2.5e-5, "rate": 1e7}
    held = strip([0.01], edges=["open", "open", "open", "simply-supported"], **options)
    unbounded = with_model(strip([0.03, 0.05], **options), "section", 0.005)
    # The sensor's image lies 30 mm from the force.
    direct, image = pw.simulate(unbounded).signal[0, 0]
    assert error(direct, direct - image) > 0.3
    assert error(pw.simulate(held).signal[0, 0, 0], direct - image) < 0.02


def test_what_the_solid_cannot_do_is_refused():
    with pytest.raises(pw.InputError, match="limits are"):
        pw.simulate(strip([0.1], "solid", frequency=9e7, rate=1e9, duration=1e-5))
    slanting = study(PENTAGON, (0.02, 0.02), [(0.05, 0.035)], edges="simply-supported")
    with pytest.raises(pw.InputError, match="parallel or square"):
        pw.simulate(with_model(slanting, "solid"))


def test_auto_takes_the_plate_only_where_that_holds():
    foam = {"youngs_modulus": 3e8, "poisson_ratio": 0.3, "density": 150}
    skin = {"material": "aluminium", "thickness": 3e-4}
    bar = pw.Stiffener(
        start=(0.05, 0), end=(0.05, 0.03), width=0.01, thickness=5e-3, material="steel"
    )

    def taken(**options):
        return model_of(strip([0.1], "auto", **options))

    assert taken(stiffeners=[bar]) == taken(material=laminate("[0/45/-45/90]s")) == "plate"
    assert taken(frequency=4e5) == "solid"
    soft = pw.Attachment(at=(0.06, 0.015), diameter=0.02, thickness=3e-3, material="pmma")
    assert (taken(defects=[soft]), taken(defects=[soft], frequency=2e4)) == ("solid", "plate")
    assert taken(defects=[soft], edges="clamped") == "solid"
    assert taken(defects=[pw.Delamination(at=(0.06, 0.015), diameter=0.01)]) == "solid"
    assert taken(material={"plies": [skin, {"material": foam}, skin]}, frequency=2e4) == "solid"


def test_a_section_needs_its_transducers_in_line_and_the_plate_no_notch():
    setup = strip([0.1])
    with pytest.raises(pw.InputError, match="onto that line"):
        pw.simulate(setup.changed(sensors=[setup.sensors[0].moved((0.1, 0.025))]))
    notch = pw.Crack(at=(0.06, 0.015), length=0.01, depth=1e-3)
    with pytest.raises(pw.InputError, match="cannot express"):
        pw.simulate(with_model(setup.changed(defects=[notch]), "plate"))
