"""How many events it will take: the paper's recipe beside a direct simulation."""

import copy
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.columns import is_proxy
from ..core.errors import InputError
from ..core.quadrature.posterior import MU, SIGMA, half_width
from ..core.signs import SignEvidence
from ..files.fit_files import stamp
from ..files.fit_folder import FitFolder, read_folder
from ..files.fit_summary import FitSummary, Forecast
from ..population.checks.signed_snrs import SignedSnrs, measure_signed_snrs
from .recipe import recipe_forecast
from .simulation import no_simulation, simulate_forecast

_LARGEST = {"gain": 100, "mu_half_width": 1e20, "variance_half_width": 1e40, "n_events": 1e12}
# The events' signs count as uneven if even signs would give data this uneven with less than this
# probability: three standard deviations.
_EVEN_SIGNS_P_VALUE = 0.00135

_FROM_THE_PRIOR = (
    "Today's half-widths depend on the prior bounds, so a number scaled from them would be the "
    "prior's. Fit more events, or widen the bounds if they cut the posterior."
)
_FROM_A_PROXY = (
    "A forecast takes the true A to be 1, and general relativity does not give that with this "
    "template. Fit the template completed."
)
_FROM_NOISE = (
    "The events' balance of signs is within noise of even, so they cannot tell A from -A, and "
    "a number would follow from that noise. It needs more samples, or louder events."
)


class _Measured(NamedTuple):
    """What a forecast needs of a fit."""

    fits: dict[str, FitSummary]  # the main result comes first
    set_by_bounds: set[str]  # the fits whose answer depends on the prior bounds
    snrs: SignedSnrs
    signs: SignEvidence
    failed: bool

    @property
    def no_answer(self) -> str | None:
        """Why neither method can give a number, if that is so."""
        if any(is_proxy(fit["template"]) for fit in self.fits.values()):
            return _FROM_A_PROXY
        return _FROM_NOISE if self.signs.p_value > _EVEN_SIGNS_P_VALUE else None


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
    r"""Forecast how many events it takes to measure the memory, if general relativity is right.

    The paper's recipe (Eqs. 25 to 28) scales :math:`\Delta\mu`, the half-width of ``mu_memory``
    from today's :math:`N_0` events, down to 1:

    .. math::

        N = N_0 \, (\Delta\mu)^2

    The direct simulation fits larger and larger catalogs of events like the measured ones. Use the
    recipe to compare with the paper, and the simulation to plan.

    Parameters
    ----------
    fit : path, MemoryFit or list of DataFrame, optional
        A fit's folder, the result of `fit_memory`, or the events' posteriors. Without it there is
        no simulation.
    mu_half_width, variance_half_width : float, optional
        The 68% half-widths of ``mu_memory`` and of ``sigma_memory`` squared. Give both or neither.
        They are used only by the recipe.
    n_events : int, optional
        The number of events behind those half-widths. By default it is the fit's.
    rates : sequence of float
        Events detected a year, to turn each number of events into years.
    gain : float
        A factor, at most 100, on every simulated event's memory SNR.
    seed : int
        The seed of the simulation.

    Returns
    -------
    dict
        The content of ``forecast.json``. ``recipe`` has an entry for each fit (``joint``,
        ``memory-only``), and ``given`` for your half-widths. ``simulation`` is None without a fit.
        Each has ``events_needed`` and ``years``. The simulation's are by quantity and goal:
        ``events_needed["mu_memory"]["3"]`` is the size at which the median catalog's half-width is
        1/3. A number that would come from the prior bounds, from signs that are within noise of
        even, or from the template ``step`` or ``averaged``, is None, and ``no_answer`` says why.
    """
    given = {"mu_half_width": mu_half_width, "variance_half_width": variance_half_width}
    for name, value in [*given.items(), ("n_events", n_events), ("gain", gain)]:
        _check_positive(name, value)
    if len(rates) == 0:
        raise InputError("Give at least one rate.")
    for rate in rates:
        _check_positive("each rate", rate)

    measured = None if fit is None else _measured(fit)
    fits = measured.fits if measured else {}
    headline = next(iter(fits.values()), None)
    inputs = {name: _recipe_inputs(each) for name, each in fits.items()}
    count = n_events or (headline["n_events"] if headline else None)
    if mu_half_width is not None and variance_half_width is not None and count:
        inputs["given"] = mu_half_width, variance_half_width, count
    elif not fits or mu_half_width or variance_half_width or n_events:
        raise InputError(
            "Give a fit, or the half-widths of both mu_memory and sigma_memory squared "
            "with the number of events that they come from."
        )
    if measured is None and gain != 1:
        raise InputError("A gain applies to the direct simulation, which needs a fit.")

    simulation = None
    if measured and measured.no_answer:
        simulation = no_simulation(gain, seed, measured.no_answer)
    elif measured and headline:
        sign_error = measured.signs.relative_error
        simulation = simulate_forecast(headline, measured.snrs, sign_error, rates, gain, seed)
    sizes = simulation["sizes"] if simulation else ()
    forecast: Forecast = {
        **stamp(),
        "rates": [*map(float, rates)],
        "recipe": {name: recipe_forecast(*each, rates, sizes) for name, each in inputs.items()},
        "simulation": simulation,
        "from_failed_fit": bool(measured and measured.failed),
    }
    return _answerable(forecast, measured) if measured else forecast


def saved_forecast(folder: FitFolder) -> Forecast | None:
    """The forecast in a fit's folder, less any number that the data cannot support.

    Only a folder of format version 1 can hold such numbers.
    """
    return folder.forecast and _answerable(folder.forecast, _measured(folder))


def _answerable(forecast: Forecast, measured: _Measured) -> Forecast:
    """The forecast, with the reason in place of each number that the data cannot give."""
    forecast = copy.deepcopy(forecast)
    for name in measured.fits:
        if reason := _FROM_THE_PRIOR if name in measured.set_by_bounds else measured.no_answer:
            recipe = forecast["recipe"][name]
            recipe["no_answer"] = reason
            recipe["events_needed"] = recipe["years"] = None
            recipe["sizes"], recipe["half_width"] = [], {key: [] for key in recipe["half_width"]}
    if simulation := forecast["simulation"]:
        if measured.no_answer:
            forecast["simulation"] = no_simulation(
                simulation["gain"], simulation["seed"], measured.no_answer
            )
        # If the prior bounds set both widths, their agreement checks nothing.
        elif simulation["check"] and next(iter(measured.fits)) in measured.set_by_bounds:
            simulation["check"]["consistent"] = None
    return forecast


def _check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{name} must be a positive number, not {value}.")
    if value is not None and value > _LARGEST.get(name, math.inf):
        raise InputError(f"{name} is {value:g}, above the limit of {_LARGEST[name]:g}.")


def _measured(fit: Any) -> _Measured:
    if isinstance(fit, FitFolder | str | os.PathLike):
        return _from_folder(read_folder(fit, forecast=False))
    from ..population.checks.robustness import prior_dependence
    from ..population.memory_fit import MemoryFit, fit_memory

    fit = fit if isinstance(fit, MemoryFit) else fit_memory(fit)
    fits: dict[str, FitSummary] = {fit.kind.lower(): fit.summary}
    set_by_bounds = {*fits} if prior_dependence(fit)["depends_on_bounds"] else set()
    return _Measured(fits, set_by_bounds, *measure_signed_snrs(fit.events), failed=False)


def _from_folder(folder: FitFolder) -> _Measured:
    summary, joint = folder.summary, folder.summary["joint"]
    fits: dict[str, FitSummary] = {summary["analysis"]: summary}
    fits.setdefault("memory-only", summary["memory_only"])
    depends = summary["prior_dependence"]["depends_on_bounds"]
    return _Measured(
        fits,
        {name for name, each in fits.items() if depends or each["edges"]},
        SignedSnrs(*folder.fields("signed_snrs", SignedSnrs)),
        SignEvidence(*map(float, folder.fields("signs", SignEvidence))),
        failed=bool(joint and joint["problems"]),
    )


def _recipe_inputs(fit: FitSummary) -> tuple[float, float, int]:
    """The half-widths of ``mu_memory`` and ``sigma_memory`` squared, and the number of events."""
    variance_half_width = (fit[SIGMA]["upper"] ** 2 - fit[SIGMA]["lower"] ** 2) / 2
    return half_width(fit[MU]), variance_half_width, fit["n_events"]
