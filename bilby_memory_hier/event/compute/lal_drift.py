"""A run that was made with another version of LAL, whose model has changed since."""

import re
from dataclasses import dataclass

import lalsimulation

from ...files.results.analysis import Analysis
from ...files.results.record import DriftRecord
from ...waveform.families import model_change
from ...waveform.lal_versions import ModelChange
from ...waveform.settings import WaveformSettings

# The rms change in mu / sigma, whose noise is 1, below which a run goes through.
MAX_DRIFT = 0.1


def recorded_lal(analysis: Analysis) -> str | None:
    """The version of lalsimulation that the run recorded, such as 6.1.0."""
    key = "lalsimulation_version"
    texts = (analysis.likelihood.get(key), analysis.meta(key), analysis.summary.get(key))
    found = (re.match(rf"\s*(?:{key}=)?(\d+(?:\.\d+)+)", str(text)) for text in texts)
    return next((match[1] for match in found if match), None)


@dataclass(frozen=True)
class Drift:
    """How the run's model has changed between the ``recorded`` lalsimulation and ours."""

    change: ModelChange
    recorded: str

    @property
    def is_small(self) -> bool:
        return self.change.rms < MAX_DRIFT

    @property
    def advice(self) -> str:
        return (
            f"The run used lalsimulation {self.recorded}, this is {lalsimulation.__version__}, and "
            f"{self.change.model} differs between the two by {self.change.rms:g} rms in mu/sigma. "
            f'For the run\'s own model: pip install "{self.change.lalsuite_for(self.recorded)}".'
        )

    def record(self, total_mass: float, snr: float) -> DriftRecord:
        return {
            "model": self.change.model,
            "recorded": self.recorded,
            "installed": lalsimulation.__version__,
            "rms": self.change.rms_for(total_mass, snr),
            "lalsuite": self.change.lalsuite_for(self.recorded),
        }


def known_drift(settings: WaveformSettings, recorded: str | None) -> Drift | None:
    """The change in this model since the recorded version, or None if none is known."""
    change = model_change(settings, recorded)
    return Drift(change, recorded) if change and recorded else None
