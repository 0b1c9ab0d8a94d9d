"""Class weights and batched augmentations, for the Trainer or for your own loop."""

from leafzoo.imbalance.augmentation import Augmentation
from leafzoo.imbalance.weights import class_weights

__all__ = ["Augmentation", "class_weights"]
