"""``Trainer``: the public face of a run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import nn

from leafzoo.datasets.split import Split
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError
from leafzoo.evaluation import Evaluation
from leafzoo.files import StrPath
from leafzoo.inference.classifier import Classifier
from leafzoo.training.hardware import accelerator_for
from leafzoo.training.recipe import Recipe
from leafzoo.training.session import Session


class Trainer:
    """Trains a classifier. With no settings it fine-tunes a small pretrained backbone.

    Args:
        model: An architecture's name, a zoo model, a checkpoint folder, ``"hf-hub:owner/name"`` or an
            ``nn.Module``. A module is copied, and stays as it was.
        recipe: A ``Recipe``, the name of a shipped one, or a TOML file.
        output: The run's folder. It gets the checkpoint and the history, and lets the same call resume.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"mps"``.
        **settings: Changes to the recipe, such as ``epochs=5`` or ``augmentation={"rotation": 10}``.

    Attributes:
        recipe: The settings, with all changes applied.
        model: The trained model. After a run that diverged, its best weights so far.
        history: The losses and scores of each epoch.
        result: The scores on the test part, if the run was given a split.
    """

    def __init__(
        self,
        model: StrPath | nn.Module | Recipe | None = None,
        *,
        recipe: Recipe | StrPath | None = None,
        output: StrPath | None = None,
        device: str = "auto",
        **settings: Any,
    ) -> None:
        if isinstance(model, Recipe) and recipe is None:
            model, recipe = None, model
        self._module = model if isinstance(model, nn.Module) else None
        if isinstance(model, nn.Module):
            settings["model"] = (
                model.config.architecture if isinstance(model, Classifier) else type(model).__name__
            )
        elif isinstance(model, str | os.PathLike):
            settings["model"] = os.fspath(model)
        elif model is not None:
            raise InputError(
                f"the model must be a name, a checkpoint folder or an nn.Module, not {type(model).__name__}."
            )
        if not isinstance(recipe, Recipe):
            recipe = Recipe() if recipe is None else Recipe.load(recipe)
        self.recipe = recipe.updated(settings)
        self.output = None if output is None else Path(output).expanduser()
        self.device = device
        self.model: Classifier | None = None
        self.history: list[dict[str, float]] = []
        self.result: Evaluation | None = None

    def fit(self, train: Any, val: Any = None, *, labels: Sequence[str] | None = None) -> Classifier:
        """Train, and return the model of the best epoch, on the CPU.

        Args:
            train: A photo table, or any Dataset of ``(image, target)``. Or a whole ``Split``, which is
                then saved in the run folder, and whose test part is scored once, into ``result``.
            val: The photos that pick the best epoch. By default a part is cut from a table, by group.
            labels: The names of a Dataset's integer targets, if it has no ``classes``.
        """
        split = train if isinstance(train, Split) else None
        if split is not None and val is not None:
            raise InputError("a Split has its own validation part, so fit takes no second one.")
        with self._session() as session:
            return (
                session.fit(split.train, split.val, labels, split)
                if split
                else session.fit(train, val, labels, None)
            )

    def run(self, data: PhotoTable | StrPath, root: StrPath | None = None) -> Classifier:
        """What ``leafzoo train`` does: choose and split photos by the recipe's ``data``, then ``fit``."""
        selection, seed = self.recipe.data, self.recipe.seed
        table = selection.load(data, root, seed=seed)
        with self._session() as session:
            split = selection.cut(table, seed=seed)
            return session.fit(split.train, split.val, None, split)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with (
            accelerator_for(self.recipe, self.device) as accelerator,
            Session(accelerator, self.recipe, self._module, self.output) as session,
        ):
            try:
                yield session
            finally:
                self.model, self.history, self.result = session.model, session.history, session.result
