"""Open a catalog entry as a checkpoint, whether it is bundled whole, without its backbone, or on the Hub."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from leafzoo._utils import log
from leafzoo.checkpoints.folder import CONFIG, WEIGHTS, Checkpoint, open_checkpoint, sha256, write_checkpoint
from leafzoo.errors import CheckpointError, DownloadError, first_line
from leafzoo.zoo.catalog import OFFLINE_MODEL, Pin, ZooModel

Tensors = dict[str, np.ndarray]

# A low-rank adapter of the layer X is stored as X.lora_A and X.lora_B, with its scale folded in.
_LORA_A, _LORA_B = ".lora_A", ".lora_B"


@dataclass(frozen=True)
class JoinedCheckpoint(Checkpoint):
    """Its folder holds only the weights that differ from its backbone's.

    They are joined in memory, so that all models on one backbone share its copy in the Hub's cache.
    """

    backbone: Pin = field(kw_only=True)

    def weights(self) -> Tensors:
        try:
            file = backbone_file(self.backbone)
        except DownloadError as error:
            raise DownloadError(
                f"{self.name} downloads its backbone at its first use, but {error} "
                f'The model "{OFFLINE_MODEL}" is bundled, and needs no network: --model {OFFLINE_MODEL}, '
                f'or load_pretrained("{OFFLINE_MODEL}").'
            ) from error
        return _joined(super().weights(), load_file(file), self.backbone)


def open_zoo_model(model: ZooModel) -> Checkpoint:
    if model.published:
        from leafzoo.checkpoints.hub import fetch_checkpoint

        folder = fetch_checkpoint(f"{model.published.repository}@{model.published.revision}")
        _require_pinned(folder / CONFIG, model.published)
        return open_checkpoint(folder, model.name)
    bundled = open_checkpoint(model.folder, model.name)
    if model.backbone is None:
        return bundled
    joined = JoinedCheckpoint(**vars(bundled), backbone=model.backbone)
    return replace(joined, checksums=bundled.checksums | {"backbone": model.backbone.sha256})


def backbone_file(pin: Pin) -> Path:
    """A publisher's weights in the Hub's cache, verified. The Hub's client shows the progress bar."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(pin.repository, WEIGHTS, revision=pin.revision)
    path = Path(cached) if isinstance(cached, str) else _download(pin)
    _require_pinned(path, pin)
    return path


def _download(pin: Pin) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    from leafzoo.checkpoints.hub import fetch_file

    try:  # One request first, because with no network the download would retry for half a minute.
        size = get_hf_file_metadata(hf_hub_url(pin.repository, WEIGHTS, revision=pin.revision)).size or 0
    except Exception as error:  # The transport's own errors differ between releases of huggingface-hub.
        raise DownloadError(f'the Hub did not give "{pin.repository}" ({first_line(error)}).') from error
    log.info(f"Downloading the backbone {pin.repository} ({size / 1e6:.0f} MB). This happens once.")
    return fetch_file(pin.repository, WEIGHTS, pin.revision)


def without_backbone(tensors: Tensors, pin: Pin, adapters: Tensors | None = None) -> tuple[Tensors, Pin]:
    """What to bundle of a model's float16 weights, and the pin that gives the rest.

    Args:
        adapters: The ``X.lora_A`` and ``X.lora_B`` that were merged into ``tensors``, to bundle instead.
    """
    published = load_file(backbone_file(pin))
    prefix = max(("", "backbone."), key=lambda start: sum(start + name in tensors for name in published))
    pin = replace(pin, prefix=prefix, unused=[name for name in published if prefix + name not in tensors])
    adapters = adapters or {}
    rest = _joined(adapters, published, pin)

    def is_given(name: str, tensor: np.ndarray) -> bool:
        if name not in rest or rest[name].shape != tensor.shape:
            return False
        if name.removesuffix(".weight") + _LORA_A in adapters:  # Up to the rounding of the merge.
            return np.allclose(rest[name], tensor, rtol=2e-3, atol=1e-4)
        return np.array_equal(rest[name], tensor)

    own = {name: tensor for name, tensor in tensors.items() if not is_given(name, tensor)}
    return own | adapters, pin


def write_tensors(folder: Path, checkpoint: Checkpoint, tensors: Tensors) -> None:
    """Save ``checkpoint`` into ``folder``, with these weights."""

    def write(path: Path) -> None:
        path.write_bytes(save(tensors, metadata={"format": "pt"}))

    write_checkpoint(folder, checkpoint.config, write, checkpoint.arrays())


def _joined(own: Tensors, published: Tensors, pin: Pin) -> Tensors:
    """The publisher's tensors, rounded as the zoo's are, with adapters merged, under the model's own."""
    theirs = {
        pin.prefix + name: tensor.astype(np.float16) if tensor.dtype.kind == "f" else tensor
        for name, tensor in published.items()
        if name not in pin.unused
    }
    for layer in (name.removesuffix(_LORA_A) for name in own if name.endswith(_LORA_A)):
        down, up = (own[layer + suffix].astype(np.float32) for suffix in (_LORA_A, _LORA_B))
        weight = theirs[f"{layer}.weight"]
        theirs[f"{layer}.weight"] = (weight + (up @ down).reshape(weight.shape)).astype(np.float16)
    return theirs | {name: tensor for name, tensor in own.items() if not name.endswith((_LORA_A, _LORA_B))}


def _require_pinned(path: Path, pin: Pin) -> None:
    if sha256(path) != pin.sha256:
        raise CheckpointError(
            f'{path.name} of "{pin.repository}" is damaged or is not the file that leafzoo pins. '
            f'Delete "{path.resolve()}" to download it again.'
        )
