"""Find a published dataset's photos and lists in whatever layout a user's copy has."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from leafzoo._utils.files import find_photos, is_clutter, reachable
from leafzoo._utils.text import counted
from leafzoo.datasets.download.archives import is_archive, is_skipped, unpacked
from leafzoo.datasets.photo import Photo
from leafzoo.datasets.readers.folders import Folders, photos_by_folder, take_part
from leafzoo.datasets.readers.spreadsheets import read_rows
from leafzoo.datasets.registry import DatasetInfo, LabelTable, OfficialRule, download_folder
from leafzoo.datasets.splits.official import OfficialSplit, RenamedParts
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError
from leafzoo.labels import HEALTHY, canonical_label, crops_of, split_label

_FOLDERS_NAMED = 3


class LocalCopy:
    """One copy of a dataset: a folder, an archive, or a folder that holds its archives."""

    def __init__(self, info: DatasetInfo, given: Path) -> None:
        self.info = info
        self.given = given
        self.notes: list[str] = []
        archives = _archives_in(given)
        if len(archives) > max(1, len(info.archives)):
            raise InputError(f'"{given}" holds several archives. Name the one with the photos as the root.')
        self._tops = [unpacked(archive, info.skipped_folders) for archive in archives] or [given]
        self.root = Path(os.path.commonpath(self._tops))

    @cached_property
    def listing(self) -> dict[Folders, list[Path]]:
        """The photos by folder, without the folders of altered copies."""
        skipped = self.info.skipped_folders
        if is_skipped((self.root.name,), skipped):
            raise InputError(
                f'"{self.root}" holds altered copies of the photos of {self.info.name}. Use the originals.'
            )
        return {
            top.relative_to(self.root).parts + folders: paths
            for top in self._tops
            for folders, paths in photos_by_folder(top).items()
            if not is_skipped(folders, skipped)
        }

    def photos(self) -> list[Photo]:
        """The labelled photos, with the groups that their names give."""
        table = self.info.label_table
        photos = self._photos_in_table(table) if table else self._photos_in_class_folders()
        return with_groups_by_rule(photos, self.info)

    def _photos_in_class_folders(self) -> list[Photo]:
        photos: list[Photo] = []
        unmatched: Counter[str] = Counter()
        for folders, paths in self.listing.items():
            part, names = take_part(folders)
            names = (self.root.name, *names)
            if label := label_in(self.info, names[-1]) or label_in(self.info, " ".join(names[-2:])):
                photos += (Photo(path, label, part=part if self.info.official else None) for path in paths)
            else:
                unmatched[names[-1]] += len(paths)
        # Any dataset has a folder called "healthy", so that one alone proves nothing.
        is_other_data = unmatched and all(split_label(photo.label)[1] == HEALTHY for photo in photos)
        if not photos or (is_other_data and len(crops_of(self.info.labels)) == 1):
            raise InputError(
                f'"{self.given}" has no class folder of {self.info.name}. For other photos, give the folder '
                "itself in place of the dataset's name."
            )
        folders_named = ", ".join(sorted(unmatched)[:_FOLDERS_NAMED]) + ", ..." * (
            len(unmatched) > _FOLDERS_NAMED
        )
        self.note_left_out(unmatched.total(), f"in folders that are not its classes ({folders_named})")
        return self._without_repeats(photos)

    def _photos_in_table(self, table: LabelTable) -> list[Photo]:
        found = [path for paths in self.listing.values() for path in paths]
        above = dict.fromkeys(
            self.root.joinpath(*folders[:depth], table.path)
            for folders in self.listing
            for depth in range(len(folders), -1, -1)
        )
        file = next(filter(Path.is_file, above), None) or self.find_list(table.path)
        if file is None:
            raise InputError(f'the labels of {self.info.name} ({table.path}) are not with "{self.given}".')
        name, label = (re.sub(r"[\W_]", "", column) for column in (table.name_column, table.label_column))
        cells: dict[str, str] = {}
        for line, row in read_rows(file, {name: (), label: ()}):
            cell = row[label].lower().removesuffix(".0")
            if cells.setdefault(Path(row[name]).stem.lower(), cell) != cell:
                raise InputError(f'"{file}", line {line}: "{row[name]}" is listed twice, under two labels.')
        listed = [(path, cells[path.stem.lower()]) for path in found if path.stem.lower() in cells]
        photos = [Photo(path, table.labels[cell]) for path, cell in listed if cell in table.labels]
        if not photos:
            raise InputError(f'"{file}" gives no photo in "{self.given}" a label of {self.info.name}.')
        self.note_left_out(len(found) - len(listed), f"not listed in {table.path}")
        self.note_left_out(len(listed) - len(photos), "with several labels, or one that is not among its own")
        return self._without_repeats(photos)

    def _without_repeats(self, photos: list[Photo]) -> list[Photo]:
        """Some copies hold the whole tree twice."""
        firsts: dict[tuple[str, str | None, str], Photo] = {}
        name_clashes = []
        for photo in photos:
            first = firsts.setdefault((photo.label, photo.part, photo.path.name), photo)
            if first is not photo and first.path.stat().st_size != photo.path.stat().st_size:
                name_clashes.append(photo)
        self.note_left_out(
            len(photos) - len(firsts) - len(name_clashes), "that this copy holds a second time"
        )
        return [*firsts.values(), *name_clashes]

    def find_list(self, path: str, *, owner: str | None = None) -> Path | None:
        """Find one of the dataset's small files in this copy, just outside it, or among the downloads.

        ``owner`` is the dataset that publishes the file, if another. Its folder may lie beside this one.
        """
        return find_list(path, self.given, self._tops, (self.info.name, owner or self.info.name))

    @property
    def how_to_get_lists(self) -> str:
        """The advice for a copy that lacks the dataset's small files."""
        return f"Run `leafzoo download {self.info.name} --lists-only`, or pass download=True."

    def note_left_out(self, count: int, why: str) -> None:
        """Say that photos of this copy are not in the table."""
        if count:
            self.notes.append(f"Left out of {self.info.name}: {counted(count, 'photo')} {why}.")

    @property
    def official_split(self) -> OfficialSplit:
        """The official split as the TOML file states it."""
        rule = self.info.official or OfficialRule(missing="None was published.")
        notes = (rule.note,) if rule.note else ()
        return OfficialSplit(RenamedParts(rule.parts), rule.folds, notes, rule.missing)

    def table(
        self,
        photos: Iterable[Photo],
        *,
        complete: int | None = None,
        classes: Collection[str] | None = None,
        **details: Any,
    ) -> PhotoTable:
        """The table, with a note if it falls short of the ``complete`` number of photos or lacks classes."""
        info = self.info
        rows = (photo._replace(source=info.name) for photo in photos)
        details.setdefault("official_split", self.official_split)
        table = PhotoTable.from_photos(info.name, self.root, rows, **details)
        complete, class_count = complete or info.photos, len(classes or info.labels)
        # Whole copies of some sets differ by a few damaged or repeated files.
        lacks_photos = len(table) < complete * (0.98 if info.approximate else 1)
        if lacks_photos or len(table.labels) < class_count:
            whole = f" of {'about ' * info.approximate}{complete:,}" if lacks_photos else ""
            table = table.with_notes(
                f"Partial copy of {info.name}: {len(table):,}{whole} photos, "
                f"in {len(table.labels)} of {class_count} classes."
            )
        return table.with_notes(*self.notes)


def loader_of(info: DatasetInfo) -> Callable[..., PhotoTable]:
    """The function that lists a ``LocalCopy``. Its keyword arguments are the dataset's options."""
    if info.hook:
        return import_module(f"{__package__}.{info.hook}").load
    return lambda copy: copy.table(copy.photos())


def label_in(info: DatasetInfo, name: str) -> str | None:
    """The dataset's label that a folder's name spells. If it has one crop, the name may omit it."""
    crops = crops_of(info.labels)
    label = canonical_label(name, crops[0] if len(crops) == 1 else None)
    return label if label in info.labels else None


def with_groups_by_rule(photos: Iterable[Photo], info: DatasetInfo) -> list[Photo]:
    """Group photos by the dataset's ``groups`` rule. Runs are fixed, so a partial copy has the same ones."""
    rule = info.groups
    grouped = []
    for photo in photos:
        found = rule and re.fullmatch(rule.pattern, photo.path.stem.lower())
        if rule and found:
            series = found.groupdict().get("series", "")
            grouped.append(photo.with_group(f"{info.name}:{series}:{int(found['number']) // rule.run}"))
        else:
            grouped.append(photo)
    return grouped


def find_list(path: str, given: Path, tops: Iterable[Path], owners: Collection[str]) -> Path | None:
    """Look in ``tops`` and their subfolders, around ``given``, and among the downloads of ``owners``."""
    inside = [folder for top in tops for folder in (top, *_subfolders(top))]
    siblings = [folder for folder in _subfolders(given.parent) if folder.name.lower() in owners]
    candidates = [
        *(folder / name for folder in (*inside, given) for name in (path, Path(path).name)),
        *(folder / path for folder in (*given.parents[:2], *siblings)),
        *([given.with_name(Path(path).name)] if given.is_file() else []),
        *(download_folder(name) / path for name in owners),
    ]
    return next(filter(Path.is_file, candidates), None)


def holds_photos(path: Path) -> bool:
    """Whether ``path`` is an archive, or a folder with photos or an archive in it."""
    return reachable(path).exists() and bool(_archives_in(path) or next(find_photos(path), None))


def _archives_in(path: Path) -> list[Path]:
    if path.is_file():
        if not is_archive(path):
            raise InputError(f'"{path}" is neither a folder nor a zip or tar archive.')
        return [path]
    return [] if next(find_photos(path), None) else sorted(filter(is_archive, path.iterdir()))


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/") if not is_clutter(path.name))
