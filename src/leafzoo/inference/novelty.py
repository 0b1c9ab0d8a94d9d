"""How unlike the training photos a photo is: a Mahalanobis distance to the nearest class.

Each layer's features are square-rooted and scaled to length 1, so their pattern counts, not their strength.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

_PREFIX = "novelty."
_MOST_DIRECTIONS = 512
# This bounds what the distance adds to a file, and to the time of a prediction.
_MOST_NUMBERS = 500_000


def describe(features: Sequence[Tensor]) -> Tensor:
    """One row for each photo, from its features at each layer."""
    return torch.cat(
        [
            part * torch.rsqrt((part.abs() + 1e-6) * (part.abs().sum(dim=1, keepdim=True) + 1e-6))
            for part in features
        ],
        dim=1,
    )


class Novelty(nn.Module):
    """The distance is exact along the main directions of variation; the rest share one variance."""

    mean: Tensor
    scale: Tensor
    directions: Tensor
    weights: Tensor
    centres: Tensor
    rest_weight: Tensor

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in ("mean", "scale", "directions", "weights", "centres", "rest_weight"):
            self.register_buffer(name, tensors[name].float(), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        standard = (rows - self.mean) * self.scale
        along = standard @ self.directions
        rest = (standard - along @ self.directions.T).square().sum(dim=1)
        nearest = ((along * self.weights)[:, None] - self.centres).square().sum(dim=2).amin(dim=1)
        return nearest + rest * self.rest_weight

    @classmethod
    def fit(cls, rows: Tensor, targets: Tensor) -> Self:
        """Learn from the training photos' rows. No other kind of photo is needed."""
        classes, members = targets.unique(return_inverse=True)
        means = torch.stack([rows[targets == target].mean(dim=0) for target in classes])
        within = rows - means[members]
        spread = within.square().mean(dim=0).sqrt()
        scale = 1 / (spread + 0.05 * spread.mean() + 1e-6)
        width = rows.shape[1]
        count = max(1, min(_MOST_DIRECTIONS, _MOST_NUMBERS // width, len(rows) // 4, width - 1))
        _, singular, directions = torch.svd_lowrank(within * scale, q=min(count + 16, *rows.shape), niter=3)
        # Rounded first, so that the threshold is set with the very numbers that are stored.
        directions = directions[:, :count].half().float()
        weights = (singular[:count].square() / len(rows) + 1e-4).rsqrt()
        mean = rows.mean(dim=0)
        standard = (rows - mean) * scale
        rest = (standard - standard @ directions @ directions.T).square().sum(dim=1).mean() / max(
            1, width - count
        )
        centres = (means - mean) * scale @ directions * weights
        return cls(
            {
                "mean": mean,
                "scale": scale,
                "directions": directions,
                "weights": weights,
                "centres": centres,
                "rest_weight": 1 / (rest[None] + 1e-4),
            }
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        tensors = {**dict(self.named_buffers()), "directions": self.directions.half()}
        return {_PREFIX + name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            {
                name.removeprefix(_PREFIX): torch.tensor(array)
                for name, array in arrays.items()
                if name.startswith(_PREFIX)
            }
        )
