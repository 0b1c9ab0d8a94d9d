"""Score a model under leafzoo's resize and under a phone's: bilinear, without antialiasing.

    python benchmarks/phone_resize.py MODEL DATA [--root ROOT] [--classes study]

Photos that the model has seen are left out.
"""

import argparse

import leafzoo
from leafzoo.datasets.selection import Selection

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("model")
parser.add_argument("data")
parser.add_argument("--root")
parser.add_argument("--classes", default="all")
parser.add_argument("--max-samples", type=int)
arguments = parser.parse_args()

model = leafzoo.load_pretrained(arguments.model, engine="onnx")
photos = Selection(classes=arguments.classes, max_samples=arguments.max_samples).load(
    arguments.data, arguments.root
)
result = leafzoo.evaluate(model, photos)
pixels = (model.preprocessing.resize(leafzoo.read_image(path), antialias=False) for path in result.paths)
plain = leafzoo.Evaluation(result.labels, result.targets, model.score(pixels))
print(f"{result.photos:,} photos: accuracy {result.accuracy:.1%} antialiased, {plain.accuracy:.1%} without")
