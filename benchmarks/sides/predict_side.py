"""Time prediction inside a warm process: SIDE PHOTOS WHAT MODEL...

Several models take turns in short rounds, so that a drifting machine treats them alike.

SIDE is leafzoo or eager. WHAT is "pixels" (one resized photo), "file" (one photo from its file) or "folder".
"""

import json
import statistics
import sys
import time
from pathlib import Path


def leafzoo_side(model, folder, path):
    import leafzoo

    predictor = leafzoo.load_pretrained(model)
    pixels = predictor.preprocessing.pixels(path)[None]
    return {
        "pixels": lambda: predictor.score(pixels),
        "file": lambda: predictor.predict(path),
        "folder": lambda: predictor.predict(folder),
    }


def eager_side(model, folder, path):
    import timm
    import torch
    from PIL import Image
    from torch.utils.data import DataLoader

    network = timm.create_model(f"local-dir:{model}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def read(path):
        return transform(Image.open(path).convert("RGB"))

    def score(images):
        with torch.inference_mode():
            return network(images).softmax(1)

    def whole_folder():
        files = sorted(folder.rglob("*.jpg"))
        loader = DataLoader(
            files,
            batch_size=4,
            num_workers=torch.get_num_threads(),
            collate_fn=lambda paths: torch.stack(list(map(read, paths))),
            multiprocessing_context="fork",
        )
        return [score(images) for images in loader]

    image = read(path)[None]
    return {"pixels": lambda: score(image), "file": lambda: score(read(path)[None]), "folder": whole_folder}


side, photos, what, *models = sys.argv[1:]
first = min(path for path in Path(photos).rglob("*") if path.is_file())
calls = [{"leafzoo": leafzoo_side, "eager": eager_side}[side](model, Path(photos), first) for model in models]
rounds, length = (3, 1) if what == "folder" else (15, 10)
times = [[] for _ in models]
for _ in range(rounds):
    for call, taken in zip(calls, times, strict=True):
        call["pixels"]()
        for _ in range(length):
            started = time.perf_counter()
            call[what]()
            taken.append(1000 * (time.perf_counter() - started))
medians = [statistics.median(taken) for taken in times]
print(json.dumps({"time": medians[0], "times": medians}))
