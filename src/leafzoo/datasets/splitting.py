"""A table cut into three parts. ``split``, ``default_split`` and ``for_training`` are its methods too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from leafzoo._utils.files import StrPath
from leafzoo._utils.text import counted
from leafzoo.datasets.photo import PARTS, Photo, stable_hash
from leafzoo.datasets.splits import io, strategies
from leafzoo.datasets.splits.builder import Assignment, SplitBuilder
from leafzoo.datasets.splits.official import OfficialSplit, official
from leafzoo.errors import InputError, unknown_name

if TYPE_CHECKING:
    from leafzoo.datasets.table import PhotoTable

METHODS = ("grouped", "official")


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Three tables with the same ``labels``. It unpacks to ``train, val, test``.

    Attributes:
        name: How it was made, such as ``"grouped"`` or ``"official"``.
        fingerprint: A hash of which photo, under which label, is in which part.
        notes: Caveats that belong beside any result on it.
        left_out: Readable photos that are in no part. The notes say why.
    """

    train: PhotoTable
    val: PhotoTable
    test: PhotoTable
    name: str
    fingerprint: str
    notes: tuple[str, ...]
    left_out: PhotoTable

    def __iter__(self) -> Iterator[PhotoTable]:
        return iter((self.train, self.val, self.test))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(table):,} {table.part}" for table in self)
        return "\n  ".join((f"<Split of {self.train.name}, {self.name}: {sizes}>", *self.notes))

    def to_json(self) -> str:
        """The text of a split file. It names photos by their content, and holds no path."""
        tables = zip((*PARTS, io.LEFT_OUT), (*self, self.left_out), strict=True)
        return io.split_text(
            {part: table.photos for part, table in tables},
            dataset=self.train.name,
            name=self.name,
            official=self.train.official,
            fingerprint=self.fingerprint,
            labels=self.train.labels,
            notes=self.notes,
        )

    def save(self, path: StrPath) -> None:
        """Write a split file, for ``table.split(path)``. Only another split file is ever replaced."""
        io.write_split(Path(path).expanduser(), self.to_json())


def split(
    table: PhotoTable,
    method: StrPath | None = None,
    *,
    fold: int = 0,
    folds: int | None = None,
    seed: int = 0,
    val: float = 0.15,
    test: float = 0.15,
) -> Split:
    """Cut the table into ``(train, val, test)``. Unreadable files are left out.

    Args:
        table: The photos.
        method: ``"grouped"`` keeps each leaf, outing, burst, named group and set of copies on one side.
            That is the default too, except that your own val and test photos then stay where they are.
            ``"official"`` is the source's own split. A path restores a saved split.
        fold: Which fold is the test part, counted from 0.
        folds: For grouped cross-validation, the number of folds. It takes the place of ``test``.
        seed: The same seed gives the same split of the same photos, wherever they are.
        val: The share of the photos to validate on, where the source has no such part.
        test: The share of the photos to test on, in a grouped split.
    """
    _require_trainable(table)
    if method in (None, "grouped"):
        if folds is not None:
            return _fold(table, fold, folds, seed, val)
        if fold:
            raise InputError(f'fold {fold} needs the number of folds too, or the "official" split.')
        _check_shares(val, test)
        if method is None and held_out_count(table):
            return _own_parts(table, seed, val, test)
        return _grouped(table, seed, val, test)
    if folds is not None:
        raise InputError('folds is a setting of the "grouped" split only.')
    if method == "official":
        _check_shares(val, 0)
        return _official(table, fold, seed, val)
    path = Path(method or "").expanduser()
    if isinstance(method, str) and not path.exists() and not path.suffix and len(path.parts) <= 1:
        raise unknown_name("split", method, METHODS, 'Choose "grouped", "official" or a saved split file.')
    if fold:
        raise InputError("a saved split has no folds to choose from.")
    return load_split(path, table)


def default_split(table: PhotoTable, *, seed: int = 0, val: float = 0.15, test: float = 0.15) -> Split:
    """The split that ``leafzoo train`` uses: your own parts, made leak-free, or else the grouped one."""
    return split(table, seed=seed, val=val, test=test)


def for_training(table: PhotoTable) -> PhotoTable:
    """The photos that a model may learn from: none that you hold out beside them, nor any tied to those."""
    _require_trainable(table)
    if held_out_count(table) in (0, len(table)):
        return table
    table = table.readable()
    builder = _builder(table, _fixed_parts(table), seed=0)
    builder.close_leaks()
    builder.leave_out(builder.positions("val", "test"), "that were already held out")
    return table.take(builder.positions("train")).with_notes(*builder.notes)


def held_out_count(table: PhotoTable) -> int:
    """How many photos the user, or an earlier split, has set aside for validation or testing."""
    return sum(part != "train" for part in _fixed_parts(table))


def load_split(path: StrPath, table: PhotoTable) -> Split:
    """Restore a saved split on ``table``. Photos that only one of the two has are counted in the notes."""
    path = Path(path).expanduser()
    contents = io.open_split(path)
    table = table.readable()
    saved = io.find_in_split(path, contents, table.photos)
    matched = {photo.label for photo, part in zip(table.photos, saved.parts, strict=True) if part}
    if not matched:
        raise InputError(f'none of the photos of "{table.name}" is in the split file "{path}".')
    # A split of some classes keeps its targets when it is restored on the whole dataset.
    classes = [label for label in table.labels if label in matched | saved.labels]
    found = [part for photo, part in zip(table.photos, saved.parts, strict=True) if photo.label in classes]
    table, notes = table.select(classes), saved.notes

    if (present := sum(part in PARTS for part in found)) < saved.size:
        notes.append(
            f"Only {present:,} of the saved split's {counted(saved.size, 'photo')} are used: "
            "the others are missing or were not selected."
        )
    else:
        table = replace(table, notes=())  # The saved notes describe exactly these photos.
    if unmatched := found.count(None):
        notes.append(f"Left out of {table.name}: {counted(unmatched, 'photo')} not in the saved split.")
    assignment = Assignment(saved.name, [part if part in PARTS else None for part in found], notes)
    own_parts = (
        None if saved.name.startswith("grouped") else [photo.part for photo in table.unreadable_photos]
    )
    return build_split(table, assignment, official=saved.official, unreadable_parts=own_parts)


def build_split(
    table: PhotoTable,
    assignment: Assignment,
    *,
    official: bool = False,
    unreadable_parts: Sequence[str | None] | None = None,
) -> Split:
    """Put each photo of a readable table in the part assigned to it.

    An unreadable file is counted in the part named for it, else in its group's, else in training.
    """
    name, parts, notes = assignment
    table = table.with_notes(*notes)
    rows: dict[str | None, list[Photo]] = {part: [] for part in (*PARTS, None)}
    for photo, part in zip(table.photos, parts, strict=True):
        rows[part].append(photo)

    part_of_group = {group: part for group, part in zip(table.groups, parts, strict=True) if group and part}
    unreadable: dict[str | None, list[Photo]] = {part: [] for part in rows}
    named = unreadable_parts or [None] * len(table.unreadable_photos)
    for photo, part in zip(table.unreadable_photos, named, strict=True):
        unreadable[part or part_of_group.get(photo.group or "", "train")].append(photo)

    *tables, left_out = (
        replace(table, photos=tuple(rows[part]), unreadable_photos=tuple(unreadable[part]), part=part)
        for part in rows
    )
    fingerprint = stable_hash([part.fingerprint for part in tables])[:32]
    train, val, test = (
        replace(part, split_name=name, split_fingerprint=fingerprint, official=official) for part in tables
    )
    return Split(train, val, test, name, fingerprint, table.notes, left_out)


def with_parts(whole: Split, tables: Iterable[PhotoTable], *notes: str) -> Split:
    """A split like ``whole`` that has these three tables as its parts."""
    train, val, test = tables
    parts = [name for name, part in zip(PARTS, (train, val, test), strict=True) for _ in part.photos]
    unreadable = [
        name for name, part in zip(PARTS, (train, val, test), strict=True) for _ in part.unreadable_photos
    ]
    assignment = Assignment(whole.name, parts, notes)
    return build_split(
        train + val + test, assignment, official=whole.test.official, unreadable_parts=unreadable
    )


def _grouped(table: PhotoTable, seed: int, val: float, test: float) -> Split:
    table = _with_groups(table)
    builder = _builder(table, ["train"] * len(table), seed)
    if held_out := held_out_count(table):
        builder.notes.append(
            f"The grouped split was asked for, so {counted(held_out, 'held-out photo')} of {table.name} "
            "were dealt out again with the rest."
        )
    return build_split(table, strategies.grouped(builder, val=val, test=test))


def _fold(table: PhotoTable, fold: int, folds: int, seed: int, val: float) -> Split:
    if folds < 2 or not 0 <= fold < folds:
        raise InputError(f"folds must be 2 or more and fold from 0 to folds - 1, not {folds} and {fold}.")
    _check_shares(val, 1 / folds)
    table = _with_groups(table)
    builder = _builder(table, _fixed_parts(table), seed)
    return build_split(table, strategies.grouped_fold(builder, fold=fold, folds=folds, val=val))


def _own_parts(table: PhotoTable, seed: int, val: float, test: float) -> Split:
    if held_out_count(table) == len(table):
        raise InputError(
            f'every photo of "{table.name}" is held out for validation or testing, so none is left to train '
            'on. To split them anyway, ask for the "grouped" split.'
        )
    table = _with_groups(table)
    assignment = strategies.own_parts(_builder(table, _fixed_parts(table), seed), val=val, test=test)
    return build_split(
        table, assignment, unreadable_parts=[row.fixed_part for row in table.unreadable_photos]
    )


def _official(table: PhotoTable, fold: int, seed: int, val: float) -> Split:
    if table.split_name or (any(table.sources) and table.official_split is None):
        raise InputError(
            "a joined table or a part of a split has no official split. Split each dataset first."
        )
    rule = table.official_split or OfficialSplit()
    if not 0 <= fold < rule.folds:
        allowed = "only fold 0" if rule.folds == 1 else f"folds 0 to {rule.folds - 1}"
        raise InputError(f'the official split of "{table.name}" has {allowed}, not {fold}.')
    # Asked before any photo is decoded, so that the refusal is quick.
    if not {"val", "test"} & set(rule.assign(table.photos, fold)):
        raise InputError(f'this copy of "{table.name}" has no official split. {rule.missing}')
    table = table.readable()
    listed = rule.assign(table.photos + table.unreadable_photos, fold)
    assignment = official(_builder(table, listed[: len(table)], seed), rule, fold, val)
    return build_split(table, assignment, official=True, unreadable_parts=listed[len(table) :])


def _builder(table: PhotoTable, parts: Sequence[str | None], seed: int) -> SplitBuilder:
    if not len(table):
        first = next((f' "{path.name}": {why}.' for path, why in table.unreadable.items()), "")
        raise InputError(f'"{table.name}" has no readable photo to split.{first}')
    return SplitBuilder(table.name, table.photos, parts, seed)


def _fixed_parts(table: PhotoTable) -> list[str]:
    # One part of a split is all of a kind, whichever folders its photos came from.
    return [(None if table.part else photo.fixed_part) or "train" for photo in table.photos]


def _with_groups(table: PhotoTable) -> PhotoTable:
    if table.groups_missing and not table.split_name:
        raise InputError(f"{table.name} cannot be split without leaks yet. {table.groups_missing}")
    return table.readable()


def _require_trainable(table: PhotoTable) -> None:
    for info in table.source_infos:
        if info.scoring_only:
            raise InputError(
                f"{info.name} is for scoring only, so it is never split, trained on or calibrated on: it "
                f"stands for a site that no model has seen. Use `leafzoo evaluate MODEL {info.name}`."
            )


def _check_shares(val: float, test: float) -> None:
    if not (val >= 0 and test >= 0 and val + test < 1):
        raise InputError(
            f"val and test must be shares from 0 that add up to less than 1, not {val} and {test}."
        )
