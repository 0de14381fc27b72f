"""What every command shares: the log on stderr, errors without tracebacks, checked options."""

import argparse
import functools
import logging
import math
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..core.errors import InputError
from ..population.bounds import MemoryBounds

Main = Callable[[Sequence[str] | None], int]


def command(main: Main) -> Callable[..., int]:
    """Decorate a ``main`` to show the log, and to turn bad input into a message and a status."""

    @functools.wraps(main)
    def guarded(argv: Sequence[str] | None = None) -> int:
        log, handler = logging.getLogger("bilby_memory_hier"), logging.StreamHandler(sys.stderr)
        level, propagate = log.level, log.propagate
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        # A handler that another library gave the root logger would repeat each line.
        log.propagate = False
        try:
            return main(argv)
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
            return 130
        finally:
            log.removeHandler(handler)
            log.setLevel(level)
            log.propagate = propagate

    return guarded


class _Terminated(KeyboardInterrupt):
    """SIGTERM, as the exception that all code already treats as a request to stop."""


@contextmanager
def tidy_on_termination() -> Iterator[None]:
    """On SIGTERM, run the block's clean-up before the signal ends the process."""
    owner = os.getpid()

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # A forked worker has the handler too, and has nothing of ours to clean up.
        if os.getpid() != owner:
            signal.raise_signal(signal.SIGTERM)
        raise _Terminated

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def non_negative_int(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"must be 0 or more, not {text}")
    return int(text)


def positive_float(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a positive number, not {text}")
    return float(text)


def key_values(values: list[str], option: str) -> dict[str, str]:
    for value in values:
        if not re.match(r"\+?[\w.]+\s*=\s*\S", value):
            raise InputError(f"{option} takes KEY=VALUE, not {value!r}.")
    return {key.strip(): text.strip() for key, _, text in (v.partition("=") for v in values)}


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
