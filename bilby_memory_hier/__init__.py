"""Measure gravitational-wave memory across a catalog, with bilby and gwpopulation."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use: lal, bilby and gwpopulation each take seconds to load.
_MODULE_OF = {
    "GaussianMemory": "population.memory_model",
    "InputError": "core.errors",
    "MemoryBounds": "population.bounds",
    "MemoryLikelihood": "population.likelihood",
    "Template": "waveform.templates",
    "add_memory": "event.add_memory",
    "binary_black_hole_with_memory": "waveform.source",
    "fit_joint": "population.joint.fit",
    "fit_memory": "population.memory_fit",
    "forecast_catalog": "forecast.catalog",
    "joint_likelihood": "population.joint.likelihood",
    "load_injections": "population.injections.load",
    "load_posteriors": "population.catalog",
    "memory_polarizations": "waveform.memory",
    "memory_time_series": "waveform.memory",
    "plot_memory": "report.memory_figure",
    "rebuild_likelihood": "event.rebuilt",
    "register_family": "waveform.families",
    "ringdown_polarizations": "waveform.memory",
    "run_catalog": "report.catalog_run",
}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
