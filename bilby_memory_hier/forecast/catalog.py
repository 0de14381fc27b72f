"""How many events it will take: the paper's recipe beside a direct simulation."""

import math
import os
from collections.abc import Sequence
from typing import Any

from ..core.errors import InputError
from ..core.quadrature.posterior import MU, SIGMA, half_width
from ..files.fit_folder import FitFolder, read_folder, stamp
from ..files.fit_summary import FitSummary, Forecast
from ..population.checks.signed_snrs import SignedSnrs, measure_signed_snrs
from .recipe import recipe_forecast
from .simulation import simulate_forecast

_LARGEST = {"gain": 100, "mu_half_width": 1e20, "variance_half_width": 1e40, "n_events": 1e12}


def forecast_catalog(
    fit: Any = None,
    *,
    mu_half_width: float | None = None,
    variance_half_width: float | None = None,
    n_events: int | None = None,
    rates: Sequence[float] = (180.0, 500.0),
    gain: float = 1.0,
    seed: int = 0,
) -> Forecast:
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

    fits, snrs, failed = ({}, None, False) if fit is None else _measured(fit)
    headline = fits.get("joint") or fits.get("memory-only")
    inputs = {name: _recipe_inputs(each) for name, each in fits.items()}
    count = n_events or (headline["n_events"] if headline else None)
    if mu_half_width is not None and variance_half_width is not None and count:
        inputs["given"] = mu_half_width, variance_half_width, count
    elif not fits or mu_half_width or variance_half_width or n_events:
        raise InputError(
            "Give a fit, or the half-widths of both mu_memory and sigma_memory squared "
            "with the number of events that they come from."
        )
    if snrs is None and gain != 1:
        raise InputError("A gain applies to the direct simulation, which needs a fit.")

    simulation = simulate_forecast(headline, snrs, rates, gain, seed) if headline and snrs else None
    sizes = simulation["sizes"] if simulation else ()
    return {
        **stamp(),
        "rates": [*map(float, rates)],
        "recipe": {name: recipe_forecast(*each, rates, sizes) for name, each in inputs.items()},
        "simulation": simulation,
        "from_failed_fit": failed,
    }


def _check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{name} must be a positive number, not {value}.")
    if value is not None and value > _LARGEST.get(name, math.inf):
        raise InputError(f"{name} is {value:g}, above the limit of {_LARGEST[name]:g}.")


def _measured(fit: Any) -> tuple[dict[str, FitSummary], SignedSnrs, bool]:
    """Each kind of fit that there is, the events' signed SNRs, and whether a joint fit failed."""
    if isinstance(fit, FitFolder | str | os.PathLike):
        folder = read_folder(fit, forecast=False)
        summary, snrs = folder.summary, SignedSnrs(*folder.fields("templates", SignedSnrs))
        if joint := summary["joint"]:
            fits: dict[str, FitSummary] = {"joint": summary, "memory-only": summary["memory_only"]}
            return fits, snrs, bool(joint["problems"])
        return {"memory-only": summary}, snrs, False
    from ..population.memory_fit import MemoryFit, fit_memory

    fit = fit if isinstance(fit, MemoryFit) else fit_memory(fit)
    return {"memory-only": fit.summary}, measure_signed_snrs(fit.events), False


def _recipe_inputs(fit: FitSummary) -> tuple[float, float, int]:
    variance_half_width = (fit[SIGMA]["upper"] ** 2 - fit[SIGMA]["lower"] ** 2) / 2
    return half_width(fit[MU]), variance_half_width, fit["n_events"]
