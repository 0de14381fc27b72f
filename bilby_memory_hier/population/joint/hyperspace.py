"""bilby priors as the unit cube that the samplers explore, less anything held fixed."""

import copy
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.special
from bilby.core import prior as bilby_priors
from scipy.interpolate import PchipInterpolator
from scipy.optimize import approx_fprime

from ...core.arrays import Array
from ...core.errors import InputError

Values = dict[str, Array]

# JAX reads a prior's values off a table, at these normal quantiles.
_TABLE_NODES = np.linspace(-7, 7, 5601)
# A joint prior is reached through independent Gaussians, this much wider than it is.
_WIDER = 1.5
_DRAWS_FOR_CONSTRAINTS = 200_000


class Hyperspace:
    """Maps the unit cube to the hyperparameters. Each axis is one's quantile under its prior.

    A flat prior that is named in ``scales`` gets an axis linear in ``asinh(value / scale)``
    instead, which gives more room to values below the scale. ``conversion`` adds to the
    hyperparameters whatever a ``Constraint`` bounds, as a bilby ``PriorDict``'s does.

    With NumPy all is exact. With JAX, priors that are not flat are good to about 1e-5.
    """

    def __init__(
        self,
        priors: Mapping[str, Any],
        fixed: Mapping[str, float],
        scales: Mapping[str, float],
        conversion: Callable[[Values], Values] = dict,
    ) -> None:
        allowed = [name for name in priors if not _depends_on_others(priors[name])]
        if unknown := [name for name in fixed if name not in allowed]:
            raise InputError(f"Cannot fix {', '.join(unknown)}. Choose from {', '.join(allowed)}.")
        self.priors = bilby_priors.ConditionalPriorDict({**priors, **fixed})
        self._conversion = conversion
        self.fixed = {name: float(self.priors[name].peak) for name in self.priors.fixed_keys}
        self.columns = [name for name in self.priors if name not in self.priors.constraint_keys]
        self.names = [name for name in self.columns if name not in self.fixed]
        if not self.names:
            raise InputError("Every hyperparameter is fixed, so there is nothing to sample.")
        self.limits = {
            name: (self.priors[name].minimum, self.priors[name].maximum)
            for name in self.priors.constraint_keys
        }
        joint = [
            name for name in self.names if isinstance(self.priors[name], bilby_priors.JointPrior)
        ]
        self._joint = _joint_distributions({name: self.priors[name] for name in joint})
        for each in self._joint:
            self.limits |= {
                n: each.bounds[n] for n in each.names if np.isfinite(each.bounds[n]).any()
            }
        flat = {
            name: (prior.minimum, prior.maximum)
            for name, prior in self.priors.items()
            if type(prior) is bilby_priors.Uniform
        }
        self._others = [name for name in self.names if name not in (*flat, *joint)]
        self._others.sort(key=_evaluation_order(self.priors, self.columns).index)

        scales = {name: scale for name, scale in scales.items() if name in flat}
        self._warped = np.isin(self.names, list(scales))
        self._scale = np.array([scales.get(name, 1.0) for name in self.names])
        limits = np.array([flat.get(name, (0, 1)) for name in self.names]).T / self._scale
        if not np.isfinite(limits).all():
            name = self.names[int(np.argmin(np.isfinite(limits).all(axis=0)))]
            raise InputError(f"The prior of {name} is flat without end. Give it finite limits.")
        self._low, high = np.where(self._warped, np.arcsinh(limits), limits)
        self._length = high - self._low
        self._log_scale = math.fsum(np.log(self._length / (limits[1] - limits[0])))

    def at(self, xp: Any, unit: Array) -> tuple[Values, Array]:
        """The hyperparameters and the log prior density, at points whose last axis is ``names``.

        The density leaves out the constraints.
        """
        point = self._low + self._length * unit
        angle = xp.where(self._warped, point, 0.0)
        columns = (self._scale * xp.where(self._warped, xp.sinh(angle), point)).T
        log_prior = xp.log(xp.cosh(angle)).sum(axis=-1) + self._log_scale
        values = dict(zip(self.names, columns, strict=True)) | self.fixed
        for distribution in self._joint:
            log_prior = log_prior + _set_joint_values(xp, distribution, values)
        for name in self._others:
            conditions = getattr(self.priors[name], "required_variables", ())
            given = {key: values[key] for key in conditions}
            values[name] = _rescale(xp, self.priors[name], values[name], given)
        return values, log_prior

    def constrained(self, values: Values) -> Values:
        """The quantities that ``limits`` bound."""
        converted = self._conversion(dict(values)) if self.limits else {}
        if missing := ", ".join(name for name in self.limits if name not in converted):
            raise InputError(
                f"There is a Constraint on {missing}, which nothing computes. Remove it, or give "
                "the priors as a PriorDict with a conversion_function."
            )
        return {name: converted[name] for name in self.limits}

    def allowed(self, values: Values) -> Array:
        """Whether the hyperparameters meet every constraint."""
        met = np.ones(np.shape(values[self.names[0]]), dtype=bool)
        for name, value in self.constrained(values).items():
            met = met & (self.limits[name][0] < value) & (value < self.limits[name][1])
        return met

    @functools.cached_property
    def log_allowed_share(self) -> float:
        """The log of the prior's mass within the constraints, which normalises it."""
        if not self.limits:
            return 0.0
        unit = np.random.default_rng(0).uniform(size=(_DRAWS_FOR_CONSTRAINTS, len(self.names)))
        values, log_prior = self.at(np, unit)
        return math.log(np.average(self.allowed(values), weights=np.exp(log_prior)))

    def draw(self, count: int, rng: np.random.Generator, width: float = 1.0) -> np.ndarray:
        """Points that meet the constraints. A ``width`` below 1 keeps them near the middle."""
        shape = (_DRAWS_FOR_CONSTRAINTS if self.limits else count, len(self.names))
        unit = scipy.special.ndtr(rng.normal(0, width, shape))
        unit = unit[self.allowed(self.at(np, unit)[0])][:count]
        if len(unit) == count:
            return unit
        if width < 1:
            return self.draw(count, rng)
        raise InputError(
            f"Only {len(unit)} of {shape[0]:,} draws from the priors meet the constraints on "
            f"{', '.join(self.limits)}. Narrow the priors to where they can be met."
        )

    def table(self, unit: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.at(np, unit)[0])[self.columns]


def _depends_on_others(prior: Any) -> bool:
    return hasattr(prior, "required_variables") or isinstance(
        prior, bilby_priors.Constraint | bilby_priors.JointPrior
    )


def _evaluation_order(priors: Any, columns: list[str]) -> list[str]:
    """The names in an order that puts each after those that its prior depends on."""
    order: list[str] = []
    while len(order) < len(columns):
        ready = [
            name
            for name in columns
            if name not in order
            and set(getattr(priors[name], "required_variables", ())) <= {*order}
        ]
        if not ready:
            waiting = ", ".join(name for name in columns if name not in order)
            raise InputError(f"The priors of {waiting} depend on each other, or on missing ones.")
        order += ready
    return order


def _joint_distributions(priors: Mapping[str, Any]) -> list[Any]:
    found = {tuple(prior.dist.names): prior.dist for prior in priors.values()}
    for names, distribution in found.items():
        if not isinstance(distribution, bilby_priors.MultivariateGaussianDist):
            raise InputError(
                f"The joint prior of {', '.join(names)} is a {type(distribution).__name__}. The "
                "joint fit takes a MultivariateGaussianDist, or conditional priors."
            )
        if not set(names) <= set(priors):
            raise InputError(f"The joint prior of {', '.join(names)} must be given for each.")
    return list(found.values())


def _normal_quantile(xp: Any, unit: Array) -> Array:
    if xp is np:
        return scipy.special.ndtri(unit)
    from jax.scipy.special import ndtri

    return ndtri(unit)


def _set_joint_values(xp: Any, distribution: Any, values: Values) -> Array:
    """Turn the axes of a Gaussian mixture into its values, and return its log density on them."""
    means, covariances = np.array(distribution.mus), np.array(distribution.covs)
    shares = np.array(distribution.weights) / sum(distribution.weights)
    centre = shares @ means
    width = _WIDER * np.sqrt(shares @ (covariances.diagonal(0, 1, 2) + (means - centre) ** 2))
    normal = _normal_quantile(xp, xp.stack([values[name] for name in distribution.names], axis=-1))
    point = centre + width * normal
    values.update(zip(distribution.names, point.T, strict=True))
    modes = [
        math.log(share)
        - np.linalg.slogdet(covariance)[1] / 2
        - ((point - mean) @ np.linalg.inv(covariance) * (point - mean)).sum(axis=-1) / 2
        for share, mean, covariance in zip(shares, means, covariances, strict=True)
    ]
    return functools.reduce(xp.logaddexp, modes) + (normal**2 / 2 + np.log(width)).sum(axis=-1)


def _from_table(xp: Any, table: np.ndarray, normal: Array) -> Array:
    """Interpolate with monotonic cubics, whose slopes have no jumps to disturb NUTS."""
    cubics = PchipInterpolator(_TABLE_NODES, table).c
    nodes, normal = xp.asarray(_TABLE_NODES), xp.clip(normal, *_TABLE_NODES[[0, -1]])
    piece = xp.searchsorted(nodes[1:-1], normal)
    return xp.polyval(xp.asarray(cubics)[:, piece], normal - nodes[piece])


def _rescale(xp: Any, prior: Any, quantile: Array, given: Values) -> Array:
    """The prior's value at a quantile. JAX cannot trace bilby, so it gets a table or slopes."""
    if type(prior) is bilby_priors.DirichletElement:
        later_shares = prior.n_dimensions - prior.order - 1
        return (1 - sum(given.values())) * (1 - (1 - quantile) ** (1 / later_shares))

    def value(x: Any) -> np.ndarray:
        # A conditional prior stores its conditions, and chains run side by side.
        return copy.copy(prior).rescale(x[0], **dict(zip(given, x[1:], strict=True)))

    def with_slopes(x: Array) -> np.ndarray:
        x = np.asarray(x)
        return np.append(value(x), approx_fprime(x, value, np.where(x < 0.5, 1e-8, -1e-8)))

    if xp is np:
        return value([quantile, *given.values()])
    if not given:
        table = np.asarray(value([scipy.special.ndtr(_TABLE_NODES)]), dtype=float)
        return _from_table(xp, table, _normal_quantile(xp, quantile))
    import jax

    x = xp.array([quantile, *given.values()])
    held = jax.lax.stop_gradient(x)
    both = jax.pure_callback(with_slopes, jax.ShapeDtypeStruct((len(x) + 1,), x.dtype), held)
    return both[0] + both[1:] @ (x - held)
