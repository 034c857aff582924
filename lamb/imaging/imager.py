"""From records to their scattered waves, and from those to images."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lamb.imaging.band import STRIDE, Band
from lamb.imaging.compensation import Difference, compensated
from lamb.imaging.matching import least_share, matched
from lamb.imaging.rays import Focus, rapid
from lamb.imaging.scene import Image, Region, Scene
from lamb.imaging.synthetic import SyntheticBaseline, without
from platecore import InputError, Setup
from platecore.calibration import Calibration
from platecore.defects import Defect
from platecore.errors import unknown

METHODS = ("matched", "delay-and-sum", "music", "rapid")
FAINT = 1e-5  # a level of change that is only rounding
_LOUDEST = 4  # times the median channel's share of change


class Imager:
    """For records of one test on one time axis. `damage` is the defect looked for, if known."""

    def __init__(
        self,
        setup: Setup,
        recorded: NDArray,
        *,
        calibration: Calibration | None = None,
        damage: Defect | None = None,
        region: Region | None = None,
    ) -> None:
        self._rig, self._damage, self._region = calibration or Calibration(), damage, region
        self.band, self._recorded = Band.of(setup.excitation), recorded - self._rig.delay
        if np.pi * (len(recorded) - 1) / (recorded[-1] - recorded[0]) < 0.95 * self.band.high:
            raise InputError(
                "the data's sample rate is too low for the excitation; check both, and their units"
            )
        last = min(self._recorded[-1], setup.recording.length)
        if last - max(self._recorded[0], 0) < min(
            setup.excitation.duration, setup.recording.length / 2
        ):
            raise InputError(
                f"the data, from {1e3 * recorded[0]:.3g} to {1e3 * recorded[-1]:.3g} ms, hardly "
                "cover the excitation; check their sample rate, or calibrate to find their delay"
            )
        self.setup = setup.changed(recording=setup.recording.changed(duration=last, samples=None))
        self.time = self.band.times(max(self._recorded[0], 0), last)

    @cached_property
    def scene(self) -> Scene:
        return Scene(self.setup, self._region)

    def envelopes(self, signal: NDArray, recorded: NDArray | None = None) -> NDArray:
        """Of [..., time], perhaps on another time axis. A trace with NaN is taken as silent."""
        signal = np.where(np.isfinite(signal).all(axis=-1, keepdims=True), signal, 0).astype(float)
        time = self._recorded if recorded is None else recorded - self._rig.delay
        if time[-1] < self.time[-1]:
            raise InputError(
                f"the baseline ends at {1e3 * time[-1]:.3g} ms, before the record; record it for "
                "as long, or shorten the study's recording.duration"
            )
        return self.band.envelopes(signal, time, self.time)

    def signals(self, envelopes: NDArray) -> NDArray:
        """Back on the records' time axis."""
        return self.band.signals(envelopes, self.time, self._recorded)

    def subtracted(self, record: NDArray, baselines: NDArray | None) -> Difference:
        """From envelopes. With no `baselines`, the simulation supplies one."""
        if not record.any() or (baselines is not None and not baselines.any()):
            raise InputError("every trace is flat or holds NaN; check the recording")
        if baselines is None:
            return self._synthetic.subtracted(record)
        return compensated(record, baselines, self.time, self.band)

    def images(self, differences: Sequence[Difference], method: str = METHODS[0]) -> list[Image]:
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        scene = self.scene
        if method == "rapid":
            return [scene.image(rapid(scene, each.decorrelation)) for each in differences]
        records = np.array([_levelled(each) for each in differences])[..., ::STRIDE]
        if method == "matched":
            baseline, time = differences[0].baseline[..., ::STRIDE], self.time[::STRIDE]
            rig = self._channels * baseline.any(axis=-1, keepdims=True)
            records = np.array(
                [
                    without(r, d.baseline[..., ::STRIDE])
                    for r, d in zip(records, differences, strict=True)
                ]
            )
            return list(
                map(scene.image, matched(scene, records, time, baseline, rig, self._damage))
            )
        images = []
        for record in records:
            # Of two modes, the one that focuses better.
            focus, power = max(
                ((f, f.delay_and_sum(record)) for f in self._foci), key=lambda pair: pair[1].max()
            )
            images.append(scene.image(focus.music(record) if method == "music" else power))
        return images

    def finds(self, difference: Difference, share: float, is_simulated: bool) -> bool:
        """Whether matching's peak is a defect. `is_simulated` is said of the baseline."""
        # Where echoes count, a simulated one comes from a grid and has that grid's errors.
        is_rough = is_simulated and not self.scene.is_unbounded
        if difference.level <= max(FAINT, 2 * self.setup.solver.tolerance * is_rough):
            return False
        channels = int(difference.scattered.any(axis=-1).sum())
        return share > least_share(self.scene, self.time, channels)

    @cached_property
    def _synthetic(self) -> SyntheticBaseline:
        return SyntheticBaseline(self.setup, self.band, self.time, self._gains, self._rig.response)

    @cached_property
    def _gains(self) -> NDArray:
        return self._rig.channel_gains(len(self.setup.each_actuator), len(self.setup.each_sensor))

    @cached_property
    def _channels(self) -> NDArray:
        """Each one's gain and response, at the scene's frequencies."""
        frequency = self.scene.omega.real / (2 * np.pi)
        response = self._rig.response(frequency) if self._rig.response else np.ones_like(frequency)
        return self._gains[..., None] * response

    @cached_property
    def _foci(self) -> list[Focus]:
        return [Focus(self.scene, m, self.time[::STRIDE], self._channels) for m in self.scene.modes]


def _levelled(difference: Difference) -> NDArray:
    """The scattered waves, with a channel turned down if it has changed far more than the rest."""
    energy = np.linalg.norm(difference.scattered, axis=-1, keepdims=True)
    limit = _LOUDEST * np.median(energy[energy > 0]) if energy.any() else 1
    return difference.scattered * (limit / np.maximum(energy, limit)) ** 2
