"""A training set's page: its classes, its drawn values and a few of its signals."""

import math
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from rich.filesize import decimal

from platecore import open_recording
from platewave.reports import write_report

_SAMPLE, _SIGNALS, _MOST_PANELS, _MOST_TRACES = 4000, 4, 32, 3
_NOT_DRAWN = {"signal", "baseline", "record", "group", "specimen"}
_SHOWN_IN = {"m": (1e3, "mm"), "Pa": (1e-9, "GPa"), "Hz": (1e-3, "kHz"), "s": (1e3, "ms")}
_SHOWN_IN |= {"kg": (1e3, "g"), "rad": (180 / math.pi, "deg")}


@dataclass(frozen=True)
class Summary:
    """Every record's class, and the values of a sample whose size does not grow with the set."""

    classes: Counter[int]
    firsts: dict[int, tuple[Path, int]]  # where each class begins
    values: dict[str, NDArray]
    units: dict[str, str]


def preview_page(folder: Path) -> bytes:
    parts = sorted(folder.glob("*.nc"))
    summary, first = _summarised(parts), open_recording(parts[0])
    varied = {
        name: (values, summary.units[name])
        for name, values in summary.values.items()
        if name not in ("label", "x", "y") and "_outline_" not in name and _is_varied(values)
    }
    with first.data, tempfile.TemporaryDirectory() as scratch:
        write_report(
            page := Path(scratch) / "page.html",
            "training_set.html",
            records=summary.classes.total(),
            size=decimal(sum(part.stat().st_size for part in parts)),
            parts=len(parts),
            sizes=first.data.sizes,
            sample_rate=first.sample_rate,
            attrs=first.attrs,
            classes=summary.classes,
            sampled=len(summary.values["label"]),
            balance=_balance(summary, first.get("sensor_x"), first.get("sensor_y")),
            ranges=[(name, *_range(*varied[name])) for name in varied],
            histograms=_histograms(dict(list(varied.items())[:_MOST_PANELS])) if varied else None,
            signals=_signals(summary),
        )
        return page.read_bytes()


def _summarised(parts: list[Path]) -> Summary:
    """With h5py, which opens a part many times faster than xarray."""
    classes, firsts, units = Counter[int](), dict[int, tuple[Path, int]](), {}
    pieces, rng = defaultdict(list), np.random.default_rng(0)
    for part in parts:
        with h5py.File(part) as file:
            labels = file["label"][:]
            classes.update(labels.tolist())
            for label, row in zip(*np.unique(labels, return_index=True), strict=True):
                firsts.setdefault(int(label), (part, int(row)))
            chosen = rng.random(len(labels)) < _SAMPLE / file.attrs["records_in_set"].item()
            for name, variable in file.items() if chosen.any() else ():
                if (
                    name in _NOT_DRAWN
                    or variable.is_scale
                    or "record" not in variable.dims[0][0].name
                ):
                    continue
                is_text = variable.dtype.kind == "O"
                pieces[name].append((variable.asstr() if is_text else variable)[:][chosen])
                units[name] = str(variable.attrs.get("units", ""))
    return Summary(classes, firsts, {k: np.concatenate(v) for k, v in pieces.items()}, units)


def _known(values: NDArray) -> NDArray:
    return values[values != ""] if values.dtype.kind == "O" else values[np.isfinite(values)]


def _is_varied(values: NDArray) -> bool:
    return bool(len(known := _known(values)) and (known != known[0]).any())


def _scaled(values: NDArray, unit: str) -> tuple[NDArray, str]:
    if unit in ("m", "Pa") and abs(_known(values)).max() < {"m": 1e-6, "Pa": 1e5}[unit]:
        return _known(values), unit
    factor, unit = _SHOWN_IN.get(unit, (1, unit))
    return factor * _known(values), unit


def _range(values: NDArray, unit: str) -> list[str]:
    if values.dtype.kind == "O":
        return [", ".join(sorted(set(_known(values))))]
    values, unit = _scaled(values, unit)
    return [*(f"{v:.4g}" for v in (values.min(), values.mean(), values.max())), unit]


def _balance(summary: Summary, sensor_x: NDArray | None, sensor_y: NDArray | None) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    bars, places = figure.subplots(1, 2)
    labels, counts = np.array(sorted(summary.classes.items())).T
    if len(labels) <= 200:
        bars.bar(labels, counts, color=[f"C{label % 10}" for label in labels])
    else:
        bars.plot(labels, counts, ".")
    bars.set(xlabel="label", ylabel="records", ylim=(0, None))
    bars.xaxis.set_major_locator(MaxNLocator(integer=True))
    x, y, label = (summary.values[name] for name in ("x", "y", "label"))
    places.scatter(1e3 * x, 1e3 * y, 6, label % 10, cmap="tab10", vmin=0, vmax=10, linewidths=0)
    if sensor_x is not None and sensor_y is not None:
        places.plot(1e3 * sensor_x, 1e3 * sensor_y, "k+", markersize=4)
    places.set(xlabel="x (mm)", ylabel="y (mm)")
    places.set_aspect("equal", "datalim")
    return figure


def _histograms(varied: dict[str, tuple[NDArray, str]]) -> Figure:
    columns = min(len(varied), 4)
    rows = math.ceil(len(varied) / columns)
    figure = Figure((2.4 * columns, 1.8 * rows))
    figure.subplots_adjust(0.03, 0.3 / rows, 0.97, 1 - 0.03 / rows, 0.2, 0.55)
    for number, (name, (values, unit)) in enumerate(varied.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        if values.dtype.kind == "O":
            names, counts = np.unique(_known(values).astype(str), return_counts=True)
            axes.bar(range(len(names)), counts)
            axes.set_xticks(range(len(names)), [text[:12] for text in names], parse_math=False)
            unit = ""
        else:
            values, unit = _scaled(values, unit)
            axes.stairs(*np.histogram(values, 24), fill=True)
            axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_yticks([])
        axes.tick_params(labelsize=8)
        axes.set_xlabel(f"{name} ({unit})" if unit else name, fontsize=8)
    return figure


def _signals(summary: Summary) -> Figure:
    labels = sorted(summary.firsts)
    labels = [labels[i] for i in np.unique(np.linspace(0, len(labels) - 1, _SIGNALS).astype(int))]
    figure = Figure((9, 0.7 + 1.6 * len(labels)), layout="constrained")
    panels = figure.subplots(len(labels), 2, sharex=True, squeeze=False)
    for (whole, less), label in zip(panels, labels, strict=True):
        part, row = summary.firsts[label]
        with (recording := open_recording(part)).data:
            record = recording.selected(row)
            _draw_traces(whole, record.time, record.signal)
            _draw_traces(less, record.time, record.scattered)
            whole.set_ylabel(f"label {label} ({record.unit})")
    for (top, bottom), title in zip(
        panels[[0, -1]].T, ("Signal", "Less the baseline"), strict=True
    ):
        top.set_title(title)
        bottom.set_xlabel("time (ms)")
    return figure


def _draw_traces(axes: Axes, time: NDArray, signal: NDArray) -> None:
    traces = signal.reshape(-1, len(time))
    axes.plot(1e3 * time, traces[:: math.ceil(len(traces) / _MOST_TRACES)].T, linewidth=0.7)
