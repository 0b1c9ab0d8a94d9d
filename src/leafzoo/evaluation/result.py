"""The scores of one model on one set of photos."""

import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leafzoo._utils.files import StrPath
from leafzoo._utils.text import counted
from leafzoo.datasets.splits.groups import linked_sets
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import unknown_name
from leafzoo.evaluation import diagnostics, intervals, text
from leafzoo.evaluation.metrics import METRICS, ClassScores, class_scores, confusion, overall_score
from leafzoo.inference.candidates import DEFAULT_THRESHOLD, candidate_mask
from leafzoo.inference.predictor import NOVELTY, PROBABILITIES, Scores
from leafzoo.labels import head_classes

_HEADS = ("species", "health")


def _overall(name: str) -> Any:
    return property(lambda result: result.metric(name))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What ``evaluate`` returns. Averages are over the classes that have photos. ``print`` it for a summary.

    Attributes:
        labels: The model's labels. They order ``targets``, ``probabilities`` and ``confusion_matrix``.
        targets: The true class of each scored photo.
        probabilities: The model's output for each scored photo.
        novelty: Each scored photo's novelty; over 1 is unknown. None if the model never rejects.
        head_probabilities: The output of each further head, if the model has several.
        data: The name of the data, with its split and part.
        root: The data's folder.
        paths: The scored photos' files, if they came from a table.
        groups: The scored photos' groups, where known.
        unreadable: The files that were left out, each with the reason.
        unknown_labels: The classes that the model does not know, each with its count. They are not scored.
        overlap: How many photos the model has seen, as ``identical``, ``near_copy`` or ``same_group``.
            None if that could not be checked.
        left_out: How many of those were not scored.
        notes: Caveats that belong beside the scores.
        candidate_threshold: A label at least this probable is a candidate.
        linked: A number for each photo, shared by those that a group, a burst or a copy ties together.
            Without it, ``groups`` says which photos are not independent.
    """

    labels: tuple[str, ...]
    targets: NDArray[np.int64]
    probabilities: NDArray[np.float32]
    novelty: NDArray[np.float32] | None = None
    head_probabilities: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    data: str = ""
    root: Path = Path()
    paths: tuple[Path, ...] = ()
    groups: tuple[str | None, ...] = ()
    unreadable: dict[str, str] = field(default_factory=dict)
    unknown_labels: dict[str, int] = field(default_factory=dict)
    overlap: dict[str, int] | None = None
    left_out: int = 0
    notes: tuple[str, ...] = ()
    candidate_threshold: float = DEFAULT_THRESHOLD
    linked: tuple[int, ...] = ()

    @classmethod
    def from_scores(
        cls,
        labels: tuple[str, ...],
        targets: NDArray[np.int64],
        scores: Scores,
        candidate_threshold: float | None = None,
        table: PhotoTable | None = None,
        **fields: Any,
    ) -> Self:
        """Evaluate scores that are already computed, such as out-of-fold ones.

        Args:
            scores: What ``Predictor.score_all`` gives, calibrated, with a row for each target.
            table: The scored photos, in the same order. It gives their name, paths, groups and notes.
            **fields: Any other attribute, which wins over the table's.
        """
        if table is not None:
            part = f" ({table.split_name} split, {table.part} part)" if table.part else ""
            fields = {
                "data": table.name + part,
                "root": table.root,
                "paths": table.paths,
                "groups": table.groups,
                "linked": tuple(linked_sets(table.readable().photos)),
                "unreadable": {
                    os.path.relpath(path, table.root): why for path, why in table.unreadable.items()
                },
                "notes": table.notes,
                **fields,
            }
        return cls(
            tuple(labels),
            np.asarray(targets, dtype=np.int64),
            scores[PROBABILITIES],
            scores.get(NOVELTY),
            {head: scores[head] for head in _HEADS if head in scores},
            candidate_threshold=candidate_threshold or DEFAULT_THRESHOLD,
            **fields,
        )

    def take(self, rows: NDArray[np.int64]) -> Self:
        """The result on the scored photos at these positions."""
        return replace(
            self,
            targets=self.targets[rows],
            probabilities=self.probabilities[rows],
            novelty=None if self.novelty is None else self.novelty[rows],
            head_probabilities={head: scores[rows] for head, scores in self.head_probabilities.items()},
            paths=self.paths and tuple(self.paths[row] for row in rows),
            linked=self.linked and tuple(self.linked[row] for row in rows),
            groups=self.groups and tuple(self.groups[row] for row in rows),
        )

    @property
    def photos(self) -> int:
        """The number of photos that were scored."""
        return len(self.targets)

    @property
    def photos_given(self) -> int:
        """The number of photos, with those that were not scored."""
        return self.photos + sum(self.unknown_labels.values()) + self.left_out + len(self.unreadable)

    @cached_property
    def group_numbers(self) -> NDArray[np.int64]:
        """Each photo's group as a number. A photo of no known group has a number of its own."""
        return intervals.number_groups(self.linked or self.groups, self.photos)

    @cached_property
    def predicted(self) -> NDArray[np.int64]:
        """The best guess for each scored photo, as a position in ``labels``."""
        return self.probabilities.argmax(axis=1)

    @cached_property
    def is_right(self) -> NDArray[np.bool_]:
        """Which photos' best guess is their true label."""
        return self.predicted == self.targets

    @cached_property
    def confusion_matrix(self) -> NDArray[np.int64]:
        """Counts, with a row for each true label and a column for each predicted one."""
        return confusion(self.targets, self.predicted, len(self.labels))

    @cached_property
    def per_class(self) -> dict[str, ClassScores]:
        """The scores of each class that has photos. A class that is never predicted has precision 0."""
        columns = (values.tolist() for values in class_scores(self.confusion_matrix).values())
        rows = zip(self.labels, map(ClassScores, *columns, strict=True), strict=True)
        return {label: row for label, row in rows if row.support}

    @cached_property
    def heads(self) -> dict[str, Evaluation]:
        """The scores of each further head, such as ``heads["species"].accuracy``."""
        heads = {}
        for head, probabilities in self.head_probabilities.items():
            classes, positions = head_classes(head, self.labels)
            targets = np.array(positions)[self.targets]
            heads[head] = Evaluation(
                classes,
                targets,
                probabilities,
                data=self.data,
                paths=self.paths,
                groups=self.groups,
                linked=self.linked,
            )
        return heads

    def metric(self, name: str) -> float:
        """One of the overall scores, by its name."""
        if name not in METRICS:
            raise unknown_name("metric", name, METRICS)
        return overall_score(self.confusion_matrix, name)

    accuracy = _overall("accuracy")
    balanced_accuracy = _overall("balanced_accuracy")
    macro_precision = _overall("macro_precision")
    macro_recall = _overall("macro_recall")
    macro_f1 = _overall("macro_f1")
    weighted_precision = _overall("weighted_precision")
    weighted_recall = _overall("weighted_recall")
    weighted_f1 = _overall("weighted_f1")

    @property
    def accuracy_on_all_classes(self) -> float:
        """The accuracy if the photos of classes that the model does not know count as wrong."""
        return float(self.is_right.sum() / (self.photos + sum(self.unknown_labels.values())))

    @property
    def is_unknown(self) -> NDArray[np.bool_]:
        """Which photos were rejected. The scores above count them by their best guess."""
        return np.zeros(self.photos, dtype=bool) if self.novelty is None else self.novelty > 1

    @property
    def share_answered(self) -> float:
        return float(1 - self.is_unknown.mean())

    @property
    def answered_accuracy(self) -> float | None:
        """The accuracy on the photos that were not rejected, if there are any."""
        return self._accuracy_among(~self.is_unknown)

    @cached_property
    def is_sure(self) -> NDArray[np.bool_]:
        """Which photos were answered with a single candidate."""
        return ~self.is_unknown & (
            candidate_mask(self.probabilities, self.candidate_threshold).sum(axis=1) == 1
        )

    @property
    def share_sure(self) -> float:
        return float(self.is_sure.mean())

    @property
    def sure_accuracy(self) -> float | None:
        """The accuracy of the sure answers, if there are any."""
        return self._accuracy_among(self.is_sure)

    def _accuracy_among(self, chosen: NDArray[np.bool_]) -> float | None:
        return float(self.is_right[chosen].mean()) if chosen.any() else None

    def reliability(self, bins: int = 15) -> list[tuple[float, float, int]]:
        """The mean confidence, the accuracy and the number of photos in each occupied bin of confidence."""
        confidence, right = self.probabilities.max(axis=1), self.is_right
        place = np.minimum(confidence * bins, bins - 1).astype(int)
        masks = (place == number for number in np.unique(place))
        return [
            (float(confidence[mask].mean()), float(right[mask].mean()), int(mask.sum())) for mask in masks
        ]

    @property
    def calibration_error(self) -> float:
        """The expected calibration error: the mean gap between confidence and accuracy, over 15 bins."""
        return (
            sum(abs(confidence - accuracy) * count for confidence, accuracy, count in self.reliability())
            / self.photos
        )

    def by_group(self) -> dict[str, tuple[float, int]]:
        """The accuracy and number of photos of each known group, such as an outing, worst first."""
        answers = defaultdict(list)
        for group, right in zip(self.groups, self.is_right, strict=False):
            if group is not None:
                answers[group].append(right)
        scores = {group: (float(np.mean(right)), len(right)) for group, right in answers.items()}
        return dict(sorted(scores.items(), key=lambda item: (item[1][0], -item[1][1])))

    # Methods too, so that plots and pages need nothing but the result.
    interval = diagnostics.interval
    class_intervals = diagnostics.class_intervals
    roc_curves = diagnostics.roc_curves
    confident_mistakes = diagnostics.confident_mistakes
    example_rows = diagnostics.example_rows

    @property
    def headline(self) -> str:
        """Which photos the scores are of, and how many they leave out, and why."""
        return text.headline(self)

    def report(self, path: StrPath) -> Path:
        """Write one self-contained HTML page."""
        from leafzoo.reports.pages import evaluation_page, write_page

        return write_page(path, evaluation_page(self))

    def _repr_html_(self) -> str:
        from leafzoo.reports.pages import evaluation_summary

        return evaluation_summary(self)

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values, ready for JSON. They hold no absolute path."""
        return text.as_dict(self)

    def __str__(self) -> str:
        return text.as_text(self)

    def __repr__(self) -> str:
        some = f"{self.photos:,} of " if self.photos < self.photos_given else ""
        scores = f"accuracy {self.accuracy:.3f}, macro-F1 {self.macro_f1:.3f}"
        return f"<Evaluation: {some}{counted(self.photos_given, 'photo')}, {scores}>"
