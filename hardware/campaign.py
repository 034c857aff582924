"""Walks a rig through its steps, saving every shot, and resumes where it stopped."""

import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hardware.journal import Journal, open_journal
from hardware.operators import Operator
from hardware.rig import Rig, RigError, Shot, Step
from hardware.virtual import VirtualRig
from platecore import InputError, Recording, open_recording
from platecore.progress import log, progress


@dataclass(frozen=True)
class Campaign:
    """Steps numbered from 0, and what to store with them.

    A run resumes only the output of a campaign with the same `identity`, on the same kind of rig.
    """

    steps: Sequence[Step]
    identity: str
    actuators: ArrayLike | None = None
    sensors: ArrayLike | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def record_count(self) -> int:
        return sum(step.record is not None for step in self.steps)


def run_campaign(
    campaign: Campaign, rig: Rig, output: str | Path, operator: Operator, force: bool = False
) -> Recording | None:
    """Returns the records taken so far, which are also in `output`, or None if there are none.

    Each shot goes at once into the journal, `output` + ".shots". However the run ends, `output`
    is then written from the journal, which stays until the campaign is finished.
    """
    output = Path(output)
    if output.is_dir():
        raise InputError(f"{output} is a folder; choose another name for the output")
    shots = output.with_name(output.name + ".shots")
    with open_journal(shots, isinstance(rig, VirtualRig)) as journal:
        run = _Run(campaign, rig, operator, output, journal)
        if not force and (finished := run.resume()) is not None:
            log.info(f"{output} is finished: {len(finished)} records.")
            return finished
        try:
            run.walk()
        finally:
            recording = run.publish()
    return recording


class _Run:
    def __init__(
        self, campaign: Campaign, rig: Rig, operator: Operator, output: Path, journal: Journal
    ) -> None:
        self.campaign, self.steps, self.rig, self.operator = campaign, campaign.steps, rig, operator
        self.output, self.journal = output, journal
        self.fingerprint = hashlib.sha256(
            f"{rig.name} {rig.unit} {campaign.identity}".encode()
        ).hexdigest()
        self.done = 0

    def resume(self) -> Recording | None:
        """Refuses files that are not this campaign's. Returns the output if it is finished."""
        start_again = "choose another name, or replace it with --force"
        if self.journal.campaign not in (None, self.fingerprint):
            raise InputError(f"{self.output} was begun with another study or rig; {start_again}")
        self.done = len(self.journal)
        if not self.output.exists():
            return None
        earlier = None
        with suppress(InputError), open_recording(self.output).data as data:
            if data.attrs.get("campaign") == self.fingerprint:
                earlier = Recording(data.load())
        if earlier is None:
            raise InputError(f"{self.output} is not from this study and rig; {start_again}")
        if self.done:
            return None
        if len(earlier) < self.campaign.record_count:
            raise InputError(
                f"{self.output} is unfinished, and {self.output.name}.shots is no longer beside "
                f"it; put that back, {start_again}"
            )
        return earlier

    def walk(self) -> None:
        total, confirmed = len(self.steps), None
        if self.done == total:
            return
        log.info(f"Taking {total - self.done} of {total} shots with the {self.rig.name} rig.")
        bar = progress("Acquiring", total - self.done)
        with self.rig, nullcontext(None) if self.operator.asks else bar as advance:
            while self.done < total:
                step = self.steps[self.done]
                if step.instruction != confirmed:
                    move = self.operator.ready(step, total)
                    if move == "quit":
                        return
                    confirmed = step.instruction if move == "go" else None
                    if move == "back":
                        self._go_back()
                elif (shot := self._accepted_shot(step)) is None:
                    return
                else:
                    self._keep(shot)
                    if advance:
                        advance(1)

    def _go_back(self) -> None:
        if not self.done:
            return
        previous = self.steps[self.done - 1].instruction
        while self.done and self.steps[self.done - 1].instruction == previous:
            self.done -= 1
        self.output.unlink(missing_ok=True)  # it may hold the disowned shots
        self.journal.drop_from(self.done)

    def _accepted_shot(self, step: Step) -> Shot | None:
        attempt = 1
        while (shot := self.rig.shoot(step)).faults:
            verdict = self.operator.judge(step, shot.faults, attempt)
            if verdict != "again":
                return shot if verdict == "keep" else None
            attempt += 1
        return shot

    def _keep(self, shot: Shot) -> None:
        if self.done:
            first = self.journal[0]
            same_rate = math.isclose(first.sample_rate, shot.sample_rate, rel_tol=1e-9)
            if not same_rate or first.signal.shape != shot.signal.shape:
                raise RigError(
                    f"the rig now gives {shot.signal.shape} samples at {shot.sample_rate:.9g} Hz, "
                    f"but the campaign began with {first.signal.shape} at {first.sample_rate:.9g} "
                    "Hz; go back to the same device, or choose another output"
                )
        else:  # only now, with a new shot in hand, does `force` give up the old output
            self.output.unlink(missing_ok=True)
        self.journal.keep(self.fingerprint, self.done, shot)
        self.done += 1

    def publish(self) -> Recording | None:
        """Writes the output from the journal, and says how far the campaign has come."""
        taken = [step for step in self.steps[: self.done] if step.record is not None]
        if not taken:
            return None
        recording = self._recording(taken)
        recording.save(self.output, force=True)
        summary = f"{self.output} holds {len(taken)} of {self.campaign.record_count} records."
        if self.done < len(self.steps):
            summary += " Run the same command again for the rest."
        else:
            with self.output.open("rb+") as file:  # on the disk before its only other copy goes
                os.fsync(file.fileno())
            self.journal.drop_from(0)
        log.info(summary)
        if faulty := np.count_nonzero(recording.data["faults"].values != ""):
            log.warning(f"{faulty} of them were kept with faults, which `faults` names.")
        return recording

    def _recording(self, taken: Sequence[Step]) -> Recording:
        first, faults = self.journal[0], []
        signal = np.empty((len(taken), *first.signal.shape), np.float32)
        baseline = None if taken[0].baseline is None else np.empty_like(signal)
        for index, step in enumerate(taken):
            signal[index], _, found = self.journal[step.number]
            if baseline is not None and step.baseline is not None:
                baseline[index], _, earlier = self.journal[step.baseline]
                found += tuple(f"{fault} in the baseline" for fault in earlier)
            faults.append("; ".join(found))
        rows = [step.record for step in taken if step.record is not None]
        return Recording.from_arrays(
            signal,
            first.sample_rate,
            unit=self.rig.unit,
            baseline=baseline,
            actuators=self.campaign.actuators,
            sensors=self.campaign.sensors,
            records={name: [row[name] for row in rows] for name in rows[0]} | {"faults": faults},
            attrs={
                **self.campaign.attrs,
                "rig": self.rig.name,
                "campaign": self.fingerprint,
                "planned_records": self.campaign.record_count,
            },
        )
