"""Brings measured records and a study's channels together."""

import numpy as np
from numpy.typing import NDArray

from learn.dataset import Dataset
from platecore import Burst, InputError, Setup


def record_count(setup: Setup, data: Dataset) -> int:
    """Imported files, one for each actuator's shot, make one record together."""
    wanted = len(setup.each_actuator), len(setup.each_sensor)
    if data.channels in (wanted, (1, wanted[0] * wanted[1])):
        return len(data)
    if data.channels == (1, wanted[1]) and len(data) == wanted[0]:
        return 1
    theirs, ours = ("{} × {}".format(*count) for count in (data.channels, wanted))
    raise InputError(
        f"{data.name} has {theirs} channels (actuators × sensors), but the study has {ours}; "
        "describe the transducers that were recorded, in their order"
    )


def traces_of(setup: Setup, data: Dataset, record: int, name: str = "signal") -> NDArray:
    """One record's `signal` or `baseline`, as [actuator, sensor, time]."""
    wanted, count = (len(setup.each_actuator), len(setup.each_sensor)), record_count(setup, data)
    if not 0 <= record < count:
        raise InputError(f"{data.name} has no record {record}; choose from 0 to {count - 1}")
    rows = [record] if count == len(data) else list(range(len(data)))
    firsts, shots = np.cumsum([0, *map(len, data.parts)]), []
    for row in data.rows[rows]:
        part = np.searchsorted(firsts, row, side="right") - 1
        shots.append(data.parts[part].data[name][row - firsts[part]].values)
    return np.reshape(shots, (*wanted, -1)).astype(float)


def at_frequency_of(setup: Setup, data: Dataset, record: int) -> Setup:
    """The setup, retuned where the record says which of a campaign's bursts it had."""
    frequencies = data.get("frequency")
    if frequencies is None or not isinstance(setup.excitation, Burst):
        return setup
    return setup.changed(excitation=setup.excitation.changed(frequency=float(frequencies[record])))


def pristine_record(setup: Setup, data: Dataset) -> int:
    """The first record nearest to the study's frequency, and without damage if one is."""
    x, frequencies = data.get("x"), data.get("frequency")
    is_damaged = np.zeros(len(data)) if x is None or data.has_baseline else np.isfinite(x)
    centre = setup.excitation.centre_frequency
    detuning = np.zeros(len(data)) if frequencies is None else abs(frequencies - centre)
    return int(np.lexsort((detuning, is_damaged))[0])
