"""The modules that surround a network. Prediction runs them, and export writes them out whole."""

import torch
from torch import Tensor, nn

from leafzoo.preprocessing import Preprocessing


class Normalise(nn.Module):
    """Floats in 0..1 of shape (photos, 3, size, size) become the network's input."""

    mean: Tensor
    std: Tensor

    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(preprocessing.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(preprocessing.std).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


def to_images(pixels: Tensor) -> Tensor:
    """uint8 of shape (photos, size, size, 3) becomes floats in 0..1 of shape (photos, 3, size, size)."""
    return pixels.permute(0, 3, 1, 2).float() / 255


class Scorer(nn.Module):
    """uint8 RGB in, probabilities out."""

    def __init__(self, network: nn.Module, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.normalise = Normalise(preprocessing)
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        # A user's network may call view(), which fails on the channels-last layout of the pixels.
        images = self.normalise(to_images(pixels)).contiguous()
        return self.network(images).float().softmax(dim=1)
