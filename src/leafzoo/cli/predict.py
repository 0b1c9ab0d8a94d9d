"""``leafzoo predict``."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Annotated, Any

import typer

from leafzoo.checkpoints.catalogue import DEFAULT_MODEL
from leafzoo.cli import options
from leafzoo.terminal import counted, csv_cell, printable, tell

Row = dict[str, Any]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def predict(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Photos, or folders of them.")],
    model: Annotated[
        str,
        typer.Option(
            "--model", "-m", help="A zoo name, a checkpoint folder, an .onnx file or hf-hub:owner/name."
        ),
    ] = DEFAULT_MODEL,
    crop: Annotated[str | None, typer.Option(help="Let only this crop's labels compete.")] = None,
    output_format: Annotated[
        Format, typer.Option("--format", help="JSON has every label's probability.")
    ] = Format.table,
    engine: options.EngineOption = options.Engine.auto,
) -> None:
    """Name what is in each photo."""
    from leafzoo.inference.loading import load_pretrained

    predictor = load_pretrained(model, engine=engine.value)
    predictions = predictor.predict_iter(paths, crop=crop)
    if predictor.crops:
        tell(f"{model} covers {', '.join(predictor.crops)}.")
    failures = 0

    def rows() -> Iterator[Row]:
        nonlocal failures
        for found in predictions:
            failures += found.error is not None
            yield found.to_dict()

    if output_format is Format.table:
        _print_table(rows(), max(map(len, map(printable, predictor.labels))))
    elif output_format is Format.csv:
        _print_csv(rows())
    else:
        _print_json(rows())
    if failures:
        tell(f"Error: {counted(failures, 'path')} could not be read.")
        raise typer.Exit(1)


def _print_table(rows: Iterable[Row], width: int) -> None:
    """The path comes last, so that rows line up although they are printed one by one."""
    print(f"{'label':{width}}  confidence  photo")
    for row in rows:
        if row["error"]:
            line = f"{'error':{width}}  {'':10}  {row['path']}: {row['error']}"
        else:
            line = f"{row['label']:{width}}  {row['confidence']:10.1%}  {row['path']}"
            line += f" ({row['note']})" if row["note"] else ""
        print(printable(line), flush=True)


def _print_csv(rows: Iterable[Row]) -> None:
    columns = ("path", "label", "crop", "condition", "confidence", "note", "error")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(csv_cell(row[column]) for column in columns)


def _print_json(rows: Iterable[Row]) -> None:
    print("[", end="")
    for index, row in enumerate(rows):
        print("," * bool(index) + "\n" + json.dumps(row), end="")
    print("\n]")
