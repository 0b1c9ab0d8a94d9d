"""Keep a graph in the cache as onnxruntime has optimized it, with float32 weights that it maps from disk.

Joining, converting and transposing a transformer's weights takes several times as long as one answer.
"""

import hashlib
import platform
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from leafzoo._utils.cache import Cache, SealedFiles, code_version
from leafzoo.errors import CheckpointError
from leafzoo.inference.onnx_engine import Session, import_onnxruntime

Weights = Mapping[str, np.ndarray]


def optimized_session(
    graph: bytes, weights: Callable[[], Weights], weights_key: object, name: str, threads: int | None
) -> Session:
    """``weights`` is called only where the cache lacks them. ``weights_key`` must change whenever they do."""
    made_by = (
        import_onnxruntime().__version__,
        platform.machine(),
        code_version("inference", "zoo/files.py"),
    )
    cache = Cache("exports", hashlib.sha256(graph).hexdigest(), weights_key, made_by)
    files = SealedFiles(cache, "optimized.onnx", "weights")
    optimized, its_weights = files.paths
    with suppress(CheckpointError):
        if files.are_whole():
            return Session(optimized, name, threads=threads)

    arrays = weights()
    needed = len(graph) + sum(array.nbytes for array in arrays.values())
    with suppress(OSError, CheckpointError):
        if files.fill(needed, lambda: Session(graph, name, arrays, threads, (optimized, its_weights))):
            return Session(optimized, name, threads=threads)
    return Session(graph, name, arrays, threads)
