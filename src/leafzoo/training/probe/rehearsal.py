"""Teach a head new photos, while it keeps its old answers on embeddings that stand in for the old photos."""

import torch
from torch import Tensor
from torch.nn import functional

from leafzoo.classifier.gaussians import Statistics
from leafzoo.classifier.replay import draw
from leafzoo.models.backbone import Head
from leafzoo.training.data.dataset import Indices

_DRAWN_IN_ALL = 6000
# How strongly the last layers are held to what they were, and how many photos an old label counts as.
_ANCHOR = 0.5
_PHOTOS_OF_AN_OLD_LABEL = 20


class Rehearsal:
    """Fits ``head``'s last layers, each time from what they were."""

    def __init__(
        self, head: Head, old_head: Head, statistics: Statistics, temperature: float, seed: int
    ) -> None:
        self._head, self._old_head, self._temperature = head.eval(), old_head, temperature
        self._weights = [weight for layer in head.logit_layers() for weight in layer.parameters()]
        self._anchors = [weight.detach().clone() for weight in self._weights]
        self._statistics, self._generator = statistics, torch.Generator().manual_seed(seed)
        self._drawn = self._draw()[0]
        with torch.no_grad():
            self._taught = (old_head.classify(self._drawn) / temperature).softmax(dim=1)

    def _draw(self) -> tuple[Tensor, Tensor]:
        known = self._statistics.counts.nonzero()[:, 0]
        count = min(500, _DRAWN_IN_ALL // len(known) + 1)
        drawn = draw(self._statistics, count, self._generator)[known]
        return drawn.flatten(0, 1), known.repeat_interleave(count)

    def fit(self, values: Tensor, targets: Indices) -> Head:
        wanted, old = torch.from_numpy(targets), self._taught.shape[1]
        # A label with many new photos must not outweigh the old ones.
        shares = (_PHOTOS_OF_AN_OLD_LABEL / wanted.bincount()[wanted]).clamp(max=1)
        # The anchor holds logits, whatever the length of this model's embeddings.
        stiffness = _ANCHOR * self._drawn.var(dim=0).sum() / 100 / self._temperature**2
        for weight, anchor in zip(self._weights, self._anchors, strict=True):
            weight.data.copy_(anchor)
        optimizer = torch.optim.LBFGS(
            self._weights, max_iter=60, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            new, kept = (self._head.classify(rows) / self._temperature for rows in (values, self._drawn))
            moved = sum(
                (w - a).square().sum()
                for w, a in zip(self._weights, self._anchors, strict=True)
                if w.ndim > 1
            )
            total = (
                functional.cross_entropy(new, wanted, reduction="none") @ shares
                - (self._taught * kept.log_softmax(dim=1)[:, :old]).sum(dim=1).mean()
                * _PHOTOS_OF_AN_OLD_LABEL
                * old
                + stiffness * moved / 2
            )
            total.backward()
            return total

        with torch.enable_grad():
            optimizer.step(loss)
        optimizer.zero_grad()
        return self._head

    @torch.no_grad()
    def accuracies(self) -> tuple[float, float]:
        """Of the old head and the new one, on embeddings that are drawn afresh."""
        drawn, targets = self._draw()
        before, after = (
            head.classify(drawn).argmax(dim=1) == targets for head in (self._old_head, self._head)
        )
        return before.float().mean().item(), after.float().mean().item()
