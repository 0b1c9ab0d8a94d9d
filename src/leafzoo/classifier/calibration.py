"""Make confidence honest, and decide which photos are unknown and which labels cannot be ruled out.

It reads what a network made of the photos, never pixels, so stored features serve it too::

    detector = Detector.fit(train_outputs, train_targets, len(labels))
    held_out = HeldOutScores.of(detector, labels, val_outputs, val_targets)
    model = model.with_calibration(held_out.calibration(), detector)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from leafzoo.checkpoints.calibration import Calibration
from leafzoo.classifier.ood import CUES, Detector, Outputs, strangeness
from leafzoo.classifier.scorer import answer_logits, full_precision, further_scores
from leafzoo.classifier.thresholds import conformal_quantile, fit_candidate_threshold, fit_temperature
from leafzoo.inference.predictor import NOVELTY, PROBABILITIES, Scores

FEWEST_PHOTOS = 50
"""With fewer held-out photos, a model is better left uncalibrated."""
MOST_FITTING_PHOTOS = 4000
# Under 5% of new photos of one source should be unknown, with room for the luck of the validation part.
_SHARE_ANSWERED = 0.965
# Several sources hide more strange plants among them, so there it is under 10% of the field photos.
_SHARE_ANSWERED_OF_SEVERAL = 0.91
_SHARE_ANSWERED_OF_EACH = 0.88
_HARD_PHOTOS = 200
_HIGH = 0.9
# A model of several sources is taken to new sites, where it errs more than on any that it trained on.
_DOUBT_AT_A_NEW_SITE = 1.2


@dataclass(frozen=True)
class HeldOutScores:
    """A model's raw answers on photos that it did not train on. Each array has a row for each photo."""

    logits: NDArray[np.float32]
    further: Scores
    cues: NDArray[np.float32]
    targets: NDArray[np.int64]
    is_field: NDArray[np.bool_]
    sources: NDArray[np.str_]
    groups: tuple[object, ...]

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        detector: Detector,
        labels: Sequence[str],
        outputs: Outputs,
        targets: NDArray[np.int64],
        *,
        is_field: ArrayLike = True,
        sources: ArrayLike = "",
        groups: Sequence[object] | None = None,
    ) -> Self:
        """Score photos that neither the network nor ``detector`` was fitted on.

        Args:
            detector: It is moved to the device of the outputs.
            labels: The model's labels.
            outputs: What the network made of the photos.
            targets: Each photo's position in ``labels``.
            is_field: Which photos come from a field. Where enough do, the lab's have less say.
            sources: Each photo's dataset or site. The hardest stand in for a site that is new.
            groups: Each photo's leaf, plant or outing, or None for one that stands alone.
        """
        batches = []
        for features, logits in outputs:
            with full_precision(features.pooled.device.type):
                cues = detector.to(features.pooled.device)(features)
                batch = {"logits": answer_logits(logits, labels), "cues": cues, **further_scores(logits)}
            batches.append({name: values.cpu().numpy() for name, values in batch.items()})
        scores = _joined(batches)
        return cls(
            logits=scores.pop("logits"),
            cues=scores.pop("cues"),
            further=scores,
            targets=np.asarray(targets),
            is_field=np.broadcast_to(np.asarray(is_field, dtype=bool), len(targets)),
            sources=np.broadcast_to(np.asarray(sources, dtype=str), len(targets)),
            groups=(None,) * len(targets) if groups is None else tuple(groups),
        )

    @classmethod
    def join(cls, folds: Sequence[Self]) -> Self:
        """The out-of-fold scores of several models with the same labels, each under its own detector."""
        arrays = ("logits", "cues", "targets", "is_field", "sources")
        return cls(
            **{name: np.concatenate([getattr(fold, name) for fold in folds]) for name in arrays},
            further=_joined([fold.further for fold in folds]),
            groups=tuple(group for fold in folds for group in fold.groups),
        )

    def calibration(self) -> Calibration:
        """Fit the temperature, and the thresholds of "unknown" and of the candidates."""
        hard = self._hardest()
        temperature = fit_temperature(self.logits[hard], self.targets[hard])
        if len(self._field_sources()) > 1:
            temperature = round(temperature * _DOUBT_AT_A_NEW_SITE, 4)
        share = _SHARE_ANSWERED if len(np.unique(self.sources)) == 1 else _SHARE_ANSWERED_OF_SEVERAL
        scales = self._cue_scales(hard, share)
        strange = strangeness(torch.from_numpy(self.cues), scales).numpy()
        first_of_group = {group: row for row, group in enumerate(self.groups) if group is not None}
        groups = np.array([first_of_group.get(group, row) for row, group in enumerate(self.groups)])
        return Calibration(
            temperature=temperature,
            novelty_layers=[],
            novelty_threshold=self._novelty_threshold(strange, hard, share),
            photos=len(self.targets),
            candidate_threshold=fit_candidate_threshold(
                self._probabilities(temperature)[hard], self.targets[hard], groups[hard]
            ),
            cue_scales=scales,
        )

    def scores(self, calibration: Calibration | None) -> Scores:
        """What a model with this calibration, or with none, says of these photos."""
        if calibration is None:
            return {PROBABILITIES: self._probabilities(1.0), **self.further}
        strange = strangeness(torch.from_numpy(self.cues), calibration.cue_scales).numpy()
        return {
            PROBABILITIES: self._probabilities(calibration.temperature),
            NOVELTY: strange / np.float32(calibration.novelty_threshold),
            **self.further,
        }

    def _cue_scales(self, hard: NDArray[np.bool_], share: float) -> dict[str, list[float]]:
        """Each cue's median, and how far above it a high value lies.

        In an accurate model, the few mistakes are far more unlike than all other photos. Measured against the
        others, they would set the threshold beyond the reach of any distance.
        """
        highs = {"distance": _HIGH, "unlikeness": share}
        scales = {}
        for name, values in zip(CUES, self.cues[hard].T, strict=True):
            usual, high = np.quantile(values, [0.5, highs[name]]).tolist()
            scales[name] = [usual, max(high - usual, 1e-3)]
        return scales

    def _novelty_threshold(
        self, strange: NDArray[np.float32], hard: NDArray[np.bool_], share: float
    ) -> float:
        """The lowest that answers enough photos: of all, of the field, of the hardest and of each source."""
        sources = [self.sources == source for source in np.unique(self.sources)]
        promises = [
            (self.is_field, share),
            (hard, share),
            *((one, _SHARE_ANSWERED_OF_EACH) for one in sources),
        ]
        kept = [
            conformal_quantile(strange[rows], part) for rows, part in promises if rows.sum() >= FEWEST_PHOTOS
        ]
        # A little higher, so that rounding cannot tip the very photo that set it.
        return 1.0001 * max(conformal_quantile(strange, share), *kept, 1e-6)

    def _probabilities(self, temperature: float) -> NDArray[np.float32]:
        return (torch.from_numpy(self.logits) / temperature).softmax(dim=1).numpy()

    def _field_sources(self) -> list[NDArray[np.bool_]]:
        return [self.is_field & (self.sources == source) for source in np.unique(self.sources[self.is_field])]

    def _hardest(self) -> NDArray[np.bool_]:
        """The least accurate field sources. An easy one, however large, says little about a new site."""
        if self.is_field.sum() < FEWEST_PHOTOS:
            return np.ones(len(self.targets), dtype=bool)
        is_right = self.logits.argmax(axis=1) == self.targets
        chosen = np.zeros(len(self.targets), dtype=bool)
        for members in sorted(self._field_sources(), key=lambda members: is_right[members].mean()):
            if chosen.sum() < _HARD_PHOTOS:
                chosen |= members
        return chosen


def fitting_sample(
    targets: NDArray[np.int64], sources: ArrayLike = "", most: int = MOST_FITTING_PHOTOS
) -> NDArray[np.int64]:
    """The rows of the training photos to fit a detector on: equally many of each label in each source.

    A large lab source would otherwise teach the detector that field photos are strange.
    """
    source_numbers = np.unique(np.broadcast_to(np.asarray(sources), len(targets)), return_inverse=True)[1]
    shuffled = np.random.default_rng(0).permutation(len(targets))
    kinds = (targets * (source_numbers.max() + 1) + source_numbers)[shuffled]
    by_kind = np.argsort(kinds, kind="stable")
    rank_in_kind = np.arange(len(targets)) - np.searchsorted(kinds[by_kind], kinds[by_kind])
    return np.sort(shuffled[by_kind][np.argsort(rank_in_kind, kind="stable")[:most]])


def _joined(parts: Sequence[Scores]) -> Scores:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
