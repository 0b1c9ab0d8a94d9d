"""``load_pretrained``: one door to the zoo, folders, the Hub and exported files."""

import copy
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from leafzoo._utils import log
from leafzoo._utils.files import StrPath, atomic_file
from leafzoo.checkpoints.folder import Checkpoint
from leafzoo.errors import ExportError, InputError
from leafzoo.inference.ensembles import Ensemble
from leafzoo.inference.onnx_engine import Session, open_export
from leafzoo.inference.predictor import Predictor
from leafzoo.inference.weightless import (
    GRAPH,
    CheckpointPredictor,
    WeightlessGraph,
    cached_session,
    shipped_graph,
)
from leafzoo.zoo.catalog import DEFAULT_MODEL, ZOO, ZooModel
from leafzoo.zoo.files import open_zoo_model
from leafzoo.zoo.locate import HUB_PREFIX, find_checkpoint

if TYPE_CHECKING:
    from torch import nn

    from leafzoo.classifier.classifier import Classifier

Engine = Literal["torch", "onnx", "auto"]


def load_pretrained(
    source: StrPath | Sequence[StrPath] = DEFAULT_MODEL,
    *,
    network: "nn.Module | None" = None,
    engine: Engine = "torch",
    device: str = "cpu",
    threads: int | None = None,
) -> Any:
    """Load a trained model: a ``Classifier``, or with onnxruntime a ``Predictor``.

    Args:
        source: A zoo name, a checkpoint or run folder, an exported ``.onnx`` file, or
            ``"hf-hub:owner/name@revision"``. A list of them gives an ``Ensemble``.
        network: For a checkpoint of a module that was never registered, a new instance to fill.
        engine: ``"onnx"`` predicts faster on a CPU. A zoo model then needs no torch, and any other needs
            it only at its first use. ``"auto"`` is the same, but takes torch for a GPU, and for a network
            that cannot be exported.
        device: ``"cpu"``, ``"cuda"``, ``"mps"``, or ``"auto"`` for the fastest of them.
        threads: For onnxruntime, how many threads share one batch. A server that runs one a core wants 1.
    """
    if engine not in get_args(Engine):
        raise InputError(f'engine must be "torch", "onnx" or "auto", not {engine!r}.')
    if not isinstance(source, str | os.PathLike):
        members = [
            load_pretrained(
                member, network=copy.deepcopy(network), engine=engine, device=device, threads=threads
            )
            for member in source
        ]
        return members[0] if len(members) == 1 else Ensemble(members)
    name = os.fspath(source)
    file = Path(name).expanduser()
    is_export = file.suffix.lower() == ".onnx" and not name.startswith(HUB_PREFIX) and not file.is_dir()
    if network is not None and (is_export or engine != "torch"):
        raise InputError("network= needs a checkpoint and the torch engine. For ONNX, use model.export().")
    if is_export or engine == "onnx":
        if device not in ("cpu", "auto"):
            raise InputError(
                f'onnxruntime runs on the CPU. The device "{device}" needs a checkpoint and torch.'
            )
        return (
            open_export(file, threads)
            if is_export
            else load_checkpoint(find_checkpoint(source), engine, threads)
        )
    if device != "cpu":
        from leafzoo.models.devices import resolve_device

        device = resolve_device(device)
    if device == "cpu" and network is None:
        return load_checkpoint(find_checkpoint(source), engine, threads)
    return load_classifier(find_checkpoint(source), network).to(device)


def load_checkpoint(checkpoint: Checkpoint, engine: Engine, threads: int | None = None) -> Predictor:
    """A checkpoint on the CPU, with the engine that ``load_pretrained`` would choose."""
    with_torch = partial(load_classifier, checkpoint)
    if engine == "torch":
        return with_torch()
    if checkpoint.name in ZOO and (graph := shipped_graph(checkpoint, ZOO[checkpoint.name].folder)):
        session = graph.session(checkpoint, threads)
    else:
        try:
            session = cached_session(checkpoint, partial(_trace, checkpoint), threads)
        except ExportError as error:
            if engine == "onnx":
                raise
            log.warning(f"Using torch, because {error}")
            return with_torch()
    return CheckpointPredictor(session, checkpoint, with_torch)


def load_classifier(checkpoint: Checkpoint, network: "nn.Module | None" = None) -> "Classifier":
    from leafzoo.classifier.classifier import Classifier
    from leafzoo.classifier.weights import require_working

    model = Classifier.from_checkpoint(checkpoint, network)
    require_working(model, checkpoint)
    return model


def write_graph(model: ZooModel) -> Path:
    """Trace a zoo model, and ship the graph in its folder, so that even its first use needs no torch."""
    graph, _ = _trace(open_zoo_model(model))
    with atomic_file(model.folder / GRAPH) as unfinished:
        unfinished.write_bytes(graph.to_bytes())
    return model.folder / GRAPH


def _trace(checkpoint: Checkpoint) -> tuple[WeightlessGraph, Session]:
    model = load_classifier(checkpoint)
    from leafzoo.export.weightless import trace_weightless

    return trace_weightless(model.scorer().eval(), checkpoint)
