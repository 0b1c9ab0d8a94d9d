"""Predict from an exported file without leafzoo: python predict_onnx.py MODEL.onnx PHOTO."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model, photo = sys.argv[1:]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
size = session.get_inputs()[0].shape[1]

image = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
pixels = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))
names = [output.name for output in session.get_outputs()]
outputs = dict(zip(names, session.run(names, {"pixels": pixels[None]}), strict=True))
probabilities, novelty = outputs["probabilities"][0], outputs.get("novelty", [0])[0]
print("unknown" if novelty > 1 else labels[probabilities.argmax()], f"{probabilities.max():.1%}")
