"""bilby_memory_fit --population: its CPU time and accuracy, and stock gwpopulation's cost.

python benchmarks/population.py [--events N] [--std X] [--seed N] [--command-only]

The catalog is simulated, with 4,000 samples an event, both default templates, and a memory whose
sign goes with the spin. The population is power law + peak, with gwpopulation's default spins and
redshift. Its 2,000 draws are made up, about as wide as a fit of 70 events leaves them. They pair 20
mass distributions with 100 of spin and redshift, which makes only the plain sum cheaper.

- The command is timed from start-up to the report, beside the direct JAX transcription's gradient.
- Its quantiles are compared with a plain sum over every draw and sample.
- Stock gwpopulation's fit with the memory is NOT run at full size. Its cost is a product of two
  measurements: its gradient's time at full size, and the gradients of a short run of NumPyro's
  default NUTS on a small catalog.

It takes under five CPU minutes. --command-only times the command alone, without the stored Bayes
factors that check the models.
"""

import argparse
import json
import tempfile
from pathlib import Path

from timing import cpu_seconds, one_core, run_command

one_core()

import gwpopulation  # noqa: E402
import h5py  # noqa: E402
import jax  # noqa: E402
import numpy as np  # noqa: E402
import numpyro  # noqa: E402
import pandas as pd  # noqa: E402
from bilby.hyper.model import Model  # noqa: E402
from gwpopulation.hyperpe import HyperparameterLikelihood  # noqa: E402
from gwpopulation.models import mass, redshift, spin  # noqa: E402
from gwpopulation.vt import ResamplingVT  # noqa: E402
from memory_fit import SHAPE  # noqa: E402
from scipy.interpolate import RectBivariateSpline  # noqa: E402
from scipy.special import logsumexp, ndtr, softmax  # noqa: E402

from bilby_memory_hier import GaussianMemory, fit_memory  # noqa: E402
from bilby_memory_hier.core.amplitude import MEAN, STD  # noqa: E402
from bilby_memory_hier.population.simulate import (  # noqa: E402
    TRUTH,
    simulate_catalog,
    simulate_injections,
)
from tests.population.joint import transcription  # noqa: E402
from tests.population.memory_catalogs import simulated_event, with_template  # noqa: E402

MASS_DRAWS, OTHER_DRAWS, INJECTIONS = 20, 100, 600_000
SHIFT = -0.5
MODELS = ["SinglePeakSmoothedMassDistribution", "iid_spin", "PowerLawRedshift"]
LEVELS = {"lower": 0.16, "median": 0.5, "upper": 0.84}
# fmt: off
MASS_RANGES = {
    "alpha": (2.8, 4.0), "beta": (0, 2.8), "mmin": (2, 3), "mmax": (200, 300), "lam": (0.01, 0.09),
    "mpp": (30, 37), "sigpp": (2, 7), "delta_m": (2, 8),
}
OTHER_RANGES = {
    "alpha_chi": (1.1, 2.4), "beta_chi": (2.5, 6.5), "xi_spin": (0.25, 1), "sigma_spin": (0.4, 2.5),
    "lamb": (1, 4.6),
}
# For NUTS. The simulated masses run from 3 to 300, so mmin and mmax keep their ranges.
PRIORS = MASS_RANGES | {
    "alpha": (-4, 12), "beta": (-2, 7), "lam": (0, 1), "mpp": (20, 50), "sigpp": (1, 10),
    "delta_m": (0, 10), "alpha_chi": (1, 10), "beta_chi": (1, 10), "xi_spin": (0, 1),
    "sigma_spin": (0.1, 4), "lamb": (-10, 10), "mu_memory": (-100, 100), "sigma_memory": (0, 100),
}
# fmt: on
MIDDLE = {name: sum(pair) / 2 for name, pair in PRIORS.items()}
HELD = {"amax": 1.0}
# Events, samples and injections of the catalog that counts NUTS's gradients, and its steps.
SMALL, WARMUP, KEPT = (20, 100, 2000), 100, 100
# One chain of 500 warm-up steps and 500 draws, as in joint_stock.py.
STOCK_ITERATIONS = 1000


def catalog(count, samples, std, seed):
    """Each event's memory columns are put in the order of its spin's tilt, up or down."""
    rng, events = np.random.default_rng(seed), []
    for source in simulate_catalog(count, samples, seed=seed):
        shape = SHAPE | {"samples": samples}
        own_std = std * rng.lognormal(0, shape.pop("spread"))
        memory = simulated_event(rng, own_std, **shape)
        memory = memory.sort_values(MEAN, ascending=rng.random() < 0.5, ignore_index=True)
        event = source.sort_values("cos_tilt_1", ignore_index=True).assign(**memory)
        events.append(with_template(event, "completed", SHIFT))
    return events


def made_up_draws(seed):
    rng = np.random.default_rng(seed)
    masses, others = (
        pd.DataFrame({name: rng.uniform(*pair, count) for name, pair in ranges.items()})
        for ranges, count in ((MASS_RANGES, MASS_DRAWS), (OTHER_RANGES, OTHER_DRAWS))
    )
    return masses.merge(others, how="cross").assign(**HELD)


def stock_models(**options):
    return [
        mass.SinglePeakSmoothedMassDistribution(mmin=2, mmax=300, **options),
        spin.iid_spin,
        redshift.PowerLawRedshift(z_max=2.5),
    ]


def plain_sum(events, draws):
    """The quantiles from every draw and sample, and each draw's Bayes factors."""
    rough = fit_memory(events)
    mu, sigma = (
        np.linspace(*(rough.quantile(name, p) for p in ends), count)
        for name, ends, count in [
            ("mu_memory", (1e-7, 1 - 1e-7), 24),
            ("sigma_memory", (0, 1 - 1e-7), 14),
        ]
    )
    factors = []
    for event in events:
        mean, std = event[[MEAN, STD]].to_numpy().T[:, :, None, None]
        variance = std**2 + sigma**2
        logs = (mean / std) ** 2 - (mean + SHIFT - mu[:, None]) ** 2 / variance
        values = np.exp(logs / 2) * std / variance**0.5
        factors.append((values / values.max()).reshape(len(event), -1).clip(1e-18).astype("f4"))
    data = {name: np.array([event[name] for event in events]) for name in transcription.COLUMNS}
    masses, *others = stock_models()
    of_mass, of_others = Model([masses], cache=False), Model(others, cache=False)
    rest = np.empty((len(events), OTHER_DRAWS, len(events[0])), "f4")
    for index in range(OTHER_DRAWS):
        rest[:, index] = of_others.prob(data, **draws.iloc[index]) / data["prior"]
    table, means = [], []
    for start in range(0, len(draws), OTHER_DRAWS):
        batch = rest * of_mass.prob(data, **draws.iloc[start]).astype("f4")[:, None]
        means.append(batch.mean(axis=2, dtype=float).T)
        table.append(
            sum(
                np.log((own / own.sum(axis=1, keepdims=True)).clip(1e-18) @ values).astype(float)
                for own, values in zip(batch, factors, strict=True)
            )
        )
    logs = logsumexp(np.vstack(table), axis=0).reshape(len(mu), -1)
    return quantiles(mu, sigma, logs), np.log(np.vstack(means))


def quantiles(mu, sigma, logs):
    """By the midpoint rule, on a spline through the log posterior."""
    edges = [np.linspace(nodes[0], nodes[-1], 401) for nodes in (mu, sigma)]
    x, y = ((each[1:] + each[:-1]) / 2 for each in edges)
    cells = softmax(RectBivariateSpline(mu, sigma, logs, kx=5, ky=5)(x, y))
    amplitudes = np.linspace(mu[0] - sigma[-1], mu[-1] + sigma[-1], 400)
    below = {
        "mu_memory": (np.append(0, cells.sum(axis=1).cumsum()), edges[0]),
        "sigma_memory": (np.append(0, cells.sum(axis=0).cumsum()), edges[1]),
        "amplitude": ([(cells * ndtr((a - x[:, None]) / y)).sum() for a in amplitudes], amplitudes),
    }
    return {name: np.interp(list(LEVELS.values()), *pair) for name, pair in below.items()}


def by_command(events, draws, folder):
    """CPU seconds, peak megabytes and the summary, from tables and a popsummary file."""
    (folder / "events").mkdir()
    names = [event.attrs["name"] for event in events]
    for name, event in zip(names, events, strict=True):
        event.to_csv(folder / "events" / f"{name}.csv", index=False, float_format="%.9g")
    with h5py.File(folder / "population.h5", "w") as file:
        file["posterior/hyperparameter_samples"] = draws.to_numpy()
        file.attrs.update(hyperparameters=list(draws), model_names=MODELS)
        file.attrs["events"] = names
    options = ["--minimum-mass", "2", "--maximum-mass", "300", "--max-redshift", "2.5"]
    paths = folder / "events", "--population", folder / "population.h5", "--outdir", folder / "fit"
    cost = run_command("fit", *paths, *options)
    return *cost, json.loads((folder / "fit" / "summary.json").read_text())


def stock_likelihood(events, injections, **options):
    """With the memory, as a function of the hyperparameters."""
    selection = ResamplingVT(
        Model(stock_models(**options), cache=False), injections, enforce_convergence=False
    )
    likelihood = HyperparameterLikelihood(
        events,
        Model([*stock_models(**options), GaussianMemory()], cache=False),
        selection_function=selection,
        require_equal_samples=True,
    )
    return lambda point: likelihood.log_likelihood_ratio(point | HELD)


def stock_gradients(std, seed):
    """The gradients that NUTS takes for a draw. Its warm-up takes more, which is not counted."""
    events, samples, found = SMALL
    inputs = catalog(events, samples, std, seed), simulate_injections(found, seed=seed)
    likelihood = jax.jit(stock_likelihood(*inputs, normalization_shape=(200, 30)))

    def model():
        uniform = numpyro.distributions.Uniform
        point = {name: numpyro.sample(name, uniform(*pair)) for name, pair in PRIORS.items()}
        numpyro.factor("likelihood", likelihood(point))

    sampler = numpyro.infer.NUTS(model)
    run = numpyro.infer.MCMC(sampler, num_warmup=WARMUP, num_samples=KEPT, progress_bar=False)
    run.run(jax.random.key(seed), extra_fields=["num_steps"])
    return float(run.get_extra_fields()["num_steps"].mean())


def gradient_seconds(function, *arguments):
    gradient = jax.jit(jax.value_and_grad(function))
    return cpu_seconds(lambda: jax.block_until_ready(gradient(*arguments)), 7)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=152)
    parser.add_argument("--std", type=float, default=44, help="a sample's typical sigma")
    parser.add_argument("--seed", type=int, default=301)
    parser.add_argument("--command-only", action="store_true")
    args = parser.parse_args()
    events, draws = catalog(args.events, 4000, args.std, args.seed), made_up_draws(args.seed)
    if not args.command_only:
        expected, logs = plain_sum(events, draws)
        draws = draws.join(pd.DataFrame(logs).add_prefix("ln_bf_"))
    with tempfile.TemporaryDirectory() as folder:
        seconds, megabytes, summary = by_command(events, draws, Path(folder))
    used = summary["joint"]["draws"]
    print(f"{args.events} simulated events of 4,000 samples, with a typical sigma of {args.std:g}")
    print(f"The command: {seconds:.1f} CPU s")
    print(
        f"Draws: {used['used']} of {len(draws)} used, {used['effective']:.0f} effective", flush=True
    )
    if args.command_only:
        # Otherwise the command inherits this process's higher peak.
        print(f"Its peak memory: {megabytes:.0f} MB")
        return
    errors = (largest_error(each, expected) for each in (summary, summary["memory_only"]))
    print(
        "Worst quantile: off by {:.2%} of its half-width (1% wanted); memory-only, {:.1%}".format(
            *errors
        )
    )
    injections = simulate_injections(INJECTIONS, seed=args.seed)
    data = transcription.prepare(events, injections)
    unit = gradient_seconds(transcription.log_likelihood, TRUTH, data)
    print(f"In the transcription's gradients of {unit:.3f} s: {seconds / unit:.0f} (250 allowed)")
    gwpopulation.set_backend("jax")
    each = gradient_seconds(stock_likelihood(events, injections), MIDDLE)
    print(f"Measured: stock gwpopulation's gradient, {each:.3f} s", flush=True)
    steps = stock_gradients(args.std, args.seed)
    print(f"Measured on {SMALL[0]} events: {steps:.0f} gradients for each of NUTS's draws")
    total = STOCK_ITERATIONS * steps * each
    print(
        f"Their product, for {STOCK_ITERATIONS} iterations with the warm-up: {total:.0f} s, which "
        f"is {total / seconds:.0f} times the command (100 wanted)"
    )


def largest_error(summary, expected):
    return max(
        np.abs([summary[name][key] for key in LEVELS] - values).max() / (np.ptp(values) / 2)
        for name, values in expected.items()
    )


if __name__ == "__main__":
    main()
