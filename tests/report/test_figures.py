import itertools

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from bilby_memory_hier import InputError
from bilby_memory_hier.core.amplitude import STD
from bilby_memory_hier.files.fit_folder import read_folder
from bilby_memory_hier.report.figures import plot_events, plot_posterior
from bilby_memory_hier.report.forecast_figure import plot_forecast
from tests.population.memory_catalogs import simulated_catalog, table
from tests.report.builders import awkward_catalog


def shown_names(figure):
    return [label.get_text() for label in figure.axes[2].get_xticklabels()]


def median_stds(figure):
    points = np.concatenate([line.get_xydata() for line in figure.axes[1].lines])
    return points[points[:, 0].argsort(), 1]


def test_any_event_of_a_fit_can_be_shown_from_its_folder_or_its_posteriors(report_folder):
    fit, catalog = read_folder(report_folder), awkward_catalog()
    least = [row["name"] for row in sorted(fit.summary["events"], key=lambda r: r["influence"])]
    names = [name for name in least if name.startswith("SIM")][:2]
    own = {event.attrs["name"]: event for event in catalog.posteriors}
    frames = [frame for name in names for frame in [own[name], *catalog.alternatives[name]]]
    expected = [frame[STD].median() for frame in frames]
    for figure in (plot_events(report_folder, names), plot_events(frames)):
        assert shown_names(figure) == names
        assert median_stds(figure) == pytest.approx(expected)
    assert shown_names(plot_events(frames, events=names[1])) == names[1:]


def test_a_name_must_mean_one_event():
    frames = [
        table(1, 1, name=f"GW{day}") for day in ("150914_095045", "190521_030229", "190521_074359")
    ]
    assert shown_names(plot_events(frames, ["GW150914"])) == ["GW150914_095045"]
    for names, message in [(["GW190521"], "could mean"), (["GW1"], "not one of"), ([], "Name 1")]:
        with pytest.raises(InputError, match=message):
            plot_events(frames, names)


def test_fig_2s_marginals_have_the_summarys_quantiles(report_folder):
    summary, (_, top, side) = read_folder(report_folder).summary, plot_posterior(report_folder).axes
    curves = {"mu_memory": top.lines[0].get_data(), "sigma_memory": side.lines[0].get_data()[::-1]}
    for name, (grid, density) in curves.items():
        below = np.append(0, np.cumsum(np.diff(grid) * (density[1:] + density[:-1]) / 2))
        found = np.interp([summary[name][key] for key in ("lower", "median", "upper")], grid, below)
        assert found == pytest.approx([0.16, 0.5, 0.84], abs=3e-3)


def extreme_events(_):
    events = simulated_catalog(0, 12, 3, samples=20)
    return plot_events([*events, table([-3e14, 2e14], 1e15), table(1, 1e-4)])


@pytest.mark.parametrize("plot", [plot_events, extreme_events, plot_posterior, plot_forecast])
def test_figures_fit_a_column_with_no_code_names_and_no_colliding_ticks(plot, report_folder):
    figure = plot(report_folder)
    FigureCanvasAgg(figure).draw()
    assert figure.get_figwidth() == 3.375
    whole = figure.get_tightbbox()
    assert whole.x0 > -0.01 and whole.x1 < 3.385
    for axes in figure.axes + [child for each in figure.axes for child in each.child_axes]:
        for axis in (axes.xaxis, axes.yaxis):
            assert "_memory" not in axis.get_label_text()
            low, high = sorted(axis.get_view_interval())
            boxes = [
                label.get_window_extent()
                for tick in axis.get_major_ticks() + axis.get_minor_ticks()
                for label in (tick.label1, tick.label2)
                if label.get_visible() and label.get_text() and low <= tick.get_loc() <= high
                # Slanted names have boxes that overlap where the names do not.
                if label.get_rotation() % 90 == 0
            ]
            assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
