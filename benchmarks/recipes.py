"""Train each shipped recipe for a few steps on real photos, to show that it runs.

    python benchmarks/recipes.py DATA [NAME ...]

DATA holds the datasets' folders. Recipes keep their model and size, and get 2 photos a class in batches of 8.
"""

import sys
from pathlib import Path

import leafzoo
from leafzoo.errors import DownloadError

data, *names = sys.argv[1:]
for name in names or leafzoo.list_recipes():
    dataset = name.split("-")[0].replace("potato", "plantvillage")
    trainer = leafzoo.Trainer(recipe=name, epochs=1, batch_size=8, refresh_norms=False)
    selection = trainer.recipe.data
    photos = selection.load(data) if selection.sources else selection.load(dataset, Path(data) / dataset)
    photos = photos.cap(per_class=2 if len(photos.labels) > 5 else 8)
    try:
        trainer.fit(photos, photos.take([]))
    except DownloadError:
        start = "random weights, because the publisher's were out of reach"
        trainer.recipe = trainer.recipe.updated({"pretrained": False})
        trainer.fit(photos, photos.take([]))
    else:
        start = trainer.model.config.provenance.started_from
    print(
        f"{name}: loss {trainer.history[0]['train_loss']:.3f} on {len(photos)} photos, from {start}",
        flush=True,
    )
