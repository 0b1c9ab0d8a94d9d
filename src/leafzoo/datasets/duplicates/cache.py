"""Remember each file's fingerprint between runs, under its path, size and times."""

import hashlib
import math
import os
import struct
import time
from collections.abc import Sequence
from importlib.util import find_spec

import PIL
from PIL import ImageFile

from leafzoo._utils.cache import Cache, code_version
from leafzoo._utils.row_store import RowStore
from leafzoo.datasets.duplicates.signature import SIGNATURE_BYTES

Record = tuple[str, str, bytes, str | None, float | None]
"""A readable photo's digest, pixel digest, signature, camera and time."""

_MADE_BY = ("cache", "fingerprint", "signature")
_CAMERA_BYTES = 128
_FIELDS = struct.Struct(f"<32s16s{SIGNATURE_BYTES}s{_CAMERA_BYTES}pd")


def stamp_of(path: str) -> bytes | None:
    """A value that changes whenever the file does, or None if there is no such value yet."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError, ValueError:
        return None
    # A file that was written in this tick of its disk's clock can change again and keep its times.
    tick = 20_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
    if abs(time.time_ns() - status.st_ctime_ns) < tick:
        return None
    return b"%d %d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def fingerprint_store(paths: Sequence[str], stamps: Sequence[bytes | None]) -> RowStore:
    # These decide which files can be read, and to which pixels.
    reader = PIL.__version__, bool(find_spec("pillow_heif")), ImageFile.LOAD_TRUNCATED_IMAGES
    code = code_version("images", *(f"datasets/duplicates/{name}.py" for name in _MADE_BY))
    keys = [
        hashlib.sha256(os.fsencode(path) + b"\0" + (stamp or b"")).digest()
        for path, stamp in zip(paths, stamps, strict=True)
    ]
    return RowStore(Cache("fingerprints", code, reader), keys, _FIELDS.size)


def pack(record: Record) -> bytes | None:
    """None for the rare record that does not fit a row."""
    digest, pixel_digest, signature, camera, taken = record
    name = (camera or "").encode(errors="surrogatepass")
    if len(name) >= _CAMERA_BYTES:
        return None
    seconds = math.nan if taken is None else taken
    return _FIELDS.pack(bytes.fromhex(digest), bytes.fromhex(pixel_digest), signature, name, seconds)


def unpack(row: bytes) -> Record:
    digest, pixel_digest, signature, name, seconds = _FIELDS.unpack(row)
    camera = name.decode(errors="surrogatepass") or None
    return digest.hex(), pixel_digest.hex(), signature, camera, None if math.isnan(seconds) else seconds
