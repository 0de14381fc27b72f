"""What a result file's likelihood needs, and that likelihood as bilby's own object."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import bilby

from ..core.errors import InputError
from ..core.logs import quiet_bilby
from ..files.detector.strain import is_glitch_subtracted
from ..files.results.read import Analysis, read_analyses
from ..files.results.rift import is_rift, refuse_rift
from ..waveform.binary import PARAMETERS
from .batch.plan import candidate_labels
from .options import WRITING_OPTIONS, Options, PathLike
from .rebuild.conditioning import psd_span
from .rebuild.likelihood import Rebuild
from .rebuild.settings import read_settings
from .rebuild.sources import open_rate


def rebuild_likelihood(
    path: PathLike, label: str | None = None, **options: Any
) -> bilby.gw.GravitationalWaveTransient:
    """The likelihood of a finished run, rebuilt from its file and proven on a few samples.

    It takes a row of the posterior, in ``ra``, ``dec`` and ``geocent_time``. It applies the run's
    calibration, and marginalises nothing. Its noise has no window factor, whatever the run's had.

    Parameters
    ----------
    path
        A bilby result or a PESummary file.
    label
        The label of a PESummary file. By default, the one that the fits would use if the file is
        reweighted, and otherwise the first in the paper's order.
    **options
        Those of ``bilby_memory_reweight`` that give data and settings: ``strain``, ``psd``,
        ``channel`` and ``calibration`` (dicts by detector), ``data_dump``, ``roll_off``,
        ``minimum_frequency``, ``maximum_frequency``, ``waveform_arguments`` and ``allow_unproven``.

    Returns
    -------
    bilby.gw.GravitationalWaveTransient
    """
    rebuild = rebuild_analysis(path, label, options)
    with quiet_bilby():
        interferometers = rebuild.interferometers()
        for each, detector in zip(interferometers, rebuild.likelihood.detectors, strict=True):
            if detector.calibration is not None:
                each.calibration_model = detector.calibration.bilby_model()
        generator = copy.copy(rebuild.likelihood.generator)
        generator.parameter_conversion = convert_missing_parameters
        return bilby.gw.GravitationalWaveTransient(interferometers, generator)


def rebuild_analysis(path: PathLike, label: str | None, options: Mapping[str, Any]) -> Rebuild:
    """The analysis that `rebuild_likelihood` would choose, proven on a few samples."""
    if refused := sorted(WRITING_OPTIONS & set(options)):
        raise InputError(f"this call writes nothing, and has no use for {refused[0]}.")
    candidates = candidate_labels(read_analyses(path), [label] if label else [])
    analysis = min(candidates, key=lambda each: (is_rift(each), not _is_proven(each)))
    try:
        with quiet_bilby():
            return Rebuild(analysis, None, Options.from_keywords(**options))
    except InputError as error:
        reason = str(error).removeprefix(f"{analysis.name}: ")
        raise InputError(f"{analysis.name}: {reason}") from error


def _is_proven(analysis: Analysis) -> bool:
    return bool(analysis.record and analysis.record["proof"]["proven"])


def convert_missing_parameters(parameters: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """bilby's conversion, unless nothing is missing: it lets derived columns override the rest."""
    if all(name in parameters for name in PARAMETERS):
        return dict(parameters), []
    return bilby.gw.conversion.convert_to_lal_binary_black_hole_parameters(dict(parameters))


@dataclass(frozen=True)
class StrainNeed:
    """One detector's strain for an analysis. ``rate`` is that of the open data that would do."""

    detector: str
    channel: str | None
    start: float
    end: float
    rate: int

    @property
    def is_glitch_subtracted(self) -> bool:
        """If so, the open data will not do, and ``channel`` is in a frame of its own."""
        return is_glitch_subtracted(self.channel)


def strain_needs(analysis: Analysis) -> list[StrainNeed]:
    """The strain that a run on real data needs, told from its file alone.

    The GPS span includes the data for a PSD that must be estimated. Raises InputError for a label
    that cannot be rebuilt.
    """
    refuse_rift(analysis)
    settings = read_settings(analysis, Options())
    config, needs = settings.config, []
    for name in settings.detectors:
        spans = [(settings.start_time, settings.duration)]
        is_recorded = config.mapping("psd_dict").get(name) not in (None, "None")
        if config["psd_length"] and not is_recorded and analysis.psd(name) is None:
            spans.append(psd_span(settings))
        slide = settings.time_slide(name)
        start, end = (
            min(s for s, _ in spans) + slide,
            max(s + length for s, length in spans) + slide,
        )
        needs.append(StrainNeed(name, settings.channels.get(name), start, end, open_rate(settings)))
    return needs
