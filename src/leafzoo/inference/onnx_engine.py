"""Predict from an exported graph with onnxruntime, without torch."""

import os
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from leafzoo._utils.files import reachable
from leafzoo._utils.parallel import default_workers
from leafzoo.errors import CheckpointError, InputError
from leafzoo.images.preprocessing import Pixels
from leafzoo.inference.metadata import INPUT, ExportMetadata
from leafzoo.inference.predictor import EVIDENCE, Predictor, Scores

if TYPE_CHECKING:
    from leafzoo.datasets.duplicates.overlap import SeenPhotos

# An output of the app form, for runtimes that cannot read metadata.
CANDIDATE_THRESHOLD = "candidate_threshold"


def import_onnxruntime() -> ModuleType:
    """onnxruntime reports usage to its makers, unless this variable is set while it is imported."""
    switch = "ORT_DISABLE_TELEMETRY"
    is_ours = switch not in os.environ and "onnxruntime" not in sys.modules
    if is_ours:
        os.environ[switch] = "1"
    try:
        import onnxruntime
    finally:
        if is_ours:
            del os.environ[switch]
    return onnxruntime


class Session:
    """A graph that onnxruntime has loaded. Messages call it ``name``.

    Args:
        weights: The values of the initializers that the graph marks as external.
        threads: How many threads share one run, if not one for each core.
        save_as: Two files of one folder, for the optimized graph and its weights. What suits only this
            processor is then left out, and done when they are loaded.
    """

    def __init__(
        self,
        graph: bytes | Path,
        name: str,
        weights: Mapping[str, np.ndarray] | None = None,
        threads: int | None = None,
        save_as: tuple[Path, Path] | None = None,
    ) -> None:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads or default_workers()
        # Between runs, the cores belong to the threads that decode.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if save_as:
            options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            options.optimized_model_filepath = str(save_as[0])
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", save_as[1].name
            )
        # onnxruntime borrows their memory, so they must live as long as the session.
        self._weights = [runtime.OrtValue.ortvalue_from_numpy(array) for array in (weights or {}).values()]
        try:
            if weights:
                options.add_external_initializers(list(weights), self._weights)
            self._session = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class.
            raise CheckpointError(
                f'"{name}" is damaged, or is no ONNX model that onnxruntime can run.'
            ) from error
        self.outputs = [output.name for output in self._session.get_outputs()]
        self.properties: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    @cached_property
    def input_shape(self) -> list[int | str]:
        """A free side is given by its name."""
        return self._session.get_inputs()[0].shape

    def __call__(self, pixels: Pixels) -> Scores:
        names = [name for name in self.outputs if name != CANDIDATE_THRESHOLD]
        batches = pixels[:, None] if self.input_shape[0] == 1 else [pixels]
        runs = [self._session.run(names, {INPUT: batch}) for batch in batches]
        return dict(zip(names, map(np.concatenate, zip(*runs, strict=True)), strict=True))


class OnnxPredictor(Predictor):
    """A graph in any form that ``export`` writes."""

    # Small batches stay in the CPU's caches, and keep onnxruntime's memory small.
    batch_size = 4

    def __init__(self, session: Session, metadata: ExportMetadata) -> None:
        self._session = session
        self._metadata = metadata
        self.labels = metadata.labels
        self.preprocessing = metadata.preprocessing

    def score_batch(self, prepared: Sequence[Pixels]) -> Scores:
        pixels = np.stack(prepared)
        if not isinstance(self._session.input_shape[1], int):
            # The app form crops, so give it the border back that ``prepare`` has cut.
            border = int(self.preprocessing.size / self.preprocessing.crop_pct) - self.preprocessing.size
            sides = (round(border / 2), border - round(border / 2))
            pixels = np.pad(pixels, ((0, 0), sides, sides, (0, 0)))
        return self._session(pixels)

    @cached_property
    def seen(self) -> "SeenPhotos | None":
        return self._metadata.seen_photos()

    @property
    def all_photos_recorded(self) -> bool:
        return self._metadata.all_photos_recorded and self.seen is not None

    @property
    def is_calibrated(self) -> bool:
        return self._metadata.is_calibrated

    @property
    def candidate_threshold(self) -> float:
        return self._metadata.candidate_threshold

    @property
    def descriptions(self) -> dict[str, Any]:
        return self._metadata.descriptions


def open_export(path: Path, threads: int | None = None) -> OnnxPredictor:
    if not reachable(path).is_file():
        raise InputError(f'there is no file "{path}".')
    graph = path.read_bytes()
    session = Session(graph, str(path), threads=threads)
    metadata = ExportMetadata.from_properties(session.properties, str(path))
    if metadata.unlisted_evidence:
        import onnx

        model = onnx.load_from_string(graph)
        model.graph.output.add(name=EVIDENCE)
        session = Session(model.SerializeToString(), str(path), threads=threads)
    return OnnxPredictor(session, metadata)
