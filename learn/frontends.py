"""From conformed signals to a network's inputs, which are [record, time, channel].

`traces` does the costly part, once for each record. Augmentation varies the traces, and
`finished` makes inputs of them.
"""

from abc import abstractmethod
from math import ceil
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from learn.conditioning import SignalForm, cut, ratio, relative_power, rms, sensor_layout
from learn.dataset import Dataset, Signals
from learn.drift import scattered
from learn.settings import Baseline, Network
from platecore import InputError
from platecore.description import Description


class FrontEnd(Description):
    form: SignalForm

    @property
    def shape(self) -> tuple[int, int]:
        return self.length, self.form.channels[0] * self.form.channels[1]

    @property
    def length(self) -> int:
        return self.form.samples

    @abstractmethod
    def traces(self, signals: Signals) -> NDArray:
        """[record, channel, time]."""

    def finished(self, traces: NDArray) -> NDArray:
        return traces.swapaxes(1, 2)

    def inputs(self, signals: Signals) -> NDArray:
        return self.finished(self.traces(signals))

    def moved_to(self, data: Dataset) -> Self:
        """For another plate or rig, whose sensors may lie elsewhere."""
        form = self.form.changed(sensors=sensor_layout(data) or self.form.sensors)
        form.check(data)
        return self.changed(form=form)


class Waveform(FrontEnd):
    """The tap paper's input: the signal as it is, on one scale for the whole set."""

    kind: Literal["waveform"] = "waveform"
    level: float

    def traces(self, signals: Signals) -> NDArray:
        return difference(signals) / self.level


class EchoWindow(FrontEnd):
    """The placement paper's input: a span after the direct wave's peak, scaled to a peak of 1.

    A frozen backbone cannot learn to filter out noise, so it gets a `passband`.
    """

    kind: Literal["echo-window"] = "echo-window"
    window: tuple[float, float]
    passband: tuple[float, ...] | None = None

    @property
    def length(self) -> int:
        return round((self.window[1] - self.window[0]) * self.form.sample_rate)

    def firsts(self, signals: Signals) -> NDArray:
        """The first sample of each record's window."""
        period = round(2 * self.form.sample_rate / sum(self.form.band))
        peaks = relative_power(signals.signal, period).argmax(axis=1)
        return peaks + round(self.window[0] * self.form.sample_rate)

    def traces(self, signals: Signals) -> NDArray:
        echoes = cut(difference(signals), self.firsts(signals), self.length)
        if self.passband:
            echoes = _filtered(echoes, self.passband)
        return ratio(echoes, abs(echoes).max(axis=(1, 2), keepdims=True))


class Narrowed(FrontEnd):
    """Our input: only the band that the signals occupy, at the lowest rate that holds it.

    A record's own level, or its baseline's, takes out the gain. An array gets more: `passband`
    weakens the frequencies that are mostly noise, and dividing by the usual `envelope` lifts late
    echoes to the size of early ones. Where its records have no baseline but are much alike, their
    `mean` stands in for one.
    """

    kind: Literal["narrowed"] = "narrowed"
    matched: bool
    envelope: tuple[float, ...] = (1.0,)
    passband: tuple[float, ...] = (1.0,)
    mean: tuple[tuple[float, ...], ...] | None = None

    @property
    def length(self) -> int:
        return min(2 * ceil(self.form.band[1] * self.form.duration), self.form.samples)

    def traces(self, signals: Signals) -> NDArray:
        signal = self._narrowed(signals.signal)
        if self.mean:
            return scattered(signal, np.array([self.mean], np.float32))
        if signals.baseline is None:
            return ratio(signal, rms(signal, (1, 2)))
        baseline = self._narrowed(signals.baseline)
        if self.matched:
            return scattered(signal, baseline)
        return ratio(signal - baseline, rms(baseline, -1))

    def _narrowed(self, signal: NDArray) -> NDArray:
        fade = np.minimum(1, np.linspace(20, 0, signal.shape[-1], dtype=np.float32))
        spectrum = fft.rfft(signal * fade)[..., : self.length // 2 + 1]
        return fft.irfft(spectrum, self.length)

    def moved_to(self, data: Dataset) -> Self:
        moved = super().moved_to(data)
        if not self.mean:
            return moved
        traces = moved.changed(mean=None).traces(moved.form.conformed(_sample(data)))
        return moved.changed(mean=traces.mean(axis=0).tolist())

    def fitted(self, sample: Signals) -> Self:
        """With the mean and the envelope of these records."""
        if self.form.is_tap:
            return self
        traces = self.traces(sample)
        if not (self.form.baseline or self.mean) and np.mean(traces.mean(axis=0) ** 2) > 0.7:
            return self.changed(mean=traces.mean(axis=0).tolist()).fitted(sample)
        passband = _passband(traces)
        power = np.mean(_filtered(traces, passband) ** 2, axis=(0, 1), dtype=float)
        power = uniform_filter1d(power, max(3, self.length // 8))
        # It only falls: the quiet before the echoes is where a real baseline leaves its residue.
        power = np.maximum.accumulate(power[::-1])[::-1]
        envelope = np.sqrt(np.maximum(power, max(1e-2 * power.max(), 1e-12)))
        return self.changed(passband=passband, envelope=envelope.tolist())

    def finished(self, traces: NDArray) -> NDArray:
        if self.form.is_tap:
            traces = ratio(traces, rms(traces, (1, 2)))
        else:
            traces = _filtered(traces, self.passband) / np.array(self.envelope, np.float32)
        if self.shape[1] == 1:  # keeps the first loud cycles from drowning the ringing after them
            traces = np.arcsinh(2 * traces)
        return traces.swapaxes(1, 2)


def _passband(traces: NDArray) -> tuple[float, ...]:
    """A gain for each frequency, which weakens those that are mostly noise."""
    spectrum = np.mean(abs(fft.rfft(traces)) ** 2, axis=(0, 1), dtype=float) + 1e-20
    noise = max(np.percentile(spectrum, 20), 0.03 * spectrum.max())
    clear = np.maximum(1 - noise / uniform_filter1d(spectrum, 3), 1e-3)  # Wiener's filter
    return tuple(np.sqrt(clear / clear.max()).tolist())


def _filtered(traces: NDArray, passband: tuple[float, ...]) -> NDArray:
    return fft.irfft(fft.rfft(traces) * np.array(passband, np.float32), traces.shape[-1])


def front_end_for(
    network: Network, data: Dataset, baseline: Baseline | None
) -> Narrowed | Waveform | EchoWindow:
    """The network's front end, fitted to a sample of the data."""
    if baseline in ("match", "subtract") and not data.has_baseline:
        raise InputError(f"{data.name} has no `baseline` to {baseline}; leave that option out")
    if baseline == "match" and network.name != "default":
        raise InputError("only the default network can `match` its baseline; choose `subtract`")
    if baseline is None and data.is_of_taps:
        baseline = "ignore"  # a measured tap has none, so a model that needed one could not read it
    sample = _sample(data)
    form = SignalForm.of(data, sample, baseline != "ignore", align=network.name == "default")
    sample = form.conformed(sample)
    if network.name == "default":
        return Narrowed(form=form, matched=baseline != "subtract").fitted(sample)
    if network.name == "tap-paper":
        return Waveform(form=form, level=rms(difference(sample), (0, 1, 2)).item() or 1)
    echoes = EchoWindow(form=form, window=network.window)
    recorded = form.samples - np.median(echoes.firsts(sample))
    if echoes.length < 8 or recorded < echoes.length / 2:
        raise InputError(
            f"the echo window of {echoes.length} samples has {max(recorded, 0):.0f} samples of "
            f"{data.name} left to cover; choose a `window` of 8 or more within the records"
        )
    if network.is_backbone and not form.is_tap:
        return echoes.changed(passband=_passband(echoes.traces(sample)))
    return echoes


def _sample(data: Dataset) -> Signals:
    rows = np.random.default_rng(0).permutation(len(data))[: min(256, data.block_size)]
    return data.selected(np.sort(rows)).read()


def difference(signals: Signals) -> NDArray:
    return signals.signal if signals.baseline is None else signals.signal - signals.baseline
