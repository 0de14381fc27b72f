"""The memory as a gwpopulation model."""

import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.amplitude import MEAN, STD
from ..core.arrays import Array, as_array, is_traced, namespace, on_host, outside_trace
from ..core.columns import COMPLETED, offset_column, template_columns, template_name
from ..core.errors import InputError
from ..core.terms import SAMPLED_AMPLITUDE, MemoryTerms, check_rows, memory_terms, usable_template
from ..core.weights import weight_columns

logger = logging.getLogger(__name__)

_WHERE = "GaussianMemory's dataset"


class NoMemoryColumns(InputError):
    """The memory model was called on data that have no memory."""


class GaussianMemory:
    r"""A gwpopulation model in which the memory amplitude A is Gaussian across events.

    Each sample's A is integrated out. With :math:`z = \mu / \sigma^2` and :math:`\rho = 1 / \sigma`
    from its memory columns, and with m = ``mu_memory`` and s = ``sigma_memory``, the sample's
    factor is

    .. math::

        F = \frac{1}{\sqrt{1 + s^2 \rho^2}}
        \exp\left[\frac{2 m z - m^2 \rho^2 + s^2 z^2}{2 \, (1 + s^2 \rho^2)}\right].

    This is the paper's Eq. 23 with the weight w of Eq. 16 multiplied in, so it takes the original
    samples. The model also applies any part of ``memory_log_weight`` that Eq. 16 does not give, and
    the sample's own weight, from a column ``weights`` or ``log_weight``. A failed (NaN) row gives
    zero.

    Use it with the events' models, and not with the selection function's. A subclass can make m or
    s depend on the source: add to ``variable_names``, and override `ln_prob` to pass on an array
    for either.

    Parameters
    ----------
    files : str or list of str, optional
        The event files, only for a dataset without the memory columns, such as gwpopulation_pipe's.
        The dataset's rows are then matched to the files' by their exact values.
    labels : list of str
        Each file is read under the first of these labels that it has, or else under its first.
    columns : dict, optional
        The columns to match on: the dataset's name for each, and the files'.
    template : str or Template
        The template whose columns are used. Events that lack ``completed`` use the paper's.

    Attributes
    ----------
    variable_names : list of str
        The hyperparameters that gwpopulation passes to the model.
    """

    variable_names = ["mu_memory", "sigma_memory"]

    # Defaults for a subclass that has a constructor of its own.
    template = COMPLETED
    _join = None
    _recent: tuple[tuple[dict[str, Array], MemoryTerms], ...] = ()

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
        """The factor F for each sample: ``model(dataset, mu_memory=..., sigma_memory=...)``.

        Parameters
        ----------
        dataset : dict or DataFrame
            The samples.
        *values, **named
            The hyperparameters of `ln_prob`, by position or by name.

        Returns
        -------
        array
            The exponential of `ln_prob`.
        """
        log_factor = self.ln_prob(dataset, *values, **named)
        return namespace(log_factor).exp(log_factor)

    def ln_prob(self, dataset: Mapping[str, Array], mu_memory: Array, sigma_memory: Array) -> Array:
        """The logarithm of the factor F, which does not overflow for a loud event.

        Parameters
        ----------
        dataset : dict or DataFrame
            The samples, with their memory columns unless the model was given ``files``.
        mu_memory, sigma_memory : float or array
            The mean and the standard deviation of A across events. General relativity has 1 and 0.

        Returns
        -------
        array
            One value for each sample, in the array library of the dataset.
        """
        terms = self._terms(dataset)
        return terms.log_weight + terms.log_factor(mu_memory, sigma_memory)

    def _terms(self, dataset: Mapping[str, Array]) -> MemoryTerms:
        if MEAN in dataset and STD in dataset:
            return self._terms_of_columns(dataset)
        if self._join is None:
            raise NoMemoryColumns(
                f"GaussianMemory got a dataset without {MEAN} and {STD}. Load events with "
                "load_posteriors, and keep this model out of the selection function. For "
                "gwpopulation_pipe, run bilby_memory_configure."
            )
        return self._join({name: as_array(dataset[name]) for name in dataset})

    def _terms_of_columns(self, dataset: Mapping[str, Array]) -> MemoryTerms:
        """The terms of a dataset's own columns, cached since a likelihood passes the same ones."""
        template = usable_template(dataset, self.template, _WHERE)
        names = (*template_columns(template), offset_column(template), *_own_weights(dataset))
        columns = {n: as_array(dataset[n]) for n in (*names, SAMPLED_AMPLITUDE) if n in dataset}
        if is_traced(columns.values()):
            return memory_terms(columns, template)
        for kept, terms in self._recent:
            if _are_same(columns, kept):
                return terms
        host = {name: on_host(column) for name, column in columns.items()}
        check_rows({name: column.ravel() for name, column in host.items()}, template, _WHERE)
        if template != self.template and not self._recent:
            logger.warning("%s has no template %s, so the paper's is used.", _WHERE, self.template)
        xp = namespace(*columns.values())
        with outside_trace(xp):
            terms = MemoryTerms(*map(xp.asarray, memory_terms(host, template)))
        kept = {n: c.copy() if isinstance(c, np.ndarray) else c for n, c in columns.items()}
        # Two are kept, since MemoryLikelihood also calls a subclass on columns without memory.
        self._recent = ((kept, terms), *self._recent[:1])
        return terms


def _own_weights(dataset: Mapping[str, Array]) -> list[str]:
    """The columns that hold the samples' own weights.

    gwpopulation_pipe's last stage passes ``prior`` too, and the fitted population's weights under
    the name ``weights``, with a row for each event. Those already include this model's factor.
    """
    is_last_stage = "gwpopulation_pipe.common_format" in sys.modules and "prior" in dataset
    names = weight_columns(dataset)
    if is_last_stage and "weights" in names and np.ndim(dataset["weights"]) == 2:
        names.remove("weights")
    return names


def _are_same(columns: dict[str, Array], kept: dict[str, Array]) -> bool:
    """NumPy's arrays are compared by value, since a user may have changed one in place."""
    return columns.keys() == kept.keys() and all(
        column is kept[name]
        or (
            isinstance(column, np.ndarray)
            and column.shape == kept[name].shape
            and column.tobytes() == on_host(kept[name]).tobytes()
        )
        for name, column in columns.items()
    )
