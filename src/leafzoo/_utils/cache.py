"""The one cache mechanism, for pixels, features, fingerprints and exports: key, lock, atomic fill, eviction.

Nothing in the cache is needed for a right result. Whoever cannot read or write it only loses time.
"""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Literal

from leafzoo._utils.files import cache_folder, remove_partial_files
from leafzoo.errors import InputError

Kind = Literal["pixels", "features", "fingerprints", "exports"]

# These two grow with the photos, so they share the limit that a user can set.
_BULK_KINDS = ("pixels", "features")
_FIXED_LIMIT_BYTES = 2e9
_SPARE_DISK_BYTES = 2**30


@cache
def code_version(*parts: str) -> str:
    """A hash of leafzoo's own source in these files or packages, such as ``"images"``.

    A version number would not do, because it stays the same while a fault is fixed.
    """
    package = Path(__file__).parents[1]
    files = [file for part in parts for file in sorted((package / part).rglob("*.py")) or [package / part]]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Cache:
    """The files of one kind that were made from ``inputs``, which name the code and libraries too."""

    def __init__(self, kind: Kind, *inputs: object) -> None:
        self.kind = kind
        self.folder = cache_folder() / kind
        self._key = hashlib.sha256(json.dumps(inputs, default=repr).encode()).hexdigest()[:24]

    def path(self, name: str) -> Path:
        return self.folder / f"{self._key}-{name}"

    def files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self._key}-*"))

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait for any process that is filling this key, so that its work is not done twice."""
        from filelock import FileLock  # Slow to import, and a prediction seldom writes.

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / f".{self._key}.lock"):
            yield

    def make_room(self, needed: int, keep: Collection[Path] = ()) -> int:
        """Delete the files that were used longest ago, and return how many bytes may be written."""
        is_bulk = self.kind in _BULK_KINDS
        entries = []
        for folder in [self.folder.with_name(kind) for kind in _BULK_KINDS] if is_bulk else [self.folder]:
            remove_partial_files(folder)
            for path in folder.glob("[!.]*"):
                with suppress(FileNotFoundError):  # Another process is making room too.
                    entries.append((path.stat(), path))
        room = (_bulk_limit() if is_bulk else _FIXED_LIMIT_BYTES) - sum(entry.st_size for entry, _ in entries)
        for entry, path in sorted(entries, key=lambda pair: pair[0].st_mtime):
            if room < needed and path not in keep:
                with suppress(OSError):  # Windows keeps a file that another process has open.
                    path.unlink()
                    room += entry.st_size
        return int(max(0, min(room, shutil.disk_usage(self.folder).free - _SPARE_DISK_BYTES)))


class SealedFiles:
    """Files that are checked before each use: an empty file beside them is named after their checksum."""

    def __init__(self, cache: Cache, *names: str) -> None:
        self._cache = cache
        self.paths = [cache.path(name) for name in names]

    def are_whole(self) -> bool:
        with suppress(OSError):
            if (seal := self._seal()).exists():
                for path in (*self.paths, seal):
                    mark_used(path)
                return True
        return False

    def fill(self, needed: int, write: Callable[[], object]) -> bool:
        """Have ``write`` make the files, unless another process just has. False if there is no room."""
        with self._cache.lock():
            if self.are_whole():
                return True
            for path in self._cache.files():
                path.unlink()  # Never write into a file that another process may have mapped.
            if self._cache.make_room(needed) < needed:
                return False
            write()
            self._seal().touch()
            return True

    def _seal(self) -> Path:
        checksum = 0
        for path in self.paths:
            with path.open("rb") as file:
                for block in iter(partial(file.read, 2**18), b""):
                    checksum = zlib.crc32(block, checksum)
        return self._cache.path(f"{checksum:08x}")


def mark_used(path: Path) -> None:
    """Put a file last in line for eviction."""
    with suppress(OSError):
        os.utime(path)


def _bulk_limit() -> float:
    gigabytes = os.environ.get("LEAFZOO_PIXEL_CACHE_GB", "10")
    try:
        return float(gigabytes) * 1e9
    except ValueError:
        raise InputError(f'LEAFZOO_PIXEL_CACHE_GB must be a number, not "{gigabytes}".') from None
