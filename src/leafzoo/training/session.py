"""One run from its data to its finished model, in every process that takes part."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from torch import nn

from leafzoo.checkpoints.config import UNREGISTERED, Provenance
from leafzoo.datasets.split import Split
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError, TrainingError
from leafzoo.evaluation import Evaluation, evaluate
from leafzoo.inference.classifier import Classifier
from leafzoo.inference.loading import load_pretrained
from leafzoo.inference.weights import stored_weights
from leafzoo.terminal import counted, tell
from leafzoo.training.examples import Examples
from leafzoo.training.feed import make_feed
from leafzoo.training.freezing import freeze
from leafzoo.training.hardware import describe, on_main
from leafzoo.training.loop import DivergedError, Loop
from leafzoo.training.objective import Objective
from leafzoo.training.recipe import Recipe
from leafzoo.training.run_data import RunData
from leafzoo.training.run_folder import SCORES, SPLIT, RunFolder
from leafzoo.training.seeding import seeded
from leafzoo.training.starting_point import StartingPoint, shareable_name

Result = TypeVar("Result")


class Session:
    """Holds the run folder's lock between ``with`` and its end."""

    def __init__(
        self, accelerator: Accelerator, recipe: Recipe, module: nn.Module | None, output: Path | None
    ) -> None:
        self.history: list[dict[str, float]] = []
        self.model: Classifier | None = None
        self.result: Evaluation | None = None
        self._accelerator, self._recipe = accelerator, recipe
        self._start = StartingPoint(recipe, module)
        self._folder = None if output is None else RunFolder(output)

    def __enter__(self) -> "Session":
        self._in_folder(RunFolder.lock)
        return self

    def __exit__(self, *_: object) -> None:
        if self._folder is not None:
            self._folder.unlock()

    def fit(self, train: Any, val: Any, labels: Sequence[str] | None, split: Split | None) -> Classifier:
        """Train or resume, score the split's test part, and save."""
        with seeded(self._recipe.seed):
            data = RunData(train, val, self._start.preprocessing, self._recipe, labels)
        with seeded(self._recipe.seed):
            network, self._config = self._start.build(data.labels)
        self._announce(data, split)
        if self._folder is not None and self._in_folder(
            lambda folder: folder.claim(self._identity(data, split))
        ):
            self._tell(f'This run has finished; its model is in "{self._folder.path}".')
            own_network = network if self._config.architecture == UNREGISTERED else None
            self.model = model = load_pretrained(self._folder.path, network=own_network)
            self.history = self._folder.read_history()
            self._score(model, split)
            return model
        if split is not None:
            self._in_folder(lambda folder: folder.write(SPLIT, split.to_json()))

        loop = self._make_loop(network, data)
        self.history = loop.progress.history
        try:
            loop.run(after_epoch=lambda: self._in_folder(lambda folder: _save_progress(folder, loop)))
        except DivergedError as error:
            raise self._give_up(error, network, data, loop) from None
        self.model = model = self._finish(network, data, loop)
        self._score(model, split)
        if self.result is not None and model.config.provenance is not None:
            scores = self.result.to_dict()
            model.config = replace(
                model.config, provenance=replace(model.config.provenance, test_scores=scores)
            )
            self._in_folder(lambda folder: folder.write(SCORES, json.dumps(scores, indent=2) + "\n"))
        self._save(model)
        self._in_folder(RunFolder.finish)
        return model

    def _make_loop(self, network: nn.Module, data: RunData) -> Loop:
        recipe = self._recipe
        self._was_trainable = [parameter.requires_grad for parameter in network.parameters()]
        freeze(network, recipe.trainable)
        if recipe.gradient_checkpointing:
            _set_gradient_checkpointing(network, True)
        for part in data.parts:
            part.prepare(aliased=part is data.train and recipe.aliasing > 0)
        if recipe.statistics == "data":
            with seeded(recipe.seed):
                mean, std = data.train.channel_statistics()
            self._config = replace(
                self._config, preprocessing=replace(self._config.preprocessing, mean=mean, std=std)
            )
        feed = make_feed(
            network.to(self._accelerator.device), data.train, data.val, self._config.preprocessing, recipe
        )
        targets = data.train.targets(data.labels)
        val_targets = np.empty(0, dtype=np.int64) if data.val is None else data.val.targets(data.labels)
        loop = Loop(
            self._accelerator, feed, recipe, Objective(recipe, targets, data.labels), targets, val_targets
        )
        if state := self._in_folder(RunFolder.load_state):
            loop.restore(state)
            self._tell(f"Resuming after epoch {len(loop.progress.history)}.")
            self._in_folder(lambda folder: folder.write_history(loop.progress.history))
        return loop

    def _finish(self, network: nn.Module, data: RunData, loop: Loop) -> Classifier:
        """A plain network again, with the very weights that its checkpoint will hold."""
        if self._recipe.gradient_checkpointing:
            _set_gradient_checkpointing(network, False)
        network.load_state_dict(stored_weights(network, self._recipe.weights_dtype))
        for parameter, trainable in zip(network.parameters(), self._was_trainable, strict=True):
            parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
            parameter.requires_grad_(trainable)
        records = [seen for seen in (self._start.seen, data.seen) if seen]
        provenance = Provenance(
            recipe=self._shareable_recipe(),
            data=data.summary(),
            started_from=self._start.description,
            hardware=describe(self._accelerator),
            epochs_run=len(loop.progress.history),
            best_epoch=loop.progress.best_epoch,
            all_photos_recorded=self._start.all_photos_recorded and data.is_all_recorded,
        )
        return Classifier(
            network, replace(self._config, provenance=provenance), reduce(or_, records) if records else None
        )

    def _score(self, model: Classifier, split: Split | None) -> None:
        if split is not None and len(split.test):
            try:
                self.result = on_main(
                    self._accelerator,
                    lambda: evaluate(model, split.test, include_seen=split.val.paths == split.test.paths),
                )
            except InputError as error:  # As when a parent model has seen it all. The model is still saved.
                self._tell(f"The test part was not scored: {error}")
        model.cpu()

    def _give_up(self, cause: DivergedError, network: nn.Module, data: RunData, loop: Loop) -> TrainingError:
        kept = "No epoch had finished, so there are no weights to keep."
        if loop.progress.best_epoch:
            data.notes.append(f"Training stopped early, because {cause}.")
            self.model = self._finish(network, data, loop).cpu()
            self._save(self.model)
            place = "trainer.model" if self._folder is None else f'"{self._folder.path}"'
            kept = f"The best weights so far, from epoch {loop.progress.best_epoch}, are in {place}."
        return TrainingError(
            f"{cause} in epoch {len(loop.progress.history) + 1}. The usual cause is too high a learning rate "
            f"(it is {self._recipe.learning_rate:g}). {kept}"
        )

    def _save(self, model: Classifier) -> None:
        self._in_folder(lambda folder: model.save(folder.path, dtype=self._recipe.weights_dtype).name)

    def _announce(self, data: RunData, split: Split | None) -> None:
        unreadable = {name: reason for part in data.parts for name, reason in part.unreadable.items()}
        for name, reason in (unreadable | (split.test.unreadable if split else {})).items():
            self._tell(f'Left out "{name}": {reason}')
        for note in data.notes:
            self._tell(f"Note: {note}")
        self._tell(
            f"Training {self._config.architecture} at {self._config.preprocessing.size} px on "
            f"{counted(len(data.train), 'photo')} of {len(data.labels)} classes "
            f"({len(data.val or ()):,} more validate), with {describe(self._accelerator)}."
        )

    def _identity(self, data: RunData, split: Split | None) -> dict[str, Any]:
        recipe = self._shareable_recipe()
        del recipe["data"]  # The photos themselves say what was chosen.
        return {
            "labels": list(data.labels),
            "training photos": _described(data.train),
            "validation photos": _described(data.val),
            "test photos": _described(split.test if split else None),
            "starting weights": self._start.weights_fingerprint(),
            "recipe": recipe,
        }

    def _shareable_recipe(self) -> dict[str, Any]:
        recipe = self._recipe.to_dict()
        recipe["model"] = shareable_name(self._recipe.model)
        recipe["data"]["split"] = self._recipe.data.split and Path(self._recipe.data.split).name
        return recipe

    def _in_folder(self, work: Callable[[RunFolder], Result]) -> Result | None:
        folder = self._folder
        return None if folder is None else on_main(self._accelerator, lambda: work(folder))

    def _tell(self, message: str) -> None:
        if self._accelerator.is_main_process:
            tell(message)


def _save_progress(folder: RunFolder, loop: Loop) -> None:
    folder.save_state(loop.state())
    folder.write_history(loop.progress.history)


def _described(photos: Examples | PhotoTable | None) -> str:
    return f"{len(photos):,} with fingerprint {photos.fingerprint[:16]}" if photos else "none"


def _set_gradient_checkpointing(network: nn.Module, enable: bool) -> None:
    try:
        network.set_grad_checkpointing(enable)  # type: ignore[operator]
    except (AttributeError, AssertionError, NotImplementedError) as error:
        raise InputError(f"{type(network).__name__} does not support gradient_checkpointing.") from error
