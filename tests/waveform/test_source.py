import os
import subprocess
import sys
from pathlib import Path

import bilby
import numpy as np
import pandas as pd
import pytest

from bilby_memory_hier import add_memory, binary_black_hole_with_memory
from tests.waveform.builders import binary, generator

SKY = dict(ra=1.2, dec=-0.4, psi=0.9, geocent_time=1126259462.4)


@pytest.mark.parametrize("name", ["IMRPhenomXPHM", "IMRPhenomTPHM"])
def test_without_memory_it_is_bilbys_model(name):
    waveforms = generator(name, source=binary_black_hole_with_memory)
    ours = waveforms.frequency_domain_strain(binary(memory_amplitude=0.0))
    theirs = generator(name).frequency_domain_strain(binary())
    for key in ("plus", "cross"):
        np.testing.assert_array_equal(ours[key], theirs[key])


def test_its_likelihood_is_the_parabola_of_the_columns():
    bilby.core.utils.random.seed(1)
    parameters, waveforms = binary(**SKY), generator(source=binary_black_hole_with_memory)
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    detectors.set_strain_data_from_power_spectral_densities(2048, 4, SKY["geocent_time"] - 2)
    detectors.inject_signal(parameters | {"memory_amplitude": 30.0}, waveform_generator=waveforms)

    plain = bilby.gw.GravitationalWaveTransient(detectors, generator())
    row = add_memory(pd.DataFrame([parameters]), plain).iloc[0]
    mean, std = row.memory_amplitude_mean, row.memory_amplitude_std
    assert abs(mean - 30) < 3 * std < 30
    with_memory = bilby.gw.GravitationalWaveTransient(detectors, waveforms)
    for amplitude in (-20.0, 1.0, 45.0):
        gain = with_memory.log_likelihood_ratio(parameters | {"memory_amplitude": amplitude})
        gain -= plain.log_likelihood_ratio(parameters)
        assert gain == pytest.approx((mean**2 - (amplitude - mean) ** 2) / (2 * std**2), abs=1e-5)


def test_failures_are_caught_only_when_asked():
    bad, source = binary(mass_2=1e-3, memory_amplitude=1.0), binary_black_hole_with_memory
    assert generator(source=source, catch_waveform_errors=True).frequency_domain_strain(bad) is None
    with pytest.raises(RuntimeError):
        generator(source=source).frequency_domain_strain(bad)


def test_bilby_pipe_injects_and_samples_it(tmp_path):
    truth = binary(approximant="IMRPhenomXHM", luminosity_distance=100.0, **SKY)
    prior = "".join(f"{name} = {value}\n" for name, value in truth.items())
    (tmp_path / "run.prior").write_text(prior + "memory_amplitude = Uniform(0, 20)\n")
    (tmp_path / "run.ini").write_text(
        f"""
label = run
outdir = out
accounting = ligo.dev.o4.cbc.pe.bilby
detectors = [H1, L1]
trigger-time = {SKY["geocent_time"]}
duration = 4
sampling-frequency = 1024
zero-noise = True
n-simulation = 1
injection-dict = {truth | {"memory_amplitude": 10.0}}
frequency-domain-source-model = bilby_memory_hier.binary_black_hole_with_memory
waveform-approximant = IMRPhenomXHM
waveform-arguments-dict = {{axisymmetric_ringdown: True}}
prior-file = run.prior
default-prior = PriorDict
distance-marginalization = False
sampler-kwargs = {{nlive: 30, sample: unif, bound: single, bootstrap: 0, check_point_plot: False}}
sampling-seed = 1
plot-data = False
final-result = False
local = True
"""
    )
    scripts = Path(sys.executable).parent
    environment = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bilby_pipe", "run.ini"], cwd=tmp_path, env=environment, check=True)
    (path,) = (tmp_path / "out" / "result").glob("*_result.hdf5")
    amplitude = bilby.read_in_result(str(path)).posterior["memory_amplitude"]
    assert abs(amplitude.mean() - 10) < amplitude.std() < 3


def test_a_run_with_the_ringdown_is_not_completed_twice():
    parameters = binary(100, **SKY, memory_amplitude=0.0)
    waveforms = generator(source=binary_black_hole_with_memory, axisymmetric_ringdown=True)
    detectors = bilby.gw.detector.InterferometerList(["H1"])
    detectors.set_strain_data_from_zero_noise(2048, 4, SKY["geocent_time"] - 2)
    injected = parameters | {"memory_amplitude": 1.0, "axisymmetric_ringdown": True}
    detectors.inject_signal(injected, waveform_generator=waveforms)
    means = ["completed_memory_amplitude_mean", "memory_amplitude_mean"]
    found = [
        add_memory(pd.DataFrame([parameters]), bilby.gw.GravitationalWaveTransient(detectors, x))
        for x in (waveforms, generator())
    ]
    with_mode, without = (each[means].to_numpy()[0] for each in found)
    np.testing.assert_allclose([*with_mode, without[0]], 1, atol=1e-6)
    assert without[1] > 1.3
