"""The loss that a recipe asks for, over one head or several."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from leafzoo.imbalance import class_weights, focal_loss, logit_adjustment
from leafzoo.labels import head_classes
from leafzoo.training.recipe import Recipe


class Objective:
    """Gives each photo's loss. Further heads take their targets from the label."""

    def __init__(self, recipe: Recipe, targets: NDArray[np.int64], labels: tuple[str, ...]) -> None:
        self._recipe, self._targets, self._labels = recipe, targets, labels
        self._tables: dict[str, tuple[Tensor, Tensor, Tensor]] = {}

    def __call__(self, heads: dict[str, Tensor], targets: Tensor) -> Tensor:
        recipe, total = self._recipe, torch.zeros(len(targets), device=targets.device)
        for head, logits in heads.items():
            if head not in self._tables:
                self._tables[head] = self._tables_for(head, targets.device)
            class_of_label, weights, adjustment = self._tables[head]
            total = total + getattr(recipe.loss_weights, head) * focal_loss(
                logits.float() + adjustment,
                class_of_label[targets],
                gamma=recipe.focal_gamma,
                weight=weights,
                label_smoothing=recipe.label_smoothing,
                reduction="none",
            )
        return total

    def _tables_for(self, head: str, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        classes, positions = (
            (self._labels, range(len(self._labels))) if head == "label" else head_classes(head, self._labels)
        )
        targets = np.array(positions)[self._targets]
        weights = class_weights(targets, num_classes=len(classes), power=self._recipe.weight_power)
        # Dividing by each batch's own weights would make the loss depend on how batches are dealt.
        weights /= weights[torch.from_numpy(targets)].mean()
        adjustment = logit_adjustment(targets, num_classes=len(classes), tau=self._recipe.logit_adjustment)
        return torch.tensor(positions, device=device), weights.to(device), adjustment.to(device)
