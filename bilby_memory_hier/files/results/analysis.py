"""One set of posterior samples and its settings, whatever file holds it."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ..event_names import believed_time, catalog_name
from ..stored import as_mapping
from .posterior import Posterior
from .record import Record, is_well_formed

FORMAT_VERSION = 2
RECORD_KEY = "bilby_memory_hier"


class Analysis(ABC):
    """A bilby result, or one label of a PESummary file. Everything is read on first use."""

    path: Path
    label: str | None = None
    columns: list[str]
    size: int
    # The file's other analyses, with this one among them. Only a PESummary file has any.
    siblings: Sequence["Analysis"] = ()

    @property
    def priors(self) -> dict[str, str]:
        """Each prior as bilby's ``repr`` writes it."""
        return {}

    def meta(self, key: str) -> Any:
        """One entry of bilby's ``meta_data``, or None."""
        return None

    @abstractmethod
    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]: ...

    @property
    def name(self) -> str:
        return str(self.path) if self.label is None else f"{self.path} [{self.label}]"

    @property
    def is_mixed(self) -> bool:
        """Whether the label pools rows of others, as C01:Mixed and C00:Mixed+XO4a do."""
        return "mixed" in re.split("[:+]", (self.label or "").lower())

    def is_called(self, wanted: str) -> bool:
        """Whether ``wanted`` is the label, or whole parts of it between colons, in any case.

        A bilby result goes by its waveform model.
        """
        return f":{wanted}:".lower() in f":{self.label or self.approximant or ''}:".lower()

    def read(self, columns: Iterable[str], rows: np.ndarray | None = None) -> pd.DataFrame:
        """These columns, for every sample or for the sorted ``rows``."""
        wanted = list(dict.fromkeys(columns))
        if missing := [column for column in wanted if column not in self.columns]:
            raise InputError(f"{self.name} has no column {', '.join(missing)}.")
        return pd.DataFrame(self._read(wanted, rows), copy=False)

    def posterior(self, rows: np.ndarray | None = None) -> Posterior:
        """Every sample, or the sorted ``rows``, to be read as numbers."""
        return Posterior(self.columns, partial(self.read, rows=rows))

    def sampled_log_likelihoods(self) -> np.ndarray:
        """The log likelihoods that the sampler stored, which bilby's reweight leaves alone."""
        return np.empty(0)

    @property
    def injection_parameters(self) -> dict[str, Any]:
        """The signal that was added to the data, if the result records one."""
        recorded = as_mapping(self.likelihood.get("interferometers"))
        found = [as_mapping(entry).get("parameters") for entry in recorded.values()]
        found.append(self.meta("injection_parameters"))
        return next(filter(None, map(as_mapping, found)), {})

    @property
    def true_parameters(self) -> dict[str, Any]:
        """The true values that the sampler or PESummary was given, to mark in its plots."""
        return {}

    @property
    def file_labels(self) -> list[str]:
        """Every label of the file, and of the one that it is a slim copy of."""
        earlier = self.record.get("copied_from", {}).get("labels", []) if self.record else []
        return list(dict.fromkeys([*earlier, *(str(each.label) for each in self.siblings)]))

    @property
    def original_name(self) -> str:
        """The name of the file that this one is a copy of, or an empty string."""
        return self.record.get("copied_from", {}).get("name", "") if self.record else ""

    def psd(self, detector: str) -> np.ndarray | None:
        """The stored (frequency, PSD) table, if the file has one."""
        return None

    @cached_property
    def config(self) -> dict[str, Any]:
        """bilby_pipe's settings, named with underscores. A number may be text."""
        return as_mapping(self.meta("command_line_args"))

    @property
    def config_sections(self) -> dict[str, dict[str, Any]]:
        """The attached configuration by section, as written: LALInference's is only here."""
        return {}

    @property
    def summary(self) -> dict[str, Any]:
        """PESummary's own digest of the settings, which includes its defaults."""
        return {}

    @cached_property
    def likelihood(self) -> dict[str, Any]:
        """What bilby recorded of the likelihood."""
        return as_mapping(self.meta("likelihood"))

    @property
    def detectors(self) -> list[str]:
        """The detectors analysed, by bilby's record or else by the SNR columns. It may be empty."""
        recorded = as_mapping(self.likelihood.get("interferometers"))
        return list(recorded) or self.posterior().detectors

    @property
    def approximant(self) -> str | None:
        arguments = as_mapping(self.likelihood.get("waveform_arguments"))
        names = (each.get("waveform_approximant") for each in (arguments, self.config))
        return next((name for name in names if isinstance(name, str)), None)

    @property
    def is_simulated(self) -> bool | None:
        """Whether bilby_pipe made up the signal or the noise; None for any other run."""
        flags = [self.config.get(key) for key in ("injection", "gaussian_noise", "zero_noise")]
        if all(flag is None for flag in flags):
            return None
        return any(str(flag).lower() == "true" for flag in flags)

    @property
    def event_name(self) -> str | None:
        """The GW name in the run's labels. None if the run is simulated, or at another time."""
        name = catalog_name(str(self.config.get("label"))) or catalog_name(str(self._title))
        if name is None or self.is_simulated:
            return None
        return name if not self.trigger_time or believed_time(name, self.trigger_time) else None

    @property
    def _title(self) -> str | None:
        return self.label

    @cached_property
    def trigger_time(self) -> float | None:
        """The GPS time that the run's segment was placed by, or else the samples' median time."""
        # bilby_pipe's own reweighting step can replace any setting.
        changes = as_mapping(self.meta("reweighting_configuration"))
        for given in (
            self.config_sections.get("engine", {}).get("trigtime"),
            changes.get("trigger_time", changes.get("trigger-time")),
            self.config.get("trigger_time"),
        ):
            with suppress(ValueError):  # It may be unset, or an event's name.
                if math.isfinite(time := float(str(given))):
                    return time
        if "geocent_time" not in self.columns or not self.size:
            return None
        time = float(self.read(["geocent_time"])["geocent_time"].median())
        return time if math.isfinite(time) else None

    @cached_property
    def record(self) -> Record | None:
        """The reweighter's record, as stored. ``trusted_record`` checks it against the rows."""
        text = self.meta(RECORD_KEY)
        if text is None:
            return None
        damaged = InputError(f"{self.name}: the record of its reweighting is damaged.")
        try:
            record = json.loads(text)
            version = int(record["format_version"])
        except (ValueError, TypeError, KeyError) as error:
            raise damaged from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.name} was reweighted in format {version}, and this version reads up to "
                f"{FORMAT_VERSION}. Upgrade bilby_memory_hier."
            )
        if not is_well_formed(record):
            raise damaged
        return record
