"""Simulated runs, made with bilby, bilby_pipe and PESummary themselves."""

import copy
import functools
import logging
from dataclasses import dataclass, field
from pathlib import Path

import bilby
import h5py
import numpy as np
import pandas as pd

from bilby_memory_hier import memory_polarizations
from bilby_memory_hier.core.amplitude import COLUMNS, MEAN, STD
from bilby_memory_hier.core.columns import template_columns
from bilby_memory_hier.files.detector.strain import Strain, write_gwosc_hdf5
from bilby_memory_hier.files.results.read import read_analyses

logging.getLogger("bilby").setLevel(logging.ERROR)

GPS = 1_187_000_000
START, DURATION, RATE = GPS + 20.25, 4, 1024
WRITTEN = [*COLUMNS, *template_columns("completed")]
NAMES = ("H1", "L1")
TRUTH = dict(
    mass_1=42.0,
    mass_2=30.0,
    a_1=0.4,
    a_2=0.3,
    tilt_1=0.6,
    tilt_2=1.1,
    phi_12=1.7,
    phi_jl=0.3,
    luminosity_distance=900.0,
    theta_jn=1.1,
    psi=2.6,
    phase=1.3,
    ra=1.4,
    dec=-1.2,
    geocent_time=START + 2,
)
ARGUMENTS = dict(
    waveform_approximant="IMRPhenomXPHM", reference_frequency=20.0, minimum_frequency=20.0
)


def psd_table(name):
    frequencies = np.arange(1, 8193) / 4
    scale = {"H1": 1e-46, "L1": 1.6e-46}[name]
    shape = 1 + (30 / np.maximum(frequencies, 12)) ** 6 + (frequencies / 300) ** 2
    return np.column_stack([frequencies, scale * shape])


def psd_object(name):
    frequencies, values = psd_table(name).T
    return bilby.gw.detector.PowerSpectralDensity(frequency_array=frequencies, psd_array=values)


def generator(duration=DURATION, rate=RATE, source=None, **arguments):
    return bilby.gw.WaveformGenerator(
        duration=duration,
        sampling_frequency=rate,
        frequency_domain_source_model=source or bilby.gw.source.lal_binary_black_hole,
        waveform_arguments={**ARGUMENTS, **arguments},
    )


@functools.cache
def raw_strain(name, rate=RATE):
    """32 s of coloured noise with the true signal in it."""
    bilby.core.utils.random.seed(NAMES.index(name))
    interferometer = bilby.gw.detector.get_empty_interferometer(name)
    interferometer.power_spectral_density = psd_object(name)
    interferometer.minimum_frequency = 10
    interferometer.set_strain_data_from_power_spectral_density(rate, 32, GPS)
    interferometer.inject_signal(dict(TRUTH), waveform_generator=generator(32, rate))
    return Strain(interferometer.time_domain_strain, GPS, rate)


def write_data(folder, rate=RATE):
    """Strain and PSD files, as keywords for reweight_file."""
    files = {"strain": {}, "psd": {}}
    for name in NAMES:
        files["strain"][name] = folder / f"{name[0]}-{name}_SIMULATED-{GPS}-32.hdf5"
        files["psd"][name] = folder / f"{name}_psd.txt"
        write_gwosc_hdf5(files["strain"][name], name, raw_strain(name, rate))
        np.savetxt(files["psd"][name], psd_table(name))
    return files


def arguments_for(files):
    return [
        word
        for option, paths in files.items()
        for word in (f"--{option}", *(f"{name}={path}" for name, path in paths.items()))
    ]


def interferometers(roll_off=0.2, start=START, band=(20, 512), nodes=0, names=NAMES, first=None):
    found = bilby.gw.detector.InterferometerList(list(names))
    first = round((start - GPS) * RATE) if first is None else first
    for each in found:
        each.power_spectral_density = psd_object(each.name)
        each.minimum_frequency, each.maximum_frequency = band
        each.strain_data.roll_off = roll_off
        values = raw_strain(each.name).values[first : first + DURATION * RATE]
        each.strain_data.set_from_time_domain_strain(values, RATE, DURATION, start)
        if nodes:
            prefix = f"recalib_{each.name}_"
            each.calibration_model = bilby.gw.calibration.CubicSpline(prefix, *band, nodes)
    return found


def likelihood(detectors=None, waveforms=None, **options):
    detectors = interferometers() if detectors is None else detectors
    return bilby.gw.GravitationalWaveTransient(detectors, waveforms or generator(), **options)


def draw(count=4, seed=0, nodes=0):
    """Points scattered about the truth, which stand in for a posterior."""
    rng = np.random.default_rng(seed)
    widths = {"geocent_time": 2e-4, "luminosity_distance": 50, "mass_1": 0.3, "mass_2": 0.3}
    samples = {key: rng.normal(TRUTH[key], widths.get(key, 0.03), count) for key in TRUTH}
    for name in NAMES:
        for kind in ("amplitude", "phase"):
            for node in range(nodes):
                samples[f"recalib_{name}_{kind}_{node}"] = rng.normal(0, 0.06, count)
    return pd.DataFrame(samples)


def with_snrs(samples, its_likelihood):
    rows = samples.to_dict("records")
    for row in rows:
        bilby.gw.conversion.compute_snrs(row, its_likelihood)
    return pd.DataFrame(rows)


def brute_force(samples, its_likelihood):
    """mu and sigma from bilby's own responses and inner products."""
    waveforms, values = its_likelihood.waveform_generator, []
    draws = getattr(its_likelihood, "calibration_draws", None)
    for row in samples.to_dict("records"):
        waves = waveforms.frequency_domain_strain(row), memory_polarizations(row, waveforms)
        score = precision = 0
        for each in its_likelihood.interferometers:
            template, memory = (each.get_detector_response(wave, row) for wave in waves)
            for signal in (template, memory) if draws else ():
                signal[each.frequency_mask] *= draws[each.name][int(row["recalib_index"])]
            precision += each.optimal_snr_squared(memory).real
            score += each.inner_product(memory).real
            score -= each.template_template_inner_product(memory, template).real
        values.append((score / precision, precision**-0.5))
    return pd.DataFrame(values, columns=[MEAN, STD])


def assert_columns(found, expected, tolerance=1e-6):
    """In sigma, relatively, and in mu / sigma. ``found`` may be a file or an analysis."""
    if isinstance(found, Path):
        (found,) = read_analyses(found)
    if not isinstance(found, pd.DataFrame):
        found = found.read([MEAN, STD])
    np.testing.assert_allclose(found[STD], expected[STD], rtol=tolerance)
    ratios = [frame[MEAN].to_numpy() / frame[STD].to_numpy() for frame in (found, expected)]
    np.testing.assert_allclose(*ratios, atol=tolerance, rtol=0)


@dataclass
class Run:
    likelihood: object
    posterior: pd.DataFrame
    meta_data: dict = field(default_factory=dict)

    @classmethod
    def of(cls, its_likelihood=None, samples=None, **meta_data):
        its_likelihood = its_likelihood or likelihood()
        samples = draw() if samples is None else samples
        return cls(its_likelihood, with_snrs(samples, its_likelihood), meta_data)

    @functools.cached_property
    def expected(self):
        return brute_force(self.posterior, self.likelihood)

    def result(self, posterior=None, kind=bilby.gw.result.CBCResult, **recorded):
        priors = {key: bilby.core.prior.Uniform(-1e10, 1e10, key) for key in TRUTH}
        meta_data = {**self.meta_data, "likelihood": {**self.likelihood.meta_data, **recorded}}
        return kind(
            label="simulated",
            sampler="none",
            search_parameter_keys=list(TRUTH),
            fixed_parameter_keys=[],
            priors=bilby.core.prior.PriorDict(priors),
            posterior=self.posterior if posterior is None else posterior,
            meta_data=copy.deepcopy(meta_data),
        )

    def save(self, path, posterior=None, **keywords):
        is_gzip = path.suffix == ".gz"
        extension = "json" if is_gzip else None
        result = self.result(posterior, **keywords)
        result.save_to_file(str(path), overwrite=True, extension=extension, gzip=is_gzip)
        assert path.exists()
        return path


def pipe_run(folder, monkeypatch, **settings):
    """A run whose data come from bilby_pipe's generation step, with its data dump."""
    from bilby_pipe.data_generation import DataGenerationInput, create_generation_parser
    from bilby_pipe.utils import parse_args

    monkeypatch.chdir(folder)
    files = write_data(Path("."), 2 * RATE)
    listed = {
        key: "{" + ", ".join(f"{name}: {path}" for name, path in paths.items()) + "}"
        for key, paths in files.items()
    }
    settings = {
        "label": "run",
        "outdir": "out",
        "detectors": "[H1, L1]",
        "trigger_time": START + 2.0001,
        "duration": DURATION,
        "sampling_frequency": RATE,
        "maximum_frequency": 448,
        "minimum_frequency": "{H1: 20, L1: 24, waveform: 18}",
        "data_dict": listed["strain"],
        "data_format": "hdf5.gwosc",
        "channel_dict": "{H1: Strain, L1: Strain}",
        "psd_dict": listed["psd"],
        "prior_file": "4s",
        "waveform_approximant": "IMRPhenomXPHM",
        "distance_marginalization": False,
        "phase_marginalization": False,
        "time_marginalization": False,
        "enforce_signal_duration": False,
        "plot_data": False,
        **settings,
    }
    lines = [f"{key.replace('_', '-')} = {value}" for key, value in settings.items()]
    Path("run.ini").write_text("\n".join(lines))
    inputs = DataGenerationInput(*parse_args(["run.ini", "--idx", "0"], create_generation_parser()))
    inputs.save_data_dump()
    (dump,) = Path("out/data").glob("*_data_dump.pickle")
    run = Run.of(inputs.likelihood, **{**inputs.meta_data, "data_dump": str(dump)})
    monkeypatch.chdir(folder.parent)
    return run, folder / dump


CONFIG = {
    "detectors": "['H1', 'L1']",
    "duration": "4",
    "sampling-frequency": "1024",
    "trigger-time": str(START + 2),
    "post-trigger-duration": "2.0",
    "minimum-frequency": "{ H1:20,L1:20, }",
    "maximum-frequency": "512",
    "reference-frequency": "20.0",
    "tukey-roll-off": "0.2",
    "waveform-approximant": "IMRPhenomXPHM",
    "mode-array": "None",
    "channel-dict": "{ H1:DCS-CALIB_STRAIN_CLEAN_C01,L1:DCS-CALIB_STRAIN_CLEAN_C01, }",
}


def summary_label(posterior, sections=None, **entries):
    """A label's entries as a release has them: a configuration, and no record by bilby."""
    posterior = posterior.copy()
    for name in posterior.select_dtypes(complex):
        values = posterior[name].to_numpy()
        posterior[f"{name}_abs"], posterior[f"{name}_angle"] = abs(values), np.angle(values)
        posterior[name] = values.real
    return {
        "posterior_samples": posterior.to_records(index=False),
        "config_file": {"config": CONFIG} if sections is None else sections,
        "psds": {name: psd_table(name) for name in NAMES} | {"V1": psd_table("H1")},
        "meta_data": {"meta_data": {}, "sampler": {}},
        **entries,
    }


def write_summary(path, labels):
    from pesummary.core.file.meta_file import recursively_save_dictionary_to_hdf5_file

    with h5py.File(path, "w") as file:
        content = {**labels, "version": {"pesummary": ["1.8.1"]}}
        recursively_save_dictionary_to_hdf5_file(file, content, extra_keys=list(content))
    return path


def hdf5_content(path):
    """Every dataset's value and every attribute, by name, to compare two files."""
    content = {}

    def note(name, node):
        is_data = isinstance(node, h5py.Dataset)
        value = np.asarray(node[()]) if is_data else np.empty(0)
        stored = value.tolist() if value.dtype == object else value.tobytes()
        content[name] = (stored, value.dtype, str(dict(node.attrs)))

    with h5py.File(path) as file:
        file.visititems(note)
    return content
