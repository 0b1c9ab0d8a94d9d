"""Plots, each a function that returns a matplotlib figure, and self-contained HTML pages."""

from leafzoo.reports.pages import report_predictions
from leafzoo.reports.plots import (
    plot_class_counts,
    plot_class_scores,
    plot_confusion,
    plot_history,
    plot_photos,
    plot_reliability,
    plot_roc,
    plot_scores,
)

__all__ = [
    "plot_class_counts",
    "plot_class_scores",
    "plot_confusion",
    "plot_history",
    "plot_photos",
    "plot_reliability",
    "plot_roc",
    "plot_scores",
    "report_predictions",
]
