import subprocess
import sys

import array_api_strict
import numpy as np
import pytest

from bilby_memory_hier.core.errors import InputError
from bilby_memory_hier.core.joint.backends import array_library
from bilby_memory_hier.core.joint.model import JointModel
from bilby_memory_hier.population.joint.inputs import joint_problem
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections
from tests.population.joint.builders import POINT, prior_draws


@pytest.fixture(scope="module")
def problem():
    events = simulate_catalog(5, 300, seed=4)
    ragged = [frame[:size] for frame, size in zip(events, (300, 1, 64, 65, 17), strict=True)]
    return joint_problem(ragged, simulate_injections(1000), 40, 500)


def test_the_strict_array_api_agrees_with_the_compiled_kernel(problem):
    compiled, strict = JointModel(problem), JointModel(problem, array_api_strict)
    for point in [POINT, *prior_draws(15, 1)]:
        assert strict.log_likelihood(point) == pytest.approx(compiled.log_likelihood(point), 1e-11)
        for found, expected in zip(strict.estimate(point), compiled.estimate(point), strict=True):
            assert found.__array_namespace__() is array_api_strict
            np.testing.assert_allclose(np.from_dlpack(found), expected, rtol=1e-9, atol=1e-12)


def test_the_path_that_jax_takes_on_a_gpu_has_the_same_gradient(problem):
    import jax

    jax.config.update("jax_enable_x64", True)
    arrays, compiled = JointModel(problem, jax.numpy), JointModel(problem)
    of_arrays, of_kernel = (jax.jit(jax.grad(model.log_likelihood)) for model in (arrays, compiled))
    for point in [POINT, *prior_draws(5, 2)]:
        assert arrays.log_likelihood(point) == pytest.approx(compiled.log_likelihood(point), 1e-11)
        expected = {name: float(value) for name, value in of_kernel(point).items()}
        assert of_arrays(point) == pytest.approx(expected, rel=1e-7, abs=1e-8)


def test_an_absent_gpu_is_a_clear_error():
    import jax

    if jax.default_backend() != "cpu":
        pytest.skip("there is a GPU")
    assert array_library("jax") is jax.numpy
    with pytest.raises(InputError, match="JAX finds no GPU"):
        array_library("jax-gpu")
    with pytest.raises(InputError, match="GPU"):
        array_library("cupy")
    with pytest.raises(InputError, match="Unknown backend 'torch'"):
        array_library("torch")


def test_the_kernels_need_no_gravitational_wave_package():
    code = (
        "import sys, bilby_memory_hier.core.joint.model, bilby_memory_hier.population.joint.inputs;"
        "sys.exit(len({'bilby', 'gwpopulation', 'lal', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_jax_backend_fits_on_a_cpu_without_numba():
    code = """
import sys, pandas
sys.modules["numba"] = sys.modules["llvmlite"] = None
from bilby_memory_hier import fit_joint
from bilby_memory_hier.population.simulate import TRUTH, simulate_catalog, simulate_injections
fixed = {name: TRUTH[name] for name in TRUTH if name not in ("lam_0", "lam_1", "mu_memory")}
inputs = simulate_catalog(3, 40), simulate_injections(100)
fit = fit_joint(*inputs, backend="jax", fixed=fixed, chains=2, warmup=12, draws=6, progress=False)
print(fit.samples["mu_memory"].nunique(), *fit.log_likelihoods(pandas.DataFrame([TRUTH])))
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    moves, value = map(float, run.stdout.split())
    kernel = JointModel(joint_problem(simulate_catalog(3, 40), simulate_injections(100)))
    assert moves > 2
    assert value == pytest.approx(kernel.log_likelihood(TRUTH), rel=1e-11)
