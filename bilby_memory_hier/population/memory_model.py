"""The memory as a gwpopulation model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.amplitude import MEAN, STD
from ..core.arrays import Array, as_array, is_traced, namespace, on_host
from ..core.columns import COMPLETED, template_columns, template_name
from ..core.errors import InputError
from ..core.terms import SAMPLED_AMPLITUDE, MemoryTerms, check_rows, memory_terms, usable_template
from ..core.weights import weight_columns

_WHERE = "GaussianMemory's dataset"


class NoMemoryColumns(InputError):
    """The memory model was called on data that have no memory."""


class GaussianMemory:
    """A Gaussian population of memory amplitudes, with each sample's amplitude integrated out.

    With ``z = mu / sigma**2`` and ``rho = 1 / sigma`` from the memory columns,

    ``F = (1 + s^2 rho^2)^(-1/2) exp[(2 m z - m^2 rho^2 + s^2 z^2) / (2 (1 + s^2 rho^2))]``

    for ``m = mu_memory`` and ``s = sigma_memory``. The model returns F times the part of
    ``memory_log_weight`` that F does not hold, and times the sample's own weight, from a column
    ``weights`` or ``log_weight``. A failed (NaN) row gives zero.

    A subclass can make m or s depend on the source: add to ``variable_names``, and override
    `ln_prob` to pass on an array for either.

    Parameters
    ----------
    files
        The event files, for a dataset without the memory columns, such as gwpopulation_pipe's.
        Its rows are then matched to theirs.
    labels
        Each file is read under the first of these that it has.
    columns
        The dataset's names for the columns to match on, and the files' names for them.
    template
        Whose columns to use. Events that lack ``completed`` use the paper's.
    """

    variable_names = ["mu_memory", "sigma_memory"]

    # Defaults for a subclass that has a constructor of its own.
    template = COMPLETED
    _join = None
    _checked: Any = None

    def __init__(
        self,
        files: str | Sequence[str] | None = None,
        labels: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        template: Any = COMPLETED,
    ):
        self.template = template_name(template)
        if files is not None:
            from .pipe.join import MemoryJoin

            self._join = MemoryJoin(files, labels, columns, self.template)
        elif labels or columns:
            raise InputError(
                "GaussianMemory's labels and columns say how to read its files, and it has none. "
                "Give files=, or choose the labels in load_posteriors."
            )

    def __call__(self, dataset: Mapping[str, Array], *values: Array, **named: Array) -> Array:
        log_factor = self.ln_prob(dataset, *values, **named)
        return namespace(log_factor).exp(log_factor)

    def ln_prob(self, dataset: Mapping[str, Array], mu_memory: Array, sigma_memory: Array) -> Array:
        """The log of the factor, for each row of the dataset."""
        terms = self._terms(dataset)
        return terms.log_weight + terms.log_factor(mu_memory, sigma_memory)

    def _terms(self, dataset: Mapping[str, Array]) -> MemoryTerms:
        if MEAN in dataset and STD in dataset:
            self._check_once(dataset)
            return memory_terms(dataset, self.template, _WHERE)
        if self._join is None:
            raise NoMemoryColumns(
                f"GaussianMemory got a dataset without {MEAN} and {STD}. Load events with "
                "load_posteriors, and keep this model out of the selection function. For "
                "gwpopulation_pipe, run bilby_memory_configure."
            )
        return self._join({name: as_array(dataset[name]) for name in dataset})

    def _check_once(self, dataset: Mapping[str, Array]) -> None:
        """Check the values when a likelihood first passes them. Traced ones have none yet."""
        if (seen := (id(dataset), id(dataset[MEAN]))) == self._checked:
            return
        template = usable_template(dataset, self.template, _WHERE)
        names = (*template_columns(template), *weight_columns(dataset), SAMPLED_AMPLITUDE)
        columns = {name: as_array(dataset[name]) for name in names if name in dataset}
        if not is_traced(columns.values()):
            flat = {name: np.ravel(on_host(column)) for name, column in columns.items()}
            check_rows(flat, template, _WHERE)
            self._checked = seen
