"""What a user can tell the reweighter. Light to import, and plain enough for JSON."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Options:
    """The command's options under the same names. Mappings are by detector."""

    output: PathLike | None = None
    labels: Sequence[str] = ()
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

    @property
    def templates(self) -> list[str]:
        """The names of the templates to write."""
        from ..core.columns import named_templates

        return list(named_templates(self.template))
