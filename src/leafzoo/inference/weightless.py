"""Run a checkpoint with onnxruntime, through a small graph that holds none of its weights.

The zoo ships such a graph with each model. Any other checkpoint's is traced once and cached.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from leafzoo._utils import log
from leafzoo._utils.cache import Cache, SealedFiles, code_version
from leafzoo.checkpoints.folder import ARRAYS, CONFIG, WEIGHTS, Checkpoint
from leafzoo.errors import CheckpointError
from leafzoo.images.preprocessing import Pixels
from leafzoo.inference.candidates import threshold_of
from leafzoo.inference.explanation import CellMap
from leafzoo.inference.metadata import ExportMetadata
from leafzoo.inference.onnx_engine import OnnxPredictor, Session
from leafzoo.inference.optimized import optimized_session
from leafzoo.inference.predictor import Predictor

if TYPE_CHECKING:
    from leafzoo.datasets.duplicates.overlap import SeenPhotos

GRAPH = "graph.safetensors"
_TRACED_CODE = (
    "checkpoints",
    "classifier",
    "export",
    "inference",
    "labels",
    "models",
    "transforms/normalize.py",
)


@dataclass(frozen=True)
class WeightlessGraph:
    """An ONNX graph whose large initializers are external.

    Attributes:
        sources: For each of them, the name in ``stored_arrays`` of the array that fills it.
        checkpoint_key: What ``checkpoint_key`` gave for the checkpoint that it was traced from.
    """

    graph: bytes
    sources: dict[str, str]
    checkpoint_key: str

    def to_bytes(self) -> bytes:
        index = json.dumps([self.sources, self.checkpoint_key]).encode()
        return save({"graph": np.frombuffer(self.graph, np.uint8), "index": np.frombuffer(index, np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = load(content)
        return cls(stored["graph"].tobytes(), *json.loads(stored["index"].tobytes()))

    def weights(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {key: np.ascontiguousarray(arrays[source], np.float32) for key, source in self.sources.items()}

    def session(self, checkpoint: Checkpoint, threads: int | None) -> Session:
        def weights() -> dict[str, np.ndarray]:
            return self.weights(stored_arrays(checkpoint))

        return optimized_session(self.graph, weights, checkpoint.checksums, checkpoint.name, threads)


def stored_arrays(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    # timm may have written bfloat16, which NumPy lacks. Such weights stay in the graph.
    files = {WEIGHTS: checkpoint.weights() if checkpoint.format else {}, ARRAYS: checkpoint.arrays()}
    return {f"{file}/{name}": array for file, arrays in files.items() for name, array in arrays.items()}


def checkpoint_key(checkpoint: Checkpoint) -> str:
    """A hash of all that decides a checkpoint's answers. Its card and its figures may change."""
    stored = json.loads((checkpoint.folder / CONFIG).read_bytes())
    calibration = stored.pop("leafzoo", {}).get("calibration")
    decisive = [stored, calibration, checkpoint.checksums.get(WEIGHTS), checkpoint.checksums.get(ARRAYS)]
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()


class CheckpointPredictor(OnnxPredictor):
    """A checkpoint on onnxruntime. ``with_torch`` loads it again, for maps that need gradients."""

    def __init__(self, session: Session, checkpoint: Checkpoint, with_torch: Callable[[], Predictor]) -> None:
        self.config = config = checkpoint.config
        metadata = ExportMetadata(
            config.labels,
            config.preprocessing,
            config.calibration is not None,
            threshold_of(config.calibration),
            config.descriptions,
            config.all_photos_recorded,
        )
        super().__init__(session, metadata)
        self._checkpoint = checkpoint
        self._with_torch = with_torch

    @cached_property
    def seen(self) -> "SeenPhotos | None":
        return self._checkpoint.seen()

    @cached_property
    def _classifier(self) -> Predictor:
        return self._with_torch()

    def activation_map(self, pixels: Pixels, target: int) -> CellMap:
        return self._classifier.activation_map(pixels, target)


def shipped_graph(checkpoint: Checkpoint, folder: Path) -> WeightlessGraph | None:
    """The graph in a zoo model's folder, unless the model has changed since it was traced."""
    with suppress(OSError, SafetensorError):
        graph = WeightlessGraph.from_bytes((folder / GRAPH).read_bytes())
        if graph.checkpoint_key == checkpoint_key(checkpoint):
            return graph
    return None


def cached_session(
    checkpoint: Checkpoint, trace: Callable[[], tuple[WeightlessGraph, Session]], threads: int | None
) -> Session:
    """The graph that ``trace`` gives is kept until the checkpoint or the code changes."""
    files = SealedFiles(Cache("exports", checkpoint_key(checkpoint), code_version(*_TRACED_CODE)), GRAPH)
    (path,) = files.paths
    with suppress(OSError, CheckpointError):
        if files.are_whole():
            return WeightlessGraph.from_bytes(path.read_bytes()).session(checkpoint, threads)

    graph, session = trace()
    content = graph.to_bytes()
    try:
        files.fill(len(content), lambda: path.write_bytes(content))
    except OSError as error:
        log.warning(
            f"Cannot write to the cache ({error.strerror}), so each use is as slow. Set LEAFZOO_CACHE."
        )
    return graph.session(checkpoint, threads) if threads else session
