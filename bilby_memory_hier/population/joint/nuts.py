"""The default sampler: find the peak, warm up, and draw until the chains converge."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri
from tqdm import tqdm

from ...core.joint.backends import use_double_precision
from ...core.joint.model import JointModel
from .chains import Chains, Draws, cores, exact_energy, named_generator
from .checkpoint import Checkpoint
from .convergence import Sampled, check_chains, check_divergences
from .guide import Guide
from .hyperspace import Hyperspace
from .jumps import Jumps
from .posterior import Posterior
from .settings import JointSettings

_DRAWS_A_ROUND = 500
_ROUNDS = 6
_SEARCHES = 8
_STAGES = 4
# A local peak this far below the best holds no posterior mass, and would trap a chain.
_NEGLIGIBLE = 8.0
_FIRST_STEP = 0.2
_GAIN = 0.6

_PILOT_DRAWS = 64
# The guide's error falls as the number of events over the root of its number of samples. Below
# the least, a step's fixed costs are the larger part.
_SAMPLES_PER_SQUARED_EVENT, _LEAST_SAMPLES = 1.5, 16_000
# The exact posterior accepts about 80% of the moves of a good guide.
_POOR_GUIDE = 0.55
_GROWTH = 2.5
_FEW_JUMPS = 0.25


def sample(
    posterior: Posterior,
    starts: np.ndarray,
    checkpoint: Checkpoint,
    settings: JointSettings,
    seed: int,
) -> Sampled:
    """Draw in rounds until the chains converge, unless the number of draws is set.

    ``starts`` are points of the unit cube at which the posterior is not zero.
    """
    use_double_precision()
    # Beside the compiled kernel, a GPU would only add a trip to the host at each step.
    on_cpu = settings.backend == "numpy" and isinstance(posterior.likelihood, JointModel)
    with jax.default_device(jax.devices("cpu")[0] if on_cpu else None):
        run = _Run(posterior, ndtri(starts), checkpoint, settings, seed)
        run.warm_up()
        return _draw_rounds(run, posterior.space, settings)


def _draw_rounds(run: "_Run", space: Hyperspace, settings: JointSettings) -> Sampled:
    rounds = []
    for index in range(1 if settings.draws else _ROUNDS):
        if index:
            run.try_harder(index)
        rounds.append(run.draw(index, settings.draws or _DRAWS_A_ROUND))
        draws = Draws.joined(rounds)
        samples = space.table(ndtr(np.vstack(list(draws.points))))
        found, problems = check_chains(samples[space.names], draws.divergent)
        if divergences := check_divergences(draws.divergent):
            run.chains.log_step -= math.log(2)
            rounds.clear()
        elif not problems:
            break
    found |= {
        "warmup": settings.warmup,
        "steps_a_draw": float(draws.steps.mean()),
        "accepted_share": float(draws.accepted.mean()),
    }
    return Sampled(samples, draws.log_likelihoods.ravel(), found, problems + divergences)


class _Run:
    """The chains, and how they are tuned from their own history."""

    def __init__(
        self,
        posterior: Posterior,
        starts: np.ndarray,
        checkpoint: Checkpoint,
        settings: JointSettings,
        seed: int,
    ) -> None:
        self._posterior, self._starts, self._settings = posterior, starts, settings
        self._rng = functools.partial(named_generator, seed)
        self._history: list[Draws] = []
        events = len(posterior.likelihood.problem.counts)
        self._size = max(_LEAST_SAMPLES, int(_SAMPLES_PER_SQUARED_EVENT * events**2))
        thinned = posterior.thinned(ndtr(starts), self._size, self._rng("first guide"))
        guide = Guide(thinned, posterior.space, starts)
        peaks = checkpoint.step("peaks", lambda: self._peaks(guide))
        self.chains = Chains(
            posterior,
            checkpoint,
            seed,
            settings.target_acceptance,
            guide,
            positions=peaks[np.arange(settings.chains) % len(peaks)],
            metric=checkpoint.step("metric", lambda: _laplace_covariance(guide, peaks[0])),
            log_step=math.log(_FIRST_STEP),
        )

    def _peaks(self, guide: Guide) -> np.ndarray:
        def search(start: np.ndarray) -> Any:
            return minimize(
                guide.energy_and_slope,
                start,
                args=(guide.energy(start),),
                jac=True,
                method="L-BFGS-B",
                bounds=[(-6, 6)] * len(start),
                options={"maxfun": 150, "ftol": 1e-6},
            )

        starts = self._starts[:_SEARCHES]
        with ThreadPoolExecutor(min(len(starts), cores())) as pool:
            found = list(self._bar("Finding the peak", len(starts), pool.map(search, starts)))
        # A search that ends on a point of no density has a start that is still good.
        points = np.array([*(peak.x for peak in found), *starts])
        energies = np.array(list(map(guide.energy, points)))
        order = np.argsort(energies)
        return points[order[energies[order] <= energies.min() + _NEGLIGIBLE]]

    def warm_up(self) -> None:
        """Tune the metric, step and jumps on the guide, and last on the exact posterior."""
        chains, length = self.chains, -(-self._settings.warmup // _STAGES)
        with self._bar("Warming up", _STAGES * length * len(chains.positions)) as bar:
            for stage in range(_STAGES):
                name, exact = f"warmup{stage}", stage == _STAGES - 1
                if stage == _STAGES // 2:
                    self._renew_guide(name)
                draws = chains.advance(name, length, bar, exact=exact, gain=_GAIN / (1 + stage))
                self._history.append(draws)
                chains.log_step = draws.log_steps[:, length // 2 :].mean()
                if not exact:
                    chains.metric = _pooled_covariance(self._settled(), chains.metric)
                self._refit_jumps(name)
        chains.deep = bool(draws.jumped.mean() < _FEW_JUMPS)
        if draws.accepted.mean() < _POOR_GUIDE:
            self._enlarge_guide("warm")

    def draw(self, index: int, length: int) -> Draws:
        with self._bar("Sampling", length * len(self.chains.positions)) as bar:
            self._history.append(self.chains.advance(f"round{index}", length, bar, exact=True))
        return self._history[-1]

    def try_harder(self, index: int) -> None:
        """Tune the moves again after a round that did not converge. The target stays the same."""
        self.chains.deep |= index > 1
        self._refit_jumps(f"round{index}")
        # One chain that sticks is enough: it has found a place where the guide is wrong.
        if self._history[-1].accepted.mean(axis=1).min() < _POOR_GUIDE:
            self._enlarge_guide(f"round{index}")

    def _settled(self) -> np.ndarray:
        """The draws so far, less the opening ones, which are still leaving the peak."""
        return Draws.joined(self._history).points[:, self._history[0].points.shape[1] // 3 :]

    def _refit_jumps(self, name: str) -> None:
        points, rng = np.vstack(list(self._settled())), self._rng(f"{name} jumps")
        self.chains.jumps = Jumps(self._posterior.blocks, points, self.chains.metric, rng)

    def _enlarge_guide(self, name: str) -> None:
        self._size = int(_GROWTH * self._size)
        self._renew_guide(name)

    def _renew_guide(self, name: str) -> None:
        posterior, chains, rng = self._posterior, self.chains, self._rng(f"{name} guide")
        points = rng.permutation(np.vstack(list(self._settled())))
        pilot = np.vstack([chains.positions, points[:_PILOT_DRAWS]])
        if chains.guide.likelihood is not posterior.likelihood:
            thinned = posterior.thinned(ndtr(pilot), self._size, rng)
            chains.guide = Guide(thinned, posterior.space, pilot)
        chains.guide.follow(pilot, np.array([exact_energy(posterior, x)[1] for x in pilot]))

    def _bar(self, name: str, total: int, items: Any = None) -> tqdm:
        return tqdm(items, name, total, disable=not self._settings.progress, mininterval=1)


def _laplace_covariance(guide: Guide, peak: np.ndarray) -> np.ndarray:
    """The inverse curvature at the peak. A finite step smooths Monte Carlo noise and kinks."""
    steps = 0.02 * np.eye(len(peak))
    above, below = ([guide.energy_and_slope(x)[1] for x in peak + h] for h in (steps, -steps))
    hessian = np.nan_to_num(np.subtract(above, below), posinf=0, neginf=0) / (2 * steps[0, 0])
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return axes / np.maximum(curvatures, 1) @ axes.T


def _pooled_covariance(positions: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """The mean covariance within chains, with the last estimate counted as one draw an axis."""
    chains, draws, dimensions = positions.shape
    offsets = (positions - positions.mean(axis=1, keepdims=True)).reshape(-1, dimensions)
    return (offsets.T @ offsets + dimensions * previous) / (chains * (draws - 1) + dimensions)
