import numpy as np
import pytest
from cases import error, laminate, study, turned

import platewave as pw
from lamb.planning.alignment import misalignment


def panel(angle):
    def at(*point):
        return turned(point, angle)

    fibres = laminate("[0/60]s", angle)
    return study(
        turned([(0, 0), (0.08, 0), (0.08, 0.06), (0, 0.06)], angle),
        at(0.02, 0.02),
        [at(0.065, 0.045), at(0.06, 0.012)],
        edges="free",
        material=fibres,
        frequency=4e4,
        duration=1.5e-4,
        disc=0.006,
        tolerance=0.2,
        piezo=True,
        defects=[
            pw.Crack(start=at(0.035, 0.01), end=at(0.04, 0.025)),
            pw.Crack(at=at(0.05, 0.03), length=0.01, angle=angle + 1),
            pw.Hole(polygon=[at(0.01, 0.04), at(0.02, 0.04), at(0.02, 0.05)]),
            pw.Thinning(at=at(0.04, 0.045), size=(0.015, 0.008), remaining=1.5e-3, angle=angle),
        ],
        stiffeners=[
            pw.Stiffener(
                start=at(0.073, 0),
                end=at(0.073, 0.03),
                width=0.006,
                thickness=1e-3,
                material=fibres,
            )
        ],
    )


def test_a_study_turned_whole_gives_the_same_signals_and_a_turned_wavefield():
    square, askew = (pw.simulate(panel(angle), snapshots=2) for angle in (0, 0.6))
    assert error(askew.signal, square.signal).max() < 5e-3
    np.testing.assert_allclose(askew.get("sensor_x")[0], turned((0.065, 0.045), 0.6)[0])

    def motion(recording, point):
        field = recording.data[["u_x", "u_y"]].isel(actuator=0, frame_time=0)
        return field.interp(field_x=point[0], field_y=point[1]).to_array().values

    there = motion(askew, turned((0.028, 0.03), 0.6))
    assert error(there, turned(motion(square, (0.028, 0.03)), 0.6)) < 0.05


@pytest.mark.parametrize(
    ("outline", "angle"),
    [
        ([(0, 0), (1, 0), (1, 1), (0.2, 0.9)], 0),
        (turned([(0, 0), (2, 0), (2, 1), (0, 1)], 1.2), 1.2 - np.pi / 2),
        ([(np.cos(a), np.sin(a)) for a in np.arange(40) * np.pi / 20], 0),
    ],
)
def test_only_a_plate_that_gains_is_turned(outline, angle):
    plate = pw.Plate(outline=outline, thickness=2e-3, material="steel")
    assert misalignment(plate) == pytest.approx(angle)
