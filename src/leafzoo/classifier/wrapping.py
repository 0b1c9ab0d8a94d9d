"""Describe a network that was built outside leafzoo, so that it can be saved and loaded again."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from leafzoo.checkpoints.config import UNREGISTERED, ModelConfig, timm_settings
from leafzoo.classifier.weights import rebuild
from leafzoo.errors import InputError, first_line
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.models.modes import evaluating


def config_of_module(
    network: nn.Module, labels: tuple[str, ...], preprocessing: Preprocessing
) -> ModelConfig:
    """It names an architecture only if that gives this very network, which its owner may have changed."""
    settings = getattr(network, "pretrained_cfg", {})
    recorded = getattr(network, "_model_args", None) or {}
    config = ModelConfig(
        architecture=settings.get("architecture", UNREGISTERED),
        labels=labels,
        preprocessing=preprocessing,
        model_args={
            key: value
            for key, value in recorded.items()
            if isinstance(value, int | float | str | tuple | list | dict)
            and not key.startswith(("num_classes", "pretrained"))
        },
        timm_settings=timm_settings(settings),
    )
    if config.architecture != UNREGISTERED and _rebuilds(config, network):
        return config
    return replace(config, architecture=UNREGISTERED, model_args={})


def require_logits(network: nn.Module, size: int, labels: int) -> None:
    """Refuse a network that does not turn a batch of photos into one logit for each label."""
    if next(network.parameters(), None) is None:
        raise InputError(f"this {type(network).__name__} has no weights.")
    try:
        logits = _trial(network, size)
    except (RuntimeError, AssertionError, ValueError, TypeError) as error:
        raise InputError(
            f"the network fails on photos of {size} x {size} pixels ({first_line(error)}). "
            "Set image_size to what it takes."
        ) from error
    if not isinstance(logits, Tensor):
        raise InputError(
            f"the network must return a tensor of logits, not a {type(logits).__name__}. "
            "Wrap it in a module whose forward picks them out."
        )
    if logits.shape != (2, labels):
        raise InputError(
            f"there are {labels} labels, but a photo's output has shape {tuple(logits.shape[1:])}."
        )
    if (logits >= 0).all() and torch.allclose(logits.sum(dim=1), logits.new_ones(2), atol=1e-5):
        raise InputError("the network returns probabilities. Take its softmax off: leafzoo needs the logits.")


@torch.no_grad()
def _trial(network: nn.Module, size: int) -> Tensor:
    images = torch.randn(2, 3, size, size, generator=torch.Generator().manual_seed(0))
    with evaluating(network):
        return network(images.to(next(network.parameters())))


def _rebuilds(config: ModelConfig, network: nn.Module) -> bool:
    size = config.preprocessing.size
    try:
        rebuilt = rebuild(config).to(next(network.parameters()))
        rebuilt.load_state_dict(network.state_dict())
        is_alike = repr(rebuilt) == repr(network)
        return is_alike and torch.allclose(_trial(network, size), _trial(rebuilt, size), atol=1e-4)
    except InputError, RuntimeError, AssertionError:
        return False
