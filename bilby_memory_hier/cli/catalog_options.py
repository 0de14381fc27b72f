"""The options that say which events and injections a fit takes."""

import argparse
from typing import TYPE_CHECKING, Any

from ..population.sampling_priors.choices import PRIOR_CHOICES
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
    selection = parser.add_argument_group("selection effects")
    selection.add_argument(
        "--injections",
        **several,
        metavar="FILE",
        help="search sensitivity injections, one file or one for each run: makes the fit joint",
    )
    selection.add_argument(
        "--far-threshold",
        type=positive_float,
        default=1.0,
        metavar="RATE",
        help="events and injections need a false-alarm rate below this, per year (default: 1)",
    )
    selection.add_argument(
        "--snr-threshold",
        type=positive_float,
        default=10.0,
        metavar="SNR",
        help="injections that no search saw (O1, O2) need an SNR above this (default: 10)",
    )
    priors = parser.add_argument_group(
        "sampling priors", "For a joint fit, and only for files that do not record their own."
    )
    for part, choices in PRIOR_CHOICES.items():
        priors.add_argument(f"--{part}-prior", choices=list(choices))


def load_inputs(args: argparse.Namespace) -> tuple["Catalog", dict[str, Any] | None]:
    """The events, and the found injections if the fit is joint."""
    from ..population.catalog import load_catalog

    catalog = load_catalog(
        args.files,
        labels=args.label or (),
        events=args.events,
        ignore=args.ignore or (),
        far_table=args.far_table,
        far_threshold=args.far_threshold,
        population=bool(args.injections),
        mass_prior=args.mass_prior,
        distance_prior=args.distance_prior,
        spin_prior=args.spin_prior,
        alternatives=True,
    )
    if not args.injections:
        return catalog, None
    from ..population.injections.load import injections_for

    return catalog, injections_for(catalog, args.injections, args.far_threshold, args.snr_threshold)
