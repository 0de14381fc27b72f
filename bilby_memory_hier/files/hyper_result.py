"""A fit as a bilby result. bilby's JSON layout is written directly: it takes seconds to import."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from .atomic import replacing
from .fit_folder import stamp

LATEX_LABELS = {"mu_memory": r"$\mu_\Lambda$", "sigma_memory": r"$\sigma_\Lambda$"}


def flat_priors(ranges: Mapping[str, list[float]]) -> dict[str, Any]:
    """The JSON form of a PriorDict of Uniform priors."""
    priors = {
        name: {
            "__prior__": True,
            "__module__": "bilby.core.prior",
            "__name__": "Uniform",
            "kwargs": dict(minimum=low, maximum=high, name=name, latex_label=LATEX_LABELS[name]),
        }
        for name, (low, high) in ranges.items()
    }
    return {
        **priors,
        "__prior_dict__": True,
        "__module__": "bilby.core.prior",
        "__name__": "PriorDict",
    }


def write_result(
    path: Path, posterior: pd.DataFrame, priors: Mapping[str, Any], **fields: Any
) -> None:
    """``priors`` is a PriorDict's JSON form, and ``fields`` are arguments of ``bilby.Result``."""
    content = {
        "label": path.stem.removesuffix("_result"),
        "outdir": str(path.parent.resolve()),
        "priors": priors,
        "search_parameter_keys": [name for name in priors if not name.startswith("__")],
        "fixed_parameter_keys": [],
        "posterior": {"__dataframe__": True, "content": posterior.to_dict("list")},
        **fields,
        "meta_data": stamp() | fields.get("meta_data", {}),
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps(content), encoding="utf-8")
