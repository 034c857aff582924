"""Matches records against the wave that a defect at each pixel would scatter.

That wave is the pristine waves of the actuator and of the sensor at the pixel, joined by the
defect's pattern. So edges, stiffeners and anisotropy are all in it, from one solve for each
transducer. The pattern comes from the scattering engine, or is left free.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.signal.windows import tukey
from scipy.special import betainccinv, hankel2

from lamb.imaging.scene import Scene
from lamb.imaging.synthetic import without
from lamb.probing.spectra import unit
from lamb.scattering.engine import Scattering
from platecore import Piezo, Setup
from platecore.defects import Defect
from platecore.progress import progress

_FREE_ORDERS, _MOST_ORDERS = 3, 8
_VALUES = 8_000_000  # in hand at a time
_FALSE_ALARMS = 0.01  # the share of records of noise alone that may pass for a defect
_DRIFT = 0.15  # what a match can explain of changes that are not noise
_TRUST = 0.75  # the described defect is kept while it explains this much of what any could


def matched(
    scene: Scene,
    scattered: NDArray,
    time: NDArray,
    baseline: NDArray,
    rig: NDArray,
    damage: Defect | None,
) -> NDArray:
    """The share of each record's energy that a defect at each pixel explains, [record, y, x].

    Records are envelopes [record, actuator, sensor, time]. `rig` is each channel's gain times the
    response at the scene's frequencies. Only a round `damage` has its own pattern.
    """
    records = unit(scattered.reshape(len(scattered), -1)).conj().T.astype(np.complex64)
    patterns = _patterns(scene, damage) if damage and getattr(damage, "diameter", None) else {}
    scores = np.zeros((1 + bool(patterns), len(scattered), *scene.pixels.shape), np.float32)
    with progress("Matching", len(scene.modes) * scene.is_sought.sum()) as advance:
        for mode in scene.modes:
            for where, signals in _library(scene, mode, time, rig, patterns.get(mode)):
                whole = _energy(signals.reshape(*signals.shape[:2], -1))
                signals = without(signals, baseline).reshape(*signals.shape[:2], -1)
                for score, part in zip(
                    scores, (np.s_[:_FREE_ORDERS], np.s_[_FREE_ORDERS:]), strict=False
                ):
                    score[:, *where] += _explained(signals[:, part], whole[:, part], records).T
                advance(len(signals))
    best = scores.max(axis=(2, 3))
    return np.where((best[-1] >= _TRUST * best[0])[:, None, None], scores[-1], scores[0])


def least_share(scene: Scene, time: NDArray, channels: int) -> float:
    """What a match must explain to be taken for a defect, and not for noise or drift."""
    band, unknowns = scene.band, _FREE_ORDERS * len(scene.modes)
    values = channels * ((band.high - band.low) / (2 * np.pi) * (time[-1] - time[0]) - 1)
    places = scene.is_sought.sum() * (4 * scene.pitch / scene.wavelength(scene.modes[0])) ** 2
    # The share of noise that lies in a few given signals has a beta distribution.
    by_chance = betainccinv(unknowns, max(values - unknowns, 1), _FALSE_ALARMS / max(places, 1))
    return max(by_chance, _DRIFT)


def _energy(values: NDArray) -> NDArray:
    return np.vecdot(values, values).real


def _explained(signals: NDArray, whole: NDArray, records: NDArray) -> NDArray:
    """By any mix of a pixel's signals, [pixel, record]. A faint remnant of one counts for less."""
    ridge = 0.02 * whole.max(axis=1)[:, None, None] * np.eye(whole.shape[1]) + 1e-30
    root = np.linalg.cholesky(signals @ signals.conj().mT + ridge)
    basis = np.linalg.inv(root).astype(np.complex64) @ signals
    products = basis.reshape(-1, basis.shape[-1]) @ records
    return (abs(products) ** 2).reshape(*basis.shape[:2], -1).sum(axis=1)


def _library(
    scene: Scene, mode: str, time: NDArray, rig: NDArray, pattern: NDArray | None
) -> Iterator[tuple[tuple[NDArray, NDArray], NDArray]]:
    """Pixels, and their envelopes [pixel, kind, actuator, sensor, time].

    The kinds are the first angular harmonics of any pattern, then the given one.
    """
    orders = _FREE_ORDERS if pattern is None else len(pattern)
    synthesis = scene.band.synthesis(scene.omega, time) * scene.residue(mode)[:, None]
    strengths = np.split(abs(scene.couplings(mode)).max(axis=1), [len(rig)])
    rig = rig * np.outer(*strengths)[..., None]
    synthesis, rig = ((x / abs(x).max()).astype(np.complex64) for x in (synthesis, rig))
    actuators, sensors, count = rig.shape
    weights = np.eye(orders)[:_FREE_ORDERS, :, None] * (scene.omega.real / scene.band.carrier)
    if pattern is not None:
        weights = np.concatenate([weights, [pattern / abs(pattern).max()]])
    weights = weights.astype(np.complex64)
    side = int(
        np.clip(np.sqrt(_VALUES / (orders * count * (actuators + sensors))), 2 * scene.halo, 100)
    )
    for tile, waves in scene.tiles(mode, side):
        rows, columns = np.nonzero(scene.is_sought[tile])
        harmonics = _harmonics(
            scene, mode, waves, orders, (rows + scene.halo, columns + scene.halo)
        )
        for some in np.array_split(
            np.arange(len(rows)), 1 + 8 * len(rows) * orders * rig.size // _VALUES
        ):
            lit, seen = harmonics[:, some, :actuators, None], harmonics[:, some, None, actuators:]
            spectra = np.zeros((len(some), len(weights), *rig.shape), np.complex64)
            for n in range(orders):
                joined = lit[n] * seen[-n] + lit[-n] * seen[n] if n else lit[0] * seen[0]
                for kind in np.flatnonzero(weights[:, n].any(axis=-1)):
                    spectra[:, kind] += joined * (weights[kind, n] * rig)
            signals = (spectra.reshape(-1, count) @ synthesis).reshape(*spectra.shape[:-1], -1)
            yield (tile[0].start + rows[some], tile[1].start + columns[some]), signals


def _harmonics(
    scene: Scene, mode: str, waves: NDArray, orders: int, at: tuple[NDArray, NDArray]
) -> NDArray:
    """The plane waves at pixels, summed with exp(inφ): [n, pixel, transducer, frequency].

    Negative n count from the end.
    """
    window = np.outer(*(tukey(side, 1.4 * scene.halo / side) for side in waves.shape[-2:]))
    shape = [fft.next_fast_len(side) for side in waves.shape[-2:]]
    spectrum = fft.fft2(waves * window.astype(np.float32), shape)
    ky, kx = (fft.fftfreq(side, scene.pitch / scene.wavelength(mode)) for side in shape)
    k = kx + 1j * ky[:, None]
    # Smooth in wavenumber, the filter is short in space: a loud region stays out of a quiet one.
    smooth = (1 - np.exp(-((abs(k) / 0.55) ** 3))) * np.exp(-((abs(k) / 1.7) ** 8))
    harmonics = np.empty((2 * orders - 1, len(at[0]), *waves.shape[:2]), np.complex64)
    harmonics[0] = np.moveaxis(waves[..., *at], -1, 0)
    for n in (*range(1 - orders, 0), *range(1, orders)):
        turn = (smooth * np.exp(1j * n * np.angle(k))).astype(np.complex64)
        harmonics[n] = np.moveaxis(fft.ifft2(spectrum * turn, overwrite_x=True)[..., *at], -1, 0)
    return harmonics


def _patterns(scene: Scene, damage: Defect) -> dict[str, NDArray]:
    """For each mode, the angular harmonics [n, frequency] of what the damage scatters.

    They are read from the engine's signals on a half circle round it, with piezos on both faces.
    """
    setup, size = scene.setup, getattr(damage, "diameter", 0) / 2
    shortest = scene.wavelength("A0")
    orders = min(int(2.5 * np.pi * size / shortest) + _FREE_ORDERS, _MOST_ORDERS)
    radius, angles = 2 * size + 2 * shortest, np.pi * (np.arange(2 * orders) + 0.5) / (2 * orders)
    centre, disc = 2 * radius * (1 + 1j), Piezo(at=((0, 0),), diameter=shortest / 20)

    def pairs(points: NDArray) -> tuple[Piezo, ...]:
        at = (centre + points)[:, None].view(float)
        return tuple(disc.changed(at=at, face=face) for face in ("top", "bottom"))

    plate = setup.plate.changed(size=(4 * radius,) * 2, outline=None, edges="open", features=())
    engine = Scattering(
        Setup(
            plate=plate,
            excitation=setup.excitation,
            recording=setup.recording,
            actuators=pairs(np.array([-radius])),
            sensors=pairs(radius * np.exp(1j * angles)),
            solver=setup.solver,
        )
    )
    spectra = engine.spectra([damage.moved((centre.real, centre.imag))])[0][..., scene.in_band]
    spectra, n, patterns = spectra.reshape(2, 2, len(angles), -1), np.arange(orders)[:, None], {}
    for mode in scene.modes:
        signs, k = np.array([1, 1 if mode == "S0" else -1]), scene.wavenumber(mode, scene.omega)
        around = np.cos(n * angles) @ np.einsum("a,s,aspf->pf", signs, signs, spectra)
        direct = scene.coupling(mode, disc, False) ** 2 * scene.residue(mode)
        patterns[mode] = around / (direct * hankel2(n, k * radius) ** 2)
    return patterns
