"""Find and replace the last layer of any network."""

from collections.abc import Sequence

import torch
from torch import nn

from leafzoo.errors import InputError

Head = nn.Linear | nn.Conv2d


def find_head(network: nn.Module) -> Head:
    """The layer that gives the logits: the last one in timm's classifier, or else in the network."""
    get_classifier = getattr(network, "get_classifier", None)
    classifier = get_classifier() if get_classifier else network
    layers = (
        [m for m in classifier.modules() if isinstance(m, Head)] if isinstance(classifier, nn.Module) else []
    )
    if not layers:
        raise InputError(f"cannot tell which single layer of {type(network).__name__} gives the logits.")
    return layers[-1]


@torch.no_grad()
def relabel_head(network: nn.Module, old_labels: Sequence[str], new_labels: Sequence[str]) -> None:
    """Give the head a row for each label. A known label keeps its row, and a new one starts at zero."""
    head = find_head(network)
    if len(head.weight) != len(old_labels):
        raise InputError(f"cannot give {type(network).__name__} new labels: its last layer is not its head.")
    for name, old in list(head.named_parameters(recurse=False)):
        new = old.new_zeros(len(new_labels), *old.shape[1:])
        for row, label in enumerate(new_labels):
            if label in old_labels:
                new[row] = old[old_labels.index(label)]
        setattr(head, name, nn.Parameter(new))
    setattr(head, "out_features" if isinstance(head, nn.Linear) else "out_channels", len(new_labels))
    network.num_classes = len(new_labels)  # type: ignore[assignment]
