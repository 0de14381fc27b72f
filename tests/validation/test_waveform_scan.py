import pytest

from validation import waveform_scan


@pytest.mark.parametrize("name", ["XPHM", "SpinTaylor", "XO4a", "XPNR", "TPHM", "NRSur7dq2"])
def test_draws_at_the_priors_edges_get_a_memory(name, request):
    if name == "NRSur7dq2":
        request.getfixturevalue("surrogate")
    if not waveform_scan.is_available(name):
        pytest.skip("needs lalsuite 7.26")
    draws = [case[:2] for case in waveform_scan.cases(name, 12)]
    evaluated = [draw for draw in draws if waveform_scan.bilby_evaluates(*draw)]
    assert len(evaluated) >= 10
    assert [waveform_scan.why_no_memory(*draw) for draw in evaluated] == [None] * len(evaluated)
