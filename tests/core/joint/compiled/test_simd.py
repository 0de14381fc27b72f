import numpy as np
import pytest
from numba import njit

from bilby_memory_hier.core.joint.blocks import BLOCK
from bilby_memory_hier.core.joint.compiled import simd
from bilby_memory_hier.core.joint.compiled.lanes import WIDTH, as_tuple, load


@njit
def exp_and_log1p(table):
    result = np.empty_like(table)
    for i in range(0, table.shape[1], WIDTH):
        first, second = (
            as_tuple(simd.exp(load(table, 0, i))),
            as_tuple(simd.log1p(load(table, 1, i))),
        )
        for j in range(WIDTH):
            result[0, i + j], result[1, i + j] = first[j], second[j]
    return result


def test_exp_and_log1p_match_numpy():
    rng = np.random.default_rng(0)
    table = np.array([rng.uniform(-300, 700, 64_000), 10 ** rng.uniform(-20, 300, 64_000)])
    table[1, :32_000] = rng.uniform(0, 8, 32_000)
    exp, log1p = exp_and_log1p(table)
    np.testing.assert_allclose(exp, np.exp(table[0]), rtol=1e-15)
    assert log1p == pytest.approx(np.log1p(table[1]), rel=1e-15, abs=1e-15)


def test_edges_are_exact():
    table = np.zeros((2, WIDTH))
    table[0, 1:4] = -301, -1e30, -np.inf
    exp, log1p = exp_and_log1p(table)
    assert exp[:4].tolist() == [1, 0, 0, 0]
    assert not log1p.any()


def test_blocks_hold_whole_vectors():
    assert BLOCK % WIDTH == 0
