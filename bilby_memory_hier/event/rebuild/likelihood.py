"""Rebuild an analysis' likelihood from its file, and prove it."""

from pathlib import Path
from typing import Any

import lalsimulation
import numpy as np

from ...core.errors import InputError, WaveformFailure
from ...files.progress import RowLog
from ...files.results.analysis import Analysis
from ...files.results.record import Method
from ...files.results.resampled import likelihood_may_differ, snrs_are_stale
from ...files.results.rift import refuse_rift
from ...files.results.weights import read_log_weights
from ...waveform.families import family_of
from ...waveform.memory import MemoryWaveform
from ...waveform.settings import PN_ORDERS, WaveformSettings
from ...waveform.templates import as_templates
from ..compute.evaluate import Logs, Results, evaluate
from ..compute.injection import injection_lacks_ringdown
from ..compute.lal_drift import recorded_lal
from ..compute.likelihood import PlainLikelihood, Task, check_size, parameter_names
from ..compute.proof import MATCHED, Proof, StoredValues, Window, describe
from ..compute.sampled_amplitude import AMPLITUDE, amplitude_prior
from ..compute.samples import check_drawn_back, sample_parameters
from ..options import Options
from .config import is_lalinference, later_changes
from .data import EventData, Guesses
from .settings import (
    RunSettings,
    check_likelihood_type,
    injection_arguments,
    read_settings,
    rebuild_generator,
)
from .sources import Sources

_MISFIT_GAIN = 0.3
_BILBYS_ARGUMENTS = {*PN_ORDERS, "mode_array", "numerical_relativity_file", AMPLITUDE}

_GO_ON = "To go on without a proof, pass --allow-unproven."
_STALE_SNRS = (
    "bilby's reweight may have moved its samples to another likelihood than the one that it "
    "records, and its SNR columns are not known to be that one's. Call add_memory with the new "
    "likelihood, or name its model with --waveform-argument."
)


def _checked_model(settings: RunSettings) -> WaveformSettings:
    """Check the model and its arguments, so that a bad one stops before data are fetched."""
    try:
        return MemoryWaveform(rebuild_generator(settings, {})).model.settings
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError, WaveformFailure) as error:
        raise InputError(
            f"its waveform arguments cannot be used ({error}): {settings.waveform_arguments}."
        ) from error


def _check_argument_names(options: Options, model: WaveformSettings) -> None:
    """Refuse a waveform argument that LAL does not know, which bilby would only log."""
    for name in [] if model.through_gwsignal else options.waveform_arguments:
        is_lals = hasattr(lalsimulation, f"SimInspiralWaveformParamsInsert{name}")
        if name in model.options and not (is_lals or name in _BILBYS_ARGUMENTS):
            raise InputError(f"neither bilby nor LAL has a waveform argument {name}.")


class Rebuild:
    """The rebuilt likelihood of one analysis, for all of its samples or for ``rows``.

    Making one proves it on a few samples, so that a wrong input stops before all are computed.
    """

    def __init__(self, analysis: Analysis, rows: np.ndarray | None, options: Options):
        refuse_rift(analysis)
        check_size(analysis.size if rows is None else len(rows))
        self._analysis, self._rows, self._options = analysis, rows, options
        self._posterior = posterior = analysis.posterior(rows)
        self._settings = settings = read_settings(analysis, options)
        check_likelihood_type(settings.config)
        placeholders = {"time": settings.start_time, "phase": 0.0}
        check_drawn_back(
            posterior, {name: placeholders.get(name) for name in settings.marginalized}
        )
        self._snrs_are_stale = snrs_are_stale(analysis)
        self._stored = self._stored_values()
        if "waveform_approximant" not in settings.waveform_arguments and analysis.label:
            raise InputError(
                "it does not name its model. Pass --waveform-argument waveform_approximant=NAME."
            )
        self._templates, model = as_templates(options.template), _checked_model(settings)
        _check_argument_names(options, model)
        generator = rebuild_generator(settings, {})
        self._prior = amplitude_prior(analysis, posterior, generator, settings.marginalized)
        self._check_memory_is_known()
        # gwsignal takes none of LAL's options.
        name = model.approximant
        defaults = {} if model.through_gwsignal else family_of(name).earlier_defaults(name)
        self._defaults = {k: v for k, v in defaults.items() if k not in settings.waveform_arguments}
        self._sources = Sources(analysis, settings, options)
        self._data = EventData(self._sources, settings, options, posterior)
        self._task: Task | None = None
        self._waveforms: dict[str, dict[int, Any]] = {}
        self._guesses, self.likelihood = self._best_guesses()
        self.unused_options = self._check_options()
        self.likelihood.require_probe()

    def _stored_values(self) -> StoredValues:
        settings, windows = self._settings, [Window.NOT_APPLIED, Window.ON_PSD]
        stored = StoredValues(
            self._posterior,
            settings.detectors,
            bool(settings.marginalized),
            settings.is_sparse,
            list(Window) if is_lalinference(self._analysis) else windows,
            self._snrs_are_stale,
        )
        if not stored and not self._options.allow_unproven:
            reason = (
                "there is nothing to prove a rebuilt likelihood against: it lacks the optimal and "
                "matched-filter SNR columns, and has no unmarginalised log_likelihood."
            )
            raise InputError(f"{_STALE_SNRS if self._snrs_are_stale else reason} {_GO_ON}")
        return stored

    def _check_memory_is_known(self) -> None:
        """Refuse a result to which bilby's reweight may have added memory, or taken it away.

        The memory is too weak for the proof to show which.
        """
        column = self._posterior.usable(AMPLITUDE)
        in_column = column is not None and np.nan_to_num(column).any()
        in_arguments = self._settings.waveform_arguments.get(AMPLITUDE)
        if not (in_column or in_arguments or self._prior is not None):
            return
        if likelihood_may_differ(self._analysis) and not later_changes(self._analysis):
            raise InputError(
                f"it has a {AMPLITUDE}, and bilby's reweight does not record whether the new "
                "likelihood had memory. Call add_memory with that likelihood."
            )

    def _check_options(self) -> list[str]:
        unused = self._sources.unused_options()
        if unused and not self._options.several_files:
            listed = "; ".join(f"{option}, since {reason}" for option, reason in unused.items())
            raise InputError(f"it has no use for {listed}. Leave that out.")
        return sorted(unused)

    def _best_guesses(self) -> tuple[Guesses, PlainLikelihood]:
        """Try each unrecorded setting's other values in turn, until the rebuild is exact."""
        alternatives = {name: [None, old] for name, old in self._defaults.items()}
        alternatives |= self._data.alternatives
        guesses = {name: values[0] for name, values in alternatives.items()}
        best = self._likelihood_for(guesses)
        trials = [(name, value) for name, values in alternatives.items() for value in values[1:]]
        # One setting's gain can be hidden by another's error, hence the second pass.
        for name, value in trials * min(len(trials), 2):
            if best.probe.is_exact:
                break
            other = self._likelihood_for(guesses | {name: value})
            if other.probe.counts()[0] and other.probe.misfit < best.probe.misfit - _MISFIT_GAIN:
                guesses, best = guesses | {name: value}, other
        return guesses, best

    def _likelihood_for(self, guesses: Guesses) -> PlainLikelihood:
        settings = self._settings
        arguments = {name: guesses[name] for name in self._defaults if guesses[name] is not None}
        generator, detectors = rebuild_generator(settings, arguments), self._data.detectors(guesses)
        self._task = self._task or self._make_task(parameter_names(generator, detectors))
        waveforms = self._waveforms.setdefault(repr(arguments), {})
        return PlainLikelihood(generator, detectors, self._task, waveforms)

    def _make_task(self, names: list[str]) -> Task:
        settings, config = self._settings, self._settings.config
        frames = (settings.reference_frame, settings.time_reference)
        injected = injection_arguments(config, settings.waveform_arguments)
        return Task(
            sample_parameters(self._posterior, names, *frames, self._prior),
            read_log_weights(self._analysis, self._rows),
            self._stored,
            self._templates,
            explain=self._explanation,
            go_on=None if self._options.allow_unproven else _GO_ON,
            amplitude_prior=self._prior,
            recorded_lal=recorded_lal(self._analysis),
            injection_lacks_ringdown=injection_lacks_ringdown(
                self._analysis, self._data.dumped, injected, bool(config["injection"])
            ),
        )

    def _explanation(self, proof: Proof) -> str:
        sentences = []
        for failure in proof.failures():
            sentences.append(describe(failure))
            if failure.detector == "network":
                continue
            kind = "strain" if failure.quantity == MATCHED else "psd"
            sentences.append(f"It came from {self._sources.used[failure.detector][kind]}.")
            if failure.quantity == MATCHED:
                sentences.append(self._sources.advice(failure.detector))
        if self._snrs_are_stale:
            sentences.append(f"Or else: {_STALE_SNRS}")
        text = " ".join(sentences).replace(". the rebuilt", ". The rebuilt")
        return text or "no sample has stored values to compare with."

    def interferometers(self) -> list[Any]:
        """bilby's own objects for the data that the proof chose, without their calibration."""
        return self._data.interferometers(self._guesses)

    def evaluate(self, folder: Path, writer: str = "main", share: slice = slice(None)) -> Results:
        """Compute all rows, or a ``share`` of them. Finished rows are logged in ``folder``."""
        analysis, options = self._analysis, self._options
        evaluator, key = self.likelihood.sliding_evaluator, self.likelihood.key()
        slides_key = f"{key}.{self.likelihood.slides_key()}"
        logs = Logs(
            RowLog(folder, analysis.label, key, evaluator.width, writer),
            RowLog(folder, analysis.label, slides_key, evaluator.slides_width, writer),
        )
        return evaluate(
            evaluator,
            self.likelihood.samples,
            npool=options.npool,
            title=(analysis.label or analysis.path.name) if options.progress else None,
            logs=logs,
            share=share,
        )

    def finish(self, results: Results) -> tuple[dict[str, np.ndarray], Method]:
        """The columns and how they were made, once the rebuild is proven on every sample."""
        columns, record = self.likelihood.finish(results)
        # Only a likelihood that the user gave needs no proof.
        record["proof"]["proven"] = bool(record["proof"]["proven"])
        record["sources"] = self._sources.used
        record["settings"] |= {
            "roll_off": self._guesses.get("roll_off", self._settings.roll_off),
            "guessed": {name: value for name, value in self._guesses.items() if value is not None},
            "marginalized": self._settings.marginalized,
            "allow_unproven": self._options.allow_unproven,
            "calibration_missing": bool(self._settings.config["calibration_model"])
            and not any(detector.calibration for detector in self.likelihood.detectors),
        }
        if self._rows is not None:
            record["settings"]["max_samples"] = self._options.max_samples
            record["settings"]["seed"] = self._options.seed
        return columns, record
