"""A population that is already fitted: its models, its draws and its events."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.joint.normalisation import MEMORY_NAMES
from ...core.weights import WEIGHT_COLUMNS, checked_log_weights
from ..likelihood import astrophysical_model, variable_names
from ..model_inputs import check_draws, model_variables, varied_cosmology
from ..named_models import fitted_to_names
from .draws import Draws
from .table import Ranges

MOST_ROWS = 2_000_000

# What samplers and gwpopulation store beside the hyperparameters.
_STATISTICS = re.compile(
    r"(ln_bf|var)_\d+|log_(likelihood|prior|posterior)|(selection_)?variance|selection"
    r"|(pdet|min_event)_n_effective|surveyed_hypervolume|amplitude|chain|draw|iteration"
)
# Hyperparameters that set no sample's weight, or that follow from others.
_WITHOUT_A_MODEL = re.compile(r"(log_10_)?rate|lam_2")
_BETA_FORMS = re.compile(r"(mu|sigma|alpha|beta)_chi(_[12])?")
_COSMOLOGY = ("h0", "om0", "w0")


@dataclass
class FittedPopulation:
    """A population's fit, ready to be reused. `load_population_result` makes one from a file.

    Parameters
    ----------
    models : list or bilby.hyper.model.Model
        The fit's gwpopulation models.
    hyperposterior : pandas.DataFrame
        Its draws, as for `fit_memory`.
    events : list of str, optional
        The names of its events, in the order of the columns ``ln_bf_N``. By default it is taken to
        have had the events that it is used with.
    sampled : list of str, optional
        The hyperparameters that its sampler varied. It is an error if no model takes one.
    draws : int, optional
        How many of the draws to use, as for `fit_memory`.
    memory_prior : dict, optional
        The keywords of `MemoryBounds` that it had, if it sampled the memory. By default they are
        taken from the range of its draws.
    source : str
        What messages and the report call it.
    model_names, notes : list of str, optional
        For the report.
    """

    models: Any
    hyperposterior: Any
    events: Sequence[str] | None = None
    sampled: Sequence[str] | None = None
    draws: int | None = None
    memory_prior: dict[str, tuple[float, float]] = field(default_factory=dict)
    source: str = "hyperposterior"
    model_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.draws is not None and self.draws < 1:
            raise InputError(f"The number of draws must be 1 or more, not {self.draws}.")
        self.table = _numbers(self.hyperposterior, self.source)
        given = astrophysical_model(self.models)
        if not getattr(given, "models", None):
            raise InputError("Give the models of the population, and not the memory's alone.")
        _check_is_product(given)
        self.model = fitted_to_names(given.models, self.table.columns, given.parameters)
        self.names = sorted(variable_names(self.model) & set(self.table))
        self.model_names = self.model_names or [
            getattr(factor, "__name__", type(factor).__name__) for factor in given.models
        ]
        if missing := variable_names(self.model) - {*self.names, *self.model.parameters}:
            raise InputError(
                f"{self.source} has no column {', '.join(sorted(missing))}, which the models take. "
                "Check the models, or add a column for each value that was held fixed."
            )
        if 0 < len(memory := [name for name in MEMORY_NAMES if name in self.table]) < 2:
            raise InputError(f"{self.source} has only {memory[0]} of the memory's two parameters.")
        self._check_values([*self.names, *memory])
        check_draws(given.models, self.table, self.source)
        self.warnings = self._check_unused()

    @property
    def has_memory(self) -> bool:
        """Whether the draws were sampled with the memory's factor."""
        return MEMORY_NAMES[0] in self.table

    @cached_property
    def memory_ranges(self) -> Ranges | None:
        """The flat priors of the memory that the draws were sampled under, if they had it."""
        if not self.has_memory:
            return None
        mu, sigma = (self.table[name][self.weights > 0] for name in MEMORY_NAMES)
        if mu.nunique() == 1:
            raise InputError(
                f"{self.source} holds mu_memory at {mu.iloc[0]:g}. Give a result that sampled it, "
                "or one without the memory."
            )
        if sigma.min() < 0:
            raise InputError(f"{self.source} has a negative sigma_memory, which is a width.")
        ranges = {"mu": (mu.min(), mu.max()), "sigma": (sigma.min(), sigma.max())}
        return Ranges(**ranges | self.memory_prior)

    @cached_property
    def weights(self) -> np.ndarray:
        """The weight of each row of the hyperposterior."""
        logs = checked_log_weights(self.table, self.source)
        return np.ones(len(self.table)) if logs is None else np.exp(logs)

    @cached_property
    def distinct(self) -> Draws:
        """The draws, with repeated rows merged."""
        kept = [name for name in self._hyperparameters() if np.isfinite(self.table[name]).all()]
        return Draws(self.table[kept], self.names, self.weights)

    @cached_property
    def variables(self) -> list[str]:
        """The columns that the models read, which `load_posteriors` takes as ``parameters``."""
        try:
            return model_variables(self.model, self.distinct.parameters([0])[0])
        except ValueError as error:
            raise InputError(f"The models refuse a draw of {self.source}: {error}") from error

    def _hyperparameters(self) -> list[str]:
        return [
            name
            for name in self.table
            if name in self.names
            or not (_STATISTICS.fullmatch(name) or name in (*WEIGHT_COLUMNS, *MEMORY_NAMES))
        ]

    def _check_values(self, names: Sequence[str]) -> None:
        for name in names:
            for row in np.flatnonzero(~np.isfinite(self.table[name]))[:1]:
                raise InputError(
                    f"{self.source}: draw {row} has {name} = {self.table[name][row]}. Mend or "
                    "remove that row."
                )

    def _check_unused(self) -> list[str]:
        """A hyperparameter that varies and has no model shows that a model is missing."""
        has_spins = any(map(_BETA_FORMS.fullmatch, self.names))
        unused = [
            name
            for name in self._hyperparameters()
            if name not in self.names
            and self.table[name].nunique() > 1
            and not _WITHOUT_A_MODEL.fullmatch(name)
            and not (has_spins and _BETA_FORMS.fullmatch(name))
        ]
        if cosmology := [name for name in unused if name.lower() in _COSMOLOGY]:
            raise InputError(varied_cosmology(self.source, cosmology[0]))
        if sampled := [name for name in unused if name in (self.sampled or ())]:
            raise InputError(
                f"{self.source} sampled {', '.join(sampled)}, which none of the models "
                f"({', '.join(self.model_names)}) takes. Give all of the fit's models."
            )
        text = (
            f"No model takes {', '.join(unused)}, which the population's draws vary. If those are "
            "hyperparameters, a model is missing."
        )
        return [text] if unused else []


def _check_is_product(model: Any) -> None:
    """Only a model's factors are used, so it must not combine them in a way of its own."""
    for kind in type(model).__mro__:
        is_stock = kind.__module__.partition(".")[0] in ("bilby", "gwpopulation")
        if not is_stock and {"prob", "ln_prob"} & set(vars(kind)):
            raise InputError(
                f"{kind.__name__} has its own way to combine its models, and the fit multiplies "
                "them. Give its density as one function, or a list of factors."
            )


def _numbers(hyperposterior: Any, source: str) -> pd.DataFrame:
    try:
        table = pd.DataFrame(getattr(hyperposterior, "posterior", hyperposterior))
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} must be a DataFrame with a row for each draw.") from error
    if not 0 < len(table) <= MOST_ROWS:
        raise InputError(f"{source} has {len(table):,} draws. Give 1 to {MOST_ROWS:,}.")
    table = table.infer_objects().select_dtypes([np.floating, np.integer]).rename(columns=str)
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"{source} has two columns named {name}. Remove one.")
    return table.astype(float).reset_index(drop=True)
