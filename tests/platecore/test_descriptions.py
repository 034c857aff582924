import math
import tomllib

import numpy as np
import pytest
from cases import study
from hypothesis import given
from hypothesis import strategies as st

import platewave as pw
from platecore.units import to_si


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("30 mm", "m", 0.03),
        ("2,5mm", "m", 2.5e-3),
        ("0,125 in", "m", 3.175e-3),
        (" 20 KHZ ", "Hz", 20e3),
        ("1 MS/s", "Hz", 1e6),
        ("700 µs", "s", 7e-4),
        ("2.7 g/cm3", "kg/m^3", 2700),
        ("70000 N/mm²", "Pa", 70e9),
        ("68 °F", "K", 293.15),
        ("90°", "rad", math.pi / 2),
        ("1e-3", "m", 1e-3),
    ],
)
def test_quantities_as_people_type_them(text, unit, value):
    assert to_si(text, unit) == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize("text", ["1,200 mm", "2 kHz", "two mm", "1 200 mm", "nan", True, math.inf])
def test_an_unclear_length_is_refused(text):
    with pytest.raises(pw.InputError):
        to_si(text, "m")


@given(st.text("0123456789.,e-+ mkHz°/*^()", max_size=9))
def test_any_text_gives_a_number_or_a_message(text):
    try:
        assert math.isfinite(to_si(text, "m"))
    except pw.InputError as error:
        assert str(error)


def test_grid_points_run_along_x_first():
    grid = pw.Grid(centre=(1, 1), shape=(3, 2), pitch="100 mm")
    assert grid.points[:4] == ((0.9, 0.95), (1, 0.95), (1.1, 0.95), (0.9, 1.05))
    assert len(grid.changed(shape=(4, 5), border_only=True).points) == 14


def test_shapes_turn_and_move_about_their_centres():
    bar = pw.Shape(at=(1, 2), size=(0.2, 0.1), angle="90 deg")
    assert bar.geometry.bounds == pytest.approx((0.95, 1.9, 1.05, 2.1))
    triangle = pw.Shape(polygon=[(0, 0), (0.3, 0), (0, 0.3)])
    assert triangle.moved((1.1, 0.1)).geometry.bounds == pytest.approx((1, 0, 1.3, 0.3))
    assert pw.Shape(at=(0, 0), diameter=0.1).geometry.area == pytest.approx(math.pi * 0.05**2)


def test_a_burst_is_a_windowed_tone_from_time_zero():
    t = np.array([-1e-5, 1.1e-4, 2.6e-4])
    expected = [0, math.sin(2 * math.pi * 2.2) * math.sin(math.pi * 2.2 / 5) ** 2, 0]
    assert pw.Burst(frequency="20 kHz")(t) == pytest.approx(expected)


def test_a_study_survives_its_own_file():
    original = study(
        [(0, 0), (0.3, 0), (0.2, 0.2)],
        (0.15, 0.05),
        [(0.2, 0.1)],
        edges=["Simply supported", "open", "free"],
        piezo=True,
        defects=[pw.Crack(start=(0.05, 0.01), end=(0.08, 0.02))],
    ).changed(excitation=pw.Waveform(samples=np.hanning(30), sample_rate=1e6))
    assert pw.Study(**tomllib.loads(original.to_toml())) == original


def test_a_temperature_that_would_do_nothing_is_refused():
    material = {"youngs_modulus": 7e10, "poisson_ratio": 0.3, "density": 2700}
    with pytest.raises(pw.InputError, match="modulus_per_kelvin"):
        pw.Plate(size=(1, 1), thickness=2e-3, material=material, temperature="50 degC")


def test_a_grid_leaves_out_its_points_on_a_cut_out():
    window = pw.Hole(at=(0.15, 0.1), size=(0.092, 0.04))
    plate = pw.Plate(size=(0.3, 0.2), thickness=2e-3, material="aluminium", features=[window])
    row = {"centre": (0.15, 0.1), "shape": (5, 1), "pitch": 0.05}
    setup = study((0.3, 0.2), (0.03, 0.03), [(0.2, 0.03)]).changed(
        plate=plate,
        sensors=[pw.Displacement(grid=row, diameter=0.01)],
        damage=pw.Thinning(grid=row, diameter=0.01, remaining=1e-3),
    )
    assert [x for x, _ in setup.sensors[0].points] == [0.05, 0.25]
    assert [x for x, _ in setup.damage.points] == [0.05, 0.1, 0.2, 0.25]
    with pytest.raises(pw.InputError, match="overlaps the hole"):
        setup.changed(sensors=[pw.Displacement(at=pw.Grid(**row).points, diameter=0.01)])


def test_a_written_study_takes_more_tables():
    text = study((0.3, 0.2), (0.03, 0.03), [(0.2, 0.03)]).to_toml()
    assert "size = [0.3, 0.2]" in text
    text += '[[defects]]\nkind = "hole"\nat = [0.1, 0.1]\ndiameter = 0.01\n'
    assert pw.Study(**tomllib.loads(text)).defects == (pw.Hole(at=(0.1, 0.1), diameter=0.01),)
