"""A Mixed label's time slides, from those of the labels that its rows were drawn from."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...core.background import Slides
from ...core.columns import templates_in
from ...core.terms import memory_terms
from ...files.results.record import Method, Record
from ...files.results.slides import read_slides, slides_record
from ..compute.slides import FEWEST_LAGS


class Parent(NamedTuple):
    """A label, and which rows of the Mixed one are drawn from it."""

    label: str
    record: Record
    rows: np.ndarray


def add_slides(
    method: Method, parents: Sequence[Parent], columns: Mapping[str, np.ndarray]
) -> None:
    """Add the slides to a Mixed label's record, or the reason why it has none.

    Each label's slides count by its share of the rows' weight, at the lags that all labels have. A
    label may have slid other rows than those in Mixed, but they are draws from the same posterior.
    """
    method["slides"] = {}
    for parent in parents:
        if reason := parent.record.get("no_slides"):
            method["no_slides"] = f"it draws on {parent.label}, and {reason}"
            return
    for template in templates_in(columns):
        found = [read_slides(each.record, template, each.label) for each in parents]
        slides = [each for each in found if each is not None]
        if len(slides) < len(parents):
            continue
        lags = reduce(np.intersect1d, (each.lags for each in slides))
        if len(lags) < FEWEST_LAGS or len({each.step for each in slides}) > 1:
            method["slides"] = {}
            method["no_slides"] = "the time slides of its labels have too few lags in common"
            return
        terms = memory_terms(columns, template)
        logs = terms.log_weight + terms.log_excess
        weight, power = (
            np.array([values[each.rows].sum() for each in parents])
            for values in (np.exp(logs - logs.max()), terms.precision)
        )
        pooled = _pooled(slides, lags, weight / weight.sum(), power / power.sum())
        method["slides"][template] = slides_record(pooled)


def _pooled(
    slides: list[Slides], lags: np.ndarray, shares: np.ndarray, power_shares: np.ndarray
) -> Slides:
    """Average the labels' slides, by their ``shares`` of the weight and of the squared SNR."""

    def column(name: str) -> np.ndarray:
        return np.array([getattr(each, name) for each in slides])

    zero_lag = float(shares @ column("zero_lag"))
    squares = column("sample_spread") ** 2 + (column("zero_lag") - zero_lag) ** 2
    # The labels share their noise, so their trials do not add up.
    trials = [each.trials * len(lags) / len(each.lags) for each in slides]
    loudest = max(slides, key=lambda each: each.loudest)
    return Slides(
        slides[0].step,
        lags,
        shares @ np.array([each.scores[np.isin(each.lags, lags)] for each in slides]),
        zero_lag,
        samples=int(column("samples").sum()),
        effective_samples=float(1 / (shares**2 @ (1 / column("effective_samples")))),
        sample_spread=math.sqrt(shares @ squares),
        variance=float(power_shares @ column("variance")),
        trials=float(power_shares @ trials),
        loudest=loudest.loudest,
        loudest_time=loudest.loudest_time,
    )
