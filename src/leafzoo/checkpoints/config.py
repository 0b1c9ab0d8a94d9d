"""The schema of ``config.json``: timm's keys at the top, and ours under ``leafzoo``."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from leafzoo._utils.formats import FORMATS, upgrade
from leafzoo.checkpoints.calibration import Calibration
from leafzoo.checkpoints.metrics import Metrics
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.version import __version__

FORMAT = FORMATS["checkpoint"].current
# The architecture of a bare nn.Module, which only its owner can build again.
UNREGISTERED = "unregistered"
UNCALIBRATED = 'This model is uncalibrated: its confidence may be too high, and it never answers "unknown".'


@dataclass(frozen=True)
class TrainingData:
    """What a model was trained on. Counts are per label."""

    name: str
    fingerprint: str
    train_counts: dict[str, int]
    val_counts: dict[str, int]
    split: str | None = None
    split_fingerprint: str | None = None
    notes: list[str] = field(default_factory=list)
    credit: str = ""


@dataclass(frozen=True)
class Lineage:
    """The published things that went into a model or its ancestors, whose licenses it inherits.

    Attributes:
        datasets: The names of published datasets.
        weights: The Hub repositories of pretrained weights, each with its license.
        models: Parents and teachers, by zoo name or ``hf-hub:`` address. Never a folder.
    """

    datasets: list[str] = field(default_factory=list)
    weights: dict[str, str] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)

    def __or__(self, other: Lineage) -> Lineage:
        return Lineage(
            list(dict.fromkeys([*self.datasets, *other.datasets])),
            self.weights | other.weights,
            list(dict.fromkeys([*self.models, *other.models])),
        )


@dataclass(frozen=True)
class Provenance:
    """How a model was made, and how it scored on its test part if it had one."""

    recipe: dict[str, Any]
    data: TrainingData
    started_from: str
    hardware: str
    epochs_run: int
    best_epoch: int
    test_scores: dict[str, Any] | None = None
    # False once the model or an ancestor has trained on a Dataset whose photos cannot be hashed.
    all_photos_recorded: bool = True
    leafzoo_version: str = __version__
    lineage: Lineage = field(default_factory=Lineage)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        parts = {"data": TrainingData(**stored["data"]), "lineage": Lineage(**stored.get("lineage", {}))}
        return cls(**{**stored, **parts})


@dataclass(frozen=True)
class ModelConfig:
    """Everything about a model but its weights, its seen photos and its statistics for "unknown".

    Attributes:
        descriptions: The maker's own description of each label.
        extra_arrays: Any further arrays that describe the trained model. They are saved, loaded and
            published with it, so they must say nothing of a single photo.
    """

    architecture: str
    labels: tuple[str, ...]
    preprocessing: Preprocessing
    model_args: dict[str, Any] = field(default_factory=dict)
    # Names of layers and the like, which timm needs to give the model a new head.
    timm_settings: dict[str, Any] = field(default_factory=dict)
    provenance: Provenance | None = None
    calibration: Calibration | None = None
    figures: Metrics | None = None
    descriptions: dict[str, dict[str, Any]] = field(default_factory=dict)
    extra_arrays: Mapping[str, np.ndarray] = field(default_factory=dict, compare=False, repr=False)

    @property
    def lineage(self) -> Lineage:
        return self.provenance.lineage if self.provenance else Lineage()

    def untrained(self, labels: tuple[str, ...], preprocessing: Preprocessing) -> ModelConfig:
        """What stays true of the model when it is trained further, on these labels."""
        return ModelConfig(
            self.architecture,
            labels,
            preprocessing,
            self.model_args,
            self.timm_settings,
            descriptions={label: text for label, text in self.descriptions.items() if label in labels},
        )

    @property
    def pretrained_cfg(self) -> dict[str, Any]:
        """The input and the names of layers, as timm states them."""
        preprocessing = asdict(self.preprocessing)
        size = preprocessing.pop("size")
        return {**self.timm_settings, "input_size": (3, size, size), **preprocessing}

    @property
    def all_photos_recorded(self) -> bool:
        return self.provenance is not None and self.provenance.all_photos_recorded

    def to_dict(self, checksums: dict[str, str]) -> dict[str, Any]:
        """The content of ``config.json``, given the SHA-256 of each file beside it."""
        return {
            "architecture": self.architecture,
            "num_classes": len(self.labels),
            "label_names": list(self.labels),
            "model_args": self.model_args,
            "pretrained_cfg": self.pretrained_cfg,
            "leafzoo": {
                "format": FORMAT,
                "sha256": checksums,
                "calibration": asdict(self.calibration) if self.calibration else None,
                "provenance": asdict(self.provenance) if self.provenance else None,
                "figures": asdict(self.figures) if self.figures else None,
                "descriptions": self.descriptions,
            },
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any], what: str = "the checkpoint") -> Self:
        """Read ours in any format, or that of a timm classifier with label names."""
        if "leafzoo" in stored:
            stored = upgrade("checkpoint", stored, stored["leafzoo"]["format"], what)
        settings, ours = stored["pretrained_cfg"], stored.get("leafzoo", {})
        _, height, width = settings["input_size"]
        if height != width:
            raise ValueError(f"its input of {height} x {width} pixels is not square")
        preprocessing = Preprocessing(
            size=height,
            mean=settings["mean"],
            std=settings["std"],
            interpolation=settings.get("interpolation", "bicubic"),
            crop_pct=settings.get("crop_pct", 0.875),
            crop_mode=settings.get("crop_mode", "center"),
        )
        made, calibration, figures = map(ours.get, ("provenance", "calibration", "figures"))
        return cls(
            architecture=stored["architecture"],
            labels=_labels(stored["label_names"], stored["num_classes"]),
            preprocessing=preprocessing,
            model_args=dict(stored.get("model_args") or {}),
            timm_settings=timm_settings(settings),
            provenance=Provenance.from_dict(made) if made else None,
            calibration=Calibration(**calibration) if calibration else None,
            figures=Metrics.from_dict(figures) if figures else None,
            descriptions=ours.get("descriptions", {}),
        )


def _labels(names: list[str] | dict[str, str], count: int) -> tuple[str, ...]:
    """timm takes a list, or a mapping from each class's number."""
    if isinstance(names, dict):
        if missing := [number for number in range(count) if str(number) not in names]:
            raise ValueError(f"label_names has no name for class {missing[0]}")
        names = [names[number] for number in sorted(names, key=int)]
    if len(set(names)) != len(names) or len(names) != count:
        raise ValueError(f"{len(set(names))} distinct label names for {count} classes")
    return tuple(names)


def building_arguments(model_args: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the arguments that would make timm read weights that a checkpoint names, from anywhere."""
    return {
        key: value
        for key, value in model_args.items()
        if not key.startswith("pretrained") and key not in ("checkpoint_path", "cache_dir", "num_classes")
    }


def timm_settings(pretrained_cfg: dict[str, Any]) -> dict[str, Any]:
    """Keep the keys of a timm ``pretrained_cfg`` that stay true after training, and no source of weights."""
    kept = ("first_conv", "classifier", "fixed_input_size")
    return {key: pretrained_cfg[key] for key in kept if pretrained_cfg.get(key)}
