"""bilby_memory_fit: the population of memory amplitudes, its checks and its report."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..files.fit_files import REPORT, check_outdir
from ..population.bounds import MemoryBounds
from .catalog_options import add_catalog_arguments, load_inputs
from .command import (
    add_bounds_arguments,
    command,
    given_bounds,
    non_negative_int,
    tidy_on_termination,
)
from .joint_options import add_joint_arguments, joint_request

FAILED_FIT = 3


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bilby_memory_fit",
        description="Fit the mean and the spread of the memory amplitude across a catalog. "
        "Writes summary.json, a bilby result and report.html.",
        epilog=f"The exit status is {FAILED_FIT} if a joint fit was written but cannot be trusted.",
    )
    # Before Python 3.13, argparse takes -1e3 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument(
        "--outdir",
        type=Path,
        default=Path("memory_fit"),
        metavar="DIR",
        help="where to write; only an earlier fit there is replaced (default: memory_fit)",
    )
    parser.add_argument("--seed", type=non_negative_int, default=0, help="(default: 0)")
    priors = add_bounds_arguments(parser)
    priors.add_argument(
        "--scaled-bounds",
        action="store_true",
        help="the paper's Table 1: 1.5 times the largest memory_amplitude_mean of any sample",
    )
    add_catalog_arguments(parser)
    add_joint_arguments(parser)
    return parser


@command
@tidy_on_termination()
def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    given = given_bounds(args)
    if args.scaled_bounds and given:
        raise InputError("--scaled-bounds sets both ranges. Drop it, or the other bounds.")
    joint = joint_request(args)
    bounds = MemoryBounds(**joint.bounds)
    check_outdir(args.outdir, joint=bool(args.injections or joint.population))
    catalog, injections = load_inputs(args, joint.variables, joint.population is not None)
    if args.scaled_bounds:
        bounds = MemoryBounds.scaled(catalog.posteriors, args.template)

    from ..report.outputs import write_fit
    from ..report.statements import fit_text

    summary = write_fit(
        catalog,
        args.outdir,
        bounds=bounds,
        seed=args.seed,
        template=args.template,
        injections=injections,
        joint_options=joint.options,
        population=joint.population,
    )
    print(f"{fit_text(summary)}\nReport: {args.outdir / REPORT}")
    problems = summary["joint"]["problems"] if summary["joint"] else []
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return FAILED_FIT if problems else 0
