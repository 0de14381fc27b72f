"""Single precision is used only where it gives the weights of double precision."""

import gwpopulation
import numpy as np
import pytest
from scipy.special import softmax

from bilby_memory_hier.population.joint.sample_weights import SampleWeights
from tests.population.fitted.builders import spin_catalog

EVENTS = spin_catalog(0, events=3)


def gaussian(dataset, lean):
    return gwpopulation.utils.xp.exp(-2 * (dataset["cos_tilt_1"] - lean) ** 2)


def with_cancellation(dataset, lean):
    return gaussian({"cos_tilt_1": dataset["cos_tilt_1"] + lean * 1e6 - lean * 1e6}, lean)


def with_numpy(dataset, lean):
    return np.exp(-2 * (dataset["cos_tilt_1"] - lean) ** 2)


@pytest.mark.parametrize(
    "model, lean, is_single",
    [
        (gaussian, 0.3, True),
        # This density is about e^-200, which is 0 in single precision.
        (gaussian, 11.0, False),
        (with_cancellation, 0.3, False),
        (with_numpy, 0.3, False),
    ],
)
def test_the_weights(model, lean, is_single, monkeypatch):
    monkeypatch.setattr("bilby_memory_hier.population.joint.compiled_weights._WORTH_COMPILING", 0)
    found = SampleWeights.of(EVENTS, [model], {"lean": 0.5}).mean([{"lean": lean}])
    expected = [softmax(-2 * (event["cos_tilt_1"].to_numpy() - lean) ** 2) for event in EVENTS]
    error = np.abs(np.divide(found, expected) - 1).max()
    assert error < 1e-5 and (error > 1e-8) == is_single
    assert gwpopulation.utils.xp is np
