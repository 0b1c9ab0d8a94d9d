"""Teach the zoo's model your own classes, and export it: python fine_tune.py CLASS_FOLDERS OUTPUT."""

import sys

import leafzoo

photos, output = sys.argv[1:]
train, val, test = leafzoo.load_dataset(photos).split()
model = leafzoo.Trainer("ccmt-cnn", trainable="head", views=2, learning_rate=0.01, output=output).fit(
    train, val
)
print(leafzoo.evaluate(model, test))
model.export(f"{output}/model.onnx")
