"""From a study to a measured, or rehearsed, recording."""

import math
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import NDArray

import hardware
from hardware import Campaign, Operator, Rig, RigSettings, Step, TerminalOperator, VirtualRig
from platecore import Attachment, InputError, Recording
from platecore.defects import Defect
from platecore.errors import under, unknown
from platecore.protocol import Case, Protocol
from platecore.units import mm, place
from platewave.study import Study

if TYPE_CHECKING:
    from tap import TapStudy

MAX_SAMPLES = 1_000_000_000  # in one campaign, which is gathered in memory


def acquire(
    study: "Study | TapStudy",
    rig: str | Rig,
    output: str | Path,
    *,
    device: str | None = None,
    operator: Operator | None = None,
    unattended: bool = False,
    force: bool = False,
) -> Recording | None:
    """Record each position of a guided-wave or tap study, resuming `output` if it was begun.

    `rig` is "ni-daq", "picus", "sound-card", "virtual" or a `hardware.Rig`. Each position is
    confirmed at the terminal, unless you bring an `operator`, or the rig is virtual and
    `unattended` or without a terminal. Returns the records taken so far, or None for none.
    """
    with under("rig"):
        settings = RigSettings(**dict(study.rig or {}))
    if device:
        settings = settings.changed(device=device)
    plan = _Waves(study) if isinstance(study, Study) else _Taps(study)
    if isinstance(rig, str):
        rig = plan.rig(_rig_name(rig), settings)
    rehearsal = isinstance(rig, VirtualRig)
    if unattended and not rehearsal:
        raise InputError(
            "--unattended would label positions that nobody has moved to; use it with --rig "
            "virtual, or have your stage's program write a line to standard input for each position"
        )
    if operator is None:
        alone = rehearsal and (unattended or not (sys.stdin and sys.stdin.isatty()))
        operator = Operator(keep_faulty=True) if alone else TerminalOperator()
    # A port's name or an input's range may change in mid-campaign; a rehearsal's noise may not.
    identity = study.model_dump_json(exclude={"rig"}, exclude_none=True)
    identity += settings.model_dump_json(include={"effects", "averages"}) if rehearsal else ""
    attrs = {"study": study.to_toml(), "rig_settings": settings.to_toml(), "seed": plan.seed}
    campaign = Campaign(plan.steps, identity, plan.actuators, plan.sensors, attrs)
    return hardware.run_campaign(campaign, rig, output, operator, force)


class _Waves:
    """The coin protocol: a baseline at each frequency, then each position of the damage."""

    def __init__(self, study: Study) -> None:
        table = dict(study.dataset or {})
        ours = {key: table[key] for key in Protocol.model_fields if key in table}
        with under("dataset"):
            protocol = Protocol(**ours)
        self.setup, self.damage = _without_damage(study)
        self.seed = protocol.seed
        self.actuators = [actuator.centre for actuator in study.each_actuator]
        self.sensors = [sensor.centre for sensor in study.each_sensor]
        bare = [Case(0, 0, math.nan, math.nan, f) for f in protocol.frequencies_of(study)]
        groups = len(self.damage.points) * len(protocol.offsets) if self.damage else 1
        traces = len(self.actuators) * len(self.sensors)
        _check_size(groups * len(bare), traces, study.recording.count)
        self.cases = [*bare, *protocol.cases(self.setup, self.damage)] if self.damage else bare
        self.drives = drives = {case.frequency: case.setup(study, None).excitation for case in bare}
        baselines = {case.frequency: number for number, case in enumerate(bare) if self.damage}
        self.steps = [
            Step(number, "Leave the plate without the damage", None, drives[case.frequency])
            if number < len(baselines)
            else Step(
                number,
                self._instruction(case),
                case._asdict(),
                drives[case.frequency],
                baselines.get(case.frequency),
            )
            for number, case in enumerate(self.cases)
        ]

    def _instruction(self, case: Case) -> str:
        if self.damage is None:
            return "Leave the plate as the study describes it"
        if case.is_pristine:
            return f"Label {case.label}, group {case.group}: leave the plate without the damage"
        point, standard = (case.x, case.y), self.damage.points[case.label]
        text = f"Label {case.label}: put the {self.damage.kind} at {place(point)}"
        if (shift := math.dist(point, standard)) > 1e-9:
            angle = math.degrees(math.atan2(case.y - standard[1], case.x - standard[0]))
            text += f", {mm(shift)} from its mark at {round(angle) % 360} degrees"
        return text

    def rig(self, name: str, settings: RigSettings) -> Rig:
        sampling, sensors = self.setup.recording, self.setup.each_sensor
        if name == "ni-daq":
            try:
                from hardware.daqmx import NIRig
            except ImportError as error:
                raise InputError(
                    f"an NI rig needs nidaqmx ({error}); run `pip install nidaqmx`"
                ) from error
            return NIRig(settings, sampling, len(self.actuators), len(sensors))
        if name != "virtual":
            raise InputError(f"the {name} rig records taps; for this study use ni-daq or virtual")
        return VirtualRig(
            settings, self._simulated(), sampling.sample_rate, sensors[0].unit, self.seed
        )

    def _simulated(self) -> Callable[[Step], NDArray]:
        from lamb import Scattering

        engine = Scattering(self.setup, list(self.drives.values()))

        def signal(step: Step) -> NDArray:
            case = self.cases[step.number]
            drive = self.drives[case.frequency]
            if self.damage is None or case.is_pristine:
                return engine.baseline(drive)
            damage = self.damage.moved((case.x, case.y))
            return engine.baseline(drive) + engine.scattered([damage], drive)[0]

        return signal


class _Taps:
    """One tap at each point of the scan."""

    actuators = sensors = None
    seed = 0

    def __init__(self, study: "TapStudy") -> None:
        self.study, points = study, study.scan.points
        _check_size(len(points), 1, study.recording.count)
        self.steps = [
            Step(
                number,
                f"Point {number + 1}: put the tapper at {place((x, y))}",
                {"label": label, "group": group, "x": x, "y": y},
            )
            for number, ((x, y), label, group) in enumerate(
                zip(points, study.labels(), study.groups(), strict=True)
            )
        ]

    def rig(self, name: str, settings: RigSettings) -> Rig:
        sampling = self.study.recording
        if name == "ni-daq":
            raise InputError("a tap study needs the rig picus, sound-card or virtual")
        if name == "virtual":
            return VirtualRig(settings, self._simulated(), sampling.sample_rate, "Pa")
        kind = hardware.PicusRig if name == "picus" else hardware.SoundCardRig
        return kind(settings, sampling, self.study.microphone.lead)

    def _simulated(self) -> Callable[[Step], NDArray]:
        import tap

        taps = cache(lambda: tap.simulate_taps(self.study).signal)
        return lambda step: taps()[step.number]


def _without_damage(study: Study) -> tuple[Study, Defect | None]:
    """Where no `[damage]` is given, a lone attachment can still be taken off for a baseline."""
    defects = study.each_defect
    if study.damage is None and len(defects) == 1 and isinstance(defects[0], Attachment):
        return study.changed(defects=()), defects[0]
    return study, study.damage


def _rig_name(name: str) -> str:
    names = {"nidaq": "ni-daq", "picus": "picus", "soundcard": "sound-card", "virtual": "virtual"}
    letters = "".join(filter(str.isalpha, name.lower()))
    if found := names.get("nidaq" if letters in ("ni", "nidaqmx") else letters):
        return found
    raise unknown("rig", name, names.values())


def _check_size(shots: int, traces: int, samples: int) -> None:
    if shots * traces * samples > MAX_SAMPLES:
        raise InputError(
            f"{shots:,} shots of {traces:,} traces of {samples:,} samples are over "
            f"{MAX_SAMPLES:,} samples; split the campaign, or shorten the recording"
        )
