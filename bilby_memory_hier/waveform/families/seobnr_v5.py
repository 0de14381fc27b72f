"""SEOBNRv5HM and SEOBNRv5PHM, from pyseobnr through gwsignal."""

import importlib.util
from dataclasses import replace

import numpy as np
from astropy import units

from ...core.errors import InputError
from ..binary import Binary
from ..settings import WaveformSettings, gwsignal_source
from ..time_domain import ModeSeries, TimeDomainFamily

_SPINS = ("spin1x", "spin1y", "spin1z", "spin2x", "spin2y", "spin2z")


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
