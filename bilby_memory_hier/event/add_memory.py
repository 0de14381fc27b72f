"""Add the memory columns to samples in Python, given the likelihood that they were drawn with."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import bilby
import numpy as np
import pandas as pd

from ..core.columns import named_templates, templates_in
from ..core.errors import InputError
from ..core.logs import quiet_bilby
from ..files.results.analysis import RECORD_KEY
from ..files.results.resampled import likelihood_may_differ, snrs_are_stale
from ..files.results.weights import read_log_weights, spent_columns
from ..waveform.source import binary_black_hole_with_memory
from ..waveform.sparse import is_sparse
from ..waveform.templates import Shape, Template, as_templates
from .compute.calibration import Curves, has_calibration, model_calibration
from .compute.detector import Detector
from .compute.evaluate import evaluate
from .compute.injection import injection_lacks_ringdown
from .compute.lal_drift import recorded_lal
from .compute.likelihood import PlainLikelihood, Task, check_size, parameter_names
from .compute.own_parts import check_own_parts
from .compute.proof import Proof, StoredValues, describe
from .compute.record import make_record
from .compute.sampled_amplitude import AMPLITUDE, amplitude_prior
from .compute.samples import CONVERTIBLE, MARGINALIZED_COLUMN, check_drawn_back, sample_parameters
from .in_memory import InMemory
from .rebuild.config import read_config
from .rebuild.settings import injection_arguments

Samples = TypeVar("Samples", pd.DataFrame, bilby.core.result.Result)


def add_memory(
    result: Samples,
    likelihood: Any,
    npool: int = 1,
    pool: Any = None,
    *,
    template: str | Template | Shape | Sequence[str | Template | Shape] = (),
    priors: Mapping[str, Any] | None = None,
    allow_unproven: bool = False,
    progress: bool = False,
) -> Samples:
    r"""Add each sample's likelihood in the memory amplitude A to a posterior.

    That likelihood is a Gaussian in A. With a sample's residual :math:`r` and its memory :math:`m`,
    and inner products summed over the detectors,

    .. math::

        \mu = \frac{\langle m | r \rangle}{\langle m | m \rangle}, \qquad
        \sigma = \langle m | m \rangle^{-1/2}, \qquad
        \log w = \frac{\mu^2}{2 \sigma^2} - \frac{1}{2} \log \frac{2 \pi}{\sigma^2}.

    These are the columns ``memory_amplitude_mean``, ``memory_amplitude_std`` and
    ``memory_log_weight``. The template ``completed``, and any other, has the same three with its
    name in front. They are NaN where the waveform fails. A record says how they were made, and
    holds the time slides from which the fits tell what noise alone gives.

    Parameters
    ----------
    result : bilby.core.result.Result or pandas.DataFrame
        The samples. They are left as they were.
    likelihood : bilby.gw.GravitationalWaveTransient
        The likelihood that they were drawn with, marginalised or not. It is left as it was.
    npool : int
        The number of processes. The results do not depend on it.
    pool : optional
        Any object with a ``map`` method, such as an MPI pool, in place of ``npool``.
    template : str, Template, callable, or a list of them
        Templates to write beside ``paper`` and ``completed``.
    priors : dict, optional
        For a run that sampled ``memory_amplitude``, whose prior is divided out. By default the
        result's priors, or the likelihood's.
    allow_unproven : bool
        Go on although the result shows other detectors, or another PSD, strain, calibration or
        waveform. Data that lack the samples' signal are refused even so.
    progress : bool
        Show a progress bar.

    Returns
    -------
    bilby.core.result.Result or pandas.DataFrame
        A copy of ``result`` with the columns. A result has the record as JSON in
        ``meta_data["bilby_memory_hier"]``, and a DataFrame has it as a dict in ``attrs["record"]``.

    Raises
    ------
    InputError
        If over 1% of the samples miss the SNRs that are stored with them, or have a waveform that
        fails; if the likelihood has other detectors than the run; or if it changes bilby's
        waveform, response or Gaussian noise.
    """
    frame = _checked_frame(result, likelihood)
    if not isinstance(npool, int | np.integer) or npool < 1:
        raise InputError(f"npool must be a whole number of 1 or more, not {npool!r}.")
    if pool is not None and npool != 1:
        raise InputError("give npool or pool, not both.")
    analysis = InMemory(result, frame)
    try:
        read_log_weights(analysis)
        # One record speaks for all of the templates, so those that it has are made again.
        held: dict[str, Any] = {name: name for name in templates_in(analysis.columns)}
        chosen = as_templates([*(held | named_templates(template)).values()])
        with quiet_bilby():
            plain = _plain_likelihood(result, frame, likelihood, chosen, priors, allow_unproven)
            plain.require_probe()
            title = "memory" if progress else None
            evaluator = plain.sliding_evaluator
            results = evaluate(evaluator, plain.samples, npool=npool, pool=pool, title=title)
            columns, method = plain.finish(results)
        record = make_record(method, columns, analysis)
    except InputError as error:
        raise InputError(
            f"{analysis.name}: {str(error).removeprefix(f'{analysis.name}: ')}"
        ) from error

    frame = frame.assign(**columns)
    if isinstance(result, pd.DataFrame):
        frame.attrs.update(record=record, proven=record["proof"]["proven"])
        return frame
    copied = copy.copy(result)
    copied.posterior = frame
    copied.meta_data = {**(result.meta_data or {}), RECORD_KEY: json.dumps(record)}
    return copied


def checked_likelihood(result: Any, likelihood: Any, allow_unproven: bool) -> PlainLikelihood:
    """The likelihood that `add_memory` would evaluate, once it is checked on a few samples."""
    frame = _checked_frame(result, likelihood)
    plain = _plain_likelihood(result, frame, likelihood, as_templates(()), None, allow_unproven)
    plain.require_probe()
    return plain


def _checked_frame(result: Any, likelihood: Any) -> pd.DataFrame:
    """The posterior of ``result``, once both arguments are known to be of the right kind."""
    frame = result if isinstance(result, pd.DataFrame) else getattr(result, "_posterior", None)
    if not isinstance(frame, pd.DataFrame):
        raise InputError("the samples must be a DataFrame, or a bilby result with a posterior.")
    if not (hasattr(likelihood, "interferometers") and hasattr(likelihood, "waveform_generator")):
        raise InputError(
            "the likelihood must have interferometers and a waveform generator. This is a "
            f"{type(likelihood).__name__}."
        )
    if frame is not result:
        # Away from the result's meta_data, nothing would show that these no longer apply.
        frame = frame.rename(columns={name: f"spent_{name}" for name in spent_columns(result)})
    return frame


def _explain(proof: Proof) -> str:
    """Say which stored values the user's likelihood does not reproduce."""
    reasons = " ".join(f"Here {describe(failure)}" for failure in proof.failures())
    return f"its samples were not drawn with this likelihood. {reasons}"


def _plain_likelihood(
    result: Any,
    frame: pd.DataFrame,
    likelihood: Any,
    templates: list[Template],
    priors: Mapping[str, Any] | None,
    allow_unproven: bool,
) -> PlainLikelihood:
    generator = likelihood.waveform_generator
    check_size(len(frame))
    frame = _own_conversion_applied(frame, generator)
    analysis = InMemory(result, frame)
    posterior = analysis.posterior()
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
    # A user may well leave the run's marginalisations out of the likelihood that they pass.
    in_run = [n for n in MARGINALIZED_COLUMN if analysis.likelihood.get(f"{n}_marginalization")]
    check_drawn_back(posterior, {name: placeholders[name] for name in [*marginalized, *in_run]})

    detectors = [
        Detector(
            interferometer,
            Curves("recalib_index", likelihood.calibration_draws[interferometer.name])
            if "calibration" in marginalized
            else model_calibration(interferometer, posterior.columns),
        )
        for interferometer in interferometers
    ]
    prior = _amplitude_prior(analysis, likelihood, priors, [*marginalized, *in_run])
    samples = sample_parameters(
        posterior,
        parameter_names(generator, detectors),
        getattr(likelihood, "reference_frame", "sky"),
        getattr(likelihood, "time_reference", "geocent"),
        prior,
    )
    is_stale = snrs_are_stale(analysis)
    stored = StoredValues(
        posterior,
        [detector.name for detector in detectors],
        # The run may have marginalised what this likelihood does not, so its log likelihood is of
        # use only where bilby's reweight has replaced it.
        is_marginalized=not is_stale or bool(marginalized),
        is_sparse=is_sparse(
            type(likelihood), analysis.likelihood.get("frequency_domain_source_model")
        ),
        snrs_are_stale=is_stale,
    )
    config = read_config(analysis)
    injected = injection_arguments(config, generator.waveform_arguments)
    task = Task(
        samples,
        read_log_weights(analysis),
        stored,
        templates,
        explain=_explain,
        go_on=None if allow_unproven else "If that is intended, pass allow_unproven=True.",
        amplitude_prior=prior,
        recorded_lal=recorded_lal(analysis),
        injection_lacks_ringdown=injection_lacks_ringdown(
            analysis, interferometers, injected, bool(config["injection"])
        ),
        mismatch=_mismatch(analysis, detectors, can_prove=bool(stored)),
    )
    plain = PlainLikelihood(generator, detectors, task, {})
    others = [name for name in analysis.columns if not CONVERTIBLE.fullmatch(name)]
    check_own_parts(plain, likelihood, interferometers, frame[others])
    return plain


def _mismatch(analysis: InMemory, detectors: list[Detector], can_prove: bool) -> str | None:
    """Say which of the run's detectors or calibrations the likelihood lacks, or has in excess."""
    theirs, ours = sorted(analysis.detectors), sorted(each.name for each in detectors)
    if theirs and theirs != ours and not likelihood_may_differ(analysis):
        return f"its run used {', '.join(theirs)}, and this likelihood has {', '.join(ours)}."
    for each in [] if can_prove else detectors:
        if each.calibration is None and has_calibration(analysis.posterior(), each.name):
            return f"its samples have a calibration for {each.name}, and this likelihood has none."
    return None


def _amplitude_prior(
    analysis: InMemory, likelihood: Any, priors: Mapping[str, Any] | None, marginalized: list[str]
) -> Any:
    """The run's prior on A, or None if its source model had no memory."""
    generator = likelihood.waveform_generator
    has_memory = AMPLITUDE in generator.source_parameter_keys
    if has_memory and generator.frequency_domain_source_model is not binary_black_hole_with_memory:
        raise InputError(
            f"its source model takes {AMPLITUDE}, and is not binary_black_hole_with_memory. "
            "Another model's memory cannot be taken out again."
        )
    if priors is not None and has_memory != (AMPLITUDE in priors):
        lacking = "the priors lack" if has_memory else "the likelihood's source model lacks"
        raise InputError(f"priors= is for a run that sampled {AMPLITUDE}, which {lacking}.")
    own = (priors, analysis.prior_objects, getattr(likelihood, "priors", None))
    given = next((each[AMPLITUDE] for each in own if each and AMPLITUDE in each), None)
    return amplitude_prior(analysis, analysis.posterior(), generator, marginalized, given)


def _own_conversion_applied(frame: pd.DataFrame, generator: Any) -> pd.DataFrame:
    """Apply the generator's parameter conversion here, if it is the user's own.

    Such a function may read any column, and may take only one row at a time.
    """
    convert = generator.parameter_conversion
    if getattr(convert, "__module__", None) == bilby.gw.conversion.__name__:
        return frame
    rows = (dict(zip(frame.columns, row, strict=True)) for row in frame.itertuples(index=False))
    names = sorted(generator.source_parameter_keys)
    converted = [[row.get(name, np.nan) for name in names] for row, _ in map(convert, rows)]
    return frame.assign(**dict(zip(names, np.array(converted, dtype=float).T, strict=True)))
