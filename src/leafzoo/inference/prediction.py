"""A model's answer for one photo."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from leafzoo.errors import InputError
from leafzoo.labels import ParsedLabel, labels_of_crop, parse_labels


@dataclass(frozen=True)
class Prediction:
    """The answer for one photo.

    Attributes:
        probabilities: Each label's probability, in the order of the model's labels.
        path: The photo's file, if it came from one.
        error: Why the photo could not be read. There are then no probabilities, and no label.
        is_unknown: The photo is unlike anything that the model knows, so no guess should be trusted.
        candidates: The labels that cannot be ruled out, best first. An unknown photo has none.
    """

    probabilities: dict[str, float] = field(default_factory=dict)
    path: Path | None = None
    error: str | None = None
    is_unknown: bool = False
    candidates: tuple[str, ...] = ()

    @property
    def is_unsure(self) -> bool:
        """True unless there is just one candidate, and so also for an unknown or unreadable photo."""
        return len(self.candidates) != 1

    @property
    def best(self) -> str | None:
        """The most probable label, even for an unknown photo."""
        return max(self.probabilities, key=self.probabilities.__getitem__, default=None)

    @property
    def label(self) -> str | None:
        """The best guess, or ``"unknown"``. A class of that name is told apart by ``is_unknown``."""
        return "unknown" if self.is_unknown else self.best

    @property
    def crop(self) -> str | None:
        """The crop that the label names, if it names one."""
        return self._parsed.crop if self._parsed else None

    @property
    def condition(self) -> str | None:
        """The rest of the label, or all of it."""
        return self._parsed.condition if self._parsed else None

    @cached_property
    def _parsed(self) -> ParsedLabel | None:
        return None if self.best is None or self.is_unknown else parse_labels(self.probabilities)[self.best]

    @property
    def confidence(self) -> float | None:
        """The probability of the best guess."""
        return max(self.probabilities.values(), default=None)

    @property
    def note(self) -> str | None:
        """A warning if the model knows only one condition of this crop, and so cannot judge its health."""
        if self._parsed is None or self._parsed.health == "no_plant":
            return None
        crop = self._parsed.crop
        if crop is None or len(labels_of_crop(self.probabilities, crop)) > 1:
            return None
        return f"cannot judge the health of {crop}: the model knows only one condition of it"

    def top(self, count: int = 3) -> list[tuple[str, float]]:
        """The most probable labels with their probabilities, best first."""
        if count < 1:
            raise InputError(f"the number of guesses must be 1 or more, not {count}.")
        return sorted(self.probabilities.items(), key=lambda item: -item[1])[:count]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        names = (
            "label",
            "crop",
            "condition",
            "confidence",
            "is_unknown",
            "best",
            "note",
            "error",
            "probabilities",
            "is_unsure",
        )
        values = {name: getattr(self, name) for name in names}
        return {"path": self.path and str(self.path), **values, "candidates": list(self.candidates)}

    def __repr__(self) -> str:
        answer = (
            f"error={self.error!r}" if self.error else f"{self.label!r}, confidence={self.confidence:.3f}"
        )
        answer = f"'unknown', best={self.best!r}" if self.is_unknown else answer
        answer += f", candidates={self.candidates!r}" if len(self.candidates) > 1 else ""
        answer += f", note={self.note!r}" if self.note else ""
        return f"Prediction({answer}{f', path={str(self.path)!r}' if self.path else ''})"
