"""Write a network's weights, and read them back strictly.

timm knows no temperature, so it is folded into the stored last layers. Those layers are also stored as they
were trained, among the other arrays, and leafzoo loads these.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from leafzoo._utils import log
from leafzoo.checkpoints.config import UNREGISTERED, ModelConfig, building_arguments
from leafzoo.checkpoints.folder import CONFIG, RAW_PREFIX, WEIGHTS, Checkpoint, write_checkpoint
from leafzoo.errors import CheckpointError, InputError, first_line
from leafzoo.inference.predictor import Predictor
from leafzoo.models import create_model
from leafzoo.models.backbone import head_of
from leafzoo.models.modes import evaluating

_DTYPES = {"float32": torch.float32, "float16": torch.float16}


def stored_weights(network: nn.Module, dtype: str) -> dict[str, Tensor]:
    """A copy of the weights at their stored precision. A tensor too large for float16 stays as it is."""
    if dtype not in _DTYPES:
        raise InputError(f'dtype must be "float32" or "float16", not {dtype!r}.')

    def stored(tensor: Tensor) -> Tensor:
        tensor = tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True).contiguous()
        rounded = tensor.to(_DTYPES[dtype]) if tensor.is_floating_point() else tensor
        return rounded if rounded.isfinite().all() else tensor

    return {name: stored(tensor) for name, tensor in network.state_dict().items()}


def save_classifier(
    folder: Path, network: nn.Module, config: ModelConfig, arrays: dict[str, np.ndarray], dtype: str
) -> None:
    """Write a checkpoint that leafzoo loads to the same answers, and timm to the calibrated logits."""
    weights = stored_weights(network, dtype)
    logits = _probe(network, config, {})
    if logits.shape[1:] != (len(config.labels),):
        raise InputError(
            f"cannot save: the network gives {logits.shape[-1]} logits a photo, but the model has "
            f"{len(config.labels)} labels. For other labels, train it further: Trainer(model).fit(photos)."
        )
    if config.architecture != UNREGISTERED and _mismatch(rebuild(config).state_dict(), weights):
        log.warning(f"This network is no longer a {config.architecture}, so loading it will need network=.")
        config = replace(config, architecture=UNREGISTERED, model_args={})
    if config.architecture != UNREGISTERED and config.calibration:
        temperature = config.calibration.temperature
        for name in _logit_weights(network, config, logits):
            raw, folded = weights[name], weights[name].float() / temperature
            arrays = {**arrays, RAW_PREFIX + name: raw.numpy()}
            weights[name] = folded.to(raw.dtype) if folded.to(raw.dtype).isfinite().all() else folded
    # save_file would make the file private to its owner, and hide a full disk behind its own error.
    write_checkpoint(folder, config, lambda path: path.write_bytes(save(weights, {"format": "pt"})), arrays)


def _logit_weights(network: nn.Module, config: ModelConfig, logits: Tensor) -> list[str]:
    """The names of the weights that scale the logits. There are none if a trial says otherwise."""
    try:
        layers = head_of(network).logit_layers()
    except InputError:
        return []
    last = {id(parameter) for layer in layers for parameter in layer.parameters()}
    halved = {name: weight / 2 for name, weight in network.named_parameters() if id(weight) in last}
    found, expected = _probe(network, config, halved).log_softmax(dim=1), (logits / 2).log_softmax(dim=1)
    return list(halved) if torch.allclose(found, expected, rtol=0.01, atol=0.01) else []


@torch.no_grad()
def _probe(network: nn.Module, config: ModelConfig, replaced: dict[str, Tensor]) -> Tensor:
    """The logits of one made-up picture, with some weights replaced."""
    size = config.preprocessing.size
    image = torch.linspace(-1, 1, 3 * size * size).reshape(1, 3, size, size).to(next(network.parameters()))
    with evaluating(network):
        return torch.func.functional_call(network, replaced, image).float()


def describe_to_timm(network: nn.Module, config: ModelConfig) -> None:
    """Let ``timm.data.resolve_model_data_config(network)`` give the model's own preprocessing."""
    before = getattr(network, "pretrained_cfg", {})
    network.pretrained_cfg = network.default_cfg = {  # type: ignore[assignment]
        **{key: value for key, value in before.items() if not key.startswith("test_")},
        "num_classes": len(config.labels),
        "label_names": list(config.labels),
        **config.pretrained_cfg,
    }


def require_working(model: Predictor, checkpoint: Checkpoint) -> None:
    """Try a model whose configuration may have been edited, so that it fails here and with the cause."""
    if checkpoint.is_as_saved:
        return
    size = model.preprocessing.size
    try:
        scores = model.score_batch([np.full((size, size, 3), 128, dtype=np.uint8)])
        if not all(np.isfinite(values).all() for values in scores.values()):
            raise ValueError("its scores are not finite")
    except (RuntimeError, ValueError, AssertionError, LookupError, AttributeError) as error:
        raise CheckpointError(
            f'"{checkpoint.name}" fails on a trial photo ({first_line(error)}). Check input_size, model_args '
            f"and the calibration (novelty_layers, energy_weight) in its {CONFIG}."
        ) from error


def load_network(checkpoint: Checkpoint, network: nn.Module | None = None) -> nn.Module:
    """Build the checkpoint's architecture, or take ``network``, and fill in every weight."""
    config = checkpoint.config
    if network is None:
        if config.architecture == UNREGISTERED:
            raise CheckpointError(
                f'"{checkpoint.name}" holds a network that was never registered. In Python, load it with '
                "load_pretrained(folder, network=MyNet()). Its export() then needs no code."
            )
        try:
            network = rebuild(config)
        except InputError as error:
            raise CheckpointError(
                f'cannot build the network of "{checkpoint.name}": {error} If it is your own, '
                "first import the code that registers it (`leafzoo --import FILE ...`)."
            ) from error
    try:
        # timm may have written bfloat16, which NumPy lacks.
        weights = (
            _tensors(checkpoint.weights()) if checkpoint.format else load_file(checkpoint.folder / WEIGHTS)
        )
    except SafetensorError as error:
        raise CheckpointError(
            f'the {WEIGHTS} of "{checkpoint.name}" is damaged: {first_line(error)}'
        ) from error
    weights |= _tensors(checkpoint.raw_weights())
    if mismatch := _mismatch(network.state_dict(), weights):
        raise CheckpointError(f'the weights of "{checkpoint.name}" do not fit the network: {mismatch}.')
    network.load_state_dict(weights)
    return network


def rebuild(config: ModelConfig) -> nn.Module:
    """The configuration's architecture, with weights that have yet to be filled in."""
    arguments = building_arguments(config.model_args)
    size = config.preprocessing.size
    overlay = {**config.timm_settings, "input_size": (3, size, size)}
    with torch.random.fork_rng(devices=[]), _Uninitialized():
        return create_model(
            config.architecture, num_classes=len(config.labels), pretrained_cfg_overlay=overlay, **arguments
        )


class _Uninitialized(TorchFunctionMode):
    """Skips drawing the parameters' first values, which takes longer than reading a checkpoint."""

    _DRAWS = ("uniform_", "normal_", "trunc_normal_", "kaiming_uniform_", "erfinv_", "mul_", "add_", "clamp_")

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        target = args[0] if args else kwargs.get("tensor")
        is_draw = getattr(func, "__name__", "") in self._DRAWS and isinstance(target, nn.Parameter)
        return target if is_draw else func(*args, **kwargs)


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.as_tensor(array) for name, array in arrays.items()}


def _mismatch(expected: dict[str, Tensor], stored: dict[str, Tensor]) -> str | None:
    for name in sorted(expected.keys() | stored.keys()):
        wanted, found = (_shape(tensors.get(name)) for tensors in (expected, stored))
        if wanted != found:
            return f"{name} is {found} in the checkpoint and {wanted} in the network"
    return None


def _shape(tensor: Tensor | None) -> str:
    if tensor is None:
        return "missing"
    return "of shape " + str(tuple(tensor.shape))
