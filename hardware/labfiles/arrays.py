"""MAT, NPY and NPZ files: finds the signals, and their time base, among named variables."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hardware.labfiles.timebase import Settings, is_counter, is_ramp, time_base
from hardware.labfiles.traces import DamageReport, Reading, Traces, chosen, for_each, listed
from hardware.labfiles.vocabulary import name_and_unit, natural_order, role, setting
from platecore import InputError

SHORTEST_SIGNAL = 16  # shorter arrays beside a longer one are positions, gains and the like
MOST_CHANNELS = 32  # past this, a squarish matrix could lie either way
_CELL = re.compile(r"\{\d+\}")
_OBJECT_MARK = 0xDD000000  # starts the stub that MATLAB saves in place of an object


def read_mat(reading: Reading) -> Iterator[Traces]:
    with reading.open_whole() as file, DamageReport("a MAT file"):
        variables = dict(_flattened("", _mat_variables(file, reading.path)))
    for name, value in list(variables.items()):
        if (
            isinstance(value, np.ndarray)
            and value.dtype.kind == "u"
            and _OBJECT_MARK in value.flat[:1]
        ):
            reading.notes.append(
                "has MATLAB objects, such as tables or strings; they were left out"
            )
            del variables[name]
    # Version 7.3 does not keep the order in which variables were saved.
    names = sorted(variables, key=natural_order)
    yield from _records({name: variables[name] for name in names}, reading)


def _mat_variables(file: BinaryIO, path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        return loadmat(file, squeeze_me=True)
    except NotImplementedError:  # version 7.3, which is HDF5
        from pymatreader import read_mat

        with warnings.catch_warnings(action="ignore"):  # about objects, which get a note
            return read_mat(path)


def read_numpy(reading: Reading) -> Iterator[Traces]:
    with DamageReport("a NumPy file"):
        if reading.path.suffix.lower() == ".npy":
            is_large = reading.path.stat().st_size > 2**26
            variables = {"": _unpickled_never(reading.path, mmap_mode="r" if is_large else None)}
        else:
            with reading.open_whole() as file:
                variables = _unpickled_never(file)
    yield from _records(dict(_flattened("", variables)), reading)


def _unpickled_never(source: Any, **how: Any) -> Any:
    try:
        loaded = np.load(source, allow_pickle=False, **how)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error) and "Python objects" not in str(error):
            raise
        raise InputError(
            "is no NumPy file of plain arrays: it is damaged, or holds Python objects, "
            "which could run code if read; save numeric arrays instead"
        ) from None


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Arrays, numbers and text under paths as MATLAB writes them, such as data.trial{2}."""
    while isinstance(value, np.ndarray | np.generic):
        if fields := value.dtype.names:
            struct: Any = np.asarray(value)
            value = {field: struct[field] for field in fields}
        elif value.size == 1 and value.dtype.char not in "gG":  # long doubles stay NumPy's
            value = value.item()
        elif value.dtype.kind in "OU":
            value = value.ravel().tolist()
        else:
            break
    if isinstance(value, dict):
        for key, inner in value.items():
            if not key.startswith(("__", "#")):
                yield from _flattened(f"{name}.{key}".strip("."), inner)
    elif isinstance(value, list) and not all(isinstance(each, str) for each in value):
        for number, inner in enumerate(value, 1):
            yield from _flattened(f"{name}{{{number}}}", inner)
    else:
        yield name, value


@lru_cache(1024)
def _leaf(path: str) -> str:
    return _CELL.sub("", path.rpartition(".")[2])


def _records(variables: dict[str, Any], reading: Reading) -> Iterator[Traces]:
    arrays = {
        name: value if reading.options.axes else value.squeeze()
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1
    }
    clocks = {name: array.ravel() for name, array in arrays.items() if _is_clock(name, array)}
    signals = _signals({n: a for n, a in arrays.items() if n not in clocks}, clocks, reading)
    first, array = next(iter(signals.items()))
    near = _nearest_first(list(variables), first)
    settings = _settings(variables, near, list(signals))
    clock = next((name for name in near if name in clocks and clocks[name].size in array.shape), "")
    times, unit = clocks.get(clock), name_and_unit(_leaf(clock))[1]

    if len(signals) == 1 and array.ndim > 1:
        units = [name_and_unit(_leaf(first))[1]]
        yield from matrix_records(array, settings, reading, times, unit, units=units)
    elif all(each.ndim == 1 for each in signals.values()):
        names = [name or "1" for name in signals]
        units = [name_and_unit(_leaf(name))[1] for name in signals]
        matrix = array[None] if len(signals) == 1 else np.stack(list(signals.values()))
        yield from matrix_records(
            matrix, settings, reading, times, unit, names, units, ("sensor", "time")
        )
    else:
        for array in signals.values():
            yield from matrix_records(np.atleast_2d(array), settings, reading, times, unit)


def _is_clock(name: str, array: NDArray) -> bool:
    if array.size not in array.shape:
        return False
    title, unit = name_and_unit(_leaf(name))
    if title.lower() in ("time", "times", "timestamps"):
        return True
    is_hinted = role(title, unit) == "time" or re.search(r"(?i)time|^t\w?$|^t_", title)
    return bool(is_hinted) and is_ramp(array.ravel())


def _signals(
    arrays: dict[str, NDArray], clocks: dict[str, NDArray], reading: Reading
) -> dict[str, NDArray]:
    """Those that the user names, or else the only ones that can be meant."""
    if not arrays:
        raise InputError("holds no array of real numbers; save signals as arrays, not as objects")
    names = list(arrays)
    if wanted := reading.options.variables:
        # A cell that holds one array is read as that array.
        wanted = tuple(word if word in names else word.replace("{1}", "") for word in wanted)
        found = {names[i]: arrays[names[i]] for i in chosen("variable", wanted, names)}
        if len({array.shape for array in found.values()}) > 1:
            raise InputError(f"has variables of different shapes: {_shapes(found)}; choose alike")
        return found
    lengths = {clock.size for clock in clocks.values()}
    found = (
        {name: array for name, array in arrays.items() if lengths & set(array.shape)}
        or {name: array for name, array in arrays.items() if max(array.shape) >= SHORTEST_SIGNAL}
        or arrays
    )
    shapes = {array.shape for array in found.values()}
    if len(found) > 1 and (len(shapes) > 1 or len(shapes.pop()) > 1):
        raise InputError(f"holds several arrays: {_shapes(found)}; choose with --variable")
    if left := [n for n in arrays if n not in found and max(arrays[n].shape) >= SHORTEST_SIGNAL]:
        reading.notes.append(f"has arrays that are not along its time, left out: {listed(left)}")
    return found


def _shapes(arrays: Mapping[str, NDArray]) -> str:
    return listed([f"{name} ({_shape(array)})" for name, array in arrays.items()]).replace("'", "")


def _shape(array: NDArray) -> str:
    return " x ".join(map(str, array.shape))


def _nearest_first(names: list[str], signal: str) -> list[str]:
    """The signal's neighbours in its struct come before other variables."""
    parent, index = signal.rpartition(".")[0], _CELL.findall(signal)
    if not parent and not index and not any("." in name for name in names):
        return names
    return sorted(
        names, key=lambda name: (name.rpartition(".")[0] != parent, _CELL.findall(name) != index)
    )


def _settings(variables: dict[str, Any], near: list[str], signals: list[str]) -> Settings:
    """What the signals' own structs state, and what the rest of the file adds."""
    parents = {signal.rpartition(".")[0] for signal in signals}
    own, others = Settings(), Settings()
    for name in near:
        value = variables[name]
        if isinstance(value, str | int | float | list) and setting(_leaf(name))[0]:
            settings = own if name.rpartition(".")[0] in parents else others
            for each in value if isinstance(value, list) else [value]:
                settings.add(_leaf(name), str(each).strip())
    if others.values and own.sample_rate is None:
        own.values = others.values | own.values
    return own


def matrix_records(
    array: NDArray,
    settings: Settings,
    reading: Reading,
    times: NDArray | None = None,
    time_unit: str = "",
    names: Sequence[str] = (),
    units: Sequence[str] = (),
    axes: Sequence[str] = (),
) -> Iterator[Traces]:
    """The records in one array, whose axes the user names or its shape shows."""
    is_plain = not axes and not reading.options.axes
    axes = list(axes or reading.options.axes or _axes(array, times))
    if len(axes) != array.ndim:
        raise InputError(f"has an array of {_shape(array)}; give --axes one name for each axis")
    for missing in {"record", "sensor"} - set(axes):
        array, axes = array[None], [missing, *axes]
    array = array.transpose([axes.index(axis) for axis in ("record", "sensor", "time")])
    if times is not None and len(times) != array.shape[-1]:
        times = None
    if is_plain and times is None and _starts_with_times(array[0], settings, reading):
        times, array = array[0, 0], array[:, 1:]
        reading.notes.append("starts with a ramp, taken as its times; --axes keeps it as a channel")
    rate, start = time_base(times, time_unit, settings, reading)
    count = array.shape[1]
    if not names:
        stated = settings.texts("name")
        is_named = len(stated) == len(set(stated)) == count
        names = stated if is_named else [str(number + 1) for number in range(count)]
    units = for_each(units if any(units) else settings.texts("unit"), count)
    wanted = reading.channels(names)
    names, units = [names[i] for i in wanted], [units[i] for i in wanted]
    if array.dtype.kind in "iu":
        units = settings.units(array, units, reading)
    for samples in array:
        yield Traces(
            samples[wanted] if reading.options.channels else samples, names, units, rate, start
        )


def _axes(array: NDArray, times: NDArray | None) -> tuple[str, str]:
    if array.ndim == 2 and array.shape[0] != array.shape[1]:
        short, long = sorted(array.shape)
        if times is not None or short <= MOST_CHANNELS or long >= 16 * short:
            length = long if times is None else len(times)
            return ("time", "sensor") if array.shape[0] == length else ("sensor", "time")
    example = "sensor,time or --axes record,time" if array.ndim == 2 else "record,sensor,time"
    raise InputError(
        f"has an array of {_shape(array)}, and does not say which axis is which; "
        f"name them in order, as in --axes {example}"
    )


def _starts_with_times(samples: NDArray, settings: Settings, reading: Reading) -> bool:
    """Whether the first channel is a time axis. A ramp at another rate than stated is a signal."""
    head = samples[0, :100_000]
    if len(samples) < 2 or samples.dtype.kind != "f" or not is_ramp(head):
        return False
    if not (rate := reading.options.sample_rate or settings.sample_rate):
        return True
    ticks = float(head[-1] - head[0]) / (len(head) - 1) * rate
    return not is_counter(head) and any(abs(ticks / unit - 1) < 0.01 for unit in (1, 1e3, 1e6))
