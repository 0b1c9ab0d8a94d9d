"""Which photos an experiment takes from a dataset, and how it splits them: a recipe's ``[data]`` table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, Literal, NamedTuple

from leafzoo._utils.files import StrPath, reachable
from leafzoo._utils.settings import Settings, within
from leafzoo.datasets.load import load_dataset
from leafzoo.datasets.mixture import SPLIT_NAME, mix, photos_to_exclude, weighted, without_excluded
from leafzoo.datasets.published.ccmt import STUDY_LABELS
from leafzoo.datasets.registry import list_datasets
from leafzoo.datasets.splits.builder import Assignment
from leafzoo.datasets.splitting import METHODS, Split, build_split, held_out_count, with_parts
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError
from leafzoo.labels import labels_of_crop, parse_labels

# With several sources these are set for each, or once for all.
_SPLIT_SETTINGS = ("fold", "folds", "val", "test")
_NOT_WITH_FOLDS = (*_SPLIT_SETTINGS, "val_per_class", "test_per_class", "val_samples", "stop_on_test")
_STOPPED_ON_TEST = (
    "The CCMT study's protocol was used: the scored photos also chose the epoch, which flatters."
)


class Folds(NamedTuple):
    """The splits of a cross-validation and of the model on all photos. None has a validation part."""

    splits: list[Split]
    whole: Split


@dataclass(frozen=True)
class Selection(Settings):
    """The subset, task and split of an experiment.

    Attributes:
        classes: The labels to keep, or ``"study"`` for the CCMT study's.
        crop: Keep one crop's photos.
        columns: The headings of a label table, as for ``load_dataset``.
        without_crops: Leave out these crops' photos.
        task: Learn the full ``"label"``, the ``"species"``, or diseased against healthy (``"health"``).
        max_per_class: A seeded cap on each class.
        max_samples: A stratified cap on all photos.
        train_per_class: A seeded cap on each class of the training part alone.
        val_per_class: The same for the validation part.
        test_per_class: The same for the test part.
        val_samples: A stratified cap on the validation part, which keeps the classes' shares for calibration.
        split: ``"grouped"``, ``"official"`` or a split file. By default your own parts are kept and made
            leak-free, and anything else gets the grouped split.
        fold: The fold to test on, counted from 0.
        folds: The number of folds of a grouped cross-validation.
        val: The share of the photos to validate on.
        test: The share of the photos to test on.
        stop_on_test: The CCMT study's protocol: the test part picks the epoch, which flatters its score.
        sources: To learn from several datasets, each one's name with its own table of these settings. The
            data is then a folder that has a folder of each name. A source also takes ``weight``, how often an
            epoch shows each of its photos, and ``exclude``: folders in the data folder whose photos, with
            their copies and groups, it neither trains nor validates on.
    """

    classes: list[str] | Literal["all", "study"] = "all"
    crop: str | None = None
    task: Literal["label", "species", "health"] = "label"
    max_per_class: int | None = within(None, 1)
    max_samples: int | None = within(None, 1)
    train_per_class: int | None = within(None, 1)
    val_per_class: int | None = within(None, 1)
    test_per_class: int | None = within(None, 1)
    val_samples: int | None = within(None, 1)
    split: str | None = None
    fold: int = within(0, 0)
    folds: int | None = within(None, 2)
    val: float = within(0.15, 0, 0.9)
    test: float = within(0.15, 0, 0.9)
    stop_on_test: bool = False
    sources: dict[str, Any] = field(default_factory=dict)
    without_crops: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._sources()

    def load(self, data: PhotoTable | StrPath, root: StrPath | None = None, *, seed: int = 0) -> PhotoTable:
        """The chosen photos of a table, or of anything that ``load_dataset`` takes."""
        if self.sources:
            return self._chosen(
                mix([source.split_from(*place, seed) for source, place in self._places(data, root)]), seed
            )
        if isinstance(data, PhotoTable):
            if self.columns:
                raise InputError("columns is for reading a label table, and this data is already loaded.")
            return self._chosen(data, seed)
        options: dict[str, Any] = {"classes": "study"} if self.classes == "study" else {}
        return self._chosen(load_dataset(data, root, columns=self.columns or None, **options), seed)

    def cut(self, table: PhotoTable, *, seed: int = 0) -> Split:
        """Split the table that ``load`` gave."""
        return self._capped(self._split(table, seed), seed)

    def cross_validation(
        self, data: PhotoTable | StrPath, root: StrPath | None = None, *, folds: int, seed: int = 0
    ) -> Folds:
        """Load the photos and cut them into grouped folds. Caps on training apply to each fold's."""
        self._require_foldable()
        if self.sources:
            tables = [(source, source.whole_from(*place, seed)) for source, place in self._places(data, root)]
            table = self._chosen(reduce(add, (table for _, table in tables)), seed)
        else:
            tables, table = [], self.load(data, root, seed=seed)

        def capped(split: Split) -> Split:
            train = split.train
            for source, photos in tables:
                train = _capped_among(train, photos, source.train_per_class, seed)
            return self._capped(with_parts(split, (train, split.val, split.test)) if tables else split, seed)

        splits, whole = cross_validation_splits(table, folds, seed)
        return Folds([capped(split) for split in splits], capped(whole))

    def _chosen(self, table: PhotoTable, seed: int) -> PhotoTable:
        if self.classes == "study":
            study = [label for label in table.labels if label in STUDY_LABELS]
            if "ccmt" not in table.sources or not study:
                raise InputError(
                    f'classes="study" names CCMT\'s classes, and "{table.name}" has none of them.'
                )
            table = table.select(study)
        elif isinstance(self.classes, list):
            table = table.select(map(str, self.classes))
        if self.crop is not None:
            table = table.for_crop(self.crop)
        if self.without_crops:
            table = _without_crops(table, self.without_crops)
        if self.task != "label":
            table = table.species() if self.task == "species" else table.health()
        if self.max_per_class or self.max_samples:
            table = table.cap(self.max_per_class, self.max_samples, seed)
        return table

    def _split(self, table: PhotoTable, seed: int) -> Split:
        if self.sources and self.split in (None, *METHODS):
            unreadable = [photo.part for photo in table.unreadable_photos]
            return build_split(table, Assignment(SPLIT_NAME, table.parts), unreadable_parts=unreadable)
        val = 0 if self.stop_on_test else self.val
        return table.split(self.split, fold=self.fold, folds=self.folds, seed=seed, val=val, test=self.test)

    def _capped(self, split: Split, seed: int) -> Split:
        caps = (self.train_per_class, self.val_per_class, self.test_per_class)
        if not (any(caps) or self.val_samples or self.stop_on_test):
            return split
        train, val, test = split
        if self.stop_on_test:
            train, val = train + val, replace(val, photos=(), unreadable_photos=())
        val = val.cap(total=self.val_samples, seed=seed)
        parts = [part.cap(cap, seed=seed) for part, cap in zip((train, val, test), caps, strict=True)]
        if not self.stop_on_test:
            return with_parts(split, parts)
        split = with_parts(split, parts, _STOPPED_ON_TEST)
        return replace(split, val=replace(split.test, part="val"))

    def _require_foldable(self) -> None:
        if self.split not in (None, "grouped") or self.folds:
            raise InputError("folds cuts its own grouped folds, so it takes no other split.")
        if names := [name for name in _NOT_WITH_FOLDS if getattr(self, name) != getattr(Selection(), name)]:
            raise InputError(f"folds scores every photo and sets none aside, so it takes no {names[0]}.")

    def _sources(self) -> dict[str, _Source]:
        for name, settings in self.sources.items():
            if not isinstance(settings, dict) or {"sources", "stop_on_test"} & set(settings):
                raise InputError(
                    f'the source "{name}" must be a table of settings, without sources or stop_on_test.'
                )
        if self.sources and self.columns:
            raise InputError("with several sources, columns is a setting of each source.")
        shared = {name: getattr(self, name) for name in _SPLIT_SETTINGS}
        # A source is grouped anyway, unless it has parts of the user's, which must stay.
        shared["split"] = "official" if self.split == "official" else None
        return {name: _Source().updated(shared | settings) for name, settings in self.sources.items()}

    def _places(
        self, data: PhotoTable | StrPath, root: StrPath | None
    ) -> Iterator[tuple[_Source, tuple[Path, str]]]:
        folder = None if isinstance(data, PhotoTable) or root is not None else Path(data).expanduser()
        if folder is None or not all(reachable(folder / name).exists() for name in self.sources):
            raise InputError(
                f"this recipe has several sources, so its data is one folder, with no root, that holds "
                f"{', '.join(self.sources)}. Links to your copies will do."
            )
        return ((source, (folder, name)) for name, source in self._sources().items())


@dataclass(frozen=True)
class _Source(Selection):
    weight: float = within(1.0, 0.001, 1000)
    exclude: list[str] = field(default_factory=list)

    def split_from(self, folder: Path, name: str, seed: int) -> Split:
        table = self._table(folder, name, seed)
        if self.split is None and held_out_count(table) == len(table):
            split = build_split(table.readable(), Assignment("own parts", table.readable().parts))
        else:
            split = self._split(table, seed)
        # After the split, so that the test part is the same with or without it.
        for excluded in self._excluded(folder, name):
            train, val = (without_excluded(part, excluded) for part in (split.train, split.val))
            split = with_parts(split, (train, val, split.test))
        return self._capped(split, seed)

    def whole_from(self, folder: Path, name: str, seed: int) -> PhotoTable:
        self._require_foldable()
        table = self._table(folder, name, seed)
        for excluded in self._excluded(folder, name):
            table = without_excluded(table.readable(), excluded)
        return table

    def _table(self, folder: Path, name: str, seed: int) -> PhotoTable:
        place = (name, folder / name) if name in list_datasets() else (folder / name, None)
        return weighted(self.load(*place, seed=seed), self.weight)

    def _excluded(self, folder: Path, name: str) -> list[PhotoTable]:
        return [photos_to_exclude(folder / str(path), near=folder / name) for path in self.exclude]


def cross_validation_splits(table: PhotoTable, folds: int, seed: int = 0) -> Folds:
    """Grouped folds of every photo of a table."""
    if held_out_count(table):
        raise InputError(
            f'"{table.name}" has held-out parts, which folds would train on. Give its train part.'
        )
    table = table.readable()
    splits = [table.split(folds=folds, fold=fold, seed=seed, val=0) for fold in range(max(folds, 1))]
    if not all(len(split.test) for split in splits):
        raise InputError(f'"{table.name}" has too few independent photos or groups for {folds} folds.')
    return Folds(splits, table.split(seed=seed, val=0, test=0))


def _without_crops(table: PhotoTable, crops: Sequence[str]) -> PhotoTable:
    parsed = parse_labels(table.labels)
    named = {label for crop in crops for label in labels_of_crop(table.labels, str(crop), f'"{table.name}"')}
    return table.select(label for label in table.labels if label not in named or not parsed[label].crop)


def _capped_among(table: PhotoTable, source: PhotoTable, per_class: int | None, seed: int) -> PhotoTable:
    """Cap the classes of one source, and leave the other photos alone."""
    if per_class is None:
        return table
    theirs = set(source.paths)
    sample = table.take([path in theirs for path in table.paths]).cap(per_class, seed=seed)
    dropped = theirs - set(sample.paths)
    return table.take([path not in dropped for path in table.paths]).with_notes(*sample.notes)
