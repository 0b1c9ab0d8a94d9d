"""The training and validation photos of a run, checked and described."""

from collections.abc import Callable, Sequence
from typing import Any

from leafzoo._utils.text import counted
from leafzoo.checkpoints.config import TrainingData
from leafzoo.datasets.duplicates.overlap import SeenPhotos
from leafzoo.datasets.load import as_table
from leafzoo.datasets.readers.torch_dataset import NOT_CHECKED
from leafzoo.datasets.registry import list_datasets
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.training.data.dataset import ImageDataset


class RunData:
    """Without ``val``, a table gives up a part of its own, by group; another Dataset is not validated.

    Attributes:
        labels: The labels that have training photos.
        notes: Caveats that go into the checkpoint.
        has_own_validation: False if the validation photos are trained on, and so cannot calibrate.
        tables: The parts that came as tables.
        seen: Their photos.
    """

    def __init__(
        self,
        train: Any,
        val: Any,
        preprocessing: Preprocessing,
        labels: Sequence[str] | None,
        val_share: float,
        seed: int,
        transform: Callable[[Any], Any] | None = None,
        fewest_classes: int = 2,
    ) -> None:
        self.notes: list[str] = []
        self.has_own_validation = val is not train
        train_table, val_table = as_table(train), as_table(val)
        if train_table is not None and labels is not None:
            raise InputError(
                "labels= names the targets of another Dataset. A photo table has its own labels."
            )
        if train_table is not None and not len(train_table.readable()):
            raise InputError(f'"{train_table.name}" has no readable photo to train on.')
        if train_table is not None and val is None:
            train_table, val_table, _ = train_table.default_split(seed=seed, val=val_share, test=0)
        if train_table is not None:
            train = train_table = train_table.for_training()
        if val_table is not None:
            val = val_table = val_table.for_training()
            if train_table is not None and not _are_parts(train_table, val_table):
                val = self._without_overlap(train_table, val_table.readable())
        self.train = ImageDataset(train, preprocessing, labels)
        self.val = None if val is None else ImageDataset(val, preprocessing, labels)
        self.labels = self.train.labels
        if len(self.labels) < fewest_classes:
            found = f'only "{self.labels[0]}"' if self.labels else "none"
            raise InputError(
                f"training needs readable photos of two classes or more, and found {found}. Add another "
                "class, such as healthy leaves, or add this one to a model with `leafzoo extend`."
            )
        if transform is not None:
            self.train = self.train.transformed(transform)
        self.tables = tables = [part.table for part in self.parts if part.table is not None]
        self.seen = SeenPhotos.of(*tables)
        self.is_all_recorded = len(tables) == len(self.parts)
        self.notes = [*dict.fromkeys(note for table in tables for note in table.notes), *self.notes]
        if not self.is_all_recorded:
            self.notes.append(f"{NOT_CHECKED}: only photo tables are hashed.")
        self._note_gaps()

    @property
    def parts(self) -> list[ImageDataset]:
        return [self.train] if self.val is None else [self.train, self.val]

    def _without_overlap(self, train: PhotoTable, val: PhotoTable) -> PhotoTable:
        repeated = SeenPhotos.of(train).overlap(val).any
        if len(val) and repeated.all():
            self.has_own_validation = False
            self.notes.append(
                "Every validation photo is in the training part too, so validation scores flatter."
            )
        elif repeated.any():
            self.notes.append(
                f"Left out {counted(int(repeated.sum()), 'validation photo')} tied to the training part."
            )
            return val.take(~repeated)
        return val

    def _note_gaps(self) -> None:
        if unreadable := sum(len(part.unreadable) for part in self.parts):
            self.notes.append(
                f"Left out {counted(unreadable, 'unreadable file')} from training and validation."
            )
        if not self.val:
            return
        unmatched = self.val.targets(self.labels) < 0
        if unmatched.all():
            raise InputError("the validation photos share no label with the training photos.")
        if unmatched.any():
            names = sorted({name for name, skipped in zip(self.val.names, unmatched, strict=True) if skipped})
            self.notes.append(f"Not validated, for lack of training photos: {', '.join(names)}.")

    def summary(self) -> TrainingData:
        table = self.train.table
        return TrainingData(
            name="a Dataset" if table is None else _name_of(table),
            fingerprint=self.train.fingerprint,
            train_counts={label: self.train.counts[label] for label in self.labels},
            val_counts={}
            if self.val is None
            else {label: self.val.counts[label] for label in self.val.labels},
            split=None if table is None else table.split_name,
            split_fingerprint=None if table is None else table.split_fingerprint,
            notes=self.notes,
            credit="" if table is None else table.credit,
        )


def _name_of(table: PhotoTable) -> str:
    """Without a published source that has no photo left, which a card would take for the user's own."""
    parts = table.name.split("+")
    emptied = set() if None in table.sources else set(list_datasets()) - set(table.sources)
    return "+".join(part for part in parts if part not in emptied) or table.name


def _are_parts(train: PhotoTable, val: PhotoTable) -> bool:
    """Whether one split gave both, which has then dealt with their overlap or stated it."""
    return (
        train.part != val.part
        and train.split_fingerprint is not None
        and train.split_fingerprint == val.split_fingerprint
    )
