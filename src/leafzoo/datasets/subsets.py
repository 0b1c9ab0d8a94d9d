"""Tasks and subsets. Each function is also a method of the photo table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from leafzoo.datasets.photo import Photo, stable_hash
from leafzoo.errors import InputError, unknown_name
from leafzoo.labels import HEALTHY, health_of, species_of, typed_label

if TYPE_CHECKING:
    from leafzoo.datasets.table import PhotoTable


def select(table: PhotoTable, classes: Iterable[str]) -> PhotoTable:
    """Only the photos of these classes. Targets are numbered afresh, in the table's order of labels."""
    wanted = [typed_label(name) for name in ([classes] if isinstance(classes, str) else classes)]
    if not wanted:
        raise InputError("choose at least one class.")
    for name in wanted:
        if name not in table.labels:
            raise unknown_name(f'class of "{table.name}"', name, table.labels)
    return relabel(table, {label: label for label in table.labels if label in wanted})


def species(table: PhotoTable) -> PhotoTable:
    """The same photos, labelled by crop alone."""
    return relabel(table, dict(sorted(_crops(table).items(), key=lambda item: item[1])))


def health(table: PhotoTable) -> PhotoTable:
    """The same photos, labelled ``diseased`` or ``healthy``. Pest damage counts as diseased."""
    healthy = [label for label in table.labels if health_of(label) == HEALTHY]
    if not healthy:
        raise InputError(f'"{table.name}" has no class called "healthy" or "<crop>/healthy".')
    diseased = [label for label in table.labels if label not in healthy]
    return relabel(table, dict.fromkeys(diseased, "diseased") | dict.fromkeys(healthy, HEALTHY))


def for_crop(table: PhotoTable, crop: str) -> PhotoTable:
    """Only one crop's photos, under their full labels."""
    crops = _crops(table)
    classes = [label for label in crops if crops[label].casefold() == typed_label(crop).casefold()]
    if not classes:
        known = sorted(set(crops.values()))
        raise unknown_name(f'crop of "{table.name}"', crop, known, f"It has {', '.join(known)}.")
    return select(table, classes)


def cap(
    table: PhotoTable, per_class: int | None = None, total: int | None = None, seed: int = 0
) -> PhotoTable:
    """A seeded sample of at most ``per_class`` photos of each class and ``total`` in all.

    Classes, and the source's parts, keep their proportions, and no class disappears. No file is read.
    """
    if per_class is not None and per_class < 1:
        raise InputError(f"per_class must be 1 or more, not {per_class}.")
    strata: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index in sorted(range(len(table)), key=lambda i: stable_hash(seed, table.photos[i].path.name)):
        strata[table.photos[index].label, table.photos[index].part or ""].append(index)
    parts_by_class: dict[str, list[list[int]]] = defaultdict(list)
    for (label, _), members in sorted(strata.items(), key=lambda item: (-len(item[1]), item[0])):
        parts_by_class[label].append(members)
    if total is not None and total < len(parts_by_class):
        raise InputError(f"a cap of {total} photos cannot hold the {len(parts_by_class)} classes.")
    kept = _interleave(_interleave(parts)[:per_class] for parts in parts_by_class.values())[:total]
    if len(kept) == len(table):
        return table
    whole = f"{table.name}'s {table.part} part" if table.part else table.name
    note = f"A sample of {len(kept):,} of {len(table):,} photos of {whole} was used."
    return table.take(sorted(kept)).with_notes(note)


def relabel(table: PhotoTable, new_names: Mapping[str, str]) -> PhotoTable:
    """Rename classes, which may merge them, and leave out those that ``new_names`` lacks."""

    def renamed(photos: Iterable[Photo]) -> tuple[Photo, ...]:
        return tuple(
            photo._replace(label=new_names[photo.label]) for photo in photos if photo.label in new_names
        )

    return replace(
        table,
        photos=renamed(table.photos),
        unreadable_photos=renamed(table.unreadable_photos),
        labels=tuple(dict.fromkeys(new_names.values())),
    )


def _interleave(lists: Iterable[list[int]]) -> list[int]:
    """Merge lists so that every prefix draws on each in proportion, starting with one from each."""
    ranked = [(rank / len(items), item) for items in lists for rank, item in enumerate(items)]
    return [item for _, item in sorted(ranked, key=lambda pair: pair[0])]


def _crops(table: PhotoTable) -> dict[str, str]:
    return {label: species_of(label) for label in table.labels}
