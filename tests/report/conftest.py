import matplotlib
import pytest

from bilby_memory_hier.report.outputs import add_forecast, write_fit
from tests.report.builders import awkward_catalog


@pytest.fixture(scope="session")
def report_folder(tmp_path_factory):
    """Written while the session asks for LaTeX, with a preamble that cannot compile."""
    folder = tmp_path_factory.mktemp("report")
    with matplotlib.rc_context({"text.usetex": True, "text.latex.preamble": r"\undefined"}):
        write_fit(awkward_catalog(), folder)
        add_forecast(folder, rates=[180, 500], mu_half_width=4.13, variance_half_width=25.5)
    return folder
