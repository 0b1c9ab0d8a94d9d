"""``leafzoo explain``."""

from pathlib import Path
from typing import Annotated

import typer

from leafzoo.checkpoints.catalogue import DEFAULT_MODEL
from leafzoo.terminal import printable


def explain(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO", help="The photo to explain.")],
    model: Annotated[
        str, typer.Option("--model", "-m", help="A zoo name, a checkpoint folder or hf-hub:owner/name.")
    ] = DEFAULT_MODEL,
    label: Annotated[
        str | None, typer.Option(help="The label to explain.  [default: the best guess]")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The PNG to write.  [default: PHOTO-explained.png]")
    ] = None,
) -> None:
    """Draw where the model looked over the photo."""
    from leafzoo.checkpoints.locate import find_checkpoint
    from leafzoo.inference.loading import load_classifier

    explanation = load_classifier(find_checkpoint(model)).explain(photo, label=label)
    path = explanation.save(output or Path(f"{photo.stem}-explained.png"))
    found = explanation.prediction
    answer = "unknown" if found.is_unknown else f"{found.label}, {found.confidence:.1%}"
    print(printable(f"{answer}. {explanation.method} for {explanation.label}: {path}"))
