"""``extend``: teach a model more labels, or photos of a new site, without its training photos.

Embeddings that are drawn from each old label's stored Gaussian stand in for those photos. The last layers
learn the new photos while they keep the old model's answers on the drawn ones.
"""

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from leafzoo._utils import log
from leafzoo._utils.files import StrPath
from leafzoo._utils.text import counted
from leafzoo.checkpoints.calibration import Calibration
from leafzoo.checkpoints.config import Lineage, Provenance
from leafzoo.checkpoints.folder import CONFIG, require_savable
from leafzoo.classifier.calibration import HeldOutScores
from leafzoo.classifier.classifier import Classifier
from leafzoo.classifier.gaussians import Statistics
from leafzoo.classifier.ood import Detector
from leafzoo.classifier.replay import Replay, stored_statistics
from leafzoo.classifier.thresholds import conformal_quantile
from leafzoo.datasets import PhotoTable, load_dataset
from leafzoo.datasets.load import as_table
from leafzoo.errors import InputError, quoted
from leafzoo.evaluation import Evaluation, evaluate
from leafzoo.inference.predictor import NOVELTY
from leafzoo.labels import compare_labels, read_descriptions
from leafzoo.loading import load_pretrained
from leafzoo.models.architectures.probe_net import ProbeHead
from leafzoo.models.backbone import head_of
from leafzoo.models.devices import resolve_device
from leafzoo.models.heads import further_heads, relabel_heads
from leafzoo.models.registry import label_arguments
from leafzoo.training.build.frozen import FrozenBackbone
from leafzoo.training.build.starting_point import is_published, shareable_name
from leafzoo.training.calibrating import held_out_scores
from leafzoo.training.cross_validation import OutOfFold
from leafzoo.training.data.dataset import Indices
from leafzoo.training.data.prepare import RunData
from leafzoo.training.device import describe_device, frozen_dtype
from leafzoo.training.probe.features import Embeddings, FrozenEmbedding
from leafzoo.training.probe.folds import NEVER_SCORED, assign_folds
from leafzoo.training.probe.rehearsal import Rehearsal
from leafzoo.training.runs.provenance import record_scores

_SHARE_ANSWERED = 0.9
_MOST_PHOTOS = 20_000


@dataclass(frozen=True)
class Extension:
    """The extended model, its out-of-fold scores on the new photos, and its old labels' accuracy."""

    model: Classifier
    result: Evaluation | None
    before: float
    after: float
    measured_on: str

    def __str__(self) -> str:
        points = 100 * (self.after - self.before)
        change = f"{self.before:.1%} before and {self.after:.1%} now ({points:+.1f} points)"
        scores = self.result or "The new photos were not scored: each label needs two groups of them."
        return f"{scores}\n\nAccuracy on the old labels: {change}, measured on {self.measured_on}."


def extend(
    model: Classifier | StrPath,
    data: PhotoTable | StrPath,
    *,
    output: StrPath | None = None,
    check: PhotoTable | StrPath | None = None,
    about: StrPath | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Classifier:
    """A model that knows the labels of ``data`` as well as its own. ``model`` stays as it was.

    Args:
        model: A zoo name, a checkpoint or a loaded model. It may have been extended before.
        data: Photos of new labels, of the model's own labels from a new site, or of both.
        output: A new folder to save the model in.
        check: Photos of the old labels, on which to measure what changed. Without them it is measured on
            drawn embeddings, which are easier than field photos.
        about: A TOML file that describes your labels, and travels with the checkpoint.
        device: Where the backbone runs.
        seed: Seeds the folds and the drawn embeddings.
    """
    extension = extend_and_score(
        model, data, output=output, check=check, about=about, device=device, seed=seed
    )
    for line in filter(None, str(extension).splitlines()):
        log.info(line)
    return extension.model


def extend_and_score(
    source: Classifier | StrPath,
    photos: Any,
    *,
    output: StrPath | None,
    check: PhotoTable | StrPath | None,
    about: StrPath | None,
    device: str,
    seed: int,
) -> Extension:
    folder = None if output is None else _unused(Path(output).expanduser())
    name = "a loaded model" if isinstance(source, nn.Module) else shareable_name(str(source))
    parent = source if isinstance(source, nn.Module) else load_pretrained(source)
    statistics, detector, calibration = _what_extending_needs(parent, name)
    table = (as_table(photos) or load_dataset(photos)).for_training()
    data = RunData(table, table.take([]), parent.preprocessing, None, 0, seed, fewest_classes=1)
    if len(data.train) > _MOST_PHOTOS:
        raise InputError(f"extend takes {_MOST_PHOTOS:,} photos at most. Cap them, or train a model on all.")
    matched = compare_labels(data.labels, parent.labels)
    if matched.ambiguous:
        raise InputError(" ".join([*matched.notes, "Rename those folders, for instance with their crop."]))
    added = [label for label in data.labels if label not in matched.positions]
    labels = (*parent.labels, *added)
    descriptions = {} if about is None else read_descriptions(about, labels)
    log.info(f"Adding {counted(len(data.train), 'photo')} to {name}. New labels: {quoted(added) or 'none'}.")

    place = torch.device(resolve_device(device))
    network = copy.deepcopy(parent.network).float().to(place)
    embeddings = Embeddings(
        FrozenEmbedding(network, parent.preprocessing, frozen_dtype("auto", place)), data.train
    )
    everything, targets = np.arange(len(data.train)), data.train.targets(labels)
    values = torch.cat([rows for _, _, rows in embeddings.chunks(everything)])
    old_head = copy.deepcopy(head_of(network.cpu())).eval()
    values = old_head.norm(values) if isinstance(old_head, ProbeHead) else values
    relabel_heads(network, parent.labels, labels)
    rehearsal = Rehearsal(head_of(network), old_head, statistics, calibration.temperature, seed)

    def detector_with(rows: Indices) -> Detector:
        return Detector.fit(embeddings.features(rows), targets[rows], len(labels), earlier=detector)

    fold_of, folds, scored = assign_folds(data.train, 5, seed), [], []
    is_seen = data.train.seen_by(parent.seen)
    for fold in np.unique(fold_of[(fold_of != NEVER_SCORED) & ~is_seen]):
        others, rows = np.flatnonzero(fold_of != fold), np.flatnonzero((fold_of == fold) & ~is_seen)
        head = rehearsal.fit(values[others.tolist()], targets[others])
        outputs = [(found, head.logits_of(values[some])) for some, found, _ in embeddings.chunks(rows)]
        folds.append(held_out_scores(detector_with(others), labels, outputs, data.train, rows))
        scored.append(rows)
    head = rehearsal.fit(values, targets)
    held_out = HeldOutScores.join(folds) if folds else None

    config = replace(
        parent.config,
        labels=labels,
        model_args=parent.config.model_args | label_arguments(parent.config.architecture, labels),
        descriptions=parent.config.descriptions | descriptions,
        provenance=_provenance(parent, source, name, data, place),
    )
    model = Classifier(network, config, parent.seen | data.seen if parent.seen else data.seen)
    model = model.with_calibration(_widened(calibration, held_out), detector_with(everything))
    replay = Replay(model, targets, statistics)
    replay.add(values)
    model, result = replay.stored_in(model), None
    if held_out is not None:
        out_of_fold = OutOfFold(
            held_out, data.tables[0].take(np.concatenate(scored)), len(folds), int(is_seen.sum())
        )
        record_scores(model, result := out_of_fold.result(model, data.tables[0]))
    if check is None:
        change = (*rehearsal.accuracies(), "embeddings drawn from the model's statistics, not on photos")
    else:
        old, new = (evaluate(one, check) for one in (copy.deepcopy(parent).to(place), model.to(place)))
        change = (old.accuracy, new.accuracy, f"{counted(new.photos, 'photo')} of {new.data}")
    if folder is not None:
        model.save(folder)
    return Extension(model.cpu(), result, *change)


def _what_extending_needs(model: Any, name: str) -> tuple[Statistics, Detector, Calibration]:
    if not isinstance(model, Classifier):
        raise InputError(
            f'extend needs a checkpoint, and "{name}" is an export, an ensemble or a bare module.'
        )
    if (
        further_heads(model.network)
        or not FrozenBackbone(model.network, model.preprocessing, torch.float32).is_separable
    ):
        raise InputError(
            f'"{name}" does not end with a single last layer. Train on the old and new photos together.'
        )
    statistics, calibration = stored_statistics(model.config.extra_arrays), model.config.calibration
    if statistics is None or calibration is None or not isinstance(model.detector, Detector):
        raise InputError(
            f'"{name}" lacks the statistics of its labels, because it is uncalibrated or older than leafzoo '
            "0.3. Add them from its photos, with leafzoo.calibrate(model, train, val).save(folder)."
        )
    return statistics, model.detector, calibration


def _widened(calibration: Calibration, held_out: HeldOutScores | None) -> Calibration:
    """The head learned under the old temperature. The thresholds give way where the new photos need it."""
    if held_out is None:
        return calibration
    strain = conformal_quantile(held_out.scores(calibration)[NOVELTY], _SHARE_ANSWERED)
    thresholds = [calibration.candidate_threshold, held_out.calibration().candidate_threshold]
    return replace(
        calibration,
        novelty_threshold=calibration.novelty_threshold * max(1.0, strain),
        candidate_threshold=min((value for value in thresholds if value is not None), default=None),
        photos=calibration.photos + len(held_out.targets),
        rejected={},
    )


def _provenance(
    parent: Classifier, source: object, name: str, data: RunData, device: torch.device
) -> Provenance:
    models = [str(source)] if not isinstance(source, nn.Module) and is_published(str(source)) else []
    datasets = [info.name for info in data.tables[0].source_infos]
    return Provenance(
        recipe={"model": name},
        data=data.summary(),
        started_from=f"the trained model {name}, extended",
        hardware=describe_device(device),
        epochs_run=1,
        best_epoch=1,
        all_photos_recorded=parent.all_photos_recorded,
        lineage=Lineage(datasets, models=models) | parent.config.lineage,
    )


def _unused(folder: Path) -> Path:
    require_savable(folder)
    if (folder / CONFIG).exists() or (folder / "run.json").exists():
        raise InputError(f'"{folder}" holds a model already. Choose another output folder.')
    return folder
