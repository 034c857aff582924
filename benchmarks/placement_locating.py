"""Locating defects by the best-matching signature: the paper's layout against `separation`.

Every draw glues the transducers anew and simulates the whole signals again, so nothing here
shares the search's approximations. The noise is set on one batch of draws and judged on another.

    python benchmarks/placement_locating.py [STUDY]
"""

import sys
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.optimize import brentq

from lamb import Scattering
from platewave import load_study
from platewave.jobs.layouts import place

GLUING_ERROR, DRAWS, REPEATS = 0.5e-3, 30, 10
BAND = 0.55, 1.45  # of the burst's frequency: the receiver's filter


def reflected(study):
    """The filtered analytic signals' spectra, [position, channel, frequency]."""
    waves, record = Scattering(study).scattered(study.damage.each()), study.recording
    tone = np.fft.rfftfreq(record.count, 1 / record.sample_rate) / study.excitation.frequency
    spectra = np.fft.rfft(waves.astype(float))[..., (tone > BAND[0]) & (tone < BAND[1])]
    return spectra.reshape(len(waves), -1, spectra.shape[-1]) * np.sqrt(2 / record.count)


def signatures(spectra, kind):
    if kind == "envelope":
        rows = abs(np.fft.ifft(spectra, 3 * spectra.shape[-1]))
    else:
        rows = np.concatenate([spectra.real, spectra.imag], axis=-1)
    return rows.reshape(*rows.shape[:-2], -1)


@cache
def trials(study, seed):
    """The nominal signals, those of each gluing, and what unit white noise adds to them."""
    rng, glued = np.random.default_rng(seed), []
    for _ in range(DRAWS):
        moved = {
            role: [disc.moved(rng.normal(disc.centre, GLUING_ERROR)) for disc in discs]
            for role, discs in (("actuators", study.each_actuator), ("sensors", study.each_sensor))
        }
        glued.append(reflected(study.changed(**moved)))
    noise = rng.standard_normal((REPEATS, *np.shape(glued), 2)) @ [1, 1j]
    return reflected(study), np.array(glued), noise


def misplaced(study, seed, kind, level):
    """The share of defects misplaced with each gluing."""
    nominal, glued, noise = trials(study.changed(placement=None), seed)
    library = signatures(nominal, kind)
    match = signatures(glued + level * noise, kind) @ library.T - (library**2).sum(axis=1) / 2
    return (match.argmax(axis=-1) != np.arange(len(library))).mean(axis=(0, 2))


def compare(study, kind):
    def chosen(**changes):
        return place(study.changed(placement={**dict(study.placement), **changes}))

    paper = chosen(score="paper")
    unit = paper.plan.noise
    noise = unit * brentq(
        lambda x: misplaced(paper.study, 1, kind, x * unit).mean() - 0.2, 0.1, 20, xtol=3e-3
    )
    print(f"Matching {kind}s, with noise of {noise:.3g} in each sample")
    best = chosen(score="separation", signature=kind, noise=noise, gluing_error=GLUING_ERROR)
    for name, layout in {
        "paper": paper.layout,
        "regular": best.controls["regular"],
        "separation": best.layout,
    }.items():
        shares = misplaced(best.study_of(layout), 2, kind, noise)
        print(
            f"  {name:10} {shares.mean():6.1%} ± {shares.std() / np.sqrt(DRAWS):.1%}, "
            f"and the report says {best.misplaced(layout):.1%}: {layout}"
        )


def main():
    study = load_study(sys.argv[1] if sys.argv[1:] else files("platewave") / "examples/layout.toml")
    for kind in ("envelope", "waveform"):
        compare(study, kind)


if __name__ == "__main__":
    main()
