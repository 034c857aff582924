"""Reruns every benchmark, one at a time, and keeps what each prints in results/benchmarks.

    python benchmarks/all.py [NAME ...] [--measured FOLDER]

NAME is `speed`, `accuracy` or a script's name. The peers come with the `benchmarks` extra. Those on
measured data run only with FOLDER, which holds the public sets that docs/measured.md credits.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

GROUPS = {
    "speed": [
        "jobs",
        "kernel",
        "solid",
        "jax_backend speed",
        "placement_speed layout",
        "placement_speed layout_stiffened",
        "placement_speed large",
        "generation speed",
        "panel",
        "generation scaling",
        "tap_scan",
        "tap_scan --scaling",
        "learning",
        "backbones",
        "importing",
        "importing --processes",
    ],
    "accuracy": [
        "validation",
        "elasticity",
        "steps",
        "features",
        "jax_backend agreement gradients",
        "scattering",
        "scattering_panels",
        "placement_search 15",
        "placement_locating",
        "generation accuracy",
        "generation_kills",
        "tap_accuracy",
        "calibration",
        "imaging",
    ],
    "measured": [
        "measured_plate {}/al3mm_pzt",
        "calibration_measured {}/al3mm_pzt",
        "imaging_measured {}",
        "learning_measured {}",
    ],
}


def main(names: list[str], measured: Path | None, results: Path) -> int:
    failures = 0
    results.mkdir(parents=True, exist_ok=True)
    for group, lines in GROUPS.items():
        for line in lines if measured or group != "measured" else ():
            script, *arguments = line.split()
            if names and not {group, script} & set(names):
                continue
            name = "-".join([script, *(word.strip("-") for word in arguments if "{" not in word)])
            words = [
                Path(__file__).with_name(f"{script}.py"),
                *(a.format(measured) for a in arguments),
            ]
            start = time.perf_counter()
            with (path := results / f"{name}.md").open("w") as table:
                failed = subprocess.run([sys.executable, *words], stdout=table).returncode != 0
            failures += failed
            print(
                f"{path}: {'FAILED after ' * failed}{time.perf_counter() - start:.0f} s", flush=True
            )
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--measured", type=Path)
    options = parser.parse_args()
    known = {*GROUPS, *(line.split()[0] for lines in GROUPS.values() for line in lines)}
    if unknown := set(options.names) - known:
        parser.error(
            f"no benchmark is called {min(unknown)}; choose from {', '.join(sorted(known))}"
        )
    sys.exit(main(options.names, options.measured, Path("results/benchmarks")))
