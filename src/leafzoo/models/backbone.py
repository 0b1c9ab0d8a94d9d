"""Any network as a backbone, which gives features, and a head, which turns them into logits.

Both are views that share the network's layers, so its weights keep the names that timm knows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from timm.models import group_parameters
from torch import Tensor, nn

from leafzoo.models.heads import all_heads, find_head, further_heads
from leafzoo.models.hooks import capture_outputs, spatial_layers
from leafzoo.models.modes import evaluating

Logits = dict[str, Tensor]
"""The logits of each head. Most networks have only the one called ``"label"``.

An ``"evidence"`` entry is no logit, but a map of shape (photos, rows, columns) that sums to 1.
"""

_STAGES = 4


class Features(NamedTuple):
    """What a backbone makes of a batch of photos.

    Attributes:
        pooled: The global feature, of shape (photos, channels): a CNN's average, or a class token.
        grid: The last local features, of shape (photos, channels, rows, columns). A network with no notion
            of place has one cell.
        stages: Up to four maps from early to late, shaped like ``grid``; of a small transformer, its first
            blocks. The feature store keeps only their means, as maps of one cell.
    """

    pooled: Tensor
    grid: Tensor
    stages: tuple[Tensor, ...]

    def stage_means(self) -> list[Tensor]:
        return [stage.mean(dim=(2, 3)) for stage in self.stages]


class Head(nn.Module, ABC):
    """Features in, logits out.

    Attributes:
        uses_grid: Whether it needs the local features, which take far more room in the feature store.
    """

    uses_grid = False

    @abstractmethod
    def forward(self, features: Features) -> Logits: ...

    @abstractmethod
    def logit_layers(self) -> list[nn.Module]:
        """The layers whose weights and biases, divided by a temperature, divide the label logits by it."""

    def embed(self, features: Features) -> Tensor:
        """What the last layers read, of shape (photos, channels)."""
        return features.pooled

    @abstractmethod
    def logits_of(self, embeddings: Tensor) -> Logits:
        """The last layers alone, on what ``embed`` gives."""

    def classify(self, embeddings: Tensor) -> Tensor:
        return self.logits_of(embeddings)["label"]

    def initialize(self, sample: Features) -> None:
        """Look at some training photos before a new head is trained, to set its statistics."""

    def relabel(self, old_labels: Sequence[str], new_labels: Sequence[str]) -> None:
        """Give each new label its outputs, keeping what was learned about those that stay."""
        raise NotImplementedError


class BackboneWithHead(nn.Module):
    """The base of an architecture that puts a head of its own on any timm backbone."""

    def __init__(self, backbone: nn.Module, head: Head) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head

    def prepare(self, images: Tensor) -> Tensor:
        """A fixed change to normalized photos before the backbone sees them."""
        return images

    def features(self, images: Tensor) -> Features:
        return timm_features(self.backbone, self.prepare(images))[0]

    def forward_features(self, images: Tensor) -> Tensor:
        return self.backbone.forward_features(self.prepare(images))  # type: ignore[operator]

    def forward_heads(self, images: Tensor) -> Logits:
        return self.head(self.features(images))

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_heads(images)["label"]

    def relabel(self, old_labels: Sequence[str], new_labels: Sequence[str]) -> None:
        self.head.relabel(old_labels, new_labels)

    def group_matcher(self, coarse: bool = False) -> Callable[[str], Any]:
        """timm's way to list a network's blocks in order: the backbone's, and then the head."""
        groups = group_parameters(self.backbone, self.backbone.group_matcher(coarse))  # type: ignore[operator]
        order = {f"backbone.{name}": position for position, names in groups.items() for name in names}
        return lambda name: order.get(name, len(groups))

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        self.backbone.set_grad_checkpointing(enable)  # type: ignore[operator]


class Backbone(nn.Module, ABC):
    """Normalized images in, ``Features`` out."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Features:
        return self.with_logits(images)[0]

    @abstractmethod
    def with_logits(self, images: Tensor) -> tuple[Features, Logits]:
        """The features and the network's own logits, from one forward pass."""


def backbone_of(network: nn.Module, image_size: int) -> Backbone:
    """Hooks are the last resort, for a module that does not say what its features are."""
    if isinstance(network, BackboneWithHead):
        return _ExplicitBackbone(network)
    # A subclass with a forward of its own may do more than timm's methods show.
    is_plain = type(network).forward.__module__.startswith(("timm.", "leafzoo."))
    if is_plain and hasattr(network, "forward_intermediates") and hasattr(network, "forward_head"):
        return _TimmBackbone(network)
    return _HookedBackbone(network, image_size)


def head_of(network: nn.Module) -> Head:
    """For a bare module this is its last layer, which gives its logits only if nothing follows that."""
    return network.head if isinstance(network, BackboneWithHead) else LinearHead(network)


class LinearHead(Head):
    """A network's last layer, and any further heads beside it, on the global feature."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({"label": find_head(network), **further_heads(network)})
        self.drop = nn.Dropout(_drop_rate(network)).train(network.training)

    def forward(self, features: Features) -> Logits:
        return self.logits_of(features.pooled)

    def logits_of(self, embeddings: Tensor) -> Logits:
        pooled = self.drop(embeddings)
        return {
            name: layer(pooled if isinstance(layer, nn.Linear) else pooled[..., None, None]).flatten(1)
            for name, layer in self.layers.items()
        }

    def logit_layers(self) -> list[nn.Module]:
        return [self.layers["label"]]


def _drop_rate(network: nn.Module) -> float:
    """That of a dropout layer just before the last layer, or of timm's call to dropout."""
    layers = [m for m in network.modules() if not next(m.children(), None) and not isinstance(m, nn.Identity)]
    before = layers[layers.index(find_head(network)) - 1]
    return before.p if isinstance(before, nn.Dropout) else getattr(network, "drop_rate", 0.0)


def timm_features(network: Any, images: Tensor) -> tuple[Features, Tensor]:
    """The features of a network with timm's methods, and what its ``forward_head`` takes."""
    last, maps = network.forward_intermediates(images)
    rows, columns = maps[-1].shape[-2:]
    if last.ndim == 3:  # Class and register tokens come before the patches.
        grid = last[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
    else:
        grid = last.permute(0, 3, 1, 2) if getattr(network, "output_fmt", None) == "NHWC" else last
    pooled = network.forward_head(last, pre_logits=True).flatten(1)
    # The later blocks of a small transformer no longer tell noise from a plain sheet.
    is_shallow = last.ndim == 3 and len(maps) < 2 * _STAGES
    return Features(pooled, grid, tuple(maps[: _STAGES - 1]) if is_shallow else _spread(maps)), last


def _spread(maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """A CNN's last four stages, or the block at the end of each quarter of a transformer."""
    return tuple(maps[:: -max(1, len(maps) // _STAGES)][:_STAGES][::-1])


class _ExplicitBackbone(Backbone):
    def forward(self, images: Tensor) -> Features:
        return self.network.features(images)

    def with_logits(self, images: Tensor) -> tuple[Features, Logits]:
        features = self(images)
        return features, self.network.head(features)


class _TimmBackbone(Backbone):
    def with_logits(self, images: Tensor) -> tuple[Features, Logits]:
        features, last = timm_features(self.network, images)
        further = {name: layer(features.pooled) for name, layer in further_heads(self.network).items()}
        return features, {"label": self.network.forward_head(last), **further}


class _HookedBackbone(Backbone):
    """The global feature is what the last layer receives, and the stages are the last at each resolution."""

    def __init__(self, network: nn.Module, image_size: int) -> None:
        super().__init__(network)
        weight = next(network.parameters())
        with evaluating(network):
            sides = spatial_layers(network, weight.new_zeros(2, 3, image_size, image_size))
        self._stages = list(sides)[-_STAGES:]
        kinds = (nn.Linear, nn.Conv2d)
        self._last = [name for name, layer in network.named_modules() if isinstance(layer, kinds)][-1:]

    def with_logits(self, images: Tensor) -> tuple[Features, Logits]:
        with capture_outputs(self.network, [*self._stages, *self._last]) as calls:
            logits = all_heads(self.network, images)
        stages = tuple(calls[name].output for name in self._stages)
        received = [calls[name].input for name in self._last if name in calls]
        # A network may use its last layer's weights without ever calling it.
        pooled = _averaged((received or stages or [logits["label"]])[-1])
        return Features(pooled, stages[-1] if stages else pooled[..., None, None], stages), logits


def _averaged(tensor: Tensor) -> Tensor:
    return tensor.mean(dim=(2, 3)) if tensor.ndim == 4 else torch.flatten(tensor, 1)
