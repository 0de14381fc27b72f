"""SEOBNRv5HM and SEOBNRv5PHM, from pyseobnr through gwsignal."""

import importlib.util
from dataclasses import replace

import numpy as np
from astropy import units

from ...core.errors import InputError
from ..binary import Binary
from ..emission import Series, View
from ..settings import WaveformSettings, gwsignal_source
from ..time_domain import ModeSeries, Sampling, TimeDomainFamily

_SPINS = ("spin1x", "spin1y", "spin1z", "spin2x", "spin2y", "spin2z")
_ZERO_AT_ATTACHMENT = "convention_t0_set_to_0_at_coprecessing_amplitude22_peak"


class SeobnrV5(TimeDomainFamily):
    approximants = ("SEOBNRv5HM", "SEOBNRv5PHM")
    errors = (RuntimeError, ValueError)

    def __init__(self, settings: WaveformSettings) -> None:
        if importlib.util.find_spec("pyseobnr") is None:
            raise InputError(
                f"{settings.approximant} needs pyseobnr. Install the eob extra: "
                'pip install ".[eob]" in this package\'s folder.'
            )
        # LAL has no such model, whichever of bilby's source models the run names.
        super().__init__(replace(settings, source=gwsignal_source))

    def strain_and_modes(
        self, binary: Binary, view: View, run: Sampling, wanted: Sampling
    ) -> tuple[Series, ModeSeries]:
        """A call at a finer step holds the run's samples exactly, and differs only in its clock."""
        if wanted.step >= run.step or wanted.start != run.start:
            return super().strain_and_modes(binary, view, run, wanted)
        series = self._modes(binary, *wanted)
        if not self.settings.options.get(_ZERO_AT_ATTACHMENT):
            peak = _peak_time(series.thinned(run.step), binary.mass_seconds)
            series = replace(series, start=series.start - peak)
        return series.thinned(run.step).seen(view), series

    def modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        from lalsimulation import gwsignal

        options = {
            key: value
            for key, value in self.settings.options.items()
            if not key.startswith("pn_") and key != "numerical_relativity_file"
        }
        if (modes := options.pop("mode_array", None)) is not None:
            options["ModeArray"] = [(int(ell), int(m)) for ell, m in modes]
        spins = np.array(binary.spins, dtype=float) * units.dimensionless_unscaled
        arguments = dict(
            zip(_SPINS, spins, strict=True),
            mass1=binary.parameters["mass_1"] * units.solMass,
            mass2=binary.parameters["mass_2"] * units.solMass,
            distance=binary.parameters["luminosity_distance"] * units.Mpc,
            inclination=binary.inclination * units.rad,
            phi_ref=binary.phase * units.rad,
            deltaT=step * units.s,
            f22_start=frequency * units.Hz,
            f22_ref=self.settings.spin_frequency * units.Hz,
            condition=0,
            **options,
        )
        generator = gwsignal.gwsignal_get_waveform_generator(self.settings.approximant)
        series = dict(sorted(generator.generate_td_modes(**arguments).items()))
        values = np.array([mode.value for mode in series.values()])
        return ModeSeries(tuple(series), values, float(series[2, 2].t0.value), step)


def _peak_time(series: ModeSeries, mass: float) -> float:
    """Where pyseobnr puts t = 0: the peak of a spline through these samples' total amplitude."""
    from pyseobnr.eob.utils.utils import estimate_time_max_amplitude

    near = np.abs(series.times) < 40 * series.step + 100 * mass
    amplitude = np.linalg.norm(series.values[:, near], axis=0)
    times, step = series.times[near] / mass, series.step / mass
    return mass * float(estimate_time_max_amplitude(times, amplitude, step))
