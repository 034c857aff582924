"""A simulated tap test with its files: the recording, a report and the sound."""

from contextlib import ExitStack
from pathlib import Path

import tap
from platecore import InputError, Recording
from platecore.description import Description
from platecore.files import atomic_output, check_output
from platecore.progress import log


def run_taps(
    study: Description,
    output: str | Path,
    *,
    report: str | Path | None = None,
    wav: str | Path | None = None,
    force: bool = False,
) -> Recording:
    """Simulate a tap study, and write all of the files asked for or none."""
    if not isinstance(study, tap.TapStudy):
        raise InputError("this study has no [tapper] and [scan]; use `platewave simulate` for it")
    paths = [check_output(path, force) for path in (output, report, wav) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("two of the outputs have the same name; give each its own")
    for path in filter(Path.is_dir, paths):
        raise InputError(f"{path} is a folder; name a file for the output")

    recording = tap.simulate_taps(study)
    with ExitStack() as drafts:
        recording.save(drafts.enter_context(atomic_output(output, force)))
        if wav is not None:
            tap.save_wav(recording, drafts.enter_context(atomic_output(wav, force)))
        if report is not None:
            _write_report(study, recording, drafts.enter_context(atomic_output(report, force)))
    log.info(f"Wrote {', '.join(map(str, paths))}")
    return recording


def _write_report(study: tap.TapStudy, recording: Recording, path: Path) -> None:
    from platewave.plots import taps as plots  # matplotlib is slow to load
    from platewave.reports import write_report

    write_report(
        path,
        "taps.html",
        study=study,
        over_defects=int(study.labels().sum()),
        maps=plots.tap_maps(recording),
        examples=plots.tap_examples(recording),
        modes=plots.mode_shapes(tap.natural_modes(study)),
    )
