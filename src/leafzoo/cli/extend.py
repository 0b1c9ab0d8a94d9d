"""``leafzoo extend``."""

from pathlib import Path
from typing import Annotated

import typer

from leafzoo._utils import log
from leafzoo.cli import options


def extend(
    model: Annotated[str, typer.Argument(help="A zoo name, a checkpoint folder or hf-hub:owner/name.")],
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the extended model.")],
    check: Annotated[
        Path | None, typer.Option(help="Labeled photos of the old labels, to measure what changed.")
    ] = None,
    root: options.Root = None,
    columns: options.Columns = None,
    about: options.About = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Add labels, or photos of a new site, to a model that keeps all that it knew."""
    from leafzoo.datasets import load_dataset
    from leafzoo.training.probe.extend import extend_and_score

    photos = load_dataset(data, root, columns=options.column_names(columns))
    print(extend_and_score(model, photos, output=output, check=check, about=about, device=device, seed=seed))
    log.info(f"Saved. Try: {options.predict_command(output)}")
