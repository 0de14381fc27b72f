"""A small catalog with one of everything that the report has to show."""

import numpy as np

from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.population.catalog import Catalog
from tests.population.memory_catalogs import (
    simulated_catalog,
    simulated_event,
    table,
    with_template,
)

MARKUP = '<img src=x onerror="document.title=1"> $\\bad{$ & co'


def record(**waveform):
    return {"waveform": {"quadrupole_only": False, **waveform}, "proof": {"proven": True}}


def awkward_catalog():
    rng = np.random.default_rng(0)
    events = simulated_catalog(0, 14, 3, samples=1500, right_sign=0.85, blur=0.3)
    catalog = Catalog(events, left_out=[{"name": f"gone {MARKUP}", "reason": "named in --ignore"}])
    events[0].attrs["name"] = MARKUP
    for event in events:
        event.attrs.update(label="C00:NRSur7dq4", approximant="NRSur7dq4", proven=True)
        event.attrs["record"] = record(has_32_mode=True)
        others = [
            table(k * event[MEAN][::2], k * event[STD][::2], **event.attrs) for k in (0.9, 1.2)
        ]
        others[0].attrs.update(label="C00:SEOBNRv5PHM", approximant="SEOBNRv5PHM")
        others[1].attrs.update(label=f"_{MARKUP}", approximant=None)
        catalog.alternatives[event.attrs["name"]] = others
    events[1].attrs["proven"] = False
    events[2].attrs.update(
        label="C01:IMRPhenomPv2",
        approximant="IMRPhenomPv2",
        record=record(quadrupole_only=True),
    )
    events[3].iloc[:7] = np.nan
    events[4] = simulated_event(rng, 0.2, samples=60, blur=0.9)
    events[4].attrs["name"] = "SIM004"
    events[5].attrs["record"] = record(has_32_mode=False)
    drift = {"model": "IMRPhenomXO4a", "recorded": "5.4.0", "installed": "6.2.0", "rms": 0.021}
    events[6].attrs["record"] = record() | {"proof": {"lal_drift": drift}}
    for frames, index in [(events, 7), *((catalog.alternatives["SIM007"], i) for i in (0, 1))]:
        frames[index] = with_template(frames[index], "completed", shift=0)
    return catalog
