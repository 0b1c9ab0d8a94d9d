"""A torch network with its labels and preprocessing."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from leafzoo._utils.files import StrPath
from leafzoo._utils.parallel import map_in_threads
from leafzoo.checkpoints.calibration import Calibration
from leafzoo.checkpoints.config import ModelConfig
from leafzoo.checkpoints.folder import Checkpoint
from leafzoo.classifier.explain import grad_cam
from leafzoo.classifier.ood import Detector
from leafzoo.classifier.ood_layers import Novelty
from leafzoo.classifier.scorer import Scorer
from leafzoo.classifier.weights import describe_to_timm, load_network, require_working, save_classifier
from leafzoo.classifier.wrapping import config_of_module, require_logits
from leafzoo.datasets.duplicates.overlap import SeenPhotos
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError
from leafzoo.images import ImageSource
from leafzoo.images.preprocessing import IMAGENET_MEAN, IMAGENET_STD, Pixels, Preprocessing
from leafzoo.inference.candidates import threshold_of
from leafzoo.inference.explanation import CellMap
from leafzoo.inference.metadata import ExportMetadata
from leafzoo.inference.predictor import Photos, Predictor, Scores, each_photo
from leafzoo.models.backbone import BackboneWithHead, Features, Logits, backbone_of, head_of
from leafzoo.models.modes import evaluating
from leafzoo.transforms.normalize import Normalize, to_images


@dataclass(frozen=True)
class Transform:
    """A photo becomes a normalized tensor of shape (3, size, size). It pickles without the network."""

    preprocessing: Preprocessing

    def __call__(self, photo: ImageSource) -> Tensor:
        pixels = torch.from_numpy(self.preprocessing.pixels(photo))
        return Normalize(self.preprocessing)(to_images(pixels[None]))[0].contiguous()


class Classifier(nn.Module, Predictor):
    """What ``load_pretrained`` and ``Trainer.fit`` return: a Predictor, and a plain module in eval mode.

    Attributes:
        network: The architecture alone, as timm builds it.
        transform: Turns a photo into the tensor that ``forward`` takes.
        config: The labels, preprocessing and provenance that a checkpoint stores.
    """

    def __init__(
        self,
        network: nn.Module,
        config: ModelConfig,
        seen: SeenPhotos | None = None,
        detector: Detector | Novelty | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.config = config
        self.labels = config.labels
        self.preprocessing = config.preprocessing
        self.transform = Transform(config.preprocessing)
        self._seen = seen
        # Held outside the module's tree, so that it is no part of state_dict() and half() cannot round it.
        self._detector = {} if detector is None else {"module": detector}
        self._kept: tuple[Any, ...] = ()
        describe_to_timm(network, config)
        self.eval()

    @classmethod
    def from_module(
        cls,
        network: nn.Module,
        labels: Sequence[str],
        *,
        image_size: int = 224,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        **resizing: Any,
    ) -> Classifier:
        """Wrap a copy of a network from your own loop. ``leafzoo.calibrate`` is the next step.

        Args:
            network: It takes normalized images, and returns a logit for each label.
            labels: The class names, in the order of the logits.
            image_size: The side of its input.
            mean: What its training subtracted from pixels in 0..1. By default the one in a timm network's
                ``pretrained_cfg``, or else ImageNet's. Give ``(0, 0, 0)`` if it subtracted nothing.
            std: What it then divided by, likewise. Give ``(1, 1, 1)`` if it did not.
            **resizing: timm's ``interpolation``, ``crop_pct`` and ``crop_mode``. By default the whole photo
                is squashed, bilinearly.
        """
        names = tuple(map(str, labels))
        if isinstance(labels, str) or len(set(names)) != len(names):
            raise InputError("labels must be a list of distinct names, in the order of the logits.")
        published = getattr(network, "pretrained_cfg", {})
        mean = published.get("mean", IMAGENET_MEAN) if mean is None else mean
        std = published.get("std", IMAGENET_STD) if std is None else std
        try:
            preprocessing = Preprocessing(image_size, tuple(mean), tuple(std), **resizing)
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot prepare photos in this way: {error}.") from error
        network = copy.deepcopy(network.network if isinstance(network, Classifier) else network)
        require_logits(network, image_size, len(names))
        return cls(network, config_of_module(network, names, preprocessing))

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, network: nn.Module | None = None) -> Classifier:
        """What ``load_pretrained`` builds. ``network`` is filled in place of the stored architecture."""
        calibration = checkpoint.config.calibration
        detector: Detector | Novelty | None = None
        if calibration and calibration.cue_scales:
            detector = Detector.from_arrays(checkpoint.arrays())
        elif calibration and calibration.novelty_layers:
            detector = Novelty.from_arrays(checkpoint.arrays())
        model = cls(load_network(checkpoint, network), checkpoint.config, checkpoint.seen(), detector)
        require_working(model, checkpoint)
        return model

    @property
    def seen(self) -> SeenPhotos | None:
        return self._seen

    @property
    def all_photos_recorded(self) -> bool:
        return self.config.all_photos_recorded

    @property
    def is_calibrated(self) -> bool:
        return self.config.calibration is not None

    @property
    def candidate_threshold(self) -> float:
        return threshold_of(self.config.calibration)

    @property
    def descriptions(self) -> dict[str, Any]:
        return self.config.descriptions

    def forward(self, images: Tensor) -> Tensor:
        """The raw logits for a batch of transformed photos."""
        return self.network(images)

    @property
    def detector(self) -> Detector | None:
        """What tells "unknown". None for a model that is uncalibrated, or from a checkpoint before 0.3."""
        detector = self._detector.get("module")
        return detector if isinstance(detector, Detector) else None

    def with_calibration(
        self, calibration: Calibration, detector: Detector, seen: SeenPhotos | None = None
    ) -> Classifier:
        """A model that shares this one's network, and is calibrated. Earlier scores no longer describe it."""
        made = self.config.provenance
        config = replace(
            self.config,
            calibration=calibration,
            figures=None,
            provenance=made and replace(made, test_scores=None),
        )
        return Classifier(self.network, config, self.seen if seen is None else seen, detector)

    def scorer(self) -> Scorer:
        """The whole path from uint8 pixels to probabilities, as one module that shares the network."""
        return Scorer(self.network, self.config, self._detector.get("module"))

    def score_batch(self, prepared: Sequence[Pixels]) -> Scores:
        with self._inference() as device:
            # Kept, because finding the features of a bare module takes a forward pass.
            parts = (self.network, self.config)
            if self._kept[:2] != parts:
                self._kept = (*parts, self.scorer())
            scorer = self._kept[2]
            for part in (scorer.normalize, *self._detector.values()):
                part.to(device)
            heads = scorer(torch.from_numpy(np.stack(prepared)).to(device))
        return {name: scores.float().cpu().numpy() for name, scores in heads.items()}

    def outputs(self, pixels: Iterable[Pixels]) -> Iterator[tuple[Features, Logits]]:
        """The features and raw logits of photos that ``prepare`` gave, a batch at a time."""
        backbone = backbone_of(self.network, self.preprocessing.size)
        normalize = Normalize(self.preprocessing)
        remaining = iter(pixels)
        while batch := list(islice(remaining, self.batch_size)):
            with self._inference() as device:
                images = normalize.to(device).from_pixels(torch.from_numpy(np.stack(batch)).to(device))
                found = backbone.with_logits(images.contiguous())
            yield found

    def embed(self, photos: Photos) -> NDArray[np.float32]:
        """What the last layer sees of each photo, as an array of shape (photos, features) for scikit-learn.

        It takes whatever ``predict`` takes, and keeps the order. One photo gives one row. An unreadable one
        raises ``UnreadableImageError``, because a missing row would shift all later ones.
        """
        rows = []
        for features, _ in self.outputs(map_in_threads(self.prepare, each_photo(photos))):
            with self._inference():
                has_head = isinstance(self.network, BackboneWithHead)
                embedded = head_of(self.network).embed(features) if has_head else features.pooled
            rows.append(embedded.float().cpu().numpy())
        if not rows:
            raise InputError("there is no photo to embed.")
        return np.concatenate(rows)

    @contextmanager
    def _inference(self) -> Iterator[torch.device]:
        weight = next(self.parameters())
        is_half = weight.dtype in (torch.float16, torch.bfloat16)
        precision = torch.autocast(weight.device.type, weight.dtype) if is_half else nullcontext()
        with evaluating(self), torch.no_grad(), precision:
            yield weight.device

    def activation_map(self, pixels: Pixels, target: int) -> CellMap:
        return grad_cam(self.network, self.preprocessing, pixels, target)

    def save(self, folder: StrPath, *, dtype: Literal["float32", "float16"] = "float32") -> Path:
        """Write a checkpoint that timm loads too. A file that leafzoo did not write is never replaced.

        ``dtype="float16"`` halves the size, and rounds the stored weights.
        """
        folder = Path(folder).expanduser()
        arrays = {} if self.seen is None else self.seen.to_arrays()
        for detector in self._detector.values():
            arrays |= detector.to_arrays()
        save_classifier(folder, self.network, self.config, arrays, dtype)
        return folder

    def push_to_hub(self, repository: str, *, private: bool = True, replace: bool = False) -> str:
        """Publish the checkpoint to ``owner/name`` on the Hub in one commit, and return its address.

        Args:
            repository: It is created if need be, with the token of ``hf auth login``.
            private: Whether a new repository is private. An existing one stays as it is.
            replace: Allow replacing the model, or the card, that the repository has.
        """
        from leafzoo.checkpoints.hub import push_checkpoint

        with TemporaryDirectory() as folder:
            return push_checkpoint(self.save(folder), repository, private=private, replace=replace)

    def export(
        self,
        path: StrPath,
        *,
        int8: bool = False,
        data: PhotoTable | StrPath | None = None,
        hashes: bool = True,
        app: bool = False,
        batch_size: int | None = None,
    ) -> Path:
        """Write one ONNX file that takes uint8 RGB and returns probabilities.

        Args:
            path: The file to write, ending in ``.onnx``.
            int8: Store the weights in 8 bits, for a file of about a quarter of the size.
            data: Labelled photos for ``int8``. Activations are then rounded too where that is harmless, and
                the result is checked: if it answers worse, ``ExportError`` is raised and nothing is written.
            hashes: Keep the hashes of the training photos, with which ``evaluate`` leaves them out.
            app: Take one photo of any size, resize it in the graph, give the evidence and drop the hashes.
            batch_size: 1 fixes the batch at one photo, which NNAPI and Core ML need.
        """
        from leafzoo.export.file import export_onnx

        return export_onnx(
            self.exportable(),
            ExportMetadata.of(self),
            Path(path).expanduser(),
            seen=self.seen,
            int8=int8,
            data=data,
            hashes=hashes,
            app=app,
            batch_size=batch_size,
        )

    def exportable(self) -> Scorer:
        """A copy of the scorer as the exporter needs it: in eval mode, in float32 and on the CPU."""
        return copy.deepcopy(self).float().cpu().eval().scorer().cpu().eval()
