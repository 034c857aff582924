"""Guided waves: dispersion, simulation on the plate model, and the scattering engine."""

from lamb.modes.curves import Dispersion, dispersion
from lamb.modes.directions import Polar, polar
from lamb.scattering.engine import Scattering
from lamb.sections import Layer
from lamb.simulation import simulate

__all__ = ["Dispersion", "Layer", "Polar", "Scattering", "dispersion", "polar", "simulate"]
