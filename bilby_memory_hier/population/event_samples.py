"""What a fit takes from each event's table: its metadata, and the terms of its likelihood."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict, cast

import numpy as np

from ..core.columns import COMPLETED, template_columns, template_name, templates_in
from ..core.errors import InputError
from ..core.importance import log_mean_weight
from ..core.quadrature.mixture import Mixture
from ..core.terms import MemoryTerms, event_terms, usable_template
from ..files.results.record import Record


class EventMetadata(TypedDict, total=False):
    """The ``attrs`` of an event's DataFrame. A user's own table may have none of them."""

    name: str
    path: str
    label: str | None
    approximant: str | None
    time: float | None
    failed: int
    proven: bool | None
    record: Record | None
    # The templates whose columns are the event's own.
    templates: list[str]
    # False for a table or a file with no record: its sign and timing are of unknown convention.
    convention_known: bool
    weighted: bool
    sampling_prior: str
    # The upper limits of the two spins in the sampling prior.
    largest_spins: tuple[float, float]
    prior_problem: str
    # Source variables that ``columns=`` kept, and that ``prior`` is not a density in.
    outside_prior: list[str]


def event_metadata(posterior: Any) -> EventMetadata:
    """A DataFrame's own ``attrs``, to read or to change. Empty for a dict of arrays."""
    return cast(EventMetadata, getattr(posterior, "attrs", {}))


def event_name(posterior: Any, index: int) -> str:
    """The event's name, or else its place in the list."""
    return str(event_metadata(posterior).get("name") or f"event {index}")


def model_name(posterior: Any) -> str:
    """The waveform model, or else the label. Only a label tells SpinTaylor angles apart."""
    metadata = event_metadata(posterior)
    approximant, label = metadata.get("approximant") or "", metadata.get("label") or ""
    if "XPHM" in approximant and re.search("XPHM.?(SpinTaylor|ST)", label, re.IGNORECASE):
        return f"{approximant}-SpinTaylor"
    return approximant or re.sub(r"^C\d\d:", "", label) or "unknown model"


def template_used(posterior: Any, template: Any = COMPLETED, where: str = "The table") -> str:
    """The template that an event's fit really uses: the paper's, if it lacks ``completed``.

    `load_posteriors` gives every frame the same columns, and lists its own in ``attrs``.
    """
    own = event_metadata(posterior).get("templates")
    if own is not None and template_name(template) not in own:
        fillers = set(templates_in(posterior)) - set(own)
        borrowed = {column for name in fillers for column in template_columns(name)}
        posterior = [column for column in posterior if column not in borrowed]
    return usable_template(posterior, template, where)


def template_note(posteriors: Sequence[Any], template: Any = COMPLETED) -> str | None:
    """What to tell the user if some events fall back on the paper's columns."""
    names = [event_name(posterior, index) for index, posterior in enumerate(posteriors)]
    used = (
        template_used(each, template, name) for each, name in zip(posteriors, names, strict=True)
    )
    return fallback_note(dict(zip(names, used, strict=True)), template_name(template))


def fallback_note(used: Mapping[str, str], template: str) -> str | None:
    """As `template_note`, given the template that is ``used`` for each event's name."""
    lacking = [name for name, own in used.items() if own != template]
    if not lacking:
        return None
    return (
        f"{len(lacking)} of {len(used)} events, such as {min(lacking)}, have no columns for the "
        f"template {template}, so the paper's columns are used as they are. "
        "bilby_memory_reweight adds what a result file lacks."
    )


def check_catalog(posteriors: Sequence[Any]) -> None:
    if isinstance(posteriors, Mapping | str | os.PathLike) or hasattr(posteriors, "columns"):
        raise InputError("Give a list with one table for each event, as load_posteriors returns.")
    if len(posteriors) == 0:
        raise InputError("There are no events to fit.")


def catalog_terms(posteriors: Sequence[Any], template: Any = COMPLETED) -> Iterator[MemoryTerms]:
    """`event_terms` of each event in turn, with one value for each of its rows."""
    check_catalog(posteriors)
    return (terms_of(each, template, event_name(each, i)) for i, each in enumerate(posteriors))


def terms_of(posterior: Any, template: Any, name: str) -> MemoryTerms:
    """`event_terms`, after the checks that need the table's ``attrs``."""
    metadata = event_metadata(posterior)
    if "templates" in metadata:  # load_posteriors has checked its file against the record.
        template_used(posterior, template, name)
    elif metadata.get("record"):
        from ..files.results.trust import check_table

        check_table(posterior, metadata["record"], name)
    return event_terms(posterior, template, name)


def event_samples(posteriors: Sequence[Any], *, template: Any = COMPLETED) -> list[Mixture]:
    """Each event's likelihood, normalised to 1 at ``mu_memory = sigma_memory = 0``.

    There is one term for each sample that has weight.
    """
    events = []
    for terms in catalog_terms(posteriors, template):
        used = terms.log_weight > -np.inf
        log_weight = (terms.log_weight + terms.log_excess)[used]
        log_weight -= log_mean_weight(log_weight) + math.log(len(log_weight))
        events.append(Mixture(terms.score[used], terms.precision[used], log_weight))
    return events
