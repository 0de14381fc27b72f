"""The reweighter's options. They import nothing slow, and can be written as JSON for a cluster."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from ..core.errors import InputError

PathLike = str | os.PathLike[str]

# These say how a likelihood is rebuilt. The other options decide what is written.
DATA_OPTIONS = (
    *("strain", "psd", "channel", "calibration", "data_dump", "roll_off"),
    *("minimum_frequency", "maximum_frequency", "waveform_arguments", "allow_unproven"),
)


@dataclass(frozen=True)
class Options:
    """The options of `reweight_file`, which describes each, and of ``bilby_memory_reweight``.

    An option that a file has no use for is an error. With ``several_files`` it may be meant for
    another file, so it is only listed in the outcome.
    """

    output: PathLike | None = None
    labels: Sequence[str] = ()
    best_label: bool = False
    slim: bool = False
    template: Any = ()
    strain: Mapping[str, PathLike | Sequence[PathLike]] = field(default_factory=dict)
    psd: Mapping[str, PathLike] = field(default_factory=dict)
    channel: Mapping[str, str] = field(default_factory=dict)
    calibration: Mapping[str, PathLike] = field(default_factory=dict)
    data_dump: PathLike | None = None
    roll_off: float | None = None
    minimum_frequency: float | Mapping[str, float] | None = None
    maximum_frequency: float | Mapping[str, float] | None = None
    waveform_arguments: Mapping[str, Any] = field(default_factory=dict)
    npool: int = 1
    max_samples: int | None = None
    seed: int = 0
    overwrite: bool = False
    allow_unproven: bool = False
    progress: bool = True
    several_files: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.labels, str):
            object.__setattr__(self, "labels", [self.labels])
        counts = [self.npool, *([] if self.max_samples is None else [self.max_samples])]
        if not all(isinstance(count, Integral) and count >= 1 for count in counts):
            raise InputError("npool and max_samples must each be a whole number of 1 or more.")
        if self.seed and self.max_samples is None:
            raise InputError("--seed chooses the samples that --max-samples keeps. Give both.")
        for name in ("strain", "psd", "channel", "calibration"):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must be a dict by detector, as in {{'H1': ...}}.")

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Options":
        """Pick the options out of a public function's ``locals()``. None gives the default."""
        names = (each.name for each in fields(cls))
        return cls(**{name: arguments[name] for name in names if arguments.get(name) is not None})

    @property
    def templates(self) -> list[str]:
        """The names of the templates to write."""
        from ..core.columns import named_templates

        return list(named_templates(self.template))
