"""The model card, generated from a checkpoint's configuration."""

import json
from collections.abc import Iterable, Sequence

from leafzoo.checkpoints.config import UNCALIBRATED, UNREGISTERED, Calibration, ModelConfig, Provenance
from leafzoo.terminal import markdown_table, markdown_text

_FRONT_MATTER = (
    "---\nlibrary_name: timm\npipeline_tag: image-classification\ntags:\n- leafzoo\n- agriculture\n---"
)
_LIMITS = (
    "A prediction is a screening aid, not a diagnosis. Expect lower scores on photos from other places, "
    "cameras or seasons than the training photos. Another crop or disease may be given one of these labels."
)


def model_card(config: ModelConfig) -> str:
    """Markdown for ``README.md``, in which every label and name stays text."""
    size = config.preprocessing.size
    network = ", network=MyNet()" if config.architecture == UNREGISTERED else ""
    blocks = [
        _FRONT_MATTER,
        f"# {markdown_text(config.architecture)}, {len(config.labels)} labels",
        f"An image classifier for {size} x {size} pixels, saved by leafzoo.",
        f'```python\nimport leafzoo\n\nmodel = leafzoo.load_pretrained("this/folder"{network})\n'
        'print(model.predict("leaf.jpg").label)\n```',
        "## Limits",
        _LIMITS,
        *_trust(config.calibration),
    ]
    if config.provenance:
        blocks += _data(config.labels, config.provenance)
        blocks += _scores(config.provenance)
        blocks += _training(config.provenance)
    else:
        blocks += ["## Labels", _bullets(config.labels)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _trust(calibration: Calibration | None) -> list[str]:
    if calibration is None:
        return [UNCALIBRATED]
    rates = [
        (source, f"{count:,} of {total:,}", f"{count / total:.1%}")
        for source, (count, total) in calibration.rejected.items()
    ]
    return [
        f"Confidence was calibrated on {calibration.photos:,} held-out photos. "
        'A photo unlike the training photos is answered with "unknown".',
        markdown_table(("pictures", "unknown", "share"), rates) if rates else "",
    ]


def _data(labels: Sequence[str], made: Provenance) -> list[str]:
    data = made.data
    split = f", {data.split} split {data.split_fingerprint}" if data.split else ""
    counts = [(label, data.train_counts.get(label, 0), data.val_counts.get(label, 0)) for label in labels]
    return [
        "## Data",
        markdown_text(f"Trained on {data.name}{split}. {data.credit}".strip()),
        _bullets(data.notes),
        markdown_table(("label", "training photos", "validation photos"), counts),
    ]


def _scores(made: Provenance) -> list[str]:
    scores = made.test_scores
    if not scores:
        return ["## Scores", "No test part was scored."]
    keys = ("precision", "recall", "f1")
    rows = [
        (label, row["support"], *(f"{row[key]:.3f}" for key in keys))
        for label, row in scores["per_class"].items()
    ]
    return [
        "## Scores",
        f"On the {scores['photos']:,} photos of the test part: accuracy {scores['accuracy']:.3f}, "
        f"balanced accuracy {scores['balanced_accuracy']:.3f}, macro-F1 {scores['macro_f1']:.3f}, "
        f"expected calibration error {scores['calibration_error']:.3f}. "
        f"It answered {scores['share_answered']:.1%} of them.",
        _bullets(note for note in scores["notes"] if note not in made.data.notes),
        markdown_table(("label", "test photos", "precision", "recall", "F1"), rows),
    ]


def _training(made: Provenance) -> list[str]:
    recipe = "\n".join("    " + line for line in json.dumps(made.recipe, indent=2).splitlines())
    summary = (
        f"Started from {made.started_from}. Epoch {made.best_epoch} of {made.epochs_run} was kept. "
        f"Trained with leafzoo {made.leafzoo_version} on {made.hardware}. "
        "The licences of the data and of the starting weights apply to this model."
    )
    return ["## Training", markdown_text(summary), recipe]


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)
