"""Each event's sample weights under a population, for many draws of its hyperparameters."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.columns import COMPLETED
from ...core.joint.normalisation import Parameters
from ...core.joint.problem import Prepared
from ..likelihood import astrophysical_model
from ..model_inputs import events_in, model_variables
from .compiled_weights import fastest_weights
from .inputs import mass_first, prepared_events


class SampleWeights(NamedTuple):
    """``w = W p(theta | hyperparameters) / prior``, with no factor for the memory.

    Samples lie in the slots of ``events.layout``, event after event, with padding of no weight.
    ``events.memory`` has each slot's score, precision and log excess. ``events.by_group`` puts
    values back on the rows of the events' tables.
    """

    events: Prepared
    counts: np.ndarray
    log_weights: Callable[[Parameters], np.ndarray]

    @classmethod
    def of(
        cls, posteriors: Sequence[Any], models: Any, example: Parameters, template: Any = COMPLETED
    ) -> "SampleWeights":
        """For any gwpopulation models, which JAX compiles for a large catalog if it can.

        Parameters
        ----------
        posteriors
            As ``load_posteriors`` returns them.
        models
            gwpopulation models, or a bilby ``Model``. A factor for the memory is left out.
        example
            One draw of the hyperparameters.
        template
            The template whose terms go into ``events.memory``.
        """
        model = astrophysical_model(models)
        variables = mass_first(model_variables(model, example))
        events, counts = prepared_events(events_in(posteriors, variables), template, variables)
        return cls(events, counts, fastest_weights(model, variables, events, example))

    def at(self, draw: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """The slots' weights, which add up to 1 in each event, and each event's log mean w."""
        shares, log_sums = self.events.shares(self.log_weights(draw))
        return shares, log_sums - np.log(self.counts)

    def mean(self, draws: Sequence[Parameters]) -> list[np.ndarray]:
        """Each event's normalised weights, averaged over draws, for each row of its table."""
        total = sum((self.at(draw)[0] for draw in draws[1:]), self.at(draws[0])[0])
        return self.events.by_group(total / len(draws), 0.0)
