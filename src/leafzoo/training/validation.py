"""Score an epoch on the validation photos. Each process takes its share, and each photo counts once."""

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from leafzoo.training.data.dataset import Indices
from leafzoo.training.data.loader import ImageLoader, Loader
from leafzoo.training.optim import shard_batches
from leafzoo.training.processes import from_all
from leafzoo.training.tasks.classification import Classification


@torch.no_grad()
def refresh_norms(model: nn.Module, loader: ImageLoader, order: Indices, batch_size: int) -> None:
    """Running statistics trail the weights and describe augmented photos, which costs most on small sets."""
    norms = [layer for layer in model.modules() if isinstance(layer, _BatchNorm) and layer.training]
    if not norms:
        return
    model.eval()
    momenta = [norm.momentum for norm in norms]
    batches = shard_batches(order, batch_size, 0, 1)
    for number, images in enumerate(loader.unaugmented(loader.data.train, batches), start=1):
        for norm in norms:
            norm.training, norm.momentum = True, 1 / number
        model(images)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum


@torch.no_grad()
def share_buffers(accelerator: Accelerator, task: nn.Module) -> None:
    """Each process has gathered its own batch statistics, and takes the first one's."""
    if accelerator.num_processes > 1:
        for buffer in task.buffers():
            buffer.copy_(broadcast(buffer))


@torch.no_grad()
def validate(
    accelerator: Accelerator, task: Classification, loader: Loader, batch_size: int
) -> dict[str, float]:
    """The history's validation columns. A photo whose target is -1 is skipped."""
    all_targets = loader.val_targets
    known = np.flatnonzero(all_targets >= 0)
    if not len(known):
        return {}
    task.eval()
    mine = np.array_split(known, accelerator.num_processes)[accelerator.process_index]
    batches = [mine[start : start + batch_size] for start in range(0, len(mine), batch_size)]
    found = [task(batch) for batch in loader.validation_batches(batches)]
    outcomes = [(losses.cpu(), logits.argmax(1).cpu()) for losses, logits in found]
    losses, predicted = map(
        torch.cat, zip(*(outcome for share in from_all(outcomes) for outcome in share), strict=True)
    )

    return validation_row(losses, predicted, torch.from_numpy(all_targets[known]))


def validation_row(losses: torch.Tensor, predicted: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
    classes = int(max(targets.max(), predicted.max())) + 1
    right, true, guessed = (
        indices.bincount(minlength=classes) for indices in (targets[predicted == targets], targets, predicted)
    )
    return {
        "val_loss": losses.mean().item(),
        "val_accuracy": right.sum().item() / len(targets),
        "val_macro_f1": (2 * right / (true + guessed))[true > 0].mean().item(),
        "val_photos": len(predicted),
    }
