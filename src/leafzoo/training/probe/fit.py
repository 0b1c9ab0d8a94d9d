"""Fit a probe: choose its penalty, and score and calibrate it, all on out-of-fold predictions."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from leafzoo._utils.text import counted
from leafzoo.classifier.calibration import FEWEST_PHOTOS, HeldOutScores, fitting_sample
from leafzoo.classifier.classifier import Classifier
from leafzoo.classifier.ood import Detector
from leafzoo.classifier.replay import Replay
from leafzoo.classifier.thresholds import fit_temperature
from leafzoo.errors import quoted
from leafzoo.imbalance import class_weights
from leafzoo.models.architectures.probe_net import ProbeHead
from leafzoo.models.backbone import Features, Logits
from leafzoo.training.calibrating import held_out_scores
from leafzoo.training.cross_validation import OutOfFold
from leafzoo.training.data.dataset import Indices
from leafzoo.training.data.prepare import RunData
from leafzoo.training.device import memory_in_use
from leafzoo.training.probe.features import Embeddings, FrozenEmbedding
from leafzoo.training.probe.folds import NEVER_SCORED, assign_folds
from leafzoo.training.probe.ridge import Ridge
from leafzoo.training.validation import validation_row

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_USUAL_PENALTY = 0.1
# Ridge's outputs differ by 1 at most, and logits by about this much.
_USUAL_SCALE = 8.0


class Probe:
    """Fits the head of ``frozen``'s network on the training photos, of which ``is_seen`` are never scored.

    Attributes:
        out_of_fold: The raw answers for the training photos, if any can be scored.
        row: The run's one row of history.
    """

    def __init__(
        self,
        frozen: FrozenEmbedding,
        data: RunData,
        is_seen: np.ndarray,
        *,
        weight_power: float,
        folds: int | None,
        seed: int,
    ) -> None:
        started, train, self._frozen, self._data = time.perf_counter(), data.train, frozen, data
        assert isinstance(frozen.head, ProbeHead)
        self._head, self._targets = frozen.head, train.targets(data.labels)
        self._train = Embeddings(frozen, train)
        balance = class_weights(self._targets, power=weight_power, sample_weight=train.weights).numpy()
        ridge = Ridge(self._train, self._targets, train.weights * balance[self._targets], len(data.labels))

        # With few photos, each fold's model should lack as few as possible.
        fold_of = assign_folds(train, folds or (10 if len(train) <= 500 else 5), seed)
        if unscored := sorted(set(data.labels) - {train.names[row] for row in np.flatnonzero(fold_of >= 0)}):
            data.notes.append(
                f"Left unscored, because each has a single photo or group: {quoted(unscored)}. "
                "Add photos of other plants, to learn how well these are recognized."
            )
        held = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of[fold_of != NEVER_SCORED])]
        held = [rows for rows in held if not is_seen[rows].all()]
        scored = [rows[~is_seen[rows]] for rows in held]
        outputs = [
            ridge.outputs(ours, ridge.solve(PENALTIES, rows)) for rows, ours in zip(held, scored, strict=True)
        ]
        self._scored = np.concatenate([np.empty(0, dtype=np.int64), *scored])
        choice, scale = _choose(torch.cat(outputs, dim=1), self._targets[self._scored]) if held else _usual()
        self.penalty = PENALTIES[choice]
        self._install(ridge, scale)

        def answers(rows: Indices, ours: Indices, found: Tensor) -> HeldOutScores:
            detector = self._detector(np.setdiff1d(np.arange(len(train)), rows))
            chunks = zip(self._train.features(ours), found[choice].split(1024), strict=True)
            outputs = ((features, {"label": scale * logits}) for (features, _), logits in chunks)
            return held_out_scores(detector, data.labels, outputs, train, ours)

        self.out_of_fold = None
        if held:
            table = None if train.is_uncached or train.table is None else train.table.take(self._scored)
            scores = HeldOutScores.join(list(map(answers, held, scored, outputs, strict=True)))
            self.out_of_fold = OutOfFold(scores, table, len(held), int(is_seen.sum()))
        self.detector = self._detector(np.arange(len(train)))
        known = (
            np.flatnonzero(data.val.targets(data.labels) >= 0) if data.val else np.empty(0, dtype=np.int64)
        )
        self._val = self.answers(Embeddings(frozen, data.val), known) if data.val else None
        self.row = self._history_row(time.perf_counter() - started)

    def summary(self) -> str:
        how = (
            f"chosen on {counted(len(self._scored), 'out-of-fold prediction')}"
            if self.out_of_fold
            else "the usual one"
        )
        return f"Fitted a linear head on frozen features. Its ridge penalty is {self.penalty:g}, {how}."

    def answers(self, embeddings: Embeddings, rows: Indices) -> HeldOutScores:
        """The fitted model's raw answers for other photos."""
        return held_out_scores(
            self.detector, self._data.labels, self._outputs(embeddings, rows), embeddings.photos, rows
        )

    def calibrated(self, model: Classifier) -> Classifier:
        """On the validation photos if there are enough, and else on the out-of-fold predictions too."""
        parts = [self._val] if self._val and self._data.has_own_validation else []
        if self.out_of_fold and sum(len(part.targets) for part in parts) < FEWEST_PHOTOS:
            parts.append(self.out_of_fold.scores)
        if sum(len(part.targets) for part in parts) >= FEWEST_PHOTOS:
            model = model.with_calibration(HeldOutScores.join(parts).calibration(), self.detector)
        rows = fitting_sample(self._targets, self._data.train.sources)
        replay = Replay(model, self._targets[rows])
        for _, _, values in self._train.chunks(rows):
            replay.add(self._head.norm(values))
        return replay.stored_in(model)

    @torch.no_grad()
    def _install(self, ridge: Ridge, scale: float) -> None:
        weight, bias = ridge.layer(ridge.solve((self.penalty,))[0])
        state = {
            "norm.mean": ridge.mean,
            "norm.std": ridge.std,
            "linear.weight": scale * weight,
            "linear.bias": scale * bias,
        }
        self._head.load_state_dict(state, strict=False)
        # The attention stays with the backbone, on its device.
        self._head.norm.cpu(), self._head.linear.cpu()

    def _detector(self, rows: Indices) -> Detector:
        rows = rows[fitting_sample(self._targets[rows], self._data.train.sources[rows])]
        return Detector.fit(self._train.features(rows), self._targets[rows], len(self._data.labels))

    @torch.no_grad()
    def _outputs(self, embeddings: Embeddings, rows: Indices) -> Iterator[tuple[Features, Logits]]:
        for _, features, values in embeddings.chunks(rows):
            yield features, {"label": self._head.classify(self._head.norm(values))}

    def _history_row(self, seconds: float) -> dict[str, float]:
        logits = torch.cat(
            [found["label"] for _, found in self._outputs(self._train, np.arange(len(self._targets)))]
        )
        targets = torch.from_numpy(self._targets)
        row = {
            "epoch": 1,
            "penalty": self.penalty,
            "train_loss": functional.cross_entropy(logits, targets).item(),
            "train_accuracy": (logits.argmax(dim=1) == targets).float().mean().item(),
        }
        if held_out := self._val or (self.out_of_fold.scores if self.out_of_fold else None):
            logits, targets = torch.from_numpy(held_out.logits), torch.from_numpy(held_out.targets)
            row |= validation_row(
                functional.cross_entropy(logits, targets, reduction="none"), logits.argmax(1), targets
            )
        return row | {"seconds": round(seconds, 2), "memory_mb": memory_in_use(self._frozen.device)}


def _choose(outputs: Tensor, targets: Indices) -> tuple[int, float]:
    """The penalty, and the scale of the logits, under which the out-of-fold labels are most likely."""
    if len(targets) < 10:
        return _usual()
    scales = [_USUAL_SCALE / fit_temperature((_USUAL_SCALE * found).numpy(), targets) for found in outputs]
    losses = [
        functional.cross_entropy(scale * found, torch.from_numpy(targets))
        for scale, found in zip(scales, outputs, strict=True)
    ]
    best = int(np.argmin(losses))
    return best, scales[best]


def _usual() -> tuple[int, float]:
    return PENALTIES.index(_USUAL_PENALTY), _USUAL_SCALE
