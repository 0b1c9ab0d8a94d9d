"""The last step of training: calibrate on the validation photos, or on out-of-fold predictions."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from leafzoo._utils.log import tracked
from leafzoo.classifier.calibrate import calibrate_on
from leafzoo.classifier.calibration import FEWEST_PHOTOS, HeldOutScores, fitting_sample
from leafzoo.classifier.classifier import Classifier
from leafzoo.classifier.ood import Detector, Outputs
from leafzoo.models.backbone import Features, Logits
from leafzoo.training.build.frozen import FrozenBackbone
from leafzoo.training.data.dataset import ImageDataset, Indices
from leafzoo.training.data.feature_store import FeatureStore
from leafzoo.training.data.prepare import RunData
from leafzoo.training.data.views import Views

_BATCH_SIZE = 64


class Calibrator:
    """Runs a trained model over photos. With ``frozen_dtype``, its backbone's output comes from the store."""

    def __init__(self, model: Classifier, frozen_dtype: torch.dtype | None) -> None:
        self._model = model
        frozen = frozen_dtype and FrozenBackbone(model.network, model.preprocessing, frozen_dtype)
        self._frozen = frozen if frozen and frozen.is_separable else None

    def calibrated(self, data: RunData, out_of_fold: HeldOutScores | None = None) -> Classifier:
        """With too few held-out photos, the model stays as it is: uncalibrated, and rejecting nothing."""
        scored: Callable[[Detector], HeldOutScores]
        if out_of_fold is not None:
            count, scored = len(out_of_fold.targets), lambda _: out_of_fold
        elif (val := data.val) and data.has_own_validation:
            known = np.flatnonzero(val.targets(self._model.labels) >= 0)
            count, scored = len(known), lambda detector: self.held_out(detector, val, known)
        else:
            return self._model
        if count < FEWEST_PHOTOS:
            return self._model
        rows, targets = self._sample(data.train)
        return calibrate_on(self._model, self.outputs(data.train.untransformed(), rows), targets, scored)

    def detector(self, train: ImageDataset) -> Detector:
        rows, targets = self._sample(train)
        return Detector.fit(self.outputs(train.untransformed(), rows), targets, len(self._model.labels))

    def held_out(self, detector: Detector, photos: ImageDataset, rows: Indices) -> HeldOutScores:
        return held_out_scores(detector, self._model.labels, self.outputs(photos, rows), photos, rows)

    def _sample(self, train: ImageDataset) -> tuple[Indices, Indices]:
        targets = train.targets(self._model.labels)
        rows = fitting_sample(targets, train.sources)
        return rows, targets[rows]

    def outputs(self, photos: ImageDataset, rows: Indices) -> Iterator[tuple[Features, Logits]]:
        batches = np.array_split(np.arange(len(rows)), -(-len(rows) // _BATCH_SIZE))
        if self._frozen is None:
            pixels = (photo for batch in batches for photo in photos.read(rows[batch]))
            yield from self._model.outputs(tracked(pixels, "Calibrating", len(rows)))
            return
        store = FeatureStore(self._frozen, Views(photos, rows))
        for stored in map(store.read, batches):
            features = self._frozen.unpack(stored)
            yield features, self._frozen.logits(stored, features)


def held_out_scores(
    detector: Detector, labels: Sequence[str], outputs: Outputs, photos: ImageDataset, rows: Indices
) -> HeldOutScores:
    return HeldOutScores.of(
        detector,
        labels,
        outputs,
        photos.targets(labels)[rows],
        is_field=photos.is_field[rows],
        sources=photos.sources[rows],
        groups=None if photos.table is None else photos.table.take(rows).groups,
    )
