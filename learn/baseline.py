"""What a network has to beat: a linear model of the log spectrum, and a constant answer."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from threadpoolctl import threadpool_limits

from learn.conditioning import SignalForm, ratio, rms
from learn.dataset import Signals
from learn.frontends import difference
from learn.targets import Classes, Target

BANDS = 48
MOST_RECORDS = 4000


def log_spectra(signals: Signals, form: SignalForm) -> NDArray:
    """Each channel's power in up to 48 bands, from conformed records scaled to unit energy."""
    signal = difference(signals)
    low, high = (round(edge * form.duration) for edge in form.band)
    power = abs(fft.rfft(ratio(signal, rms(signal, (1, 2))))[..., low : high + 1]) ** 2
    edges = np.unique(np.linspace(0, power.shape[-1], BANDS + 1).astype(int))
    bands = np.add.reduceat(power, edges[:-1], axis=-1) / np.diff(edges).astype(np.float32)
    return np.log(bands / form.samples + 1e-6).reshape(len(signal), -1)


@dataclass(frozen=True)
class SpectrumBaseline:
    """Class-balanced logistic regression, or ridge regression for positions. Neither is tuned."""

    slopes: NDArray
    offsets: NDArray
    constant: NDArray  # the majority class or the mean position, encoded

    @classmethod
    def fitted(cls, spectra: NDArray, answers: NDArray, target: Target, constant: NDArray) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression, Ridge

        mean, spread = spectra.mean(axis=0), spectra.std(axis=0) + 1e-3
        scaled = (spectra - mean) / spread
        if not isinstance(target, Classes):
            fit = Ridge(alpha=10).fit(scaled, answers)
            slopes, offsets = fit.coef_.T, fit.intercept_
        else:
            present = np.unique(answers)
            slopes = np.zeros((len(mean), target.outputs))
            offsets = np.full(target.outputs, -1e9)
            offsets[present] = 0
            if len(present) > 1:
                quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
                with quiet, threadpool_limits(1):  # threads only slow a fit this small
                    fit = LogisticRegression(class_weight="balanced", tol=1e-3)
                    fit.fit(scaled, answers, np.full(len(answers), 0.1))  # as C = 0.1 would
                scored = present[-len(fit.coef_) :]  # two classes have one score, the second's
                slopes[:, scored], offsets[scored] = fit.coef_.T, fit.intercept_
        return cls(slopes / spread[:, None], offsets - (mean / spread) @ slopes, constant)

    def answers(self, spectra: NDArray) -> tuple[NDArray, NDArray]:
        """The linear model's encoded answers, and the constant one for each record."""
        scores = spectra @ self.slopes + self.offsets
        linear = scores if self.constant.ndim else scores.argmax(axis=1)
        return linear, np.broadcast_to(self.constant, linear.shape)
