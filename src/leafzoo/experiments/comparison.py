"""The table of a comparison, as text, CSV or Markdown."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import Any

from leafzoo._utils.files import StrPath
from leafzoo._utils.text import csv_table, markdown_table, markdown_text, printable, text_table
from leafzoo.errors import InputError
from leafzoo.evaluation import (
    Evaluation,
    PairedTest,
    corrected_t_test,
    mcnemar_test,
    paired_t_test,
)
from leafzoo.experiments.runs import RunResult
from leafzoo.experiments.variants import Variant

TESTS = {
    "corrected": "the corrected resampled t-test",
    "t": "the paired t-test",
    "mcnemar": "McNemar's test on accuracy, by group,",
}


def choose_test(asked: str | None, folds: int, seeds: int) -> str:
    """The test that fits the runs. One that was asked for must fit them too."""
    fitting = ["corrected", "t"] if folds > 1 else ["t", "corrected"] if seeds > 1 else ["mcnemar"]
    if asked is not None and asked not in fitting:
        raise InputError(
            f'with {folds * seeds} run(s) a row, test must be {" or ".join(fitting)}, not "{asked}".'
        )
    return asked or fitting[0]


@dataclass(frozen=True, repr=False)
class Comparison:
    """What ``compare`` returns. ``print`` it for the table.

    Attributes:
        arms: The rows' names and recipes.
        cells: Each row's runs by its name, with their ``result``.
        metric: The score by which rows are ranked and tested.
        focus: The class whose precision and recall are shown.
        test: The paired test in the table.
    """

    arms: Sequence[Variant]
    cells: dict[str, list[RunResult]]
    metric: str
    focus: str | None
    test: str

    def scores(self, name: str) -> list[float]:
        """The metric of each run of a row."""
        return [cell.result.metric(self.metric) for cell in self.cells[name]]

    @property
    def best(self) -> str:
        """The row with the highest mean. Its score is slightly flattering, because it was picked for it."""
        return max(self.cells, key=lambda name: statistics.mean(self.scores(name)))

    def paired_test(self, first: str, second: str, test: str | None = None) -> PairedTest | None:
        """Test two rows against each other. None if they were scored on different photos or tasks."""
        pairs = list(zip(self.cells[first], self.cells[second], strict=True))
        test = choose_test(
            test or self.test, len({cell.fold for cell, _ in pairs}), len({cell.seed for cell, _ in pairs})
        )
        if any((a.result.paths, a.result.labels) != (b.result.paths, b.result.labels) for a, b in pairs):
            return None
        if test == "mcnemar":
            return mcnemar_test(pairs[0][0].result, pairs[0][1].result)
        if test == "t":
            return paired_t_test(self.scores(first), self.scores(second))
        ratio = statistics.mean(cell.result.photos / cell.train_photos for cell, _ in pairs)
        return corrected_t_test(self.scores(first), self.scores(second), test_to_train=ratio)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The table as plain values. A score has a mean and, over several runs, a ``_std``."""
        return [self._row(arm) for arm in self.arms]

    def _row(self, arm: Variant) -> dict[str, Any]:
        cells = self.cells[arm.name]
        row: dict[str, Any] = {"name": arm.name, "runs": len(cells)}
        for column, score in self._score_columns().items():
            values = [value for cell in cells if (value := score(cell.result)) is not None]
            row[column] = statistics.mean(values) if values else None
            row[f"{column}_std"] = statistics.stdev(values) if len(values) > 1 else None
        interval = cells[0].result.interval(self.metric) if len(cells) == 1 else (None, None)
        against_best = None if arm.name == self.best else self.paired_test(self.best, arm.name)
        return row | {
            "interval_low": interval[0],
            "interval_high": interval[1],
            "p_value": against_best and against_best.p_value,
            "parameters": cells[0].parameters,
            "epoch_seconds": statistics.median(cell.epoch_seconds for cell in cells),
            "memory_mb": max(cell.memory_mb for cell in cells),
            "latency_ms": statistics.median(cell.latency_ms for cell in cells),
            "published": arm.published,
        }

    def _score_columns(self) -> dict[str, Callable[[Evaluation], float | None]]:
        columns: dict[str, Any] = {
            name: methodcaller("metric", name) for name in (self.metric, "accuracy", "macro_f1")
        }
        for head in sorted({head for cells in self.cells.values() for head in cells[0].result.heads}):
            columns[f"{head}_accuracy"] = lambda result, head=head: getattr(
                result.heads.get(head), "accuracy", None
            )
        for score in ("precision", "recall") if self.focus else ():
            columns[f"focus_{score}"] = lambda result, score=score: getattr(
                result.per_class.get(self.focus), score, None
            )
        return columns

    @property
    def notes(self) -> list[str]:
        """How to read the table, and the caveats of its data."""
        cells = [cell for row in self.cells.values() for cell in row]
        spread = (
            "Scores are mean ± standard deviation"
            if len(cells) > len(self.cells)
            else "The 95% interval allows for groups"
        )
        tested = f'; p is {TESTS[self.test]} against the best row, "{self.best}"'
        notes = [f"{spread}{tested if len(self.cells) > 1 else ''}."]
        if len(cells) > len(self.cells) and len({cell.fold for cell in cells}) == 1:
            notes.append(
                "The runs share one test part, so their spread and p cover the luck of training alone."
            )
        data = dict.fromkeys(
            f"Trained on {cell.train_photos:,} photos, scored on {cell.result.headline}." for cell in cells
        )
        return [*notes, *data, *dict.fromkeys(note for cell in cells for note in cell.result.notes)]

    def _shown(self) -> tuple[list[str], list[list[str]]]:
        def shown(row: dict[str, Any]) -> dict[str, str]:
            cells = {"name": row["name"]}
            for column in self._score_columns():
                mean, spread = row[column], row[f"{column}_std"]
                text = "" if mean is None else f"{mean:.3f}" + ("" if spread is None else f" ± {spread:.3f}")
                cells[
                    column.replace("focus", self.focus or "", 1) if column.startswith("focus") else column
                ] = text
                if column == self.metric and row["interval_low"] is not None:
                    cells["interval"] = f"{row['interval_low']:.3f} to {row['interval_high']:.3f}"
            return cells | {
                "p": "" if row["p_value"] is None else f"{row['p_value']:.2g}",
                "parameters": f"{row['parameters']:,}",
                "epoch s": f"{row['epoch_seconds']:.1f}",
                "peak MB": f"{row['memory_mb']:,.0f}",
                "ms a photo": f"{row['latency_ms']:.1f}",
                "published": row["published"],
            }

        rows = [shown(row) for row in self.rows]
        header = [column for column in rows[0] if any(row[column] for row in rows)]
        return header, [[row[column] for column in header] for row in rows]

    def to_csv(self) -> str:
        """Every value at full length, and the notes in the last column."""
        return csv_table(
            [*self.rows[0], "notes"], [[*row.values(), " ".join(self.notes)] for row in self.rows]
        )

    def to_markdown(self) -> str:
        return (
            markdown_table(*self._shown())
            + "\n\n"
            + "".join(f"- {markdown_text(note)}\n" for note in self.notes)
        )

    def report(self, path: StrPath) -> Path:
        """Write one self-contained HTML page."""
        from leafzoo.reports.pages import comparison_page, write_page

        scores = {name: self.scores(name) for name in self.cells}
        return write_page(path, comparison_page(*self._shown(), self.notes, scores, self.metric))

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def __str__(self) -> str:
        return "\n".join(
            [text_table(*self._shown()), "", *(printable(f"Note: {note}") for note in self.notes)]
        )

    __repr__ = __str__
