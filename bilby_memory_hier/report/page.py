"""report.html: one page that needs no other file, with each figure also saved as PDF."""

import base64
import io
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from ..core.importance import MIN_EFFECTIVE_SAMPLES
from ..core.quadrature.posterior import PARAMETERS, half_width
from ..files.atomic import replacing
from ..files.fit_folder import FIGURES, REPORT, FitFolder
from ..population.checks.events import MAX_MONTE_CARLO_ERROR
from . import statements
from .figures import plot_events, plot_population, plot_posterior
from .forecast_figure import plot_forecast
from .style import style


def write_report(folder: FitFolder) -> None:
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
