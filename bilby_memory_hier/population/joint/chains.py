"""Markov chains that move on a guide, and accept each move under the exact posterior.

A move is one transition of NUTS and some jumps, in random order, so it is reversible under the
guide's density g. Accepting it with probability ``min(1, p(new) g(old) / (p(old) g(new)))`` then
leaves the exact posterior p invariant, however poor the guide is (Liu 2001, Monte Carlo
Strategies in Scientific Computing, on surrogate transitions).
"""

import functools
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from tqdm import tqdm

from .checkpoint import Checkpoint
from .guide import Guide
from .jumps import Jumps
from .posterior import Posterior

_DRAWS_A_SAVE = 25


class Draws(NamedTuple):
    """The chains' history, as arrays of (chains, draws). ``points`` is (chains, draws, axes)."""

    points: np.ndarray
    log_likelihoods: np.ndarray
    accepted: np.ndarray
    jumped: np.ndarray
    divergent: np.ndarray
    steps: np.ndarray
    log_steps: np.ndarray

    @classmethod
    def joined(cls, parts: list["Draws"]) -> "Draws":
        return cls._make(np.hstack(column) for column in zip(*parts, strict=True))


@dataclass
class Chains:
    """The chains' positions and shared tuning. Each stage is seeded by ``seed`` and its name."""

    posterior: Posterior
    checkpoint: Checkpoint
    seed: int
    target_acceptance: float
    guide: Guide
    positions: np.ndarray
    metric: np.ndarray
    log_step: float
    jumps: Jumps | None = None
    deep: bool = False

    def advance(self, name: str, length: int, bar: tqdm, *, exact: bool, gain: float = 0) -> Draws:
        """Run each chain for ``length`` more draws, in parallel threads.

        With a ``gain``, each chain nudges its step size towards the target acceptance.
        """
        stop = threading.Event()

        def run(chain: int) -> np.ndarray:
            parts, start = [], (self.positions[chain], self.log_step)
            for first in range(0, length, _DRAWS_A_SAVE):
                if stop.is_set():
                    break
                count, part = min(_DRAWS_A_SAVE, length - first), f"{name}-{chain}-{first}"
                rng = named_generator(self.seed, part)
                work = functools.partial(self._walk, *start, count, rng, exact, gain)
                parts.append(self.checkpoint.step(part, work))
                start = parts[-1][-1, :axes], parts[-1][-1, -1]
                bar.update(count)
            return np.vstack(parts)

        chains, axes = self.positions.shape
        with ThreadPoolExecutor(min(chains, cores())) as pool:
            try:
                rows = np.array(list(pool.map(run, range(chains))))
            finally:
                stop.set()
        self.positions = rows[:, -1, :axes]
        return Draws(rows[..., :axes], *np.moveaxis(rows[..., axes:], -1, 0))

    def _walk(
        self,
        point: np.ndarray,
        log_step: float,
        count: int,
        rng: np.random.Generator,
        exact: bool,
        gain: float,
    ) -> np.ndarray:
        """Run one chain for ``count`` draws, and return a row of the fields of `Draws` for each."""
        guide, rows = self.guide, []
        energy = guide.energy(point)
        log_likelihood, error = self._error(point, energy) if exact else (math.nan, 0.0)
        for _ in range(count):
            trial, trial_energy, jumped = point, energy, False
            jump_first = rng.uniform() < 0.5
            if self.jumps and jump_first:
                trial, _, jumped = self.jumps.move(trial, trial_energy, guide.energy, rng)
            move = guide.move(trial, self.metric, log_step, self.deep, int(rng.integers(2**31)))
            trial, trial_energy = move.point, move.energy
            if self.jumps and not jump_first:
                trial, trial_energy, jumped = self.jumps.move(
                    trial, trial_energy, guide.energy, rng
                )
            log_step += gain * (move.acceptance - self.target_acceptance)
            new = self._error(trial, trial_energy) if exact else (math.nan, 0.0)
            if accepted := new[1] <= error + rng.exponential():
                point, energy, (log_likelihood, error) = trial, trial_energy, new
            row = log_likelihood, accepted, jumped, move.divergent, move.steps, log_step
            rows.append([*point, *row])
        return np.array(rows)

    def _error(self, point: np.ndarray, guide_energy: float) -> tuple[float, float]:
        """The exact log likelihood, and by how much the exact energy is above the guide's."""
        log_likelihood, energy = exact_energy(self.posterior, point)
        return log_likelihood, energy - guide_energy


def exact_energy(posterior: Posterior, point: np.ndarray) -> tuple[float, float]:
    """The log likelihood and minus the log posterior, in the guide's coordinates."""
    log_likelihood, log_prior = posterior.log_terms(ndtr(point))
    return log_likelihood, float(point @ point) / 2 - log_likelihood - log_prior


def named_generator(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, *name.encode()])


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
