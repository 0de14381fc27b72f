"""A run's configuration under bilby_pipe's names, whether bilby_pipe or LALInference wrote it."""

import ast
import math
import re
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...files.results.analysis import Analysis
from ...files.results.pesummary import SummaryLabel
from ...files.stored import as_mapping

_LALINFERENCE_NAMES = {
    ("analysis", "ifos"): "detectors",
    ("data", "channels"): "channel_dict",
    ("engine", "amporder"): "pn_amplitude_order",
    ("engine", "approx"): "waveform_approximant",
    ("engine", "approximant"): "waveform_approximant",
    ("engine", "fref"): "reference_frequency",
    ("engine", "padding"): "tukey_roll_off",
    ("engine", "seglen"): "duration",
    ("engine", "srate"): "sampling_frequency",
    ("lalinference", "fhigh"): "maximum_frequency",
    ("lalinference", "flow"): "minimum_frequency",
}
_LARGEST_MODE = 8
_PN_ORDER_SUFFIX = re.compile(r"_?(pseudoFour|(zero|one|two|three)(PointFive)?)PN$")


class Config:
    """Settings that may each be stored as text or as a value. An unset one is None."""

    def __init__(self, values: dict[str, Any]):
        self._values = values

    def __getitem__(self, key: str) -> Any:
        value = self._values.get(key)
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if isinstance(value, list) and value in ([], [None]):
            return None
        if isinstance(value, str):
            words = {"": None, "none": None, "[none]": None, "true": True, "false": False}
            return words.get(value.strip().lower(), value.strip())
        return value

    def number(self, key: str) -> float | None:
        return None if self[key] is None else as_number(self[key], key)

    def mapping(self, key: str) -> dict[str, Any]:
        """A setting such as ``{H1: 20, L1: 22}``."""
        value = as_value(self[key])
        if value is None or isinstance(value, dict):
            return dict(value or {})
        # A second to import, and results of plain scripts never come here.
        from bilby_pipe.utils import BilbyPipeError, convert_string_to_dict

        try:
            return dict(convert_string_to_dict(re.sub(r"[\n']", "", str(value)), key))
        except (BilbyPipeError, TypeError, ValueError) as error:
            raise InputError(f"its setting {key} = {value!r} is not a dictionary.") from error

    def frequencies(self, key: str, detectors: list[str]) -> dict[str, float]:
        """A frequency for each detector, from a number or a dict. A dict may add ``waveform``."""
        if isinstance(self[key], dict) or "{" in str(self[key]):
            return {name: as_number(value, key) for name, value in self.mapping(key).items()}
        return {} if self[key] is None else dict.fromkeys(detectors, as_number(self[key], key))

    def names(self, key: str) -> list[str]:
        return re.findall(r"\w+", str(self[key] or ""))

    def modes(self, key: str) -> list[list[int]] | None:
        if self[key] is None:
            return None
        numbers = _integers(self[key])
        if not numbers or len(numbers) % 2 or max(map(abs, numbers)) > _LARGEST_MODE:
            raise InputError(f"its setting {key} = {self[key]!r} is not a list of (l, m) pairs.")
        return [numbers[index : index + 2] for index in range(0, len(numbers), 2)]


def _integers(value: Any) -> list[int]:
    if isinstance(value, list | tuple | np.ndarray):
        return [number for item in value for number in _integers(item)]
    return [int(number) for number in re.findall(r"(-?\d+)(?:\.0*)?", str(value))]


def as_number(value: Any, key: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"its setting {key} = {value!r} is not a number.")
    return number


def as_value(value: Any) -> Any:
    """A Python number, list or dict, where the file has its text or an array."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, str):
        return value
    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return value


def is_lalinference(analysis: Analysis) -> bool:
    return isinstance(analysis, SummaryLabel) and analysis.is_lalinference


def later_changes(analysis: Analysis) -> dict[str, Any]:
    """The settings that bilby_pipe's own reweighting step replaced after sampling."""
    changes = as_mapping(analysis.meta("reweighting_configuration"))
    return {key.replace("-", "_"): value for key, value in changes.items()}


def read_config(analysis: Analysis) -> Config:
    values = {**analysis.config, **later_changes(analysis)}
    if is_lalinference(analysis):
        for (section, key), name in _LALINFERENCE_NAMES.items():
            if (value := analysis.config_sections.get(section, {}).get(key)) is not None:
                values[name] = value
        if isinstance(approximant := values.get("waveform_approximant"), str):
            values["waveform_approximant"] = _PN_ORDER_SUFFIX.sub("", approximant)
    return Config(values)
