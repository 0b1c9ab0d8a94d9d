"""Train variants of a crops recipe, score them on validation photos, and name the winner.

    python benchmarks/field_variants.py DATA crops-vit --output runs/variants
    python benchmarks/field_variants.py DATA crops-mobile --output runs/mobile --epochs 12

Some field photos are left out of training, to stand for new sites. A student also lacks three crops, and
learns from a copy of its teacher that lacks the same photos. No test photo is scored.
--only NAME trains one variant, or first the teacher, so that several can run side by side; --pick compares
the finished ones. The winner's changes to the recipe go to winner.json.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import leafzoo
from leafzoo._utils.text import text_table
from leafzoo.labels import species_of
from leafzoo.training.recipe import Recipe

VARIANTS = {
    "crops-vit": {
        "recipe": {},
        "frozen": {"trainable": "head", "adapter_rank": 0, "learning_rate": 3e-3},
        "stored": {"trainable": "head", "adapter_rank": 0, "learning_rate": 3e-3, "augmentation": "none"},
        "all-blocks": {"trainable": "all"},
        "stronger-prior": {"domain_prior": 1.25},
    },
    "crops-mobile": {
        "recipe": {},
        "more-teacher": {"teacher_weight": 0.9, "teacher_features": 16.0},
        "lower-rate": {"learning_rate": 5e-4},
        "stronger-decay": {"weight_decay": 0.5},
        "efficientnet-b0": {"model_args": {"backbone": "efficientnet_b0"}},
        "vit-tiny": {
            "model_args": {"backbone": "vit_tiny_patch16_224", "backbone_args": {}},
            "learning_rate": 7e-4,
        },
    },
}
# Trained without their field photos, these labels stand for a new site.
LAB_ONLY = ["apple/scab", "bell_pepper/bacterial_spot", "grape/black_rot", "tomato/septoria_leaf_spot"]
NEW_SITE, NEW_SOURCE, OTHER_CROPS = "new site", "new source", "other crops unknown"
# Not bean or sugarcane, on which field.py scores the copy of crops-mobile.
STUDENT_LACKS = ["banana", "blackgram", "coffee"]
TEACHER = "teacher"
WEIGHTS = {"plantdoc": 0.3, NEW_SITE: 0.25, NEW_SOURCE: 0.05, OTHER_CROPS: 0.15, "other sources": 0.25}
# A variant must beat the recipe by more than luck, and by more if it is slower on a phone.
MARGINS = dict.fromkeys(["efficientnet-b0", "vit-tiny"], 0.03)
MARGIN = 0.015


def changes_of(recipe, variant):
    return variant | {"model_args": recipe.model_args | variant.get("model_args", {})}


def photos_of(recipe, data, without_crops=()):
    """The training part, the validation part, and each set to score."""
    sources = recipe.data.sources
    selection = recipe.data.updated({"sources": sources | {"plantdoc": sources["plantdoc"] | {"val": 0.3}}})
    split = selection.cut(selection.load(data, seed=recipe.seed), seed=recipe.seed)

    def left_out_as(photo):
        crop = species_of(photo.label)
        if photo.source == "plantdoc" and photo.label in LAB_ONLY:
            return NEW_SITE
        if photo.source == "ccmt" and crop == "maize":
            return NEW_SOURCE
        return OTHER_CROPS if crop in without_crops else None

    train, val = (
        part.take([not left_out_as(one) for one in part.photos]) for part in (split.train, split.val)
    )
    known, both = {photo.label for photo in train.photos}, split.train + split.val
    scored = {
        name: both.take([left_out_as(one) == name and one.label in known for one in both.photos])
        for name in (NEW_SITE, NEW_SOURCE)
    }
    if without_crops:
        scored[OTHER_CROPS] = split.val.take([left_out_as(one) == OTHER_CROPS for one in split.val.photos])
    return (
        train,
        val,
        scored | {name: val.take(np.array(val.sources) == name) for name in dict.fromkeys(val.sources)},
    )


def shares(model, scored):
    """As in field.py, accuracy counts the best guess, except at a new site, where "unknown" is wrong."""

    def is_right(name, found, label):
        if name == OTHER_CROPS:
            return found.is_unknown
        return (found.label if name in (NEW_SITE, NEW_SOURCE) else found.best) == label

    def share(name, table):
        pairs = zip(model.predict_iter(table), table.photos, strict=True)
        return float(np.mean([is_right(name, found, photo.label) for found, photo in pairs]))

    return {name: share(name, table) for name, table in scored.items()}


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
    parser.add_argument(
        "--teacher",
        choices=VARIANTS["crops-vit"],
        default="recipe",
        help="the variant of crops-vit that teaches",
    )
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    variants, output = VARIANTS[arguments.recipe], arguments.output
    given = {name: value for name in ("epochs", "batch_size") if (value := getattr(arguments, name))}
    recipe = Recipe.load(arguments.recipe).updated(given)
    runs = {name: recipe.updated(changes_of(recipe, variant)) for name, variant in variants.items()}
    if recipe.teacher:
        students = {name: run.updated({"teacher": str(output / TEACHER)}) for name, run in runs.items()}
        runs = {
            TEACHER: Recipe.load(recipe.teacher).updated(VARIANTS[recipe.teacher][arguments.teacher])
        } | students
    if arguments.only not in (None, *runs):
        parser.error(f"--only takes one of {', '.join(runs)}")

    for name in [] if arguments.pick else [arguments.only] if arguments.only else runs:
        train, val, scored = photos_of(runs[name], arguments.data, STUDENT_LACKS if recipe.teacher else ())
        trainer = leafzoo.Trainer(runs[name], output=output / name, device=arguments.device, report=False)
        trainer.fit(train.cap(arguments.per_label), val)
        print(f"Scoring {name} on", ", ".join(f"{part} ({len(table):,})" for part, table in scored.items()))
        found = shares(leafzoo.load_pretrained(output / name, device=arguments.device), scored)
        (output / f"{name}.json").write_text(json.dumps(found), encoding="utf-8")
    if not arguments.only:
        files = {name: output / f"{name}.json" for name in runs}
        results = {name: json.loads(file.read_bytes()) for name, file in files.items() if file.exists()}
        if "recipe" not in results:
            raise SystemExit(f'"{output}" lacks the result of the recipe itself, to compare with')
        rows = [
            [name, *(f"{x:.1%}" for x in (score(found), *map(found.get, results["recipe"])))]
            for name, found in results.items()
        ]
        print(text_table(["variant", "score", *results["recipe"]], rows))
        best = winner({name: found for name, found in results.items() if name != TEACHER})
        print(f"The winner is {best}.")
        (output / "winner.json").write_text(json.dumps(changes_of(recipe, variants[best])), encoding="utf-8")


if __name__ == "__main__":
    main()
