"""Found injections in gwpopulation's form, from one file or from one file for each run."""

from collections.abc import Iterable
from itertools import combinations, product
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...files.folders import Files, expand_files
from ..catalog import Catalog
from ..event_samples import event_metadata, event_name
from ..sampling_priors.conversion import checked_parameters
from ..thresholds import FAR_THRESHOLD, SNR_THRESHOLD
from .campaign import HDF5_SUFFIXES, Campaign, read_campaign
from .observing_runs import Span, event_span, outside_runs_reason, overlap, whole_runs

_MOST_OVERLAP_SECONDS = 86400


def load_injections(
    path: Files,
    far_threshold: float | None = None,
    snr_threshold: float | None = None,
    *,
    parameters: Iterable[str] | None = None,
) -> dict[str, Any]:
    r"""Read the found injections, in the form that gwpopulation's ``ResamplingVT`` takes.

    They estimate the fraction of a population that is detected:

    .. math::

        \xi(\Lambda) = \frac{1}{N_{\rm generated}} \sum_{j \in {\rm found}}
        \frac{p(\theta_j | \Lambda)}{p_{\rm draw}(\theta_j)}

    Parameters
    ----------
    path : path or list of paths
        The LVK's HDF5 files, or gwpopulation's own dict as a pickle or a table. No code in a pickle
        is run. Several files, such as one for each observing run, must cover separate times, and
        each counts by its analysis time.
    far_threshold : float, optional
        An injection is found if any search gives it a false-alarm rate below this, per year: 1 by
        default.
    snr_threshold : float, optional
        One that no search saw, as in O1 and O2, is found if its SNR is above this: 10 by default.
    parameters : list of str, optional
        The variables that the population model is written in, as for `load_posteriors`. By default
        they are ``mass_1`` (in the source frame), ``mass_ratio``, ``redshift``, ``a_1``, ``a_2``,
        ``cos_tilt_1`` and ``cos_tilt_2``.

    Returns
    -------
    dict
        An array for each variable, ``prior`` (the draw density in those variables),
        ``total_generated``, and ``analysis_time`` in years.
    """
    names = checked_parameters(parameters)
    return _combine(_read_all(path, far_threshold, snr_threshold), names)


def injections_for(
    catalog: Catalog,
    path: Files,
    far_threshold: float | None = None,
    snr_threshold: float | None = None,
    parameters: Iterable[str] | None = None,
) -> dict[str, Any]:
    """`load_injections` for a catalog: apply its mass cut, and check its events' observing runs.

    The cuts and any notes are recorded in the catalog.
    """
    from ...core.joint.normalisation import MAXIMUM_MASS

    names, has_rates = checked_parameters(parameters), "far_table" in catalog.cuts
    campaigns = _read_all(path, far_threshold, snr_threshold, rate_has_other_use=has_rates)
    rate = FAR_THRESHOLD if far_threshold is None else far_threshold
    catalog.cuts.update(
        injections=[str(each.file.path) for each in campaigns],
        far_threshold=rate,
        snr_threshold=SNR_THRESHOLD if snr_threshold is None else snr_threshold,
    )
    if uncut := [each.file.path for each in campaigns if not each.detection.columns]:
        catalog.note(
            f"{uncut[0]} holds injections that were already cut. They must have passed the same "
            "cut as the events, which cannot be checked."
        )
    elif not has_rates:
        catalog.note(
            f"Every event is taken to have a false-alarm rate below {rate:g} per year, "
            "like the injections. Give --far-table to apply that cut."
        )
    if untimed := [str(each.file.path) for each in campaigns if not each.stretches]:
        catalog.note(f"{untimed[0]} gives no times, so the events' observing runs are not checked.")
    else:
        _check_runs(catalog, whole_runs([span for each in campaigns for span in each.stretches]))
    heaviest = max(each.found.values["mass_1"].max() for each in campaigns)
    if parameters is None and heaviest < MAXIMUM_MASS / 2:
        catalog.note(
            f"The found injections end at {heaviest:.0f} solar masses and the model at "
            f"{MAXIMUM_MASS:g}, so heavier binaries count as undetectable. The LVK's mixture "
            "files cover the whole range."
        )
    return _combine(campaigns, names, catalog.cuts.get("mass_cut", 0))


def _check_runs(catalog: Catalog, runs: dict[str, Span]) -> None:
    times = {
        event_name(event, index): event_metadata(event).get("time")
        for index, event in enumerate(catalog.posteriors)
    }
    reasons = {name: outside_runs_reason(name, time, runs) for name, time in times.items()}
    if outside := [name for name in times if reasons[name]]:
        raise InputError(
            f"{reasons[outside[0]]}: {', '.join(outside)}. Give injections that cover the time, "
            f"or add --ignore {' '.join(outside)}"
        )
    if undated := [name for name, time in times.items() if event_span(name, time) is None]:
        catalog.note(
            f"{len(undated)} events, such as {undated[0]}, have no date in their name and no "
            "geocent_time, so their observing runs are not checked."
        )


def _read_all(
    path: Files,
    far_threshold: float | None,
    snr_threshold: float | None,
    rate_has_other_use: bool = False,
) -> list[Campaign]:
    """Read every file. Refuse files that overlap in time, and a threshold that cuts nothing."""
    rate = FAR_THRESHOLD if far_threshold is None else far_threshold
    snr = SNR_THRESHOLD if snr_threshold is None else snr_threshold
    if not (rate > 0 and snr > 0):
        raise InputError("the thresholds on false-alarm rate and on SNR must be positive.")
    paths = sorted(expand_files(path, suffixes=HDF5_SUFFIXES))
    campaigns = [read_campaign(each, rate, snr) for each in paths]
    uses_rate = rate_has_other_use or any(each.detection.uses_rate for each in campaigns)
    uses_snr = any(each.detection.uses_snr for each in campaigns)
    # A default may be spelt out for a release that lacks its column, but not if nothing is cut.
    is_cut = any(each.detection.columns for each in campaigns)
    for option, given, default, is_used, lack in (
        ("--far-threshold", far_threshold, FAR_THRESHOLD, uses_rate, "false-alarm rates"),
        (
            "--snr-threshold",
            snr_threshold,
            SNR_THRESHOLD,
            uses_snr,
            "injections that are found by SNR",
        ),
    ):
        if given is not None and not is_used and not (is_cut and given == default):
            raise InputError(f"{option} has nothing to cut: {paths[0]} has no {lack}. Drop it.")
    for first, second in combinations(campaigns, 2):
        shared = [overlap(*pair) for pair in product(first.stretches, second.stretches)]
        if max(shared, default=0) > _MOST_OVERLAP_SECONDS or np.array_equal(
            first.found.values["mass_1"], second.found.values["mass_1"]
        ):
            raise InputError(
                f"{first.file.path} and {second.file.path} cover the same time, which would be "
                "counted twice. Give one file for each run, or the release's mixture file."
            )
    return campaigns


def _combine(
    campaigns: list[Campaign], names: tuple[str, ...], least_mass: float = 0
) -> dict[str, Any]:
    """Join the files into one set of injections, in which each counts by its analysis time.

    ``prior`` is rescaled so that ``T xi = sum_k (T_k / N_k) sum_j p(j) / p_draw(j)``, over the
    files k.
    """
    for each in campaigns:
        if each.file.years is None and len(campaigns) > 1:
            raise InputError(f"{each.file.path} needs analysis_time, to be weighed beside others.")
    generated = sum(each.file.total_generated for each in campaigns)
    # gwpopulation too takes one year where none is given.
    years = [each.file.years or 1.0 for each in campaigns]
    largest = max(each.found.spin_limits for each in campaigns)
    parts = []
    for each, own_years in zip(campaigns, years, strict=True):
        each.found.largest = largest
        part = each.found.in_variables(names)
        part["prior"] *= (each.file.total_generated / generated) * (sum(years) / own_years)
        if least_mass:
            passes = each.found.column("mass_2") > least_mass
            part = {name: column[passes] for name, column in part.items()}
        parts.append(part)
        each.found.values.clear()
    arrays = {name: np.concatenate([p.pop(name) for p in parts]) for name in (*names, "prior")}
    return arrays | {"total_generated": generated, "analysis_time": sum(years)}
