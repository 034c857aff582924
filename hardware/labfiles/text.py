"""Text tables from oscilloscopes and loggers, and LabVIEW's LVM files, which are such tables."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hardware.labfiles.arrays import matrix_records
from hardware.labfiles.headings import Column, columns_of, settings_of
from hardware.labfiles.table import Table, read_table, with_plain_numbers
from hardware.labfiles.timebase import Settings, is_counter, is_ramp, time_base
from hardware.labfiles.traces import Reading, Traces, check_samples, for_each
from hardware.labfiles.vocabulary import base_unit, known_unit
from platecore import InputError

_SEGMENT = re.compile(r'\n(?="?Channels"?[\t,;] *"?\d)')
_CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)")
MOST_COLUMNS = 16  # past this, a table without titles may have time along its rows


def read_text(reading: Reading) -> Iterator[Traces]:
    text = with_plain_numbers(_text_of(reading))
    is_lvm = "labview measurement" in text[:500].lower()
    table = _joined_segments(text, reading) if is_lvm else read_table(text, reading)
    width, rows = table.values.shape
    columns = columns_of(table)
    is_wide = width > max(rows, MOST_COLUMNS) and not columns[-1].name
    if reading.options.axes or is_wide:
        yield from matrix_records(table.values.T, settings_of(table), reading)
        return
    check_samples(rows)
    time, channels = _time_and_channels(table, columns, reading)
    settings = settings_of(table, [table.layout.columns[i] for i in channels], is_lvm)
    _check_length(rows, settings, is_lvm, reading)
    if time is not None:
        times, unit = table.values[time], columns[time].unit
        unit = "" if columns[time].role == "counter" else unit or "s" * is_lvm
    else:
        times, unit = _clock(table, settings, reading), "s"
    rate, start = time_base(times, unit, settings, reading)

    names, units = settings.texts("name"), for_each(settings.texts("unit"), len(channels))
    names = names if len(names) == len(channels) else [""] * len(channels)
    names = [columns[i].name or names[n] or str(n + 1) for n, i in enumerate(channels)]
    units = [
        columns[i].unit if known_unit(columns[i].unit) else units[n] or columns[i].unit
        for n, i in enumerate(channels)
    ]
    wanted = reading.channels(names)
    samples = table.values[[channels[n] for n in wanted]]
    names, units = [names[n] for n in wanted], [units[n] for n in wanted]
    if time is None:
        units = list(settings.units(samples, units, reading))
    yield Traces(samples, names, units, rate, start)


def _text_of(reading: Reading) -> str:
    try:
        with io.TextIOWrapper(reading.open_whole(), reading.options.encoding, "replace") as file:
            text = file.read()
    except UnicodeError as error:
        raise InputError(f"is not in that encoding ({error}); check --encoding") from None
    if "\0" not in text:
        return text
    written = text.rstrip("\0")
    head = written[:2000]
    if head.count("\0") + head.count("\ufffd") > len(head) / 50 + 1:
        raise InputError(
            "is not UTF-8 text, nor named as TDMS, MAT, NPY, NPZ, WAV or FLAC. "
            "Export it as one of these or, if it is text, give --encoding utf-16"
        )
    if len(written) < len(text) - 1:
        reading.truncated("it ends in zero bytes, as after a crash")
        written = written[: written.rfind("\n") + 1]
    if re.search(r"\d\0+[-+.\d]|\0{64}", written):
        raise InputError("has zero bytes among its samples, so it is damaged; copy it again")
    return written.replace("\0", "")


def _joined_segments(text: str, reading: Reading) -> Table:
    """An LVM file's segments, each under its own header, as one table."""
    preamble, *segments = _SEGMENT.split(text)
    if not segments:
        return read_table(text, reading)
    line, tables = preamble.count("\n") + 2, []
    for number, segment in enumerate(segments, 1):
        titles = re.search(r'\n"?X_Value.*\n', segment)
        if titles is None or not re.search(r"\d", segment[titles.end() :]):
            reading.truncated(f"segment {number} has a header and no samples")
            continue
        # Only the rows are searched for the layout, because a header can outnumber them.
        header, rows = segment[: titles.end()], segment[titles.end() :]
        line += header.count("\n")
        table = read_table(rows + "\n" * (number < len(segments)), reading, line)
        above = [each for each in header.split("\n") if each.strip() and "***" not in each]
        tables.append(replace(table, above=above))
        line += rows.count("\n") + 1
    if not tables:
        raise InputError("holds no samples; check that it is the right file")
    first = tables[0]
    kinds = {
        (
            table.layout.columns,
            table.above[-1],
            settings_of(table, table.layout.columns[-1:], aligned=True).sample_rate,
        )
        for table in tables
    }
    if len(kinds) > 1:
        raise InputError("has segments with different channels or rates; save them as files apart")
    return replace(first, values=np.hstack([table.values for table in tables]))


def _time_and_channels(
    table: Table, columns: tuple[Column, ...], reading: Reading
) -> tuple[int | None, list[int]]:
    """The column of times, or else of sample numbers, if there is one; and the signals."""
    values = table.values
    axes = [i for i, column in enumerate(columns) if _is_axis(column, values[i])]
    if len(values) > 1 and all(columns[i].role == "counter" for i in axes):
        # With no title to say so, times come first, or after a row number.
        for i in range(min(2, len(values) - 1)):
            if i not in axes and not columns[i].role and is_ramp(values[i]):
                axes.append(i)
            if i not in axes or not is_counter(values[i]):
                break
    elif axes and 0 not in axes and columns[0] == Column() and is_counter(values[0]):
        axes.append(0)
    if base_unit(columns[0].unit)[0] == "Hz" and is_ramp(values[0]):
        raise InputError("holds a spectrum, along frequency; export the waveform against time")
    if not axes:
        return None, list(range(len(values)))
    time = min(axes, key=lambda i: (not columns[i].unit, is_counter(values[i]), i))
    for i in axes:
        if i != time and columns[i] == columns[time] and (values[i] != values[time]).any():
            if not reading.options.sample_rate:
                raise InputError(
                    "has channels with different times; save each as a file of its own"
                )
            reading.notes.append("has channels with different times; the first one's were used")
    channels = [i for i in range(len(values)) if i not in axes]
    repeats = [i for i in channels if not columns[i].name and _is_same(values[i], values[time])]
    return time, [i for i in channels if i not in repeats or len(repeats) == len(channels)]


def _is_same(values: NDArray, other: NDArray) -> bool:
    return len(values) > 0 and values[-1] == other[-1] and np.array_equal(values, other)


def _is_axis(column: Column, values: NDArray) -> bool:
    if column.role == "counter":
        return is_counter(values) or (is_ramp(values) and not (values % 1).any())
    if column.role == "time" and not column.unit and len(column.name) == 1:
        return len(values) < 3 or is_ramp(values)  # x may be an accelerometer's axis
    return column.role == "time"


def _clock(table: Table, settings: Settings, reading: Reading) -> NDArray | None:
    """Seconds from a column of times of day, where nothing else gives the rate."""
    if not table.layout.has_text or settings.sample_rate or reading.options.sample_rate:
        return None
    body = table.body.replace(",", " ") if table.layout.separator == "," else table.body
    clock = _CLOCK.findall(body)
    if len(clock) != table.values.shape[1]:
        return None
    seconds = [3600 * int(h) + 60 * int(m) + float(s.replace(",", ".")) for h, m, s in clock]
    return np.round(np.unwrap(seconds, period=86_400) - seconds[0], 9)


def _check_length(rows: int, settings: Settings, is_lvm: bool, reading: Reading) -> None:
    lengths = [round(length) for length in settings.numbers("length", "") if length >= 1]
    if not lengths or rows in lengths:
        return
    stated = max(lengths)
    evidence = f"its header states {stated} samples, and {rows} are there"
    if is_lvm and rows < stated:  # LabVIEW states the size of a write, which may not be filled
        reading.notes.append(f"may be truncated: {evidence}")
    elif rows < stated - 2 and not any("without samples" in note for note in reading.notes):
        reading.truncated(evidence)
    elif rows >= 2 * stated > 2 and not reading.options.split:
        reading.notes.append(
            f"may hold several shots: {evidence}; --split {stated} makes a record of each"
        )
