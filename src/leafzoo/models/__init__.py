"""Architectures. Importing this package registers them with timm."""

from leafzoo.models.ccmt_cnn import CCMTCNN
from leafzoo.models.registry import create_model, list_models, register_model

__all__ = ["CCMTCNN", "create_model", "list_models", "register_model"]
