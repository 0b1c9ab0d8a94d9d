"""Trace a module that takes uint8 RGB and gives named scores into an ONNX graph."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import Message
from PIL import Image
from torch import nn
from torch.overrides import TorchFunctionMode

from leafzoo.errors import ExportError, first_line
from leafzoo.images.preprocessing import Pixels
from leafzoo.inference.metadata import INPUT
from leafzoo.inference.onnx_engine import Session
from leafzoo.inference.predictor import NOVELTY, Scores
from leafzoo.version import __version__

OPSET = 18
# The oldest file format that holds this opset, because phones run old releases of onnxruntime.
_IR_VERSION = 8
_LARGEST_DIFFERENCE = 2e-3


class Tracer:
    """Makes graphs of ``module``, which is in eval mode, in float32 and on the CPU, and checks them."""

    def __init__(self, module: nn.Module, size: int) -> None:
        self._module = module
        self._probes = _probes(size)
        with torch.no_grad(), _ValueWatcher() as self._watcher:
            scores = module(torch.from_numpy(self._probes))
        self._expected: Scores = {name: values.numpy() for name, values in scores.items()}

    def optimized(self, *, batch_of_one: bool = False) -> onnx.ModelProto:
        """A checked graph for a file, with its constants folded."""
        with _exporting():
            graph = self._by_dynamo(optimize=True, batch_of_one=batch_of_one)
            session = Session(graph.SerializeToString(), "the export")
        self.check(session)
        return graph

    def verbatim(self, *, quick: bool) -> onnx.ModelProto:
        """An unchecked graph whose initializers are the module's own tensors.

        ``quick`` takes TorchScript's exporter, which is ten times as fast but knows fewer operators.
        """
        with _exporting():
            return self._by_torchscript() if quick else self._by_dynamo(optimize=False, batch_of_one=False)

    def check(self, session: Session) -> None:
        """Compare a graph with torch, at another batch size than it was traced with."""
        with _exporting():
            found = session(self._probes)
        for name, expected in self._expected.items():
            # Novelty is a distance of any size, and the others are shares of 1.
            relative = 0.02 if name == NOVELTY else 0
            if not np.allclose(found[name], expected, rtol=relative, atol=_LARGEST_DIFFERENCE):
                difference = np.abs(found[name] - expected).max()
                raise ExportError(f"the export's {name} output differs from the model's by {difference:.3f}.")

    def _by_dynamo(self, *, optimize: bool, batch_of_one: bool) -> onnx.ModelProto:
        # torch.export takes a side of 1 for a constant.
        example = self._probes[:1] if batch_of_one else self._probes[[0, 1, 0]]
        program = torch.onnx.export(
            self._module,
            (torch.from_numpy(example),),
            dynamic_shapes=None if batch_of_one else ({0: torch.export.Dim("photos")},),
            dynamo=True,
            optimize=optimize,
            verbose=False,
            **self._signature(),
        )
        assert program is not None
        return _anonymous(program.model_proto)

    def _by_torchscript(self) -> onnx.ModelProto:
        if self._watcher.was_read:
            raise ExportError("a trace would keep only the branch that one photo took.")
        file: Any = io.BytesIO()
        # This exporter turns its log on whatever it is asked, and on a failure prints the graph to stdout.
        silencer = self._module.register_forward_pre_hook(
            lambda *_: torch._C._jit_set_onnx_log_enabled(False)
        )
        with torch.no_grad(), silencer:
            torch.onnx.export(
                self._module,
                (torch.from_numpy(self._probes[:1]),),
                file,
                dynamic_axes={name: {0: "photos"} for name in (INPUT, *self._expected)},
                dynamo=False,
                do_constant_folding=False,
                export_params=False,  # It copies them several times over. They become inputs instead.
                **self._signature(),
            )
        model = _anonymous(onnx.load_from_string(file.getvalue()))
        tensors = self._module.state_dict()
        for weight in model.graph.input[1:]:
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(tensors[weight.name].numpy(), weight.name)
            )
        del model.graph.input[1:]
        return model

    def _signature(self) -> dict[str, Any]:
        return {"input_names": [INPUT], "output_names": list(self._expected), "opset_version": OPSET}


class _ValueWatcher(TorchFunctionMode):
    """Notices Python code that reads a tensor's values, and so may branch on them."""

    _READERS = ("__bool__", "__int__", "__float__", "__index__", "__array__", "item", "tolist", "numpy")
    was_read = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.was_read |= getattr(func, "__name__", "") in self._READERS
        return func(*args, **(kwargs or {}))


def _probes(size: int) -> Pixels:
    """Smooth patches of color, because white noise saturates a model and would hide a difference."""
    patches = np.random.default_rng(0).integers(40, 200, (2, 6, 6, 3), dtype=np.uint8)
    return np.stack([np.asarray(Image.fromarray(patch).resize((size, size))) for patch in patches])


def _anonymous(graph: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter's own notes hold this machine's paths."""
    _strip_notes(graph)
    graph.producer_name, graph.producer_version, graph.ir_version = "leafzoo", __version__, _IR_VERSION
    return graph


def _strip_notes(message: Message) -> None:
    for field in message.DESCRIPTOR.fields:
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            value = getattr(message, field.name)
            for part in [value] * message.HasField(field.name) if isinstance(value, Message) else value:
                _strip_notes(part)


@contextmanager
def _exporting() -> Iterator[None]:
    try:
        with quiet():
            yield
    except Exception as error:
        cause = first_line(error.__cause__ or error)
        raise ExportError(f"the network cannot be exported to ONNX: {cause}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """The exporter's and the quantizer's warnings are about their insides, and their results are checked."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
