"""``Trainer`` owns a run, from its photos to its finished folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from torch import nn

from leafzoo._utils import log
from leafzoo._utils.files import StrPath
from leafzoo.checkpoints.config import UNREGISTERED, ModelConfig
from leafzoo.classifier.classifier import Classifier
from leafzoo.classifier.weights import stored_weights
from leafzoo.datasets import PhotoTable, Split
from leafzoo.datasets.selection import Selection
from leafzoo.errors import InputError, TrainingError
from leafzoo.evaluation import Evaluation
from leafzoo.labels import read_descriptions
from leafzoo.training.build.starting_point import StartingPoint
from leafzoo.training.build.trainable import Trainable
from leafzoo.training.calibrating import Calibrator
from leafzoo.training.callbacks import Callback, Tracking, checked_callbacks
from leafzoo.training.cross_validation import NOTHING_TO_SCORE, OutOfFold, cross_validate
from leafzoo.training.data.prepare import RunData
from leafzoo.training.device import accelerator_for, compute_dtype, describe, frozen_dtype
from leafzoo.training.loop import DivergedError, Loop
from leafzoo.training.probe.defaults import probe_selection, student_selection, unless_seen
from leafzoo.training.probe.features import FrozenEmbedding
from leafzoo.training.probe.fit import Probe
from leafzoo.training.processes import on_main
from leafzoo.training.recipe import FINE_TUNED, Recipe
from leafzoo.training.run_dir import RunDir
from leafzoo.training.runs.applicable import require_applicable
from leafzoo.training.runs.identity import run_identity
from leafzoo.training.runs.outcome import announcement, score, warn_of_gaps, why_uncalibrated
from leafzoo.training.runs.provenance import record_scores, trained_classifier
from leafzoo.training.runs.state import TrainState
from leafzoo.training.seeding import seeded
from leafzoo.training.settings import AUTO, LoopSettings, ModelSettings
from leafzoo.training.tasks.choice import choose_task, initialize_head
from leafzoo.training.tasks.losses import OwnLoss


class Trainer:
    """Trains a classifier. By default it fits a head on frozen features of the zoo's default model.

    With a setting of fine-tuning, such as ``epochs``, and no model, it fine-tunes MobileNetV4-Conv-S.

    Args:
        model: An architecture's name, a zoo model, a checkpoint folder, ``"hf-hub:owner/name"`` or an
            ``nn.Module``. A module is copied, and stays as it was.
        recipe: A ``Recipe``, the name of a shipped one, or a TOML file.
        output: The run's folder. It gets the checkpoint and the history, and lets the same call resume.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"mps"``.
        report: Leave a ``report.html`` in the run's folder.
        callbacks: Objects with some of the methods of ``Callback``.
        log_with: One of Accelerate's trackers or a list of them, such as ``"tensorboard"``, which writes to
            ``logs`` in the run's folder.
        loss: Your own loss of ``(logits, targets)``, which gives a mean or a value for each photo.
        transform: Your own transform of a training photo, from a PIL image to an image or a tensor in 0..1.
            It replaces the default augmentation.
        about: A TOML file that describes your labels, and travels with the checkpoint.
        **settings: Changes to the recipe, such as ``epochs=5`` or ``augmentation={"rotation": 10}``.

    Attributes:
        recipe: The settings, with all changes applied.
        model: The trained model. After a run that diverged, its best weights so far.
        history: The losses and scores of each epoch.
        result: The scores on the test part, or on out-of-fold predictions, if there are any.
    """

    # These last for one run.
    _accelerator: Accelerator
    _start: StartingPoint
    _run_dir: RunDir

    def __init__(
        self,
        model: StrPath | nn.Module | Recipe | None = None,
        *,
        recipe: Recipe | StrPath | None = None,
        output: StrPath | None = None,
        device: str = "auto",
        report: bool = True,
        callbacks: Sequence[Callback] = (),
        log_with: Any = None,
        loss: OwnLoss | None = None,
        transform: Callable[[Any], Any] | None = None,
        about: StrPath | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(model, Recipe) and recipe is None:
            model, recipe = None, model
        if model is not None:
            settings["model"] = _name_of(model)
        for name, given in {"loss": loss, "transform": transform}.items():
            if given is not None and (isinstance(given, type) or not callable(given)):
                raise InputError(f"{name} must be a function or an object to call, not {given!r}.")
        if transform is not None and recipe is None:
            settings.setdefault("augmentation", "none")
        if not isinstance(recipe, Recipe):
            recipe = Recipe() if recipe is None else Recipe.load(recipe)
        if (loss is not None or transform is not None) and recipe.model == AUTO:
            settings.setdefault("model", FINE_TUNED)
        self.recipe = recipe.updated(settings)
        if self.recipe.is_probe and (loss is not None or transform is not None):
            raise InputError(
                "a probe is fitted in one step, on unchanged photos, so it takes no loss or transform. "
                'Use trainable="head".'
            )
        self.output = None if output is None else Path(output).expanduser()
        self.device, self.report = device, report
        self.callbacks, self.log_with = checked_callbacks(callbacks), log_with
        self.loss, self.transform, self.about = loss, transform, about
        self.model: Classifier | None = None
        self.history: list[dict[str, float]] = []
        self.result: Evaluation | None = None
        self._module = model if isinstance(model, nn.Module) else None
        self._selects = replace(self.recipe.data, val=recipe.data.val) != recipe.data

    def fit(self, train: Any, val: Any = None, *, labels: Sequence[str] | None = None) -> Classifier:
        """Train, and return the model of the best epoch, calibrated and on the CPU.

        Args:
            train: A photo table, or any Dataset of ``(image, target)``. Or a whole ``Split``, which is
                then saved in the run folder, and whose test part is scored once, into ``result``.
            val: The photos that pick the best epoch and calibrate. They are never trained on. By default a
                part is cut from a table, by group, except for a probe, which validates out of fold.
            labels: The names of a Dataset's integer targets, if it has no ``classes``.
        """
        if self._selects:
            raise InputError("fit takes its photos as they are, so data= would have no effect. Use run().")
        if isinstance(train, Split) and val is not None:
            raise InputError("a Split has its own validation part, so fit takes no second one.")
        cuts_val = val is None and not isinstance(train, Split)
        applied = replace(self.recipe, data=Selection(val=self.recipe.data.val) if cuts_val else Selection())
        with self._running():
            if isinstance(train, Split):
                return self._fit(applied, train.train, train.val, labels, train)
            return self._fit(applied, train, val, labels)

    def run(
        self, data: PhotoTable | StrPath | Split, root: StrPath | None = None, *, folds: int | None = None
    ) -> Classifier:
        """What ``leafzoo train`` does: choose and split photos by the recipe's ``data``, then train.

        With ``folds``, no photo is set aside. That many models give the scores and the calibration from
        out-of-fold predictions, and the model that is returned trains on all photos. A ``Split`` is taken
        to be the one that the recipe's ``data`` gives.
        """
        selection, seed, fold_splits, table = self.recipe.data, self.recipe.seed, None, None
        if isinstance(data, Split):
            if folds is not None:
                raise InputError("folds cuts its own splits, so it needs the whole table, not a Split.")
            split = data
        elif folds is None:
            table = selection.load(data, root, seed=seed)
            split = (probe_selection(selection, len(table)) if self.recipe.is_probe else selection).cut(
                table, seed=seed
            )
        else:
            fold_splits, split = selection.cross_validation(data, root, folds=folds, seed=seed)
        with self._running():
            if table is not None and (other := student_selection(selection, table, self._start.teacher)):
                self._tell(log.info, "There is no test part, because the teacher trained on every photo.")
                split = other.cut(table, seed=seed)
            return self._fit(self.recipe, split.train, split.val, None, split, fold_splits)

    def stop(self) -> None:
        """From a callback: end training after this epoch. The best epoch is kept, as always."""
        self._is_stopping = True

    def _fit(
        self,
        recipe: Recipe,
        train: Any,
        val: Any,
        labels: Sequence[str] | None,
        split: Split | None = None,
        folds: Sequence[Split] | None = None,
    ) -> Classifier:
        data = self._prepare_data(recipe, train, val, labels, split)
        network, config = self._build_network(recipe, data)
        count = len(folds) if folds else None
        stored = self._claim_folder(recipe, network, config, data, split, count)

        if recipe.is_probe:
            model, out_of_fold = self._probe(recipe, network, config, data, count)
        else:
            out_of_fold = cross_validate(folds, self._train_fold, recipe.seed) if folds else None
            model = stored or self._calibrated(self._train(recipe, network, config, data), data, out_of_fold)

        model = (stored or model).to(self._accelerator.device)
        if not model.is_calibrated and (data.val or out_of_fold):
            could_fold = not data.train.seen_by(self._start.seen).all()
            self._tell(log.warning, why_uncalibrated(out_of_fold is not None, could_fold))
        self.result = score(self._accelerator, model, data, split, out_of_fold)
        self.model = model.cpu()
        if stored is None:
            self._finish(model)
        else:
            self.history = self._run_dir.read_history()
        return model

    def _prepare_data(
        self, recipe: Recipe, train: Any, val: Any, labels: Sequence[str] | None, split: Split | None
    ) -> RunData:
        val_share = 0 if recipe.is_probe and recipe.data.val == Selection().val else recipe.data.val
        with seeded(recipe.seed):
            data = RunData(
                train, val, self._start.preprocessing, labels, val_share, recipe.seed, self.transform
            )
        if recipe.model == AUTO:
            self._start = unless_seen(self._start, data, split.test if split else None)
        return data

    def _build_network(self, recipe: Recipe, data: RunData) -> tuple[nn.Module, ModelConfig]:
        with seeded(recipe.seed):
            network, config = self._start.build(data.labels)
        own = {} if self.about is None else read_descriptions(self.about, data.labels)
        return network, replace(config, descriptions=config.descriptions | own)

    def _claim_folder(
        self,
        recipe: Recipe,
        network: nn.Module,
        config: ModelConfig,
        data: RunData,
        split: Split | None,
        folds: int | None,
    ) -> Classifier | None:
        """Refuse a run that cannot work, or another run's folder. Returns the model if it has finished."""
        if not self._run_dir.has_progress():
            require_applicable(recipe, data, has_own_loss=self.loss is not None)
        if folds and not recipe.is_probe and data.train.seen_by(self._start.seen).all():
            raise InputError(NOTHING_TO_SCORE)
        if self._accelerator.is_main_process:
            warn_of_gaps(data, split)
        test = split.test if split else None
        tables = [*data.tables, *filter(None, [test])] if recipe.is_probe else []
        identity = run_identity(recipe, self._start, data, test, folds, self.loss)
        if not self._run_dir.claim(identity, reduce(add, tables) if tables else None):
            self._run_dir.write_split(split)
            what = f"a head on {self._start.description}" if recipe.is_probe else config.architecture
            size, hardware = config.preprocessing.size, describe(self._accelerator)
            self._tell(log.info, announcement(f"{what} at {size} px", data, hardware))
            return None
        self._tell(log.info, f'This run has finished; its model is in "{self.output}".')
        return self._run_dir.load_model(network if config.architecture == UNREGISTERED else None)

    def _finish(self, model: Classifier) -> None:
        if self.result is not None:
            record_scores(model, self.result)
        self._run_dir.finish(model, self.recipe.weights_dtype, self.history, self.result, report=self.report)
        self._notify("on_end")

    def _probe(
        self, recipe: Recipe, network: nn.Module, config: ModelConfig, data: RunData, folds: int | None
    ) -> tuple[Classifier, OutOfFold | None]:
        device = self._accelerator.device
        frozen = FrozenEmbedding(
            network.to(device), config.preprocessing, frozen_dtype(recipe.precision, device)
        )
        is_seen = data.train.seen_by(self._start.seen)
        self._notify("on_start")
        power = recipe.loss_settings.class_weight_power or 0
        with seeded(recipe.seed):
            probe = Probe(frozen, data, is_seen, weight_power=power, folds=folds, seed=recipe.seed)
            self.history = [probe.row]
            model = probe.calibrated(
                self._classifier(recipe, network, config, data, TrainState([probe.row], 1))
            )
        model.network.load_state_dict(stored_weights(network, recipe.weights_dtype))
        self._tell(log.info, probe.summary())
        self._notify("on_epoch_end", dict(probe.row))
        return model, probe.out_of_fold

    def _train(self, recipe: Recipe, network: nn.Module, config: ModelConfig, data: RunData) -> Classifier:
        accelerator, start, run_dir = self._accelerator, self._start, self._run_dir
        if not data.val:
            data.notes.append("There are no validation photos, so the last epoch is kept.")
        with seeded(recipe.seed):
            if recipe.statistics == "data":
                config = replace(
                    config, preprocessing=data.train.untransformed().fitted(config.preprocessing)
                )
            trainable = Trainable(network, recipe.group(ModelSettings))
            setting = (network.to(accelerator.device), config.preprocessing, data)
            if start.has_new_head:
                initialize_head(*setting, compute_dtype(accelerator))
            task, loader = choose_task(
                *setting, recipe, compute_dtype(accelerator), teacher=start.teacher, own_loss=self.loss
            )
        settings, is_auto = recipe.group(LoopSettings), recipe.precision == "auto"
        loop = Loop(accelerator, network, task, loader, settings, recipe.seed, chooses_precision=is_auto)

        def finished() -> Classifier:
            run_dir.write_adapters(trainable.finish())
            return self._classifier(recipe, network, config, data, loop.progress)

        try:
            self._run_epochs(loop)
        except DivergedError as cause:
            kept = "No epoch had finished, so there are no weights to keep."
            if loop.progress.best_epoch:
                data.notes.append(f"Training stopped early, because {cause}.")
                self.model = finished().cpu()
                run_dir.save_model(self.model, recipe.weights_dtype)
                place = "trainer.model" if self.output is None else f'"{self.output}"'
                kept = f"The best weights so far, from epoch {loop.progress.best_epoch}, are in {place}."
            raise TrainingError(
                f"{cause} in epoch {len(self.history) + 1}. The usual cause is too high a learning rate "
                f"(it is {recipe.learning_rate:g}). {kept}"
            ) from None
        return finished()

    def _run_epochs(self, loop: Loop) -> None:
        if state := self._run_dir.load_state():
            loop.restore(state)
            self._run_dir.write_history(loop.progress.history)
            self._tell(log.info, f"Resuming after epoch {len(loop.progress.history)}.")
        self.history = loop.progress.history

        def after_epoch(row: dict[str, float]) -> None:
            self._run_dir.save_progress(loop)
            if self._notify("on_epoch_end", dict(row)):
                loop.progress.is_stopped = True
                self._run_dir.save_progress(loop)

        self._notify("on_start")
        loop.run(after_epoch)
        if len(self.history) < loop.epochs:
            self._notify("on_early_stop")

    def _train_fold(self, split: Split, fold: int) -> tuple[Classifier, Calibrator]:
        trainer = Trainer(
            self._module,
            recipe=self.recipe,
            output=self.output and self.output / f"fold-{fold}",
            device=self.device,
            report=False,
            loss=self.loss,
            transform=self.transform,
        )
        model = trainer.fit(split.train, split.val).to(self._accelerator.device)
        return model, self._calibrator(model)

    def _classifier(
        self, recipe: Recipe, network: nn.Module, config: ModelConfig, data: RunData, progress: TrainState
    ) -> Classifier:
        hardware = describe(self._accelerator)
        return trained_classifier(
            network, config, recipe=recipe, start=self._start, data=data, progress=progress, hardware=hardware
        )

    def _calibrated(self, model: Classifier, data: RunData, out_of_fold: OutOfFold | None) -> Classifier:
        with seeded(self.recipe.seed):
            return self._calibrator(model).calibrated(data, out_of_fold.scores if out_of_fold else None)

    def _calibrator(self, model: Classifier) -> Calibrator:
        return Calibrator(model, compute_dtype(self._accelerator) if self.recipe.trains_only_head else None)

    @contextmanager
    def _running(self) -> Iterator[None]:
        self.model, self.history, self.result, self._is_stopping = None, [], None, False
        logs = self.output and self.output / "logs"
        hardware = (self.device, self.recipe.precision, self.recipe.batch_size)
        with accelerator_for(*hardware, self.log_with, logs) as self._accelerator:
            self._start = StartingPoint(self.recipe.group(ModelSettings), self._module, self.recipe.teacher)
            with RunDir(self.output, self._accelerator) as self._run_dir:
                yield

    def _notify(self, event: str, *arguments: Any) -> bool:
        """Call the callbacks, and return to every process whether one of them asked to stop."""

        def call() -> bool:
            for callback in (*([Tracking(self._accelerator)] if self.log_with else []), *self.callbacks):
                if hasattr(callback, event):
                    getattr(callback, event)(self, *arguments)
            return self._is_stopping

        return on_main(self._accelerator, call)

    def _tell(self, level: Callable[[str], None], message: str) -> None:
        if self._accelerator.is_main_process:
            level(message)


def _name_of(model: object) -> str:
    if isinstance(model, nn.Module):
        return model.config.architecture if isinstance(model, Classifier) else type(model).__name__
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    raise InputError(
        f"the model must be a name, a checkpoint folder or an nn.Module, not {type(model).__name__}."
    )
