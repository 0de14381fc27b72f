"""bilby_memory_forecast: how many events it will take to measure the memory."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .command import command, non_negative_int, positive_float, positive_int, tidy_on_termination
from .fit import FAILED_FIT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bilby_memory_forecast",
        description="Forecast the events needed to measure the memory, by the paper's recipe and "
        "by direct simulation. Adds forecast.json and a figure to the fit's report.",
    )
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="the --outdir of bilby_memory_fit"
    )
    parser.add_argument(
        "--rates",
        type=positive_float,
        nargs="+",
        default=[180.0, 500.0],
        metavar="RATE",
        help="events a year (default: 180 500)",
    )
    parser.add_argument(
        "--gain",
        type=positive_float,
        default=1.0,
        help="multiply each simulated event's memory SNR by this (default: 1)",
    )
    parser.add_argument("--seed", type=non_negative_int, default=0, help="(default: 0)")
    direct = parser.add_argument_group(
        "68% half-widths, given directly", "For the paper's recipe, with or without DIR."
    )
    direct.add_argument("--mu-half-width", type=positive_float, metavar="X", help="of mu_memory")
    direct.add_argument(
        "--variance-half-width", type=positive_float, metavar="X", help="of sigma_memory squared"
    )
    direct.add_argument(
        "--n-events",
        type=positive_int,
        metavar="N",
        help="the events that gave them (default: those of the fit in DIR)",
    )
    return parser


@command
@tidy_on_termination()
def main(argv: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(argv))
    folder = options.pop("folder")

    from ..report.forecast_statements import forecast_text

    if folder is None:
        from ..forecast.catalog import forecast_catalog

        print(forecast_text(forecast_catalog(**options)))
        return 0

    from ..files.fit_files import REPORT
    from ..report.outputs import add_forecast

    forecast = add_forecast(folder, **options)
    print(f"{forecast_text(forecast)}\nReport: {folder / REPORT}")
    if forecast["from_failed_fit"]:
        print("error: this forecast rests on a joint fit that failed.", file=sys.stderr)
        return FAILED_FIT
    return 0
