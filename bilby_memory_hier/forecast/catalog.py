"""How many events it will take: the paper's recipe beside a direct simulation."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.quadrature.posterior import MU, SIGMA, half_width, spread
from ..files.fit_folder import FitFolder, read_folder, stamp
from ..population.bounds import MemoryBounds
from .recipe import recipe_forecast
from .signed_snrs import SignedSnrs, measure_signed_snrs
from .simulation import Simulator, simulated_widths, summarise

_LARGEST = {"gain": 100, "mu_half_width": 1e20, "variance_half_width": 1e40, "n_events": 1e12}
# The real fit's half-width should be no more extreme than this share of simulated ones.
_RAREST = 0.01


def forecast_catalog(
    fit: Any = None,
    *,
    mu_half_width: float | None = None,
    variance_half_width: float | None = None,
    n_events: int | None = None,
    rates: Sequence[float] = (180.0, 500.0),
    gain: float = 1.0,
    seed: int = 0,
) -> dict[str, Any]:
    """Forecast from a fit's folder, a ``MemoryFit``, a list of posteriors, or half-widths.

    The half-widths are the 68% ones of mu_memory and of sigma_memory squared, from
    ``n_events`` events; they feed only the recipe. ``gain`` multiplies every simulated
    event's memory SNR, and ``rates`` are events a year.
    """
    given = {"mu_half_width": mu_half_width, "variance_half_width": variance_half_width}
    for name, value in [*given.items(), ("n_events", n_events), ("gain", gain)]:
        _check_positive(name, value)
    if len(rates) == 0:
        raise InputError("Give at least one rate.")
    for rate in rates:
        _check_positive("each rate", rate)

    summary, snrs = ({}, None) if fit is None else _measured(fit)
    inputs = {name: _recipe_inputs(each) for name, each in _fits(summary).items()}
    count = n_events or summary.get("n_events")
    if mu_half_width is not None and variance_half_width is not None and count:
        inputs["given"] = mu_half_width, variance_half_width, count
    elif not summary or mu_half_width or variance_half_width or n_events:
        raise InputError(
            "Give a fit, or the half-widths of both mu_memory and sigma_memory squared "
            "with the number of events that they come from."
        )
    if snrs is None and gain != 1:
        raise InputError("A gain applies to the direct simulation, which needs a fit.")

    simulation = None if snrs is None else _simulate(summary, snrs, gain, seed)
    sizes = simulation["sizes"] if simulation else ()
    recipes = {name: recipe_forecast(*each, cover=sizes) for name, each in inputs.items()}
    for recipe in recipes.values():
        recipe["years"] = _years(recipe["events_needed"], rates)
    if simulation:
        simulation["years"] = {
            name: {sigmas: _years(events, rates) for sigmas, events in goals.items()}
            for name, goals in simulation["events_needed"].items()
        }
    return stamp() | {
        "rates": [*map(float, rates)],
        "recipe": recipes,
        "simulation": simulation,
        "from_failed_fit": bool(summary.get("joint") and summary["joint"]["problems"]),
    }


def signed_snr_arrays(snrs: SignedSnrs) -> dict[str, np.ndarray]:
    """The signed SNRs under the names that they have in a fit's folder."""
    # Fit folders have had these names since format 1.
    return {f"templates.{field}": array for field, array in snrs._asdict().items()}


def _check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{name} must be a positive number, not {value}.")
    if value is not None and value > _LARGEST.get(name, math.inf):
        raise InputError(f"{name} is {value:g}, above the limit of {_LARGEST[name]:g}.")


def _measured(fit: Any) -> tuple[dict[str, Any], SignedSnrs]:
    if isinstance(fit, FitFolder | str | os.PathLike):
        folder = read_folder(fit, forecast=False)
        arrays = (folder.arrays[f"templates.{field}"] for field in SignedSnrs._fields)
        return folder.summary, SignedSnrs(*arrays)
    from ..population.memory_fit import MemoryFit, fit_memory

    fit = fit if isinstance(fit, MemoryFit) else fit_memory(fit)
    return {**fit.summary, "memory_only": fit.summary}, measure_signed_snrs(fit.events)


def _fits(summary: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    joint = {"joint": summary} if summary.get("joint") else {}
    return joint | ({"memory-only": summary["memory_only"]} if summary else {})


def _recipe_inputs(fit: Mapping[str, Any]) -> tuple[float, float, int]:
    variance = {key: value**2 for key, value in fit[SIGMA].items()}
    return half_width(fit[MU]), half_width(variance), fit["n_events"]


def _simulate(
    summary: Mapping[str, Any], snrs: SignedSnrs, gain: float, seed: int
) -> dict[str, Any]:
    widths = simulated_widths(snrs._replace(snr=gain * snrs.snr), seed)
    bounds, count = MemoryBounds(*summary["bounds"].values()), len(snrs.snr)
    today = widths[count][MU]
    if gain != 1 or bounds != MemoryBounds():
        today = Simulator(snrs, bounds, seed).half_widths(count)[MU]
    measured = half_width(summary[MU])
    low, high = np.quantile(today, [_RAREST, 1 - _RAREST])
    check = {
        "n_events": count,
        "measured": measured,
        "simulated": spread(today),
        # The margin is for catalogs whose width hardly depends on the noise.
        "consistent": bool(low / 1.05 <= measured <= high * 1.05),
    }
    return {"gain": gain, "seed": seed, **summarise(widths), "check": check}


def _years(events: int | None, rates: Sequence[float]) -> list[float] | None:
    return None if events is None else [events / rate for rate in rates]
