"""An event's time slides, as its record holds them."""

import base64

import numpy as np

from ...core.background import Slides
from ...core.errors import InputError
from .record import Method, SlidesRecord

# Three digits are plenty for a histogram of noise.
_STORED = "<f2"


def slides_record(slides: Slides) -> SlidesRecord:
    scale = float(np.abs(slides.scores).max()) or 1.0
    runs = np.split(slides.lags, np.flatnonzero(np.diff(slides.lags) > 1) + 1)
    return {
        "variance": slides.variance,
        "trials": slides.trials,
        "loudest": slides.loudest,
        "loudest_time": slides.loudest_time,
        "samples": slides.samples,
        "effective_samples": slides.effective_samples,
        "zero_lag": slides.zero_lag,
        "sample_spread": slides.sample_spread,
        "step": slides.step,
        "lags": [[int(run[0]), int(run[-1])] for run in runs],
        "scale": scale,
        "scores": base64.b64encode((slides.scores / scale).astype(_STORED).tobytes()).decode(),
    }


def read_slides(record: Method | None, template: str, where: str) -> Slides | None:
    """The slides of one template, or None if the record has none."""
    damaged = InputError(
        f"{where}: the time slides in its record are damaged. Make them again, with "
        "bilby_memory_reweight --overwrite or with add_memory."
    )
    try:
        if not record or template not in record.get("slides", {}):
            return None
        stored = record["slides"][template]
        scores = np.frombuffer(base64.b64decode(stored["scores"]), _STORED).astype(float)
        if sum(last - first + 1 for first, last in stored["lags"]) != len(scores):
            raise ValueError("there is not one score for each lag")
        slides = Slides(
            float(stored["step"]),
            np.concatenate([np.arange(first, last + 1) for first, last in stored["lags"]]),
            scores * float(stored["scale"]),
            float(stored["zero_lag"]),
            int(stored["samples"]),
            float(stored["effective_samples"]),
            float(stored["sample_spread"]),
            float(stored["variance"]),
            float(stored["trials"]),
            float(stored["loudest"]),
            float(stored["loudest_time"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise damaged from error
    sizes = slides.trials, slides.effective_samples, len(scores)
    if not (all(np.isfinite(part).all() for part in slides) and min(sizes) > 0):
        raise damaged
    return slides
