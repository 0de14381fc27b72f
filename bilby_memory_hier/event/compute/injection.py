"""Whether the data are simulated, with a signal that lacks the (2, 0) ringdown."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...files.results.analysis import Analysis
from ...files.stored import as_mapping
from ...waveform.ringdown import includes_ringdown


def injection_lacks_ringdown(
    analysis: Analysis,
    interferometers: Iterable[Any],
    arguments: Mapping[str, Any] | None,
    is_configured: bool = False,
) -> bool:
    """Whether the data hold a recorded injection whose waveform had no (2, 0) ringdown.

    Data with no recorded injection are taken as real, and real data have the ringdown.

    ``arguments`` are the injection's waveform arguments where they are known, and otherwise the
    run's. The injection's parameters may overrule them. They are None for a source model that we
    do not know, whose signal is taken as real too.
    """
    own = [
        as_mapping(getattr(each, "meta_data", None)).get("parameters") for each in interferometers
    ]
    records = [*map(as_mapping, own), analysis.injection_parameters, analysis.true_parameters]
    if arguments is None or not (is_configured or any(records)):
        return False
    parameters = {key: value for record in records for key, value in record.items()}
    return not includes_ringdown({**arguments, **parameters})
