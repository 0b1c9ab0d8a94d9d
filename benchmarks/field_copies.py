"""Calibrate the copies that lack a crop anew, as a change to "unknown" needs. No weight changes.

    python benchmarks/field_copies.py DATA crops-vit runs/no-bean runs/no-coffee --output copies

This is to the copies that field.py takes what `leafzoo zoo refit` is to the zoo's models.
"""

import argparse
from collections import Counter
from pathlib import Path

import torch

import leafzoo
from leafzoo.training.device import is_cpu_with_bfloat16
from leafzoo.training.recipe import Recipe


def calibrated(copy, recipe, data):
    provenance = copy.config.provenance
    selection = recipe.data.updated({"without_crops": provenance.recipe["data"]["without_crops"]})
    train, val, _ = selection.cut(selection.load(data, seed=recipe.seed), seed=recipe.seed)
    if Counter(photo.label for photo in train.readable().photos) != provenance.data.train_counts:
        raise SystemExit("a copy was trained on other photos than the recipe takes from DATA")
    with torch.autocast("cpu", enabled=is_cpu_with_bfloat16(next(copy.parameters()).device)):
        return leafzoo.calibrate(copy, train, val)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe", help="the recipe that the copies were trained with")
    parser.add_argument("copies", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    recipe = Recipe.load(arguments.recipe)
    for folder in arguments.copies:
        copy = leafzoo.load_pretrained(folder, device=arguments.device)
        calibrated(copy, recipe, arguments.data).save(arguments.output / folder.name, dtype="float16")
        print(f"Calibrated {folder.name}.", flush=True)


if __name__ == "__main__":
    main()
