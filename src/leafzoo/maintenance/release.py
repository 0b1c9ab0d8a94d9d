"""Bundle a finished run as a zoo model, refit and check it there, and move it to the Hub."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add as joined
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors.numpy import load_file

from leafzoo.checkpoints.config import ModelConfig
from leafzoo.checkpoints.folder import ARRAYS, CONFIG, WEIGHTS, Checkpoint, open_checkpoint, sha256
from leafzoo.checkpoints.hub import fetch_checkpoint, fetch_file, push_checkpoint
from leafzoo.classifier.calibrate import calibrate
from leafzoo.classifier.classifier import Classifier
from leafzoo.errors import InputError
from leafzoo.evaluation.latency import latency_ms
from leafzoo.inference.predictor import Predictor
from leafzoo.loading import Engine, load_checkpoint, load_classifier
from leafzoo.maintenance.copies import Copies
from leafzoo.maintenance.measure import differences, measured
from leafzoo.models.devices import resolve_device
from leafzoo.models.registry import architecture_defaults, backbone_name
from leafzoo.training.recipe import Recipe
from leafzoo.training.recipe_files import list_recipes
from leafzoo.training.run_dir import ADAPTERS, SPLIT
from leafzoo.zoo.catalog import Pin, ZooModel
from leafzoo.zoo.files import Tensors, open_zoo_model, without_backbone, write_tensors
from leafzoo.zoo.locate import HUB_PREFIX

_GPU_BATCH = 128
_TIMED_ROUNDS = 7


@dataclass(frozen=True)
class Bench:
    """Where models are scored: on which copies of the datasets, which engine and which device."""

    copies: Copies
    engine: Engine = "auto"
    device: str = "cpu"

    def predictor(self, checkpoint: Checkpoint) -> Predictor:
        if self.engine == "onnx" or resolve_device(self.device) == "cpu":
            return load_checkpoint(checkpoint, self.engine)
        return self.classifier(checkpoint)

    def classifier(self, checkpoint: Checkpoint) -> Classifier:
        model = load_classifier(checkpoint).to(resolve_device(self.device))
        if next(model.parameters()).is_cuda:
            model.batch_size = _GPU_BATCH
            # TF32 would tip some photos, and a card's figures must check out on a CPU.
            torch.backends.cudnn.allow_tf32 = False
        return model


def add(
    folder: Path,
    run: Path,
    bench: Bench,
    description: str,
    *,
    notes: Sequence[str] = (),
    improvement: str = "",
    head_only: bool = False,
) -> ZooModel:
    """Measure a run, and make ``folder`` its entry."""
    checkpoint = open_checkpoint(run, str(run))
    config = checkpoint.config
    recipe_name, recipe = _shipped_recipe(config)
    if config.figures is None:
        raise InputError("a zoo model must come from a run that scored a test part.")
    backbone = _pin_backbone(backbone_name(recipe.model, recipe.model_args)) if head_only else None
    figures = replace(config.figures, name=folder.name, notes=list(notes), improvement=improvement)
    splits = bench.copies.splits(config, run / SPLIT)
    config = measured(replace(config, figures=figures), bench.predictor(checkpoint), splits, bench.copies)
    adapters = load_file(run / ADAPTERS) if (run / ADAPTERS).exists() else {}
    model = _bundle(
        ZooModel(folder, description, recipe_name, backbone), replace(checkpoint, config=config), adapters
    )
    shutil.copyfile(run / SPLIT, folder / SPLIT)
    return model


def refit(model: ZooModel, bench: Bench) -> ZooModel:
    """Fit calibration and "unknown" anew from the stored split, and measure again. No weight changes."""
    _require_bundled(model)
    config = model.config
    assert config.figures is not None
    splits = bench.copies.splits(config, model.folder / SPLIT)
    train, val, _ = (reduce(joined, parts) for parts in zip(*splits.values(), strict=True))
    fitted = calibrate(bench.classifier(open_zoo_model(model)), train, val)
    # The field benchmark was of the old calibration.
    fitted.config = replace(fitted.config, figures=replace(config.figures, benchmark=[]))
    return _measure_and_bundle(model, fitted, bench)


def measure(model: ZooModel, bench: Bench) -> ZooModel:
    """Put fresh figures on a model's card, as a change to the statistics needs. No answer changes."""
    _require_bundled(model)
    return _measure_and_bundle(model, load_classifier(open_zoo_model(model)), bench)


def _measure_and_bundle(entry: ZooModel, model: Classifier, bench: Bench) -> ZooModel:
    assert model.config.figures is not None
    config = replace(model.config, figures=replace(model.config.figures, name=entry.name))
    splits = bench.copies.splits(config, entry.folder / SPLIT)
    adapters = {name: part for name, part in load_file(entry.folder / WEIGHTS).items() if ".lora_" in name}
    with TemporaryDirectory() as folder:
        whole = open_checkpoint(model.save(folder, dtype="float16"), entry.name)
        config = measured(config, bench.predictor(whole), splits, bench.copies)
        return _bundle(entry, replace(whole, config=config), adapters)


def check(model: ZooModel, bench: Bench) -> list[str]:
    """Measure a model again, and name each figure that differs from its card."""
    splits = bench.copies.splits(model.config, model.folder / SPLIT)
    found = measured(model.config, bench.predictor(open_zoo_model(model)), splits, bench.copies)
    return differences(model.config, found)


def record_latencies(models: Sequence[ZooModel], hardware: str) -> dict[str, float]:
    """Time bundled models, and put each one's best round on its card.

    They take turns, because a busy spell of a shared host would otherwise fall on some of them alone.
    """
    for model in models:
        _require_bundled(model)
    predictors = [load_checkpoint(open_zoo_model(model), "onnx") for model in models]
    rounds = [[latency_ms(predictor, repeats=50) for predictor in predictors] for _ in range(_TIMED_ROUNDS)]
    best = {model.name: round(min(times), 1) for model, *times in zip(models, *rounds, strict=True)}
    for model in models:
        update_card(model, latency_ms=best[model.name], timed_on=hardware)
    return best


def update_card(model: ZooModel, **changes: Any) -> None:
    """Change some fields of a bundled model's ``Metrics``."""
    _require_bundled(model)
    bundled = open_checkpoint(model.folder, model.name)
    assert bundled.config.figures is not None
    config = replace(bundled.config, figures=replace(bundled.config.figures, **changes))
    write_tensors(model.folder, replace(bundled, config=config), bundled.weights())


def publish(model: ZooModel, owner: str, *, replace_existing: bool = False) -> ZooModel:
    """Push a model to a public repository. Its bundled weights go only once it has been pulled back whole."""
    if model.published:
        return model
    repository = f"{owner}/{model.name}"
    address = push_checkpoint(open_zoo_model(model), repository, private=False, replace=replace_existing)
    pulled = fetch_checkpoint(address.removeprefix(HUB_PREFIX))
    pin = Pin(repository, address.rpartition("@")[2], sha256(pulled / CONFIG))
    published = replace(model, backbone=None, published=pin)
    if open_zoo_model(published).config != model.config:
        raise InputError(f'"{repository}" does not hold the model that was pushed, so the bundled one stays.')
    published.write()
    for file in (WEIGHTS, ARRAYS):
        (model.folder / file).unlink()
    return published


def _bundle(model: ZooModel, whole: Checkpoint, adapters: Tensors) -> ZooModel:
    """An entry with a backbone keeps only what differs from it, and adapters in place of their layers."""
    tensors = whole.weights()
    if model.backbone:
        tensors, pin = without_backbone(tensors, model.backbone, adapters)
        model = replace(model, backbone=pin)
    write_tensors(model.folder, whole, tensors)
    model.write()
    return model


def _require_bundled(model: ZooModel) -> None:
    if model.published:
        raise InputError(f'"{model.name}" is on the Hub, where it cannot change. Add its run again.')


def _shipped_recipe(config: ModelConfig) -> tuple[str, Recipe]:
    if config.provenance is None or config.calibration is None:
        raise InputError("a zoo model must come from a run that was calibrated.")
    recipe = Recipe().updated(config.provenance.recipe)
    changes = {
        name: [key for key, value in vars(Recipe.load(name)).items() if value != getattr(recipe, key)]
        for name in list_recipes()
    }
    nearest = min(changes, key=lambda name: len(changes[name]))
    if changes[nearest]:
        raise InputError(
            f"a zoo model must come from a shipped recipe, unchanged. This run differs from {nearest} in "
            f"{', '.join(changes[nearest])}."
        )
    if recipe.weights_dtype != "float16":
        raise InputError('a zoo model\'s recipe must have weights_dtype="float16".')
    return nearest, recipe


def _pin_backbone(architecture: str) -> Pin:
    repository = architecture_defaults(architecture).get("hf_hub_id")
    if not repository:
        raise InputError(f'"{architecture}" has no publisher on the Hub, so all of it must be bundled.')
    path = fetch_file(repository, WEIGHTS, None)
    return Pin(repository, path.parent.name, sha256(path))
