import json

import bilby
import pytest

from bilby_memory_hier.cli.demo import main
from bilby_memory_hier.core.amplitude import COLUMNS


def test_recovers_the_injected_amplitude(tmp_path, capsys):
    options = ["--events", "6", "--samples", "30", "--amplitude", "-2"]
    assert main(["--outdir", str(tmp_path), *options]) == 0
    assert "Simulated catalog: injected amplitude -2, recovered -" in capsys.readouterr().out
    mean = json.loads((tmp_path / "summary.json").read_text())["mu_memory"]
    assert abs(mean["median"] + 2) < 1.5 * (mean["upper"] - mean["lower"]) < 1
    assert (tmp_path / "forecast.json").exists() and (tmp_path / "report.html").exists()
    result = bilby.read_in_result(str(tmp_path / "events" / "simulated_01_result.hdf5"))
    assert set(COLUMNS) <= set(result.posterior)


def test_an_impossible_amplitude_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["--amplitude", "nan"])
    assert "--amplitude must be" in capsys.readouterr().err
