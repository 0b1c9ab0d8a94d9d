"""Choose among ways to call another crop unknown, each time without the crop that is then scored.

    python benchmarks/rejection_crops.py DATA runs/heads/no-* --new-sites runs/heads/stored

Each copy of crops-vit lacks one crop. --new-sites is a copy that field_variants.py trained, which lacks
some field photos of crops that it knows: a method must not call those unknown.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from field_variants import NEW_SITE, NEW_SOURCE, photos_of
from torch.nn.functional import normalize

import leafzoo
from leafzoo._utils.text import text_table
from leafzoo.classifier.calibration import fitting_sample
from leafzoo.classifier.gaussians import LabelGaussians, Statistics
from leafzoo.classifier.ood import CUES
from leafzoo.inference.predictor import NOVELTY
from leafzoo.labels import species_of
from leafzoo.training.calibrating import Calibrator, held_out_scores
from leafzoo.training.data.dataset import ImageDataset
from leafzoo.training.device import frozen_dtype
from leafzoo.training.recipe import Recipe

UNLIKENESS = CUES.index("unlikeness")


class Copy:
    """A model that trained without some photos. Each method takes the place of its unlikeness."""

    def __init__(self, folder, train, val, device):
        self.model = leafzoo.load_pretrained(folder, device=device)
        train, val = (
            part.take([one.label in self.model.labels for one in part.photos]) for part in (train, val)
        )
        # Heads on one frozen backbone share its stored features.
        is_frozen = self.model.config.provenance.recipe["trainable"] == "head"
        dtype = frozen_dtype("auto", torch.device(device)) if is_frozen else None
        self._calibrator = Calibrator(self.model, dtype)
        known = ImageDataset(train, self.model.preprocessing)
        targets = known.targets(self.model.labels)
        rows = fitting_sample(targets, known.sources)
        pooled, targets = _pooled(self._calibrator.outputs(known, rows)), torch.from_numpy(targets[rows])
        self._each_label = LabelGaussians.of(Statistics.of(pooled, targets, len(self.model.labels)))
        self._all_labels = LabelGaussians.of(Statistics.of(pooled, torch.zeros_like(targets), 1))
        self._val = self._read(val)

    def unknown(self, table):
        """Under each method, the share of these photos that is unknown."""
        (scores, cues), (val_scores, val_cues) = self._read(table), self._val
        shares = {}
        methods, on_val = (_methods(found, val_cues) for found in (cues, val_cues))
        for name, values in methods.items():
            calibration = _with_unlikeness(val_scores, on_val[name]).calibration()
            shares[name] = np.mean(_with_unlikeness(scores, values).scores(calibration)[NOVELTY] > 1)
        return shares

    def _read(self, table):
        photos = ImageDataset(table, self.model.preprocessing)
        rows = np.arange(len(photos))
        outputs = [
            (features._replace(grid=features.grid[..., :0].clone()), logits)
            for features, logits in self._calibrator.outputs(photos, rows)
        ]
        scores = held_out_scores(self.model.detector, self.model.labels, outputs, photos, rows)
        each, overall = (
            part(_pooled(outputs))[0].amin(dim=1) for part in (self._each_label, self._all_labels)
        )
        return scores, {
            "unlikeness (leafzoo)": scores.cues[:, UNLIKENESS],
            "low confidence": -torch.from_numpy(scores.logits).log_softmax(dim=1).amax(dim=1).numpy(),
            "low label logit": -scores.logits.max(axis=1),
            "low crop logit": -torch.cat([logits["crop"] for _, logits in outputs]).amax(dim=1).cpu().numpy(),
            "relative Mahalanobis": (each - overall).numpy(),
        }


def _pooled(outputs):
    return normalize(torch.cat([features.pooled for features, _ in outputs]).float().cpu())


def _methods(cues, val_cues):
    standard = {name: (cues[name] - usual.mean()) / usual.std() for name, usual in val_cues.items()}
    return standard | {
        "unlikeness plus low label logit": standard["unlikeness (leafzoo)"] + standard["low label logit"],
        "the worse of relative Mahalanobis and low crop logit": np.maximum(
            standard["relative Mahalanobis"], standard["low crop logit"]
        ),
    }


def _with_unlikeness(scores, values):
    cues = scores.cues.copy()
    cues[:, UNLIKENESS] = values
    return replace(scores, cues=cues)


def chosen_without(crop, found, refused):
    """The method that finds most of the other crops, less what it refuses at new sites."""
    others = [shares for name, shares in found.items() if name != crop]
    return max(refused, key=lambda method: np.mean([shares[method] for shares in others]) - refused[method])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("copies", nargs="+", type=Path)
    parser.add_argument("--new-sites", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if len(arguments.copies) < 2:
        parser.error("a method is chosen on other crops than the scored one, so give two copies or more")
    recipe = Recipe.load("crops-vit")
    split = recipe.data.cut(recipe.data.load(arguments.data, seed=recipe.seed), seed=recipe.seed)

    train, val, scored = photos_of(recipe, arguments.data)
    copy = Copy(arguments.new_sites, train, val, arguments.device)
    sites = {name: copy.unknown(scored[name]) for name in (NEW_SITE, NEW_SOURCE)}
    refused = {method: np.mean([site[method] for site in sites.values()]) for method in sites[NEW_SITE]}
    copies = {}
    for folder in arguments.copies:
        copy = Copy(folder, split.train, split.val, arguments.device)
        (crop,) = {species_of(label) for label in split.train.labels} - set(copy.model.crops)
        copies[crop] = copy
    found = {crop: copy.unknown(split.val.for_crop(crop)) for crop, copy in copies.items()}
    rows = []
    for method in refused:
        shares = [one[method] for one in found.values()]
        values = (*shares, np.mean(shares), *(site[method] for site in sites.values()))
        rows.append([method, *(f"{value:.0%}" for value in values)])
    print("Validation photos that are unknown:")
    print(text_table(["method", *found, "mean", *(f"{name} ({len(scored[name])})" for name in sites)], rows))

    chosen = {crop: chosen_without(crop, found, refused) for crop in copies}
    scores = {crop: copy.unknown(split.test.for_crop(crop))[chosen[crop]] for crop, copy in copies.items()}
    rows = [[crop, chosen[crop], f"{share:.1%}"] for crop, share in scores.items()]
    rows.append(["mean", "", f"{np.mean(list(scores.values())):.1%}"])
    print(text_table(["left-out crop", "method chosen on the others", "test photos unknown"], rows))


if __name__ == "__main__":
    main()
