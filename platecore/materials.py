"""Isotropic materials, and the named ones. docs/materials.md gives their sources."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from platecore.description import Description
from platecore.errors import spelt, unknown
from platecore.units import si, within

ROOM_TEMPERATURE = 293.15


class Material(Description):
    """Elastic constants at 20 °C. The loss factor is Im E / Re E at the test's frequency."""

    youngs_modulus: Annotated[float, si("Pa"), within(1e5, 1.3e12, "Pa", "70 GPa")]
    poisson_ratio: Annotated[float, within(-0.9, 0.499)]
    density: Annotated[float, si("kg/m^3"), within(25, 25e3, "kg/m^3", "2.7 g/cm^3")]
    loss_factor: Annotated[float, within(0, 0.5)] = 0.0
    # Relative change for each kelvin; None where it is not known.
    modulus_per_kelvin: Annotated[float, within(-0.05, 0.05)] | None = None
    expansion: Annotated[float, within(-1e-3, 1e-3)] = 0.0

    @property
    def shear_modulus(self) -> float:
        return self.youngs_modulus / (2 * (1 + self.poisson_ratio))

    @property
    def lame_modulus(self) -> float:
        return 2 * self.shear_modulus * self.poisson_ratio / (1 - 2 * self.poisson_ratio)

    @property
    def plate_modulus(self) -> float:
        return self.youngs_modulus / (1 - self.poisson_ratio**2)

    @property
    def shear_speed(self) -> float:
        return (self.shear_modulus / self.density) ** 0.5

    @property
    def longitudinal_speed(self) -> float:
        return ((self.lame_modulus + 2 * self.shear_modulus) / self.density) ** 0.5

    @property
    def elasticity(self) -> NDArray:
        """The complex stiffness on (xx, yy, zz, yz, xz, xy)."""
        stiffness = self.shear_modulus * np.diag([2.0, 2, 2, 1, 1, 1])
        stiffness[:3, :3] += self.lame_modulus
        return stiffness * (1 + 1j * self.loss_factor)

    def at_temperature(self, kelvin: float) -> "Material":
        """The constants at this temperature, referred to the dimensions at 20 °C.

        A body that grows by a factor g keeps its mass, and its travel times are those of the
        unexpanded body with a modulus g times as large.
        """
        rise = kelvin - ROOM_TEMPERATURE
        factor = (1 + (self.modulus_per_kelvin or 0.0) * rise) * (1 + self.expansion * rise)
        return self.changed(youngs_modulus=self.youngs_modulus * factor)


#   name: Young's modulus, Poisson's ratio, density, loss factor, dE/E per K, expansion per K
_CONSTANTS = {
    "aluminium": (70e9, 0.33, 2700, 0.0, -4.5e-4, 23e-6),
    "steel": (205e9, 0.29, 7850, 0.0, -2.7e-4, 12e-6),
    "stainless-steel": (200e9, 0.30, 8000, 0.0, -4.0e-4, 17e-6),
    "titanium": (110e9, 0.34, 4500, 0.0, -5.0e-4, 9e-6),
    "copper": (130e9, 0.34, 8960, 0.0, -3.6e-4, 16e-6),
    "brass": (100e9, 0.34, 8530, 0.0, -3.8e-4, 19e-6),
    "glass": (70e9, 0.22, 2500, 0.0, -1.0e-4, 9e-6),
    "pmma": (3.2e9, 0.35, 1200, 0.06, -8.0e-3, 70e-6),
    "pvc": (2.1e9, 0.38, 1400, 0.03, -4.0e-3, 80e-6),
    "pla": (3.5e9, 0.36, 1240, 0.02, -4.0e-3, 70e-6),
    "lime-plaster": (2.0e9, 0.20, 1700, 0.03, None, 8e-6),
}
MATERIAL_NAMES = tuple(_CONSTANTS)
_SYNONYMS = {"aluminum": "aluminium", "acrylic": "pmma"}


def material(name: str) -> Material:
    """A named material."""
    key = spelt(name)
    key = _SYNONYMS.get(key, key)
    if key not in _CONSTANTS:
        raise unknown("material", name, _CONSTANTS)
    constants: dict[str, Any] = dict(zip(Material.model_fields, _CONSTANTS[key], strict=True))
    return Material(**constants)


def looked_up(value: Any) -> Any:
    """A name, or a table that starts from one: { name = "aluminium", loss_factor = 0.01 }."""
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        changes = {key: item for key, item in value.items() if key != "name"}
        return material(value["name"]).changed(**changes)
    return material(value) if isinstance(value, str) else value


AnyMaterial = Annotated[Material, BeforeValidator(looked_up)]
