"""A network small enough to train in a test, registered as a user would do it."""

import torch
from torch import nn

import leafzoo

SETTINGS = {"epochs": 2, "batch_size": 8, "learning_rate": 0.01, "patience": 0}


@leafzoo.register_model(image_size=32)
def tiny_net(num_classes, width=16):
    return nn.Sequential(
        nn.Conv2d(3, width, 3, padding=1),
        nn.BatchNorm2d(width),
        nn.ReLU(),
        nn.Conv2d(width, width, 3, stride=2, padding=1),
        nn.BatchNorm2d(width),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(0.05),
        nn.Linear(width, num_classes),
    )


def tiny_trainer(model="tiny_net", **settings):
    return leafzoo.Trainer(model, device="cpu", **{"report": False, **SETTINGS, **settings})


def same_weights(first, second):
    one, other = first.state_dict(), second.state_dict()
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)
