"""Score a model on labelled photos."""

from leafzoo.evaluation.evaluator import evaluate
from leafzoo.evaluation.result import ClassScores, Evaluation

__all__ = ["ClassScores", "Evaluation", "evaluate"]
