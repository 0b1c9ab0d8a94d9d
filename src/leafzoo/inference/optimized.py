"""Keep a graph in the cache as onnxruntime has optimized it, with float32 weights that it maps from disk.

Joining, converting and transposing a transformer's weights takes several times as long as one answer.
"""

import hashlib
import platform
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from leafzoo._utils.cache import Cache, code_version, mark_used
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
    files = cache.path("optimized.onnx"), cache.path("weights")
    with suppress(OSError, CheckpointError):
        if (seal := cache.path(_checksum(files))).exists():
            for path in (*files, seal):
                mark_used(path)
            return Session(files[0], name, threads=threads)

    arrays = weights()
    needed = len(graph) + sum(array.nbytes for array in arrays.values())
    with suppress(OSError, CheckpointError), cache.lock():
        for path in cache.files():
            path.unlink()  # Never write into a file that another process may have mapped.
        if cache.make_room(needed) >= needed:
            Session(graph, name, arrays, threads, save_as=files)
            session = Session(files[0], name, threads=threads)
            cache.path(_checksum(files)).touch()
            return session
    return Session(graph, name, arrays, threads)


def _checksum(files: tuple[Path, ...]) -> str:
    """The name of an empty file, which says that these are whole and undamaged."""
    checksum = 0
    for path in files:
        with path.open("rb") as file:
            for block in iter(partial(file.read, 2**18), b""):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
