"""NumPyro's NUTS, started at the posterior's peak, with a dense metric that the chains share.

Each coordinate is the normal quantile of an axis of the unit cube, so a flat prior is N(0, 1).
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax.scipy.special import ndtr
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo
from scipy.optimize import minimize
from tqdm import tqdm

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.joint.backends import use_double_precision
from .convergence import Sampled, check_chains, check_divergences
from .hyperspace import Hyperspace
from .settings import JointSettings

_DRAWS_A_ROUND = 500
_ROUNDS = 6
_STARTS = 8
_STAGES = 4
# A local peak this far below the best holds no posterior mass, and would trap a chain.
_NEGLIGIBLE = 8.0
# In the warm-up and after it. A poor first metric would otherwise cost most of the run.
_MAX_TREE_DEPTH = (6, 8)
_FIRST_STEP = 0.2
_GAIN = 0.6


class Draws(NamedTuple):
    """Each is (chains, draws, ...)."""

    points: np.ndarray
    divergent: np.ndarray
    steps: np.ndarray
    log_steps: np.ndarray


def sample(
    log_likelihood: Callable[..., Array], space: Hyperspace, settings: JointSettings, seed: int
) -> Sampled:
    """Draw in rounds until the chains converge, unless the number of draws is set."""
    use_double_precision()
    try:
        chains = Chains(log_likelihood, space, settings, seed)
    except jax.errors.JAXTypeError as error:
        raise InputError(
            "NUTS needs models that JAX can differentiate: write them with jax.numpy or the "
            f"array API, or use the dynesty sampler. JAX says: {str(error).splitlines()[0]}"
        ) from error
    rounds = []
    for _ in range(1 if settings.draws else _ROUNDS):
        rounds.append(chains.sample(settings.draws or _DRAWS_A_ROUND))
        draws = Draws._make(np.hstack(column) for column in zip(*rounds, strict=True))
        samples = space.table(np.vstack(list(draws.points)))
        found, problems = check_chains(samples[space.names], draws.divergent)
        if divergences := check_divergences(draws.divergent):
            chains.halve_step()
            rounds.clear()
        elif not problems:
            break
    found |= {"warmup": settings.warmup, "steps_a_draw": float(draws.steps.mean())}
    return samples, found, problems + divergences


class Chains:
    """Chains that run side by side on the cores at hand. The draws depend on the seed alone."""

    def __init__(
        self,
        likelihood: Callable[..., Array],
        space: Hyperspace,
        settings: JointSettings,
        seed: int,
    ) -> None:
        self._space, self._progress = space, settings.progress
        self._target_acceptance = settings.target_acceptance
        self._rng = np.random.default_rng(seed)

        @jax.jit
        def potential(x: Array) -> Array:
            parameters, log_prior = space.at(jnp, ndtr(x))
            return x @ x / 2 - log_prior - likelihood(parameters)

        self._potential = jax.jit(jax.value_and_grad(potential))
        initialise, step = hmc(potential)

        def restart(x: Array, energy: Array, slope: Array, metric: Array, key: Array) -> Any:
            return initialise(
                ParamInfo(x, energy, slope),
                num_warmup=1,
                inverse_mass_matrix=metric,
                adapt_step_size=False,
                adapt_mass_matrix=False,
                dense_mass=True,
                max_tree_depth=_MAX_TREE_DEPTH,
                trajectory_length=None,
                rng_key=key,
            )

        # NumPyro's own adaptation ends on a few steps of one chain, which leaves it noisy.
        def sized_step(state: Any, size: Array, warm: Array) -> Any:
            tuning = state.adapt_state._replace(step_size=size)
            return step(state._replace(i=jnp.asarray(warm, state.i.dtype), adapt_state=tuning))

        self._restart, self._step = jax.jit(restart), jax.jit(sized_step)
        self._warm_up(settings.chains, -(-settings.warmup // _STAGES))

    def _energy(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        energy, slope = self._potential(x)
        return float(energy), np.asarray(slope)

    def _peaks(self) -> list[np.ndarray]:
        starts = self._rng.normal(0, 0.5, (_STARTS, len(self._space.names)))
        options = {"maxfun": 150, "ftol": 1e-6}

        def search(start: np.ndarray) -> Any:
            limits = [(-6, 6)] * len(start)
            return minimize(
                self._energy, start, jac=True, method="L-BFGS-B", bounds=limits, options=options
            )

        with ThreadPoolExecutor(min(_STARTS, _cores())) as pool:
            found = list(self._bar("Finding the peak", _STARTS, pool.map(search, starts)))
        found = sorted((peak for peak in found if np.isfinite(peak.fun)), key=lambda peak: peak.fun)
        if not found:
            raise InputError("The likelihood is zero at every starting point. Check fixed values.")
        return [peak.x for peak in found if peak.fun <= found[0].fun + _NEGLIGIBLE]

    def _laplace_covariance(self, peak: np.ndarray) -> np.ndarray:
        """From the curvature over a finite step, which smooths Monte Carlo noise and kinks."""
        steps = 0.02 * np.eye(len(peak))
        hessian = np.array([self._energy(peak + h)[1] - self._energy(peak - h)[1] for h in steps])
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / (4 * steps[0, 0]))
        return axes / np.maximum(curvatures, 1) @ axes.T

    def _warm_up(self, chains: int, length: int) -> None:
        peaks = self._peaks()
        metric = self._laplace_covariance(peaks[0])
        positions = [peaks[chain % len(peaks)] for chain in range(chains)]
        self._log_step = np.log(_FIRST_STEP)
        history: list[np.ndarray] = []
        with self._bar("Warming up", _STAGES * length * chains) as bar:
            for stage in range(_STAGES):
                if history:
                    # The opening draws are still leaving the peak.
                    metric = _pooled_covariance(np.hstack(history)[:, length // 3 :], metric)
                keys = map(jax.random.key, self._rng.integers(2**31, size=chains))
                self._states = [
                    self._restart(x, *self._energy(x), metric, key)
                    for x, key in zip(positions, keys, strict=True)
                ]
                draws = self._advance(length, bar, gain=_GAIN / (1 + stage))
                history.append(draws.points)
                positions = list(draws.points[:, -1])
                self._log_step = draws.log_steps[:, length // 2 :].mean()

    def _bar(self, name: str, total: int, items: Any = None) -> tqdm:
        return tqdm(items, desc=name, total=total, disable=not self._progress, mininterval=1)

    def _advance(self, length: int, bar: tqdm, gain: float = 0.0) -> Draws:
        """With a gain, each chain nudges its step size towards the target acceptance."""
        stop = threading.Event()

        def run(chain: int) -> list[np.ndarray]:
            rows: list[Any] = []
            log_step = self._log_step
            while len(rows) < length and not stop.is_set():
                state = self._step(self._states[chain], np.exp(log_step), gain == 0)
                self._states[chain] = state
                log_step += gain * (float(state.accept_prob) - self._target_acceptance)
                rows.append(
                    [*map(np.asarray, (state.z, state.diverging, state.num_steps)), log_step]
                )
                bar.update()
            return [np.array(column) for column in zip(*rows, strict=True)]

        with ThreadPoolExecutor(min(len(self._states), _cores())) as pool:
            try:
                results = list(pool.map(run, range(len(self._states))))
            finally:
                stop.set()
        return Draws._make(np.array(column) for column in zip(*results, strict=True))

    def halve_step(self) -> None:
        self._log_step -= np.log(2)

    def sample(self, draws: int) -> Draws:
        """The next draws of each chain, as points of the unit cube."""
        with self._bar("Sampling", draws * len(self._states)) as bar:
            found = self._advance(draws, bar)
        return found._replace(points=scipy.special.ndtr(found.points))


def _pooled_covariance(positions: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """The mean covariance within chains, with the last estimate counted as one draw an axis."""
    chains, draws, dimensions = positions.shape
    offsets = (positions - positions.mean(axis=1, keepdims=True)).reshape(-1, dimensions)
    return (offsets.T @ offsets + dimensions * previous) / (chains * (draws - 1) + dimensions)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
