"""NI's TDMS files, streamed through npTDMS, which also applies their scales."""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hardware.labfiles.timebase import Settings, time_base
from hardware.labfiles.traces import (
    PIECE,
    DamageReport,
    Piece,
    Reading,
    Stream,
    Traces,
    chosen,
    float_type,
    listed,
)
from hardware.labfiles.vocabulary import name_and_unit, role
from platecore import InputError

_LEAD_IN = 28  # bytes before each segment
_BIG_ENDIAN, _INTERLEAVED = 1 << 6, 1 << 5 | 1 << 7  # flags; raw DAQmx data is interleaved too
_UNCLOSED = 2**64 - 1  # the length of a segment whose writer never finished it
_LARGE_SEGMENT = 2**25  # bytes


def read_tdms(reading: Reading) -> Iterator[Traces]:
    from nptdms import TdmsFile

    # Given an open file, npTDMS does not trust a .tdms_index, which may be stale.
    with reading.open() as file:
        by_channel = _check_segments(file, reading)
        is_small = file.seek(0, os.SEEK_END) <= PIECE
        file.seek(0)
        with DamageReport("TDMS"):
            tdms = TdmsFile.read(file) if is_small else TdmsFile.open(file)
            groups = {
                group.name: channels
                for group in tdms.groups()
                if (channels := [c for c in group.channels() if len(c) and c.dtype.kind in "biufM"])
            }
        if tdms.file_status.channel_statuses and not reading.notes:
            reading.truncated("its last segment holds less than it declares")
        is_cut = bool(reading.notes)
        for name in _chosen_groups(groups, reading):
            yield _traces(tdms, name, groups[name], by_channel, is_cut, reading)


def _check_segments(file: BinaryIO, reading: Reading) -> bool:
    """Reports a cut file, which npTDMS misses where the cut falls in a segment's header.

    Returns whether some segment is so large that it is better read a channel at a time.
    """
    size, position, by_channel = file.seek(0, os.SEEK_END), 0, False
    while position < size:
        file.seek(position)
        lead_in = file.read(_LEAD_IN)
        if not b"TDSm".startswith(lead_in[:4]):
            raise InputError(f"is no TDMS file, or is damaged at byte {position}; copy it again")
        if len(lead_in) < _LEAD_IN:
            position += _LEAD_IN
            break
        flags = lead_in[4]
        (length,) = struct.unpack_from(">Q" if flags & _BIG_ENDIAN else "<Q", lead_in, 12)
        if length == _UNCLOSED:
            reading.truncated("the program that wrote it did not close it")
            return by_channel
        by_channel |= length > _LARGE_SEGMENT and not flags & _INTERLEAVED
        position += _LEAD_IN + length
    if position > size:
        reading.truncated(f"its last segment lacks {position - size} bytes")
    return by_channel


def _chosen_groups(groups: dict[str, list[Any]], reading: Reading) -> list[str]:
    names = list(groups)
    if not names:
        raise InputError("holds no channel of numbers; check that it is the right file")
    if reading.options.variables:
        return [names[i] for i in chosen("group", reading.options.variables, names)]
    previews = [name for name in names if groups[name][0].properties.get("DecimationLevel")]
    full = [name for name in names if name not in previews] or names
    if len(full) > 1:
        raise InputError(
            f"holds several groups: {listed(names)}; choose one with --variable, "
            "or make a record of each with --variable '*'"
        )
    if len(names) > 1:
        reading.notes.append(
            f"has groups that are decimated copies, which --variable selects: {listed(previews)}"
        )
    return full


def _traces(
    tdms: Any, group: str, channels: list[Any], by_channel: bool, is_cut: bool, reading: Reading
) -> Traces:
    clocks = [channel for channel in channels if _is_clock(channel)]
    signals = [channel for channel in channels if not _is_clock(channel)]
    signals = [signals[i] for i in reading.channels([channel.name for channel in signals])]
    length = min(map(len, signals))
    steps = {channel.properties.get("wf_increment") for channel in signals} - {None}
    if len(steps) > 1 or (max(map(len, signals)) > length and not is_cut):
        kinds = [f"{channel.name}: {len(channel)} samples" for channel in signals]
        raise InputError(
            f"has channels of different lengths or rates ({listed(kinds)}), and may be truncated; "
            "choose channels that are alike with --channel"
        )
    properties = {key: value for each in signals[::-1] for key, value in each.properties.items()}
    settings = Settings.of(item for item in properties.items() if item[0].startswith("wf_"))
    if "hz" in str(properties.get("wf_xunit_string")).lower():
        raise InputError("holds a spectrum, along frequency; save the waveform against time")
    times, unit = None, ""
    # LabVIEW writes a step of 1 where it knows none.
    if properties.get("wf_increment") in (None, 0, 1):
        stated = tdms.properties | tdms[group].properties | properties
        stated = Settings.of(item for item in stated.items() if not item[0].startswith("wf_"))
        settings = stated if stated.sample_rate else settings
        if clock := next((clock for clock in clocks if len(clock) >= length), None):
            times, unit = _times(clock, length)
    rate, start = time_base(times, unit, settings, reading)
    samples: NDArray | Stream
    dtype = float_type(*{channel.dtype for channel in signals})
    if tdms.data_read:
        with DamageReport("TDMS"):
            samples = np.array([channel.data[:length] for channel in signals], dtype)
    else:
        pieces = _gathered(_chunks(tdms, signals, by_channel), len(signals), length)
        samples = Stream((len(signals), length), dtype, pieces)
    return Traces(
        samples,
        [channel.name for channel in signals],
        [_unit(channel) for channel in signals],
        rate,
        start,
    )


def _unit(channel: Any) -> str:
    stated = channel.properties.get("unit_string") or channel.properties.get("NI_UnitDescription")
    return str(stated or name_and_unit(channel.name)[1]).strip()


def _is_clock(channel: Any) -> bool:
    name = name_and_unit(channel.name)[0]
    is_time = role(name, _unit(channel)) == "time" and name.lower() != "x"
    return channel.dtype.kind == "M" or is_time


def _times(clock: Any, length: int) -> tuple[NDArray, str]:
    with DamageReport("TDMS"):
        times = clock.read_data(0, length)
    if times.dtype.kind == "M":
        return (times - times[0]) / np.timedelta64(1, "s"), "s"
    return times, _unit(clock)


def _chunks(tdms: Any, signals: list[Any], by_channel: bool) -> Iterator[tuple[int, NDArray]]:
    with DamageReport("TDMS"):
        if by_channel or len(signals) == 1:
            for index, channel in enumerate(signals):
                yield from ((index, part) for part in _copied_parts(channel))
        else:
            names = [(channel.group_name, channel.name) for channel in signals]
            for chunk in tdms.data_chunks():
                for index, (group, name) in enumerate(names):
                    yield index, chunk[group][name][:]


def _copied_parts(channel: Any) -> Iterator[NDArray]:
    """A view would keep a whole channel in memory while the next one is read."""
    for chunk in channel.data_chunks():
        values = chunk[:]
        for first in range(0, len(values), PIECE):
            yield values[first : first + PIECE].copy()


def _gathered(chunks: Iterator[tuple[int, NDArray]], count: int, length: int) -> Iterator[Piece]:
    """Joins a logger's many small chunks, and parts large ones, into pieces of a good size."""
    waiting: list[list[NDArray]] = [[] for _ in range(count)]
    read, given = [0] * count, [0] * count
    enough = min(PIECE // 4, 8 * PIECE // count)
    for index, chunk in chunks:
        if not len(chunk := chunk[: length - read[index]]):
            continue
        waiting[index].append(chunk)
        read[index] += len(chunk)
        if read[index] - given[index] >= enough or read[index] == length:
            joined = np.concatenate(waiting[index]) if len(waiting[index]) > 1 else chunk
            for first in range(0, len(joined), PIECE):
                yield index, given[index] + first, joined[None, first : first + PIECE]
            waiting[index], given[index] = [], read[index]
    if min(given) < length:
        raise InputError("is truncated: it holds fewer samples than it declares; copy it again")
