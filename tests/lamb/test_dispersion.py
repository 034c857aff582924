import numpy as np
import pytest
from cases import columns, rayleigh_lamb, table
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import jn_zeros

import platewave as pw
from lamb.modes.curves import fundamental

ALUMINIUM, STEEL = pw.material("aluminium"), pw.material("steel")
SHEET = [pw.Layer(ALUMINIUM, 2e-3)]


def test_speeds_match_the_exact_table():
    frequencies = columns("dispersion_al_2mm")[0]
    curves = pw.dispersion(SHEET, frequencies)
    modes = [curves[name] for name in ("A0", "S0", "A1", "S1", "SH0")]
    ours = [speed for mode in modes for speed in (mode.phase_speed, mode.group_speed)]
    np.testing.assert_allclose(ours, table("dispersion_al_2mm"), rtol=1e-6)


@given(st.floats(-0.3, 0.48), st.floats(0.05, 5))
def test_modes_are_exactly_the_roots_of_rayleigh_lamb(poisson_ratio, wavelengths):
    material = ALUMINIUM.changed(poisson_ratio=poisson_ratio)
    frequency = 1.0001 * wavelengths * material.shear_speed / 2e-3
    omega, curves = 2 * np.pi * frequency, pw.dispersion([(material, 2e-3)], frequency)
    for family in "AS":
        ours = np.array(
            [m.wavenumber[0] for n, m in curves.modes.items() if n[0] == family and "H" not in n]
        )

        def sign(k, family=family):
            return np.sign(sum(rayleigh_lamb(k, omega, material, 2e-3, family == "S")))

        assert np.all(sign(ours * (1 - 1e-6)) != sign(ours * (1 + 1e-6)))
        assert np.count_nonzero(np.diff(sign(np.linspace(1e-3, 1.5 * ours.max(), 20_000)))) == len(
            ours
        )


def test_shear_horizontal_modes_follow_their_closed_form():
    curves = pw.dispersion(SHEET, 3e6)
    for order in range(4):
        exact = np.sqrt(
            (2 * np.pi * 3e6 / ALUMINIUM.shear_speed) ** 2 - (order * np.pi / 2e-3) ** 2
        )
        assert curves[f"SH{order}"].wavenumber == pytest.approx(exact, rel=1e-8)
    assert "SH4" not in curves.modes


def test_the_backward_part_of_s1_has_its_own_name():
    curves = pw.dispersion(SHEET, 1.48e6)
    assert curves["S1b"].group_speed < 0 < curves["S1"].group_speed


def test_a_value_does_not_depend_on_the_other_frequencies():
    alone, among = (pw.dispersion(SHEET, f)["A1"].phase_speed for f in ([1e6], [1e3, 1e6, 9e6]))
    assert alone[0] == among[1]
    assert np.isnan(among[0])


def test_a_very_thin_plate_bends_as_kirchhoff_says():
    exact = (2 * np.pi) ** 0.5 * (ALUMINIUM.plate_modulus * 4e-6 / 12 / ALUMINIUM.density) ** 0.25
    assert pw.dispersion(SHEET, 1.0)["A0"].phase_speed == pytest.approx(exact, rel=1e-5)


def test_dividing_a_layer_changes_only_the_names():
    def wavenumbers(layers):
        return sorted(mode.wavenumber[0] for mode in pw.dispersion(layers, 2e6).modes.values())

    assert wavenumbers([(ALUMINIUM, 0.5e-3), (ALUMINIUM, 1.5e-3)]) == pytest.approx(
        wavenumbers(SHEET), rel=1e-8
    )


def test_a_bimetal_stretches_by_the_rule_of_mixtures():
    curves = pw.dispersion([(ALUMINIUM, 1e-3), (STEEL, 1e-3)], 2e3)
    exact = np.sqrt((ALUMINIUM.plate_modulus + STEEL.plate_modulus) / (2700 + 7850))
    assert curves["L1"].phase_speed == pytest.approx(exact, rel=1e-4)


def test_a_long_flexural_wave_keeps_its_sections_plane():
    curves = pw.dispersion(SHEET, 1e3)
    z, motion = curves.shape("A0", 1e3)
    np.testing.assert_allclose(motion[:, 2], 1, atol=2e-3)
    np.testing.assert_allclose(motion[:, 0], 1j * curves["A0"].wavenumber * z, atol=1e-4)


def test_a_piezo_disc_is_silent_where_its_rim_meets_a_node():
    curves = pw.dispersion(SHEET, np.linspace(50e3, 300e3, 251))
    strain = curves.tuning(pw.Piezo(at=(0, 0), diameter=0.01))["A0"]
    assert curves["A0"].wavenumber[strain.argmin()] * 0.005 == pytest.approx(
        jn_zeros(1, 1)[0], rel=3e-3
    )


@pytest.mark.parametrize("family", ["A", "S", "SH"])
def test_the_quick_fundamental_modes_are_the_exact_ones(family):
    frequency = np.array([1e3, 1e5, 7e5])
    quick, exact = (
        fundamental(SHEET[0], family, frequency),
        pw.dispersion(SHEET, frequency)[f"{family}0"],
    )
    np.testing.assert_allclose(quick.wavenumber, exact.wavenumber, rtol=1e-6)
    np.testing.assert_allclose(abs(quick.along), abs(exact.along), rtol=1e-3)
