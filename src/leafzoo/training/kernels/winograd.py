"""A 3 x 3 convolution as matrix products, with a quarter of the multiplications.

This is Winograd's F(4 x 4, 3 x 3), at the points 0, ±1, ±2 and infinity. torch has no CPU form of it
that can train.
"""

import math
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_TILE = 4
_PATCH = _TILE + 2
# With fewer channels or tiles, the transforms cost more than the products save.
_LEAST_CHANNELS = 64
_LEAST_TILES = 64
# Padding to whole tiles pays only in a wide layer, and where it adds little.
_LEAST_PADDED_CHANNELS = 128
_MOST_PADDED_AREA = 1.5


def _in_two_dimensions(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


_INPUT = _in_two_dimensions(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = _in_two_dimensions(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_OUTPUT = _in_two_dimensions(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def is_faster(images: Tensor, weight: Tensor) -> bool:
    photos, channels, height, width = images.shape
    tiles = math.ceil(height / _TILE) * math.ceil(width / _TILE)
    most_area = _MOST_PADDED_AREA if min(channels, len(weight)) >= _LEAST_PADDED_CHANNELS else 1
    is_large = channels >= _LEAST_CHANNELS and photos * tiles >= _LEAST_TILES
    return is_large and tiles * _TILE**2 <= most_area * height * width


def convolve(images: Tensor, weight: Tensor) -> Tensor:
    """``conv2d(images, weight, padding=1)`` for channels-last images."""
    height, width = images.shape[2:]
    if height % _TILE == width % _TILE == 0:
        return Winograd.apply(images, weight)
    output = Winograd.apply(functional.pad(images, (0, -width % _TILE, 0, -height % _TILE)), weight)
    return output[..., :height, :width].contiguous(memory_format=torch.channels_last)


def _transform(matrix: Tensor, tensor: Tensor, channels: int) -> Tensor:
    return (matrix @ tensor.reshape(matrix.shape[1], -1)).view(len(matrix), -1, channels)


class Winograd(torch.autograd.Function):
    """The convolution of images whose sides are multiples of 4."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor) -> Tensor:
        photos, channels, height, width = images.shape
        padded = functional.pad(images.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        patches = padded.unfold(1, _PATCH, _TILE).unfold(2, _PATCH, _TILE).permute(4, 5, 0, 1, 2, 3)
        patches = _transform(_INPUT, patches, channels)
        kernels = _transform(_KERNEL, weight.permute(2, 3, 0, 1), channels)
        ctx.save_for_backward(patches, kernels)
        tiles = _transform(_OUTPUT, patches @ kernels.mT, len(weight))
        output = torch.empty(
            photos, len(weight), height, width, dtype=images.dtype, memory_format=torch.channels_last
        )
        tiled = _tiles_of(output)
        tiled.copy_(tiles.view(tiled.shape))
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        patches, kernels = ctx.saved_tensors
        photos, outputs, height, width = gradients[0].shape
        channels = patches.shape[2]
        products = _transform(_OUTPUT.T, _tiles_of(gradients[0]), outputs)
        for_images = for_weight = None
        if ctx.needs_input_grad[0]:
            parts = _transform(_INPUT.T, products @ kernels, channels)
            parts = parts.view(_PATCH, _PATCH, photos, height // _TILE, width // _TILE, channels)
            padded = parts.new_zeros(photos, height + 2, width + 2, channels)
            for row, column in product(
                range(_PATCH), repeat=2
            ):  # Patches overlap, so their gradients add up.
                padded[:, row : row + height : _TILE, column : column + width : _TILE].add_(
                    parts[row, column]
                )
            for_images = padded[:, 1:-1, 1:-1].contiguous().permute(0, 3, 1, 2)
        if ctx.needs_input_grad[1]:
            for_weight = _transform(_KERNEL.T, products.mT @ patches, channels)
            for_weight = for_weight.view(3, 3, outputs, channels).permute(2, 3, 0, 1)
        return for_images, for_weight


def _tiles_of(images: Tensor) -> Tensor:
    """A view of shape (row in tile, column in tile, photo, tile row, tile column, channel)."""
    return images.unflatten(3, (-1, _TILE)).unflatten(2, (-1, _TILE)).permute(3, 5, 0, 2, 4, 1)
