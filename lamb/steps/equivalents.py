"""What the plate model takes in place of a stiffener, attachment, thinning or delamination.

Each is fitted to three-dimensional elasticity. A round step becomes a disc with another radius and
section, any other step is hinged along its outline, and a delamination frees a flap.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from lamb.modes.curves import plate_layers
from lamb.modes.waves import Waves
from lamb.plate.body import Flap, Hinged, Region, areas, plate_body
from lamb.scattering.cylinders import Medium
from lamb.sections import Section
from lamb.steps.band import Band
from lamb.steps.correction import rim_radius
from lamb.steps.elastic import elastic_t_matrix
from lamb.steps.fit import fitted
from lamb.steps.hinges import hinged
from lamb.steps.splits import flap_of
from lamb.steps.stacks import Round, Step, Units, rounded
from platecore import Attachment, Crack, Delamination, Hole, InputError, Plate, Stiffener, Thinning
from platecore.defects import Defect
from platecore.materials import ROOM_TEMPERATURE
from platecore.shapes import disc
from platecore.units import place

ROUGH = 0.07  # the error of an equivalent past which elasticity itself is worth its cost
_STEP = 0.2  # of the wave scattered by a step as high as the plate is thick
_FAINT = 0.03  # a lower step scatters less than the fit resolves, and has no corners to speak of
_LATTICE = 0.05
_WORST = 1.5  # times the mean error over directions
_ANISOTROPY = 0.3
_LEAST_OMEGA = 3e-5  # in the plate's units: longer waves are lost in rounding

Feature = Defect | Stiffener
Modelled = Feature | Region | Hinged | Flap


class Equivalent(NamedTuple):
    radius: float
    section: Section
    error: float  # of the wave that it scatters


def equivalent(plate: Plate, feature: Attachment | Thinning, waves: Waves) -> Equivalent:
    """Of a round feature on the bare plate, wherever it sits."""
    return _equivalent(plate, feature.moved((0, 0)), waves)


def plain_section(plate: Plate, defect: Defect, waves: Waves) -> Section:
    """What plate theory alone makes of a defect on the bare plate."""
    placed = defect.moved(plate.geometry.point_on_surface().coords[0])
    return plate_body(plate, [placed], waves.shear_factor).regions[0].section


def exact_t_matrix(
    plate: Plate, feature: Round, medium: Medium, omega: NDArray, count: int
) -> NDArray:
    """How a round feature itself scatters the waves of an isotropic plate's `medium`."""
    step, units = Step.of(plate, feature, 0), Units.of(plate_layers(plate))
    parts = []
    for few in np.array_split(np.arange(len(omega)), -(-len(omega) // max(64 // count, 1))):
        own = Medium(*(values[few] for values in medium))
        scaled = own.k * units.length, omega[few] / units.omega
        parts.append(elastic_t_matrix(step, own, *scaled, count))
    return np.concatenate(parts)


def equivalents(plate: Plate, features: Sequence[Feature], waves: Waves) -> tuple[Modelled, ...]:
    """The features as the plate model should take them.

    Where one overlaps another, plate theory stacks the two as they are. So a feature stays the
    same, outside the overlap, with and without the other.
    """
    modelled: list[Modelled] = []
    for feature, overlap in zip(features, _overlaps(features), strict=True):
        if not (isinstance(feature, Attachment | Thinning) and feature.diameter):
            modelled.append(_unround(plate, feature, features, waves)[0])
            continue
        common = areas(feature.geometry & overlap)
        if common.area > 0.98 * feature.geometry.area:
            modelled.append(feature)
            continue
        radius, section, _ = equivalent(plate, feature, waves)
        modelled.append(Region(disc(feature.centre, 2 * radius) - overlap, section))
        for part in common.geoms:
            outline = {"diameter": None, "at": None, "angle": 0, "polygon": part.exterior.coords}
            modelled.append(feature.model_copy(update=outline))
    return tuple(modelled)


def step_error(plate: Plate, features: Sequence[Feature], waves: Waves) -> float:
    """Of the wave that the worst of these scatters, against three-dimensional elasticity."""
    errors = [0.0]
    for feature, overlap in zip(features, _overlaps(features), strict=True):
        if isinstance(feature, Attachment | Thinning) and feature.diameter:
            errors.append(equivalent(plate, feature, waves).error)
        else:
            errors.append(_unround(plate, feature, features, waves)[1])
        if isinstance(feature, Attachment | Stiffener | Thinning):
            share = (feature.geometry & overlap).area / feature.geometry.area
            errors.append(_STEP * math.sqrt(share * min(_height(plate, feature), 1)))
    return max(errors)


def _unround(
    plate: Plate, feature: Feature, features: Sequence[Feature], waves: Waves
) -> tuple[Modelled, float]:
    """Any but a round step, with its error."""
    if isinstance(feature, Delamination):
        if flap := flap_of(plate, feature, features, waves):
            return flap
        raise InputError(
            f"the plate model needs a plain sheet on one side of the delamination at "
            f"{place(feature.centre)}, and no crack or other split across it; use 'auto'",
            "solver.model",
        )
    if not isinstance(feature, Attachment | Stiffener | Thinning):
        return feature, 0
    if (height := _height(plate, feature)) < _FAINT:
        return feature, _STEP * height**0.5
    return hinged(plate, feature, waves)


def _height(plate: Plate, step: Attachment | Stiffener | Thinning) -> float:
    """In thicknesses of the plate."""
    if isinstance(step, Thinning):
        return 1 - step.remaining / plate.thickness
    return step.thickness / plate.thickness


def _overlaps(features: Sequence[Feature]) -> Iterator[shapely.Geometry]:
    """For each, the others that change the section and meet it."""
    outlines = [
        None if isinstance(f, Hole | Crack | Delamination) else f.geometry for f in features
    ]
    tree = shapely.STRtree(outlines)
    for index, outline in enumerate(outlines):
        others = [outlines[i] for i in sorted(tree.query(outline, "intersects")) if i != index]
        yield shapely.union_all(others or shapely.Polygon())


@lru_cache(maxsize=64)
def _equivalent(plate: Plate, feature: Attachment | Thinning, waves: Waves) -> Equivalent:
    if (height := _height(plate, feature)) < _FAINT:
        section = plain_section(plate, feature, waves)
        return Equivalent((feature.diameter or 0) / 2, section, _STEP * height**0.5)
    # At room temperature, so that a small change of it never meets the lattice.
    cool = plate.model_copy(update={"temperature": ROOM_TEMPERATURE})
    mean, spread = Band.of(waves)
    omega = max(mean / Units.of(plate_layers(cool)).omega, _LEAST_OMEGA)
    band = Band(rounded(omega, 1.6 * _LATTICE), rounded(spread, 0.3))
    fit = fitted(Step.of(cool, feature, _LATTICE), band)

    plain = plain_section(plate, feature, waves)
    section = fit.correction.of(plain, plate.thickness)
    radius = rim_radius((feature.diameter or 0) / 2, fit.correction.radius, plate.thickness)
    # The correction is for a rounded shape, and a mean over directions.
    share = math.hypot(_LATTICE, _ANISOTROPY * (max(plain.haste, waves.section.haste) - 1))
    error = math.hypot(_WORST * fit.error, share * fit.plain_error)
    return Equivalent(float(radius), section, min(error, 1))
