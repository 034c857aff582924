"""The two sets of a transfer: a simulated one that resembles the data, and the data's splits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import periodogram

from lamb import dispersion
from learn.dataset import Dataset, open_dataset
from learn.splits import Split, groups_of, rarest_class
from platecore import InputError, Recording
from platewave.study import Study

_PER_CLASS, _POSITIONS, _TAPS = 48, 2000, 2400  # simulated records
_TAP_DRAWS = {
    "plate.thickness": {"std": "5 %"},
    "plate.stiffness": {"std": "10 %"},
    "defects.at": {"spread": "3 mm"},
    "tapper.mass": {"std": "10 %"},
    "tapper.speed": {"std": "15 %"},
    "microphone.offset": {"std": "2 mm"},
}


def resembling(study: Any, data: Dataset, target: str) -> Any:
    """The study, with whatever its `[dataset]` leaves open set to suit the data."""
    table: dict[str, Any] = dict(study.dataset or {})
    draws: dict[str, Any] = {}
    is_varied = _is_varied(study)
    if not isinstance(study, Study):
        rate, samples = data.sample_rate, len(data.time)
        study = study.changed(recording={"sample_rate": rate, "samples": samples})
        if not is_varied:
            draws |= _TAP_DRAWS
            table = {"records": _TAPS, "taps": min(300, len(study.scan.points))} | table
    elif study.damage:
        study = study.changed(
            recording=study.recording.changed(
                duration=min(study.recording.length, float(data.time[-1])), samples=None
            )
        )
        points, x = np.array(study.damage.points), data.get("x")
        if target == "label" and x is not None and np.isnan(x).any():
            table = {"pristine": True} | table
        if (frequencies := data.get("frequency")) is not None and not is_varied:
            table = {"frequencies": np.unique(frequencies)[:8].tolist()} | table
        if not is_varied and target == "position":
            draws["damage.at"] = _roamed(study, data).tolist()
            table = {"records": _POSITIONS} | table
        elif not is_varied:
            apart = np.linalg.norm(points[:, None] - points, axis=-1)
            spread = min(_half_wave(study), apart[apart > 0].min(initial=1) / 3)
            draws["damage.at"] = {"spread": spread}
            table = {"records": _PER_CLASS * (len(points) + table.get("pristine", False))} | table
    given = table.get("random", {})
    if not (table.get("snr") or table.get("effects") or any("effects" in key for key in given)):
        draws["effects.white_snr"] = (signal_to_noise(data) + np.array([-6, 6])).tolist()
    return study.changed(dataset=table | {"random": draws | given})


def _is_varied(study: Any) -> bool:
    table = dict(study.dataset or {})
    return bool(table.get("random") or table.get("shifts"))


def _half_wave(study: Study) -> float:
    """A network that never saw the damage move by a cycle learns phase, which does not last."""
    return dispersion(study.plate, study.excitation.centre_frequency)["A0"].wavelength[0] / 2


def _roamed(study: Study, data: Dataset) -> NDArray:
    return searched(study, data) + _half_wave(study) * np.array([[-1], [1]])


def suited(simulated: Dataset, study: Study, known: Dataset) -> Dataset:
    """Of the positions that `resembling` drew for all the data, those that suit the `known`.

    The others would tell a network where the held-out records lie.
    """
    if _is_varied(study):
        return simulated
    low, high = _roamed(study, known)
    return simulated.selected(((simulated.places >= low) & (simulated.places <= high)).all(axis=1))


def searched(study: Any, data: Dataset) -> NDArray:
    """The lowest and the highest corner of the damage's places, in the study and in the data."""
    places = np.vstack([study.damage.points, data.places])
    return np.array([np.nanmin(places, axis=0), np.nanmax(places, axis=0)])


def signal_to_noise(data: Dataset) -> float:
    """In decibels, taking the quietest quarter of the spectrum for white noise."""
    signal = data.selected(slice(None, None, max(len(data) // 32, 1))).read().signal.astype(float)
    power = periodogram(signal, window="hann")[1].mean(axis=1)
    floor = np.min([part.mean(axis=1) for part in np.array_split(power, 4, axis=1)], axis=0)
    ratio = np.median(signal.var(axis=-1).mean(axis=1) / np.maximum(floor / 2, 1e-300))
    return float(np.clip(10 * np.log10(max(ratio - 1, 1e-3)), -10, 60).round())


def in_simulated_classes(study: Any, data: Dataset) -> tuple[Dataset, bool]:
    """The data with the simulation's labels, if their own tell which those are."""
    labels, x, y = (data.get(name) for name in ("label", "x", "y"))
    assert labels is not None
    is_wave = isinstance(study, Study)
    count = len(study.damage.points) + 1 if is_wave else 2
    if (
        labels.dtype.kind in "biuf"
        and np.isin(labels, np.arange(count)).all()
        and not (is_wave and x is not None)
    ):
        return data, True
    if x is None or y is None:
        return data, False
    if is_wave:
        simulated = nearest_class(study, data.places)
    else:
        simulated = study.changed(scan={"at": data.places}).labels()
    names, own = np.unique(labels, return_inverse=True)
    meaning = np.array([np.bincount(simulated[own == n]).argmax() for n in range(len(names))])
    if len(set(meaning)) < len(names):
        return data, False
    every = np.zeros(sum(map(len, data.parts)), int)
    every[data.rows] = meaning[own]
    pieces = np.split(every, np.cumsum([len(part) for part in data.parts])[:-1])
    parts = [
        Recording(p.data.assign(label=("record", new)))
        for p, new in zip(data.parts, pieces, strict=True)
    ]
    return open_dataset(parts).selected(data.rows), True


def nearest_class(study: Study, places: NDArray) -> NDArray:
    """The index of the nearest position of the damage; one more for NaN, which is pristine."""
    points = np.array(study.damage.points if study.damage else ())
    nearest = np.nan_to_num(np.linalg.norm(places[:, None] - points, axis=-1)).argmin(axis=1)
    return np.where(np.isnan(places[:, 0]), len(points), nearest)


def without_baseline(data: Dataset) -> Dataset:
    return open_dataset([Recording(part.data.drop_vars("baseline")) for part in data.parts])


def divided(data: Dataset, strata: NDArray, split: Split, seed: int) -> tuple[NDArray, NDArray]:
    """The records to label, in an order that keeps the classes' shares, and a third to test on."""
    rng, groups = np.random.default_rng(seed), groups_of(data, split)
    # Each group goes with its rarest class, and every third of a class is held out.
    rarest = rarest_class(groups, strata)
    held = np.concatenate(
        [rng.permutation(np.flatnonzero(rarest == kind))[1::3] for kind in np.unique(rarest)]
    )
    is_held = np.isin(groups, held)
    pool = rng.permutation(np.flatnonzero(~is_held))
    test = np.flatnonzero(is_held & np.isin(strata, strata[pool]))
    if len(np.unique(strata[test])) < min(len(np.unique(strata)), 2) or len(pool) < 4:
        raise InputError(
            f"{data.name} has too few groups to test on some that were not trained on; record each "
            "class at several positions, or accept a flattering score with --split record"
        )
    turn = np.zeros(len(pool))
    for kind in np.unique(strata[pool]):
        mine = strata[pool] == kind
        turn[mine] = np.arange(mine.sum()) / mine.sum()
    return pool[np.argsort(turn, kind="stable")], test
