"""The optimiser, its schedule, and how an epoch is dealt into batches."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from leafzoo.errors import InputError
from leafzoo.imbalance import OverSampler, ShuffledSampler, UnderSampler, WeightedSampler
from leafzoo.training.recipe import Recipe

_DEFAULT_EPOCHS = (10, 30)
_DEFAULT_UPDATES = 300


def make_sampler(recipe: Recipe, targets: NDArray[np.int64]) -> ShuffledSampler:
    kinds = {
        "shuffle": ShuffledSampler,
        "weighted": WeightedSampler,
        "oversample": OverSampler,
        "undersample": UnderSampler,
    }
    return kinds[recipe.sampler](targets, seed=recipe.seed)


def make_optimizer(module: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if not parameters:
        raise InputError(
            "the network has no parameter that requires a gradient, so there is nothing to train."
        )
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(groups, recipe.learning_rate, momentum=0.9, nesterov=True, fused=True)
    kind = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
    return kind(groups, recipe.learning_rate, fused=True)


def learning_rate(recipe: Recipe, done: float) -> float:
    """The rate when a share ``done`` of the run has passed. It has no state, so resuming cannot upset it."""
    if recipe.schedule == "constant":
        return recipe.learning_rate
    if done < recipe.warmup:
        floor = 0.1 if recipe.schedule == "one_cycle" else 0.0
        return recipe.learning_rate * (floor + (1 - floor) * done / recipe.warmup)
    return recipe.learning_rate * (1 + math.cos(math.pi * (done - recipe.warmup) / (1 - recipe.warmup))) / 2


def count_epochs(recipe: Recipe, photos: int) -> int:
    """A small set gets more epochs by default, because it has few updates in each."""
    updates = math.ceil(photos / (recipe.batch_size * recipe.accumulation))
    return recipe.epochs or int(np.clip(math.ceil(_DEFAULT_UPDATES / updates), *_DEFAULT_EPOCHS))


def deal_batches(
    order: NDArray[np.int64], batch_size: int, rank: int, processes: int
) -> list[NDArray[np.int64]]:
    """This process's share of an epoch. All get equally many batches, of nearly equal sizes.

    A lone photo is repeated, because batch norm cannot train on one.
    """
    count = processes * math.ceil(len(order) / (batch_size * processes))
    batches = np.array_split(np.resize(order, max(len(order), count)), count)[rank::processes]
    return [np.resize(batch, max(len(batch), 2)) for batch in batches]
