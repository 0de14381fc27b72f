"""Everything that bilby_memory_fit and bilby_memory_forecast write, one call each."""

import base64
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from ..core.importance import MIN_EFFECTIVE_SAMPLES
from ..core.quadrature.posterior import PARAMETERS, half_width
from ..files import fit_folder
from ..files.atomic import replacing
from ..files.fit_folder import FIGURES, REPORT, FitFolder
from ..files.fit_summary import Forecast, Summary
from ..forecast.catalog import forecast_catalog
from ..population.bounds import DEFAULT_BOUNDS, MemoryBounds
from ..population.catalog import Catalog
from ..population.catalog_fit import CatalogFit
from ..population.checks.events import MAX_MONTE_CARLO_ERROR
from . import statements
from .figures import plot_events, plot_population, plot_posterior, style
from .forecast_figure import plot_forecast


def write_fit(
    catalog: Catalog,
    outdir: str | os.PathLike[str],
    *,
    bounds: MemoryBounds = DEFAULT_BOUNDS,
    seed: int = 0,
    injections: Mapping[str, Any] | None = None,
    joint_options: Mapping[str, Any] | None = None,
) -> Summary:
    """Fit, check, and write the folder; return its summary.

    With ``injections`` the fit is joint, and ``joint_options`` are keywords for ``fit_joint``.
    """
    path = Path(outdir)
    fit_folder.prepare_folder(path)
    fit = CatalogFit(catalog, bounds, seed, injections, joint_options)
    fit_folder.remove_earlier_fit(path)
    # The draws go first, so that a check which fails cannot lose a long run.
    fit_folder.write_result(path, **fit.result_fields())
    summary, arrays = fit.check()
    summary["warnings"] = statements.fit_warnings(summary)
    folder = FitFolder(path, summary, arrays)
    fit_folder.write_folder(folder)
    _write_page(folder)
    return summary


def add_forecast(outdir: str | os.PathLike[str], **options: Any) -> Forecast:
    """Run ``forecast_catalog`` on a fit's folder, and add the result to it and to its report."""
    folder = fit_folder.read_folder(outdir, forecast=False)
    fit_folder.prepare_folder(folder.path)
    folder.forecast = forecast_catalog(folder, **options)
    fit_folder.write_json(folder.path / fit_folder.FORECAST, folder.forecast)
    _write_page(folder)
    return folder.forecast


def _write_page(folder: FitFolder) -> None:
    """report.html, which needs no other file, and each of its figures as a PDF."""
    figures = {"events": plot_events(folder), "posterior": plot_posterior(folder)}
    if folder.summary["joint"]:
        figures["population"] = plot_population(folder)
    if folder.forecast:
        figures["forecast"] = plot_forecast(folder)
    images = {name: _save(each, folder.path / FIGURES[name]) for name, each in figures.items()}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        fit=folder.summary,
        forecast=folder.forecast,
        images=images,
        files=FIGURES,
        words=statements,
        half_width=half_width,
        parameters=PARAMETERS,
        max_error=MAX_MONTE_CARLO_ERROR,
        min_effective=MIN_EFFECTIVE_SAMPLES,
    )
    with replacing(folder.path / REPORT) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _save(figure: Figure, path: Path) -> str:
    """Write the PDF, and return the figure as an address that holds its own SVG."""
    image = io.BytesIO()
    with style():
        figure.savefig(image, format="svg", metadata={"Date": None})
        # The layout is settled, and finding it again would cost as much as drawing.
        figure.set_layout_engine("none")
        with replacing(path) as draft:
            figure.savefig(draft, metadata={"CreationDate": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
