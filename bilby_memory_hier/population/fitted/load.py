"""From a population's result file to its models and draws, running no code that it names."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from bilby.hyper.model import Model

from ...core.errors import InputError
from ...core.joint.normalisation import MEMORY_NAMES
from ...files.population_result import PopulationResult, pipe_config_of, read_population_result
from ...files.results.prior_text import parse_call
from ..likelihood import variable_names
from ..named_models import (
    PIPE_LIMITS,
    ModelLimits,
    build_models,
    check_limits,
    is_known,
    split_names,
)
from .population import FittedPopulation

# The LVK's GWTC-4.0 results name these two models, in modules that no package has.
_LVK_MODELS = {
    "TwoPeakBrokenPowerLawSmoothedMassDistribution": "SmoothedTwoPeakMasses",
    "iid_spin_magnitude_gaussian": "gaussian_spin_magnitudes",
}


def load_population_result(
    path: str | os.PathLike[str],
    *,
    models: Sequence[str] = (),
    minimum_mass: float | None = None,
    maximum_mass: float | None = None,
    max_redshift: float | None = None,
    draws: int | None = None,
) -> FittedPopulation:
    """Read a population's fit, as ``--population`` does.

    Parameters
    ----------
    path : path
        A result of gwpopulation_pipe or bilby, a popsummary file, or a table of draws.
    models : list of str
        Names in gwpopulation_pipe's syntax, in place of the file's. They must be the user's own
        words, since a name can import a module. If they are just those of the file's that are not
        gwpopulation's or this package's, the file's other models are kept.
    minimum_mass, maximum_mass, max_redshift : float, optional
        The models' limits. By default, those of the pipe's run if the file is still in its folder,
        and otherwise the pipe's defaults, widened to hold the draws.
    draws : int, optional
        How many of the draws to use, as for `fit_memory`.

    Returns
    -------
    FittedPopulation
        Give it to `write_fit` as ``population``, and its ``variables`` to `load_catalog` as
        ``parameters``.
    """
    limits = ModelLimits(minimum_mass, maximum_mass, max_redshift)
    path, own = Path(path), split_names([models] if isinstance(models, str) else models)
    expected = variable_names(Model(build_models(own, limits, trusted=own))) if own else set()
    result = read_population_result(path, sorted(expected))
    names, notes = _model_names(path, result, own)
    used, assumed = _limits(path, result.draws, limits)
    factors = build_models(names, used, trusted=own)
    check_limits(limits, factors)
    if assumed and any(hasattr(each, name) for each in factors for name in ("mmax", "z_max")):
        notes.append(assumed)
    return FittedPopulation(
        factors,
        result.draws,
        events=result.events,
        sampled=result.sampled,
        draws=draws,
        memory_prior=_memory_bounds(path, result),
        source=str(path),
        model_names=names,
        notes=notes,
    )


def _model_names(
    path: Path, result: PopulationResult, own: list[str]
) -> tuple[list[str], list[str]]:
    """The models to build, and a note on each that stands for another."""
    if own and not (set(own) <= set(result.models) and not any(map(is_known, own))):
        return own, []
    if not result.models:
        raise InputError(f"{path} does not name its models. Give them with --model.")
    names, notes = [], []
    for name in result.models:
        ours = _LVK_MODELS.get(name.rpartition(".")[2])
        if name.lower().endswith(".json"):
            if found := _beside(path, name):
                names.append(str(found))
            elif not (MEMORY_NAMES[0] in result.draws and "memory" in Path(name).stem.lower()):
                raise InputError(
                    f"{path} takes a model from {name}, which is not here or beside its run. Run "
                    "in that file's folder, or give all the models with --model."
                )
        elif ours and name not in own and not is_known(name):
            names.append(ours)
            notes.append(f"The model {name} is taken to be GWTC-4.0's, and built as {ours}.")
        elif name in own or is_known(name):
            names.append(name)
        else:
            raise InputError(
                f"{path} names the model {name}, which is not gwpopulation's or this package's, "
                "and no code is run because a file names it. If you trust it, give "
                f"--model {name}. Otherwise give --model with all the models."
            )
    return names, notes


def _beside(result: Path, name: str) -> Path | None:
    """Find a file that the pipe named relative to where it ran, usually above the run's folder."""
    folders = [*reversed(result.absolute().parents[:3]), Path()]
    paths = (folder / each for each in (name, Path(name).name) for folder in folders)
    return next(filter(os.path.isfile, paths), None)


def _limits(path: Path, draws: pd.DataFrame, given: ModelLimits) -> tuple[ModelLimits, str | None]:
    """The limits to use, and a note if any is a guess."""
    limits = {name: value for name, value in asdict(given).items() if value is not None}
    if config_path := pipe_config_of(path):
        from ...files.pipe_config import PipeConfig  # imports bilby_pipe

        config = PipeConfig(config_path)
        for name in asdict(given).keys() - limits.keys():
            if (text := config.value(name.replace("_", "-"))) is not None:
                try:
                    limits[name] = float(text)
                except ValueError:
                    raise InputError(f"{config_path}: {name} is {text!r}, not a number.") from None
    guessed = {name: x for name, x in asdict(PIPE_LIMITS).items() if name not in limits}
    for name, columns, widest in (
        ("minimum_mass", ("mmin", "mlow_1", "mlow_2"), min),
        ("maximum_mass", ("mmax",), max),
    ):
        if name in guessed:
            values = (
                widest(draws[x].dropna(), default=guessed[name]) for x in columns if x in draws
            )
            guessed[name] = widest([guessed[name], *values])
    listed = ", ".join(f"--{name.replace('_', '-')} {value:g}" for name, value in guessed.items())
    note = f"{path.name} does not record its models' limits, so these are assumed: {listed}."
    return ModelLimits(**limits, **guessed), note if guessed else None


def _memory_bounds(path: Path, result: PopulationResult) -> dict[str, tuple[float, float]]:
    """The flat priors that the file records for the memory, as keywords of ``MemoryBounds``."""
    bounds = {}
    for name in MEMORY_NAMES:
        if name in result.draws and result.draws[name].nunique() > 1 and name in result.priors:
            prior = parse_call(result.priors[name])
            given = prior.arguments if prior and prior.kind == "Uniform" else {}
            low, high = given.get("minimum"), given.get("maximum")
            if not (isinstance(low, int | float) and isinstance(high, int | float)):
                raise InputError(
                    f"{path}: the prior of {name} is {result.priors[name].partition('(')[0]}, and "
                    "only a flat one can be divided out. Give a result without the memory."
                )
            bounds[name.removesuffix("_memory")] = float(low), float(high)
    return bounds
