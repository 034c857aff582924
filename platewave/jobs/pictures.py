"""From a study or a recording to a file to look at."""

from pathlib import Path
from typing import TYPE_CHECKING

from platecore import InputError, open_recording
from platecore.files import atomic_output, check_output
from platewave.study import Study, load_study, load_wave_study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = (".png", ".svg", ".pdf")


def check_picture(path: str | Path, force: bool, kinds: tuple[str, ...] = PICTURES) -> Path:
    if Path(path).suffix.lower() not in kinds:
        raise InputError(f"cannot draw to {path}; end its name in one of {', '.join(kinds)}")
    return check_output(path, force)


def save_figure(figure: "Figure", path: str | Path, force: bool) -> None:
    with atomic_output(path, force) as draft:
        figure.savefig(draft, dpi=130)


def write_picture(
    source: str | Path,
    path: str | Path | None = None,
    record: int = 0,
    actuator: int = 0,
    force: bool = False,
) -> list[Path]:
    """Draw a study's layout, or a recording. Snapshots also give a GIF. Returns what it wrote.

    A .pvd is for ParaView, and takes a recording's wavefield or a study's modes.
    """
    path = Path(path or Path(Path(source).name).with_suffix(".png"))
    suffix = check_picture(path, force, (*PICTURES, ".gif", ".pvd")).suffix.lower()
    if suffix == ".pvd":
        return [_for_paraview(Path(source), path, actuator, force)]
    from platewave.plots import waves as plots

    if Path(source).suffix.lower() == ".toml":
        if suffix == ".gif":
            raise InputError("a study has no wavefield yet; simulate it with --snapshots 60")
        save_figure(plots.plot_layout(load_wave_study(source)), path, force)
        return [path]

    recording, written = open_recording(source), []
    with recording.data:
        film = (
            check_output(path.with_suffix(".gif"), force)
            if suffix == ".gif" or "u_z" in recording.data
            else None
        )
        figure = plots.plot(recording, record, actuator)
        is_of_taps = "contact_time" in recording.data or recording.attrs.get("test") == "tap"
        if is_of_taps and len(recording) > 1 and not record:
            from platewave.plots.taps import tap_maps

            figure = tap_maps(recording)
        if film:
            with atomic_output(film, force) as draft:
                plots.animate(recording, draft, actuator)
            written.append(film)
        if suffix != ".gif":
            save_figure(figure, path, force)
            written.append(path)
    return written


def _for_paraview(source: Path, path: Path, actuator: int, force: bool) -> Path:
    from platewave.plots import paraview

    if source.suffix.lower() != ".toml":
        recording = open_recording(source)
        with recording.data:
            return paraview.save_wavefield(recording, path, actuator, force)
    if isinstance(study := load_study(source), Study):
        from lamb import dispersion

        curves = dispersion(study.plate, study.excitation.centre_frequency)
        return paraview.save_guided_modes(curves, path, force=force)
    from tap import natural_modes

    return paraview.save_natural_modes(natural_modes(study), path, force)
