"""One event's memory columns and metadata, and the DataFrame that is made of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...core.columns import PAPER, memory_arrays, templates_in
from ...core.errors import InputError
from ...core.terms import SAMPLED_AMPLITUDE, usable_template
from ...core.weights import OWN_LOG_WEIGHT
from ...files.results.analysis import Analysis
from ...files.results.labels import memory_columns
from ...files.results.trust import trusted_record
from ...files.results.weights import read_log_weights
from ..event_samples import EventMetadata, event_metadata
from ..shared_columns import Columns, memory_values, share_columns

logger = logging.getLogger(__name__)


@dataclass
class Event:
    memory: Columns
    metadata: EventMetadata
    variables: Columns = field(default_factory=dict)


def weighted_memory(analysis: Analysis, also: Sequence[str] = ()) -> Columns:
    """Every template's columns, and ``log_weight`` if the file's weights still apply."""
    table = memory_columns(analysis, [*also, SAMPLED_AMPLITUDE])
    columns = {name: table[name].to_numpy() for name in table}
    if (log_weights := read_log_weights(analysis)) is not None:
        columns[OWN_LOG_WEIGHT] = log_weights
    return columns


def read_event(
    name: str, time: float | None, analysis: Analysis, table: Columns, template: str
) -> Event:
    """One event, from the ``table`` of `weighted_memory`, checked for use with ``template``."""
    used = usable_template(table, template, analysis.name)
    needed = dict.fromkeys([PAPER, used])
    memory = memory_values(table, needed, analysis.name)
    for other in sorted(set(templates_in(table)) - set(needed)):
        try:
            memory |= memory_values(table, [other], analysis.name)
        except InputError as error:
            logger.warning("Leaving out the template %s, which is not in use: %s", other, error)
    record = trusted_record(analysis)
    metadata = EventMetadata(
        name=name,
        time=time,
        path=str(analysis.path),
        label=analysis.label,
        approximant=analysis.approximant,
        proven=record["proof"]["proven"] if record else None,
        record=record,
        convention_known=record is not None,
        templates=templates_in(memory),
        weighted=OWN_LOG_WEIGHT in table,
        failed=int(np.isnan(memory_arrays(table, analysis.name, used)[0]).sum()),
    )
    return Event(memory, metadata)


def frames(events: Sequence[Event]) -> list[pd.DataFrame]:
    """The events' DataFrames, all with the same memory columns.

    The events' own arrays are released, so that a large catalog is not held twice.
    """
    names = share_columns([event.memory for event in events])
    made = []
    for event in events:
        made.append(pd.DataFrame(event.variables | {name: event.memory[name] for name in names}))
        event_metadata(made[-1]).update(event.metadata)
        event.variables, event.memory = {}, {}
    return made
