"""Accuracy from few photos a class: the default's probe, 0.2's default, fastai, and extend.

    python benchmarks/few_photos.py DATA COPIES WORK --old CHECKOUT [--only CASE ...] [--sides SIDE ...]

COPIES has copies of crops-vit that never saw a crop, in folders such as no-bean. CHECKOUT holds leafzoo 0.2,
whose default fine-tunes MobileNetV4. Each draw is a folder of class folders, as a user has it, and is scored
on other groups. Finished runs are kept in WORK and not run again.
--time also measures the whole command of the first draw, from an empty cache. Keep the machine idle for it.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import timm
from processes import SIDES, leafzoo_command, measure

import leafzoo
from leafzoo._utils.text import text_table

CROPS = {"sugarcane": "sugarcane", "ibean": "bean", "blackgram": "blackgram", "bananalsd": "banana"}
CASES = [*(f"{name}-20" for name in CROPS), "sugarcane-100", "ibean-100", "deepweeds-500"]
CURVE = ["sugarcane-5", "sugarcane-10", "sugarcane-50"]
MOST_SCORED = 1500
PEER_NETWORKS = {"old": "mobilenetv4_conv_small", "fastai": "convnext_tiny"}


def draw(data, case, seed, work, part):
    """The folders of the training photos and of the others, and the table of the first."""
    name, per_class = case.split("-")
    split = leafzoo.load_dataset(name, data / name).split("grouped", seed=seed, val=0.15, test=0.3)
    train, others = split.train.cap(int(per_class), seed=seed), getattr(split, part).cap(total=MOST_SCORED)
    folders = []
    for table, kind in ((train, "train"), (others, part)):
        folders.append(folder := Path(tempfile.mkdtemp(dir=work)) / kind)
        for photo in table.photos:
            (place := folder / photo.label.replace("/", "___")).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo.path, place)
    return *folders, train


def parent_of(case, copies):
    name = case.split("-")[0]
    return str(copies / f"no-{CROPS[name]}") if name in CROPS else "crops-vit"


def download_weights(side, parent):
    """Commands run offline, so that no side is timed for its download."""
    if side in PEER_NETWORKS:
        timm.create_model(PEER_NETWORKS[side], pretrained=True)
    else:
        leafzoo.load_pretrained(parent)


def accuracy(side, case, seed, folders, arguments):
    photos, others, table = folders
    if side == "fastai":
        return {"accuracy": measure(SIDES / "few_fastai.py", photos, seed, others)["accuracy"]}
    parent, device = parent_of(case, arguments.copies), arguments.device
    if side == "extend":
        model = leafzoo.extend(parent, table, device=device, seed=seed).to(device)
        plantdoc = leafzoo.load_dataset("plantdoc", arguments.data / "plantdoc").split("official")
        scored = getattr(plantdoc, arguments.part)
        before, after = (
            leafzoo.evaluate(one, scored, include_seen=True).accuracy
            for one in (leafzoo.load_pretrained(parent, device=device), model)
        )
        found = {"plantdoc_change": after - before}
    elif side == "old":
        output = photos.with_name(side)
        if not output.exists():  # Or else it has just been timed.
            seconds(side, case, folders, arguments, seed)
        model, found = leafzoo.load_pretrained(output, device=device), {}
    else:
        settings = {"recipe": "bare-backbone"} if side == "bare" else {"model": parent, "trainable": "probe"}
        model, found = leafzoo.Trainer(**settings, seed=seed, device=device).run(photos).to(device), {}
    result = leafzoo.evaluate(model, others, include_seen=True)
    scores = {"accuracy": result.accuracy, "calibration_error": result.calibration_error}
    return {**scores, "unknown": float(result.is_unknown.mean()), "photos": result.photos, **found}


def seconds(side, case, folders, arguments, seed=0):
    photos, output = folders[0], folders[0].with_name(side)
    if side == "fastai":
        return {"seconds": measure(SIDES / "few_fastai.py", photos, 0)["time"]}
    parent = parent_of(case, arguments.copies)
    command = {
        "probe": ["train", photos, "--model", parent, "--set", "trainable=probe"],
        "bare": ["train", photos, "--recipe", "bare-backbone"],
        "old": ["train", photos, "--seed", seed],
        "extend": ["extend", parent, photos],
    }[side]
    checkout = arguments.old if side == "old" else None
    run = leafzoo_command(*command, "--output", output, "--device", arguments.device, checkout=checkout)
    return {"seconds": run["time"], "memory_mb": run["unmapped_mb"]}


def print_table(work):
    runs = {}
    for file in sorted(work.glob("*.json")):
        case, side, _ = file.stem.split("_")
        for key, value in json.loads(file.read_bytes()).items():
            runs.setdefault((case, side), {}).setdefault(key, []).append(value)
    columns = {"accuracy": ".1%", "calibration_error": ".3f", "unknown": ".1%", "plantdoc_change": "+.1%"}
    columns |= {"photos": ".0f", "seconds": ".1f", "memory_mb": ".0f"}
    rows = [
        [
            *name,
            str(len(found.get("accuracy", ()))),
            *(format(np.mean(found[key]), style) if key in found else "" for key, style in columns.items()),
        ]
        for name, found in runs.items()
    ]
    print(text_table(["case", "side", "draws", *columns], rows, left=2))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "copies", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="*", choices=CASES + CURVE, default=CASES)
    sides = ["probe", "old", "fastai", "extend", "bare"]
    parser.add_argument("--sides", nargs="+", choices=sides, default=sides[:3])
    parser.add_argument("--part", choices=["val", "test"], default="test", help="choose settings on val")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--old", type=Path, metavar="CHECKOUT")
    arguments = parser.parse_args()
    if "old" in arguments.sides and not arguments.old:
        parser.error("the side old needs --old")
    arguments.work.mkdir(parents=True, exist_ok=True)
    for case in arguments.only:
        for seed in range(arguments.draws):
            names = ["time", seed] if arguments.time and seed == 0 else [seed]
            files = {
                (side, name): arguments.work / f"{case}_{side}_{name}.json"
                for side in arguments.sides
                for name in names
            }
            if all(file.exists() for file in files.values()):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                folders = draw(arguments.data, case, seed, scratch, arguments.part)
                for (side, name), file in files.items():
                    if not file.exists():
                        download_weights(side, parent_of(case, arguments.copies))
                        found = (
                            seconds(side, case, folders, arguments)
                            if name == "time"
                            else accuracy(side, case, seed, folders, arguments)
                        )
                        file.write_text(json.dumps(found), encoding="utf-8")
    print_table(arguments.work)


if __name__ == "__main__":
    main()
