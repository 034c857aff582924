"""From a study to any run of its records. Each depends on the study and its own number alone."""

import hashlib
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from learn.generation.recipe import MAX_RECORDS, Recipe
from learn.generation.source import Cost, Shots, Source, Specimen
from learn.generation.variation import Column, Variation
from placement.survey import METHODS
from platecore import InputError, Recording, Setup
from platecore.description import Description
from platecore.effects import RigEffects
from platecore.errors import under, unknown
from platecore.progress import log

MAX_RECORD_BYTES = 2**30
_PART_BYTES, _PART_RECORDS, _PART_SECONDS, _FEWEST_PARTS = 32 * 2**20, 1024, 15, 8
_DRAWS, _SIMULATIONS = 200, 10  # attempts at one specimen
_SAMPLE = 16  # specimens that are tried before the work starts
_SPECIMEN, _RECORD = 0, 1  # the two families of seeds


class Job(NamedTuple):
    """All that a worker needs to know."""

    study: Description  # with a Recipe as its dataset
    method: str

    @classmethod
    def of(cls, study: Any, method: str) -> "Job":
        if method.lower() not in METHODS:
            raise unknown("method", method, METHODS)
        with under("dataset"):
            recipe = Recipe(**dict(getattr(study, "dataset", None) or {}))
        unused = {name: None for name in ("rig", "placement") if hasattr(study, name)}
        return cls(study.model_copy(update=unused | {"dataset": recipe}), method.lower())


class Plan:
    def __init__(self, job: Job) -> None:
        self.job, self.recipe = job, dict(job.study)["dataset"]
        self.source: Source
        if isinstance(job.study, Setup):
            from learn.generation.waves import Waves

            self.source = Waves(job.study, self.recipe, job.method)
        else:
            from learn.generation.taps import Taps

            self.source = Taps(job.study, self.recipe, job.method)  # type: ignore[arg-type]
        self.records = self.source.records
        self._per_specimen = self.source.shots * self.recipe.copies
        self._shape = (*self.source.channels, self.source.sampling.count)
        self.record_bytes = 2 * 4 * math.prod(self._shape)

    @cached_property
    def identity(self) -> dict[str, str]:
        """A digest of each table that shapes the records, whatever units it was written in."""
        recipe, noise = self.recipe, self.recipe.effects.recorded_noise
        tables = self._tables() | {
            "dataset": recipe.model_dump_json(exclude={"random", "effects"}, exclude_defaults=True),
            "dataset.effects": recipe.effects.model_dump_json(
                exclude={"recorded_noise"}, exclude_defaults=True
            ),
            "dataset.random": self.source.variation.rules,
            "method": self.job.method,
        }
        if noise:
            with noise.open("rb") as file:
                tables["recorded noise"] = hashlib.file_digest(file, "sha256").hexdigest()
        return {key: hashlib.sha256(str(tables[key]).encode()).hexdigest()[:16] for key in tables}

    def _tables(self) -> dict[str, Any]:
        return self.job.study.model_dump(mode="json", exclude={"dataset"}, exclude_none=True)

    def checked(self) -> Cost:
        """Refuses a set that cannot be made, by trying a sample of it. Returns the cost."""
        source, recipe = self.source, self.recipe
        if self.records > MAX_RECORDS or self.record_bytes > MAX_RECORD_BYTES:
            raise InputError(
                f"{self.records:,} records of {self.record_bytes:,} bytes are past the limits of "
                f"{MAX_RECORDS:,} and {MAX_RECORD_BYTES:,}; ask for fewer or shorter ones"
            )
        if source.specimens > source.cycle and not (recipe.random or recipe.is_noisy):
            raise InputError(
                f"{self.records:,} would repeat the {source.cycle * self._per_specimen:,} records "
                "that the study has; add [dataset.random] or noise, or ask for fewer",
                "dataset.records",
            )
        if not source.variation.varies("effects"):
            self._check_effects(recipe.effects)
        # Steps of the golden ratio do not fall into step with the cycle.
        numbers = np.unique((np.arange(_SAMPLE) * 0.618034 % 1 * source.specimens).astype(int))
        refusals: list[InputError] = []
        sample = [next(self._possible(number, refusals)) for number in numbers.tolist()]
        if len(refusals) > 3 * _SAMPLE:
            raise InputError(f"most draws are impossible; {refusals[0]}", "dataset.random")
        if refusals:
            share = len(refusals) / (len(refusals) + len(sample))
            log.info(f"About {share:.0%} of the draws are made again, such as: {refusals[0]}")
        for choice, variation in source.variation.pinned():
            next(self._possible(0, [], variation, f"with {choice}, "))
        source.expect(range(0), self._first_draw)
        return source.cost(sample)

    def part_size(self, cost: Cost) -> int:
        """Records in a part: whole specimens if they fit, and little to lose in an interruption."""
        if (fitting := max(_PART_BYTES // self.record_bytes, 1)) < self._per_specimen:
            return fitting
        specimens = min(
            min(fitting, _PART_RECORDS) // self._per_specimen,
            int(_PART_SECONDS / cost.seconds),
            math.ceil(self.source.specimens / _FEWEST_PARTS),
        )
        return max(specimens, 1) * self._per_specimen

    def recording(self, records: range) -> Recording:
        """These records of the set."""
        signal, baseline = np.empty((2, len(records), *self._shape), np.float32)
        size, copies = self._per_specimen, self.recipe.copies
        pieces: list[dict[str, Column]] = []
        numbers = range(records.start // size, (records.stop - 1) // size + 1)
        self.source.expect(numbers, self._first_draw)
        for number in numbers:
            mine = np.arange(
                max(records.start, number * size), min(records.stop, (number + 1) * size)
            )
            shot = mine % size // copies
            specimen, shots = self._simulated(number, range(shot[0], shot[-1] + 1))
            shot -= shot[0]
            rows = slice(mine[0] - records.start, mine[-1] + 1 - records.start)
            signal[rows], baseline[rows] = shots.signal[shot], shots.baseline[shot]
            effects = specimen.draw.tables.get("effects", self.recipe.effects)
            if self.recipe.snr or effects != RigEffects():
                for record, index in zip(mine.tolist(), shot, strict=True):
                    pair = signal[record - records.start], baseline[record - records.start]
                    self._spoil(record, *pair, effects, shots.drives[index])
            pieces.append(_of_records(specimen, shots, shot))

        study = self.job.study.model_copy(update={"dataset": None}).to_toml()
        attrs = {
            "study": study + "\n" + _Dataset(dataset=self.recipe).to_toml(),
            "seed": self.recipe.seed,
            "records_in_set": self.records,
        }
        recording = self.source.recording(signal, baseline, attrs)
        variables: dict[str, Any] = {"record": ("record", np.array(records, np.int64))}
        for name, (_, unit, axes) in pieces[0].items():
            values = np.concatenate([piece[name].values for piece in pieces])
            variables[name] = ("record", *axes), values, {"units": unit} if unit else {}
        if self.recipe.snr:
            variables["snr"] = "record", [self._snr(record) for record in records], {"units": "dB"}
        return Recording(recording.data.assign(variables))

    def _rng(self, family: int, number: int) -> Generator:
        seed = np.random.SeedSequence(self.recipe.seed, spawn_key=(family, number))
        return np.random.default_rng(seed)

    def _possible(
        self, number: int, refusals: list[InputError], only: Variation | None = None, case: str = ""
    ) -> Iterator[Specimen]:
        """The specimen's draws that can exist, such as those with the damage on the plate."""
        rng, variation = self._rng(_SPECIMEN, number), only or self.source.variation
        for _ in range(_DRAWS):
            try:
                specimen = self.source.drawn(number, variation, rng)
                if "effects" in specimen.draw.tables:
                    self._check_effects(specimen.draw.tables["effects"])
            except InputError as error:
                refusals.append(error)
            else:
                yield specimen
        raise InputError(
            f"{case}none of {_DRAWS} draws is possible; {refusals[-1]}", "dataset.random"
        )

    def _first_draw(self, number: int) -> Specimen:
        return next(self._possible(number, []))

    def _simulated(self, number: int, shots: range) -> tuple[Specimen, Shots]:
        draws, attempts = self._possible(number, []), _SIMULATIONS if self.recipe.random else 1
        while True:
            specimen = next(draws)
            try:
                return specimen, self.source.simulated(specimen, shots)
            except InputError as error:
                if not (attempts := attempts - 1):
                    raise
                log.warning(f"Specimen {number} is drawn again, because {error}")

    def _check_effects(self, effects: RigEffects) -> None:
        shot = np.ones(self._shape[1:])
        drive = shot[0] if isinstance(self.job.study, Setup) else None
        with under("dataset.effects"):
            effects.applied(shot, self.source.sampling.sample_rate, self._rng(_RECORD, 0), drive)

    def _snr(self, record: int) -> float:
        return self.recipe.snr[record % self.recipe.copies // self.recipe.noise_draws]

    def _spoil(
        self,
        record: int,
        signal: NDArray,
        baseline: NDArray,
        effects: RigEffects,
        drive: NDArray | None,
    ) -> None:
        if self.recipe.snr:
            effects = effects.model_copy(update={"white_snr": self._snr(record)})
        rng, rate = self._rng(_RECORD, record), self.source.sampling.sample_rate
        signal[...] = effects.applied(signal, rate, rng, drive)
        baseline[...] = effects.imperfect_baseline(baseline, rate, rng, drive)


class _Dataset(Description):
    dataset: Recipe


def _of_records(specimen: Specimen, shots: Shots, shot: NDArray) -> dict[str, Column]:
    """What is known of the shots and of their specimen, once for each record."""
    known = {name: c._replace(values=np.take(c.values, shot)) for name, c in shots.columns.items()}
    drawn = {"specimen": Column(np.int64(specimen.number))} | specimen.draw.columns
    return known | {
        n: c._replace(values=np.array([c.values] * len(shot))) for n, c in drawn.items()
    }
