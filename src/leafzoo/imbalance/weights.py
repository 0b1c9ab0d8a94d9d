"""Loss weights that favor rare classes."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from leafzoo.errors import InputError


def class_counts(
    targets: ArrayLike, num_classes: int | None = None, sample_weight: ArrayLike | None = None
) -> np.ndarray:
    """The number of photos in each class, or the sum of their weights."""
    indices = np.asarray(targets)
    if indices.ndim != 1 or not len(indices) or indices.dtype.kind not in "iu" or indices.min() < 0:
        raise InputError("targets must be a non-empty sequence of class indices, from 0 up.")
    if num_classes is not None and indices.max() >= num_classes:
        raise InputError(f"targets hold class {indices.max()}, but num_classes is {num_classes}.")
    weights = None if sample_weight is None else np.asarray(sample_weight)
    return np.bincount(indices.astype(np.int64), weights, minlength=num_classes or 0)


def class_weights(
    targets: ArrayLike,
    *,
    num_classes: int | None = None,
    power: float = 1.0,
    mean_one: bool = False,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Weight each class by ``(total / (num_classes * count)) ** power``.

    Power 0 leaves the loss unweighted, 1 is inverse frequency and 2 favors rare classes strongly.
    A class with no photos gets weight 0. ``mean_one`` scales the other classes' weights to a mean of 1.
    ``sample_weight`` says how much each photo counts.
    """
    if not 0 <= power < np.inf:
        raise InputError(f"power must be 0 or more, not {power!r}.")
    counts = class_counts(targets, num_classes, sample_weight)
    present = counts > 0
    weights = np.zeros(len(counts))
    weights[present] = (counts.sum() / (len(counts) * counts[present])) ** power
    if mean_one:
        weights /= weights[present].mean()
    return torch.from_numpy(weights).float()


def rare_classes(targets: ArrayLike, *, num_classes: int | None = None) -> Tensor:
    """Whether each class has under half as many photos as the largest."""
    counts = class_counts(targets, num_classes)
    return torch.from_numpy(2 * counts < counts.max())
