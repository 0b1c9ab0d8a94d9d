"""Is a difference between two models more than chance? And how sure is one score?"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leafzoo.errors import InputError
from leafzoo.evaluation.result import Evaluation


class PairedTest(NamedTuple):
    """The first model's score less the second's, and the two-sided p-value."""

    difference: float
    p_value: float


def paired_t_test(first: ArrayLike, second: ArrayLike) -> PairedTest:
    """The studies' test over folds. Folds share training photos, so it finds differences too readily."""
    return corrected_t_test(first, second, test_to_train=0)


def corrected_t_test(first: ArrayLike, second: ArrayLike, *, test_to_train: float) -> PairedTest:
    """Nadeau and Bengio's corrected resampled t-test, which allows for shared training photos.

    ``test_to_train`` is the size of a test part over that of its training part: 1/4 for five folds.
    """
    from scipy.stats import t

    ours, theirs = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if ours.shape != theirs.shape or ours.ndim != 1 or len(ours) < 2:
        raise InputError("a t-test needs two equally long lists of at least two scores.")
    differences = ours - theirs
    mean, error = differences.mean(), np.sqrt(differences.var(ddof=1) * (1 / len(ours) + test_to_train))
    p_value = 2 * t.sf(abs(mean) / error, len(ours) - 1) if error else float(mean == 0)
    return PairedTest(float(mean), float(p_value))


def mcnemar_test(first: Evaluation, second: Evaluation) -> PairedTest:
    """McNemar's exact test of the difference in accuracy, for two results on the same photos."""
    from scipy.stats import binomtest

    true_labels = [[result.labels[target] for target in result.targets] for result in (first, second)]
    if first.paths != second.paths or true_labels[0] != true_labels[1]:
        raise InputError("McNemar's test needs two results on the same photos, in the same order.")
    ours, theirs = (result.predicted == result.targets for result in (first, second))
    wins, losses = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
    p_value = binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    return PairedTest((wins - losses) / first.photos, float(p_value))


def bootstrap_interval(
    result: Evaluation,
    metric: str | Callable[[Evaluation], float] = "accuracy",
    *,
    confidence: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
) -> tuple[float, float]:
    """A percentile interval that resamples whole groups, because photos of one leaf are not independent."""
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence}.")
    members: dict[object, list[int]] = {}
    for index, group in enumerate(result.groups or [None] * result.photos):
        members.setdefault(index if group is None else group, []).append(index)
    groups, random = list(members.values()), np.random.default_rng(seed)
    scores = []
    for _ in range(draws):
        rows = [
            index for chosen in random.integers(len(groups), size=len(groups)) for index in groups[chosen]
        ]
        drawn = replace(result, targets=result.targets[rows], probabilities=result.probabilities[rows])
        scores.append(drawn.metric(metric) if isinstance(metric, str) else metric(drawn))
    low, high = np.quantile(scores, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)
