"""The memory columns for samples and a likelihood that are already in hand."""

import copy
import json
from collections.abc import Sequence
from typing import Any, TypeVar

import bilby
import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.logs import quiet_bilby
from ..files.results.analysis import RECORD_KEY
from ..files.stored import as_mapping
from ..waveform.sparse import is_sparse
from ..waveform.templates import Shape, Template, as_templates
from .compute.calibration import Curves, model_calibration
from .compute.detector import Detector
from .compute.evaluate import evaluate
from .compute.likelihood import PlainLikelihood, check_posterior, parameter_names
from .compute.proof import Comparison, StoredValues, describe
from .compute.samples import MARGINALIZED_COLUMN, Posterior, check_drawn_back, sample_parameters

Samples = TypeVar("Samples", pd.DataFrame, bilby.core.result.Result)


def add_memory(
    result: Samples,
    likelihood: Any,
    npool: int = 1,
    pool: Any = None,
    *,
    template: str | Template | Shape | Sequence[str | Template | Shape] = (),
    allow_unproven: bool = False,
    progress: bool = False,
) -> Samples:
    """A copy of a bilby result or a DataFrame, with the three memory columns.

    ``likelihood`` is any ``GravitationalWaveTransient``, marginalised or not, and is left as
    it was. The work is spread over ``npool`` processes, or over any ``pool`` with a ``map``.
    Stored SNRs that show another PSD, strain or waveform are an error, unless ``allow_unproven``.
    The record goes in the result's ``meta_data``, or in the DataFrame's ``attrs["record"]``.
    """
    frame = result if isinstance(result, pd.DataFrame) else getattr(result, "_posterior", None)
    if not isinstance(frame, pd.DataFrame):
        raise InputError("add_memory needs a DataFrame, or a bilby result that has a posterior.")
    if not (hasattr(likelihood, "interferometers") and hasattr(likelihood, "waveform_generator")):
        raise InputError(
            "add_memory needs a likelihood with interferometers and a waveform generator, "
            f"not {type(likelihood).__name__}."
        )
    if not isinstance(npool, int | np.integer) or npool < 1:
        raise InputError(f"npool must be a whole number of 1 or more, not {npool!r}.")
    explain = None if allow_unproven else _explain
    try:
        with quiet_bilby():
            plain = _plain_likelihood(result, frame, likelihood, as_templates(template))
            plain.require_probe(explain)
            title = "memory" if progress else None
            results = evaluate(plain.evaluator, plain.samples, npool=npool, pool=pool, title=title)
            columns, record = plain.finish(results, explain)
    except InputError as error:
        raise InputError(f"{getattr(result, 'label', 'the result')}: {error}") from error

    frame = frame.assign(**columns)
    if isinstance(result, pd.DataFrame):
        frame.attrs.update(record=record, proven=record["proof"]["proven"])
        return frame
    copied = copy.copy(result)
    copied.posterior = frame
    copied.meta_data = {**(result.meta_data or {}), RECORD_KEY: json.dumps(record)}
    return copied


def _explain(failures: list[Comparison]) -> str:
    reasons = " ".join(f"Here {describe(failure)}" for failure in failures)
    return (
        f"its samples were not drawn with this likelihood. {reasons} If that is intended, "
        "pass allow_unproven=True."
    )


def _plain_likelihood(
    result: Any, frame: pd.DataFrame, likelihood: Any, templates: list[Template]
) -> PlainLikelihood:
    generator = likelihood.waveform_generator
    frame = _own_conversion_applied(frame, generator)
    posterior = Posterior([c for c in frame.columns if isinstance(c, str)], frame.__getitem__)
    check_posterior(posterior, len(frame))
    # Reading an interferometer's strain or PSD changes its caches.
    interferometers = copy.deepcopy(list(likelihood.interferometers))
    placeholders = {
        "time": float(interferometers[0].strain_data.start_time),
        "phase": 0.0,
        "distance": getattr(likelihood, "_ref_dist", None),
        "calibration": None,
    }
    marginalized = [
        n for n in MARGINALIZED_COLUMN if getattr(likelihood, f"{n}_marginalization", 0)
    ]
    check_drawn_back(posterior, {name: placeholders[name] for name in marginalized})

    detectors = [
        Detector(
            interferometer,
            Curves("recalib_index", likelihood.calibration_draws[interferometer.name])
            if "calibration" in marginalized
            else model_calibration(interferometer, posterior.columns),
        )
        for interferometer in interferometers
    ]
    samples = sample_parameters(
        posterior,
        parameter_names(generator, detectors),
        getattr(likelihood, "reference_frame", "sky"),
        getattr(likelihood, "time_reference", "geocent"),
    )
    recorded = as_mapping(as_mapping(getattr(result, "meta_data", None)).get("likelihood"))
    sparse = is_sparse(type(likelihood), recorded.get("frequency_domain_source_model"))
    # A log likelihood says nothing here: the run may have marginalised what this one does not.
    names = [detector.name for detector in detectors]
    stored = StoredValues(posterior, names, is_marginalized=True, is_sparse=sparse)
    plain = PlainLikelihood(generator, detectors, samples, stored, templates, {})
    _check_response(plain, interferometers)
    return plain


def _own_conversion_applied(frame: pd.DataFrame, generator: Any) -> pd.DataFrame:
    """A conversion that is not bilby's may need any column, and may take only one row."""
    convert = generator.parameter_conversion
    if getattr(convert, "__module__", None) == bilby.gw.conversion.__name__:
        return frame
    rows = (dict(zip(frame.columns, row, strict=True)) for row in frame.itertuples(index=False))
    names = sorted(generator.source_parameter_keys)
    converted = [[row.get(name, np.nan) for name in names] for row, _ in map(convert, rows)]
    return frame.assign(**dict(zip(names, np.array(converted, dtype=float).T, strict=True)))


def _check_response(plain: PlainLikelihood, interferometers: Sequence[Any]) -> None:
    """Refuse a subclass of Interferometer whose response is not the one that we apply."""
    for row in plain.usable[:1]:
        parameters = plain.parameters(row)
        for detector, interferometer in zip(plain.detectors, interferometers, strict=True):
            flat = np.ones(len(interferometer.frequency_array), dtype=complex)
            wave = {"plus": flat, "cross": 1j * flat}
            theirs = interferometer.get_detector_response(wave, parameters)
            theirs = theirs[interferometer.frequency_mask] * detector.whitening
            if "recalib_index" in parameters and detector.calibration is not None:
                theirs *= detector.calibration.factor(parameters)
            (ours,) = detector.whitened(parameters, wave)
            if np.linalg.norm(ours - theirs) > 1e-6 * np.linalg.norm(theirs):
                raise InputError(
                    f"{detector.name} has a response of its own, which is not supported."
                )
