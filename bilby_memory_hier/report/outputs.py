"""Everything that bilby_memory_fit and bilby_memory_forecast write, one call each."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.columns import COMPLETED
from ..files.fit_files import FORECAST, FORECAST_FILES, fit_files, rewriting, write_json
from ..files.fit_folder import FitFolder, read_folder, write_data, write_result
from ..files.fit_summary import Forecast, Summary
from ..forecast.catalog import forecast_catalog
from ..population.bounds import DEFAULT_BOUNDS, MemoryBounds
from ..population.catalog import Catalog
from ..population.catalog_fit import CatalogFit
from .page import write_report
from .statements import fit_warnings

if TYPE_CHECKING:
    from ..population.fitted.population import FittedPopulation


def write_fit(
    catalog: Catalog,
    outdir: str | os.PathLike[str],
    *,
    bounds: MemoryBounds = DEFAULT_BOUNDS,
    seed: int = 0,
    template: Any = COMPLETED,
    injections: Mapping[str, Any] | None = None,
    joint_options: Mapping[str, Any] | None = None,
    population: "FittedPopulation | None" = None,
) -> Summary:
    """Fit, check, and write all that ``bilby_memory_fit`` does.

    An earlier fit in the folder is replaced once the new one is complete, and not before.

    Parameters
    ----------
    catalog : Catalog
        The events, as `load_catalog` returns them.
    outdir : path
        The folder. It is an `InputError` if a file that no fit wrote would be replaced, or if
        another fit is writing there.
    bounds : MemoryBounds
        The flat priors.
    seed : int
        The seed of the draws, the bootstrap and a joint fit's sampler.
    template : str or Template
        As for `fit_memory`.
    injections : dict, optional
        As `load_injections` returns them. With them the population is sampled, and the fit is
        joint.
    joint_options : dict, optional
        Keywords for `fit_joint`. They may not fix ``mu_memory`` or ``sigma_memory``.
    population : FittedPopulation, optional
        A population's fit to reuse, in place of injections. `load_population_result` reads one.

    Returns
    -------
    dict
        The content of ``summary.json``. A joint fit that cannot be trusted is written too, and
        ``summary["joint"]["problems"]`` says why.
    """
    is_joint = injections is not None or population is not None
    path, names = Path(outdir), fit_files(joint=is_joint, background=True)
    with rewriting(path, names, new_fit=True) as drafts:
        fit = CatalogFit(catalog, bounds, seed, template, injections, joint_options, population)
        summary, arrays = fit.check()
        summary["warnings"] = [*catalog.warnings, *fit_warnings(summary)]
        folder = FitFolder(path, summary, arrays)
        write_data(folder, drafts)
        write_result(path, drafts, **fit.result_fields())
        write_report(folder, drafts, names)
    if fit.joint:
        fit.joint.finish()
    return summary


def add_forecast(
    outdir: str | os.PathLike[str],
    *,
    mu_half_width: float | None = None,
    variance_half_width: float | None = None,
    n_events: int | None = None,
    rates: Sequence[float] = (180.0, 500.0),
    gain: float = 1.0,
    seed: int = 0,
) -> Forecast:
    """Forecast from a fit's folder, and add the result to it and to its report.

    An earlier forecast is replaced once the new one is complete, and not before.

    Parameters
    ----------
    outdir : path
        The fit's folder.
    mu_half_width, variance_half_width : float, optional
        Half-widths for the paper's recipe, as for `forecast_catalog`.
    n_events : int, optional
        The number of events that gave them.
    rates : sequence of float
        Events a year.
    gain : float
        Multiplies every simulated event's memory SNR.
    seed : int
        The simulation's seed.

    Returns
    -------
    dict
        The content of ``forecast.json``.
    """
    path = read_folder(outdir, forecast=False).path
    with rewriting(path, FORECAST_FILES, new_fit=False) as drafts:
        # Another fit may have ended before the folder was ours.
        folder = read_folder(path, forecast=False)
        folder.forecast = forecast_catalog(
            folder,
            mu_half_width=mu_half_width,
            variance_half_width=variance_half_width,
            n_events=n_events,
            rates=rates,
            gain=gain,
            seed=seed,
        )
        write_json(drafts / FORECAST, folder.forecast)
        # The page links to these, and a folder of format version 1 has no tables.
        of_fit = fit_files(joint=bool(folder.summary["joint"]), background=True)
        absent = {name for name in of_fit if not os.path.lexists(path / name)}
        write_report(folder, drafts, FORECAST_FILES | absent)
    return folder.forecast
