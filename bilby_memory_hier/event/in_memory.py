"""Read a bilby result or a DataFrame in Python by the same rules as a file."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..files.results.analysis import Analysis
from ..files.stored import as_mapping


class InMemory(Analysis):
    """An analysis whose samples are ``frame``, with the metadata of ``result`` if it is bilby's."""

    def __init__(self, result: Any, frame: pd.DataFrame):
        self._frame = frame
        # A DataFrame would give its columns as attributes.
        self._result = None if isinstance(result, pd.DataFrame) else result
        self.path = Path()
        self.columns, self.size = [c for c in frame.columns if isinstance(c, str)], len(frame)

    @property
    def name(self) -> str:
        return str(getattr(self._result, "label", "the result"))

    def meta(self, key: str) -> Any:
        return as_mapping(getattr(self._result, "meta_data", None)).get(key)

    @property
    def prior_objects(self) -> dict[str, Any]:
        return dict(getattr(self._result, "_priors", None) or {})

    def sampled_log_likelihoods(self) -> np.ndarray:
        values = getattr(self._result, "log_likelihood_evaluations", None)
        return np.asarray([] if values is None else values, dtype=float).ravel()

    @property
    def true_parameters(self) -> dict[str, Any]:
        return as_mapping(getattr(self._result, "injection_parameters", None))

    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]:
        chosen = slice(None) if rows is None else rows
        return {name: self._frame[name].to_numpy()[chosen] for name in columns}
