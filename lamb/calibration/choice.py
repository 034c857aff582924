"""Which unknowns the data call for. Each one freed needlessly would blur the others."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lamb.calibration.model import DELAY, LEAKS, RESPONSE, ROLES, Model
from lamb.calibration.refinement import Problem, Solution
from lamb.calibration.search import Starts, starts

Account = tuple[Problem, Solution]


def chosen(model: Model, offered: frozenset[str], position_error: float) -> Account:
    """The best fit with an ideal rig, unless a flawed one explains clearly more."""
    plain = Problem(model, offered - {"response", *ROLES}, position_error)
    found, best = _searched(plain)
    if np.mean(best[1].misfit) > _worthwhile(plain):
        other, leaky = _searched(replace(plain, free=plain.free | {"crosstalk"}))
        # Even noise loses the values in which crosstalk is sought.
        left = np.mean(best[1].misfit) * (1 - LEAKS / leaky[0].samples)
        if np.mean(leaky[1].misfit) < 0.85 * left:
            found, best = other, leaky
    plain, reached = best[0], [best[1].state]
    additions = dict.fromkeys(offered & {*names} for names in (["response"], ROLES, offered))
    for free in dict.fromkeys(plain.free | more for more in additions):
        if free != plain.free and np.mean(best[1].misfit) > _worthwhile(plain):
            is_all = free >= offered
            richer = _best(replace(plain, free=free), found, reached[: 3 if is_all else 1])
            reached.append(richer[1].state)
            best = richer if _is_better(richer, best) else best

    other_way = replace(best[0], free=best[0].free ^ {"crosstalk"})
    pair = best, (other_way, other_way.refined(best[1].state))
    leaky, tight = sorted(pair, key=lambda account: "crosstalk" not in account[0].free)
    best = leaky if _is_better(leaky, tight) else tight
    # Loose transducers can stand in for a wrong thickness, which would then pass for exact.
    if {"stiffness", "thickness"} <= offered and best[0].free.isdisjoint(ROLES):
        best = _held_if_needless(best, "thickness", 1.0)
    return _held_if_needless(best, "damping", 0.1) if "damping" in offered else best


def _held_if_needless(account: Account, name: str, share: float) -> Account:
    problem, solution = account
    unknowns, state = problem.model.unknowns, solution.state.copy()
    state[unknowns.places[name]] = unknowns.described[unknowns.places[name]]
    problem = replace(problem, free=problem.free - {name})
    simpler = problem, problem.refined(state)
    return account if _is_better(account, simpler, share) else simpler


def _searched(problem: Problem) -> tuple[Starts, Account]:
    model = problem.model
    found = starts(model, problem.free)
    covered = model.on(model.traces.after(found.any_phase[0][DELAY]))
    return found, _best(replace(problem, model=covered), found, [])


def _best(problem: Problem, found: Starts, more: list[NDArray]) -> Account:
    traces, moves = problem.model.traces, bool(problem.free & set(ROLES))
    slack = 3 / traces.drive.centre_frequency + 0.1 * traces.span
    seeds = found.any_phase if "response" in problem.free else found.in_phase
    seeds = [s for s in seeds if abs(s[DELAY] - found.any_phase[0][DELAY]) < slack]
    states = [*more, *(state for seed in seeds for state in _phases(problem, seed))]
    if moves:
        states += [problem.hopped(state) for state in states[:3]]
    best = _followed(problem, states or found.any_phase[:1])
    # The search took the positions as described, which can hide the right cycle.
    if moves and np.mean(best.misfit) > 4 * _worthwhile(problem):
        best = min(best, _followed(problem, _arrival_by_arrival(problem, found)), key=_cost)
    if moves:
        best = min(best, problem.refined(problem.hopped(best.state)), key=_cost)
    return problem, best


def _followed(problem: Problem, states: list[NDArray]) -> Solution:
    """Tries every start for a few steps, and follows the best to the end."""
    tried = sorted((problem.refined(state, 3) for state in states), key=_cost)
    return min((problem.refined(solution.state) for solution in tried[:3]), key=_cost)


def _cost(solution: Solution) -> float:
    return solution.cost


def _arrival_by_arrival(problem: Problem, found: Starts) -> list[NDArray]:
    """From the envelopes' best fit, through ever more of the record, so that no cycle slips."""
    rough = replace(problem, free=problem.free - {"response"}, by_envelope=True)
    state, traces = rough.refined(found.by_envelope, 6).state, problem.model.traces
    energy = np.cumsum((traces.values**2).sum(axis=(0, 1)))
    width = traces.drive.duration * traces.sample_rate
    first = np.searchsorted(energy, 0.2 * energy[-1]) + width
    ends = np.geomspace(first, len(energy), max(int(np.log(len(energy) / first) / 0.3), 0) + 2)
    states: list[NDArray] = []
    for end in ends[:-1].astype(int):
        early = problem.model.on(replace(traces, values=traces.values[..., :end]))
        shorter = replace(problem, model=early, free=problem.free - {"damping"})
        states = [shorter.refined(s, 4).state for s in states or _phases(shorter, state)]
    return [*states, *_phases(problem, state)]


def _phases(problem: Problem, state: NDArray) -> list[NDArray]:
    """A start leaves open the phase of the response, or else the part of a cycle in the delay."""
    if "response" in problem.free:
        place, steps, kept = RESPONSE.start, np.arange(-2, 2) * np.pi / 4, 1
    elif "delay" in problem.free:
        period = 1 / problem.model.traces.drive.centre_frequency
        place, steps, kept = DELAY, np.arange(-3, 4) * period / 6, 2
    else:
        return [state]
    trials = [problem.judged(state + step * (np.arange(len(state)) == place)) for step in steps]
    return [trial.state for trial in sorted(trials, key=_cost)[:kept]]


def _worthwhile(problem: Problem) -> float:
    """A smaller gain in misfit could come from mending the simulation's own error."""
    return 2.5 * problem.floor


def _is_better(richer: Account, simpler: Account, share: float = 1.0) -> bool:
    # A rig that has shown one flaw probably has others.
    share *= 0.5 if simpler[0].free & {"response", *ROLES} else 1
    if np.mean(simpler[1].misfit - richer[1].misfit) <= share * _worthwhile(richer[0]):
        return False
    added = richer[0].count(richer[1]) - simpler[0].count(simpler[1])
    return simpler[1].cost - richer[1].cost > 2 * added + 3
