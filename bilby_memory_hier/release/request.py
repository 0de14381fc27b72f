"""The options of a release's analysis. This imports quickly, and its values fit in JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

MAX_SAMPLES = 4000
SAMPLES_PER_JOB = 2000


@dataclass(frozen=True)
class Request:
    """The arguments of ``run_catalog`` that a job on a cluster needs too."""

    release: str
    outdir: str
    events: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    max_samples: int = MAX_SAMPLES
    npool: int = 1
    local: Sequence[str] = ()
    drop_downloads: bool = False
    mirror: str | None = None
    records: str | None = None
    memory_only: bool = False
    mass_prior: str | None = None
    distance_prior: str | None = None
    spin_prior: str | None = None
    joint_options: Mapping[str, Any] = field(default_factory=dict)
    progress: bool = True
