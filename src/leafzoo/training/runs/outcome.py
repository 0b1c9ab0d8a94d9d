"""What a run says as it begins, and how its model is scored at its end."""

from dataclasses import replace

from accelerate import Accelerator

from leafzoo._utils import log
from leafzoo._utils.text import counted
from leafzoo.classifier.calibration import FEWEST_PHOTOS
from leafzoo.classifier.classifier import Classifier
from leafzoo.datasets import Split
from leafzoo.errors import InputError
from leafzoo.evaluation import Evaluation, evaluate
from leafzoo.training.cross_validation import OutOfFold
from leafzoo.training.data.prepare import RunData
from leafzoo.training.processes import on_main


def warn_of_gaps(data: RunData, split: Split | None) -> None:
    unreadable = {name: reason for part in data.parts for name, reason in part.unreadable.items()}
    for name, reason in (unreadable | (split.test.unreadable if split else {})).items():
        log.warning(f'Left out "{name}": {reason}')
    for note in data.notes:
        log.warning(f"Note: {note}")


def announcement(what: str, data: RunData, hardware: str) -> str:
    return (
        f"Training {what} on {counted(len(data.train), 'photo')} of {len(data.labels)} classes "
        f"({len(data.val or ()):,} more validate), with {hardware}."
    )


def why_uncalibrated(has_folds: bool, could_fold: bool) -> str:
    remedy = "photos" if has_folds else "validation photos" + ", or `train --folds 5`" * could_fold
    return f"Not calibrated: that takes {FEWEST_PHOTOS} {remedy}."


def score(
    accelerator: Accelerator,
    model: Classifier,
    data: RunData,
    split: Split | None,
    out_of_fold: OutOfFold | None,
) -> Evaluation | None:
    """On the test part, or else out of fold. None if there is neither."""

    def on_test_part(split: Split) -> Evaluation | None:
        try:
            return evaluate(model, split.test, include_seen=split.val.paths == split.test.paths)
        except InputError as error:  # As when a parent model has seen it all. The model is still saved.
            log.warning(f"The test part was not scored: {error}")
            return None

    if split is not None and len(split.test):
        result = on_main(accelerator, lambda: on_test_part(split))
    else:
        result = None if out_of_fold is None else out_of_fold.result(model, data.train.table)
    if result is None:
        return None
    return replace(result, notes=tuple(dict.fromkeys([*result.notes, *data.notes])))
