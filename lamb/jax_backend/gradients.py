"""A study's signals as a function that JAX can differentiate."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lamb.jax_backend.stepping import Entries, Layout, Rows, layout_of, responses
from lamb.jax_backend.tables import (
    STEPS,
    Footprints,
    Tables,
    field_power,
    lattice_of,
    nodes,
    strain_power,
    tables,
)
from lamb.modes.waves import Waves
from lamb.planning.paths import positions
from lamb.planning.resolution import resolutions
from lamb.plate.solver import Solver
from lamb.probing.spectra import Synthesis
from lamb.simulation import check_setup, model_of
from lamb.stencil.grid import LATTICES, Grid, X, Y
from platecore import InputError, Material, Setup
from platecore.cache import keep_compiled_code
from platecore.units import mm, to_si

MAX_SYNTHESIS = 200_000_000  # frequencies times samples
_OVERREACH = 1.1  # of a square's side: a finite difference may step just past it
# A GPU would otherwise multiply matrices to only three digits.
_einsum = partial(jnp.einsum, precision="highest")


class Parameters(NamedTuple):
    """What the signals are a function of, in SI units. A laminate has no material's constants.

    `thickness` is one number, or a map [y, x] whose outer points lie on the plate's bounds.
    """

    youngs_modulus: Any
    poisson_ratio: Any
    density: Any
    loss_factor: Any
    thickness: Any
    actuators: Any  # [actuator, (x, y)]
    sensors: Any


class _Part(NamedTuple):
    """The fields on one grid."""

    tables: Tables
    drive: Any
    fade: Any
    probe: Any  # sampled as the responses are
    time_step: Any
    loss_factor: Any


class _Frame(NamedTuple):
    layouts: tuple[Layout, ...]
    bounds: tuple[float, ...]
    checkpoint: bool


class _Map(NamedTuple):
    """Values [y, x] over some bounds. Between them it is linear, and past them as at the border."""

    values: Any
    bounds: tuple[float, ...]

    def at(self, points: Any) -> Any:
        along, up = (self._shares(points[:, axis], axis) for axis in (X, Y))
        return _einsum("py,yx,px->p", up, self.values, along)

    def on(self, grid: Grid) -> Any:
        """[lattice, site]."""
        height, width = grid.shape
        x = np.array([grid.position(n, np.arange(width))[:, X] for n in LATTICES])
        y = np.array([grid.position(n, width * np.arange(height))[:, Y] for n in LATTICES])
        values = _einsum("nry,yx,ncx->nrc", self._shares(y, Y), self.values, self._shares(x, X))
        return values.reshape(len(LATTICES), -1)

    def _shares(self, coordinates: Any, axis: int) -> Any:
        count, low, high = self.values.shape[1 - axis], *self.bounds[axis::2]
        index = jnp.clip((coordinates - low) / (high - low), 0, 1) * (count - 1)
        passed = jnp.clip(index[..., None] + 1 - jnp.arange(count + 1), 0, 1)
        return passed[..., :-1] - passed[..., 1:]


def differentiable(
    setup: Setup, checkpoint: bool = True, reach: float | str | None = None, headroom: float = 1.3
) -> tuple[Callable[[Parameters], jax.Array], Parameters]:
    """The function from parameters to signals [actuator, sensor, time], and the described ones.

    It works under `jax.grad`, `jax.vmap` and `jax.jit`, on the described study's grid. Transducers
    may move by `reach` along each axis, by default one cell. The time step is `headroom` times
    shorter than it need be, for a faster or thinner plate. Past either, the signals are NaN.
    """
    check_setup(setup)
    waves = Waves.of(setup.plate, [setup.excitation], setup.solver.tolerance)
    if (model := model_of(setup, waves)) != "plate":
        raise InputError(f"gradients need the plate model, and this study takes the {model} one")
    grids, synthesis = resolutions(setup, waves), Synthesis(setup.recording, waves.top)
    reach = grids[0].grid.mean_cell if reach is None else to_si(reach, "m")
    if not 0 < reach <= (wavelength := waves.at_centre(waves.modes["A0"].wavelength)):
        raise InputError(f"{mm(reach)} is outside 0 to a wavelength, {mm(wavelength)}", "reach")
    if not 1 <= headroom <= 20:
        raise InputError(f"{headroom:g} is outside 1 to 20", "headroom")
    if len(synthesis.omega) * setup.recording.count > MAX_SYNTHESIS:
        raise InputError("is too long for gradients; shorten it, or lower its rate", "recording")

    keep_compiled_code()
    parts, layouts = [], []
    for grid in grids:
        solver = Solver(grid, setup.features, Solver(grid, setup.features).time_step / headroom)
        drive, fade = solver.pulse(synthesis.duration)
        probe = solver.probe(solver.interval * np.arange(len(fade)))
        fade = fade * (solver.time_step / grid.grid.mean_cell) ** 2
        own = tables(setup, solver, synthesis.omega, reach)
        parts.append(_Part(own, drive, fade, probe, solver.time_step, solver.loss_factor))
        layouts.append(layout_of(solver.stepper.operator, solver.time_step))
    spectrum = np.diag(synthesis.spectrum(setup.excitation))
    to_signal = np.array([synthesis.signal(spectrum), synthesis.signal(1j * spectrum)])

    material = setup.plate.material
    constants = [
        getattr(material, name) if isinstance(material, Material) else None
        for name in Parameters._fields[:4]
    ]
    described = Parameters._make([*constants, setup.plate.thickness, *positions(setup)])
    described = jax.tree.map(_real, described)
    parts, to_signal = jax.device_put((parts, to_signal))
    frame = _Frame(tuple(layouts), setup.plate.geometry.bounds, checkpoint)

    def signals(parameters: Parameters) -> jax.Array:
        result = _signals(frame, parts, to_signal, described, _checked(parameters, described))
        if not isinstance(result, jax.core.Tracer) and not jnp.isfinite(result).all():
            raise InputError(
                f"a transducer has moved over {mm(reach)} or towards an edge, or the plate is too "
                "fast or thin for the time step; raise `reach` or `headroom`, or start from a "
                "study nearer to these parameters"
            )
        return result

    return signals, described


def _real(value: Any) -> jax.Array:
    """Of one type however it was given, or JAX would compile again."""
    return jnp.asarray(value, jnp.result_type(float))


def _checked(given: Parameters, described: Parameters) -> Parameters:
    values = []
    for name, value, model in zip(Parameters._fields, given, described, strict=True):
        if model is None and value is not None:
            raise InputError("is no constant of a laminate; leave it as None", name)
        value = None if model is None else _real(value)
        is_map = name == "thickness" and value is not None and value.ndim == 2
        if value is not None and value.shape != model.shape and not is_map:
            wanted = "() or (y, x)" if name == "thickness" else model.shape
            raise InputError(f"has the shape {value.shape}, where {wanted} is needed", name)
        values.append(value)
    return Parameters(*values)


@partial(jax.jit, static_argnames="frame")
def _signals(
    frame: _Frame, parts: list[_Part], to_signal: Any, described: Parameters, given: Parameters
) -> jax.Array:
    stiffer = denser = 1.0
    weights, lossier = jnp.ones(1), 0.0
    if described.density is not None:
        stiffer = given.youngs_modulus / described.youngs_modulus
        denser = given.density / described.density
        changes = jnp.log(stiffer), jnp.log(denser), given.poisson_ratio - described.poisson_ratio
        steps = jnp.array(changes) / jnp.array(STEPS)
        weights = jnp.concatenate([weights, steps, steps**2])
        lossier = given.loss_factor - described.loss_factor
    thicker = _Map(jnp.atleast_2d(given.thickness / described.thickness), frame.bounds)
    points, count = jnp.concatenate([given.actuators, given.sensors]), len(given.actuators)

    spectrum, gains = jnp.zeros(()), []
    for layout, part in zip(frame.layouts, parts, strict=True):
        own = jax.tree.map(partial(_einsum, "k,k...->...", weights), part.tables.by_material)
        gains.append(own.gain)
        coefficients = part.tables.coefficients
        edge_law = coefficients.edge_law
        coefficients = coefficients._replace(
            law={pair: stiffer * values for pair, values in own.law.items()},
            inverse_mass={pair: values / denser for pair, values in own.inverse_mass.items()},
            edge_law=Entries(
                edge_law.rows, edge_law.columns, stiffer * own.edge_law, edge_law.shape
            ),
        )
        coupling = own.coupling * thicker.at(points)[:, None] ** part.tables.coupling_powers
        rows = _moved(part.tables.footprints, points)
        field = rows.places // len(coefficients.damping)
        rows = rows._replace(weights=rows.weights * jnp.take_along_axis(coupling, field, 1))
        ends = [Rows(*(a[:count] for a in rows)), Rows(*(a[count:] for a in rows))]
        way = -1 if count > len(given.sensors) else 1  # reciprocity saves solves
        thickened = _thickened(layout, part.tables._replace(coefficients=coefficients), thicker)
        traces = responses(layout, thickened, *ends[::way], part.drive, frame.checkpoint)
        traces = traces.swapaxes(0, 1) if way < 0 else traces
        spectrum += _transfer(part, traces, own.grid_omega, part.loss_factor + lossier)
    spectrum *= jnp.outer(gains[0][:count], gains[0][count:])[..., None]
    return _einsum("pasf,pft->ast", jnp.array([jnp.real(spectrum), jnp.imag(spectrum)]), to_signal)


def _thickened(layout: Layout, tables: Tables, thicker: _Map) -> Any:
    """The coefficients of a plate that is everywhere so much thicker, about its mid-plane."""
    grid, own, lattices = layout.grid, tables.coefficients, dict(layout.lattices)
    ratio = thicker.on(grid)
    at_unknowns = jnp.concatenate([ratio, ratio[:, tables.homes]], axis=1)

    def scaled(law: dict) -> dict:
        return {
            (a, b): values * ratio[lattice_of(a)] ** (strain_power(a) + strain_power(b))
            for (a, b), values in law.items()
        }

    inverse_mass = {
        (a, b): values * at_unknowns[lattices[a]] ** -(field_power(a) + field_power(b))
        for (a, b), values in own.inverse_mass.items()
    }
    edge, scale = own.edge_law, ratio.ravel()[tables.edge_sites] ** tables.edge_powers
    values = edge.values * scale[edge.rows] * scale[edge.columns]
    return own._replace(
        law=scaled(own.law),
        loss=scaled(own.loss),
        inverse_mass=inverse_mass,
        edge_law=Entries(edge.rows, edge.columns, values, edge.shape),
    )


def _moved(footprints: Footprints, points: Any) -> Rows:
    offset = (points - footprints.centre) / footprints.half_side[:, None]
    offset *= jnp.where(abs(offset) > _OVERREACH, jnp.nan, 1)
    count = footprints.weights.shape[1]
    # Lagrange's polynomials, as products that need no division by a gap that may be zero.
    others = np.array([np.delete(nodes(count), n) for n in range(count)])
    shares = jnp.prod((offset[..., None, None] - others) / (nodes(count)[:, None] - others), -1)
    weights = _einsum("tx,ty,txye->te", shares[:, 0], shares[:, 1], footprints.weights)
    return Rows(footprints.places, weights)


def _transfer(part: _Part, traces: Any, grid_omega: Any, loss_factor: Any) -> Any:
    """`Prober.spectrum`, traceable in the frequencies."""
    stiffening = 1 + 1j * loss_factor
    phase = 2 * jnp.arcsin(grid_omega * part.time_step / (2 * jnp.sqrt(stiffening)))
    waves = jnp.exp(-1j * jnp.outer(part.drive.shape[1] * jnp.arange(len(part.fade)), phase))
    response = _einsum("asn,nf->asf", traces * part.fade, waves)
    return response / (_einsum("n,nf->f", part.probe, waves) * stiffening)
