"""From a test and its traces to the simplest account of them that the data support."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lamb.calibration.choice import chosen
from lamb.calibration.field import Field
from lamb.calibration.model import DAMPING, DELAY, ROLES, STIFFNESS, THICKNESS, Model, Unknowns
from lamb.calibration.refinement import Problem, Solution
from lamb.calibration.search import WIDEST
from lamb.calibration.traces import Traces
from lamb.simulation import check_setup
from platecore import InputError, Setup
from platecore.calibration import Calibration, Uncertainty
from platecore.progress import progress

UNKNOWNS = ("stiffness", "thickness", "damping", "delay", "response", *ROLES)
POSITION_ERROR = 1.5e-3
_ROUNDS = 6
_FAR = 0.18  # a change of speed after which the search is made again, on a new simulation
_WORST_RESIDUAL = 0.85


@dataclass(frozen=True, eq=False)
class Fit:
    """Traces are [actuator, sensor, time], filtered to the excitation's band."""

    setup: Setup
    calibration: Calibration
    uncertainty: Uncertainty
    fitted: frozenset[str]  # the unknowns that the data called for
    loosest: Uncertainty  # what it would be with all that was offered left free
    stiffening: float  # the factor on the described moduli
    position_error: float
    time: NDArray
    measured: NDArray
    simulated: NDArray
    residuals: NDArray  # relative L2, [actuator, sensor]; NaN for a channel that was left out

    @property
    def residual(self) -> float:
        return float(np.sqrt(np.nanmean(self.residuals**2)))


def calibrate(
    setup: Setup,
    signal: NDArray,
    sample_rate: float,
    start: float = 0.0,
    *,
    free: Collection[str],
    known: Calibration | None = None,
    position_error: float = POSITION_ERROR,
) -> Fit:
    """Fit the `free` unknowns, and every channel's gain, to traces [actuator, sensor, time].

    Damping, response, positions, and a thickness beside the stiffness, leave their described values
    only where that explains clearly more. `known` is an earlier calibration of the same rig.
    """
    check_setup(setup)
    offered, unknowns = frozenset(free), Unknowns(setup, known or Calibration())
    whole = Traces.of(setup, signal, sample_rate, start)
    state, searches = unknowns.described, True
    with progress("Calibrating", _ROUNDS) as advance:
        for round_number in range(_ROUNDS):
            if searches:
                # What an earlier search made of the rig only made up for its want of range.
                state = np.where(np.arange(len(state)) < DELAY, state, unknowns.described)
                model = _simulated(unknowns, whole, state, offered, WIDEST)
                problem, solution = chosen(model, offered, position_error)
                full = replace(problem, free=offered | problem.free)
            else:
                model = _simulated(unknowns, problem.model.traces, state, problem.free, 1.02)
                problem = replace(problem, model=model)
                solution = problem.refined(state)
            state = solution.state
            advance(1)
            speed = abs((state - model.centre)[:2] @ [0.5, "stiffness" not in offered])
            if searches:
                loosest = full.deviations(solution)
            searches = speed > _FAR and round_number < 2
            if not searches and _is_near(model, state):
                break
    fit = _result(problem, solution, loosest)
    if fit.residual > _WORST_RESIDUAL:
        raise InputError(
            f"the best fit explains only {1 - fit.residual**2:.0%} of the data's energy in the "
            "excitation's band; check the study's frequency, thickness, material and positions, "
            "and the data's sample rate and order of channels"
        )
    return fit


def _simulated(
    unknowns: Unknowns, traces: Traces, state: NDArray, free: frozenset[str], slack: float
) -> Model:
    duration = slack * traces.span + 1.5 / traces.drive.centre_frequency
    field = Field(unknowns.setup_at(state), duration, [role in free for role in ROLES])
    return Model(unknowns, traces, field, state)


def _is_near(model: Model, state: NDArray) -> bool:
    """Whether the simulation answers for a state as well as one of its own would."""
    change, field, traces = state - model.centre, model.field, model.traces
    # What is bonded on keeps its own stiffness and damping.
    is_bare = not model.unknowns.setup.features
    moves = zip(model.unknowns.offsets(change), field.trusted, strict=True)
    return (
        abs(change[STIFFNESS]) < (0.03 if is_bare else 0.004)
        and abs(change[THICKNESS]) < 0.004
        and abs(change[DAMPING]) * traces.omega.mean() * traces.span < (4 if is_bare else 1)
        and all(abs(move).max() * field.wavenumber <= most for move, most in moves)
    )


def _result(problem: Problem, solution: Solution, loosest: NDArray) -> Fit:
    model, state = problem.model, solution.state
    traces, setup = model.traces, model.unknowns.setup_at(state)
    gains = problem.gains(state)[0]
    simulated = gains[..., None] * model.signals(state)
    if "crosstalk" in problem.free:
        leaks = model.crosstalk(state[DELAY])
        simulated += (
            traces.seen(traces.values - simulated) @ np.linalg.pinv(traces.seen(leaks)) @ leaks
        )
    is_live, gains = traces.peaks > 0, gains * traces.peaks
    residuals = np.where(is_live, np.sqrt(solution.misfit), np.nan)
    calibration = Calibration(
        delay=float(f"{state[DELAY]:.7g}"),
        gains=tuple(tuple(float(f"{gain:.5g}") for gain in row) for row in gains),
        response=model.response(state),
    )

    def uncertainty(deviations: NDArray) -> Uncertainty:
        deviations = deviations * np.where(
            np.arange(len(state)) == THICKNESS, setup.plate.thickness, 1
        )
        rounded = np.array([float(f"{value:.2g}") for value in deviations])
        names = "stiffness", "thickness", "loss_factor", "delay"
        values: dict = {name: value for name, value in zip(names, rounded, strict=False) if value}
        for role in ROLES:
            if (spreads := rounded[model.unknowns.places[role]]).any():
                values[role] = spreads.reshape(-1, 2).tolist()
        gain = np.sqrt(np.median(solution.misfit[is_live]) / problem.samples + problem.floor / 4)
        return Uncertainty(**values, gain=float(f"{gain:.2g}"))

    return Fit(
        setup,
        calibration,
        uncertainty(problem.deviations(solution)),
        problem.free,
        uncertainty(loosest),
        float(np.exp(state[STIFFNESS])),
        problem.position_error,
        traces.time,
        traces.filtered(traces.values).real * traces.peaks[..., None],
        traces.filtered(simulated).real * traces.peaks[..., None],
        residuals,
    )
