"""Finds defects from their scattered waves: baseline subtraction, and four kinds of image."""

from lamb.imaging.band import Band
from lamb.imaging.compensation import Difference, compensated
from lamb.imaging.imager import FAINT, METHODS, Imager
from lamb.imaging.scene import Image, Region

__all__ = ["FAINT", "METHODS", "Band", "Difference", "Image", "Imager", "Region", "compensated"]
