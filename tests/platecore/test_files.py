import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from platecore import InputError, files, progress
from platecore.files import atomic_output

KILLED = """import os, sys
from platecore.files import atomic_output
with atomic_output(sys.argv[1], True) as draft, atomic_output(sys.argv[2]):
    draft.write_text("half")
    os._exit(9)"""


def test_a_killed_run_loses_nothing_and_its_drafts_are_cleared(tmp_path):
    (path := tmp_path / "a").write_text("old")
    subprocess.run([sys.executable, "-c", KILLED, path, tmp_path / "b"])
    assert path.read_text() == "old" and len(list(tmp_path.glob(".draft*"))) == 2
    with atomic_output(path, force=True) as draft:
        assert not draft.exists()
        draft.write_text("new")
    (other,) = tmp_path.glob(".draft*")
    os.utime(other, (0, 0))
    with atomic_output(path, force=True) as draft:
        draft.write_text("newer")
    assert list(tmp_path.iterdir()) == [path]


def test_a_second_writer_is_refused_and_a_long_run_keeps_its_draft(tmp_path):
    with atomic_output(tmp_path / "a") as draft:
        draft.write_text("first")
        os.utime(next(tmp_path.glob(".draft*")), (0, 0))
        with pytest.raises(InputError, match="another run"), atomic_output(tmp_path / "a"):
            pass
        with atomic_output(tmp_path / "b") as other:
            other.touch()
    assert (tmp_path / "a").read_text() == "first"


def test_a_writer_that_waited_does_not_replace_the_one_before(tmp_path):
    begun = threading.Event()

    def first():
        with atomic_output(tmp_path / "a") as draft:
            begun.set()
            time.sleep(0.1)
            draft.write_text("first")

    threading.Thread(target=first).start()
    begun.wait()
    with pytest.raises(InputError, match=r"exists|another"), atomic_output(tmp_path / "a") as draft:
        draft.write_text("second")


def test_a_failure_leaves_no_new_folders(tmp_path):
    with pytest.raises(ZeroDivisionError), atomic_output(tmp_path / "a" / "b" / "c"):
        print(1 / 0)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def ctrl_c():
    """A shell's background job ignores it."""
    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, old)


def test_a_new_set_replaces_the_old_parts_even_through_ctrl_c(tmp_path, monkeypatch, ctrl_c):
    (old := tmp_path / "out" / "set").mkdir(parents=True)
    (old / "part-0-0000000a.nc").touch()
    (old / "part-1.nc").touch()
    publish = files._publish

    def interrupted(draft, path):
        publish(draft, path)
        if path.name == "part-0-0000000b.nc":
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(files, "_publish", interrupted)
    names = [f"part-{number}-0000000b.nc" for number in range(20)]
    with pytest.raises(KeyboardInterrupt), atomic_output(old.parent, force=True) as draft:
        (draft / "set").mkdir(parents=True)
        for name in names:
            (draft / "set" / name).touch()
    assert {path.name for path in old.iterdir()} == {"part-1.nc", *names}


@pytest.mark.parametrize("notebook", [False, True])
def test_progress_shows_in_a_log_and_in_a_notebook(monkeypatch, capsys, notebook):
    monkeypatch.setattr(progress, "_in_notebook", notebook)
    monkeypatch.setattr(progress, "NOTEBOOK_SECONDS" if notebook else "LOG_SECONDS", 0.01)
    with progress.progress("Tapping", 8) as advance, progress.progress("Inner", 1):
        advance(2)
        shown, deadline = "", time.monotonic() + 10
        while "Tapping: 25%" not in shown and time.monotonic() < deadline:
            shown += capsys.readouterr()[not notebook]
    assert "Tapping: 25%" in shown and "Inner" not in shown
