"""The discrete plate itself: its energy, its modes, and the kernel against the array form."""

import numba
import numpy as np
import pytest
import shapely
from cases import turned
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import eigsh

import platewave as pw
from lamb.planning.resolution import INSETS, highest_frequency
from lamb.plate.assembly import Contraction, assemble
from lamb.plate.body import plate_body
from lamb.plate.interpolation import interpolation
from lamb.plate.raster import rasterised
from lamb.sections import shear_factor
from lamb.stencil.grid import BENDING, CENTRE, STRETCHING, X_FACE, Grid
from lamb.stencil.stepper import Stepper

FEATURES = [
    pw.Crack(at=(0.04, 0.07), length=0.03, angle=0.4),
    pw.Hole(at=(0.07, 0.02), diameter=0.012),
    pw.Hole(at=(0.02, 0.03), size=(0.02, 0.0005), angle=1.0),
    pw.Thinning(at=(0.05, 0.045), diameter=0.015, remaining=1.2e-3),
    pw.Attachment(at=(0.08, 0.08), diameter=0.02, thickness=2e-3, material="pmma"),
    pw.Stiffener(start=(0.1, 0), end=(0.09, 0.05), width=0.008, thickness=5e-3, material="steel"),
]
ALL_FIELDS = [BENDING, STRETCHING, BENDING + STRETCHING]


def built(plate, features=(), fields=BENDING, cell=2e-3, dtype=float, inset=0.3):
    body = plate_body(plate, features, shear_factor(plate.material))
    grid = Grid.covering(body.solid.bounds, cell, insets=(inset,) * 4)
    return body, assemble(body, grid, fields, Contraction(4e-7, 3e6), dtype, omega=1e5)


def aluminium(edges="free", **shape):
    return pw.Plate(thickness=2e-3, material="aluminium", edges=edges, **shape)


def loaded(fields, size=(0.11, 0.1), features=FEATURES):
    plate = aluminium(["free", "clamped", "simply-supported", "free"], size=size)
    body, operator = built(plate, features, fields, dtype=np.float32)
    stepper = Stepper(operator)
    step = 1.96 / stepper.highest_frequency(highest_frequency(body.section, operator.grid, fields))
    load = 1e13 * interpolation(operator, body, fields[0], np.array([[0.03, 0.05]])).T
    stepper.restart(step, load)
    return stepper, load.toarray().reshape(operator.shape)


def frequencies(operator, count):
    stiffness, mass, _ = operator.matrices()
    squares = eigsh(stiffness.tocsc(), count, mass.tocsc(), sigma=-1e4, return_eigenvectors=False)
    return np.sqrt(abs(np.sort(squares))) / (2 * np.pi)


@pytest.mark.parametrize("fields", ALL_FIELDS)
def test_the_kernel_follows_the_array_form(fields):
    stepper, load = loaded(fields)
    drive = np.sin(0.05 * np.arange(251)) ** 3
    stepper.advance(drive)
    *_, state = stepper.operator.steps(stepper.time_step, load, drive)
    assert np.all(abs(stepper.state - state).max(axis=1) < 2e-4 * abs(state).max(axis=1))


def test_threads_strips_and_bands_change_no_bit():
    stepper, _ = loaded(BENDING + STRETCHING, size=(0.9, 0.3))
    start = 1e-3 * np.random.default_rng(1).standard_normal(stepper.state.shape)
    states, most = [], numba.config.NUMBA_NUM_THREADS
    for threads, lengths in ((1, [1] * 30), (most, [30])):
        numba.set_num_threads(threads)
        stepper.restart(stepper.time_step)
        stepper.state[:] = start
        for length in lengths:
            stepper.advance(np.zeros(length))
        states.append(stepper.state.copy())
    np.testing.assert_array_equal(*states)


def test_energy_is_conserved_without_damping():
    stepper, load = loaded(BENDING + STRETCHING, features=[f for f in FEATURES if f != FEATURES[4]])
    (stiffness, mass, free), step = stepper.operator.matrices(), stepper.time_step

    def energy(before, after):
        before, after = before.ravel()[free].astype(float), after.ravel()[free].astype(float)
        return (after - before) @ mass @ (after - before) / step**2 + after @ stiffness @ before

    drive = np.r_[np.sin(np.pi * np.arange(60) / 60), np.zeros(140)]
    states = list(stepper.operator.steps(step, load, drive))
    first = energy(*states[70:72])
    assert energy(*states[-2:]) == pytest.approx(first, rel=1e-9)
    stepper.advance(np.r_[drive, np.zeros(30_000)])
    before = stepper.state.copy()
    stepper.advance(np.zeros(1))
    assert energy(before, stepper.state) == pytest.approx(first, rel=1e-3)


def test_the_measured_highest_frequency_is_the_true_one():
    stepper, _ = loaded(BENDING)
    stiffness, mass, _ = stepper.operator.matrices()
    highest = eigsh(stiffness, 1, mass.tocsc(), return_eigenvectors=False, tol=1e-6)[0] ** 0.5
    assert stepper.time_step * highest / 2 == pytest.approx(0.98, abs=0.01)


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4])
def test_a_free_plate_has_its_exact_frequencies_at_any_angle(angle):
    outline = turned([(0, 0), (0.3, 0), (0.3, 0.204), (0, 0.204)], angle)
    found = frequencies(built(aluminium(outline=outline), cell=5e-3)[1], 9)
    assert np.all(found[:3] < 0.1)
    np.testing.assert_allclose(
        found[3:], [105.98, 116.67, 246.38, 263.70, 309.10, 361.01], rtol=4e-3
    )


@pytest.mark.parametrize(("angle", "order"), [(0, 3), (0.5, 2)])
def test_a_simply_supported_plate_converges_to_naviers_solution(angle, order):
    plate = aluminium(
        "simply-supported", outline=turned([(0, 0), (0.1, 0), (0.1, 0.08), (0, 0.08)], angle)
    )
    k = (
        np.sort(np.hypot(*np.meshgrid(np.arange(1, 6) / 0.1, np.arange(1, 6) / 0.08)), None)[:10]
        * np.pi
    )
    errors = []
    for cell in (6e-3, 3e-3):
        body, operator = built(plate, cell=cell, inset=INSETS["simply-supported"])
        exact = body.section.flexural_mode(k)[0] / (2 * np.pi)
        errors.append(abs(frequencies(operator, 10) / exact - 1).max())
    assert errors[1] < 2e-3
    assert errors[0] / errors[1] > 2**order


def test_a_thin_clamped_disc_has_its_textbook_frequencies():
    outline = shapely.Point(0, 0).buffer(0.1, quad_segs=64).exterior.coords[:-1]
    body, operator = built(aluminium("clamped", outline=outline).changed(thickness=5e-4), cell=4e-3)
    scale = np.sqrt(body.section.bending_stiffness / body.section.mass) / (2 * np.pi * 0.1**2)
    np.testing.assert_allclose(
        frequencies(operator, 6)[[0, 1, 3, 5]] / scale, [10.2158, 21.260, 34.877, 39.771], rtol=5e-3
    )


@pytest.mark.parametrize(
    "cut", [{"kind": "crack", "length": 0.3}, {"kind": "hole", "size": (0.3, 4e-4)}]
)
def test_a_cut_right_across_leaves_two_free_plates(cut):
    kind = pw.Crack if cut["kind"] == "crack" else pw.Hole
    whole = built(
        aluminium(size=(0.15, 0.1)), [kind(at=(0.075, 0.05), angle=1.2, **cut)], cell=3e-3
    )[1]
    shift = 0.05 / np.tan(1.2)
    half = built(
        aluminium(outline=[(0, 0), (0.075 - shift, 0), (0.075 + shift, 0.1), (0, 0.1)]), cell=3e-3
    )[1]
    found = frequencies(whole, 12)
    assert np.all(found[:6] < 1)
    np.testing.assert_allclose(found[6:], np.repeat(frequencies(half, 6)[3:], 2), rtol=0.01)


stars = st.lists(st.floats(0.02, 0.05), min_size=5, max_size=9).map(
    lambda radii: [
        (r * np.cos(a), r * np.sin(a))
        for r, a in zip(radii, np.linspace(0, 2 * np.pi, len(radii) + 1), strict=False)
    ]
)


@given(stars)
def test_the_raster_holds_any_polygons_area_and_centroid(corners):
    polygon = shapely.Polygon(corners)
    grid = Grid.covering(polygon.bounds, 3e-3)
    share, _, moment, _ = rasterised(polygon, grid, X_FACE)
    assert share.sum() * grid.mean_cell**2 == pytest.approx(polygon.area, rel=1e-6)
    first = share @ grid.position(X_FACE, np.arange(grid.size)) + moment.sum(axis=0) * grid.cell
    assert first / share.sum() == pytest.approx(polygon.centroid.coords[0], abs=1e-7)


@settings(max_examples=15)
@given(stars, st.floats(0, 3), st.sampled_from(["free", "clamped", "simply-supported"]))
def test_any_outline_keeps_its_mass_and_a_long_time_step(corners, angle, edges):
    crack = pw.Crack(at=(0.001, 0), length=0.015, angle=angle)
    body, operator = built(
        aluminium(edges, outline=corners), [crack], BENDING + STRETCHING, dtype=np.float32
    )
    grid = operator.grid
    if edges == "free":
        assert operator.mass["w", "w"].sum() * grid.mean_cell**2 == pytest.approx(
            5.4 * body.solid.area, rel=3e-3
        )
        sites = np.r_[: grid.size, operator.homes]
        tilted = np.zeros(operator.shape)
        tilted[0], tilted[1] = grid.position(CENTRE, sites)[:, 0], -grid.cell[0]
        assert (
            abs(operator.elastic_force(tilted)).max() < 1e-9 * body.section.shear / grid.mean_cell
        )
    bulk = highest_frequency(body.section, grid, operator.fields)
    assert Stepper(operator).highest_frequency(bulk) < 1.5 * bulk
