"""Swap a network's slowest CPU layers for cheaper forms of the same arithmetic, for one run.

The network's classes and weights stay as they are, so checkpoints and exports know nothing of this.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from leafzoo.models.architectures.blocks import ConvBlock
from leafzoo.training.kernels import winograd
from leafzoo.training.kernels.depthwise import Depthwise


@contextmanager
def faster_cpu_kernels(network: nn.Module) -> Iterator[None]:
    swapped: list[tuple[nn.Module, str, Any]] = []
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            swapped.append((layer, "forward", partial(_convolve_groups, layer, layer.forward)))
        elif type(layer) is nn.Conv2d and layer.padding_mode == "zeros":
            swapped.append((layer, "_conv_forward", partial(_convolve, layer)))
        elif type(layer) is ConvBlock:
            swapped.append((layer, "forward", partial(_conv_block, layer)))
    with _swapping(swapped):
        yield


@contextmanager
def in_bfloat16(*modules: nn.Module) -> Iterator[None]:
    """Run these modules in mixed precision, but not what prepares their input."""
    with _swapping([(module, "forward", torch.autocast("cpu")(module.forward)) for module in modules]):
        yield


@contextmanager
def _swapping(swapped: list[tuple[nn.Module, str, Any]]) -> Iterator[None]:
    swapped = [(layer, method, new) for layer, method, new in swapped if method not in vars(layer)]
    for layer, method, replacement in swapped:
        setattr(layer, method, replacement)
    try:
        yield
    finally:
        for layer, method, _ in swapped:
            delattr(layer, method)


def _applies(images: Tensor) -> bool:
    is_plain = images.is_cpu and images.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_plain and images.ndim == 4 and images.is_contiguous(memory_format=torch.channels_last)


def _convolve(conv: nn.Conv2d, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if _applies(images) and conv.stride == conv.dilation == (1, 1):
        if conv.kernel_size == (1, 1) and conv.padding == (0, 0):
            return functional.linear(images.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
        if conv.kernel_size == (3, 3) and conv.padding == (1, 1) and winograd.is_faster(images, weight):
            output = winograd.convolve(images, weight)
            return output if bias is None else output + bias.view(-1, 1, 1)
    return nn.Conv2d._conv_forward(conv, images, weight, bias)


def _convolve_groups(conv: nn.Conv2d, usual: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    if not (images.is_cpu and torch.is_autocast_enabled("cpu") and torch.is_grad_enabled()):
        return usual(images)
    if conv.kernel_size == (3, 3) and conv.stride == conv.dilation == (1, 1):
        return usual(images)
    reach = tuple(step * (taps // 2) for step, taps in zip(conv.dilation, conv.kernel_size, strict=True))
    is_plain = type(conv) is nn.Conv2d and conv.padding_mode == "zeros" and conv.padding == reach
    if is_plain and conv.groups == conv.in_channels == conv.out_channels and images.ndim == 4:
        weight = conv.weight.bfloat16()
        output = Depthwise.apply(images.bfloat16(), weight, conv.stride, conv.padding, conv.dilation)
        return output if conv.bias is None else output + conv.bias.bfloat16().view(-1, 1, 1)
    with torch.autocast("cpu", enabled=False):  # Its backward pass would be slower in bfloat16.
        return usual(images.float()).bfloat16()


def _conv_block(block: ConvBlock, images: Tensor) -> Tensor:
    """Pool before normalizing, so that only the statistics touch the large activation."""
    conv, norm = block.conv, block.norm
    if not (_applies(images) and norm.training):
        return ConvBlock.forward(block, images)
    assert conv.bias is not None
    # Pooling commutes with a positive scale only, so a negative one passes its sign to the kernel.
    sign = torch.where(norm.weight < 0, -1.0, 1.0)
    convolved = conv._conv_forward(images, conv.weight * sign.view(-1, 1, 1, 1), None)
    pooled, mean, variance = _NormalizedPool.apply(convolved, norm.eps)
    with torch.no_grad():
        count = convolved.numel() // convolved.shape[1]
        norm.running_mean.lerp_(mean * sign + conv.bias, norm.momentum)  # type: ignore[union-attr, arg-type]
        norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)  # type: ignore[union-attr, arg-type]
        norm.num_batches_tracked.add_(1)  # type: ignore[union-attr]
    # The norm cancels the bias, but data-parallel training expects a gradient for it.
    shift = norm.bias + 0 * conv.bias
    return torch.addcmul(shift.view(-1, 1, 1), pooled, (norm.weight * sign).view(-1, 1, 1)).relu_()


class _NormalizedPool(torch.autograd.Function):
    """``max_pool2d(batch_norm(x), 2)`` without scale and shift, and the batch's mean and variance."""

    @staticmethod
    def forward(ctx: Any, activations: Tensor, eps: float) -> tuple[Tensor, Tensor, Tensor]:
        mean, variance = torch.batch_norm_update_stats(activations, None, None, 0.0)
        scale = (variance + eps).rsqrt()
        pooled, winners = functional.max_pool2d(activations, 2, return_indices=True)
        pooled.sub_(mean.view(-1, 1, 1)).mul_(scale.view(-1, 1, 1))
        ctx.save_for_backward(activations, pooled, winners, mean, scale)
        ctx.mark_non_differentiable(mean, variance)
        return pooled, mean, variance

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        activations, pooled, winners, mean, scale = ctx.saved_tensors
        photos, channels, height, width = activations.shape

        def rows(tensor: Tensor) -> Tensor:
            return tensor.permute(0, 2, 3, 1).reshape(photos, -1, channels)

        gradient, count = rows(gradients[0]) * scale, photos * height * width
        slope = -scale * (gradient * rows(pooled)).sum((0, 1)) / count
        offset = -gradient.sum((0, 1)) / count - slope * mean
        spread = torch.addcmul(offset, rows(activations), slope).scatter_add_(1, rows(winners), gradient)
        return spread.view(photos, height, width, channels).permute(0, 3, 1, 2), None
