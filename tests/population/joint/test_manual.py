import numpy as np

from tests.manual import python_blocks


def test_the_examples_run():
    scope = {}
    for block in python_blocks("joint-fit.md"):
        exec(block, scope)
    assert np.isfinite([scope["value"], scope["other_value"], *scope["gradient"].values()]).all()
    assert 0 < scope["variance"] < 1 < scope["fewest"] < 500
