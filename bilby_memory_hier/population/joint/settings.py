"""The joint fit's options. This is quick to import, for the command's help."""

from dataclasses import dataclass
from typing import Literal

from ...core.errors import InputError
from ...core.joint.backends import array_library, require

SAMPLERS = ("numpyro", "dynesty")

# Split R-hat needs two chains of four draws, and dynesty twice as many points as dimensions.
_LEAST = {"chains": 2, "warmup": 12, "draws": 4, "live_points": 40, "npool": 1}
_OWN_OPTIONS = {
    "numpyro": ("chains", "warmup", "draws", "target_acceptance"),
    "dynesty": ("live_points",),
}


@dataclass(frozen=True)
class JointSettings:
    """``warmup`` and ``draws`` are per chain. Without ``draws``, chains run until they converge."""

    sampler: str = "numpyro"
    backend: str = "numpy"
    chains: int = 4
    warmup: int = 300
    draws: int | None = None
    target_acceptance: float = 0.7
    live_points: int = 500
    npool: int = 1
    event_threshold: float | None = None
    selection_threshold: float | None = None
    max_variance: float = 1.0
    memory: bool | Literal["auto"] = "auto"
    progress: bool = True

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise InputError(
                f"Unknown sampler {self.sampler!r}. Choose from {', '.join(SAMPLERS)}."
            )
        if self.memory not in ("auto", True, False):
            raise InputError(f'memory must be "auto", True or False, not {self.memory!r}.')
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if value is not None and value < least:
                raise InputError(
                    f"--{name.replace('_', '-')} must be {least} or more, not {value}."
                )
        if not 0 < self.target_acceptance < 1:
            raise InputError(
                f"--target-acceptance must lie between 0 and 1, not {self.target_acceptance}."
            )
        if not self.max_variance > 0:
            raise InputError(f"--max-variance must be positive, not {self.max_variance}.")
        for sampler, names in _OWN_OPTIONS.items():
            for name in names:
                if sampler != self.sampler and getattr(self, name) != getattr(JointSettings, name):
                    raise InputError(f"--{name.replace('_', '-')} is for --sampler {sampler}.")
        if self.npool > 1 and (self.sampler, self.backend) != ("dynesty", "numpy"):
            raise InputError(
                "--npool is for --sampler dynesty on the numpy backend. NUTS runs its chains side "
                "by side on the cores at hand."
            )

    @property
    def thresholds(self) -> tuple[float | None, float | None]:
        return self.event_threshold, self.selection_threshold

    def check_installed(self) -> None:
        """Raise an InputError if the sampler or the backend is not available on this machine."""
        array_library(self.backend)
        if self.sampler == "numpyro":
            require("numpyro", "jax", "The default sampler")
            if self.backend == "cupy":
                raise InputError("NUTS needs JAX. Use --backend jax-gpu, or --sampler dynesty.")
