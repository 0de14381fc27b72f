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
    """False for data with no recorded injection, which are taken as real.

    ``arguments`` are those of the injection's waveform, as far as they are known, and otherwise
    the run's. The injection's parameters may overrule them. None stands for a source model
    that we do not know, whose signal is taken as real too.
    """
    own = [
        as_mapping(getattr(each, "meta_data", None)).get("parameters") for each in interferometers
    ]
    records = [*map(as_mapping, own), analysis.injection_parameters, analysis.true_parameters]
    if arguments is None or not (is_configured or any(records)):
        return False
    parameters = {key: value for record in records for key, value in record.items()}
    return not includes_ringdown({**arguments, **parameters})
