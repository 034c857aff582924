"""Rigs and lab files. `NIRig` is in `hardware.daqmx`, which needs the optional nidaqmx."""

from hardware.campaign import Campaign, run_campaign
from hardware.labfiles import ImportOptions, import_files
from hardware.operators import Operator, TerminalOperator
from hardware.picus import PicusRig
from hardware.rig import Rig, RigError, RigSettings, Shot, Step
from hardware.soundcard import SoundCardRig
from hardware.virtual import VirtualRig

__all__ = [
    "Campaign",
    "ImportOptions",
    "Operator",
    "PicusRig",
    "Rig",
    "RigError",
    "RigSettings",
    "Shot",
    "SoundCardRig",
    "Step",
    "TerminalOperator",
    "VirtualRig",
    "import_files",
    "run_campaign",
]
