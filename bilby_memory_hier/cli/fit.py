"""bilby_memory_fit: the population of memory amplitudes, its checks and its report."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.joint.backends import BACKENDS
from ..population.bounds import MemoryBounds
from ..population.joint.settings import SAMPLERS, JointSettings
from .catalog_options import add_catalog_arguments, load_inputs
from .command import add_bounds_arguments, command, given_bounds, non_negative_int

FAILED_FIT = 3

_JOINT_NUMBERS = {
    "chains": (int, "NUTS chains, which run side by side on the cores at hand"),
    "warmup": (int, "warm-up steps of each chain"),
    "draws": (int, "draws of each chain (default: 500 at a time until converged, at most 6 times)"),
    "target_acceptance": (float, "NUTS's mean acceptance; raise it to cure divergences"),
    "live_points": (int, "dynesty's live points"),
    "event_threshold": (
        float,
        "penalise fewer effective samples in any event (default: the number of events; 0: never)",
    ),
    "selection_threshold": (
        float,
        "penalise fewer effective injections (default: 4 times the number of events; 0: never)",
    ),
    "max_variance": (float, "fail if the log likelihood's median Monte Carlo variance is larger"),
}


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
        help="where to write; an earlier fit there is replaced (default: memory_fit)",
    )
    parser.add_argument("--seed", type=non_negative_int, default=0, help="(default: 0)")
    priors = add_bounds_arguments(parser)
    priors.add_argument(
        "--scaled-bounds",
        action="store_true",
        help="the paper's Table 1: 1.5 times the largest memory_amplitude_mean of any sample",
    )
    add_catalog_arguments(parser)
    group = parser.add_argument_group("joint fit (with --injections)")
    defaults = JointSettings()
    group.add_argument(
        "--sampler",
        type=lambda text: "numpyro" if text.lower() == "nuts" else text.lower(),
        choices=SAMPLERS,
        default=defaults.sampler,
        help="numpyro runs NUTS (the default); dynesty also gives an evidence",
    )
    group.add_argument(
        "--backend",
        type=str.lower,
        choices=BACKENDS,
        default=defaults.backend,
        help="numpy: compiled, on the CPU (the default); jax: a GPU, else the CPU without Numba; "
        "jax-gpu, cupy: a GPU",
    )
    for name, (kind, text) in _JOINT_NUMBERS.items():
        default = getattr(defaults, name)
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            default=default,
            metavar="N" if kind is int else "X",
            help=text if default is None else f"{text} (default: {default})",
        )
    return parser


def _joint_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for ``fit_joint``, checked before any data are read."""
    options = {name: getattr(args, name) for name in ("sampler", "backend", *_JOINT_NUMBERS)}
    for name, value in options.items():
        if value != getattr(JointSettings, name) and not args.injections:
            raise InputError(f"--{name.replace('_', '-')} is for a joint fit. Give --injections.")
    if args.injections:
        JointSettings(**options).check_installed()
    return options


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    given = given_bounds(args)
    bounds = MemoryBounds(**given)
    if args.scaled_bounds and given:
        raise InputError("--scaled-bounds sets both ranges. Drop it, or the other bounds.")
    options = _joint_options(args)
    catalog, injections = load_inputs(args)
    if args.scaled_bounds:
        bounds = MemoryBounds.scaled(catalog.posteriors)

    from ..files.fit_folder import REPORT
    from ..report.outputs import write_fit
    from ..report.statements import fit_text

    summary = write_fit(
        catalog,
        args.outdir,
        bounds=bounds,
        seed=args.seed,
        injections=injections,
        joint_options=options,
    )
    print(f"{fit_text(summary)}\nReport: {args.outdir / REPORT}")
    problems = summary["joint"]["problems"] if summary["joint"] else []
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return FAILED_FIT if problems else 0
