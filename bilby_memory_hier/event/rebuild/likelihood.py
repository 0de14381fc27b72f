"""Rebuild an analysis' likelihood from its file, and prove it."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError, WaveformFailure
from ...files.progress import RowLog
from ...files.results.add_columns import Addition
from ...files.results.analysis import Analysis
from ...waveform.families import family_of
from ...waveform.memory import MemoryWaveform
from ...waveform.templates import as_templates
from ..compute.evaluate import evaluate
from ..compute.likelihood import PlainLikelihood, check_posterior, parameter_names
from ..compute.proof import LOG_LIKELIHOOD, MATCHED, Comparison, StoredValues, Window, describe
from ..compute.samples import Posterior, check_drawn_back, sample_parameters
from ..options import Options
from .config import is_lalinference
from .data import EventData, Guesses
from .settings import RunSettings, read_settings, rebuild_generator
from .sources import Sources

_MISFIT_GAIN = 0.3

_GO_ON = "To go on without a proof, pass --allow-unproven."


def _checked_model(settings: RunSettings) -> str:
    """The approximant. A model or arguments that cannot be used stop before data are fetched."""
    try:
        return MemoryWaveform(rebuild_generator(settings, {})).model.settings.approximant
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError, WaveformFailure) as error:
        raise InputError(
            f"its waveform arguments cannot be used ({error}): {settings.waveform_arguments}."
        ) from error


class Rebuild:
    """The likelihood of one analysis, for all of its samples or for ``rows``.

    Making one proves it on a few samples, so that a wrong input stops before the long run.
    """

    def __init__(self, analysis: Analysis, rows: np.ndarray | None, options: Options):
        count = analysis.size if rows is None else len(rows)
        self._analysis, self._rows, self._options = analysis, rows, options
        self._posterior = posterior = Posterior(analysis.columns, partial(analysis.read, rows=rows))
        check_posterior(posterior, count)
        self._settings = settings = read_settings(analysis, options)
        placeholders = {"time": settings.start_time, "phase": 0.0}
        check_drawn_back(
            posterior, {name: placeholders.get(name) for name in settings.marginalized}
        )
        windows = list(Window) if is_lalinference(analysis) else [Window.NOT_APPLIED, Window.ON_PSD]
        self._stored = StoredValues(
            posterior,
            settings.detectors,
            bool(settings.marginalized),
            settings.is_sparse,
            windows,
        )
        if not self._stored and not options.allow_unproven:
            raise InputError(
                "there is nothing to prove a rebuilt likelihood against: it lacks the optimal and "
                "matched-filter SNR columns, and has no unmarginalised log_likelihood. " + _GO_ON
            )
        if "waveform_approximant" not in settings.waveform_arguments and analysis.label:
            raise InputError(
                "it does not name its model. Pass --waveform-argument waveform_approximant=NAME."
            )
        self._templates, model = as_templates(options.template), _checked_model(settings)
        defaults = family_of(model).earlier_defaults(model)
        self._defaults = {k: v for k, v in defaults.items() if k not in settings.waveform_arguments}
        self._sources = Sources(analysis, settings, options)
        self._data = EventData(self._sources, settings, options, posterior)
        self._samples: Any = None
        self._waveforms: dict[str, dict[int, Any]] = {}
        self._explain = None if options.allow_unproven else self._explanation
        self._guesses, self._likelihood = self._best_guesses()
        self._likelihood.require_probe(self._explain)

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
        if self._samples is None:
            names = parameter_names(generator, detectors)
            frames = (settings.reference_frame, settings.time_reference)
            self._samples = sample_parameters(self._posterior, names, *frames)
        waveforms = self._waveforms.setdefault(repr(arguments), {})
        return PlainLikelihood(
            generator, detectors, self._samples, self._stored, self._templates, waveforms
        )

    def _explanation(self, failures: list[Comparison]) -> str:
        sentences = []
        for failure in failures:
            sentences.append(describe(failure))
            if failure.quantity == LOG_LIKELIHOOD:
                continue
            kind = "strain" if failure.quantity == MATCHED else "psd"
            sentences.append(f"It came from {self._sources.used[failure.detector][kind]}.")
            if failure.quantity == MATCHED:
                sentences.append(self._sources.advice(failure.detector))
        text = " ".join(sentences).replace(". the rebuilt", ". The rebuilt")
        return f"{text or 'no sample has stored values to compare with.'} {_GO_ON}"

    def log(self, folder: Path, writer: str = "main") -> RowLog:
        key, width = self._likelihood.key(), self._likelihood.evaluator.width
        return RowLog(folder, self._analysis.label, key, width, writer)

    def evaluate(self, log: RowLog, share: slice = slice(None)) -> np.ndarray:
        analysis, options = self._analysis, self._options
        return evaluate(
            self._likelihood.evaluator,
            self._likelihood.samples,
            npool=options.npool,
            title=(analysis.label or analysis.path.name) if options.progress else None,
            log=log,
            share=share,
        )

    def finish(self, results: np.ndarray) -> Addition:
        """The columns and their record, once the rebuild is proven on every sample."""
        columns, record = self._likelihood.finish(results, self._explain)
        # Only a likelihood that the user gave needs no proof.
        record["proof"]["proven"] = bool(record["proof"]["proven"])
        record["sources"] = self._sources.used
        record["settings"] |= {
            "roll_off": self._guesses.get("roll_off", self._settings.roll_off),
            "guessed": {name: value for name, value in self._guesses.items() if value is not None},
            "marginalized": self._settings.marginalized,
            "allow_unproven": self._options.allow_unproven,
            "calibration_missing": bool(self._settings.config["calibration_model"])
            and not any(detector.calibration for detector in self._likelihood.detectors),
        }
        if self._rows is not None:
            record["settings"]["max_samples"] = self._options.max_samples
            record["settings"]["seed"] = self._options.seed
        return Addition(columns, record, self._rows)
