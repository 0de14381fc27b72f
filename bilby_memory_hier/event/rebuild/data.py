"""Build a run's detectors from its strain and PSDs, for given guesses at unrecorded settings."""

import copy
from typing import Any

import bilby
import numpy as np

from ...core.errors import InputError
from ...files.detector.strain import Strain
from ...files.results.posterior import Posterior
from ..compute.calibration import (
    Calibration,
    bilby_spline,
    lalinference_spline,
    model_calibration,
    read_curves,
    spline_columns,
)
from ..compute.detector import Detector, empty_interferometer
from ..options import Options
from . import conditioning
from .settings import RunSettings
from .sources import ZERO_NOISE, Sources

Guesses = dict[str, Any]

# The defaults of bilby, of bilby_pipe and LALInference, and of O4; then no window at all.
_ROLL_OFFS = (0.2, 0.4, 1.0, 0.0)
_BILBY_MINIMUM_FREQUENCY = 20.0


class EventData:
    """One run's strain and PSDs, read once, from which its detectors can be built many times.

    ``alternatives`` holds the candidates for each setting that the file does not record, with the
    likeliest first.
    """

    def __init__(
        self, sources: Sources, settings: RunSettings, options: Options, posterior: Posterior
    ):
        self._sources, self._settings, self._posterior = sources, settings, posterior
        self.alternatives: dict[str, list[Any]] = {}
        config, names = settings.config, settings.detectors
        self._from_dump = not options.strain and bool(sources.dumped)
        is_script = config["detectors"] is None
        given = (options.roll_off, options.minimum_frequency, options.maximum_frequency)
        if self._from_dump and given != (None, None, None):
            raise InputError(
                f"the data dump {sources.dump_path} fixes the roll-off and the band. "
                "Leave those options out, or pass --strain."
            )
        self._zero_noise = not (options.strain or self._from_dump) and bool(
            config["zero_noise"] or (is_script and sources.injection)
        )
        if config["gaussian_noise"] and not (options.strain or self._from_dump or self._zero_noise):
            raise InputError(
                "it was run on simulated Gaussian noise, which only its data dump holds. "
                "Pass --data-dump."
            )
        if config["injection"] and not (sources.injection or self._from_dump or options.strain):
            raise InputError("it records no parameters for its injection. Pass its --data-dump.")
        self._psds = {name: sources.psd(name) for name in names}
        self._strain: dict[str, Strain] = {}
        # The detectors whose PSD was estimated from strain that may have been decimated.
        self._estimated: set[str] = set()
        self._spectra: dict[str, np.ndarray] = {}
        for name in names:
            if self._from_dump or self._zero_noise:
                origin = sources.dump_path if self._from_dump else ZERO_NOISE
                sources.used[name]["strain"] = str(origin)
            else:
                self._read_strain(name)
        if not self._from_dump:
            self._list_alternatives(is_script, bool(options.strain))

    def _read_strain(self, name: str) -> None:
        settings, config = self._settings, self._settings.config
        if self._psds[name] is None and config["psd_length"] and not config["gaussian_noise"]:
            span = conditioning.psd_span(settings)
            try:
                strain = conditioning.cut(self._sources.strain(name, *span), *span)
            except InputError as error:
                raise type(error)(
                    f"it holds no {name} PSD, and none can be estimated: {error} "
                    f"Or pass --psd {name}=PATH."
                ) from error
            if strain.rate == conditioning.DECIMATED_RATE:
                self._estimated.add(name)
            method = config["resampling_method"] or "lal"
            strain = conditioning.resample(strain, settings.sampling_frequency, method, name)
            self._psds[name] = conditioning.estimate_psd(strain, settings, settings.roll_off or 0.4)
            self._sources.used[name]["psd"] = "estimated from the strain"
        elif self._psds[name] is None and not (self._sources.injection or config["gaussian_noise"]):
            raise InputError(f"it does not record the {name} PSD. Pass --psd {name}=PATH.")
        if (spectrum := self._sources.spectrum(name)) is not None:
            self._spectra[name] = spectrum
        else:
            self._strain[name] = self._sources.strain(name, settings.start_time, settings.duration)

    def _list_alternatives(self, is_script: bool, strain_is_given: bool) -> None:
        settings, strains = self._settings, self._strain.values()
        if len(settings.minimum_frequency) < len(settings.detectors):
            waveform = settings.waveform_arguments.get("minimum_frequency") or 0
            edges = [max(waveform, _BILBY_MINIMUM_FREQUENCY), *([waveform] if waveform else [])]
            self.alternatives["minimum_frequency"] = list(dict.fromkeys(edges))
        if not (strains or self._spectra):
            return
        if settings.roll_off is None:
            likeliest = _ROLL_OFFS[0 if is_script else 1]
            fitting = [value for value in _ROLL_OFFS if 2 * value <= settings.duration]
            self.alternatives["roll_off"] = sorted(fitting, key=lambda value: value != likeliest)
        if any(strain.rate == conditioning.DECIMATED_RATE for strain in strains):
            self.alternatives["undo_decimation"] = [False, True]
        resampled = any(strain.rate != settings.sampling_frequency for strain in strains)
        if resampled and not settings.config["resampling_method"]:
            self.alternatives["resampling"] = ["lal", "gwpy"]
        if any(conditioning.is_between_samples(strain, settings.start_time) for strain in strains):
            rules = [conditioning.EARLIER_SAMPLE, conditioning.LATER_SAMPLE] if is_script else []
            self.alternatives["cut"] = [conditioning.TRUE_TIMES, *rules]
        if self._sources.injection and strain_is_given:
            self.alternatives["add_injection"] = [False] if self._spectra else [True, False]

    @property
    def dumped(self) -> list[Any]:
        """The interferometers of the data dump, if the strain is theirs."""
        return list(self._sources.dumped.values()) if self._from_dump else []

    def interferometers(self, guesses: Guesses) -> list[Any]:
        return [self._interferometer(name, guesses) for name in self._settings.detectors]

    def detectors(self, guesses: Guesses) -> list[Detector]:
        return [Detector(each, self._calibration(each)) for each in self.interferometers(guesses)]

    def _interferometer(self, name: str, guesses: Guesses) -> Any:
        if self._from_dump:
            interferometer = copy.copy(self._sources.dumped[name])
            self._check_segment(interferometer.strain_data)
        else:
            interferometer = empty_interferometer(name)
            self._set_band(interferometer, guesses)
            self._set_strain(interferometer, guesses)
        if (psd := self._psds[name]) is None:
            self._sources.used[name]["psd"] = "bilby's default curve"
        else:
            if guesses.get("undo_decimation") and name in self._estimated:
                psd = np.column_stack(
                    [psd[:, 0], psd[:, 1] / conditioning.decimation_gain(psd[:, 0]) ** 2]
                )
            with np.errstate(invalid="ignore"):
                interferometer.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
                    frequency_array=psd[:, 0], psd_array=psd[:, 1]
                )
        return interferometer

    def _check_segment(self, data: Any) -> None:
        ours = (self._settings.duration, self._settings.sampling_frequency)
        if not np.allclose((data.duration, data.sampling_frequency), ours):
            raise InputError(
                f"the data dump {self._sources.dump_path} holds {data.duration:g} s at "
                f"{data.sampling_frequency:g} Hz, and the run used {ours[0]:g} s at {ours[1]:g} Hz."
            )

    def _set_band(self, interferometer: Any, guesses: Guesses) -> None:
        name, settings = interferometer.name, self._settings
        low, high = self._spline_ends(name) or (guesses.get("minimum_frequency"), np.inf)
        if settings.config["detectors"] is None and high == np.inf:
            high = interferometer.maximum_frequency
        if name in self._spectra and self._spectra[name].any():
            # The saved strain is zero outside the band.
            low, high = np.flatnonzero(self._spectra[name])[[0, -1]] / settings.duration
        interferometer.minimum_frequency = settings.minimum_frequency.get(name, low)
        interferometer.maximum_frequency = settings.maximum_frequency.get(name, high)

    def _set_strain(self, interferometer: Any, guesses: Guesses) -> None:
        name, settings, config = interferometer.name, self._settings, self._settings.config
        data, rate = interferometer.strain_data, settings.sampling_frequency
        if self._zero_noise:
            data.set_from_zero_noise(rate, settings.duration, settings.start_time)
        elif name in self._spectra:
            spectrum = self._spectra[name].copy()
            data.set_from_frequency_domain_strain(
                spectrum, rate, settings.duration, settings.start_time
            )
            data.window_factor = 1 - 5 / 4 * self._roll_off(guesses) / settings.duration
            # A spectrum's SNRs need not show its window, so slides keep clear of any usual one.
            longest = min(max(_ROLL_OFFS), settings.duration / 4)
            data.roll_off = longest if settings.roll_off is None else settings.roll_off
            data.frequency_mask = data.frequency_mask & (spectrum != 0)
        else:
            rule = guesses.get("cut", conditioning.TRUE_TIMES)
            method = guesses.get("resampling") or config["resampling_method"] or "lal"
            strain = conditioning.cut(
                self._strain[name], settings.start_time, settings.duration, rule
            )
            if guesses.get("undo_decimation"):
                strain = conditioning.undo_decimation(strain)
            strain = conditioning.resample(strain, rate, method, name)
            strain = conditioning.gate(strain, config.mapping("segment_auto_gating_configuration"))
            data.roll_off = self._roll_off(guesses)
            data.set_from_time_domain_strain(strain.values, rate, settings.duration, strain.start)
        if self._sources.injection and guesses.get("add_injection", True):
            by_pipe = config["detectors"] and not (config["gaussian_noise"] or config["zero_noise"])
            conditioning.inject(interferometer, self._sources.injection, settings, bool(by_pipe))

    def _roll_off(self, guesses: Guesses) -> float:
        roll_off: Any = guesses.get("roll_off", self._settings.roll_off)
        if not 0 <= 2 * roll_off <= self._settings.duration:
            raise InputError(f"a roll-off of {roll_off} s does not fit in the segment.")
        return roll_off

    def _spline_ends(self, name: str) -> tuple[float, float] | None:
        """The first and last node frequencies, if the posterior has them."""
        if (spline := spline_columns(self._posterior.columns, name)) is None:
            return None
        prefix, count = spline
        for kind, scale in (("frequency", float), ("freq", float), ("logfreq", np.exp)):
            nodes = self._posterior.numbers(f"{prefix}{kind}_{node}" for node in (0, count - 1))
            if len(nodes) == 2:
                # Nodes come from logspace, so 20 Hz is stored as 20.000000000000004.
                low, high = (round(float(scale(np.nanmedian(v))), 9) for v in nodes.values())
                return low, high
        return None

    def _calibration(self, interferometer: Any) -> Calibration | None:
        name, columns = interferometer.name, self._posterior.columns
        grid = interferometer.frequency_array[interferometer.frequency_mask]
        if (indices := self._posterior.usable("recalib_index")) is not None:
            count = int(indices[np.isfinite(indices)].max()) + 1
            return read_curves(self._sources.curves_file(name), grid, count)
        if self._from_dump and (own := model_calibration(interferometer, columns)) is not None:
            return own
        if f"recalib_index_{name}" in columns:
            raise InputError(f"the curves for recalib_index_{name} are only in its --data-dump.")
        if (spline := spline_columns(columns, name)) is None or not len(grid):
            return None
        band = (interferometer.minimum_frequency, interferometer.maximum_frequency)
        build = lalinference_spline if "spcal" in spline[0] else bilby_spline
        return build(*spline, self._spline_ends(name) or band, grid)
