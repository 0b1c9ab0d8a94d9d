"""Print the field benchmark: accuracy at known and new sites, "unknown", doubt, pointing and photo size.

    python benchmarks/field.py DATA crops-vit crops-mobile --json field.json
    python benchmarks/field.py DATA runs/vit --left-out runs/vit=runs/no-bean,runs/no-coffee --device cuda

DATA has a folder for each source of the crops-vit recipe, apple-2021, tomato-lesions and not-leaves/cid22.
This scores test photos, so choose settings with field_variants.py instead.
"""

import argparse
import io
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from field_masks import masked_photos, pointing_hits
from PIL import ImageOps

import leafzoo
from leafzoo._utils.text import text_table
from leafzoo.labels import species_of
from leafzoo.maintenance.rejection import non_plant_photos
from leafzoo.training.recipe import Recipe

ORCHARD = "apple-2021"
ORCHARD_LABELS = ["apple/black_rot", "apple/cedar_apple_rust", "apple/healthy", "apple/scab"]
CONFIDENT = 0.8
SMALL_SIDE = 256


@dataclass(frozen=True)
class Figure:
    """A share, and how many photos it is a share of."""

    share: float | None
    photos: int

    @classmethod
    def of(cls, flags):
        flags = list(flags)
        return cls(float(np.mean(flags)) if flags else None, len(flags))

    def __str__(self):
        return "" if self.share is None else f"{self.share:.1%} of {self.photos:,}"


class Photos:
    """Everything that is scored. ``most`` caps each set, for a quick trial."""

    def __init__(self, data, recipe, most=None):
        self.data, self.most = data, most
        test = recipe.data.cut(recipe.data.load(data, seed=recipe.seed), seed=recipe.seed).test.readable()
        sources = np.array(test.sources)
        self.tests = {name: test.take(sources == name) for name in recipe.data.sources}
        orchard = leafzoo.load_dataset(ORCHARD, data / ORCHARD).readable().select(ORCHARD_LABELS)
        self.tests[ORCHARD] = orchard.cap(int(np.bincount(orchard.targets).min()))
        if most:
            self.tests = {
                name: table.cap(total=max(most, len(table.labels))) for name, table in self.tests.items()
            }

    @cached_property
    def masked(self):
        return {name: photos[: self.most] for name, photos in masked_photos(self.data).items()}

    @cached_property
    def large(self):
        """BRACOL's full frames are those with masks; its other photos were published small."""
        large = {name: self.tests[name].paths for name in ("chilli", "sugarcane") if name in self.tests}
        return large | {"bracol": [photo.path for photo in self.masked["bracol"]]}


def answers(model, photos):
    found = list(model.predict_iter(photos))
    if unreadable := [answer for answer in found if answer.error]:
        raise SystemExit(f"cannot read {unreadable[0].path}: {unreadable[0].error}")
    return found


def labeled_figures(model, photos):
    """Accuracy counts the best guess, except at the new site, where "unknown" is wrong."""
    pairs = {
        name: list(zip(answers(model, table), (photo.label for photo in table.photos), strict=True))
        for name, table in photos.tests.items()
    }
    for name, scored in pairs.items():
        answer = "label" if name == ORCHARD else "best"
        yield f"{name}: right", Figure.of(getattr(found, answer) == truth for found, truth in scored)
    for label in ORCHARD_LABELS:
        right = (found.label == truth for found, truth in pairs[ORCHARD] if truth == label)
        yield f"{ORCHARD}: right on {label}", Figure.of(right)
    for name in ("plantdoc", ORCHARD):
        misled = (
            not found.is_unknown and found.confidence >= CONFIDENT and found.best != truth
            for found, truth in pairs[name]
        )
        sure = [found.label == truth for found, truth in pairs[name] if not found.is_unsure]
        yield f"{name}: wrong at a confidence of {CONFIDENT:.0%} or more", Figure.of(misled)
        yield f"{name}: sure", Figure.of(not found.is_unsure for found, _ in pairs[name])
        yield f"{name}: right when sure", Figure.of(sure)
    field = [name for name, table in photos.tests.items() if set(table.domains) == {"field"}]
    yield (
        "known crops' field photos: unknown",
        Figure.of(found.is_unknown for name in field for found, _ in pairs[name]),
    )
    for name in field:
        yield f"{name}: unknown", Figure.of(found.is_unknown for found, _ in pairs[name])


def left_out_figures(copies, photos):
    """Each copy is scored on the test photos of the crops that it lacks."""
    tests = [photo for name, table in photos.tests.items() if name != ORCHARD for photo in table.photos]
    figures = []
    for copy in copies:
        crops = sorted({species_of(photo.label) for photo in tests} - set(copy.crops))
        if not crops:
            raise SystemExit("a model given as --left-out knows every crop")
        for crop in crops:
            paths = [photo.path for photo in tests if species_of(photo.label) == crop]
            figures.append(Figure.of(found.is_unknown for found in answers(copy, paths)))
            yield f"left-out {crop}: unknown", figures[-1]
    if figures:
        mean = float(np.mean([figure.share for figure in figures]))
        yield "left-out crops, mean: unknown", Figure(mean, sum(figure.photos for figure in figures))


def pointing_figures(model, photos):
    def peak(path):
        heatmap = model.explain(path).heatmap
        # The middle of a flat top, which upscaling leaves at a photo's edge.
        top = np.argwhere(heatmap == heatmap.max())
        return (top[len(top) // 2] + 0.5) / heatmap.shape

    for title, point in (("the map's peak", peak), ("baseline, the photo's center", lambda _: (0.5, 0.5))):
        hits = {name: pointing_hits(masked, point) for name, masked in photos.masked.items()}
        both = [hit for part in hits.values() for hit in part]
        yield f"{title}: on a lesion", Figure.of(hit.near for hit in both)
        for name, part in hits.items():
            yield f"{title}: on a lesion, {name}", Figure.of(hit.near for hit in part)
        yield f"{title}: on a lesion, with no tolerance", Figure.of(hit.inside for hit in both)


def small_copy(path):
    content = io.BytesIO()
    ImageOps.cover(leafzoo.read_image(path), (SMALL_SIDE, SMALL_SIDE)).save(content, "JPEG", quality=90)
    return content.getvalue()


def size_figures(model, photos):
    for name, paths in photos.large.items():
        full, small = answers(model, paths), answers(model, map(small_copy, paths))
        same = (one.label == other.label for one, other in zip(full, small, strict=True))
        yield f"{name}: same answer at full size and {SMALL_SIDE} px", Figure.of(same)
        yield f"{name}: unknown at full size", Figure.of(found.is_unknown for found in full)
        yield f"{name}: unknown at {SMALL_SIDE} px", Figure.of(found.is_unknown for found in small)


def leak_figures(model, photos):
    """Any share above 0 flatters the other figures."""
    if model.seen is None:
        return
    tests = [flag for table in photos.tests.values() for flag in model.seen.overlap(table).any]
    yield "test photos that the model has seen", Figure.of(tests)


def measure(model, copies, photos):
    non_plants = answers(model, non_plant_photos(photos.data)[: photos.most])
    return dict(
        [
            *labeled_figures(model, photos),
            *left_out_figures(copies, photos),
            ("non-plants (CID22): unknown", Figure.of(found.is_unknown for found in non_plants)),
            *pointing_figures(model, photos),
            *size_figures(model, photos),
            *leak_figures(model, photos),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument(
        "--left-out", action="append", default=[], metavar="MODEL=COPY,COPY", help="copies that lack crops"
    )
    parser.add_argument("--recipe", default="crops-vit", help="whose test parts to score")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--most", type=int, help="score only about this many photos of each set, as a trial")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    copies = {name: paths.split(",") for name, _, paths in (one.partition("=") for one in arguments.left_out)}
    if unmatched := set(copies) - set(arguments.models):
        parser.error(f"--left-out names {', '.join(unmatched)}, which is not among the models")

    def load(name):
        return leafzoo.load_pretrained(name, engine="auto", device=arguments.device)

    photos = Photos(arguments.data, Recipe.load(arguments.recipe), arguments.most)
    results = {
        name: measure(load(name), map(load, copies.get(name, ())), photos) for name in arguments.models
    }
    titles = dict.fromkeys(title for figures in results.values() for title in figures)
    header = ["photos and measure", *(Path(name).name for name in results)]
    rows = [[title, *(str(figures.get(title, "")) for figures in results.values())] for title in titles]
    print(text_table(header, rows))
    if arguments.json:
        content = {"device": arguments.device, "most": arguments.most, "table": [header, *rows]}
        content["figures"] = dict(zip(header[1:], results.values(), strict=True))
        arguments.json.write_text(json.dumps(content, indent=1, default=asdict), encoding="utf-8")


if __name__ == "__main__":
    main()
