"""The statistics behind a calibration: the temperature, and the thresholds of "unknown" and of candidates."""

import math

import numpy as np
from numpy.typing import NDArray

_TEMPERATURES = (0.2, 20.0)
# The candidates hold the truth this often, and a sure answer is right this often.
_COVERAGE = 0.9
# However easy the validation photos are, a label this probable is never ruled out.
_NEVER_RULED_OUT = 0.1
_LARGEST_MARGIN = 0.05
_ONE_SIDED_95 = 1.645


def conformal_quantile(values: NDArray[np.floating], share: float) -> float:
    """The value that a new photo of the same kind stays under with a probability of ``share``.

    Where the photos are too few to promise that, it is their largest.
    """
    rank = min(len(values), math.ceil((len(values) + 1) * share))
    return float(np.sort(values)[rank - 1])


def fit_temperature(logits: NDArray[np.floating], targets: NDArray[np.int64]) -> float:
    """The divisor of the logits under which the true labels are most likely.

    The photos share one imagined mistake, so that a faultless validation part cannot claim certainty.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    if logits.shape[1] < 2:
        return 1.0
    logits, doubt = logits.astype(np.float64), 1 / (len(targets) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits / math.exp(log_temperature), axis=1)
        true = logs[np.arange(len(targets)), targets]
        return float(-((1 - doubt) * true + doubt * _runner_up(logs)).mean())

    return round(math.exp(minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded").x), 4)


def fit_candidate_threshold(
    probabilities: NDArray[np.floating], targets: NDArray[np.int64], groups: NDArray[np.int64]
) -> float:
    """The probability from which a label is a candidate.

    A conformal set holds the truth for 90% of all photos, which promises nothing for those with one
    candidate. So the threshold is lowered until 90% of these are right too, with a margin for luck.
    """
    if probabilities.shape[1] < 2:
        return _NEVER_RULED_OUT
    covering = -conformal_quantile(-probabilities[np.arange(len(targets)), targets], _COVERAGE)
    highest = min(covering, _NEVER_RULED_OUT)
    rivals = _runner_up(probabilities)
    surest_first = np.argsort(rivals, kind="stable")
    right = np.cumsum((probabilities.argmax(axis=1) == targets)[surest_first])
    # Photos of one group are right or wrong together, so they count as one piece of evidence.
    is_first_of_group = np.zeros(len(targets), dtype=bool)
    is_first_of_group[np.unique(groups[surest_first], return_index=True)[1]] = True
    margins = _ONE_SIDED_95 * np.sqrt(_COVERAGE * (1 - _COVERAGE) / np.cumsum(is_first_of_group))
    needed = np.arange(1, len(targets) + 1) * (_COVERAGE + np.minimum(margins, _LARGEST_MARGIN))
    holds = np.concatenate([[True], right >= needed])  # By the number of sure answers, from none.
    thresholds = np.append(rivals[rivals < highest], np.float64(highest))
    sure = np.searchsorted(rivals[surest_first], thresholds)
    return max(float(thresholds[holds[sure]].max()), 1e-9)


def _runner_up(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.partition(scores, -2, axis=1)[:, -2]
