"""Tap testing, from the tapper's contact to the microphone.

The simulator loads on first use, so that reading a study stays quick.
"""

from typing import TYPE_CHECKING

from platecore.lazy import on_first_use

if TYPE_CHECKING:
    from tap.analysis import dominant_frequency, picus_index, reference_tap
    from tap.simulation import VoidModes, natural_modes, simulate_taps
    from tap.study import Air, Backing, Cavity, Debond, Microphone, Scan, Tapper, TapStudy
    from tap.wav import save_wav
else:
    __getattr__, __dir__, __all__ = on_first_use(__name__)
