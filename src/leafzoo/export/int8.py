"""Quantize an exported graph to int8, and refuse the result if it answers worse than the float graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray

from leafzoo._utils import log
from leafzoo._utils.parallel import map_in_threads
from leafzoo._utils.text import counted
from leafzoo.datasets import PhotoTable, SeenPhotos
from leafzoo.errors import ExportError, InputError
from leafzoo.export.graph import quiet
from leafzoo.export.qdq import divide_output, quantized_graphs
from leafzoo.export.weights import with_precision
from leafzoo.images.preprocessing import Pixels
from leafzoo.inference.metadata import ExportMetadata
from leafzoo.inference.onnx_engine import OnnxPredictor, Session
from leafzoo.inference.predictor import NOVELTY, PROBABILITIES, Scores
from leafzoo.labels import match_labels

_CALIBRATION_PHOTOS = 160
_CHECK_PHOTOS = 2000
_FEWEST_PHOTOS = 24
_LARGEST_LOSS = 0.01
# The share of probability that may move between labels, on average, before a more careful graph is tried.
_ACCEPTED_DRIFT = 0.015
_LARGEST_DRIFT = 0.03
# Easy photos hide a loss, because their answers are far from changing. So the photos that the float graph
# is least sure of are judged apart.
_HARD_SHARE = 0.1
_LARGEST_HARD_DRIFT = 0.06


@dataclass(frozen=True)
class Int8Photos:
    """``calibration`` sets the ranges and chooses a graph. ``check`` only accepts or refuses it."""

    calibration: PhotoTable
    check: PhotoTable
    targets: NDArray[np.int64]


def quantize_without_data(model: onnx.ModelProto) -> onnx.ModelProto:
    log.info("Storing the weights in int8. To check the result on your own photos, give them as --data.")
    return with_precision(model, "int8")


def quantize(model: onnx.ModelProto, photos: Int8Photos, metadata: ExportMetadata) -> onnx.ModelProto:
    """The fastest int8 graph that stays close to the float graph."""
    exact = _predictor(model, metadata)
    pixels = np.stack(list(map_in_threads(exact.prepare, photos.calibration.paths)))
    expected = exact.score_all(pixels)
    for candidate in _candidates(model, pixels):
        found = _predictor(candidate, metadata).score_all(pixels)
        drift, hard_drift = _drifts(expected[PROBABILITIES], found[PROBABILITIES])
        if drift <= _ACCEPTED_DRIFT and hard_drift <= _LARGEST_HARD_DRIFT / 2:
            break
    if NOVELTY in expected:
        # Rounding adds its own share to every distance, so the threshold moves by that much.
        added = float(np.median(found[NOVELTY] - expected[NOVELTY]))
        divide_output(candidate, NOVELTY, max(1 + added, 0.1))

    before, after = _score_with_both(exact, _predictor(candidate, metadata), photos.check)
    sources = np.array([photo.source or photos.check.name for photo in photos.check.photos])
    for line in require_as_good(
        photos.targets, before[PROBABILITIES], after[PROBABILITIES], metadata.labels, sources
    ):
        log.info(line)
    if NOVELTY in expected:
        shares = [(scores[NOVELTY] > 1).mean() for scores in (before, after)]
        log.info(f"Unknown among them: {shares[0]:.1%} in float and {shares[1]:.1%} in int8.")
    return candidate


def require_as_good(
    targets: NDArray[np.int64],
    before: NDArray[np.float32],
    after: NDArray[np.float32],
    labels: Sequence[str],
    sources: NDArray[np.str_],
) -> list[str]:
    """Compare the float and the int8 graph's probabilities. Returns a line for each source, or raises."""
    advice = "Nothing was written. int8 without data rounds only the weights, which changes far less."
    right_before, right_after = before.argmax(axis=1) == targets, after.argmax(axis=1) == targets
    lines = []
    for source in np.unique(sources):
        rows = sources == source
        total, had, has = int(rows.sum()), int(right_before[rows].sum()), int(right_after[rows].sum())
        same = (before[rows].argmax(axis=1) == after[rows].argmax(axis=1)).mean()
        summary = (
            f'accuracy on {counted(total, "other photo")} of "{source}" is {had / total:.1%} in float and '
            f"{has / total:.1%} in int8, and {same:.1%} keep their best label"
        )
        # One photo is chance.
        if had - has > max(1, _LARGEST_LOSS * total):
            raise ExportError(f"int8 loses more than 1 point: {summary}. {advice}")
        drift, hard_drift = _drifts(before[rows], after[rows])
        if not (drift <= _LARGEST_DRIFT and hard_drift <= _LARGEST_HARD_DRIFT):
            raise ExportError(
                f"int8 disagrees with the float model: {drift:.1%} of the probability moves between labels, "
                f"and {hard_drift:.1%} on the hardest photos; {summary}. {advice}"
            )
        lines.append(f"Checked: {summary}.")
    for target in np.unique(targets).tolist():
        had, has = (int(right[targets == target].sum()) for right in (right_before, right_after))
        if had - has > max(1, had / 3):
            total = int((targets == target).sum())
            raise ExportError(
                f'in int8, the recall of "{labels[target]}" collapses from {had} to {has} of {total} photos. '
                + advice
            )
    return lines


def choose_photos(photos: PhotoTable, metadata: ExportMetadata, seen: SeenPhotos | None) -> Int8Photos:
    """Calibrate on seen photos where possible, because unseen ones make the harder check."""
    positions = match_labels(photos.labels, metadata.labels)
    photos = photos.take(
        np.array([photo.label in positions for photo in photos.photos], dtype=bool)
    ).readable()
    if len(photos) < _FEWEST_PHOTOS:
        raise InputError(
            f"int8 needs {_FEWEST_PHOTOS} readable photos with the model's labels, and found {len(photos)}."
        )
    is_seen = seen.overlap(photos).any if seen else np.zeros(len(photos), dtype=bool)
    count = max(min(_CALIBRATION_PHOTOS, len(photos) // 3), len(positions))
    calibration = _of_each_source(photos.take(is_seen) if is_seen.sum() >= count else photos, count)
    used = {identity.pixel_digest for identity in calibration.identities}
    is_free = np.array([identity.pixel_digest not in used for identity in photos.identities])
    is_fresh = is_free & ~is_seen
    sources = np.array([photo.source for photo in photos.photos], dtype=object)
    for source in set(sources):
        if is_fresh[sources == source].sum() >= _CALIBRATION_PHOTOS:
            is_free &= is_fresh | (sources != source)
    if not is_free.any():
        raise InputError("int8 needs more photos: none is left to check it on.")
    check = _of_each_source(photos.take(is_free), _CHECK_PHOTOS)
    return Int8Photos(calibration, check, np.array([positions[photo.label] for photo in check.photos]))


def _of_each_source(photos: PhotoTable, total: int) -> PhotoTable:
    """An equal share of ``total`` from each source, so that a large one cannot crowd out the others."""
    sources = np.array([photo.source for photo in photos.photos], dtype=object)
    parts = [photos.take(sources == source) for source in set(sources)]
    chosen = {
        path for part in parts for path in part.cap(total=max(total // len(parts), len(part.labels))).paths
    }
    return photos.take(np.array([path in chosen for path in photos.paths]))


def _candidates(model: onnx.ModelProto, pixels: Pixels) -> Iterator[onnx.ModelProto]:
    """From the fastest to the most careful, which rounds only the weights."""
    graphs = quantized_graphs(model, pixels)
    while True:
        with quiet():
            graph = next(graphs, None)
        if graph is None:
            break
        yield graph
    log.info("Rounding the activations changes this model's answers, so only its weights are stored in int8.")
    yield with_precision(model, "int8")


def _drifts(before: NDArray[np.float32], after: NDArray[np.float32]) -> tuple[float, float]:
    """The mean share of probability that moves between labels, on all photos and on the hardest."""
    moved = np.abs(after - before).sum(axis=1) / 2
    hardest = np.argsort(before.max(axis=1))[: max(10, int(_HARD_SHARE * len(before)))]
    return float(moved.mean()), float(moved[hardest].mean())


def _score_with_both(exact: OnnxPredictor, small: OnnxPredictor, photos: PhotoTable) -> tuple[Scores, Scores]:
    """Each photo is decoded once, and none is kept."""
    decoded = log.tracked(map_in_threads(exact.prepare, photos.paths), "Checking int8", len(photos))
    pairs = [(exact.score_batch([pixels]), small.score_batch([pixels])) for pixels in decoded]
    before, after = (
        {name: np.concatenate([scores[name] for scores in side]) for name in side[0]}
        for side in zip(*pairs, strict=True)
    )
    return before, after


def _predictor(model: onnx.ModelProto, metadata: ExportMetadata) -> OnnxPredictor:
    return OnnxPredictor(Session(model.SerializeToString(), "the export"), metadata)
