"""One Gaussian for each label, with a covariance that they share. More photos can be added at any time."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

# This bounds what the directions add to a file, and to the time of a prediction.
MOST_NUMBERS = 110_000
# Every variance is raised by this share of the mean one, and by more where photos are few.
_LEAST_SHRINKAGE = 0.05
_OUT_OF_REACH = 1e30


class Statistics(NamedTuple):
    """All that is kept of some photos' features, in float64.

    Attributes:
        counts: The photos of each label.
        means: Their mean features.
        directions: The main directions in which photos scatter around their labels' means.
        along: The sum of squares along each direction.
        total: The sum of squares in all directions.
    """

    counts: Tensor
    means: Tensor
    directions: Tensor
    along: Tensor
    total: Tensor

    @classmethod
    def of(
        cls,
        rows: Tensor,
        targets: Tensor,
        labels: int,
        earlier: Statistics | None = None,
        most: int = MOST_NUMBERS,
    ) -> Self:
        """Of these rows together with the photos behind ``earlier``, whose labels come first.

        The directions hold ``most`` numbers at most.
        """
        rows, width = rows.double(), rows.shape[1]
        counts = torch.bincount(targets, minlength=labels).double()
        means = rows.new_zeros(labels, width).index_add(0, targets, rows) / counts.clamp(min=1)[:, None]
        deviations = rows - means[targets]
        total = deviations.square().sum()[None]
        if earlier is not None:
            added = labels - len(earlier.counts)
            earlier_counts = nn.functional.pad(earlier.counts, (0, added))
            shifts = nn.functional.pad(earlier.means, (0, 0, 0, added)) - means
            counts = counts + earlier_counts
            share = earlier_counts / counts.clamp(min=1)
            means = means + share[:, None] * shifts
            # Two sets of one label scatter around their joint mean more than around their own.
            shifts = shifts * (counts * share * (1 - share)).sqrt()[:, None]
            deviations = torch.cat([deviations, shifts, earlier.directions * earlier.along.sqrt()[:, None]])
            total = total + shifts.square().sum() + earlier.total
        kept = max(1, min(most // width, int(counts.sum() - counts.count_nonzero()) // 2, width))
        return cls(counts, means, *_main_directions(deviations, kept), total)


class LabelGaussians(nn.Module):
    """The covariance is exact along the main directions, and all others share one variance.

    The large buffers are the stored arrays themselves, so that an export need not hold them again.
    """

    center: Tensor
    directions: Tensor
    white_means: Tensor
    rest_weight: Tensor
    extra_weights: Tensor
    mean_lengths: Tensor
    per_length: Tensor

    def __init__(self, stored: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.stored = dict(stored)
        is_present = stored["counts"] > 0
        lengths = stored["white_means"].double().square().sum(dim=1)
        rest_weight, weights = _weights(stored)
        buffers = {
            **{name: stored[name] for name in ("center", "directions", "white_means")},
            "rest_weight": rest_weight,
            "extra_weights": weights - rest_weight,
            "mean_lengths": lengths.where(is_present | ~is_present.any(), _OUT_OF_REACH),
            # A mean within one standard deviation of the center points nowhere in particular.
            "per_length": 1 / lengths.clamp(min=1),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor.float().contiguous(), persistent=False)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The squared Mahalanobis distance to each label, and the likeness to the likest one.

        Likeness is how much of the way from the center of all labels to a label's mean the photo has gone:
        about 1 for a typical photo of it, whatever its background and light, and less for another plant.
        """
        white = _stretch(rows - self.center, self.directions, self.rest_weight, self.extra_weights)
        products = nn.functional.linear(white, self.white_means)
        distances = self.mean_lengths - 2 * products + (white * white).sum(dim=1, keepdim=True)
        return distances, (products * self.per_length).amax(dim=1)

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        """Round the statistics as they are stored, so that thresholds are set with those very numbers."""
        # The mean of a label's only photo would be that photo's embedding, which is not ours to publish.
        is_kept = statistics.counts > 1
        # Each label counts the same, so that one that is added from a few photos has its full say.
        center = statistics.means[is_kept].sum(dim=0) / is_kept.sum().clamp(min=1)
        stored = {
            "counts": (statistics.counts * is_kept).float(),
            "center": center.float(),
            "directions": statistics.directions.half().contiguous(),
            "along": statistics.along.float(),
            "total": statistics.total.float(),
        }
        rest_weight, weights = _weights(stored)
        means = (statistics.means - center) * is_kept[:, None]
        white_means = _stretch(means, stored["directions"].double(), rest_weight, weights - rest_weight)
        return cls({**stored, "white_means": white_means.half()})

    def statistics(self) -> Statistics:
        stored = {name: tensor.double() for name, tensor in self.stored.items()}
        rest_weight, weights = _weights(stored)
        means = _stretch(
            stored.pop("white_means"), stored["directions"], 1 / rest_weight, 1 / weights - 1 / rest_weight
        )
        return Statistics(means=means + stored.pop("center"), **stored)


def _stretch(rows: Tensor, directions: Tensor, everywhere: Tensor, extra: Tensor) -> Tensor:
    return rows * everywhere + (nn.functional.linear(rows, directions) * extra) @ directions


def _weights(stored: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """One over the standard deviation: outside the main directions, and along each."""
    kept, width = stored["directions"].shape
    photos, along, total = (
        stored["counts"].sum().clamp(min=1),
        stored["along"].double(),
        stored["total"].double(),
    )
    shrinkage = total / photos / width * (_LEAST_SHRINKAGE + width / photos) + 1e-4 / width
    rest = (total - along.sum()).clamp(min=0) / photos / max(1, width - kept)
    return (rest + shrinkage).rsqrt(), (along / photos + shrinkage).rsqrt()


def _main_directions(deviations: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The scatter's first eigenvectors and their values, from the smaller of the two Gram matrices."""
    is_tall = len(deviations) >= deviations.shape[1]
    values, vectors = torch.linalg.eigh(deviations.T @ deviations if is_tall else deviations @ deviations.T)
    values, vectors = values.flip(0)[:count].clamp(min=0), vectors.flip(1)[:, :count].T
    return vectors if is_tall else nn.functional.normalize(vectors @ deviations, eps=1e-6), values
