"""The options that set the flat priors on the memory."""

import argparse

from ..population.bounds import MemoryBounds


def add_bounds_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    priors = parser.add_argument_group("flat priors on the memory")
    for name, (low, high) in vars(MemoryBounds()).items():
        priors.add_argument(
            f"--{name}-bounds",
            type=float,
            nargs=2,
            metavar=("LOW", "HIGH"),
            help=f"the range of {name}_memory (default: {low:g} {high:g})",
        )
    return priors


def given_bounds(args: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """The keywords of ``MemoryBounds`` that the user set."""
    given = {"mu": args.mu_bounds, "sigma": args.sigma_bounds}
    return {name: pair for name, pair in given.items() if pair}
