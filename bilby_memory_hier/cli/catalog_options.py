"""The options that say which events and injections a fit takes."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..population.sampling_priors.choices import PRIOR_CHOICES
from ..population.thresholds import FAR_THRESHOLD, MASS_CUT, SNR_THRESHOLD
from .command import positive_float

if TYPE_CHECKING:
    from ..population.catalog import Catalog


def add_catalog_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="reweighted results, tables, or folders of them"
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    events = parser.add_argument_group("events")
    events.add_argument(
        "--label",
        **several,
        help="the PESummary labels or models to use, best first (default: the paper's order)",
    )
    events.add_argument("--events", **several, metavar="NAME", help="use only these events")
    events.add_argument("--ignore", **several, metavar="NAME", help="leave out these events")
    events.add_argument(
        "--far-table",
        metavar="FILE",
        help="event names and false-alarm rates, such as GWOSC's event list, to cut at "
        "--far-threshold",
    )
    events.add_argument(
        "--mass-cut",
        type=positive_float,
        nargs="?",
        const=MASS_CUT,
        metavar="MASS",
        help="leave out events unless the 1%% quantile of the lighter source-frame mass is above "
        f"this (the paper's {MASS_CUT:g} solar masses, if no number follows)",
    )
    add_template_argument(events)
    selection = parser.add_argument_group("selection effects")
    selection.add_argument(
        "--injections",
        **several,
        metavar="FILE",
        help="search sensitivity injections (the LVK's files, or gwpopulation's dict as a pickle "
        "or a table), one file or one for each run: makes the fit joint",
    )
    selection.add_argument(
        "--far-threshold",
        type=positive_float,
        metavar="RATE",
        help="events and injections need a false-alarm rate below this, per year "
        f"(default: {FAR_THRESHOLD:g})",
    )
    selection.add_argument(
        "--snr-threshold",
        type=positive_float,
        metavar="SNR",
        help="injections that no search saw (O1, O2) need an SNR above this "
        f"(default: {SNR_THRESHOLD:g})",
    )
    priors = parser.add_argument_group(
        "sampling priors", "For a joint fit, and only for files that do not record their own."
    )
    for part, choices in PRIOR_CHOICES.items():
        priors.add_argument(f"--{part}-prior", choices=list(choices))


def add_template_argument(parser: Any) -> None:
    parser.add_argument(
        "--template",
        default="completed",
        metavar="NAME",
        help="the memory's template: completed (the default), paper, or another that the events "
        "were reweighted with",
    )


def load_inputs(
    args: argparse.Namespace, parameters: Sequence[str] | None = None, population: bool = False
) -> tuple["Catalog", dict[str, Any] | None]:
    """The events, in order of name, and the found injections if the fit is joint.

    ``parameters`` are the variables of the population model, if it is not the paper's.
    ``population`` asks for the events' variables and priors even without injections.
    """
    from ..population.catalog import load_catalog

    if args.snr_threshold is not None and not args.injections:
        raise InputError("--snr-threshold has nothing to cut. Give --injections, or drop it.")
    for_injections_alone = args.injections and not args.far_table
    catalog = load_catalog(
        args.files,
        labels=args.label or (),
        events=args.events,
        ignore=args.ignore or (),
        far_table=args.far_table,
        far_threshold=None if for_injections_alone else args.far_threshold,
        mass_cut=args.mass_cut,
        template=args.template,
        population=population or bool(args.injections),
        parameters=parameters,
        mass_prior=args.mass_prior,
        distance_prior=args.distance_prior,
        spin_prior=args.spin_prior,
        alternatives=True,
    )
    catalog.sort()
    if not args.injections:
        return catalog, None
    from ..population.injections.coverage import check_coverage
    from ..population.injections.load import injections_for

    thresholds = args.far_threshold, args.snr_threshold
    injections = injections_for(catalog, args.injections, *thresholds, parameters)
    check_coverage(catalog.posteriors, injections)
    return catalog, injections
