"""The memory columns of each event, checked, as the terms of its likelihood."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.amplitude import MEAN, STD, count_failed, score_and_precision
from ..core.errors import InputError
from ..core.quadrature.mixture import Mixture

# log F holds the square of the SNR, so beyond this its rounding error nears 1e-4.
_MAX_SNR = 1e6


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
        score, precision = score_and_precision(*_columns(posterior, event_name(posterior, index)))
        weight = np.ones(len(score)) if weights is None else np.asarray(weights[index], float)
        log_weight = np.log(np.maximum(weight / weight.sum(), np.finfo(float).tiny))
        events.append(Mixture(score, precision, log_weight))
    return events


def _columns(posterior: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    if not hasattr(posterior, "keys"):
        raise InputError(
            f"{name} is a {type(posterior).__name__}, not a table. "
            "Read files with load_posteriors, and take .posterior of a bilby result."
        )
    for column in (MEAN, STD):
        if column not in posterior:
            raise InputError(f"{name} has no column {column}. Run bilby_memory_reweight on it.")
    try:
        mean, std = np.array([posterior[MEAN], posterior[STD]], dtype=float).reshape(2, -1)
    except ValueError as error:
        raise InputError(f"{name}: {MEAN} and {STD} must be numbers, equally many.") from error
    if len(mean) == 0:
        raise InputError(f"{name} has no samples.")
    count_failed(mean, std, name)
    too_loud = np.maximum(1, np.abs(mean)) > _MAX_SNR * std
    if too_loud.any():
        row = too_loud.argmax()
        raise InputError(
            f"{name}: sample {row} has {MEAN} = {mean[row]:g} and {STD} = {std[row]:g}, a memory "
            f"SNR above the limit of {_MAX_SNR:g}. Check the columns' order and units."
        )
    return mean, std
