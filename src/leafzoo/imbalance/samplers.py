"""Samplers that even out the classes. Give one to a DataLoader, and each pass over it is a new epoch."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch.utils.data import Sampler

from leafzoo.errors import InputError
from leafzoo.imbalance.weights import class_counts, class_weights


class ShuffledSampler(Sampler[int]):
    """Every photo once an epoch. Its subclasses draw otherwise.

    With several processes, each takes its own equally long share of the same order.
    """

    def __init__(self, targets: ArrayLike, *, seed: int = 0, rank: int = 0, processes: int = 1) -> None:
        if not 0 <= rank < processes:
            raise InputError(f"rank must be from 0 to processes - 1, not {rank} of {processes}.")
        self.targets = np.asarray(targets)
        self._members = [
            np.flatnonzero(self.targets == target) for target in np.flatnonzero(class_counts(targets))
        ]
        self._seed, self._rank, self._processes, self._epoch = seed, rank, processes, 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch, as a resumed run must."""
        self._epoch = epoch

    def order(self, epoch: int) -> NDArray[np.int64]:
        """The whole epoch's indices, which depend on the seed and the epoch alone."""
        random = np.random.default_rng([self._seed, epoch])
        return random.permutation(self._draw(random))

    def _draw(self, random: np.random.Generator) -> NDArray[np.int64]:
        return np.arange(len(self.targets))

    def __len__(self) -> int:
        return -(-len(self.order(0)) // self._processes)

    def __iter__(self) -> Iterator[int]:
        order = np.resize(self.order(self._epoch), len(self) * self._processes)
        self._epoch += 1
        return iter(order[self._rank :: self._processes].tolist())


class WeightedSampler(ShuffledSampler):
    """As many photos as there are, drawn with replacement by ``class_weights(targets, power=power)``."""

    def __init__(
        self, targets: ArrayLike, *, power: float = 1.0, seed: int = 0, rank: int = 0, processes: int = 1
    ) -> None:
        super().__init__(targets, seed=seed, rank=rank, processes=processes)
        self._chances = class_weights(targets, power=power).double().numpy()[self.targets]

    def _draw(self, random: np.random.Generator) -> NDArray[np.int64]:
        return random.choice(len(self.targets), len(self.targets), p=self._chances / self._chances.sum())


class OverSampler(ShuffledSampler):
    """Every photo, with each class repeated up to the size of the largest."""

    def _draw(self, random: np.random.Generator) -> NDArray[np.int64]:
        largest = max(map(len, self._members))
        return np.concatenate([np.resize(random.permutation(members), largest) for members in self._members])


class UnderSampler(ShuffledSampler):
    """As many photos of each class as the smallest has, drawn afresh in each epoch."""

    def _draw(self, random: np.random.Generator) -> NDArray[np.int64]:
        smallest = min(map(len, self._members))
        return np.concatenate([random.permutation(members)[:smallest] for members in self._members])
