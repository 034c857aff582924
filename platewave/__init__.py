"""Lamb-wave and tap testing of plates.

The public names load on first use, so that the command line starts at once and JAX loads only
for learning.
"""

from typing import TYPE_CHECKING

from platecore.lazy import on_first_use
from platewave.notebook import show_figures

if TYPE_CHECKING:
    from hardware import ImportOptions, RigSettings, import_files
    from lamb import Dispersion, Layer, Polar, Scattering, dispersion, polar, simulate
    from lamb.jax_backend.batches import simulate_batch
    from lamb.jax_backend.gradients import Parameters, differentiable
    from learn import Network, Training, load_model, open_dataset, saliency
    from learn.generation import Distribution, Recipe
    from placement import Placement
    from platecore import (
        Attachment,
        Burst,
        Crack,
        Delamination,
        Displacement,
        Force,
        Grid,
        Hole,
        InputError,
        Laminate,
        Material,
        Orthotropic,
        Piezo,
        Plate,
        Ply,
        Recording,
        Sampling,
        SectionRegion,
        Shape,
        Solver,
        Stiffener,
        Thinning,
        Waveform,
        material,
        open_recording,
    )
    from platecore.calibration import Calibration, Uncertainty
    from platecore.effects import RigEffects
    from platecore.mesh import Mesh, MeshRegion
    from platewave.jobs.acquisition import acquire
    from platewave.jobs.calibration import calibrate
    from platewave.jobs.demo import demo
    from platewave.jobs.dispersion import write_dispersion
    from platewave.jobs.generation import generate
    from platewave.jobs.imaging import image, subtract_baseline
    from platewave.jobs.layouts import place
    from platewave.jobs.learning import compare, evaluate, finetune, predict, train
    from platewave.jobs.pictures import write_picture
    from platewave.jobs.taps import run_taps
    from platewave.jobs.transfer import transfer
    from platewave.papers import rerun_paper
    from platewave.plots.dispersion import plot_dispersion, plot_polar
    from platewave.plots.learning import plot_prediction
    from platewave.plots.paraview import save_guided_modes, save_natural_modes, save_wavefield
    from platewave.plots.taps import tap_maps
    from platewave.plots.waves import animate, plot, plot_layout
    from platewave.starters import new_study
    from platewave.study import Study, load_study, save_study
    from tap import (
        Air,
        Backing,
        Cavity,
        Debond,
        Microphone,
        Scan,
        Tapper,
        TapStudy,
        dominant_frequency,
        natural_modes,
        picus_index,
        reference_tap,
        save_wav,
        simulate_taps,
    )
else:
    __getattr__, __dir__, __all__ = on_first_use(__name__)

show_figures()
