"""Each event's sampling prior, from its own file, and from the user only where that is silent."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...files.results.prior_text import Call, parse_call, split_prior_dict
from ...files.results.read import Analysis
from .choices import PRIOR_CHOICES
from .cosmology import NAMED_COSMOLOGIES, Distances, distances, tabulate
from .densities import UnknownPrior, Variables, distance_density, mass_density, spin_density
from .variables import check_values, population_variables, read_columns

_FACTORS: dict[str, Callable[..., np.ndarray]] = {
    "mass": mass_density,
    "distance": distance_density,
    "spin": spin_density,
}
# What PESummary's `reweighting` entry leaves as the distance prior.
_REWEIGHTED_TO = {"uniform_in_comoving_volume": "comoving", "uniform_in_volume": "euclidean"}
_RELEVANT = re.compile(r"mass|luminosity_distance|redshift|^a_[12]$|tilt_[12]$")
# Planck's cosmologies differ from each other by less than this fraction.
_TOLERANCE = 0.01


@dataclass(frozen=True)
class AssumedPriors:
    """The user's answers, for files that do not record a prior."""

    mass: str | None = None
    distance: str | None = None
    spin: str | None = None

    def __post_init__(self) -> None:
        for part, choices in PRIOR_CHOICES.items():
            if (choice := getattr(self, part)) not in (None, *choices):
                raise InputError(f"{part}_prior is {choice!r}. Give {' or '.join(choices)}.")


def with_sampling_prior(
    analysis: Analysis, assumed: AssumedPriors
) -> tuple[dict[str, np.ndarray], str]:
    """The population's variables and ``prior``, and a line on where the prior came from."""
    columns = read_columns(analysis)
    cosmology = None if "prior" in columns else _cosmology(analysis, columns)
    variables = population_variables(columns, cosmology)
    check_values(variables, analysis.name)
    if cosmology is None:
        prior, origin = columns["prior"], "the file's prior column"
    else:
        with np.errstate(all="ignore"):
            prior, origin = _density(analysis, assumed, variables, cosmology)
    check_values({"prior": prior}, analysis.name)
    return variables | {"prior": prior}, origin


def contradicted(analysis: Analysis, choices: Mapping[str, str]) -> list[str]:
    """The parts of the prior, such as ``mass``, on which the file disagrees with ``choices``."""
    columns = read_columns(analysis)
    cosmology = _cosmology(analysis, columns)
    variables = population_variables(columns, cosmology)
    parts = []
    for part, choice in choices.items():
        with suppress(UnknownPrior):
            recorded = _recorded(part, analysis, variables, cosmology)
            if _differ(recorded, _FACTORS[part](_chosen(part, choice), variables, cosmology)):
                parts.append(part)
    return parts


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.ptp(np.log(first / second)) > _TOLERANCE)


def _density(
    analysis: Analysis, assumed: AssumedPriors, variables: Variables, cosmology: Distances
) -> tuple[np.ndarray, str]:
    prior, origins, reasons, options = np.ones_like(variables["redshift"]), [], [], []
    for part, factor in _FACTORS.items():
        try:
            density, origin = _recorded(part, analysis, variables, cosmology), "the file"
        except UnknownPrior as reason:
            choice = getattr(assumed, part)
            if choice is None:
                reasons.append(str(reason))
                options.append(f"--{part}-prior {' or '.join(PRIOR_CHOICES[part])}")
                continue
            density, origin = factor(_chosen(part, choice), variables, cosmology), choice
        prior = prior * density
        origins.append(f"{part}: {origin}")
    if reasons:
        raise InputError(
            f"{analysis.name}: cannot tell the sampling prior: {'; '.join(reasons)}. Give "
            f"{', and '.join(options)} (in Python, distance_prior= and so on), or a table "
            "with a column prior."
        )
    return prior, "; ".join(origins)


def _recorded(
    part: str, analysis: Analysis, variables: Variables, cosmology: Distances
) -> np.ndarray:
    factor = _FACTORS[part]
    if part == "distance" and (choice := _reweighted_to(analysis)):
        return factor(_chosen(part, choice), variables, cosmology)
    # Mixed pools the other labels' rows, so it has a prior only where theirs are all one.
    sources = [analysis]
    if analysis.is_mixed and not _priors(analysis):
        sources = [each for each in analysis.siblings if not each.is_mixed] or sources
    densities = []
    for source in sources:
        priors = _priors(source)
        densities.append(factor(priors, variables, cosmology))
        if part == "distance" and _may_be_cosmo(source, priors):
            raise UnknownPrior(
                "GWTC-2.1 and GWTC-3 record a Euclidean distance prior in both their cosmo "
                "(comoving) and nocosmo (euclidean) files, and this file's name says neither"
            )
    if any(_differ(density, densities[0]) for density in densities[1:]):
        raise UnknownPrior(f"it mixes labels whose {part} priors differ")
    return densities[0]


def _priors(analysis: Analysis) -> dict[str, Call]:
    """The sampled parameters' priors."""
    texts = {name: text for name, text in analysis.priors.items() if _RELEVANT.search(name)}
    texts = texts or split_prior_dict(str(analysis.config.get("prior_dict")))
    calls = {name: parse_call(text) for name, text in texts.items() if _RELEVANT.search(name)}
    return {
        name: call
        for name, call in calls.items()
        if call is not None and call.kind not in ("Constraint", "DeltaFunction")
    }


def _chosen(part: str, choice: str) -> dict[str, Call]:
    return {name: Call(*call) for name, call in PRIOR_CHOICES[part][choice].items()}


def _reweighted_to(analysis: Analysis) -> str | None:
    """The distance prior to which the samples were moved, leaving the recorded one stale."""
    recorded = _REWEIGHTED_TO.get(str(analysis.summary.get("reweighting")))
    is_cosmo = analysis.label is not None and "cosmo" in _name_words(analysis)
    return recorded or ("comoving" if is_cosmo else None)


def _may_be_cosmo(analysis: Analysis, priors: dict[str, Call]) -> bool:
    """Whether this could be a renamed GWTC-2.1 or GWTC-3 file. Those predate bilby 2."""
    return (
        any(each.is_called("C01:Mixed") for each in analysis.siblings)
        and getattr(priors.get("luminosity_distance"), "kind", None) == "PowerLaw"
        and "nocosmo" not in _name_words(analysis)
        and not re.match(r"[2-9]\.", str(analysis.meta("bilby_version")))
    )


def _name_words(analysis: Analysis) -> list[str]:
    names = f"{analysis.path.name} {analysis.path.resolve().name}".lower()
    return re.split(r"[\W_]+", re.sub(r"no[-_]cosmo", "nocosmo", names))


def _cosmology(analysis: Analysis, columns: Variables) -> Distances:
    """The cosmology that turned the file's distances into its redshifts, or that is to."""
    if "redshift" not in columns or "luminosity_distance" not in columns:
        return tabulate(NAMED_COSMOLOGIES[0])
    redshift, distance = (columns[n][:200] for n in ("redshift", "luminosity_distance"))
    prior = _priors(analysis).get("luminosity_distance")
    declared = [prior.arguments.get("cosmology")] if prior else []

    def mismatch(table: Distances) -> float:
        return float(np.median(np.abs(table.luminosity_distance(redshift) / distance - 1)))

    best = min(filter(None, map(distances, [*declared, *NAMED_COSMOLOGIES])), key=mismatch)
    if mismatch(best) > _TOLERANCE:
        raise InputError(
            f"{analysis.name}: its redshifts and distances fit no known cosmology (the nearest "
            f"is {mismatch(best):.0%} off). Give a table without one of the two columns, for "
            "which Planck15 is used, or with a column prior."
        )
    return best
