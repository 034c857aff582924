"""The impact against Hertz, Zener, an energy balance, and direct time stepping."""

import numpy as np
import pytest
from scipy import integrate
from scipy.sparse.linalg import spsolve

import tap
from lamb.plate.interpolation import interpolation
from lamb.stencil.grid import CENTRE
from lamb.stencil.stepper import Stepper
from platecore import material
from tap.contact import Hertz
from tap.specimen import Specimen


def struck(study):
    return Specimen(study).tapped(study.scan.points).impacts


def lossless(name):
    return material(name).changed(loss_factor=0)


def spectrum(impacts, omega):
    force = impacts.forces[0]
    return (
        impacts.step * np.exp(-1j * np.outer(omega, impacts.step * np.arange(len(force)))) @ force
    )


def energy_lost(impacts):
    return 5e-3 * (0.3**2 - impacts.rebound_speed[0] ** 2) / 2


def error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("name", "h"), [("PMMA", 3e-3), ("PVC", 1e-3)])
def test_a_thick_bonded_area_follows_hertz(specimen, table, name, h):
    (row,) = (row for row in table("hertz") if row["material"] == name)
    recording = tap.simulate_taps(specimen(name, h))
    assert recording.get("contact_time")[0] == pytest.approx(row["contact_time_s"], rel=5e-3)
    assert recording.get("peak_force")[0] == pytest.approx(row["peak_force_N"], rel=5e-3)
    assert recording.get("force").sum() / 48e3 == pytest.approx(2 * 5e-3 * 0.3, rel=0.01)


def test_a_hard_backing_shortens_the_contact_and_a_soft_one_lengthens_it(specimen):
    soft = {"youngs_modulus": 2e8, "poisson_ratio": 0.3, "density": 200}
    backings = {"rigid": True}, *({"material": m, "thickness": 0.04} for m in ("pvc", soft))
    hard, same, yielding = (struck(specimen("pvc", 1e-3, backing=b)).contact_time for b in backings)
    assert hard < 0.95 * same < 0.8 * yielding


def test_a_half_space_takes_the_power_that_miller_and_pursey_found(specimen):
    solid = lossless("pmma").changed(poisson_ratio=0.25)
    impacts = struck(specimen(solid, backing={"material": solid, "thickness": 0.4}))
    f = np.linspace(0, 40e3, 2000)
    conductance = 2 * 4.836 * np.pi * f**2 / (solid.density * solid.longitudinal_speed**3)
    waves = 2 * integrate.trapezoid(conductance * abs(spectrum(impacts, 2 * np.pi * f)) ** 2, f)
    assert energy_lost(impacts) == pytest.approx(waves, rel=0.03)


def test_a_wide_sheet_follows_zener_until_its_rim_answers(specimen):
    sheet, h = material("steel"), 1.5e-3
    study = specimen(sheet, h, {"diameter": 0.19}, ideal=True)
    impacts, stiffness = struck(study), Hertz.between(study.tapper, sheet).stiffness
    impedance = 8 * np.sqrt(sheet.plate_modulus * h**3 / 12 * sheet.density * h)

    def rates(_, state):
        force = stiffness * max(state[0], 0) ** 1.5
        return state[1] - force / impedance, -force / 5e-3

    time = np.arange(0, 1e-4, impacts.step)
    solution = integrate.solve_ivp(rates, (0, 1e-4), (0, 0.3), t_eval=time, rtol=1e-8, atol=1e-14)
    force = np.r_[impacts.forces[0], 0 * time][: len(time)]
    assert error(force, stiffness * solution.y[0].clip(min=0) ** 1.5) < 0.03


@pytest.mark.parametrize(("name", "h"), [("pmma", 3e-3), ("pvc", 1e-3)])
def test_the_modes_hold_the_energy_that_the_tapper_lost(specimen, name, h):
    study = specimen(lossless(name), h, {"diameter": 0.06}, ideal=True, at=(0.108, 0.105))
    impacts, (patch,) = struck(study), Specimen(study).patches
    footing, (bands, weights, _) = patch.footing(np.array(study.scan.points)), patch.short_waves
    ringing = footing.shapes[0] ** 2 @ abs(spectrum(impacts, patch.modes.omega)) ** 2 / 2
    slow = bands.omega * impacts.step < 1
    ringing += weights[slow] @ abs(spectrum(impacts, bands.omega[slow])) ** 2 / 2
    assert ringing > 0.02 * 5e-3 * 0.3**2 / 2
    assert energy_lost(impacts) == pytest.approx(ringing, rel=2e-3)


def stepped(study, patch, duration):
    """The time, force and sound from leapfrog steps of the whole grid, with the contact in each."""
    operator, point = patch.modes.operator, np.array(study.scan.points)
    row = interpolation(operator, patch.body, "w", patch.frame.local(point))
    load = row.T / patch.grid.mean_cell**2
    # No grid holds the dent right under the tip. That is the point's static compliance, less the
    # grid's own.
    stiffness, _, free = operator.matrices()
    footing = patch.footing(point)
    dent = (
        footing.shapes[0] ** 2 @ patch.modes.omega**-2
        + footing.free[0] * patch.short_waves.motion(1.0, 1)[0]
    )
    dent -= (row[:, free] @ spsolve(stiffness.tocsc(), load.toarray()[free]))[0]

    stepper = Stepper(operator)
    step = 1.9 / stepper.highest_frequency(2 * patch.body.section.plate_speed / patch.plan.cell)
    stepper.restart(step, load)
    read, hertz = stepper.reader(row), Hertz.between(study.tapper, study.sheet_material).stiffness
    time, sites = np.arange(0, duration, step), patch.modes.unknowns
    force, field = np.zeros(len(time)), np.zeros((len(time), len(sites)), np.float32)
    depth, speed = 0.0, study.tapper.speed
    for n in range(len(time)):
        field[n], overlap = stepper.state[0, sites], depth - read()[0]
        root = max(overlap, 0) ** 0.5
        for _ in range(8 * bool(root)):
            root -= (root**2 + dent * hertz * root**3 - overlap) / (
                2 * root + 3 * dent * hertz * root**2
            )
        force[n] = hertz * root**3
        speed -= step * force[n] / study.tapper.mass
        depth += step * speed
        stepper.advance(force[n : n + 1])

    aside = patch.frame.on_plate(patch.grid.position(CENTRE, sites)) - point - (0.02, 0)
    distances = np.sqrt((aside**2).sum(axis=1) + 0.03**2)
    volume = sum(
        np.interp(time - r / 343, time, w) / r for w, r in zip(field.T, distances, strict=True)
    )
    s = 2j * np.pi * np.fft.rfftfreq(len(time), step)
    fading = np.sin(np.pi / 2 * (8 * (1 - time / duration)).clip(max=1)) ** 4
    acceleration = np.fft.irfft(
        np.fft.rfft(volume * fading) * s**2 * np.exp(-((s.imag / (2 * np.pi * 21.6e3)) ** 32)),
        len(time),
    )
    return time, force, -1.204 / (2 * np.pi) * patch.grid.mean_cell**2 * acceleration


@pytest.mark.parametrize(
    ("name", "h", "void"),
    [
        ("pmma", 3e-3, {"diameter": 0.1}),
        ("pvc", 1e-3, {"size": (0.04, 0.05)}),
        ("aluminium", 1e-3, {"diameter": 0.1}),
    ],
)
def test_modes_agree_with_direct_time_stepping(specimen, name, h, void):
    study = specimen(lossless(name), h, void, ideal=True, at=(0.108, 0.105))
    modal = Specimen(study)
    modal._thud = modal._click = 0  # the grid has neither
    pressure, impacts = modal.tapped(study.scan.points)
    time, force, sound = stepped(study, modal.patches[0], 5e-3)
    mine, samples = impacts.forces[0], study.recording.time[:192]
    assert error(mine, np.interp(impacts.step * np.arange(len(mine)), time, force)) < 0.03
    assert error(pressure[0, :192], np.interp(samples, time, sound)) < 0.01
