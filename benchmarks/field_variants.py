"""Train variants of a crops recipe, score them on validation photos, and name the winner.

    python benchmarks/field_variants.py DATA crops-vit --output runs/variants
    python benchmarks/field_variants.py DATA crops-mobile --output runs/mobile --epochs 5 --per-label 50

--only NAME trains one variant, so that several can run side by side; --pick compares the finished ones.
The winner's changes to the recipe go to winner.json. No test photo is scored.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import leafzoo
from leafzoo._utils.text import text_table
from leafzoo.training.recipe import Recipe

VARIANTS = {
    "crops-vit": {
        "recipe": {},
        "frozen": {"trainable": "head", "adapter_rank": 0, "learning_rate": 3e-3},
        "all-blocks": {"trainable": "all"},
        "stronger-prior": {"domain_prior": 1.25},
    },
    "crops-mobile": {
        "recipe": {},
        "efficientnet-b0": {"model_args": {"backbone": "efficientnet_b0"}},
        "vit-tiny": {
            "model_args": {"backbone": "vit_tiny_patch16_224", "backbone_args": {}},
            "learning_rate": 7e-4,
        },
    },
}
# Trained without their field photos, these labels stand for a new site.
LAB_ONLY = ["apple/scab", "bell_pepper/bacterial_spot", "grape/black_rot", "tomato/septoria_leaf_spot"]
WEIGHTS = {"plantdoc": 0.5, "new site": 0.15, "other sources": 0.35}
# A variant must beat the recipe by more than seeds differ, and by more if it is slower on a phone.
MARGINS = dict.fromkeys(["efficientnet-b0", "vit-tiny"], 0.015)
MARGIN = 0.005


def changes_of(recipe, variant):
    return variant | {"model_args": recipe.model_args | variant.get("model_args", {})}


def photos_of(recipe, data):
    """The training part, the validation part, and each set to score."""
    # A teacher has seen the recipe's own training part, so a student's parts stay as they are.
    is_taught, selection = recipe.teacher is not None, recipe.data
    if not is_taught:
        plantdoc = selection.sources["plantdoc"] | {"val": 0.3}
        selection = selection.updated({"sources": selection.sources | {"plantdoc": plantdoc}})
    train, val, _ = selection.cut(selection.load(data, seed=recipe.seed), seed=recipe.seed)
    scored = {}
    if not is_taught:
        scored["new site"] = [photo for photo in (*train.photos, *val.photos) if _is_new_site(photo)]
        train, val = (part.take([not _is_new_site(photo) for photo in part.photos]) for part in (train, val))
    for photo in val.photos:
        scored.setdefault(photo.source, []).append(photo)
    return train, val, scored


def _is_new_site(photo):
    return photo.source == "plantdoc" and photo.label in LAB_ONLY


def accuracies(model, scored):
    def accuracy(photos):
        answers = model.predict_iter([photo.path for photo in photos])
        return float(
            np.mean([found.best == photo.label for found, photo in zip(answers, photos, strict=True)])
        )

    return {name: accuracy(photos) for name, photos in scored.items()}


def score(found):
    others = np.mean([accuracy for name, accuracy in found.items() if name not in WEIGHTS])
    parts = {name: value for name, value in (found | {"other sources": others}).items() if name in WEIGHTS}
    return float(np.average(list(parts.values()), weights=[WEIGHTS[name] for name in parts]))


def winner(results):
    return max(
        results, key=lambda name: score(results[name]) - (name != "recipe") * MARGINS.get(name, MARGIN)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe", choices=VARIANTS)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--only", metavar="NAME")
    parser.add_argument("--pick", action="store_true")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--per-label", type=int, help="train on this many photos of each label at most")
    parser.add_argument("--teacher")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    variants, output = VARIANTS[arguments.recipe], arguments.output
    if arguments.only not in (None, *variants):
        parser.error(f"--only takes one of {', '.join(variants)}")
    settings = ("epochs", "batch_size", "teacher")
    given = {name: value for name in settings if (value := getattr(arguments, name))}
    recipe = Recipe.load(arguments.recipe).updated(given)

    if not arguments.pick:
        train, val, scored = photos_of(recipe, arguments.data)
        train = train.cap(arguments.per_label)
        for name in [arguments.only] if arguments.only else variants:
            changed = recipe.updated(changes_of(recipe, variants[name]))
            leafzoo.Trainer(changed, output=output / name, device=arguments.device, report=False).fit(
                train, val
            )
            found = accuracies(leafzoo.load_pretrained(output / name, device=arguments.device), scored)
            (output / f"{name}.json").write_text(json.dumps(found), encoding="utf-8")
    if not arguments.only:
        files = {name: output / f"{name}.json" for name in variants}
        results = {name: json.loads(file.read_bytes()) for name, file in files.items() if file.exists()}
        if "recipe" not in results:
            raise SystemExit(f'"{output}" lacks the result of the recipe itself, to compare with')
        rows = [
            [name, *(f"{x:.1%}" for x in (score(found), *found.values()))] for name, found in results.items()
        ]
        print(text_table(["variant", "score", *results["recipe"]], rows))
        best = winner(results)
        print(f"The winner is {best}.")
        (output / "winner.json").write_text(json.dumps(changes_of(recipe, variants[best])), encoding="utf-8")


if __name__ == "__main__":
    main()
