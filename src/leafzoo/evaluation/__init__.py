"""Score a model on labelled photos, and tell a real difference from chance."""

from leafzoo.evaluation.evaluator import evaluate
from leafzoo.evaluation.paired_tests import (
    PairedTest,
    bootstrap_interval,
    corrected_t_test,
    mcnemar_test,
    paired_t_test,
)
from leafzoo.evaluation.result import ClassScores, Evaluation

__all__ = [
    "ClassScores",
    "Evaluation",
    "PairedTest",
    "bootstrap_interval",
    "corrected_t_test",
    "evaluate",
    "mcnemar_test",
    "paired_t_test",
]
