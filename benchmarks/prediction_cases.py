"""The prediction rows, on the MobileNetV4 that the fine-tune row trains."""

import shutil
from functools import cache, partial

from processes import SIDES, interleave, measure
from sides.workloads import WORKLOADS
from training_cases import train_ours

import leafzoo

MOSAICS = 48


@cache
def models(photos):
    """The calibrated checkpoint and its exports, and the exports of the same network without "unknown"."""
    trained, calibrated = photos.work / "fine-tune-leafzoo", photos.work / "calibrated"
    train, val = photos.folder("train", WORKLOADS["fine-tune"].photos), photos.folder("val", 240)
    if not trained.exists():
        train_ours("fine-tune", train, trained, 0)
    # The timed run had no validation part. One epoch that changes nothing calibrates it.
    shutil.rmtree(calibrated, ignore_errors=True)
    still = {"epochs": 1, "learning_rate": 1e-12, "trainable": "head", "augmentation": "none"}
    leafzoo.Trainer(trained, output=calibrated, **still).fit(*map(leafzoo.load_dataset, (train, val)))
    paths = {"eager": calibrated}
    for suffix, checkpoint in (("", calibrated), (" alone", trained)):
        model = leafzoo.load_pretrained(checkpoint)
        paths[f"float{suffix}"] = model.export(photos.work / f"float{suffix}.onnx")
        paths[f"int8{suffix}"] = model.export(photos.work / f"int8{suffix}.onnx", int8=True, data=val)
    return paths


def timed(photos, kinds, folder, what, _):
    side = "eager" if kinds == ["eager"] else "leafzoo"
    return measure(SIDES / "predict_side.py", side, folder, what, *(models(photos)[kind] for kind in kinds))


def one_photo(photos, repeats):
    kinds = ("float", "int8", "eager")
    accuracy = {
        kind: leafzoo.evaluate(models(photos)[kind], photos.held_out, include_seen=True).accuracy
        for kind in kinds
    }
    for what, title in (("pixels", "one resized photo"), ("file", "one photo from its file")):
        runs = interleave(
            {kind: partial(timed, photos, [kind], photos.held_out, what) for kind in kinds}, repeats
        )
        runs = {kind: [{**run, "accuracy": accuracy[kind]} for run in runs[kind]] for kind in kinds}
        for kind in kinds[:2]:
            yield f"{title}, {kind}", "eager timm", "ms", runs[kind], runs["eager"]


def unknown(photos, repeats):
    for kind in ("float", "int8"):
        runs = [
            timed(photos, [f"{kind} alone", kind], photos.held_out, "file", number)
            for number in range(repeats)
        ]
        alone, whole = ([{"time": run["times"][side]} for run in runs] for side in (0, 1))
        yield f'one photo from its file, {kind}, without "unknown"', "itself with it", "ms", alone, whole


def large_photos(photos, repeats):
    sides = {
        kind: partial(timed, photos, [kind], photos.mosaics(MOSAICS), "folder") for kind in ("float", "eager")
    }
    runs = interleave(sides, repeats)
    yield f"{MOSAICS} photos of 12 megapixels", "Pillow, eager timm", "ms", runs["float"], runs["eager"]


def predict_command(photos, path, _=None):
    return measure(
        "-m", "leafzoo", "predict", path, "--model", models(photos)["eager"], cache=photos.work / "cache"
    )


def command_line(photos, repeats):
    predict = partial(predict_command, photos, min(photos.held_out.glob("*/*")))
    predict()
    runs = interleave({"ours": predict, "import": lambda _: measure("-c", "import torch, timm")}, repeats)
    yield "leafzoo predict, second run", "import torch, timm", "s", runs["ours"], runs["import"]


def scaling(photos, repeats):
    sides = {count: partial(predict_command, photos, photos.folder("train", count)) for count in (320, 3200)}
    sides[320]()
    runs = interleave(sides, repeats)
    small, large = ([{**run, "memory_mb": run["unmapped_mb"]} for run in runs[count]] for count in sides)
    yield "leafzoo predict on 320 photos", "itself on 3200", "s", small, large


CASES = {
    "one-photo": one_photo,
    "unknown": unknown,
    "large-photos": large_photos,
    "command": command_line,
    "prediction-scale": scaling,
}
