"""``leafzoo evaluate``."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from leafzoo.cli import options
from leafzoo.errors import InputError
from leafzoo.terminal import tell


class Format(StrEnum):
    table = "table"
    json = "json"


class Part(StrEnum):
    train = "train"
    val = "val"
    test = "test"


def evaluate(
    model: options.Model,
    data: options.Data,
    root: options.Root = None,
    split: options.SplitOption = None,
    fold: options.Fold = None,
    part: Annotated[
        Part | None, typer.Option(help="The part of the split to score.  [default: test]")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the split and the sample.")] = 0,
    classes: options.Classes = None,
    crop: options.Crop = None,
    task: options.TaskOption = None,
    max_samples: options.MaxSamples = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also score the photos that the model was made with.")
    ] = False,
    output_format: Annotated[
        Format, typer.Option("--format", help="JSON has the confusion matrix too.")
    ] = Format.table,
    engine: options.EngineOption = options.Engine.auto,
) -> None:
    """Score a model on labelled photos, leaving out those that it has seen."""
    from leafzoo import evaluation
    from leafzoo.datasets.selection import Selection
    from leafzoo.inference.loading import load_pretrained

    if split is None and (fold is not None or part is not None):
        raise InputError("--fold and --part need --split.")
    selection = Selection(
        **options.given(
            classes=options.class_list(classes),
            crop=crop,
            task=task,
            max_samples=max_samples,
            split=split,
            fold=fold,
        )
    )
    table = selection.load(data, root, seed=seed)
    predictor = load_pretrained(model, engine=engine.value)
    if split is not None:
        table = getattr(selection.cut(table, seed=seed), part or Part.test)
    result = evaluation.evaluate(predictor, table, include_seen=include_seen)
    for name, reason in result.unreadable.items():
        tell(f'Left out "{name}": {reason}')
    print(result if output_format is Format.table else json.dumps(result.to_dict(), indent=2))
