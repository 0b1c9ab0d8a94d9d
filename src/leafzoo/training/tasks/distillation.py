"""Learn from a trained model's answers and features, as well as from the labels."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from leafzoo.errors import InputError
from leafzoo.labels import match_labels
from leafzoo.models.architectures.probe_net import ProbeHead
from leafzoo.models.backbone import Backbone, Features
from leafzoo.models.lesion_head import Standardize, crop_classes
from leafzoo.training.build.frozen import FrozenBackbone
from leafzoo.training.data.loader import Batch
from leafzoo.training.settings import TeacherSettings
from leafzoo.training.tasks.classification import Classification, Outcome, WholeNetwork
from leafzoo.training.tasks.losses import LabelLoss

# Beside the squared error of the patches, which starts at 1.
_POOLED_WEIGHT = 0.5
_EVIDENCE_WEIGHT = 0.25
_CROP_WEIGHT = 0.05


class Distillation(Classification):
    """The teacher's backbone has run once, on the whole photo. Its head answers for the augmented one.

    Args:
        columns: For the "label" and any "crop" logits, the teacher's position of each of the student's.
        matching: The loss on the features, if they are taught.
    """

    def __init__(
        self,
        student: Backbone,
        loss: LabelLoss,
        settings: TeacherSettings,
        teacher: FrozenBackbone,
        columns: Mapping[str, Sequence[int]],
        matching: FeatureMatching | None,
    ) -> None:
        super().__init__(WholeNetwork(student.network), loss)
        self._features_and_logits, self._settings, self._teacher = student.with_logits, settings, teacher
        self.matching = matching
        self._columns = {name: torch.tensor(found, device=teacher.device) for name, found in columns.items()}

    def forward(self, batch: Batch) -> Outcome:
        if batch.taught is None:
            return super().forward(batch)
        settings = self._settings
        with torch.autocast(batch.targets.device.type, enabled=False):
            taught = self._teacher.logits(*batch.taught)
            if isinstance(
                self._teacher.rest, ProbeHead
            ):  # It would misread patches that warping has smoothed.
                taught["label"] = self._teacher.logits(
                    batch.taught[0], self._teacher.unpack(batch.taught[0])
                )["label"]
        if self.matching is None:
            logits, matched = self.model(batch.inputs), torch.zeros((), device=batch.targets.device)
        else:
            features, logits = self._features_and_logits(batch.inputs)
            matched = self.matching(features, batch.taught[1])
            if "evidence" in logits and "evidence" in taught:
                matched = matched + _EVIDENCE_WEIGHT * _map_divergence(logits["evidence"], taught["evidence"])
            if "crop" in logits and "crop" in taught and "crop" in self._columns:
                # Their size tells an unknown crop, and a softmax would lose it.
                gap = logits["crop"].float() - taught["crop"][:, self._columns["crop"]]
                matched = matched + _CROP_WEIGHT * gap.var(dim=1, correction=0)
        ours, theirs = (
            (values.float() / settings.teacher_temperature).log_softmax(dim=1)
            for values in (logits["label"], taught["label"][:, self._columns["label"]])
        )
        divergence = functional.kl_div(ours, theirs, reduction="none", log_target=True).sum(dim=1)
        losses = (
            (1 - settings.teacher_weight) * self.loss(logits, batch.targets, batch.is_field)
            + settings.teacher_weight * settings.teacher_temperature**2 * divergence
            + settings.teacher_features * matched
        )
        return Outcome(losses, logits["label"])


class FeatureMatching(nn.Module):
    """The squared error of linear maps from the student's features to the teacher's, standardized.

    It is sized, and standardizes, by a sample of each one's features. The maps are not saved with the model.
    """

    def __init__(self, student: Features, teacher: Features) -> None:
        super().__init__()
        self.pooled = nn.Linear(student.pooled.shape[1], teacher.pooled.shape[1])
        self.grid = nn.Linear(student.grid.shape[1], teacher.grid.shape[1])
        self.pooled_norm, self.grid_norm = (
            Standardize(self.pooled.out_features),
            Standardize(self.grid.out_features),
        )
        self.pooled_norm.fit(teacher.pooled)
        self.grid_norm.fit(teacher.grid.movedim(1, -1).flatten(0, 2))
        for parameter in (*self.pooled.parameters(), *self.grid.parameters()):
            nn.init.zeros_(parameter)  # Random maps would wreck pretrained features at the first step.

    def forward(self, student: Features, teacher: Features) -> Tensor:
        patches = _resized(teacher.grid, student.grid).movedim(1, -1)
        pooled = self.pooled(student.pooled).float() - self.pooled_norm(teacher.pooled)
        grid = self.grid(student.grid.movedim(1, -1)).float() - self.grid_norm(patches)
        return _POOLED_WEIGHT * pooled.square().mean(dim=1) + grid.square().mean(dim=(1, 2, 3))


def teacher_columns(labels: Sequence[str], known: Sequence[str]) -> dict[str, list[int]]:
    positions = match_labels(labels, known)
    if missing := [label for label in labels if label not in positions]:
        raise InputError(f"the teacher does not know these labels: {', '.join(missing)}.")
    columns = {"label": [positions[label] for label in labels]}
    crops = crop_classes(labels)[0]
    crop_positions = match_labels(crops, crop_classes(known)[0])
    return columns | (
        {"crop": [crop_positions[crop] for crop in crops]} if len(crop_positions) == len(crops) else {}
    )


def _map_divergence(ours: Tensor, theirs: Tensor) -> Tensor:
    """Over the patches that the student was shown: it gives those hidden in training no weight."""
    target = _resized(theirs[:, None].float(), ours)[:, 0] * (ours > 0)
    target = target / target.sum(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    return functional.kl_div(ours.float().clamp(min=1e-12).log(), target, reduction="none").sum(dim=(1, 2))


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[-2:], mode="bilinear", antialias=True)
