"""The prediction rows: on the default model, or on a MobileNetV4 at 160 px that each checkout trains."""

import shutil
from functools import partial

from processes import SIDES, interleave, leafzoo_command, measure
from sides.workloads import PARTS
from training_cases import train

import leafzoo

MOSAICS = 24
NETWORK = "mobilenetv4_conv_small"


def model(photos, kind, checkout=None, *, unknown=True):
    """The "checkpoint", or its "float" or "int8" export. Each is made once, and kept in the work folder."""
    folder = photos.work / "models" / f"{checkout.name if checkout else 'ours'}-{unknown}"
    if not (folder / "config.json").exists():
        leafzoo.create_model(NETWORK, pretrained=True)  # Downloads the weights: commands run offline.
        options = ["--model", NETWORK, "--image-size", 160, "--epochs", 15]
        # Without validation photos a model stays uncalibrated.
        data = photos.parts(PARTS) if unknown else photos.parts(PARTS) / "train"
        train(data, folder, *options, *[] if unknown else ["--set", "data.val=0"], checkout=checkout)
    if kind == "checkpoint":
        return folder
    if not (file := folder / f"{kind}.onnx").exists():
        int8 = ["--int8", "--data", photos.folder("val", 160)] if kind == "int8" else []
        leafzoo_command("export", folder, "--output", file, *int8, checkout=checkout)
    return file


def in_a_warm_process(photos, race, kind, folder, what, title):
    def ours(checkout, _):
        file = model(photos, kind, checkout)
        run = measure(SIDES / "predict_side.py", "leafzoo", folder, what, file, checkout=checkout)
        return run | scores(file)

    def eager(_):
        checkpoint = model(photos, "checkpoint")
        return measure(SIDES / "predict_side.py", "eager", folder, what, checkpoint) | scores(checkpoint)

    def scores(path):
        if what != "file":
            return {}
        return {"accuracy": leafzoo.evaluate(path, photos.held_out, include_seen=True).accuracy}

    return race.run(title, "ms", ours, {"eager timm": eager} if race.peers else {})


def one_photo(kind, photos, race):
    for what, title in (("pixels", "one resized photo"), ("file", "one photo from its file")):
        yield from in_a_warm_process(photos, race, kind, photos.held_out, what, f"{title}, {kind}")


def large_photos(photos, race):
    title = f"{MOSAICS} photos of 12 megapixels"
    yield from in_a_warm_process(photos, race, "float", photos.mosaics(MOSAICS), "folder", title)


def unknown(photos, race):
    for kind in ("float", "int8"):
        files = model(photos, kind, unknown=False), model(photos, kind)
        arguments = (SIDES / "predict_side.py", "leafzoo", photos.held_out, "file", *files)
        runs = [measure(*arguments) for _ in range(race.repeats)]
        alone, whole = ([{"time": run["times"][side]} for run in runs] for side in (0, 1))
        yield f'one photo from its file, {kind}, without "unknown"', "itself with it", "ms", alone, whole


def command_line(photos, race):
    """With the default model, whose backbone has been downloaded, and with 0.2's default."""
    leafzoo.load_pretrained("crops-vit")
    for options in ([], ["--model", "crops-mobile"]):
        title = " ".join(["leafzoo predict", *options])
        yield from first_runs(photos, race, title, options)


def own_model(photos, race):
    """With what `leafzoo train` makes by default, which is traced at its first use."""
    leafzoo.load_pretrained("crops-vit")  # Downloads the backbone.
    folder = photos.work / "models/probe"
    train(photos.folder("train", 64), folder)
    title = "leafzoo predict with your own probe"
    yield from first_runs(photos, race._replace(against=None), title, ["--model", folder])


def first_runs(photos, race, title, options):
    photo = min(photos.held_out.glob("*/*"))
    peers = {"import torch, timm": lambda _: measure("-c", "import torch, timm")} if race.peers else {}

    def predict(is_first, checkout, _):
        cache = photos.work / f"cache-{checkout.name if checkout else 'ours'}"
        if is_first:
            shutil.rmtree(cache, ignore_errors=True)
        return leafzoo_command("predict", photo, *options, cache=cache, checkout=checkout)

    for run, is_first in (("first run", True), ("later runs", False)):
        yield from race.run(f"{title}, {run}", "s", partial(predict, is_first), peers)


def scaling(photos, race):
    def predict(count, _):
        folder = photos.folder("train", count)
        run = leafzoo_command("predict", folder, "--model", model(photos, "float"))
        return {**run, "memory_mb": run["unmapped_mb"]}

    runs = interleave({count: partial(predict, count) for count in (320, 3200)}, race.repeats)
    yield "leafzoo predict on 320 photos", "itself on 3200", "s", runs[320], runs[3200]


CASES = {
    "command": command_line,
    "own-model": own_model,
    "one-photo": partial(one_photo, "float"),
    "int8": partial(one_photo, "int8"),
    "unknown": unknown,
    "large-photos": large_photos,
    "prediction-scale": scaling,
}
