"""Split files. They name photos by content, so that a split survives moving and renaming them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from leafzoo._utils.files import reachable, require_replaceable, write_text
from leafzoo._utils.formats import FORMATS, upgrade
from leafzoo.datasets.photo import PARTS, Photo
from leafzoo.datasets.splits.groups import identities_of
from leafzoo.errors import CheckpointError, InputError

FORMAT = "leafzoo-split"
LEFT_OUT = "left_out"
_DIGEST_LENGTH = 14


class SavedSplit(NamedTuple):
    """What a split file says of some photos.

    Attributes:
        parts: Each photo's part, ``LEFT_OUT``, or ``None`` if the file does not list it.
        size: How many photos the file has in its three parts.
    """

    name: str
    official: bool
    labels: set[str]
    notes: list[str]
    parts: list[str | None]
    size: int


def split_text(parts: Mapping[str, Sequence[Photo]], **details: Any) -> str:
    """List each part's photos, class by class, as the first digits of their hashes."""
    listed = {}
    for name, photos in parts.items():
        digests = defaultdict(list)
        for photo, identity in zip(photos, identities_of(photos), strict=True):
            digests[photo.label].append(identity.digest[:_DIGEST_LENGTH])
        listed[name] = {label: " ".join(sorted(digests[label])) for label in sorted(digests)}
    saved = {"format": FORMAT, "format_version": FORMATS["split"].current, **details, "parts": listed}
    return json.dumps(saved, indent=1) + "\n"


def write_split(path: Path, text: str) -> None:
    """Write the split file whole or not at all, and never over a file of another kind."""
    require_replaceable(path, "split file", lambda path: _read(path) is not None)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, text)


def open_split(path: Path) -> dict[str, Any]:
    """A split file's contents."""
    if not reachable(path).exists():
        raise InputError(f'there is no split file at "{path}".')
    saved = _read(path)
    if saved is None:
        raise InputError(f'"{path}" is damaged or is not a leafzoo split file.')
    if not isinstance(version := saved.get("format_version"), int) or version < 1:
        raise InputError(f'the split file "{path}" is damaged.')
    try:
        return upgrade("split", saved, version, f'"{path}"')
    except CheckpointError as error:
        raise InputError(str(error)) from error


def find_in_split(path: Path, saved: dict[str, Any], photos: Sequence[Photo]) -> SavedSplit:
    """Look up readable photos in what ``open_split`` gave."""
    try:
        name, official = str(saved["name"]), bool(saved["official"])
        labels, notes = set(saved["labels"]), [str(note) for note in saved["notes"]]
        places = _places(saved["parts"], {photo.label for photo in photos})
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f'the split file "{path}" is damaged.') from error
    size = sum(part != LEFT_OUT for parts in places.values() for part in parts)
    return SavedSplit(name, official, labels, notes, _claim(places, photos), size)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        saved = json.loads(path.read_bytes())
    except ValueError, IsADirectoryError:
        return None
    return saved if isinstance(saved, dict) and saved.get("format") == FORMAT else None


def _places(parts: Any, labels: set[str]) -> dict[tuple[str, str | None], list[str]]:
    """The parts that hold each (digest, label). A class that has since been renamed has the label None."""
    places = defaultdict(list)
    for part in (LEFT_OUT, *PARTS):
        for label, digests in parts[part].items():
            for digest in digests.split():
                places[digest, label if label in labels else None].append(part)
    return places


def _claim(places: dict[tuple[str, str | None], list[str]], photos: Sequence[Photo]) -> list[str | None]:
    found = []
    for photo, identity in zip(photos, identities_of(photos), strict=True):
        digest = identity.digest[:_DIGEST_LENGTH]
        free = places.get((digest, photo.label)) or places.get((digest, None))
        found.append(free.pop() if free else None)
    return found
