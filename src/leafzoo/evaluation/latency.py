"""How long a model takes over one photo."""

import statistics
import timeit

import numpy as np

from leafzoo.inference.predictor import Predictor


def latency_ms(model: Predictor, repeats: int = 7) -> float:
    """The median time for one photo that is already resized."""
    pixels = np.zeros((1, model.preprocessing.size, model.preprocessing.size, 3), dtype=np.uint8)
    return 1000 * statistics.median(timeit.repeat(lambda: model.score(pixels), number=1, repeat=repeats))
