import numpy as np
import pytest
from cases import COIN, TABLES, error, study, table, with_tolerance
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import hankel1e

import platewave as pw
from lamb import simulation
from lamb.modes.waves import Waves
from lamb.planning.resolution import resolutions
from lamb.plate.solver import Solver
from lamb.scattering import joints, problem
from lamb.scattering.echoes import Echoes
from lamb.scattering.hankel import _scaled_pair
from lamb.scattering.mirrors import mirrors_of
from lamb.scattering.ring import Ring
from platecore.files import cache_folder

SENSORS = [(0.06, 0.1), (0.1, 0.16), (0.14, 0.05)]
HOLE = pw.Hole(at=(0.25, 0.12), diameter=0.03)


def panel(**options):
    return study((0.3, 0.2), (0.08, 0.07), SENSORS, **{"duration": 5e-4, "rate": 2e5, **options})


def solved(setup, defect):
    return pw.simulate(setup.changed(defects=[*setup.defects, defect]), baseline=True).scattered


@given(st.floats(-3, 2.5), st.floats(0, 2))
def test_the_quick_hankel_functions_are_scipys(magnitude, angle):
    x = 10**magnitude * np.exp(1j * angle)
    np.testing.assert_allclose(_scaled_pair(x), hankel1e([0, 1], x), rtol=2e-6)


@pytest.mark.parametrize("name", ["scatter_hole_mindlin", "scatter_coin_mindlin"])
def test_the_closed_form_matches_the_bessel_series(name):
    setup = TABLES[name][0]
    engine = pw.Scattering(setup.changed(defects=[]))
    assert engine.methods(setup.defects) == ["closed form"]
    # Plate theory's own amplitude, which the tables keep, is 1.27 % above elasticity's.
    assert error(1.0127 * engine.scattered(setup.defects)[0, 0], table(name)).max() < 0.003


@pytest.mark.parametrize("name", ["point_load_al_2mm_20kHz", "point_load_al_2mm_100kHz"])
def test_the_closed_form_baseline_is_exact_elasticity(name):
    assert error(pw.Scattering(TABLES[name][0]).baseline()[0], table(name)).max() < 0.003


@pytest.mark.parametrize(
    ("defect", "options"),
    [
        (COIN.moved((0.2, 0.12)), {"material": {"name": "aluminium", "loss_factor": 0.02}}),
        (
            pw.Thinning(at=(0.2, 0.12), diameter=0.03, remaining=2e-3, face="bottom"),
            {"piezo": True, "frequency": 70e3, "thickness": 3e-3, "duration": 1.8e-4, "rate": 1e6},
        ),
    ],
)
def test_the_closed_form_matches_a_solve_for_one_sided_defects(defect, options):
    setup = panel(**options)
    assert error(pw.Scattering(setup).scattered([defect]), solved(setup, defect)).max() < 0.04


def joined(setup, defects, **options):
    engine = pw.Scattering(setup, **options)
    return engine.signals(engine.joined(defects))


def counted_solves(monkeypatch):
    solves, probed = [], Solver.probed
    monkeypatch.setattr(Solver, "probed", lambda *given: solves.append(1) or probed(*given))
    return solves


def test_pristine_fields_with_the_return_match_a_solve_near_an_edge():
    setup = panel(edges="free")
    full = solved(with_tolerance(setup, 0.014), HOLE)
    assert error(joined(setup, [HOLE]), full).max() < 0.04
    assert error(joined(setup, [HOLE], returns=False), full).min() > 0.07


def test_behind_a_stiffener_the_waves_in_the_plane_return_too(monkeypatch):
    bar = pw.Stiffener(
        start=(0.09, 0.005), end=(0.09, 0.115), width=0.02, thickness=3e-3, material="steel"
    )
    options = {"duration": 4e-4, "rate": 2e5, "tolerance": 0.04}
    setup = study((0.17, 0.12), (0.04, 0.05), [(0.03, 0.09)], stiffeners=[bar], **options)
    coin = COIN.moved((0.145, 0.07))
    # One grid for all, so that its own error at the bar drops out.
    grids = resolutions(
        setup.changed(defects=[coin]), Waves.of(setup.plate, [setup.excitation], 0.04)
    )
    for module in (problem, simulation):
        monkeypatch.setattr(module, "resolutions", lambda *_, **__: grids)
    full = solved(setup, coin)
    assert error(joined(setup, [coin]), full) < 0.05
    monkeypatch.setattr(joints, "is_seen_in_plane", lambda _: False)
    monkeypatch.setattr(Echoes, "s0_reverberates", lambda *_: False)
    assert error(joined(setup, [coin]), full) > 0.07


def test_another_layout_finds_the_returns_solved(monkeypatch):
    setup = panel(edges="free", tolerance=0.1)
    joined(setup, [HOLE])
    fewer, solves = setup.changed(sensors=setup.each_sensor[1:]), counted_solves(monkeypatch)
    shared = joined(fewer, [HOLE])
    assert len(solves) <= 6  # three transducers, in bending and in stretching
    monkeypatch.setenv("PLATEWAVE_CACHE", str(cache_folder("empty")))
    np.testing.assert_array_equal(joined(fewer, [HOLE]), shared)
    assert len(solves) > 15


def test_neighbours_share_the_solves_of_their_returns(monkeypatch):
    options = {"edges": "free", "piezo": True, "frequency": 35e3, "duration": 3e-4, "rate": 4e5}
    setup = study((0.2, 0.16), (0.05, 0.04), [(0.17, 0.03), (0.04, 0.12)], **options)
    stud = pw.Attachment(at=(0.14, 0.11), diameter=0.015, thickness=3e-3, material="steel")
    studs = stud.changed(at=pw.Grid(centre=stud.centre, shape=(5, 5), pitch=4e-3).points).each()
    solves = counted_solves(monkeypatch)
    assert set(pw.Scattering(setup).methods(studs)) == {"pristine fields"}
    shared = joined(setup, studs)
    assert len(solves) < 70  # 13 for each of them would be 325
    for corner in (0, 24):
        full = solved(setup, studs[corner]).ravel()
        assert error(shared[corner].ravel(), full) < 0.09
    assert error(joined(setup, studs, returns=False)[24].ravel(), full) > 0.15


def test_mirrored_places_share_their_solves_and_change_nothing(monkeypatch):
    corners = pw.Grid(centre=(0.12, 0.08), shape=(2, 2), pitch=(0.04, 0.03)).points
    options = {"edges": "free", "duration": 4e-4, "rate": 2e5, "tolerance": 0.05}
    setup = study((0.24, 0.16), corners[3], corners[:3], **options)
    holes = HOLE.changed(
        at=None, grid={"centre": (0.12, 0.08), "shape": (2, 2), "pitch": (0.15, 0.07)}
    )
    solves, shared = counted_solves(monkeypatch), joined(setup, holes.each())
    assert len(solves) == 2 + 2 * 9  # a transducer of each kind; one place, and it alone
    monkeypatch.setattr(problem, "mirrors_of", lambda setup: mirrors_of(setup)[:1])
    apart = joined(setup, holes.each())
    assert error(shared, apart).max() < 0.02


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({}, 4),
        ({"edges": {"left": "clamped"}}, 2),
        ({"defects": [HOLE.changed(at=[(0.25, 0.1), (0.05, 0.1)], diameter=0.01)]}, 4),
        ({"defects": [HOLE.moved((0.26, 0.1)), COIN.changed(at=(0.04, 0.1), diameter=0.03)]}, 2),
        ({"defects": [pw.Crack(at=(0.15, 0.1), length=0.02, angle=0.3)]}, 2),
        ({"defects": [HOLE]}, 1),
        ({"material": {"layup": "[30]", "ply": "cfrp"}}, 1),
    ],
)
def test_only_what_leaves_the_plate_alike_is_a_mirror(changes, count):
    setup = study((0.3, 0.2), (0.1, 0.05), [(0.2, 0.15)], **changes)
    assert len(mirrors_of(setup)) == count


@pytest.mark.parametrize(
    ("defect", "material"),
    [
        (pw.Hole(at=(0.13, 0.07), size=(0.03, 0.02), angle=1), "aluminium"),
        (
            pw.Thinning(
                polygon=[(0.11, 0.05), (0.145, 0.06), (0.12, 0.085)], remaining=1.5e-3, face="both"
            ),
            {"layup": "[0/90]s", "ply": "gfrp"},
        ),
    ],
)
def test_a_ring_of_sources_joins_any_shape_in_any_plate(defect, material):
    options = {"material": material, "duration": 4.5e-4, "rate": 2e5, "tolerance": 0.08}
    setup = study((0.2, 0.15), (0.03, 0.03), [(0.04, 0.11), (0.19, 0.13)], **options)
    assert error(joined(setup, [defect]), solved(setup, defect)).max() < 0.08


def test_a_ring_of_sources_takes_in_edges_and_transducers_that_are_close(monkeypatch):
    options = {"edges": "free", "piezo": True, "frequency": 35e3, "duration": 3e-4, "rate": 4e5}
    sensors = [(0.124, 0.1), (0.04, 0.04)]
    setup = study((0.18, 0.14), (0.11, 0.086), sensors, tolerance=0.03, **options)
    patch = pw.Attachment(at=(0.11, 0.1), size=(0.016, 0.016), thickness=2e-3, material="steel")
    # A hinge would take three times the cells, and is no part of the ring.
    monkeypatch.setattr("lamb.steps.equivalents.hinged", lambda plate, step, waves: (step, 0))
    monkeypatch.setattr("lamb.planning.numerical_error._at_hinge", lambda *_: 0)
    full = solved(setup, patch)
    assert error(joined(setup, [patch]), full).max() < 0.06
    # Many positions round a sensor share their solves, and get what each would alone.
    engine, turns = pw.Scattering(setup), np.exp(1j * np.arange(20))
    ring = engine._joint(patch.moved((0, 0))).local
    around = tuple((0.04 + 0.016 * z.real, 0.04 + 0.016 * z.imag) for z in turns)
    shared, alone = (
        engine.signals(ring.near_fields(around[0], centres)[1].T[1].conj()).ravel()
        for centres in (around, around[:1])
    )
    assert 0 < error(shared, alone) < 0.1
    monkeypatch.setattr(Ring, "near_fields", lambda *_: None)
    assert error(joined(setup, [patch]), full).min() > 0.12


def test_a_defect_is_solved_by_the_model_that_can_express_it():
    options = {"duration": 1e-4, "frequency": 60e3, "edges": "free", "tolerance": 0.2}
    setup = study((0.06, 0.04), (0.012, 0.02), [(0.048, 0.02)], disc=0.006, **options)
    notch = pw.Crack(at=(0.03, 0.02), length=0.01, angle=1.5, depth=1e-3)
    recording = pw.simulate(setup.changed(defects=[notch]), baseline=True)
    assert recording.attrs["model"] == "solid"
    assert error(pw.Scattering(setup).scattered([notch]), recording.scattered) < 0.01


def test_each_case_takes_the_cheapest_method_that_holds():
    array = pw.Grid(centre=(0.9, 0.6), shape=(3, 3), pitch=0.03).points
    setup = study((1.2, 1.2), array, array, edges="free", duration=5e-4)
    by_edge = [COIN.moved((1.14, y)) for y in np.linspace(0.5, 0.7, 12)]
    others = [
        COIN.moved((0.75, 0.6)),
        COIN.moved((1.185, 0.6)),
        COIN.moved((0.9, 0.61)),
        pw.Crack(at=(0.75, 0.6), length=0.02),
    ]
    engine = pw.Scattering(setup)
    assert engine.methods(by_edge + others) == 12 * ["pristine fields"] + ["closed form"] + 3 * [
        "full solve"
    ]
    assert engine.methods(by_edge[:1]) == ["full solve"]
    assert pw.Scattering(setup, method="full").methods(others[:1]) == ["full solve"]


@pytest.mark.parametrize(
    "options",
    [
        {"edges": "free", "duration": 2e-3},
        {"defects": [pw.Hole(at=(0.24, 0.12), diameter=0.02)]},
        {
            "stiffeners": [
                pw.Stiffener(
                    start=(0.25, 0.05),
                    end=(0.25, 0.15),
                    width=0.01,
                    thickness=2e-3,
                    material="steel",
                )
            ]
        },
    ],
)
def test_whatever_can_answer_in_time_rules_out_the_closed_form(options):
    assert pw.Scattering(panel(**options)).methods([COIN.moved((0.2, 0.12))]) != ["closed form"]


def test_one_set_of_spectra_serves_several_bursts():
    bursts = [pw.Burst(frequency=f) for f in (15e3, 25e3)]
    engine = pw.Scattering(panel(), bursts)
    for burst in bursts:
        alone = pw.Scattering(panel().changed(excitation=burst))
        assert error(engine.scattered([HOLE], burst), alone.scattered([HOLE])).max() < 0.003
    with pytest.raises(pw.InputError, match="band"):
        engine.baseline(pw.Burst(frequency=60e3))


def test_a_full_solve_is_cached_without_changing_a_bit():
    setup = panel(edges="free", tolerance=0.1)

    def scattered(setup):
        return pw.Scattering(setup, method="full").scattered([HOLE])

    first = scattered(setup)
    assert error(first, solved(setup, HOLE)).max() < 2e-3
    np.testing.assert_array_equal(scattered(setup), first)
    for entry in cache_folder("results").glob("fields-*.npz"):
        entry.write_bytes(entry.read_bytes()[:200])
    np.testing.assert_array_equal(scattered(setup), first)
    warmer = setup.changed(plate=setup.plate.changed(temperature="60 degC"))
    assert error(scattered(warmer), first).min() > 0.05


def test_a_hole_under_a_sensor_is_refused():
    with pytest.raises(pw.InputError, match="overlaps the hole"):
        pw.Scattering(panel()).scattered([HOLE.moved(SENSORS[0])])
