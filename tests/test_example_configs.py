"""The examples that need no gwpopulation_pipe. The others run in population/pipe/."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

from bilby_memory_hier import fit_memory, load_posteriors
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.core.columns import SOURCE_COLUMNS
from bilby_memory_hier.population.priors import uniform_priors
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.manual import ROOT, python_blocks
from tests.population import event_builders as build
from tests.population.event_builders import write_injections

EXAMPLES = ROOT / "example_configs"


def test_the_script_prints_the_fit(tmp_path, monkeypatch, capsys):
    files = [str(build.write_bilby(tmp_path / f"{i}.hdf5", build.samples(i))) for i in range(4)]
    monkeypatch.setattr(sys, "argv", ["fit_catalog.py", *files])
    runpy.run_path(str(EXAMPLES / "fit_catalog.py"))
    assert repr(fit_memory(load_posteriors(files))) in capsys.readouterr().out


def test_the_manuals_examples_on_inputs_and_gwpopulation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["GW150914", "GW190412", "GW250114_082203"]):
        build.write_summary(Path(f"events/{name}.h5"), {"C00:NRSur7dq4": build.samples(seed)})
    write_injections("injections.hdf", simulate_injections(500))
    names = {}
    for block in python_blocks("inputs.md") + python_blocks("gwpopulation-pipe.md"):
        exec(block, names)
    assert (len(names["posteriors"]), len(names["injections"]["prior"])) == (2, 500)

    point = {"alpha": 2, "beta": 1, "mmin": 3, "mmax": 90, "lamb": 1, "sigma_memory": 0}
    none, some = (
        names["likelihood"].log_likelihood_ratio(point | {"mu_memory": m}) for m in (0, 1)
    )
    # Both events were simulated with A = 1.
    assert 0 < some - none < 2


def test_the_papers_prior_file_is_table_1():
    from bilby.core.prior import PriorDict, Uniform

    priors = PriorDict(str(EXAMPLES / "paper.prior"))
    assert priors.pop("amax").peak == 1
    assert all(type(prior) is Uniform for prior in priors.values())
    found, table = (
        {k: (p.minimum, p.maximum) for k, p in x.items()} for x in (priors, uniform_priors())
    )
    assert found == table


def test_bilby_pipe_reweights_as_its_last_step(tmp_path):
    quick = "{nlive: 25, sample: unif, bound: single, dlogz: 3, check_point_plot: False}"
    text = (EXAMPLES / "bilby_pipe.ini").read_text().replace("{nlive: 500}", quick)
    (tmp_path / "bilby_pipe.ini").write_text(text)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in ("bilby_pipe bilby_pipe.ini", "bash -e simulated/submit/bash_simulated.sh"):
        assert command in text
        done = subprocess.run(
            command.split(), cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
        )
        logs = "".join(log.read_text()[-1500:] for log in tmp_path.glob("simulated/log*/*.err"))
        assert done.returncode == 0, done.stderr.decode()[-2000:] + logs

    [event] = load_posteriors(tmp_path / "simulated" / "result" / "*_result.hdf5", population=False)
    assert event.attrs["proven"] is True
    assert np.all((event[STD] > 1) & (event[STD] < 1000))


def test_the_mass_dependent_example_recovers_a_slope(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for index, event in enumerate(simulate_catalog(20, 60, seed=3)):
        # One of its own samples is a fair draw of the event's true mass.
        amplitude = 1 + 4 * np.log(event["mass_1"].iloc[0] / 30)
        memory = {MEAN: amplitude + rng.normal(), STD: 1.0}
        table = event[[*SOURCE_COLUMNS, "prior"]].assign(**memory)
        build.write_table(Path(f"events/{index}.csv"), table)
    write_injections("injections.hdf", simulate_injections(1000))
    example = runpy.run_path(str(EXAMPLES / "mass_dependent.py"))
    fixed = {"alpha": 2.5, "beta": 1.0, "lamb": 2.0, "mu_memory": 1.0, "sigma_memory": 0.0}
    priors = example["PRIORS"] | fixed
    quick = {"nlive": 30, "sample": "unif", "bootstrap": 0, "dlogz": 1, "check_point": False}
    example["bilby"].core.utils.random.seed(1)
    likelihood = example["make_likelihood"]("injections.hdf", ["events"])
    posterior = example["fit"](likelihood, priors, save=False, print_progress=False, **quick)
    slope = posterior["memory_slope"]
    assert abs(slope.mean() - 4) < 3 * slope.std() < 2
