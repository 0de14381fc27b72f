"""The options of ``bilby_memory_fit`` that apply to the joint fit."""

import argparse
import dataclasses
from typing import Any

from ..core.joint.backends import BACKENDS
from ..population.joint.settings import SAMPLERS, JointSettings

_NUMBERS = {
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
        help="numpy: the CPU (the default); jax: a GPU if JAX has one; jax-gpu, cupy: a GPU",
    )
    for name, (kind, text) in _NUMBERS.items():
        default = getattr(defaults, name)
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            default=default,
            metavar="N" if kind is int else "X",
            help=text if default is None else f"{text} (default: {default})",
        )


def joint_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for ``fit_joint``. Call it before reading data: it checks that they can run."""
    settings = JointSettings(**{n: getattr(args, n) for n in ("sampler", "backend", *_NUMBERS)})
    settings.gpu()
    return {n: value for n, value in dataclasses.asdict(settings).items() if n != "progress"}
