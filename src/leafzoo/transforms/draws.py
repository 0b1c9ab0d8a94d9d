"""Random numbers for a batch: one draw for each photo."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Draws:
    """From a torch generator, on the photos' own device."""

    def __init__(self, images: Tensor, generator: torch.Generator | None = None) -> None:
        self._like = images.new_empty(len(images), 0)
        self._generator = generator

    def of(self, chosen: Tensor) -> Draws:
        """The draws of the photos at these positions."""
        return Draws(self._like[chosen], self._generator)

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return self._like.new_empty(len(self._like), *shape).uniform_(low, high, generator=self._generator)

    def normal(self, *shape: int) -> Tensor:
        return self._like.new_empty(len(self._like), *shape).normal_(generator=self._generator)

    def either_way(self, limit: float, *shape: int) -> Tensor:
        return self.between(-limit, limit, *shape)

    def chance(self, probability: float) -> Tensor:
        return self.between(0, 1) < probability


class OwnDraws(Draws):
    """Each photo has a generator of its own, so that its view is the same in any batch."""

    def __init__(self, images: Tensor, generators: Sequence[np.random.Generator]) -> None:
        super().__init__(images)
        self._generators = generators

    def of(self, chosen: Tensor) -> Draws:
        return OwnDraws(self._like[chosen], [self._generators[index] for index in chosen.tolist()])

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return constant(np.array([own.uniform(low, high, shape) for own in self._generators]), self._like)

    def normal(self, *shape: int) -> Tensor:
        return constant(np.array([own.standard_normal(shape) for own in self._generators]), self._like)


def constant(values: object, like: Tensor) -> Tensor:
    """As ``like.new_tensor``, which would make the CPU wait for the GPU."""
    return torch.tensor(values, dtype=like.dtype).to(like.device, non_blocking=like.is_cuda)
