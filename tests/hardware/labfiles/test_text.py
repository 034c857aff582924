import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardware.labfiles import ImportOptions
from hardware.labfiles.text import read_text
from hardware.labfiles.traces import Reading
from platecore import InputError

N, RATE, START = 60, 2e6, -5e-6
INDEX = np.arange(N)
T = START + INDEX / RATE
A, B = np.round(np.random.default_rng(1).normal(size=(2, N)), 4)


def rows(pattern, *columns):
    return "".join(pattern.format(*row) + "\n" for row in zip(*columns, strict=True))


def read(text, **options):
    """The one record in a text, and the notes about it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scope.csv")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        (traces,) = read_text(reading := Reading(path, ImportOptions(**options)))
    return traces, reading.notes


PLAIN = rows("{:.6e},{:.4f},{:.4f}", T, A, B)
SIDE = ["Record Length,60,Points", "Sample Interval,5e-7,s", ",,", "Vertical Units,mV,"]
SIDE += [",,"] * (N - len(SIDE))
LVM_HEAD = "LabVIEW Measurement,\nSeparator,Comma\nDate,2020/01/01\n***End_of_Header***,\n,\n"
LVM_SEGMENT = (
    "Channels,2,,\nSamples,{n},{n},\nY_Unit_Label,Volts,mV,\nX0,-5.0E-6,-5.0E-6,\n"
    "Delta_X,5.0E-7,5.0E-7,\n***End_of_Header***,,,\nX_Value,A,B,Comment\n"
)
# Each layout's text, with its channels' names and units where it gives them.
LAYOUTS = {
    "no header": (PLAIN, None, None),
    "units in titles": ("Time (s),A (V),B [mV]\n" + PLAIN, "A B", "V mV"),
    "units as suffixes": (
        "time_us,a_V,b_mV\n" + rows("{:.1f},{},{}", T * 1e6, A, B),
        "a b",
        "V mV",
    ),
    "units after in": ("in s,C1 in V,C2 in V\n" + PLAIN, "C1 C2", "V V"),
    "units joined on": ("Time(s),CH1V,CH2mV\n" + PLAIN, "CH1 CH2", "V mV"),
    "row of units": (
        "Zeit,Kanal A,B\n(µs),(V),(mV)\n\n" + rows("{:.2f},{},{}", T * 1e6, A, B),
        None,
        "V mV",
    ),
    "gains under titles": ("t,A (V),B (mV)\nGain,1.0,10.0\n" + PLAIN, "A B", "V mV"),
    "numbers as names": ("x-axis,1,2\nsecond,Volt,Volt\n" + PLAIN, "1 2", "Volt Volt"),
    "empty ends": (
        "x-axis,1,2\nsecond,Volt,Volt\n-5.5e-6,,\n" + PLAIN + "2.5e-5,,\n" * 6,
        "1 2",
        "Volt Volt",
    ),
    "settings above": (
        "Model,Q7\nRecord Length,Analog:60\nSample Rate,2000000.0\nVertical Units,CH1:V,CH2:V\n"
        "Source,CH1,CH2\nSecond,Volt,Volt\n" + PLAIN,
        "CH1 CH2",
        "Volt Volt",
    ),
    "unit in settings": (
        "Horizontal Units,s\nVertical Units,mV\nGating,0.0% to 100.0%\nLabel,,\nTIME,CH1,CH2\n"
        + PLAIN,
        "CH1 CH2",
        "mV mV",
    ),
    "segment table": (
        "SCOPE,0,Waveform\nSegments,1,SegmentSize,60\nSegment,TrigTime,Since\n"
        "#1,24-Feb-2016 16:34:36,0\nTime,Ampl1,Ampl2\n" + PLAIN,
        "Ampl1 Ampl2",
        None,
    ),
    "numeric preamble": ("Gain,Offset,Mode\n1,0,3\nt,u,w\n" + PLAIN, "u w", None),
    "comments": (
        "#Sample rate: 2e+06Hz\n#Samples: 60\n\n# Time (s),A (V),B (V)\n" + PLAIN + "# end\n",
        "A B",
        "V V",
    ),
    "settings beside": (rows("{},{:.6e},{:.4f},{:.4f},", SIDE, T, A, B), None, "mV mV"),
    "two blocks": (rows("{0},{1:.6e},{2},{0},{1:.6e},{3}", SIDE, T, A, B), None, "mV mV"),
    "settings under keys": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-5.0e-06,5.0e-07\n"
        + rows("{},{},{},", INDEX, A, B),
        "CH1 CH2",
        "Volt Volt",
    ),
    "settings among titles": (
        "CH1(V),CH2(V),t0 =-5e-06, tInc = 5e-07,\n" + rows("{},{},,", A, B),
        "CH1 CH2",
        "V V",
    ),
    "settings over channels": (
        '"TraceName","P","Q"\n"BlockSize",60,60\n"VUnit","V","mV"\n"HResolution",5e-7,5e-7\n'
        '"HOffset",-5e-6,-5e-6\n"HUnit","s","s"\n\n' + rows(",{},{}", A, B),
        "P Q",
        "V mV",
    ),
    "rate with a prefix": (
        "Sampling rate: 2 MSa/s\nStart = -5 us\nA,B\n" + rows("{},{}", A, B),
        "A B",
        None,
    ),
    "row numbers": (",time,A,B\n" + rows("{},{:.6e},{},{}", INDEX, T, A, B), "A B", None),
    "sample numbers": ("nr,time,A,B\n" + rows("{},{:.6e},{},{}", INDEX, T, A, B), "A B", None),
    "numbered columns": ("0,1,2\n" + PLAIN, None, None),
    "time for each": (
        "Time (s),A (V),Time (s),B (V)\n" + rows("{0:.6e},{1},{0:.6e},{2}", T, A, B),
        "A B",
        "V V",
    ),
    "time last": ("A,B,Time\n" + rows("{},{},{:.6e}", A, B, T), "A B", None),
    "footer": ("Time,A,B\n" + PLAIN + "\nMean,0.1,0.2\nEnd of data\n", "A B", None),
    "along rows": ("".join(",".join(map(str, row)) + "\n" for row in (T, A, B)), None, None),
    "lvm": (LVM_HEAD + LVM_SEGMENT.format(n=N) + rows(",{},{}", A, B), "A B", "Volts mV"),
    "lvm with comments": (
        LVM_HEAD + LVM_SEGMENT.format(n=N) + PLAIN.replace("\n", ",hit 2\n", 1),
        "A B",
        "Volts mV",
    ),
    "lvm segments": (
        LVM_HEAD
        + ",\n".join(
            LVM_SEGMENT.format(n=2) + "".join(PLAIN.splitlines(True)[i : i + 2])
            for i in range(0, N, 2)
        ),
        "A B",
        "Volts mV",
    ),
}


def commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text)


SAVED = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: commas(text.replace(",", ";")),
    "tabs and decimal commas": lambda text: commas(text.replace(",", "\t")),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Plate 3, run 2\n\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n") + ",,\n \n",
    "no last line end": lambda text: text.rstrip("\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "spaces": lambda text: text.replace(",", ", "),
    "quoted decimal commas": lambda text: commas(
        re.sub(r"[^,\n]+", lambda cell: '"' + cell[0].strip('"') + '"', text)
    ),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_however_it_is_saved(layout, saved):
    text, names, units = LAYOUTS[layout]
    traces, _ = read(SAVED[saved](text))
    np.testing.assert_array_equal(traces.samples, [A, B])
    assert traces.sample_rate == pytest.approx(RATE, rel=1e-9)
    assert traces.start == pytest.approx(START, rel=1e-9)
    assert not names or traces.names == names.split()
    assert traces.units == (units.split() if units else ["", ""])


@pytest.mark.parametrize("mark", ".,")
def test_columns_lined_up_with_spaces(mark):
    text = "Time (us)  Ch 1 (mV)  Ch 2 (V)\n" + rows("{:9.2f} {:9.4f} {:9.4f}", T * 1e6, A, B)
    traces, _ = read(text.replace(".", mark))
    np.testing.assert_array_equal(traces.samples, [A, B])
    assert (traces.names, traces.units, traces.sample_rate) == (["Ch 1", "Ch 2"], ["mV", "V"], RATE)


@pytest.mark.parametrize("text", [rows("{}", A), commas(rows("{}", A)), ",".join(map(str, A))])
def test_bare_samples_need_a_rate(text):
    with pytest.raises(InputError, match="--sample-rate"):
        read(text)
    traces, _ = read(text, sample_rate="2 MS/s")
    np.testing.assert_array_equal(traces.samples, [A])
    assert traces.sample_rate == RATE


@pytest.mark.parametrize(
    "header",
    ["", "Time,A\n", "Sample rate: 48,000 Hz\nn,A\n", "Sample rate,1e6\nXIncrement,1e-3\nn,A\n"],
)
def test_counted_rows_and_unclear_settings_give_no_rate(header):
    text = header + rows("{},{:.4f}", INDEX, A)
    with pytest.raises(InputError, match="--sample-rate"):
        read(text)
    np.testing.assert_array_equal(read(text, sample_rate=100)[0].samples, [A])


def test_a_title_wrapped_in_a_spreadsheet_keeps_its_unit():
    traces, _ = read('"Time\n(us)",A\n' + rows("{:.1f},{}", T * 1e6, A))
    assert traces.sample_rate == RATE


def test_an_accelerometers_x_is_not_time():
    traces, _ = read("x,y\n" + rows("{},{}", A, B), sample_rate=100)
    np.testing.assert_array_equal(traces.samples, [A, B])


def test_times_of_day():
    text = "Date,AI0\n" + rows("2024-05-01 23:59:{:06.3f},{}", 59 + INDEX / 100, A)
    traces, _ = read(text)
    np.testing.assert_array_equal(traces.samples, [A])
    assert traces.sample_rate == pytest.approx(100)


def test_ambiguous_commas_are_asked_about():
    text = "3,25\n7,5\n1,75\n2,5\n"
    with pytest.raises(InputError, match="--decimal"):
        read(text, sample_rate=10)
    assert read(text, sample_rate=10, decimal=",")[0].samples.tolist() == [[3.25, 7.5, 1.75, 2.5]]
    assert read(text, sample_rate=10, decimal=".")[0].samples.shape == (2, 4)
    with pytest.raises(InputError, match="thousands"):
        read("5\t1,250\n3\t998\n4\t2,100\n", sample_rate=10)


def test_other_encodings_are_named_not_misread():
    text = "Time (µs),A,B\n" + rows("{:.1f},{},{}", T * 1e6, A, B)
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match=f"--encoding {encoding}"):
            read(text.encode(encoding))
        assert read(text.encode(encoding), encoding=encoding)[0].sample_rate == RATE


@pytest.mark.parametrize("pattern", ["{:.3f}", "{:.4f}", "{:.2e}", "{:.2f}"])
@pytest.mark.parametrize("rate", [2048, 700, 44_100])
def test_rounded_times_give_the_true_rate(pattern, rate):
    times = np.arange(8000) / rate
    for header in ("Time,A\n", "Delta_X,0.000488\nTime,A\n"[17 * (rate != 2048) :], ""):
        traces, _ = read(header + rows(pattern + ",{}", times, np.resize(A, 8000)))
        assert traces.samples.shape == (1, 8000)
        assert traces.sample_rate == pytest.approx(rate, rel=2e-3 if rate > 1e4 else 2e-4)


@pytest.mark.parametrize("header", ["", "Time,A\n"])
@pytest.mark.parametrize("lost", [[1], [30], [58], range(20, 35)])
def test_lost_samples_are_refused(header, lost):
    with pytest.raises(InputError, match=rf"uneven times.* after sample {lost[0]},"):
        read(header + rows("{:.3f},{}", np.delete(INDEX, lost) / 1000, np.delete(A, lost)))


def test_shots_that_restart_their_times(load, tmp_path):
    (path := tmp_path / "shots.csv").write_text("Time,A\n" + rows("{},{}", [*T, *T], [*A, *B]))
    with pytest.raises(InputError, match="--split 60"):
        load(path)
    recording = load(path, split=60)
    np.testing.assert_array_equal(recording.signal[:, 0, 0], [A, B])
    np.testing.assert_allclose(recording.time, T, atol=1e-15)


def test_lvm_shots_under_one_header_lose_no_row():
    traces, notes = read(LVM_HEAD + LVM_SEGMENT.format(n=30) + rows(",{},{}", A, B))
    np.testing.assert_array_equal(traces.samples, [A, B])
    assert "--split 30" in notes[0]


def test_lvm_with_empty_channels_keeps_units_and_steps_apart():
    header = "Notes,any\nChannels,3\nSamples,60,0,60\nY_Unit_Label,,g,N\nDelta_X,0.001,1.0,0.001\n"
    traces, _ = read(LVM_HEAD + header + "X_Value,A,Untitled,B\n" + rows(",{},,{}", A, B))
    assert (traces.names, traces.units, traces.sample_rate) == (["A", "B"], ["", "N"], 1000)


@pytest.mark.parametrize("cut", range(2, 25))
def test_a_cut_last_line_is_reported(cut):
    text = ("Time,A,B\n" + PLAIN)[:-cut]
    with pytest.raises(InputError, match="truncated"):
        read(text)
    traces, notes = read(text, allow_truncated=True)
    np.testing.assert_array_equal(traces.samples, [A[:-1], B[:-1]])
    assert "truncated" in notes[0]


@pytest.mark.parametrize(
    "text", ["Record Length,100\n" + PLAIN, PLAIN + "\0" * 99, PLAIN + "2.5e-05,0.1\n"]
)
def test_other_signs_of_truncation(text):
    with pytest.raises(InputError, match="truncated"):
        read(text)


@pytest.mark.parametrize("line", [3, 31, 60])
@pytest.mark.parametrize("damage", ["{},oops,0.5", "{},,0.5", "{},0,5,0.5", "oops,0.1,0.5"])
def test_a_damaged_row_is_named(line, damage):
    lines = ("Time,A,B\n" + PLAIN).splitlines()
    lines[line - 1] = damage.format(T[line - 2])
    with pytest.raises(InputError, match=f"line {line},"):
        read("\n".join(lines) + "\n")


def test_a_column_is_never_dropped_in_silence():
    with pytest.raises(InputError, match="thousands"):
        read("t,A,B\n" + rows('{},"{:,.2f}",{}', T, A + 5000, B))
    _, notes = read("t,A,B\n" + rows("{},{}kV,{}", T, A, B))
    assert "column 2" in notes[0]


def test_a_cut_number_of_free_length_gets_a_note():
    _, notes = read(rows("{},{}", T, A / 7)[:-12])
    assert "may be truncated" in notes[0]


def test_counts_are_not_called_volts():
    text = "Vertical Units,V\nVertical Scale,0.5\nSampling Period,1e-6\nWaveform Data,\n"
    traces, notes = read(text + rows("{},", (A * 25).astype(int)))
    assert (traces.units, traces.sample_rate) == (["counts"], 1e6)
    assert "--scale" in notes[0]


def test_a_spectrum_is_refused():
    with pytest.raises(InputError, match="spectrum"):
        read("Frequency (kHz),A (dB)\n" + rows("{},{}", INDEX / 4, A))


def survives(text):
    try:
        traces, _ = read(text)
    except InputError:
        return
    assert len(traces.samples) == len(traces.names) == len(traces.units)
    assert 0 < traces.sample_rate < np.inf


TOKENS = [*',;\t \n\n\n"#.-e0123∞\0(', "1e999", "nan", "Time", "(ms)", "fs=", "Samples", "0.5,1\n"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(TOKENS), max_size=60).map("".join) | st.binary(max_size=99))
def test_noise_is_refused_or_read(text):
    survives(text)


@settings(max_examples=200)
@given(
    st.sampled_from(sorted(LAYOUTS)),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.sampled_from(TOKENS)), max_size=4),
)
def test_damage_is_refused_or_read(layout, edits):
    text = LAYOUTS[layout][0]
    for where, length, token in edits:
        at = int(where**2 * len(text))
        text = text[:at] + token + text[at + length :]
    survives(text)


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=3, max_size=30),
    st.sampled_from(sorted(SAVED)),
)
def test_any_samples_come_back_exactly(pairs, saved):
    text = "Time (s),A,B\n" + rows("{},{!r},{!r}", T[: len(pairs)], *zip(*pairs, strict=True))
    assert read(SAVED[saved](text))[0].samples.T.tolist() == [list(pair) for pair in pairs]
