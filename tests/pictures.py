"""Pictures with detail at every scale, as photos have, for tests of the reader and of copies."""

import io

import numpy as np
from PIL import Image, ImageDraw


def texture(seed, size=(160, 160)):
    rng = np.random.RandomState(seed)  # The one generator whose numbers NumPy never changes.
    layers = [
        Image.fromarray(rng.randint(0, 256, (side, side, 3), dtype=np.uint8)).resize(size)
        for side in (4, 12, 32)
    ]
    return Image.fromarray(np.mean(layers, axis=0).astype(np.uint8))


def look_alike_leaf(seed):
    """Always the same outline and midrib on the same plain background. Only faint blotches differ."""
    leaf = Image.blend(Image.new("RGB", (160, 160), (50, 120, 40)), texture(seed), 0.3)
    ImageDraw.Draw(leaf).line((80, 0, 80, 160), fill=(200, 220, 160), width=3)
    outline = Image.new("L", leaf.size)
    ImageDraw.Draw(outline).ellipse((30, 8, 130, 152), fill=255)
    return Image.composite(leaf, Image.new("RGB", leaf.size, (200, 195, 205)), outline)


def encoded(image, file_format="PNG", **settings):
    file = io.BytesIO()
    image.save(file, file_format, **settings)
    return file.getvalue()


def saved(image, path, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **settings)
    return path
