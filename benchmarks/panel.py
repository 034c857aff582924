"""A layout and then a training set for a stiffened CFRP panel with a cut-out, from an empty cache.

    python benchmarks/panel.py

The study is panel.toml, beside this script. It takes about an hour.
"""

import tempfile
from pathlib import Path

from processes import command
from tables import header

DATASET = """
[dataset]
pristine = true
records = 2000

[dataset.random]
sensors.gain = { std = "5 %" }
effects.white_snr = [35, 50]
"""


def main(folder: Path) -> None:
    def timed(*line: object) -> None:
        seconds, megabytes = command(*line, folder=folder, PLATEWAVE_CACHE=str(folder / "cache"))
        print(f"| `{line[0]}` | {seconds / 60:.1f} | {megabytes / 1e3:.1f} |", flush=True)

    header("Command", "Minutes", "Peak, GB")
    timed("place", Path(__file__).with_suffix(".toml").resolve(), "-o", "layout")
    layout = (folder / "layout" / "layout.toml").read_text("utf-8")
    (folder / "set.toml").write_text(layout + DATASET, "utf-8")
    timed("generate", "set.toml", "-o", "set")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
