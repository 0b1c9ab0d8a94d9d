"""The modules that surround a network. Prediction runs them, and export writes them out whole."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from leafzoo.checkpoints.calibration import Calibration
from leafzoo.checkpoints.config import ModelConfig
from leafzoo.classifier.ood import Detector, strangeness
from leafzoo.classifier.ood_layers import Novelty, normalize_features
from leafzoo.inference.predictor import NOVELTY, PROBABILITIES
from leafzoo.labels import head_classes
from leafzoo.models.backbone import Logits, backbone_of
from leafzoo.models.heads import all_heads
from leafzoo.models.hooks import capture_features
from leafzoo.transforms.normalize import Normalize

# Clamp to it, and never add it: the ONNX exporter drops an addition of under 1e-8.
_TINY = 1e-30
_EVIDENCE = "evidence"
# The crop's logit is already a part of each label's.
_NO_ANSWERS = ("label", "crop", _EVIDENCE)


class Scorer(nn.Module):
    """uint8 RGB in; calibrated probabilities, any further heads, the evidence and the novelty out."""

    def __init__(
        self, network: nn.Module, config: ModelConfig, detector: Detector | Novelty | None = None
    ) -> None:
        super().__init__()
        self.normalize = Normalize(config.preprocessing)
        self.network = network
        self.detector = detector
        self.backbone = (
            backbone_of(network, config.preprocessing.size) if isinstance(detector, Detector) else None
        )
        self._labels = config.labels
        self._calibration = config.calibration or Calibration(1.0, [], 1.0, photos=0)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        # A user's network may call view(), which fails on the channels-last layout of the pixels.
        logits, strange = self._run(self.normalize.from_pixels(pixels).contiguous())
        answer = answer_logits(logits, self._labels) / self._calibration.temperature
        scores = {PROBABILITIES: answer.softmax(dim=1), **further_scores(logits)}
        if strange is not None:
            scores[NOVELTY] = strange / self._calibration.novelty_threshold
        if _EVIDENCE in logits:
            scores[_EVIDENCE] = logits[_EVIDENCE].float()
        return scores

    def _run(self, images: Tensor) -> tuple[Logits, Tensor | None]:
        if self.detector is None:
            return all_heads(self.network, images), None
        if self.backbone is not None:
            features, logits = self.backbone.with_logits(images)
            with full_precision(images.device.type):
                return logits, strangeness(self.detector(features), self._calibration.cue_scales)
        layers = self._calibration.novelty_layers
        with capture_features(self.network, layers) as features_by_layer:
            logits = all_heads(self.network, images)
        with full_precision(images.device.type):
            distance = self.detector(normalize_features([features_by_layer[name] for name in layers]))
        if weight := self._calibration.energy_weight:
            distance = distance * (-weight * logits["label"].float().logsumexp(dim=1)).exp()
        return logits, distance


def answer_logits(logits: Logits, labels: Sequence[str]) -> Tensor:
    """The logits that decide the label: the label head's, which a species head overrules."""
    answer = logits["label"].float()
    if "species" not in logits:
        return answer
    crop_of_label = torch.tensor(head_classes("species", labels)[1], device=answer.device)
    joint = _follow_species(answer.softmax(dim=1), logits["species"].float().softmax(dim=1), crop_of_label)
    return joint.clamp(min=_TINY).log()


def further_scores(logits: Logits) -> dict[str, Tensor]:
    """The probabilities of the heads that give an answer of their own."""
    return {name: values.float().softmax(dim=1) for name, values in logits.items() if name not in _NO_ANSWERS}


def full_precision(device: str) -> AbstractContextManager[object]:
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()


def _follow_species(labels: Tensor, species: Tensor, crop_of_label: Tensor) -> Tensor:
    """Let only the predicted crop's labels win, without dropping the doubt about that crop.

    Each crop's probability is shared among its labels. Other crops are then scaled down, as far as is
    needed for their labels to stay below the winner.
    """
    same_crop = (crop_of_label[:, None] == crop_of_label).float()
    labels = labels.clamp(min=_TINY)
    joint = species[:, crop_of_label] * labels / (labels @ same_crop)
    is_predicted = (crop_of_label == species.argmax(dim=1, keepdim=True)).float()
    winner, rival = ((joint * mask).amax(dim=1, keepdim=True) for mask in (is_predicted, 1 - is_predicted))
    joint = joint * (
        is_predicted + (1 - is_predicted) * (0.99 * winner / rival.clamp(min=_TINY)).clamp(max=1)
    )
    return joint / joint.sum(dim=1, keepdim=True)
