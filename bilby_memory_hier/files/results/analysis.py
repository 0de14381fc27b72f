"""One set of posterior samples and its settings, whatever file holds it."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ..stored import as_mapping

FORMAT_VERSION = 1
RECORD_KEY = "bilby_memory_hier"


class Analysis(ABC):
    """A bilby result, or one label of a PESummary file. Everything is read on first use."""

    path: Path
    label: str | None = None
    columns: list[str]
    size: int

    @property
    @abstractmethod
    def priors(self) -> dict[str, str]:
        """Each prior as bilby's ``repr`` writes it."""

    @abstractmethod
    def meta(self, key: str) -> Any:
        """One entry of bilby's ``meta_data``, or None."""

    @abstractmethod
    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]: ...

    @property
    def name(self) -> str:
        return str(self.path) if self.label is None else f"{self.path} [{self.label}]"

    @property
    def is_mixed(self) -> bool:
        """Whether the label pools rows of other labels, and so has no likelihood."""
        return "mixed" in (self.label or "").lower()

    def read(self, columns: Iterable[str], rows: np.ndarray | None = None) -> pd.DataFrame:
        """These columns, for every sample or for the sorted ``rows``."""
        wanted = list(dict.fromkeys(columns))
        if missing := [column for column in wanted if column not in self.columns]:
            raise InputError(f"{self.name} has no column {', '.join(missing)}.")
        return pd.DataFrame(self._read(wanted, rows), copy=False)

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

    @cached_property
    def likelihood(self) -> dict[str, Any]:
        """What bilby recorded of the likelihood."""
        return as_mapping(self.meta("likelihood"))

    @property
    def approximant(self) -> str | None:
        arguments = as_mapping(self.likelihood.get("waveform_arguments"))
        names = (each.get("waveform_approximant") for each in (arguments, self.config))
        return next((name for name in names if isinstance(name, str)), None)

    @property
    def event_name(self) -> str | None:
        """A name such as GW150914 or GW230606_004305, if the run's labels hold one."""
        found = re.search(r"GW\d{6}(_\d{6})?(?!\d)", f"{self.config.get('label')} {self._title}")
        return found[0] if found else None

    @property
    def _title(self) -> str | None:
        return self.label

    @cached_property
    def trigger_time(self) -> float | None:
        """The configured trigger's GPS time, or else the samples' median time."""
        text = str(self.config.get("trigger_time"))
        if re.fullmatch(r"\d+(\.\d*)?", text):
            return float(text)
        if "geocent_time" not in self.columns or not self.size:
            return None
        return float(self.read(["geocent_time"])["geocent_time"].median())

    @cached_property
    def record(self) -> dict[str, Any] | None:
        """What the reweighter recorded, if it has been run."""
        text = self.meta(RECORD_KEY)
        if text is None:
            return None
        try:
            record = json.loads(text)
            version = int(record["format_version"])
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self.name}: the record of its reweighting is damaged.") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.name} was reweighted in format {version}, and this version reads up to "
                f"{FORMAT_VERSION}. Upgrade bilby_memory_hier."
            )
        return record
