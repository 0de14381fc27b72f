"""The options of bilby_memory_fit that belong to a joint fit."""

import argparse
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.joint.backends import BACKENDS
from ..population.joint.settings import SAMPLERS, JointSettings
from .command import given_bounds, positive_float, positive_int

if TYPE_CHECKING:
    from ..population.fitted.population import FittedPopulation

_JOINT_NUMBERS = {
    "chains": (int, "NUTS chains, which run side by side on the cores at hand"),
    "warmup": (int, "warm-up steps of each chain"),
    "draws": (int, "draws of each chain (default: 500 at a time until converged, at most 6 times)"),
    "target_acceptance": (float, "NUTS's mean acceptance; raise it to cure divergences"),
    "live_points": (int, "dynesty's live points"),
    "npool": (int, "dynesty's processes"),
    "event_threshold": (
        float,
        "penalise fewer effective samples in any event (default: the number of events; 0: never)",
    ),
    "selection_threshold": (
        float,
        "penalise fewer effective injections (default: 4 times the number of events; 0: never)",
    ),
    "max_variance": (float, "fail if the log likelihood's median Monte Carlo variance is larger"),
}
SAMPLER_OPTIONS = ("sampler", "backend", *_JOINT_NUMBERS)
_LIMITS = {
    "minimum_mass": "of the mass models' grids (default: the model's own; gwpopulation's is 2)",
    "maximum_mass": "the same (gwpopulation's is 100)",
    "max_redshift": "of the redshift model (gwpopulation's is 2.3)",
}


@dataclass
class JointRequest:
    """Keywords for ``fit_joint`` and for ``MemoryBounds``, and the columns that the models read.

    ``population`` is a fit to reuse, in place of a sampler's run.
    """

    options: dict[str, Any] = field(default_factory=dict)
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    variables: list[str] | None = None
    population: "FittedPopulation | None" = None


def add_sampler_arguments(group: argparse._ArgumentGroup, without: Container[str] = ()) -> None:
    """``without`` names the numbers for which a command has options of its own."""
    defaults = JointSettings()
    group.add_argument(
        "--sampler",
        type=lambda text: "numpyro" if text.lower() == "nuts" else text.lower(),
        choices=SAMPLERS,
        default=defaults.sampler,
        help="numpyro runs NUTS (the default); dynesty also gives an evidence",
    )
    group.add_argument(
        "--backend",
        type=str.lower,
        choices=BACKENDS,
        default=defaults.backend,
        help="numpy: compiled, on the CPU (the default); jax: a GPU, else the CPU without Numba; "
        "jax-gpu, cupy: a GPU",
    )
    for name, (kind, text) in _JOINT_NUMBERS.items():
        if name in without:
            continue
        default = getattr(defaults, name)
        group.add_argument(
            _option(name),
            type=kind,
            default=default,
            metavar="N" if kind is int else "X",
            help=text if default is None else f"{text} (default: {default})",
        )


def add_joint_arguments(parser: argparse.ArgumentParser) -> None:
    reuse = parser.add_argument_group("joint answer from a population that is already fitted")
    reuse.add_argument(
        "--population",
        metavar="RESULT",
        help="a gwpopulation_pipe result or a popsummary file; or, with --model, a bilby result or "
        "a table of hyperparameters. It needs no injections",
    )
    reuse.add_argument(
        "--population-draws",
        type=positive_int,
        metavar="N",
        help="how many of its draws to use (default: enough for quantiles good to 1%% of their "
        "half-width)",
    )
    add_sampler_arguments(parser.add_argument_group("joint fit (with --injections)"))
    population = parser.add_argument_group(
        "another population than the paper's",
        "In the syntax of gwpopulation_pipe. With --population, these replace what its file says.",
    )
    population.add_argument(
        "--model",
        "--models",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="a short name such as mass:c or powerlaw, a dotted path, a JSON file, or the whole "
        "value of all-models",
    )
    population.add_argument(
        "--prior-file", metavar="FILE", help="bilby priors of the models' hyperparameters"
    )
    for name, text in _LIMITS.items():
        population.add_argument(_option(name), type=positive_float, metavar="X", help=text)


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def joint_request(args: argparse.Namespace) -> JointRequest:
    """What the options ask of a joint fit, checked before any data are read."""
    options = {name: getattr(args, name) for name in SAMPLER_OPTIONS}
    given = [name for name, value in options.items() if value != getattr(JointSettings, name)]
    own = [name for name in ("model", "prior_file", *_LIMITS) if getattr(args, name) is not None]
    request = JointRequest(bounds=given_bounds(args))
    if args.population is not None:
        for name in (*given, *(name for name in ("injections", "prior_file") if vars(args)[name])):
            raise InputError(
                f"{_option(name)} is for sampling a population, and --population reuses one. Drop "
                "one of the two."
            )
        _add_fitted_population(request, args)
        return request
    if args.population_draws is not None:
        raise InputError("--population-draws is for --population. Give that, or drop it.")
    if not args.injections:
        for name in (*given, *own):
            other = " or --population" if name in ("model", *_LIMITS) else ""
            raise InputError(f"{_option(name)} is for a joint fit. Give --injections{other}.")
        return request
    JointSettings(**options).check_installed()
    request.options = options | {"checkpoint": args.outdir}
    if own:
        _add_population(request, args)
    return request


def _add_fitted_population(request: JointRequest, args: argparse.Namespace) -> None:
    from ..population.fitted.load import load_population_result

    limits = {name: getattr(args, name) for name in _LIMITS}
    found = load_population_result(
        args.population, models=args.model or (), draws=args.population_draws, **limits
    )
    request.population, request.variables = found, found.variables
    request.bounds = found.memory_prior | request.bounds


def _add_population(request: JointRequest, args: argparse.Namespace) -> None:
    if args.prior_file is None:
        raise InputError("Give --prior-file, with a prior for each hyperparameter of the --model.")
    import gwpopulation

    from ..population.joint.named_population import load_population
    from ..population.named_models import ModelLimits

    if args.model and args.backend == "cupy":
        # Models make their grids on the backend that is set.
        gwpopulation.set_backend("cupy")
    limits = ModelLimits(*(getattr(args, name) for name in _LIMITS))
    population = load_population(args.model or (), args.prior_file, limits)
    for name, pair in population.bounds.items():
        if args.scaled_bounds or tuple(request.bounds.setdefault(name, pair)) != pair:
            option = "--scaled-bounds" if args.scaled_bounds else f"--{name}-bounds"
            raise InputError(f"{args.prior_file} and {option} both set {name}_memory. Drop one.")
    request.options |= {"models": population.models, "priors": population.priors}
    request.variables = population.variables
