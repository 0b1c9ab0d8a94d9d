"""Batches for the loop: augmented photos, or what frozen layers made of them."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from leafzoo._utils.parallel import default_workers, map_in_threads
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.models.backbone import Features
from leafzoo.models.modes import evaluating
from leafzoo.training.build.frozen import FrozenLayers
from leafzoo.training.data.dataset import ImageDataset, Indices
from leafzoo.training.data.feature_store import FeatureStore
from leafzoo.training.data.prepare import RunData
from leafzoo.training.data.views import AugmentedViews, Views
from leafzoo.training.settings import InputSettings
from leafzoo.transforms.draws import Draws
from leafzoo.transforms.normalize import Normalize, to_images

_EARLY_SHARE = 0.75


class Batch(NamedTuple):
    """Some photos, on the training device.

    Attributes:
        inputs: What the trained layers take.
        is_field: Whether each photo is from a field. None in validation.
        taught: In distillation, the teacher's stored output, and its features moved as the photos were.
    """

    inputs: Any
    targets: Tensor
    is_field: Tensor | None = None
    taught: tuple[list[Tensor], Features] | None = None


class Loader(ABC):
    def __init__(self, data: RunData, device: torch.device) -> None:
        self.data, self._device = data, device
        self._targets = data.train.targets(data.labels)
        self.val_targets = np.empty(0, dtype=np.int64) if data.val is None else data.val.targets(data.labels)

    @abstractmethod
    def training_batches(self, batches: Sequence[Indices], done: float) -> Iterator[Batch]:
        """The batches of the epoch at whose end a share ``done`` of the run has passed."""

    @abstractmethod
    def validation_batches(self, batches: Sequence[Indices]) -> Iterator[Batch]: ...

    def _training_batch(self, inputs: Any, indices: Indices, taught: Any = None) -> Batch:
        is_field = self._moved(self.data.train.is_field[indices])
        return Batch(inputs, self._moved(self._targets[indices]), is_field, taught)

    def _moved(self, values: np.ndarray | Tensor) -> Tensor:
        return torch.as_tensor(values).to(self._device, non_blocking=self._device.type == "cuda")

    def _ahead[Item, Result](self, read: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """While a GPU works, threads read the next batches. A CPU has no time to spare for that."""
        return map_in_threads(read, items, workers=1 if self._device.type == "cpu" else 2)


class ImageLoader(Loader):
    """Photos, augmented and normalized on the training device. ``teacher`` has a teacher's output."""

    def __init__(
        self,
        network: nn.Module,
        data: RunData,
        preprocessing: Preprocessing,
        settings: InputSettings,
        teacher: FeatureStore | None = None,
    ) -> None:
        super().__init__(data, next(network.parameters()).device)
        self.size, self._settings, self._teacher = preprocessing.size, settings, teacher
        self._is_rare = data.train.is_augmented("rare") if settings.augment == "rare" else None
        self._normalize = Normalize(preprocessing).to(self._device)
        self._layout = _fastest_layout(network, preprocessing.size, self._device)
        network.to(memory_format=self._layout)

    def training_batches(self, batches: Sequence[Indices], done: float) -> Iterator[Batch]:
        size = self._settings.early_size if done <= _EARLY_SHARE else None
        draws = (
            (indices, (torch.rand(len(indices)) < self._settings.aliasing).numpy()) for indices in batches
        )
        lessons = self._ahead(self._teacher.fetch, batches) if self._teacher else None
        for indices, pixels in zip(batches, self._pixels(self.data.train, draws), strict=True):
            images, features = self._images(pixels, size), None
            if self._teacher and lessons:
                stored = self._teacher.to_device(next(lessons))
                features = self._teacher.frozen.unpack(stored)
            if self._settings.augmentation:
                images, grid = self._settings.augmentation.apply(
                    images,
                    Draws(images),
                    only=None if self._is_rare is None else self._moved(self._is_rare[indices]),
                    maps=features.grid if features and features.grid.numel() else None,
                )
                features = features._replace(grid=grid) if features and grid is not None else features
            yield self._training_batch(self._input(images), indices, features and (stored, features))

    def validation_batches(self, batches: Sequence[Indices]) -> Iterator[Batch]:
        assert self.data.val is not None
        for indices, inputs in zip(batches, self.unaugmented(self.data.val, batches), strict=True):
            yield Batch(inputs, self._moved(self.val_targets[indices]))

    def unaugmented(self, photos: ImageDataset, batches: Sequence[Indices]) -> Iterator[Tensor]:
        for pixels in self._pixels(photos.untransformed(), ((indices, None) for indices in batches)):
            yield self._input(self._images(pixels))

    def _pixels(self, photos: ImageDataset, wanted: Iterable[tuple[Indices, Any]]) -> Iterator[Tensor]:
        is_cuda = self._device.type == "cuda"

        def read(item: tuple[Indices, Any]) -> Tensor:
            return torch.from_numpy(photos.read(*item))

        if not photos.is_uncached:
            return self._ahead((lambda item: read(item).pin_memory()) if is_cuda else read, wanted)
        # Processes, because a user's transforms share their random numbers between threads. Only where
        # they fork, because elsewhere the user's script would need a main guard.
        if is_cuda and sys.platform == "linux":
            items: Any = list(wanted)
            workers = {"num_workers": default_workers(), "multiprocessing_context": "fork"}
            return iter(DataLoader(items, batch_size=None, collate_fn=read, pin_memory=True, **workers))  # type: ignore[arg-type]
        return map(read, wanted)

    def _images(self, pixels: Tensor, size: int | None = None) -> Tensor:
        pixels = self._moved(pixels)
        if not size:
            return to_images(pixels)
        if pixels.is_cpu:  # Bytes resize many times faster than floats, but only on a CPU.
            small = functional.interpolate(pixels.permute(0, 3, 1, 2), size, mode="bilinear", antialias=True)
            return to_images(small.permute(0, 2, 3, 1))
        return functional.interpolate(to_images(pixels), size, mode="bilinear", antialias=True)

    def _input(self, images: Tensor) -> Tensor:
        return self._normalize(images).contiguous(memory_format=self._layout)


class FeatureLoader(Loader):
    """What ``frozen`` hands to the rest of the network, from the feature store."""

    def __init__(self, frozen: FrozenLayers, data: RunData, settings: InputSettings, seed: int) -> None:
        super().__init__(data, frozen.device)
        self._views = settings.views or 1
        is_varied = data.train.is_varied(settings)
        self._train = FeatureStore(
            frozen, AugmentedViews(data.train, settings, seed) if is_varied else Views(data.train)
        )
        self._val = FeatureStore(frozen, Views(data.val)) if data.val else None

    def training_batches(self, batches: Sequence[Indices], done: float) -> Iterator[Batch]:
        count = len(self.data.train)
        rows = (torch.randint(self._views, (len(indices),)).numpy() * count + indices for indices in batches)
        for indices, inputs in zip(batches, self._inputs(self._train, rows), strict=True):
            yield self._training_batch(inputs, indices)

    def validation_batches(self, batches: Sequence[Indices]) -> Iterator[Batch]:
        assert self._val is not None
        for indices, inputs in zip(batches, self._inputs(self._val, batches), strict=True):
            yield Batch(inputs, self._moved(self.val_targets[indices]))

    def _inputs(self, store: FeatureStore, rows: Iterable[Indices]) -> Iterator[Any]:
        return (store.frozen.unpack(store.to_device(fetched)) for fetched in self._ahead(store.fetch, rows))


def _fastest_layout(network: nn.Module, size: int, device: torch.device) -> torch.memory_format:
    """Channels-last, unless the network calls ``view`` on its activations, which needs the usual layout."""
    if device.type == "mps":
        return torch.contiguous_format
    try:
        with evaluating(network), torch.no_grad():
            network(
                torch.zeros(2, 3, size, size, device=device).contiguous(memory_format=torch.channels_last)
            )
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last
