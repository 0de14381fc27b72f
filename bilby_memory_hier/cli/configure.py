"""bilby_memory_configure: add memory to a gwpopulation_pipe configuration."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .catalog_options import add_template_argument
from .command import add_bounds_arguments, command, given_bounds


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
    parser.add_argument(
        "--export",
        type=Path,
        metavar="FOLDER",
        help="copy the events here in a layout that the pipe reads: for bilby results and tables",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
    add_template_argument(parser)
    add_bounds_arguments(parser)
    args = parser.parse_args(argv)

    from ..population.pipe.configure import configure_pipe

    bounds = given_bounds(args)
    advice = configure_pipe(
        args.ini,
        args.output,
        bounds=bounds,
        export=args.export,
        overwrite=args.overwrite,
        template=args.template,
    )
    print(advice)
    return 0
