"""bilby priors as the unit cube that the samplers explore, less anything held fixed."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from bilby.core import prior as bilby_priors
from scipy.optimize import approx_fprime

from ...core.arrays import Array
from ...core.errors import InputError
from ..priors import SHARE_NAMES, dirichlet_shares


class Hyperspace:
    """An axis is a hyperparameter's quantile under its prior.

    A flat prior that is named in ``scales`` gets an axis linear in ``asinh(value / scale)``
    instead, which gives more room to values below the scale.
    """

    def __init__(
        self, priors: Mapping[str, Any], fixed: Mapping[str, float], scales: Mapping[str, float]
    ) -> None:
        allowed = [name for name in priors if not hasattr(priors[name], "required_variables")]
        if unknown := [name for name in fixed if name not in allowed]:
            raise InputError(f"Cannot fix {', '.join(unknown)}. Choose from {', '.join(allowed)}.")
        self.priors = bilby_priors.ConditionalPriorDict({**priors, **fixed})
        for name, prior in self.priors.items():
            if isinstance(prior, bilby_priors.Constraint | bilby_priors.JointPrior):
                raise InputError(
                    f"The prior of {name} is a {type(prior).__name__}, which the joint fit cannot "
                    "sample. Write it as a conditional prior."
                )
        self.fixed = {name: float(self.priors[name].peak) for name in self.priors.fixed_keys}
        self.names = [name for name in self.priors if name not in self.fixed]
        flat = {
            name: (prior.minimum, prior.maximum)
            for name, prior in self.priors.items()
            if type(prior) is bilby_priors.Uniform
        }
        # The paper's shares have a closed form, which saves JAX a trip to the host for each.
        shares = [self.priors.get(name) for name in SHARE_NAMES]
        self._has_shares = all(getattr(prior, "n_dimensions", 0) == 3 for prior in shares)
        known = [*flat, *self.fixed, *(SHARE_NAMES if self._has_shares else ())]
        self._others = [name for name in self.priors.sorted_keys if name not in known]

        scales = {name: scale for name, scale in scales.items() if name in flat}
        self._warped = np.isin(self.names, list(scales))
        self._scale = np.array([scales.get(name, 1.0) for name in self.names])
        limits = np.array([flat.get(name, (0, 1)) for name in self.names]).T / self._scale
        self._low, high = np.where(self._warped, np.arcsinh(limits), limits)
        self._length = high - self._low
        self._log_scale = math.fsum(np.log(self._length / (limits[1] - limits[0])))

    def at(self, xp: Any, unit: Array) -> tuple[dict[str, Array], Array]:
        """The hyperparameters and the log prior density, at points whose last axis is ``names``."""
        point = self._low + self._length * unit
        angle = xp.where(self._warped, point, 0.0)
        columns = (self._scale * xp.where(self._warped, xp.sinh(angle), point)).T
        log_prior = xp.log(xp.cosh(angle)).sum(axis=-1) + self._log_scale
        values = dict(zip(self.names, columns, strict=True)) | self.fixed
        if self._has_shares:
            values |= dirichlet_shares(*(values[name] for name in SHARE_NAMES))
        for name in self._others:
            conditions = getattr(self.priors[name], "required_variables", ())
            given = {key: values[key] for key in conditions}
            values[name] = _rescale(xp, self.priors[name], values[name], given)
        return values, log_prior

    def table(self, unit: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.at(np, unit)[0])[list(self.priors)]


def _rescale(xp: Any, prior: Any, quantile: Array, given: Mapping[str, Array]) -> Array:
    """The prior's value at a quantile. JAX cannot trace bilby, so it gets numerical slopes."""

    def value(x: Any) -> np.ndarray:
        # A conditional prior stores its conditions, and chains run side by side.
        return copy.copy(prior).rescale(x[0], **dict(zip(given, x[1:], strict=True)))

    def with_slopes(x: Array) -> np.ndarray:
        x = np.asarray(x)
        return np.append(value(x), approx_fprime(x, value, np.where(x < 0.5, 1e-8, -1e-8)))

    if xp is np:
        return value([quantile, *given.values()])
    import jax

    x = xp.array([quantile, *given.values()])
    held = jax.lax.stop_gradient(x)
    both = jax.pure_callback(with_slopes, jax.ShapeDtypeStruct((len(x) + 1,), x.dtype), held)
    return both[0] + both[1:] @ (x - held)
