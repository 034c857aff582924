"""What every part of platewave shares: descriptions, materials, and the recording.

The public names load on first use, so that `platewave --help` loads no numerical library.
"""

from typing import TYPE_CHECKING

from platecore.lazy import on_first_use

if TYPE_CHECKING:
    from platecore.defects import (
        Attachment,
        Crack,
        Delamination,
        Hole,
        SectionRegion,
        Stiffener,
        Thinning,
    )
    from platecore.errors import InputError
    from platecore.excitation import Burst, Sampling, Waveform
    from platecore.laminates import Laminate, Orthotropic, Ply
    from platecore.materials import Material, material
    from platecore.plate import Plate
    from platecore.recording import Recording, open_recording
    from platecore.setup import Setup, Solver
    from platecore.shapes import Grid, Shape
    from platecore.transducers import Displacement, Force, Piezo
else:
    __getattr__, __dir__, __all__ = on_first_use(__name__)
