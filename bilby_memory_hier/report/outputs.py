"""Everything that bilby_memory_fit and bilby_memory_forecast write, one call each."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..files import fit_folder
from ..files.hyper_result import flat_priors, write_result
from ..forecast.catalog import forecast_catalog, signed_snr_arrays
from ..forecast.signed_snrs import measure_signed_snrs
from ..population.bounds import DEFAULT_BOUNDS, MemoryBounds
from ..population.catalog import Catalog
from ..population.checks.summary import check_fit, with_amplitude
from ..population.memory_fit import MemoryFit, fit_memory
from .page import write_report
from .statements import fit_warnings

if TYPE_CHECKING:
    from ..population.joint.fit import JointFit


def write_fit(
    catalog: Catalog,
    outdir: str | os.PathLike[str],
    *,
    bounds: MemoryBounds = DEFAULT_BOUNDS,
    seed: int = 0,
    injections: Mapping[str, Any] | None = None,
    joint_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Fit, check, and write the folder; return its summary.

    With ``injections`` the fit is joint, and ``joint_options`` are keywords for ``fit_joint``.
    """
    path = Path(outdir)
    fit_folder.prepare_folder(path)
    memory, joint = fit_memory(catalog.posteriors, bounds, seed=seed), None
    if injections is not None:
        from ..population.joint.fit import fit_joint

        options: dict[str, Any] = {"bounds": bounds, "seed": seed, **(joint_options or {})}
        joint = fit_joint(catalog.posteriors, injections, **options)
    fit_folder.remove_earlier_fit(path)
    if joint is None:
        _write_memory_result(path / fit_folder.RESULT, memory)
    else:
        _write_joint_result(path / fit_folder.RESULT, joint, seed)
    summary, arrays, checked = check_fit(catalog, memory, joint)
    summary = fit_folder.stamp() | summary | {"warnings": fit_warnings(summary)}
    folder = fit_folder.FitFolder(
        path, summary, arrays | signed_snr_arrays(measure_signed_snrs(checked.events))
    )
    fit_folder.write_folder(folder)
    write_report(folder)
    return summary


def add_forecast(outdir: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Run ``forecast_catalog`` on a fit's folder, and add the result to it and to its report."""
    folder = fit_folder.read_folder(outdir, forecast=False)
    fit_folder.prepare_folder(folder.path)
    folder.forecast = forecast_catalog(folder, **options)
    fit_folder.write_json(folder.path / fit_folder.FORECAST, folder.forecast)
    write_report(folder)
    return folder.forecast


def _write_memory_result(path: Path, fit: MemoryFit) -> None:
    draws = fit.samples
    log_likelihood = fit.posterior.log_likelihoods(*draws[list(fit.summary["bounds"])].to_numpy().T)
    write_result(
        path,
        draws.assign(log_likelihood=log_likelihood, log_prior=-fit.bounds.log_area),
        flat_priors(fit.summary["bounds"]),
        sampler="grid",
        use_ratio=True,
        log_bayes_factor=fit.log_bayes_factor,
    )


def _write_joint_result(path: Path, fit: "JointFit", seed: int) -> None:
    posterior = with_amplitude(fit.samples, seed)
    evidence = {
        "log_evidence": fit.diagnostics.get("log_evidence", float("nan")),
        "log_evidence_err": fit.diagnostics.get("log_evidence_error", float("nan")),
    }
    write_result(
        path,
        posterior.assign(log_likelihood=fit.log_likelihoods(fit.samples)),
        fit.priors._get_json_dict(),
        sampler=fit.diagnostics["sampler"],
        meta_data={"diagnostics": fit.diagnostics, "problems": fit.problems},
        **evidence,
    )
