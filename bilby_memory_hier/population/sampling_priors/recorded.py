"""Each event's sampling prior: from its own file or, where that has none, from the user."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ...core.columns import SOURCE_COLUMNS
from ...core.errors import InputError
from ...files.results.prior_text import Call, parse_call, split_prior_dict
from ...files.results.read import Analysis
from .choices import PRIOR_CHOICES
from .conversion import ALIGNED_SPINS, COMPONENT_SPINS, Binaries
from .cosmology import NAMED_COSMOLOGIES, Distances, distances, tabulate
from .densities import (
    UnknownPrior,
    Variables,
    distance_density,
    largest_spins,
    mass_density,
    spin_density,
)
from .spins import isotropic_density
from .variables import (
    check_values,
    population_variables,
    read_columns,
    spin_columns,
    spin_names,
    spin_variables,
)

_FACTORS: dict[str, Callable[..., np.ndarray]] = {
    "mass": mass_density,
    "distance": distance_density,
    "spin": spin_density,
}
# What PESummary's `reweighting` entry leaves as the distance prior.
_REWEIGHTED_TO = {"uniform_in_comoving_volume": "comoving", "uniform_in_volume": "euclidean"}
_RELEVANT = re.compile(r"mass|luminosity_distance|redshift|^(a|chi)_[12]$|tilt_[12]$")
# Densities or distances that differ by less than this fraction, as Planck's cosmologies do, count
# as the same.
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


@dataclass
class SamplingPrior:
    """An event's samples with their prior, and where each part of that came from."""

    binaries: Binaries
    origin: str
    # The parts, such as ``mass``, for which the user's choice was used, and those for which the
    # file's own prior overruled it.
    assumed: set[str] = field(default_factory=set)
    overruled: set[str] = field(default_factory=set)


def sampling_prior(
    analysis: Analysis, assumed: AssumedPriors, parameters: Collection[str] = SOURCE_COLUMNS
) -> SamplingPrior:
    """The prior of a run that is to be fitted with a population in ``parameters``."""
    columns = read_columns(analysis)
    if "prior" in columns and "mass_ratio" not in columns:
        raise InputError(
            f"{analysis.name} has a column prior and no mass_ratio, so the prior may be a density "
            "in the secondary's mass. Add mass_ratio, and give the prior in mass_1 and that."
        )
    cosmology = None if "prior" in columns else _cosmology(analysis, columns)
    variables = population_variables(columns, cosmology)
    if cosmology is not None:
        variables = _without_fixed_spins(variables, _priors(analysis))
    check_values(variables, analysis.name)
    binaries = Binaries(variables, spin_names(variables), analysis.name, None, cosmology)
    # Raise for a missing spin variable first, since giving a prior would not fix that.
    for name in spin_names(parameters):
        binaries.column(name)
    found = SamplingPrior(binaries, "the file's prior column")
    with np.errstate(all="ignore"):
        if cosmology is None:
            variables["prior"] = columns["prior"]
            found.overruled = {part for part in PRIOR_CHOICES if getattr(assumed, part)}
        else:
            binaries.largest = largest_spins(_priors(analysis))
            variables["prior"] = _density(found, analysis, assumed, bool(spin_names(parameters)))
    check_values({"prior": variables["prior"]}, analysis.name)
    return found


def lighter_masses(analysis: Analysis) -> np.ndarray:
    """Each sample's lighter mass, in the source frame."""
    if "mass_2_source" in analysis.columns:
        masses = analysis.read(["mass_2_source"]).to_numpy(dtype=float).ravel()
    else:
        columns = read_columns(analysis, spins=False)
        cosmology = None if "redshift" in columns else tabulate(NAMED_COSMOLOGIES[0])
        variables = population_variables(columns, cosmology)
        masses = variables["mass_1"] * np.minimum(variables["mass_ratio"], 1)
    check_values({"mass_2": masses}, analysis.name)
    return masses


def contradicted(analysis: Analysis, choices: Mapping[str, str]) -> list[str]:
    """The parts of the prior, such as ``mass``, on which the file disagrees with ``choices``."""
    binaries, parts = _without_prior(analysis), []
    for part, choice in choices.items():
        with suppress(UnknownPrior):
            if _differ(_recorded(part, analysis, binaries), _assumed(part, choice, binaries)):
                parts.append(part)
    return parts


def column_contradicts(analysis: Analysis, choices: Mapping[str, str]) -> bool:
    """Whether the file has a ``prior`` column that is not the product of ``choices``."""
    if {"prior", "ln_prior"}.isdisjoint(analysis.columns):
        return False
    binaries = _without_prior(analysis)
    factors = [_assumed(part, choice, binaries) for part, choice in choices.items()]
    return _differ(read_columns(analysis)["prior"], np.prod(factors, axis=0))


def check_not_aligned(analysis: Analysis, parameters: Collection[str]) -> None:
    """Refuse an aligned-spin run for a population of tilts, magnitudes or ``chi_p``."""
    spins = analysis.read(spin_columns(set(analysis.columns)))
    values = spin_variables({name: spins[name].to_numpy(dtype=float) for name in spins})
    if spin_names(values) == ALIGNED_SPINS and set(parameters) & {*COMPONENT_SPINS, "chi_p"}:
        raise InputError(
            f"{analysis.name} has aligned spins, which the pipe would take as precessing. Fit "
            "chi_eff or no spins, or add the event to `ignore`."
        )


def _without_prior(analysis: Analysis) -> Binaries:
    columns = read_columns(analysis)
    cosmology = _cosmology(analysis, columns)
    variables = population_variables(columns, cosmology)
    return Binaries(variables, spin_names(variables), analysis.name, None, cosmology)


def _without_fixed_spins(
    variables: dict[str, np.ndarray], priors: Mapping[str, Call]
) -> dict[str, np.ndarray]:
    """Drop the spin variables that the run held fixed, which have no density."""
    fixed = {
        name
        for name in spin_names(variables)
        if len(variables[name]) > 1 and not np.ptp(variables[name])
        if {name, name.removeprefix("cos_")}.isdisjoint(priors)
    }
    return {name: values for name, values in variables.items() if name not in fixed}


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two densities differ by more than a constant factor."""
    return bool(np.ptp(np.log(first / second)) > _TOLERANCE)


def _density(
    found: SamplingPrior, analysis: Analysis, assumed: AssumedPriors, models_spins: bool
) -> np.ndarray:
    """The product of the mass, distance and spin priors. Their origins are noted in ``found``."""
    binaries = found.binaries
    prior, origins, reasons, options = np.ones_like(binaries.values["redshift"]), [], [], []
    for part in _FACTORS:
        choice = getattr(assumed, part)
        try:
            density, origin = _recorded(part, analysis, binaries), "the file"
        except UnknownPrior as reason:
            if choice is not None:
                density, origin = _assumed(part, choice, binaries), choice
                found.assumed.add(part)
            elif part == "spin" and not models_spins:
                density, origin = _assumed(part, "component", binaries), "as sampled"
            else:
                reasons.append(str(reason))
                options.append(f"--{part}-prior {' or '.join(PRIOR_CHOICES[part])}")
                continue
        else:
            if choice is not None and _differ(density, _assumed(part, choice, binaries)):
                found.overruled.add(part)
        prior = prior * density
        origins.append(f"{part}: {origin}")
    if reasons:
        raise InputError(
            f"{analysis.name}: cannot tell the sampling prior: {'; '.join(reasons)}. Give "
            f"{', and '.join(options)} (in Python, distance_prior= and so on), or a table "
            "with a column prior."
        )
    found.origin = "; ".join(origins)
    return prior


def _assumed(part: str, choice: str, binaries: Binaries) -> np.ndarray:
    """One part of the prior, as the user's ``choice`` gives it."""
    if part == "spin" and not set(binaries.spins) <= set(COMPONENT_SPINS):
        return np.asarray(isotropic_density(binaries.spins, binaries.values, binaries.spin_limits))
    priors = {name: Call(*call) for name, call in PRIOR_CHOICES[part][choice].items()}
    return _FACTORS[part](priors, binaries.values, binaries.cosmology)


def _recorded(part: str, analysis: Analysis, binaries: Binaries) -> np.ndarray:
    """One part of the prior, as the file records it. Raises ``UnknownPrior`` if it does not."""
    if part == "distance" and (choice := _reweighted_to(analysis)):
        return _assumed(part, choice, binaries)
    # A Mixed label pools the other labels' rows, so it has a prior only if theirs agree.
    sources = [analysis]
    if analysis.is_mixed and not _priors(analysis):
        sources = [each for each in analysis.siblings if not each.is_mixed] or sources
    densities = []
    for source in sources:
        priors = _priors(source)
        densities.append(_FACTORS[part](priors, binaries.values, binaries.cosmology))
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


def _reweighted_to(analysis: Analysis) -> str | None:
    """The distance prior that the samples were reweighted to after sampling, if any."""
    recorded = _REWEIGHTED_TO.get(str(analysis.summary.get("reweighting")))
    is_cosmo = analysis.label is not None and "cosmo" in _name_words(analysis)
    return recorded or ("comoving" if is_cosmo else None)


def _may_be_cosmo(analysis: Analysis, priors: dict[str, Call]) -> bool:
    """Whether this could be a renamed GWTC-2.1 or GWTC-3 file. Those predate bilby 2."""
    return (
        any(":c01:mixed:" in f":{label.lower()}:" for label in analysis.file_labels)
        and getattr(priors.get("luminosity_distance"), "kind", None) == "PowerLaw"
        and "nocosmo" not in _name_words(analysis)
        and not re.match(r"[2-9]\.", str(analysis.meta("bilby_version")))
    )


def _name_words(analysis: Analysis) -> list[str]:
    names = f"{analysis.path.name} {analysis.path.resolve().name} {analysis.original_name}".lower()
    return re.split(r"[\W_]+", re.sub(r"no[-_]cosmo", "nocosmo", names))


def _cosmology(analysis: Analysis, columns: Variables) -> Distances:
    """The cosmology that relates the file's distances and redshifts, or else Planck15."""
    if "redshift" not in columns or "luminosity_distance" not in columns:
        return tabulate(NAMED_COSMOLOGIES[0])
    # Both rise together, so their quantiles pair up, whatever the order of the rows.
    step = len(columns["redshift"]) // 200 + 1
    redshift, distance = (np.sort(columns[n])[::step] for n in ("redshift", "luminosity_distance"))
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
