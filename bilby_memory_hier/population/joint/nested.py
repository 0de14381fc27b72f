"""dynesty with bilby's walker, for the evidence."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dynesty
import numpy as np
from bilby.core.sampler.dynesty3_utils import EnsembleWalkSampler
from dynesty.internal_samplers import SamplerReturn
from tqdm import tqdm

from ...core.errors import InputError
from ...core.processes import process_pool
from .checkpoint import Checkpoint
from .convergence import Sampled, check_nested
from .posterior import Posterior
from .settings import JointSettings

# The mean number of accepted moves between one live point and the next.
_ACCEPTED_MOVES = 20
_REMAINING_LOG_EVIDENCE = 0.1
# New points are sought in batches, of a size that --npool does not change, so nor do the draws.
_LIVE_POINTS_PER_WALK = 10
_MOST_TRIES_PER_LIVE_POINT = 1000


def sample(
    posterior: Posterior,
    starts: np.ndarray,
    checkpoint: Checkpoint,
    settings: JointSettings,
    seed: int,
) -> Sampled:
    """Run on the unit cube, and then turn its points into hyperparameters."""
    space, rng = posterior.space, np.random.default_rng(seed)
    axes, batch = len(space.names), settings.live_points // _LIVE_POINTS_PER_WALK
    first, first_logs, tries = _first_live_points(posterior, settings.live_points, rng)
    share = len(first) / tries
    with _walker(posterior, min(settings.npool, batch)) as walk:
        sampler = dynesty.NestedSampler(
            posterior.log_density,
            np.array,
            axes,
            nlive=settings.live_points,
            live_points=[first, first.copy(), first_logs],
            bound="none",
            sample=EnsembleWalkSampler(ndim=axes, naccept=_ACCEPTED_MOVES, walks=100),
            rstate=rng,
            pool=_RecordingPool(walk, checkpoint),
            queue_size=batch,
            use_pool=dict.fromkeys(("prior_transform", "loglikelihood", "update_bound"), False),
        )
        with tqdm(desc="Nested sampling", disable=not settings.progress, mininterval=1) as bar:

            def show(point: Any, *_: Any, **__: Any) -> None:
                left = f"dlogz {min(point.delta_logz, 1e6):.1f} > {_REMAINING_LOG_EVIDENCE}"
                bar.set_postfix_str(left, refresh=False)
                bar.update()

            sampler.run_nested(dlogz=_REMAINING_LOG_EVIDENCE, print_func=show, save_bounds=False)
    run = sampler.results
    weights = np.exp(run.logwt - run.logwt.max())
    kept = rng.uniform(size=len(weights)) < weights
    unit = run.samples_u[kept]
    found, problems = check_nested(run.logwt, settings.live_points)
    found |= {
        "likelihood_calls": int(sampler.ncall) + tries,
        "log_evidence": float(run.logz[-1]) + math.log(share) - space.log_allowed_share,
        "log_evidence_error": math.sqrt(run.logzerr[-1] ** 2 + (1 - share) / len(first)),
    }
    return Sampled(space.table(unit), run.logl[kept] - space.at(np, unit)[1], found, problems)


def _first_live_points(
    posterior: Posterior, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, int]:
    """Uniform points where the posterior is not zero, their log densities, and the tries needed.

    dynesty can draw these itself, but with under 200 live points it then miscounts the share of
    the cube that they stand for, and its evidence can be off by a factor of two.
    """
    axes, most = len(posterior.space.names), _MOST_TRIES_PER_LIVE_POINT * count
    candidates = (rng.uniform(size=axes) for _ in range(most))
    points, logs, tries = posterior.first_possible(candidates, count)
    if len(points) < count:
        raise InputError(
            f"Only {len(points)} of {tries:,} draws from the priors meet the constraints and have "
            "a likelihood above zero. Narrow the priors to the populations that allow these events."
        )
    return points, logs, tries


class _RecordingPool:
    """A pool that checkpoints the end of each walk, since dynesty's own checkpoint is a pickle.

    A seeded run that is given the same ends passes through the same states, in a few seconds.
    """

    def __init__(self, walk: Callable[..., Iterator[list[float]]], checkpoint: Checkpoint) -> None:
        self._walk, self._checkpoint, self._batches = walk, checkpoint, itertools.count()

    def map(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[SamplerReturn]:
        # The posterior is in each process already, and too large to send with every walk.
        tasks = [(function, each._replace(loglikelihood=None)) for each in arguments]
        name = f"batch{next(self._batches)}"
        return [
            SamplerReturn(
                u=np.array(point),
                v=np.array(point),
                logl=float(log_density),
                ncalls=int(calls),
                tuning_info=None if math.isnan(accepted) else {"accept": accepted},
                proposal_stats=None,
                evaluation_history=[],
            )
            for log_density, calls, accepted, *point in self._checkpoint.step(
                name, lambda: np.array(list(self._walk(tasks)))
            )
        ]


@contextlib.contextmanager
def _walker(posterior: Posterior, processes: int) -> Iterator[Callable[..., Iterator[list[float]]]]:
    walk = functools.partial(_walk, posterior)
    if processes == 1:
        yield functools.partial(map, walk)
    else:
        with process_pool(walk, processes) as in_processes:
            yield in_processes


def _walk(posterior: Posterior, task: tuple[Callable[..., SamplerReturn], Any]) -> list[float]:
    function, arguments = task
    end = function(arguments._replace(loglikelihood=posterior.log_density))
    return [end.logl, end.ncalls, (end.tuning_info or {}).get("accept", math.nan), *end.u]
