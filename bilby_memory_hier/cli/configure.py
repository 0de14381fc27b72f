"""bilby_memory_configure: add memory to a gwpopulation_pipe configuration."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..population.bounds import MemoryBounds
from .command import command


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="bilby_memory_configure",
        description="Check a gwpopulation_pipe configuration's events and settings, and write a "
        "copy with the memory model and its two priors. The originals are left alone.",
    )
    parser.add_argument("ini", type=Path, metavar="RUN.ini", help="a working configuration")
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="NEW.ini",
        help="its prior and model files are written beside it",
    )
    for part, default in vars(MemoryBounds()).items():
        parser.add_argument(
            f"--{part}-bounds",
            nargs=2,
            type=float,
            metavar=("LOW", "HIGH"),
            help=f"the flat prior on {part}_memory (default: {default[0]:g} {default[1]:g})",
        )
    parser.add_argument(
        "--export",
        type=Path,
        metavar="FOLDER",
        help="copy the events here in a layout that the pipe reads: for bilby results and tables",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
    args = parser.parse_args(argv)

    from ..population.pipe_setup import configure_pipe

    given = {"mu": args.mu_bounds, "sigma": args.sigma_bounds}
    configure_pipe(
        args.ini,
        args.output,
        bounds={part: limits for part, limits in given.items() if limits},
        export=args.export,
        overwrite=args.overwrite,
    )
    return 0
