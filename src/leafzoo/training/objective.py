"""The loss that a recipe asks for."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from leafzoo.imbalance.weights import class_weights
from leafzoo.training.recipe import Recipe


class Objective(nn.Module):
    """Gives each photo's loss. Class weights average 1 over the training photos.

    Dividing by each batch's own weights would make the loss depend on how photos are dealt into batches.
    """

    weights: Tensor

    def __init__(self, recipe: Recipe, targets: NDArray[np.int64], labels: tuple[str, ...]) -> None:
        super().__init__()
        self._recipe = recipe
        weights = class_weights(targets, num_classes=len(labels), power=recipe.class_weight_power)
        self.register_buffer("weights", weights / weights[torch.from_numpy(targets)].mean())

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        losses = functional.cross_entropy(
            logits, targets, reduction="none", label_smoothing=self._recipe.label_smoothing
        )
        return losses * self.weights[targets]
