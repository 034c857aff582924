"""Guided-wave records: each specimen is a plate with the damage at one position."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.random import Generator
from numpy.typing import NDArray

import lamb
from lamb.scattering.fields import BATCH
from lamb.simulation import recording_of
from learn.generation.recipe import Recipe
from learn.generation.source import Cost, Shots, Source, Specimen
from learn.generation.variation import Column, Draw, Variation
from placement.survey import tell_cost, warn_of_model_error
from platecore import Crack, Hole, InputError, Recording, Setup
from platecore.defects import Defect
from platecore.excitation import Drive
from platecore.progress import progress
from platecore.protocol import Case
from platecore.units import place

_SETUP = ("plate", "excitation", "actuators", "sensors", "defects", "stiffeners")
_CLOSED_FORM, _NEW_ENGINE = 0.002, 0.03  # seconds


class Waves(Source):
    def __init__(self, study: Setup, recipe: Recipe, method: str) -> None:
        if (damage := getattr(study, "damage", None)) is None:
            raise InputError(
                "the study has no [damage] to look for; add one with its positions (a table of "
                "[[defects]] serves, under that heading)"
            )
        if recipe.taps:
            raise InputError("is for tap studies; remove it", "dataset.taps")
        self.recipe, self._method, self._damage = recipe, method, damage
        self._rig = getattr(study, "calibration", None)
        self._setup = setup = study.plain()
        self._tables = {name: getattr(setup, name) for name in _SETUP} | {"effects": recipe.effects}
        self.variation = Variation.of(recipe.random, self._tables | {"damage": damage.each()[0]})
        self._roams = self.variation.varies("damage", "at")
        self._is_fixed = not any(
            table in _SETUP and path[0] not in ("gain", "bond")
            for table, _, path in self.variation.rules
        )
        self.shots = len(recipe.frequencies_of(setup))
        self._places = recipe.cases(setup, damage)[:: self.shots]
        self._standard = np.array(damage.points)
        self.cycle, self.sampling = len(self._places), setup.recording
        self.channels = len(setup.each_actuator), len(setup.each_sensor)
        self._engine = lru_cache(1)(self._new_engine)
        self._block = lru_cache(16)(self._new_block)
        if not self._roams and isinstance(damage, Hole | Crack):
            for case in self._places:
                if not case.is_pristine:
                    _check_clear(setup, damage.moved((case.x, case.y)))

    @cached_property
    def _last_cycle(self) -> NDArray:
        """A cycle that is cut short takes the classes in turn, so that they stay balanced."""
        by_turn = np.arange(self.cycle).reshape(-1, len(self.recipe.offsets)).T.ravel()
        return np.sort(by_turn[: self.specimens % self.cycle])

    def _case(self, number: int) -> Case:
        return self._places[self._place(number)]

    def _place(self, number: int) -> int:
        cycle, index = divmod(number, self.cycle)
        is_cut_short = cycle == self.specimens // self.cycle
        return int(self._last_cycle[index]) if is_cut_short else index

    def drawn(self, number: int, variation: Variation, rng: Generator) -> Specimen:
        case = self._case(number)
        nominal = None if case.is_pristine else self._damage.moved((case.x, case.y))
        draw = variation.draw(self._tables | {"damage": nominal}, rng)
        setup, damage = self._setup, draw.tables.setdefault("damage", nominal)
        if not self._is_fixed:
            setup = setup.changed(**{k: v for k, v in draw.tables.items() if k in _SETUP})
        if variation.varies("excitation"):
            self.recipe.frequencies_of(setup)  # fewer cycles may alias
        if damage and variation.rules:
            setup.check_defect(damage, "damage")
            if self._roams or isinstance(damage, Hole | Crack):
                _check_clear(setup, damage)
        return Specimen(number, setup, draw)

    def _new_engine(self, setup: Setup) -> tuple[lamb.Scattering, list[Drive], dict[int, NDArray]]:
        """With its excitations, and room for their baselines."""
        drives = [setup.excitation.changed(frequency=f) for f in self.recipe.frequencies]
        drives = drives or [setup.excitation]
        return lamb.Scattering(setup, drives, self._method), list(drives), {}

    def expect(self, numbers: range, first_draw: Callable[[int], Specimen]) -> None:
        self._expected, self._first_draw = numbers, first_draw
        self._shared: dict[Defect, NDArray] = {}

    def _damage_of(self, number: int) -> Defect | None:
        return self._first_draw(number).draw.tables["damage"]

    def _new_block(self, block: int) -> list[Defect]:
        """Defects that are asked about together. No size of part may change which they are."""
        members = slice(block * BATCH, (block + 1) * BATCH)
        if self.variation.varies("damage"):
            defects = [self._damage_of(number) for number in range(self.specimens)[members]]
        else:
            cases = [case for case in self._places[members] if not case.is_pristine]
            defects = [self._damage.moved((case.x, case.y)) for case in cases]
        return list(dict.fromkeys(filter(None, defects)))

    def _company(self, engine: lamb.Scattering, number: int, damage: Defect) -> list[Defect]:
        """The defects that might share solves with this one, itself among them."""
        if not self._is_fixed or engine.has_closed_form(damage):
            return [damage]
        index = number if self.variation.varies("damage") else self._place(number)
        block = self._block(index // BATCH)
        return block if damage in block else [damage]

    def _spectra(self, engine: lamb.Scattering, number: int, damage: Defect) -> NDArray:
        if damage not in self._shared:
            if len(company := self._company(engine, number, damage)) == 1:
                return engine.spectra(company)[0]
            wanted = {damage, *map(self._damage_of, self._expected)}
            only = [case for case, defect in enumerate(company) if defect in wanted]
            spectra = engine.spectra(company, only)
            self._shared = {company[case]: row for case, row in zip(only, spectra, strict=True)}
        return self._shared[damage]

    def simulated(self, specimen: Specimen, shots: range) -> Shots:
        engine, drives, baselines = self._engine(specimen.test)
        case, draw, damage = (
            self._case(specimen.number),
            specimen.draw,
            specimen.draw.tables["damage"],
        )
        baselines |= {
            shot: engine.baseline(drives[shot]) for shot in shots if shot not in baselines
        }
        fields = np.array([[baselines[shot] for shot in shots]] * 2)
        label, position = case.label, (math.nan, math.nan)
        if damage:
            spectra = self._spectra(engine, specimen.number, damage)
            fields[0] += [engine.signals(spectra, drives[shot]) for shot in shots]
            position = damage.centre
            if self._roams:
                label = int(np.argmin(np.linalg.norm(self._standard - position, axis=1)))
        if self.variation.varies("actuators") or self.variation.varies("sensors"):
            self._through_transducers(fields, draw)
        if self._rig:
            fields = self._rig.applied(fields, self.sampling.sample_rate)
        columns = {
            "label": Column([label] * len(shots)),
            "group": Column([specimen.number if self._roams else case.group] * len(shots)),
            "x": Column([position[0]] * len(shots), "m"),
            "y": Column([position[1]] * len(shots), "m"),
            "frequency": Column([drives[shot].centre_frequency for shot in shots], "Hz"),
        }
        leaks = self.recipe.effects.crosstalk or self.variation.varies("effects", "crosstalk")
        drive = [drives[shot](self.sampling.time) if leaks else None for shot in shots]
        return Shots(fields[0], fields[1], columns, drive)

    def _through_transducers(self, fields: NDArray, draw: Draw) -> None:
        """Applies each one's gain and bond, in place, to [..., actuator, sensor, time]."""
        share = self._setup.excitation.centre_frequency / self.sampling.sample_rate
        for table, axis in (("actuators", -3), ("sensors", -2)):
            channels = np.moveaxis(fields, axis, 0)
            gains, bonds = (np.resize(draw.flaw(table, k), len(channels)) for k in ("gain", "bond"))
            for channel, gain, bond in zip(channels, gains, bonds, strict=True):
                channel[...] = gain * bonded(channel, bond, share)

    def cost(self, sample: Sequence[Specimen]) -> Cost:
        methods, error, solving, obstacle = Counter[str](), 0.0, 0.0, ""
        with progress("Planning", len(sample)) as advance:
            for one in sample:
                if damage := one.draw.tables["damage"]:
                    engine = self._engine(one.test)[0]
                    company = self._company(engine, one.number, damage)
                    methods[method := engine.methods(company)[company.index(damage)]] += 1
                    error = max(error, engine.model_error(damage, method))
                    solving += engine.seconds(company) / len(company) / len(sample)
                    obstacle = obstacle or engine.obstacle(company)
                advance(1)
        warn_of_model_error(error)
        methods = methods or Counter({"closed form": 1})
        is_drawn = not self._is_fixed or self.variation.varies("damage")
        solved = self.specimens if is_drawn else min(self.specimens, self.cycle)
        tell_cost(solving * solved, obstacle)
        seconds = _CLOSED_FORM + _NEW_ENGINE * is_drawn + solving * solved / self.specimens
        how = ", ".join(f"{n / methods.total():.0%} by {name}" for name, n in methods.most_common())
        return Cost(seconds, how, self._is_fixed and set(methods) != {"closed form"})

    def recording(self, signal: NDArray, baseline: NDArray, attrs: dict[str, Any]) -> Recording:
        recording = recording_of(self._setup, signal, baseline, attrs | {"method": self._method})
        return self._rig.relabelled(recording) if self._rig else recording


def bonded(signal: NDArray, bond: float, cycles_per_sample: float) -> NDArray:
    """Through a lossy glue line: a first-order lag that passes `bond` of a tone's amplitude."""
    if bond == 1:
        return signal
    from scipy.signal import lfilter

    corner = math.tan(math.pi * cycles_per_sample) * bond / math.sqrt(1 - bond**2)
    return lfilter([corner, corner], [corner + 1, corner - 1], signal)


def _check_clear(setup: Setup, damage: Defect) -> None:
    outline = damage.geometry
    for group in (*setup.actuators, *setup.sensors):
        if shapely.dwithin(outline, shapely.points(group.points), group.diameter / 2).any():
            raise InputError(
                f"the {damage.kind} at {place(damage.centre)} overlaps a transducer; move it",
                "damage",
            )
