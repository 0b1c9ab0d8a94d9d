"""The peers' networks, built without leafzoo."""

import timm
from torch import nn


def build(work, classes, pretrained=True):
    if work.model == "ccmt_cnn":
        layers = []
        for inputs, outputs in ((3, 32), (32, 64), (64, 128), (128, 256), (256, 512)):
            layers += [
                nn.Conv2d(inputs, outputs, 3, padding=1),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
                nn.MaxPool2d(2),
            ]
        layers.append(nn.Flatten())
        for inputs, outputs in ((8192, 256), (256, 128)):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True), nn.Dropout(0.5)]
        return nn.Sequential(*layers, nn.Linear(128, classes))
    network = timm.create_model(work.model, pretrained=pretrained, num_classes=classes)
    network.requires_grad_(not work.frozen)
    for parameter in network.get_classifier().parameters():  # As leafzoo starts its head.
        nn.init.zeros_(parameter).requires_grad_(True)
    return network
