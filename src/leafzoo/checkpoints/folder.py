"""Read and write checkpoint folders.

Several files cannot be replaced in one step. So a save first renames a complete hidden copy into the
folder, and readers prefer that copy until every file is in its place.
"""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from leafzoo._utils.files import atomic_file, reachable, require_replaceable, write_text
from leafzoo._utils.formats import upgrade
from leafzoo.checkpoints.config import FORMAT, ModelConfig
from leafzoo.errors import CheckpointError, InputError, first_line

if TYPE_CHECKING:
    from leafzoo.datasets.duplicates.overlap import SeenPhotos

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
ARRAYS = "leafzoo.safetensors"
CARD = "README.md"
FILES = (WEIGHTS, ARRAYS, CARD, CONFIG)
# Prefixes in ARRAYS: the last layers before the temperature was folded in, and a config's extra arrays.
RAW_PREFIX = "raw."
_EXTRA_PREFIX = "extra."
_STAGING = ".leafzoo-staging"
_PENDING = ".leafzoo-pending"


@dataclass(frozen=True)
class Checkpoint:
    """A folder whose configuration has been read and whose checksums have been verified.

    Attributes:
        format: The version of the format that it was written in. 0 if timm wrote it.
        is_as_saved: Whether its ``config.json`` is known to be just what leafzoo wrote.
    """

    folder: Path
    name: str
    config: ModelConfig
    checksums: dict[str, str]
    format: int = FORMAT
    is_as_saved: bool = True

    def weights(self) -> dict[str, np.ndarray]:
        """The weights as timm loads them. leafzoo puts ``raw_weights`` in the place of some."""
        return load_file(self.folder / WEIGHTS)

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that are not weights. A checkpoint that timm wrote has none."""
        return load_file(self.folder / ARRAYS) if (self.folder / ARRAYS).exists() else {}

    def raw_weights(self) -> dict[str, np.ndarray]:
        """The weights as they were trained, of the layers into which the temperature is folded."""
        return _arrays_under(RAW_PREFIX, self.folder)

    def seen(self) -> "SeenPhotos | None":
        from leafzoo.datasets.duplicates.overlap import SeenPhotos

        arrays = self.arrays()
        return SeenPhotos.from_arrays(arrays) if "files" in arrays else None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_checkpoint(folder: Path, name: str) -> Checkpoint:
    """Read and verify a checkpoint. Messages call it ``name``."""
    if (folder / _PENDING).is_dir():
        folder = folder / _PENDING
    for needed in (CONFIG, WEIGHTS):
        if not reachable(folder / needed).is_file():
            raise CheckpointError(f'"{name}" is no complete checkpoint: it has no {needed}.')
    try:
        stored = json.loads((folder / CONFIG).read_bytes())
        ours = stored.get("leafzoo", {"format": 0, "sha256": {}})
        is_as_saved = ours.get("seal") == _seal(stored)
        what = f'the checkpoint "{name}"'
        if not is_as_saved:
            from leafzoo.checkpoints.schema import validate  # pydantic is slow to import.

            validate(
                upgrade("checkpoint", stored, int(ours["format"]), what) if "leafzoo" in stored else stored
            )
        config, checksums = ModelConfig.from_dict(stored, what), dict(ours["sha256"])
    except KeyError as error:
        raise CheckpointError(f'cannot use the checkpoint "{name}": its {CONFIG} lacks {error}.') from error
    except (ValueError, TypeError, AttributeError) as error:
        raise CheckpointError(f'the {CONFIG} of "{name}" is damaged or unsupported: {error}.') from error
    for file in (WEIGHTS, ARRAYS):
        if file in checksums and not _has_checksum(folder / file, checksums[file]):
            raise CheckpointError(
                f'the checkpoint "{name}" is damaged: {file} is missing or is not the file that was saved.'
            )
    try:
        config = replace(config, extra_arrays=_arrays_under(_EXTRA_PREFIX, folder))
    except SafetensorError as error:
        raise CheckpointError(f'the {ARRAYS} of "{name}" is damaged: {first_line(error)}') from error
    checksums = checksums or {WEIGHTS: sha256(folder / WEIGHTS)}
    return Checkpoint(folder, name, config, checksums, ours["format"], is_as_saved)


def require_savable(folder: Path) -> None:
    """Refuse a folder in which a save would replace a file that leafzoo did not write."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f'cannot save into "{folder}": it is a file, not a folder.')
    if (folder / _PENDING).is_dir():
        return  # The save that was cut short has checked this folder.
    checksums = _recorded_checksums(folder)

    def is_ours(path: Path) -> bool:
        return bool(checksums) if path.name == CONFIG else _has_checksum(path, checksums.get(path.name))

    for file in reversed(FILES):
        require_replaceable(folder / file, "checkpoint file", is_ours)


def write_checkpoint(
    folder: Path,
    config: ModelConfig,
    write_weights: Callable[[Path], object],
    arrays: dict[str, np.ndarray],
    *,
    address: str = "",
) -> None:
    """Save what may be published of a checkpoint. Its card loads it from ``address``, if it will have one.

    Whenever this is cut short, the folder loads as the old model or as the new.
    """
    from filelock import FileLock

    from leafzoo.checkpoints.card import model_card
    from leafzoo.checkpoints.public import public_config

    require_savable(folder)
    config = public_config(config)
    arrays = {name: array for name, array in arrays.items() if not name.startswith(_EXTRA_PREFIX)}
    arrays |= {
        _EXTRA_PREFIX + name: np.array(array, order="C") for name, array in config.extra_arrays.items()
    }
    card = model_card(config, address, is_folded=any(name.startswith(RAW_PREFIX) for name in arrays))
    folder.mkdir(parents=True, exist_ok=True)
    staging = folder / _STAGING
    lock = folder / ".leafzoo-save.lock"
    with FileLock(lock):
        shutil.rmtree(staging, ignore_errors=True)
        _settle_pending(folder)
        staging.mkdir()
        try:
            write_weights(staging / WEIGHTS)
            (staging / ARRAYS).write_bytes(save(arrays))
            write_text(staging / CARD, card)
            checksums = {file: sha256(staging / file) for file in FILES if file != CONFIG}
            stored = json.loads(json.dumps(config.to_dict(checksums)))
            stored["leafzoo"]["seal"] = _seal(stored)
            write_text(staging / CONFIG, json.dumps(stored, indent=2) + "\n")
            staging.rename(folder / _PENDING)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        _settle_pending(folder)
    with suppress(OSError):
        lock.unlink()


def _seal(stored: dict[str, Any]) -> str:
    """A checksum of the rest of ``config.json``. While it holds, loading skips the slower checks."""
    ours = {key: value for key, value in stored.get("leafzoo", {}).items() if key != "seal"}
    return hashlib.sha256(json.dumps({**stored, "leafzoo": ours}, sort_keys=True).encode()).hexdigest()


def _arrays_under(prefix: str, folder: Path) -> dict[str, np.ndarray]:
    if not (folder / ARRAYS).exists():
        return {}
    with safe_open(folder / ARRAYS, "numpy") as file:
        names = file.keys()
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}


def _settle_pending(folder: Path) -> None:
    pending = folder / _PENDING
    if pending.is_dir():
        for file in FILES:
            with atomic_file(folder / file) as unfinished:
                shutil.copyfile(pending / file, unfinished)
        shutil.rmtree(pending.rename(folder / _STAGING))


def _has_checksum(path: Path, expected: str | None) -> bool:
    return expected is not None and path.is_file() and sha256(path) == expected


def _recorded_checksums(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG).read_bytes())["leafzoo"]["sha256"])
    except OSError, ValueError, KeyError, TypeError:
        return {}
