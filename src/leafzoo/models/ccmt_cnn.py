"""The CNN of *Comparative Evaluation of Classical, Convolutional, and Transformer-Based Models for Crop
Disease Classification*."""

from torch import Tensor, nn

from leafzoo.errors import InputError
from leafzoo.models.blocks import ConvNet
from leafzoo.models.registry import register_model

_WIDTHS = (32, 64, 128, 256, 512)


@register_model(name="ccmt_cnn", image_size=128)
class CCMTCNN(ConvNet):
    """Five convolutional blocks and three linear layers: 3,702,541 parameters at 128 px and 13 classes."""

    def __init__(
        self, num_classes: int = 13, img_size: int | tuple[int, int] = 128, drop_rate: float = 0.5
    ) -> None:
        super().__init__(_WIDTHS)
        height, width = (img_size, img_size) if isinstance(img_size, int) else img_size
        stride = 2 ** len(_WIDTHS)
        if min(height, width) < stride:
            raise InputError(f"ccmt_cnn needs an image size of {stride} or more, not {min(height, width)}.")
        self.hidden = nn.Sequential(
            nn.Flatten(),
            nn.Linear(_WIDTHS[-1] * (height // stride) * (width // stride), 256),
            nn.ReLU(),
            nn.Dropout(drop_rate),
            nn.Linear(256, 128),
            nn.ReLU(),
            nn.Dropout(drop_rate),
        )
        self.head = nn.Linear(128, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.hidden(self.forward_features(images)))
