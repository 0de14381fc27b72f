"""A small simulated GWTC-4.0, with the quirks of the real releases.

Each signal has the (2, 0) ringdown and a memory of amplitude AMPLITUDE, in Gaussian noise at
16 kHz. It is analysed as bilby_pipe would, with priors so narrow that they are the posterior.
"""

import os
from dataclasses import dataclass, field
from unittest import mock

import bilby
import h5py
import lal
import numpy as np
import pandas as pd
import scipy.signal
from gwpy.timeseries import TimeSeries, TimeSeriesDict

from bilby_memory_hier import binary_black_hole_with_memory
from bilby_memory_hier.files.detector.strain import Strain, write_gwosc_hdf5
from bilby_memory_hier.files.event_names import name_at
from bilby_memory_hier.population.injections.observing_runs import RUNS
from tests.event import builders
from tests.population import event_builders
from tests.population.injections import test_load as injections

AMPLITUDE = 2.5
FULL_RATE, LENGTH, SAMPLES = 16384, 8, 12
QUIETER = 400
O3_CHANNEL, O4_CHANNEL = "DCS-CALIB_STRAIN_CLEAN_SUB60HZ_C01", "GDS-CALIB_STRAIN_CLEAN"
SPIN_TAYLOR = {"PhenomXPrecVersion": 320, "PhenomXPFinalSpinMod": 2}

TIMES = {
    "GW150914": 1126259462.4,
    "GW190521": 1242442967.4,
    "GW190521_074359": 1242459857.4,
    "GW191109_010717": 1257296855.2,
    "GW230606_004305": 1370047403.8,
    "GW231123_135430": 1384782888.6,
}
LIGHT, LIGHT_TIME = "GW200316_215756", 1268431094.1
LEFT_OUT = {
    "GW190514_065416": "rate of 2.8",
    "GW190707_083226": "IAS-O3a",
    "GW190814": "listed as 2.6",
    "GW200105_162426": "GWTC-3-marginal",
    LIGHT: "quantile of its lighter mass is 2.9",
    "GW230518_125908": "outside the injections' observing runs",
    "GW230630_070659": "noise",
}


def listed(name, version, catalog, far, gps=None, mass=30.0):
    masses = dict(mass_1_source=40.0, mass_2_source=mass, redshift=0.3) if mass else {}
    return dict(
        name=name, version=version, catalog=catalog, far=far, gps=gps or TIMES[name], **masses
    )


OTHERS = [
    listed("GW190514_065416", 1, "GWTC-2", 0.53, 1241852074.8),
    listed("GW190514_065416", 2, "GWTC-2.1-confident", 2.8, 1241852074.8),
    listed("GW190514_065416", 3, "IAS-O3a", 0.0034, 1241852074.8),
    listed("GW190707_083226", 1, "IAS-O3a", 0.04, 1246523564.9),
    listed("GW190814", 3, "GWTC-2.1-confident", 1e-5, 1249852257.0, 2.6),
    listed("GW200105_162426", 2, "GWTC-3-marginal", 0.2, 1262276684.0, 1.9),
    listed(LIGHT, 1, "GWTC-3-confident", 1e-5, LIGHT_TIME, 4.0),
    listed("GW230518_125908", 1, "GWTC-4.0", 1e-5, 1368449966.2),
    listed("GW230630_070659", 1, "GWTC-4.0", 0.47, 1372144037.0, None),
    # Later lists, which must change nothing.
    listed("GW230606_004305", 2, "GWTC-4.1", 1.2),
    listed("GW230606_004305", 3, "O4_Discovery_Papers", 0.1),
    listed("GW250114_082203", 2, "GWTC-5.0", 1e-5, 1420878141.2),
]


def psd_table(name):
    return builders.psd_table(name) / [1, QUIETER]


@dataclass
class Signal:
    """One event's data, and the runs on them."""

    name: str
    seed: int
    arguments: dict = field(default_factory=dict)
    changes: dict = field(default_factory=dict)
    time: float = 0

    def __post_init__(self):
        self.time, self.rng = self.time or TIMES[self.name], np.random.default_rng(self.seed)
        self.first = int(self.time) - 4
        self.truth = builders.TRUTH | dict(theta_jn=1.4, geocent_time=self.time, ra=self.seed)
        self.truth |= dict(mass_1=44.0 + 3 * self.seed, luminosity_distance=1500.0) | self.changes
        lowest = min(self.arguments.get("minimum_frequency", 12), 12)
        arguments = self.arguments | {"minimum_frequency": lowest, "axisymmetric_ringdown": True}
        waves = builders.generator(LENGTH, source=binary_black_hole_with_memory, **arguments)
        wave = waves.frequency_domain_strain(self.truth | {"memory_amplitude": AMPLITUDE})
        self.strain = {name: self._strain(name, wave) for name in builders.NAMES}

    def _strain(self, name, wave):
        detector = bilby.gw.detector.get_empty_interferometer(name)
        detector.minimum_frequency = 12
        detector.set_strain_data_from_zero_noise(builders.RATE, LENGTH, self.first)
        frequencies = np.fft.rfftfreq(LENGTH * FULL_RATE, 1 / FULL_RATE)
        scale = np.sqrt(np.interp(frequencies, *psd_table(name).T) * LENGTH / 4)
        spectrum = scale * (self.rng.normal(size=(len(scale), 2)) @ [1, 1j])
        signal = detector.get_detector_response(wave, self.truth)
        spectrum[: len(signal)] += signal
        return np.fft.irfft(spectrum) * FULL_RATE

    def samples(self, roll_off):
        detectors = bilby.gw.detector.InterferometerList(list(builders.NAMES))
        first = round((self.time - 2 - self.first) * FULL_RATE)
        for each in detectors:
            frequencies, values = psd_table(each.name).T
            each.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
                frequency_array=frequencies, psd_array=values
            )
            each.maximum_frequency, each.strain_data.roll_off = 448, roll_off
            series = lal.CreateREAL8TimeSeries("", 0, 0, 1 / FULL_RATE, lal.Unit(), 4 * FULL_RATE)
            series.data.data = self.strain[each.name][first : first + 4 * FULL_RATE]
            lal.ResampleREAL8TimeSeries(series, 1 / builders.RATE)
            each.strain_data.set_from_time_domain_strain(
                series.data.data.copy(), builders.RATE, 4, self.first + first / FULL_RATE
            )
        widths = {name: 1e-5 * (name != "geocent_time") for name in self.truth}
        drawn = pd.DataFrame(
            {n: self.rng.normal(v, widths[n], SAMPLES) for n, v in self.truth.items()}
        )
        waves = builders.generator(maximum_frequency=448, **self.arguments)
        samples = builders.with_snrs(drawn, builders.likelihood(detectors, waves))
        return with_source_frame(samples)

    def label(self, samples, roll_off, channels, priors, **config):
        config = builders.CONFIG | {
            "trigger-time": str(self.time),
            "maximum-frequency": "448",
            "tukey-roll-off": str(roll_off),
            "resampling-method": "lal",
            "channel-dict": "{{ H1:{},L1:{}, }}".format(*channels),
            **{key.replace("_", "-"): value for key, value in config.items()},
        }
        psds = {name: psd_table(name) for name in builders.NAMES}
        entries = {"priors": {"analytic": priors}} if priors else {}
        return builders.summary_label(samples, {"config": config}, psds=psds, **entries)

    def with_glitch(self, name):
        times = self.first + np.arange(LENGTH * FULL_RATE) / FULL_RATE - self.time
        return self.strain[name] + 3e-22 * np.exp(-((times / 0.02) ** 2)) * np.cos(400 * times)

    def write_open(self, folder, kind, glitchy=(), pieces=1):
        for name, strain in self.strain.items():
            values = scipy.signal.decimate(self.with_glitch(name) if name in glitchy else strain, 4)
            for index, piece in enumerate(np.split(values, pieces)):
                start, length = self.first + index * LENGTH // pieces, LENGTH // pieces
                path = folder / f"{name[0]}-{name}_GWOSC_{kind}4KHZ_R1-{start}-{length}.hdf5"
                write_gwosc_hdf5(path, name, Strain(piece, start, 4096))
                yield path

    def write_frame(self, folder, kind, plain, cleaned):
        raw, clean = self.with_glitch("H1"), self.strain["H1"]
        channels = {f"H1:{plain}": raw, f"H1:{plain}_glitch": raw - clean, f"H1:{cleaned}": clean}
        grid = dict(t0=self.first, sample_rate=FULL_RATE)
        series = {n: TimeSeries(v, name=n, channel=n, **grid) for n, v in channels.items()}
        path = folder / f"H-H1_{kind}-{self.first}-{LENGTH}.gwf"
        TimeSeriesDict(series).write(str(path))
        return path


def with_source_frame(samples):
    redshifts = np.linspace(0.01, 1, 1000)
    distances = event_builders.lal_cosmology().luminosity_distance(redshifts).value
    z = np.interp(samples.luminosity_distance, distances, redshifts)
    masses = {f"mass_{i}_source": samples[f"mass_{i}"] / (1 + z) for i in "12"}
    return samples.assign(redshift=z, mass_ratio=samples.mass_2 / samples.mass_1, **masses)


def table_only(samples):
    return builders.summary_label(samples, {}, psds={})


class SimulatedRelease:
    """The arguments of ``Services``, and each kept event's label."""

    def __init__(self, folder, surrogate=None):
        self.folder, self.labels = folder, {}
        self.events = [listed("GW150914", 3, "GWTC-1-confident", 1e-7), *OTHERS]
        self.event_strain, self.run_strain = [], []
        self.junk = folder / "junk"
        self.junk.write_bytes(b"not an event")
        self.records = {
            number: dict.fromkeys(names, self.junk)
            for number, names in {
                6513631: [
                    "IGWN-GWTC2p1-v2-GW150914_095045_PEDataRelease_mixed_cosmo.tar.gz",
                    "IGWN-GWTC2p1-v2-GW190514_065416_PEDataRelease_mixed_cosmo.h5",
                    "IGWN-GWTC2p1-v2-GW190814_211039_PEDataRelease_mixed_cosmo.h5",
                    "IGWN-GWTC2p1-v2-PESkyMaps.tar.gz",
                ],
                8177023: ["IGWN-GWTC3p0-v2-GW200105_162426_PEDataRelease_mixed_cosmo.h5"],
                17014085: [
                    "IGWN-GWTC4p0-1a206db3d_721-PESummaryTable.hdf5",
                    "IGWN-GWTC4p0-1a206db3d_721-GW230518_125908-combined_PEDataRelease.hdf5",
                ],
                5546680: ["L-L1_HOFT_CLEAN_SUB60HZ_C01_T1700406_v4-1257295872-4096.gwf"],
                16857060: ["H-H1_HOFT_C00_BAYESWAVE_S00-1372766208-4096.gwf"],
                14999310: ["SEOBNRv4ROM_v3.0.hdf5"],
                7890437: ["endo3_bnspop-LIGO-T2100113-v12.hdf5"],
                16740128: ["mixture-real_o3_o4a-polar_spins_20250503134659UTC.hdf"],
            }.items()
        }
        self._add_o3()
        self._add_o4(surrogate)
        self._add_injections()

    @property
    def served(self):
        return self.events, self.records, self.event_strain, self.run_strain

    def _add(self, record, name, labels):
        self.records[record][name] = builders.write_summary(self.folder / name, labels)

    def _add_o3(self):
        """These runs had the window factor and an earlier IMRPhenomXPHM, and record neither."""
        for seed, name in enumerate(list(TIMES)[:4]):
            signal = Signal(name, seed, {"PhenomXHMReleaseVersion": 122019})
            with mock.patch.dict(os.environ, BILBY_INCORRECT_PSD_NORMALIZATION="TRUE"):
                samples = signal.samples(0.4)
            is_o3b, channels = name == "GW191109_010717", [O3_CHANNEL] * 2
            self.event_strain += signal.write_open(self.folder, "", ["H1"] * is_o3b)
            if is_o3b:
                channels[0] = f"{O3_CHANNEL}_T1700406_v4"
                kind = "HOFT_CLEAN_SUB60HZ_C01_T1700406_v4"
                frame = signal.write_frame(self.folder, kind, O3_CHANNEL, channels[0])
                self.records[5546680][frame.name] = frame
            priors = {} if name == "GW150914" else event_builders.EUCLIDEAN_PRIORS
            label = signal.label(samples, 0.4, channels, priors)
            if name == "GW190521":
                as_parallel_bilby(label)
            rift = samples.filter(regex="^(?![HL]1_)").assign(geocent_time=signal.time + 0.03)
            labels = {
                "C01:IMRPhenomXPHM": label,
                "C01:Mixed": table_only(pd.concat([samples[rift.columns], rift])),
                "C01:SEOBNRv4PHM": table_only(rift),
            }
            record, tag = (8177023, "3p0") if is_o3b else (6513631, "2p1")
            stem = f"IGWN-GWTC{tag}-v2-{full_name(name)}_PEDataRelease_mixed"
            self._add(record, f"{stem}_cosmo.h5", labels)
            self.records[record][f"{stem}_nocosmo.h5"] = self.records[record][f"{stem}_cosmo.h5"]
            catalog = "GWTC-3-confident" if is_o3b else "GWTC-2.1-confident"
            self.events.append(listed(name, 4, catalog, None if name == "GW150914" else 1e-3))
            self.labels[full_name(name)] = "C01:IMRPhenomXPHM"
        light = samples.assign(mass_2_source=np.linspace(2.9, 5, SAMPLES))
        name = f"IGWN-GWTC3p0-v2-{LIGHT}_PEDataRelease_mixed_cosmo.h5"
        self._add(8177023, name, {"C01:Mixed": table_only(light)})

    def _add_o4(self, surrogate):
        signal, priors = Signal("GW230606_004305", 4, SPIN_TAYLOR), event_builders.LVK_PRIORS
        channels = (f"{O4_CHANNEL}_BAYESWAVE_S00", f"{O4_CHANNEL}_AR")
        frame = signal.write_frame(self.folder, "HOFT_C00_BAYESWAVE_S00", O4_CHANNEL, channels[0])
        self.records[16857060][frame.name] = frame
        self.run_strain += signal.write_open(self.folder, "O4a_", ["H1"], pieces=2)
        samples = signal.samples(1.0)
        # LAL's change to this model turns every detector's SNR by nearly the same phase.
        samples[[f"{name}_matched_filter_snr" for name in builders.NAMES]] *= np.exp(0.005j)
        run = (samples, 1.0, channels, priors)
        best = signal.label(*run, waveform_arguments_dict=str(SPIN_TAYLOR))
        best["meta_data"]["other"] = {"likelihood": {"lalsimulation_version": "6.1.0"}}
        labels = {
            "C00:IMRPhenomXPHM-SpinTaylor": best,
            "C00:Mixed": table_only(run[0]),
            "C00:NRSur7dq4": signal.label(*run, waveform_approximant="NRSur7dq4"),
            "C00:SEOBNRv5PHM": signal.label(*run, waveform_approximant="SEOBNRv5PHM"),
        }
        self._add_o4_event(signal, labels, "C00:IMRPhenomXPHM-SpinTaylor")
        if surrogate is None:
            return
        self.records[14999310][surrogate.name] = surrogate
        arguments = {"waveform_approximant": "NRSur7dq2", "minimum_frequency": 0}
        with mock.patch.dict(os.environ, LAL_DATA_PATH=str(surrogate.parent)):
            signal = Signal("GW231123_135430", 5, arguments, {"mass_1": 60.0, "mass_2": 50.0})
            run = (signal.samples(1.0), 1.0, [channels[1]] * 2, priors)
        self.run_strain += signal.write_open(self.folder, "O4a_")
        band = "{ H1:20,L1:20, waveform: 0 }"
        labels = {
            "C00:IMRPhenomXPHM-SpinTaylor": signal.label(*run),
            "C00:NRSur7dq4": signal.label(
                *run, waveform_approximant="NRSur7dq2", minimum_frequency=band
            ),
        }
        self._add_o4_event(signal, labels, "C00:NRSur7dq4")

    def _add_o4_event(self, signal, labels, chosen):
        name = f"IGWN-GWTC4p0-1a206db3d_721-{signal.name}-combined_PEDataRelease.hdf5"
        self._add(17014085, name, labels)
        self.events.append(listed(signal.name, 1, "GWTC-4.0", 0.01))
        self.labels[signal.name] = chosen

    def _add_injections(self):
        drawn, runs = injections.draw(3000), list(RUNS.values())
        names = {
            16740128: "mixture-semi_o1_o2-real_o3_o4a-polar_spins_20250503134659UTC.hdf",
            7890398: "o1+o2+o3_bbhpop_real+semianalytic-LIGO-T2100377-v2.hdf5",
            7890437: "endo3_bbhpop-LIGO-T2100113-v12.hdf5",
        }
        for (record, name), spans in zip(
            names.items(), (runs[:5], runs[:4], runs[2:4]), strict=True
        ):
            layout = "polar" if "polar" in name else "GWTC-3"
            times = np.concatenate([np.linspace(*span, 3000 // len(spans)) for span in spans])
            column = "gps_time" if layout == "GWTC-3" else "time_geocenter"
            path = self.folder / name
            injections.write(path, layout, drawn, None, 30_000, **{column: times})
            self.records.setdefault(record, {})[name] = path


def full_name(name):
    return {"GW150914": "GW150914_095045"}.get(name) or name_at(TIMES[name])


def as_parallel_bilby(label):
    """Its runs have no configuration in the file, only the arguments that their result kept."""
    config = label["config_file"].pop("config")
    arguments = {key.replace("-", "_"): value for key, value in config.items()}
    arguments |= {
        "nlive": "2000",
        "nact": "50",
        "n_check_point": "10000",
        "dynesty_sample": "rwalk",
    }
    label["meta_data"]["other"] = {"command_line_args": arguments}


def remove_priors(path):
    with h5py.File(path, "r+") as file:
        for group in file.values():
            group.pop("priors", None)
