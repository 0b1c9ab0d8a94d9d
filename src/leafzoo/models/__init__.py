"""Architectures. Importing this package registers them with timm."""

from leafzoo.models import shufflenet
from leafzoo.models.ccmt_cnn import CCMTCNN
from leafzoo.models.logistic_regression import LogisticRegression
from leafzoo.models.mlp import MLP
from leafzoo.models.multitask_cnn import MultiTaskCNN
from leafzoo.models.registry import create_model, list_models, register_model
from leafzoo.models.simple_cnn import SimpleCNN
from leafzoo.models.small_vit import SmallViT
from leafzoo.models.tomato_cnn import TomatoCNN
from leafzoo.models.weed_cnn import WeedCNN

__all__ = [
    "CCMTCNN",
    "MLP",
    "LogisticRegression",
    "MultiTaskCNN",
    "SimpleCNN",
    "SmallViT",
    "TomatoCNN",
    "WeedCNN",
    "create_model",
    "list_models",
    "register_model",
    "shufflenet",
]
