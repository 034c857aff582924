"""The time loop of every model: from a probing pulse to transfer functions between transducers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lamb.modes.waves import Waves
from lamb.plate.body import Body
from lamb.probing.footprints import strength
from lamb.probing.spectra import Probe, transform
from lamb.stencil.operator import Operator
from lamb.stencil.packing import Box
from lamb.stencil.stepper import Stepper
from platecore.transducers import Transducer

Report = Callable[[float], None]  # told each fraction of a solve that is done
_SAFETY = 0.98  # of the longest stable step


def is_reversed(sources: sparse.csr_array, receivers: sparse.csr_array) -> bool:
    """Whether the receivers should push instead, which by reciprocity saves solves."""
    return sources.shape[0] > receivers.shape[0]


class Prober:
    """Solves one body on one grid. Each model supplies its operator and its footprints."""

    waves: Waves
    body: Body
    loss_factor: float  # of the whole body; the operator holds any more
    motions: dict[str, tuple[str, float]]  # for snapshots: each one's field, and metres to its unit

    def _prepare(self, operator: Operator, below_highest: float, time_step: float | None) -> None:
        """Without a `time_step`, or with too long a one, it takes the longest that is stable."""
        self.grid, self.stepper, self.probe = (
            operator.grid,
            Stepper(operator),
            Probe(self.waves.top),
        )
        highest = self.stepper.highest_frequency(below_highest)
        # A step must also follow the excitation itself.
        self.time_step = min(_SAFETY * 2 / highest, self.probe.interval / 2, time_step or math.inf)
        self.stepper.restart(self.time_step)
        self._stride = int(self.probe.interval / self.time_step)
        self.interval = self._stride * self.time_step

    def footprints(self, transducers: Sequence[Transducer]) -> sparse.csr_array:
        """The rows that give what each reads from a flattened state, and so its push too."""
        raise NotImplementedError

    def gain(self, transducer: Transducer, is_sensor: bool) -> float:
        """From a footprint to the transducer's own units."""
        return strength(transducer, self.body.section_at(transducer.centre), is_sensor)

    def grid_omega(self, omega: NDArray | float) -> NDArray:
        """The frequency at which the grid has the wavelengths that the plate has at ω."""
        return np.asarray(omega)

    def _fastest(self) -> float:
        """The highest group speed of anything that the probe sets going."""
        raise NotImplementedError

    def samples(self, duration: float) -> int:
        """How many samples of the probe's response a record needs."""
        return (
            math.ceil((1.005 * duration + self.probe.delay + self.probe.fade) / self.interval) + 1
        )

    def steps(self, duration: float) -> int:
        return (self.samples(duration) - 1) * self._stride

    def pulse(self, duration: float) -> tuple[NDArray, NDArray]:
        """The probe [sample, step], and the factors on the samples that end a response smoothly."""
        count = self.samples(duration)
        drive = self.probe(self.time_step * np.arange(self.steps(duration)))
        time_left = self.interval * np.arange(count - 1, -1, -1)
        fade = np.sin(np.pi / 2 * np.minimum(time_left / (0.6 * self.probe.fade), 1)) ** 2
        return drive.reshape(count - 1, -1), fade

    def transfer(
        self,
        sources: sparse.csr_array,
        receivers: sparse.csr_array,
        omega: NDArray,
        duration: float,
        report: Report = lambda _: None,
    ) -> NDArray:
        """The transfer functions [source, receiver, frequency] between footprints."""
        if is_reversed(sources, receivers):
            return self.transfer(receivers, sources, omega, duration, report).swapaxes(0, 1)
        read = self.stepper.reader(receivers)
        spectra = []
        for source in range(sources.shape[0]):
            traces = []
            for scale in self.probed(sources[[source]], duration, receivers):
                traces.append(scale * read())
                report(1 / (self.samples(duration) * sources.shape[0]))
            spectra.append(self.spectrum(np.array(traces).T, omega))
        return np.array(spectra)

    def probed(
        self, source: sparse.csr_array, duration: float, heard: sparse.csr_array
    ) -> Iterator[float]:
        """Steps the probe's response, and at each sample yields the factor to apply to the state.

        Only cells that the wave has reached, and that can still reach `heard`, are stepped.
        """
        scale = self.start(source, self.stepper)
        drive, fade = self.pulse(duration)
        time_left = self.interval * np.arange(len(drive), -1, -1)
        first, last = self._extent(source), self._extent(heard)
        speed = self._fastest() / min(self.grid.cell)
        outward = np.array([-1, 1, -1, 1])
        yield scale
        for sample, part in enumerate(drive, 1):
            lit = outward * first + 8 + speed * sample * self.interval
            seen = outward * last + 8 + speed * time_left[sample - 1]
            box: Box = tuple((outward * np.minimum(lit, seen)).astype(int))  # type: ignore[assignment]
            self.stepper.advance(part, box)
            yield scale * fade[sample]

    def start(self, source: sparse.csr_array, stepper: Stepper) -> float:
        """Loads the resting plate. Returns the size of the unit in which the state is kept."""
        force = source.T / self.grid.mean_cell**2
        unit = abs(force).max() / (self.body.section.mass * self.waves.centre**2)
        stepper.set_load(force / unit)
        return unit

    def spectrum(self, traces: NDArray, omega: NDArray) -> NDArray:
        """The transfer functions [..., frequency] of responses [..., sample] to the probe."""
        if not np.isfinite(traces).all():
            raise ArithmeticError("the solve grew without bound; this is a fault in platewave")
        stiffening = 1 + 1j * self.loss_factor
        on_grid = self.grid_omega(omega) / np.sqrt(stiffening)
        stepped = 2 / self.time_step * np.arcsin(on_grid * self.time_step / 2)
        return transform(traces, self.interval, stepped) / (
            self.probe.spectrum(stepped) * stiffening
        )

    def damped_stepper(self, time_step: float) -> Stepper:
        """One that damps as it goes, as the material does at the centre of the band."""
        operator = self.stepper.operator
        drag = self.loss_factor * self.waves.centre
        return Stepper(replace(operator, damping=operator.damping + drag), time_step)

    def _extent(self, rows: sparse.csr_array) -> NDArray:
        """The first and last row, then column, of the grid that footprints touch."""
        operator = self.stepper.operator
        row, column = np.divmod(rows.indices % operator.shape[1], operator.grid.shape[1])
        return np.array([row.min(), row.max() + 1, column.min(), column.max() + 1])
