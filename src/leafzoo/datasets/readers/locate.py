"""Find the photo that a cell names, though the table was written elsewhere or gives only an id."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from leafzoo._utils.files import PHOTO_SUFFIXES, UNREAD_SUFFIXES, suffix_of
from leafzoo.datasets.readers.cells import plain_number
from leafzoo.datasets.readers.folders import take_parts
from leafzoo.datasets.readers.names import Folders, folded, holds_masks, is_altered

Steps = tuple[str, ...]
Match = tuple[Folders, Path]
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z][\w+]*:[/\\]")
_MOST_NAMESAKES = 12
# Label Studio puts this before the name of an uploaded file.
_UPLOAD = re.compile(r"(/upload/(\d+/)?)[0-9a-f]{8}-")


def names_picture(cell: str) -> bool:
    return suffix_of(cell) in PHOTO_SUFFIXES or suffix_of(cell) in UNREAD_SUFFIXES


class PhotoFinder:
    """Looks photos up by the end of their path. ``listing`` is called only if one is not found as typed."""

    def __init__(self, listing: Callable[[], dict[Folders, list[Path]]]) -> None:
        self._listing = listing
        self._indexes: dict[tuple[int, bool], dict[Steps, list[Match]]] = {}

    @cached_property
    def photos(self) -> dict[Folders, list[Path]]:
        return self._listing()

    @cached_property
    def parts(self) -> dict[Folders, str | None]:
        return {folders: part for folders, (part, _) in take_parts(self.photos).items()}

    def find(
        self, typed: Sequence[str], base: Path, parts: Sequence[str | None], rows: Sequence[Sequence[str]]
    ) -> list[list[Path]]:
        """The files that each cell can mean. Its part or another cell of its row settles namesakes."""
        exact = [base / name.replace("\\", "/") for name in typed]
        found = [[path] if path.is_file() else [] for path in exact]
        steps = {index: _steps(name) for index, name in enumerate(typed) if name and not found[index]}
        matches: dict[int, list[Match]] = {}
        for is_absolute in (False, True):
            alike = {i for i, name in enumerate(typed) if name and bool(_ABSOLUTE.match(name)) == is_absolute}
            missing = {index: steps[index] for index in alike if index in steps}
            if 2 * len(missing) < len(alike) or (is_absolute and len(missing) < len(alike)):
                # The paths are right, so a lost file must not be replaced by a namesake elsewhere.
                for index in missing:
                    matches[index] = self._beside(exact[index])
            elif missing:
                matches |= self._moved(missing)
        for index, paths in self._choose(matches, steps, parts, rows).items():
            found[index] = paths
        # A lost "1.jpg" is not the "01.jpg" or "1.png" that another row names.
        spelled = {
            i
            for i, paths in enumerate(found)
            if paths and (i not in steps or folded(paths[0].name) == steps[i][-1])
        }
        taken = {found[index][0] for index in spelled}
        for index in steps.keys() - spelled:
            if names_picture(typed[index]):
                found[index] = [path for path in found[index] if path not in taken]
        return found

    @cached_property
    def _by_path(self) -> dict[Steps, list[Match]]:
        index: dict[Steps, list[Match]] = defaultdict(list)
        for folders, paths in self.photos.items():
            for path in paths:
                index[folded(str(path.parent)), _loose_name(path.name)].append((folders, path))
        return index

    def _beside(self, path: Path) -> list[Match]:
        """The photos at this very place, but for spelling and extension."""
        found = self._by_path.get((folded(os.path.normpath(path.parent)), _loose_name(path.name)), [])
        return [match for match in found if folded(match[1].name) == folded(path.name)] or found

    def _moved(self, missing: dict[int, Steps]) -> dict[int, list[Match]]:
        """Look all paths up without the folders that they share, and failing that by their names alone."""
        with_folders = [steps[:-1] for steps in missing.values() if steps[1:]]
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*with_folders, strict=False))))
        tries = [
            {i: steps[min(cut, len(steps) - 1) :] for i, steps in missing.items()}
            for cut in range(shared + 1)
        ]
        best = max(tries, key=lambda tails: sum(bool(self._ending(tail)) for tail in tails.values()))
        names = {index: steps[-1:] for index, steps in missing.items()}
        if len(set(names.values())) == len(set(missing.values())) and not any(
            map(self._ending, best.values())
        ):
            best = names
        return {index: self._ending(tail) for index, tail in best.items()}

    def _choose(
        self,
        matches: dict[int, list[Match]],
        steps: dict[int, Steps],
        parts: Sequence[str | None],
        rows: Sequence[Sequence[str]],
    ) -> dict[int, list[Path]]:
        # Where a part has a folder of its own, a namesake in another part's folder is another photo.
        with_folder = {
            parts[i] for i, found in matches.items() for f, _ in found[:3] if self.parts[f] == parts[i]
        }
        for index, found in matches.items():
            if found[1:]:
                hinted = (
                    self._ending((_loose(cell), *steps[index][-1:]), True) for cell in rows[index] if cell
                )
                found = (
                    list(dict.fromkeys(match for near in hinted for match in near[:_MOST_NAMESAKES])) or found
                )
            found = found[:_MOST_NAMESAKES]
            if parts[index] and parts[index] in with_folder:
                own = [match for match in found if self.parts[match[0]] == parts[index]]
                found = own or [m for m in found if parts[index] != "train" or self.parts[m[0]] != "test"]
            matches[index] = _preferring(found, lambda f: not any(holds_masks(n) or is_altered(n) for n in f))
        homes = {found[0][0] for found in matches.values() if len(found) == 1}
        are_distinct = len(set(steps.values())) == len(steps)
        chosen = {}
        for index, found in matches.items():
            paths = [path for _, path in (_preferring(found, homes.__contains__) if are_distinct else found)]
            are_copies = all(filecmp.cmp(paths[0], path, shallow=False) for path in paths[1:])
            chosen[index] = paths[:1] if are_copies else paths
        return chosen

    def _ending(self, steps: Steps, is_loose: bool = False) -> list[Match]:
        """The photos whose path ends so: but for letter case, or else also for extension and zeros."""
        if not is_loose and (found := self._index(len(steps), False).get(steps)):
            return found
        return self._index(len(steps), True).get((*map(_loose, steps[:-1]), _loose_name(steps[-1])), [])

    def _index(self, length: int, is_loose: bool) -> dict[Steps, list[Match]]:
        if (length, is_loose) not in self._indexes:
            index = self._indexes[length, is_loose] = defaultdict(list)
            for folders, paths in self.photos.items():
                if length <= len(folders) + 1:
                    start = tuple(map(_loose if is_loose else folded, folders[len(folders) + 1 - length :]))
                    for path in paths:
                        name = _loose_name(path.name) if is_loose else folded(path.name)
                        index[*start, name].append((folders, path))
        return self._indexes[length, is_loose]


def _preferring(matches: list[Match], is_better: Callable[[Folders], bool]) -> list[Match]:
    return ([match for match in matches if is_better(match[0])] or matches) if matches[1:] else matches


def _steps(cell: str) -> Steps:
    if "://" in cell or cell.startswith("/data/"):  # An address, or a file that Label Studio serves.
        cell = unquote(_UPLOAD.sub(r"\1", cell.replace("/local-files/?d=", "/")).partition("?")[0])
    return tuple(step for step in re.split(r"[/\\]", folded(cell)) if step not in ("", ".")) or ("",)


def _loose(name: str) -> str:
    """Uploads replace spaces and drop brackets, and spreadsheets drop the zeros before a number."""
    text = re.sub(r"[()]", "", plain_number(folded(name))).replace(" ", "_")
    return text.lstrip("0") or "0" if text.isdecimal() else text


def _loose_name(name: str) -> str:
    return _loose(name.rpartition(".")[0] if names_picture(name) else name)


def folders_named(cells: Iterable[str], photos: dict[Folders, list[Path]]) -> list[list[Path]]:
    """The photos in the folder that each cell names, for a table that labels whole folders."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    for folders, paths in photos.items():
        for name in {*map(_loose, folders), _loose("/".join(folders))} - {""}:
            by_name[name] += paths
    return [by_name.get(_loose(cell), []) for cell in cells]
