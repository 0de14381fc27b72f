"""The memory columns of each event, checked, as the terms of its likelihood."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.amplitude import score_and_precision
from ..core.columns import checked_memory
from ..core.errors import InputError
from ..core.quadrature.mixture import Mixture


def event_name(posterior: Any, index: int) -> str:
    return str(getattr(posterior, "attrs", {}).get("name", f"event {index}"))


def model_name(posterior: Any) -> str:
    """The waveform model, or else the label. Only a label tells SpinTaylor angles apart."""
    approximant, label = (posterior.attrs.get(key) or "" for key in ("approximant", "label"))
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
