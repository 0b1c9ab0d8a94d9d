"""``calibrate``: read a model's training and validation photos, and hand its outputs to the calibration."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafzoo._utils import log
from leafzoo._utils.parallel import map_in_threads
from leafzoo._utils.text import counted
from leafzoo.classifier.calibration import FEWEST_PHOTOS, HeldOutScores, fitting_sample
from leafzoo.classifier.classifier import Classifier
from leafzoo.classifier.ood import Detector, Outputs
from leafzoo.classifier.replay import Replay
from leafzoo.datasets import PhotoTable, load_dataset
from leafzoo.datasets.duplicates.overlap import SeenPhotos
from leafzoo.datasets.load import as_table
from leafzoo.datasets.readers.torch_dataset import DatasetAdapter, class_names
from leafzoo.errors import InputError, quoted
from leafzoo.images.preprocessing import Pixels
from leafzoo.labels.matching import match_labels
from leafzoo.models.backbone import Features, Logits


def calibrate(model: Classifier, train: Any, val: Any) -> Classifier:
    """A model on the same network, with honest confidence, candidates and "unknown". No weight changes.

    It also records the photos of tables and folders, so that ``evaluate`` never scores them.

    Args:
        model: From ``Classifier.from_module``, or a model whose weights you have changed.
        train: The photos that it trained on: a photo table, anything that ``load_dataset`` takes, or a
            Dataset of ``(image, target)`` that neither augments nor normalizes.
        val: At least 50 others, like those that it will meet. Copies and groups of training photos are
            left out, except from the part of an official split.
    """
    if not isinstance(model, Classifier):
        raise InputError(
            f"calibrate takes no bare {type(model).__name__}. Wrap it with Classifier.from_module."
        )
    if train is val:
        raise InputError("val must be other photos than train, or the model would trust itself too much.")
    known, held_out = _Photos.of(train, model, "train"), _Photos.of(val, model, "val")
    seen = SeenPhotos() if known.table is None else SeenPhotos.of(known.table)
    rows = held_out.rows
    if held_out.table is not None:
        if not held_out.table.official:
            rows = rows[~seen.overlap(held_out.table).any[rows]]
        if leaked := len(held_out.rows) - len(rows):
            log.warning(f"Left out of val: {counted(leaked, 'photo')} with a copy or a group in train.")
        seen |= SeenPhotos.of(held_out.table)
    if len(rows) < FEWEST_PHOTOS:
        raise InputError(
            f"calibration needs {FEWEST_PHOTOS} photos that were not trained on, and val has {len(rows)}."
        )
    sample = known.rows[fitting_sample(known.targets[known.rows], known.sources(known.rows))]
    table = None if held_out.table is None else held_out.table.take(rows)
    scored = partial(
        HeldOutScores.of,
        labels=model.labels,
        outputs=held_out.outputs(rows),
        targets=held_out.targets[rows],
        is_field=table is None or np.array(table.domains) == "field",
        sources=held_out.sources(rows),
        groups=None if table is None else table.groups,
    )
    recorded = seen if model.seen is None else model.seen | seen
    return calibrate_on(model, known.outputs(sample), known.targets[sample], scored, recorded or None)


def calibrate_on(
    model: Classifier,
    outputs: Outputs,
    targets: NDArray[np.int64],
    scored: Callable[[Detector], HeldOutScores],
    seen: SeenPhotos | None = None,
) -> Classifier:
    """One pass over the training photos' outputs fits "unknown" and the statistics for ``extend``."""
    replay = Replay(model, targets)
    detector = Detector.fit(replay.watch(outputs), targets, len(model.labels))
    return replay.stored_in(model.with_calibration(scored(detector).calibration(), detector, seen))


@dataclass(frozen=True)
class _Photos:
    """A table or a Dataset. A photo whose label the model lacks has the target -1."""

    model: Classifier
    data: PhotoTable | DatasetAdapter
    targets: NDArray[np.int64]

    @classmethod
    def of(cls, data: Any, model: Classifier, part: str) -> _Photos:
        table = load_dataset(data) if isinstance(data, str | os.PathLike) else as_table(data)
        if table is None:
            photos = DatasetAdapter(data, model.preprocessing, class_names(data) or model.labels)
            names = [photos.item(row)[1] for row in log.tracked(range(len(photos)), "Reading", len(photos))]
            return cls(model, photos, _targets(names, model.labels, part))
        table = table.readable()
        return cls(model, table, _targets([photo.label for photo in table.photos], model.labels, part))

    @property
    def table(self) -> PhotoTable | None:
        return self.data if isinstance(self.data, PhotoTable) else None

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.targets >= 0)

    def sources(self, rows: NDArray[np.int64]) -> list[str]:
        return (
            [""] * len(rows) if self.table is None else [name or "" for name in self.table.take(rows).sources]
        )

    def outputs(self, rows: NDArray[np.int64]) -> Iterator[tuple[Features, Logits]]:
        # A Dataset may not be safe in threads.
        pixels = map_in_threads(self._pixels, rows.tolist(), workers=1 if self.table is None else None)
        yield from self.model.outputs(log.tracked(pixels, "Calibrating", len(rows)))

    def _pixels(self, row: int) -> Pixels:
        if isinstance(self.data, PhotoTable):
            return self.model.prepare(self.data.paths[row])
        return self.data.read(row)[0]


def _targets(names: Sequence[str], labels: Sequence[str], part: str) -> NDArray[np.int64]:
    distinct = list(dict.fromkeys(names))
    positions = match_labels(distinct, labels)
    if not positions:
        raise InputError(f"{part} has no readable photo of the model's labels, which are {quoted(labels)}.")
    if unmatched := [name for name in distinct if name not in positions]:
        log.warning(f"Left out of {part}, because the model does not know them: {quoted(unmatched)}.")
    return np.array([positions.get(name, -1) for name in names], dtype=np.int64)
