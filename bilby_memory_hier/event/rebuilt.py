"""A result file's likelihood as bilby's own object, and the strain that rebuilding it needs."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import bilby
import numpy as np

from ..core.errors import InputError
from ..core.logs import quiet_bilby
from ..files.detector.strain import is_glitch_subtracted
from ..files.results.read import Analysis, read_analyses
from ..files.results.rift import is_rift, refuse_rift
from ..waveform.binary import PARAMETERS
from .batch.plan import candidate_labels
from .compute.calibration import Curves
from .options import Options, PathLike
from .rebuild.conditioning import psd_span
from .rebuild.likelihood import Rebuild
from .rebuild.settings import read_settings
from .rebuild.sources import open_rate


def rebuild_likelihood(
    path: PathLike,
    label: str | None = None,
    *,
    strain: Mapping[str, PathLike | Sequence[PathLike]] | None = None,
    psd: Mapping[str, PathLike] | None = None,
    channel: Mapping[str, str] | None = None,
    calibration: Mapping[str, PathLike] | None = None,
    data_dump: PathLike | None = None,
    roll_off: float | None = None,
    minimum_frequency: float | Mapping[str, float] | None = None,
    maximum_frequency: float | Mapping[str, float] | None = None,
    waveform_arguments: Mapping[str, Any] | None = None,
    allow_unproven: bool = False,
) -> bilby.gw.GravitationalWaveTransient:
    """Rebuild the likelihood of a finished run from its result file.

    It is checked against the SNRs that the run stored, on a few samples. It takes a row of the
    posterior, with ``ra``, ``dec`` and ``geocent_time``. It applies the run's calibration, and
    marginalises nothing. Its PSDs are not scaled by the window factor, even if the run's were.

    Parameters
    ----------
    path : str or Path
        A bilby result or a PESummary file.
    label : str, optional
        The label of a PESummary file. By default, the one that the fits would use if the file is
        reweighted, and otherwise the first in the paper's order.
    strain : dict, optional
        Each detector's strain, as ``{"H1": path}``. A path is a file, a pattern, a folder, or a
        list of them. By default the run's own files are looked for, and then the open data.
    psd : dict, optional
        Each detector's text file of frequency and PSD, in place of the run's own.
    channel : dict, optional
        Each detector's channel in a GWF frame, in place of the run's own.
    calibration : dict, optional
        Each detector's file of response curves, for a run that has the column ``recalib_index``.
    data_dump : str or Path, optional
        bilby_pipe's data dump, or a pickle of the interferometers. No code in it is run.
    roll_off : float, optional
        The roll-off of the Tukey window in seconds, if the result does not record it.
    minimum_frequency, maximum_frequency : float or dict, optional
        The band's edges in Hz, for all detectors or for each, if the result does not record them.
    waveform_arguments : dict, optional
        Waveform arguments to add to the recorded ones, or to replace them.
    allow_unproven : bool
        Go on even if the rebuilt likelihood does not reproduce the SNRs that the run stored.

    Returns
    -------
    bilby.gw.GravitationalWaveTransient
        The likelihood, with its ``interferometers`` and ``waveform_generator``.

    Raises
    ------
    InputError
        If the data cannot be found, or do not reproduce the stored SNRs.
    """
    rebuild = rebuild_analysis(path, label, Options.from_arguments(locals()))
    with quiet_bilby():
        interferometers = rebuild.interferometers()
        for each, detector in zip(interferometers, rebuild.likelihood.detectors, strict=True):
            if detector.calibration is not None:
                each.calibration_model = detector.calibration.bilby_model()
        generator = copy.copy(rebuild.likelihood.generator)
        generator.parameter_conversion = convert_missing_parameters
        likelihood = bilby.gw.GravitationalWaveTransient(interferometers, generator)
    # bilby multiplies by these draws for any row with a recalib_index. The detectors' own models
    # apply that curve already.
    likelihood.calibration_draws = {
        each.name: np.ones(each.calibration.count)
        for each in rebuild.likelihood.detectors
        if isinstance(each.calibration, Curves)
    }
    return likelihood


def rebuild_analysis(path: PathLike, label: str | None, options: Options) -> Rebuild:
    """Choose a file's analysis, rebuild its likelihood, and check that on a few samples."""
    candidates = candidate_labels(read_analyses(path), [label] if label else [])
    analysis = min(candidates, key=lambda each: (is_rift(each), not _is_proven(each)))
    try:
        with quiet_bilby():
            return Rebuild(analysis, None, options)
    except InputError as error:
        reason = str(error).removeprefix(f"{analysis.name}: ")
        raise InputError(f"{analysis.name}: {reason}") from error


def _is_proven(analysis: Analysis) -> bool:
    return bool(analysis.record and analysis.record["proof"]["proven"])


def convert_missing_parameters(parameters: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Apply bilby's conversion only if a waveform parameter is missing.

    That conversion lets a derived column, such as ``cos_tilt_1``, override the one it came from.
    """
    if all(name in parameters for name in PARAMETERS):
        return dict(parameters), []
    return bilby.gw.conversion.convert_to_lal_binary_black_hole_parameters(dict(parameters))


@dataclass(frozen=True)
class StrainNeed:
    """The stretch of one detector's strain that an analysis needs, from GPS ``start`` to ``end``.

    ``rate`` is the lowest sampling rate of open data that is enough for it.
    """

    detector: str
    channel: str | None
    start: float
    end: float
    rate: int

    @property
    def is_glitch_subtracted(self) -> bool:
        """Whether ``channel`` had a glitch taken out, so that the open data cannot stand for it."""
        return is_glitch_subtracted(self.channel)


def strain_needs(analysis: Analysis) -> list[StrainNeed]:
    """List the strain that a run on real data needs, from its result file alone.

    The span includes the data for a PSD that must be estimated. Raises InputError for a label that
    cannot be rebuilt.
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
