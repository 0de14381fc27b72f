"""The memory as a gwpopulation model."""

from collections.abc import Mapping, Sequence

from ..core.amplitude import MEAN, STD, log_memory_factor, score_and_precision
from ..core.arrays import Array, namespace
from ..core.errors import InputError


class GaussianMemory:
    """A Gaussian population of memory amplitudes, with each sample's amplitude integrated out.

    With ``z = mu / sigma**2`` and ``rho = 1 / sigma`` from the memory columns,

    ``F = (1 + s^2 rho^2)^(-1/2) exp[(2 m z - m^2 rho^2 + s^2 z^2) / (2 (1 + s^2 rho^2))]``

    for ``m = mu_memory`` and ``s = sigma_memory``. A row marked NaN has F = 1.

    A dataset without the memory columns, such as gwpopulation_pipe's, gets them from the event
    ``files``, under the first of ``labels`` that each has. Rows are matched on ``columns``,
    which maps the dataset's names to the files'.
    """

    variable_names = ["mu_memory", "sigma_memory"]

    def __init__(
        self,
        files: str | Sequence[str] | None = None,
        labels: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
    ):
        self._join = None
        if files is not None:
            from .pipe.join import MemoryJoin

            self._join = MemoryJoin(files, labels, columns)

    def __call__(
        self, dataset: Mapping[str, Array], mu_memory: Array, sigma_memory: Array
    ) -> Array:
        log_factor = self.ln_prob(dataset, mu_memory, sigma_memory)
        return namespace(log_factor).exp(log_factor)

    def ln_prob(self, dataset: Mapping[str, Array], mu_memory: Array, sigma_memory: Array) -> Array:
        if MEAN in dataset and STD in dataset:
            score, precision = score_and_precision(_array(dataset[MEAN]), _array(dataset[STD]))
        elif self._join is not None:
            score, precision = self._join({name: _array(dataset[name]) for name in dataset})
        else:
            raise InputError(
                f"GaussianMemory got a dataset without {MEAN} and {STD}. Load events with "
                "load_posteriors, and keep this model out of the selection function. For "
                "gwpopulation_pipe, run bilby_memory_configure."
            )
        return log_memory_factor(score, precision, mu_memory, sigma_memory)


def _array(column: Array) -> Array:
    return column.to_numpy() if hasattr(column, "to_numpy") else column
