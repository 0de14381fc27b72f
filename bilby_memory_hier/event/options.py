"""What a user can tell the reweighter. Light to import, and plain enough for JSON."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from ..core.errors import InputError

PathLike = str | os.PathLike[str]

# These decide what is written. The others say how the likelihood is rebuilt.
WRITING_OPTIONS = {
    *("output", "labels", "best_label", "slim", "template", "npool"),
    *("max_samples", "seed", "overwrite", "progress"),
}


@dataclass(frozen=True)
class Options:
    """The command's options under the same names. Mappings are by detector.

    With ``several_files``, an option that this file has no use for may be meant for another, and
    is listed in the outcome. Otherwise it is refused.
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
    def from_keywords(cls, **given: Any) -> "Options":
        known = [each.name for each in fields(cls)]
        if unknown := sorted(set(given) - set(known)):
            raise InputError(f"there is no option {unknown[0]}. There are: {', '.join(known)}.")
        return cls(**given)

    @property
    def templates(self) -> list[str]:
        """The names of the templates to write."""
        from ..core.columns import named_templates

        return list(named_templates(self.template))
