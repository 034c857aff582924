import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from nptdms import ChannelObject, TdmsWriter

from hardware.labfiles import import_files, tdms, traces, writer
from platecore import InputError, open_recording


def scope(path, value=1.0, rows=8, titles="A (mV),B (V)", step=1e-3, start=0.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"{start + i * step:.6f},{value},{i % 3}\n" for i in range(rows)]
    path.write_text(f"Time (s),{titles}\n" + "".join(lines))
    return path


@pytest.fixture
def taps(tmp_path):
    for value, name in enumerate(["bad/p3/t1", "good/p1/t2", "good/p1/t10", "good/p2/t2"]):
        scope(tmp_path / "taps" / f"{name}.csv", value)
    (tmp_path / "taps" / "photo.jpg").write_bytes(b"\0" * 9)
    return tmp_path / "taps"


def test_a_folder_in_natural_order_with_labels_from_its_names(load, taps, monkeypatch):
    monkeypatch.setattr(writer, "PIECE", 48)  # three records wait at a time
    recording = load(taps, folders="label/group")
    assert recording.signal[:, 0, 0, 0].tolist() == [0, 1e-3, 2e-3, 3e-3]
    assert recording.get("label").tolist() == ["bad", "good", "good", "good"]
    assert recording.get("group").tolist() == ["p3", "p1", "p1", "p2"]
    assert recording.get("source")[2] == "good/p1/t10.csv"


TABLE = "file,label,group,x (mm),y\nT10,0,01,1.5,2 cm\np2/t2.csv,1,2,3,0.5\n"
TABLE += "good\\p1\\t2.csv,0,01,0,0\nt1.csv,7,3,-4,0\nunused.csv,,,,\n"


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeffPlate 3\r\n\r\n" + TABLE.upper().replace("\n", "\r\n").replace("CM", "cm") + ",,\n",
        TABLE.replace(",", ";").replace("1.5", "1,5").replace("0.5", "0,5"),
    ],
)
def test_labels_from_a_table(load, taps, table):
    (taps / "labels.csv").write_bytes(table.encode())
    recording = load(taps, labels=taps / "labels.csv")
    assert recording.get("label").tolist() == [7, 0, 0, 1]
    assert recording.get("group").tolist() == ["3", "01", "01", "2"]
    assert recording.get("x").tolist() == [-0.004, 0, 0.0015, 0.003]
    assert recording.get("y").tolist() == [0, 0, 0.02, 0.5]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,label\nt1,a\nt10,a\nt2,b\n", "which is both"),
        ("file,label\nt1,a\nt20,b\n", "no row for .*t2.csv, and line 3 names 't20'"),
        (TABLE + "t1.csv,8,3,0,0\n", "lines 5, 7"),
        (TABLE.replace(",7,3", ",7,"), "group in line 5"),
        (TABLE.replace(",-4,", ",,"), "x in line 5"),
        (TABLE.replace(",0.5", ",500"), r"y \(mm\)"),
        ("name,kind\nt1,a\n", "row of titles"),
    ],
)
def test_mistakes_in_a_table(load, taps, tmp_path, table, message):
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        load(taps, labels=tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"rows": 6}, "--samples 5"),
        ({"step": 1.01e-3}, "990.099 Hz"),
        ({"titles": "B (V),A (mV)"}, "--channel"),
        ({"titles": "A (N),B (V)"}, "'N', 'V'"),
    ],
)
def test_unlike_files_are_refused_and_leave_nothing(tmp_path, other, message):
    files = [scope(tmp_path / "a.csv"), scope(tmp_path / "b.csv", **other)]
    files.append(scope(tmp_path / "c.csv", rows=5))
    with pytest.raises(InputError, match=f"b.csv .*{message}"):
        import_files(files, tmp_path / "out.nc")
    assert sorted(tmp_path.iterdir()) == files


def test_letter_case_makes_no_new_group(load, taps):
    (taps / "labels.csv").write_text("file,group\nt1,P1\nt10,p1\np1/t2,p1\np2/t2,p2\n")
    assert load(taps, labels=taps / "labels.csv").get("group").tolist() == ["p1"] * 3 + ["p2"]


def test_files_are_brought_to_one_unit_and_keep_their_starts(load, tmp_path):
    other = scope(tmp_path / "b.csv", 0.25, rows=9, titles="A (V),B (V)", start=-0.004)
    recording = load([scope(tmp_path / "a.csv", 250), other], samples=8)
    np.testing.assert_array_equal(recording.signal[0], recording.signal[1])
    assert recording.get("start").tolist() == [0, -0.004]
    assert "b.csv starts at another time" in recording.attrs["notes"]


def test_taps_are_cut_labelled_and_grouped_by_file(load, tmp_path):
    ring = 0.5 * np.cos(np.arange(1500) / 3) * np.exp(-np.arange(1500) / 200)
    for name, onsets in (("a", [3000, 11_000, 23_700]), ("b", [7000])):
        sound = np.random.default_rng(0).normal(0, 1e-3, (24_000, 2))
        for onset in onsets:
            sound[onset : onset + 1500, 1] += ring[: 24_000 - onset]
        soundfile.write(tmp_path / f"{name}.wav", sound, 16_000)
    (table := tmp_path / "labels.csv").write_text("file,tap,label\na,2,y\na,1,x\nb,1,z\n")
    recording = load(tmp_path, taps=True, labels=table)
    assert recording.signal.shape == (3, 1, 2, 1024)
    zero = np.argmin(np.abs(recording.time))
    np.testing.assert_allclose(recording.signal[:, 0, 1, zero:], [ring[:1008]] * 3, atol=0.005)
    assert recording.get("label").tolist() == ["x", "y", "z"]
    assert recording.get("group").tolist() == ["a.wav", "a.wav", "b.wav"]
    assert "too near" in recording.attrs["notes"]
    with pytest.raises(InputError, match="gave 3 records"):
        load(tmp_path / "a.wav", taps=True, samples=200, labels=table)


@pytest.mark.parametrize(("rate", "samples"), [(44_100, 1024), (96_000, 2048)])
def test_a_folder_of_taps_as_a_technician_leaves_it(load, tmp_path, rate, samples):
    ring = 0.5 * np.cos(np.arange(3000) / 3) * np.exp(-np.arange(3000) / 200)
    for number, lead in ((1, 5000), (2, 3), (10, 700)):
        soundfile.write(tmp_path / f"Tap {number}.WAV", np.r_[np.zeros(lead), ring], rate)
    (tmp_path / "notes.txt").write_text("north wall")
    (table := tmp_path / "labels.csv").write_text(
        "tap,file,label,x (mm),Pos Y [mm]\n3,Tap 10,1,5,6\n1,Tap 1,,7,8"
    )
    recording = load(tmp_path, taps=True, labels=table)
    np.testing.assert_allclose(
        recording.signal[:, 0, 0, 16:], [ring[: samples - 16]] * 3, atol=1e-4
    )
    assert recording.get("label").tolist() == ["", "", "1"]
    np.testing.assert_array_equal(recording.get("x"), [0.007, np.nan, 0.005])
    with pytest.raises(InputError, match="cut out each tap with --taps"):
        load(tmp_path, labels=table)


def test_memory_does_not_grow_with_a_tdms_file(tmp_path):
    block = np.random.default_rng(0).normal(size=2**16)
    with TdmsWriter(path := tmp_path / "long.tdms") as file:
        for _ in range(64):
            file.write_segment([ChannelObject("g", c, block, {"wf_increment": 1e-6}) for c in "ab"])
    tracemalloc.start()
    recording = import_files(path, tmp_path / "long.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2
    np.testing.assert_array_equal(recording.data["signal"][0, 0, 1, -len(block) :], block)
    assert recording.data["time"][-1] == pytest.approx((2**22 - 1) / 1e6, rel=1e-12)


def test_a_tdms_file_of_one_segment_is_held_a_channel_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(tdms, "_LARGE_SEGMENT", 2**20)
    for module in (tdms, writer):
        monkeypatch.setattr(module, "PIECE", 2**15)
    signals, step = np.random.default_rng(0).normal(size=(3, 2**20)), {"wf_increment": 1e-6}
    with TdmsWriter(path := tmp_path / "long.tdms") as file:
        file.write_segment([ChannelObject("g", str(n), row, step) for n, row in enumerate(signals)])
    tracemalloc.start()
    recording = import_files(path, tmp_path / "long.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * signals[0].nbytes
    np.testing.assert_array_equal(recording.signal[0, 0], signals)


def test_a_file_too_large_to_read_whole(load, tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "LARGEST_WHOLE_FILE", 10)
    with pytest.raises(InputError, match="read whole"):
        load(scope(tmp_path / "a.csv"))


def test_the_command(cli, tmp_path):
    (path := tmp_path / "bare").write_text("0.5\n0.25\n1.5\n")
    output = tmp_path / "out.nc"
    asked = cli("import", path, "-o", output)
    assert (asked.status, output.exists()) == (2, False)
    assert "--sample-rate" in asked.err
    options = ["--sample-rate", "2 MHz", "--unit", "mV", "--channel", "1"]
    done = cli("import", path, path, "-o", output, *options)
    assert "2 records of 1 channel, 3 samples at 2000000 Hz, in V" in done.out
    assert cli("import", path, "-o", output, *options).status == 2
    assert "one of the inputs" in cli("import", path, "-o", path, "--force", *options).err
    assert cli("import", path, "-o", output, "--force", *options).status == 0
    assert open_recording(output).signal.ravel().tolist() == [5e-4, 2.5e-4, 1.5e-3]


@pytest.mark.parametrize(
    "option",
    ["--sample-rate=0", "--sample-rate=nan", "--split=1", "--encoding=hex", "--folders=kind"],
)
def test_bad_options(cli, tmp_path, option):
    outcome = cli("import", scope(tmp_path / "a.csv"), "-o", tmp_path / "out.nc", option)
    assert outcome.status == 2
    assert option.split("=")[0][2:].replace("-", "_") in outcome.err


def test_importing_loads_neither_jax_nor_numba():
    code = "import sys, hardware.labfiles; sys.exit(bool({'jax', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
