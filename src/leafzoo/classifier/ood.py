"""Out-of-distribution detection: the signs that a photo is unlike those that a model trained on."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from leafzoo.classifier.gaussians import MOST_NUMBERS, LabelGaussians, Statistics
from leafzoo.models.backbone import Features, Logits

Outputs = Iterable[tuple[Features, Logits]]
"""What a network made of some photos, a batch at a time, on any device. No grid is needed."""

CUES = ("distance", "unlikeness")
"""The first finds what is no plant, and the second another crop, whose leaves lie among the known ones."""
_PREFIX = "ood."
_WIDEST = 2048
_ROWS_AT_ONCE = 4096
# The first of a backbone's four stages tells cameras apart, and little else.
_STAGES = 3
_MOST_NUMBERS_OF_A_STAGE = 50_000
# In spreads above the usual distance: where it starts to count, and how steeply.
_FAR, _STEEPNESS = 1.1, 5.0
# In spreads too. Only a picture that is far out in every direction overshoots a label's mean by more.
_LEAST_UNLIKENESS = -3.0


class Detector(nn.Module):
    """Gives each photo a value for each of ``CUES``, which is high for a strange one.

    It holds statistics of each label, and nothing of a single photo.
    """

    def __init__(self, gaussians: Mapping[str, LabelGaussians]) -> None:
        super().__init__()
        self.gaussians = nn.ModuleDict(gaussians)

    def forward(self, features: Features) -> Tensor:
        found = [self.gaussians[name](rows) for name, rows in _rows(features).items()]
        distances, likenesses = (torch.stack(cue, dim=1) for cue in zip(*found, strict=True))
        # Each stage has an equal say, which the widest would drown in one joint distance. All speak of the
        # same label: a scooter has the outline of a beetle, and the texture of something else.
        distance = distances.clamp(min=1e-6).log().mean(dim=1).amin(dim=1)
        return torch.stack([distance, -likenesses.mean(dim=1)], dim=1)

    @classmethod
    @torch.no_grad()
    def fit(
        cls, outputs: Outputs, targets: NDArray[np.int64], labels: int, earlier: Detector | None = None
    ) -> Self:
        """Learn from training photos, in bounded memory. No other kind of picture is needed.

        Args:
            outputs: Only the features are read.
            targets: Each photo's label, by position.
            labels: How many labels the model has.
            earlier: A detector on the same backbone to add these photos to. Its labels must come first.
        """
        fitted = {} if earlier is None else {name: part.statistics() for name, part in earlier._parts()}
        done = 0
        for chunk in _chunks(outputs):
            members = torch.tensor(targets[done : done + len(chunk["pooled"])], dtype=torch.int64)
            for name, rows in chunk.items():
                most = MOST_NUMBERS if name == "pooled" else _MOST_NUMBERS_OF_A_STAGE
                fitted[name] = Statistics.of(rows, members, labels, fitted.get(name), most)
            done += len(members)
        return cls({name: LabelGaussians.of(statistics) for name, statistics in fitted.items()})

    def _parts(self) -> Iterable[tuple[str, LabelGaussians]]:
        return cast("Iterable[tuple[str, LabelGaussians]]", self.gaussians.items())

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{_PREFIX}{name}.{key}": tensor.numpy()
            for name, gaussians in self._parts()
            for key, tensor in gaussians.stored.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        stored: dict[str, dict[str, Tensor]] = {}
        for path, array in arrays.items():
            if path.startswith(_PREFIX):
                name, key = path.removeprefix(_PREFIX).split(".")
                stored.setdefault(name, {})[key] = torch.tensor(array)
        return cls({name: LabelGaussians(parts) for name, parts in stored.items()})


def strangeness(cues: Tensor, scales: Mapping[str, Sequence[float]]) -> Tensor:
    """One positive number for each photo, from its cues and each cue's usual value and spread.

    A photo from a new site is far too, but stays like its label. So the distance counts only beyond that of
    most held-out photos, and soon no likeness can excuse it.
    """
    usual, spread = (cues.new_tensor([scales[name][part] for name in CUES]) for part in (0, 1))
    distance, unlikeness = ((cues - usual) / spread).unbind(dim=1)
    unlikeness = unlikeness.clamp(min=_LEAST_UNLIKENESS)
    return nn.functional.softplus(unlikeness + _STEEPNESS * (distance - _FAR).relu())


def _rows(features: Features) -> dict[str, Tensor]:
    # Training teaches the global feature to ignore whatever tells no label from another. The stages keep it.
    stages = enumerate(features.stage_means()[-_STAGES:])
    pooled = _rooted(features.pooled, twice=True)
    return {"pooled": pooled} | {f"stage{at}": _rooted(mean) for at, mean in stages}


def _narrowed(values: Tensor) -> Tensor:
    step = math.ceil(values.shape[1] / _WIDEST)  # A linear model's features are its pixels.
    return values.float() if step == 1 else nn.functional.avg_pool1d(values.float()[:, None], step)[:, 0]


def _rooted(values: Tensor, *, twice: bool = False) -> Tensor:
    """Signed square roots, of length 1, so that it counts which channels speak, not the few that shout."""
    values = _narrowed(values)
    # A root is steep at zero, where it would blow up the differences in rounding between engines.
    size = (values.abs() + 1e-4).sqrt()
    # In onnxruntime, pow() and normalize() are slower than these.
    roots = values / (size * size.sqrt() if twice else size)
    return roots / torch.linalg.vector_norm(roots, dim=1, keepdim=True).clamp(min=1e-6)


def _chunks(outputs: Outputs) -> Iterator[dict[str, Tensor]]:
    waiting: list[dict[str, Tensor]] = []

    def joined() -> dict[str, Tensor]:
        return {name: torch.cat([rows[name] for rows in waiting]).cpu() for name in waiting[0]}

    for features, _ in outputs:
        waiting.append(_rows(features))
        if sum(len(rows["pooled"]) for rows in waiting) >= _ROWS_AT_ONCE:
            yield joined()
            waiting.clear()
    if waiting:
        yield joined()
