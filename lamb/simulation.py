"""From a described test to its recording."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lamb.matching.laminates import plate_holds
from lamb.modes.waves import Waves
from lamb.planning.alignment import misalignment, turned
from lamb.planning.model_error import model_errors
from lamb.planning.numerical_error import Feature
from lamb.planning.resolution import Resolution, resolutions
from lamb.plate.solver import Solver
from lamb.probing.prober import Prober, Report
from lamb.probing.snapshots import check_snapshots, wavefield
from lamb.probing.spectra import Synthesis
from lamb.solid.resolution import SolidResolution, solid_resolution, takes_edges
from lamb.solid.solver import SolidSolver
from lamb.steps.equivalents import step_error
from platecore import Crack, Delamination, InputError, Recording, Setup
from platecore.errors import unknown
from platecore.progress import log, progress

MAX_VALUES = 500_000_000  # in a recording
_MISFIT = 0.3  # of the wave that a defect scatters in the plate model
AnyResolution = Resolution | SolidResolution


def simulate(
    setup: Setup, baseline: bool = False, snapshots: int = 0, backend: str = "numba"
) -> Recording:
    """One record: what each sensor hears as each actuator fires.

    With `baseline`, the same without the defects, on the same grid and step. `snapshots` is a
    number of pictures of the wavefield, evenly spaced over the record. The `backend` that steps the
    signals is "numba", or "jax", which takes a GPU if there is one.
    """
    solve, case = _backend(backend), Case(setup, baseline)
    check_snapshots(setup, case.grids[0].grid, snapshots)
    shots = min(len(setup.each_actuator), len(setup.each_sensor)) * case.bodies
    transfers: list[NDArray] = []
    with progress("Simulating", len(case.grids) * case.bodies) as report:
        for solvers in case.solvers():
            if not transfers:
                first = solvers
                log.info("\n".join(_cost(s, case.synthesis.duration, shots) for s in solvers))
            transfers.append(transfer(case.aligned, solvers, case.synthesis, report, solve))
    recording = case.recording(transfers)
    if snapshots:
        recording.data.update(wavefield(setup, first, snapshots, case.turn))
    return recording


class Case:
    """A setup with its grids chosen. They lie along the plate's sides, as `aligned` has them."""

    def __init__(self, setup: Setup, baseline: bool) -> None:
        check_setup(setup)
        self.setup, self._baseline = setup, baseline
        self.turn = 0.0 if setup.solver.model == "section" else -misalignment(setup.plate)
        self.aligned = aligned = turned(setup, self.turn)
        waves = Waves.of(aligned.plate, [setup.excitation], setup.solver.tolerance)
        self.grids = grids_for(aligned, waves)
        self.synthesis = Synthesis(setup.recording, waves.top)
        self.bodies = 1 + (baseline and bool(setup.defects))
        self._attrs = {"model": self.grids[0].model, **error_estimates(aligned, self.grids)}

    def solvers(self) -> Iterator[list[Prober]]:
        """One for each grid: with the defects, and then for a baseline without."""
        solvers = [solver_on(grid, self.aligned.features) for grid in self.grids]
        first = solvers[0]
        self._attrs |= {
            "cell_size": first.grid.mean_cell,
            "time_step": first.time_step,
            "grid_cells": first.grid.size * getattr(first, "levels", 1),
            "time_steps": first.steps(self.synthesis.duration),
        }
        yield solvers
        if self.bodies > 1:
            steps = zip(self.grids, (solver.time_step for solver in solvers), strict=True)
            yield [solver_on(grid, self.aligned.structure, step) for grid, step in steps]

    def recording(self, transfers: Sequence[NDArray]) -> Recording:
        """From each body's transfer functions."""
        drive = self.synthesis.spectrum(self.setup.excitation)
        signals = [
            np.array([self.synthesis.signal(drive * shot) for shot in shots], np.float32)[None]
            for shots in transfers
        ]
        baseline = signals[-1] if self._baseline else None
        return recording_of(self.setup, signals[0], baseline, self._attrs)


def model_of(setup: Setup, waves: Waves | None = None) -> str:
    """The model that answers a setup: "plate", "section" or "solid"."""
    is_notched = any(isinstance(defect, Crack) and defect.depth for defect in setup.defects)
    is_split = any(isinstance(defect, Delamination) for defect in setup.defects)
    if setup.solver.model == "auto":
        waves = waves or Waves.of(setup.plate, [setup.excitation], setup.solver.tolerance)
        if is_notched or is_split or not plate_holds(waves):
            return "solid"
        # No section can follow a part that resonates by itself.
        resonates = step_error(setup.plate, setup.each_defect, waves) > _MISFIT
        return "solid" if resonates and takes_edges(setup) else "plate"
    if setup.solver.model == "plate" and is_notched:
        raise InputError("the plate model cannot express a notch; use 'auto'", "solver.model")
    return setup.solver.model


def grids_for(setup: Setup, waves: Waves) -> Sequence[AnyResolution]:
    """The grids on which the setup's model solves it. Their answers add up."""
    if (model := model_of(setup, waves)) == "plate":
        return resolutions(setup, waves)
    return [solid_resolution(setup, waves, is_section=model == "section")]


def solver_on(
    grid: AnyResolution, features: tuple[Feature, ...], time_step: float | None = None
) -> Prober:
    if isinstance(grid, SolidResolution):
        return SolidSolver(grid, features, time_step)
    return Solver(grid, features, time_step)


def check_setup(setup: Setup) -> None:
    """Refuses what this simulator cannot answer."""
    if not isinstance(setup, Setup):
        raise InputError(f"a guided-wave study is needed here, not a {type(setup).__name__}")
    duration = setup.recording.length
    if duration * (frequency := setup.excitation.centre_frequency) < 0.5:
        raise InputError(
            f"{duration * 1e3:g} ms is less than half a cycle of {frequency:g} Hz; bare numbers "
            "are in seconds and hertz, so give the units, as in '0.7 ms' and '20 kHz'",
            "recording.duration",
        )
    actuators, sensors = (
        sum(len(g.points) for g in groups) for groups in (setup.actuators, setup.sensors)
    )
    if actuators * sensors * max(setup.recording.count, 100) > MAX_VALUES:
        raise InputError(
            f"{actuators} actuators, {sensors} sensors and {setup.recording.count} samples are "
            f"more than the {MAX_VALUES:.0e} values that a record may hold; use fewer"
        )


def transfer(
    setup: Setup,
    solvers: Sequence[Prober],
    synthesis: Synthesis,
    report: Report = lambda _: None,
    solve: Callable[..., NDArray] = Prober.transfer,
) -> NDArray:
    """The transfer functions [actuator, sensor, frequency], in the transducers' own units."""
    actuators, sensors = setup.each_actuator, setup.each_sensor
    parts = [
        solve(
            solver,
            solver.footprints(actuators),
            solver.footprints(sensors),
            synthesis.omega,
            synthesis.duration,
            report,
        )
        for solver in solvers
    ]
    return np.sum(parts, axis=0) * gains(setup, solvers[0])


def gains(setup: Setup, solver: Prober) -> NDArray:
    """From footprints to the transducers' own units, [actuator, sensor, 1]."""
    driving = [solver.gain(actuator, is_sensor=False) for actuator in setup.each_actuator]
    sensing = [solver.gain(sensor, is_sensor=True) for sensor in setup.each_sensor]
    return np.outer(driving, sensing)[..., None]


def error_estimates(setup: Setup, grids: Sequence[AnyResolution]) -> dict[str, float]:
    """Relative L2 errors of the worst trace."""
    # A weak S0 is solved to a looser tolerance, and counts for that much less.
    estimates = {"numerical_error": max(grid.weight * grid.error.max() for grid in grids)}
    if setup.defects:
        estimates["scattered_numerical_error"] = max(g.weight * g.scattered_error for g in grids)
    plates = [grid for grid in grids if isinstance(grid, Resolution)]
    exact = {name.replace("numerical", "model"): 0.0 for name in estimates}
    estimates |= model_errors(setup, plates) if plates else exact
    return {name: float(f"{value:.3g}") for name, value in estimates.items()}


def recording_of(
    setup: Setup, signal: NDArray, baseline: NDArray | None, attrs: dict[str, Any], **more: Any
) -> Recording:
    """Simulated signals with the setup's geometry and units."""
    units = [sensor.unit for sensor in setup.each_sensor]
    recording = Recording.from_arrays(
        signal,
        setup.recording.sample_rate,
        unit=", ".join(dict.fromkeys(units)),
        baseline=baseline,
        actuators=[actuator.centre for actuator in setup.each_actuator],
        sensors=[sensor.centre for sensor in setup.each_sensor],
        attrs={"source": "simulated", "study": setup.to_toml(), **attrs},
        **more,
    )
    if len(set(units)) > 1:
        recording.data["sensor_unit"] = "sensor", units
    return recording


def _backend(name: str) -> Callable[..., NDArray]:
    if name.lower() not in ("numba", "jax"):
        raise unknown("backend", name, ("numba", "jax"))
    if name.lower() == "numba":
        return Prober.transfer
    from lamb.jax_backend.solving import transfer_on_jax

    return transfer_on_jax


def _cost(solver: Prober, duration: float, shots: int) -> str:
    grid, (height, width) = solver.grid, solver.grid.shape
    if isinstance(solver, SolidSolver):
        model = f"{solver.resolution.model.capitalize()} model"
        cells = " × ".join(str(count) for count in (width, height, solver.levels) if count > 1)
    else:
        words = {"u_z": "bending", "u_x": "stretching"}
        model = "Plate model, " + " and ".join(words[m] for m in words if m in solver.motions)
        cells = f"{width} × {height}"
    return (
        f"{model}: {cells} cells of {1e3 * grid.mean_cell:.2f} mm, "
        f"{solver.steps(duration):,} steps, {shots} solve{'s' * (shots > 1)}"
    )
