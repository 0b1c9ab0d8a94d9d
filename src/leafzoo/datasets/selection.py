"""Which photos an experiment takes from a dataset, and how it splits them: a recipe's ``[data]`` table."""

from dataclasses import dataclass, replace
from typing import Literal

from leafzoo.datasets.loading import load_dataset
from leafzoo.datasets.split import Split, build_split
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError
from leafzoo.files import StrPath
from leafzoo.settings import Settings, within

_STOPPED_ON_TEST = (
    "The CCMT study's protocol was used: the scored photos also chose the epoch, which flatters."
)


@dataclass(frozen=True)
class Selection(Settings):
    """The subset, task and split of an experiment.

    Attributes:
        classes: The labels to keep, or ``"study"`` for the CCMT study's.
        crop: Keep one crop's photos.
        task: Learn the full ``"label"``, the ``"species"``, or diseased against healthy (``"health"``).
        max_per_class: A seeded cap on each class.
        max_samples: A stratified cap on all photos.
        train_per_class: A seeded cap on each class of the training part alone.
        split: ``"grouped"``, ``"official"`` or a split file. By default your own parts are kept and made
            leak-free, and anything else gets the grouped split.
        fold: The fold to test on, counted from 0.
        folds: The number of folds of a grouped cross-validation.
        val: The share of the photos to validate on.
        test: The share of the photos to test on.
        stop_on_test: The CCMT study's protocol: the test part picks the epoch, which flatters its score.
    """

    classes: list[str] | Literal["all", "study"] = "all"
    crop: str | None = None
    task: Literal["label", "species", "health"] = "label"
    max_per_class: int | None = within(None, 1)
    max_samples: int | None = within(None, 1)
    train_per_class: int | None = within(None, 1)
    split: str | None = None
    fold: int = within(0, 0)
    folds: int | None = within(None, 2)
    val: float = within(0.15, 0, 0.9)
    test: float = within(0.15, 0, 0.9)
    stop_on_test: bool = False

    def load(self, data: PhotoTable | StrPath, root: StrPath | None = None, *, seed: int = 0) -> PhotoTable:
        """The chosen photos of a table, or of anything that ``load_dataset`` takes."""
        if isinstance(data, PhotoTable):
            table = data
        else:
            table = (
                load_dataset(data, root, classes="study")
                if self.classes == "study"
                else load_dataset(data, root)
            )
        if isinstance(self.classes, list):
            table = table.select(map(str, self.classes))
        if self.crop is not None:
            table = table.for_crop(self.crop)
        if self.task != "label":
            table = table.species() if self.task == "species" else table.health()
        if self.max_per_class or self.max_samples:
            table = table.cap(self.max_per_class, self.max_samples, seed)
        return table

    def cut(self, table: PhotoTable, *, seed: int = 0) -> Split:
        """Split the table that ``load`` gave."""
        split = self._split(table, seed, 0 if self.stop_on_test else self.val)
        if self.train_per_class or self.stop_on_test:
            train, val, test = split
            train = train + val if self.stop_on_test else train
            train = train.cap(self.train_per_class, seed=seed) if self.train_per_class else train
            val = val.take([]) if self.stop_on_test else val
            parts = [
                name for name, part in (("train", train), ("val", val), ("test", test)) for _ in part.photos
            ]
            notes = [_STOPPED_ON_TEST] if self.stop_on_test else []
            split = build_split(train + val + test, parts, split.name, notes, official=test.official)
        return replace(split, val=replace(split.test, part="val")) if self.stop_on_test else split

    def _split(self, table: PhotoTable, seed: int, val: float) -> Split:
        if self.split is None and self.folds is None:
            if self.fold:
                raise InputError(f'fold {self.fold} needs the "official" split, or a number of folds.')
            return table.default_split(seed=seed, val=val, test=self.test)
        return table.split(
            self.split or "grouped", fold=self.fold, folds=self.folds, seed=seed, val=val, test=self.test
        )
