import pytest

from validation import waveform_scan


@pytest.mark.parametrize("name", ["XPHM", "SpinTaylor", "XO4a", "XPNR", "TPHM", "NRSur7dq2"])
def test_draws_at_the_priors_edges_get_a_memory(name, request):
    if name == "NRSur7dq2":
        request.getfixturevalue("surrogate")
    if not waveform_scan.is_available(name):
        pytest.skip("needs lalsuite 7.26")
    counts = waveform_scan.scan(name, 12)
    assert counts["all", "evaluated"] >= 10
    assert counts["all", "failed"] == 0
