import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from leafzoo.models.architectures.blocks import ConvBlock
from leafzoo.training.kernels import winograd
from leafzoo.training.kernels.cpu import faster_cpu_kernels, in_bfloat16
from leafzoo.training.kernels.depthwise import Depthwise


def block_with_negative_scales(channels):
    block = ConvBlock(channels, 8)
    with torch.no_grad():
        block.norm.weight.copy_(torch.linspace(-1, 2, 8))
        block.norm.bias.uniform_(-1, 1)
    return block


CASES = {
    "winograd": (lambda: nn.Conv2d(64, 24, 3, padding=1), (4, 64, 16, 20), "WinogradBackward"),
    "pointwise": (lambda: nn.Conv2d(6, 10, 1), (3, 6, 5, 7), "AddmmBackward"),
    "strided": (lambda: nn.Conv2d(64, 8, 3, stride=2, padding=1), (4, 64, 16, 16), "ConvolutionBackward"),
    "odd sides": (lambda: nn.Conv2d(128, 128, 3, padding=1), (8, 128, 7, 14), "WinogradBackward"),
    "odd and narrow": (lambda: nn.Conv2d(128, 8, 3, padding=1), (8, 128, 7, 14), "ConvolutionBackward"),
    "mostly padding": (lambda: nn.Conv2d(128, 128, 3, padding=1), (16, 128, 5, 5), "ConvolutionBackward"),
    "block": (lambda: block_with_negative_scales(3), (4, 3, 9, 12), "_NormalizedPoolBackward"),
    "wide block": (lambda: block_with_negative_scales(64), (4, 64, 16, 16), "WinogradBackward"),
}


def steps_of(node):
    return (
        []
        if node is None
        else [node.name()] + [s for after, _ in node.next_functions for s in steps_of(after)]
    )


@pytest.mark.parametrize("case", CASES)
def test_outputs_gradients_and_statistics_are_torchs_own(case):
    make, shape, expected_step = CASES[case]
    torch.manual_seed(0)
    plain = make().to(memory_format=torch.channels_last)
    fast = copy.deepcopy(plain)
    images = torch.randn(shape).contiguous(memory_format=torch.channels_last).requires_grad_()

    expected = plain(images)
    with faster_cpu_kernels(fast):
        found = fast(images)

    assert any(expected_step in step for step in steps_of(found.grad_fn))
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)
    torch.testing.assert_close(
        torch.autograd.grad(found, [images, *fast.parameters()], upstream),
        torch.autograd.grad(expected, [images, *plain.parameters()], upstream),
        atol=3e-3,
        rtol=1e-3,
    )
    torch.testing.assert_close(fast.state_dict(), plain.state_dict())


def test_the_network_is_plain_again_afterwards():
    block = ConvBlock(3, 4)
    before = [set(vars(layer)) for layer in block.modules()]
    with faster_cpu_kernels(block):
        assert [set(vars(layer)) for layer in block.modules()] != before
    assert [set(vars(layer)) for layer in block.modules()] == before


@given(sides=st.tuples(st.integers(1, 14), st.integers(1, 14)))
def test_winograds_outputs_and_gradients_are_torchs_own_at_any_size(sides):
    torch.manual_seed(0)
    images = torch.randn(2, 3, *sides).contiguous(memory_format=torch.channels_last).requires_grad_()
    weight, upstream = torch.randn(5, 3, 3, 3, requires_grad=True), torch.randn(2, 5, *sides)
    found, expected = (
        [output, *torch.autograd.grad(output, [images, weight], upstream)]
        for output in (winograd.convolve(images, weight), nn.functional.conv2d(images, weight, padding=1))
    )
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
    assert found[0].is_contiguous(memory_format=torch.channels_last)


@given(
    kernel=st.sampled_from([1, 3, 5, 7]),
    stride=st.integers(1, 3),
    dilation=st.integers(1, 2),
    sides=st.tuples(st.integers(1, 12), st.integers(1, 12)),
)
def test_a_depthwise_convolutions_gradients_are_torchs_own(kernel, stride, dilation, sides):
    torch.manual_seed(0)
    images = torch.randn(3, 4, *sides).contiguous(memory_format=torch.channels_last).requires_grad_()
    weight = torch.randn(4, 1, kernel, kernel, requires_grad=True)
    geometry = [(value, value) for value in (stride, dilation * (kernel // 2), dilation)]
    expected = nn.functional.conv2d(images, weight, None, *geometry, groups=4)
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(Depthwise.apply(images, weight, *geometry), [images, weight], upstream),
        torch.autograd.grad(expected, [images, weight], upstream),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    ("options", "is_ours"),
    [({"groups": 8, "padding": 2}, True), ({"groups": 8}, False), ({"groups": 2, "padding": 2}, False)],
)
def test_a_grouped_convolution_in_bfloat16_is_near_that_in_float32(options, is_ours):
    torch.manual_seed(0)
    conv, images = nn.Conv2d(8, 8, 5, stride=2, **options), torch.randn(2, 8, 9, 9, requires_grad=True)
    expected = conv(images)
    network = nn.Sequential(conv)
    with faster_cpu_kernels(network), in_bfloat16(network):
        found = network(images)
    assert found.dtype == torch.bfloat16
    assert ("DepthwiseBackward" in steps_of(found.grad_fn)) == is_ours
    for ours, theirs in zip(
        *(
            [y, *torch.autograd.grad(y.square().sum(), [images, *conv.parameters()])]
            for y in (found, expected)
        ),
        strict=True,
    ):
        assert (ours - theirs).norm() < 0.02 * theirs.norm()
