"""Trace a checkpoint's module into a graph that takes its weights from the checkpoint."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import onnx
from torch import nn

from leafzoo.checkpoints.folder import Checkpoint
from leafzoo.errors import CheckpointError, ExportError, first_line
from leafzoo.export.graph import Tracer
from leafzoo.inference.onnx_engine import Session
from leafzoo.inference.weightless import WeightlessGraph, checkpoint_key, stored_arrays

# Smaller tensors may be shapes, which onnxruntime reads before any weights are filled in.
_FEWEST_NUMBERS = 16


def trace_weightless(module: nn.Module, checkpoint: Checkpoint) -> tuple[WeightlessGraph, Session]:
    """The graph of a module that was loaded from ``checkpoint``, and the session that checked it."""
    tracer, arrays = Tracer(module, checkpoint.config.preprocessing.size), stored_arrays(checkpoint)

    def attempt(*, quick: bool) -> tuple[WeightlessGraph, Session]:
        model = tracer.verbatim(quick=quick)
        sources = _remove_weights(model.graph, arrays)
        graph = WeightlessGraph(model.SerializeToString(), sources, checkpoint_key(checkpoint))
        try:
            session = Session(graph.graph, checkpoint.name, graph.weights(arrays))
        except CheckpointError as error:
            raise ExportError(
                f"onnxruntime cannot run the network: {first_line(error.__cause__ or error)}"
            ) from error
        tracer.check(session)
        return graph, session

    with suppress(ExportError):
        return attempt(quick=True)
    return attempt(quick=False)


def _remove_weights(graph: onnx.GraphProto, arrays: dict[str, np.ndarray]) -> dict[str, str]:
    """Mark as external each tensor that equals a stored array, and give those arrays' names.

    They are matched by value, because a module renames its tensors and derives some of them.
    """
    alike = defaultdict(list)
    for name, array in arrays.items():
        if array.dtype.kind == "f" and array.size >= _FEWEST_NUMBERS:
            alike[_glimpse(array)].append(name)
    _lift_constants(graph)
    used = {name for node in graph.node for name in node.input}
    sources = {}
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and tensor.name in used:
            values = onnx.numpy_helper.to_array(tensor)
            equal = (name for name in alike[_glimpse(values)] if np.array_equal(arrays[name], values))
            if source := next(equal, None):
                sources[tensor.name] = source
                tensor.ClearField("raw_data")
                tensor.data_location = onnx.TensorProto.EXTERNAL
                tensor.external_data.add(key="location", value="checkpoint")
    return sources


def _glimpse(array: np.ndarray) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.flat[:_FEWEST_NUMBERS].astype(np.float32).tobytes()


def _lift_constants(graph: onnx.GraphProto) -> None:
    """TorchScript writes a buffer that is no part of the state dict as a node."""
    for node in list(graph.node):
        if node.op_type == "Constant" and np.prod(node.attribute[0].t.dims) >= _FEWEST_NUMBERS:
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
