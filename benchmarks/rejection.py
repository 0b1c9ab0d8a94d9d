"""Measure how often a model answers "unknown", for each source of pictures on its own.

    python benchmarks/rejection.py MODEL DATA [--record FOLDER]

DATA holds not-leaves/cid22, not-leaves/scenes and the datasets' folders. --record saves a copy of the model
whose card gives these rates.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import leafzoo
from leafzoo.files import find_photos
from leafzoo.labels import species_of
from leafzoo.terminal import text_table

DRAWN = 50


def text_picture(random):
    paper, ink = ("white", "black") if random.random() < 0.7 else ("black", "white")
    image = Image.new("RGB", (400, 400), paper)
    lines = ("".join(random.choice(list("abcdefghilmnoprstu    "), 60)) for _ in range(30))
    ImageDraw.Draw(image).text((10, 10), "\n".join(lines), fill=ink, font_size=int(random.integers(12, 48)))
    return image


def sources(model, data):
    random = np.random.default_rng(0)
    plants = Path(__file__).with_name("cid22_plants.txt").read_text().splitlines()
    yield (
        "general photos without plants (CID22)",
        [p for p in find_photos(data / "not-leaves/cid22") if p.name not in plants],
    )
    yield (
        "scenes, some with plants, on which the method was chosen",
        list(find_photos(data / "not-leaves/scenes")),
    )
    for name, low in (("black", 0), ("white", 246)):
        yield name, [np.full((400, 400, 3), level, np.uint8) for level in range(low, low + 10)]
    yield (
        "noise",
        [random.integers(0, 256, (side, side, 3), np.uint8) for side in random.integers(32, 400, DRAWN)],
    )
    yield "text", [text_picture(random) for _ in range(DRAWN)]
    for name, title in (
        ("plantvillage", "lab photos"),
        ("plantdoc", "field photos"),
        ("deepweeds", "field photos"),
    ):
        table = leafzoo.load_dataset(name, data / name)
        for covered, crops in ((False, "other crops"), (True, "its own crops")):
            if labels := [label for label in table.labels if (species_of(label) in model.crops) == covered]:
                yield f"{title} of {crops} ({name})", table.select(labels).cap(total=300).paths


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--record", type=Path)
    arguments = parser.parse_args()
    predictor = leafzoo.load_pretrained(arguments.model, engine="onnx")
    rejected = {}
    for name, pictures in sources(predictor, arguments.data):
        flags = [found.is_unknown for found in predictor.predict_iter(pictures) if not found.error]
        rejected[name] = [sum(flags), len(flags)]
    rows = [
        (name, f"{count} of {total}", f"{count / total:.1%}") for name, (count, total) in rejected.items()
    ]
    print(text_table(("pictures", "unknown", "share"), rows))
    if arguments.record:
        model = leafzoo.load_pretrained(arguments.model)
        model.config = replace(model.config, calibration=replace(model.config.calibration, rejected=rejected))
        model.save(arguments.record, dtype=model.config.provenance.recipe["weights_dtype"])


if __name__ == "__main__":
    main()
