"""What a reader took each thing for, and what it left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from leafzoo._utils.text import counted


@dataclass
class Findings:
    """A reader's account of a layout.

    Attributes:
        taken: Phrases for the one line on the layout. They may name the user's files.
        caveats: Sentences for the table's notes. Those reach checkpoints, so they name no file.
        left_out: The words that say why, for each photo that is not in the table.
    """

    taken: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)

    def leave_out(self, paths: Iterable[Path], why: str) -> None:
        """A photo is counted once, for the first reason."""
        for path in paths:
            self.left_out.setdefault(path, why)

    def add(self, other: Findings) -> None:
        self.taken += other.taken
        self.caveats += other.caveats
        self.left_out = other.left_out | self.left_out

    @property
    def line(self) -> str:
        return "; ".join(dict.fromkeys(self.taken))

    @property
    def notes(self) -> list[str]:
        counts = [
            f"Left out {counted(count, 'photo')} {why}."
            for why, count in Counter(self.left_out.values()).items()
        ]
        return [*counts, *self.caveats]
