"""report.html, which needs no other file, and the figures and tables that go beside it."""

import base64
import io
from collections.abc import Collection
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from ..core import digits
from ..core.background import FALSE_ALARM_PROBABILITY
from ..core.importance import MIN_EFFECTIVE_SAMPLES
from ..core.quadrature.posterior import PARAMETERS, half_width
from ..files.fit_files import EVENT_CSV, EVENT_LATEX, FIGURES, MACROS, REPORT
from ..files.fit_folder import FitFolder
from ..population.checks import background_text
from ..population.checks.events import MAX_MONTE_CARLO_ERROR
from . import forecast_statements, statements, tables
from .figures import plot_background, plot_events, plot_population, plot_posterior
from .forecast_figure import plot_forecast
from .style import style

_TABLES = {
    EVENT_CSV: tables.event_csv,
    EVENT_LATEX: tables.event_latex,
    MACROS: tables.headline_macros,
}


def write_report(folder: FitFolder, drafts: Path, names: Collection[str]) -> None:
    """Draft the page, and those of the figures and the tables that are among ``names``."""
    figures = {"events": plot_events(folder), "posterior": plot_posterior(folder)}
    if folder.summary["joint"]:
        figures["population"] = plot_population(folder)
    if "background.edges" in folder.arrays:
        figures["background"] = plot_background(folder)
    if folder.forecast:
        figures["forecast"] = plot_forecast(folder.forecast)
    images = {
        name: _save(figure, drafts / FIGURES[name] if FIGURES[name] in names else None)
        for name, figure in figures.items()
    }
    texts = {name: make(folder.summary) for name, make in _TABLES.items() if name in names}
    for name, text in {**texts, REPORT: _page(folder, images)}.items():
        (drafts / name).write_text(text, encoding="utf-8", errors="replace")


def _page(folder: FitFolder, images: dict[str, str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        fit=folder.summary,
        errors=statements.headline_errors(folder.summary),
        forecast=folder.forecast,
        images=images,
        files=FIGURES,
        tables=list(_TABLES),
        words=statements,
        forecast_words=forecast_statements,
        background_words=background_text,
        false_alarm=FALSE_ALARM_PROBABILITY,
        digits=digits,
        half_width=half_width,
        parameters=PARAMETERS,
        max_error=MAX_MONTE_CARLO_ERROR,
        min_effective=MIN_EFFECTIVE_SAMPLES,
    )


def _save(figure: Figure, pdf: Path | None) -> str:
    """Write the PDF, if it is wanted, and return an address that holds the figure's own SVG."""
    image = io.BytesIO()
    with style():
        figure.savefig(image, format="svg", metadata={"Date": None})
        if pdf:
            # The layout is settled, and finding it again would cost as much as drawing.
            figure.set_layout_engine("none")
            figure.savefig(pdf, metadata={"CreationDate": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
