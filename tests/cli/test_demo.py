import json

import bilby
import h5py
import pytest

from bilby_memory_hier.cli.demo import main
from bilby_memory_hier.core.amplitude import COLUMNS, MEAN
from bilby_memory_hier.event.simulate import remove_saved_events


def test_recovers_the_injected_amplitude(tmp_path, capsys):
    options = ["--events", "6", "--samples", "30", "--amplitude", "-2"]
    assert main(["--outdir", str(tmp_path), *options]) == 0
    assert "Simulated catalog: injected amplitude -2, recovered -" in capsys.readouterr().out
    mean = json.loads((tmp_path / "summary.json").read_text())["mu_memory"]
    assert abs(mean["median"] + 2) < 1.5 * (mean["upper"] - mean["lower"]) < 1
    assert (tmp_path / "forecast.json").exists() and (tmp_path / "report.html").exists()
    result = bilby.read_in_result(str(tmp_path / "events" / "simulated_01_result.hdf5"))
    assert set(COLUMNS) <= set(result.posterior)
    assert (result.posterior[MEAN] - result.posterior[f"completed_{MEAN}"]).abs().min() > 0.05

    (tmp_path / "events" / "notes.txt").write_text("mine")
    remove_saved_events(tmp_path / "events")
    assert [path.name for path in (tmp_path / "events").glob("[!.]*")] == ["notes.txt"]


@pytest.mark.parametrize("name", ["simulated_01_result.hdf5", "simulated_40_data.pickle"])
def test_a_users_file_of_the_same_name_is_kept(name, tmp_path, capsys):
    (tmp_path / "events").mkdir()
    with h5py.File(tmp_path / "events" / name, "w") as file:
        file["sampler"] = "dynesty"
    assert main(["--outdir", str(tmp_path)]) != 0
    assert f"{name} was not written by the demo" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "events").iterdir()] == [name]


def test_an_impossible_amplitude_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["--amplitude", "nan"])
    assert "--amplitude must be" in capsys.readouterr().err
