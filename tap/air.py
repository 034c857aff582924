"""The air outside: sound from a surface in a rigid baffle, and the tapper's own click.

Everything is a function of the Laplace variable s. Motion is positive into the sheet.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from lamb.stencil.grid import Grid
from tap.study import SOUND_SPEED, Tapper

DENSITY = 1.204  # at 20 °C
_OWN_CELL = 0.2564  # the distance, in cells, that makes a square lattice's sum of 1/R exact
_CHUNK = 1 << 21  # numbers in a scratch array


class Delays:
    """exp(-sR/c) for R from 0 to `span`, as a Chebyshev series in R.

    A surface integral is then needed once for each term, not once for each frequency.
    """

    def __init__(self, span: float, omega: float) -> None:
        turns = omega * span / SOUND_SPEED / 2
        self.span, self.count = float(span), int(turns + 2.5 * turns ** (1 / 3)) + 3

    def terms(self, distance: NDArray, weight: NDArray) -> NDArray:
        """Each polynomial at these distances, times the weight, along a new first axis."""
        twice = 4 * distance / self.span - 2
        terms = np.empty((self.count, *weight.shape), weight.dtype)
        terms[:2] = weight, weight * twice / 2
        for n in range(2, self.count):
            np.multiply(twice, terms[n - 1], out=terms[n])
            terms[n] -= terms[n - 2]
        return terms

    def coefficients(self, s: NDArray) -> NDArray:
        """[frequency, term]"""
        half, order = s[:, None] * self.span / SOUND_SPEED / 2, np.arange(self.count)
        scale = np.where(order, 2, 1) * (-1.0) ** order
        return scale * special.ive(order, half) * np.exp(-1j * half.imag)


def rayleigh_moments(
    points: NDArray, listeners: NDArray, swept: NDArray, delays: Delays
) -> tuple[NDArray, NDArray]:
    """What `sound_pressure` needs of each listener: its least distance, and [listener, term, mode].

    `swept` is [point, mode]: the volume that a unit of each mode sweeps at each point.
    """
    (x, y), (a, b, height) = points.T, listeners.T[..., None]
    distance = np.sqrt((a - x) ** 2 + (b - y) ** 2 + height**2)
    nearest = distance.min(axis=1)
    terms = delays.terms((distance - nearest[:, None]).astype("f4"), (1 / distance).astype("f4"))
    moments = terms.reshape(-1, len(points)) @ swept
    return nearest, moments.reshape(delays.count, len(listeners), -1).swapaxes(0, 1)


def sound_pressure(nearest: NDArray, moments: NDArray, delays: NDArray, s: NDArray) -> NDArray:
    """Rayleigh's integral [listener, frequency], from moments [listener, term, frequency] of the
    motion and the coefficients of `Delays`."""
    volume = np.einsum("ltf,tf->lf", moments, delays.T.astype(np.complex64, order="C"))
    return -DENSITY / (2 * np.pi) * s**2 * np.exp(-nearest[:, None] * s / SOUND_SPEED) * volume


def load_moments(
    grid: Grid, sites: NDArray, swept: NDArray, coupled: int, delays: Delays
) -> tuple[NDArray, NDArray]:
    """The air's mass on each mode [term, mode], and between the first few [term, mode, mode].

    Summed with the coefficients of `Delays`, these are ρ/2π ∬ φ φ' exp(-sR/c)/R.
    """
    row, column = (a - a.min() for a in np.divmod(sites, grid.shape[1]))
    shape = [fft.next_fast_len(2 * int(a.max()) + 1, real=True) for a in (row, column)]
    dy, dx = (fft.fftfreq(n, 1 / n) * d for n, d in zip(shape, grid.cell[::-1], strict=True))
    distance = np.hypot(dy[:, None], dx).clip(_OWN_CELL * grid.mean_cell, delays.span)
    kernels = fft.rfft2(delays.terms(distance, 1 / distance)).real
    kernels[..., 1 : (shape[1] + 1) // 2] *= 2  # for the half that a real transform leaves out
    kernels = (kernels.reshape(delays.count, -1) * DENSITY / (2 * np.pi * distance.size)).astype(
        "f4"
    )

    def spectra(modes: slice) -> NDArray:
        field = np.zeros((swept[:, modes].shape[1], *shape), np.float32)
        field[:, row, column] = swept[:, modes].T
        return fft.rfft2(field).reshape(len(field), -1)

    step = max(_CHUNK // distance.size, 1)
    own = [
        kernels @ abs(spectra(slice(i, i + step))).T ** 2 for i in range(0, swept.shape[1], step)
    ]
    first = spectra(slice(coupled)).view(np.float32)
    mutual = [(first * np.repeat(kernel, 2)) @ first.T for kernel in kernels]
    return np.hstack(own), np.array(mutual)


def click(tapper: Tapper, offset: tuple[float, float, float], s: NDArray) -> NDArray:
    """The pressure for a unit force, from the tapper as a sphere that is suddenly stopped.

    The sheet is a mirror, so an image of the sphere sounds too.
    """
    volume = tapper.mass / tapper.material.density
    radius = (3 * volume / (4 * np.pi)) ** (1 / 3)
    size = s * radius / SOUND_SPEED
    strength = 3 * DENSITY / (8 * np.pi * tapper.material.density) / (1 + size + size**2 / 2)
    pressure = np.zeros_like(s)
    for side in (1, -1):
        height = offset[2] - side * radius
        distance = max(np.linalg.norm([*offset[:2], height]), radius)
        spreading = (1 + s * distance / SOUND_SPEED) * height / distance**3
        pressure += side * spreading * np.exp(-s * (distance - radius) / SOUND_SPEED)
    return strength * pressure
