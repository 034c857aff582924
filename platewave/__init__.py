"""Lamb-wave and tap testing of plates.

The public names load on first use, so that the command line starts at once and JAX loads only
for learning.
"""

from importlib import import_module
from typing import Any

from platewave.notebook import show_figures

_PUBLIC = {
    "platecore": [
        "Attachment", "Burst", "Crack", "Displacement", "Force", "Grid", "Hole", "InputError",
        "Material", "Piezo", "Plate", "Recording", "Sampling", "SectionRegion", "Shape", "Solver",
        "Stiffener", "Thinning", "Waveform", "material", "open_recording", "Delamination",
        "Laminate", "Orthotropic", "Ply",
    ],
    "platecore.calibration": ["Calibration", "Uncertainty"],
    "platecore.effects": ["RigEffects"],
    "platecore.mesh": ["Mesh", "MeshRegion"],
    "lamb": ["Dispersion", "Layer", "Polar", "Scattering", "dispersion", "polar", "simulate"],
    "lamb.jax_backend.batches": ["simulate_batch"],
    "lamb.jax_backend.gradients": ["Parameters", "differentiable"],
    "tap": [
        "Air", "Backing", "Cavity", "Debond", "Microphone", "Scan", "TapStudy", "Tapper",
        "dominant_frequency", "natural_modes", "picus_index", "reference_tap", "save_wav",
        "simulate_taps",
    ],
    "placement": ["Placement"],
    "learn": ["Network", "Training", "load_model", "open_dataset", "saliency"],
    "learn.generation": ["Distribution", "Recipe"],
    "hardware": ["ImportOptions", "RigSettings", "import_files"],
    "platewave.jobs.acquisition": ["acquire"],
    "platewave.jobs.calibration": ["calibrate"],
    "platewave.jobs.demo": ["demo"],
    "platewave.jobs.imaging": ["image", "subtract_baseline"],
    "platewave.jobs.transfer": ["transfer"],
    "platewave.plots.dispersion": ["plot_dispersion", "plot_polar"],
    "platewave.jobs.dispersion": ["write_dispersion"],
    "platewave.jobs.generation": ["generate"],
    "platewave.jobs.layouts": ["place"],
    "platewave.jobs.learning": ["compare", "evaluate", "finetune", "predict", "train"],
    "platewave.plots.learning": ["plot_prediction"],
    "platewave.papers": ["rerun_paper"],
    "platewave.plots.paraview": ["save_guided_modes", "save_natural_modes", "save_wavefield"],
    "platewave.jobs.pictures": ["write_picture"],
    "platewave.plots.waves": ["animate", "plot", "plot_layout"],
    "platewave.starters": ["new_study"],
    "platewave.study": ["Study", "load_study", "save_study"],
    "platewave.plots.taps": ["tap_maps"],
    "platewave.jobs.taps": ["run_taps"],
}  # fmt: skip
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_HOME)
show_figures()


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"platewave has no {name!r}")
    return getattr(import_module(_HOME[name]), name)


def __dir__() -> list[str]:
    return __all__
