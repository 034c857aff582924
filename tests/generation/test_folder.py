"""Resuming, refusing, and what the user is told."""

import errno
import os
import shutil

import numpy as np
import pytest
import xarray as xr

from learn import open_dataset
from learn.generation import generate_parts, plan
from platecore import InputError
from platecore.files import claimed_folder

NOISY = "snr = [30]\n"


@pytest.fixture(scope="module")
def finished(waves, tmp_path_factory):
    return generate_parts(waves(NOISY), tmp_path_factory.mktemp("sets") / "finished")


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "set")


def test_the_command_writes_a_set_and_its_page(cli, study_file, tmp_path):
    path = study_file(
        NOISY + "pristine = true\nrandom.damage.material.choices = ['steel', 'brass']"
    )
    path.write_text(path.read_text() + "\nrandom.sensors.gain = [1, 2]")
    outcome = cli("generate", path, "-o", out := tmp_path / "set")
    assert outcome.status == 0 and "3 records" in outcome.err and "closed form" in outcome.err
    assert open_dataset(out).get("label").tolist() == [0, 1, 2]
    page = (out / "preview.html").read_text(encoding="utf-8")
    assert "3 records in 3 classes" in page and "sensors_gain" in page and page.count("<img") == 3
    times = {file: file.stat().st_mtime_ns for file in out.glob("[!.]*")}
    again = cli("generate", path, "-o", out)
    assert again.status == 0 and "is finished" in again.err
    assert times == {file: file.stat().st_mtime_ns for file in out.glob("[!.]*")}


def test_xarray_opens_a_set_lazily(finished):
    pytest.importorskip("dask")
    with xr.open_mfdataset(f"{finished}/*.nc", data_vars="minimal", compat="equals") as data:
        assert data.signal.chunks and data.record.values.tolist() == [0, 1]
        assert np.array_equal(data.signal[:, 0], open_dataset(finished).read().signal)


def test_a_specimen_larger_than_a_part_is_split(waves, tmp_path, monkeypatch):
    study = waves(NOISY + "noise_draws = 3")
    monkeypatch.setattr(plan, "_PART_BYTES", 7000)  # four records
    whole = open_dataset(generate_parts(study, tmp_path / "whole"))
    monkeypatch.setattr(plan, "_PART_BYTES", 4000)
    split = open_dataset(generate_parts(study, tmp_path / "split"))
    assert [len(data.parts) for data in (whole, split)] == [2, 3]
    assert np.array_equal(whole.read().signal, split.read().signal)


@pytest.mark.parametrize("harm", ["flip", "truncate", "swap", "delete", "manifest"])
def test_damage_is_reported_and_mended(cli, study_file, finished, copy, contents, harm):
    (copy / "preview.html").touch()
    sound, part = sorted(copy.glob("*.nc"))
    content, kept = bytearray(part.read_bytes()), sound.stat().st_mtime_ns
    if harm == "flip":
        content[content.find(open_dataset(finished).read().signal[1].tobytes()) + 99] ^= 1
    part.write_bytes({"truncate": content[:999], "swap": sound.read_bytes()}.get(harm, content))
    if harm == "flip":
        with pytest.raises(InputError, match="damaged"):
            open_dataset(shutil.copy(part, copy.parent)).read()
    if harm == "delete":
        part.unlink()
    if harm == "manifest":
        (copy / "set.json").write_text("{")
    outcome = cli("generate", study_file(NOISY), "-o", copy)
    assert outcome.status == 0 and ("damaged" in outcome.err) == (harm != "delete")
    assert contents(copy) == contents(finished) and sound.stat().st_mtime_ns == kept


def test_a_full_disk_is_reported_and_loses_nothing(
    waves, finished, contents, tmp_path, monkeypatch
):
    def fill_up(file):
        if list(out.glob("*.nc")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    out = tmp_path / "set"
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*1 of 2 parts"):
        patch.setattr(os, "fsync", fill_up)
        generate_parts(waves(NOISY), out)
    assert contents(out).items() < contents(finished).items() and not (out / ".draft").exists()
    assert contents(generate_parts(waves(NOISY), out)) == contents(finished)


def test_a_set_too_large_for_the_disk_is_refused_at_once(waves, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match=r"1\.0 GB free.*1\.6 TB"):
        generate_parts(waves(NOISY + "records = 1_000_000_000"), tmp_path / "set")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("lines", "options", "differing"),
    [
        (NOISY + "seed = 1", [], "dataset"),
        (NOISY + "effects.jitter = 1e-6", [], "dataset.effects"),
        (NOISY + "random.sensors.gain = 2", [], "dataset.random"),
        (NOISY + "[solver]\ntolerance = 0.03", [], "solver"),
        (NOISY, ["--method", "full"], "method"),
    ],
)
def test_another_study_is_refused(
    cli, study_file, finished, copy, contents, lines, options, differing
):
    outcome = cli("generate", study_file(lines), "-o", copy, *options)
    assert outcome.status == 2 and f"differs in {differing})" in outcome.err
    assert contents(copy) == contents(finished)


def test_force_replaces_the_set_and_keeps_the_users_files(waves, finished, copy, contents):
    (copy / "notes.txt").write_text("mine")
    (copy / "set.json").unlink()
    with pytest.raises(InputError, match="no set of this study"):
        generate_parts(waves("records = 1"), copy)
    with pytest.raises(InputError, match="half the sample rate"):
        generate_parts(waves("effects.high_cut = 1e6"), copy, force=True)
    assert len(open_dataset(copy)) == 2
    assert len(open_dataset(generate_parts(waves("records = 1"), copy, force=True))) == 1
    assert (copy / "notes.txt").read_text() == "mine"
    (copy / "measured.nc").write_text("mine")
    with pytest.raises(InputError, match=r"measured\.nc is no part"):
        generate_parts(waves(NOISY), copy, force=True)


def test_two_runs_do_not_share_a_folder(waves, copy):
    with claimed_folder(copy), pytest.raises(InputError, match="another run"):
        generate_parts(waves(NOISY), copy)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("shift = 0.01", "did you mean 'shifts'"),
        ("records = 3", "would repeat the 2 records"),
        ("noise_draws = 2\neffects.bits = 8", "would repeat records"),
        ("snr = 3\neffects.white_snr = 4", "keep one"),
        ("taps = 3", "is for tap studies"),
        ("effects.recorded_noise = 'none.nc'", "dataset.effects.recorded_noise"),
        ("random.plate.thicknes = [1e-3, 2e-3]", "did you mean 'thickness'"),
        ("random.plat.thickness = [1e-3, 2e-3]", "did you mean 'plate'"),
        ("random.recording.duration = [1e-3, 2e-3]", "cannot be drawn"),
        ("random.plate.thickness = ['1.9 mm', 2.1]", "plate.thickness: 2.1 m is outside"),
        ("random.plate.thickness = ['3 mm', '2 mm']", "swap them"),
        ("random.plate.thickness = ['2 kg', '3 kg']", "converts to m"),
        ("random.plate.thickness = [1e-3, 2e-3, 3e-3]", "choices"),
        ("random.plate.thickness.std = 0.05", "too wide"),
        ("random.plate.thickness.sdt = 0.05", "did you mean 'std'"),
        ("random.plate.thickness = { min = 1e-3, mx = 2e-3 }", "did you mean 'max'"),
        ("random.plate.thickness.min = 1e-3", "no distribution"),
        ("random.plate.material.loss_factor.std = '5 %'", "means nothing"),
        ("random.plate.material = ['steel', 'brass']", "choices"),
        ("random.plate.material.choices = ['<b>']", "unknown material"),
        ("random.damage.at = [[2, 2], [3, 3]]", "off the plate"),
        ("random.damage.at.std = 3", "draws"),
        ("random.damage.remaining = 1e-3", "unknown key 'remaining'"),
        ("random.damage.kind.choices = ['hole', 'thinning']", "damage.remaining: is missing"),
        ("random.damage.kind.choices = ['cavity']", "unknown kind"),
        ("random.sensors.2.gain = [1, 2]", "has 1 [[sensors]]"),
        ("random.sensors.bond = [0.5, 2]", "outside 0.05 to 1"),
        ("random.defects.diameter = [0.01, 0.02]", "has no defects"),
        ("random.effects.white_snr.std = 3", "add a `mean`"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_output(cli, study_file, tmp_path, lines, message):
    outcome = cli("generate", path := study_file(lines), "-o", tmp_path / "set")
    assert outcome.status == 2 and message in outcome.err
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("shifts = 0.01", "is for guided waves"),
        ("taps = 5", "more than the scan's 4"),
        ("effects.crosstalk = 0.1", "needs an excitation"),
        ("random.backing.material.density = [900, 1000]", "no material"),
    ],
)
def test_a_tap_set_refuses_what_it_cannot_have(cli, study_file, tmp_path, lines, message):
    outcome = cli("generate", study_file(lines, tapped=True), "-o", tmp_path / "set")
    assert outcome.status == 2 and message in outcome.err


def test_a_study_needs_its_damage(waves, tmp_path):
    with pytest.raises(InputError, match=r"no \[damage\]"):
        generate_parts(waves().changed(damage=None), tmp_path / "set")
