"""SEOBNRv5HM and SEOBNRv5PHM, from pyseobnr."""

import importlib.util
import math
from dataclasses import replace
from typing import Any

import lal
import lalsimulation
import numpy as np

from ...core.errors import InputError, WaveformFailure
from ...core.radiation.harmonics import modes_up_to
from ..binary import Binary
from ..emission import Series, View
from ..settings import WaveformSettings, gwsignal_source
from ..time_domain import ModeSeries, Sampling, TimeDomainFamily

_SPINS = ("spin1x", "spin1y", "spin1z", "spin2x", "spin2y", "spin2z")
# The finely sampled modes cover the signal from this (2, 2) frequency times the mass. They begin
# this many masses earlier, to overlap the inspiral's modes, whose step is this many times longer.
_MERGER_MF, _OVERLAP_MASSES, _COARSER = 0.012, 800, 4


class SeobnrV5(TimeDomainFamily):
    approximants = ("SEOBNRv5HM", "SEOBNRv5PHM")
    errors = (RuntimeError, ValueError)
    # This saves a second call for runs of 90 to 115 solar masses from 20 Hz, at an error under
    # 0.3%.
    allowed_lateness = 1.1

    def __init__(self, settings: WaveformSettings) -> None:
        if importlib.util.find_spec("pyseobnr") is None:
            raise InputError(
                f"{settings.approximant} needs pyseobnr. Install the eob extra: "
                'pip install ".[eob]" in this package\'s folder.'
            )
        # LAL has no such model, whichever of bilby's source models the run names.
        super().__init__(replace(settings, source=gwsignal_source))

    def strain_and_modes(
        self, binary: Binary, view: View, run: Sampling, wanted: Sampling, length: float
    ) -> tuple[Series, list[ModeSeries]]:
        """One call at the finer step gives both, since its samples include the run's exactly.

        Only t = 0 differs, because pyseobnr finds the peak from the samples.
        """
        if wanted.start != run.start:
            return super().strain_and_modes(binary, view, run, wanted, length)
        step = min(wanted.step, run.step)
        if self.settings.approximant == "SEOBNRv5HM":
            series = self._modes(binary, step, run.start)
            peak = _peak_time(series.thinned(run.step), binary.mass_seconds)
            series = replace(series, start=series.start - peak)
            return series.thinned(run.step).seen(view), [series]
        model = self._coprecessing(binary, step, run.start)
        return model.strain(run.step), model.inertial_modes(length, wanted.step)

    def _coprecessing(self, binary: Binary, step: float, frequency: float) -> "_Coprecessing":
        try:
            return _Coprecessing(self._generator(binary, step, frequency), binary, step)
        except self.errors as error:
            raise WaveformFailure(f"{self.settings.approximant} failed: {error}") from error

    def modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        times, modes = self._generator(binary, step, frequency).generate_td_modes()
        modes = dict(sorted(modes.items()))
        return ModeSeries(tuple(modes), np.array([*modes.values()]), float(times[0]), step)

    def _generator(self, binary: Binary, step: float, frequency: float) -> Any:
        """pyseobnr's generator, with the arguments that gwsignal would give it."""
        from pyseobnr.generate_waveform import GenerateWaveform

        options = {
            key: value
            for key, value in self.settings.options.items()
            if value is not None
            and not key.startswith("pn_")
            and key != "numerical_relativity_file"
        }
        if (modes := options.pop("mode_array", None)) is not None:
            options["ModeArray"] = [(int(ell), int(m)) for ell, m in modes]
        return GenerateWaveform(
            dict(
                zip(_SPINS, map(float, binary.spins), strict=True),
                approximant=self.settings.approximant,
                mass1=binary.parameters["mass_1"],
                mass2=binary.parameters["mass_2"],
                distance=binary.parameters["luminosity_distance"],
                inclination=float(binary.inclination),
                phi_ref=binary.phase,
                deltaT=step,
                f22_start=frequency,
                f_ref=self.settings.spin_frequency,
                **options,
            )
        )


class _Coprecessing:
    """SEOBNRv5PHM's co-precessing modes and frame.

    Turning them into inertial modes at every sample would cost several waveforms, so it is done
    only at the samples that the memory needs.
    """

    def __init__(self, generator: Any, binary: Binary, step: float) -> None:
        generator.parameters.update(polarizations_from_coprec=True, coprecessing_modes_only=True)
        generator.generate_td_polarizations()
        self._model, self._mass, self._step = generator.model, binary.mass_seconds, step
        self._binary = binary
        self._modes, self._frame = dict(self._model.imr_full), self._model.quatP2J
        self._start, self._swapped = float(self._model.t[0]), generator.swap_masses
        # The sign is LAL's convention.
        self._scale = -lal.C_SI * binary.mass_seconds / binary.distance

    def strain(self, step: float) -> Series:
        """The strain at a multiple of the model's step. This also moves t = 0 to that step's."""
        stride, model = round(step / self._step), self._model
        model.imr_full = {mode: values[::stride] for mode, values in self._modes.items()}
        model.quatP2J = self._frame[::stride]
        thinned = ModeSeries(
            tuple(self._modes), np.array([*model.imr_full.values()]), self._start, step
        )
        self._start -= _peak_time(thinned, self._mass)
        values = self._scale * model.compute_hpc_from_coprec_modes()
        if not np.isfinite(values.sum()):
            raise WaveformFailure("SEOBNRv5PHM returned no finite waveform")
        return Series(values, self._start, step)

    def inertial_modes(self, length: float, step: float) -> list[ModeSeries]:
        """The merger's modes at this step, and a long inspiral's at a coarser one."""
        binary, overlap = self._binary, _OVERLAP_MASSES * self._mass
        merger = overlap + lalsimulation.SimInspiralChirpTimeBound(
            _MERGER_MF / self._mass, *binary.masses, *binary.spins[2::3]
        )
        if min(length, -self._start) < 2 * merger:
            return [self._rotated(-length, math.inf, step)]
        return [
            self._rotated(-merger, math.inf, step),
            self._rotated(-length, overlap - merger, _COARSER * step),
        ]

    def _rotated(self, first: float, last: float, step: float) -> ModeSeries:
        """The inertial modes between two times."""
        import scri

        count = len(self._frame)
        begin, end = (int(np.clip((t - self._start) / self._step, 0, count)) for t in (first, last))
        chosen = slice(begin, end, round(step / self._step))
        modes, frame = modes_up_to(max(self._modes)[0]), self._frame[chosen]
        data = np.zeros((len(frame), len(modes)), dtype=complex)
        for mode, values in self._modes.items():
            data[:, modes.index(mode)] = values[chosen]
        waveform = scri.WaveformModes(
            t=np.arange(len(frame), dtype=float), data=data, ell_min=2, ell_max=max(modes)[0]
        )
        waveform.rotate_decomposition_basis(~(self._model.quatI2J * frame))
        # pyseobnr puts the heavier body first, by half a turn of the orbit.
        signs = (-1.0) ** (np.array(modes)[:, 1:] * self._swapped)
        values = self._scale * signs * waveform.data.T
        return ModeSeries(modes, values, self._start + begin * self._step, step)


def _peak_time(series: ModeSeries, mass: float) -> float:
    """Where pyseobnr puts t = 0: the peak of a spline through these samples' total amplitude."""
    from pyseobnr.eob.utils.utils import estimate_time_max_amplitude

    near = np.abs(series.times) < 40 * series.step + 100 * mass
    amplitude = np.linalg.norm(series.values[:, near], axis=0)
    times, step = series.times[near] / mass, series.step / mass
    return mass * float(estimate_time_max_amplitude(times, amplitude, step))
