"""``leafzoo train``."""

from pathlib import Path
from typing import Annotated

import typer

from leafzoo._utils import log
from leafzoo._utils.files import is_main_process
from leafzoo.cli import options


def train(
    data: options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder. The same command resumes it.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            help="An architecture, or a zoo model or checkpoint, to fine-tune. "
            "By default a head is fitted on the frozen default model."
        ),
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="A shipped recipe's name, or a TOML file.")] = None,
    epochs: options.Epochs = None,
    batch_size: Annotated[int | None, typer.Option(help="Photos in one forward pass.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    image_size: options.ImageSize = None,
    seed: Annotated[int | None, typer.Option(help="Seeds the split and the training.")] = None,
    changes: options.Changes = None,
    root: options.Root = None,
    columns: options.Columns = None,
    classes: options.Classes = None,
    crop: options.Crop = None,
    task: options.TaskOption = None,
    max_samples: options.MaxSamples = None,
    split: options.SplitOption = None,
    fold: options.Fold = None,
    folds: Annotated[
        int | None,
        typer.Option(
            help="Score and calibrate over this many folds, then train on all. "
            "With --fold, train and test on that fold alone."
        ),
    ] = None,
    about: options.About = None,
    device: options.Device = "auto",
) -> None:
    """Train a model on your photos, and score it on photos that it did not train on."""
    from leafzoo.training.recipe import Recipe
    from leafzoo.training.trainer import Trainer

    selection = options.selection(
        classes=classes,
        columns=columns,
        crop=crop,
        task=task,
        max_samples=max_samples,
        split=split,
        fold=fold,
        folds=None if fold is None else folds,
    )
    flags = options.given(
        model=model,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        image_size=image_size,
        seed=seed,
    )
    base = Recipe() if recipe is None else Recipe.load(recipe)
    trainer = Trainer(
        base.updated(options.settings(changes, flags, selection)),
        output=output,
        device=device,
        about=about,
    )
    try:
        trainer.run(data, root, folds=folds if fold is None else None)
    except KeyboardInterrupt:
        log.info("Interrupted. The same command resumes after the last finished epoch.")
        raise
    if is_main_process():
        log.info(f"Saved, with a report.html. Try: {options.predict_command(output)}")
        print(
            trainer.result
            or "No test photo was scored: the classes need more photos, or more groups of them."
        )
