"""Join datasets that were each split on their own, so that no part of one leaks into a part of another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np

from leafzoo._utils.files import find_photos, reachable
from leafzoo._utils.text import counted
from leafzoo.datasets.duplicates.overlap import SeenPhotos
from leafzoo.datasets.photo import PARTS, Photo
from leafzoo.datasets.published.recognize import with_known_groups
from leafzoo.datasets.splits.builder import SplitBuilder
from leafzoo.datasets.splitting import Split
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError

SPLIT_NAME = "per-source"


def mix(splits: Sequence[Split]) -> PhotoTable:
    """One table whose photos stay in their parts. Every test photo is kept."""
    train, val, test = (reduce(add, tables) for tables in zip(*map(_leak_free, splits), strict=True))
    val = _without(val, SeenPhotos.of(test), "for validation with a copy or a group member in a test part")
    train = _without(
        train, SeenPhotos.of(val, test), "for training with a copy or a group member in a held-out part"
    )
    names = ", ".join(f"{split.train.name} ({split.name})" for split in splits)
    return replace(
        reduce(add, map(_pinned, (train, val, test))).with_notes(
            f"Each source was split on its own: {names}."
        ),
        split_name=None,
        split_fingerprint=None,
        official=False,
        official_split=None,
    )


def weighted(table: PhotoTable, weight: float) -> PhotoTable:
    """The table, with each photo shown this often in an epoch."""
    return replace(table, photos=tuple(photo._replace(weight=weight) for photo in table.photos))


def photos_to_exclude(folder: Path, *, near: Path | None = None) -> PhotoTable:
    """The photos in a folder, whatever their labels. PlantVillage's leaf map is sought at ``near`` too."""
    photos = [Photo(path, "excluded") for path in find_photos(folder)] if reachable(folder).is_dir() else []
    if not photos:
        raise InputError(f'there are no photos to exclude in "{folder}".')
    return with_known_groups(PhotoTable.from_photos(folder.name, folder, photos), near=near).readable()


def without_excluded(table: PhotoTable, excluded: PhotoTable) -> PhotoTable:
    """A readable table without these photos, their copies, their namesakes, and the groups of all those."""
    names = {path.stem.lower() for path in excluded.paths}
    # A resized copy keeps its name, and the search for copies can miss one.
    found = np.array([path.stem.lower() in names for path in table.paths], dtype=bool)
    found |= SeenPhotos.of(excluded).overlap(table).any
    found |= SeenPhotos.of(table.take(found)).overlap(table).any
    whole = f"{table.name}'s {table.part} part" if table.part else table.name
    note = f"Left out of {whole}: {counted(int(found.sum()), 'photo')} that the recipe excludes."
    return table.take(~found).with_notes(note) if found.any() else table


def _leak_free(split: Split) -> tuple[PhotoTable, ...]:
    """Only an official split keeps its leaks."""
    if not split.test.official:
        return tuple(split)
    photos = [photo for table in split for photo in table.photos]
    parts = [part for part, table in zip(PARTS, split, strict=True) for _ in table.photos]
    builder = SplitBuilder(split.train.name, photos, parts, seed=0)
    builder.close_leaks()
    return tuple(
        replace(table, photos=tuple(photos[row] for row in builder.positions(part))).with_notes(
            *builder.notes
        )
        for part, table in zip(PARTS, split, strict=True)
    )


def _pinned(table: PhotoTable) -> PhotoTable:
    def pinned(photos: Sequence[Photo]) -> tuple[Photo, ...]:
        return tuple(photo._replace(part=table.part, pinned=table.part) for photo in photos)

    return replace(
        table, photos=pinned(table.photos), unreadable_photos=pinned(table.unreadable_photos), part=None
    )


def _without(table: PhotoTable, held_out: SeenPhotos, why: str) -> PhotoTable:
    tied = held_out.overlap(table).any
    note = f"Left out, which closes any leak between the parts: {counted(int(tied.sum()), 'photo')} {why}."
    return table.take(~tied).with_notes(note) if tied.any() else table
