"""What a fit takes from each event's table: its metadata, and the terms of its likelihood."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

import numpy as np

from ..core.amplitude import score_and_precision
from ..core.columns import checked_memory
from ..core.errors import InputError
from ..core.quadrature.mixture import Mixture
from ..files.results.record import Record


class EventMetadata(TypedDict, total=False):
    """The ``attrs`` of an event's DataFrame. A user's own table may have none of them."""

    name: str
    path: str
    label: str | None
    approximant: str | None
    time: float | None
    failed: int
    proven: bool | None
    record: Record | None
    sampling_prior: str
    prior_problem: str


def event_metadata(posterior: Any) -> EventMetadata:
    """A DataFrame's own ``attrs``, to read or to change. Empty for a dict of arrays."""
    return cast(EventMetadata, getattr(posterior, "attrs", {}))


def event_name(posterior: Any, index: int) -> str:
    """The event's name, or else its place in the list."""
    return str(event_metadata(posterior).get("name") or f"event {index}")


def model_name(posterior: Any) -> str:
    """The waveform model, or else the label. Only a label tells SpinTaylor angles apart."""
    metadata = event_metadata(posterior)
    approximant, label = metadata.get("approximant") or "", metadata.get("label") or ""
    if "XPHM" in approximant and re.search("XPHM.?(SpinTaylor|ST)", label, re.IGNORECASE):
        return f"{approximant}-SpinTaylor"
    return approximant or re.sub(r"^C\d\d:", "", label) or "unknown model"


def event_samples(
    posteriors: Sequence[Any], weights: Sequence[np.ndarray] | None = None
) -> list[Mixture]:
    """One term for each sample, with equal weights unless others are given."""
    if isinstance(posteriors, Mapping | str | os.PathLike) or hasattr(posteriors, "columns"):
        raise InputError("Give a list with one table for each event, as load_posteriors returns.")
    if len(posteriors) == 0:
        raise InputError("There are no events to fit.")
    events = []
    for index, posterior in enumerate(posteriors):
        score, precision = score_and_precision(
            *checked_memory(posterior, event_name(posterior, index))
        )
        weight = np.ones(len(score)) if weights is None else np.asarray(weights[index], float)
        log_weight = np.log(np.maximum(weight / weight.sum(), np.finfo(float).tiny))
        events.append(Mixture(score, precision, log_weight))
    return events
