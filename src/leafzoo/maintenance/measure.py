"""Score a zoo model on each source's test part, and on field photos that it was not made with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from leafzoo.checkpoints.config import ModelConfig
from leafzoo.checkpoints.metrics import Metrics, Score
from leafzoo.datasets import Split, load_dataset
from leafzoo.evaluation import Evaluation, evaluate
from leafzoo.evaluation.summaries import summarize
from leafzoo.inference.predictor import Predictor
from leafzoo.maintenance.copies import Copies, for_task
from leafzoo.maintenance.rejection import rejection_counts

_TITLES = {
    "plantdoc": ("PlantDoc", "field, official test"),
    "plantvillage": ("PlantVillage", "lab, split by leaf"),
    "ccmt": ("CCMT", "farm and sheet, grouped split"),
    "tomato": ("tomato set", "lab, official val"),
    "deepweeds": ("DeepWeeds", "field, official fold 0"),
    "ibean": ("iBean", "field, official test"),
    "sugarcane": ("sugarcane", "field, grouped split"),
    "bananalsd": ("BananaLSD", "field, grouped split"),
    "blackgram": ("black gram", "field and sheet, grouped split"),
    "chilli": ("chilli", "field, grouped split"),
    "bracol": ("BRACOL", "lab, grouped split"),
}
_FIELD_TEST = "plantdoc"
_FEWEST_FIELD_PHOTOS = 50
# Engines and processors round differently, which can tip a rare photo.
_TOLERANCE = 0.002


def measured(
    config: ModelConfig, model: Predictor, splits: Mapping[str, Split], copies: Copies
) -> ModelConfig:
    """``config`` with fresh scores and rejection counts."""
    assert config.calibration is not None
    assert config.figures is not None
    rejected = rejection_counts(model, copies)
    scores = [
        summarize(result, title, detail, ("accuracy", "macro_f1"))
        for title, detail, result in _results(config, model, splits, copies)
    ]
    return replace(
        config,
        calibration=replace(config.calibration, rejected=rejected),
        figures=replace(config.figures, scores=scores),
    )


def differences(stated: ModelConfig, found: ModelConfig) -> list[str]:
    """Each figure that is not as stated."""
    ours, theirs = _flat(stated), _flat(found)
    return [
        f"{name} is {theirs.get(name)}, not {ours.get(name)}"
        for name in dict.fromkeys([*ours, *theirs])
        if not np.allclose(ours.get(name, np.nan), theirs.get(name, np.nan), rtol=0, atol=_TOLERANCE)
    ]


def _flat(config: ModelConfig) -> dict[str, Any]:
    figures = config.figures or Metrics([], 0)
    rejected = config.calibration.rejected if config.calibration else {}
    values: dict[str, Any] = {f"unknown among {name}": counts for name, counts in rejected.items()}
    for score in figures.scores:
        values |= {f"{name} on {score.row()[0]}": value for name, value in _numbers(score).items()}
    return values


def _numbers(score: Score) -> dict[str, Any]:
    plain = {name: value for name, value in asdict(score).items() if isinstance(value, int | float)}
    return plain | {f"the interval of {name}": ends for name, ends in score.intervals.items()}


def _results(
    config: ModelConfig, model: Predictor, splits: Mapping[str, Split], copies: Copies
) -> Iterator[tuple[str, str, Evaluation]]:
    for name, split in splits.items():
        title, detail = _TITLES.get(name, (name, f"{split.name} split"))
        result = evaluate(model, split.test)
        yield title, detail, result
        for head, scores in result.heads.items():
            yield title, f"{head} head", replace(scores, novelty=result.novelty)
        if list(splits) == ["ccmt"]:
            study = load_dataset(name, copies.folder / name, classes="study").labels
            if 0 < len(shared := [label for label in model.labels if label in study]) < len(model.labels):
                yield title, f"among the study's {len(shared)} classes", _among(result, shared)
    if _FIELD_TEST not in splits:
        field = for_task(copies.table(_FIELD_TEST).split("official").test, config)
        if sum(photo.label in model.labels for photo in field.photos) >= _FEWEST_FIELD_PHOTOS:
            yield *_TITLES[_FIELD_TEST], evaluate(model, field)


def _among(result: Evaluation, labels: Sequence[str]) -> Evaluation:
    """The photos of these labels, with only these labels competing, as in a model that has no others."""
    columns = [result.labels.index(label) for label in labels]
    rows = np.flatnonzero(np.isin(result.targets, columns))
    kept = result.probabilities[rows][:, columns]
    return Evaluation(
        labels=tuple(labels),
        targets=np.searchsorted(columns, result.targets[rows]),
        probabilities=kept / kept.sum(axis=1, keepdims=True),
        novelty=None if result.novelty is None else result.novelty[rows],
        groups=tuple(result.groups[row] for row in rows),
    )
