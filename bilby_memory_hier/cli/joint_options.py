"""The options of bilby_memory_fit that belong to a joint fit."""

import argparse
from typing import Any

from ..core.errors import InputError
from ..core.joint.backends import BACKENDS
from ..population.joint.settings import SAMPLERS, JointSettings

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


def add_joint_arguments(parser: argparse.ArgumentParser) -> None:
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


def joint_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for ``fit_joint``, checked before any data are read."""
    options = {name: getattr(args, name) for name in ("sampler", "backend", *_JOINT_NUMBERS)}
    for name, value in options.items():
        if value != getattr(JointSettings, name) and not args.injections:
            raise InputError(f"--{name.replace('_', '-')} is for a joint fit. Give --injections.")
    if args.injections:
        JointSettings(**options).check_installed()
    return options
