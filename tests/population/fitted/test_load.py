"""--population, on files in the layouts of gwpopulation_pipe, popsummary and bilby.

tests/population/pipe/test_runs.py does the same with files that the real pipe wrote.
"""

import json
import sys

import bilby
import h5py
import numpy as np
import pandas as pd
import pytest
from bilby.core.prior import Gaussian, Uniform
from bilby.hyper.model import Model
from gwpopulation.conversions import convert_to_beta_parameters
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.models import mass, redshift, spin
from scipy.integrate import trapezoid

from bilby_memory_hier import InputError, fit_memory, forecast_catalog
from bilby_memory_hier.cli import fit
from bilby_memory_hier.population.bounds import DEFAULT_BOUNDS
from bilby_memory_hier.population.fitted.load import load_population_result
from bilby_memory_hier.population.fitted.reuse import reuse_population
from bilby_memory_hier.population.lvk_models import SmoothedTwoPeakMasses
from bilby_memory_hier.population.simulate import simulate_catalog

EVENTS = simulate_catalog(8, 400, memory_snr=0.7)
NAMES = [event.attrs["name"] for event in EVENTS]
MODELS = {
    "mass": "two_component_primary_mass_ratio",
    "mag": "iid_spin_magnitude",
    "redshift": "gwpopulation.models.redshift.PowerLawRedshift",
}
RANGES = {"alpha": (1, 3), "beta": (0, 3), "lamb": (0, 5), "mu_chi": (0.3, 0.5)}
HELD = dict(mmin=3, mmax=100, lam=0.2, mpp=33, sigpp=4, amax=1, sigma_chi=0.03)


@pytest.fixture(scope="module")
def posterior():
    """Stock gwpopulation's statistics at made-up draws, from half of each event's samples."""
    rng = np.random.default_rng(0)
    draws = pd.DataFrame({name: rng.uniform(*pair, 120) for name, pair in RANGES.items()} | HELD)
    models = [mass.two_component_primary_mass_ratio, spin.iid_spin_magnitude_beta]
    likelihood = HyperparameterLikelihood(
        [event[::2].copy() for event in EVENTS],
        Model([*models, redshift.PowerLawRedshift(z_max=2.5)], cache=False),
        conversion_function=convert_to_beta_parameters,
    )
    rows = draws.assign(gaussian_mass_maximum=100).to_dict("records")
    return pd.DataFrame(map(likelihood.generate_extra_statistics, rows)).astype(float)


def write_result(path, posterior, priors=(), **meta_data):
    priors = {name: Uniform(*pair, name) for name, pair in RANGES.items()} | dict(priors)
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = {"posterior": posterior, "priors": priors, "meta_data": meta_data}
    result = bilby.core.result.Result("run", path.parent, search_parameter_keys=[*priors], **fields)
    result.save_to_file(str(path), extension=path.suffix[1:], overwrite=True)
    return path


def write_popsummary(path, posterior, models=None, events=NAMES):
    with h5py.File(path, "w") as file:
        file["posterior/hyperparameter_samples"] = posterior.to_numpy()
        file.attrs["hyperparameters"], file.attrs["events"] = list(posterior), events
        file.attrs["model_names"] = models or [*MODELS.values(), f"vt:{MODELS['mass']}"]
    return path


def reused(path, events=EVENTS, **options):
    population = load_population_result(path, **options)
    return reuse_population(events, population, DEFAULT_BOUNDS, 0, "paper")


def test_every_kind_of_file_gives_one_answer(posterior, tmp_path):
    models = [
        mass.two_component_primary_mass_ratio,
        spin.iid_spin_magnitude_beta,
        redshift.PowerLawRedshift(),
    ]
    expected = fit_memory(EVENTS, models=models, hyperposterior=posterior).summary["mu_memory"]
    named = {"models": [f"{kind}:{name}" for kind, name in MODELS.items()]}
    typed = posterior[[*RANGES, *HELD]].assign(run="first").rename(columns=str.upper)
    typed.to_csv(tmp_path / "typed.csv", sep=";", decimal=",")
    posterior.to_csv(tmp_path / "draws.dat", sep=" ", index=False)
    for path, options, is_checked in [
        (write_result(tmp_path / "a.hdf5", posterior, models=MODELS, event_ids=NAMES), {}, True),
        (write_result(tmp_path / "plain.json", posterior), named, True),
        (write_popsummary(tmp_path / "summary.h5", posterior), {}, True),
        (tmp_path / "draws.dat", named, True),
        (tmp_path / "typed.csv", named, False),
    ]:
        found, account = reused(path, EVENTS[::-1], **options)
        assert found.summary["mu_memory"] == pytest.approx(expected, abs=1e-4), path
        assert found.warnings == [] and bool(account["model_check"]) == is_checked, path


def test_the_command_its_report_and_its_forecast(posterior, tmp_path, capsys):
    ids = [f"/data/IGWN-{name}_PEDataRelease.h5" for name in [*NAMES[:-1], "GW200101_000000"]]
    ids[0] = NAMES[0][:8]
    path = tmp_path / "run" / "result" / "run_mass_b_result.hdf5"
    write_result(path, posterior, models=MODELS, event_ids=ids)
    (tmp_path / "run" / "run_config_complete.ini").write_text("max-redshift = 2.5\n")
    (tmp_path / "events").mkdir()
    for event in EVENTS:
        event.to_csv(tmp_path / "events" / f"{event.attrs['name']}.csv", index=False)
    outdir = tmp_path / "fit"
    assert fit.main([f"{tmp_path}/events", "--population", str(path), "--outdir", str(outdir)]) == 0
    summary = json.loads((outdir / "summary.json").read_text())
    account = summary["joint"]["population"]
    assert account["events_not_in_fit"] == NAMES[-1:] and account["model_check"]["events"] == 7
    assert account["events_not_given"] == ["GW200101_000000"]
    assert [row["approximate"] for row in summary["events"]] == [False] * 7 + [True]
    printed, page = capsys.readouterr().out, (outdir / "report.html").read_text()
    for text in (printed, page):
        assert "GW200101_000000" in text and f"lacked 1 event ({NAMES[-1]})" in text
    assert summary["mu_memory"] == pytest.approx(reused(path)[0].summary["mu_memory"])
    assert {*RANGES, "mu_memory"} < set(summary["joint"]["hyperparameters"])
    assert {*RANGES, "mu_memory"} < set(
        bilby.read_in_result(outdir / "memory_result.json").posterior
    )
    with np.load(outdir / "fit_data.npz") as arrays:
        assert arrays["distribution.redshift"][0].max() == pytest.approx(2.5, abs=0.03)
    assert (outdir / "population.pdf").read_bytes().startswith(b"%PDF")
    assert list(forecast_catalog(outdir)["recipe"]) == ["joint", "memory-only"]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"mag": "gaussian_spin_magnitudes"}, "do not give the events' Bayes factors"),
        ({"redshift": None}, "sampled lamb, which none of the models"),
        ({"redshift": "madaudickinson"}, "no column gamma"),
        ({"mass": "absent.json"}, "not here or beside its run"),
    ],
)
def test_wrong_models_are_refused(posterior, tmp_path, change, message):
    models = {kind: name for kind, name in (MODELS | change).items() if name}
    path = write_result(tmp_path / "a.hdf5", posterior, models=models, event_ids=NAMES)
    with pytest.raises(InputError, match=message):
        reused(path)


def test_events_under_each_others_names_are_refused(posterior, tmp_path):
    with pytest.raises(InputError, match="do not give the events' Bayes factors"):
        reused(write_popsummary(tmp_path / "a.h5", posterior, events=NAMES[1:] + NAMES[:1]))


def test_a_module_is_imported_only_if_the_user_names_it(posterior, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    (tmp_path / "own_masses.py").write_text(
        "from gwpopulation.models.mass import two_component_primary_mass_ratio as model\n"
    )
    (tmp_path / "entry.json").write_text('{"module": "own_masses", "class": "model"}')
    for name in ("entry.json", "own_masses.model"):
        path = write_popsummary(tmp_path / "a.h5", posterior, [*(MODELS | {"mass": name}).values()])
        with pytest.raises(InputError, match="no code is run because a file names it"):
            load_population_result(path)
    assert "own_masses" not in sys.modules
    assert reused(path, models=["own_masses.model"])[1]["model_check"]["agrees"]


def test_the_memorys_recorded_priors(posterior, tmp_path):
    draws = posterior.assign(mu_memory=posterior["beta"], sigma_memory=0.0)
    path = write_result(tmp_path / "a.json", draws, {"mu_memory": Uniform(-7, 9)}, models=MODELS)
    assert load_population_result(path).memory_ranges == ((-7, 9), (0, 0))
    write_result(path, draws, {"mu_memory": Gaussian(0, 1)}, models=MODELS)
    with pytest.raises(InputError, match="only a flat one"):
        load_population_result(path)


def test_the_mass_limits_hold_the_draws(posterior, tmp_path):
    draws = posterior.assign(mmax=90 + 10 * posterior["alpha"], delta_m=2.0)
    path = write_popsummary(tmp_path / "a.h5", draws, ["SinglePeakSmoothedMassDistribution"])
    found = load_population_result(path)
    assert found.model.models[0].mmax == draws["mmax"].max() and "assumed" in found.notes[0]
    assert "No model takes lamb" in found.warnings[0]
    with pytest.raises(InputError, match="masses run from 2 to 100"):
        load_population_result(path, maximum_mass=100)


def test_the_lvks_default_model_of_gwtc_4(tmp_path):
    point = dict(alpha_1=1.7, alpha_2=4.5, break_mass=36, mmax=300, lam_0=0.4, lam_1=0.5, beta=1.2)
    point |= dict(mpp_1=10, sigpp_1=0.7, mpp_2=33, sigpp_2=4, mlow_1=5, mlow_2=3.5)
    point |= dict(delta_m_1=4, delta_m_2=5)
    masses, ratios = np.geomspace(4, 300, 500), np.linspace(0.01, 1, 400)
    grid = dict(zip(("mass_1", "mass_ratio"), np.meshgrid(masses, ratios), strict=True))
    with np.errstate(all="ignore"):
        density = SmoothedTwoPeakMasses()(grid, **point)
    of_mass = trapezoid(density, ratios, axis=0)
    assert trapezoid(of_mass, masses) == pytest.approx(1, abs=2e-3)
    # Past the peaks it is the second power law, and past the taper it goes as q^beta.
    slope = np.diff(np.log(of_mass[[400, 450]])) / np.diff(np.log(masses[[400, 450]]))
    assert slope == pytest.approx(-4.5, abs=5e-3)
    assert density[-1, 400] / density[200, 400] == pytest.approx(ratios[200] ** -1.2)
    names = ["TwoPeakBrokenPowerLawSmoothedMassDistribution", "iid_spin_magnitude_gaussian"]
    draws = pd.DataFrame([point | dict(mu_chi=0.2, sigma_chi=0.3, amax=1)]).astype(float)
    found = load_population_result(write_popsummary(tmp_path / "a.h5", draws, names))
    assert found.model_names == ["SmoothedTwoPeakMasses", "gaussian_spin_magnitudes"]
    assert found.model.models[0].mmax == 300


@pytest.mark.parametrize(
    "options, message",
    [
        (["--population", "a.csv"], "Give --model"),
        (["--population", "b.csv", "--model", "powerlaw"], "weights"),
        (["--population", "absent.h5"], "absent.h5"),
        (["--population", "a.bin", "--model", "powerlaw"], "not a population's fit"),
        (["--population", "a.csv", "--injections", "b.h5"], "--injections is for sampling"),
        (["--population", "a.csv", "--chains", "2"], "--chains is for sampling"),
        (["--population-draws", "9"], "is for --population"),
    ],
)
def test_bad_options(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("lamb\n1\n2\n")
    (tmp_path / "b.csv").write_text("lamb,weights\n1,\n2,\n")
    (tmp_path / "a.bin").write_bytes(b"\0\1")
    assert fit.main(["events", *options]) not in (0, fit.FAILED_FIT)
    assert message in capsys.readouterr().err and not (tmp_path / "memory_fit").exists()
