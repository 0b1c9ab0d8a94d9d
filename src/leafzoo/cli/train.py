"""``leafzoo train``."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from leafzoo.cli import options
from leafzoo.terminal import tell


def train(
    data: options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder. The same command resumes it.")
    ],
    model: Annotated[
        str | None, typer.Option(help="An architecture, or a zoo model or checkpoint to fine-tune.")
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="A shipped recipe's name, or a TOML file.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most passes over the training photos.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Photos in one forward pass.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    image_size: Annotated[int | None, typer.Option(help="The side of the input, in pixels.")] = None,
    seed: Annotated[int | None, typer.Option(help="Seeds the split and the training.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any other setting, as in augmentation.rotation=10."),
    ] = None,
    root: options.Root = None,
    classes: options.Classes = None,
    crop: options.Crop = None,
    task: options.TaskOption = None,
    max_samples: options.MaxSamples = None,
    split: options.SplitOption = None,
    fold: options.Fold = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
) -> None:
    """Train a model, and score it on a test part that was held out."""
    from leafzoo.training.recipe import Recipe
    from leafzoo.training.recipe_files import parse_overrides

    selection = options.given(
        classes=options.class_list(classes),
        crop=crop,
        task=task,
        max_samples=max_samples,
        split=split,
        fold=fold,
    )
    flags = options.given(
        model=model,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        image_size=image_size,
        seed=seed,
    )
    settings = Recipe() if recipe is None else Recipe.load(recipe)
    settings = settings.updated(parse_overrides(changes or ())).updated({**flags, "data": selection})

    from leafzoo.training.trainer import Trainer

    trainer = Trainer(settings, output=output, device=device)
    try:
        trainer.run(data, root)
    except KeyboardInterrupt:
        tell("Interrupted. The same command resumes after the last finished epoch.")
        raise
    if os.environ.get("RANK", "0") == "0":
        # A bare folder name could be taken for a zoo model's.
        folder = str(output) if len(output.parts) > 1 else f"./{output}"
        tell(f"Saved. Try it with: leafzoo predict PHOTO --model {shlex.quote(folder)}")
        print(
            trainer.result
            or "No test photo was scored: the classes need more photos, or more groups of them."
        )
