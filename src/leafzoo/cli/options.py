"""Options that several commands share."""

import re
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from leafzoo.errors import InputError


class Engine(StrEnum):
    auto = "auto"
    onnx = "onnx"
    torch = "torch"


class Format(StrEnum):
    table = "table"
    json = "json"


class Task(StrEnum):
    label = "label"
    species = "species"
    health = "health"


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A folder of photos, a table of labels, an archive or a dataset's name."
    ),
]
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A zoo name, a checkpoint folder or hf-hub:owner/name.")
]
Root = Annotated[
    Path | None, typer.Option(help="Your copy of the named dataset, or where a table's paths start.")
]
Columns = Annotated[
    str | None,
    typer.Option(metavar="ROLE=HEADING,...", help="A table's headings, as in path=image_id,label=choice."),
]
Classes = Annotated[
    str | None, typer.Option(help='Labels to keep, separated by commas; for ccmt also "study".')
]
Crop = Annotated[
    str | None, typer.Option(help="Keep only this crop's photos, or name the crop of classes that name none.")
]
TaskOption = Annotated[
    Task | None, typer.Option(help="Use the full label, the species, or diseased against healthy.")
]
MaxSamples = Annotated[
    int | None, typer.Option(help="Use a stratified sample of this many photos, for a quick run.")
]
SplitOption = Annotated[str | None, typer.Option(help='"grouped", "official" or a saved split.json.')]
Fold = Annotated[int | None, typer.Option(help="The fold to test on, counted from 0.")]
Folds = Annotated[int | None, typer.Option(help="How many folds a grouped split has.")]
Seed = Annotated[int, typer.Option(help="Seeds the split and the sample.")]
FormatOption = Annotated[Format, typer.Option("--format", help="Text to read, or JSON with every detail.")]
About = Annotated[
    Path | None,
    typer.Option("--about", metavar="FILE", help="A TOML file that describes your labels, in your language."),
]
EngineOption = Annotated[
    Engine, typer.Option(help="auto is onnxruntime, or torch for a network that cannot be exported.")
]


Epochs = Annotated[int | None, typer.Option(help="The most passes over the training photos.")]
ImageSize = Annotated[int | None, typer.Option(help="The side of the input, in pixels.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any other setting, as in augmentation.rotation=10."),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]


def _replaceable(path: Path | None) -> Path | None:
    """Refuse before the work, not after it."""
    if path is None:
        return None
    from leafzoo.reports.rendering import report_path

    return report_path(path)


Report = Annotated[
    Path | None, typer.Option(callback=_replaceable, help="Also write one self-contained HTML page.")
]
Tta = Annotated[bool, typer.Option("--tta", help="Average each answer over four flips of the photo.")]


def settings(changes: list[str] | None, flags: dict[str, Any], selection: dict[str, Any]) -> dict[str, Any]:
    """The changes to a recipe that ``--set``, the recipe's own options and the data's options ask for."""
    from leafzoo.training.recipe_files import nested, parse_assignments

    return nested(
        parse_assignments(changes or ()) | flags | {f"data.{key}": value for key, value in selection.items()}
    )


def given(**values: Any) -> dict[str, Any]:
    """The options that the user gave, as plain values."""
    return {
        name: value.value if isinstance(value, StrEnum) else value
        for name, value in values.items()
        if value is not None
    }


def selection(*, classes: str | None, columns: str | None, **others: Any) -> dict[str, Any]:
    """The settings of a recipe's ``[data]`` table that the data's options ask for."""
    return given(classes=_class_list(classes), columns=column_names(columns), **others)


def column_names(columns: str | None) -> dict[str, str] | None:
    """The ``columns=`` of ``load_dataset``. A heading may hold a comma, and an empty one means no column."""
    if columns is None:
        return None
    pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+\s*=)", columns)]
    names = {role.strip(): heading.strip() for role, _, heading in pairs}
    if len(names) < len(pairs) or not all(names) or not all(equals for _, equals, _ in pairs):
        raise InputError(
            f'--columns names each role once, as in path=image_id,label=choice, not "{columns}".'
        )
    return names


def predict_command(folder: Path) -> str:
    # A bare folder name could be taken for a zoo model's.
    model = str(folder) if len(folder.parts) > 1 else f"./{folder}"
    return f"leafzoo predict PHOTO --model {shlex.quote(model)}"


def _class_list(classes: str | None) -> list[str] | str | None:
    if classes is None or classes in ("all", "study"):
        return classes
    # PlantVillage's "Pepper,_bell" has a comma of its own.
    return [name.strip() for name in re.split(r",(?!_)", classes) if name.strip()]
