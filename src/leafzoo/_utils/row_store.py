"""Rows of equal length in the cache, found by key and read through memory maps, so that memory stays flat.

A shard is a file of records that never changes. Each record has its row's key and checksum.
"""

import secrets
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from leafzoo._utils import log
from leafzoo._utils.cache import Cache, mark_used
from leafzoo._utils.files import atomic_file

KEY_BYTES = 16
# An interrupted fill loses one shard of work at most.
_SHARD_BYTES = 64 * 2**20
_SHARD_ROWS = 4096
_MOST_SMALL_SHARDS = 32

Compute = Callable[[Sequence[int]], Iterable[bytes | None]]


class RowStore:
    """The rows of ``keys``, as far as ``cache`` holds them. Only a key's first 16 bytes count."""

    _open: ClassVar[WeakSet[RowStore]] = WeakSet()

    def __init__(self, cache: Cache, keys: Sequence[bytes], row_bytes: int) -> None:
        self._cache = cache
        self._keys = [key[:KEY_BYTES] for key in keys]
        self._record = np.dtype([("key", f"V{KEY_BYTES}"), ("crc", "<u4"), ("row", "u1", (row_bytes,))])
        self._shards: dict[Path, np.ndarray] = {}
        self._places: dict[bytes, tuple[Path, int]] = {}
        self._verified = np.zeros(len(keys), dtype=bool)
        self._open.add(self)
        self._open_shards()

    def get(self, index: int) -> NDArray[np.uint8] | None:
        """The row of a key, or None if it is missing or damaged."""
        key = self._keys[index]
        if key not in self._places:
            return None
        path, position = self._places[key]
        record = self._shards[path][position]
        if not self._verified[index]:
            if _checksum(key, record["row"]) != record["crc"]:
                del self._places[key]
                with suppress(OSError):  # The next run fills it again. This one still has its map.
                    path.unlink()
                return None
            self._verified[index] = True
        return record["row"]

    def fill(self, compute: Compute, description: str) -> None:
        """Store the missing rows that there is room for. ``compute`` gives them in order; None is skipped."""
        if not self._missing():
            return
        try:
            with self._cache.lock():
                self._open_shards()
                self._merge_small_shards()
                self._add(self._missing(), compute, description)
        except OSError as error:
            log.warning(
                f"Cannot keep {self._cache.kind} in the cache ({error.strerror}), so each use is as slow as "
                "the first. LEAFZOO_CACHE moves the cache."
            )
        self._open_shards()

    def _missing(self) -> list[int]:
        return list({key: index for index, key in enumerate(self._keys) if key not in self._places}.values())

    def _add(self, missing: list[int], compute: Compute, description: str) -> None:
        size = self._record.itemsize
        in_use = {path for store in self._open for path in store._shards}
        fitting = missing[: self._cache.make_room(len(missing) * size, in_use) // size]
        if len(fitting) < len(missing):
            log.warning(
                f"The cache is full, so the {self._cache.kind} of {len(missing) - len(fitting):,} photos are "
                "made again at each use. LEAFZOO_PIXEL_CACHE_GB sets its limit."
            )
        rows = log.tracked(compute(fitting), description, len(fitting))
        self._write(
            self._keys[index] + _checksum(self._keys[index], row).to_bytes(4, "little") + row
            for index, row in zip(fitting, rows, strict=True)
            if row is not None
        )

    def _write(self, records: Iterable[bytes]) -> None:
        per_shard = max(1, min(_SHARD_ROWS, _SHARD_BYTES // self._record.itemsize))
        remaining = iter(records)
        for first in remaining:
            # Plain writes, because a full disk would kill a process that writes through a memory map.
            path = self._cache.path(f"{secrets.token_hex(8)}.rows")
            with atomic_file(path) as unfinished, unfinished.open("wb") as shard:
                shard.writelines(chain([first], islice(remaining, per_shard - 1)))

    def _merge_small_shards(self) -> None:
        """Many small fills would otherwise make every later run open thousands of files."""
        small = [path for path in self._cache.files() if path.stat().st_size < 64 * self._record.itemsize]
        if len(small) > _MOST_SMALL_SHARDS:
            self._write(record.tobytes() for path in small for record in np.fromfile(path, self._record))
            for path in small:
                with suppress(OSError):
                    path.unlink()

    def _open_shards(self) -> None:
        wanted = set(self._keys) - self._places.keys()
        for path in self._cache.files() if wanted else ():
            if path in self._shards:
                continue
            try:
                shard = np.memmap(path, self._record, mode="r").view(np.ndarray)
            except OSError, ValueError:  # Evicted just now, or cut short.
                continue
            places = {key: (path, row) for row, key in enumerate(shard["key"].tolist()) if key in wanted}
            if places:
                self._places |= places
                self._shards[path] = shard
                wanted -= places.keys()
                mark_used(path)


def _checksum(key: bytes, row: bytes | NDArray[np.uint8]) -> int:
    return zlib.crc32(row, zlib.crc32(key))
