"""Sound and the air's load against closed forms."""

import numpy as np
import pytest
from scipy import special

import tap
from lamb.sections import Layer
from lamb.stencil.grid import CENTRE, Grid
from platecore import Sampling, material
from platecore.shapes import disc
from tap import air
from tap.bonded import BondedArea
from tap.mesh import cells_inside
from tap.specimen import patches
from tap.spectra import Window

RHO, C, RADIUS = 1.204, 343.0, 0.025
OMEGA = 2 * np.pi * np.array([300, 2e3, 7e3, 11e3])


@pytest.fixture(scope="module")
def piston():
    """On the cells that a void of this size gets."""
    outline = disc((0, 0), 2 * RADIUS)
    grid = Grid.covering(outline.bounds, RADIUS / 18)
    cells = cells_inside(outline, grid)
    return grid, cells.sites, cells.areas[:, None], air.Delays(2.2 * RADIUS, OMEGA[-1])


def heard(piston, listener):
    """For a unit displacement out of the baffle."""
    grid, sites, swept, delays = piston
    points, s = grid.position(CENTRE, sites), 1j * OMEGA
    nearest, moments = air.rayleigh_moments(points, np.array([listener]), swept, delays)
    return air.sound_pressure(nearest, -moments, delays.coefficients(s), s)[0]


@pytest.mark.parametrize("z", [0.002, 0.03, 0.5])
def test_piston_on_its_axis(piston, z):
    ends = np.exp(-1j * OMEGA / C * z) - np.exp(-1j * OMEGA / C * np.hypot(z, RADIUS))
    assert heard(piston, (0, 0, z)) == pytest.approx(1j * OMEGA * RHO * C * ends, rel=0.01)


def test_piston_far_off_its_axis(piston):
    x = OMEGA / C * RADIUS * 0.6
    expected = RHO * OMEGA**2 * RADIUS**2 / (2 * 20) * abs(2 * special.j1(x) / x)
    assert abs(heard(piston, (12, 0, 16))) == pytest.approx(expected, rel=0.01)


def test_piston_impedance(piston):
    grid, sites, swept, delays = piston
    own, mutual = air.load_moments(grid, sites, swept, 1, delays)
    x = 2 * OMEGA / C * RADIUS
    exact = (
        RHO * C * np.pi * RADIUS**2 * (1 - 2 * special.j1(x) / x + 2j * special.struve(1, x) / x)
    )
    assert 1j * OMEGA * (delays.coefficients(1j * OMEGA) @ own[:, 0]) == pytest.approx(exact, 0.01)
    assert mutual[:, 0, 0] == pytest.approx(own[:, 0], abs=1e-5 * float(own.max()))


def test_a_lossless_sheet_radiates_all_the_power_put_in(specimen):
    study = specimen("aluminium", 1e-3, {"size": (0.07, 0.05)}, ideal=True, air={"cavity": False})
    (patch,), s = patches(study), 2j * np.pi * np.array([1.5e3, 6e3, 13e3])
    cosine, weight = np.polynomial.legendre.leggauss(12)
    up, around = np.meshgrid((cosine + 1) / 2, np.arange(24) * np.pi / 12)
    aside = np.sqrt(1 - up**2)
    dome = 30 * np.stack([aside * np.cos(around), aside * np.sin(around), up], axis=-1)
    shapes = patch.footing(np.array([[0.11, 0.107]])).shapes.repeat(up.size, axis=0)
    motion, pressure = patch.responses(shapes, dome.reshape(-1, 3), s)
    areas = np.tile(weight / 2, 24) * np.pi / 12 * 30**2
    assert areas @ abs(pressure) ** 2 / (RHO * C) == pytest.approx((s * motion[0]).real, rel=0.01)


def test_ringing_over_a_cavity_has_the_coupled_frequency(specimen):
    lossless = {"name": "pvc", "loss_factor": 0}
    tables = {"air": {"outside": False}, "recording": {"duration": 0.2, "sample_rate": 8e3}}
    recording = tap.simulate_taps(specimen(lossless, 1e-3, {"diameter": 0.1}, ideal=True, **tables))
    assert tap.dominant_frequency(recording)[0] == pytest.approx(306.8, rel=3e-3)


def test_a_thin_gap_is_an_isothermal_squeeze_film(specimen):
    gap, s = 1e-5, np.array([2j * np.pi * 50])
    (patch,) = patches(specimen(void={"diameter": 0.05, "depth": gap}))
    k = patch._cavity.wavenumbers[:6]
    assert k * 0.025 == pytest.approx([0, 1.8412, 1.8412, 3.0542, 3.0542, 3.8317], rel=2e-3)
    reynolds = 1 / (gap / (RHO * C**2 / 1.4) + gap**3 * k**2 / (12 * 1.818e-5 * s))
    assert patch._cavity.stiffness(s)[0, :6] == pytest.approx(reynolds, rel=2e-3)


def test_a_void_at_the_side_is_open_there(specimen):
    (patch,) = patches(specimen(void={"at": (0, 0.1), "size": (0.1, 0.04)}))
    assert patch._cavity.wavenumbers[0] == pytest.approx(np.pi / 2 / 0.05, rel=0.02)


def test_a_thin_gap_joins_enough_modes(specimen):
    study = specimen("pvc", 1e-3, {"diameter": 0.056, "depth": 1e-4}, at=(0.108, 0.105))
    usual, fine = (
        tap.simulate_taps(study.changed(solver={"tolerance": t})).signal for t in (0.02, 0.007)
    )
    assert np.linalg.norm(usual - fine) < 0.03 * np.linalg.norm(fine)
    (patch,) = patches(study)
    patch._coupled = len(patch.modes.omega)
    joined = tap.simulate_taps(study).signal
    del patch._coupled  # the patch is kept for other tests
    assert np.linalg.norm(usual - joined) < 0.005 * np.linalg.norm(joined)


def test_a_bonded_layer_sounds_as_the_volume_that_it_loses():
    sheet, block = material("steel"), material("pmma").changed(loss_factor=0)
    area = BondedArea(Layer(sheet, 1e-3), tap.Backing(material=block, thickness=0.01))
    s, distance = np.array([5 + 2j * np.pi * 500]), np.hypot(0.3, 0.4)
    volume = sum(
        h / (m.density * m.longitudinal_speed**2) for m, h in ((sheet, 1e-3), (block, 0.01))
    )
    expected = -RHO * s**2 * volume * np.exp(-s * distance / C) / (2 * np.pi * distance)
    assert area.sound((0.3, 0, 0.4), s) == pytest.approx(expected, rel=0.03)


def test_the_click_is_two_opposed_dipoles():
    tapper = tap.Tapper(mass=5e-3, tip_radius=3e-3, speed=0.3)
    volume, k, far = 5e-3 / 7850, 3.0, 1.9
    lift = (3 * volume / (4 * np.pi)) ** (1 / 3)

    def source(z):  # the potential of a point source at this height
        return np.exp(-1j * k * (far - z)) / (4 * np.pi * (far - z))

    dipoles = sum(
        side * (source(side * lift + 1e-6) - source(side * lift - 1e-6)) for side in (1, -1)
    )
    expected = RHO * 1.5 * volume / 5e-3 * dipoles / 2e-6
    assert air.click(tapper, (0, 0, far), np.array([1j * k * C])) == pytest.approx(expected, 0.01)


def test_the_record_keeps_time_zero_and_undamped_ringing():
    window = Window(Sampling(samples=1024, sample_rate=48e3))
    omega, time = 2 * np.pi * 1234, window.sampling.time
    ringing = window.record(omega**3 / (window.s**2 + omega**2) / (window.s + omega) ** 2)
    exact = ((1 + omega * time) * np.exp(-omega * time) - np.cos(omega * time)) / 2
    assert ringing == pytest.approx(exact, abs=1e-3)
