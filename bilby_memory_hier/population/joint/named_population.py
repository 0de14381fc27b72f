"""A population and its priors from gwpopulation_pipe's model names and prior file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from bilby.core.prior import ConditionalPriorDict, Constraint, JointPrior, Uniform

from ...core.errors import InputError
from ...core.joint.normalisation import MEMORY_NAMES
from ...files.prior_file import read_priors
from ..likelihood import astrophysical_model, variable_names
from ..model_inputs import check_priors, model_variables
from ..models import paper_models
from ..named_models import (
    OWN_LIMITS,
    ModelLimits,
    beta_shapes,
    build_population,
    check_limits,
    split_names,
    user_object,
)
from ..priors import QUANTILE_NAMES, SHARE_NAMES, paper_priors
from .hyperspace import Hyperspace

logger = logging.getLogger(__name__)


class NamedPopulation(NamedTuple):
    """A population and its priors, in the form that `fit_joint` and the loaders take.

    Attributes
    ----------
    models
        The ``models`` of `fit_joint`. None stands for the paper's.
    priors
        The ``priors`` of `fit_joint`.
    bounds : dict
        The keywords of `MemoryBounds` that the prior file sets.
    variables : list of str or None
        The columns that the models read. None stands for the paper's.
    """

    models: Any
    priors: Any
    bounds: dict[str, tuple[float, float]]
    variables: list[str] | None


def load_population(
    models: Sequence[str], prior_file: str | os.PathLike[str], limits: ModelLimits = OWN_LIMITS
) -> NamedPopulation:
    """Build the models and read their priors, as ``--model`` and ``--prior-file`` do.

    Parameters
    ----------
    models
        Names in gwpopulation_pipe's syntax, or none for the paper's population. They must be the
        user's own words, since a name can import a module.
    prior_file
        bilby's priors. As in the pipe, those that no model takes are passed over.
    limits
        The ranges of mass and redshift, for the models that take them.

    Returns
    -------
    NamedPopulation
        Give its ``variables`` to ``load_posteriors`` and ``load_injections`` as ``parameters``.
    """
    names, path = split_names(models), Path(prior_file)

    modules = {name.rpartition(".")[0] for name in names if not name.lower().endswith(".json")}

    def condition(function: str) -> Any:
        module = function.rpartition(".")[0]
        if module not in modules or module.split(".")[0] in (
            "",
            "gwpopulation",
            "bilby_memory_hier",
        ):
            raise InputError(
                f"no code is run because a file names it, so {function} must be in a module of "
                "your own that --model names too."
            )
        return user_object(function)

    entries = read_priors(path, condition)
    constraints = {
        name: entries.pop(name) for name in [*entries] if type(entries[name]) is Constraint
    }
    bounds = {
        name.removesuffix("_memory"): _flat(entries.pop(name), name, path)
        for name in MEMORY_NAMES
        if name in entries
    }
    named = build_population(names, entries, limits, named_by_user=True) if names else None
    model = astrophysical_model(named or paper_models())
    if not model.models:
        raise InputError("--model names only the memory. Name the models of the population too.")
    if named is None:
        entries = _with_shares(entries)
    check_limits(limits, model.models if named else [])
    priors = _needed(entries, model, path)
    computed = beta_shapes(model.parameters | dict.fromkeys(priors, 0.5))
    priors |= {name: each for name, each in constraints.items() if name in computed}
    if unused := [name for name in (*entries, *constraints) if name not in priors]:
        logger.info(f"{path}: no model takes {', '.join(unused)}.")
    space = Hyperspace(priors, {}, {}, beta_shapes)
    drawn = space.table(space.draw(1, np.random.default_rng(0)))
    check_priors(model.models, priors, drawn, str(path))
    example = drawn.iloc[0].to_dict()
    return NamedPopulation(
        named,
        ConditionalPriorDict(priors, conversion_function=beta_shapes),
        bounds,
        model_variables(model, example) if named else None,
    )


def _flat(prior: Any, name: str, path: Path) -> tuple[float, float]:
    if type(prior) is not Uniform:
        raise InputError(
            f"{path}: the prior of {name} is a {type(prior).__name__}, and the fit's is flat. "
            "Make it Uniform, or leave it out."
        )
    return prior.minimum, prior.maximum


def _with_shares(entries: dict[str, Any]) -> dict[str, Any]:
    """Replace the pipe's two flat quantiles, if present, by the Dirichlet prior that they mean."""
    for quantile in map(entries.get, QUANTILE_NAMES):
        if not isinstance(quantile, Uniform) or (quantile.minimum, quantile.maximum) != (0, 1):
            return entries
    others = {name: each for name, each in entries.items() if name not in QUANTILE_NAMES}
    return {name: paper_priors()[name] for name in SHARE_NAMES} | others


def _needed(entries: dict[str, Any], model: Any, path: Path) -> dict[str, Any]:
    """The priors of the model's hyperparameters, and of any that those priors depend on."""
    needed = variable_names(model) - set(model.parameters)
    while missing := {x for name in needed for x in _linked(entries.get(name))} - needed:
        needed |= missing
    if missing := needed - set(entries):
        raise InputError(f"{path} has no prior for {', '.join(sorted(missing))}. Add it there.")
    return {name: prior for name, prior in entries.items() if name in needed}


def _linked(prior: Any) -> Sequence[str]:
    return (
        prior.dist.names
        if isinstance(prior, JointPrior)
        else getattr(prior, "required_variables", ())
    )
