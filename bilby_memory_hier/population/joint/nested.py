"""dynesty through bilby, for the evidence."""

import contextlib
import logging
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import bilby
import numpy as np

from ...core.logs import quiet_bilby
from .convergence import Sampled, check_nested
from .hyperspace import Hyperspace
from .settings import JointSettings

# The mean number of accepted moves between one live point and the next.
_ACCEPTED_MOVES = 20


class _Likelihood(bilby.Likelihood):
    def __init__(self, function: Callable[..., float], space: Hyperspace) -> None:
        super().__init__()
        self._function, self._space = function, space

    def log_likelihood(self, parameters: Any = None) -> float:
        unit = np.array([parameters[name] for name in self._space.names])
        hyperparameters, log_prior = self._space.at(np, unit)
        return float(self._function(hyperparameters)) + float(log_prior)


def sample(
    log_likelihood: Callable[..., Any], space: Hyperspace, settings: JointSettings, seed: int
) -> Sampled:
    """Run on the unit cube, and then turn its points into hyperparameters."""
    bilby.core.utils.random.seed(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        quiet_bilby(logging.WARNING),
        contextlib.redirect_stdout(sys.stderr),
    ):
        result = bilby.run_sampler(
            _Likelihood(log_likelihood, space),
            bilby.prior.PriorDict({name: bilby.prior.Uniform(0, 1) for name in space.names}),
            sampler="dynesty",
            sample="acceptance-walk",
            naccept=_ACCEPTED_MOVES,
            nlive=settings.live_points,
            rstate=np.random.default_rng(seed),
            use_ratio=False,
            outdir=folder,
            save=False,
            resume=False,
            check_point=False,
            check_point_plot=False,
            print_progress=settings.progress,
        )
    samples = space.table(result.posterior[space.names].to_numpy())
    return samples, *check_nested(result, settings.live_points)
