"""How far the plate model is from three-dimensional elasticity, for a given test."""

from collections.abc import Sequence

import numpy as np

from lamb.modes.waves import kinds
from lamb.planning.resolution import Resolution, stretching_share
from lamb.steps.equivalents import step_error
from platecore import Setup

_RIM = 0.03  # times kh: of the wave scattered by a hole or a crack
_EDGE = 0.02  # times (kh)²: at each reflection from an edge
_NEAR_FIELD = 0.01  # times (kh)², falling off within a wavelength


def model_errors(setup: Setup, grids: Sequence[Resolution]) -> dict[str, float]:
    """Relative L2 errors of the worst trace, and of the wave that the defects scatter."""
    first, waves = grids[0], grids[0].match.waves
    thickness = setup.plate.thickness
    k = waves.at_centre(waves.modes["A0"].wavenumber)
    kh = k * thickness

    def coupling(name: str, grid: Resolution) -> float:
        misses = (
            grid.match.coupling(name, t)[1] for t in kinds((*setup.actuators, *setup.sensors))
        )
        return 2 * grid.weight * max(np.sqrt(grid.match.weights @ miss**2) for miss in misses)

    stretches = "u" in grids[-1].fields
    s0 = (
        coupling("S0", grids[-1]) * min(stretching_share(setup, waves), 1)
        if stretches
        else stretching_share(setup, waves)
    )

    # A defect's wave meets the other features too.
    scattered = float(np.hypot(step_error(setup.plate, setup.features, waves), _RIM * kh))
    # A laminate is softer in shear than a metal, so at an edge it acts as a thicker plate.
    softness = max(3.5 * waves.section.bending_stiffness / (waves.section.shear * thickness**2), 1)
    paths = first.paths
    square = coupling("A0", first) ** 2 + s0**2
    square = square + (_NEAR_FIELD * kh**2 * np.exp(-k * paths.direct / 6)) ** 2
    for name, miss in first.match.speed_errors().items():  # they grow into errors of phase
        speed = waves.modes[name].group_speed
        drift = np.sqrt(np.mean((miss * waves.omega / speed) ** 2, axis=0) @ first.match.weights)
        counts = 1 if name == "A0" else min(stretching_share(setup, waves), 1) / 2
        reach = (1 - paths.echo_share) * paths.direct**2 + paths.echo_share * paths.echo_path
        square += (counts * drift) ** 2 * reach
    square += paths.echo_share * paths.echo_bounces * (_EDGE * kh**2 * softness**0.7) ** 2
    square += (paths.scattered_share * scattered) ** 2
    errors = {"model_error": float(np.sqrt(square.max()))}
    return errors | ({"scattered_model_error": scattered} if setup.defects else {})
