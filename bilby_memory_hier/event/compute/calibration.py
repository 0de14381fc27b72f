"""Calibration: a complex factor on the waveform, for each sample and frequency."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import bilby
import numpy as np
import scipy.interpolate

from ...core.errors import InputError
from ...files.results.posterior import Posterior

Parameters = Mapping[str, float]


class Calibration(ABC):
    """One detector's calibration, which reads the posterior's ``columns``."""

    columns: list[str]
    description: str

    @abstractmethod
    def factor(self, parameters: Parameters) -> np.ndarray: ...

    def bilby_model(self) -> bilby.gw.calibration.Recalibrate:
        """Wrap it as the calibration model of a bilby interferometer with the same band."""
        return _AsBilbys(self)


class _AsBilbys(bilby.gw.calibration.Recalibrate):
    def __init__(self, calibration: Calibration):
        super().__init__()
        self.calibration = calibration

    def get_calibration_factor(self, frequency_array: np.ndarray, **parameters: Any) -> np.ndarray:
        return self.calibration.factor(parameters)


class Spline(Calibration):
    """``(1 + a) (2 + i p) / (2 - i p)``, where a and p are linear in their values at the nodes."""

    def __init__(self, amplitudes: list[str], phases: list[str], basis: np.ndarray, text: str):
        self.columns, self.description, self._basis = amplitudes + phases, text, basis

    def factor(self, parameters: Parameters) -> np.ndarray:
        nodes = np.array([parameters[name] for name in self.columns]).reshape(2, -1)
        amplitude, phase = nodes @ self._basis
        square = phase * phase
        scale = (1 + amplitude) / (4 + square)
        return scale * (4 - square) + 4j * (scale * phase)


class Curves(Calibration):
    """A table of calibration curves, of which each sample's index chooses one."""

    def __init__(self, column: str, curves: np.ndarray):
        self.columns, self._curves, self.count = [column], curves, len(curves)
        self.description = f"{self.count} response curves"

    def factor(self, parameters: Parameters) -> np.ndarray:
        index = int(parameters[self.columns[0]])
        if not 0 <= index < self.count:
            raise InputError(f"{self.columns[0]} is {index}, but there are {self.description}.")
        return self._curves[index]


class OwnModel(Calibration):
    """The user's own subclass of bilby's ``Recalibrate``, which is called for each sample."""

    def __init__(self, model: Any, detector: str, frequencies: np.ndarray, columns: Sequence[str]):
        self._model, self._frequencies = model, frequencies
        self._prefix, self.description = f"recalib_{detector}_", type(model).__name__
        self.columns = [name for name in columns if model.prefix in name]

    def factor(self, parameters: Parameters) -> np.ndarray:
        return self._model.get_calibration_factor(
            self._frequencies, prefix=self._prefix, **parameters
        )


def bilby_spline(prefix: str, count: int, ends: Sequence[float], grid: np.ndarray) -> Spline:
    """bilby's cubic spline on ``grid``, with ``count`` nodes between the frequencies ``ends``."""
    amplitudes, phases = (
        [f"{prefix}{kind}_{node}" for node in range(count)] for kind in ("amplitude", "phase")
    )
    if count < 4 or not 0 < ends[0] < ends[1]:
        raise InputError(f"{count} nodes from {ends[0]} to {ends[1]} Hz make no {prefix}* spline.")
    model = bilby.gw.calibration.CubicSpline(prefix, ends[0], ends[1], count)
    zeros = dict.fromkeys(amplitudes + phases, 0.0)
    basis = [
        model.get_calibration_factor(grid, **{**zeros, name: 1}).real - 1 for name in amplitudes
    ]
    return Spline(amplitudes, phases, np.array(basis), _spline_text(count, ends))


def lalinference_spline(prefix: str, count: int, ends: Sequence[float], grid: np.ndarray) -> Spline:
    """LALInference's cubic spline, which has the natural boundary condition.

    bilby's has the not-a-knot condition, so the two differ between the outer nodes.
    """
    amplitudes, phases = (
        [f"{prefix}{kind}_{node}" for node in range(count)] for kind in ("amp", "phase")
    )
    nodes = np.linspace(np.log(ends[0]), np.log(ends[1]), count)
    spline = scipy.interpolate.CubicSpline(nodes, np.eye(count), bc_type="natural")
    return Spline(amplitudes, phases, spline(np.log(grid)).T.copy(), _spline_text(count, ends))


def spline_columns(columns: Sequence[str], detector: str) -> tuple[str, int] | None:
    """The prefix and the number of nodes of a detector's spline, if the columns hold one."""
    pattern = re.compile(rf"(recalib_{detector}_|{detector}_spcal_)amp(?:litude)?_(\d+)", re.I)
    matches = [match for match in map(pattern.fullmatch, columns) if match]
    return (matches[0][1], 1 + max(int(match[2]) for match in matches)) if matches else None


def has_calibration(posterior: Posterior, detector: str) -> bool:
    """Whether the samples give the detector a calibration curve, or a spline that is not 1."""
    pattern = rf"recalib_(index(_{detector})?|{detector}_(amplitude|phase)_\d+)"
    names = (name for name in posterior.columns if re.fullmatch(pattern, name))
    return any(np.nan_to_num(values).any() for values in posterior.numbers(names).values())


def read_curves(path: Path, frequencies: np.ndarray, count: int) -> Curves:
    try:
        curves, _ = bilby.gw.calibration.read_calibration_file(path, frequencies, count)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a file of calibration curves ({error}).") from error
    return Curves("recalib_index", curves)


def model_calibration(interferometer: Any, columns: Sequence[str]) -> Calibration | None:
    """The calibration of a bilby interferometer's own model."""
    model, models = interferometer.calibration_model, bilby.gw.calibration
    grid = interferometer.frequency_array[interferometer.frequency_mask]
    if type(model) is models.Recalibrate:
        return None
    if isinstance(model, _AsBilbys):
        return model.calibration
    if type(model) is models.CubicSpline:
        ends = (model.minimum_frequency, model.maximum_frequency)
        return bilby_spline(model.prefix, model.n_points, ends, grid)
    if type(model) is models.Precomputed:
        return Curves(model.prefix, model.curves)
    return OwnModel(model, interferometer.name, grid, columns)


def _spline_text(count: int, ends: Sequence[float]) -> str:
    return f"spline of {count} nodes from {ends[0]:g} to {ends[1]:g} Hz"
